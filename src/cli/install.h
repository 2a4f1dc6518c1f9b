/* What `install` and `repair` share. */
#ifndef DLENV_SRC_CLI_INSTALL_H
#define DLENV_SRC_CLI_INSTALL_H

#include "cli.h"
#include "dlenv/install.h"

/* Prints the steps and the restored files, and adds them to the result. */
void cli_report_changes(cli *app, const dl_install_report *report, bool dry_run);
/* Prints the paths set aside in `folder` (NULL in a dry run), and adds them to the result. */
void cli_report_set_aside(cli *app, const dl_strs *paths, const char *folder);
/* Prints the first few paths, each after `label`. */
void cli_print_paths(cli *app, const char *label, const dl_strs *paths);
/* Lists the prefix in the home, and keeps `cache gc` from freeing what a repair would need. Neither
 * failure is an error, since the home may be read-only. Returns the prefix's name, or NULL. */
const char *cli_remember_prefix(cli *app, const char *dir, const dl_lock *lock);

#endif
