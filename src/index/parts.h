#ifndef DLENV_SRC_INDEX_PARTS_H
#define DLENV_SRC_INDEX_PARTS_H

#include "dlenv/index.h"
#include "dlenv/net/links.h"

struct dl_index {
    dl_arena *arena;
    const dl_context *context;
    dl_fetcher *fetcher;
    dl_map pages, readings; /* by place */
    dl_map stand_ins;       /* maps a flat listing's URL to the first page that it answered */
    dl_map digests;         /* maps a local file's path to its SHA-256 */
    DL_VEC(dl_page *) busy_pages;
    DL_VEC(dl_reading *) busy_readings;
};

/* Each processes the replies that have arrived, and returns whether there were any. */
bool index_page_advance(dl_page *page);
bool index_reading_advance(dl_reading *reading);

/* Returns the place's path with `more` appended, before any query of a URL. */
const char *index_append(dl_arena *arena, const dl_place *place, const char *more) DL_NONNULL;

/* Returns why a body is not an index page or folder listing, or NULL if it may be one. */
const char *index_page_fault(const char *body);

/* The parts of a zip file that have been read. */
typedef struct {
    const char *bytes;
    uint64_t offset, size;
} zip_piece;

typedef struct {
    DL_VEC(zip_piece) pieces;
    uint64_t total;
} zip_view;

/* The size of the first read, from the file's end. It covers the longest comment that a zip can
 * have, and in most wheels METADATA too. */
#define ZIP_TAIL (128 * DL_KIB)
#define METADATA_LIMIT (16 * DL_MIB)

/* Exactly one of the three is set. */
typedef struct {
    const char *metadata;
    const char *fault;
    zip_piece wanted; /* the caller must read this, add it to the view, and call again */
} zip_answer;

zip_answer zip_find_metadata(dl_arena *arena, const zip_view *view, const char *project);
/* Whether `last` holds the end record of a zip of this size. False for a zip with a comment. */
bool zip_ends_with(const zip_piece *last);

#endif
