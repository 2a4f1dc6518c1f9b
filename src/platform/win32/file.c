#include "win32.h"

#include <winioctl.h>

#define MOST_PER_CALL (16 * DL_MIB)
#define LOCK_POLL_MS 25

struct dl_file {
    HANDLE handle;
    const char *path;
    bool locked;
};

static OVERLAPPED position(uint64_t offset)
{
    return (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
}

/* Windows' locks block reads and writes, so lock one byte far beyond the end of any file. */
static OVERLAPPED lock_position(void)
{
    return position((uint64_t)1 << 62);
}

static void unlock(dl_file *file)
{
    if (file->locked) {
        OVERLAPPED at = lock_position();
        UnlockFileEx(file->handle, 0, 1, 0, &at);
        file->locked = false;
    }
}

dl_status dl_file_close(dl_file *file, dl_error *err)
{
    HANDLE handle = file->handle;
    if (handle == INVALID_HANDLE_VALUE) {
        return DL_OK;
    }
    unlock(file); /* closing alone frees a lock only "eventually" */
    file->handle = INVALID_HANDLE_VALUE;
    return CloseHandle(handle) ? DL_OK : win_fail(err, GetLastError(), "close", file->path);
}

static void release_file(void *file)
{
    dl_error ignored;
    dl_file_close(file, &ignored);
}

dl_status dl_file_open(dl_arena *arena, const char *path, dl_open_mode mode, dl_file **file,
                       dl_error *err)
{
    static const struct {
        DWORD access, creation, flags;
    } modes[] = {
        [DL_OPEN_READ] = {GENERIC_READ, OPEN_EXISTING, FILE_FLAG_SEQUENTIAL_SCAN},
        [DL_OPEN_WRITE] = {GENERIC_WRITE, CREATE_ALWAYS, 0},
        [DL_OPEN_NEW] = {GENERIC_WRITE, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT},
        [DL_OPEN_NEW_PROGRAM] = {GENERIC_WRITE, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT},
        [DL_OPEN_UPDATE] = {GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, 0},
    };
    DL_SCRATCH(scratch);
    HANDLE handle = CreateFileW(win_path(scratch, path), modes[mode].access, WIN_SHARE_ALL, NULL,
                                modes[mode].creation, modes[mode].flags, NULL);
    if (handle == INVALID_HANDLE_VALUE) {
        DWORD code = GetLastError();
        if (dl_is_dir(path)) {
            return dl_fail(err, DL_EFAIL, "cannot open %s: it is a folder", path);
        }
        return win_fail(err, code, mode == DL_OPEN_READ ? "open" : "write", path);
    }
    if (mode == DL_OPEN_UPDATE) {
        /* Make the file sparse, or a write far past its end waits while NTFS fills the gap with
         * zeros. */
        DWORD returned;
        DeviceIoControl(handle, FSCTL_SET_SPARSE, NULL, 0, NULL, 0, &returned, NULL);
    }
    *file = DL_NEW(arena, dl_file);
    **file = (dl_file){.handle = handle, .path = dl_strdup(arena, path)};
    dl_defer(arena, release_file, *file);
    return DL_OK;
}

/* With a NULL offset, read_fully and write_fully continue from the current position. */
static dl_status read_fully(dl_file *file, char *buffer, size_t size, const uint64_t *offset,
                            size_t *got, dl_error *err)
{
    for (*got = 0; *got < size;) {
        OVERLAPPED at = position(offset ? *offset + *got : 0);
        DWORD count = 0;
        if (!ReadFile(file->handle, buffer + *got, (DWORD)DL_MIN(size - *got, MOST_PER_CALL),
                      &count, offset ? &at : NULL)) {
            DWORD code = GetLastError();
            bool ended = code == ERROR_HANDLE_EOF || code == ERROR_BROKEN_PIPE;
            return ended ? DL_OK : win_fail(err, code, "read", file->path);
        }
        if (count == 0) {
            break;
        }
        *got += count;
    }
    return DL_OK;
}

static dl_status write_fully(dl_file *file, const char *bytes, size_t size, const uint64_t *offset,
                             dl_error *err)
{
    for (size_t done = 0; done < size;) {
        OVERLAPPED at = position(offset ? *offset + done : 0);
        DWORD count = 0;
        if (!WriteFile(file->handle, bytes + done, (DWORD)DL_MIN(size - done, MOST_PER_CALL),
                       &count, offset ? &at : NULL)) {
            return win_fail(err, GetLastError(), "write", file->path);
        }
        done += count;
    }
    return DL_OK;
}

dl_status dl_file_read(dl_file *file, void *buffer, size_t size, size_t *got, dl_error *err)
{
    return read_fully(file, buffer, size, NULL, got, err);
}

dl_status dl_file_read_at(dl_file *file, void *buffer, size_t size, uint64_t offset, size_t *got,
                          dl_error *err)
{
    return read_fully(file, buffer, size, &offset, got, err);
}

dl_status dl_file_write(dl_file *file, const void *bytes, size_t size, dl_error *err)
{
    return write_fully(file, bytes, size, NULL, err);
}

dl_status dl_file_write_at(dl_file *file, const void *bytes, size_t size, uint64_t offset,
                           dl_error *err)
{
    return write_fully(file, bytes, size, &offset, err);
}

dl_status dl_file_size(dl_file *file, uint64_t *size, dl_error *err)
{
    LARGE_INTEGER bytes;
    if (!GetFileSizeEx(file->handle, &bytes)) {
        return win_fail(err, GetLastError(), "get the size of", file->path);
    }
    *size = (uint64_t)bytes.QuadPart;
    return DL_OK;
}

dl_status dl_file_truncate(dl_file *file, uint64_t size, dl_error *err)
{
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = (LONGLONG)size};
    if (!SetFileInformationByHandle(file->handle, FileEndOfFileInfo, &end, sizeof(end))) {
        return win_fail(err, GetLastError(), "resize", file->path);
    }
    return DL_OK;
}

/* Does nothing: on Windows, unbuffered writing can be chosen only when a file is opened. */
void dl_file_write_directly(dl_file *file, uint64_t size)
{
    (void)file;
    (void)size;
}

DWORD win_set_mtime(HANDLE file, int64_t seconds)
{
    uint64_t ticks = (uint64_t)seconds * TICKS_PER_SECOND + UNIX_EPOCH_TICKS;
    FILETIME time = {.dwLowDateTime = (DWORD)ticks, .dwHighDateTime = (DWORD)(ticks >> 32)};
    return SetFileTime(file, NULL, NULL, &time) ? ERROR_SUCCESS : GetLastError();
}

dl_status dl_file_set_mtime(dl_file *file, int64_t seconds, dl_error *err)
{
    DWORD code = win_set_mtime(file->handle, seconds);
    return code == ERROR_SUCCESS ? DL_OK : win_fail(err, code, "set the time of", file->path);
}

dl_status dl_file_sync(dl_file *file, dl_error *err)
{
    return FlushFileBuffers(file->handle) ? DL_OK
                                          : win_fail(err, GetLastError(), "flush", file->path);
}

void dl_file_start_sync(dl_file *file)
{
    (void)file; /* the cache manager already writes in the background */
}

dl_status dl_file_lock(dl_file *file, dl_lock_mode mode, bool wait, bool *held, dl_error *err)
{
    DWORD flags =
        LOCKFILE_FAIL_IMMEDIATELY | (mode == DL_LOCK_EXCLUSIVE ? LOCKFILE_EXCLUSIVE_LOCK : 0);
    unlock(file); /* as with flock, a second call converts the lock */
    /* Polls, since Ctrl-C does not end a blocked LockFileEx. */
    for (;;) {
        OVERLAPPED at = lock_position();
        file->locked = LockFileEx(file->handle, flags, 0, 1, 0, &at);
        if (!file->locked && GetLastError() != ERROR_LOCK_VIOLATION) {
            return win_fail(err, GetLastError(), "lock", file->path);
        }
        if (file->locked || !wait) {
            break;
        }
        DL_TRY(dl_check_interrupt(err));
        Sleep(LOCK_POLL_MS);
    }
    if (held) {
        *held = file->locked;
    }
    return DL_OK;
}
