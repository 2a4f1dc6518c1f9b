/* A hash map from strings to pointers. It borrows its keys. Starts as {0}. */
#ifndef DLENV_BASE_MAP_H
#define DLENV_BASE_MAP_H

#include "dlenv/base/arena.h"

typedef struct {
    struct dl_map_slot *slots;
    size_t len, cap;
} dl_map;

/* Returns NULL if the key is absent. */
void *dl_map_get(const dl_map *map, const char *key);
void dl_map_put(dl_arena *arena, dl_map *map, const char *key, const void *value);

#endif
