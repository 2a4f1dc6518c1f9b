/* Opening and checking a bundle, the folder that is carried offline. */
#ifndef DLENV_BUNDLE_H
#define DLENV_BUNDLE_H

#include "dlenv/lock.h"

#define DL_BUNDLE_EXTRAS "Extras"
/* In a bundle for several kinds of machine (a fleet): the folder of every lock but the first. */
#define DL_BUNDLE_LOCKS "Locks"
#define DL_BUNDLE_SUMS "SHA256SUMS"
#define DL_BUNDLE_SIGNATURE "SHA256SUMS.sig"
#define DL_BUNDLE_REQUIREMENTS "requirements.txt"
#define DL_BUNDLE_REHEARSAL "REHEARSAL.txt"
#define DL_BUNDLE_SBOM "sbom.cdx.json"
/* In an update: the lock's files that it leaves out, listed as SHA256SUMS would list them. */
#define DL_BUNDLE_OMITTED "OMITTED.sha256"
/* Present while a folder is being written. */
#define DL_BUNDLE_INCOMPLETE "INCOMPLETE.txt"
#define DL_BUNDLE_LARGEST_LIST DL_LOCK_MAX_SIZE

typedef struct {
    const char *path; /* below the bundle */
    const char *sha256;
} dl_sum;
typedef DL_VEC(dl_sum) dl_sums;

/* Parses the output format of sha256sum. An unsafe or repeated path is DL_EINTEGRITY. */
dl_status dl_sums_parse(dl_arena *arena, const char *text, const char *what, dl_sums *sums,
                        dl_error *err);
/* Sorts `sums` by path, and returns them in the format of sha256sum. */
const char *dl_sums_text(dl_arena *arena, dl_sums *sums) DL_NONNULL;

typedef DL_VEC(dl_lock) dl_locks;

typedef struct {
    const char *dir; /* absolute */
    dl_lock lock;    /* matches its line in SHA256SUMS */
    dl_locks locks;  /* all of its locks; `lock` is the first, until a caller chooses another */
    dl_sums sums;
    const char *sums_text; /* the bytes that a signature covers */
    dl_artifacts omitted;  /* what an update leaves out */
    const char *signer;    /* set by dl_bundle_require_trust */
} dl_bundle;

/* Reads SHA256SUMS and the lock, and checks that they agree; hashes nothing else. A folder that is
 * no bundle is DL_EUSAGE; a half-written or inconsistent one is DL_EINTEGRITY. */
dl_status dl_bundle_open(dl_arena *arena, const char *dir, dl_bundle *bundle, dl_error *err);

/* Paths below the checked folder, sorted. */
typedef struct {
    dl_strs missing, changed, extra;
    uint64_t files, bytes; /* what was checked */
} dl_findings;

typedef struct {
    /* Its keys are files that the caller will hash itself as it reads them. They are only checked
     * to be present. */
    const dl_map *unhashed;
    bool strict; /* an extra file is an error, not a warning; always so in a trusted bundle */
} dl_verify_options;

/* Hashes on every core. Any finding is DL_EINTEGRITY, with the names in the message. `options` may
 * be NULL. */
dl_status dl_bundle_verify(dl_arena *arena, const dl_context *context, const dl_bundle *bundle,
                           const dl_verify_options *options, dl_findings *findings, dl_error *err);
/* Opens the bundle, checks its signature if there is a `trust` file, and verifies it strictly. The
 * findings are complete even if the lock itself is missing or changed. */
dl_status dl_bundle_inspect(dl_arena *arena, const dl_context *context, const char *dir,
                            const char *trust, dl_bundle *bundle, dl_findings *findings,
                            dl_error *err);
/* Adds the path of everything below `dir` except folders. Litter (see dl_is_litter) is listed only
 * `with_litter`, since it counts as an extra file only in a trusted bundle. */
dl_status dl_bundle_files(dl_arena *arena, const char *dir, bool with_litter, dl_strs *files,
                          dl_error *err);
/* Fails if `dir`, which need not exist, holds a link, a pipe or a device. Call it before writing
 * there, since a link could redirect the writes. */
dl_status dl_bundle_require_plain(const char *dir, dl_error *err);
/* Appends a line "  LABEL  NAME" for each of the first few names, then a count of the rest. */
void dl_list_names(dl_buf *text, const char *label, const dl_strs *names);
/* The error for `findings` in the folder `dir`, or DL_OK if there are none. */
dl_status dl_findings_status(const dl_findings *findings, const char *dir, dl_error *err);

#endif
