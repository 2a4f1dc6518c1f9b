/* Suggesting remedies when a plan is refused because the driver is too old. */
#include "dlenv/plan/planner.h"
#include "dlenv/target/compat.h"

static bool blames_driver(const dl_error *err)
{
    return strstr(err->message, "needs driver") || strstr(err->message, "needs a driver");
}

/* Whether --cuda-compat would help. Only a trial plan shows that its libraries are new enough, and
 * that nothing else is wrong. */
static bool compat_would_do(const dl_context *context, const dl_catalog *catalog,
                            dl_fetcher *fetcher, const dl_plan_request *request, dl_arena *arena)
{
    const dl_target *target = &request->target;
    dl_compats releases;
    dl_error unmet;
    if (request->cuda_compat || target->gpus.len == 0 ||
        dl_compat_obstacle(arena, catalog, target) ||
        dl_compat_releases(arena, catalog, target, &releases, &unmet) != DL_OK ||
        !dl_compat_newest(&releases, target->driver)) {
        return false;
    }
    dl_plan_request trial = *request;
    dl_lock lock;
    trial.cuda_compat = trial.is_trial = true;
    return dl_plan(arena, dl_plan_context_again(arena, context), catalog, fetcher, &trial, &lock,
                   &unmet) == DL_OK;
}

void plan_offer_drivers(dl_arena *arena, const dl_context *context, const dl_catalog *catalog,
                        dl_fetcher *fetcher, const dl_plan_request *request, dl_error *err)
{
    bool carries_driver = request->with_driver && !dl_eq(request->with_driver, "none");
    if (err->status != DL_ENOFIT || !blames_driver(err) || carries_driver ||
        dl_target_driver_os(&request->target) != DL_LINUX) {
        return;
    }
    dl_strs ways = {0};
    if (*err->hint) {
        DL_PUSH(arena, &ways, dl_strdup(arena, err->hint));
    }
    if (compat_would_do(context, catalog, fetcher, request, arena)) {
        DL_PUSH(arena, &ways, DL_OFFER_COMPAT);
    }
    DL_PUSH(arena, &ways, DL_OFFER_DRIVER);
    dl_error_hint(err, "%s", dl_join(arena, &ways, "; "));
}
