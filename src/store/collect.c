/* Freeing items: by rule for `cache gc` and a server's eviction, by name for `cache remove`. */
#include "layout.h"

#define TRASH_STEM "item"
#define SHORTEST_DIGEST 8

typedef struct {
    dl_arena *arena; /* the caller's; the items are allocated in it */
    dl_arena *locks;
    dl_store *store;
    dl_items items;
    dl_map held;
} collection;

bool dl_store_gc_frees(const dl_item *item, const dl_gc_options *options)
{
    if (item->published) {
        return false;
    }
    if (options->only) {
        return item->sha256 && item->kind != DL_ITEM_DAMAGED && !item->kept && !item->adopted &&
               dl_map_get(options->only, item->sha256);
    }
    if (item->only_copy) {
        return false;
    }
    return options->all || (!item->kept && item->kind != DL_ITEM_DOCUMENTS);
}

static bool is_held(const collection *run, const dl_item *item)
{
    DL_SCRATCH(scratch);
    if (item->kind == DL_ITEM_BUNDLE) {
        return dl_map_get(&run->held, store_bundle_key(scratch, item->label.file)) != NULL;
    }
    return item->sha256 && item->kind != DL_ITEM_DAMAGED && dl_map_get(&run->held, item->sha256);
}

/* Lists the items, which is slow, and then takes the guard for as long as `guard` lives. */
static dl_status begin(collection *run, dl_arena *guard, dl_error *err)
{
    dl_store *store = run->store;
    store_needs needs;
    DL_TRY(dl_make_dirs(store_path(run->locks, store, "store", NULL), err));
    DL_TRY(dl_hold_lock(run->locks, store_path(run->locks, store, "store", "collector"),
                        DL_LOCK_EXCLUSIVE, &store->context->events, "another `cache gc`", err));
    DL_TRY(dl_store_items(run->arena, store, &run->items, err));
    DL_TRY(store_guard(guard, store, err));
    /* Read the holds before the kept locks. A process keeps its lock before it releases its holds,
     * so its files are seen in one or the other. */
    DL_TRY(store_read_holds(run->arena, store, &run->held, err));
    DL_TRY(store_read_needs(run->arena, store, &needs, err));
    DL_EACH (item, &run->items) {
        store_mark_needed(&needs, item);
    }
    return DL_OK;
}

/* Only renames the item, so that the guard is released soon; the trash is emptied afterwards. */
static dl_status move_to_trash(dl_store *store, const dl_item *item, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *trash = store_path(scratch, store, STORE_TRASH, TRASH_STEM);
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, trash), err));
    DL_TRY(dl_rename(item->path, dl_temp_name(scratch, trash), err));
    if (item->kind == DL_ITEM_PARTIAL) {
        return dl_remove(dl_format(scratch, "%s" STORE_RECORD_SUFFIX, item->path), err);
    }
    if (item->kind == DL_ITEM_BUNDLE) {
        return dl_remove(store_path(scratch, store, STORE_LABELS, item->label.file), err);
    }
    if (dl_exists(store_path(scratch, store, STORE_BLOBS, item->sha256)) ||
        dl_exists(store_path(scratch, store, STORE_DAMAGED, item->sha256))) {
        return DL_OK;
    }
    return dl_remove(store_path(scratch, store, STORE_LABELS, item->sha256), err);
}

static dl_status trash_all(dl_store *store, const dl_items *items, dl_error *err)
{
    DL_EACH (item, items) {
        if (item->kind != DL_ITEM_DOCUMENTS) {
            DL_TRY(move_to_trash(store, item, err));
        }
    }
    return DL_OK;
}

static dl_status empty_trash(const dl_store *store, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs names = {0};
    DL_TRY(store_names(scratch, store, STORE_TRASH, &names, err));
    DL_EACH (name, &names) {
        if (dl_starts(*name, TRASH_STEM ".tmp-")) {
            DL_TRY(dl_remove_tree(store_path(scratch, store, STORE_TRASH, *name), err));
        }
    }
    return DL_OK;
}

static dl_status sweep(collection *run, const dl_gc_options *options, dl_items *freed,
                       dl_error *err)
{
    DL_SCRATCH(guard);
    DL_TRY(begin(run, guard, err));
    DL_EACH (item, &run->items) {
        if (item->kind == DL_ITEM_BLOB && dl_store_gc_frees(item, options)) {
            /* It may have been imported since the listing. */
            store_describe(run->arena, run->store, item);
        }
        if (dl_store_gc_frees(item, options) && !is_held(run, item) &&
            dl_stat_link(item->path).kind != DL_ABSENT) {
            DL_PUSH(run->arena, freed, *item);
        }
    }
    if (options->dry_run) {
        return DL_OK;
    }
    return trash_all(run->store, freed, err);
}

dl_status dl_store_gc(dl_arena *arena, dl_store *store, const dl_gc_options *options,
                      dl_items *freed, dl_error *err)
{
    DL_SCRATCH(locks);
    collection run = {.arena = arena, .locks = locks, .store = store};
    *freed = (dl_items){0};
    if (!dl_exists(store->context->home)) {
        return DL_OK;
    }
    DL_TRY(sweep(&run, options, freed, err));
    if (options->all && !options->dry_run) {
        DL_TRY(store_remove_documents(store, err));
    }
    return empty_trash(store, err);
}

static bool is_pattern(const char *name)
{
    return strpbrk(name, "*?") != NULL;
}

static bool answers_to(const dl_item *item, const char *name)
{
    DL_SCRATCH(scratch);
    const char *wanted = dl_lower(scratch, dl_path_name(name));
    const char *file = dl_lower(scratch, dl_or(item->label.file, ""));
    if (item->kind == DL_ITEM_DOCUMENTS || !*wanted) {
        return false;
    }
    if (is_pattern(name)) {
        return !item->kept && dl_glob(wanted, file);
    }
    if (item->sha256 && strlen(wanted) >= SHORTEST_DIGEST && dl_starts(item->sha256, wanted)) {
        return true;
    }
    return dl_eq(file, wanted);
}

/* Adds the items that `name` matches to `chosen`. Unless it is a pattern it must match only one
 * digest, so that removing one build of a wheel never removes another. */
static dl_status choose(const collection *run, const char *name, dl_map *chosen, dl_error *err)
{
    const dl_item *first = NULL;
    DL_EACH (item, &run->items) {
        if (!answers_to(item, name)) {
            continue;
        }
        if (first && !is_pattern(name) && !dl_eq(first->sha256, item->sha256)) {
            dl_error_set(err, DL_EUSAGE, "the store has several files named %s", name);
            return dl_hint(err, "name one by its SHA-256, which `dlenv cache list` shows");
        }
        if (item->published) {
            dl_error_set(err, DL_EUSAGE, "%s is part of the published stack %s", name,
                         item->published);
            return dl_hint(err, "withdraw that stack first: send the server DELETE /names/%s",
                           item->published);
        }
        if (is_held(run, item)) {
            dl_error_set(err, DL_EFAIL, "another dlenv is using %s", item->path);
            return dl_hint(err, "run the command again when that one has ended");
        }
        first = item;
        dl_map_put(run->arena, chosen, item->path, item);
    }
    if (!first && !is_pattern(name)) {
        dl_error_set(err, DL_EUSAGE, "the store has nothing named %s", name);
        return dl_hint(err, "`dlenv cache list` shows the names and digests");
    }
    return DL_OK;
}

static dl_status take_named(collection *run, const dl_strs *names, bool dry_run, dl_items *freed,
                            dl_error *err)
{
    DL_SCRATCH(guard);
    dl_map chosen = {0};
    if (dl_exists(run->store->context->home)) {
        DL_TRY(begin(run, guard, err));
    }
    DL_EACH (name, names) {
        DL_TRY(choose(run, *name, &chosen, err));
    }
    DL_EACH (item, &run->items) {
        if (dl_map_get(&chosen, item->path) && dl_stat_link(item->path).kind != DL_ABSENT) {
            DL_PUSH(run->arena, freed, *item);
        }
    }
    if (dry_run) {
        return DL_OK;
    }
    return trash_all(run->store, freed, err);
}

dl_status dl_store_remove(dl_arena *arena, dl_store *store, const dl_strs *names, bool dry_run,
                          dl_items *freed, dl_error *err)
{
    DL_SCRATCH(locks);
    collection run = {.arena = arena, .locks = locks, .store = store};
    *freed = (dl_items){0};
    DL_TRY(take_named(&run, names, dry_run, freed, err));
    return empty_trash(store, err);
}
