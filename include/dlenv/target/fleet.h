/* Several machines as one target. */
#ifndef DLENV_TARGET_FLEET_H
#define DLENV_TARGET_FLEET_H

#include "dlenv/target.h"

/* Narrows `all`, so that whatever runs on it also runs on `other`: it gets the older of each
 * version, the libraries and tools that both have, and the GPUs of both. The two must have the same
 * system and processor. Afterwards `all` points into both targets and into the arena. */
void dl_target_merge(dl_arena *arena, dl_target *all, const dl_target *other);
bool dl_target_has_gpu(const dl_target *target, const dl_gpu *gpu);

#endif
