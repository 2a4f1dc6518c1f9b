/* A merge sort, because musl's qsort would take a tenth of the time of a cached install. */
#include "dlenv/base.h"

typedef struct {
    size_t size;
    int (*compare)(const void *, const void *);
    char *spare; /* room for half of the items */
} sorter;

static void sort(const sorter *self, char *items, size_t count)
{
    if (count < 2) {
        return;
    }
    size_t size = self->size;
    size_t half = count / 2;
    char *right = items + half * size;
    const char *right_end = items + count * size;
    sort(self, items, half);
    sort(self, right, count - half);
    if (self->compare(right - size, right) <= 0) {
        return;
    }
    const char *left = memcpy(self->spare, items, half * size);
    const char *left_end = left + half * size;
    for (char *out = items; left < left_end; out += size) {
        if (right < right_end && self->compare(left, right) > 0) {
            memcpy(out, right, size);
            right += size;
        } else {
            memcpy(out, left, size);
            left += size;
        }
    }
}

void dl_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    DL_SCRATCH(scratch);
    sorter self = {size, compare, dl_alloc(scratch, count / 2 + 1, size)};
    sort(&self, items, count);
}
