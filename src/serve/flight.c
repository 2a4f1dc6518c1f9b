#include "flight.h"

/* Limited because each flight has a thread and some connections. */
#define MOST_FLIGHTS 256
#define ROOM_PATIENCE_MS 10000
#define ROOM_POLL_MS 20

struct flights {
    dl_mutex *mutex; /* guards the list, and each flight's state and passengers */
    flight *list[MOST_FLIGHTS];
    size_t count;
};

static void dispose(flight *self)
{
    dl_thread_join(self->thread);
    dl_arena_free(self->arena);
    dl_arena_free(self->shared);
}

static void close_flights(void *resource)
{
    flights *all = resource;
    while (all->count > 0) {
        dispose(all->list[--all->count]);
    }
}

flights *flights_new(dl_arena *arena)
{
    flights *all = DL_NEW(arena, flights);
    all->mutex = dl_mutex_new(arena);
    dl_defer(arena, close_flights, all);
    return all;
}

void flights_reap(flights *all)
{
    flight *ended[MOST_FLIGHTS];
    size_t kept = 0, count = 0;
    dl_mutex_lock(all->mutex);
    for (size_t i = 0; i < all->count; i++) {
        flight *each = all->list[i];
        if (each->over && each->passengers == 0) {
            ended[count++] = each;
        } else {
            all->list[kept++] = each;
        }
    }
    all->count = kept;
    dl_mutex_unlock(all->mutex);
    while (count > 0) {
        dispose(ended[--count]);
    }
}

flight_load flights_load(flights *all)
{
    flight_load load = {0};
    dl_mutex_lock(all->mutex);
    for (size_t i = 0; i < all->count; i++) {
        const flight_state *state = &all->list[i]->state;
        load.files += state->total > 0;
        if (!state->landed && state->total > state->ready) {
            load.outstanding += state->total - state->ready;
        }
    }
    dl_mutex_unlock(all->mutex);
    return load;
}

static void fly(void *user)
{
    flight *self = user;
    dl_error *err = DL_NEW(self->arena, dl_error);
    flight_state result = {0};
    dl_status status = self->plan.run(self, &result, err);
    dl_mutex_lock(self->all->mutex);
    self->state.landed = true;
    self->state.failure = status == DL_OK ? NULL : err;
    self->state.document = result.document;
    self->state.blob = result.blob;
    dl_cond_broadcast(self->changed);
    dl_mutex_unlock(self->all->mutex);
    if (status == DL_OK && self->plan.afterwards) {
        self->plan.afterwards(self, &result);
    }
    dl_mutex_lock(self->all->mutex);
    self->over = true;
    dl_mutex_unlock(self->all->mutex);
}

static flight *find(const flights *all, const char *key)
{
    for (size_t i = 0; i < all->count; i++) {
        if (!all->list[i]->state.landed && dl_eq(all->list[i]->key, key)) {
            return all->list[i];
        }
    }
    return NULL;
}

static dl_status find_or_start(flights *all, const char *key, const flight_plan *plan,
                               flight **found, dl_error *err)
{
    if ((*found = find(all, key))) {
        return DL_OK;
    }
    if (all->count == MOST_FLIGHTS) {
        return dl_fail(err, DL_ENETWORK, "%d requests to sources are under way", MOST_FLIGHTS);
    }
    dl_arena *shared = dl_arena_new();
    flight *made = DL_NEW(shared, flight);
    *made = (flight){.arena = dl_arena_new(),
                     .plan = *plan,
                     .shared = shared,
                     .all = all,
                     .key = dl_strdup(shared, key),
                     .changed = dl_cond_new(shared)};
    made->plan.file = listing_copy(shared, &plan->file);
    if (dl_thread_start(shared, fly, made, &made->thread, err) != DL_OK) {
        dl_arena_free(made->arena);
        dl_arena_free(shared);
        return dl_failure(err->status);
    }
    *found = all->list[all->count++] = made;
    return DL_OK;
}

static void leave(void *resource)
{
    flight *self = resource;
    dl_mutex *mutex = self->all->mutex;
    dl_mutex_lock(mutex);
    self->passengers--;
    dl_mutex_unlock(mutex);
}

dl_status flight_board(dl_arena *arena, flights *all, const char *key, const flight_plan *plan,
                       flight **boarded, dl_error *err)
{
    uint64_t until = dl_clock_ms() + ROOM_PATIENCE_MS;
    flights_reap(all);
    dl_mutex_lock(all->mutex);
    while (all->count == MOST_FLIGHTS && !find(all, key) && dl_clock_ms() < until) {
        dl_mutex_unlock(all->mutex);
        dl_sleep_ms(ROOM_POLL_MS);
        flights_reap(all);
        dl_mutex_lock(all->mutex);
    }
    dl_status status = find_or_start(all, key, plan, boarded, err);
    if (status == DL_OK) {
        (*boarded)->passengers++;
        dl_defer(arena, leave, *boarded);
    }
    dl_mutex_unlock(all->mutex);
    return status;
}

flight_state flight_wait(flight *self, uint64_t beyond, uint64_t epoch, uint32_t wait_ms)
{
    const flight_state *state = &self->state;
    uint64_t now = dl_clock_ms(), until = now + wait_ms;
    dl_mutex_lock(self->all->mutex);
    for (; !state->landed && state->ready <= beyond && state->epoch == epoch && now < until;
         now = dl_clock_ms()) {
        dl_cond_wait_for(self->changed, self->all->mutex, (uint32_t)(until - now));
    }
    flight_state seen = *state;
    dl_mutex_unlock(self->all->mutex);
    return seen;
}

void flight_arrived(void *user, const char *path, uint64_t total, uint64_t ready)
{
    flight *self = user;
    flight_state *state = &self->state;
    dl_error ignored; /* if the open fails, passengers wait for the whole file */
    dl_mutex_lock(self->all->mutex);
    if (ready < state->ready) {
        state->epoch++;
        state->file = NULL;
    }
    /* Open the file now, so that it stays readable after it is renamed. */
    if (!state->file && ready > 0) {
        dl_file_open(self->shared, path, DL_OPEN_READ, &state->file, &ignored);
    }
    state->ready = state->file ? ready : 0;
    state->total = total;
    dl_cond_broadcast(self->changed);
    dl_mutex_unlock(self->all->mutex);
}
