/* One download: claiming it, recording progress, checking its digest, and finding which mirror sent
 * wrong bytes. */
#include "download.h"

/* How often progress is recorded. A kill loses at most this much, plus the streams' buffers. */
#define RECORD_EVERY (16 * DL_MIB)
#define RECORD_EVERY_MS 1000
#define CLAIM_EVERY_MS 200

static const dl_events *events_of(const download *file)
{
    return &file->batch->fetcher->context->events;
}

bool download_is_single(const download *file)
{
    /* With no digest, a mix of different files would go unnoticed. After many mismatches, using one
     * mirror at a time ends the search, since each further mismatch then rules out a mirror. */
    return !file->artifact.sha256 || file->mismatches > file->peers.len;
}

bool download_can_resume(const download *file)
{
    return file->artifact.sha256 || file->etag;
}

static uint64_t known_size(const download *file)
{
    return file->size_known ? file->size : 0;
}

static void record(download *file)
{
    DL_SCRATCH(scratch);
    dl_error ignored; /* the next write will report a full disk */
    cJSON *json = dl_json_new(scratch);
    if (file->size_known) {
        dl_json_add_u64(json, "size", file->size);
    }
    pieces_to_json(&file->pieces, json);
    dl_partial_write_record(file->partial, json, &ignored);
    file->unrecorded = 0;
    file->recorded_at = dl_clock_ms();
}

/* Marks the mirrors whose earlier bytes at this offset differ from the new ones. */
static void compare(download *file, uint64_t offset, const char *bytes, size_t size)
{
    DL_SCRATCH(scratch);
    dl_error ignored;
    DL_EACH (old, &file->suspect) {
        uint64_t start = DL_MAX(old->start, offset), end = DL_MIN(old->end, offset + size);
        if (start < end && old->origin && !old->origin->differed) {
            size_t length = (size_t)(end - start), got = 0;
            char *was = dl_alloc(scratch, length, 1);
            dl_file_read_at(dl_partial_file(file->partial), was, length, start, &got, &ignored);
            old->origin->differed = memcmp(was, bytes + (start - offset), got) != 0;
        }
    }
}

void download_write(download *file, fetch_peer *origin, uint64_t offset, const char *bytes,
                    size_t size)
{
    batch *run = file->batch;
    dl_file *target = dl_partial_file(file->partial);
    if (run->broken) {
        return;
    }
    compare(file, offset, bytes, size);
    if (dl_file_write_at(target, bytes, size, offset, run->err) != DL_OK) {
        run->broken = true;
        return;
    }
    pieces_add(file->arena, &file->pieces, (piece){offset, offset + size, origin});
    if (file->hasher) {
        hasher_offer(file->hasher, pieces_prefix(&file->pieces), known_size(file), false);
    }
    if ((file->unrecorded += size) >= RECORD_EVERY) {
        record(file);
        dl_file_start_sync(target);
    }
}

void download_reap(download *file)
{
    size_t kept = 0;
    DL_EACH (flow, &file->streams) {
        if ((*flow)->transfer) {
            file->streams.items[kept++] = *flow;
        } else {
            dl_arena_free((*flow)->arena);
        }
    }
    file->streams.len = kept;
}

static void stop_streams(download *file, const fetch_peer *only)
{
    DL_EACH (flow, &file->streams) {
        if (!only || (*flow)->peer == only) {
            stream_stop(*flow);
        }
    }
    download_reap(file);
}

/* Restarts the hash after pieces were dropped. */
static void rewind_hash(download *file)
{
    hasher_stop(file->hasher);
    file->hasher = NULL;
    if (file->pieces.len == 0 && file->streams.len == 0 && !file->artifact.size) {
        file->size_known = false;
    }
    record(file);
}

void download_drop_all(download *file)
{
    stop_streams(file, NULL);
    file->restart = false;
    if (file->pieces.len > 0 || (file->size_known && !file->artifact.size)) {
        file->pieces.len = 0;
        rewind_hash(file);
    }
}

static dl_status resume(download *file, dl_error *err)
{
    DL_SCRATCH(scratch);
    const cJSON *json = dl_partial_read_record(scratch, file->batch->fetcher->store, file->key);
    uint64_t length = 0;
    DL_TRY(dl_file_size(dl_partial_file(file->partial), &length, err));
    file->size = file->artifact.size;
    file->size_known = file->size != 0;
    if (file->artifact.sha256) {
        file->size_known = file->size_known || dl_json_u64(json, "size", &file->size);
        file->pieces = pieces_from_json(file->arena, json,
                                        file->size_known ? DL_MIN(length, file->size) : length);
    }
    if (file->pieces.len > 0) {
        dl_detail(events_of(file), "resuming %s with %s", file->artifact.file,
                  dl_format_size(scratch, pieces_size(&file->pieces)));
    } else {
        file->size_known = file->artifact.size != 0;
    }
    return DL_OK;
}

static void let_go(download *file, file_state state)
{
    hasher_stop(file->hasher);
    dl_arena_free(file->claim);
    file->hasher = NULL;
    file->claim = NULL;
    file->state = state;
    dl_finished(events_of(file), file->artifact.file);
}

static dl_status claim(download *file, dl_error *err)
{
    const dl_fetcher *fetcher = file->batch->fetcher;
    for (;;) {
        DL_TRY(dl_partial_claim(file->claim, fetcher->store, file->key, &file->partial, err));
        if (file->partial || !fetcher->options.impatient) {
            return DL_OK;
        }
        file->key = dl_sha256_of(file->arena, file->key, strlen(file->key));
    }
}

dl_status download_begin(download *file, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_store *store = file->batch->fetcher->store;
    dl_blob blob = {0};
    if (dl_clock_ms() < file->next_claim_at) {
        return DL_OK;
    }
    file->claim = dl_arena_new();
    dl_status status = claim(file, err);
    if (status != DL_OK || !file->partial) {
        if (status == DL_OK && file->next_claim_at == 0) {
            dl_step(events_of(file), "Waiting for another dlenv, which is fetching %s",
                    file->artifact.file);
        }
        file->next_claim_at = dl_clock_ms() + CLAIM_EVERY_MS;
        dl_arena_free(file->claim);
        file->claim = NULL;
        return status;
    }
    file->state = FILE_RUNNING;
    file->recorded_at = dl_clock_ms();
    file->pieces = file->suspect = (pieces){0};
    file->solo = NULL;
    if (file->artifact.sha256) {
        DL_TRY(dl_store_find(scratch, store, file->artifact.sha256, 0, &blob, err));
    }
    if (!blob.path) {
        return resume(file, err);
    }
    dl_partial_discard(file->partial);
    file->was_present = true;
    file->size = blob.size;
    let_go(file, FILE_STORED);
    return DL_OK;
}

static void put_away(download *file, file_state state)
{
    stop_streams(file, NULL);
    /* Leave a complete file alone: it may be a blob by now, and another process may hold its
     * key. */
    bool whole = file->size_known && pieces_prefix(&file->pieces) == file->size;
    hasher_stop(file->hasher);
    file->hasher = NULL;
    if (!whole && (file->pieces.len == 0 || !file->artifact.sha256)) {
        dl_partial_discard(file->partial);
    } else if (!whole) {
        record(file);
    }
    let_go(file, state);
}

void download_suspend(download *file)
{
    if (file->state == FILE_RUNNING) {
        put_away(file, FILE_WAITING);
    }
}

static void succeed(download *file, const char *sha256)
{
    dl_fetcher *fetcher = file->batch->fetcher;
    DL_EACH (peer, &file->peers) {
        if ((*peer)->differed && *peer != file->solo) {
            peer_fail(fetcher, *peer, SAID_WRONG, "it sent other bytes than the file's");
        }
    }
    peers_warn(fetcher, &file->peers, file->artifact.file);
    let_go(file, FILE_STORED);
    file->artifact.sha256 = dl_strdup(file->arena, sha256);
}

/* Returns the mirror most likely to have the right bytes, and to send them soon. */
static fetch_peer *choose_witness(download *file)
{
    fetch_peer *best = NULL;
    uint64_t best_score = 0;
    DL_EACH (each, &file->peers) {
        fetch_peer *peer = *each;
        uint64_t score = (1 + peer->health->rate) * (peer->mirror->publisher ? 4 : 1);
        score = peer->health->distrusted ? 1 : score + 1;
        if (peer_alive(peer) && !peer->doubtful && (!peer->after || peer->after->out) &&
            score > best_score) {
            best = peer;
            best_score = score;
        }
    }
    return best;
}

/* Finds the mirror to blame for a wrong digest. If one mirror sent the whole file, that is the one.
 * Otherwise one mirror replaces the others' pieces. Then either the digest matches, which shows
 * whose bytes differed, or that mirror is to blame. */
static void trace_mismatch(download *file, const char *sha256)
{
    fetch_peer *sender = file->pieces.len > 0 ? file->pieces.items[0].origin : file->last_asked;
    file->mismatches++;
    file->solo = NULL;
    file->suspect = (pieces){0};
    DL_EACH (peer, &file->peers) {
        (*peer)->differed = false;
    }
    if (file->pieces.len <= 1) {
        if (sender) {
            peer_fail(file->batch->fetcher, sender, SAID_WRONG,
                      "%" PRIu64 " bytes with the SHA-256 %s, and the lock says %s", file->size,
                      sha256, file->artifact.sha256);
        }
        file->pieces.len = 0;
    } else {
        dl_detail(events_of(file), "%s has a wrong digest; tracing it", file->artifact.file);
        DL_EACH (each, &file->pieces) {
            DL_PUSH(file->arena, &file->suspect, *each);
        }
        file->solo = choose_witness(file);
        pieces_filter(&file->pieces, file->solo, true);
        if (!file->solo) {
            file->pieces.len = 0;
        }
    }
    rewind_hash(file);
}

static void forget_wrong_mirrors(download *file)
{
    DL_EACH (each, &file->peers) {
        fetch_peer *peer = *each;
        if (peer->verdict == SAID_WRONG) {
            stop_streams(file, peer);
            if (pieces_filter(&file->pieces, peer, false)) {
                rewind_hash(file);
            }
        }
    }
    if (file->solo && file->solo->streams == 0 &&
        (!peer_alive(file->solo) || file->solo->doubtful)) {
        file->solo = NULL;
    }
}

/* Returns whether any mirror is left. If only doubtful ones are, enables one as a last resort. */
static bool find_hope(download *file)
{
    fetch_peer *doubted = NULL;
    DL_EACH (peer, &file->peers) {
        bool waits = (*peer)->after && (*peer)->after->doubtful;
        if (peer_alive(*peer) && !(*peer)->doubtful && !waits) {
            return true;
        }
        if (!doubted && !(*peer)->out && (*peer)->doubtful) {
            doubted = *peer;
        }
    }
    if (doubted) {
        doubted->doubtful = false;
        doubted->last_resort = true;
    }
    return doubted != NULL;
}

static dl_status check_hash(download *file, dl_error *err)
{
    char sha256[DL_SHA256_HEX];
    uint64_t prefix = pieces_prefix(&file->pieces);
    bool whole = file->size_known && prefix == file->size && file->streams.len == 0;
    if (!file->hasher) {
        DL_TRY(
            hasher_start(file->batch->fetcher, file->partial, &file->artifact, &file->hasher, err));
    }
    if (whole && file->unrecorded > 0 && file->size >= RECORD_EVERY) {
        record(file); /* last chance: once offered the whole file, the hasher may commit it */
    }
    hasher_offer(file->hasher, prefix, known_size(file), whole);
    hash_state state = hasher_state(file->hasher, sha256, err);
    if (state == HASH_STORED) {
        succeed(file, sha256);
    } else if (state == HASH_DIFFERS) {
        trace_mismatch(file, sha256);
    } else if (!whole && file->unrecorded > 0 &&
               dl_clock_ms() - file->recorded_at >= RECORD_EVERY_MS) {
        record(file);
        dl_file_start_sync(dl_partial_file(file->partial));
    }
    if (state != HASH_FAILED) {
        return DL_OK;
    }
    return dl_wrap(err, "cannot store %s", file->artifact.file);
}

uint64_t download_progress(const download *file)
{
    uint64_t done = pieces_size(&file->pieces);
    DL_EACH (flow, &file->streams) {
        done += (*flow)->position - (*flow)->written;
    }
    return done;
}

dl_status download_advance(download *file, dl_error *err)
{
    DL_EACH (flow, &file->streams) {
        if ((*flow)->transfer) {
            stream_watch(*flow);
        }
    }
    download_reap(file);
    if (file->restart) {
        if (++file->restarts > 2 * file->peers.len) {
            peer_fail(file->batch->fetcher, file->last_asked, SAID_WRONG,
                      "the file keeps changing");
        }
        download_drop_all(file);
    }
    forget_wrong_mirrors(file);
    schedule_rescue(file);
    dl_progress(events_of(file), file->artifact.file, download_progress(file),
                file->size_known ? file->size : file->estimate);
    DL_TRY(check_hash(file, err));
    bool whole = file->size_known && pieces_prefix(&file->pieces) == file->size;
    if (file->state == FILE_RUNNING && !whole && file->streams.len == 0 && !find_hope(file)) {
        put_away(file, FILE_FAILED);
    }
    return DL_OK;
}
