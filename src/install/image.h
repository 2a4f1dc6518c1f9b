/* The steps from a job's placements to an image. */
#ifndef DLENV_SRC_INSTALL_IMAGE_H
#define DLENV_SRC_INSTALL_IMAGE_H

#include "engine.h"

/* Docker allows about 125 layers. This leaves room for images built on top of ours. */
#define MOST_LAYERS 100

typedef struct {
    const char *title;
    DL_VEC(placement *) files; /* sorted by path */
    uint64_t weight;           /* total size of the files, in bytes */
    /* Set once the layer is written. */
    char sha256[DL_SHA256_HEX], diff_id[DL_SHA256_HEX];
    uint64_t size;
} image_layer;
typedef DL_VEC(image_layer *) image_layers;

/* image_layers.c */
/* Assigns the placements that have an owner to layers, and adds the others to `rest`. */
image_layers image_plan_layers(const job *self, image_layer *rest);
/* Writes the layers, and fills in each file's digest and mtime. */
dl_status image_write_layers(const job *self, const image_layers *layers, dl_error *err);

/* image_config.c */
/* Returns `text` with the job's scratch folder replaced by the prefix's path in the image. */
const char *image_text(const job *self, const char *text) DL_NONNULL;
dl_oci_manifest image_manifest(dl_arena *arena, const job *self, const image_layers *layers);

#endif
