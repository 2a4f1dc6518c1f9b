/* Repodata as cached in the home. The file holds, in order: the text; the compressed form, if it
 * was downloaded compressed; a line of JSON about its origin; a line for each run of records; and
 * the offset of the JSON line, in 20 digits. */
#ifndef DLENV_SRC_CHANNEL_KEPT_H
#define DLENV_SRC_CHANNEL_KEPT_H

#include "dlenv/channel.h"

/* The HTTP reply that the cached repodata came from. */
typedef struct {
    const char *file;      /* "repodata.json", or that with ".zst" */
    const char *sha256;    /* of the body */
    const char *validator; /* or NULL */
    const char *url, *mirror;
} repodata_origin;

struct dl_repodata {
    dl_channel channel;
    const char *subdir;
    dl_large_document document;
    repodata_origin origin;
    dl_map runs; /* maps a package name to its first line in `table` */
    const char *table;
    uint64_t text_size, compressed_size;
    const char *base_url; /* or NULL */
};

/* Caches the reply's body in the store. Returns DL_EINTEGRITY if the body is not repodata. */
dl_status repodata_keep(dl_store *store, const dl_channel *channel, const char *subdir,
                        const repodata_origin *origin, const dl_reply *reply, dl_error *err);
const char *repodata_key(dl_arena *arena, const dl_channel *channel, const char *subdir) DL_NONNULL;

#endif
