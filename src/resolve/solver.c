#include "solver.h"

#define WORD_BITS 64
/* After this many clashes a package is chosen before those that it clashes with. Otherwise the
 * search would try all its old versions rather than undo one early choice. */
#define PATIENCE 5
/* Learnt facts make each try slower, so `effort` also limits the number of fact look-ups. */
#define LOOKS_PER_TRY 2000

struct solver_fact {
    DL_VEC(solver_term) terms; /* one for each package, and none that always holds */
    const void *reason;        /* set for a stated fact */
    solver_fact *from[2];      /* for a learnt fact, the two that it was derived from */
    bool blamed;
};

/* One narrowing of a package's states. */
typedef struct {
    solver_package *package;
    const uint64_t *before, *after;
    size_t previous;          /* the package's step before this one */
    size_t level;             /* the number of choices in force */
    const solver_fact *cause; /* NULL for a choice */
} step;

struct solver {
    dl_arena *arena;
    solver_packages packages, queue, open;
    DL_VEC(solver_fact *) stated;
    DL_VEC(step) trail;
    size_t level;
    uint64_t looks;
    const solver_fact *contradiction;
};

/* Sets of states. The bits past "absent" are always clear. */

static size_t words_of(const solver_package *package)
{
    return package->versions / WORD_BITS + 1;
}

static uint64_t full_word(const solver_package *package, size_t word)
{
    bool last = word + 1 == words_of(package);
    if (last) {
        return UINT64_MAX >> (WORD_BITS - 1 - package->versions % WORD_BITS);
    }
    return UINT64_MAX;
}

static bool is_within(const uint64_t *states, solver_term term)
{
    for (size_t i = 0; i < words_of(term.package); i++) {
        if (states[i] & ~term.states[i]) {
            return false;
        }
    }
    return true;
}

static bool can_hold(solver_term term)
{
    for (size_t i = 0; i < words_of(term.package); i++) {
        if (term.package->allowed[i] & term.states[i]) {
            return true;
        }
    }
    return false;
}

static bool always_holds(solver_term term)
{
    for (size_t i = 0; i < words_of(term.package); i++) {
        if (term.states[i] != full_word(term.package, i)) {
            return false;
        }
    }
    return true;
}

solver_term solver_term_new(solver *search, solver_package *package)
{
    return (solver_term){package, DL_ARRAY(search->arena, uint64_t, words_of(package))};
}

void solver_term_add(solver_term term, size_t state)
{
    term.states[state / WORD_BITS] |= (uint64_t)1 << (state % WORD_BITS);
}

bool solver_allows(const solver_package *package, size_t version)
{
    return package->allowed[version / WORD_BITS] >> (version % WORD_BITS) & 1;
}

solver *solver_new(dl_arena *arena)
{
    solver *search = DL_NEW(arena, solver);
    search->arena = arena;
    return search;
}

solver_package *solver_add_package(solver *search, size_t versions, void *data)
{
    solver_package *package = DL_NEW(search->arena, solver_package);
    *package = (solver_package){
        .versions = versions, .data = data, .chosen = SOLVER_NONE, .last_step = SOLVER_NONE};
    uint64_t *all = solver_term_new(search, package).states;
    for (size_t i = 0; i < words_of(package); i++) {
        all[i] = full_word(package, i);
    }
    package->allowed = all;
    DL_PUSH(search->arena, &search->packages, package);
    return package;
}

/* Facts */

static void conjoin(solver *search, solver_fact *fact, solver_term term)
{
    if (always_holds(term)) {
        return;
    }
    DL_EACH (held, &fact->terms) {
        if (held->package == term.package) {
            solver_term both = solver_term_new(search, term.package);
            for (size_t i = 0; i < words_of(term.package); i++) {
                both.states[i] = held->states[i] & term.states[i];
            }
            *held = both;
            return;
        }
    }
    DL_PUSH(search->arena, &fact->terms, term);
}

static void enqueue(solver *search, solver_package *package)
{
    if (!package->queued) {
        package->queued = true;
        DL_PUSH(search->arena, &search->queue, package);
    }
}

static void remember(solver *search, const solver_fact *fact)
{
    DL_EACH (term, &fact->terms) {
        DL_PUSH(search->arena, &term->package->facts, fact);
        enqueue(search, term->package);
    }
    if (fact->terms.len == 0 && !search->contradiction) {
        search->contradiction = fact;
    }
}

void solver_forbid(solver *search, const solver_term *terms, size_t count, const void *reason)
{
    solver_fact *fact = DL_NEW(search->arena, solver_fact);
    fact->reason = reason;
    for (size_t i = 0; i < count; i++) {
        conjoin(search, fact, terms[i]);
    }
    DL_PUSH(search->arena, &search->stated, fact);
    remember(search, fact);
}

/* From "not (a and A)" and "not (b and B)", where a and b are the terms on `pivot`, follows
 * "not ((a or b) and A and B)". */
static solver_fact *combine(solver *search, const solver_fact *left, const solver_fact *right,
                            solver_package *pivot)
{
    solver_fact *fact = DL_NEW(search->arena, solver_fact);
    fact->from[0] = (solver_fact *)left;
    fact->from[1] = (solver_fact *)right;
    solver_term either = solver_term_new(search, pivot);
    for (size_t side = 0; side < DL_COUNT(fact->from); side++) {
        DL_EACH (term, &fact->from[side]->terms) {
            if (term->package != pivot) {
                conjoin(search, fact, *term);
                continue;
            }
            for (size_t i = 0; i < words_of(pivot); i++) {
                either.states[i] |= term->states[i];
            }
        }
    }
    conjoin(search, fact, either);
    return fact;
}

/* The trail */

static void narrow(solver *search, solver_term to, const solver_fact *cause)
{
    solver_package *package = to.package;
    DL_PUSH(search->arena, &search->trail,
            (step){package, package->allowed, to.states, package->last_step, search->level, cause});
    package->allowed = to.states;
    package->last_step = search->trail.len - 1;
    enqueue(search, package);
}

static void rule_out(solver *search, solver_term term, const solver_fact *cause)
{
    solver_term rest = solver_term_new(search, term.package);
    for (size_t i = 0; i < words_of(term.package); i++) {
        rest.states[i] = term.package->allowed[i] & ~term.states[i];
    }
    narrow(search, rest, cause);
}

static void jump_back(solver *search, size_t level)
{
    while (search->trail.len && search->trail.items[search->trail.len - 1].level > level) {
        const step *undone = &search->trail.items[--search->trail.len];
        undone->package->allowed = undone->before;
        undone->package->last_step = undone->previous;
        if (!undone->cause) {
            undone->package->chosen = SOLVER_NONE;
        }
    }
    search->level = level;
}

/* Returns the step at which a term began to hold. */
static const step *step_that_settled(const solver *search, solver_term term)
{
    const step *found = &search->trail.items[term.package->last_step];
    while (is_within(found->before, term)) {
        found = &search->trail.items[found->previous];
    }
    return found;
}

/* Learns from a conflict, in which every term of `fact` holds. Derives facts until one term is at a
 * later level than all the others, then jumps back to where that term can be ruled out. */
static void learn(solver *search, const solver_fact *fact)
{
    while (fact->terms.len) {
        const step *latest = step_that_settled(search, fact->terms.items[0]);
        size_t other_level = 0;
        for (size_t i = 1; i < fact->terms.len; i++) {
            const step *settled = step_that_settled(search, fact->terms.items[i]);
            other_level = DL_MAX(other_level, DL_MIN(settled, latest)->level);
            latest = DL_MAX(settled, latest);
        }
        if (other_level < latest->level) {
            jump_back(search, other_level);
            enqueue(search, latest->package);
            break;
        }
        fact = combine(search, fact, latest->cause, latest->package);
    }
    if (fact->from[0]) {
        remember(search, fact);
    }
}

/* If all terms but one hold, rules that one out. Returns false if all hold, which is a conflict. */
static bool apply(solver *search, const solver_fact *fact)
{
    const solver_term *open = NULL;
    search->looks++;
    DL_EACH (term, &fact->terms) {
        if (!is_within(term->package->allowed, *term)) {
            if (open || !can_hold(*term)) {
                return true;
            }
            open = term;
        }
    }
    if (open) {
        rule_out(search, *open, fact);
    }
    return open != NULL;
}

static void propagate(solver *search)
{
    while (search->queue.len && !search->contradiction) {
        solver_package *package = search->queue.items[--search->queue.len];
        package->queued = false;
        /* Newest first: learnt facts rule out the most. */
        for (size_t i = package->facts.len; i-- > 0;) {
            if (!apply(search, package->facts.items[i])) {
                enqueue(search, package);
                learn(search, package->facts.items[i]);
                break;
            }
        }
    }
}

/* The search */

static bool is_open(const solver_package *package)
{
    return package->chosen == SOLVER_NONE && !solver_allows(package, package->versions);
}

static bool find_open(solver *search)
{
    search->open.len = 0;
    DL_EACH (package, &search->packages) {
        if (is_open(*package)) {
            DL_PUSH(search->arena, &search->open, *package);
        }
    }
    return search->open.len > 0;
}

static void count_clash(solver *search, solver_package *package)
{
    const solver_fact *cause = search->trail.items[package->last_step].cause;
    if (cause && cause->terms.len > 1 && ++package->clashes == PATIENCE) {
        package->troublesome = true;
        jump_back(search, 0);
    }
}

static dl_status try_next(solver *search, const solver_provider *provider, dl_error *err)
{
    solver_package *package = NULL;
    size_t version = 0;
    size_t level = search->level;
    provider->choose(provider->user, &search->open, &package, &version);
    DL_TRY(provider->expand(provider->user, package, version, err));
    enqueue(search, package);
    propagate(search);
    if (search->contradiction || search->level != level) {
        return DL_OK;
    }
    if (!solver_allows(package, version)) {
        count_clash(search, package);
        return DL_OK;
    }
    solver_term only = solver_term_new(search, package);
    solver_term_add(only, version);
    search->level++;
    package->chosen = version;
    narrow(search, only, NULL);
    propagate(search);
    return DL_OK;
}

dl_status solver_run(solver *search, const solver_provider *provider, size_t effort,
                     solver_outcome *outcome, dl_error *err)
{
    propagate(search);
    for (size_t tried = 0; !search->contradiction && find_open(search); tried++) {
        if (tried == effort || search->looks / LOOKS_PER_TRY > effort) {
            *outcome = SOLVER_EXHAUSTED;
            return DL_OK;
        }
        DL_TRY(try_next(search, provider, err));
    }
    *outcome = search->contradiction ? SOLVER_IMPOSSIBLE : SOLVER_SOLVED;
    return DL_OK;
}

solver_reasons solver_blame(solver *search)
{
    DL_VEC(solver_fact *) pending = {0};
    DL_PUSH(search->arena, &pending, (solver_fact *)search->contradiction);
    while (pending.len) {
        solver_fact *fact = pending.items[--pending.len];
        if (fact && !fact->blamed) {
            fact->blamed = true;
            DL_PUSH(search->arena, &pending, fact->from[0]);
            DL_PUSH(search->arena, &pending, fact->from[1]);
        }
    }
    solver_reasons reasons = {0};
    DL_EACH (fact, &search->stated) {
        if ((*fact)->blamed) {
            DL_PUSH(search->arena, &reasons, (*fact)->reason);
        }
    }
    return reasons;
}
