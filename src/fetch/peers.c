/* The mirrors of one file: how each has answered, and when to ask it again. */
#include "fetcher.h"

#include "dlenv/net/retry.h"

#define PACKAGES "../packages/"
#define DOWN_FOR_MS 30000

static fetch_health *health_of(dl_fetcher *fetcher, const dl_mirror *mirror, const dl_url *base)
{
    dl_arena *arena = fetcher->arena;
    fetch_health *health = dl_map_get(&fetcher->healths, base->text);
    if (health) {
        return health;
    }
    fetch_host *host = dl_map_get(&fetcher->hosts, base->origin);
    if (!host) {
        host = DL_NEW(arena, fetch_host);
        host->file_limit = FILES_PER_HOST;
        dl_map_put(arena, &fetcher->hosts, dl_strdup(arena, base->origin), host);
    }
    if (mirror->connections && (!host->limit || mirror->connections < host->limit)) {
        host->limit = host->file_limit = mirror->connections;
    }
    health = DL_NEW(arena, fetch_health);
    *health = (fetch_health){.host = host,
                             .strikes = mirror->score.tested && !mirror->score.reachable,
                             .rate = mirror->score.bytes_per_second};
    dl_map_put(arena, &fetcher->healths, dl_strdup(arena, base->text), health);
    return health;
}

static fetch_peer *new_peer(dl_arena *arena, dl_fetcher *fetcher, dl_mirror *mirror,
                            const dl_url *base, const char *url)
{
    fetch_peer *peer = DL_NEW(arena, fetch_peer);
    *peer = (fetch_peer){.mirror = mirror,
                         .health = health_of(fetcher, mirror, base),
                         .name = base->text,
                         .url = url};
    return peer;
}

void peers_add_url(dl_arena *arena, dl_fetcher *fetcher, const dl_url *url, fetch_peers *peers)
{
    dl_mirror *mirror = dl_mirrors_of_origin(fetcher->mirrors, url->origin);
    fetch_peer *peer = new_peer(arena, fetcher, mirror, &mirror->url, url->text);
    peer->name = dl_format(arena, "%s%s", url->origin, url->path);
    DL_PUSH(arena, peers, peer);
}

/* Returns a peer for an index's file host, if its pages link to another host or path; else NULL. */
static fetch_peer *file_host(dl_arena *arena, dl_fetcher *fetcher, const dl_source *source,
                             dl_mirror *mirror, const char *path)
{
    dl_url base;
    if (!mirror->file_base || source->served || !dl_starts(path, PACKAGES) ||
        !dl_url_parse(arena, NULL, mirror->file_base, &base)) {
        return NULL;
    }
    const char *rest = dl_url_encode(arena, path + strlen(PACKAGES));
    return new_peer(arena, fetcher, mirror, &base, dl_format(arena, "%s%s", base.text, rest));
}

static void add_mirror(dl_arena *arena, dl_fetcher *fetcher, const dl_source *source,
                       dl_mirror *mirror, const char *path, fetch_peers *peers)
{
    const char *exact =
        dl_map_get(&fetcher->queries, dl_format(arena, "%s %s", mirror->url.text, path));
    const char *url = exact ? exact : dl_mirror_url(arena, mirror, path);
    fetch_peer *files = exact ? NULL : file_host(arena, fetcher, source, mirror, path);
    /* Try the host that the user named first, until its separate file host has served something. */
    if (url && (!files || (source->replaced && !files->health->proven))) {
        fetch_peer *own = new_peer(arena, fetcher, mirror, &mirror->url, url);
        own->hides_absence = source->hides_absence;
        DL_PUSH(arena, peers, own);
        if (files) {
            files->after = own;
        }
    }
    if (files) {
        DL_PUSH(arena, peers, files);
    }
}

dl_status peers_for(dl_arena *arena, dl_fetcher *fetcher, const dl_place *place, fetch_peers *peers,
                    dl_error *err)
{
    const dl_source *source = NULL;
    dl_url *url = DL_NEW(arena, dl_url);
    *peers = (fetch_peers){0};
    if (!dl_eq(place->source, DL_SOURCE_URL)) {
        bool is_page = !*place->path || dl_ends(place->path, "/");
        DL_TRY(fetch_source(fetcher, place->source, &source, err));
        DL_EACH (mirror, &source->mirrors) {
            if (!(*mirror)->files_only || !is_page) {
                add_mirror(arena, fetcher, source, *mirror, place->path, peers);
            }
        }
    } else if (dl_url_parse(arena, NULL, place->path, url)) {
        peers_add_url(arena, fetcher, url, peers);
        secret_reveal(arena, fetcher, place->path, url, peers->items[0]);
    }
    if (peers->len == 0) {
        dl_error_set(err, DL_EUSAGE, "`%.200s` of the source `%s` gives no usable URL",
                     dl_url_redact(arena, place->path), place->source);
        return dl_hint(err, "make the lock again");
    }
    return DL_OK;
}

bool peers_add_by_digest(dl_arena *arena, dl_fetcher *fetcher, const dl_artifact *artifact,
                         fetch_peers *peers)
{
    const dl_source *blobs = dl_mirrors_blobs(fetcher->mirrors);
    const char *name = dl_url_encode(arena, artifact->file);
    if (!artifact->sha256) {
        return false;
    }
    DL_EACH (each, &blobs->mirrors) {
        dl_mirror *mirror = *each;
        const char *url = dl_format(arena, "%s%s", mirror->url.text, artifact->sha256);
        /* A static site has DIGEST/NAME, a pushed folder has DIGEST, and a server has both. */
        fetch_peer *named =
            new_peer(arena, fetcher, mirror, &mirror->url, dl_format(arena, "%s/%s", url, name));
        fetch_peer *bare = new_peer(arena, fetcher, mirror, &mirror->url, url);
        named->by_digest = bare->by_digest = true;
        bare->after = named;
        dl_net_add_named(fetcher->net, &mirror->url);
        DL_PUSH(arena, peers, named);
        DL_PUSH(arena, peers, bare);
    }
    return blobs->mirrors.len > 0;
}

dl_status peers_for_file(dl_arena *arena, dl_fetcher *fetcher, const dl_artifact *artifact,
                         fetch_peers *peers, dl_error *err)
{
    if (dl_eq(artifact->source, DL_SOURCE_LOCAL)) {
        *peers = (fetch_peers){0};
        peers_add_by_digest(arena, fetcher, artifact, peers);
        return DL_OK;
    }
    DL_TRY(peers_for(arena, fetcher, &(dl_place){artifact->source, artifact->path}, peers, err));
    DL_EACH (peer, peers) {
        (*peer)->by_digest = artifact->at_remote;
    }
    return DL_OK;
}

bool peer_alive(fetch_peer *peer)
{
    const fetch_health *health = peer->health;
    uint64_t now = dl_clock_ms();
    if (!peer->out && peer->streams == 0 && health->given_up >= 2 &&
        now - health->given_up_at < DOWN_FOR_MS) {
        peer->out = true;
        if (peer->verdict == SAID_NOTHING) {
            peer->verdict = SAID_UNREACHABLE;
            memcpy(peer->said, health->why, SAID_LIMIT);
        }
    }
    return !peer->out && (!peer->after || !peer->after->out ||
                          peer->after->verdict != SAID_UNREACHABLE || health->proven);
}

bool peer_rested(const fetch_peer *peer)
{
    return (!peer->after || peer->after->out) &&
           dl_clock_ms() >= DL_MAX(peer->not_before, peer->health->not_before);
}

void peer_succeeded(fetch_peer *peer)
{
    peer->health->strikes = peer->health->given_up = 0;
    peer->health->proven = peer->delivered = true;
    peer->failures = 0;
}

/* Returns the number of consecutive failures after which the peer is given up. */
static unsigned attempts_for(const dl_fetcher *fetcher, const fetch_peer *peer)
{
    unsigned chosen = fetcher->options.attempts;
    switch (peer->verdict) {
    case SAID_UNREACHABLE:
        return dl_retry_attempts(chosen, DL_RETRY_UNREACHABLE, peer->health->proven);
    case SAID_BUSY:
    case SAID_CUT:
    case SAID_SLOW:
        return dl_retry_attempts(chosen, DL_RETRY_FAILING, peer->delivered);
    default:
        return 1;
    }
}

void peer_fail(dl_fetcher *fetcher, fetch_peer *peer, fetch_verdict verdict, const char *format,
               ...)
{
    fetch_health *health = peer->health;
    bool silent = verdict == SAID_UNREACHABLE || verdict == SAID_SLOW;
    if (peer->out && verdict != SAID_WRONG) {
        return;
    }
    va_list args;
    va_start(args, format);
    vsnprintf(peer->said, sizeof peer->said, format, args);
    va_end(args);
    peer->verdict = verdict;
    peer->epoch++;
    /* By default a stall counts as three failures, since it has already cost a whole timeout. */
    peer->failures += verdict == SAID_SLOW && !fetcher->options.attempts ? 3 : 1;
    peer->out = peer->failures >= attempts_for(fetcher, peer);
    peer->not_before = dl_clock_ms() + dl_retry_pause_ms(peer->failures);
    health->strikes += silent || verdict == SAID_BUSY;
    health->distrusted |= verdict == SAID_BLOCKED || verdict == SAID_WRONG;
    if (peer->out && silent) {
        health->given_up++;
        memcpy(health->why, peer->said, SAID_LIMIT);
        health->given_up_at = dl_clock_ms();
    }
    dl_detail(&fetcher->context->events, "%s: %s: %s", peer->name, verdict_name(verdict),
              peer->said);
}

static void fail_busy(dl_fetcher *fetcher, fetch_peer *peer, const dl_head *head)
{
    peer->waited_ms += head->retry_after_ms;
    if (peer->waited_ms > DL_RETRY_AFTER_LIMIT_MS) {
        peer_fail(fetcher, peer, SAID_BLOCKED, "HTTP %d, and it asks for a wait of %" PRIu64 " s",
                  head->status, head->retry_after_ms / 1000);
        return;
    }
    /* Only a plain-text 502 is from the dlenv server itself. A proxy's 502 is a web page. */
    bool starved =
        head->status == 502 && peer->mirror->served && dl_eq(head->content_type, "text/plain");
    peer_fail(fetcher, peer, SAID_BUSY, "HTTP %d%s", head->status,
              starved ? ", it lacks this and its own sources fail" : "");
    peer->health->not_before =
        DL_MAX(peer->health->not_before, dl_clock_ms() + head->retry_after_ms);
}

/* Whether a 403 means "no such file". An object store answers so in XML, whereas a real block comes
 * as a web page. */
static bool means_absent(const fetch_peer *peer, const dl_head *head)
{
    bool page = strstr(head->content_type, "html") != NULL;
    return peer->mirror->hides_absence ||
           (!page && (peer->hides_absence || strstr(head->content_type, "xml")));
}

static void fail_hub(dl_fetcher *fetcher, fetch_peer *peer, const dl_head *head)
{
    if (dl_eq(head->error_code, "GatedRepo")) {
        peer->advice = DL_GATED_HINT;
        peer_fail(fetcher, peer, SAID_BLOCKED, "HTTP %d, the repository is gated", head->status);
    } else {
        peer->advice = "run the command again later, which keeps what has arrived";
        peer_fail(fetcher, peer, SAID_BLOCKED, "HTTP %d, its limit on downloads is reached",
                  head->status);
    }
}

void peer_fail_status(dl_fetcher *fetcher, fetch_peer *peer, const dl_head *head)
{
    int status = head->status;
    if (dl_net_withholds_token(fetcher->net, &peer->mirror->url)) {
        peer->advice = "its token was not sent over plain http; to allow that, give it as "
                       "http://HOST=TOKEN";
    }
    if (dl_eq(head->error_code, "GatedRepo") || dl_eq(head->error_code, "EgressLimitReached")) {
        fail_hub(fetcher, peer, head);
    } else if (status == 404 || status == 410 || dl_eq(head->error_code, "RepoNotFound") ||
               (status == 403 && means_absent(peer, head))) {
        peer->health->strikes = peer->health->given_up = 0;
        peer_fail(fetcher, peer, SAID_ABSENT, "HTTP %d", status);
    } else if (status == 401 || status == 407) {
        peer->by_proxy = status == 407;
        peer_fail(fetcher, peer, SAID_BLOCKED, "HTTP %d, %s wants other credentials", status,
                  status == 401 ? "it" : "the proxy");
    } else if (status == 403 || status == 451) {
        peer_fail(fetcher, peer, SAID_BLOCKED, "HTTP %d", status);
    } else if (status == 508 && fetcher->options.net.sender) {
        peer_fail(fetcher, peer, SAID_UNUSABLE,
                  "it is this server itself; start that with another --mirror, such as official");
    } else if (dl_retry_is_transient(status)) {
        fail_busy(fetcher, peer, head);
    } else {
        peer_fail(fetcher, peer, SAID_UNUSABLE, "HTTP %d", status);
    }
}

void peer_fail_end(dl_fetcher *fetcher, fetch_peer *peer, dl_end end, const char *reason)
{
    fetch_verdict verdict = SAID_CUT;
    if (end == DL_END_UNREACHABLE) {
        verdict = SAID_UNREACHABLE;
    } else if (end == DL_END_UNTRUSTED) {
        verdict = SAID_UNTRUSTED;
    } else if (end == DL_END_BARRED) {
        verdict = SAID_BLOCKED;
    } else if (end == DL_END_REFUSED) {
        verdict = SAID_UNUSABLE;
    }
    peer->by_proxy = end == DL_END_BARRED;
    peer_fail(fetcher, peer, verdict, "%s", reason);
}
