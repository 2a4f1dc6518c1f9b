/* The commands with which root installs a carried driver. dlenv only prints them. */
#ifndef DLENV_SRC_KINDS_DRIVER_ROOT_H
#define DLENV_SRC_KINDS_DRIVER_ROOT_H

#include "dlenv/lock.h"

/* Returns lines for sh, with comments. The lock must have a driver. `paths` maps the name of each
 * driver artifact to its file's path. */
dl_strs root_commands(dl_arena *arena, const dl_lock *lock, const dl_target *machine,
                      const dl_map *paths);

#endif
