/* Planning: from a request and a target to a lock. */
#ifndef DLENV_PLAN_H
#define DLENV_PLAN_H

#include "dlenv/catalog.h"
#include "dlenv/rehearse.h"
#include "dlenv/resolve.h"

/* Plans a lock. Fails with DL_EUSAGE for a version that does not exist. If nothing runs on the
 * target, fails with DL_ENOFIT, the reasons and the smallest change that would work. A file with no
 * published SHA-256 is downloaded into the store, to record one. Unless the request `is_trial`, the
 * lock comes back sorted and checked. */
dl_status dl_plan(dl_arena *arena, const dl_context *context, const dl_catalog *catalog,
                  dl_fetcher *fetcher, const dl_plan_request *request, dl_lock *lock,
                  dl_error *err);

/* Returns a context for planning a second time. It passes on only step events, such as the start of
 * a build, since the first plan has already warned. The result points into `context`. */
const dl_context *dl_plan_context_again(dl_arena *arena, const dl_context *context) DL_NONNULL;

/* Plans, rehearses, and plans again from the findings: it adds the wheels that supply missing
 * libraries, and skips a few releases that cannot run. Faults that remain are left in `rehearsal`,
 * and are not errors here. */
dl_status dl_plan_rehearsed(dl_arena *arena, const dl_context *context, dl_fetcher *fetcher,
                            const dl_plan_request *request, const dl_rehearser *rehearser,
                            dl_lock *lock, dl_rehearsal *rehearsal, dl_error *err);

/* Describes PyTorch's variants for the resolver. `family` is torch and its companions, which pin
 * torch's version but not its cu tag. `cu_tag` and `earlier` may be NULL. */
dl_variants dl_torch_variants(dl_strs family, const char *cu_tag, const dl_lock *earlier);

#endif
