/* Single operations on names in the file system. */
#ifndef DLENV_PLATFORM_FS_H
#define DLENV_PLATFORM_FS_H

#include "dlenv/base.h"

typedef enum { DL_ABSENT, DL_REGULAR, DL_DIRECTORY, DL_SYMLINK, DL_SPECIAL } dl_file_kind;

typedef struct {
    dl_file_kind kind; /* DL_ABSENT also where the name cannot be reached */
    uint64_t size;
    int64_t mtime_ns; /* since 1970 */
    bool executable;  /* always false on Windows */
    uint64_t device, inode, links;
} dl_stat;

/* dl_stat_path follows a final link (or junction); dl_stat_link does not. */
dl_stat dl_stat_path(const char *path);
dl_stat dl_stat_link(const char *path);

/* Succeeds if the folder already exists. */
dl_status dl_make_dir(const char *path, dl_error *err);
/* Removes a file (even a read-only one), a link or an empty folder. Succeeds if it is absent. */
dl_status dl_remove(const char *path, dl_error *err);
/* Renames atomically, replacing any file at `to`. To rename a folder, `to` must not exist. */
dl_status dl_rename(const char *from, const char *to, dl_error *err);
/* Lists a folder's names, without "." and "..", in byte order. */
dl_status dl_list_dir(dl_arena *arena, const char *path, dl_strs *names, dl_error *err);
/* Makes a folder's entries durable, where the system can. */
dl_status dl_sync_dir(const char *path, dl_error *err);

/* Fails where the file system has no links. On Windows, a link to a folder is a junction. */
dl_status dl_make_symlink(const char *target, const char *path, dl_error *err);
dl_status dl_read_symlink(dl_arena *arena, const char *path, const char **target, dl_error *err);
/* Each creates the new name `to`, or returns false and leaves nothing behind. A clone shares disk
 * blocks with the original until either is written to. */
bool dl_try_hard_link(const char *from, const char *to);
bool dl_try_clone(const char *from, const char *to);

/* Sets 0644, 0755, 0444 or 0555, whatever the umask. A file system without modes is not an error.
 */
dl_status dl_set_mode(const char *path, bool writable, bool executable, dl_error *err);
dl_status dl_set_mtime(const char *path, int64_t seconds, dl_error *err);

typedef struct {
    uint64_t free;
    uint64_t largest_file; /* UINT64_MAX except on FAT */
} dl_disk;

/* Describes the disk that holds `path`, which must exist; see dl_existing_parent. */
dl_status dl_disk_of(const char *path, dl_disk *disk, dl_error *err);

bool dl_path_is_absolute(const char *path);
/* Makes a path absolute, relative to the current folder. The result uses only `/`, and has no
 * trailing one. The path need not exist. */
const char *dl_path_absolute(dl_arena *arena, const char *path) DL_NONNULL;
/* Returns the path with links resolved, or NULL if it does not exist. */
const char *dl_path_real(dl_arena *arena, const char *path);
/* Compares two paths as text, ignoring letter case on Windows. Does not touch the disk. */
bool dl_path_equal(const char *first, const char *second);
/* Returns the path in this system's own style: with backslashes on Windows. */
const char *dl_path_native(dl_arena *arena, const char *path) DL_NONNULL;
/* Returns the last component, as a pointer into `path`. */
const char *dl_path_name(const char *path) DL_NONNULL;

#endif
