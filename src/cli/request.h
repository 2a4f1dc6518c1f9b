/* A REQUEST on the command line, which `lock` and `bundle` share. */
#ifndef DLENV_SRC_CLI_REQUEST_H
#define DLENV_SRC_CLI_REQUEST_H

#include "cli.h"
#include "dlenv/catalog.h"
#include "dlenv/plan.h"

extern const cli_option cli_request_options[];

/* Opens the catalog, into the command's arena. */
dl_status cli_catalog(cli *app, dl_catalog **catalog, dl_error *err);

/* Whether the arguments or options ask for anything. */
bool cli_has_request(const cli *app);
/* Plans app->args and the options above, as dl_plan_rehearsed does. The pins of `previous` (may be
 * NULL) are kept where they still fit, unless --upgrade frees them. Nothing is printed. */
dl_status cli_plan_request(cli *app, const dl_lock *previous, const dl_rehearser *rehearser,
                           dl_lock *lock, dl_rehearsal *rehearsal, dl_error *err);
/* Unless --force is given, fails if `lock` drops something that `earlier` (may be NULL)
 * requested. */
dl_status cli_refuse_dropped(cli *app, const dl_lock *earlier, const dl_lock *lock, dl_error *err);
/* The part of cli_plan_request that sets the request's target. With `repeats` it starts from the
 * target of `earlier` (may be NULL). It fails if that target would change although no option asks
 * for that. */
dl_status cli_plan_target(cli *app, const dl_catalog *catalog, const dl_lock *earlier, bool repeats,
                          dl_plan_request *request, dl_error *err);
/* The part of cli_plan_request that narrows the target to the --base image, and requests the
 * image. */
dl_status cli_plan_base(cli *app, dl_plan_request *request, dl_error *err);
/* Whether the request has wheels, and neither asks for nor forbids a carried Python. */
bool cli_may_carry_python(const cli *app, const dl_plan_request *request);
/* Reads the description of one machine of a fleet. */
dl_status cli_read_machine(cli *app, const dl_catalog *catalog, const char *path, dl_target *target,
                           dl_error *err);
/* Reads the --host file. What it omits about the system is taken from `planned`. */
dl_status cli_read_host(cli *app, const dl_catalog *catalog, const dl_target *planned,
                        dl_target *target, dl_error *err);

#endif
