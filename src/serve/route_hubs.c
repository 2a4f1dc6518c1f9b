/* Models and data sets, in Hugging Face's protocol. One that is gated or private is served only
 * from a stack, which somebody with the write token has published. */
#include "server.h"

static dl_status refuse(request *req, unsigned status, const char *code, const char *message)
{
    reply_status(req, status, "%s", message);
    reply_header(req, "X-Error-Code", code);
    reply_header(req, "X-Error-Message", message);
    return DL_OK;
}

/* Finding the repository. */

static bool has_revision(const dl_hub_repo *repo, const char *revision)
{
    return dl_eq(revision, dl_hub_revision(&repo->spec)) || dl_eq(revision, repo->commit);
}

static bool is_named(const dl_artifact *file, const dl_hub_spec *spec)
{
    DL_SCRATCH(scratch);
    dl_hub_spec located;
    const char *path = NULL;
    if (!dl_hub_parse_file_path(scratch, &(dl_place){file->source, file->path}, &located, &path)) {
        return false;
    }
    return dl_eq(located.source, spec->source) && located.is_dataset == spec->is_dataset &&
           (dl_eq_nocase(file->name, spec->name) || dl_eq_nocase(located.name, spec->name));
}

/* Returns the repositories in published stacks that match `spec`. They point into the stacks, so
 * keep the inventory locked. */
static dl_hub_repos published_repos(dl_arena *arena, const table *published,
                                    const dl_hub_spec *spec)
{
    dl_hub_repos repos = {0};
    DL_EACH (each, &published->stacks) {
        DL_EACH (set, &each->sets) {
            if (is_named(set->files.items, spec)) {
                DL_PUSH(arena, &repos, dl_hub_repo_of(arena, set));
            }
        }
    }
    return repos;
}

/* Picks the revision that was asked for. As in a prefix, a request for the default branch gets a
 * locked revision if no stack has that branch. */
static const dl_hub_repo *choose_revision(const dl_hub_repos *repos, const dl_hub_spec *spec)
{
    const char *revision = dl_hub_revision(spec);
    DL_EACH (repo, repos) {
        if (has_revision(repo, revision)) {
            return repo;
        }
    }
    bool is_default = dl_eq(revision, "main") || !spec->revision;
    if (is_default && repos->len > 0) {
        return &repos->items[0];
    }
    return NULL;
}

/* Finds the repository in the published stacks, merging the files that they have of one commit. */
static bool find_in_stacks(request *req, const dl_hub_spec *spec, dl_hub_repo *repo)
{
    DL_SCRATCH(scratch);
    inventory *all = req->server->inventory;
    char *text = NULL;
    dl_mutex_lock(all->mutex);
    dl_hub_repos repos = published_repos(scratch, all->published, spec);
    const dl_hub_repo *chosen = choose_revision(&repos, spec);
    if (chosen) {
        dl_hub_repo whole = *chosen;
        DL_EACH (other, &repos) {
            if (other != chosen && dl_eq(other->commit, chosen->commit)) {
                whole.files = dl_hub_files_joined(scratch, &whole.files, &other->files);
            }
        }
        text = dl_strdup(req->arena, dl_hub_repo_text(scratch, &whole));
    }
    dl_mutex_unlock(all->mutex);
    *repo = (dl_hub_repo){.spec = *spec};
    return text && dl_hub_repo_parse(req->arena, text, repo);
}

/* Finds the repository. If it is unavailable, sets a reply instead. */
static dl_status find_repo(request *req, const dl_hub_spec *spec, dl_hub_repo *repo, dl_error *err)
{
    dl_server *server = req->server;
    bool through = server->options.pull_through;
    dl_hub_repo upstream = {0};
    dl_status status = upstream_repo(req, spec, through, &upstream, err);
    bool is_public = upstream.commit && upstream.access == DL_HUB_PUBLIC;
    if (is_public && through) {
        *repo = upstream;
        return DL_OK;
    }
    if (find_in_stacks(req, spec, repo)) {
        return DL_OK;
    }
    inventory_catch_up(server->inventory, true);
    if (find_in_stacks(req, spec, repo)) {
        return DL_OK;
    }
    /* Fall back on what this home has fetched or bundled, unless the hub has since restricted
     * it. */
    if ((is_public || !upstream.commit) &&
        dl_hub_recall(req->arena, server->inventory->store, spec, repo) &&
        repo->access == DL_HUB_PUBLIC) {
        return DL_OK;
    }
    if (is_public) {
        *repo = upstream;
        return DL_OK;
    }
    DL_TRY(status);
    if (upstream.access == DL_HUB_GATED) {
        return refuse(
            req, MHD_HTTP_FORBIDDEN, "GatedRepo",
            "it is gated, so this cache serves it only once `dlenv push` has published it");
    }
    return refuse(req, MHD_HTTP_NOT_FOUND, "RepoNotFound",
                  "this cache has no such repository or revision");
}

/* The replies. */

static dl_status reply_info(request *req, const dl_hub_repo *repo)
{
    cJSON *info = dl_json_new(req->arena);
    dl_json_add_str(info, "id", repo->id);
    dl_json_add_str(info, "sha", repo->commit);
    dl_json_add_bool(info, "private", repo->access != DL_HUB_PUBLIC);
    dl_json_add_bool(info, "gated", false);
    cJSON *tags = dl_json_add_array(info, "tags");
    if (repo->license) {
        dl_json_add_str(tags, NULL, dl_format(req->arena, "license:%s", repo->license));
    }
    cJSON *siblings = dl_json_add_array(info, "siblings");
    DL_EACH (file, &repo->files) {
        dl_json_add_str(dl_json_add_object(siblings, NULL), "rfilename", file->path);
    }
    return reply_json(req, info);
}

/* Lists each file with a known SHA-256 as an LFS file, since only those have a field for it. */
static void list_file(cJSON *entries, const dl_hub_file *file)
{
    cJSON *entry = dl_json_add_object(entries, NULL);
    dl_json_add_str(entry, "type", "file");
    dl_json_add_str(entry, "path", file->path);
    dl_json_add_u64(entry, "size", file->size);
    dl_json_add_str(entry, "oid", dl_or(file->sha256, file->git_oid));
    if (file->sha256) {
        cJSON *lfs = dl_json_add_object(entry, "lfs");
        dl_json_add_str(lfs, "oid", file->sha256);
        dl_json_add_u64(lfs, "size", file->size);
        dl_json_add_u64(lfs, "pointerSize", 0);
    }
}

static dl_status refuse_entry(request *req, const dl_hub_repo *repo)
{
    refuse(req, MHD_HTTP_NOT_FOUND, "EntryNotFound", "this cache has no such file of it");
    reply_header(req, "X-Repo-Commit", repo->commit);
    return DL_OK;
}

static dl_status reply_tree(request *req, const dl_hub_repo *repo, const char *folder)
{
    dl_arena *arena = req->arena;
    const char *flag =
        MHD_lookup_connection_value(req->connection, MHD_GET_ARGUMENT_KIND, "recursive");
    bool is_recursive = dl_eq_nocase(flag, "true") || dl_eq(flag, "1");
    const char *start = *folder ? dl_format(arena, "%s/", folder) : "";
    cJSON *entries = dl_json_add_array(dl_json_new(arena), "entries");
    dl_map folders = {0};
    DL_EACH (file, &repo->files) {
        if (!dl_starts(file->path, start)) {
            continue;
        }
        const char *slash = strchr(file->path + strlen(start), '/');
        if (is_recursive || !slash) {
            list_file(entries, file);
            continue;
        }
        const char *inner = dl_strndup(arena, file->path, (size_t)(slash - file->path));
        if (!dl_map_get(&folders, inner)) {
            dl_map_put(arena, &folders, inner, inner);
            cJSON *entry = dl_json_add_object(entries, NULL);
            dl_json_add_str(entry, "type", "directory");
            dl_json_add_str(entry, "path", inner);
            dl_json_add_str(entry, "oid", "");
        }
    }
    if (*folder && !entries->child) {
        return refuse_entry(req, repo);
    }
    return reply_json(req, entries);
}

static dl_status reply_file(request *req, const listed_file *file, const char *commit,
                            dl_error *err)
{
    DL_TRY(send_listed(req, file, err));
    if (req->status < MHD_HTTP_BAD_REQUEST) {
        reply_header(req, "X-Repo-Commit", commit);
        reply_header(req, "X-Linked-Etag", dl_format(req->arena, "\"%s\"", file->sha256));
        reply_header(req, "X-Linked-Size", dl_format(req->arena, "%" PRIu64, file->size));
    }
    return DL_OK;
}

static dl_status reply_entry(request *req, const dl_hub_repo *repo, const char *path, dl_error *err)
{
    const dl_hub_file *entry = dl_hub_find_file(&repo->files, path);
    if (!entry) {
        return refuse_entry(req, repo);
    }
    listed_file file = {.name = dl_path_join(req->arena, repo->id, path),
                        .source = repo->spec.source,
                        .path = dl_hub_file_path(req->arena, repo, path),
                        .sha256 = entry->sha256,
                        .size = entry->size};
    file.address = dl_path_join(req->arena, file.source, file.path);
    if (!file.sha256 && entry->git_oid) {
        DL_TRY(upstream_git_digest(req, &file, entry->git_oid, &file.sha256, err));
    }
    if (repo->access != DL_HUB_PUBLIC) {
        file.source = NULL; /* never ask the hub for a restricted file */
    }
    if (!file.sha256) {
        return refuse_entry(req, repo);
    }
    return reply_file(req, &file, repo->commit, err);
}

dl_status route_hub(request *req, const hub_call *call, dl_error *err)
{
    dl_hub_spec spec = call->spec;
    if (call->verb == HUB_UNKNOWN) {
        return reply_status(req, MHD_HTTP_NOT_FOUND, "this cache answers only downloads of a hub");
    }
    /* Most requests are for a file at a commit, which needs no listing where a stack has it. */
    listed_file file;
    if (call->verb == HUB_FILE && dl_is_commit(spec.revision)) {
        dl_hub_repo named = {.spec = spec, .id = spec.name, .commit = spec.revision};
        const char *address =
            dl_path_join(req->arena, spec.source, dl_hub_file_path(req->arena, &named, call->path));
        if (inventory_by_address(req->arena, req->server->inventory, true, address, &file)) {
            return reply_file(req, &file, spec.revision, err);
        }
    }
    dl_hub_repo repo = {0};
    DL_TRY(find_repo(req, &spec, &repo, err));
    if (req->response) {
        return DL_OK;
    }
    switch (call->verb) {
    case HUB_INFO:
        return reply_info(req, &repo);
    case HUB_TREE:
        return reply_tree(req, &repo, call->path);
    default:
        return reply_entry(req, &repo, call->path, err);
    }
}

/* The list of models for the status page. */

typedef struct {
    dl_hub_spec spec;
    uint64_t files, size;
} model_total;

typedef struct {
    dl_arena *arena;
    dl_map counted, by_name;
    DL_VEC(model_total *) totals;
} model_list;

static void count_file(void *user, const table_row *row)
{
    DL_SCRATCH(scratch);
    model_list *self = user;
    const listed_file *file = &row->file;
    dl_hub_spec spec;
    const char *path = NULL;
    if (row->is_withheld ||
        !dl_hub_parse_file_path(scratch, &(dl_place){file->source, file->path}, &spec, &path) ||
        dl_map_get(&self->counted, file->address)) {
        return;
    }
    dl_map_put(self->arena, &self->counted, dl_strdup(self->arena, file->address), self);
    const char *key =
        dl_format(scratch, "%d %s", spec.is_dataset, dl_hub_spec_text(scratch, &spec));
    model_total *total = dl_map_get(&self->by_name, key);
    if (!total) {
        total = DL_NEW(self->arena, model_total);
        total->spec =
            (dl_hub_spec){dl_strdup(self->arena, spec.source), spec.is_dataset,
                          dl_strdup(self->arena, spec.name), dl_strdup(self->arena, spec.revision)};
        dl_map_put(self->arena, &self->by_name, dl_strdup(self->arena, key), total);
        DL_PUSH(self->arena, &self->totals, total);
    }
    total->files++;
    total->size += file->size;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(model_total *const *)a)->spec.name, (*(model_total *const *)b)->spec.name);
}

void list_models(request *req, cJSON *list)
{
    model_list found = {.arena = req->arena};
    inventory_each(req->server->inventory, count_file, &found);
    DL_SORT(&found.totals, by_name);
    DL_EACH (each, &found.totals) {
        const model_total *total = *each;
        cJSON *entry = dl_json_add_object(list, NULL);
        dl_json_add_str(entry, "name", total->spec.name);
        dl_json_add_str(entry, "type", total->spec.is_dataset ? "dataset" : "model");
        dl_json_add_str(entry, "source", total->spec.source);
        dl_json_add_str(entry, "revision", total->spec.revision);
        dl_json_add_u64(entry, "files", total->files);
        dl_json_add_u64(entry, "size", total->size);
    }
}
