/* Isolates a child in unprivileged namespaces: a network with no interface, and mounts that hide
 * secrets. */
#include "posix.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    if (fd >= 0) {
        close(fd);
    }
    return written;
}

dl_identity dl_own_identity(void)
{
    dl_identity own;
    snprintf(own.user, sizeof own.user, "%u %u 1", geteuid(), geteuid());
    snprintf(own.group, sizeof own.group, "%u %u 1", getegid(), getegid());
    return own;
}

static bool cover(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        return true; /* a mount over a parent folder already hides it */
    }
    if (S_ISDIR(info.st_mode)) {
        return mount("none", path, "tmpfs", MS_RDONLY, NULL) == 0;
    }
    return mount("/dev/null", path, NULL, MS_BIND, NULL) == 0;
}

bool dl_isolate_self(const dl_identity *own, const dl_strs *hidden)
{
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) != 0 ||
        !write_setting("/proc/self/setgroups", "deny") ||
        !write_setting("/proc/self/uid_map", own->user) ||
        !write_setting("/proc/self/gid_map", own->group)) {
        return false;
    }
    DL_EACH (path, hidden) {
        if (!cover(*path)) {
            return false;
        }
    }
    return true;
}

/* Some systems allow creating the namespaces and then deny their use, so try it in a child. */
bool dl_can_isolate(void)
{
    const char *paths[] = {"/etc/passwd", "/etc"};
    dl_strs hidden = {paths, DL_COUNT(paths), DL_COUNT(paths)};
    dl_identity own = dl_own_identity();
    int status = 0;
    pid_t pid = fork();
    if (pid == 0) {
        _exit(dl_isolate_self(&own, &hidden) ? 0 : 1);
    }
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    return pid > 0 && status == 0;
}
