/* Chooses the forward-compatibility libraries. The rest of the stack is then planned for the driver
 * version that they provide. */
#include "../rows.h"
#include "dlenv/plan/planner.h"
#include "dlenv/target/compat.h"

static dl_status check_request(const planner *p, dl_error *err)
{
    const dl_plan_request *request = &p->request;
    if (!request->cuda_compat) {
        return DL_OK;
    }
    if (request->cpu || (request->with_driver && !dl_eq(request->with_driver, "none"))) {
        dl_error_set(err, DL_EUSAGE, "--cuda-compat cannot be combined with %s",
                     request->cpu ? "--cpu" : "--with-driver");
        return dl_hint(err, "leave one of them out");
    }
    if (dl_target_driver_os(p->target) != DL_LINUX) {
        dl_error_set(err, DL_ENOFIT, "forward compatibility %s",
                     dl_compat_obstacle(p->arena, p->catalog, p->target));
        return dl_hint(err, "update the driver in Windows, or leave --cuda-compat out");
    }
    if (!p->target->driver || p->target->gpus.len == 0) {
        dl_error_set(err, DL_EUSAGE, "--cuda-compat needs the target's driver and its GPUs");
        return dl_hint(err, "give --host, or --driver and --gpu; for a machine with no driver, "
                            "use --with-driver");
    }
    return DL_OK;
}

static dl_status refuse_branch(const planner *p, const dl_compats *releases, dl_error *err)
{
    dl_buf known = {.arena = p->arena};
    DL_EACH (each, releases) {
        dl_buf_printf(&known, "\n  those for CUDA %s accept %s", each->file->with,
                      dl_join(p->arena, &each->branches, ", "));
    }
    dl_error_set(err, DL_ENOFIT,
                 "no known forward-compatibility libraries for the target's GPUs accept driver "
                 "%s%s",
                 p->target->driver, dl_buf_str(&known));
    return dl_hint(err, "leave --cuda-compat out, or have --with-driver carry a newer driver");
}

static const dl_compat *choose_release(const planner *p, const dl_compats *releases)
{
    const dl_artifact *pinned = plan_pinned(p, DL_KIND_COMPAT, NULL);
    DL_EACH (each, releases) {
        if (pinned && dl_eq(pinned->path, each->file->path) &&
            dl_compat_serves(each->file->version, &each->branches, p->target->driver)) {
            return each;
        }
    }
    return dl_compat_newest(releases, p->target->driver);
}

static dl_status choose(planner *p, dl_error *err)
{
    if (!p->request.cuda_compat) {
        return DL_OK;
    }
    const char *driver = p->target->driver;
    fit result = {.refusal = dl_compat_obstacle(p->arena, p->catalog, p->target)};
    if (plan_accept(p, "forward compatibility", &result, err) != DL_OK) {
        return dl_hint(err, "name the card, as in --gpu L40; or have --with-driver carry a newer "
                            "driver instead");
    }
    dl_compats releases;
    DL_TRY(dl_compat_releases(p->arena, p->catalog, p->target, &releases, err));
    if (releases.len > 0 &&
        dl_major(driver) >= dl_major(releases.items[releases.len - 1].file->version)) {
        plan_note(p,
                  "driver %s is as new as any known forward-compatibility libraries for these "
                  "GPUs, so none are carried",
                  driver);
        return DL_OK;
    }
    const dl_compat *chosen = choose_release(p, &releases);
    if (!chosen) {
        return refuse_branch(p, &releases, err);
    }
    dl_artifact *added = plan_add_file(p, DL_KIND_COMPAT, chosen->file);
    added->accepts = chosen->branches;
    plan_note(p, "forward compatibility lets driver %s run CUDA %s, as driver %s does", driver,
              chosen->file->with, added->version);
    plan_assume_driver(p, added->version, "forward compatibility");
    return DL_OK;
}

const dl_chooser dl_compat_chooser = {.check = check_request, .stages = {[PLAN_TARGET] = choose}};
