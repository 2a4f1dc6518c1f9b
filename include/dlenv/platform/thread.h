/* Threads. A mutex or condition is destroyed with the arena that it was created in. */
#ifndef DLENV_PLATFORM_THREAD_H
#define DLENV_PLATFORM_THREAD_H

#include "dlenv/base.h"

typedef struct dl_thread dl_thread;
typedef struct dl_mutex dl_mutex;
typedef struct dl_cond dl_cond;

/* Join every thread before its arena is freed. */
dl_status dl_thread_start(dl_arena *arena, void (*run)(void *), void *user, dl_thread **thread,
                          dl_error *err);
void dl_thread_join(dl_thread *thread);

dl_mutex *dl_mutex_new(dl_arena *arena) DL_NONNULL;
void dl_mutex_lock(dl_mutex *mutex);
void dl_mutex_unlock(dl_mutex *mutex);

dl_cond *dl_cond_new(dl_arena *arena) DL_NONNULL;
void dl_cond_wait(dl_cond *cond, dl_mutex *mutex);
void dl_cond_wait_for(dl_cond *cond, dl_mutex *mutex, uint32_t milliseconds);
void dl_cond_broadcast(dl_cond *cond);

/* The cores that this process may use. */
size_t dl_cpu_count(void);

/* Runs job(user, i) for each i below count, in order of i, on up to `threads` threads. After a
 * failure no further job starts, and the first error is returned. */
typedef dl_status (*dl_job)(void *user, size_t index, dl_error *err);
dl_status dl_parallel(size_t count, size_t threads, dl_job job, void *user, dl_error *err);
/* As dl_parallel, on every core, for many small jobs on sorted paths. Neighbouring indexes go to
 * the same thread, since threads that work in one folder block each other. */
dl_status dl_parallel_batches(size_t count, dl_job job, void *user, dl_error *err);

#endif
