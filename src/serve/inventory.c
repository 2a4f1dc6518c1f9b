#include "inventory.h"

#include <time.h>

#define QUICK_SCAN_MS 20
#define LOOK_EVERY_MS 100
/* How long a request waits for a list of stacks. After that, requests use the known stacks until
 * the remote answers again. */
#define LIST_PATIENCE_MS 5000

static table *table_new(void)
{
    dl_arena *arena = dl_arena_new();
    table *made = DL_NEW(arena, table);
    made->arena = arena;
    return made;
}

static table_row *table_add(table *into, const dl_artifact *artifact)
{
    DL_SCRATCH(scratch);
    dl_arena *arena = into->arena;
    listed_file file = listing_of(scratch, artifact);
    table_row *row = DL_NEW(arena, table_row);
    row->file = listing_copy(arena, &file);
    row->conda = artifact->conda ? &artifact->conda->record : NULL;
    DL_PUSH(arena, &into->rows, row);
    into->bytes += dl_map_get(&into->by_digest, file.sha256) ? 0 : file.size;
    dl_map_put(arena, &into->by_digest, row->file.sha256, row);
    dl_map_put(arena, &into->by_address, row->file.address, row);
    if (dl_ends(file.name, ".whl") && !dl_file_name_fault(file.name)) {
        row->project = dl_strdup(arena, listing_project(scratch, file.name));
    }
    if (row->project) {
        table_rows *wheels = dl_map_get(&into->by_project, row->project);
        if (!wheels) {
            wheels = DL_NEW(arena, table_rows);
        }
        DL_PUSH(arena, wheels, row);
        dl_map_put(arena, &into->by_project, row->project, wheels);
    }
    return row;
}

static void add_blob(table *into, const dl_blob *blob, const dl_label *label)
{
    table_row *row = table_add(into, &(dl_artifact){.file = label->file,
                                                    .source = label->source,
                                                    .path = label->path,
                                                    .sha256 = blob->sha256,
                                                    .size = blob->size});
    row->blob = dl_strdup(into->arena, blob->path);
    row->file.imported = label->imported;
    row->is_withheld = label->restricted;
}

static void replace(inventory *all, table **slot, table *next)
{
    dl_mutex_lock(all->mutex);
    table *old = *slot;
    *slot = next;
    dl_mutex_unlock(all->mutex);
    dl_arena_free(old->arena);
}

static dl_status scan(inventory *all, bool now, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_items items = {0};
    int64_t stamp = dl_store_stamp(all->store);
    uint64_t began = dl_clock_ms();
    if (stamp == all->stamp || (!now && began < all->next_scan_at)) {
        return DL_OK;
    }
    /* Do not trust a recent stamp: another change in the same clock tick would not alter it. */
    bool settled = stamp / 1000000000 + 2 < (int64_t)time(NULL);
    DL_TRY(dl_store_items(scratch, all->store, &items, err));
    table *next = table_new();
    DL_EACH (item, &items) {
        if (item->kind == DL_ITEM_BLOB && item->sha256) {
            add_blob(next, &(dl_blob){item->path, item->sha256, item->size}, &item->label);
        }
    }
    replace(all, &all->stored, next);
    uint64_t took = dl_clock_ms() - began;
    all->stamp = settled ? stamp : -1;
    all->next_scan_at = took < QUICK_SCAN_MS ? 0 : began + 10 * took;
    return DL_OK;
}

dl_status inventory_scan(inventory *all, bool now, dl_error *err)
{
    dl_mutex_lock(all->scanning);
    dl_status status = scan(all, now, err);
    dl_mutex_unlock(all->scanning);
    return status;
}

void inventory_add(inventory *all, const dl_blob *blob, const dl_label *label)
{
    dl_mutex_lock(all->scanning);
    dl_mutex_lock(all->mutex);
    if (!dl_map_get(&all->stored->by_digest, blob->sha256)) {
        add_blob(all->stored, blob, label);
    }
    dl_mutex_unlock(all->mutex);
    dl_mutex_unlock(all->scanning);
}

static const stack *find_stack(const table *in, const char *name)
{
    DL_EACH (each, &in->stacks) {
        if (dl_eq(each->name, name)) {
            return each;
        }
    }
    return NULL;
}

static dl_status read_stack(dl_arena *arena, const inventory *all, stack *next, dl_error *err)
{
    const stack *old = find_stack(all->published, next->name);
    if (old && dl_eq(old->version, next->version)) {
        next->digest = dl_strdup(arena, old->digest);
        next->text = dl_strdup(arena, old->text);
    } else {
        DL_TRY(dl_remote_get_name(arena, all->lock_remote, next->name, &next->digest, err));
        if (next->digest) {
            DL_TRY(dl_remote_get_lock(arena, all->lock_remote, next->digest, &next->text, err));
        }
    }
    if (!next->text) {
        return DL_OK;
    }
    return dl_lock_parse(arena, next->text, "its lock", &next->lock, err);
}

static bool is_unchanged(const table *published, const dl_remote_names *names)
{
    bool same = published->stacks.len == names->len;
    for (size_t i = 0; same && i < names->len; i++) {
        same = dl_eq(published->stacks.items[i].name, names->items[i].name) &&
               dl_eq(published->stacks.items[i].version, names->items[i].version);
    }
    return same;
}

static dl_status list(inventory *all, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_remote_names names;
    DL_TRY(dl_remote_list(scratch, all->lock_remote, &names, err));
    if (is_unchanged(all->published, &names)) {
        return DL_OK;
    }
    table *next = table_new();
    DL_EACH (name, &names) {
        stack each = {.name = dl_strdup(next->arena, name->name),
                      .version = dl_strdup(next->arena, name->version)};
        dl_status status = read_stack(next->arena, all, &each, err);
        if (status == DL_ENETWORK || dl_interrupted()) {
            dl_arena_free(next->arena);
            return status;
        }
        if (status != DL_OK) {
            dl_warn(&all->context->events, "leaving out the stack %s: %s", each.name, err->message);
            each = (stack){.name = each.name, .version = each.version};
        }
        each.sets = dl_lock_file_sets(next->arena, &each.lock);
        DL_PUSH(next->arena, &next->stacks, each);
        DL_EACH (artifact, &each.lock.artifacts) {
            table_add(next, artifact);
        }
    }
    replace(all, &all->published, next);
    return DL_OK;
}

dl_status inventory_list(inventory *all, dl_error *err)
{
    dl_mutex_lock(all->listing);
    dl_status status = list(all, err);
    dl_mutex_unlock(all->listing);
    return status;
}

dl_status inventory_follow(inventory *all, uint32_t wait_ms, dl_error *err)
{
    uint64_t until = dl_clock_ms() + wait_ms;
    dl_mutex_lock(all->mutex);
    while (!all->wanted && dl_clock_ms() < until && !dl_interrupted()) {
        dl_cond_wait_for(all->turned, all->mutex, LOOK_EVERY_MS);
    }
    all->wanted = false;
    all->begun++;
    dl_mutex_unlock(all->mutex);
    dl_status status = dl_interrupted() ? DL_OK : inventory_list(all, err);
    dl_mutex_lock(all->mutex);
    all->ended++;
    all->failing = status != DL_OK;
    dl_cond_broadcast(all->turned);
    dl_mutex_unlock(all->mutex);
    return status;
}

void inventory_catch_up(inventory *all, bool stacks)
{
    dl_error ignored; /* the housekeeping reports it */
    inventory_scan(all, false, &ignored);
    uint64_t until = dl_clock_ms() + LIST_PATIENCE_MS;
    dl_mutex_lock(all->mutex);
    uint64_t next = all->begun + 1;
    if (stacks && !all->failing) {
        all->wanted = true;
        dl_cond_broadcast(all->turned);
    }
    while (stacks && !all->failing && all->ended < next && !dl_interrupted()) {
        dl_cond_wait_for(all->turned, all->mutex, LOOK_EVERY_MS);
        all->failing |= all->ended < next && dl_clock_ms() >= until;
    }
    dl_mutex_unlock(all->mutex);
}

static void close_inventory(void *resource)
{
    inventory *all = resource;
    dl_arena_free(all->stored->arena);
    dl_arena_free(all->published->arena);
}

dl_status inventory_open(dl_arena *arena, const dl_context *context, dl_remote *lock_remote,
                         inventory **opened, dl_error *err)
{
    inventory *all = *opened = DL_NEW(arena, inventory);
    *all = (inventory){.context = context,
                       .store = dl_store_open(arena, context),
                       .lock_remote = lock_remote,
                       .mutex = dl_mutex_new(arena),
                       .stored = table_new(),
                       .published = table_new(),
                       .scanning = dl_mutex_new(arena),
                       .stamp = -1,
                       .turned = dl_cond_new(arena),
                       .listing = dl_mutex_new(arena)};
    dl_defer(arena, close_inventory, all);
    DL_TRY(inventory_scan(all, true, err));
    return inventory_list(all, err);
}

uint64_t inventory_bytes(inventory *all)
{
    dl_mutex_lock(all->mutex);
    uint64_t bytes = all->stored->bytes;
    dl_mutex_unlock(all->mutex);
    return bytes;
}

const char *inventory_blob(dl_arena *arena, inventory *all, const char *sha256)
{
    dl_mutex_lock(all->mutex);
    const table_row *row = dl_map_get(&all->stored->by_digest, sha256);
    const char *path = row ? dl_strdup(arena, row->blob) : NULL;
    dl_mutex_unlock(all->mutex);
    return path;
}

static bool copy_and_unlock(dl_arena *arena, inventory *all, const table_row *row,
                            listed_file *file)
{
    if (row) {
        *file = listing_copy(arena, &row->file);
    }
    dl_mutex_unlock(all->mutex);
    return row != NULL;
}

bool inventory_by_digest(dl_arena *arena, inventory *all, const char *sha256, listed_file *file)
{
    dl_mutex_lock(all->mutex);
    const table_row *row = dl_map_get(&all->published->by_digest, sha256);
    return copy_and_unlock(arena, all, row ? row : dl_map_get(&all->stored->by_digest, sha256),
                           file);
}

bool inventory_by_address(dl_arena *arena, inventory *all, bool published, const char *address,
                          listed_file *file)
{
    dl_mutex_lock(all->mutex);
    const table *in = published ? all->published : all->stored;
    return copy_and_unlock(arena, all, dl_map_get(&in->by_address, address), file);
}

/* Asks the store itself, since the table may not have the file yet. */
bool inventory_withholds(inventory *all, const char *sha256)
{
    dl_mutex_lock(all->mutex);
    bool is_published = dl_map_get(&all->published->by_digest, sha256) != NULL;
    dl_mutex_unlock(all->mutex);
    return !is_published && dl_store_is_restricted(all->store, sha256);
}

listed_files inventory_wheels(dl_arena *arena, inventory *all, const char *project)
{
    listed_files files = {0};
    dl_mutex_lock(all->mutex);
    const table *tables[] = {all->published, all->stored};
    for (size_t i = 0; i < DL_COUNT(tables); i++) {
        const table_rows *rows = dl_map_get(&tables[i]->by_project, project);
        for (size_t j = 0; rows && j < rows->len; j++) {
            DL_PUSH(arena, &files, listing_copy(arena, &rows->items[j]->file));
        }
    }
    dl_mutex_unlock(all->mutex);
    return files;
}

const char *inventory_stack(dl_arena *arena, inventory *all, const char *name)
{
    dl_mutex_lock(all->mutex);
    const stack *found = find_stack(all->published, name);
    const char *text = found ? dl_strdup(arena, found->text) : NULL;
    dl_mutex_unlock(all->mutex);
    return text;
}

void inventory_each(inventory *all, void (*visit)(void *user, const table_row *row), void *user)
{
    dl_mutex_lock(all->mutex);
    DL_EACH (row, &all->published->rows) {
        visit(user, *row);
    }
    DL_EACH (row, &all->stored->rows) {
        visit(user, *row);
    }
    dl_mutex_unlock(all->mutex);
}
