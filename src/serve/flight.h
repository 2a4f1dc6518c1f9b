/* A flight is work that is done once, on its own thread, however many requests wait for it. Those
 * requests are its passengers, and it continues if they leave. It has landed once it has a
 * result. */
#ifndef DLENV_SRC_SERVE_FLIGHT_H
#define DLENV_SRC_SERVE_FLIGHT_H

#include "listing.h"

typedef struct flights flights;
typedef struct flight flight;

/* A small reply from a source. */
typedef struct {
    bool found;
    const char *type, *body;
    size_t size;
    bool stale; /* it has expired, and the source did not answer */
} document;

/* A flight's progress. The strings stay valid while the caller is on board. */
typedef struct {
    bool landed;
    const dl_error *failure; /* once it has landed; or NULL */
    document document;
    dl_blob blob; /* its path is NULL where no source has the file */

    /* The first `ready` bytes of `file` have arrived. If they are discarded, `epoch` increases. */
    dl_file *file;
    uint64_t ready, total; /* a total of 0 is unknown */
    uint64_t epoch;
} flight_state;

typedef struct {
    void *owner;
    const void *detail;
    listed_file file;
    /* Sets the document or the blob, in the flight's arena. */
    dl_status (*run)(flight *self, flight_state *result, dl_error *err);
    void (*afterwards)(flight *self, const flight_state *result); /* or NULL */
} flight_plan;

struct flight {
    dl_arena *arena; /* for its own thread */
    flight_plan plan;

    dl_arena *shared; /* guarded by the mutex of `all` */
    flights *all;
    const char *key;
    dl_thread *thread;
    dl_cond *changed;
    flight_state state;
    unsigned passengers;
    bool over;
};

/* Freeing the arena waits for every flight. Nobody may be on board by then. */
flights *flights_new(dl_arena *arena) DL_NONNULL;
/* Frees the flights that have finished and have no passengers. */
void flights_reap(flights *all);

/* The files of known size that are arriving, or that a flight still holds. */
typedef struct {
    size_t files;
    uint64_t outstanding; /* their bytes that are yet to arrive */
} flight_load;

flight_load flights_load(flights *all);

/* Joins the flight with that key, or starts one with a copy of the plan. Freeing `arena` leaves the
 * flight. */
dl_status flight_board(dl_arena *arena, flights *all, const char *key, const flight_plan *plan,
                       flight **boarded, dl_error *err);
/* Waits until the flight lands, has more than `beyond` bytes ready or changes its `epoch`, for at
 * most `wait_ms`. */
flight_state flight_wait(flight *self, uint64_t beyond, uint64_t epoch, uint32_t wait_ms);
/* The callback for a dl_fetch_watcher; `user` is the flight. */
void flight_arrived(void *user, const char *path, uint64_t total, uint64_t ready);

#endif
