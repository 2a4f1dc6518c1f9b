/* huggingface_hub reads only one cache. So a user who has models of their own gets a view: a folder
 * of links to the prefix's repositories and to the user's other ones. The view is in the user's
 * home, since others may share the prefix. If none can be made, the prefix's cache is used
 * alone. */
#ifndef DLENV_SRC_PREFIX_MODELS_H
#define DLENV_SRC_PREFIX_MODELS_H

#include "dlenv/prefix.h"

/* Updates the views, and points the cache variables in `changes` at them. `earlier` lists what the
 * previously active prefix set. */
void models_redirect(dl_arena *arena, const dl_environment *environment, const dl_strs *earlier,
                     dl_strs *changes);
/* Script lines that do what models_redirect does. The script must just have set each cache variable
 * to the prefix's cache. */
const char *models_view_script(dl_arena *arena, const dl_environment *environment, dl_shell shell)
    DL_NONNULL;
/* The equivalent lines for a module file, which must have set the Tcl variable `cache` to the
 * prefix's cache. */
const char *models_view_module(dl_arena *arena, const dl_environment *environment) DL_NONNULL;

#endif
