#include "posix.h"

#include <sys/file.h>

#define SEQUENTIAL UINT64_MAX

struct dl_file {
    int fd;
    const char *path;
    bool is_direct;
};

void dl_error_from_errno(dl_error *err, const char *verb, const char *path)
{
    int reason = errno;
    dl_error_set(err, DL_EFAIL, "cannot %s %s: %s", verb, path, strerror(reason));
    if (reason == EINTR) {
        dl_check_interrupt(err);
    } else if (reason == ENOSPC || reason == EDQUOT) {
        dl_error_hint(err, "free some space there, then run the command again");
    } else if (reason == EACCES || reason == EROFS) {
        dl_error_hint(err, "check its permissions, or choose another place");
    } else if (dl_eq(verb, "lock")) {
        dl_error_hint(err, "choose a place on a local disk, or mount this one with file locks");
    }
}

static void release(void *resource)
{
    dl_file *file = resource;
    if (file->fd >= 0) {
        close(file->fd);
    }
}

dl_status dl_file_open(dl_arena *arena, const char *path, dl_open_mode mode, dl_file **file,
                       dl_error *err)
{
    static const int flags[] = {
        [DL_OPEN_READ] = O_RDONLY,
        [DL_OPEN_WRITE] = O_WRONLY | O_CREAT | O_TRUNC,
        [DL_OPEN_NEW] = O_WRONLY | O_CREAT | O_EXCL,
        [DL_OPEN_NEW_PROGRAM] = O_WRONLY | O_CREAT | O_EXCL,
        [DL_OPEN_UPDATE] = O_RDWR | O_CREAT,
    };
    int fd = open(path, flags[mode] | O_CLOEXEC, mode == DL_OPEN_NEW_PROGRAM ? 0777 : 0666);
    if (fd < 0) {
        return dl_fail_errno(err, mode == DL_OPEN_READ ? "read" : "write", path);
    }
    *file = DL_NEW(arena, dl_file);
    **file = (dl_file){fd, dl_strdup(arena, path), false};
    dl_defer(arena, release, *file);
    return DL_OK;
}

dl_status dl_file_close(dl_file *file, dl_error *err)
{
    int fd = file->fd;
    file->fd = -1;
    if (fd < 0 || close(fd) == 0) {
        return DL_OK;
    }
    return dl_fail_errno(err, "write", file->path);
}

dl_status dl_file_read_at(dl_file *file, void *buffer, size_t size, uint64_t offset, size_t *got,
                          dl_error *err)
{
    for (*got = 0; *got < size;) {
        char *to = (char *)buffer + *got;
        ssize_t count = offset == SEQUENTIAL
                            ? read(file->fd, to, size - *got)
                            : pread(file->fd, to, size - *got, (off_t)(offset + *got));
        if (count == 0) {
            break;
        }
        if (count > 0) {
            *got += (size_t)count;
        } else if (errno != EINTR || dl_interrupted()) {
            return dl_fail_errno(err, "read", file->path);
        }
    }
    return DL_OK;
}

dl_status dl_file_read(dl_file *file, void *buffer, size_t size, size_t *got, dl_error *err)
{
    return dl_file_read_at(file, buffer, size, SEQUENTIAL, got, err);
}

dl_status dl_file_write_at(dl_file *file, const void *bytes, size_t size, uint64_t offset,
                           dl_error *err)
{
    for (size_t done = 0; done < size;) {
        const char *from = (const char *)bytes + done;
        ssize_t count = offset == SEQUENTIAL
                            ? write(file->fd, from, size - done)
                            : pwrite(file->fd, from, size - done, (off_t)(offset + done));
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno == EINVAL && file->is_direct) { /* unaligned write, as at a file's end */
            file->is_direct = false;
            fcntl(file->fd, F_SETFL, 0);
        } else if (errno != EINTR) {
            return dl_fail_errno(err, "write", file->path);
        }
    }
    return DL_OK;
}

dl_status dl_file_write(dl_file *file, const void *bytes, size_t size, dl_error *err)
{
    return dl_file_write_at(file, bytes, size, SEQUENTIAL, err);
}

dl_status dl_file_size(dl_file *file, uint64_t *size, dl_error *err)
{
    struct stat info;
    if (fstat(file->fd, &info) != 0) {
        return dl_fail_errno(err, "read", file->path);
    }
    *size = (uint64_t)info.st_size;
    return DL_OK;
}

dl_status dl_file_truncate(dl_file *file, uint64_t size, dl_error *err)
{
    if (ftruncate(file->fd, (off_t)size) == 0) {
        return DL_OK;
    }
    return dl_fail_errno(err, "write", file->path);
}

void dl_file_write_directly(dl_file *file, uint64_t size)
{
    /* Use O_DIRECT only if fallocate works, which indicates a local file system that benefits. */
    file->is_direct =
        fallocate(file->fd, 0, 0, (off_t)size) == 0 && fcntl(file->fd, F_SETFL, O_DIRECT) == 0;
}

dl_status dl_file_set_mtime(dl_file *file, int64_t seconds, dl_error *err)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = (time_t)seconds}};
    if (futimens(file->fd, times) == 0) {
        return DL_OK;
    }
    return dl_fail_errno(err, "set the time of", file->path);
}

dl_status dl_file_sync(dl_file *file, dl_error *err)
{
    if (fsync(file->fd) == 0) {
        return DL_OK;
    }
    return dl_fail_errno(err, "flush", file->path);
}

void dl_file_start_sync(dl_file *file)
{
    sync_file_range(file->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

dl_status dl_file_lock(dl_file *file, dl_lock_mode mode, bool wait, bool *held, dl_error *err)
{
    int operation = (mode == DL_LOCK_SHARED ? LOCK_SH : LOCK_EX) | (wait ? 0 : LOCK_NB);
    int result = 0;
    while ((result = flock(file->fd, operation)) != 0 && errno == EINTR) {
        DL_TRY(dl_check_interrupt(err));
    }
    if (held) {
        *held = result == 0;
    }
    if (result == 0 || errno == EWOULDBLOCK) {
        return DL_OK;
    }
    return dl_fail_errno(err, "lock", file->path);
}
