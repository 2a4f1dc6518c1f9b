/* Small allocations are cut from chunks, since musl's malloc is slow. Large allocations and growing
 * arrays each get their own malloc, kept on a list, so that they can be resized. */
#include "dlenv/base.h"

/* Use no chunks under AddressSanitizer, which checks only the bounds of whole mallocs. */
#ifdef __SANITIZE_ADDRESS__
#define SMALL 0
#elif defined(__has_feature)
#define SMALL (__has_feature(address_sanitizer) ? 0 : 256)
#else
#define SMALL 256
#endif
#define FIRST_CHUNK 512
#define SECOND_CHUNK 4096
#define LARGEST_CHUNK 65536

typedef struct block {
    _Alignas(max_align_t) struct block *previous;
    struct block *next;
} block;

typedef struct deferred {
    struct deferred *older;
    void (*release)(void *);
    void *resource;
} deferred;

struct dl_arena {
    block ring;
    deferred *newest;
    char *spare;
    size_t spare_size, next_chunk;
    _Alignas(max_align_t) char first_chunk[FIRST_CHUNK];
};

_Static_assert(sizeof(dl_arena) <= sizeof(dl_arena_room), "an arena must fit its room");

void *dl_allocated(void *memory)
{
    if (!memory) {
        fputs("error: dlenv ran out of memory\n", stderr);
        abort();
    }
    return memory;
}

static size_t block_size(size_t count, size_t size)
{
    if (size != 0 && count > (SIZE_MAX - sizeof(block)) / size) {
        abort();
    }
    return sizeof(block) + count * size;
}

dl_arena *dl_arena_start(dl_arena_room *room)
{
    dl_arena *arena = (dl_arena *)room;
    arena->ring.previous = arena->ring.next = &arena->ring;
    arena->newest = NULL;
    arena->spare = arena->first_chunk;
    arena->spare_size = FIRST_CHUNK;
    arena->next_chunk = SECOND_CHUNK;
    return arena;
}

dl_arena *dl_arena_new(void)
{
    return dl_arena_start(dl_allocated(malloc(sizeof(dl_arena_room))));
}

static void release_all(dl_arena *arena)
{
    while (arena->newest) {
        deferred *call = arena->newest;
        arena->newest = call->older;
        call->release(call->resource);
    }
    for (block *each = arena->ring.next, *next = NULL; each != &arena->ring; each = next) {
        next = each->next;
        free(each);
    }
}

void dl_arena_free(dl_arena *arena)
{
    if (arena) {
        release_all(arena);
        free(arena);
    }
}

void dl_arena_cleanup(dl_arena **arena)
{
    release_all(*arena);
}

void dl_defer(dl_arena *arena, void (*release)(void *), void *resource)
{
    deferred *call = DL_NEW(arena, deferred);
    *call = (deferred){arena->newest, release, resource};
    arena->newest = call;
}

static void *link_block(block *added)
{
    added->previous->next = added;
    added->next->previous = added;
    return added + 1;
}

static void *add_block(dl_arena *arena, size_t count, size_t size)
{
    block *added = dl_allocated(calloc(1, block_size(count, size)));
    *added = (block){&arena->ring, arena->ring.next};
    return link_block(added);
}

void *dl_alloc(dl_arena *arena, size_t count, size_t size)
{
    size_t bytes = block_size(count, size) - sizeof(block);
    if (bytes == 0 || bytes > SMALL) {
        return add_block(arena, count, size);
    }
    bytes = (bytes + sizeof(block) - 1) / sizeof(block) * sizeof(block); /* keeps the alignment */
    if (bytes > arena->spare_size) {
        arena->spare = add_block(arena, arena->next_chunk, 1);
        arena->spare_size = arena->next_chunk;
        arena->next_chunk = DL_MIN(arena->next_chunk * 2, LARGEST_CHUNK);
    }
    arena->spare_size -= bytes;
    return memset(arena->spare + arena->spare_size, 0, bytes);
}

void *dl_grow(dl_arena *arena, void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity) {
        return items;
    }
    *capacity = DL_MAX(needed, *capacity + *capacity / 2 + 4);
    if (!items) {
        return add_block(arena, *capacity, size);
    }
    return link_block(dl_allocated(realloc((block *)items - 1, block_size(*capacity, size))));
}
