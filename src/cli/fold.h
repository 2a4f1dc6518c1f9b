/* `selftest --fold`. */
#ifndef DLENV_SRC_CLI_FOLD_H
#define DLENV_SRC_CLI_FOLD_H

#include "cli.h"

/* Compares the self-test reports that the arguments name. */
dl_status cli_fold_selftests(cli *app, dl_error *err);

#endif
