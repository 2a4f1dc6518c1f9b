/* A registry that follows the OCI distribution specification. */
#ifndef DLENV_REMOTE_REGISTRY_H
#define DLENV_REMOTE_REGISTRY_H

#include "dlenv/oci.h"
#include "dlenv/remote.h"

/* oci://HOST/NAME[:TAG][@sha256:DIGEST] */
typedef struct {
    const char *host; /* with its port, if any */
    const char *name;
    const char *tag;    /* "latest" where none is given */
    const char *sha256; /* or NULL */
} dl_reference;

/* Whether the text starts with oci://, or with docker:// as in skopeo. */
bool dl_is_reference(const char *text);
dl_status dl_reference_parse(dl_arena *arena, const char *text, dl_reference *reference,
                             dl_error *err);

typedef struct dl_registry dl_registry;

/* Contacts the registry to learn how to log in. Uses TLS, unless `plain_http` is set or the
 * registry is on loopback and has no TLS. The pool must outlive the arena. */
dl_status dl_registry_open(dl_arena *arena, dl_pool *pool, const dl_reference *reference,
                           bool plain_http, dl_registry **registry, dl_error *err);

/* Sends the blobs that the registry lacks, which must be available locally, then the manifest. */
dl_status dl_registry_push(dl_registry *self, const dl_oci_manifest *manifest, dl_move *move,
                           dl_error *err);
/* Reads the manifest; if there are several, the one for Linux on `arch`. */
dl_status dl_registry_manifest(dl_arena *arena, dl_registry *self, const char *arch,
                               dl_oci_manifest *manifest, dl_error *err);
/* Puts the manifest's blobs in the fetcher's store, and sets each one's path. */
dl_status dl_registry_pull(dl_arena *arena, dl_registry *self, dl_fetcher *fetcher,
                           dl_oci_manifest *manifest, dl_move *move, dl_error *err);

#endif
