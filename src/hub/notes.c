/* Repository listings cached in the home. A listing has one line for each file, to be quick to
 * parse: a server reads it for every request. */
#include "parts.h"

#define FIELDS 4

const char *dl_hub_repo_text(dl_arena *arena, const dl_hub_repo *repo)
{
    dl_buf text = {.arena = arena};
    dl_buf_printf(&text, "%s\t%s\t%d\t%s\n", repo->id, repo->commit, (int)repo->access,
                  dl_or(repo->license, ""));
    DL_EACH (file, &repo->files) {
        if (!strpbrk(file->path, "\t\n")) {
            dl_buf_printf(&text, "%s\t%" PRIu64 "\t%s\t%s\n", file->path, file->size,
                          dl_or(file->sha256, ""), dl_or(file->git_oid, ""));
        }
    }
    return dl_buf_str(&text);
}

/* Splits the next line into fields in place, and advances *text. An empty field becomes NULL. */
static void cut_line(char **text, const char *fields[FIELDS])
{
    for (size_t i = 0; i < FIELDS; i++) {
        size_t length = strcspn(*text, "\t\n");
        fields[i] = length > 0 ? *text : NULL;
        *text += length;
        if (**text) {
            *(*text)++ = '\0';
        }
    }
}

bool dl_hub_repo_parse(dl_arena *arena, char *text, dl_hub_repo *repo)
{
    const char *fields[FIELDS];
    uint64_t access = 0;
    cut_line(&text, fields);
    if (!dl_is_repository_name(fields[0]) || !dl_is_commit(fields[1]) || !fields[2] ||
        !dl_parse_u64(fields[2], &access) || access > DL_HUB_UNSTATED) {
        return false;
    }
    dl_hub_repo read = {repo->spec, fields[0], fields[1], fields[3], (dl_hub_access)access, {0}};
    while (*text) {
        cut_line(&text, fields);
        dl_hub_file file = {.path = fields[0], .sha256 = fields[2], .git_oid = fields[3]};
        if (!file.path || !fields[1] || !dl_parse_u64(fields[1], &file.size)) {
            return false;
        }
        DL_PUSH(arena, &read.files, file);
    }
    *repo = read;
    return true;
}

dl_hub_repo dl_hub_repo_of(dl_arena *arena, const dl_file_set *set)
{
    const dl_artifact *first = set->files.items;
    dl_hub_repo repo = {.spec = {first->source, dl_is_dataset(first), first->name, first->revision},
                        .id = first->name,
                        .commit = dl_set_snapshot(arena, set),
                        .license = hub_license(arena, first->license)};
    dl_hub_spec located;
    const char *path = NULL;
    if (dl_hub_parse_file_path(arena, &(dl_place){first->source, first->path}, &located, &path)) {
        repo.id = located.name;
    }
    DL_EACH (file, &set->files) {
        DL_PUSH(arena, &repo.files, {dl_set_path(file), file->size, file->sha256, NULL});
        if (file->restricted) {
            repo.access = DL_HUB_UNSTATED;
        }
    }
    return repo;
}

static const char *repo_key(dl_arena *arena, const dl_hub_spec *spec)
{
    return dl_format(arena, "hub %s %d %s %s", spec->source, spec->is_dataset, spec->name,
                     dl_hub_revision(spec));
}

void hub_note_repo(dl_store *store, const dl_hub_repo *repo)
{
    DL_SCRATCH(scratch);
    const char *text = dl_hub_repo_text(scratch, repo);
    const dl_document document = {dl_json_new(scratch), text, strlen(text)};
    dl_hub_spec spec = repo->spec;
    dl_store_put_document(store, repo_key(scratch, &spec), &document);
    spec.revision = repo->commit;
    dl_store_put_document(store, repo_key(scratch, &spec), &document);
    if (!dl_eq(repo->id, spec.name)) {
        spec.name = repo->id;
        dl_store_put_document(store, repo_key(scratch, &spec), &document);
    }
}

void dl_hub_note_lock(dl_store *store, const dl_lock *lock)
{
    DL_SCRATCH(scratch);
    dl_file_sets sets = dl_lock_file_sets(scratch, lock);
    DL_EACH (set, &sets) {
        if (dl_is_hub_source(set->files.items->source)) {
            dl_hub_repo repo = dl_hub_repo_of(scratch, set);
            hub_note_repo(store, &repo);
        }
    }
}

bool dl_hub_recall(dl_arena *arena, const dl_store *store, const dl_hub_spec *spec,
                   dl_hub_repo *repo)
{
    dl_document document;
    *repo = (dl_hub_repo){.spec = *spec};
    return dl_store_get_document(arena, store, repo_key(arena, spec), &document) &&
           dl_hub_repo_parse(arena, dl_strdup(arena, document.body), repo);
}

void hub_note_digest(dl_store *store, const char *git_oid, const char *sha256)
{
    DL_SCRATCH(scratch);
    dl_store_put_document(store, dl_format(scratch, "git blob %s", git_oid),
                          &(dl_document){dl_json_new(scratch), sha256, strlen(sha256)});
}

const char *hub_recall_digest(dl_arena *arena, const dl_store *store, const char *git_oid)
{
    DL_SCRATCH(scratch);
    dl_document noted = {0};
    dl_store_get_document(scratch, store, dl_format(scratch, "git blob %s", git_oid), &noted);
    if (!dl_is_sha256(noted.body)) {
        return NULL;
    }
    return dl_strdup(arena, noted.body);
}
