/* The note on each blob: its name, its place in a source, and how it came here. */
#include "layout.h"

static const char *const origin_names[] = {
    [ORIGIN_UNKNOWN] = NULL,
    [ORIGIN_RECEIVED] = "received",
    [ORIGIN_ADOPTED] = "adopted",
};

store_blob_note store_read_blob_note(dl_arena *arena, const dl_store *store, const char *sha256)
{
    const cJSON *json = store_read_note(arena, store_path(arena, store, STORE_LABELS, sha256));
    store_blob_note note = {.label = {.file = dl_json_str(json, "file"),
                                      .source = dl_json_str(json, "source"),
                                      .path = dl_json_str(json, "path"),
                                      .imported = dl_json_bool(json, "imported"),
                                      .restricted = dl_json_bool(json, "restricted")}};
    for (size_t i = 0; i < DL_COUNT(origin_names); i++) {
        if (dl_eq(dl_json_str(json, "origin"), origin_names[i])) {
            note.origin = (store_origin)i;
        }
    }
    return note;
}

static dl_status write_note(dl_store *store, const char *sha256, const store_blob_note *note,
                            dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *json = store_new_note(scratch);
    dl_json_add_str(json, "file", note->label.file);
    dl_json_add_str(json, "source", note->label.source);
    dl_json_add_str(json, "path", note->label.path);
    dl_json_add_bool(json, "imported", note->label.imported);
    if (note->label.restricted) {
        dl_json_add_bool(json, "restricted", true);
    }
    dl_json_add_str(json, "origin", origin_names[note->origin]);
    return store_replace(store_path(scratch, store, STORE_LABELS, sha256),
                         dl_json_print(scratch, json), "", 0, err);
}

dl_status store_label(dl_store *store, const char *sha256, const dl_label *label,
                      store_origin origin, dl_error *err)
{
    DL_SCRATCH(scratch);
    store_blob_note note = store_read_blob_note(scratch, store, sha256);
    if (label->file) {
        note.label.file = label->file;
    }
    if (label->source) {
        note.label.source = label->source;
        note.label.path = label->path;
    }
    if (origin != ORIGIN_UNKNOWN) {
        note.origin = origin;
    }
    note.label.imported |= label->imported;
    note.label.restricted |= label->restricted;
    return write_note(store, sha256, &note, err);
}

dl_status dl_store_label(dl_store *store, const char *sha256, const dl_label *label, dl_error *err)
{
    return store_label(store, sha256, label, ORIGIN_UNKNOWN, err);
}

bool dl_store_is_restricted(const dl_store *store, const char *sha256)
{
    DL_SCRATCH(scratch);
    return store_read_blob_note(scratch, store, sha256).label.restricted;
}

dl_status dl_store_withdraw(dl_store *store, const char *sha256, dl_error *err)
{
    DL_SCRATCH(scratch);
    store_blob_note note = store_read_blob_note(scratch, store, sha256);
    note.label.imported = false;
    note.origin = ORIGIN_ADOPTED;
    return write_note(store, sha256, &note, err);
}

dl_status dl_store_note_source(dl_store *store, const char *sha256, dl_error *err)
{
    DL_SCRATCH(scratch);
    store_blob_note note = store_read_blob_note(scratch, store, sha256);
    if (note.origin != ORIGIN_UNKNOWN) {
        return DL_OK;
    }
    note.origin = ORIGIN_RECEIVED;
    return write_note(store, sha256, &note, err);
}
