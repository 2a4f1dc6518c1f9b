/* What activating a conda folder adds. */
#ifndef DLENV_SRC_PREFIX_CONDA_H
#define DLENV_SRC_PREFIX_CONDA_H

#include "dlenv/prefix.h"

/* Relative to the conda folder. */
#define CONDA_ACTIVATE_HOOKS "etc/conda/activate.d"
#define CONDA_DEACTIVATE_HOOKS "etc/conda/deactivate.d"

/* The variables that the conda folder's packages set, overridden by those in conda-meta/state. */
dl_variables conda_variables(dl_arena *arena, const char *root);
/* Runs the conda folder's activation scripts with `changes` (as in dl_command.env) applied, and
 * appends the variables that they set to `changes`. */
void conda_run_hooks(dl_arena *arena, const char *root, dl_strs *changes);

#endif
