/* The system calls that the server needs and libmicrohttpd does not provide. */
#ifndef DLENV_PLATFORM_SOCKET_H
#define DLENV_PLATFORM_SOCKET_H

#include "dlenv/base.h"

struct sockaddr;

typedef struct {
    uintptr_t socket; /* the caller closes it */
    const char *host; /* numeric */
    const char *port; /* the actual port, even if 0 was requested */
} dl_listener;

/* Listens on the first address of `host`. On Linux, a restarted server can reuse its port at
 * once. */
dl_status dl_listen(dl_arena *arena, const char *host, const char *port, dl_listener *listener,
                    dl_error *err);
/* Ends a connection, and wakes whichever thread waits on it. The socket must still be closed. */
void dl_socket_shut_down(uintptr_t socket);
typedef struct {
    uintptr_t socket; /* the caller closes it */
    _Alignas(max_align_t) char address[128];
    size_t address_size;
} dl_accepted;
bool dl_socket_accept(uintptr_t listener, dl_accepted *client);
/* Creates two connected sockets, which the caller closes. */
bool dl_socket_pair(uintptr_t ends[2]);

typedef struct {
    uintptr_t socket;
    bool read, write;
} dl_socket_interest;
/* Waits for one of up to two sockets to become ready. Returns whether one did in time. */
bool dl_socket_wait(const dl_socket_interest *interests, size_t count, int milliseconds);

/* Formats an address as "127.0.0.1" or "::1"; returns "-" if it cannot. */
const char *dl_peer_text(dl_arena *arena, const struct sockaddr *address) DL_NONNULL;

/* Opens a file for zero-copy sending. Returns a descriptor that the caller closes, or -1 on failure
 * and always on Windows. */
int dl_open_sendable(const char *path);
/* This machine's name, or NULL. */
const char *dl_host_name(dl_arena *arena);
/* Lets the process open as many files as the system allows it. */
void dl_raise_file_limit(void);

#endif
