/* Starting, housekeeping and stopping. */
#include "server.h"

#include "dlenv/platform/socket.h"
#include "tls.h"

/* Memory per connection, for a request's headers and each piece of an upload. */
#define CONNECTION_MEMORY ((size_t)(64 * DL_KIB))
#define THREAD_STACK ((size_t)DL_MIB)
/* Slots beyond --max-connections, for dropped connections whose threads have not ended yet. */
#define CLOSING_CONNECTIONS 1000
#define TICK_MS 100
#define SCAN_EVERY_MS 1000
#define LIST_EVERY_MS 10000
#define SAVE_EVERY_MS 60000
#define ASKER_LIFE_S 30
#define MOST_ASKERS 32
#define GRACE_MS 10000
#define PUBLISHED "published"

/* Leaves the path encoded. It is decoded later, where a %00 can be refused. */
static size_t keep_escapes(void *user, struct MHD_Connection *connection, char *text)
{
    (void)user;
    (void)connection;
    return strlen(text);
}

static dl_status read_sources(dl_arena *arena, dl_server *server, dl_error *err)
{
    dl_mirrors *mirrors = NULL;
    DL_TRY(dl_mirrors_open(arena, server->context, &server->options.fetch.mirrors, &mirrors, err));
    server->sources = dl_mirrors_names(mirrors);
    DL_EACH (name, &server->sources) {
        const dl_source *source = NULL;
        if (dl_eq(*name, DL_SOURCE_PYPI) && !server->options.pull_through) {
            continue; /* skip it: finding its mirror may run pip */
        }
        DL_TRY(dl_mirrors_source(mirrors, *name, &source, err));
        if (!source->built_in && listing_is_taken(*name)) {
            dl_error_set(err, DL_EUSAGE, "the source `%s` cannot be served: /%s/ has another use",
                         *name, *name);
            return dl_hint(err, "give it another name, with `dlenv mirror remove` and `add`");
        }
        if (!source->built_in) {
            DL_PUSH(arena, &server->own_sources, *name);
        }
    }
    DL_EACH (artifact, &server->options.known) {
        const char *address = listing_address(arena, artifact->source, artifact->path);
        if (address) {
            dl_map_put(arena, &server->known, address, artifact);
        }
    }
    return DL_OK;
}

static dl_status open_parts(dl_arena *arena, dl_server *server, dl_error *err)
{
    const dl_context *context = server->context;
    const dl_serve_options *options = &server->options;
    dl_fetcher *first = NULL;
    dl_remote *lock_remote = NULL;
    /* A fetcher caches what it has read, so it must expire before an index page does. */
    server->page_pool =
        dl_pool_new(arena, context, &options->fetch,
                    1000 * DL_MIN(options->index_ttl_s / 2, ASKER_LIFE_S), MOST_ASKERS);
    server->remote_pool =
        dl_pool_new(arena, context, &options->fetch, ASKER_LIFE_S * 1000, SIZE_MAX);
    /* Default to one connection: a file then arrives in order, and can be streamed at once. */
    dl_fetch_options hauling = options->fetch;
    hauling.jobs = DL_MAX(hauling.jobs, 1);
    /* Do not wait for another process's download: it may be our own client, on the same home. */
    hauling.impatient = true;
    server->file_pool = dl_pool_new(arena, context, &hauling, 0, SIZE_MAX);
    /* Borrow a fetcher now, to report bad options early and to keep libcurl initialised. */
    DL_TRY(dl_pool_borrow(arena, server->file_pool, &first, err));
    DL_TRY(read_sources(arena, server, err));
    DL_TRY(dl_remote_open(arena, server->remote_pool,
                          options->remote ? options->remote
                                          : dl_path_join(arena, context->home, PUBLISHED),
                          &lock_remote, err));
    server->remote = options->remote ? lock_remote : NULL;
    DL_TRY(inventory_open(arena, context, lock_remote, &server->inventory, err));
    server->usage = usage_open(arena, server->inventory);
    server->absences = absences_open(arena, server->inventory->store);
    server->connections = connections_new(arena, options->max_connections);
    server->flights = flights_new(arena);
    return DL_OK;
}

static void stop_daemon(void *daemon)
{
    MHD_stop_daemon(daemon);
}

static dl_status start_daemon(dl_arena *arena, dl_server *server, dl_error *err)
{
    const dl_serve_options *options = &server->options;
    dl_listener listener;
    if (dl_listen(arena, options->host, options->port, &listener, err) != DL_OK) {
        dl_error_prefix(err, "cannot listen on %s port %s", options->host, options->port);
        return dl_hint(err, "choose an address of this machine and a free port with --listen");
    }
    const char *scheme = "http";
    unsigned flags = MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                     MHD_USE_AUTO | MHD_USE_ITC;
    struct MHD_OptionItem listening[] = {
        {MHD_OPTION_LISTEN_SOCKET, (intptr_t)listener.socket, NULL}, {MHD_OPTION_END, 0, NULL}};
    if (options->tls_certificate) {
        scheme = "https";
        flags |= MHD_USE_NO_LISTEN_SOCKET;
        listening[0].option = MHD_OPTION_END;
    }
    server->url = dl_format(arena, strchr(listener.host, ':') ? "%s://[%s]:%s" : "%s://%s:%s",
                            scheme, listener.host, listener.port);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, request_step, server,                                  //
        MHD_OPTION_ARRAY, listening,                                                 //
        MHD_OPTION_NOTIFY_COMPLETED, request_end, server,                            //
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,                            //
        MHD_OPTION_NOTIFY_CONNECTION, connections_notify, server->connections,       //
        MHD_OPTION_CONNECTION_LIMIT, options->max_connections + CLOSING_CONNECTIONS, //
        MHD_OPTION_CONNECTION_TIMEOUT, options->idle_timeout_s,                      //
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,                       //
        MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK,                                  //
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_END);
    if (!daemon) {
        return dl_fail(err, DL_EFAIL, "libmicrohttpd cannot start at %s", server->url);
    }
    dl_defer(arena, stop_daemon, daemon);
    if (options->tls_certificate) {
        DL_TRY(tls_start(arena, server, listener.socket, daemon, err));
    }
    bool is_open = !dl_starts(listener.host, "127.") && !dl_eq(listener.host, "::1");
    if (is_open && !options->tls_certificate && (options->read_token || options->write_token)) {
        dl_warn(&server->context->events,
                "tokens cross the network as plain text; --tls-cert and --tls-key prevent that");
    }
    if (is_open && !options->read_token) {
        dl_warn(&server->context->events,
                "anyone who can reach this port can read the store; --read-token-file limits that");
    }
    return DL_OK;
}

dl_status dl_server_start(dl_arena *arena, const dl_context *context,
                          const dl_serve_options *options, dl_server **server, dl_error *err)
{
    *server = DL_NEW(arena, dl_server);
    **server = (dl_server){.context = context,
                           .options = *options,
                           .publishing = dl_mutex_new(arena),
                           .noting = dl_mutex_new(arena),
                           .evicting = dl_mutex_new(arena),
                           .started_at = dl_clock_ms()};
    (*server)->options.fetch.net.sender = dl_random_name(arena, "");
    (*server)->options.fetch.forgets_absences = true;
    dl_raise_file_limit();
    DL_TRY(open_parts(arena, *server, err));
    return start_daemon(arena, *server, err);
}

const char *dl_server_url(const dl_server *server)
{
    return server->url;
}

typedef struct {
    dl_status (*run)(dl_server *server, dl_error *err);
    uint64_t every_ms, due_at;
    bool failing;
} chore;

static dl_status scan_store(dl_server *server, dl_error *err)
{
    dl_pool_prune(server->page_pool);
    dl_pool_prune(server->remote_pool);
    return inventory_scan(server->inventory, false, err);
}

static dl_status list_stacks(dl_server *server, dl_error *err)
{
    return inventory_follow(server->inventory, LIST_EVERY_MS, err);
}

static dl_status save_notes(dl_server *server, dl_error *err)
{
    (void)err;
    usage_save(server->usage);
    absences_save(server->absences);
    return DL_OK;
}

/* Runs a chore. A failure that persists is reported only once. */
static void do_chore(dl_server *server, chore *each)
{
    dl_error err;
    bool failed = each->run(server, &err) != DL_OK;
    if (failed && !each->failing && !dl_interrupted()) {
        dl_warn(&server->context->events, "%s", err.message);
    }
    each->failing = failed;
    each->due_at = dl_clock_ms() + each->every_ms;
}

/* Lists the stacks in a loop. It has its own thread, since a remote may not answer for minutes. */
static void watch_stacks(void *server)
{
    chore listing = {.run = list_stacks};
    while (!dl_interrupted()) {
        do_chore(server, &listing);
    }
}

dl_status dl_server_run(dl_server *server, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_thread *watcher = NULL;
    chore chores[] = {{.run = scan_store, .every_ms = SCAN_EVERY_MS},
                      {.run = room_keep_limit},
                      {.run = room_keep_reserve, .every_ms = SCAN_EVERY_MS},
                      {.run = save_notes, .every_ms = SAVE_EVERY_MS}};
    DL_TRY(origins_start(server, err));
    DL_TRY(dl_thread_start(scratch, watch_stacks, server, &watcher, err));
    for (; !dl_interrupted(); dl_sleep_ms(TICK_MS)) {
        for (size_t i = 0; i < DL_COUNT(chores); i++) {
            if (dl_clock_ms() >= chores[i].due_at) {
                do_chore(server, &chores[i]);
            }
        }
    }
    dl_thread_join(watcher);
    uint64_t until = dl_clock_ms() + GRACE_MS;
    while (server->count.active > 0 && dl_clock_ms() < until) {
        dl_sleep_ms(TICK_MS / 10);
    }
    return save_notes(server, err);
}
