/* The rehearsal, as `lock`, `bundle` and `verify` show it. */
#ifndef DLENV_SRC_CLI_REHEARSAL_H
#define DLENV_SRC_CLI_REHEARSAL_H

#include "cli.h"
#include "dlenv/bundle.h"
#include "dlenv/rehearse.h"

/* Sets the rehearser's catalog and inspector. */
dl_status cli_rehearser(cli *app, dl_rehearser *rehearser, dl_error *err);
/* Prints the verdict and adds it to the result. Returns an error if the rehearsal failed. */
dl_status cli_report_rehearsal(cli *app, const dl_rehearsal *rehearsal, dl_error *err);
/* Returns the text of a bundle's REHEARSAL.txt, or NULL if there is nothing to report. */
const char *cli_rehearsal_file(dl_arena *arena, const dl_rehearsal *rehearsal,
                               const dl_target *target);
/* Rehearses a verified bundle for another target, and reports as cli_report_rehearsal does. */
dl_status cli_rehearse_for(cli *app, const dl_bundle *bundle, const dl_target *target,
                           dl_error *err);
/* `verify --host`, for a bundle that has been verified. */
dl_status cli_rehearse_bundle(cli *app, const dl_bundle *bundle, dl_error *err);

#endif
