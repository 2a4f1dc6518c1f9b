/* Addresses of the source "url" that hold a secret. A lock has "${NAME:CHECK}" for a variable, and
 * "#page=PAGE" for a link that must be read from its page again. */
#include "fetcher.h"

#include "dlenv/net/links.h"
#include "dlenv/net/variables.h"

#define CONSENT "DLENV_URL_VARIABLES"

const char *dl_place_page(const char *path)
{
    const char *mark = strstr(path, DL_PAGE_MARK);
    if (!mark) {
        return NULL;
    }
    return mark + strlen(DL_PAGE_MARK);
}

bool secret_has_variable(const char *source, const char *path)
{
    DL_SCRATCH(scratch);
    dl_variable variable;
    return dl_eq(source, DL_SOURCE_URL) && dl_variable_find(scratch, path, &variable) &&
           variable.check;
}

dl_status secret_seal(dl_arena *arena, const dl_url *url, const char **sealed, dl_error *err)
{
    dl_buf out = {.arena = arena};
    const char *at = url->text;
    dl_variable variable;
    for (; dl_variable_find(arena, at, &variable); at = variable.end) {
        const char *value = dl_getenv(arena, variable.name);
        if (!value) {
            dl_error_set(err, DL_EUSAGE, "the environment variable %s is not set", variable.name);
            return dl_hint(err, "set it for %s", dl_url_redact(arena, url->text));
        }
        dl_buf_add(&out, at, (size_t)(variable.start - at));
        dl_buf_printf(&out, "${%s:%s}", variable.name,
                      dl_variable_check(arena, url->origin, variable.name, value));
    }
    dl_buf_puts(&out, at);
    *sealed = dl_buf_str(&out);
    return DL_OK;
}

/* Returns the URL with its query replaced by a variable, named after a hash of the address. */
static const char *with_query_hidden(dl_arena *arena, const dl_url *url)
{
    const char *address = dl_format(arena, "%s%s", url->origin, url->path);
    uint32_t number = (uint32_t)strtoul(
        dl_strndup(arena, dl_sha256_of(arena, address, strlen(address)), 6), NULL, 16);
    const char *name = dl_format(arena, "QUERY_%06" PRIX32, number);
    return dl_format(arena, "%s?${%s:%s}", address, name,
                     dl_variable_check(arena, url->origin, name, url->query));
}

static bool has_consent(dl_arena *arena, const dl_url *url, const char *name)
{
    const char *setting = dl_getenv(arena, CONSENT);
    dl_strs pairs = dl_fields(arena, dl_or(setting, ""), ", ");
    return dl_strs_has(&pairs, dl_format(arena, "%s@%s", name, url->host));
}

/* Checks that the URL's variables may be sent to its host. A lock is untrusted and could otherwise
 * send any variable anywhere, so its check must prove that its author knew the value. After one
 * wrong check all others fail, to prevent guessing. */
static dl_status check_variables(dl_fetcher *fetcher, const dl_url *url, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_variable variable;
    for (const char *at = url->text; dl_variable_find(scratch, at, &variable); at = variable.end) {
        const char *name = variable.name;
        const char *value = dl_getenv(scratch, name);
        if (has_consent(scratch, url, name) && value) {
            continue;
        }
        /* A server never accepts a check: it runs long enough to be sent every guess. */
        if (!value || fetcher->options.net.sender) {
            dl_error_set(err, DL_EUSAGE, "its address needs the environment variable %s", name);
            if (dl_starts(name, "QUERY_")) {
                return dl_hint(err, "set %s to what follows the `?` in its URL", name);
            }
            return dl_hint(err, "set %s, as where the lock was made", name);
        }
        if (fetcher->check_failed ||
            !dl_eq(variable.check, dl_variable_check(scratch, url->origin, name, value))) {
            fetcher->check_failed = true;
            dl_error_set(err, DL_EUSAGE, "the lock was made with another value of %s", name);
            return dl_hint(err, "if %s may have yours, set " CONSENT "=%s@%s", url->host, name,
                           url->host);
        }
    }
    return DL_OK;
}

static const char *without_checks(dl_arena *arena, const char *path)
{
    dl_buf out = {.arena = arena};
    dl_variable variable;
    for (; dl_variable_find(arena, path, &variable); path = variable.end) {
        dl_buf_printf(&out, "%.*s${%s}", (int)(variable.start - path), path, variable.name);
    }
    dl_buf_puts(&out, path);
    return dl_buf_str(&out);
}

bool dl_fetch_is_consented_twin(const char *earlier, const char *path)
{
    DL_SCRATCH(scratch);
    const char *page = dl_place_page(earlier);
    const char *at = dl_or(page, earlier);
    dl_url url;
    dl_variable variable;
    if (!dl_eq(without_checks(scratch, earlier), without_checks(scratch, path)) ||
        !dl_url_parse(scratch, NULL, at, &url)) {
        return false;
    }
    for (; dl_variable_find(scratch, at, &variable); at = variable.end) {
        if (!has_consent(scratch, &url, variable.name)) {
            return false;
        }
    }
    return true;
}

static void rule_out(dl_arena *arena, fetch_peer *peer, const dl_error *why)
{
    peer->out = true;
    peer->verdict = SAID_BLOCKED;
    peer->advice = dl_strdup(arena, why->hint);
    snprintf(peer->said, sizeof peer->said, "%.300s", why->message);
}

void secret_reveal(dl_arena *arena, dl_fetcher *fetcher, const char *path, const dl_url *url,
                   fetch_peer *peer)
{
    dl_error err;
    const page_link *link = dl_map_get(&fetcher->page_links, path);
    if (link || dl_place_page(path)) {
        peer->label = peer->name;
        if (link && link->url) {
            peer->url = link->url;
        } else if (link) {
            rule_out(arena, peer, link->failure);
        } else {
            peer->out = true;
        }
    } else if (secret_has_variable(DL_SOURCE_URL, path)) {
        peer->label = peer->name;
        if (check_variables(fetcher, url, &err) == DL_OK) {
            peer->url = dl_url_expand(arena, url->text);
        } else {
            rule_out(arena, peer, &err);
        }
    }
}

static void note_link(dl_fetcher *fetcher, const char *path, page_link link)
{
    page_link *kept = DL_NEW(fetcher->arena, page_link);
    *kept = link;
    dl_map_put(fetcher->arena, &fetcher->page_links, dl_strdup(fetcher->arena, path), kept);
}

void secret_hide_query(dl_arena *arena, dl_fetcher *fetcher, const dl_url *url, dl_place *place)
{
    if (dl_url_has_credential(url)) {
        place->path = with_query_hidden(arena, url);
        note_link(fetcher, place->path, (page_link){.url = dl_strdup(fetcher->arena, url->text)});
    }
}

/* Whether a link may hold a secret. Any query may be a signature, and a link that names a variable
 * counts too, since a page must not be able to have one expanded. */
static bool is_signed(const dl_url *link)
{
    return link->query || link->user || strstr(link->path, "${");
}

/* Returns the link without its query. If the page's own address has a secret, the link's folders
 * may too, so they are dropped as well. */
static const char *public_part(dl_arena *arena, const dl_reply *page, const dl_url *link)
{
    if (secret_has_variable(page->source, page->path)) {
        return dl_format(arena, "%s%s", link->origin, strrchr(link->path, '/'));
    }
    return dl_format(arena, "%s%s", link->origin, link->path);
}

static bool is_secret(const dl_reply *page, const dl_url *link)
{
    return !dl_url_is_file(page->url) &&
           (is_signed(link) || secret_has_variable(page->source, page->path));
}

bool secret_hide_link(dl_arena *arena, dl_fetcher *fetcher, const dl_reply *page,
                      const dl_url *link, dl_place *place)
{
    if (dl_url_is_file(link->text) || !is_secret(page, link)) {
        return false;
    }
    const char *name = page->path;
    dl_url address;
    if (!dl_eq(page->source, DL_SOURCE_URL)) {
        name = dl_format(arena, "%s:%s", page->source, dl_url_encode(arena, page->path));
    } else if (!secret_has_variable(page->source, name) &&
               dl_url_parse(arena, NULL, name, &address) && dl_url_has_credential(&address)) {
        name = with_query_hidden(arena, &address);
    }
    *place = (dl_place){DL_SOURCE_URL, dl_format(arena, "%s" DL_PAGE_MARK "%s",
                                                 public_part(arena, page, link), name)};
    note_link(fetcher, place->path, (page_link){.url = dl_strdup(fetcher->arena, link->text)});
    return true;
}

bool secret_page_place(dl_arena *arena, const char *path, dl_place *place)
{
    const char *page = dl_place_page(path);
    const char *colon = page ? strchr(page, ':') : NULL;
    if (!colon || dl_place_page(page)) {
        return false;
    }
    if (dl_url_after_host(page)) {
        *place = (dl_place){DL_SOURCE_URL, page};
        return true;
    }
    *place = (dl_place){dl_strndup(arena, page, (size_t)(colon - page)),
                        dl_url_decode(arena, colon + 1)};
    return place->path && !dl_eq(place->source, DL_SOURCE_URL) &&
           !dl_eq(place->source, DL_SOURCE_LOCAL);
}

typedef struct {
    dl_reply reply;
    dl_links links;
    dl_error failure; /* status DL_OK means no failure */
} read_page;

static dl_status get_page(dl_arena *arena, dl_fetcher *fetcher, const char *path, read_page *page,
                          dl_error *err)
{
    dl_place place;
    dl_url url;
    if (!secret_page_place(arena, path, &place)) {
        dl_error_set(err, DL_EUSAGE, "the lock names no usable page for it");
        return dl_hint(err, "make the lock again");
    }
    if (secret_has_variable(place.source, place.path) &&
        dl_url_parse(arena, NULL, place.path, &url)) {
        DL_TRY(check_variables(fetcher, &url, err));
    }
    dl_get get = {
        .source = place.source, .path = place.path, .accept = "text/html", .unkept = true};
    if (dl_fetch_get(arena, fetcher, &get, &page->reply, err) != DL_OK) {
        return dl_wrap(err, "its link is on an index page");
    }
    if (page->reply.presence != DL_FOUND) {
        return DL_OK;
    }
    return dl_links_parse(arena, page->reply.body, page->reply.content_type, "its index page",
                          &page->links, err);
}

static void find_on_page(dl_arena *arena, dl_fetcher *fetcher, const read_page *page,
                         const dl_artifact *artifact)
{
    const char *href = relink_find(arena, &page->links, artifact);
    dl_url link;
    if (href && dl_link_resolve(arena, page->reply.url, page->links.base, href, &link)) {
        dl_net_add_login(fetcher->net, &link);
        note_link(fetcher, artifact->path,
                  (page_link){.url = dl_strdup(fetcher->arena, link.text)});
        return;
    }
    dl_error *failure = DL_NEW(fetcher->arena, dl_error);
    *failure = page->failure;
    if (failure->status == DL_OK) {
        dl_error_set(failure, DL_ENETWORK, "its index page does not link to it");
        dl_error_hint(failure, "give credentials (netrc or --token) if the index needs them; if "
                               "the file was withdrawn, lock again");
    }
    note_link(fetcher, artifact->path, (page_link){.failure = failure});
}

void secret_read_links(dl_fetcher *fetcher, const dl_artifacts *artifacts, bool again)
{
    DL_SCRATCH(scratch);
    dl_map pages = {0};
    DL_EACH (artifact, artifacts) {
        const char *name = dl_place_page(artifact->path);
        if (!name || !dl_eq(artifact->source, DL_SOURCE_URL) ||
            (!again && dl_map_get(&fetcher->page_links, artifact->path))) {
            continue;
        }
        read_page *page = dl_map_get(&pages, name);
        if (!page) {
            dl_error err;
            page = DL_NEW(scratch, read_page);
            if (get_page(scratch, fetcher, artifact->path, page, &err) != DL_OK) {
                page->failure = err;
            }
            dl_map_put(scratch, &pages, name, page);
        }
        find_on_page(scratch, fetcher, page, artifact);
    }
}

void dl_fetch_renew_link(dl_fetcher *fetcher, dl_artifact artifact)
{
    secret_read_links(fetcher, &(dl_artifacts){&artifact, 1, 1}, true);
}

bool secret_scrub_page(dl_arena *arena, dl_reply *page)
{
    dl_links content;
    dl_error ignored;
    bool changed = secret_has_variable(page->source, page->path);
    if (!changed && !strpbrk(page->body, "?@$")) {
        return false;
    }
    if (dl_links_parse(arena, page->body, page->content_type, "", &content, &ignored) != DL_OK) {
        page->body = "{}"; /* a stand-in that is rejected too */
        page->size = strlen(page->body);
        return true;
    }
    dl_links kept = {0};
    DL_EACH (link, &content.links) {
        dl_url url;
        if (!dl_link_resolve(arena, page->url, content.base, link->href, &url)) {
            continue;
        }
        dl_link safe = *link;
        safe.href = url.text;
        if (!safe.sha256) {
            safe.sha256 = dl_link_sha256(arena, link->href);
        }
        if (is_secret(page, &url)) {
            /* Keep a dummy query, so that the link still counts as signed and an offline lock is
             * the same. */
            safe.href = dl_format(arena, "%s?signed", public_part(arena, page, &url));
            changed = true;
        }
        DL_PUSH(arena, &kept.links, safe);
    }
    if (changed) {
        page->body = dl_links_json(arena, &kept.links);
        page->size = strlen(page->body);
        page->content_type = "application/json";
    }
    return changed;
}
