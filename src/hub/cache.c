/* Importing huggingface_hub's cache. Each TYPE--ORG--NAME/snapshots/COMMIT/PATH is a file, or a
 * link to a file that is named after its digest. */
#include "parts.h"

#define LARGEST_REF DL_KIB

static bool is_repository_folder(const char *dir)
{
    DL_SCRATCH(scratch);
    const char *name = dl_path_name(dir);
    return (dl_starts(name, "models--") || dl_starts(name, "datasets--")) &&
           dl_is_dir(dl_path_join(scratch, dir, "snapshots"));
}

static dl_strs repository_folders(dl_arena *arena, const char *dir)
{
    dir = dl_path_absolute(arena, dir);
    if (is_repository_folder(dir)) {
        return DL_STRS(arena, dir);
    }
    dl_strs found = {0}, caches = DL_STRS(arena, dir, dl_path_join(arena, dir, "hub"));
    DL_EACH (cache, &caches) {
        dl_strs names = {0};
        dl_error absent;
        dl_list_dir(arena, *cache, &names, &absent);
        DL_EACH (name, &names) {
            const char *folder = dl_path_join(arena, *cache, *name);
            if (is_repository_folder(folder)) {
                DL_PUSH(arena, &found, folder);
            }
        }
    }
    return found;
}

void dl_hub_cache_parts(dl_arena *arena, const char *dir, dl_strs *parts)
{
    dl_strs folders = repository_folders(arena, dir);
    if (folders.len == 0) {
        return;
    }
    if (is_repository_folder(dl_path_absolute(arena, dir))) {
        DL_PUSH(arena, parts, dir);
        return;
    }
    dl_strs names =
        dl_fields(arena, "hub blobs .locks xet datasets modules token stored_tokens", " ");
    DL_EACH (folder, &folders) {
        DL_PUSH(arena, &names, dl_path_name(*folder));
    }
    DL_EACH (name, &names) {
        DL_PUSH(arena, parts, dl_path_join(arena, dir, *name));
    }
}

typedef struct {
    dl_arena *arena;
    dl_store *store;
    const dl_meter *meter;
    dl_imports *imports;
} importer;

/* Sets the file's digests. */
static dl_status read_file(const importer *self, const char *path, dl_hub_file *file, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (file->size > DL_HUB_LARGEST_PLAIN_FILE) {
        char *sha256 = dl_alloc(self->arena, DL_SHA256_HEX, 1);
        file->sha256 = sha256;
        return dl_hash_file(path, self->meter, sha256, err);
    }
    char *bytes = NULL;
    size_t size = 0;
    DL_TRY(dl_read_file(scratch, path, DL_HUB_LARGEST_PLAIN_FILE, &bytes, &size, err));
    file->sha256 = dl_sha256_of(self->arena, bytes, size);
    file->git_oid = dl_git_blob_name(self->arena, bytes, size);
    self->meter->advance(self->meter->user, size);
    return DL_OK;
}

static bool belies_its_name(const char *path, const dl_hub_file *file)
{
    DL_SCRATCH(scratch);
    const char *target = NULL;
    dl_error plain_file;
    if (dl_read_symlink(scratch, path, &target, &plain_file) != DL_OK) {
        return false;
    }
    const char *name = dl_path_name(target);
    return dl_is_commit(name) && !dl_eq(name, file->sha256) && !dl_eq(name, file->git_oid);
}

/* Imports a file and adds it to the repository's files, unless it is damaged. */
static dl_status adopt_file(const importer *self, dl_hub_repo *repo, const char *snapshot,
                            const char *name, dl_error *err)
{
    dl_arena *arena = self->arena;
    const char *path = dl_path_join(arena, snapshot, name);
    dl_stat stat = dl_stat_path(path);
    dl_hub_file file = {.path = name, .size = stat.size};
    dl_import item = {.path = path,
                      .kind = DL_IMPORT_DAMAGED,
                      .size = stat.size,
                      .file = dl_path_name(name),
                      .reason = "it is a link that leads to no file"};
    if (stat.kind == DL_REGULAR) {
        DL_TRY(read_file(self, path, &file, err));
        item.sha256 = file.sha256;
        item.reason = "its digest is not the one that the cache names it by";
    }
    if (file.sha256 && !belies_its_name(path, &file)) {
        /* Mark it restricted: the cache does not say whether downloading it needed a token. */
        dl_label label = {.file = dl_path_join(arena, repo->id, name),
                          .source = repo->spec.source,
                          .path = dl_hub_file_path(arena, repo, name),
                          .restricted = true};
        dl_blob blob;
        DL_TRY(dl_store_find(arena, self->store, file.sha256, 0, &blob, err));
        item.kind = DL_IMPORT_MODEL;
        item.was_present = blob.path != NULL;
        if (!item.was_present) {
            DL_TRY(dl_store_adopt(arena, self->store, path, file.sha256, &label, &blob, err));
        }
        if (file.git_oid) {
            hub_note_digest(self->store, file.git_oid, file.sha256);
        }
        DL_PUSH(arena, &repo->files, file);
    }
    DL_PUSH(arena, self->imports, item);
    return DL_OK;
}

static dl_status note_refs(const importer *self, const char *folder, dl_hub_repo *repo,
                           dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *refs = dl_path_join(scratch, folder, "refs");
    dl_tree tree = {0};
    repo->spec.revision = repo->commit;
    hub_note_repo(self->store, repo);
    if (dl_is_dir(refs)) {
        DL_TRY(dl_walk(scratch, refs, &tree, err));
    }
    DL_EACH (ref, &tree) {
        char *text = NULL;
        dl_error no_ref;
        if (ref->stat.kind == DL_REGULAR &&
            dl_read_text(scratch, dl_path_join(scratch, refs, ref->path), LARGEST_REF, &text,
                         &no_ref) == DL_OK &&
            dl_eq(dl_trim(scratch, text), repo->commit)) {
            repo->spec.revision = dl_strdup(self->arena, ref->path);
            hub_note_repo(self->store, repo);
        }
    }
    return DL_OK;
}

static dl_status adopt_snapshot(const importer *self, const char *folder, dl_hub_repo repo,
                                dl_error *err)
{
    const char *snapshot = dl_format(self->arena, "%s/snapshots/%s", folder, repo.commit);
    dl_tree tree = {0};
    size_t count = 0;
    DL_TRY(dl_walk(self->arena, snapshot, &tree, err));
    DL_EACH (entry, &tree) {
        if (entry->stat.kind != DL_DIRECTORY && !dl_is_litter(entry->path)) {
            DL_TRY(adopt_file(self, &repo, snapshot, entry->path, err));
            count++;
        }
    }
    /* Do not record a snapshot with a damaged file: a lock made from it would silently lack the
     * file. */
    if (count == 0 || count != repo.files.len) {
        return DL_OK;
    }
    hub_sort_files(&repo.files);
    return note_refs(self, folder, &repo, err);
}

dl_status dl_hub_import(dl_arena *arena, const dl_context *context, dl_store *store,
                        const char *dir, dl_imports *imports, dl_error *err)
{
    DL_SCRATCH(scratch);
    importer self = {arena, store, dl_meter_new(scratch, &context->events, "Reading models", 0),
                     imports};
    dl_strs folders = repository_folders(arena, dir);
    DL_EACH (folder, &folders) {
        const char *name = dl_path_name(*folder);
        dl_hub_repo repo = {.id = dl_replace(arena, strstr(name, "--") + 2, "--", "/"),
                            .access = DL_HUB_UNSTATED};
        repo.spec =
            (dl_hub_spec){DL_SOURCE_HUGGINGFACE, dl_starts(name, "datasets"), repo.id, NULL};
        dl_strs commits = {0};
        DL_TRY(dl_list_dir(arena, dl_path_join(arena, *folder, "snapshots"), &commits, err));
        DL_EACH (commit, &commits) {
            repo.commit = *commit;
            if (dl_is_commit(*commit) && dl_is_repository_name(repo.id)) {
                DL_TRY(adopt_snapshot(&self, *folder, repo, err));
            }
        }
    }
    return DL_OK;
}
