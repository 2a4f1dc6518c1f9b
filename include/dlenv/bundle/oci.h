/* A bundle as an OCI artifact, which a registry can hold. The arena owns the manifest. */
#ifndef DLENV_BUNDLE_OCI_H
#define DLENV_BUNDLE_OCI_H

#include "dlenv/bundle.h"
#include "dlenv/oci.h"

dl_status dl_bundle_to_oci(dl_arena *arena, const dl_bundle *bundle, dl_oci_manifest *manifest,
                           dl_error *err);
bool dl_oci_is_bundle(const dl_oci_manifest *manifest);
/* Fails with DL_EUSAGE unless `dir` is new, empty, or holds only files of this same bundle. */
dl_status dl_bundle_check_folder(const dl_oci_manifest *manifest, const char *dir, dl_error *err);
/* Writes the bundle into `dir`. The manifest's blobs must be available locally. */
dl_status dl_bundle_from_oci(const dl_events *events, const dl_oci_manifest *manifest,
                             const char *dir, dl_error *err);

#endif
