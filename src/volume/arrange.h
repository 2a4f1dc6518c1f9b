/* Laying a bundle out as a tar, before any of it is written. */
#ifndef DLENV_SRC_VOLUME_ARRANGE_H
#define DLENV_SRC_VOLUME_ARRANGE_H

#include "layout.h"

typedef struct {
    vol_layout layout; /* states and framing digests are zeros, but for each file's own digest */
    dl_buf index_header;
    dl_buf *headers;  /* for each member, the tar header just before its offset */
    const char *note; /* the README.txt beside the volumes */
} vol_arrangement;

dl_status vol_arrange(dl_arena *arena, const dl_bundle *bundle, uint64_t volume_size,
                      vol_arrangement *plan, dl_error *err);

#endif
