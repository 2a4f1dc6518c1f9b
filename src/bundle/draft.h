/* The private fields of a dl_draft: what the folder should hold, compared with what it does. */
#ifndef DLENV_SRC_BUNDLE_DRAFT_H
#define DLENV_SRC_BUNDLE_DRAFT_H

#include "dlenv/bundle/write.h"
#include "parts.h"

typedef struct {
    dl_part part; /* for an artifact, `from` is unset until it is found in the store */
    const dl_artifact *artifact; /* or NULL */
    const char *sha256;
    uint64_t size;
    bool in_place;
    bool from_folder; /* an include whose source lies in the bundle's folder */
} dl_draft_file;

struct dl_draft {
    dl_arena *arena;
    const dl_context *context;
    dl_store *store;
    const dl_bundle_options *options;
    DL_VEC(dl_draft_file) files;
    dl_strs stale;  /* an earlier run's files that this bundle lacks */
    dl_map omitted; /* the artifacts that an update leaves out, by digest */
    size_t omitted_count;
};

/* Smaller files are always copied: a copy is cheap, and editing it cannot damage the store. */
#define SMALLEST_LINKED DL_MIB

bool dl_draft_is_beside_store(const dl_draft *draft);
/* Fails if the draft would replace another stack's bundle, or delete a file's only copy. */
dl_status dl_draft_check_losses(const dl_draft *draft, dl_error *err);

#endif
