/* Proxies, certificate authorities and credentials. */
#include "transfer.h"

/* Where distributions keep their CA bundles. A static build has no built-in path for them. */
static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt", /* Debian */
    "/etc/pki/tls/certs/ca-bundle.crt",   /* RHEL */
    "/etc/ssl/ca-bundle.pem",             /* SUSE */
    "/etc/ssl/cert.pem",
};

static const char *const bundle_variables[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE",
                                               "REQUESTS_CA_BUNDLE"};

static const char *find_bundle(dl_arena *arena)
{
    for (size_t i = 0; i < DL_COUNT(bundle_variables); i++) {
        const char *path = dl_getenv(arena, bundle_variables[i]);
        if (path) {
            return path;
        }
    }
    /* Linux only: on Windows, any user could create these paths at the root of a drive. */
    for (size_t i = 0; dl_host_os() == DL_LINUX && i < DL_COUNT(system_bundles); i++) {
        if (dl_is_file(system_bundles[i])) {
            return system_bundles[i];
        }
    }
    return NULL;
}

static dl_status require_file(const char *path, const char *what, dl_error *err)
{
    if (path && !dl_is_file(path)) {
        dl_error_set(err, DL_EUSAGE, "the %s %s is not a file", what, path);
        return dl_hint(err, "give the path of a PEM file");
    }
    return DL_OK;
}

dl_status net_access_load(dl_net *net, const dl_net_options *options, dl_error *err)
{
    dl_arena *arena = net->arena;
    DL_TRY(require_file(options->ca_file, "CA bundle", err));
    DL_TRY(require_file(options->client_cert, "client certificate", err));
    DL_TRY(require_file(options->client_key, "client key", err));
    net->options = (dl_net_options){
        .proxy = dl_strdup(arena, options->proxy),
        .ca_file = dl_strdup(arena, options->ca_file),
        .client_cert = dl_strdup(arena, options->client_cert),
        .client_key = dl_strdup(arena, options->client_key),
        .sender = dl_strdup(arena, options->sender),
    };
    net->ca_bundle = find_bundle(arena);
    net->ca_dir = dl_getenv(arena, "SSL_CERT_DIR");
    net->netrc = dl_getenv(arena, "NETRC");
    /* libcurl reads the other proxy variables in either case, but this one only in lower case. */
    net->http_proxy = dl_getenv(arena, "http_proxy") ? NULL : dl_getenv(arena, "HTTP_PROXY");
    return DL_OK;
}

void dl_net_add_login(dl_net *net, const dl_url *url)
{
    if (url->user && !dl_map_get(&net->logins, url->origin)) {
        dl_url *login = DL_NEW(net->arena, dl_url);
        login->user = dl_strdup(net->arena, url->user);
        login->password = dl_strdup(net->arena, dl_or(url->password, ""));
        dl_map_put(net->arena, &net->logins, dl_strdup(net->arena, url->origin), login);
    }
}

void dl_net_add_named(dl_net *net, const dl_url *url)
{
    const char *token = dl_map_get(&net->withheld_tokens, url->origin);
    if (token && !dl_map_get(&net->tokens, url->origin)) {
        dl_net_add_token(net, url, token, false);
    }
    dl_net_add_login(net, url);
}

void dl_net_add_token(dl_net *net, const dl_url *url, const char *token, bool only_if_named)
{
    dl_map_put(net->arena, only_if_named ? &net->withheld_tokens : &net->tokens,
               dl_strdup(net->arena, url->origin), dl_strdup(net->arena, token));
}

void dl_net_add_cookie(dl_net *net, const dl_url *url, const char *cookie)
{
    dl_map_put(net->arena, &net->cookies, dl_strdup(net->arena, url->origin),
               dl_strdup(net->arena, cookie));
}

bool dl_net_withholds_token(const dl_net *net, const dl_url *url)
{
    return dl_map_get(&net->withheld_tokens, url->origin) && !dl_map_get(&net->tokens, url->origin);
}

/* Whether .netrc has an entry for the host. libcurl reads it, but does not report a match. */
static bool netrc_names(const dl_net *net, const dl_url *url)
{
    DL_SCRATCH(scratch);
    const char *home = dl_getenv(scratch, "HOME");
    if (!home) {
        home = dl_getenv(scratch, "USERPROFILE");
    }
    dl_strs files = {0};
    if (net->netrc) {
        files = DL_STRS(scratch, net->netrc);
    } else if (home) {
        files = DL_STRS(scratch, dl_path_join(scratch, home, ".netrc"),
                        dl_path_join(scratch, home, "_netrc"));
    }
    const char *host = dl_strndup(scratch, url->host, strcspn(url->host, ":"));
    DL_EACH (file, &files) {
        char *text = NULL;
        dl_error absent;
        if (dl_read_text(scratch, *file, DL_MIB, &text, &absent) != DL_OK) {
            continue;
        }
        dl_strs words = dl_fields(scratch, text, " \t\r\n");
        for (size_t i = 1; i < words.len; i++) {
            if (dl_eq(words.items[i - 1], "machine") && dl_eq_nocase(words.items[i], host)) {
                return true;
            }
        }
    }
    return false;
}

bool dl_net_has_login(const dl_net *net, const dl_url *url)
{
    return dl_map_get(&net->logins, url->origin) || dl_map_get(&net->tokens, url->origin) ||
           net->options.client_cert || netrc_names(net, url);
}

static void apply_trust(dl_transfer *transfer)
{
    const dl_net *net = transfer->net;
    CURL *easy = transfer->easy;
    const char *routed = transfer->call.route.ca_file;
    const char *file = net->ca_bundle;
    const char *folder = net->ca_dir;
    if (net->options.ca_file) {
        file = net->options.ca_file;
    } else if (routed && dl_is_dir(routed)) {
        folder = routed;
    } else if (routed) {
        file = routed;
    }
    transfer->trusts_system = !file;
    if (file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, file);
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, file);
    } else {
        curl_easy_setopt(easy, CURLOPT_SSL_OPTIONS, (long)CURLSSLOPT_NATIVE_CA);
        curl_easy_setopt(easy, CURLOPT_PROXY_SSL_OPTIONS, (long)CURLSSLOPT_NATIVE_CA);
    }
    /* Set this even if NULL: libcurl then parses the bundle once, not for each connection. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, folder);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, folder);
    net_tls_apply(transfer);
}

void net_access_apply(dl_transfer *transfer)
{
    const dl_net *net = transfer->net;
    CURL *easy = transfer->easy;
    const dl_url *url = &transfer->url;
    const dl_route *route = &transfer->call.route;
    apply_trust(transfer);
    if (net->options.proxy) {
        curl_easy_setopt(easy, CURLOPT_PROXY, net->options.proxy);
    } else if (route->proxy) {
        curl_easy_setopt(easy, CURLOPT_PROXY, route->proxy);
    } else if (net->http_proxy && dl_starts(url->origin, "http:")) {
        curl_easy_setopt(easy, CURLOPT_PROXY, net->http_proxy);
    }

    curl_easy_setopt(easy, CURLOPT_COOKIE, (const char *)dl_map_get(&net->cookies, url->origin));
    const char *token = dl_map_get(&net->tokens, url->origin);
    const dl_url *login = dl_map_get(&net->logins, url->origin);
    /* Send .netrc logins and client certificates only to the first host, not after a redirect. */
    bool asked_for = dl_eq(url->host, transfer->first.host);
    if (login) {
        curl_easy_setopt(easy, CURLOPT_USERNAME, login->user);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, login->password);
    } else if (token) {
        curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, token);
    } else if (asked_for) {
        curl_easy_setopt(easy, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
        curl_easy_setopt(easy, CURLOPT_NETRC_FILE, net->netrc);
    }
    if (asked_for && net->options.client_cert) {
        curl_easy_setopt(easy, CURLOPT_SSLCERT, net->options.client_cert);
        curl_easy_setopt(easy, CURLOPT_SSLKEY, net->options.client_key);
    } else if (asked_for && route->client_cert) {
        curl_easy_setopt(easy, CURLOPT_SSLCERT, route->client_cert);
    }
}
