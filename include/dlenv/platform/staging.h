/* Optional system features for changing a tree safely. Callers must work without each of them. */
#ifndef DLENV_PLATFORM_STAGING_H
#define DLENV_PLATFORM_STAGING_H

#include "dlenv/base.h"

/* Atomically swaps two existing files or folders. If it cannot, changes nothing and returns
 * false. */
bool dl_try_exchange(const char *first, const char *second);

/* Returns when the file's bytes, mode, times or links last changed, or 0 if unknown. Unlike the
 * modification time, tools that copy or edit cannot set it back. Compare it only for equality. */
int64_t dl_change_time(const char *path);

/* Copies the permissions of `from`, if it exists, to `to`. */
void dl_try_copy_mode(const char *from, const char *to);
/* Copies a folder's permissions and group, and as root its owner too. The owner of `to` always
 * keeps full access. */
void dl_try_copy_access(const char *from, const char *to);
/* Changes the umask until the arena is freed, so that new files allow the group and others the same
 * access as `folder` does. Others never get write access. */
void dl_create_like(dl_arena *arena, const char *folder);
/* Whether the folder is known to be unwritable. False if only an actual write would show it. */
bool dl_denies_writing(const char *folder);

/* Flushes what other programs wrote to the file system of `path`. */
void dl_try_flush_disk(const char *path);

#endif
