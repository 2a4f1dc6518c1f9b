/* http, https and file URLs as text. Nothing here opens a connection. */
#ifndef DLENV_NET_URL_H
#define DLENV_NET_URL_H

#include "dlenv/base.h"

typedef struct {
    const char *text;            /* normalised, without credentials or fragment */
    const char *origin;          /* "https://host", "http://host:8080" or "file://" */
    const char *host;            /* with its port, if any; "" for a file */
    const char *path;            /* percent-encoded; starts with "/" */
    const char *query;           /* or NULL */
    const char *user, *password; /* decoded, or NULL */
} dl_url;

/* Parses `text`, which may be relative to `base` if that is not NULL. False for other schemes. */
bool dl_url_parse(dl_arena *arena, const char *base, const char *text, dl_url *url);
bool dl_url_is_file(const char *url);
/* Whether its query has a parameter such as `token` or `X-Amz-Signature`. */
bool dl_url_has_credential(const dl_url *url);
bool dl_url_is_loopback(const dl_url *url);
/* Returns the text without anything that may be a credential or a query, for use in messages. */
const char *dl_url_redact(dl_arena *arena, const char *text) DL_NONNULL;

/* Percent-decodes, leaving "+" alone. Returns NULL if the result would hold a control character. */
const char *dl_url_decode(dl_arena *arena, const char *text);

/* Returns the local path of a file URL, or NULL for any other URL. */
const char *dl_url_to_path(dl_arena *arena, const char *url);

#endif
