/* Prefixes, for the commands that take one. */
#ifndef DLENV_SRC_CLI_PREFIX_H
#define DLENV_SRC_CLI_PREFIX_H

#include "cli.h"
#include "dlenv/prefix.h" /* dl_is_prefix tells a prefix from a bundle */

/* --prefix DIR|NAME. */
extern const cli_option cli_prefix_options[];
extern const cli_option cli_dry_run_options[];

/* Reads the prefix's name from the argument, else from --prefix. *name is NULL with neither. */
dl_status cli_read_prefix_name(const cli *app, const char **name, dl_error *err);
/* Opens the prefix that --prefix names, or else the current one. */
dl_status cli_open_prefix(cli *app, dl_prefix *prefix, dl_error *err);
void cli_warn_if_moved(cli *app, const dl_prefix *prefix);

/* `verify` for a prefix: prints, fills the result, and returns DL_EINTEGRITY for any damage. */
dl_status cli_verify_prefix(cli *app, const char *dir, dl_error *err);

#endif
