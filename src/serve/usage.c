/* The least often used file goes first, with dynamic ageing as in Squid's LFUDA: a request ranks a
 * file at its count plus the rank of the last one evicted, so old favourites do not stay for ever.
 */
#include "usage.h"

#define DOCUMENT "served usage"
#define RETRY_MS 2000

typedef struct {
    const char *sha256;
    uint64_t requests, rank, turn;
    uint64_t spared_until;
    bool pinned;
} tally;

struct usage {
    inventory *all;
    dl_mutex *mutex; /* guards the next five */
    dl_arena *own;
    dl_map by_digest;
    DL_VEC(tally *) tallies;
    uint64_t age, turn;
    uint64_t saved_turn;
    uint64_t tried_at, tried_bytes;
    bool warned;
};

static tally *tally_of(usage *counts, const char *sha256)
{
    tally *found = dl_map_get(&counts->by_digest, sha256);
    if (!found) {
        found = DL_NEW(counts->own, tally);
        found->sha256 = dl_strdup(counts->own, sha256);
        dl_map_put(counts->own, &counts->by_digest, found->sha256, found);
        DL_PUSH(counts->own, &counts->tallies, found);
    }
    return found;
}

static void free_arena(void *arena)
{
    dl_arena_free(arena);
}

usage *usage_open(dl_arena *arena, inventory *all)
{
    DL_SCRATCH(scratch);
    usage *counts = DL_NEW(arena, usage);
    *counts = (usage){.all = all, .mutex = dl_mutex_new(arena), .own = dl_arena_new()};
    dl_defer(arena, free_arena, counts->own);
    dl_document saved = {.body = ""};
    dl_store_get_document(scratch, all->store, DOCUMENT, &saved);
    dl_json_u64(saved.about, "age", &counts->age);
    dl_json_u64(saved.about, "turn", &counts->turn);
    counts->saved_turn = counts->turn;
    dl_strs words = dl_fields(scratch, saved.body, " \n");
    for (size_t i = 0; i + 4 <= words.len; i += 4) {
        if (inventory_blob(scratch, all, words.items[i])) {
            tally *each = tally_of(counts, words.items[i]);
            dl_parse_u64(words.items[i + 1], &each->requests);
            dl_parse_u64(words.items[i + 2], &each->rank);
            dl_parse_u64(words.items[i + 3], &each->turn);
        }
    }
    return counts;
}

void usage_save(usage *counts)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    cJSON *about = dl_json_new(scratch);
    dl_mutex_lock(counts->mutex);
    for (size_t i = 0; counts->turn != counts->saved_turn && i < counts->tallies.len; i++) {
        const tally *each = counts->tallies.items[i];
        dl_buf_printf(&text, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", each->sha256,
                      each->requests, each->rank, each->turn);
    }
    dl_json_add_u64(about, "age", counts->age);
    dl_json_add_u64(about, "turn", counts->saved_turn = counts->turn);
    dl_mutex_unlock(counts->mutex);
    if (text.len > 0) {
        dl_store_put_document(counts->all->store, DOCUMENT,
                              &(dl_document){about, text.data, text.len});
    }
}

void usage_count(usage *counts, const char *sha256)
{
    dl_mutex_lock(counts->mutex);
    tally *each = tally_of(counts, sha256);
    each->rank = counts->age + ++each->requests;
    each->turn = ++counts->turn;
    dl_mutex_unlock(counts->mutex);
}

uint64_t usage_requests(usage *counts, const char *sha256)
{
    dl_mutex_lock(counts->mutex);
    const tally *each = dl_map_get(&counts->by_digest, sha256);
    uint64_t requests = each ? each->requests : 0;
    dl_mutex_unlock(counts->mutex);
    return requests;
}

void usage_spare(usage *counts, const char *sha256, uint64_t grace_ms, bool pinned)
{
    dl_mutex_lock(counts->mutex);
    tally *each = tally_of(counts, sha256);
    each->spared_until = dl_clock_ms() + grace_ms;
    each->pinned = pinned;
    dl_mutex_unlock(counts->mutex);
}

typedef struct {
    tally tally;
    uint64_t size;
    bool spared;
} candidate;

typedef struct {
    dl_arena *arena;
    usage *counts;
    const dl_strs *sources; /* as in an eviction */
    dl_map kept;
    DL_VEC(candidate) candidates;
} survey;

static void consider(void *user, const table_row *row)
{
    survey *found = user;
    if (!row->blob || row->file.imported || dl_map_get(&found->kept, row->file.sha256)) {
        return;
    }
    if (found->sources && !dl_strs_has(found->sources, row->file.source)) {
        return;
    }
    dl_mutex_lock(found->counts->mutex);
    candidate each = {*tally_of(found->counts, row->file.sha256), row->file.size, false};
    dl_mutex_unlock(found->counts->mutex);
    each.spared = dl_clock_ms() < each.tally.spared_until;
    if (!each.spared || !each.tally.pinned) {
        DL_PUSH(found->arena, &found->candidates, each);
    }
}

static int least_used_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->spared != b->spared) {
        return a->spared ? 1 : -1;
    }
    if (a->tally.rank != b->tally.rank) {
        return a->tally.rank < b->tally.rank ? -1 : 1;
    }
    return (a->tally.turn > b->tally.turn) - (a->tally.turn < b->tally.turn);
}

static dl_status take_survey(survey *found, dl_error *err)
{
    dl_items items;
    DL_TRY(dl_store_items(found->arena, found->counts->all->store, &items, err));
    DL_EACH (item, &items) {
        if (item->sha256 && (item->kept || item->adopted)) {
            dl_map_put(found->arena, &found->kept, item->sha256, item);
        }
    }
    inventory_each(found->counts->all, consider, found);
    DL_SORT(&found->candidates, least_used_first);
    return DL_OK;
}

static void forget(usage *counts, const char *sha256)
{
    dl_mutex_lock(counts->mutex);
    tally *each = tally_of(counts, sha256);
    counts->age = DL_MAX(counts->age, each->rank);
    each->requests = each->rank = 0;
    dl_mutex_unlock(counts->mutex);
}

/* Removes the victims, and adds what was freed to the job's totals. */
static dl_status remove_victims(usage *counts, const dl_map *victims, eviction *job, dl_error *err)
{
    DL_SCRATCH(scratch);
    inventory *all = counts->all;
    dl_items freed = {0};
    if (victims->len == 0) {
        return DL_OK;
    }
    DL_TRY(dl_store_gc(scratch, all->store, &(dl_gc_options){.only = victims}, &freed, err));
    DL_EACH (item, &freed) {
        job->bytes += item->size;
        if (item->kind == DL_ITEM_BLOB) {
            dl_detail(&all->context->events, "evicted %s", dl_or(item->label.file, item->sha256));
            forget(counts, item->sha256);
            job->files++;
        }
    }
    return inventory_scan(all, true, err);
}

dl_status usage_evict(usage *counts, uint64_t limit, uint64_t *evicted, dl_error *err)
{
    DL_SCRATCH(scratch);
    inventory *all = counts->all;
    uint64_t bytes = inventory_bytes(all);
    if (bytes <= limit ||
        (bytes == counts->tried_bytes && dl_clock_ms() - counts->tried_at < RETRY_MS)) {
        return DL_OK;
    }
    counts->tried_at = dl_clock_ms();
    counts->tried_bytes = bytes;
    survey found = {.arena = scratch, .counts = counts};
    dl_map victims = {0};
    DL_TRY(take_survey(&found, err));
    for (size_t i = 0; bytes > limit && i < found.candidates.len; i++) {
        const candidate *each = &found.candidates.items[i];
        dl_map_put(scratch, &victims, each->tally.sha256, each);
        bytes -= DL_MIN(bytes, each->size);
    }
    if (bytes > limit && !counts->warned) {
        dl_warn(&all->context->events,
                "the store stays over --max-size: stacks, kept locks and imports need %s",
                dl_format_size(scratch, bytes));
    }
    counts->warned = bytes > limit;
    eviction gone = {0};
    dl_status status = remove_victims(counts, &victims, &gone, err);
    *evicted = gone.files;
    return status;
}

/* Removes abandoned partial downloads. Those in progress are held, so they stay. */
static dl_status remove_partials(usage *counts, eviction *job, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_items items = {0};
    dl_map victims = {0};
    DL_TRY(dl_store_items(scratch, counts->all->store, &items, err));
    DL_EACH (item, &items) {
        if (item->kind == DL_ITEM_PARTIAL && item->sha256 &&
            !inventory_blob(scratch, counts->all, item->sha256)) {
            dl_map_put(scratch, &victims, item->sha256, item);
        }
    }
    return remove_victims(counts, &victims, job, err);
}

dl_status usage_free(usage *counts, eviction *job, dl_error *err)
{
    DL_SCRATCH(scratch);
    survey found = {.arena = scratch, .counts = counts, .sources = job->sources};
    DL_TRY(remove_partials(counts, job, err));
    DL_TRY(take_survey(&found, err));
    uint64_t possible = job->bytes;
    DL_EACH (each, &found.candidates) {
        possible += each->size;
    }
    if (possible < job->needed) {
        return DL_OK;
    }
    /* A file that some process holds stays, so it may take several rounds. */
    for (size_t next = 0; job->bytes < job->wanted && next < found.candidates.len;) {
        dl_map victims = {0};
        for (uint64_t bytes = job->bytes; bytes < job->wanted && next < found.candidates.len;) {
            const candidate *each = &found.candidates.items[next++];
            dl_map_put(scratch, &victims, each->tally.sha256, each);
            bytes += each->size;
        }
        DL_TRY(remove_victims(counts, &victims, job, err));
    }
    return DL_OK;
}
