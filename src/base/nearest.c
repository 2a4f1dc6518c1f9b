/* "Did you mean": candidates ranked by edit distance. */
#include "dlenv/base.h"

#define LONGEST 64 /* only this much of a name is compared */

typedef struct {
    size_t distance, shared, index;
} ranked;

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = DL_MIN(strlen(a), LONGEST), b_length = DL_MIN(strlen(b), LONGEST);
    size_t row[LONGEST + 1];
    for (size_t j = 0; j <= LONGEST; j++) {
        row[j] = j;
    }
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t changed = diagonal + (a[i - 1] != b[j - 1] ? 1 : 0);
            diagonal = row[j];
            row[j] = DL_MIN(changed, DL_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

bool dl_resembles(const char *text, const char *name)
{
    return !strstr(text, name) && (strstr(name, text) || edit_distance(text, name) <= 2);
}

static int by_rank(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    if (a->distance != b->distance) {
        return a->distance < b->distance ? -1 : 1;
    }
    if (a->shared != b->shared) {
        return a->shared > b->shared ? -1 : 1;
    }
    return a->index < b->index ? -1 : 1;
}

dl_strs dl_nearest(dl_arena *arena, const char *text, const dl_strs *candidates, size_t most)
{
    DL_SCRATCH(scratch);
    const char *wanted = dl_lower(scratch, text);
    DL_VEC(ranked) ranks = {0};
    for (size_t i = 0; i < candidates->len; i++) {
        const char *candidate = dl_lower(scratch, candidates->items[i]);
        size_t shared = 0;
        while (wanted[shared] && wanted[shared] == candidate[shared]) {
            shared++;
        }
        /* A candidate that starts with the typed text counts as an exact match. */
        size_t distance = shared > 0 && !wanted[shared] ? 0 : edit_distance(wanted, candidate);
        DL_PUSH(scratch, &ranks, (ranked){distance, shared, i});
    }
    DL_SORT(&ranks, by_rank);
    dl_strs nearest = {0};
    for (size_t i = 0; i < ranks.len && nearest.len < most; i++) {
        dl_strs_add(arena, &nearest, candidates->items[ranks.items[i].index]);
    }
    return nearest;
}
