/* The search for one version of each package that is needed. It knows nothing of Python or indexes.
 *
 * A package is in one state: a version, numbered from 0, or absent. All knowledge is facts of the
 * form "these terms cannot all hold". A dead end yields a new fact, and the search jumps back to
 * the last choice that had a part in it. This is PubGrub, with bit sets for version ranges. */
#ifndef DLENV_SRC_RESOLVE_SOLVER_H
#define DLENV_SRC_RESOLVE_SOLVER_H

#include "dlenv/base.h"

#define SOLVER_NONE SIZE_MAX

typedef struct solver solver;
typedef struct solver_fact solver_fact;

typedef struct {
    size_t versions;  /* their count, which is also the number of the state "absent" */
    void *data;       /* for the provider's use */
    size_t chosen;    /* or SOLVER_NONE */
    bool troublesome; /* its versions keep clashing with earlier choices: best chosen early */
    /* Private to the solver. */
    const uint64_t *allowed;
    size_t last_step, clashes;
    bool queued;
    DL_VEC(const solver_fact *) facts;
} solver_package;

typedef DL_VEC(solver_package *) solver_packages;

/* Holds when the package is in one of the states. */
typedef struct {
    solver_package *package;
    uint64_t *states;
} solver_term;

typedef struct {
    /* Picks one of `open`, which are needed and not yet chosen, and one of its allowed versions. */
    void (*choose)(void *user, const solver_packages *open, solver_package **package,
                   size_t *version);
    /* Calls solver_forbid for each consequence of that choice that has not been stated yet. */
    dl_status (*expand)(void *user, solver_package *package, size_t version, dl_error *err);
    void *user;
} solver_provider;

typedef enum { SOLVER_SOLVED, SOLVER_IMPOSSIBLE, SOLVER_EXHAUSTED } solver_outcome;

typedef DL_VEC(const void *) solver_reasons;

solver *solver_new(dl_arena *arena) DL_NONNULL;
solver_package *solver_add_package(solver *search, size_t versions, void *data) DL_NONNULL;
bool solver_allows(const solver_package *package, size_t version);

/* Returns a term with an empty set of states. */
solver_term solver_term_new(solver *search, solver_package *package);
void solver_term_add(solver_term term, size_t state);
/* Says that the terms cannot all hold. `reason` comes back from solver_blame. */
void solver_forbid(solver *search, const solver_term *terms, size_t count, const void *reason);

/* Tries at most `effort` versions, or fewer if the tries are costly. Fails only if the provider
 * does. */
dl_status solver_run(solver *search, const solver_provider *provider, size_t effort,
                     solver_outcome *outcome, dl_error *err);
/* After SOLVER_IMPOSSIBLE: the reasons that prove it, in the order in which they were stated. */
solver_reasons solver_blame(solver *search);

#endif
