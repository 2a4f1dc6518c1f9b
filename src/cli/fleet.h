/* Planning for several machines, and choosing among a bundle's locks. */
#ifndef DLENV_SRC_CLI_FLEET_H
#define DLENV_SRC_CLI_FLEET_H

#include "cli.h"
#include "dlenv/bundle.h"
#include "dlenv/rehearse.h"

typedef struct {
    const char *name;
    dl_target target;
    size_t lock; /* index into the fleet's `locks` */
} cli_machine;

typedef struct {
    DL_VEC(cli_machine) machines;
    dl_locks locks;
    DL_VEC(dl_rehearsal) rehearsals; /* one for each lock */
} cli_fleet;

/* Whether --host is repeated, or names a folder. */
bool cli_is_fleet(const cli *app);
/* Plans the request for the --host machines, in as few groups as possible. Each group keeps the
 * pins of the earlier lock that matches it best. */
dl_status cli_plan_fleet(cli *app, const dl_locks *earlier, const dl_rehearser *rehearser,
                         cli_fleet *fleet, dl_error *err);
/* Prints which machine uses which lock, and adds that to the result. `names` are the locks'
 * names. */
void cli_report_fleet(cli *app, const cli_fleet *fleet, const dl_strs *names);

/* If the bundle has several locks, sets its `lock` to the one that --lock names, or else to the
 * best for `machine`. Returns DL_EUSAGE if there is no --lock and `machine` is NULL. */
dl_status cli_choose_lock(cli *app, dl_bundle *bundle, const dl_target *machine, dl_error *err);
/* Like cli_choose_lock, for the machine that dlenv runs on. */
dl_status cli_choose_own_lock(cli *app, dl_bundle *bundle, dl_error *err);

#endif
