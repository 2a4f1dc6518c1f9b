/* ModelScope's API, which silently truncates long listings. */
#include "parts.h"

#define CUT_AT 3000
#define VISIBLE_TO_ALL 5

dl_status dl_hub_read_modelscope(dl_arena *arena, const char *body, dl_hub_files *files,
                                 dl_strs *folders, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *json = NULL;
    DL_TRY(hub_parse_json(scratch, body, &json, err));
    const cJSON *entries = dl_json_get(dl_json_get(json, "Data"), "Files"), *entry = NULL;
    if (!cJSON_IsArray(entries)) {
        dl_error_set(err, DL_ENETWORK, "the hub's reply is not a list of files");
        return dl_hint(err, "check the revision; a private model needs MODELSCOPE_API_TOKEN");
    }
    cJSON_ArrayForEach (entry, entries) {
        dl_hub_file file = {.path = dl_strdup(arena, dl_json_str(entry, "Path"))};
        if (file.path && dl_eq(dl_json_str(entry, "Type"), "tree")) {
            DL_PUSH(arena, folders, file.path);
            continue;
        }
        if (!file.path || !dl_json_u64(entry, "Size", &file.size)) {
            return dl_fail(err, DL_ENETWORK, "the hub lists a file without its path or its size");
        }
        if (dl_is_sha256(dl_json_str(entry, "Sha256"))) {
            file.sha256 = dl_strdup(arena, dl_json_str(entry, "Sha256"));
        }
        DL_PUSH(arena, files, file);
    }
    return hub_check_count(files, err);
}

typedef struct {
    dl_arena *arena;
    dl_fetcher *fetcher;
    dl_hub_repo *repo;
    dl_strs folders; /* the folders to list; "" is the root */
    dl_map known;    /* the same folders, as a set */
    bool is_absent;
} walk;

/* Adds the folder's files to the repository. Sets *is_cut if the listing may be truncated. */
static dl_status list_folder(walk *self, const char *folder, bool recursive, dl_strs *inner,
                             bool *is_cut, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_hub_repo *repo = self->repo;
    dl_buf query = {.arena = scratch};
    dl_buf_printf(&query, "?Revision=%s&Recursive=%s",
                  hub_encode(scratch, dl_hub_revision(&repo->spec)), recursive ? "True" : "False");
    if (*folder) {
        dl_buf_printf(&query, "&Root=%s", hub_encode(scratch, folder));
    }
    dl_get get = {.source = repo->spec.source,
                  .path = dl_format(scratch, "api/v1/models/%s/repo/files", repo->id),
                  .tail = query.data};
    dl_reply reply;
    size_t before = repo->files.len;
    DL_TRY(dl_fetch_get(scratch, self->fetcher, &get, &reply, err));
    if (reply.presence != DL_FOUND && *folder) {
        return dl_fail(err, DL_ENETWORK, "the hub does not list its own folder %.200s", folder);
    }
    self->is_absent = reply.presence != DL_FOUND;
    /* The card does not say whether a model is gated, so with a login its access is unknown. */
    dl_url mirror;
    if (!self->is_absent && dl_url_parse(scratch, NULL, reply.mirror, &mirror) &&
        dl_net_has_login(dl_fetcher_net(self->fetcher), &mirror)) {
        repo->access = DL_HUB_UNSTATED;
    }
    if (!self->is_absent) {
        DL_TRY(dl_hub_read_modelscope(self->arena, reply.body, &repo->files, inner, err));
    }
    *is_cut = repo->files.len - before + inner->len >= CUT_AT;
    return DL_OK;
}

/* Lists a folder recursively or, if that is truncated, lists one level and queues its
 * subfolders. */
static dl_status walk_folder(walk *self, const char *folder, dl_error *err)
{
    size_t before = self->repo->files.len;
    dl_strs inner = {0};
    bool is_cut = false;
    DL_TRY(list_folder(self, folder, true, &inner, &is_cut, err));
    if (!is_cut) {
        return DL_OK;
    }
    self->repo->files.len = before;
    inner.len = 0;
    DL_TRY(list_folder(self, folder, false, &inner, &is_cut, err));
    if (is_cut || self->folders.len > DL_LOCK_MAX_ARTIFACTS) {
        dl_error_set(err, DL_EUSAGE, "its folder /%.200s has more entries than ModelScope lists",
                     folder);
        return dl_hint(err, "clone it with git, and give --data NAME=FOLDER");
    }
    DL_EACH (path, &inner) {
        if (!dl_map_get(&self->known, *path)) {
            dl_map_put(self->arena, &self->known, *path, *path);
            DL_PUSH(self->arena, &self->folders, *path);
        }
    }
    return DL_OK;
}

static dl_status read_card(dl_arena *arena, dl_fetcher *fetcher, dl_hub_repo *repo, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_get get = {.source = repo->spec.source,
                  .path = dl_format(scratch, "api/v1/models/%s", repo->id)};
    dl_reply reply;
    cJSON *json = NULL;
    DL_TRY(dl_fetch_get(scratch, fetcher, &get, &reply, err));
    if (reply.presence != DL_FOUND) {
        return DL_OK;
    }
    DL_TRY(hub_parse_json(scratch, reply.body, &json, err));
    const cJSON *card = dl_json_get(json, "Data");
    uint64_t visibility = VISIBLE_TO_ALL;
    dl_json_u64(card, "Visibility", &visibility);
    repo->license = hub_license(arena, dl_json_str(card, "License"));
    if (visibility != VISIBLE_TO_ALL) {
        repo->access = DL_HUB_PRIVATE;
    }
    return DL_OK;
}

static const char *name_contents(dl_arena *arena, const dl_hub_files *files)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    DL_EACH (file, files) {
        dl_buf_printf(&text, "%s  %s\n", dl_or(file->sha256, ""), file->path);
    }
    return dl_snapshot_name(arena, dl_buf_str(&text));
}

dl_status modelscope_list(dl_arena *arena, dl_fetcher *fetcher, dl_hub_repo *repo, dl_error *err)
{
    walk self = {.arena = arena, .fetcher = fetcher, .repo = repo, .folders = DL_STRS(arena, "")};
    for (size_t i = 0; i < self.folders.len; i++) {
        DL_TRY(walk_folder(&self, self.folders.items[i], err));
    }
    if (self.is_absent) {
        return DL_OK;
    }
    hub_sort_files(&repo->files);
    repo->commit = name_contents(arena, &repo->files);
    return read_card(arena, fetcher, repo, err);
}
