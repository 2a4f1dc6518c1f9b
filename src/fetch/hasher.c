/* The hasher reads back what the streams wrote, which is still in the page cache. So ranges that
 * arrive early need no memory, and the bytes hashed are exactly those that become the blob. */
#include "download.h"

#define BLOCK ((size_t)(256 * DL_KIB))

struct hasher {
    dl_arena *arena;
    const dl_fetcher *fetcher;
    dl_partial *partial;
    const dl_artifact *artifact;
    dl_thread *thread;
    dl_sha256 *hash;
    char *block;
    dl_mutex *mutex; /* guards what follows */
    dl_cond *changed;
    uint64_t offered, total;
    bool all, stop;
    hash_state state;
    /* Only the thread uses these until it sets `state`. */
    char sha256[DL_SHA256_HEX];
    dl_error err;
};

static void tell(hasher *worker, uint64_t ready)
{
    const dl_fetch_watcher *watcher = &worker->fetcher->watcher;
    if (watcher->arrived) {
        dl_mutex_lock(worker->mutex);
        uint64_t total = worker->total;
        dl_mutex_unlock(worker->mutex);
        watcher->arrived(watcher->user, dl_partial_path(worker->partial), total, ready);
    }
}

/* Waits for bytes to hash. Returns false once the whole file is hashed, or when told to stop. */
static bool next_block(hasher *worker, uint64_t done, size_t *size, bool *stopped)
{
    dl_mutex_lock(worker->mutex);
    while (!worker->stop && !worker->all && worker->offered == done) {
        dl_cond_wait(worker->changed, worker->mutex);
    }
    *size = (size_t)DL_MIN(worker->offered - done, BLOCK);
    *stopped = worker->stop;
    dl_mutex_unlock(worker->mutex);
    return !*stopped && *size > 0;
}

static hash_state hash_and_commit(hasher *worker)
{
    const dl_artifact *artifact = worker->artifact;
    dl_file *file = dl_partial_file(worker->partial);
    uint64_t done = 0;
    size_t size = 0, got = 0;
    bool stopped = false;
    for (; next_block(worker, done, &size, &stopped); done += size) {
        if (dl_file_read_at(file, worker->block, size, done, &got, &worker->err) != DL_OK) {
            return HASH_FAILED;
        }
        dl_sha256_update(worker->hash, worker->block, got);
        tell(worker, done + size);
    }
    dl_sha256_finish(worker->hash, worker->sha256);
    if (stopped || (artifact->sha256 && !dl_eq(artifact->sha256, worker->sha256))) {
        return HASH_DIFFERS;
    }
    /* Leave a whole URL out of the label: it may hold a secret, and the store does not need it. */
    bool named = !dl_eq(artifact->source, DL_SOURCE_URL);
    dl_label label = {.file = artifact->file,
                      .source = named ? artifact->source : NULL,
                      .path = named ? artifact->path : NULL,
                      .restricted = artifact->restricted};
    if (dl_file_truncate(file, done, &worker->err) == DL_OK &&
        dl_partial_commit(worker->partial, worker->sha256, &label, &worker->err) == DL_OK) {
        return HASH_STORED;
    }
    return HASH_FAILED;
}

static void run(void *user)
{
    hasher *worker = user;
    hash_state state = hash_and_commit(worker);
    if (state != HASH_STORED) {
        tell(worker, 0);
    }
    dl_mutex_lock(worker->mutex);
    worker->state = state;
    dl_mutex_unlock(worker->mutex);
    dl_net_wake(worker->fetcher->net);
}

dl_status hasher_start(const dl_fetcher *fetcher, dl_partial *partial, const dl_artifact *artifact,
                       hasher **started, dl_error *err)
{
    dl_arena *arena = dl_arena_new();
    hasher *worker = DL_NEW(arena, hasher);
    *worker = (hasher){.arena = arena,
                       .fetcher = fetcher,
                       .partial = partial,
                       .artifact = artifact,
                       .hash = dl_sha256_new(arena),
                       .block = dl_alloc(arena, BLOCK, 1),
                       .mutex = dl_mutex_new(arena),
                       .changed = dl_cond_new(arena)};
    if (dl_thread_start(arena, run, worker, &worker->thread, err) != DL_OK) {
        dl_arena_free(arena);
        return dl_failure(err->status);
    }
    *started = worker;
    return DL_OK;
}

void hasher_offer(hasher *worker, uint64_t size, uint64_t total, bool all)
{
    dl_mutex_lock(worker->mutex);
    worker->total = total;
    if (size != worker->offered || all != worker->all) {
        worker->offered = size;
        worker->all = all;
        dl_cond_broadcast(worker->changed);
    }
    dl_mutex_unlock(worker->mutex);
}

hash_state hasher_state(hasher *worker, char sha256[DL_SHA256_HEX], dl_error *err)
{
    dl_mutex_lock(worker->mutex);
    hash_state state = worker->state;
    dl_mutex_unlock(worker->mutex);
    if (state == HASH_FAILED) {
        *err = worker->err;
    } else if (state != HASH_RUNNING) {
        memcpy(sha256, worker->sha256, DL_SHA256_HEX);
    }
    return state;
}

void hasher_stop(hasher *worker)
{
    if (worker) {
        dl_mutex_lock(worker->mutex);
        worker->stop = true;
        dl_cond_broadcast(worker->changed);
        dl_mutex_unlock(worker->mutex);
        dl_thread_join(worker->thread);
        dl_arena_free(worker->arena);
    }
}
