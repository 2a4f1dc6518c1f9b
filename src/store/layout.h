/* The store's folders, and the helpers that its source files share. See docs/formats.md. */
#ifndef DLENV_SRC_STORE_LAYOUT_H
#define DLENV_SRC_STORE_LAYOUT_H

#include "dlenv/store.h"

#define STORE_BLOBS "store/sha256"
#define STORE_LABELS "store/labels"
#define STORE_PARTIAL "store/partial"
#define STORE_DAMAGED "store/damaged"
#define STORE_KEPT "store/kept"
#define STORE_HOLDS "store/holds"
#define STORE_TRASH "store/trash"
#define STORE_TREES "trees"
#define STORE_DOCUMENTS "documents"
#define STORE_UNPACKED "unpacked"
#define STORE_LOCAL_SOURCE "local" /* a lock's source for a file that no mirror has */
#define STORE_RECORD_SUFFIX ".json"

struct dl_store {
    const dl_context *context;
    dl_mutex *mutex;    /* guards the fields below */
    dl_arena *own;      /* separate from the caller's arena, which other threads must not touch */
    dl_file *hold_file; /* locked while this process lives; lists the digests in `held` */
    const char *hold_path;
    dl_map held;
};

/* Returns HOME/FOLDER/NAME, or the folder for a NULL name. */
const char *store_path(dl_arena *arena, const dl_store *store, const char *folder, const char *name)
    DL_NONNULL;
/* The names in a folder; none if it is missing. */
dl_status store_names(dl_arena *arena, const dl_store *store, const char *folder, dl_strs *names,
                      dl_error *err);
/* Takes the guard, a lock that excludes other processes and threads until the arena is freed. Hold
 * it only briefly, around a change of name that could race with garbage collection. */
dl_status store_guard(dl_arena *arena, const dl_store *store, dl_error *err);
/* Whether a running process has the lock on this file. Call it under the guard. */
bool store_in_use(const char *path);
/* Replaces a file atomically but does not flush it, so use it only for what can be recreated. */
dl_status store_replace(const char *path, const char *head, const void *body, size_t size,
                        dl_error *err);
/* Reads a JSON note. NULL if it is missing, damaged or of a newer format. */
const cJSON *store_read_note(dl_arena *arena, const char *path);
cJSON *store_new_note(dl_arena *arena) DL_NONNULL;

/* Turns a flushed, closed file into the blob. The caller must hold the digest. */
dl_status store_place(const dl_store *store, const char *path, const char *sha256, dl_error *err);
/* Hashes a blob again. A sound one is sealed (read-only, fixed time); a damaged one is set
 * aside. */
dl_status store_recheck(dl_store *store, const char *sha256, const dl_meter *meter, bool *sound,
                        dl_error *err);
/* Adds the digests that running processes hold. Call it under the guard. */
dl_status store_read_holds(dl_arena *arena, const dl_store *store, dl_map *held, dl_error *err);

/* How a blob came into the store. */
typedef enum {
    ORIGIN_UNKNOWN,  /* dlenv 0.1.0 did not record the origin */
    ORIGIN_RECEIVED, /* by a download or an upload */
    ORIGIN_ADOPTED,  /* from a file of the user's */
} store_origin;

typedef struct {
    dl_label label;
    store_origin origin;
} store_blob_note;

store_blob_note store_read_blob_note(dl_arena *arena, const dl_store *store, const char *sha256);
/* As dl_store_label. ORIGIN_UNKNOWN leaves the origin as it was. */
dl_status store_label(dl_store *store, const char *sha256, const dl_label *label,
                      store_origin origin, dl_error *err);

/* The digest that a name such as "DIGEST.tmp-1a2b" starts with, or NULL. */
const char *store_leading_digest(dl_arena *arena, const char *name);
/* Returns the size of a file or a tree. Another process may be changing it, so what cannot be read
 * counts as 0. */
uint64_t store_size_of(const char *path);
/* Each appends its items to `items`. store_list is for the kinds that are named by a digest. */
dl_status store_list(dl_arena *arena, const dl_store *store, dl_item_kind kind, dl_items *items,
                     dl_error *err);
dl_status store_list_bundles(dl_arena *arena, const dl_store *store, dl_items *items,
                             dl_error *err);
dl_status store_list_documents(dl_arena *arena, const dl_store *store, dl_items *items,
                               dl_error *err);
dl_status store_remove_documents(const dl_store *store, dl_error *err);
/* Sets `label`, `only_copy` and `adopted` of an item that has a digest. */
void store_describe(dl_arena *arena, const dl_store *store, dl_item *item);

/* Maps from a digest to the name of a kept lock, and of a published stack, that needs it. */
typedef struct {
    dl_map kept, published;
} store_needs;

dl_status store_read_needs(dl_arena *arena, dl_store *store, store_needs *needs, dl_error *err);
/* Sets `kept` and `published`. */
void store_mark_needed(const store_needs *needs, dl_item *item);

/* Returns the key under which an unpacked bundle is held, in place of a digest. */
const char *store_bundle_key(dl_arena *arena, const char *name) DL_NONNULL;
bool store_bundle_has_any(const char *dir, const dl_map *digests);

#endif
