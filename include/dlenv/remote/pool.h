/* A pool of fetchers for many threads. Each has its own store handle, so the blobs that it protects
 * from `cache gc` are released when it is closed. */
#ifndef DLENV_REMOTE_POOL_H
#define DLENV_REMOTE_POOL_H

#include "dlenv/fetch.h"

typedef struct dl_pool dl_pool;

/* A fetcher, with its connections and caches, is reused until it is `life_ms` old. When `most`
 * fetchers are on loan, a borrower waits. What `options` points to must outlive the arena. */
dl_pool *dl_pool_new(dl_arena *arena, const dl_context *context, const dl_fetch_options *options,
                     uint64_t life_ms, size_t most) DL_NONNULL;
const dl_context *dl_pool_context(const dl_pool *pool) DL_NONNULL;
/* Lends a fetcher until `arena` is freed. Any thread may borrow or prune. */
dl_status dl_pool_borrow(dl_arena *arena, dl_pool *pool, dl_fetcher **fetcher, dl_error *err);
/* Closes the idle fetchers that are too old. */
void dl_pool_prune(dl_pool *pool);

#endif
