/* Unpacking a conda package, on one thread: an environment's many packages run in parallel. */
#include "dlenv/archive/stream.h"

typedef struct {
    size_t index;      /* the link's position in `entries` */
    const char *first; /* the path of the file that it links to */
} hard_link;

typedef struct {
    dl_arena *arena, *scratch;
    const char *package, *dir;
    bool durable;
    dl_conda_reader *reader;
    dl_entries *entries;
    dl_map folders; /* the folders created so far */
    DL_VEC(hard_link) links;
    dl_sha256 *hash;
    dl_file *file;
} unpacking;

/* Skips info/, except for the files that dlenv reads. The recipe, tests and licences there often
 * outnumber the package's own files. */
static bool is_wanted(const char *path)
{
    static const char *const read[] = {"info/paths.json", "info/link.json", "info/files",
                                       "info/has_prefix"};
    for (size_t i = 0; i < DL_COUNT(read); i++) {
        if (dl_eq(path, read[i])) {
            return true;
        }
    }
    return !dl_starts(path, "info/");
}

static dl_status make_parent(unpacking *self, const char *name, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *folder = dl_path_parent(scratch, name);
    if (dl_eq(folder, ".") || dl_map_get(&self->folders, folder)) {
        return DL_OK;
    }
    dl_map_put(self->scratch, &self->folders, dl_strdup(self->scratch, folder), self);
    DL_TRY(make_parent(self, folder, err));
    return dl_make_dir(dl_path_join(scratch, self->dir, folder), err);
}

/* Explains a failure to create `path`. A package's names are unique, so if the path exists already,
 * the file system must be ignoring letter case. */
static dl_status explain_clash(const unpacking *self, const char *name, const char *path,
                               dl_error *err)
{
    if (dl_stat_link(path).kind == DL_ABSENT) {
        return dl_failure(err->status);
    }
    dl_error_set(err, DL_ENOFIT,
                 "%s has names that differ only in letter case, such as %s, and this disk cannot "
                 "tell them apart",
                 self->package, name);
    return dl_hint(err, "install on a disk where letter case counts");
}

static dl_status write_block(void *user, const char *bytes, size_t size, dl_error *err)
{
    unpacking *self = user;
    dl_sha256_update(self->hash, bytes, size);
    return dl_file_write(self->file, bytes, size, err);
}

static dl_status write_file(unpacking *self, dl_entry *entry, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = dl_path_join(scratch, self->dir, entry->path);
    dl_open_mode mode = entry->executable ? DL_OPEN_NEW_PROGRAM : DL_OPEN_NEW;
    if (dl_file_open(scratch, path, mode, &self->file, err) != DL_OK) {
        return explain_clash(self, entry->path, path, err);
    }
    DL_TRY(dl_conda_reader_read(self->reader, UINT64_MAX, &(dl_sink){write_block, self}, err));
    char *hex = dl_alloc(self->arena, DL_SHA256_HEX, 1);
    dl_sha256_finish(self->hash, hex);
    entry->sha256 = hex;
    DL_TRY(dl_file_set_mtime(self->file, entry->mtime, err));
    if (entry->size < DL_LARGE_FILE) {
        return dl_file_close(self->file, err);
    }
    if (self->durable || dl_host_os() == DL_WINDOWS) { /* Windows cannot flush a whole disk later */
        DL_TRY(dl_file_sync(self->file, err));
    }
    dl_file_start_sync(self->file);
    DL_TRY(dl_file_close(self->file, err));
    if (!self->durable) {
        return DL_OK;
    }
    return dl_entry_stamp(path, entry, err);
}

static dl_status write_files(unpacking *self, dl_error *err)
{
    for (;;) {
        const dl_entry *found = NULL, *same_as = NULL;
        DL_TRY(dl_conda_reader_next(self->reader, &found, &same_as, err));
        if (!found) {
            return DL_OK;
        }
        if (!is_wanted(found->path)) {
            continue;
        }
        dl_entry entry = *found;
        entry.path = dl_strdup(self->arena, found->path);
        entry.target = dl_strdup(self->arena, found->target);
        DL_TRY(make_parent(self, entry.path, err));
        if (same_as) {
            DL_PUSH(self->scratch, &self->links, (hard_link){self->entries->len, same_as->path});
        } else if (entry.kind == DL_REGULAR) { /* a symbolic link is only listed */
            DL_TRY(write_file(self, &entry, err));
        }
        DL_PUSH(self->arena, self->entries, entry);
    }
}

/* Writes each hard link as a copy, so that editing one file does not change the other. */
static dl_status copy_hard_links(unpacking *self, dl_error *err)
{
    dl_map by_path = {0};
    for (size_t i = 0; self->links.len > 0 && i < self->entries->len; i++) {
        dl_map_put(self->scratch, &by_path, self->entries->items[i].path, &self->entries->items[i]);
    }
    DL_EACH (link, &self->links) {
        dl_entry *entry = &self->entries->items[link->index];
        const dl_entry *first = dl_map_get(&by_path, link->first);
        const char *name = entry->path, *path = dl_path_join(self->scratch, self->dir, name);
        if (!first) {
            return dl_fail(err, DL_EINTEGRITY, "in %s, %s is a hard link into info/", self->package,
                           name);
        }
        *entry = *first;
        entry->path = name;
        DL_TRY(dl_copy_file(dl_path_join(self->scratch, self->dir, first->path), path, NULL, NULL,
                            err));
        DL_TRY(dl_set_mtime(path, entry->mtime, err));
        DL_TRY(dl_set_mode(path, !self->durable, entry->executable, err));
    }
    return DL_OK;
}

static dl_status unpack(unpacking *self, const char *sha256, dl_error *err)
{
    dl_stat before = dl_stat_path(self->package);
    DL_TRY(dl_require_digest(self->package, sha256, err));
    DL_TRY(dl_conda_reader_open(self->scratch, self->package, dl_host_os(), &self->reader, err));
    DL_TRY(dl_make_dirs(self->dir, err));
    DL_TRY(write_files(self, err));
    dl_stat after = dl_stat_path(self->package);
    if (after.mtime_ns != before.mtime_ns || after.size != before.size) {
        return dl_fail(err, DL_EINTEGRITY, "%s changed while it was being read", self->package);
    }
    return copy_hard_links(self, err);
}

dl_status dl_conda_unpack(dl_arena *arena, const char *path, const char *sha256, const char *dir,
                          bool durable, dl_entries *entries, dl_error *err)
{
    DL_SCRATCH(scratch);
    unpacking self = {.arena = arena,
                      .scratch = scratch,
                      .package = path,
                      .dir = dir,
                      .durable = durable,
                      .entries = entries,
                      .hash = dl_sha256_new(scratch)};
    *entries = (dl_entries){0};
    if (unpack(&self, sha256, err) != DL_OK) {
        dl_error ignored;
        dl_remove_tree(dir, &ignored);
        return dl_failure(err->status);
    }
    dl_entries_sort(entries);
    return DL_OK;
}
