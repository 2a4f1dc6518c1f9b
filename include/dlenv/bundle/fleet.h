/* A bundle for differing machines: one lock for each group of machines, with the files shared. */
#ifndef DLENV_BUNDLE_FLEET_H
#define DLENV_BUNDLE_FLEET_H

#include "dlenv/bundle.h"

/* Returns a lock's path in the bundle: "dlenv.lock" for 0, then "Locks/2/dlenv.lock" and so on. */
const char *dl_bundle_lock_path(dl_arena *arena, size_t index) DL_NONNULL;
/* Describes each lock's path and target on one line. Each line is preceded by a newline. */
const char *dl_fleet_describe(dl_arena *arena, const dl_locks *locks) DL_NONNULL;
/* Chooses the lock that was planned for this kind of machine. Fails with DL_ENOFIT if there is
 * none, and with DL_EUSAGE if several fit and the machine shows no GPU to choose by. */
dl_status dl_fleet_choose(const dl_locks *locks, const dl_target *machine, size_t *index,
                          dl_error *err);

#endif
