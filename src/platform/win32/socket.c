#include "win32.h"

#include <winsock2.h>
#include <ws2tcpip.h>

#include "dlenv/platform/socket.h"

static dl_status fail_with(dl_arena *arena, int code, dl_status status, dl_error *err)
{
    wchar_t text[256] = L"";
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL, (DWORD)code, 0,
                   text, DL_COUNT(text), NULL);
    return dl_fail(err, status, "%s (error %d)", dl_trim(arena, win_narrow(arena, text)), code);
}

/* Returns 0, or the Winsock error code. */
static int listen_at(const struct addrinfo *address, SOCKET *made)
{
    const DWORD on = 1, off = 0;
    *made = WSASocketW(address->ai_family, SOCK_STREAM, 0, NULL, 0,
                       WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (*made == INVALID_SOCKET) {
        return WSAGetLastError();
    }
    /* Without SO_EXCLUSIVEADDRUSE, another program could take the port over. */
    setsockopt(*made, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, (const char *)&on, sizeof on);
    if (address->ai_family == AF_INET6) {
        setsockopt(*made, IPPROTO_IPV6, IPV6_V6ONLY, (const char *)&off, sizeof off);
    }
    if (bind(*made, address->ai_addr, (int)address->ai_addrlen) != 0 ||
        listen(*made, SOMAXCONN) != 0) {
        int reason = WSAGetLastError();
        closesocket(*made);
        return reason;
    }
    return 0;
}

dl_status dl_listen(dl_arena *arena, const char *host, const char *port, dl_listener *listener,
                    dl_error *err)
{
    WSADATA about;
    SOCKET made = INVALID_SOCKET;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    int code = WSAStartup(MAKEWORD(2, 2), &about);
    if (code != 0 || (code = getaddrinfo(host, port, &hints, &found)) != 0) {
        return fail_with(arena, code, DL_EUSAGE, err);
    }
    code = listen_at(found, &made);
    freeaddrinfo(found);
    if (code != 0) {
        return fail_with(arena, code, DL_EFAIL, err);
    }
    struct sockaddr_storage bound;
    int size = sizeof bound;
    char *name = DL_ARRAY(arena, char, NI_MAXHOST), *number = DL_ARRAY(arena, char, NI_MAXSERV);
    getsockname(made, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, name, NI_MAXHOST, number, NI_MAXSERV,
                NI_NUMERICHOST | NI_NUMERICSERV);
    *listener = (dl_listener){made, name, number};
    return DL_OK;
}

void dl_socket_shut_down(uintptr_t socket)
{
    shutdown((SOCKET)socket, SD_BOTH);
}

bool dl_socket_accept(uintptr_t listener, dl_accepted *client)
{
    int size = sizeof client->address;
    client->socket = accept((SOCKET)listener, (struct sockaddr *)client->address, &size);
    client->address_size = (size_t)size;
    return client->socket != INVALID_SOCKET;
}

/* Windows has no socketpair, so this makes a TCP connection over loopback. */
bool dl_socket_pair(uintptr_t ends[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in own = {0}, peer = {0};
    struct addrinfo place = {
        .ai_family = AF_INET, .ai_addr = (struct sockaddr *)&address, .ai_addrlen = sizeof address};
    int size = sizeof address;
    SOCKET listener = INVALID_SOCKET, second = INVALID_SOCKET;
    if (listen_at(&place, &listener) != 0) {
        return false;
    }
    SOCKET first = WSASocketW(AF_INET, SOCK_STREAM, 0, NULL, 0,
                              WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (getsockname(listener, place.ai_addr, &size) == 0 &&
        connect(first, place.ai_addr, size) == 0 &&
        getsockname(first, (struct sockaddr *)&own, &size) == 0) {
        second = accept(listener, (struct sockaddr *)&peer, &size);
    }
    closesocket(listener);
    /* Another program may have connected first. */
    if (second == INVALID_SOCKET || peer.sin_port != own.sin_port ||
        peer.sin_addr.s_addr != own.sin_addr.s_addr) {
        closesocket(first);
        closesocket(second);
        return false;
    }
    const DWORD on = 1;
    setsockopt(first, IPPROTO_TCP, TCP_NODELAY, (const char *)&on, sizeof on);
    ends[0] = first;
    ends[1] = second;
    return true;
}

bool dl_socket_wait(const dl_socket_interest *interests, size_t count, int milliseconds)
{
    WSAPOLLFD polled[2] = {0};
    ULONG used = 0;
    for (size_t i = 0; i < count; i++) {
        SHORT events = (SHORT)(interests[i].read * POLLRDNORM | interests[i].write * POLLWRNORM);
        if (events) {
            polled[used++] = (WSAPOLLFD){.fd = (SOCKET)interests[i].socket, .events = events};
        }
    }
    return WSAPoll(polled, used, milliseconds) > 0;
}

const char *dl_peer_text(dl_arena *arena, const struct sockaddr *address)
{
    char name[NI_MAXHOST];
    socklen_t size =
        address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    return getnameinfo(address, size, name, sizeof name, NULL, 0, NI_NUMERICHOST) == 0
               ? dl_strdup(arena, name)
               : "-";
}

int dl_open_sendable(const char *path)
{
    (void)path;
    return -1;
}

void dl_raise_file_limit(void)
{
    /* Handles have no such limit. */
}

const char *dl_host_name(dl_arena *arena)
{
    return dl_getenv(arena, "COMPUTERNAME");
}
