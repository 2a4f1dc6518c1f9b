/* Partial files: downloads and uploads in progress. A claim is the kernel's lock on the file
 * itself. It is taken and released under the guard, so that nobody locks a file that has just been
 * renamed or removed. */
#include "layout.h"

struct dl_partial {
    dl_store *store;
    dl_file *file;
    const char *path, *record_path;
};

static const char *record_path(dl_arena *arena, const dl_store *store, const char *key)
{
    return dl_format(arena, "%s" STORE_RECORD_SUFFIX, store_path(arena, store, STORE_PARTIAL, key));
}

dl_status dl_partial_claim(dl_arena *arena, dl_store *store, const char *key, dl_partial **partial,
                           dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_partial claim = {.store = store,
                        .path = store_path(arena, store, STORE_PARTIAL, key),
                        .record_path = record_path(arena, store, key)};
    bool held = false;
    *partial = NULL;
    dl_store_hold(store, key);
    DL_TRY(store_guard(scratch, store, err));
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, claim.path), err));
    DL_TRY(dl_file_open(arena, claim.path, DL_OPEN_UPDATE, &claim.file, err));
    DL_TRY(dl_file_lock(claim.file, DL_LOCK_EXCLUSIVE, false, &held, err));
    if (!held) {
        return dl_file_close(claim.file, err);
    }
    *partial = DL_NEW(arena, dl_partial);
    **partial = claim;
    return DL_OK;
}

const char *dl_partial_path(const dl_partial *partial)
{
    return partial->path;
}

dl_file *dl_partial_file(const dl_partial *partial)
{
    return partial->file;
}

dl_status dl_partial_write_record(dl_partial *partial, const cJSON *record, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *note = store_new_note(scratch);
    dl_json_add_copy(note, "record", record);
    return store_replace(partial->record_path, dl_json_print(scratch, note), "", 0, err);
}

const cJSON *dl_partial_read_record(dl_arena *arena, const dl_store *store, const char *key)
{
    return dl_json_get(store_read_note(arena, record_path(arena, store, key)), "record");
}

static dl_status rename_to_blob(dl_partial *partial, const char *sha256, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_TRY(store_guard(scratch, partial->store, err));
    DL_TRY(dl_file_close(partial->file, err));
    DL_TRY(store_place(partial->store, partial->path, sha256, err));
    return dl_remove(partial->record_path, err);
}

dl_status dl_partial_commit(dl_partial *partial, const char *sha256, const dl_label *label,
                            dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_store_hold(partial->store, sha256);
    DL_TRY(dl_file_sync(partial->file, err));
    /* Write the label before the rename: after a kill, nothing would label an existing blob. */
    bool is_new = !dl_exists(store_path(scratch, partial->store, STORE_BLOBS, sha256));
    DL_TRY(
        store_label(partial->store, sha256, label, is_new ? ORIGIN_RECEIVED : ORIGIN_UNKNOWN, err));
    return rename_to_blob(partial, sha256, err);
}

void dl_partial_discard(dl_partial *partial)
{
    DL_SCRATCH(scratch);
    dl_error ignored; /* the next garbage collection removes any leftovers */
    if (store_guard(scratch, partial->store, &ignored) == DL_OK) {
        dl_file_close(partial->file, &ignored);
        dl_remove(partial->record_path, &ignored);
        dl_remove(partial->path, &ignored);
    }
}
