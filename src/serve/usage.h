/* How often each file is asked for, and which to evict. Any thread may call these. */
#ifndef DLENV_SRC_SERVE_USAGE_H
#define DLENV_SRC_SERVE_USAGE_H

#include "inventory.h"

typedef struct usage usage;

/* Loads what usage_save wrote to the home. */
usage *usage_open(dl_arena *arena, inventory *all) DL_NONNULL;
void usage_save(usage *counts);

void usage_count(usage *counts, const char *sha256);
uint64_t usage_requests(usage *counts, const char *sha256);
/* For `grace_ms`, evicts a new file last or, with `pinned`, not at all. */
void usage_spare(usage *counts, const char *sha256, uint64_t grace_ms, bool pinned);

/* Removes files until the rest fit in `limit`. Imported files and those that a kept lock needs
 * always stay. Only one thread at a time may call this or usage_free. */
dl_status usage_evict(usage *counts, uint64_t limit, uint64_t *evicted, dl_error *err);

typedef struct {
    uint64_t needed;        /* evict nothing unless this many bytes can be freed */
    uint64_t wanted;        /* evict until this many bytes are freed */
    const dl_strs *sources; /* evict only these sources' files; NULL for any */
    uint64_t files, bytes;  /* result: what was freed */
} eviction;

/* Removes abandoned downloads, then evicts files in the same order as usage_evict. */
dl_status usage_free(usage *counts, eviction *job, dl_error *err);

#endif
