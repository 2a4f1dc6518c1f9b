/* Whole files and folder trees. This is portable code, built on file.h and fs.h. */
#ifndef DLENV_PLATFORM_TREE_H
#define DLENV_PLATFORM_TREE_H

#include "dlenv/platform/file.h"
#include "dlenv/platform/fs.h"
#include "dlenv/platform/thread.h"

char *dl_path_join(dl_arena *arena, const char *dir, const char *name) DL_NONNULL;
/* Returns "." for a bare name. A root is its own parent. */
char *dl_path_parent(dl_arena *arena, const char *path) DL_NONNULL;
/* The path itself, or the nearest folder above it that exists. */
const char *dl_existing_parent(dl_arena *arena, const char *path) DL_NONNULL;
/* Whether `path` is the folder `dir` or lies below it, however either is spelt: relative, through a
 * link or a second mount, or in another letter case where case is ignored. Neither need exist. */
bool dl_path_is_inside(const char *path, const char *dir);
const char *dl_url_from_path(dl_arena *arena, const char *path) DL_NONNULL;
/* Returns "PATH.tmp-RANDOM": a name to write under before renaming to `path`. */
char *dl_temp_name(dl_arena *arena, const char *path) DL_NONNULL;
/* Whether this is a file that a desktop or file system leaves on any disk, such as Thumbs.db. */
bool dl_is_litter(const char *path);
/* Returns `stem` followed by ten random hex digits. */
char *dl_random_name(dl_arena *arena, const char *stem) DL_NONNULL;

/* These follow links. */
bool dl_exists(const char *path);
bool dl_is_file(const char *path);
bool dl_is_dir(const char *path);

/* Reads a whole file and adds a terminating NUL; `size` may be NULL. A missing file, or one over
 * `limit`, is DL_EUSAGE. */
dl_status dl_read_file(dl_arena *arena, const char *path, uint64_t limit, char **bytes,
                       size_t *size, dl_error *err);
/* Reads a user's text file, and returns it as UTF-8 without a byte-order mark. UTF-16 is recognised
 * only by its mark. */
dl_status dl_read_text(dl_arena *arena, const char *path, uint64_t limit, char **text,
                       dl_error *err);
dl_status dl_read_json(dl_arena *arena, const char *path, uint64_t limit, cJSON **json,
                       dl_error *err);
/* These replace the file atomically and durably. The folder must exist. */
dl_status dl_write_file(const char *path, const void *bytes, size_t size, dl_error *err);
dl_status dl_write_text(const char *path, const char *text, dl_error *err);
/* As dl_write_file, for contents too large for memory: `fill` writes them to the open file. */
typedef dl_status dl_filler(const void *user, dl_file *file, dl_error *err);
dl_status dl_write_with(const char *path, dl_filler *fill, const void *user, dl_error *err);

/* A progress callback: `advance` receives the bytes read since its last call. A pointer to a meter
 * may be NULL. */
typedef struct {
    void (*advance)(void *user, uint64_t bytes);
    void *user;
} dl_meter;

/* A meter that any thread may advance, shown as the progress of `task` until the arena is freed. */
const dl_meter *dl_meter_new(dl_arena *arena, const dl_events *events, const char *task,
                             uint64_t total) DL_NONNULL;

/* Hashing and copying both stop with an error after Ctrl-C. */
dl_status dl_hash_file(const char *path, const dl_meter *meter, char hex[DL_SHA256_HEX],
                       dl_error *err);
/* Copies to the new file `to` and flushes it; a failure leaves no file. `hex` (may be NULL)
 * receives the digest. */
dl_status dl_copy_file(const char *from, const char *to, const dl_meter *meter, char *hex,
                       dl_error *err);

dl_status dl_make_dirs(const char *path, dl_error *err);
/* Does not follow links. Succeeds if the path is absent. */
dl_status dl_remove_tree(const char *path, dl_error *err);

typedef struct {
    const char *path; /* below the root */
    dl_stat stat;
} dl_tree_entry;
typedef DL_VEC(dl_tree_entry) dl_tree;

/* Lists everything below `root` by name, each folder before its contents. Does not follow links
 * below `root`. */
dl_status dl_walk(dl_arena *arena, const char *root, dl_tree *tree, dl_error *err);
/* Runs job(user, i) for each path's index, on several threads. A folder's job ends before those of
 * the folders inside it start. */
dl_status dl_parallel_folders(const dl_strs *paths, dl_job job, void *user, dl_error *err);

/* Fails unless the disk of `path` has `bytes` free. The error says how much `purpose` needs and how
 * much is free. */
dl_status dl_require_space(const char *path, uint64_t bytes, const char *purpose, dl_error *err);

/* Locks the file at `path` until the arena is freed. If it has to wait, it reports that it is
 * waiting for `what`. */
dl_status dl_hold_lock(dl_arena *arena, const char *path, dl_lock_mode mode,
                       const dl_events *events, const char *what, dl_error *err);

/* Waits for the lock on the file `name` below `dir`, creating the file and any missing folders.
 * Freeing the arena removes them again if the folders hold nothing else, unless the file `kept_by`
 * (may be NULL) exists by then. */
dl_status dl_hold_lock_file(dl_arena *arena, const char *dir, const char *name, const char *kept_by,
                            const dl_events *events, dl_error *err);

/* The lock file of a folder that is being written. dl_is_litter is true for it. */
#define DL_BUSY_FILE ".dlenv-busy"
/* Creates `dir` and locks it against other writers, waiting for any current one. Freeing the arena
 * removes the lock file, and the folders that this call created if they are still empty. */
dl_status dl_hold_folder(dl_arena *arena, const char *dir, const dl_events *events, dl_error *err);

#endif
