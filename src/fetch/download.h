/* Downloading one file into the store.
 *
 * Streams write ranges of it in place, on the loop's thread. A second thread hashes the complete
 * prefix, so ranges are handed out in order. Each piece records its mirror, so that a wrong digest
 * can be traced. */
#ifndef DLENV_SRC_FETCH_DOWNLOAD_H
#define DLENV_SRC_FETCH_DOWNLOAD_H

#include "fetcher.h"

#define OPEN_END UINT64_MAX
/* The largest size accepted from a mirror when the lock states none. */
#define UNSTATED_SIZE_LIMIT (16 * DL_GIB)

typedef struct {
    uint64_t start, end;
    fetch_peer *origin; /* NULL for bytes from an earlier run */
} piece;
/* Sorted, and not overlapping. */
typedef DL_VEC(piece) pieces;

void pieces_add(dl_arena *arena, pieces *list, piece added);
/* The end of the run of pieces that starts at 0. */
uint64_t pieces_prefix(const pieces *list);
uint64_t pieces_size(const pieces *list);
/* The first range below `size` that no piece covers; start == end if there is none. */
piece pieces_gap(const pieces *list, uint64_t size);
/* Keeps only the pieces from `origin`, or with !keep only the others. Returns whether any was
 * removed. */
bool pieces_filter(pieces *list, const fetch_peer *origin, bool keep);
void pieces_to_json(const pieces *list, cJSON *record);
/* Reads the recorded pieces, accepting only those that are well-formed and below `limit`. */
pieces pieces_from_json(dl_arena *arena, const cJSON *record, uint64_t limit);

/* Hashes a file as it grows, and commits it if it is the expected one. */
typedef struct hasher hasher;
typedef enum { HASH_RUNNING, HASH_STORED, HASH_DIFFERS, HASH_FAILED } hash_state;

/* Borrows its arguments until hasher_stop. */
dl_status hasher_start(const dl_fetcher *fetcher, dl_partial *partial, const dl_artifact *artifact,
                       hasher **started, dl_error *err);
/* Tells the hasher that the first `size` of `total` bytes (0 if unknown) are written. `all` means
 * that no more will come. */
void hasher_offer(hasher *worker, uint64_t size, uint64_t total, bool all);
/* Returns the state. Fills `sha256` once hashing has ended, or `err` for HASH_FAILED. */
hash_state hasher_state(hasher *worker, char sha256[DL_SHA256_HEX], dl_error *err);
/* Stops the thread and frees the hasher. Accepts NULL. */
void hasher_stop(hasher *worker);

typedef struct download download;

typedef struct {
    dl_arena *arena;
    download *file;
    fetch_peer *peer;
    dl_transfer *transfer; /* NULL once it has ended */
    unsigned epoch;
    bool ranged, answered;
    bool judged; /* if set, later failures do not count against the peer */
    /* start <= written <= position <= end. The scheduler may lower `end`. */
    uint64_t start, written, position, end;
    uint64_t reply_end; /* the end that the reply announced, or OPEN_END */
    uint64_t skip;      /* bytes still to discard, if the mirror ignored the range */
    bool is_page;
    char *buffer;
    uint64_t received;
    uint64_t began_at, sampled_at, sampled, window_at, window;
    uint64_t rate; /* recent bytes a second; 0 until measured */
} stream;

/* The state shared by all the downloads of one call. */
typedef struct {
    dl_fetcher *fetcher;
    unsigned streams;
    uint64_t received;
    uint64_t paid_until_us; /* --limit-rate allows no more before this time */
    bool broken;            /* a local error occurred, which aborts every download */
    dl_error *err;
} batch;

typedef enum { FILE_WAITING, FILE_RUNNING, FILE_STORED, FILE_FAILED } file_state;

struct download {
    dl_arena *arena;
    batch *batch;
    dl_artifact artifact; /* if it has no digest, the download fills it in */
    const char *key;
    uint64_t estimate; /* the estimated size, or 0 */
    fetch_peers peers;
    file_state state;
    bool was_present;

    dl_arena *claim; /* NULL unless running */
    dl_partial *partial;
    hasher *hasher;
    uint64_t next_claim_at;
    bool size_known; /* from the lock, or from the mirror that answered first */
    uint64_t size;
    pieces pieces;
    uint64_t unrecorded, recorded_at;
    DL_VEC(stream *) streams;
    const char *etag; /* ETag of the bytes so far, if there is no digest; or NULL */
    fetch_peer *last_asked;
    unsigned restarts;
    bool restart; /* drop all pieces before the next stream starts */

    /* After a wrong digest, the mirror `solo` replaces the others' pieces, listed in `suspect`. */
    fetch_peer *solo;
    pieces suspect;
    unsigned mismatches;
};

/* Asks `peer` for [start, end). */
void stream_start(download *file, fetch_peer *peer, uint64_t start, uint64_t end);
/* Measures the stream's speed, and ends it if it has stalled. */
void stream_watch(stream *flow);
/* Ends the stream, keeping its bytes. The next download_reap removes it from the file's list. */
void stream_stop(stream *flow);

/* Whether every byte must come from one mirror. */
bool download_is_single(const download *file);
/* Whether an interrupted download can be resumed, which takes a digest or an ETag. */
bool download_can_resume(const download *file);
void download_write(download *file, fetch_peer *origin, uint64_t offset, const char *bytes,
                    size_t size);
void download_reap(download *file);
void download_drop_all(download *file);
/* Tries to claim the file. It stays FILE_WAITING while another process holds the claim. */
dl_status download_begin(download *file, dl_error *err);
dl_status download_advance(download *file, dl_error *err);
/* Stops a running download, and keeps what has arrived for a later run. */
void download_suspend(download *file);
uint64_t download_progress(const download *file);

/* Starts one more stream if that would help. */
bool schedule_stream(download *file);
/* Moves a stream that lags far behind to a better mirror. */
void schedule_rescue(download *file);

typedef DL_VEC(download *) downloads;

/* Runs until each file is stored or has failed. It fails only for a local cause. */
dl_status batch_run(batch *run, const downloads *files, dl_error *err);
/* Counts bytes from the network, and sleeps as --limit-rate demands. */
void batch_receive(batch *run, size_t size);

/* Adds peers to a failed download, if the file may be found elsewhere. Returns whether it did. */
bool relink(download *file);

#endif
