#include "connections.h"

#include "dlenv/platform/socket.h"

typedef struct {
    dl_arena *arena;
    uintptr_t socket;
    const char *peer;
    bool in_use;
    uint64_t turn; /* the turn at which `in_use` last changed */
} client;

struct connections {
    dl_mutex *mutex; /* guards the rest, and each client */
    client **open;
    size_t count, most;
    uint64_t turn;
};

connections *connections_new(dl_arena *arena, unsigned most)
{
    connections *all = DL_NEW(arena, connections);
    *all = (connections){
        .mutex = dl_mutex_new(arena), .open = DL_ARRAY(arena, client *, most), .most = most};
    return all;
}

static void take_out(connections *all, const client *leaver)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->open[i] == leaver) {
            all->open[i] = all->open[--all->count];
            return;
        }
    }
}

/* Returns the client that has been idle, or partway through its headers, for longest; or NULL. */
static const client *longest_waiting(const connections *all)
{
    const client *found = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const client *each = all->open[i];
        if (!each->in_use && (!found || each->turn < found->turn)) {
            found = each;
        }
    }
    return found;
}

/* Returns a client from the address with the most connections, or NULL if dropping it would leave
 * that address with fewer than the newcomer's. */
static const client *of_greediest_peer(const connections *all, const client *newcomer)
{
    DL_SCRATCH(scratch);
    dl_map counts = {0};
    const client *found = NULL;
    size_t most = 0;
    for (size_t i = 0; i < all->count; i++) {
        size_t *count = dl_map_get(&counts, all->open[i]->peer);
        if (!count) {
            count = DL_NEW(scratch, size_t);
            dl_map_put(scratch, &counts, all->open[i]->peer, count);
        }
        if (++*count > most) {
            most = *count;
            found = all->open[i];
        }
    }
    const size_t *own = dl_map_get(&counts, newcomer->peer);
    size_t with_newcomer = own ? *own + 1 : 1;
    return most > with_newcomer ? found : NULL;
}

static void admit(connections *all, client *newcomer)
{
    if (all->count == all->most) {
        const client *leaver = longest_waiting(all);
        if (!leaver) {
            leaver = of_greediest_peer(all, newcomer);
        }
        if (!leaver) {
            dl_socket_shut_down(newcomer->socket);
            return;
        }
        dl_socket_shut_down(leaver->socket);
        take_out(all, leaver);
    }
    newcomer->turn = ++all->turn;
    all->open[all->count++] = newcomer;
}

static client *client_new(struct MHD_Connection *connection)
{
    dl_arena *arena = dl_arena_new();
    client *made = DL_NEW(arena, client);
    made->arena = arena;
    made->socket = (uintptr_t)MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                       ->connect_fd;
    made->peer = dl_peer_text(
        arena,
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    return made;
}

/* libmicrohttpd calls this before it closes a socket, so every socket in the list is open. */
void connections_notify(void *user, struct MHD_Connection *connection, void **state,
                        enum MHD_ConnectionNotificationCode what)
{
    connections *all = user;
    dl_mutex_lock(all->mutex);
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = client_new(connection);
        admit(all, *state);
    } else {
        const client *leaver = *state;
        take_out(all, leaver);
        dl_arena_free(leaver->arena);
    }
    dl_mutex_unlock(all->mutex);
}

void connections_mark(connections *all, struct MHD_Connection *connection, bool in_use)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
    if (!info) {
        return;
    }
    client *marked = info->socket_context;
    dl_mutex_lock(all->mutex);
    marked->in_use = in_use;
    marked->turn = ++all->turn;
    dl_mutex_unlock(all->mutex);
}
