/* Small requests: from the home if it can answer, else from one mirror after another. */
#include "request.h"

#define DEFAULT_LIMIT (32 * DL_MIB)
#define REQUESTS_PER_HOST 48
/* How long to wait for a silent mirror while others have not been asked. */
#define SHORT_PATIENCE_MS 4000

static void end(dl_request *request)
{
    dl_fetcher *fetcher = request->fetcher;
    if (!fetcher) {
        return;
    }
    attempt_cancel(request);
    size_t kept = 0;
    DL_EACH (other, &fetcher->pending) {
        if (*other != request) {
            fetcher->pending.items[kept++] = *other;
        }
    }
    fetcher->pending.len = kept;
    fetcher->ended++;
    request->fetcher = NULL;
}

static void release(void *resource)
{
    end(resource);
}

static void fail(dl_request *request, const dl_error *err)
{
    request->error = DL_NEW(request->arena, dl_error);
    *request->error = *err;
    end(request);
}

void requests_abandon(dl_fetcher *fetcher)
{
    dl_error err;
    dl_error_set(&err, DL_EFAIL, "the request was cancelled");
    while (fetcher->pending.len > 0) {
        fail(fetcher->pending.items[0], &err);
    }
}

static const char *describe(const dl_request *request)
{
    const dl_get *get = &request->get;
    if (dl_eq(get->source, DL_SOURCE_URL)) {
        return dl_url_redact(request->arena,
                             dl_strndup(request->arena, get->path, strcspn(get->path, "#")));
    }
    return dl_format(request->arena, "`%s` of the source %s", get->path, get->source);
}

static dl_status find_blob(dl_request *request, dl_blob *blob, dl_error *err)
{
    dl_store *store = request->fetcher->store;
    const char *sha256 = request->get.sha256;
    dl_items wheels = {0};
    if (!sha256 && dl_eq(request->get.source, DL_SOURCE_LOCAL)) {
        DL_TRY(dl_store_imported(request->arena, store, &wheels, err));
    }
    DL_EACH (wheel, &wheels) {
        if (dl_eq(wheel->label.file, request->get.path)) {
            sha256 = wheel->sha256;
        }
    }
    if (!sha256) {
        return DL_OK;
    }
    return dl_store_find(request->arena, store, sha256, 0, blob, err);
}

/* Returns "cu124/" for "cu124/torch/" if some of the source's mirrors list only the former; or
 * NULL. */
static const char *flat_page_of(dl_request *request)
{
    dl_error ignored;
    const dl_source *source = NULL;
    const char *path = request->get.path, *slash = strchr(path, '/');
    bool project_page = slash && slash[1] && strchr(slash + 1, '/') == path + strlen(path) - 1;
    if (project_page &&
        fetch_source(request->fetcher, request->get.source, &source, &ignored) == DL_OK &&
        source->flat_pages) {
        return dl_strndup(request->arena, path, (size_t)(slash - path) + 1);
    }
    return NULL;
}

static void keep_peers_with_login(dl_request *request)
{
    fetch_peers known = {0};
    DL_EACH (peer, &request->peers) {
        if (dl_net_has_login(request->fetcher->net, &(*peer)->mirror->url)) {
            DL_PUSH(request->arena, &known, *peer);
        }
    }
    if (known.len > 0) {
        request->peers = known;
    }
}

/* Ends the request if the home can answer it; otherwise sets up its peers. */
static dl_status prepare(dl_request *request, dl_error *err)
{
    dl_arena *arena = request->arena;
    dl_fetcher *fetcher = request->fetcher;
    const dl_get *get = &request->get;
    bool local = dl_eq(get->source, DL_SOURCE_LOCAL);
    dl_blob blob = {0};
    dl_url *url = DL_NEW(arena, dl_url);
    request->peers = (fetch_peers){0};
    DL_TRY(find_blob(request, &blob, err));
    if (blob.path && dl_url_parse(arena, NULL, dl_url_from_path(arena, blob.path), url)) {
        peers_add_url(arena, fetcher, url, &request->peers);
    } else if (local) {
        request->reply.presence = DL_NOT_FOUND;
        DL_TRY(*get->path ? DL_OK : reply_imported(arena, fetcher, &request->reply, err));
        end(request);
    } else {
        dl_status listed =
            peers_for(arena, fetcher, &(dl_place){get->source, get->path}, &request->peers, err);
        if (get->wants_login) {
            keep_peers_with_login(request);
        }
        /* Skip the cache for a local folder, which is as fast to read and may have changed. */
        bool near = listed == DL_OK && dl_url_is_file(request->peers.items[0]->url);
        bool see_flat = false;
        if (near || !reply_recall(arena, fetcher, get, &request->reply, &see_flat)) {
            return listed;
        }
        const char *flat_page = see_flat ? flat_page_of(request) : NULL;
        if (flat_page) {
            request->get.path = flat_page;
            return prepare(request, err);
        }
        end(request);
    }
    return DL_OK;
}

static void begin(dl_request *request)
{
    dl_error err;
    if (prepare(request, &err) != DL_OK) {
        fail(request, &err);
    }
}

/* The base that served the reply: the mirror's own, or the one that it redirected to. */
static const char *base_of(dl_request *request)
{
    dl_fetcher *fetcher = request->fetcher;
    dl_mirror *mirror = request->peer->mirror;
    const char *url = request->reply.url, *path = dl_url_encode(request->arena, request->get.path);
    if (dl_starts(url, mirror->url.text) || !dl_ends(path, "/") ||
        !dl_ends(url, dl_format(request->arena, "/%s", path))) {
        return dl_strdup(request->arena, mirror->url.text);
    }
    const char *base = dl_strndup(request->arena, url, strlen(url) - strlen(path));
    if (!dl_map_get(&fetcher->moved, base)) {
        dl_map_put(fetcher->arena, &fetcher->moved, dl_strdup(fetcher->arena, base), mirror);
    }
    return base;
}

static void conclude(dl_request *request, dl_presence presence)
{
    dl_fetcher *fetcher = request->fetcher;
    dl_reply *reply = &request->reply;
    if (presence == DL_FOUND) {
        peer_succeeded(request->peer);
        if (!reply->body) {
            reply->body = "";
        }
        reply->source = request->get.source;
        reply->path = request->get.path;
        reply->mirror = base_of(request);
        reply->publisher = request->peer->mirror->publisher;
        bool of_file = request->get.head || request->get.length > 0;
        if (of_file && !request->peer->mirror->served && !dl_eq(reply->source, DL_SOURCE_URL)) {
            dl_mirrors_learn_redirect(fetcher->mirrors, request->peer->mirror, reply->url);
        }
    } else {
        *reply = (dl_reply){.presence = presence};
    }
    /* Cache a reply read from a blob too: the blob may be freed before an offline rerun. */
    if (!dl_eq(request->get.source, DL_SOURCE_LOCAL) &&
        (!dl_url_is_file(request->peers.items[0]->url) || request->get.sha256)) {
        reply_remember(fetcher, &request->get, reply, false);
    }
    if (!request->glance) {
        peers_warn(fetcher, &request->peers, describe(request));
    }
    end(request);
}

static void fall_back_or_conclude(dl_request *request)
{
    dl_error err;
    const dl_fetcher *fetcher = request->fetcher;
    const char *flat_page = flat_page_of(request);
    if (request->lacks_ranges) {
        conclude(request, DL_NO_RANGES);
    } else if (!peers_said(&request->peers, SAID_ABSENT) ||
               peers_said(&request->peers, SAID_WRONG)) {
        if (fetcher->context->offline) {
            dl_error_set(&err, DL_ENETWORK, "%s is not in the home, and --offline forbids asking",
                         describe(request));
            dl_error_hint(&err, "run the same command once without --offline");
        } else {
            peers_error(fetcher, &request->peers, describe(request), request->get.source, &err);
        }
        fail(request, &err);
    } else if (flat_page) {
        /* Cache the absence, so that an offline run also goes on to the flat page. */
        reply_remember(request->fetcher, &request->get, &(dl_reply){.presence = DL_NOT_FOUND},
                       true);
        request->get.path = flat_page;
        begin(request);
    } else {
        conclude(request, DL_NOT_FOUND);
    }
}

/* Ranks a peer; the lowest is asked first, and the mirrors' order breaks ties. */
static unsigned standing(const fetch_peer *peer)
{
    return 2 * peer->failures + (peer->health->strikes > 0 || peer->health->distrusted);
}

static fetch_peer *next_peer(dl_request *request, bool *any_alive)
{
    fetch_peer *best = NULL;
    *any_alive = false;
    DL_EACH (each, &request->peers) {
        fetch_peer *peer = *each;
        peer->out |= request->glance && peer->failures > 0;
        if (peer_alive(peer)) {
            *any_alive = true;
            if (peer_rested(peer) && (!best || standing(peer) < standing(best))) {
                best = peer;
            }
        }
    }
    return best;
}

static bool has_room(const fetch_host *host)
{
    if (host->limit) {
        return host->requests + host->files < host->limit;
    }
    return host->requests < REQUESTS_PER_HOST;
}

static uint64_t patience_ms(const dl_request *request)
{
    bool hurry = request->glance;
    DL_EACH (peer, &request->peers) {
        hurry |= *peer != request->peer && !(*peer)->out && !(*peer)->after && !(*peer)->failures;
    }
    uint64_t timeout = request->fetcher->options.timeout_ms;
    if (hurry) {
        return DL_MIN(timeout, SHORT_PATIENCE_MS);
    }
    return timeout;
}

/* If the publisher lacks a page, no mirror need be asked: mirrors only lag behind it. */
static bool publisher_lacks_page(const dl_request *request)
{
    const fetch_peer *peer = request->peer;
    return peer && peer->verdict == SAID_ABSENT && peer->mirror->publisher &&
           dl_ends(request->get.path, "/");
}

static void advance(dl_request *request)
{
    if (request->fetcher && request->transfer) {
        attempt_watch(request, patience_ms(request));
    }
    while (request->fetcher && !request->transfer) {
        bool any_alive = false;
        fetch_peer *peer = next_peer(request, &any_alive);
        if (request->found || publisher_lacks_page(request)) {
            conclude(request, request->found ? DL_FOUND : DL_NOT_FOUND);
        } else if (!any_alive) {
            fall_back_or_conclude(request);
        } else if (peer && has_room(peer->health->host)) {
            attempt_start(request, peer);
        } else {
            return;
        }
    }
}

void requests_advance(dl_fetcher *fetcher)
{
    for (size_t i = 0; i < fetcher->pending.len;) {
        dl_request *request = fetcher->pending.items[i];
        advance(request);
        i += request->fetcher != NULL;
    }
}

static dl_request *submit(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get, bool glance)
{
    dl_request *request = DL_NEW(arena, dl_request);
    *request = (dl_request){
        .arena = arena, .fetcher = fetcher, .get = *get, .glance = glance, .body.arena = arena};
    request->get.source = dl_strdup(arena, get->source);
    request->get.path = dl_strdup(arena, get->path);
    request->get.tail = dl_strdup(arena, get->tail);
    request->get.git_oid = dl_strdup(arena, get->git_oid);
    request->get.accept = dl_strdup(arena, get->accept);
    request->get.sha256 = dl_strdup(arena, get->sha256);
    if (get->limit == 0) {
        request->get.limit = get->length ? get->length + DL_MIB : DEFAULT_LIMIT;
    }
    dl_defer(arena, release, request);
    DL_PUSH(fetcher->arena, &fetcher->pending, request);
    begin(request);
    advance(request);
    if (request->transfer) {
        fetch_turn(fetcher, 0);
    }
    return request;
}

dl_request *dl_fetch_submit(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get)
{
    return submit(arena, fetcher, get, false);
}

dl_request *request_glance(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get)
{
    return submit(arena, fetcher, get, true);
}

bool dl_fetch_done(const dl_request *request)
{
    return request->fetcher == NULL;
}

dl_status dl_fetch_wait_any(dl_fetcher *fetcher, dl_error *err)
{
    for (uint64_t before = fetcher->ended; fetcher->pending.len > 0 && fetcher->ended == before;) {
        DL_TRY(dl_check_interrupt(err));
        fetch_turn(fetcher, TICK_MS);
    }
    return DL_OK;
}

dl_status dl_fetch_wait(dl_request *request, dl_reply *reply, dl_error *err)
{
    while (request->fetcher) {
        DL_TRY(dl_fetch_wait_any(request->fetcher, err));
    }
    if (request->error) {
        *err = *request->error;
        return dl_failure(err->status);
    }
    *reply = request->reply;
    return DL_OK;
}

dl_status dl_fetch_get(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get, dl_reply *reply,
                       dl_error *err)
{
    return dl_fetch_wait(dl_fetch_submit(arena, fetcher, get), reply, err);
}
