/* Lists the items in the home. The home may also hold the user's own files, so a name that dlenv
 * would not have given is not an item, and is never removed. */
#include "layout.h"

static const struct {
    const char *name, *folder;
} kinds[] = {
    [DL_ITEM_BLOB] = {"file", STORE_BLOBS},
    [DL_ITEM_TREE] = {"unpacked", STORE_TREES},
    [DL_ITEM_PARTIAL] = {"partial", STORE_PARTIAL},
    [DL_ITEM_DAMAGED] = {"damaged", STORE_DAMAGED},
    [DL_ITEM_BUNDLE] = {"bundle", STORE_UNPACKED},
    [DL_ITEM_DOCUMENTS] = {"documents", STORE_DOCUMENTS},
};

const char *dl_item_kind_name(dl_item_kind kind)
{
    return kinds[kind].name;
}

uint64_t store_size_of(const char *path)
{
    DL_SCRATCH(scratch);
    dl_stat stat = dl_stat_link(path);
    if (stat.kind != DL_DIRECTORY) {
        return stat.size;
    }
    dl_error ignored;
    dl_tree tree = {0};
    uint64_t size = 0;
    dl_walk(scratch, path, &tree, &ignored);
    DL_EACH (entry, &tree) {
        size += entry->stat.kind == DL_REGULAR ? entry->stat.size : 0;
    }
    return size;
}

const char *store_leading_digest(dl_arena *arena, const char *name)
{
    const char *digest = dl_strndup(arena, name, strcspn(name, ".-"));
    return dl_is_sha256(digest) ? digest : NULL;
}

void store_describe(dl_arena *arena, const dl_store *store, dl_item *item)
{
    store_blob_note note = store_read_blob_note(arena, store, item->sha256);
    item->label = note.label;
    bool has_bytes = item->kind == DL_ITEM_BLOB;
    if (item->kind == DL_ITEM_DAMAGED) {
        /* A damaged file is worth keeping until there is a sound copy. */
        has_bytes = !dl_exists(store_path(arena, store, STORE_BLOBS, item->sha256));
    }
    if (!has_bytes) {
        return;
    }
    bool is_local = dl_eq(note.label.source, STORE_LOCAL_SOURCE);
    if (note.label.imported || note.origin == ORIGIN_ADOPTED) {
        item->only_copy = item->adopted = true;
    } else if (note.origin == ORIGIN_UNKNOWN) {
        item->only_copy = item->adopted = item->unnoted = true;
    } else {
        /* A blob with no name is an upload whose lock has not arrived yet. */
        item->only_copy = is_local || !note.label.file;
    }
}

static bool is_item(dl_item_kind kind, const char *name, const char *path)
{
    if (kind == DL_ITEM_TREE) {
        return dl_stat_link(path).kind == DL_DIRECTORY;
    }
    return kind == DL_ITEM_PARTIAL || dl_is_sha256(name);
}

dl_status store_list(dl_arena *arena, const dl_store *store, dl_item_kind kind, dl_items *items,
                     dl_error *err)
{
    dl_strs names = {0};
    DL_TRY(store_names(arena, store, kinds[kind].folder, &names, err));
    DL_EACH (name, &names) {
        dl_item item = {.kind = kind,
                        .path = store_path(arena, store, kinds[kind].folder, *name),
                        .sha256 = store_leading_digest(arena, *name)};
        if (!item.sha256 || !is_item(kind, *name, item.path)) {
            continue;
        }
        /* A partial file's record is listed separately only if a kill has orphaned it. */
        if (kind == DL_ITEM_PARTIAL && dl_ends(*name, STORE_RECORD_SUFFIX) &&
            dl_exists(store_path(arena, store, STORE_PARTIAL, item.sha256))) {
            continue;
        }
        store_describe(arena, store, &item);
        item.size = store_size_of(item.path);
        DL_PUSH(arena, items, item);
    }
    return DL_OK;
}

dl_status store_read_needs(dl_arena *arena, dl_store *store, store_needs *needs, dl_error *err)
{
    dl_kept_list locks = {0};
    *needs = (store_needs){0};
    DL_TRY(dl_store_kept(arena, store, &locks, err));
    DL_EACH (lock, &locks) {
        DL_EACH (digest, &lock->digests) {
            dl_map_put(arena, &needs->kept, *digest, lock->name);
            if (dl_starts(lock->name, DL_KEPT_PUBLISHED)) {
                dl_map_put(arena, &needs->published, *digest,
                           lock->name + strlen(DL_KEPT_PUBLISHED));
            }
        }
    }
    return DL_OK;
}

void store_mark_needed(const store_needs *needs, dl_item *item)
{
    if (item->kind == DL_ITEM_BUNDLE) {
        item->kept = store_bundle_has_any(item->path, &needs->kept);
    } else if (item->sha256 && item->kind != DL_ITEM_DAMAGED) {
        item->kept = dl_map_get(&needs->kept, item->sha256) != NULL;
    }
    if (item->kind == DL_ITEM_BLOB) {
        item->published = dl_map_get(&needs->published, item->sha256);
    }
}

dl_status dl_store_items(dl_arena *arena, dl_store *store, dl_items *items, dl_error *err)
{
    store_needs needs;
    *items = (dl_items){0};
    DL_TRY(store_read_needs(arena, store, &needs, err));
    for (dl_item_kind kind = DL_ITEM_BLOB; kind <= DL_ITEM_DAMAGED; kind++) {
        DL_TRY(store_list(arena, store, kind, items, err));
    }
    DL_TRY(store_list_bundles(arena, store, items, err));
    DL_TRY(store_list_documents(arena, store, items, err));
    DL_EACH (item, items) {
        store_mark_needed(&needs, item);
    }
    return DL_OK;
}

int64_t dl_store_stamp(const dl_store *store)
{
    DL_SCRATCH(scratch);
    int64_t blobs = dl_stat_path(store_path(scratch, store, STORE_BLOBS, NULL)).mtime_ns;
    int64_t labels = dl_stat_path(store_path(scratch, store, STORE_LABELS, NULL)).mtime_ns;
    return DL_MAX(blobs, labels);
}

dl_status dl_store_imported(dl_arena *arena, dl_store *store, dl_items *items, dl_error *err)
{
    dl_items blobs = {0};
    *items = (dl_items){0};
    DL_TRY(store_list(arena, store, DL_ITEM_BLOB, &blobs, err));
    DL_EACH (blob, &blobs) {
        if (blob->label.imported && blob->label.file) {
            DL_PUSH(arena, items, *blob);
        }
    }
    return DL_OK;
}
