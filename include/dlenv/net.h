/* Many HTTP requests at once, on the caller's thread. file:// URLs answer as a web server would.
 *
 * TLS is always verified. Credentials are sent only to their own host, even across redirects. */
#ifndef DLENV_NET_H
#define DLENV_NET_H

#include "dlenv/net/url.h"

/* Any field may be NULL. The proxy variables, SSL_CERT_FILE, SSL_CERT_DIR and NETRC also apply. */
typedef struct {
    const char *proxy;
    const char *ca_file;
    const char *client_cert, *client_key;
    const char *sender; /* sent as DL_SENDER_HEADER, so that a server can detect its own requests */
} dl_net_options;

/* Connection settings taken from another program, such as pip. Any field may be NULL. Each
 * overrides the environment variables, and is overridden by the same field of dl_net_options. */
typedef struct {
    const char *proxy;
    const char *ca_file;     /* a file or a folder */
    const char *client_cert; /* the file also holds the key */
} dl_route;

/* The standard Via header is not used, since nginx does not compress its replies to it. */
#define DL_SENDER_HEADER "X-Dlenv-Server"

/* The hint for an error in which a proxy refused the request. */
#define DL_PROXY_HINT                                                                              \
    "if the proxy needs a login, give --proxy http://USER:PASSWORD@HOST:PORT; no_proxy names the " \
    "hosts to reach without it"

typedef struct dl_net dl_net;
typedef struct dl_transfer dl_transfer;

/* Opens no socket. Freeing the arena ends any transfer that is still running. */
dl_status dl_net_open(dl_arena *arena, const dl_context *context, const dl_net_options *options,
                      dl_net **net, dl_error *err);
/* Keeps the user and password of `url`, if it has any, for requests to its origin. */
void dl_net_add_login(dl_net *net, const dl_url *url);
/* Sets a bearer token for requests to the origin of `url`. With `only_if_named`, the token is
 * withheld until dl_net_add_named is called for that origin. */
void dl_net_add_token(dl_net *net, const dl_url *url, const char *token, bool only_if_named);
/* Adds a cookie, as "NAME=VALUE", for requests to the origin of `url`. */
void dl_net_add_cookie(dl_net *net, const dl_url *url, const char *cookie);
/* As dl_net_add_login, and also releases a token withheld for the origin. Call it only for a URL
 * that the user typed or configured, never one from a lock, page or redirect. */
void dl_net_add_named(dl_net *net, const dl_url *url);
/* Whether the URL's origin has an `only_if_named` token that is still withheld. */
bool dl_net_withholds_token(const dl_net *net, const dl_url *url);
/* Whether a request for the URL would carry a password, a token or a client certificate. */
bool dl_net_has_login(const dl_net *net, const dl_url *url);

/* The headers of the final reply. Valid only during the call that delivers them. */
typedef struct {
    int status;
    const char *url;          /* after redirects */
    const char *content_type; /* lower case, without parameters; "" if none */
    const char *etag;         /* a strong ETag, or NULL */
    const char *validator;    /* `etag`, else a Last-Modified at least a minute old, else NULL */
    bool has_length, has_total;
    uint64_t length;         /* of this body */
    uint64_t offset, total;  /* where the body starts in the whole file, and that file's size */
    const char *error_code;  /* a model hub's X-Error-Code, or NULL */
    const char *next_query;  /* the query of the Link header's next-page URL, or NULL */
    uint64_t retry_after_ms; /* 0 if none */
    /* `challenge` is WWW-Authenticate; each may be NULL. */
    const char *location, *range, *challenge;
} dl_head;

typedef enum {
    DL_END_COMPLETE,
    DL_END_STOPPED,     /* a callback returned false */
    DL_END_UNREACHABLE, /* no connection; worth another try */
    DL_END_CUT,         /* the connection broke */
    DL_END_UNTRUSTED,   /* a certificate failed verification */
    DL_END_BARRED,      /* the proxy would not open a tunnel */
    DL_END_REFUSED,     /* trying again cannot help: a redirect loop, --offline */
} dl_end;

typedef struct {
    const char *url;
    const char *label;  /* logged instead of a URL that contains a secret; or NULL */
    const char *accept; /* or NULL */
    const char *range;  /* "0-99", "100-" or "-100"; or NULL */
    bool head_only;
    bool compressed;    /* lets the server compress; the length is then unknown */
    bool large;         /* gets a connection and a large buffer of its own */
    dl_strs headers;    /* each "Name: value"; not sent after a redirect to another host */
    const char *method; /* NULL for GET or HEAD; if set, a redirect is delivered, not followed */
    uint64_t upload_size;
    dl_route route; /* its strings must outlive the transfer */
    void *user;
    /* If set, supplies a request body of `upload_size` bytes. Returns the number of bytes put in
     * `buffer`, or SIZE_MAX to abort. */
    size_t (*on_read)(void *user, char *buffer, size_t size);
    /* These run inside dl_net_poll, and must not start or cancel a transfer. */
    bool (*on_head)(void *user, const dl_head *head);
    bool (*on_body)(void *user, const char *bytes, size_t size);
    /* Runs once, last, unless the transfer is cancelled. The transfer is freed when it returns. */
    void (*on_end)(void *user, dl_end end, const char *reason);
} dl_call;

/* Starts a transfer, and copies `call`. There is no timeout once connected: the caller must detect
 * stalls itself. */
dl_transfer *dl_net_start(dl_net *net, const dl_call *call) DL_NONNULL;
void dl_net_cancel(dl_transfer *transfer);
/* Waits up to `wait_ms` for activity, then advances every transfer. */
void dl_net_poll(dl_net *net, uint32_t wait_ms);
/* Interrupts the current or next wait in dl_net_poll. This is the only function here that another
 * thread may call. */
void dl_net_wake(dl_net *net);

#endif
