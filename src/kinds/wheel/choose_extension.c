/* Pairs torch with the wheels that were compiled against it. Such a wheel's metadata admits any
 * torch, or any build of a version, but its code loads with only one release, CUDA and C++ ABI. */
#include "choose.h"

static void constrain(const wheel_search *s, pairing *result, const char *operator_,
                      const char *version)
{
    DL_PUSH(s->p->arena, &result->specifiers, dl_format(s->p->arena, "%s%s", operator_, version));
}

static dl_rules rules_for(const wheel_search *s, const char *action, const dl_wheel_name *wheel)
{
    return dl_catalog_rules(s->p->arena, s->p->catalog, action, wheel->name, wheel->version.text,
                            s->p->platform);
}

static bool is_on_pypi(const wheel_search *s, const dl_build *build)
{
    return build->pypi && dl_eq(build->project, s->lead) &&
           dl_eq(build->os, dl_os_name(s->p->target->os));
}

/* The CUDA of this attempt's torch, or NULL if unknown. For PyPI's torch it is looked up by the
 * release `line`, which may be NULL. */
static const char *cuda_of_torch(const wheel_search *s, const char *line)
{
    if (s->tag) {
        return dl_tag_cuda(s->p->arena, s->tag);
    }
    if (dl_map_get(&s->p->provided, s->lead) && s->p->wheel_cuda) {
        return s->p->wheel_cuda;
    }
    DL_EACH (build, &s->p->catalog->builds) {
        if (line && is_on_pypi(s, build) && dl_dotted_starts(build->version, line)) {
            return build->cuda;
        }
    }
    return NULL;
}

/* Limits torch to the PyPI releases built for `cuda` ("12" or "13.0"). They form a range, since the
 * CUDA of PyPI's torch only rises. */
static void constrain_to_cuda(const wheel_search *s, const char *cuda, pairing *result)
{
    const dl_build *last_older = NULL;
    DL_EACH (build, &s->p->catalog->builds) {
        if (!is_on_pypi(s, build) || dl_dotted_starts(build->cuda, cuda)) {
            continue;
        }
        if (dl_compare_dotted(build->cuda, cuda) > 0) {
            constrain(s, result, "<", build->version);
            break;
        }
        last_older = build;
    }
    if (last_older) {
        constrain(s, result, ">", last_older->version);
    }
}

static void pair_cuda(const wheel_search *s, const wheel_label *label, pairing *result)
{
    dl_arena *arena = s->p->arena;
    const char *line = label->or_later ? NULL : dl_major_minor(arena, label->torch);
    const char *cuda = cuda_of_torch(s, line);
    if (dl_eq(s->tag, "cpu")) {
        result->fit.refusal =
            dl_format(arena, "is built for CUDA %s, and %s is the CPU build", label->cuda, s->lead);
        return;
    }
    if (!cuda) {
        constrain_to_cuda(s, dl_format(arena, "%" PRIu64, dl_major(label->cuda)), result);
        return;
    }
    const char *differs =
        dl_format(arena, "is built for CUDA %s, and %s for CUDA %s", label->cuda, s->lead, cuda);
    if (dl_major(cuda) != dl_major(label->cuda)) {
        result->fit.refusal = differs;
    } else if (dl_compare_dotted(label->cuda, cuda) > 0) {
        result->fit.doubt = differs; /* it may call functions that torch's older CUDA lacks */
    }
}

/* A rule's value is the first torch version with the C++11 ABI, optionally followed by the tag that
 * it applies to. */
static void pair_abi(const wheel_search *s, const wheel_label *label, pairing *result)
{
    const planner *p = s->p;
    const char *first = NULL;
    dl_rules rules =
        dl_catalog_rules(p->arena, p->catalog, "cxx11-abi", s->lead, NULL, p->platform);
    DL_EACH (rule, &rules) {
        dl_strs words = dl_fields(p->arena, (*rule)->value, " ");
        if ((words.len == 1 && !first) || (words.len == 2 && dl_eq(words.items[1], s->tag))) {
            first = words.items[0];
        }
    }
    if (first) {
        constrain(s, result, label->abi == ABI_CXX11 ? ">=" : "<", first);
    }
}

/* A patch release usually keeps the ABI, so another one is accepted if the exact release in the
 * label cannot be had. */
static void pair_release(wheel_search *s, const wheel_label *label, pairing *result)
{
    const char *line = dl_major_minor(s->p->arena, label->torch);
    if (label->or_later) {
        constrain(s, result, ">=", label->torch);
    } else if (!dl_eq(line, label->torch) && s->leniency == TAKE_SURE) {
        s->met_doubt = true;
        constrain(s, result, "==", label->torch);
    } else {
        constrain(s, result, "==", dl_format(s->p->arena, "%s.*", line));
    }
}

static bool requires_torch(const wheel_search *s, const dl_metadata *metadata)
{
    DL_EACH (requirement, &metadata->requires) {
        if (dl_eq(requirement->name, s->lead) &&
            dl_marker_holds(requirement->marker, &s->python, NULL)) {
            return true;
        }
    }
    return false;
}

static const char *describe(dl_arena *arena, const char *lead, const wheel_label *label)
{
    dl_strs parts = {0};
    if (label->torch) {
        DL_PUSH(arena, &parts, dl_format(arena, "%s %s", lead, label->torch));
    }
    if (label->cuda) {
        DL_PUSH(arena, &parts, dl_format(arena, "CUDA %s", label->cuda));
    }
    if (label->abi != ABI_UNSTATED) {
        DL_PUSH(arena, &parts, label->abi == ABI_CXX11 ? "the C++11 ABI" : "the old C++ ABI");
    }
    return dl_format(arena, "it is built for %s", dl_join(arena, &parts, ", "));
}

/* The CUDA version, or only its major, that torch must have for PyPI's wheel of a companion; or
 * NULL. */
static const char *cuda_for_companion(const wheel_search *s, const dl_wheel_name *wheel)
{
    dl_rules built = rules_for(s, "pypi-cuda", wheel);
    if (!built.len) {
        return NULL;
    }
    const char *cuda = built.items[0]->value;
    if (rules_for(s, "any-minor", wheel).len) {
        return dl_format(s->p->arena, "%" PRIu64, dl_major(cuda));
    }
    return cuda;
}

bool companion_suits_tag(const wheel_search *s, const dl_wheel_name *wheel)
{
    const char *wanted = cuda_for_companion(s, wheel), *cuda = cuda_of_torch(s, NULL);
    return wanted && cuda && dl_dotted_starts(cuda, wanted);
}

static pairing pair_companion(const wheel_search *s, const dl_index_file *wheel)
{
    pairing result = {0};
    const char *cuda = cuda_for_companion(s, &wheel->wheel);
    if (cuda && !s->tag && !s->scouting && !s->own_lead && !wheel_tag(s->p->arena, wheel)) {
        constrain_to_cuda(s, cuda, &result);
        result.because = dl_format(s->p->arena, "PyPI's wheel imports only beside a %s for CUDA %s",
                                   s->lead, cuda);
    }
    return result;
}

pairing pair_with_torch(wheel_search *s, const dl_index_file *wheel, const dl_metadata *metadata)
{
    pairing result = {0};
    if (!s->lead || dl_eq(wheel->wheel.name, s->lead)) {
        return result;
    }
    if (dl_strs_has(&s->family, wheel->wheel.name)) {
        return pair_companion(s, wheel);
    }
    wheel_label label = read_label(s, &wheel->wheel);
    if (!label.torch && !(wheel->wheel.version.local && metadata && requires_torch(s, metadata))) {
        return result;
    }
    result.because = describe(s->p->arena, s->lead, &label);
    result.needs_torch = true;
    if (label.torch) {
        pair_release(s, &label, &result);
    }
    /* The catalog knows nothing of the user's own build of torch. */
    if (s->scouting || (s->own_lead && !s->tag)) {
        return result;
    }
    if (label.cuda) {
        pair_cuda(s, &label, &result);
    }
    if (label.abi != ABI_UNSTATED) {
        pair_abi(s, &label, &result);
    }
    const dl_want *want = want_of(s, wheel->wheel.name);
    const dl_version *pin = pin_of(s, wheel->wheel.name);
    bool named = (want && want->requirement.url) || (pin && pin->local);
    bool suits = dl_eq(label.other_build, "cpu") && dl_eq(s->tag, "cpu");
    if (label.other_build && !named && !suits) {
        result.fit.refusal =
            dl_format(s->p->arena, "is a %s build, unlike %s", label.other_build, s->lead);
    }
    return result;
}

dl_status accept_pairing(wheel_search *s, const dl_artifact *wheel, const pairing *paired,
                         dl_error *err)
{
    planner *p = s->p;
    const char *subject = dl_format(p->arena, "%s %s", wheel->name, wheel->version);
    const dl_artifact *torch = dl_lock_find(p->lock, DL_KIND_WHEEL, s->lead);
    const char *specifier = dl_join(p->arena, &paired->specifiers, ",");
    if (torch && *specifier && !dl_version_satisfies(torch->version, specifier)) {
        dl_strs_add(
            p->arena, &p->lock->forced,
            dl_format(p->arena, "%s needs %s%s: %s", subject, s->lead, specifier, paired->because));
    }
    return plan_accept(p, subject, &paired->fit, err);
}
