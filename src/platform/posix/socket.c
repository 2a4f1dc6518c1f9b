#include "posix.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "dlenv/platform/socket.h"

#define MOST_FILES 65536

/* Returns the listening socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address)
{
    int on = 1, off = 0;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address->ai_family == AF_INET6) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    }
    if (bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        int reason = errno;
        close(fd);
        errno = reason;
        return -1;
    }
    return fd;
}

dl_status dl_listen(dl_arena *arena, const char *host, const char *port, dl_listener *listener,
                    dl_error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found = NULL;
    int code = getaddrinfo(host, port, &hints, &found);
    if (code != 0) {
        return dl_fail(err, DL_EUSAGE, "%s", gai_strerror(code));
    }
    int fd = listen_at(found), reason = errno;
    freeaddrinfo(found);
    if (fd < 0) {
        return dl_fail(err, DL_EFAIL, "%s", strerror(reason));
    }
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char *name = DL_ARRAY(arena, char, NI_MAXHOST), *number = DL_ARRAY(arena, char, NI_MAXSERV);
    getsockname(fd, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, name, NI_MAXHOST, number, NI_MAXSERV,
                NI_NUMERICHOST | NI_NUMERICSERV);
    *listener = (dl_listener){(uintptr_t)fd, name, number};
    return DL_OK;
}

void dl_socket_shut_down(uintptr_t socket)
{
    shutdown((int)socket, SHUT_RDWR);
}

bool dl_socket_accept(uintptr_t listener, dl_accepted *client)
{
    socklen_t size = sizeof client->address;
    int fd = accept4((int)listener, (struct sockaddr *)client->address, &size, SOCK_CLOEXEC);
    client->socket = (uintptr_t)fd;
    client->address_size = size;
    return fd >= 0;
}

bool dl_socket_pair(uintptr_t ends[2])
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) != 0) {
        return false;
    }
    ends[0] = (uintptr_t)fds[0];
    ends[1] = (uintptr_t)fds[1];
    return true;
}

bool dl_socket_wait(const dl_socket_interest *interests, size_t count, int milliseconds)
{
    struct pollfd polled[2] = {0};
    nfds_t used = 0;
    for (size_t i = 0; i < count; i++) {
        short events = (short)(interests[i].read * POLLIN | interests[i].write * POLLOUT);
        if (events) {
            polled[used++] = (struct pollfd){.fd = (int)interests[i].socket, .events = events};
        }
    }
    return poll(polled, used, milliseconds) > 0;
}

const char *dl_peer_text(dl_arena *arena, const struct sockaddr *address)
{
    char name[NI_MAXHOST];
    socklen_t size =
        address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    if (getnameinfo(address, size, name, sizeof name, NULL, 0, NI_NUMERICHOST) == 0) {
        return dl_strdup(arena, name);
    }
    return "-";
}

int dl_open_sendable(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

void dl_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = DL_MAX(limit.rlim_cur, DL_MIN(limit.rlim_max, MOST_FILES));
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

const char *dl_host_name(dl_arena *arena)
{
    char name[256] = "";
    if (gethostname(name, sizeof name - 1) != 0) {
        return NULL;
    }
    return dl_strdup(arena, name);
}
