/* What a request in Hugging Face's protocol asks for. */
#ifndef DLENV_SRC_SERVE_HUB_CALL_H
#define DLENV_SRC_SERVE_HUB_CALL_H

#include "dlenv/hub.h"

typedef enum {
    HUB_UNKNOWN, /* below a hub's folder, but not a supported call */
    HUB_INFO,
    HUB_TREE,
    HUB_FILE,
} hub_verb;

typedef struct {
    hub_verb verb;
    dl_hub_spec spec;
    const char *path; /* of the file, or of the tree's folder, which is "" at the top */
} hub_call;

/* Parses `target` as it was sent, since a revision may hold an encoded "/". Hugging Face is served
 * at the root and below "huggingface/", and ModelScope below "modelscope/". Returns false for any
 * other target. */
bool hub_call_parse(dl_arena *arena, const char *target, hub_call *call);

#endif
