/* The files in which a prefix remembers what it holds. */
#ifndef DLENV_PREFIX_RECORD_H
#define DLENV_PREFIX_RECORD_H

#include "dlenv/prefix.h"

/* Below the prefix. */
#define DL_RECORD_FILE DL_PREFIX_META "/record.json"
#define DL_LISTING_FILE DL_PREFIX_META "/files.tsv"
#define DL_PREFIX_LOCK_FILE DL_PREFIX_META "/" DL_LOCK_FILE
#define DL_SET_ASIDE_STEM DL_PREFIX_META "/set-aside-"
/* The tag prefix of a seed: a file that came with the empty environment, such as one of pip's. */
#define DL_SEED_TAG "seed-"
/* The tag of a file that a conda package's link script made. */
#define DL_MADE_TAG "made"
/* A file below a --cuda-home that names the prefix whose cuDNN is there. It is set aside and
 * restored together with that cuDNN. */
#define DL_CUDNN_OWNER_FILE DL_PREFIX_META "/cudnn-owner"

dl_status dl_record_read(dl_arena *arena, const char *dir, dl_record *record, dl_error *err);
const char *dl_record_text(dl_arena *arena, const dl_record *record) DL_NONNULL;
/* Whether the prefix was moved or copied since the install. Needs only its `dir` and `record`. */
bool dl_prefix_has_moved(const dl_prefix *prefix);

/* Returns an unused folder name in the prefix at `dir`, for the user's files that are set aside. */
const char *dl_set_aside_folder(dl_arena *arena, const char *dir) DL_NONNULL;

/* A listing has one entry a line, since a JSON tree of 100,000 files would fill the memory. */
dl_status dl_listing_read(dl_arena *arena, const char *path, dl_entries *entries, dl_error *err);
/* Replaces the file atomically and durably. */
dl_status dl_listing_write(const char *path, const dl_entries *entries, dl_error *err);
/* Finds a path in entries that are sorted by path. Returns NULL if it is absent. */
dl_entry *dl_entries_find(const dl_entries *entries, const char *path);

/* Whether two entries hold the same bytes or target, whatever their paths and times. */
bool dl_entry_same(const dl_entry *a, const dl_entry *b);

typedef enum { DL_INTACT, DL_MISSING, DL_CHANGED } dl_entry_state;
/* Compares what is at `path` with the entry. Without `hash`, a file of the right size and time is
 * taken to be intact. */
dl_status dl_entry_check(const char *path, const dl_entry *entry, bool hash, dl_entry_state *state,
                         dl_error *err);

/* Whether the path is in a __pycache__. Python rewrites those files, so they are neither recorded
 * nor treated as the user's. */
bool dl_is_bytecode(const char *path);
/* False for a recorded file that is expected to change: seeds, files made by link scripts, editable
 * sources, and conda's bookkeeping and its pip. */
bool dl_entry_is_verified(const dl_entry *entry);

/* Returns a state for each of `files`, even those for which dl_entry_is_verified is false. Needs
 * only the prefix's `dir` and `record`. */
dl_status dl_files_scan(dl_arena *arena, const dl_context *context, const dl_prefix *prefix,
                        const dl_entries *files, dl_scan_depth depth, dl_entry_state **states,
                        dl_error *err);

#endif
