/* A small request: request.c chooses the mirror, and attempt.c asks it. */
#ifndef DLENV_SRC_FETCH_REQUEST_H
#define DLENV_SRC_FETCH_REQUEST_H

#include "fetcher.h"

struct dl_request {
    dl_arena *arena;
    dl_fetcher *fetcher; /* NULL once it has ended */
    dl_get get;
    bool glance;
    fetch_peers peers;
    bool lacks_ranges; /* a mirror has the file, but does not support ranges */

    /* The attempt in flight. */
    fetch_peer *peer;
    dl_transfer *transfer;
    bool judged; /* the peer's verdict is recorded; ignore later events */
    bool whole;  /* the body is the whole file */
    bool found;
    dl_buf body;
    uint64_t window_at, window_size;

    dl_reply reply;
    dl_error *error; /* NULL unless it failed */
};

void attempt_start(dl_request *request, fetch_peer *peer);
void attempt_cancel(dl_request *request);
/* Gives the attempt up if it has stalled for `patience_ms`. */
void attempt_watch(dl_request *request, uint64_t patience_ms);

#endif
