/* --add and --remove. */
#include "models.h"
#include "requirement.h"

/* Removes the wants named `name`. Returns a copy of the first one, or NULL if there was none. */
static const dl_want *drop_named(dl_arena *arena, dl_wants *wants, const char *name)
{
    dl_want *dropped = NULL;
    size_t kept = 0;
    DL_EACH (want, wants) {
        if (!*name || !dl_eq(want->requirement.name, name)) {
            wants->items[kept++] = *want;
        } else if (!dropped) {
            dropped = DL_NEW(arena, dl_want);
            *dropped = *want;
        }
    }
    wants->len = kept;
    return dropped;
}

static dl_status refuse_unasked(dl_arena *arena, const dl_plan_request *request, const char *name,
                                dl_error *err)
{
    dl_error_set(err, DL_EUSAGE, "--remove names %.80s, which the request does not ask for", name);
    dl_strs needers = (dl_strs){0};
    if (request->replaced) {
        needers = dl_lock_needers(arena, request->replaced, name);
    }
    if (needers.len) {
        return dl_hint(err, "it is in the lock for %s", dl_join(arena, &needers, ", "));
    }
    dl_strs asked = {0};
    DL_EACH (want, &request->requirements) {
        DL_PUSH(arena, &asked, want->requirement.name);
    }
    DL_EACH (want, &request->conda_packages) {
        DL_PUSH(arena, &asked, want->spec.name);
    }
    dl_strs nearest = dl_nearest(arena, name, &asked, 3);
    if (nearest.len) {
        return dl_hint(err, "the nearest are %s", dl_join(arena, &nearest, ", "));
    }
    return DL_EUSAGE;
}

/* Whether an --add is for conda: it names a channel, a conda package file, or a conda package that
 * is already requested. */
static bool is_for_conda(dl_arena *arena, const dl_plan_request *request, const char *text)
{
    if (strstr(text, "://") || strchr(text, '@')) {
        return dl_conda_is_package_file(dl_strndup(arena, text, strcspn(text, "#")));
    }
    return strstr(text, "::") || dl_request_conda_want(request, dl_conda_spec_name(arena, text));
}

dl_status dl_request_amend(dl_arena *arena, dl_plan_request *request, const dl_strs *added,
                           const dl_strs *removed, dl_error *err)
{
    DL_EACH (name, removed) {
        bool was_conda = dl_request_drop_conda(request, *name);
        bool was_model = models_drop(arena, request, *name);
        if (!drop_named(arena, &request->requirements, *name) && !was_conda && !was_model) {
            return refuse_unasked(arena, request, *name, err);
        }
    }
    dl_plan_request additions = {0};
    DL_EACH (text, added) {
        if (dl_is_repository_spec(*text)) {
            DL_TRY(dl_request_add_repository(arena, request, *text, false, err));
        } else if (is_for_conda(arena, request, *text)) {
            DL_TRY(dl_request_add_conda(arena, &additions, *text, NULL, err));
        } else {
            DL_TRY(request_add_argument(arena, &additions, *text, err));
        }
    }
    DL_EACH (want, &additions.conda_packages) {
        dl_request_drop_conda(request, want->spec.name);
    }
    DL_EACH (want, &additions.conda_packages) {
        DL_PUSH(arena, &request->conda_packages, *want);
    }
    DL_EACH (want, &additions.requirements) {
        const dl_want *replaced = drop_named(arena, &request->requirements, want->requirement.name);
        /* A project of a private index stays on it. */
        if (replaced) {
            want->index = replaced->index;
        }
    }
    DL_EACH (want, &additions.requirements) {
        DL_PUSH(arena, &request->requirements, *want);
    }
    return DL_OK;
}
