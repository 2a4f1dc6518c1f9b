/* The rehearsal: checking a stack's own files against the target before they are carried there. It
 * runs none of them, and refuses only what is certain to fail. */
#ifndef DLENV_REHEARSE_H
#define DLENV_REHEARSE_H

#include "dlenv/catalog.h"
#include "dlenv/lock.h"
#include "dlenv/store.h"

/* Reads wheels and conda packages, and caches its findings in the home by digest. */
typedef struct dl_inspector dl_inspector;

/* The arena owns the inspector. `context` and `store` must outlive the arena. */
dl_inspector *dl_inspector_new(dl_arena *arena, const dl_context *context, dl_store *store)
    DL_NONNULL;
/* Starts reading the lock's unread packages on other threads, each as soon as it is in the store.
 * Packages are also read from the folder `bundle`, where the caller must have verified them, except
 * for those in `awaited`. */
dl_status dl_inspector_start(dl_inspector *self, const dl_lock *lock, const dl_artifacts *awaited,
                             const char *bundle, dl_error *err);
/* One of these must follow dl_inspector_start. dl_inspector_finish waits for every package that is
 * available by now; dl_inspector_abandon waits only for those already being read. */
dl_status dl_inspector_finish(dl_inspector *self, dl_error *err);
void dl_inspector_abandon(dl_inspector *self);

typedef struct {
    const dl_catalog *catalog;
    dl_inspector *inspector;
    /* Makes the inspector read a lock's packages. If NULL, only cached findings are used. */
    dl_status (*read_packages)(void *user, const dl_lock *lock, dl_error *err);
    void *user;
} dl_rehearser;

/* Something that is certain to fail. */
typedef struct {
    const char *kind; /* "collision", "library", "glibc", "symbol", "gpu", "driver", "package" or
                         "target" */
    const dl_artifact *package; /* or NULL */
    const char *file;           /* below site-packages; or NULL */
    const char *text, *remedy;
    bool is_of_release; /* another release of the package may not have this fault */
    bool forced;
} dl_fault;
typedef DL_VEC(dl_fault) dl_faults;

/* A project with a library or a module that `package` needs and the stack lacks. */
typedef struct {
    const dl_artifact *package;
    const char *requirement;
} dl_supply;
typedef DL_VEC(dl_supply) dl_supplies;

/* The result of a rehearsal. It points into the lock. */
typedef struct {
    size_t packages, binaries; /* how many were read */
    size_t unread;             /* how many packages were not read */
    dl_faults faults;
    dl_supplies supplies;
    dl_strs runtimes;   /* the packages that have the DLLs that the stack lacks */
    dl_strs decisions;  /* which file wins, and which folder goes on the library path */
    dl_strs needs;      /* what the target's system must have */
    dl_strs warnings;   /* what fails only if it is used */
    dl_strs unknown;    /* what could not be judged */
    dl_strs gpu_wheels; /* the names of the wheels that use a GPU, or were not read */
} dl_rehearsal;

/* Judges the lock's packages for `target`. The decisions go into the lock, where the installer
 * finds them. Fails only where `read_packages` does. */
dl_status dl_rehearse(dl_arena *arena, const dl_rehearser *rehearser, dl_lock *lock,
                      const dl_target *target, dl_rehearsal *rehearsal, dl_error *err);
/* Judges an existing lock, unchanged, for a machine that it was not planned for. Also checks the
 * platform, the wheels' tags and the driver. */
dl_status dl_rehearse_elsewhere(dl_arena *arena, const dl_rehearser *rehearser, const dl_lock *lock,
                                const dl_target *target, dl_rehearsal *rehearsal, dl_error *err);

/* Marks as forced the faults that are in lock->forced. With `force`, first adds every fault
 * there. */
void dl_rehearsal_force(dl_arena *arena, dl_rehearsal *rehearsal, dl_lock *lock, bool force);
/* DL_ENOFIT, naming each fault that is not forced; else DL_OK. */
dl_status dl_rehearsal_status(const dl_rehearsal *rehearsal, dl_error *err);
/* Whether there was neither a binary to judge nor anything to decide. */
bool dl_rehearsal_is_empty(const dl_rehearsal *rehearsal);
/* "refused", "forced", "incomplete" where a package is unread, or "passed". */
const char *dl_rehearsal_verdict(const dl_rehearsal *rehearsal) DL_NONNULL;
/* Adds its fields to `object`. */
void dl_rehearsal_to_json(const dl_rehearsal *rehearsal, cJSON *object);

#endif
