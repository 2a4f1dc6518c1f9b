/* Finds the projects that are to blame for a failed search. */
#include "parts.h"

void blame_project(const resolver *r, const char *name)
{
    const dl_resolve_hooks *hooks = &r->request->hooks;
    if (hooks->blame) {
        hooks->blame(hooks->user, name);
    }
}

void blame_dead_ends(const resolver *r, const solver_reasons *reasons)
{
    bool found = false;
    DL_EACH (each, reasons) {
        const reason *why = *each;
        if (why->fault.kind != FAULT_NONE) {
            blame_project(r, why->owner->name);
            found = true;
        } else if (why->needed && why->unmatched) {
            blame_project(r, why->needed->name);
            found = true;
        }
    }
    /* With no dead end, the requirements are each satisfiable but conflict, so blame them all. */
    DL_EACH (each, reasons) {
        const reason *why = *each;
        if (!found && why->want && !why->need.constraint) {
            blame_project(r, why->want->requirement.name);
        }
    }
}

/* Whether the version has files, and all are wheels for other systems. A source archive fits any
 * system. Sets *for_windows if one of the wheels is for Windows. */
static bool is_for_other_systems(resolver *r, const reason *why, bool *for_windows)
{
    const char *own = r->python.os == DL_WINDOWS ? "win*" : "*linux*";
    bool has_files = false;
    DL_EACH (each, &why->owner->offers) {
        dl_index_files files = offer_all_files(r, why->owner, each);
        DL_EACH (file, &files) {
            const char *platforms = file->wheel.platforms;
            if (dl_version_compare(&file->wheel.version, &why->version->version) != 0) {
                continue;
            }
            if (!platforms || dl_eq(platforms, "any") || dl_glob(own, platforms)) {
                return false;
            }
            has_files = true;
            *for_windows = *for_windows || dl_starts(platforms, "win");
        }
    }
    return has_files;
}

bool advise_of_other_system(resolver *r, const solver_reasons *reasons, dl_error *err)
{
    const reason *newest = NULL;
    DL_EACH (each, reasons) {
        const reason *why = *each;
        if (why->fault.kind == FAULT_NONE) {
            continue;
        }
        if (newest && newest->owner != why->owner) {
            return false;
        }
        if (!newest || dl_version_compare(&why->version->version, &newest->version->version) > 0) {
            newest = why;
        }
    }
    bool for_windows = false;
    if (!newest || newest->owner->required == 0 || !is_for_other_systems(r, newest, &for_windows)) {
        return false;
    }
    const char *name = newest->owner->name;
    if (for_windows) {
        dl_error_hint(err,
                      "%s is for Windows: delete its line, end that with `; sys_platform == "
                      "\"win32\"`, or add `--remove %s`",
                      name, name);
    } else {
        dl_error_hint(err, "%s is not made for %s: delete its line, or add `--remove %s`", name,
                      r->python.os == DL_WINDOWS ? "Windows" : "Linux", name);
    }
    return true;
}
