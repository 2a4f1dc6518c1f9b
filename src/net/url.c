#include "dlenv/net/url.h"

#include <curl/curl.h>

#include "dlenv/platform.h"

#define URL_LIMIT 16384
#define FILE_ORIGIN "file://"

static const char *part(dl_arena *arena, CURLU *parsed, CURLUPart which, unsigned flags)
{
    char *text = NULL;
    if (curl_url_get(parsed, which, &text, flags) != CURLUE_OK) {
        return NULL;
    }
    const char *copy = dl_strdup(arena, text);
    curl_free(text);
    return copy;
}

static bool is_ascii(unsigned char c)
{
    return c < 0x80;
}

const char *dl_url_decode(dl_arena *arena, const char *text)
{
    int length = 0;
    char *decoded = curl_easy_unescape(NULL, text, 0, &length);
    bool clean = decoded != NULL;
    for (int i = 0; clean && i < length; i++) {
        clean = (unsigned char)decoded[i] >= ' ' && decoded[i] != 0x7f;
    }
    const char *copy = clean ? dl_strdup(arena, decoded) : NULL;
    curl_free(decoded);
    return copy;
}

static bool apply(CURLU *parsed, const char *text)
{
    DL_SCRATCH(scratch);
    const char *bare = dl_trim(scratch, dl_strndup(scratch, text, strcspn(text, "#")));
    return strlen(bare) <= URL_LIMIT &&
           (!*bare || curl_url_set(parsed, CURLUPART_URL, dl_replace(scratch, bare, " ", "%20"),
                                   0) == CURLUE_OK);
}

static bool take_apart(dl_arena *arena, CURLU *parsed, dl_url *url)
{
    DL_SCRATCH(scratch);
    const char *scheme = part(scratch, parsed, CURLUPART_SCHEME, 0);
    const char *host = part(scratch, parsed, CURLUPART_HOST, 0);
    const char *port = part(scratch, parsed, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    const char *path = part(scratch, parsed, CURLUPART_PATH, 0);
    bool web = host && (dl_eq(scheme, "http") || dl_eq(scheme, "https"));
    if (!path || !(web || dl_eq(scheme, "file"))) {
        return false;
    }
    url->host = "";
    if (web && port) {
        url->host = dl_format(arena, "%s:%s", dl_lower(scratch, host), port);
    } else if (web) {
        url->host = dl_lower(arena, host);
    }
    url->origin = dl_format(arena, "%s://%s", scheme, url->host);
    url->path = dl_format(arena, "%s%s", *path == '/' ? "" : "/",
                          dl_percent_encode(scratch, path, is_ascii));
    url->query = part(arena, parsed, CURLUPART_QUERY, 0);
    url->user = part(arena, parsed, CURLUPART_USER, CURLU_URLDECODE);
    url->password = part(arena, parsed, CURLUPART_PASSWORD, CURLU_URLDECODE);
    url->user = !url->user && url->password ? "" : url->user; /* as in http://:TOKEN@host */
    url->text = dl_format(arena, "%s%s%s%s", url->origin, url->path, url->query ? "?" : "",
                          dl_or(url->query, ""));
    return true;
}

bool dl_url_parse(dl_arena *arena, const char *base, const char *text, dl_url *url)
{
    CURLU *parsed = curl_url();
    bool good = parsed && (!base || apply(parsed, base)) && apply(parsed, text) &&
                take_apart(arena, parsed, url);
    curl_url_cleanup(parsed);
    return good;
}

bool dl_url_is_file(const char *url)
{
    return dl_starts(url, FILE_ORIGIN);
}

/* Whether the text starts with "host.domain/" or "host:8080/", or with a host and a repository's
 * path. An "@" after that is part of the path, like git's "@ref", and does not end a login. */
static bool starts_with_host(const char *text)
{
    size_t name = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.");
    size_t port = text[name] == ':' ? 1 + strspn(text + name + 1, "0123456789") : 0;
    if (name == 0 || port == 1 || text[name + port] != '/') {
        return false;
    }
    const char *at = strchr(text, '@');
    bool is_repository = at && at - text > 4 && dl_starts(at - 4, ".git");
    return memchr(text, '.', name) || dl_starts(text, "localhost") || is_repository;
}

const char *dl_url_redact(dl_arena *arena, const char *text)
{
    const char *scheme_end = strstr(text, "://");
    size_t head = scheme_end ? (size_t)(scheme_end - text) + 3 : 0;
    bool has_no_login = dl_url_is_file(text) || dl_starts(text, "git+file://") ||
                        (!scheme_end && (dl_starts(text, "git@") || dl_starts(text, "git+git@")));
    /* Strip up to the last "@" of the login: an unescaped password may itself contain one. */
    const char *rest = text + head;
    while (!has_no_login && strchr(rest, '@') && !starts_with_host(rest)) {
        rest = strchr(rest, '@') + 1;
    }
    return dl_format(arena, "%.*s%.*s", (int)head, text, (int)strcspn(rest, "?"), rest);
}

const char *dl_url_to_path(dl_arena *arena, const char *url)
{
    const char *path = NULL;
    if (dl_url_is_file(url)) {
        path = dl_url_decode(arena, url + strlen(FILE_ORIGIN));
    }
    bool drive = path && dl_host_os() == DL_WINDOWS && path[0] && path[1] && path[2] == ':';
    return drive ? path + 1 : path;
}

bool dl_url_is_loopback(const dl_url *url)
{
    DL_SCRATCH(scratch);
    const char *name = dl_strndup(scratch, url->host, strcspn(url->host, ":"));
    bool is_number = name[strspn(name, "0123456789.")] == '\0';
    return dl_eq_nocase(name, "localhost") || (is_number && dl_starts(name, "127.")) ||
           dl_starts(url->host, "[::1]");
}

bool dl_url_has_credential(const dl_url *url)
{
    static const char *const endings[] = {"sig", "signature", "token", "key", "secret", "password"};
    DL_SCRATCH(scratch);
    dl_strs parameters = dl_fields(scratch, dl_lower(scratch, dl_or(url->query, "")), "&");
    DL_EACH (parameter, &parameters) {
        const char *name = dl_strndup(scratch, *parameter, strcspn(*parameter, "="));
        for (size_t i = 0; i < DL_COUNT(endings); i++) {
            if (dl_ends(name, endings[i])) {
                return true;
            }
        }
    }
    return false;
}
