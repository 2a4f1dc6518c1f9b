/* What the two files of the `mirror` commands share. */
#ifndef DLENV_SRC_CLI_CMD_MIRROR_H
#define DLENV_SRC_CLI_CMD_MIRROR_H

#include "network.h"

extern const cli_option cli_mirror_test_options[];
dl_status cli_mirror_test(cli *app, dl_error *err);

/* Lists the sources that the arguments name, or all sources if there are no arguments. */
dl_status cli_mirror_sources(cli *app, dl_mirrors *mirrors, dl_strs *names, dl_error *err);
void cli_score_to_json(const dl_mirror_score *score, cJSON *entry);

#endif
