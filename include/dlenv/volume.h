/* A bundle as one tar, or as that tar cut into numbered volumes (see docs/formats.md).
 *
 * A path to volumes may be their folder or any one of the volumes. */
#ifndef DLENV_VOLUME_H
#define DLENV_VOLUME_H

#include "dlenv/bundle.h"

#define DL_MOST_VOLUMES 999

/* Parses "fat32", "dvd", or a size. */
dl_status dl_volume_size_parse(const char *text, uint64_t *size, dl_error *err);

typedef struct {
    dl_strs volumes; /* file names, in order */
    uint64_t bytes;
} dl_pack_report;

/* Packs the bundle, checking each file against SHA256SUMS. A `volume_size` of 0 makes one tar. */
dl_status dl_pack(dl_arena *arena, const dl_context *context, const dl_bundle *bundle,
                  const char *out, uint64_t volume_size, dl_pack_report *report, dl_error *err);

/* Whether `path` is a file, or a folder with volumes and no bundle. */
bool dl_is_volumes(const char *path);

/* The lists hold volumes' file names. `foreign` ones belong to another set. */
typedef struct {
    const char *name; /* of the set */
    dl_strs missing, damaged, foreign;
    uint64_t count; /* in the set */
    uint64_t bytes; /* what was read */
    const char *signer;
    bool complete;
} dl_volume_report;

/* Reads every byte and writes nothing. `trust` is an allowed-signers file, or NULL. */
dl_status dl_volumes_verify(dl_arena *arena, const dl_context *context, const char *path,
                            const char *trust, dl_volume_report *report, dl_error *err);

/* Unpacks the volumes at `path` into the bundle in `dir`, which is complete once every volume has
 * been added. Damage is DL_EINTEGRITY; volumes that have not arrived yet are not errors. */
dl_status dl_unpack(dl_arena *arena, const dl_context *context, const char *path, const char *dir,
                    dl_volume_report *report, dl_error *err);
/* The name of the set at `path`. */
dl_status dl_volumes_name(dl_arena *arena, const char *path, const char **name, dl_error *err);
/* Lists the absolute path of each volume of the set; the list is empty unless all are present. */
dl_status dl_volumes_paths(dl_arena *arena, const char *path, dl_strs *paths, dl_error *err);
/* Fails with DL_EINTEGRITY, naming them, if the report has missing, damaged or foreign volumes. */
dl_status dl_volume_report_status(const dl_volume_report *report, dl_error *err);

#endif
