/* Opening what `verify` and `install` are given: a bundle's folder, or volumes. */
#ifndef DLENV_SRC_CLI_CARRIED_H
#define DLENV_SRC_CLI_CARRIED_H

#include "cli.h"
#include "dlenv/volume.h"

/* --trust. */
extern const cli_option cli_trust_options[];
/* --trust, --base and --unpack-to. */
extern const cli_option cli_carried_options[];

/* Finds the allowed-signers file from --trust or config.json; *trust is NULL if none is set. Fails
 * if the file lies in `carried`. */
dl_status cli_trust_file(cli *app, const char *carried, const char **trust, dl_error *err);

/* Opens the bundle at `path`, and checks its signature if a trust file is set. Volumes are unpacked
 * first. The files that an update leaves out are imported from --base into the store. */
dl_status cli_open_carried(cli *app, const char *path, dl_bundle *bundle, dl_error *err);

void cli_add_volume_report(cli *app, const dl_volume_report *report);

#endif
