/* Uploads. A file must match its digest, a lock needs its files, and a name its lock. */
#include "server.h"

/* How long an uploaded file is safe from eviction while it waits for its lock. */
#define UPLOAD_GRACE_MS (UINT64_C(6) * 3600 * 1000)
#define NAME_TEXT_LIMIT (4 * DL_KIB)

struct upload {
    const char *name; /* the last part of the address */
    dl_buf text;      /* the body, for a lock or a name */
    dl_store *store;
    dl_partial *partial; /* the body, for a file; NULL once it is stored */
    dl_sha256 *hash;
    dl_error *failure;
    dl_remote_condition *condition; /* for a name that other servers may write too; or NULL */
    dl_lock lock;                   /* the lock that has just been published */
};

static void drop_partial(void *resource)
{
    struct upload *job = resource;
    if (job->partial) {
        dl_partial_discard(job->partial);
    }
}

/* Claims a partial file under a key derived from the address. A retry reuses it, so a killed server
 * leaves at most one file. */
static dl_status claim_partial(request *req, struct upload *job, dl_error *err)
{
    const char *key = dl_sha256_of(req->arena, req->address, strlen(req->address));
    while (!job->partial) {
        DL_TRY(dl_partial_claim(req->arena, job->store, key, &job->partial, err));
        key = dl_sha256_of(req->arena, key, strlen(key));
    }
    dl_defer(req->arena, drop_partial, job);
    job->hash = dl_sha256_new(req->arena);
    return dl_file_truncate(dl_partial_file(job->partial), 0, err);
}

static bool is_at(const request *req, const char *folder)
{
    return dl_starts(req->address, folder) &&
           dl_eq(req->address + strlen(folder), dl_path_name(req->address));
}

/* The stack that the address names, or NULL. */
static const char *named_stack(const request *req)
{
    dl_error ignored;
    const char *name = NULL;
    if (is_at(req, DL_REMOTE_NAMES) &&
        dl_stack_name(req->arena, dl_path_name(req->address), &name, &ignored) == DL_OK) {
        return name;
    }
    return NULL;
}

static const char *etag_of(const request *req, const char *sha256)
{
    return dl_format(req->arena, "\"%s\"", sha256);
}

static bool has_preconditions(const request *req)
{
    return request_header(req, "If-Match") || request_header(req, "If-None-Match");
}

/* Checks the preconditions for a file or a lock, whose digest is both its name and its ETag. */
static dl_status check_preconditions(request *req, const char *sha256, dl_error *err)
{
    dl_server *server = req->server;
    bool exists = false;
    if (!has_preconditions(req)) {
        return DL_OK;
    }
    if (is_at(req, DL_REMOTE_LOCKS)) {
        const char *text = NULL;
        DL_TRY(dl_remote_get_lock(req->arena, server->inventory->lock_remote, sha256, &text, err));
        exists = text != NULL;
    } else {
        dl_blob blob;
        uint64_t size = 0;
        DL_TRY(server_find_blob(req->arena, server, sha256, &blob, err));
        exists = blob.path != NULL;
        if (!exists && server->remote) {
            DL_TRY(dl_remote_has_blob(server->remote, sha256, &size, &exists, err));
        }
    }
    reply_precondition(req, exists ? etag_of(req, sha256) : NULL);
    return DL_OK;
}

dl_status upload_begin(request *req, uint64_t size, dl_error *err)
{
    const char *name = dl_path_name(req->address), *stack_name = named_stack(req);
    bool is_file = is_at(req, DL_REMOTE_BLOBS);
    if (!stack_name && !(dl_is_sha256(name) && (is_file || is_at(req, DL_REMOTE_LOCKS)))) {
        return reply_status(req, MHD_HTTP_BAD_REQUEST,
                            "uploads go to blobs/sha256/DIGEST, locks/DIGEST and names/NAME");
    }
    uint64_t limit = DL_REMOTE_LARGEST_TEXT;
    if (is_file) {
        limit = req->server->options.max_upload;
    } else if (stack_name) {
        limit = NAME_TEXT_LIMIT;
    }
    if (size > limit) {
        return reply_status(req, MHD_HTTP_CONTENT_TOO_LARGE, "that is over the limit of %s",
                            dl_format_size(req->arena, limit));
    }
    if (!stack_name) {
        DL_TRY(check_preconditions(req, name, err));
    }
    if (req->response) {
        return DL_OK;
    }
    struct upload *job = req->upload = DL_NEW(req->arena, struct upload);
    *job = (struct upload){.name = dl_or(stack_name, name),
                           .text.arena = req->arena,
                           .store = dl_store_open(req->arena, req->server->context)};
    if (!is_file) {
        return DL_OK;
    }
    bool fits = false;
    DL_TRY(room_for_upload(req->server, size, &fits, err));
    if (!fits || dl_store_require_space(job->store, size, size, err) != DL_OK) {
        return reply_status(req, MHD_HTTP_INSUFFICIENT_STORAGE, "the server's disk is too full");
    }
    return claim_partial(req, job, err);
}

void upload_take(request *req, const char *bytes, size_t size)
{
    struct upload *job = req->upload;
    dl_error err;
    if (!job || job->failure) {
        return; /* no reply can be given before the body has ended */
    }
    if (!job->partial) {
        dl_buf_add(&job->text, bytes, size);
    } else if (dl_file_write(dl_partial_file(job->partial), bytes, size, &err) == DL_OK) {
        dl_sha256_update(job->hash, bytes, size);
    } else {
        job->failure = DL_NEW(req->arena, dl_error);
        *job->failure = err;
    }
}

static dl_status refuse_digest(request *req, const char *found)
{
    return reply_status(req, MHD_HTTP_UNPROCESSABLE_CONTENT, "these bytes have the SHA-256 %s",
                        found);
}

static dl_status store_file(request *req, struct upload *job, dl_error *err)
{
    dl_server *server = req->server;
    char found[DL_SHA256_HEX];
    dl_label label = {0}; /* its lock will say what it is */
    dl_blob blob;
    dl_sha256_finish(job->hash, found);
    if (!dl_eq(found, job->name)) {
        return refuse_digest(req, found);
    }
    usage_spare(server->usage, found, UPLOAD_GRACE_MS, !server->remote);
    dl_partial *partial = job->partial;
    job->partial = NULL;
    DL_TRY(dl_partial_commit(partial, found, &label, err));
    DL_TRY(dl_store_find(req->arena, job->store, found, 0, &blob, err));
    if (!blob.path) {
        return dl_fail(err, DL_EFAIL, "%s has left the store", found);
    }
    inventory_add(server->inventory, &blob, &label);
    if (server->remote) {
        DL_TRY(fill_remote(server, &blob, err));
    }
    server->count.uploads++;
    server->count.uploaded_bytes += blob.size;
    return reply_status(req, MHD_HTTP_CREATED, "stored");
}

/* Sets *has to whether the store or the remote has the file, and copies a stored one to the remote.
 * The upload's store holds the blob from here on. */
static dl_status secure_file(request *req, const dl_artifact *artifact, bool *has, dl_error *err)
{
    dl_server *server = req->server;
    dl_blob blob;
    uint64_t size = artifact->size;
    DL_TRY(dl_store_find(req->arena, req->upload->store, artifact->sha256, 0, &blob, err));
    if (!blob.path) {
        *has = false;
        if (!server->remote) {
            return DL_OK;
        }
        return dl_remote_has_blob(server->remote, artifact->sha256, &size, has, err);
    }
    *has = size == 0 || size == blob.size;
    if (!server->remote) {
        return DL_OK;
    }
    return fill_remote(server, &blob, err);
}

/* Refuses a lock that is malformed, or whose files are not all here. */
static dl_status admit_lock(request *req, const char *text, dl_lock *lock, dl_error *err)
{
    if (dl_lock_parse(req->arena, text, "the lock", lock, err) != DL_OK) {
        return reply_status(req, MHD_HTTP_BAD_REQUEST, "%s", err->message);
    }
    DL_EACH (artifact, &lock->artifacts) {
        bool has = false;
        DL_TRY(secure_file(req, artifact, &has, err));
        if (!has) {
            return reply_status(req, MHD_HTTP_CONFLICT, "the lock needs %s, which is not here",
                                artifact->file);
        }
    }
    return DL_OK;
}

static dl_status store_lock(request *req, struct upload *job, dl_error *err)
{
    const char *text = dl_buf_str(&job->text);
    const char *found = dl_sha256_of(req->arena, text, strlen(text));
    dl_lock lock;
    if (!dl_eq(found, job->name)) {
        return refuse_digest(req, found);
    }
    DL_TRY(admit_lock(req, text, &lock, err));
    if (req->response) {
        return DL_OK;
    }
    DL_TRY(dl_remote_put_lock(req->server->inventory->lock_remote, text, err));
    return reply_status(req, MHD_HTTP_CREATED, "stored");
}

static const char *kept_name(dl_arena *arena, const char *name)
{
    return dl_format(arena, DL_KEPT_PUBLISHED "%s", name);
}

static void add_digests(dl_arena *arena, const dl_lock *lock, dl_strs *digests)
{
    DL_EACH (artifact, &lock->artifacts) {
        DL_PUSH(arena, digests, artifact->sha256);
    }
}

/* Points the name at a lock. With no remote the store has the only copy of the files, so both
 * locks' files are kept during the switch, in case the server is killed. */
static dl_status switch_name(request *req, const char *digest, const dl_lock *lock, dl_error *err)
{
    dl_arena *arena = req->arena;
    inventory *all = req->server->inventory;
    const char *name = req->upload->name;
    if (req->server->remote) {
        return dl_remote_put_name(all->lock_remote, name, digest, req->upload->condition, err);
    }
    dl_kept kept = {.name = kept_name(arena, name)};
    const char *earlier = inventory_stack(arena, all, name);
    dl_lock before;
    add_digests(arena, lock, &kept.digests);
    size_t own = kept.digests.len;
    if (earlier) {
        DL_TRY(dl_lock_parse(arena, earlier, name, &before, err));
        add_digests(arena, &before, &kept.digests);
    }
    DL_TRY(dl_store_keep(all->store, &kept, err));
    DL_TRY(dl_remote_put_name(all->lock_remote, name, digest, NULL, err));
    kept.digests.len = own;
    return dl_store_keep(all->store, &kept, err);
}

static dl_status label_files(request *req, const dl_lock *lock, dl_error *err)
{
    inventory *all = req->server->inventory;
    DL_EACH (artifact, &lock->artifacts) {
        if (inventory_blob(req->arena, all, artifact->sha256)) {
            dl_label label = {artifact->file, artifact->source, artifact->path,
                              .restricted = artifact->restricted};
            DL_TRY(dl_store_label(all->store, artifact->sha256, &label, err));
            usage_spare(req->server->usage, artifact->sha256, 0, false);
        }
    }
    return DL_OK;
}

static dl_status store_name(request *req, struct upload *job, dl_error *err)
{
    inventory *all = req->server->inventory;
    const char *digest = NULL, *text = NULL;
    dl_lock lock;
    if (dl_name_parse(req->arena, dl_buf_str(&job->text), "the name", &digest, err) != DL_OK) {
        return reply_status(req, MHD_HTTP_BAD_REQUEST, "%s", err->message);
    }
    DL_TRY(dl_remote_get_lock(req->arena, all->lock_remote, digest, &text, err));
    if (!text) {
        return reply_status(req, MHD_HTTP_CONFLICT, "its lock is not here");
    }
    DL_TRY(admit_lock(req, text, &lock, err));
    if (req->response) {
        return DL_OK;
    }
    DL_TRY(switch_name(req, digest, &lock, err));
    if (job->condition && job->condition->failed) {
        return reply_status(req, MHD_HTTP_PRECONDITION_FAILED, "the name has just changed");
    }
    DL_TRY(label_files(req, &lock, err));
    job->lock = lock;
    return reply_status(req, MHD_HTTP_CREATED, "published");
}

static dl_status drop_name(request *req, const char *name, dl_error *err)
{
    inventory *all = req->server->inventory;
    dl_error ignored; /* fails for a stack at a remote, which was never kept */
    if (!inventory_stack(req->arena, all, name)) {
        return reply_status(req, MHD_HTTP_NOT_FOUND, "no stack has that name");
    }
    DL_TRY(dl_remote_drop_name(all->lock_remote, name, err));
    dl_store_forget(all->store, kept_name(req->arena, name), &ignored);
    return reply_status(req, MHD_HTTP_OK, "withdrawn");
}

/* Returns the ETag that a GET of the name would have; NULL if no stack has the name. */
static const char *name_etag(const request *req, const char *name)
{
    const char *lock = inventory_stack(req->arena, req->server->inventory, name);
    if (!lock) {
        return NULL;
    }
    const char *text = dl_name_text(req->arena, dl_sha256_of(req->arena, lock, strlen(lock)));
    return etag_of(req, dl_sha256_of(req->arena, text, strlen(text)));
}

/* Stores or deletes a name, one change at a time. The stacks are listed again before and after. */
static dl_status change_name(request *req, const char *name, dl_error *err)
{
    dl_server *server = req->server;
    struct upload *job = req->upload;
    if (job && server->remote && has_preconditions(req)) {
        job->condition = DL_NEW(req->arena, dl_remote_condition);
        DL_TRY(dl_remote_see_name(req->arena, server->remote, name, job->condition, err));
    }
    dl_mutex_lock(server->publishing);
    dl_status status = inventory_list(server->inventory, err);
    if (status == DL_OK && !reply_precondition(req, name_etag(req, name))) {
        status = job ? store_name(req, job, err) : drop_name(req, name, err);
    }
    if (status == DL_OK) {
        status = inventory_list(server->inventory, err);
    }
    dl_mutex_unlock(server->publishing);
    if (job) {
        note_private_projects(req, &job->lock);
    }
    return status;
}

dl_status upload_end(request *req, dl_error *err)
{
    struct upload *job = req->upload;
    if (job->failure) {
        *err = *job->failure;
        return dl_failure(err->status);
    }
    if (job->partial) {
        return store_file(req, job, err);
    }
    if (is_at(req, DL_REMOTE_LOCKS)) {
        return store_lock(req, job, err);
    }
    return change_name(req, job->name, err);
}

dl_status route_delete(request *req, dl_error *err)
{
    const char *name = named_stack(req);
    if (name) {
        return change_name(req, name, err);
    }
    return reply_status(req, MHD_HTTP_BAD_REQUEST, "only names/NAME can be deleted");
}
