/* The blobs of a base image. With index.json and oci-layout, a bundle's Base/ is an OCI layout. */
#include "../rows.h"
#include "dlenv/lock.h"
#include "dlenv/oci.h"

bool dl_is_base(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_BASE;
}

const dl_artifact *dl_lock_base(const dl_lock *lock)
{
    return dl_lock_find(lock, DL_KIND_BASE, DL_BASE_MANIFEST);
}

void dl_base_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts)
{
    const dl_artifact *manifest = dl_lock_base(lock);
    if (manifest) {
        DL_PUSH(arena, parts, dl_format(arena, "base image %s", manifest->version));
    }
}

dl_status dl_base_check(const dl_artifact *blob, dl_error *err)
{
    if (!dl_eq(blob->file, blob->sha256) || !blob->carry_only) {
        return dl_fail(err, DL_EUSAGE,
                       "a base's blob is \"carry_only\", and its \"file\" is its digest");
    }
    return DL_OK;
}

void dl_base_document(dl_arena *arena, const dl_lock *lock, dl_kind_documents *documents)
{
    const dl_artifact *manifest = dl_lock_base(lock);
    if (!manifest) {
        return;
    }
    cJSON *index = dl_oci_index_new(arena);
    dl_oci_describe(&(dl_oci_blob){DL_OCI_MANIFEST, manifest->sha256, .size = manifest->size},
                    dl_json_add_object(dl_json_get(index, "manifests"), NULL));
    DL_PUSH(arena, documents, {DL_BASE_FOLDER "/index.json", dl_json_print(arena, index)});
    DL_PUSH(arena, documents, {DL_BASE_FOLDER "/oci-layout", DL_OCI_LAYOUT_TEXT});
}
