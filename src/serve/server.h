/* What the server's files share. Each connection has a thread, so a handler may block. */
#ifndef DLENV_SRC_SERVE_SERVER_H
#define DLENV_SRC_SERVE_SERVER_H

#include <microhttpd.h>
#include <stdatomic.h>

#include "absences.h"
#include "connections.h"
#include "dlenv/channel.h"
#include "flight.h"
#include "hub_call.h"
#include "usage.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

typedef struct {
    _Atomic uint64_t replies[6]; /* by the first digit of the status */
    _Atomic uint64_t hits, misses, sent_bytes;
    _Atomic uint64_t downloads, downloaded_bytes, upstream_failures, stale_replies;
    _Atomic uint64_t uploads, uploaded_bytes, evictions;
    _Atomic uint64_t active;
} counters;

struct dl_server {
    const dl_context *context;
    dl_serve_options options;
    const char *url;
    dl_strs sources;
    dl_strs own_sources;  /* those that the user added */
    dl_map known;         /* maps an address to its dl_artifact */
    dl_pool *page_pool;   /* for small requests */
    dl_pool *file_pool;   /* for files: each fetcher is used once */
    dl_pool *remote_pool; /* for the remote */
    dl_remote *remote;    /* or NULL */
    inventory *inventory;
    usage *usage;
    flights *flights;
    absences *absences;
    connections *connections;
    dl_mutex *publishing, *noting, *evicting;
    _Atomic bool disk_full;          /* free space is below the reserve */
    _Atomic uint64_t refusing_until; /* until when to report a download that did not fit; or 0 */
    uint64_t started_at;
    counters count;
};

typedef struct {
    dl_server *server;
    dl_arena *arena; /* lasts until the reply has gone out */
    struct MHD_Connection *connection;
    const char *method, *version;
    const char *target;  /* as sent, without its query */
    const char *address; /* decoded; a safe relative path, apart from a final "/" */
    bool head;
    uint64_t began_at;
    struct upload *upload;

    struct MHD_Response *response;
    unsigned status;
    uint64_t length;   /* of the body */
    const char *cache; /* "hit", "miss" or "stale"; or NULL */
} request;

/* reply.c. A handler sets one reply, or fails. The reply_ functions that return a dl_status always
 * return DL_OK. */

/* Returns NULL if the header is absent. */
const char *request_header(const request *req, const char *name);
/* Whether the request counts as a use of a file. Of a download in many ranges, only the first
 * does. */
bool request_is_use(const request *req);
void reply_with(request *req, unsigned status, struct MHD_Response *response, uint64_t length);
void reply_header(request *req, const char *name, const char *value);
/* The bytes must last as long as the request. They get an ETag. */
dl_status reply_bytes(request *req, const char *type, const char *bytes, size_t size);
dl_status reply_text(request *req, const char *type, const char *text);
dl_status reply_json(request *req, const cJSON *json);
/* Replies with a line of plain text. */
dl_status reply_status(request *req, unsigned status, const char *format, ...) DL_PRINTF(3, 4);
dl_status reply_absent(request *req);
/* Replies 304 or 412 and returns true if If-None-Match or If-Match calls for that. */
bool reply_conditional(request *req, const char *etag, uint64_t size);
/* For a write: replies 412 and returns true if a precondition fails. `etag` is NULL if nothing is
 * there. */
bool reply_precondition(request *req, const char *etag);
/* Returns a response with the headers for a body of `size`, but no body to read. */
struct MHD_Response *response_without_body(uint64_t size);
/* Suspends the connection's idle timeout while `busy` is set. */
void request_busy(request *req, bool busy);

/* send.c */

typedef enum { RANGE_WHOLE, RANGE_PART, RANGE_BEYOND } range_kind;
/* Parses a Range header, which may be NULL. Anything but a single byte range means the whole. */
range_kind range_parse(const char *header, uint64_t total, uint64_t *start, uint64_t *end);

dl_status send_blob(request *req, const dl_blob *blob, dl_error *err);
/* The document's file must stay open as long as the request. */
dl_status send_document(request *req, const dl_large_document *bytes, const char *version);
/* Replies to a HEAD. A size of 0 is unknown. */
dl_status send_size(request *req, uint64_t size);
/* Streams a file while it arrives. The reply is cut short if the file fails its check. */
dl_status send_flight(request *req, flight *download, dl_error *err);

/* upstream.c: small replies from the sources, cached in the home. */

/* Lists a project's files on the index whose root is `feed`. Without `ask`, uses only the cache,
 * however old. */
dl_status upstream_files(request *req, const dl_place *feed, const char *project, bool ask,
                         listed_files *files, dl_error *err);
/* The feeds that have listed a project. */
typedef DL_VEC(dl_place) feeds;
feeds upstream_feeds(request *req, const char *project);
dl_status upstream_page(request *req, const listed_file *page, document *found, dl_error *err);
dl_status upstream_metadata(request *req, const listed_file *wheel, document *found, dl_error *err);
/* Renews the home's copy of the repodata that lists a file of a channel. */
dl_status upstream_repodata(request *req, const dl_place *file, bool *found, dl_error *err);
/* Gets a hub's listing of a repository; repo->commit is NULL if there is none. `ask` is as for
 * upstream_files. */
dl_status upstream_repo(request *req, const dl_hub_spec *spec, bool ask, dl_hub_repo *repo,
                        dl_error *err);
/* Gets the SHA-256 of a repository's small file by downloading it into the store. NULL if it is
 * unavailable. */
dl_status upstream_git_digest(request *req, const listed_file *file, const char *git_oid,
                              const char **sha256, dl_error *err);
/* Gets a file's size from its source, as a document whose body is a decimal number. */
dl_status upstream_size(request *req, const listed_file *file, document *found, dl_error *err);
/* Returns an address's digest from the catalog or from a manifest served earlier; or NULL. */
const char *upstream_digest(request *req, const char *address);

/* fill.c */

/* The blob's path is NULL where the store lacks it. */
dl_status server_find_blob(dl_arena *arena, dl_server *server, const char *sha256, dl_blob *blob,
                           dl_error *err);
/* Whether the server may ask the file's source. */
bool fill_has_source(const dl_server *server, const listed_file *file);
/* Starts or joins the download of a file into the store, from the remote or else from its
 * source. */
dl_status fill_start(request *req, const listed_file *file, flight **download, dl_error *err);
/* Uploads a stored file to the remote, unless it is already there. */
dl_status fill_remote(dl_server *server, const dl_blob *blob, dl_error *err);

/* origins.c. Finds out in the background which files of an old store can be downloaded again. */

dl_status origins_start(dl_server *server, dl_error *err);

/* room.c. To free disk space it evicts only files that the server can download again. */

/* Fails if the file does not fit on the disk along with the other downloads. A size of 0 is
 * unknown. */
dl_status room_for_download(flight *download, uint64_t size, dl_error *err);
dl_status room_for_upload(dl_server *server, uint64_t size, bool *fits, dl_error *err);
/* Periodic chores: keep the disk's reserve free, and keep the store within --max-size. */
dl_status room_keep_reserve(dl_server *server, dl_error *err);
dl_status room_keep_limit(dl_server *server, dl_error *err);
/* Whether the disk is full, or has just been too full for a download. */
bool room_is_short(dl_server *server);

/* The routes. */

dl_status route_blob(request *req, dl_error *err);
dl_status route_file(request *req, dl_error *err);
dl_status route_folder(request *req, dl_error *err);
dl_status route_names(request *req, dl_error *err);
dl_status route_locks(request *req, dl_error *err);
dl_status route_status(request *req, dl_error *err);
dl_status reply_upstream_page(request *req, const listed_file *page, dl_error *err);
/* Sends a file whose digest is known: from the store, else from the remote or its source. */
dl_status send_listed(request *req, const listed_file *file, dl_error *err);
/* These reply with an index page, in the format that the client prefers. */
dl_status reply_project(request *req, const char *project, const listed_files *files);
dl_status reply_projects(request *req, dl_strs *projects);
/* Adds a wheel of this cache, with what its METADATA says, unless one of that name is there. */
void list_own_wheel(request *req, listed_files *files, const listed_file *wheel);

/* Marks as private the projects of a new stack's own wheels that `pypi` lacks. */
void note_private_projects(request *req, const dl_lock *lock);

/* route_hubs.c */
dl_status route_hub(request *req, const hub_call *call, dl_error *err);
/* Adds each repository that the cache has files of. */
void list_models(request *req, cJSON *list);

/* route_channels.c */

/* Whether the request is for a conda channel's repodata, in any form. */
bool is_channel_list(request *req);
dl_status route_channel_list(request *req, dl_error *err);
/* Finds a conda package's record in the cached repodata. False if there is none. */
bool channel_record_at(request *req, const char *address, dl_conda_record *record);
/* The channel whose platform folder has that file. */
dl_channel channel_of_file(dl_arena *arena, const dl_place *file, const char **subdir);

/* publish.c. These refuse a request by setting a reply, not by failing. */

dl_status upload_begin(request *req, uint64_t size, dl_error *err);
void upload_take(request *req, const char *bytes, size_t size);
dl_status upload_end(request *req, dl_error *err);
dl_status route_delete(request *req, dl_error *err);

/* requests.c: libmicrohttpd's callbacks; `user` is the server. */

enum MHD_Result request_step(void *user, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *bytes,
                             size_t *size, void **state);
void request_end(void *user, struct MHD_Connection *connection, void **state,
                 enum MHD_RequestTerminationCode how);

#endif
