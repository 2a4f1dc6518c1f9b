/* Rules for names that come from locks, indexes and archives, and end up on a disk. */
#ifndef DLENV_BASE_NAMES_H
#define DLENV_BASE_NAMES_H

#include "dlenv/base/arena.h"

/* Each returns NULL for a good name, else the reason as static text ("has a control character"). */

/* Checks for a single file name that is valid on Linux, Windows and exFAT, and that no program
 * would read as an option. */
const char *dl_file_name_fault(const char *name);
/* Checks for a relative, `/`-separated path that stays below its folder on Linux and Windows. */
const char *dl_relative_path_fault(const char *path);

/* Checks for an environment variable that a script for any shell can set. */
const char *dl_variable_fault(const char *name, const char *value);

/* Returns the length in bytes of the control code at `text` (C0, DEL, or C1 in UTF-8), or 0 if
 * there is none. */
size_t dl_control_length(const char *text);
/* Returns a copy that is safe on a terminal: control codes other than newline and tab become
 * `?`. */
char *dl_printable(dl_arena *arena, const char *text) DL_NONNULL;

#endif
