/* What a base image offers, read from its layers without unpacking or running any of it. */
#ifndef DLENV_OCI_BASE_H
#define DLENV_OCI_BASE_H

#include "dlenv/oci.h"

typedef struct {
    const char *name; /* for messages */
    dl_oci_manifest manifest;
    const cJSON *config;
    dl_strs env;      /* NAME=VALUE */
    dl_target system; /* its system, processor, glibc, libstdc++ and libraries */
    dl_map files;     /* private to src/oci/base.c */
} dl_oci_base;

/* The manifest's blobs must be available locally. An image that is not Linux with glibc is
 * DL_ENOFIT. */
dl_status dl_oci_base_read(dl_arena *arena, const char *name, const dl_oci_manifest *manifest,
                           dl_oci_base *base, dl_error *err);
/* Returns the kind of file at an absolute path in the image. A final link is not followed. */
dl_file_kind dl_oci_base_kind(const dl_oci_base *base, const char *path);
/* Returns the path of the image's Python of that release ("3.11"), if it has one with a standard
 * library; else NULL. */
const char *dl_oci_base_python(dl_arena *arena, const dl_oci_base *base, const char *release);
/* The value of NAME in a list of NAME=VALUE, or NULL. */
const char *dl_oci_variable(const dl_strs *env, const char *name);

#endif
