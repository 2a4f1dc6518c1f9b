#include "absences.h"

#define DOCUMENT "served absences"
#define MOST_ABSENCES 16384

typedef struct {
    uint64_t key; /* the start of the key's SHA-256 */
    uint64_t time;
} absence;

struct absences {
    dl_store *store;
    dl_mutex *mutex; /* guards the rest */
    absence ring[MOST_ABSENCES];
    uint64_t added; /* total ever added; once the ring is full, the oldest is replaced */
    bool changed;
};

static uint64_t shorten(const char *key)
{
    DL_SCRATCH(scratch);
    return strtoull(dl_strndup(scratch, dl_sha256_of(scratch, key, strlen(key)), 16), NULL, 16);
}

static absence *find(absences *all, uint64_t key)
{
    for (size_t i = 0; i < DL_MIN(all->added, MOST_ABSENCES); i++) {
        if (all->ring[i].key == key) {
            return &all->ring[i];
        }
    }
    return NULL;
}

absences *absences_open(dl_arena *arena, dl_store *store)
{
    DL_SCRATCH(scratch);
    absences *all = DL_NEW(arena, absences);
    all->store = store;
    all->mutex = dl_mutex_new(arena);
    dl_document saved = {.body = ""};
    dl_store_get_document(scratch, store, DOCUMENT, &saved);
    dl_strs words = dl_fields(scratch, saved.body, " \n");
    for (size_t i = 0; i + 2 <= words.len; i += 2) {
        absence each;
        if (dl_parse_u64(words.items[i], &each.key) &&
            dl_parse_u64(words.items[i + 1], &each.time)) {
            all->ring[all->added++ % MOST_ABSENCES] = each;
        }
    }
    return all;
}

void absences_save(absences *all)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    dl_mutex_lock(all->mutex);
    uint64_t oldest = all->added - DL_MIN(all->added, MOST_ABSENCES);
    for (uint64_t i = oldest; all->changed && i < all->added; i++) {
        const absence *each = &all->ring[i % MOST_ABSENCES];
        dl_buf_printf(&text, "%" PRIu64 " %" PRIu64 "\n", each->key, each->time);
    }
    all->changed = false;
    dl_mutex_unlock(all->mutex);
    if (text.len > 0) {
        dl_store_put_document(all->store, DOCUMENT,
                              &(dl_document){dl_json_new(scratch), text.data, text.len});
    }
}

void absences_note(absences *all, const char *key, uint64_t time)
{
    absence noted = {shorten(key), time};
    dl_mutex_lock(all->mutex);
    absence *slot = find(all, noted.key);
    if (!slot) {
        slot = &all->ring[all->added++ % MOST_ABSENCES];
    }
    *slot = noted;
    all->changed = true;
    dl_mutex_unlock(all->mutex);
}

bool absences_find(absences *all, const char *key, uint64_t *time)
{
    uint64_t wanted = shorten(key);
    dl_mutex_lock(all->mutex);
    const absence *found = find(all, wanted);
    if (found) {
        *time = found->time;
    }
    dl_mutex_unlock(all->mutex);
    return found != NULL;
}
