/* Writing a bundle. The caller fills the store between dl_draft_open and dl_draft_finish. */
#ifndef DLENV_BUNDLE_WRITE_H
#define DLENV_BUNDLE_WRITE_H

#include "dlenv/bundle.h"
#include "dlenv/store.h"

typedef struct {
    const char *dir;
    const dl_lock *lock;
    dl_locks fleet;        /* for a bundle with several locks: all of them, `lock` first */
    const dl_lock *since;  /* leave out the files of this lock, and the tools; or NULL */
    dl_strs includes;      /* files of the user's own, for Extras/ */
    const char *rehearsal; /* the verdict, as text; or NULL */
    bool is_trial;         /* emit no warnings, since a later draft of the same folder will */
    bool link;  /* hard-link large files to the store, instead of cloning or copying them */
    bool force; /* replace whatever bundle the folder holds */
} dl_bundle_options;

typedef struct dl_draft dl_draft;

/* Keeps other writers out of the folder until the arena is freed. */
dl_status dl_bundle_hold(dl_arena *arena, const dl_context *context, const char *dir,
                         dl_error *err);
/* Plans the bundle without changing the folder, which the caller must hold (dl_bundle_hold).
 * Refuses a folder that has anything but an earlier version of this bundle, and hashes what is
 * there. `wanted` receives the artifacts that the folder lacks. The options must outlive the
 * draft. */
dl_status dl_draft_open(dl_arena *arena, const dl_context *context, dl_store *store,
                        const dl_bundle_options *options, dl_draft **draft, dl_artifacts *wanted,
                        dl_error *err);
/* Fails unless the destination has room for the `wanted` artifacts of dl_draft_open. `sizes` has an
 * entry for each, 0 if unknown. */
dl_status dl_draft_check_room(const dl_draft *draft, const uint64_t *sizes, dl_error *err);

typedef struct {
    uint64_t files, bytes; /* of the whole bundle */
    uint64_t written, removed, omitted;
} dl_bundle_report;

/* Writes the bundle. Until this finishes, the folder is marked as incomplete and has no
 * SHA256SUMS. */
dl_status dl_draft_finish(dl_draft *draft, dl_bundle_report *report, dl_error *err);

#endif
