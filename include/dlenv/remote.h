/* Where a team shares stacks: a folder, a dlenv server or an S3 bucket. All have one layout:
 *
 *   blobs/sha256/DIGEST   a file
 *   locks/DIGEST          a lock, written after all its files
 *   names/NAME            {"format": 1, "lock": "DIGEST"}, written after that lock
 *   private/PROJECT       {"format": 1}, written by a server whose source lacks that project
 *
 * Each appears whole or not at all. Any number of threads may use a remote. */
#ifndef DLENV_REMOTE_H
#define DLENV_REMOTE_H

#include "dlenv/remote/pool.h"

#define DL_REMOTE_BLOBS "blobs/sha256/"
#define DL_REMOTE_LOCKS "locks/"
#define DL_REMOTE_NAMES "names/"
#define DL_REMOTE_PRIVATE "private/"
#define DL_REMOTE_LARGEST_TEXT DL_LOCK_MAX_SIZE

typedef struct dl_remote dl_remote;

/* `where` is a path, a file://, http:// or https:// URL, or s3://BUCKET/PREFIX. Opens no socket,
 * and creates nothing. The pool must outlive the remote's last use. */
dl_status dl_remote_open(dl_arena *arena, dl_pool *pool, const char *where, dl_remote **remote,
                         dl_error *err);
/* Returns the remote's address without credentials, for messages. */
const char *dl_remote_label(const dl_remote *remote) DL_NONNULL;

/* *size is the expected size, or 0 to learn it. A file of another size counts as absent. */
dl_status dl_remote_has_blob(dl_remote *remote, const char *sha256, uint64_t *size, bool *has,
                             dl_error *err);
/* A file with another digest is DL_EINTEGRITY, and is not stored. `meter` may be NULL. */
dl_status dl_remote_put_blob(dl_remote *remote, const char *sha256, const char *path,
                             const dl_meter *meter, dl_error *err);
/* Returns a copy of the artifact that `fetcher` will download from the remote. Its path may hold a
 * signature. */
dl_artifact dl_remote_artifact(dl_arena *arena, const dl_remote *remote, dl_fetcher *fetcher,
                               const dl_artifact *artifact);

/* A lock is identified by the digest of its text. *text is NULL if the remote lacks it. */
dl_status dl_remote_put_lock(dl_remote *remote, const char *text, dl_error *err);
dl_status dl_remote_get_lock(dl_arena *arena, dl_remote *remote, const char *digest,
                             const char **text, dl_error *err);

/* Checks what a user gave as a stack's name, and folds its case. DL_EUSAGE if bad. */
dl_status dl_stack_name(dl_arena *arena, const char *text, const char **name, dl_error *err);
/* These make the text of names/NAME from a lock's digest, and parse the digest back out. */
const char *dl_name_text(dl_arena *arena, const char *digest) DL_NONNULL;
dl_status dl_name_parse(dl_arena *arena, const char *text, const char *what, const char **digest,
                        dl_error *err);

typedef struct {
    const char *text; /* NULL where the key is absent */
    const char *etag; /* or NULL */
} dl_remote_text;

/* Makes a write conditional on the key being unchanged since dl_remote_see_name read it. */
typedef struct {
    dl_remote_text seen;
    bool failed; /* the key had changed, so the write did nothing but returned DL_OK */
} dl_remote_condition;

dl_status dl_remote_see_name(dl_arena *arena, dl_remote *remote, const char *name,
                             dl_remote_condition *unchanged, dl_error *err);
/* `condition` may be NULL. */
dl_status dl_remote_put_name(dl_remote *remote, const char *name, const char *digest,
                             dl_remote_condition *condition, dl_error *err);
/* *digest is NULL where nothing has that name. */
dl_status dl_remote_get_name(dl_arena *arena, dl_remote *remote, const char *name,
                             const char **digest, dl_error *err);
/* Removes only the name; the lock and its files stay. */
dl_status dl_remote_drop_name(dl_remote *remote, const char *name, dl_error *err);

/* These read and write private/PROJECT, where `project` is normalised. A remote that is a dlenv
 * server has no such keys. */
dl_status dl_remote_is_private(dl_remote *remote, const char *project, bool *is_private,
                               dl_error *err);
dl_status dl_remote_mark_private(dl_remote *remote, const char *project, dl_error *err);

typedef struct {
    const char *name;
    const char *version; /* changes when the name is pointed at another lock */
} dl_remote_name;
typedef DL_VEC(dl_remote_name) dl_remote_names;

/* Lists the stacks, sorted by name. */
dl_status dl_remote_list(dl_arena *arena, dl_remote *remote, dl_remote_names *names, dl_error *err);

/* Pushing and pulling whole stacks. */

typedef struct {
    const char *digest;    /* of the lock */
    const char *replaced;  /* push: the other lock that had the name, or NULL */
    uint64_t files, bytes; /* what was transferred */
    uint64_t present;      /* files that were there already */
} dl_move;

typedef struct {
    const char *origin; /* the absolute path of the lock or bundle */
    const char *name;
    /* The user gave the name; a default one may be shared with other projects. */
    bool name_was_given;
    bool force; /* take the name from whichever stack has it */
    /* Maps digests to files on this machine. Any other file comes from the store, and is fetched
     * first if necessary. */
    dl_map nearby;
} dl_push_options;

/* Sends the files that the remote lacks, then the lock, then the name. Fails with DL_EUSAGE if the
 * name belongs to a lock that is not an earlier version of this one. */
dl_status dl_push(dl_arena *arena, dl_remote *remote, dl_fetcher *fetcher, const dl_lock *lock,
                  const dl_push_options *options, dl_move *move, dl_error *err);
/* Reads the lock of that name or digest, and puts its files in the store. Contacts only the
 * remote. */
dl_status dl_pull(dl_arena *arena, dl_remote *remote, dl_fetcher *fetcher, const char *name,
                  dl_lock *lock, dl_move *move, dl_error *err);

#endif
