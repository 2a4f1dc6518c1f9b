/* Pushes an image or an artifact. Blobs are sent the way Docker sends them, which every registry
 * accepts: a POST opens the upload, one PATCH has the bytes, and a PUT names their digest. */
#include "dlenv/net/retry.h"
#include "registry.h"

#define UPLOADS_AT_ONCE 4
/* The most failures in a row in which the upload makes no progress. */
#define MOST_FAILURES 4

typedef struct {
    dl_registry *registry;
    dl_oci_blobs blobs;
    bool *present; /* one for each blob */
    const dl_meter *meter;
} pushing;

typedef struct {
    dl_arena *arena;
    const pushing *all;
    const dl_oci_blob *blob;
    dl_file *file;        /* NULL if the blob is in memory */
    const char *location; /* URL of the open upload, or NULL */
    uint64_t offset;      /* bytes that the registry has received */
    bool may_retry;       /* whether the last failure is worth a retry */
} upload;

static dl_status find_blob(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const pushing *all = user;
    remote_answer answer;
    const char *place = dl_format(scratch, "blobs/sha256:%s", all->blobs.items[index].sha256);
    DL_TRY(
        registry_ask(scratch, all->registry, place, (remote_call){.method = "HEAD"}, &answer, err));
    /* A registry that keeps its blobs in a bucket answers with a redirect if it has the blob. */
    all->present[index] = answer.status == 200 || answer.status == 307;
    return DL_OK;
}

/* Sends one request of an upload, and records the location for the next. */
static dl_status take_step(upload *self, const char *place, remote_call call, remote_answer *answer,
                           dl_error *err)
{
    dl_registry *registry = self->all->registry;
    self->may_retry = call.once;
    DL_TRY(registry_ask(self->arena, registry, place, call, answer, err));
    if (answer->status / 100 != 2) {
        self->may_retry &=
            dl_retry_is_transient(answer->status) || answer->status == 404 || answer->status == 416;
        const char *name = dl_or(self->blob->title, self->blob->sha256);
        return registry_refusal(registry, answer, dl_format(self->arena, "take %s", name), err);
    }
    if (answer->location) {
        self->location = answer->location;
    }
    return DL_OK;
}

static dl_status send_rest(upload *self, dl_error *err)
{
    const dl_oci_blob *blob = self->blob;
    remote_answer answer = {0}; /* a request that gets no answer leaves it alone */
    if (!self->location) {
        remote_call start = {.method = "POST", .bytes = ""};
        self->offset = 0;
        DL_TRY(take_step(self, "blobs/uploads/", start, &answer, err));
    }
    if (!self->location) {
        return registry_refusal(self->all->registry, &answer, "say where an upload goes", err);
    }
    dl_strs headers = DL_STRS(self->arena, "Content-Type: application/octet-stream");
    remote_call end = {.method = "PUT", .headers = headers, .bytes = "", .once = true};
    if (self->offset < blob->size) {
        DL_PUSH(self->arena, &headers,
                dl_format(self->arena, "Content-Range: %" PRIu64 "-%" PRIu64, self->offset,
                          blob->size - 1));
        remote_call rest = {.method = "PATCH",
                            .headers = headers,
                            .bytes = blob->text,
                            .file = self->file,
                            .offset = self->offset,
                            .size = blob->size - self->offset,
                            .meter = self->all->meter,
                            .once = true};
        DL_TRY(take_step(self, self->location, rest, &answer, err));
    }
    const char *place = dl_format(self->arena, "%s%cdigest=sha256%%3A%s", self->location,
                                  strchr(self->location, '?') ? '&' : '?', blob->sha256);
    dl_status status = take_step(self, place, end, &answer, err);
    if (status != DL_OK && answer.status == 400 && strstr(answer.body, "DIGEST_INVALID")) {
        err->status = DL_EINTEGRITY;
        return dl_hint(err, "the file does not match its digest; make or copy it again");
    }
    return status;
}

/* Asks the registry how much has arrived. "0-0" may mean one byte or none, so the upload then
 * starts again. */
static void find_offset(upload *self)
{
    remote_answer answer;
    dl_error unknown;
    uint64_t last = 0;
    remote_call call = {.method = "GET", .once = true};
    if (self->location && take_step(self, self->location, call, &answer, &unknown) == DL_OK &&
        answer.range && strchr(answer.range, '-') &&
        dl_parse_u64(strchr(answer.range, '-') + 1, &last) && last > 0 && last < self->blob->size &&
        last >= self->offset) {
        self->offset = last + 1;
    } else {
        self->location = NULL;
    }
}

static dl_status send_blob(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const pushing *all = user;
    upload self = {.arena = scratch, .all = all, .blob = &all->blobs.items[index]};
    if (all->present[index]) {
        return DL_OK;
    }
    if (!self.blob->text) {
        DL_TRY(dl_file_open(scratch, self.blob->path, DL_OPEN_READ, &self.file, err));
    }
    uint64_t furthest = 0;
    for (unsigned failures = 1; send_rest(&self, err) != DL_OK; failures++) {
        if (!self.may_retry || failures == MOST_FAILURES || dl_interrupted()) {
            return dl_failure(err->status);
        }
        dl_detail(&dl_pool_context(all->registry->remote.pool)->events, "%s", err->message);
        dl_sleep_ms((uint32_t)dl_retry_pause_ms(failures));
        find_offset(&self);
        if (self.location && self.offset > furthest) {
            furthest = self.offset;
            failures = 0;
        }
    }
    return DL_OK;
}

static dl_status send_manifest(dl_registry *self, const dl_oci_blob *manifest, dl_error *err)
{
    DL_SCRATCH(scratch);
    remote_answer answer;
    remote_call call = {
        .method = "PUT",
        .headers = DL_STRS(scratch, dl_format(scratch, "Content-Type: %s", manifest->media_type)),
        .bytes = manifest->text,
        .size = manifest->size};
    const char *place = dl_format(scratch, "manifests/%s", self->reference.tag);
    DL_TRY(registry_ask(scratch, self, place, call, &answer, err));
    if (answer.status / 100 != 2) {
        return registry_refusal(self, &answer, "take the manifest", err);
    }
    return DL_OK;
}

dl_status dl_registry_push(dl_registry *self, const dl_oci_manifest *manifest, dl_move *move,
                           dl_error *err)
{
    DL_SCRATCH(scratch);
    if (self->reference.sha256) {
        dl_error_set(err, DL_EUSAGE, "a push gives the digest, and cannot take one");
        return dl_hint(err, "leave @sha256: out");
    }
    self->pushes = true;
    pushing all = {.registry = self};
    dl_map seen = {0};
    DL_PUSH(scratch, &all.blobs, manifest->config);
    DL_EACH (layer, &manifest->layers) {
        if (!dl_map_get(&seen, layer->sha256)) {
            dl_map_put(scratch, &seen, layer->sha256, layer);
            DL_PUSH(scratch, &all.blobs, *layer);
        }
    }
    all.present = DL_ARRAY(scratch, bool, all.blobs.len);
    DL_TRY(dl_parallel(all.blobs.len, UPLOADS_AT_ONCE, find_blob, &all, err));
    *move = (dl_move){.digest = manifest->self.sha256};
    for (size_t i = 0; i < all.blobs.len; i++) {
        if (all.present[i]) {
            move->present++;
        } else {
            move->files++;
            move->bytes += all.blobs.items[i].size;
        }
    }
    const dl_events *events = &dl_pool_context(self->remote.pool)->events;
    all.meter = dl_meter_new(scratch, events, "Pushing", move->bytes);
    DL_TRY(dl_parallel(all.blobs.len, UPLOADS_AT_ONCE, send_blob, &all, err));
    return send_manifest(self, &manifest->self, err);
}
