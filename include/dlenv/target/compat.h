/* Forward compatibility: a newer driver's libraries over an older driver's kernel module. */
#ifndef DLENV_TARGET_COMPAT_H
#define DLENV_TARGET_COMPAT_H

#include "dlenv/catalog.h"
#include "dlenv/target.h"

/* Whether the compatibility libraries of driver `version`, which accept `branches`, run on and
 * improve `driver`: it must be of an older, accepted branch. False if `driver` is NULL. */
bool dl_compat_serves(const char *version, const dl_strs *branches, const char *driver);

/* Returns why forward compatibility cannot work on the target's system or GPUs, or NULL if it
 * can. */
const char *dl_compat_obstacle(dl_arena *arena, const dl_catalog *catalog, const dl_target *target);

typedef struct {
    const dl_catalog_file *file; /* `file->with` is the CUDA version that it supports */
    dl_strs branches;
} dl_compat;
typedef DL_VEC(dl_compat) dl_compats;

/* The catalog's releases that have code for the target's processor and GPUs, oldest first. */
dl_status dl_compat_releases(dl_arena *arena, const dl_catalog *catalog, const dl_target *target,
                             dl_compats *releases, dl_error *err);
/* Returns the newest release for which dl_compat_serves holds on `driver`, or NULL. */
const dl_compat *dl_compat_newest(const dl_compats *releases, const char *driver);

#endif
