/* Bundles that `install` unpacked from volumes. One can be recreated only while those volumes are
 * where they were, and only if nobody has changed it since. */
#include "layout.h"

#define SET_NAME "dlenv-????????*"
#define SUMS "SHA256SUMS"
#define SUMS_LIMIT (16 * DL_MIB)

const char *store_bundle_key(dl_arena *arena, const char *name)
{
    return dl_sha256_of(arena, name, strlen(name));
}

void dl_store_hold_bundle(dl_store *store, const char *name)
{
    DL_SCRATCH(scratch);
    dl_store_hold(store, store_bundle_key(scratch, name));
}

const char *dl_store_bundle_path(dl_arena *arena, const dl_store *store, const char *name)
{
    return store_path(arena, store, STORE_UNPACKED, name);
}

static void add_state(dl_buf *text, const char *path, dl_stat stat)
{
    dl_buf_printf(text, "%s %" PRIu64 " %" PRId64 "\n", path, stat.size, stat.mtime_ns);
}

/* A digest of the names, sizes and times of the bundle's files and of its volumes. */
static const char *fingerprint(dl_arena *arena, const char *dir, const dl_strs *volumes)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    dl_tree tree = {0};
    dl_error ignored; /* an unreadable file just changes the fingerprint */
    dl_walk(scratch, dir, &tree, &ignored);
    DL_EACH (entry, &tree) {
        if (entry->stat.kind != DL_DIRECTORY) {
            add_state(&text, entry->path, entry->stat);
        }
    }
    DL_EACH (volume, volumes) {
        add_state(&text, *volume, dl_stat_path(*volume));
    }
    return dl_sha256_of(arena, dl_buf_str(&text), text.len);
}

void dl_store_note_bundle(dl_store *store, const char *name, const dl_strs *volumes)
{
    DL_SCRATCH(scratch);
    dl_error ignored; /* without the note, the bundle counts as an only copy */
    cJSON *note = store_new_note(scratch);
    dl_json_add_strs(note, "volumes", volumes);
    dl_json_add_str(note, "fingerprint",
                    fingerprint(scratch, dl_store_bundle_path(scratch, store, name), volumes));
    store_replace(store_path(scratch, store, STORE_LABELS, name), dl_json_print(scratch, note), "",
                  0, &ignored);
}

static bool can_unpack_again(const dl_store *store, const char *name, const char *dir)
{
    DL_SCRATCH(scratch);
    const cJSON *note = store_read_note(scratch, store_path(scratch, store, STORE_LABELS, name));
    dl_strs volumes = dl_json_strs(scratch, note, "volumes");
    return volumes.len > 0 &&
           dl_eq(dl_json_str(note, "fingerprint"), fingerprint(scratch, dir, &volumes));
}

dl_status store_list_bundles(dl_arena *arena, const dl_store *store, dl_items *items, dl_error *err)
{
    dl_strs names = {0};
    DL_TRY(store_names(arena, store, STORE_UNPACKED, &names, err));
    DL_EACH (name, &names) {
        const char *dir = dl_store_bundle_path(arena, store, *name);
        if (dl_glob(SET_NAME, *name) && dl_stat_link(dir).kind == DL_DIRECTORY) {
            DL_PUSH(arena, items,
                    {.kind = DL_ITEM_BUNDLE,
                     .path = dir,
                     .size = store_size_of(dir),
                     .label.file = *name,
                     .only_copy = !can_unpack_again(store, *name, dir)});
        }
    }
    return DL_OK;
}

bool store_bundle_has_any(const char *dir, const dl_map *digests)
{
    DL_SCRATCH(scratch);
    char *text = NULL;
    dl_error unfinished;
    if (dl_read_file(scratch, dl_path_join(scratch, dir, SUMS), SUMS_LIMIT, &text, NULL,
                     &unfinished) != DL_OK) {
        return false;
    }
    dl_strs lines = dl_lines(scratch, text);
    DL_EACH (line, &lines) {
        if (dl_map_get(digests, dl_strndup(scratch, *line, strcspn(*line, " ")))) {
            return true;
        }
    }
    return false;
}
