/* Locks a base image. Its blobs go into the store as local files, since fetching them from a
 * registry needs a token, which a lock must not hold. */
#include "../rows.h"
#include "dlenv/plan/planner.h"

#define SHORT_DIGEST 12

static dl_status add_blob(planner *p, const char *name, const dl_oci_blob *blob, dl_error *err)
{
    DL_EACH (known, &p->lock->artifacts) {
        if (dl_is_base(known) && dl_eq(known->sha256, blob->sha256)) {
            return DL_OK; /* an image may have the same layer twice */
        }
    }
    dl_store *store = dl_fetcher_store(p->fetcher);
    dl_blob stored;
    DL_SCRATCH(scratch);
    if (blob->text) {
        dl_partial *partial = NULL;
        DL_TRY(dl_partial_claim(scratch, store, blob->sha256, &partial, err));
        if (partial) { /* NULL if another process is adding the blob */
            DL_TRY(
                dl_file_write_at(dl_partial_file(partial), blob->text, (size_t)blob->size, 0, err));
            DL_TRY(
                dl_partial_commit(partial, blob->sha256, &(dl_label){.file = blob->sha256}, err));
        }
    } else {
        DL_TRY(dl_store_adopt(scratch, store, blob->path, blob->sha256, NULL, &stored, err));
    }
    DL_PUSH(p->arena, &p->lock->artifacts,
            {.kind = DL_KIND_BASE,
             .name = name,
             .version = dl_strndup(p->arena, p->request.base->self.sha256, SHORT_DIGEST),
             .source = DL_SOURCE_LOCAL,
             .file = blob->sha256,
             .path = blob->sha256,
             .sha256 = blob->sha256,
             .size = blob->size,
             .origin = DL_DIGEST_USER,
             .carry_only = true});
    return DL_OK;
}

/* The previous lock's base image is kept, unless the request names another or asks for none. */
static dl_status choose_base(planner *p, dl_error *err)
{
    const dl_oci_manifest *image = p->request.base;
    if (!image && p->request.replaced && !p->request.no_base) {
        DL_EACH (blob, &p->request.replaced->artifacts) {
            if (dl_is_base(blob)) {
                DL_PUSH(p->arena, &p->lock->artifacts, *blob);
            }
        }
    }
    if (!image) {
        return DL_OK;
    }
    DL_TRY(add_blob(p, DL_BASE_MANIFEST, &image->self, err));
    DL_TRY(add_blob(p, "image-config", &image->config, err));
    for (size_t i = 0; i < image->layers.len; i++) {
        const char *name = dl_format(p->arena, "image-layer-%zu", i + 1);
        DL_TRY(add_blob(p, name, &image->layers.items[i], err));
    }
    return DL_OK;
}

const dl_chooser dl_base_chooser = {.stages = {[PLAN_FOLLOWING] = choose_base},
                                    .finds_digests = true};
