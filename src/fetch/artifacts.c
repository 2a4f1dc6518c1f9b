/* Turning a lock's artifacts into downloads, and their outcomes into one result. */
#include "download.h"

#define FAILURES_SHOWN 4

typedef struct {
    uint64_t size;
    const char *validator;
} glimpse;

static const char *place_key(dl_arena *arena, const dl_artifact *artifact)
{
    return dl_format(arena, "file %s %s", artifact->source, artifact->path);
}

static const glimpse *glimpse_of(const dl_fetcher *fetcher, const dl_artifact *artifact)
{
    DL_SCRATCH(scratch);
    return dl_map_get(&fetcher->sizes, place_key(scratch, artifact));
}

static void note_glimpse(dl_fetcher *fetcher, const dl_artifact *artifact, dl_request *request)
{
    dl_error ignored; /* the download itself will report any error */
    dl_reply reply = {0};
    glimpse *seen = DL_NEW(fetcher->arena, glimpse);
    if (dl_fetch_wait(request, &reply, &ignored) == DL_OK && reply.presence == DL_FOUND &&
        reply.total <= UNSTATED_SIZE_LIMIT && !dl_eq(reply.content_type, "text/html")) {
        seen->size = reply.total;
        if (!reply.validator) {
            seen->validator = NULL;
        } else {
            seen->validator = dl_format(fetcher->arena, "%s %" PRIu64 " %s", reply.mirror,
                                        reply.total, reply.validator);
        }
    }
    dl_map_put(fetcher->arena, &fetcher->sizes, place_key(fetcher->arena, artifact), seen);
}

dl_status dl_fetch_sizes(dl_fetcher *fetcher, const dl_artifacts *artifacts, uint64_t *sizes,
                         dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_request **requests = DL_ARRAY(scratch, dl_request *, artifacts->len);
    for (size_t i = 0; i < artifacts->len; i++) {
        const dl_artifact *artifact = &artifacts->items[i];
        dl_blob blob = {0};
        if (!artifact->size && artifact->sha256) {
            DL_TRY(dl_store_find(scratch, fetcher->store, artifact->sha256, 0, &blob, err));
        }
        sizes[i] = blob.path ? blob.size : artifact->size;
        if (!blob.path && !artifact->size && !glimpse_of(fetcher, artifact)) {
            dl_get get = {.source = artifact->source, .path = artifact->path, .head = true};
            requests[i] = request_glance(scratch, fetcher, &get);
        }
    }
    for (size_t i = 0; i < artifacts->len; i++) {
        if (requests[i]) {
            note_glimpse(fetcher, &artifacts->items[i], requests[i]);
        }
        const glimpse *seen = glimpse_of(fetcher, &artifacts->items[i]);
        if (!sizes[i] && seen) {
            sizes[i] = seen->size;
        }
    }
    return dl_check_interrupt(err);
}

static dl_status check_stored(dl_arena *arena, dl_fetcher *fetcher, const dl_artifact *artifact,
                              dl_blob *blob, dl_error *err)
{
    DL_TRY(dl_store_find(arena, fetcher->store, artifact->sha256, artifact->size, blob, err));
    if (blob->path && artifact->size && blob->size != artifact->size) {
        dl_error_set(err, DL_EINTEGRITY,
                     "%s has %" PRIu64 " bytes in the store, and the lock says %" PRIu64,
                     artifact->file, blob->size, artifact->size);
        return dl_hint(err, "its digest matches, so the lock is damaged: lock again");
    }
    if (!blob->path && dl_eq(artifact->source, DL_SOURCE_LOCAL) &&
        dl_mirrors_blobs(fetcher->mirrors)->mirrors.len == 0) {
        if (artifact->built_from) {
            dl_error_set(err, DL_EFAIL, "%s was made where it was locked, and is not in the store",
                         artifact->file);
            return dl_hint(err, "make it again with the same `dlenv lock` command, or take it from "
                                "a bundle with `dlenv import`");
        }
        dl_error_set(err, DL_EFAIL, "%s was locked from a local file, and is not in the store",
                     artifact->file);
        return dl_hint(err, "add it with `dlenv import FILE`");
    }
    return DL_OK;
}

/* Moves the publisher's mirrors to the front, for downloads that have no digest to check. */
static void put_publishers_first(dl_arena *arena, fetch_peers *peers)
{
    fetch_peers sorted = {0};
    for (int publisher = 1; publisher >= 0; publisher--) {
        DL_EACH (peer, peers) {
            if ((*peer)->mirror->publisher == publisher) {
                DL_PUSH(arena, &sorted, *peer);
            }
        }
    }
    *peers = sorted;
}

static int largest_first(const void *a, const void *b)
{
    const download *x = *(download *const *)a, *y = *(download *const *)b;
    if (x->estimate != y->estimate) {
        return dl_larger_first(x->estimate, y->estimate);
    }
    return strcmp(x->key, y->key);
}

static dl_status prepare(dl_arena *arena, batch *run, const dl_artifacts *wanted, downloads *files,
                         dl_error *err)
{
    dl_fetcher *fetcher = run->fetcher;
    uint64_t *sizes = DL_ARRAY(arena, uint64_t, wanted->len);
    uint64_t needed = 0, largest = 0;
    secret_read_links(fetcher, wanted, false);
    DL_TRY(dl_fetch_sizes(fetcher, wanted, sizes, err));
    for (size_t i = 0; i < wanted->len; i++) {
        const dl_artifact *artifact = &wanted->items[i];
        const char *place = place_key(arena, artifact);
        download *file = DL_NEW(arena, download);
        *file =
            (download){.arena = arena, .batch = run, .artifact = *artifact, .estimate = sizes[i]};
        file->key = artifact->sha256 ? artifact->sha256 : dl_sha256_of(arena, place, strlen(place));
        if (peers_for_file(arena, fetcher, artifact, &file->peers, err) != DL_OK) {
            return dl_wrap(err, "%s", artifact->file);
        }
        if (!artifact->sha256) {
            put_publishers_first(arena, &file->peers);
        }
        pieces there = pieces_from_json(
            arena, dl_partial_read_record(arena, fetcher->store, file->key), sizes[i]);
        needed += DL_MIN(sizes[i] - pieces_size(&there), UINT64_MAX - needed);
        largest = DL_MAX(largest, sizes[i]);
        DL_PUSH(arena, files, file);
    }
    DL_SORT(files, largest_first);
    return dl_store_require_space(fetcher->store, needed, largest, err);
}

static dl_status explain(const downloads *files, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    dl_strs others = {0};
    dl_error worst = {0};
    size_t failed = 0;
    DL_EACH (each, files) {
        const download *file = *each;
        if (file->state != FILE_FAILED) {
            continue;
        }
        peers_error(file->batch->fetcher, &file->peers, file->artifact.file, file->artifact.source,
                    err);
        if (++failed <= FAILURES_SHOWN || err->status > worst.status) {
            dl_buf_printf(&text, "%s%s", failed > 1 ? "\n" : "", err->message);
        } else {
            DL_PUSH(scratch, &others, file->artifact.file);
        }
        if (err->status > worst.status) {
            worst = *err;
        }
    }
    if (failed == 0) {
        return DL_OK;
    }
    if (others.len > 0) {
        dl_buf_printf(&text, "\ncannot get %zu more: %s", others.len,
                      dl_join(scratch, &others, ", "));
    }
    dl_error_set(err, worst.status, "%s", dl_buf_str(&text));
    return dl_hint(err, "%s", worst.hint);
}

static dl_status download_all(dl_arena *arena, batch *run, const dl_artifacts *wanted,
                              downloads *files, dl_error *err)
{
    downloads moved = {0};
    DL_TRY(prepare(arena, run, wanted, files, err));
    DL_TRY(batch_run(run, files, err));
    DL_EACH (file, files) {
        if ((*file)->state == FILE_FAILED && relink(*file)) {
            (*file)->state = FILE_WAITING;
            DL_PUSH(arena, &moved, *file);
        }
    }
    DL_TRY(batch_run(run, &moved, err));
    DL_TRY(dl_check_interrupt(err));
    return explain(files, err);
}

dl_status dl_fetch_artifacts(dl_fetcher *fetcher, const dl_artifacts *artifacts,
                             dl_fetch_totals *totals, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_artifacts wanted = {0};
    dl_map seen = {0};
    dl_fetch_totals sum = {0};
    DL_EACH (artifact, artifacts) {
        dl_blob blob;
        DL_TRY(check_stored(scratch, fetcher, artifact, &blob, err));
        if (blob.path || dl_map_get(&seen, artifact->sha256)) {
            sum.present++;
        } else {
            dl_map_put(scratch, &seen, artifact->sha256, artifact);
            DL_PUSH(scratch, &wanted, *artifact);
        }
    }
    batch run = {.fetcher = fetcher};
    downloads files = {0};
    dl_status status = DL_OK;
    if (wanted.len > 0) {
        status = download_all(scratch, &run, &wanted, &files, err);
    }
    DL_EACH (file, &files) {
        bool added = (*file)->state == FILE_STORED && !(*file)->was_present;
        sum.present += (*file)->was_present;
        sum.files += added;
        sum.bytes += added ? (*file)->size : 0;
    }
    sum.received = run.received;
    if (totals) {
        *totals = sum;
    }
    return status;
}

/* Returns the digest noted at an earlier download, if the mirror's file is unchanged; else NULL. */
static const char *earlier_digest(dl_arena *arena, dl_fetcher *fetcher, const dl_artifact *artifact)
{
    const glimpse *seen = glimpse_of(fetcher, artifact);
    dl_document note;
    if (!dl_store_get_document(arena, fetcher->store, place_key(arena, artifact), &note) ||
        !dl_is_sha256(note.body)) {
        return NULL;
    }
    if (seen && seen->validator) {
        if (dl_eq(seen->validator, dl_json_str(note.about, "validator"))) {
            return note.body;
        }
        return NULL;
    }
    return fetcher->context->offline ? note.body : NULL;
}

static dl_status first_download(dl_arena *arena, dl_fetcher *fetcher, dl_artifact *artifact,
                                dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_artifact unsized = *artifact;
    uint64_t size = 0;
    dl_blob blob = {0};
    unsized.size = 0;
    DL_TRY(dl_fetch_sizes(fetcher, &(dl_artifacts){&unsized, 1, 1}, &size, err));
    const char *sha256 = earlier_digest(scratch, fetcher, artifact);
    if (sha256) {
        DL_TRY(dl_store_find(scratch, fetcher->store, sha256, 0, &blob, err));
    }
    if (!blob.path) {
        batch run = {.fetcher = fetcher};
        downloads files = {0};
        const glimpse *seen = glimpse_of(fetcher, artifact);
        cJSON *about = dl_json_new(scratch);
        DL_TRY(download_all(scratch, &run, &(dl_artifacts){artifact, 1, 1}, &files, err));
        sha256 = files.items[0]->artifact.sha256;
        dl_json_add_str(about, "validator", seen ? seen->validator : NULL);
        dl_store_put_document(fetcher->store, place_key(scratch, artifact),
                              &(dl_document){about, sha256, strlen(sha256)});
    }
    artifact->sha256 = dl_strdup(arena, sha256);
    artifact->origin = DL_DIGEST_FIRST_DOWNLOAD;
    return DL_OK;
}

dl_status dl_fetch_artifact(dl_arena *arena, dl_fetcher *fetcher, dl_artifact *artifact,
                            dl_blob *blob, dl_error *err)
{
    dl_blob stored;
    DL_TRY(artifact->sha256
               ? dl_fetch_artifacts(fetcher, &(dl_artifacts){artifact, 1, 1}, NULL, err)
               : first_download(arena, fetcher, artifact, err));
    DL_TRY(check_stored(arena, fetcher, artifact, &stored, err));
    artifact->size = stored.size;
    if (blob) {
        *blob = stored;
    }
    return DL_OK;
}
