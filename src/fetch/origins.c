/* Whether a stored file is still at the source that its label names. */
#include "fetcher.h"

bool dl_fetch_source_has(dl_fetcher *fetcher, const dl_item *item)
{
    DL_SCRATCH(scratch);
    const dl_label *label = &item->label;
    if (!label->source || !label->path || dl_eq(label->source, DL_SOURCE_LOCAL)) {
        return false;
    }
    dl_get get = {.source = label->source, .path = label->path, .head = true, .unkept = true};
    dl_reply reply;
    dl_error silent; /* a source that fails counts as lacking the file */
    return dl_fetch_get(scratch, fetcher, &get, &reply, &silent) == DL_OK &&
           reply.presence == DL_FOUND && reply.total == item->size;
}
