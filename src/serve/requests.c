/* The life of a request: its checks, its route, and its line in the log. */
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <time.h>

#include "dlenv/platform/calendar.h"
#include "dlenv/platform/socket.h"
#include "server.h"

#define HEADER_LIMIT (16 * DL_KIB)
#define TARGET_LIMIT 2048
#define LOGGED_LIMIT 512

typedef enum { MAY_NOTHING, MAY_READ, MAY_WRITE } rights;

/* Compares tokens in constant time. */
static bool is_token(dl_arena *arena, const char *given, const char *token)
{
    return token && CRYPTO_memcmp(dl_sha256_of(arena, given, strlen(given)),
                                  dl_sha256_of(arena, token, strlen(token)), DL_SHA256_HEX) == 0;
}

/* Returns the bearer token, or Basic's password; or its user if the password is empty, as in
 * http://TOKEN@host. */
static const char *given_token(const request *req)
{
    const char *header = request_header(req, "Authorization");
    dl_strs words = dl_fields(req->arena, dl_or(header, ""), " ");
    if (words.len != 2 || !dl_eq_nocase(words.items[0], "Basic")) {
        if (words.len == 2 && dl_eq_nocase(words.items[0], "Bearer")) {
            return words.items[1];
        }
        return NULL;
    }
    size_t length = strlen(words.items[1]);
    char *login = DL_ARRAY(req->arena, char, length + 1);
    if (EVP_DecodeBlock((unsigned char *)login, (const unsigned char *)words.items[1],
                        (int)length) < 0) {
        return NULL;
    }
    size_t user = strcspn(login, ":");
    if (login[user] && login[user + 1]) {
        return login + user + 1;
    }
    return dl_strndup(req->arena, login, user);
}

static rights rights_of(const request *req)
{
    const dl_serve_options *options = &req->server->options;
    const char *token = given_token(req);
    if (token && is_token(req->arena, token, options->write_token)) {
        return MAY_WRITE;
    }
    if (!options->read_token || (token && is_token(req->arena, token, options->read_token))) {
        return MAY_READ;
    }
    return MAY_NOTHING;
}

static bool reads(const request *req)
{
    return req->head || dl_eq(req->method, "GET");
}

static void check_rights(request *req)
{
    const dl_serve_options *options = &req->server->options;
    bool writes = dl_eq(req->method, "PUT") || dl_eq(req->method, "DELETE");
    rights has = rights_of(req);
    if (has == MAY_NOTHING || (writes && options->write_token && !given_token(req))) {
        reply_status(req, MHD_HTTP_UNAUTHORIZED, "this needs the server's %s token",
                     writes ? "write" : "read");
        reply_header(req, "WWW-Authenticate", "Basic realm=\"dlenv\"");
    } else if (!reads(req) && (!writes || !options->write_token)) {
        reply_status(req, MHD_HTTP_METHOD_NOT_ALLOWED, "%s",
                     writes ? "this server is read-only" : "no such method");
        reply_header(req, "Allow", options->write_token ? "GET, HEAD, PUT, DELETE" : "GET, HEAD");
    } else if (writes && has != MAY_WRITE) {
        reply_status(req, MHD_HTTP_FORBIDDEN, "this needs the server's write token");
    }
}

static const char *address_of(dl_arena *arena, const char *target)
{
    const char *address = *target == '/' ? dl_url_decode(arena, target + 1) : NULL;
    if (!address || !*address) {
        return address;
    }
    const char *bare = dl_strndup(arena, address, strlen(address) - dl_ends(address, "/"));
    return dl_relative_path_fault(bare) ? NULL : address;
}

static void reply_health(request *req)
{
    if (room_is_short(req->server)) {
        reply_status(req, MHD_HTTP_SERVICE_UNAVAILABLE, "the server's disk is too full");
    } else {
        reply_status(req, MHD_HTTP_OK, "ok");
    }
}

/* Sets a reply if the headers alone decide it. */
static void screen(request *req)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(req->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    if (strlen(req->target) > TARGET_LIMIT) {
        reply_status(req, MHD_HTTP_URI_TOO_LONG, "the path is over %d bytes", TARGET_LIMIT);
    } else if (info && info->header_size > HEADER_LIMIT) {
        reply_status(req, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, "the headers are over 16 KiB");
    } else if (dl_interrupted()) {
        reply_status(req, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping");
        reply_header(req, "Connection", "close");
    } else if (dl_eq(request_header(req, DL_SENDER_HEADER),
                     req->server->options.fetch.net.sender)) {
        reply_status(req, MHD_HTTP_LOOP_DETECTED, "this server is asking itself");
    } else if (reads(req) && dl_eq(req->target, "/healthz")) {
        reply_health(req);
    } else {
        check_rights(req);
    }
    if (!req->response && !(req->address = address_of(req->arena, req->target))) {
        reply_status(req, MHD_HTTP_BAD_REQUEST, "that is not a path in this cache");
    }
}

static dl_status route(request *req, dl_error *err)
{
    const char *address = req->address;
    if (!reads(req)) {
        if (req->upload) {
            return upload_end(req, err);
        }
        return route_delete(req, err);
    }
    if (!*address || dl_eq(address, "metrics") || dl_starts(address, "-/")) {
        return route_status(req, err);
    }
    if (dl_starts(address, DL_REMOTE_BLOBS)) {
        return route_blob(req, err);
    }
    if (dl_starts(address, DL_REMOTE_LOCKS)) {
        return route_locks(req, err);
    }
    if (dl_starts(address, DL_REMOTE_NAMES)) {
        return route_names(req, err);
    }
    hub_call call;
    if (hub_call_parse(req->arena, req->target, &call)) {
        return route_hub(req, &call, err);
    }
    if (dl_ends(address, "/")) {
        return route_folder(req, err);
    }
    if (is_channel_list(req)) {
        return route_channel_list(req, err);
    }
    return route_file(req, err);
}

/* Replies with a general error. Only the log gets the cause, which may name sources and local
 * folders. */
static void reply_failure(request *req, const dl_error *err)
{
    if (dl_interrupted()) {
        reply_status(req, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping");
    } else if (err->status == DL_ENETWORK || err->status == DL_EINTEGRITY) {
        reply_status(req, MHD_HTTP_BAD_GATEWAY, "%s; the server's log has the cause",
                     err->status == DL_ENETWORK ? "the cache's own source failed"
                                                : "the cache's own source sent wrong bytes");
    } else if (room_is_short(req->server)) {
        reply_status(req, MHD_HTTP_INSUFFICIENT_STORAGE, "the server's disk is too full");
    } else {
        reply_status(req, MHD_HTTP_INTERNAL_SERVER_ERROR, "the server's log has the cause");
    }
    dl_warn(&req->server->context->events, "%s %.512s: %s", req->method, req->target, err->message);
}

/* Handles a request's headers. Returns true if it is refused and a body follows. */
static bool begin(request *req)
{
    const char *stated = request_header(req, "Content-Length");
    bool chunked = request_header(req, "Transfer-Encoding") != NULL;
    uint64_t size = 0;
    bool sized = !chunked && stated && dl_parse_u64(stated, &size);
    bool has_body = chunked || (stated && (!sized || size > 0));
    dl_error err;
    screen(req);
    if (req->response) {
        return has_body;
    }
    if (!dl_eq(req->method, "PUT")) {
        if (has_body) {
            reply_status(req, MHD_HTTP_BAD_REQUEST, "only a PUT has a body");
        }
    } else if (!sized) {
        reply_status(req, MHD_HTTP_LENGTH_REQUIRED, "an upload must state its length");
    } else if (upload_begin(req, size, &err) != DL_OK) {
        reply_failure(req, &err);
    }
    return req->response && has_body;
}

static enum MHD_Result queue(request *req)
{
    reply_header(req, "X-Content-Type-Options", "nosniff");
    if (!MHD_get_response_header(req->response, "Content-Security-Policy")) {
        /* Sandbox the reply, so that a source's page cannot act with this server's origin. */
        reply_header(req, "Content-Security-Policy", "sandbox; default-src 'none'");
    }
    if (req->cache) {
        reply_header(req, "X-Cache", req->cache);
    }
    return MHD_queue_response(req->connection, req->status, req->response);
}

enum MHD_Result request_step(void *user, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *bytes,
                             size_t *size, void **state)
{
    request *req = *state;
    if (!req) {
        dl_arena *arena = dl_arena_new();
        req = *state = DL_NEW(arena, request);
        *req = (request){.server = user,
                         .arena = arena,
                         .connection = connection,
                         .method = dl_strdup(arena, method),
                         .version = dl_strdup(arena, version),
                         .target = dl_strdup(arena, url),
                         .head = dl_eq(method, "HEAD"),
                         .began_at = dl_clock_ms()};
        req->server->count.active++;
        connections_mark(req->server->connections, connection, true);
        /* Replying this early closes the connection, so do it only to refuse a body. */
        if (begin(req)) {
            return queue(req);
        }
        return MHD_YES;
    }
    if (*size > 0) {
        upload_take(req, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    dl_error err;
    request_busy(req, true);
    if (!req->response && route(req, &err) != DL_OK) {
        reply_failure(req, &err);
    }
    request_busy(req, false);
    return queue(req);
}

/* Escapes and truncates a client's text, so that it stays on one line of the log. */
static const char *quoted(dl_arena *arena, const char *text)
{
    dl_buf out = {.arena = arena};
    for (; text && *text && out.len < LOGGED_LIMIT; text++) {
        if (*text < ' ' || *text > '~' || *text == '"' || *text == '\\') {
            dl_buf_printf(&out, "\\x%02X", (unsigned char)*text);
        } else {
            dl_buf_putc(&out, *text);
        }
    }
    return dl_buf_str(&out);
}

static void write_log(const request *req, bool complete)
{
    dl_arena *arena = req->arena;
    const dl_serve_options *options = &req->server->options;
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(req->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    options->log(options->log_user,
                 dl_format(arena, "%s %s \"%s %s\" %u %" PRIu64 " %s %" PRIu64 "ms%s",
                           dl_format_utc(arena, "%Y-%m-%dT%H:%M:%SZ", time(NULL)),
                           info ? dl_peer_text(arena, info->client_addr) : "-",
                           quoted(arena, req->method), quoted(arena, req->target), req->status,
                           req->length, dl_or(req->cache, "-"), dl_clock_ms() - req->began_at,
                           complete ? "" : " cut"));
}

void request_end(void *user, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode how)
{
    dl_server *server = user;
    request *req = *state;
    if (!req) {
        return;
    }
    bool complete = how == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    server->count.replies[req->status / 100]++;
    server->count.sent_bytes += complete ? req->length : 0;
    if (server->options.log) {
        write_log(req, complete);
    }
    if (req->response) {
        MHD_destroy_response(req->response);
    }
    dl_arena_free(req->arena);
    *state = NULL;
    connections_mark(server->connections, connection, false);
    server->count.active--;
}
