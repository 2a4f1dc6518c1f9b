/* Ranks the builds of a package in the order that conda and mamba use. */
#include "choose.h"

/* The penalty for a dependency that only builds with track_features meet. It outweighs the
 * differences in versions. */
#define FEATURE_WEIGHT 100

static bool is_versioned(const dependency *needed)
{
    return needed->newest && (needed->spec.range || needed->spec.build);
}

/* The build's dependency on package `on` with the lowest upper bound, or NULL. */
static const dependency *tightest_on(const build *each, const package *on)
{
    const dependency *tightest = NULL;
    for (size_t i = 0; i < each->depends_count; i++) {
        const dependency *needed = each->depends[i];
        if (needed->package == on && is_versioned(needed) &&
            (!tightest || dl_conda_version_compare(needed->newest, tightest->newest) < 0)) {
            tightest = needed;
        }
    }
    return tightest;
}

/* Between two variants of one version, prefers the one that allows more of its dependencies to be
 * newer. */
static int compare_dependencies(const build *a, const build *b)
{
    int score = 0;
    for (size_t i = 0; i < a->depends_count; i++) {
        const dependency *needed = a->depends[i];
        if (!is_versioned(needed) || (i < b->depends_count && b->depends[i] == needed)) {
            continue;
        }
        const dependency *first = tightest_on(a, needed->package);
        const dependency *second = tightest_on(b, needed->package);
        if (second && first != second) {
            score += FEATURE_WEIGHT * (first->all_have_features - second->all_have_features);
            score += dl_conda_version_compare(second->newest, first->newest);
        }
    }
    return score;
}

static int best_first(const void *left, const void *right)
{
    const build *a = *(build *const *)left, *b = *(build *const *)right;
    if (a->is_pinned != b->is_pinned) {
        return a->is_pinned ? -1 : 1;
    }
    if (a->channel != b->channel) {
        return a->channel < b->channel ? -1 : 1;
    }
    if (a->features != b->features) {
        return a->features < b->features ? -1 : 1;
    }
    int order = a->version == b->version ? 0 : dl_conda_version_compare(b->version, a->version);
    if (order == 0) {
        order = dl_larger_first(a->number, b->number);
    }
    if (order == 0) {
        order = compare_dependencies(a, b);
    }
    if (order != 0) {
        return order;
    }
    return dl_larger_first(a->timestamp, b->timestamp);
}

void rank_builds(builds *list)
{
    DL_SORT(list, best_first);
}
