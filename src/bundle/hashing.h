/* Comparing many files with their digests, on every core. */
#ifndef DLENV_SRC_BUNDLE_HASHING_H
#define DLENV_SRC_BUNDLE_HASHING_H

#include "dlenv/bundle.h"

typedef struct {
    dl_sum sum;
    uint64_t size;
    bool matches; /* the result; false too for a file that cannot be read */
} dl_comparison;
typedef DL_VEC(dl_comparison) dl_comparisons;

/* Sets `matches` in each of `files`, which lie below `dir`, and reorders them. Fails only after
 * Ctrl-C. */
dl_status dl_compare_files(const dl_events *events, const char *dir, dl_comparisons *files,
                           dl_error *err);

#endif
