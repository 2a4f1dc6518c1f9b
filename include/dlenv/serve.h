/* The team cache: the store over HTTP, for dlenv, pip and uv. docs/team-cache.md lists its URLs. */
#ifndef DLENV_SERVE_H
#define DLENV_SERVE_H

#include "dlenv/remote.h"

/* Everything that the options point to must outlive the server. */
typedef struct {
    const char *host, *port;
    const char *tls_certificate, *tls_key; /* PEM files; both NULL for plain HTTP */
    const char *read_token;                /* NULL lets anyone read */
    const char *write_token;               /* NULL lets nobody write */
    bool pull_through;
    const char *remote; /* keeps the stacks and files, with the store as only a cache; or NULL */
    dl_fetch_options fetch;
    dl_artifacts known; /* required digests of upstream files: `source`, `path` and `sha256` */
    uint64_t index_ttl_s;
    uint64_t max_size; /* of the store's files; 0 for no limit */
    uint64_t max_upload;
    unsigned max_connections, idle_timeout_s;
    /* Called, from any thread, with one line for each request, without a newline. */
    void (*log)(void *user, const char *line);
    void *log_user;
} dl_serve_options;

typedef struct dl_server dl_server;

/* Starts serving on other threads. Freeing the arena stops the server, and aborts its requests. */
dl_status dl_server_start(dl_arena *arena, const dl_context *context,
                          const dl_serve_options *options, dl_server **server, dl_error *err);
/* Returns a URL such as "http://127.0.0.1:8080". */
const char *dl_server_url(const dl_server *server) DL_NONNULL;
/* Does the housekeeping until Ctrl-C or SIGTERM, then gives replies a few seconds to end. */
dl_status dl_server_run(dl_server *server, dl_error *err);

/* Adds a lock, whose files the store has, to a tree that any web server can serve to pip. */
dl_status dl_site_export(const dl_context *context, dl_store *store, const dl_lock *lock,
                         const char *dir, dl_error *err);

#endif
