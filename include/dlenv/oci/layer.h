/* Writing one layer of an image: a gzipped tar, whose bytes depend only on its input. */
#ifndef DLENV_OCI_LAYER_H
#define DLENV_OCI_LAYER_H

#include "dlenv/archive/zip.h"
#include "dlenv/oci.h"

typedef struct dl_layer dl_layer;

/* Starts a layer in the open layout at `dir`. Freeing the arena removes an unfinished layer. */
dl_status dl_layer_open(dl_arena *arena, const char *dir, dl_layer **layer, dl_error *err);
/* Turns deflate's search for repeated strings on (the default) or off for the data that follows.
 * Model weights have no repeats, and compress several times as fast without the search. */
dl_status dl_layer_seek_repeats(dl_layer *self, bool seeks, dl_error *err);
/* Starts an entry, owned by root. Its path is relative to the image's root, with no leading slash.
 * A file's bytes must follow, through dl_layer_write or dl_layer_splice. */
dl_status dl_layer_add(dl_layer *self, const dl_entry *entry, dl_error *err);
/* Writes bytes of the current file. Usable as a dl_sink's `write`. */
dl_status dl_layer_write(void *layer, const char *bytes, size_t size, dl_error *err);
/* Copies a zip member's compressed bytes into the layer, to avoid compressing them again. `seen`
 * receives the uncompressed bytes. */
dl_status dl_layer_splice(dl_layer *self, dl_inflater *inflater, const dl_zip *zip,
                          const dl_entry *member, const dl_sink *seen, dl_error *err);
/* Ends the layer, and makes it a blob of the layout. `diff_id` receives the uncompressed tar's
 * digest. */
dl_status dl_layer_finish(dl_layer *self, char sha256[DL_SHA256_HEX], uint64_t *size,
                          char diff_id[DL_SHA256_HEX], dl_error *err);

#endif
