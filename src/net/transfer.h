/* What the parts of net share: the loop, HTTP, local files and credentials. */
#ifndef DLENV_SRC_NET_TRANSFER_H
#define DLENV_SRC_NET_TRANSFER_H

#include <curl/curl.h>

#include "dlenv/net.h"
#include "dlenv/platform.h"

struct dl_net {
    dl_arena *arena;
    const dl_context *context;
    CURLM *multi;
    DL_VEC(dl_transfer *) transfers;
    dl_net_options options;
    const char *ca_bundle; /* from a variable or the system; NULL for libcurl's default */
    const char *ca_dir, *netrc, *http_proxy;
    void *carried_roots;    /* cached by tls.c */
    dl_map logins;          /* origin to dl_url */
    dl_map tokens;          /* origin to token */
    dl_map cookies;         /* origin to cookie */
    dl_map withheld_tokens; /* origin to token; not sent until the user names that origin */
};

struct dl_transfer {
    dl_arena *arena;
    dl_net *net;
    dl_call call;
    dl_url first, url; /* as asked for, and after the redirects so far */
    dl_head head;
    bool ended;
    dl_end end;
    const char *reason;

    CURL *easy;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
    const char *location, *date, *last_modified;
    const char *issuer; /* of the last certificate that was checked, or NULL */
    bool trusts_system; /* no CA file replaces the system's roots */
    unsigned redirects;
    bool head_done, encoded;
    bool unwanted; /* discard the rest of this reply */

    dl_file *file;
    char *block;
    uint64_t position, stop;
};

/* Marks the transfer as ended. The loop calls its on_end at the end of this turn. */
void net_end(dl_transfer *transfer, dl_end end, const char *reason);

void net_http_start(dl_transfer *transfer);
void net_http_done(dl_transfer *transfer, CURLcode code);
void net_http_release(dl_transfer *transfer);
/* Records one header field of the reply in the transfer. */
void net_read_field(dl_transfer *transfer, const char *name, const char *value);
/* Sets the reply's validator, once all of its fields are read. */
void net_choose_validator(dl_transfer *transfer);

void net_file_step(dl_transfer *transfer);

dl_status net_access_load(dl_net *net, const dl_net_options *options, dl_error *err);
/* Sets the proxy, the trusted authorities, and the credentials that the current host may see. */
void net_access_apply(dl_transfer *transfer);
void net_tls_apply(dl_transfer *transfer);

#endif
