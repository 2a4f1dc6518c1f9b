/* Files that each describe one machine. */
#ifndef DLENV_SRC_CLI_MACHINES_H
#define DLENV_SRC_CLI_MACHINES_H

#include "cli.h"

/* Lists `paths` in `files`, replacing each folder by the files in it. */
dl_status cli_list_files(dl_arena *arena, const dl_strs *paths, dl_strs *files, dl_error *err);
/* Returns a file's name without its extension. */
const char *cli_machine_name(dl_arena *arena, const char *path) DL_NONNULL;

#endif
