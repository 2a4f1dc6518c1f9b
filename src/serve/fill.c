/* Bringing a file into the store, from the remote or from its source. */
#include "server.h"

/* How long a new file is evicted last: enough for the clients that waited for it, but too short to
 * displace a file that is used more. */
#define NEWCOMER_GRACE_MS 500

dl_status server_find_blob(dl_arena *arena, dl_server *server, const char *sha256, dl_blob *blob,
                           dl_error *err)
{
    const char *path = inventory_blob(arena, server->inventory, sha256);
    dl_stat stat = path ? dl_stat_path(path) : (dl_stat){0};
    if (stat.kind == DL_REGULAR && stat.mtime_ns == DL_BLOB_MTIME * INT64_C(1000000000)) {
        *blob = (dl_blob){path, sha256, stat.size};
        return DL_OK;
    }
    /* The blob is new, gone or modified, so ask the store. Its hold lasts only as long as the
     * arena. */
    return dl_store_find(arena, dl_store_open(arena, server->context), sha256, 0, blob, err);
}

bool fill_has_source(const dl_server *server, const listed_file *file)
{
    return server->options.pull_through && file->source &&
           (dl_strs_has(&server->sources, file->source) || listing_is_signed(file));
}

static dl_status download_into_store(flight *self, dl_fetcher *fetcher, dl_artifact artifact,
                                     dl_blob *blob, dl_error *err)
{
    dl_server *server = self->plan.owner;
    const listed_file *file = &self->plan.file;
    dl_place place = {file->source, file->path};
    if (listing_is_signed(file)) {
        listing_place(self->arena, &server->sources, file->address, &place);
    }
    dl_label label = {file->name, place.source, place.path, .imported = false};
    uint64_t size = 0;
    DL_TRY(dl_fetch_sizes(fetcher, &(dl_artifacts){&artifact, 1, 1}, &size, err));
    DL_TRY(room_for_download(self, size, err));
    DL_TRY(dl_fetch_artifact(self->arena, fetcher, &artifact, blob, err));
    DL_TRY(dl_store_label(dl_fetcher_store(fetcher), blob->sha256, &label, err));
    usage_spare(server->usage, blob->sha256, NEWCOMER_GRACE_MS, false);
    inventory_add(server->inventory, blob, &label);
    server->count.downloads++;
    server->count.downloaded_bytes += blob->size;
    return DL_OK;
}

static dl_status from_remote(flight *self, dl_fetcher *fetcher, dl_artifact artifact, dl_blob *blob,
                             dl_error *err)
{
    dl_server *server = self->plan.owner;
    bool has = false;
    DL_TRY(dl_remote_has_blob(server->remote, artifact.sha256, &artifact.size, &has, err));
    if (!has) {
        return DL_OK;
    }
    return download_into_store(self, fetcher,
                               dl_remote_artifact(self->arena, server->remote, fetcher, &artifact),
                               blob, err);
}

static dl_status from_source(flight *self, dl_fetcher *fetcher, dl_artifact artifact, dl_blob *blob,
                             dl_error *err)
{
    dl_fetch_renew_link(fetcher, artifact);
    dl_status status = download_into_store(self, fetcher, artifact, blob, err);
    dl_get get = {.source = artifact.source, .path = artifact.path, .head = true, .unkept = true};
    dl_reply reply;
    dl_error ignored;
    if (status == DL_ENETWORK &&
        dl_fetch_get(self->arena, fetcher, &get, &reply, &ignored) == DL_OK &&
        reply.presence == DL_NOT_FOUND) {
        return DL_OK;
    }
    return status;
}

static dl_status fill(flight *self, flight_state *result, dl_error *err)
{
    dl_server *server = self->plan.owner;
    const listed_file *file = &self->plan.file;
    dl_blob *blob = &result->blob;
    /* Another flight may have landed since the request looked. */
    listed_file stored = *file;
    if (stored.sha256 ||
        inventory_by_address(self->arena, server->inventory, false, file->address, &stored)) {
        DL_TRY(server_find_blob(self->arena, server, stored.sha256, blob, err));
    }
    if (blob->path) {
        return DL_OK;
    }
    dl_fetcher *fetcher = NULL;
    DL_TRY(dl_pool_borrow(self->arena, server->file_pool, &fetcher, err));
    dl_fetcher_watch(fetcher, &(dl_fetch_watcher){flight_arrived, self});
    const char *project = 0;
    if (dl_ends(file->name, ".whl")) {
        project = listing_project(self->arena, file->name);
    }
    dl_artifact artifact = {.kind = DL_KIND_WHEEL,
                            .name = project,
                            .source = file->source,
                            .file = file->name,
                            .path = file->path,
                            .sha256 = file->sha256,
                            .size = file->size};
    dl_status status = DL_OK;
    if (server->remote && file->sha256) {
        status = from_remote(self, fetcher, artifact, blob, err);
    }
    if (!blob->path && fill_has_source(server, file)) {
        status = from_source(self, fetcher, artifact, blob, err);
    }
    if (status != DL_OK && !dl_interrupted()) {
        /* Log the cause here: a client whose reply has begun sees only that it is cut short. */
        dl_warn(&server->context->events, "%s", err->message);
        dl_error_set(err, status, "cannot get %s", file->name);
        server->count.upstream_failures++;
    }
    return status;
}

dl_status fill_remote(dl_server *server, const dl_blob *blob, dl_error *err)
{
    bool has = false;
    uint64_t size = blob->size;
    DL_TRY(dl_remote_has_blob(server->remote, blob->sha256, &size, &has, err));
    if (has) {
        return DL_OK;
    }
    return dl_remote_put_blob(server->remote, blob->sha256, blob->path, NULL, err);
}

/* Uploads the file to the remote, so that its other servers need not download it. */
static void share(flight *self, const flight_state *result)
{
    dl_server *server = self->plan.owner;
    dl_error err;
    if (server->remote && server->options.pull_through && result->blob.path &&
        fill_remote(server, &result->blob, &err) != DL_OK && !dl_interrupted()) {
        dl_warn(&server->context->events, "cannot share %s: %s", self->plan.file.name, err.message);
    }
}

dl_status fill_start(request *req, const listed_file *file, flight **download, dl_error *err)
{
    flight_plan plan = {.owner = req->server, .file = *file, .run = fill, .afterwards = share};
    const char *key = dl_format(req->arena, "file %s", dl_or(file->sha256, file->address));
    return flight_board(req->arena, req->server->flights, key, &plan, download, err);
}
