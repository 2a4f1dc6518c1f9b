/* Package indexes: which files a project has, and what a wheel's METADATA says.
 *
 * Asking for a page or for metadata starts the work and returns at once. The work advances during
 * dl_index_wait. Answers are cached, and belong to the index's arena. One thread uses an index. */
#ifndef DLENV_INDEX_H
#define DLENV_INDEX_H

#include "dlenv/fetch.h"
#include "dlenv/pep.h"

typedef struct dl_index dl_index;
typedef struct dl_page dl_page;
typedef struct dl_reading dl_reading;

/* The context and the fetcher must stay valid for as long as the index's arena is in use. */
dl_index *dl_index_open(dl_arena *arena, const dl_context *context, dl_fetcher *fetcher) DL_NONNULL;
const dl_context *dl_index_context(const dl_index *index) DL_NONNULL;
/* Returns once some page or reading has made progress. Fails only on Ctrl-C. */
dl_status dl_index_wait(dl_index *index, dl_error *err);

/* A simple index's root (its path is "" or ends in "/"), or a flat page of every project's files.
 */
typedef struct {
    dl_place place;
    bool flat;
} dl_feed;

/* Makes a feed from a source's name, "SOURCE:PATH", a URL or a local path. */
dl_status dl_index_feed(dl_index *index, const char *where, bool flat, dl_feed *feed,
                        dl_error *err);

/* Classifies the index at a place: by its URL, or by its source's first mirror that serves
 * pages. */
dl_index_kind dl_index_kind_of(dl_index *index, const dl_place *place);
/* Returns the place's URL (for a source, on its first mirror), or NULL. It may hold a secret. */
const char *dl_index_address(dl_index *index, const dl_place *place);
/* As dl_mirrors_configured. */
dl_status dl_index_configured(dl_index *index, dl_strs *sources, dl_strs *find_links,
                              dl_error *err);
/* Whether the index is accessed without a login and reports its root page, which PEP 503 requires,
 * as not found. Some servers hide a private index that way. Blocks until it answers. */
bool dl_index_may_hide(dl_index *index, const dl_feed *feed);

/* One file on an index. It is "placed" once dl_index_place has set its source and path. */
typedef struct {
    const char *file;
    dl_wheel_name wheel;
    const char *source, *path; /* as in a dl_artifact; NULL until dl_index_place */
    const char *local;         /* the absolute path of a file on this machine, or NULL */
    const char *sha256;        /* or NULL */
    uint64_t size;             /* 0 where unknown */
    const char *requires_python;
    const char *yanked;          /* the reason, which may be ""; NULL unless it is yanked */
    bool has_metadata;           /* the index serves PATH.metadata */
    const char *metadata_sha256; /* or NULL */
    const char *href;
    const dl_page *page;
} dl_index_file;

typedef DL_VEC(dl_index_file) dl_index_files;

typedef struct {
    dl_index_files wheels;
    dl_index_files archives; /* source archives: of `wheel`, only the version is set */
} dl_offer;

dl_page *dl_index_page(dl_index *index, const dl_feed *feed, const char *project) DL_NONNULL;
bool dl_page_done(const dl_page *page);
/* Lists a project's files on a finished page. A missing project page counts as empty; a missing
 * flat page is an error. With a `python`, a wheel for another platform is left out unless it is
 * needed to show that its version exists. */
dl_status dl_page_offer(dl_arena *arena, const dl_page *page, const char *project,
                        const dl_python *python, dl_offer *offer, dl_error *err);
/* Waits for the page, then lists the project's wheels on it, already placed. */
dl_status dl_page_wheels(dl_arena *arena, dl_page *page, const char *project,
                         dl_index_files *wheels, dl_error *err);
/* As dl_page_wheels, followed by the project's source archives. */
dl_status dl_page_files(dl_arena *arena, dl_page *page, const char *project, dl_index_files *files,
                        dl_error *err);
/* Sets `source`, `path` and `local`. False for a link that must not be followed. */
bool dl_index_place(dl_index *index, dl_index_file *listing);
/* Returns the digest stated on the page, or the digest of a local file; else NULL. */
const char *dl_index_digest(dl_index *index, dl_index_file *listing);
/* Puts a placed file in the store, by download or from this machine. */
dl_status dl_index_obtain(dl_index *index, const dl_index_file *listing, dl_blob *blob,
                          dl_error *err);
/* Makes a placed listing from a wheel's URL or local path. */
dl_status dl_index_direct(dl_index *index, const char *where, dl_index_file *listing,
                          dl_error *err);

typedef struct {
    dl_metadata metadata;
    const char *text; /* the whole of METADATA */
    /* Why there is no metadata, as a phrase to follow the wheel's name; or NULL. */
    const char *fault;
    bool missing;  /* no mirror has the wheel itself */
    uint64_t size; /* 0 where unknown */
} dl_wheel_facts;

/* Starts reading a placed wheel's METADATA from the cache, PATH.metadata or ranges of the wheel. */
dl_reading *dl_index_read(dl_index *index, const dl_index_file *listing) DL_NONNULL;
/* Whether the reading has gone as far as it can without downloading the whole wheel. */
bool dl_reading_done(const dl_reading *reading);
/* Returns the metadata if it has been read already, else NULL. */
const dl_metadata *dl_reading_peek(const dl_reading *reading);
/* Returns the results of a reading that is done. Downloads the whole wheel into the store if there
 * is no other way to read its metadata. */
dl_status dl_reading_facts(dl_reading *reading, dl_wheel_facts *facts, dl_error *err);
/* Puts the whole wheel in the store. The blob has its digest and size. */
dl_status dl_reading_obtain(dl_reading *reading, dl_blob *blob, dl_error *err);

#endif
