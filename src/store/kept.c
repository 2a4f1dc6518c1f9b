/* Kept locks: a file for each, with the digests that it needs. */
#include "layout.h"

#define KEPT_LIMIT (64 * DL_MIB)

static const char *kept_path(dl_arena *arena, const dl_store *store, const char *name)
{
    const char *file = dl_format(arena, "%.32s.json", dl_sha256_of(arena, name, strlen(name)));
    return store_path(arena, store, STORE_KEPT, file);
}

dl_status dl_store_keep(dl_store *store, const dl_kept *kept, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *note = store_new_note(scratch);
    dl_json_add_str(note, "name", kept->name);
    dl_json_add_bool(note, "follows", kept->follows);
    dl_json_add_strs(note, "digests", &kept->digests);
    DL_TRY(dl_make_dirs(store_path(scratch, store, STORE_KEPT, NULL), err));
    return dl_write_text(kept_path(scratch, store, kept->name), dl_json_print(scratch, note), err);
}

dl_status dl_store_forget(dl_store *store, const char *name, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = kept_path(scratch, store, name);
    if (!dl_exists(path)) {
        dl_error_set(err, DL_EUSAGE, "no lock is kept as `%s`", name);
        return dl_hint(err, "`dlenv cache list` shows the kept locks");
    }
    return dl_remove(path, err);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const dl_kept *)a)->name, ((const dl_kept *)b)->name);
}

dl_status dl_store_kept(dl_arena *arena, dl_store *store, dl_kept_list *list, dl_error *err)
{
    dl_strs files = {0};
    *list = (dl_kept_list){0};
    DL_TRY(store_names(arena, store, STORE_KEPT, &files, err));
    DL_EACH (file, &files) {
        const char *path = store_path(arena, store, STORE_KEPT, *file);
        cJSON *note = NULL;
        if (!dl_ends(path, ".json")) {
            continue;
        }
        /* Fail on an unreadable file: skipping it would let its lock's files be freed. */
        if (dl_read_json(arena, path, KEPT_LIMIT, &note, err) != DL_OK) {
            return dl_hint(err, "delete that file, then keep its lock again");
        }
        DL_TRY(dl_json_check_format(note, 1, path, err));
        dl_kept kept = {dl_json_str(note, "name"), dl_json_bool(note, "follows"),
                        dl_json_strs(arena, note, "digests")};
        if (kept.name && (!kept.follows || dl_exists(kept.name))) {
            DL_PUSH(arena, list, kept);
        }
    }
    DL_SORT(list, by_name);
    return DL_OK;
}
