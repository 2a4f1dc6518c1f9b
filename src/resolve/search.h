/* The state of one search for wheels. The resolver's arena owns all of it. */
#ifndef DLENV_SRC_RESOLVE_SEARCH_H
#define DLENV_SRC_RESOLVE_SEARCH_H

#include "parts.h"

typedef struct node node;

/* A requirement on a project. It is in force while `owner` is at `version` and `extra` is on. */
typedef struct {
    const dl_specifier *specifier;
    const node *owner, *extra; /* NULL for the user's requirement, and for no extra */
    size_t version;
} demand;

struct node {
    project *project;
    solver_package *package;
    node *base;        /* for an extra, its project's node; else NULL */
    const char *extra; /* the extra's name, or NULL */
    bool *stated;      /* per version: whether the solver has its facts */
    size_t tried;
    DL_VEC(demand) demands;
    DL_VEC(const node *) extras; /* for a project, the nodes of its extras */
};

typedef struct {
    resolver *r;
    solver *solver;
    dl_map by_name;
    DL_VEC(node *) nodes;
    bool any_prerelease; /* allow a pre-release even if a final version matches */
    bool withheld;       /* a pre-release was refused because any_prerelease is off */
} search;

static inline release *release_at(const node *n, size_t version)
{
    return n->project->releases.items[version];
}

/* search.c */

/* Whether the need holds for the target: with `extra`, only because of that extra. */
bool need_applies(const search *s, const need *wanted, const char *extra);

/* search_choose.c */

bool demand_in_force(const demand *d);
bool meets_demands(const node *n, size_t version);
bool is_unasked_prerelease(const node *n, size_t version);
bool is_unasked_yanked(const search *s, const node *n, size_t version);
/* Whether the version is an archive that must not be built, because the requirements allow a newer
 * wheel. Otherwise backtracking could end up building a project's oldest releases. */
bool is_unasked_archive(const search *s, const node *n, size_t version);
/* The solver's `choose` callback. `user` is the search. */
void search_choose(void *user, const solver_packages *open, solver_package **package,
                   size_t *version);

/* search_result.c */

/* Fills in the rest of `found`, once its outcome is set. */
void search_collect(search *s, findings *found);

#endif
