/* The self-test as a step of a command. */
#ifndef DLENV_SRC_CLI_SELFTEST_H
#define DLENV_SRC_CLI_SELFTEST_H

#include "cli.h"
#include "dlenv/check.h"

/* Runs the self-test, prints it down to its "Result = " line, and adds its JSON fields to `object`.
 * A failed check is not an error: it is in report->verdict. */
dl_status cli_selftest(cli *app, const dl_check_request *request, cJSON *object,
                       dl_check_report *report, dl_error *err);

/* Turns the verdict into a status: DL_ECHECK, naming the first failure; DL_ENOGPU if there was no
 * GPU and `need_gpu` is set; otherwise DL_OK. */
dl_status cli_selftest_status(const dl_check_report *report, bool need_gpu, dl_error *err);

#endif
