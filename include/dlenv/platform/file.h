/* Open files. Errors name the path and the system's reason. */
#ifndef DLENV_PLATFORM_FILE_H
#define DLENV_PLATFORM_FILE_H

#include "dlenv/base.h"

typedef struct dl_file dl_file;

typedef enum {
    DL_OPEN_READ,
    DL_OPEN_WRITE,       /* creates or truncates */
    DL_OPEN_NEW,         /* creates; fails if the name exists, even as a link */
    DL_OPEN_NEW_PROGRAM, /* as DL_OPEN_NEW, but the file is executable */
    DL_OPEN_UPDATE,      /* reads and writes; creates if absent, and never truncates */
} dl_open_mode;

/* The arena closes the file, unless dl_file_close did. Child processes do not inherit it. */
dl_status dl_file_open(dl_arena *arena, const char *path, dl_open_mode mode, dl_file **file,
                       dl_error *err);
dl_status dl_file_close(dl_file *file, dl_error *err);

/* Reads fill the buffer unless the file ends. Writes write everything. The `_at` forms may run on
 * several threads at once; do not mix them with the others on one file. */
dl_status dl_file_read(dl_file *file, void *buffer, size_t size, size_t *got, dl_error *err);
dl_status dl_file_read_at(dl_file *file, void *buffer, size_t size, uint64_t offset, size_t *got,
                          dl_error *err);
dl_status dl_file_write(dl_file *file, const void *bytes, size_t size, dl_error *err);
dl_status dl_file_write_at(dl_file *file, const void *bytes, size_t size, uint64_t offset,
                           dl_error *err);
dl_status dl_file_size(dl_file *file, uint64_t *size, dl_error *err);
dl_status dl_file_truncate(dl_file *file, uint64_t size, dl_error *err);
/* Prepares a new file of `size` bytes for direct I/O, where the system supports it. Writes bypass
 * the page cache for as long as their addresses and sizes are multiples of DL_DIRECT_ALIGNMENT. */
#define DL_DIRECT_ALIGNMENT 4096
void dl_file_write_directly(dl_file *file, uint64_t size);
/* Call this after the last write. */
dl_status dl_file_set_mtime(dl_file *file, int64_t seconds, dl_error *err);
/* Returns once the bytes are on the disk. */
dl_status dl_file_sync(dl_file *file, dl_error *err);
/* Starts writing what has changed without waiting, so that a later sync is short. */
void dl_file_start_sync(dl_file *file);

/* Takes a kernel lock on the whole file, released when the file is closed or the process dies. Two
 * opens in one process also exclude each other. The lock does not block reads or writes. Without
 * `wait`, *held says whether the lock was obtained. */
typedef enum { DL_LOCK_SHARED, DL_LOCK_EXCLUSIVE } dl_lock_mode;
dl_status dl_file_lock(dl_file *file, dl_lock_mode mode, bool wait, bool *held, dl_error *err);

#endif
