/* Files, by digest and at their upstream paths. */
#include "server.h"

static bool find_listed(const listed_files *files, const char *address, listed_file *file)
{
    DL_EACH (each, files) {
        if (dl_eq(each->address, address)) {
            *file = *each;
            return true;
        }
    }
    return false;
}

/* Returns the indexes that are likely to list a file, going by its address alone. */
static feeds likely_feeds(request *req, const char *address)
{
    dl_arena *arena = req->arena;
    feeds likely = {0};
    dl_place place;
    listing_place(arena, &req->server->sources, address, &place);
    if (dl_eq(place.source, DL_SOURCE_PYTORCH)) {
        size_t folder = (size_t)(dl_path_name(place.path) - place.path);
        DL_PUSH(arena, &likely, {place.source, dl_strndup(arena, place.path, folder)});
    } else if (dl_eq(place.source, DL_SOURCE_PYPI) ||
               dl_strs_has(&req->server->own_sources, place.source)) {
        DL_PUSH(arena, &likely, {place.source, ""});
    }
    for (size_t i = 0; dl_starts(place.path, "../") && i < req->server->own_sources.len; i++) {
        DL_PUSH(arena, &likely, {req->server->own_sources.items[i], ""});
    }
    return likely;
}

/* Looks for a package on the cached pages or, with `ask`, requests the likely ones. */
static dl_status find_upstream(request *req, const char *address, bool ask, listed_file *file,
                               bool *found, dl_error *err)
{
    const char *project = listing_project(req->arena, dl_path_name(address));
    dl_status status = DL_OK;
    *found = false;
    if (!project) {
        return DL_OK;
    }
    feeds where = ask ? likely_feeds(req, address) : upstream_feeds(req, project);
    for (size_t i = 0; !*found && i < where.len; i++) {
        listed_files files = {0};
        dl_error failure;
        if (upstream_files(req, &where.items[i], project, ask, &files, &failure) != DL_OK) {
            *err = failure;
            status = dl_failure(err->status);
        }
        *found = find_listed(&files, address, file);
    }
    return *found ? DL_OK : status;
}

/* Finds the file at an address. Its digest comes from a stack, else the catalog, else an index,
 * else the store, whose copy the source may since have replaced. */
static dl_status identify(request *req, const char *address, listed_file *file, bool *found,
                          dl_error *err)
{
    dl_server *server = req->server;
    bool through = server->options.pull_through;
    listed_file stored = {0};
    dl_place place;
    if ((*found = inventory_by_address(req->arena, server->inventory, true, address, file))) {
        return DL_OK;
    }
    *found = inventory_by_address(req->arena, server->inventory, false, address, &stored);
    if (!through) {
        *file = stored;
        return DL_OK;
    }
    DL_TRY(find_upstream(req, address, false, file, found, err));
    dl_conda_record record = {0};
    const char *digest =
        channel_record_at(req, address, &record) ? record.sha256 : upstream_digest(req, address);
    if (!*found && !stored.sha256 && !digest) {
        DL_TRY(find_upstream(req, address, true, file, found, err));
    }
    if (!*found && listing_place(req->arena, &server->sources, address, &place)) {
        *file = (listed_file){dl_path_name(address), address, place.source, place.path,
                              .size = record.size};
    } else if (!*found) {
        *file = stored;
    }
    *found = file->name != NULL;
    file->sha256 = dl_or(digest, dl_or(file->sha256, stored.sha256));
    return DL_OK;
}

static dl_status identify_afresh(request *req, const char *address, listed_file *file, bool *found,
                                 dl_error *err)
{
    DL_TRY(identify(req, address, file, found, err));
    if (*found && file->sha256) {
        return DL_OK;
    }
    inventory_catch_up(req->server->inventory, !*found);
    return identify(req, address, file, found, err);
}

/* Answers a HEAD for a file that is not in the store, without downloading it. */
static dl_status describe_cold(request *req, const listed_file *file, dl_error *err)
{
    dl_server *server = req->server;
    bool by_digest = dl_starts(req->address, DL_REMOTE_BLOBS), has = false;
    uint64_t size = file->size;
    document told;
    if (size > 0 && !by_digest) {
        return send_size(req, size);
    }
    if (by_digest || !fill_has_source(server, file)) {
        if (server->remote) {
            DL_TRY(dl_remote_has_blob(server->remote, file->sha256, &size, &has, err));
        }
        if (has) {
            return send_size(req, size);
        }
        return reply_absent(req);
    }
    DL_TRY(upstream_size(req, file, &told, err));
    if (told.found && dl_parse_u64(told.body, &size)) {
        return send_size(req, size);
    }
    return reply_absent(req);
}

static dl_status deliver(request *req, const listed_file *file, const dl_blob *blob, dl_error *err)
{
    dl_server *server = req->server;
    flight *download = NULL;
    dl_status status = blob->path ? send_blob(req, blob, err) : DL_OK;
    /* If sending failed because the file has just been evicted, treat it as a miss. */
    bool hit = blob->path && (status == DL_OK || dl_exists(blob->path));
    req->cache = hit ? "hit" : "miss";
    if (request_is_use(req)) {
        ++*(hit ? &server->count.hits : &server->count.misses);
    }
    if (hit) {
        return status;
    }
    if (!fill_has_source(server, file) && !(server->remote && file->sha256)) {
        return reply_absent(req);
    }
    if (req->head) {
        return describe_cold(req, file, err);
    }
    DL_TRY(fill_start(req, file, &download, err));
    return send_flight(req, download, err);
}

static dl_status deliver_metadata(request *req, const listed_file *wheel, const dl_blob *blob,
                                  dl_error *err)
{
    document found = {0};
    if (blob->path) {
        found.body =
            listing_metadata(req->arena, req->server->inventory->store, blob->sha256, blob->path);
        found.found = found.body != NULL;
    } else if (fill_has_source(req->server, wheel)) {
        DL_TRY(upstream_metadata(req, wheel, &found, err));
    }
    if (found.found) {
        return reply_text(req, PLAIN_TEXT, found.body);
    }
    return reply_absent(req);
}

dl_status reply_upstream_page(request *req, const listed_file *page, dl_error *err)
{
    document found;
    DL_TRY(upstream_page(req, page, &found, err));
    if (!found.found) {
        return reply_absent(req);
    }
    return reply_bytes(req, found.type && *found.type ? found.type : PLAIN_TEXT, found.body,
                       found.size);
}

static bool is_page(const char *name)
{
    return dl_ends(name, ".json") || dl_ends(name, ".html") || dl_ends(name, ".htm") ||
           dl_ends(name, ".txt");
}

static bool asks_for_metadata(const request *req)
{
    return dl_ends(req->address, ".whl" METADATA_SUFFIX);
}

static dl_status answer(request *req, const listed_file *file, dl_error *err)
{
    dl_blob blob = {0};
    if (file->sha256) {
        DL_TRY(server_find_blob(req->arena, req->server, file->sha256, &blob, err));
    }
    if (asks_for_metadata(req)) {
        return deliver_metadata(req, file, &blob, err);
    }
    if (!blob.path && is_page(file->name) && fill_has_source(req->server, file)) {
        return reply_upstream_page(req, file, err);
    }
    return deliver(req, file, &blob, err);
}

dl_status send_listed(request *req, const listed_file *file, dl_error *err)
{
    dl_blob blob = {0};
    DL_TRY(server_find_blob(req->arena, req->server, file->sha256, &blob, err));
    return deliver(req, file, &blob, err);
}

dl_status route_blob(request *req, dl_error *err)
{
    const char *rest = req->address + strlen(DL_REMOTE_BLOBS);
    const char *sha256 = dl_strndup(req->arena, rest, strcspn(rest, "/"));
    listed_file file = {.name = sha256, .sha256 = sha256};
    if (!dl_is_sha256(sha256) || inventory_withholds(req->server->inventory, sha256)) {
        return reply_absent(req);
    }
    inventory_by_digest(req->arena, req->server->inventory, sha256, &file);
    return answer(req, &file, err);
}

/* Whether the address is an index page without its final "/", like "simple/numpy" or
 * "whl/cu124". */
static bool is_bare_folder(dl_arena *arena, const char *address)
{
    const char *name = dl_path_name(address), *folder = dl_format(arena, "%s/", address);
    if (dl_starts(folder, PYPI_FOLDER) && dl_split(arena, address, '/').len <= 2) {
        return !listing_project(arena, name) && !dl_ends(name, METADATA_SUFFIX);
    }
    return dl_starts(folder, PYTORCH_FOLDER) && !strchr(name, '.');
}

dl_status route_file(request *req, dl_error *err)
{
    const char *address = req->address;
    listed_file file = {0};
    bool found = false;
    if (is_bare_folder(req->arena, address)) {
        reply_status(req, MHD_HTTP_MOVED_PERMANENTLY, "an index page ends in /");
        reply_header(
            req, "Location",
            dl_format(req->arena, "%s/", dl_url_encode(req->arena, dl_path_name(address))));
        return DL_OK;
    }
    if (asks_for_metadata(req)) {
        address = dl_strndup(req->arena, address, strlen(address) - strlen(METADATA_SUFFIX));
    }
    DL_TRY(identify_afresh(req, address, &file, &found, err));
    if (found) {
        return answer(req, &file, err);
    }
    return reply_absent(req);
}
