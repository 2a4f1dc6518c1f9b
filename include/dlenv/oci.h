/* OCI images on this machine: manifests, and the folder that the specification calls a layout.
 * The arena owns every result. Digests are bare hex, without "sha256:". */
#ifndef DLENV_OCI_H
#define DLENV_OCI_H

#include "dlenv/target.h"

#define DL_OCI_INDEX "application/vnd.oci.image.index.v1+json"
#define DL_OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"
#define DL_OCI_CONFIG "application/vnd.oci.image.config.v1+json"
#define DL_OCI_LAYER "application/vnd.oci.image.layer.v1.tar+gzip"
#define DL_DOCKER_INDEX "application/vnd.docker.distribution.manifest.list.v2+json"
#define DL_DOCKER_MANIFEST "application/vnd.docker.distribution.manifest.v2+json"
#define DL_OCI_LAYOUT_TEXT "{\"imageLayoutVersion\": \"1.0.0\"}\n"
/* The size limit for a manifest or configuration. Registries need not accept a larger manifest. */
#define DL_OCI_LARGEST_TEXT (4 * DL_MIB)

typedef struct {
    const char *media_type; /* Docker's types are converted to OCI's */
    const char *sha256;
    uint64_t size;
    const char *title; /* or NULL */
    /* If the blob is available locally, one of these is set: its file, or its bytes. */
    const char *path, *text;
} dl_oci_blob;
typedef DL_VEC(dl_oci_blob) dl_oci_blobs;

typedef struct {
    dl_oci_blob self; /* the manifest itself, with its text and that text's media type */
    dl_oci_blob config;
    dl_oci_blobs layers;
} dl_oci_manifest;

dl_oci_blob dl_oci_text_blob(dl_arena *arena, const char *media_type, const char *text);
/* Adds the fields of its descriptor to `object`. */
void dl_oci_describe(const dl_oci_blob *blob, cJSON *object);
/* "amd64" for "x86_64". */
const char *dl_oci_architecture(const char *arch) DL_NONNULL;

/* Errors are DL_EUSAGE, and `what` names the text in them. */
dl_status dl_oci_manifest_parse(dl_arena *arena, const char *text, const char *what,
                                dl_oci_manifest *manifest, dl_error *err);
/* Serialises the other fields into manifest->self. `annotations` may be NULL. */
void dl_oci_manifest_seal(dl_arena *arena, dl_oci_manifest *manifest, const cJSON *annotations);
/* Creates an index whose "manifests" is empty. */
cJSON *dl_oci_index_new(dl_arena *arena) DL_NONNULL;
/* If the text is an index, picks its one entry that has `tag` and runs on Linux on `arch`; either
 * may be NULL to match any. If the text is not an index, entry->sha256 is NULL. */
dl_status dl_oci_index_pick(dl_arena *arena, const char *text, const char *what, const char *tag,
                            const char *arch, dl_oci_blob *entry, dl_error *err);
/* Reads a small, locally available blob, and checks it against its digest. */
dl_status dl_oci_blob_text(dl_arena *arena, const dl_oci_blob *blob, const char **text,
                           dl_error *err);

/* Whether Docker accepts the text as a repository's name (without the host), or as a tag. */
bool dl_oci_is_name(const char *text);
bool dl_oci_is_tag(const char *text);

/* Layouts. */

/* Whether `place` is a layout's folder, with or without ":TAG". */
bool dl_oci_is_layout(const char *place);
/* Reads the image at such a place, and sets the path of each of its blobs. */
dl_status dl_oci_layout_read(dl_arena *arena, const char *place, const char *arch,
                             dl_oci_manifest *image, dl_error *err);
/* As dl_oci_layout_read, for the manifest with that digest, ignoring the layout's index. */
dl_status dl_oci_layout_read_manifest(dl_arena *arena, const char *dir, const char *sha256,
                                      dl_oci_manifest *image, dl_error *err);
/* Creates the folder, and keeps other writers out until the arena is freed. The folder must be new,
 * empty or a layout that dlenv wrote. */
dl_status dl_oci_layout_open(dl_arena *arena, const dl_events *events, const char *dir,
                             dl_error *err);
/* Returns a new name in the layout for a temporary file or folder. dl_oci_layout_open removes
 * leftover ones. */
const char *dl_oci_layout_scratch(dl_arena *arena, const char *dir) DL_NONNULL;
const char *dl_oci_layout_path(dl_arena *arena, const char *dir, const char *sha256) DL_NONNULL;
/* Adds a locally available blob to the layout. A digest mismatch is DL_EINTEGRITY. */
dl_status dl_oci_layout_add(const char *dir, const dl_oci_blob *blob, dl_error *err);
/* Makes `image` the layout's only image, as NAME:TAG, and removes the previous image's blobs. Its
 * layers must already be in the layout. */
dl_status dl_oci_layout_finish(const char *dir, const dl_oci_manifest *image, const char *name,
                               const char *tag, dl_error *err);

#endif
