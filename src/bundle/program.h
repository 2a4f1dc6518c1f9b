/* Reads from a program's own headers whether it can start on a target that has nothing installed.
 */
#ifndef DLENV_SRC_BUNDLE_PROGRAM_H
#define DLENV_SRC_BUNDLE_PROGRAM_H

#include "dlenv/target.h"

/* Returns NULL if the program can start on the target. Otherwise returns the reason, worded to
 * follow the file's name: "needs libcurl.so.4". */
const char *dl_program_fault(dl_arena *arena, const void *bytes, size_t size,
                             const dl_target *target);

#endif
