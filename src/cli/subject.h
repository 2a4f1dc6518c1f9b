/* What `selftest` and `doctor` look at. */
#ifndef DLENV_SRC_CLI_SUBJECT_H
#define DLENV_SRC_CLI_SUBJECT_H

#include "cli.h"
#include "dlenv/check.h"

extern const cli_option cli_subject_options[];

/* Chooses what to examine: a prefix, the named toolkit and Python, or else what the shell finds.
 * prefix->dir stays NULL if there is no prefix. */
dl_status cli_read_subject(cli *app, dl_check_request *request, dl_prefix *prefix, dl_error *err);

#endif
