/* Checks a finished lock against another machine, which includes repeating the planner's checks. */
#include "dlenv/pep.h"
#include "dlenv/rehearse.h"

static void add_fault(dl_arena *arena, dl_rehearsal *result, const char *kind, const char *text)
{
    DL_PUSH(
        arena, &result->faults,
        (dl_fault){.kind = kind, .text = text, .remedy = "bundle again with that file as --host"});
}

static dl_status check_tags(dl_arena *arena, const dl_lock *lock, const dl_target *target,
                            dl_rehearsal *result, dl_error *err)
{
    dl_python python;
    dl_strs unfit = {0};
    if (!target->python) {
        return DL_OK;
    }
    DL_TRY(dl_python_init(arena, target->os, target->arch, target->python, target->glibc, &python,
                          err));
    dl_wheel_order wheels = dl_lock_wheel_order(arena, lock);
    DL_EACH (wheel, &wheels) {
        dl_wheel_name name;
        if (dl_wheel_name_parse(arena, (*wheel)->file, &name) &&
            dl_wheel_rank(&name, &python) == DL_TAG_UNFIT) {
            DL_PUSH(arena, &unfit, (*wheel)->file);
        }
    }
    if (unfit.len > 0) {
        add_fault(arena, result, "target",
                  dl_format(arena, "%s%s does not install on Python %s%s%s", unfit.items[0],
                            unfit.len > 1 ? dl_format(arena, " (and %zu more)", unfit.len - 1) : "",
                            target->python, target->glibc ? " with glibc " : "",
                            dl_or(target->glibc, "")));
    }
    return DL_OK;
}

static bool is_same_list(dl_arena *arena, const dl_strs *a, const dl_strs *b)
{
    return dl_eq(dl_join(arena, a, " "), dl_join(arena, b, " "));
}

static void check_decisions(dl_arena *arena, const dl_lock *lock, const dl_lock *decided,
                            dl_rehearsal *result)
{
    for (size_t i = 0; i < lock->artifacts.len; i++) {
        const dl_artifact *had = &lock->artifacts.items[i], *due = &decided->artifacts.items[i];
        if (!is_same_list(arena, &had->yields_to, &due->yields_to) ||
            had->library_folders.len < due->library_folders.len) {
            DL_PUSH(arena, &result->warnings,
                    dl_format(arena,
                              "the bundle's lock lacks this rehearsal's decision on %s: "
                              "bundle it again",
                              had->name));
        }
    }
}

dl_status dl_rehearse_elsewhere(dl_arena *arena, const dl_rehearser *rehearser, const dl_lock *lock,
                                const dl_target *target, dl_rehearsal *rehearsal, dl_error *err)
{
    *rehearsal = (dl_rehearsal){0};
    if (target->os != lock->target.os || !dl_eq(target->arch, lock->target.arch)) {
        add_fault(arena, rehearsal, "target",
                  dl_format(arena, "the bundle is for %s, and the target is %s",
                            dl_platform_name(arena, lock->target.os, lock->target.arch),
                            dl_platform_name(arena, target->os, target->arch)));
        return DL_OK;
    }
    dl_target machine = *target;
    const dl_artifact *python = dl_lock_python(lock);
    if (!machine.python || (python && !python->carry_only) || dl_lock_conda(lock, "python")) {
        machine.python = lock->target.python;
    }
    dl_lock copy = *lock;
    copy.artifacts = (dl_artifacts){0};
    DL_EACH (artifact, &lock->artifacts) {
        DL_PUSH(arena, &copy.artifacts, *artifact);
    }
    DL_TRY(dl_rehearse(arena, rehearser, &copy, &machine, rehearsal, err));
    DL_TRY(check_tags(arena, lock, &machine, rehearsal, err));
    if (lock->min_driver && target->driver &&
        dl_compare_dotted(dl_lock_driver_over(&copy, target->driver), lock->min_driver) < 0) {
        add_fault(arena, rehearsal, "driver",
                  dl_format(arena, "the stack needs driver %s or later, and the target has %s",
                            lock->min_driver, target->driver));
    }
    check_decisions(arena, lock, &copy, rehearsal);
    return DL_OK;
}
