#include "fetcher.h"

#include "dlenv/net/variables.h"

#define DEFAULT_JOBS 8
#define DEFAULT_TIMEOUT_MS 15000
#define LONGEST_TURN_MS 250
/* Without --jobs, --limit-rate allows one more connection per this many bytes a second. More would
 * each wait too long for their turn. */
#define RATE_PER_JOB (2 * DL_MIB)

static dl_status add_token(dl_fetcher *fetcher, const char *text, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *equals = strchr(text, '=');
    const char *host = "";
    if (equals) {
        host = dl_trim(scratch, dl_strndup(scratch, text, (size_t)(equals - text)));
    }
    const char *token = equals ? dl_trim(scratch, equals + 1) : "";
    dl_url url;
    bool plain = *token && *token != '=';
    for (const char *c = token; *c; c++) {
        plain = plain && *c > ' ' && *c < 0x7f;
    }
    bool is_bare = !strstr(host, "://");
    dl_url cleartext;
    if (!plain || !*host ||
        !dl_url_parse(scratch, NULL, is_bare ? dl_format(scratch, "https://%s", host) : host,
                      &url)) {
        dl_error_set(err, DL_EUSAGE, "a token must be given as HOST=TOKEN, with no space in it");
        return dl_hint(err, "for example, DLENV_TOKEN=mirror.example.com:8443=TOKEN");
    }
    dl_net_add_token(fetcher->net, &url, token, false);
    if (is_bare && dl_url_parse(scratch, NULL, dl_format(scratch, "http://%s", host), &cleartext)) {
        dl_net_add_token(fetcher->net, &cleartext, token, !dl_url_is_loopback(&cleartext));
    }
    return DL_OK;
}

static void close_fetcher(void *resource)
{
    requests_abandon(resource);
}

dl_status dl_fetcher_open(dl_arena *arena, const dl_context *context, dl_store *store,
                          const dl_fetch_options *options, dl_fetcher **fetcher, dl_error *err)
{
    dl_fetcher *made = DL_NEW(arena, dl_fetcher);
    *made = (dl_fetcher){.arena = arena, .context = context, .options = *options, .store = store};
    if (options->jobs == 0) {
        uint64_t useful = UINT64_MAX;
        if (options->limit_rate) {
            useful = 1 + options->limit_rate / RATE_PER_JOB;
        }
        made->options.jobs = (unsigned)DL_MIN(DEFAULT_JOBS, useful);
    }
    if (options->timeout_ms == 0) {
        made->options.timeout_ms = DEFAULT_TIMEOUT_MS;
    }
    DL_TRY(dl_mirrors_open(arena, context, &options->mirrors, &made->mirrors, err));
    DL_TRY(dl_net_open(arena, context, &options->net, &made->net, err));
    DL_EACH (token, &options->tokens) {
        DL_TRY(add_token(made, *token, err));
    }
    dl_defer(arena, close_fetcher, made);
    made->last_turn = dl_clock_ms();
    *fetcher = made;
    return DL_OK;
}

dl_store *dl_fetcher_store(const dl_fetcher *fetcher)
{
    return fetcher->store;
}

dl_mirrors *dl_fetcher_mirrors(const dl_fetcher *fetcher)
{
    return fetcher->mirrors;
}

const dl_fetch_options *dl_fetcher_options(const dl_fetcher *fetcher)
{
    return &fetcher->options;
}

dl_net *dl_fetcher_net(const dl_fetcher *fetcher)
{
    return fetcher->net;
}

void dl_fetcher_watch(dl_fetcher *fetcher, const dl_fetch_watcher *watcher)
{
    fetcher->watcher = *watcher;
}

void fetch_turn(dl_fetcher *fetcher, uint32_t wait_ms)
{
    dl_net_poll(fetcher->net, wait_ms);
    uint64_t now = dl_clock_ms(), passed = now - fetcher->last_turn;
    fetcher->listened_ms += DL_MIN(passed - DL_MIN(passed, fetcher->slept_ms), LONGEST_TURN_MS);
    fetcher->last_turn = now;
    fetcher->slept_ms = 0;
    requests_advance(fetcher);
}

/* Registers a model hub's token. A --token for the same host takes precedence. A dlenv server does
 * not use it, since it fetches for other people. */
static void add_hub_token(dl_fetcher *fetcher, dl_mirror *mirror)
{
    DL_SCRATCH(scratch);
    if (!mirror->token || fetcher->options.net.sender) {
        return;
    }
    dl_net_add_token(fetcher->net, &mirror->url, mirror->token, true);
    dl_net_add_named(fetcher->net, &mirror->url);
    if (mirror->token_cookie) {
        dl_net_add_cookie(fetcher->net, &mirror->url,
                          dl_format(scratch, "%s=%s", mirror->token_cookie, mirror->token));
    }
    mirror->token = NULL; /* registered; do not add it again */
}

dl_status fetch_source(dl_fetcher *fetcher, const char *name, const dl_source **source,
                       dl_error *err)
{
    DL_TRY(dl_mirrors_source(fetcher->mirrors, name, source, err));
    DL_EACH (mirror, &(*source)->mirrors) {
        dl_net_add_named(fetcher->net, &(*mirror)->url);
        add_hub_token(fetcher, *mirror);
    }
    return DL_OK;
}

static dl_mirror *mirror_at(dl_fetcher *fetcher, const dl_source *source, const char *base)
{
    DL_EACH (mirror, &source->mirrors) {
        if (dl_eq((*mirror)->url.text, base)) {
            return *mirror;
        }
    }
    return dl_map_get(&fetcher->moved, base);
}

static bool place_link(dl_arena *arena, dl_fetcher *fetcher, const dl_reply *page,
                       const dl_url *link, dl_place *place)
{
    dl_error ignored;
    if (dl_eq(page->source, DL_SOURCE_LOCAL)) {
        *place = (dl_place){DL_SOURCE_LOCAL, dl_url_decode(arena, dl_path_name(link->path))};
        return place->path != NULL;
    }
    if (dl_eq(page->source, DL_SOURCE_URL)) {
        *place = (dl_place){DL_SOURCE_URL, link->text};
        if (!secret_hide_link(arena, fetcher, page, link, place) && !link->query) {
            dl_mirrors_recognise(arena, fetcher->mirrors, link, place);
        }
        return true;
    }
    dl_page_origin origin = {.base = page->mirror};
    if (fetch_source(fetcher, page->source, &origin.source, &ignored) != DL_OK) {
        return false;
    }
    origin.mirror = mirror_at(fetcher, origin.source, page->mirror);
    if (!dl_mirrors_place_link(arena, fetcher->mirrors, &origin, link, place)) {
        return false;
    }
    if (dl_eq(place->source, DL_SOURCE_URL)) {
        secret_hide_link(arena, fetcher, page, link, place);
    }
    /* Remember a signed link for this run: it works only whole, and must stay out of the lock. */
    if (link->query && origin.mirror && dl_eq(place->source, page->source)) {
        dl_map_put(fetcher->arena, &fetcher->queries,
                   dl_format(fetcher->arena, "%s %s", origin.mirror->url.text, place->path),
                   dl_strdup(fetcher->arena, link->text));
    }
    return true;
}

bool dl_fetch_link(dl_arena *arena, dl_fetcher *fetcher, const dl_reply *page, const char *base,
                   const char *href, dl_place *place)
{
    DL_SCRATCH(scratch);
    dl_url link;
    dl_place found;
    if (!dl_link_resolve(scratch, page->url, base, href, &link) ||
        !place_link(scratch, fetcher, page, &link, &found)) {
        return false;
    }
    dl_net_add_login(fetcher->net, &link);
    *place = (dl_place){dl_strdup(arena, found.source), dl_strdup(arena, found.path)};
    return true;
}

/* Locates a URL that has variables. If it expands to a known mirror's root or to a PyTorch folder,
 * it holds no secret, and that place is used instead. */
static dl_status locate_with_variables(dl_arena *arena, dl_fetcher *fetcher, const dl_url *url,
                                       dl_place *place, dl_error *err)
{
    dl_url expanded;
    dl_place known;
    DL_TRY(secret_seal(arena, url, &place->path, err));
    if (dl_url_parse(arena, NULL, dl_url_expand(arena, url->text), &expanded) && !expanded.query &&
        dl_mirrors_recognise(arena, fetcher->mirrors, &expanded, &known) &&
        (!*known.path || dl_eq(known.source, DL_SOURCE_PYTORCH))) {
        *place = known;
    }
    return DL_OK;
}

dl_status dl_fetch_locate(dl_arena *arena, dl_fetcher *fetcher, const char *url, dl_place *place,
                          dl_error *err)
{
    dl_url parsed;
    bool is_path = !strstr(url, "://") && !dl_starts(url, "file:");
    if (!dl_url_parse(arena, NULL, is_path ? dl_url_from_path(arena, url) : url, &parsed)) {
        dl_error_set(err, DL_EUSAGE, "`%.200s` is not a URL that dlenv can read",
                     dl_url_redact(arena, url));
        return dl_hint(err, "give an https://, http:// or file:// URL, or a path");
    }
    dl_net_add_named(fetcher->net, &parsed);
    *place = (dl_place){DL_SOURCE_URL, parsed.text};
    dl_variable variable;
    if (!dl_url_is_file(parsed.text) && dl_variable_find(arena, parsed.text, &variable)) {
        return locate_with_variables(arena, fetcher, &parsed, place, err);
    }
    if (!parsed.query) {
        dl_mirrors_recognise(arena, fetcher->mirrors, &parsed, place);
    } else if (dl_ends(parsed.path, ".whl")) {
        secret_hide_query(arena, fetcher, &parsed, place);
    }
    return DL_OK;
}

dl_status dl_fetch_keep(dl_store *store, const dl_lock *lock, const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_kept kept = {.name = dl_path_absolute(scratch, path), .follows = true};
    DL_EACH (artifact, &lock->artifacts) {
        DL_PUSH(scratch, &kept.digests, artifact->sha256);
    }
    return dl_store_keep(store, &kept, err);
}
