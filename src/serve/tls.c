/* Each connection has a thread that moves bytes between the client's TLS and a socket whose other
 * end the daemon has. The daemon is told the client's own address, and its limits and timeouts end
 * the connection as they end a plain one. */
#include "tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "dlenv/platform/socket.h"

#define BUFFER_SIZE (64 * 1024)
#define TICK_MS 250
/* How long to keep reading from a client after its last answer. Closing at once would reset the
 * connection, and could lose that answer. */
#define LINGER_MS 2000

typedef struct front front;

typedef struct {
    char bytes[BUFFER_SIZE];
    int start, end;
} buffer;

typedef struct {
    dl_arena *arena;
    const front *front;
    dl_thread *thread;
    uintptr_t outer, inner;
    _Atomic bool ended;
} relay;

struct front {
    dl_arena *arena; /* used only by the accepting thread */
    const dl_server *server;
    struct MHD_Daemon *daemon;
    SSL_CTX *settings;
    uintptr_t listener;
    dl_thread *thread;
    DL_VEC(relay *) relays;
    _Atomic bool stopping;
};

/* One side of a relay. */
typedef struct {
    BIO *stream;
    dl_socket_interest *interest;
} side;

typedef enum { FLOW_MOVED, FLOW_WAITS, FLOW_SOURCE_ENDED, FLOW_SINK_ENDED } flow;

static bool must_wait(const side *self)
{
    if (!BIO_should_retry(self->stream)) {
        return false;
    }
    /* TLS may have to write in order to read, and the other way round. */
    if (BIO_should_write(self->stream)) {
        self->interest->write = true;
    } else {
        self->interest->read = true;
    }
    return true;
}

static flow move_bytes(const side *source, buffer *held, const side *sink)
{
    ERR_clear_error();
    if (held->start == held->end) {
        int got = BIO_read(source->stream, held->bytes, BUFFER_SIZE);
        if (got <= 0) {
            if (must_wait(source)) {
                return FLOW_WAITS;
            }
            return FLOW_SOURCE_ENDED;
        }
        held->start = 0;
        held->end = got;
    }
    int sent = BIO_write(sink->stream, held->bytes + held->start, held->end - held->start);
    if (sent <= 0) {
        return must_wait(sink) ? FLOW_WAITS : FLOW_SINK_ENDED;
    }
    held->start += sent;
    return FLOW_MOVED;
}

static void linger(const relay *self, const side *client, buffer *spare)
{
    BIO_ssl_shutdown(client->stream);
    uint64_t until = dl_clock_ms() + LINGER_MS;
    while (dl_clock_ms() < until && !self->front->stopping) {
        dl_socket_wait(&(dl_socket_interest){self->outer, .read = true}, 1, TICK_MS);
        BIO *socket = BIO_next(client->stream);
        if (BIO_read(socket, spare->bytes, BUFFER_SIZE) <= 0 && !BIO_should_retry(socket)) {
            return;
        }
    }
}

static void run_relay(void *user)
{
    DL_SCRATCH(scratch);
    relay *self = user;
    buffer *question = DL_NEW(scratch, buffer), *reply = DL_NEW(scratch, buffer);
    dl_socket_interest interests[2];
    side client = {dl_allocated(BIO_new_ssl(self->front->settings, 0)), &interests[0]};
    side daemon = {dl_allocated(BIO_new_socket((int)self->inner, BIO_CLOSE)), &interests[1]};
    BIO_push(client.stream, dl_allocated(BIO_new_socket((int)self->outer, BIO_CLOSE)));
    uint64_t patience = (uint64_t)self->front->server->options.idle_timeout_s * 1000;
    uint64_t moved_at = dl_clock_ms();
    flow up = FLOW_WAITS;
    while (!self->front->stopping) {
        interests[0] = (dl_socket_interest){.socket = self->outer};
        interests[1] = (dl_socket_interest){.socket = self->inner};
        if (up != FLOW_SINK_ENDED) {
            up = move_bytes(&client, question, &daemon);
        }
        flow down = move_bytes(&daemon, reply, &client);
        if (down == FLOW_SOURCE_ENDED) {
            linger(self, &client, question);
        }
        if (up == FLOW_SOURCE_ENDED || down == FLOW_SOURCE_ENDED || down == FLOW_SINK_ENDED) {
            break;
        }
        if (down == FLOW_MOVED || reply->start == reply->end) {
            moved_at = dl_clock_ms();
        } else if (dl_clock_ms() - moved_at > patience) {
            /* The client has stopped reading, and the daemon's close is stuck behind unsent
             * data. */
            break;
        }
        if (up != FLOW_MOVED && down != FLOW_MOVED) {
            dl_socket_wait(interests, DL_COUNT(interests), TICK_MS);
        }
    }
    BIO_free_all(client.stream);
    BIO_free_all(daemon.stream);
    ERR_clear_error();
    self->ended = true;
}

static void join_relays(front *self, bool all)
{
    size_t kept = 0;
    DL_EACH (each, &self->relays) {
        if (all || (*each)->ended) {
            dl_thread_join((*each)->thread);
            dl_arena_free((*each)->arena);
        } else {
            self->relays.items[kept++] = *each;
        }
    }
    self->relays.len = kept;
}

static void admit(front *self, const dl_accepted *client)
{
    uintptr_t ends[2];
    if (!dl_socket_pair(ends)) {
        BIO_closesocket((int)client->socket);
        return;
    }
    BIO_socket_nbio((int)client->socket, 1);
    BIO_socket_nbio((int)ends[0], 1);
    BIO_set_tcp_ndelay((int)client->socket, 1);
    dl_arena *arena = dl_arena_new();
    relay *next = DL_NEW(arena, relay);
    *next = (relay){.arena = arena, .front = self, .outer = client->socket, .inner = ends[0]};
    dl_error ignored; /* just drop the client, as when the daemon is full */
    /* The daemon closes its end of the pair even if this fails. */
    if (MHD_add_connection(self->daemon, (MHD_socket)ends[1], (const void *)client->address,
                           (socklen_t)client->address_size) == MHD_YES &&
        dl_thread_start(arena, run_relay, next, &next->thread, &ignored) == DL_OK) {
        DL_PUSH(self->arena, &self->relays, next);
        return;
    }
    BIO_closesocket((int)next->outer);
    BIO_closesocket((int)next->inner);
    dl_arena_free(arena);
}

static void accept_clients(void *user)
{
    front *self = user;
    while (!self->stopping) {
        dl_accepted client;
        bool is_due =
            dl_socket_wait(&(dl_socket_interest){self->listener, .read = true}, 1, TICK_MS);
        if (is_due && dl_socket_accept(self->listener, &client)) {
            admit(self, &client);
        } else if (is_due) {
            dl_sleep_ms(10); /* accept failed, perhaps for lack of descriptors */
        }
        join_relays(self, false);
    }
    join_relays(self, true);
}

static void stop_front(void *user)
{
    front *self = user;
    self->stopping = true;
    if (self->thread) {
        dl_thread_join(self->thread);
    }
    BIO_closesocket((int)self->listener);
    SSL_CTX_free(self->settings);
    dl_arena_free(self->arena);
}

static dl_status refuse_file(const char *path, const char *fault, const char *hint, dl_error *err)
{
    ERR_clear_error();
    dl_error_set(err, DL_EUSAGE, "%s %s", path, fault);
    return dl_hint(err, "%s", hint);
}

static void release_stream(void *stream)
{
    BIO_free(stream);
}

static dl_status open_pem(dl_arena *arena, const char *path, BIO **stream, dl_error *err)
{
    char *text = NULL;
    DL_TRY(dl_read_text(arena, path, DL_MIB, &text, err));
    *stream = dl_allocated(BIO_new_mem_buf(text, -1));
    dl_defer(arena, release_stream, *stream);
    return DL_OK;
}

static dl_status use_certificates(SSL_CTX *settings, const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    BIO *stream = NULL;
    DL_TRY(open_pem(scratch, path, &stream, err));
    X509 *own = PEM_read_bio_X509(stream, NULL, NULL, NULL);
    bool is_taken = own && SSL_CTX_use_certificate(settings, own) == 1;
    X509_free(own);
    if (!is_taken) {
        return refuse_file(path, "holds no certificate that can be used",
                           "give --tls-cert a PEM file, with the server's certificate first", err);
    }
    for (X509 *issuer; (issuer = PEM_read_bio_X509(stream, NULL, NULL, NULL));) {
        SSL_CTX_add1_chain_cert(settings, issuer);
        X509_free(issuer);
    }
    ERR_clear_error(); /* reaching the end of the text leaves an error */
    return DL_OK;
}

static dl_status use_key(SSL_CTX *settings, const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    BIO *stream = NULL;
    char no_passphrase[] = "";
    DL_TRY(open_pem(scratch, path, &stream, err));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(stream, NULL, NULL, no_passphrase);
    if (!key) {
        return refuse_file(path, "holds no private key, or one that has a passphrase",
                           "give --tls-key a PEM file; `openssl pkey` takes a passphrase off", err);
    }
    bool fits = SSL_CTX_use_PrivateKey(settings, key) == 1 && SSL_CTX_check_private_key(settings);
    EVP_PKEY_free(key);
    if (!fits) {
        return refuse_file(path, "is not the key of the certificate",
                           "give --tls-cert and --tls-key the two files of one pair", err);
    }
    return DL_OK;
}

dl_status tls_start(dl_arena *arena, const dl_server *server, uintptr_t listener,
                    struct MHD_Daemon *daemon, dl_error *err)
{
    front *self = DL_NEW(arena, front);
    *self = (front){.arena = dl_arena_new(),
                    .server = server,
                    .daemon = daemon,
                    .settings = dl_allocated(SSL_CTX_new(TLS_server_method())),
                    .listener = listener};
    dl_defer(arena, stop_front, self);
    SSL_CTX_set_min_proto_version(self->settings, TLS1_2_VERSION);
    SSL_CTX_set_options(self->settings, SSL_OP_NO_RENEGOTIATION);
    DL_TRY(use_certificates(self->settings, server->options.tls_certificate, err));
    DL_TRY(use_key(self->settings, server->options.tls_key, err));
    BIO_socket_nbio((int)listener, 1);
    dl_thread *thread = NULL;
    DL_TRY(dl_thread_start(arena, accept_clients, self, &thread, err));
    self->thread = thread;
    return DL_OK;
}
