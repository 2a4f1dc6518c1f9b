/* Getting bytes from sources: small documents into memory, and a lock's files into the store. One
 * thread uses a fetcher at a time. Pending requests advance during any call that takes it. */
#ifndef DLENV_FETCH_H
#define DLENV_FETCH_H

#include "dlenv/lock.h"
#include "dlenv/mirror.h"
#include "dlenv/net.h"
#include "dlenv/store.h"

/* Zero or NULL means the default. */
typedef struct {
    dl_mirror_options mirrors;
    dl_net_options net;
    dl_strs tokens;      /* each HOST=TOKEN */
    unsigned jobs;       /* connections that carry files at once */
    uint64_t limit_rate; /* bytes a second, over all files */
    uint32_t timeout_ms; /* how long a mirror may stall */
    unsigned attempts;   /* consecutive failures after which to give up on a mirror */
    /* Download a file itself, rather than wait for another process that is fetching it. */
    bool impatient;
    /* Cache no "not found" replies: for a server, whose clients choose the names. */
    bool forgets_absences;
} dl_fetch_options;

typedef struct dl_fetcher dl_fetcher;

/* Opens no socket. `store` must outlive the arena. */
dl_status dl_fetcher_open(dl_arena *arena, const dl_context *context, dl_store *store,
                          const dl_fetch_options *options, dl_fetcher **fetcher, dl_error *err);
dl_store *dl_fetcher_store(const dl_fetcher *fetcher) DL_NONNULL;
const dl_fetch_options *dl_fetcher_options(const dl_fetcher *fetcher) DL_NONNULL;
dl_net *dl_fetcher_net(const dl_fetcher *fetcher) DL_NONNULL;
dl_mirrors *dl_fetcher_mirrors(const dl_fetcher *fetcher) DL_NONNULL;

/* Small requests. Each reply is also kept in the home, and answers the same request offline.
 *
 * A folder of a file:// source gives its index.html, else a page that links to its entries. The
 * path "" of the source "local" is a flat page of the wheels that `import` adopted, with digests.
 * A project's page may come back as a flat page that holds other projects' files too. */
typedef struct {
    const char *source; /* a source's name, DL_SOURCE_URL or DL_SOURCE_LOCAL */
    const char *path;   /* as in dl_artifact; a page's ends in "/", and the source's root is "" */
    const char *tail;   /* already encoded text, such as a query, to append to the URL; or NULL */
    const char *accept; /* or NULL */
    /* With a length, a byte range: from `offset`, or with `suffix` the last `length` bytes. */
    uint64_t offset, length;
    bool suffix;
    bool head;        /* asks only for `total`, which is 0 if the mirror does not say */
    bool wants_login; /* if some mirrors have credentials, ask only those */
    bool unkept;      /* the reply is not kept in the home */
    /* The largest body to accept; 0 for 32 MiB, or for a range its length + 1 MiB. */
    uint64_t limit;
    /* Optional: the digest of the whole file at `path`. If set, the store answers when it has that
     * blob, a whole body with another digest counts as the mirror's failure, and a cached reply is
     * reused without asking again. */
    const char *sha256;
    const char *git_oid; /* optional: a whole body with another git object ID is a failure too */
    /* Set for a page of links. Returns why a body is not such a page, or NULL if it is one. A
     * mirror that sends a bad body counts as having blocked the request. Secrets are removed from
     * the page's links before it is cached in the home. */
    const char *(*fault_of)(const char *body);
} dl_get;

typedef enum {
    DL_FOUND,
    DL_NOT_FOUND, /* the mirrors answered, and have no such thing */
    DL_NO_RANGES, /* it is there, but no mirror serves a range of it: download it whole */
} dl_presence;

typedef struct {
    dl_presence presence; /* the other fields are set only for DL_FOUND */
    const char *body; /* NUL-terminated; for a range, just that range (shorter at the file's end) */
    size_t size;
    uint64_t offset, total;    /* where the body starts in the whole file, and that file's size */
    const char *content_type;  /* lower case, without parameters; "" if none */
    const char *url;           /* after redirects, without credentials */
    const char *validator;     /* changes when the content does; or NULL */
    const char *next_query;    /* as in dl_head */
    const char *source, *path; /* of the request, or of the flat page that answered it */
    const char *mirror;        /* the base URL that answered */
    bool publisher;            /* that mirror is the publisher itself */
} dl_reply;

typedef struct dl_request dl_request;

/* Starts a request, and copies `get`. Freeing `arena` cancels it and frees the reply; that may
 * happen before or after the fetcher is freed. Any number may be pending. */
dl_request *dl_fetch_submit(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get) DL_NONNULL;
bool dl_fetch_done(const dl_request *request);
/* Returns when any pending request has ended, at once if none is pending. Fails only on Ctrl-C. */
dl_status dl_fetch_wait_any(dl_fetcher *fetcher, dl_error *err);
/* Waits for the reply; may be called again. A failure (mostly DL_ENETWORK) lists each mirror with
 * its answer. */
dl_status dl_fetch_wait(dl_request *request, dl_reply *reply, dl_error *err);
/* Submits and waits. */
dl_status dl_fetch_get(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get, dl_reply *reply,
                       dl_error *err);

/* Converts a link on `page` to a place, which is the same whichever mirror served the page. `href`
 * has its entities decoded; its fragment is ignored. `base` is the page's <base href>, or NULL.
 * Only the `url`, `source`, `path` and `mirror` of `page` are read. A link to a host that no source
 * covers gets the source "url": prefer the same file from a named source. Returns false for a link
 * that must not be followed. */
bool dl_fetch_link(dl_arena *arena, dl_fetcher *fetcher, const dl_reply *page, const char *base,
                   const char *href, dl_place *place);
/* Returns the part of `path` after DL_PAGE_MARK, which names a page, or NULL if there is no
 * mark. */
const char *dl_place_page(const char *path);
/* Whether the source in the item's label has a file of the item's size at the label's path. Blocks
 * until the source answers. */
bool dl_fetch_source_has(dl_fetcher *fetcher, const dl_item *item);
/* Whether two paths of the source "url" differ at most in the CHECK of each "${NAME:CHECK}", and
 * the user has allowed those variables for that host. Either path then works. */
bool dl_fetch_is_consented_twin(const char *earlier, const char *path);
/* If the artifact's path has DL_PAGE_MARK, reads a fresh signed link from that page for later
 * requests to use. Otherwise does nothing. */
void dl_fetch_renew_link(dl_fetcher *fetcher, dl_artifact artifact);
/* Converts a URL or local path from the user (--index-url, --find-links, "name @ URL") to a place:
 * in a named source if it is on a known mirror, else in the source "url". Its credentials are kept
 * for this run only. The place's path holds neither them nor the value of a ${VARIABLE}. */
dl_status dl_fetch_locate(dl_arena *arena, dl_fetcher *fetcher, const char *url, dl_place *place,
                          dl_error *err);

/* Files. */

typedef struct {
    uint64_t files, bytes; /* what was added to the store */
    uint64_t present;      /* files that the store already had */
    uint64_t received;     /* bytes that came from mirrors */
} dl_fetch_totals;

/* Observes downloads as they arrive; it may be called from any thread. `path` is the partial file,
 * `total` its size (0 while unknown), and `ready` the number of leading bytes that have been hashed
 * but not yet verified. Before any of those bytes is overwritten, `ready` goes back to 0. */
typedef struct {
    void (*arrived)(void *user, const char *path, uint64_t total, uint64_t ready);
    void *user;
} dl_fetch_watcher;

void dl_fetcher_watch(dl_fetcher *fetcher, const dl_fetch_watcher *watcher);

/* Puts the artifacts in the store, after checking that the disk has room; dl_store_find then finds
 * each. One that fails does not stop the others. `totals` may be NULL. */
dl_status dl_fetch_artifacts(dl_fetcher *fetcher, const dl_artifacts *artifacts,
                             dl_fetch_totals *totals, dl_error *err);
/* Fetches one artifact, which needs only `source`, `path` and `file`, and sets its size. If it has
 * no digest, it gets the digest of the bytes received, with origin DL_DIGEST_FIRST_DOWNLOAD. `blob`
 * may be NULL. */
dl_status dl_fetch_artifact(dl_arena *arena, dl_fetcher *fetcher, dl_artifact *artifact,
                            dl_blob *blob, dl_error *err);
/* Fills sizes[i] for each artifact from the lock, the store or a mirror's reply; 0 if unknown. */
dl_status dl_fetch_sizes(dl_fetcher *fetcher, const dl_artifacts *artifacts, uint64_t *sizes,
                         dl_error *err);
/* Protects the lock's files from `cache gc` for as long as a file exists at `path`. */
dl_status dl_fetch_keep(dl_store *store, const dl_lock *lock, const char *path, dl_error *err);

/* Lists, sorted, the hosts that fetching these artifacts may contact. May ask one of the user's own
 * indexes where it keeps its files, if the home has no record of that. */
dl_status dl_fetch_hosts(dl_arena *arena, dl_fetcher *fetcher, const dl_artifacts *artifacts,
                         dl_strs *hosts, dl_error *err);

#endif
