/* The store: files by SHA-256 under HOME/store, shared by any number of processes.
 *
 * A blob is read-only and has a fixed modification time, so it may be hard-linked or cloned
 * elsewhere: a later write changes the time, and the blob is then hashed again before it is
 * trusted. Every digest that an open store has looked up, added or held is safe from `cache gc`
 * until the store's arena is freed. All functions may be called from several threads. */
#ifndef DLENV_STORE_H
#define DLENV_STORE_H

#include "dlenv/platform.h"

/* 2000-01-01, in seconds: every file system can hold it exactly. */
#define DL_BLOB_MTIME 946684800

typedef struct dl_store dl_store;

/* Creates nothing until something is written, so a missing or read-only home is not an error. */
dl_store *dl_store_open(dl_arena *arena, const dl_context *context) DL_NONNULL;

typedef struct {
    const char *path; /* NULL if the store lacks the blob */
    const char *sha256;
    uint64_t size;
} dl_blob;

/* Looks a blob up. `size` is the expected size, or 0. A blob that may have been modified is hashed
 * again; a damaged one is set aside with a warning, and reported as absent. */
dl_status dl_store_find(dl_arena *arena, dl_store *store, const char *sha256, uint64_t size,
                        dl_blob *blob, dl_error *err);

/* What is known of a blob besides its bytes. Any string may be NULL. */
typedef struct {
    const char *file, *source, *path; /* as in a lock */
    bool imported;                    /* a wheel that the `local` source offers to the resolver */
    bool restricted;                  /* from a repository that may be gated or private */
} dl_label;

/* Clones or copies a file into the store, and leaves the original alone. If `sha256` is given, a
 * different digest is DL_EINTEGRITY. With a NULL `label`, the blob is labelled with the file's
 * name. From then on it counts as an only copy (see dl_item). */
dl_status dl_store_adopt(dl_arena *arena, dl_store *store, const char *path, const char *sha256,
                         const dl_label *label, dl_blob *blob, dl_error *err);
dl_status dl_store_label(dl_store *store, const char *sha256, const dl_label *label, dl_error *err);

bool dl_store_is_restricted(const dl_store *store, const char *sha256);

/* Protects the blob and the unpacked tree of this digest from `cache gc`, even if they do not exist
 * yet. Call it before using or building HOME/trees/DIGEST. */
void dl_store_hold(dl_store *store, const char *sha256);
/* HOME/trees/DIGEST. Stage a tree under a name that begins with this one. */
const char *dl_store_tree_path(dl_arena *arena, const dl_store *store, const char *sha256)
    DL_NONNULL;
/* Returns HOME/unpacked/NAME, where the set of volumes called `name` is unpacked into a bundle. */
const char *dl_store_bundle_path(dl_arena *arena, const dl_store *store, const char *name)
    DL_NONNULL;
/* Protects that unpacked bundle from `cache gc`, as dl_store_hold does for a digest. */
void dl_store_hold_bundle(dl_store *store, const char *name);
/* Records that the bundle has just been unpacked from `volumes`, which are absolute paths. */
void dl_store_note_bundle(dl_store *store, const char *name, const dl_strs *volumes);

/* The name prefix of a kept lock that a server publishes as a stack. Its files are never freed. */
#define DL_KEPT_PUBLISHED "published:"

/* A kept lock: one whose files `cache gc` does not remove. */
typedef struct {
    const char *name; /* keeping another under the same name replaces it */
    /* `name` is the lock file's absolute path, and the entry expires when that file is deleted. */
    bool follows;
    dl_strs digests;
} dl_kept;
typedef DL_VEC(dl_kept) dl_kept_list;

dl_status dl_store_keep(dl_store *store, const dl_kept *kept, dl_error *err);
dl_status dl_store_forget(dl_store *store, const char *name, dl_error *err);
/* Lists the kept locks by name, without those that have expired. */
dl_status dl_store_kept(dl_arena *arena, dl_store *store, dl_kept_list *list, dl_error *err);

/* A file that is being written into the store. Only one process at a time can claim a key. */
typedef struct dl_partial dl_partial;

/* Claims the partial file for `key`, which is 64 hex digits: the expected digest, if there is one.
 * *partial is NULL while another process has the claim. Freeing the arena drops the claim, but
 * keeps the bytes so that a later claim can resume. */
dl_status dl_partial_claim(dl_arena *arena, dl_store *store, const char *key, dl_partial **partial,
                           dl_error *err);
const char *dl_partial_path(const dl_partial *partial) DL_NONNULL;
dl_file *dl_partial_file(const dl_partial *partial) DL_NONNULL;
/* The claimant's record of which bytes have been written. It survives a kill, but is not flushed:
 * after a power cut it may be lost, or list bytes that were lost. Reading returns NULL if there is
 * none. */
dl_status dl_partial_write_record(dl_partial *partial, const cJSON *record, dl_error *err);
const cJSON *dl_partial_read_record(dl_arena *arena, const dl_store *store, const char *key);
/* Flushes the file, whose digest the caller has computed, and makes it a blob. */
dl_status dl_partial_commit(dl_partial *partial, const char *sha256, const dl_label *label,
                            dl_error *err);
void dl_partial_discard(dl_partial *partial);

/* Fails unless the store's disk has room for `bytes` more, and can hold a file of size
 * `largest`. */
dl_status dl_store_require_space(const dl_store *store, uint64_t bytes, uint64_t largest,
                                 dl_error *err);

/* A small cached file that can be fetched again (an index page, a manifest), stored in
 * HOME/documents under any key. A failure to write one is ignored. `body` is NUL-terminated. */
typedef struct {
    const cJSON *about;
    const char *body;
    size_t size;
} dl_document;

void dl_store_put_document(dl_store *store, const char *key, const dl_document *document);
bool dl_store_get_document(dl_arena *arena, const dl_store *store, const char *key,
                           dl_document *document);

/* A document too large for memory, read from its file. Its body starts at offset `start`. */
typedef struct {
    dl_file *file;
    uint64_t start, size;
} dl_large_document;

/* `fill` writes the body. */
dl_status dl_store_put_large_document(dl_store *store, const char *key, dl_filler *fill,
                                      const void *user, dl_error *err);
/* Opens a document, which the arena closes. The open file keeps its contents even if another
 * process replaces the document. */
bool dl_store_open_large_document(dl_arena *arena, const dl_store *store, const char *key,
                                  dl_large_document *document);

/* Housekeeping. */

typedef enum {
    DL_ITEM_BLOB,
    DL_ITEM_TREE,
    DL_ITEM_PARTIAL,
    DL_ITEM_DAMAGED,
    DL_ITEM_BUNDLE,    /* unpacked from volumes */
    DL_ITEM_DOCUMENTS, /* all of them, as one item */
} dl_item_kind;

typedef struct {
    dl_item_kind kind;
    const char *path;
    const char *sha256; /* NULL for a bundle and for the documents */
    uint64_t size;
    dl_label label;
    bool kept;             /* a kept lock needs it */
    const char *published; /* the name of a server's stack that needs it, or NULL */
    bool only_copy;        /* dlenv does not know of anywhere to get it again */
    bool adopted;          /* an only copy that came, or may have come, from a file of the user's */
    bool unnoted; /* its origin is unknown (dlenv 0.1.0 recorded none), so it counts as adopted */
} dl_item;
typedef DL_VEC(dl_item) dl_items;

const char *dl_item_kind_name(dl_item_kind kind) DL_NONNULL;
dl_status dl_store_items(dl_arena *arena, dl_store *store, dl_items *items, dl_error *err);
/* Returns a value that changes whenever a blob or a label is added or removed. */
int64_t dl_store_stamp(const dl_store *store);
/* The blobs that are labelled `imported`. */
dl_status dl_store_imported(dl_arena *arena, dl_store *store, dl_items *items, dl_error *err);
/* Clears the blob's `imported` label. The blob still counts as adopted. */
dl_status dl_store_withdraw(dl_store *store, const char *sha256, dl_error *err);
/* Records that an `unnoted` blob was found at a source, so it can be downloaded again. */
dl_status dl_store_note_source(dl_store *store, const char *sha256, dl_error *err);
/* Hashes every blob on every core, and sets the damaged ones aside. */
dl_status dl_store_verify(dl_arena *arena, dl_store *store, dl_items *sound, dl_items *damaged,
                          dl_error *err);

typedef struct {
    bool all; /* also free the documents, and the files that kept locks need */
    bool dry_run;
    /* For a server's eviction: if set, only items whose digest is a key here are freed. That
     * includes pushed files that no stack needs any more, but never adopted files. */
    const dl_map *only;
} dl_gc_options;

/* Whether dl_store_gc would free the item, if no running process holds it. */
bool dl_store_gc_frees(const dl_item *item, const dl_gc_options *options);
/* Frees the items that can be obtained again, unless a kept lock needs them or a running process
 * holds them. Does not wait for such processes. */
dl_status dl_store_gc(dl_arena *arena, dl_store *store, const dl_gc_options *options,
                      dl_items *freed, dl_error *err);
/* Removes the named items, even only copies. Each name is a file name, the start of a digest, or a
 * pattern; a pattern skips files that a kept lock needs. If any name is unknown or ambiguous, or
 * matches a published or held item, nothing is removed. */
dl_status dl_store_remove(dl_arena *arena, dl_store *store, const dl_strs *names, bool dry_run,
                          dl_items *freed, dl_error *err);

#endif
