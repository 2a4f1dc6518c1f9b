/* Locks, shown to people. */
#ifndef DLENV_SRC_CLI_REVIEW_H
#define DLENV_SRC_CLI_REVIEW_H

#include "cli.h"
#include "dlenv/lock.h"

/* Writes a file that is not a lock. Refuses to overwrite a lock with it. */
dl_status cli_write_output(const char *path, const char *text, dl_error *err);
/* Prints a short summary of the plan, with the lock's notes. Adds nothing to the JSON result. */
void cli_print_plan(cli *app, const dl_lock *lock);
/* `show --lock`: prints the whole plan, and fills the result. */
dl_status cli_show_lock(cli *app, const char *path, dl_error *err);

#endif
