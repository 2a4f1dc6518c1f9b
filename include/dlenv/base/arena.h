/* Arenas own memory and other resources, and release them all at once.
 *
 * When a function takes an arena, its results live until that arena is freed. One thread uses an
 * arena at a time. Running out of memory aborts, so no allocation is checked. */
#ifndef DLENV_BASE_ARENA_H
#define DLENV_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DL_NONNULL __attribute__((returns_nonnull))
#define DL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define DL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define DL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define DL_KIB ((uint64_t)1 << 10)
#define DL_MIB ((uint64_t)1 << 20)
#define DL_GIB ((uint64_t)1 << 30)

typedef struct dl_arena dl_arena;

dl_arena *dl_arena_new(void) DL_NONNULL;
/* Runs the deferred calls, newest first, then frees the memory. Accepts NULL. */
void dl_arena_free(dl_arena *arena);
/* Registers release(resource) to be called when the arena is freed. */
void dl_defer(dl_arena *arena, void (*release)(void *), void *resource);

/* DL_SCRATCH declares an arena that is freed when its scope is left. The arena starts on the stack,
 * so a few short strings need no call to malloc. */
typedef struct {
    _Alignas(max_align_t) char bytes[576];
} dl_arena_room;
dl_arena *dl_arena_start(dl_arena_room *room) DL_NONNULL;
void dl_arena_cleanup(dl_arena **arena);
#define DL_SCRATCH(name)                                                                           \
    dl_arena_room name##_room;                                                                     \
    dl_arena *name __attribute__((cleanup(dl_arena_cleanup))) = dl_arena_start(&name##_room)

/* Returns `memory`, the result of another allocator. If it is NULL, reports that memory ran out and
 * aborts. */
void *dl_allocated(void *memory) DL_NONNULL;

/* Allocates zeroed memory. */
void *dl_alloc(dl_arena *arena, size_t count, size_t size) DL_NONNULL;
#define DL_NEW(arena, type) ((type *)dl_alloc(arena, 1, sizeof(type)))
#define DL_ARRAY(arena, type, count) ((type *)dl_alloc(arena, count, sizeof(type)))

/* Returns `items`, moved if need be, with room for `needed` elements. The new room is not zeroed.
 */
void *dl_grow(dl_arena *arena, void *items, size_t *capacity, size_t needed, size_t size)
    DL_NONNULL;

/* A growable array; initialise it to {0}. A push may move the items, which leaves any copy of the
 * struct stale. */
#define DL_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t len, cap;                                                                           \
    }
#define DL_PUSH(arena, vec, ...)                                                                   \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                           \
        (vec)->items = dl_grow(arena, (void *)(vec)->items, &(vec)->cap, (vec)->len + 1,           \
                               sizeof(pushed_)); /* NOLINT(bugprone-sizeof-expression) */          \
        (vec)->items[(vec)->len++] = pushed_;                                                      \
    } while (0)
/* Loops with `item` pointing at each element. */
#define DL_EACH(item, vec)                                                                         \
    for (__typeof__(*(vec)->items) *item = (vec)->len ? (vec)->items : NULL;                       \
         (item) && (item) < (vec)->items + (vec)->len; (item)++)
/* Compares two numbers for a sort in descending order. */
static inline int dl_larger_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

/* A stable sort, which is quick where the items are nearly in order, as lists of paths are. */
void dl_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
#define DL_SORT(vec, compare)                                                                      \
    dl_sort((void *)(vec)->items, (vec)->len, sizeof(*(vec)->items), compare) /* NOLINT */

#endif
