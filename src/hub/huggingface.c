/* Hugging Face's API: a revision's commit, then the pages of its tree. */
#include "parts.h"

#define LARGEST_PAGE (128 * DL_MIB)
/* The hub's pages hold 1,000 entries each, including folders. */
#define MOST_PAGES 5000

static dl_status read_entry(dl_arena *arena, const cJSON *entry, dl_hub_file *file, dl_error *err)
{
    const cJSON *lfs = dl_json_get(entry, "lfs");
    *file = (dl_hub_file){.path = dl_strdup(arena, dl_json_str(entry, "path"))};
    if (!file->path || !dl_json_u64(entry, "size", &file->size)) {
        return dl_fail(err, DL_ENETWORK, "the hub lists a file without its path or its size");
    }
    /* For an LFS file, the git object id is that of its pointer, so use the LFS digest instead. */
    if (cJSON_IsObject(lfs)) {
        dl_json_u64(lfs, "size", &file->size);
        if (dl_is_sha256(dl_json_str(lfs, "oid"))) {
            file->sha256 = dl_strdup(arena, dl_json_str(lfs, "oid"));
        }
    } else if (dl_is_commit(dl_json_str(entry, "oid"))) {
        file->git_oid = dl_strdup(arena, dl_json_str(entry, "oid"));
    }
    return DL_OK;
}

dl_status dl_hub_read_tree(dl_arena *arena, const char *body, dl_hub_files *files, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *entries = NULL;
    const cJSON *entry = NULL;
    DL_TRY(hub_parse_json(scratch, body, &entries, err));
    if (!cJSON_IsArray(entries)) {
        return dl_fail(err, DL_ENETWORK, "the hub's reply is not a list of files");
    }
    cJSON_ArrayForEach (entry, entries) {
        if (dl_eq(dl_json_str(entry, "type"), "file")) {
            dl_hub_file file;
            DL_TRY(read_entry(arena, entry, &file, err));
            DL_PUSH(arena, files, file);
        }
    }
    return hub_check_count(files, err);
}

/* A model card lists one licence or several. A custom one is "other", with its own name field. */
static const char *read_license(dl_arena *arena, const cJSON *info)
{
    const cJSON *card = dl_json_get(info, "cardData");
    dl_strs names = dl_json_strs(arena, card, "license");
    const char *name = dl_json_str(card, "license");
    if (dl_eq(name, "other") && dl_json_str(card, "license_name")) {
        return dl_json_str(card, "license_name");
    }
    if (name) {
        return name;
    }
    dl_strs tags = dl_json_strs(arena, info, "tags");
    DL_EACH (tag, &tags) {
        if (dl_starts(*tag, "license:")) {
            dl_strs_add(arena, &names, *tag + strlen("license:"));
        }
    }
    return dl_join(arena, &names, ", ");
}

static const char *api_path(dl_arena *arena, const dl_hub_repo *repo, const char *call)
{
    return dl_format(arena, "api/%s/%s/%s", repo->spec.is_dataset ? "datasets" : "models", repo->id,
                     call);
}

static dl_status read_revision(dl_arena *arena, dl_fetcher *fetcher, dl_hub_repo *repo,
                               dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *revision = dl_hub_revision(&repo->spec);
    dl_get get = {.source = repo->spec.source,
                  .path = api_path(scratch, repo, "revision"),
                  .tail = dl_format(scratch, "/%s", hub_encode(scratch, revision)),
                  .limit = LARGEST_PAGE};
    dl_reply reply;
    cJSON *info = NULL;
    DL_TRY(dl_fetch_get(scratch, fetcher, &get, &reply, err));
    if (reply.presence != DL_FOUND) {
        return DL_OK;
    }
    DL_TRY(hub_parse_json(scratch, reply.body, &info, err));
    const char *commit = dl_json_str(info, "sha");
    if (!dl_is_commit(commit)) {
        return dl_fail(err, DL_ENETWORK, "the hub's reply names no commit");
    }
    if (dl_is_commit(revision) && !dl_eq(commit, revision)) {
        dl_error_set(err, DL_EINTEGRITY, "the hub answers with another commit, %s", commit);
        return dl_hint(err, "try another mirror");
    }
    repo->commit = dl_strdup(arena, commit);
    if (dl_is_repository_name(dl_json_str(info, "id"))) {
        repo->id = dl_strdup(arena, dl_json_str(info, "id"));
    }
    repo->license = hub_license(arena, read_license(scratch, info));
    /* "gated" is false, or says who approves: "auto" or "manual". */
    if (dl_json_bool(info, "private")) {
        repo->access = DL_HUB_PRIVATE;
    } else if (dl_json_bool(info, "gated") || dl_json_str(info, "gated")) {
        repo->access = DL_HUB_GATED;
    }
    return DL_OK;
}

/* Reads every page of the tree. Only the query of a "next" link is used, since a mirror's links
 * point at the hub itself. Without a login, a gated repository's tree comes without its digests. */
static dl_status read_tree(dl_arena *arena, dl_fetcher *fetcher, dl_hub_repo *repo, dl_error *err)
{
    const char *path = api_path(arena, repo, dl_format(arena, "tree/%s", dl_hub_pin(repo)));
    const char *query = "recursive=true&expand=false";
    dl_map asked = {0};
    while (query) {
        DL_SCRATCH(scratch);
        if (!*query || dl_map_get(&asked, query) || asked.len == MOST_PAGES) {
            dl_error_set(err, DL_ENETWORK, "the pages of the hub's listing do not end");
            return dl_hint(err, "try another mirror");
        }
        dl_map_put(arena, &asked, query, query);
        dl_get get = {.source = repo->spec.source,
                      .path = path,
                      .tail = dl_format(scratch, "?%s", query),
                      .wants_login = repo->access == DL_HUB_GATED,
                      .limit = LARGEST_PAGE};
        dl_reply reply;
        DL_TRY(dl_fetch_get(scratch, fetcher, &get, &reply, err));
        if (reply.presence != DL_FOUND) {
            dl_error_set(err, DL_ENETWORK, "the hub lacks page %zu of its listing", asked.len);
            return dl_hint(err, "try again, or try another mirror");
        }
        DL_TRY(dl_hub_read_tree(arena, reply.body, &repo->files, err));
        query = dl_strdup(arena, reply.next_query);
    }
    return DL_OK;
}

dl_status huggingface_list(dl_arena *arena, dl_fetcher *fetcher, dl_hub_repo *repo, dl_error *err)
{
    DL_TRY(read_revision(arena, fetcher, repo, err));
    if (!repo->commit) {
        return DL_OK;
    }
    return read_tree(arena, fetcher, repo, err);
}
