/* The operations of each kind of remote. A key is a path in the remote's layout, and needs no
 * escaping. */
#ifndef DLENV_SRC_REMOTE_BACKEND_H
#define DLENV_SRC_REMOTE_BACKEND_H

#include "dlenv/remote.h"

typedef struct {
    dl_status (*stat)(dl_remote *remote, const char *key, bool *found, uint64_t *size,
                      dl_error *err);
    dl_status (*read)(dl_arena *arena, dl_remote *remote, const char *key, dl_remote_text *seen,
                      dl_error *err);
    /* `condition` may be NULL. */
    dl_status (*write)(dl_remote *remote, const char *key, const char *text,
                       dl_remote_condition *condition, dl_error *err);
    dl_status (*upload)(dl_remote *remote, const char *key, const char *path, const char *sha256,
                        const dl_meter *meter, dl_error *err);
    dl_status (*remove)(dl_remote *remote, const char *key, dl_error *err);
    /* Lists everything in names/, in any order. */
    dl_status (*list)(dl_arena *arena, dl_remote *remote, dl_remote_names *names, dl_error *err);
    /* Returns the URL to GET the key from. It may hold a login or a signature. */
    const char *(*url)(dl_arena *arena, const dl_remote *remote, const char *key);
} remote_backend;

struct dl_remote {
    const remote_backend *backend;
    dl_pool *pool;
    const char *label;
    const void *place; /* the backend's private data */
};

/* Each fills in all of `remote` except its pool. */
dl_status remote_open_folder(dl_arena *arena, const char *path, dl_remote *remote, dl_error *err);
dl_status remote_open_server(dl_arena *arena, const char *url, dl_remote *remote, dl_error *err);
dl_status remote_open_bucket(dl_arena *arena, const char *url, dl_remote *remote, dl_error *err);

dl_status remote_check_digest(const char *path, const char *found, const char *sha256,
                              dl_error *err);

/* One HTTP request that may be repeated. */
typedef struct {
    const char *method; /* NULL for a GET that follows redirects */
    const dl_url *url;
    dl_strs headers;
    /* The body of a PUT or POST: `size` bytes from `bytes` or `file`, starting at `offset`. */
    const char *bytes;
    dl_file *file;
    uint64_t offset, size;
    const dl_meter *meter;
    bool once; /* do not retry: the caller does that itself */
    /* Optional: whether an answer's body reports a transient error, whatever its status. */
    bool (*is_transient_body)(const char *body);
} remote_call;

typedef struct {
    int status;
    const char *body;                         /* NUL-terminated */
    const char *etag;                         /* or NULL */
    uint64_t length;                          /* as the server announced it */
    const char *location, *range, *challenge; /* as in dl_head */
} remote_answer;

/* Adds the header that makes a write depend on the condition, which may be NULL. */
void remote_add_condition(dl_arena *arena, const dl_remote_condition *condition, dl_strs *headers);
dl_remote_text remote_answer_text(const remote_answer *answer);

/* Sends the request, retrying after a broken connection or a transient error. An HTTP error status
 * is not a failure: the caller checks answer->status. */
dl_status remote_exchange(dl_arena *arena, dl_remote *remote, const remote_call *call,
                          remote_answer *answer, dl_error *err);

#endif
