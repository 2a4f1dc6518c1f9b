/* Testing each mirror separately with small requests, for `mirror test`. */
#ifndef DLENV_FETCH_PROBE_H
#define DLENV_FETCH_PROBE_H

#include "dlenv/fetch.h"

/* One mirror's answer for one path. */
typedef struct {
    dl_place place;
    const char *mirror;
    bool found;
    const char *state; /* "ok", "absent", "blocked", "unreachable", "wrong" and so on */
    const char *said;  /* the details, or "" */
    dl_mirror_score score;
} dl_probe;
typedef DL_VEC(dl_probe) dl_probes;

/* Asks every mirror of each artifact for its first byte, and compares the size. */
dl_status dl_probe_files(dl_arena *arena, dl_fetcher *fetcher, const dl_artifacts *artifacts,
                         dl_probes *probes, dl_error *err);
/* Measures each mirror of the named sources, and saves the scores for later runs. Speed is measured
 * on the source's largest file in `samples` (may be NULL), else on one from the catalog. */
dl_status dl_probe_mirrors(dl_arena *arena, dl_fetcher *fetcher, const dl_strs *sources,
                           const dl_artifacts *samples, dl_probes *probes, dl_error *err);

#endif
