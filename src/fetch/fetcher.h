/* What small requests and downloads share: the loop, and what is known of each mirror. */
#ifndef DLENV_SRC_FETCH_FETCHER_H
#define DLENV_SRC_FETCH_FETCHER_H

#include "dlenv/fetch.h"
#include "dlenv/net/links.h"

/* Below this many bytes a second, for a whole timeout, a transfer has stalled. */
#define SPEED_FLOOR DL_KIB
#define TICK_MS 50
#define FILES_PER_HOST 8
#define SAID_LIMIT 320

typedef struct {
    unsigned limit;      /* on all connections; 0 for none */
    unsigned file_limit; /* lowered when the host turns a connection away */
    uint64_t limit_changed_at;
    unsigned requests, files;
} fetch_host;

/* What this run has learned about one mirror, across all files. */
typedef struct {
    fetch_host *host;
    unsigned strikes;  /* consecutive failures to answer */
    unsigned given_up; /* consecutive files that gave up on it for not answering */
    uint64_t given_up_at;
    char why[SAID_LIMIT]; /* the failure when it was last given up */
    bool distrusted;      /* it blocked us or sent wrong bytes */
    bool warned;
    bool proven;         /* it has served something */
    uint64_t not_before; /* from Retry-After */
    uint64_t rate;       /* bytes a second on one connection; 0 if unknown */
} fetch_health;

typedef enum {
    SAID_NOTHING,
    SAID_ABSENT,
    SAID_BLOCKED,
    SAID_UNREACHABLE,
    SAID_UNTRUSTED,
    SAID_BUSY,
    SAID_CUT,
    SAID_SLOW,
    SAID_WRONG,
    SAID_UNUSABLE,
} fetch_verdict;

/* One mirror's state for one file. */
typedef struct fetch_peer {
    dl_mirror *mirror;
    fetch_health *health;
    const char *name, *url;
    const char *label; /* replaces `url` in logs if that has a secret; or NULL */
    bool hides_absence;
    bool by_digest;                 /* a team cache, asked for the digest and not the locked path */
    const struct fetch_peer *after; /* try this peer only once `after` is ruled out */

    fetch_verdict verdict;
    char said[SAID_LIMIT];
    const char *advice; /* a hint for the user, if the verdict implies none; or NULL */
    bool by_proxy;      /* the verdict came from the proxy */
    bool out;
    unsigned failures; /* since it last made progress */
    uint64_t not_before, waited_ms;
    bool delivered;
    bool no_ranges, no_head;

    /* Downloads only. */
    unsigned streams;
    unsigned epoch;   /* rises with each failure, so streams that fail together count once */
    bool doubtful;    /* its reply looked wrong; it waits until the others have failed */
    bool last_resort; /* it was doubtful, and the others have failed */
    bool differed;    /* another mirror sent different bytes in place of its own */
} fetch_peer;
typedef DL_VEC(fetch_peer *) fetch_peers;

/* The result of looking up a secret link, which no lock may hold. Exactly one field is set. */
typedef struct {
    const char *url;
    const dl_error *failure;
} page_link;

struct dl_fetcher {
    dl_arena *arena;
    const dl_context *context;
    dl_fetch_options options;
    dl_store *store;
    dl_mirrors *mirrors;
    dl_net *net;
    dl_fetch_watcher watcher;
    dl_map hosts, healths;
    dl_map moved;      /* maps a base that a mirror redirects to, to its dl_mirror */
    dl_map queries;    /* maps "MIRROR PATH" to the page's URL, if that has a query */
    dl_map page_links; /* maps a path that hides a secret to its page_link */
    bool check_failed; /* a lock had the wrong check for a variable */
    dl_map fresh;      /* the keys of documents fetched in this run */
    dl_map sizes;      /* maps "file SOURCE PATH" to the size and validator that a mirror gave */
    DL_VEC(dl_request *) pending;
    uint64_t ended; /* the number of requests that have ended */
    /* A clock that runs only while we wait on the network, so that the caller's own work, a slow
     * disk and --limit-rate do not count against a mirror. */
    uint64_t listened_ms;
    uint64_t last_turn, slept_ms;
};

/* Runs one turn of the network loop, and advances the small requests. */
void fetch_turn(dl_fetcher *fetcher, uint32_t wait_ms);
void requests_advance(dl_fetcher *fetcher);
void requests_abandon(dl_fetcher *fetcher);
/* Submits a request that tries each mirror once, briefly, and gives no warnings. */
dl_request *request_glance(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get) DL_NONNULL;

/* The home's cache of replies. `see_flat` marks a missing project page whose files may be listed on
 * its folder's flat page. */
bool reply_recall(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get, dl_reply *reply,
                  bool *see_flat);
void reply_remember(dl_fetcher *fetcher, const dl_get *get, const dl_reply *reply, bool see_flat);
dl_status reply_imported(dl_arena *arena, dl_fetcher *fetcher, dl_reply *reply, dl_error *err);

/* secrets.c */

bool secret_has_variable(const char *source, const char *path);
/* In a URL from the user, rewrites each ${NAME} as ${NAME:CHECK}. */
dl_status secret_seal(dl_arena *arena, const dl_url *url, const char **sealed, dl_error *err);
/* If a file's URL that the user typed has a credential in its query, hides the query in `place`. */
void secret_hide_query(dl_arena *arena, dl_fetcher *fetcher, const dl_url *url, dl_place *place);
/* Sets the peer's real URL from `path` (parsed as `url`), or rules the peer out if it cannot. */
void secret_reveal(dl_arena *arena, dl_fetcher *fetcher, const char *path, const dl_url *url,
                   fetch_peer *peer);
/* If the link may hold a secret, remembers it for this run, sets `place` to a stand-in that a lock
 * can hold, and returns true. */
bool secret_hide_link(dl_arena *arena, dl_fetcher *fetcher, const dl_reply *page,
                      const dl_url *link, dl_place *place);
/* Finds the page that a stand-in from secret_hide_link names. False for any other path. */
bool secret_page_place(dl_arena *arena, const char *path, dl_place *place);
/* Rereads hidden links from their pages: those not yet known or, with `again`, all of them. */
void secret_read_links(dl_fetcher *fetcher, const dl_artifacts *artifacts, bool again);
/* Removes secrets from a page, so that it can be cached on disk. Returns whether it changed. */
bool secret_scrub_page(dl_arena *arena, dl_reply *page);
/* The page's link to an artifact, or NULL. */
const char *relink_find(dl_arena *arena, const dl_links *page, const dl_artifact *artifact);

/* Looks up a source, and registers its mirrors' credentials with the network layer. */
dl_status fetch_source(dl_fetcher *fetcher, const char *name, const dl_source **source,
                       dl_error *err);
dl_status peers_for(dl_arena *arena, dl_fetcher *fetcher, const dl_place *place, fetch_peers *peers,
                    dl_error *err);
/* Lists a file's peers. A `local` file has no mirrors, so it gets the dlenv servers, if any. */
dl_status peers_for_file(dl_arena *arena, dl_fetcher *fetcher, const dl_artifact *artifact,
                         fetch_peers *peers, dl_error *err);
/* Adds the servers of --mirror, to be asked by digest. Returns whether there are any. */
bool peers_add_by_digest(dl_arena *arena, dl_fetcher *fetcher, const dl_artifact *artifact,
                         fetch_peers *peers);
void peers_add_url(dl_arena *arena, dl_fetcher *fetcher, const dl_url *url, fetch_peers *peers);
const char *verdict_name(fetch_verdict verdict) DL_NONNULL;
/* Whether the peer may still serve the file, now or later. */
bool peer_alive(fetch_peer *peer);
bool peer_rested(const fetch_peer *peer);
void peer_succeeded(fetch_peer *peer);
/* Each records the peer's failure, then schedules a retry or gives the peer up. */
void peer_fail(dl_fetcher *fetcher, fetch_peer *peer, fetch_verdict verdict, const char *format,
               ...) DL_PRINTF(4, 5);
void peer_fail_status(dl_fetcher *fetcher, fetch_peer *peer, const dl_head *head);
void peer_fail_end(dl_fetcher *fetcher, fetch_peer *peer, dl_end end, const char *reason);
/* After a success, warns of the peers that failed, once for each mirror. */
void peers_warn(dl_fetcher *fetcher, const fetch_peers *peers, const char *what);
bool peers_said(const fetch_peers *peers, fetch_verdict verdict);
dl_status peers_error(const dl_fetcher *fetcher, const fetch_peers *peers, const char *what,
                      const char *source, dl_error *err);

#endif
