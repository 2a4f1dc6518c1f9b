/* A search stops at its first unmet requirement. To report them all, it is run again without
 * each. */
#include "choose.h"
#include "dlenv/base/problems.h"

/* Removes the blamed projects from the request. Returns false if that changes nothing. */
static bool leave_out_blamed(const wheel_search *s)
{
    dl_arena *arena = s->p->arena;
    dl_plan_request *request = &s->p->request;
    dl_strs names = dl_strs_of(arena, s->blamed.items, s->blamed.len);
    if (dl_strs_has(&names, s->lead)) {
        DL_EACH (name, &s->family) {
            DL_PUSH(arena, &names, *name);
        }
    }
    dl_strs excluded = dl_strs_of(arena, request->excluded.items, request->excluded.len);
    DL_EACH (name, &names) {
        dl_strs_add(arena, &excluded, *name);
    }
    dl_wants kept = {0};
    DL_EACH (want, &request->requirements) {
        if (!dl_strs_has(&names, want->requirement.name)) {
            DL_PUSH(arena, &kept, *want);
        }
    }
    bool changed = excluded.len > request->excluded.len || kept.len < request->requirements.len;
    request->excluded = excluded;
    request->requirements = kept;
    return changed;
}

static bool has_locked_wants(const dl_plan_request *request)
{
    DL_EACH (want, &request->requirements) {
        if (want->locked) {
            return true;
        }
    }
    return false;
}

dl_status report_all_unmet(wheel_search *s, dl_error *err)
{
    planner *p = s->p;
    if (s->blamed.len == 0) {
        return dl_failure(err->status);
    }
    bool of_lock_file = p->request.evaluated && has_locked_wants(&p->request);
    dl_problems problems = {0};
    dl_status status = DL_OK;
    do {
        dl_problems_add(p->arena, &problems, dl_join(p->arena, &s->blamed, " and "), err);
        if (problems.len == DL_MOST_PROBLEMS || !leave_out_blamed(s) ||
            p->request.requirements.len == 0) {
            break;
        }
        dl_detail(&p->context->events, "looking for further requirements that cannot be met");
        dl_resolution unused = {0};
        status = resolve_wheels(p, true, s, &unused, err);
    } while (status != DL_OK && s->blamed.len > 0);
    DL_TRY(dl_check_interrupt(err));
    status = dl_problems_report(&problems, err);
    if (status == DL_ENOFIT && of_lock_file) {
        dl_error_hint(err,
                      "%s%sthe lock file fixes each version and build, and -r pyproject.toml has "
                      "them chosen for the target",
                      err->hint, *err->hint ? "; " : "");
    }
    return status;
}
