#include "dlenv/base.h"

struct dl_map_slot {
    const char *key;
    const void *value;
    uint64_t hash; /* compared first, since keys are often long paths with a common prefix */
};

/* Hashes eight bytes at a time, and the remaining bytes with FNV-1a. */
static uint64_t hash_of(const char *key)
{
    uint64_t hash = 0xCBF29CE484222325U;
    size_t left = strlen(key);
    for (uint64_t word = 0; left >= sizeof word; left -= sizeof word, key += sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
        hash ^= hash >> 32;
    }
    for (; *key; key++) {
        hash = (hash ^ (unsigned char)*key) * 0x100000001B3U;
    }
    return hash ^ (hash >> 32);
}

static struct dl_map_slot *find(const dl_map *map, const char *key, uint64_t hash)
{
    for (size_t index = (size_t)hash;; index++) {
        struct dl_map_slot *slot = &map->slots[index & (map->cap - 1)];
        if (!slot->key || (slot->hash == hash && strcmp(slot->key, key) == 0)) {
            return slot;
        }
    }
}

void *dl_map_get(const dl_map *map, const char *key)
{
    if (map->len > 0) {
        return (void *)find(map, key, hash_of(key))->value;
    }
    return NULL;
}

void dl_map_put(dl_arena *arena, dl_map *map, const char *key, const void *value)
{
    if (map->len * 4 >= map->cap * 3) {
        dl_map old = *map;
        map->cap = DL_MAX(old.cap * 2, 16);
        map->slots = DL_ARRAY(arena, struct dl_map_slot, map->cap);
        for (size_t i = 0; i < old.cap; i++) {
            if (old.slots[i].key) {
                *find(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
            }
        }
    }
    uint64_t hash = hash_of(key);
    struct dl_map_slot *slot = find(map, key, hash);
    map->len += slot->key ? 0 : 1;
    *slot = (struct dl_map_slot){key, value, hash};
}
