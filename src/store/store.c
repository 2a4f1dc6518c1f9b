/* Blobs, and the holds that protect them from garbage collection. */
#include "layout.h"

#define HOLD_STEM "run"
#define HOLDS_LIMIT (64 * DL_MIB)

static void close_store(void *resource)
{
    dl_store *store = resource;
    dl_error ignored;
    if (store->hold_file) {
        dl_file_close(store->hold_file, &ignored);
        dl_remove(store->hold_path, &ignored);
    }
    dl_arena_free(store->own);
}

dl_store *dl_store_open(dl_arena *arena, const dl_context *context)
{
    dl_store *store = DL_NEW(arena, dl_store);
    *store = (dl_store){.context = context, .mutex = dl_mutex_new(arena), .own = dl_arena_new()};
    dl_defer(arena, close_store, store);
    return store;
}

static dl_status record_hold(dl_store *store, const char *sha256, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_TRY(store_guard(scratch, store, err));
    if (!store->hold_file) {
        bool held = false;
        DL_TRY(dl_make_dirs(store_path(scratch, store, STORE_HOLDS, NULL), err));
        store->hold_path =
            dl_temp_name(store->own, store_path(scratch, store, STORE_HOLDS, HOLD_STEM));
        DL_TRY(dl_file_open(store->own, store->hold_path, DL_OPEN_NEW, &store->hold_file, err));
        DL_TRY(dl_file_lock(store->hold_file, DL_LOCK_EXCLUSIVE, false, &held, err));
    }
    const char *line = dl_format(scratch, "%s\n", sha256);
    return dl_file_write(store->hold_file, line, strlen(line), err);
}

void dl_store_hold(dl_store *store, const char *sha256)
{
    dl_error ignored; /* a hold fails in a read-only home, which must stay usable */
    dl_mutex_lock(store->mutex);
    if (!dl_map_get(&store->held, sha256) && record_hold(store, sha256, &ignored) == DL_OK) {
        dl_map_put(store->own, &store->held, dl_strdup(store->own, sha256), store);
    }
    dl_mutex_unlock(store->mutex);
}

dl_status store_read_holds(dl_arena *arena, const dl_store *store, dl_map *held, dl_error *err)
{
    dl_strs names = {0};
    DL_TRY(store_names(arena, store, STORE_HOLDS, &names, err));
    DL_EACH (name, &names) {
        const char *path = store_path(arena, store, STORE_HOLDS, *name);
        char *text = NULL;
        if (!dl_starts(*name, HOLD_STEM ".tmp-")) {
            continue;
        }
        if (!store_in_use(path)) {
            DL_TRY(dl_remove(path, err));
        } else if (dl_read_file(arena, path, HOLDS_LIMIT, &text, NULL, err) == DL_OK) {
            dl_strs digests = dl_lines(arena, text);
            DL_EACH (digest, &digests) {
                dl_map_put(arena, held, *digest, *digest);
            }
        } else if (dl_exists(path)) {
            return dl_failure(err->status);
        }
    }
    return DL_OK;
}

const char *dl_store_tree_path(dl_arena *arena, const dl_store *store, const char *sha256)
{
    return store_path(arena, store, STORE_TREES, sha256);
}

static dl_status seal(const char *path, dl_error *err)
{
    DL_TRY(dl_set_mtime(path, DL_BLOB_MTIME, err));
    return dl_set_mode(path, false, false, err);
}

dl_status store_place(const dl_store *store, const char *path, const char *sha256, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *dir = store_path(scratch, store, STORE_BLOBS, NULL);
    const char *blob = dl_path_join(scratch, dir, sha256);
    DL_TRY(dl_make_dirs(dir, err));
    /* Seal after the rename. A kill in between then leaves a blob that is hashed once more, rather
     * than a read-only partial file. */
    DL_TRY(dl_rename(path, blob, err));
    return seal(blob, err);
}

dl_status store_recheck(dl_store *store, const char *sha256, const dl_meter *meter, bool *sound,
                        dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = store_path(scratch, store, STORE_BLOBS, sha256);
    char found[DL_SHA256_HEX];
    DL_TRY(dl_hash_file(path, meter, found, err));
    *sound = dl_eq(found, sha256);
    if (*sound) {
        dl_error ignored; /* an unsealed blob is merely hashed again */
        seal(path, &ignored);
        return DL_OK;
    }
    const char *file = store_read_blob_note(scratch, store, sha256).label.file;
    const char *aside = store_path(scratch, store, STORE_DAMAGED, sha256);
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, aside), err));
    DL_TRY(dl_rename(path, aside, err));
    dl_warn(&store->context->events, "the store's copy of %s is damaged; moved it to %s",
            dl_or(file, sha256), aside);
    return DL_OK;
}

dl_status dl_store_find(dl_arena *arena, dl_store *store, const char *sha256, uint64_t size,
                        dl_blob *blob, dl_error *err)
{
    *blob = (dl_blob){0};
    if (!dl_is_sha256(sha256)) {
        return dl_fail(err, DL_EUSAGE, "`%s` is not a SHA-256 digest", dl_or(sha256, ""));
    }
    DL_SCRATCH(scratch);
    const char *path = store_path(scratch, store, STORE_BLOBS, sha256);
    if (!dl_exists(path)) {
        return DL_OK;
    }
    dl_store_hold(store, sha256);
    /* After the hold: garbage collection may just have removed the blob. */
    dl_stat stat = dl_stat_path(path);
    bool sound = stat.kind == DL_REGULAR;
    if (sound && (stat.mtime_ns != DL_BLOB_MTIME * INT64_C(1000000000) ||
                  (size != 0 && stat.size != size))) {
        DL_TRY(store_recheck(store, sha256, NULL, &sound, err));
    }
    if (sound) {
        *blob = (dl_blob){dl_strdup(arena, path), dl_strdup(arena, sha256), stat.size};
    }
    return DL_OK;
}

static dl_status copy_in(dl_store *store, const char *path, const char *sha256, dl_error *err)
{
    DL_SCRATCH(scratch);
    uint64_t size = dl_stat_path(path).size;
    /* Name the copy after the digest, so that the digest's hold protects it. */
    const char *staged = dl_temp_name(scratch, store_path(scratch, store, STORE_PARTIAL, sha256));
    char copied[DL_SHA256_HEX];
    dl_status status = DL_OK;
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, staged), err));
    if (dl_try_clone(path, staged)) {
        status = dl_hash_file(staged, NULL, copied, err);
    } else {
        DL_TRY(dl_store_require_space(store, size, size, err));
        status = dl_copy_file(path, staged, NULL, copied, err);
    }
    if (status == DL_OK && !dl_eq(copied, sha256)) {
        dl_error_set(err, DL_EINTEGRITY, "%s has the SHA-256 %s, not %s", path, copied, sha256);
        status = dl_hint(err, "make sure that it is complete and that nothing is writing to it");
    }
    if (status == DL_OK) {
        return store_place(store, staged, sha256, err);
    }
    dl_error ignored;
    dl_remove(staged, &ignored);
    return status;
}

dl_status dl_store_adopt(dl_arena *arena, dl_store *store, const char *path, const char *sha256,
                         const dl_label *label, dl_blob *blob, dl_error *err)
{
    char found[DL_SHA256_HEX];
    if (!dl_is_file(path)) {
        dl_error_set(err, DL_EUSAGE, "%s is not a file", path);
        return dl_hint(err, "check the path");
    }
    if (!sha256) {
        DL_TRY(dl_hash_file(path, NULL, found, err));
        sha256 = found;
    }
    DL_TRY(dl_store_find(arena, store, sha256, 0, blob, err));
    if (!blob->path) {
        dl_store_hold(store, sha256);
        DL_TRY(copy_in(store, path, sha256, err));
        DL_TRY(dl_store_find(arena, store, sha256, 0, blob, err));
    }
    dl_label own = {.file = dl_path_name(path)};
    return store_label(store, sha256, label ? label : &own, ORIGIN_ADOPTED, err);
}

dl_status dl_store_require_space(const dl_store *store, uint64_t bytes, uint64_t largest,
                                 dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *dir = store_path(scratch, store, "store", NULL);
    dl_disk disk = {0};
    DL_TRY(dl_disk_of(dl_existing_parent(scratch, dir), &disk, err));
    if (largest > disk.largest_file) {
        dl_error_set(err, DL_EFAIL, "the file system of %s cannot hold a file of %s", dir,
                     dl_format_size(scratch, largest));
        return dl_hint(err, "choose another disk with --home");
    }
    if (dl_require_space(dir, bytes, "the store", err) != DL_OK) {
        return dl_hint(err, "free some with `dlenv cache gc`, or choose another disk with --home");
    }
    return DL_OK;
}
