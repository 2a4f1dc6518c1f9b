/* A bundle's prefix as an OCI image, written straight from its placements. It runs no program. */
#ifndef DLENV_INSTALL_IMAGE_H
#define DLENV_INSTALL_IMAGE_H

#include "dlenv/bundle.h"
#include "dlenv/oci/base.h"

typedef struct {
    const dl_bundle *bundle;
    const dl_oci_base *base; /* NULL for none */
    const char *prefix;      /* where the image has the stack */
    const char *dir;         /* the layout to write */
    const char *name, *tag;
    /* The artifacts whose install-only parts may be skipped, although an image cannot have them: a
     * carry-only file is left out, and a link script is not run. */
    dl_strs skipped;
} dl_image_options;

/* Fails with DL_ENOFIT, naming everything in the lock that an image cannot hold. Reads no
 * artifact. */
dl_status dl_image_check(const dl_image_options *options, dl_error *err);
/* The same bundle, base and prefix give the same digests. The arena owns `image`. */
dl_status dl_image_write(dl_arena *arena, const dl_context *context,
                         const dl_image_options *options, dl_oci_manifest *image, dl_error *err);

#endif
