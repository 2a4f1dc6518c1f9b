/* Module files that activate a prefix under Lmod or Environment Modules. */
#ifndef DLENV_PREFIX_MODULE_H
#define DLENV_PREFIX_MODULE_H

#include "dlenv/prefix.h"

/* Generates the text of a module file. Runs a shell if conda packages have activation scripts. */
dl_status dl_environment_module(dl_arena *arena, const dl_environment *environment,
                                const char **text, dl_error *err);

#endif
