/* The parts of `doctor` that read the error and print the diagnosis. */
#ifndef DLENV_SRC_CLI_DOCTOR_H
#define DLENV_SRC_CLI_DOCTOR_H

#include "cli.h"
#include "dlenv/doctor.h"

/* Reads the text for --explain: the option's value and the arguments, the file they name, or
 * stdin. */
dl_status cli_read_pasted(cli *app, const char **text, dl_error *err);
void cli_print_diagnosis(cli *app, const dl_diagnosis *diagnosis, bool explaining);

#endif
