#include "posix.h"

#include <dirent.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

/* From linux/fs.h and linux/magic.h, which a musl toolchain lacks. */
#define CLONE_FILE _IOW(0x94, 9, int)
#define FAT_MAGIC 0x4D44

static dl_file_kind kind_of(mode_t mode)
{
    if (S_ISREG(mode)) {
        return DL_REGULAR;
    }
    if (S_ISDIR(mode)) {
        return DL_DIRECTORY;
    }
    return S_ISLNK(mode) ? DL_SYMLINK : DL_SPECIAL;
}

static dl_stat describe(int result, const struct stat *info)
{
    if (result != 0) {
        return (dl_stat){0};
    }
    return (dl_stat){
        .kind = kind_of(info->st_mode),
        .size = (uint64_t)info->st_size,
        .mtime_ns = (int64_t)((uint64_t)info->st_mtim.tv_sec * 1000000000U +
                              (uint64_t)info->st_mtim.tv_nsec),
        .executable = (info->st_mode & S_IXUSR) != 0,
        .device = info->st_dev,
        .inode = info->st_ino,
        .links = info->st_nlink,
    };
}

dl_stat dl_stat_path(const char *path)
{
    struct stat info;
    return describe(stat(path, &info), &info);
}

dl_stat dl_stat_link(const char *path)
{
    struct stat info;
    return describe(lstat(path, &info), &info);
}

dl_status dl_make_dir(const char *path, dl_error *err)
{
    if (mkdir(path, 0777) == 0) {
        return DL_OK;
    }
    int reason = errno;
    if (dl_is_dir(path)) {
        return DL_OK;
    }
    errno = reason;
    return dl_fail_errno(err, "create the folder", path);
}

dl_status dl_remove(const char *path, dl_error *err)
{
    if (remove(path) == 0 || errno == ENOENT || errno == ENOTDIR) {
        return DL_OK;
    }
    return dl_fail_errno(err, "remove", path);
}

dl_status dl_rename(const char *from, const char *to, dl_error *err)
{
    if (rename(from, to) == 0) {
        return DL_OK;
    }
    return dl_fail_errno(err, "move a file into place at", to);
}

dl_status dl_list_dir(dl_arena *arena, const char *path, dl_strs *names, dl_error *err)
{
    *names = (dl_strs){0};
    DIR *dir = opendir(path);
    if (!dir) {
        return dl_fail_errno(err, "list", path);
    }
    const struct dirent *entry = NULL;
    while (errno = 0, (entry = readdir(dir))) {
        if (!dl_eq(entry->d_name, ".") && !dl_eq(entry->d_name, "..")) {
            DL_PUSH(arena, names, dl_strdup(arena, entry->d_name));
        }
    }
    dl_status status = errno == 0 ? DL_OK : dl_fail_errno(err, "list", path);
    closedir(dir);
    dl_strs_sort(names);
    return status;
}

dl_status dl_sync_dir(const char *path, dl_error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        return dl_fail_errno(err, "flush", path);
    }
    /* Some network and FUSE file systems cannot flush a folder. */
    dl_status status = fsync(fd) == 0 || errno == EINVAL || errno == ENOTSUP
                           ? DL_OK
                           : dl_fail_errno(err, "flush", path);
    close(fd);
    return status;
}

dl_status dl_make_symlink(const char *target, const char *path, dl_error *err)
{
    if (symlink(target, path) == 0) {
        return DL_OK;
    }
    return dl_fail_errno(err, "create the link", path);
}

dl_status dl_read_symlink(dl_arena *arena, const char *path, const char **target, dl_error *err)
{
    char buffer[PATH_MAX];
    ssize_t length = readlink(path, buffer, sizeof buffer);
    if (length < 0) {
        return dl_fail_errno(err, "read the link", path);
    }
    *target = dl_strndup(arena, buffer, (size_t)length);
    return DL_OK;
}

bool dl_try_hard_link(const char *from, const char *to)
{
    return link(from, to) == 0;
}

bool dl_try_clone(const char *from, const char *to)
{
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0) {
        return false;
    }
    int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool cloned = copy >= 0 && ioctl(copy, CLONE_FILE, source) == 0 && fsync(copy) == 0;
    if (copy >= 0) {
        close(copy);
        if (!cloned) {
            unlink(to);
        }
    }
    close(source);
    return cloned;
}

dl_status dl_set_mode(const char *path, bool writable, bool executable, dl_error *err)
{
    mode_t mode = (executable ? 0555U : 0444U) | (writable ? 0200U : 0U);
    if (chmod(path, mode) == 0 || errno == EPERM || errno == ENOTSUP || errno == ENOSYS) {
        return DL_OK;
    }
    return dl_fail_errno(err, "set the permissions of", path);
}

dl_status dl_set_mtime(const char *path, int64_t seconds, dl_error *err)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = (time_t)seconds}};
    if (utimensat(AT_FDCWD, path, times, 0) == 0) {
        return DL_OK;
    }
    return dl_fail_errno(err, "set the time of", path);
}

dl_status dl_disk_of(const char *path, dl_disk *disk, dl_error *err)
{
    struct statfs info;
    if (statfs(path, &info) != 0) {
        return dl_fail_errno(err, "find the free space at", path);
    }
    /* A file system that reports no size at all (ramfs, some FUSE) is treated as unlimited. */
    disk->free = info.f_blocks > 0 ? info.f_bavail * (uint64_t)info.f_bsize : UINT64_MAX;
    disk->largest_file = info.f_type == FAT_MAGIC ? UINT32_MAX : UINT64_MAX;
    return DL_OK;
}

bool dl_path_is_absolute(const char *path)
{
    return *path == '/';
}

const char *dl_path_absolute(dl_arena *arena, const char *path)
{
    char current[PATH_MAX];
    if (!dl_path_is_absolute(path) && getcwd(current, sizeof current)) {
        path = dl_format(arena, "%s/%s", current, path);
    }
    dl_strs given = dl_fields(arena, path, "/");
    const char *result = "/";
    DL_EACH (part, &given) {
        if (dl_eq(*part, "..")) {
            /* ".." after a symlink means the parent of the link's target. */
            const char *real = dl_path_real(arena, result);
            bool linked = real && dl_stat_link(result).kind == DL_SYMLINK;
            result = dl_path_parent(arena, linked ? real : result);
        } else if (!dl_eq(*part, ".")) {
            result = dl_path_join(arena, result, *part);
        }
    }
    return result;
}

const char *dl_path_real(dl_arena *arena, const char *path)
{
    char buffer[PATH_MAX];
    return dl_strdup(arena, realpath(path, buffer));
}

bool dl_path_equal(const char *first, const char *second)
{
    return dl_eq(first, second);
}

const char *dl_path_native(dl_arena *arena, const char *path)
{
    return dl_strndup(arena, path, strlen(path));
}

const char *dl_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
