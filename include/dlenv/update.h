/* Adding publishers' new files to the catalog. Results belong to the arena. */
#ifndef DLENV_UPDATE_H
#define DLENV_UPDATE_H

#include "dlenv/catalog.h"
#include "dlenv/fetch.h"

/* A known file for which a source now states a different digest. */
typedef struct {
    dl_catalog_file offered;
    const char *known_sha256;
} dl_digest_change;

typedef struct {
    dl_strs sources;     /* "nvidia", "pytorch", "anaconda"; empty for all three */
    bool accept_changed; /* also accept changed digests of known files */
    bool dry_run;
} dl_update_options;

typedef struct {
    dl_catalog_file_list files; /* new to the catalog */
    dl_releases releases;
    DL_VEC(dl_digest_change) changes;
} dl_update_report;

/* Reads the sources' listings and adds what is new to the catalog: all of it, or on any failure
 * none. A changed digest that was not accepted is DL_EINTEGRITY, and the report lists it. */
dl_status dl_update(dl_arena *arena, const dl_context *context, const dl_catalog *catalog,
                    dl_fetcher *fetcher, const dl_update_options *options, dl_update_report *report,
                    dl_error *err);

/* NVIDIA's redistrib_X.Y.Z.json, for a product such as "cuda" or "cudss". */

/* A comparison function that sorts a dl_strs of dotted numbers in ascending order. */
int by_rising_version(const void *a, const void *b);
/* Returns the versions whose manifests are listed on a folder's page, in ascending order. */
dl_strs manifest_versions(dl_arena *arena, const char *page);

const char *manifest_path(dl_arena *arena, const char *product, const char *version);
/* Adds the manifest's files that dlenv installs. If `driver` is not NULL, it receives the version
 * of the Linux driver that came with the release, if the manifest has one. */
dl_status manifest_read(dl_arena *arena, const dl_reply *reply, const char *product,
                        const char *version, dl_catalog_file_list *files, const char **driver,
                        dl_error *err);

#endif
