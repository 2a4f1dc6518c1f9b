/* Chooses the cu tag: the order in which to try torch's builds, and which one wins. */
#include "choose.h"
#include "../rows.h"

#define GAP_NOTE "the pytorch source could not be read, so its builds were not considered"

typedef struct {
    const char *tag;   /* NULL for PyPI's unlabelled wheels */
    bool listed;       /* the tag has a version that the request admits */
    bool usable;       /* at least one such version may run on the target */
    dl_version newest; /* the newest such version, or the one that the attempt resolved */
    const char *cuda;  /* the CUDA of `newest`, if known */
    const char *why;   /* why its newest version is refused, with that wheel's name */
} attempt;

typedef struct {
    wheel_search *s;
    survey found;
    DL_VEC(attempt) attempts;
} tag_search;

static dl_strs projects_with(const wheel_search *s, const char *action)
{
    dl_strs names = {0};
    dl_rules rules = dl_catalog_rules(s->p->arena, s->p->catalog, action, NULL, NULL, NULL);
    DL_EACH (rule, &rules) {
        dl_strs_add(s->p->arena, &names, (*rule)->project);
    }
    return names;
}

static dl_status resolve_with(wheel_search *s, const char *tag, dl_resolution *resolution,
                              dl_error *err)
{
    planner *p = s->p;
    s->tag = tag;
    s->blamed = (dl_strs){0};
    dl_variants variants = dl_torch_variants(s->family, tag, p->request.replaced);
    variants.preferred = projects_with(s, "pytorch-first");
    variants.optional = true;
    dl_resolve_request request = {
        .target = p->target,
        .asked = &p->request,
        .earlier = p->request.replaced,
        .upgrade_all = !p->request.previous,
        .upgrade = p->request.upgrade,
        .provided = &p->provided,
        .variants = variants,
        .only_check = s->only_check,
        .hooks = wheel_hooks(s),
        .builder = builder_hooks(&s->builder),
    };
    dl_detail(&p->context->events, "resolving with %s", dl_or(tag, "unlabelled wheels"));
    return dl_resolve(p->arena, s->p->index, &request, resolution, err);
}

const dl_artifact *lead_of(const wheel_search *s, const dl_artifacts *wheels)
{
    DL_EACH (wheel, wheels) {
        if (wheel->kind == DL_KIND_WHEEL && dl_eq(wheel->name, s->lead)) {
            return wheel;
        }
    }
    return NULL;
}

static attempt *attempt_for(tag_search *v, const char *tag)
{
    DL_EACH (each, &v->attempts) {
        if (dl_eq(each->tag, tag)) {
            return each;
        }
    }
    DL_PUSH(v->s->p->arena, &v->attempts, (attempt){.tag = tag});
    return &v->attempts.items[v->attempts.len - 1];
}

/* A label such as "git1234" or "nv24", which none of PyTorch's builds has. */
static bool is_own_build(const char *tag)
{
    return tag && !dl_glob("cu1*", tag) && !dl_glob("cu9*", tag) && !dl_eq(tag, "cpu") &&
           !dl_starts(tag, "rocm") && !dl_eq(tag, "xpu");
}

static void consider(tag_search *v, const dl_index_file *wheel)
{
    wheel_search *s = v->s;
    dl_arena *arena = s->p->arena;
    const char *tag = wheel_tag(arena, wheel), *cuda = dl_tag_cuda(arena, tag);
    bool is_build = cuda || dl_eq(tag, "cpu");
    s->met_label = s->met_label || cuda;
    if (is_own_build(tag)) {
        s->own_lead = true;
    }
    const dl_want *want = want_of(s, s->lead);
    bool asked = dl_eq(tag, s->named) || (want && want->requirement.url);
    if (is_build && !asked && (s->named || !cuda || !cuda_allows(s, cuda))) {
        return;
    }
    attempt *into = attempt_for(v, is_build ? tag : NULL);
    s->tag = into->tag;
    const char *why = wheel_hooks(s).veto(s, wheel);
    bool newer = !into->listed || dl_version_compare(&wheel->wheel.version, &into->newest) > 0;
    bool stable = !dl_version_is_prerelease(&wheel->wheel.version) ||
                  dl_request_prereleases(&s->p->request, s->lead) == DL_PRE_ALWAYS;
    bool newer_refusal = why && !into->usable && newer;
    bool better_build = !why && (!into->usable || (newer && stable));
    if (newer_refusal || better_build) {
        into->listed = true;
        into->usable = !why;
        into->newest = wheel->wheel.version;
        into->cuda = assess_wheel(s, wheel, NULL).cuda;
        into->why = why ? dl_format(arena, "%s %s %s", s->lead, into->newest.text, why) : NULL;
    }
}

static bool is_fully_supported(const planner *p, const char *cuda)
{
    const dl_release *release = cuda ? dl_catalog_release(p->catalog, cuda) : NULL;
    const char *full = release ? release->driver[dl_target_driver_os(p->target)] : NULL;
    return full && dl_compare_dotted(p->target->driver, full) >= 0;
}

/* Whether the build is for CUDA 12, which most drivers run, and loses no GPU family that the
 * `usual` build supports. */
static bool runs_on_most_drivers(const wheel_search *s, const char *cuda, const dl_build *usual)
{
    const planner *p = s->p;
    if (!cuda || dl_major(cuda) != FIT_WIDESPREAD_CUDA) {
        return false;
    }
    if (p->target->gpus.len) {
        return true;
    }
    const char *previous = "0";
    DL_EACH (row, &p->catalog->architectures) {
        bool begins_family = dl_major(row->capability) != dl_major(previous);
        previous = row->capability;
        if (begins_family && row->first_cuda &&
            !dl_catalog_is_jetson(p->catalog, row->capability) &&
            dl_compare_dotted(cuda, row->first_cuda) < 0 &&
            (!usual || dl_compare_dotted(usual->cuda, row->first_cuda) >= 0)) {
            return false;
        }
    }
    return true;
}

static bool is_on_request(const wheel_search *s, const char *tag)
{
    const planner *p = s->p;
    dl_rules rules =
        dl_catalog_rules(p->arena, p->catalog, "on-request", s->lead, NULL, p->platform);
    DL_EACH (rule, &rules) {
        if (dl_eq((*rule)->value, tag)) {
            return true;
        }
    }
    return false;
}

/* Ranks the builds of one version; higher is better. With a known driver, builds that it fully
 * supports come first. Otherwise those that most drivers run do, and then PyTorch's own default. */
static unsigned rank_build(const wheel_search *s, const attempt *a)
{
    const planner *p = s->p;
    bool offered = !is_on_request(s, a->tag);
    if (p->target->driver) {
        return RANK(offered, is_fully_supported(p, a->cuda));
    }
    const dl_build *usual =
        dl_catalog_build(p->catalog, s->lead, dl_version_public(p->arena, &a->newest), DL_LINUX);
    return RANK(offered, runs_on_most_drivers(s, a->cuda, usual),
                usual && dl_eq(usual->cuda, a->cuda));
}

static bool is_better_build(const wheel_search *s, const attempt *a, const attempt *b)
{
    unsigned rank_a = rank_build(s, a), rank_b = rank_build(s, b);
    if (rank_a != rank_b) {
        return rank_a > rank_b;
    }
    int order = dl_compare_dotted(dl_or(a->cuda, "0"), dl_or(b->cuda, "0"));
    if (order == 0) {
        return a->tag && !b->tag;
    }
    /* Among builds newer than the driver fully supports, prefer the oldest CUDA. */
    if (s->p->target->driver && !is_fully_supported(s->p, a->cuda)) {
        return order < 0;
    }
    return order > 0;
}

static bool is_better(const wheel_search *s, const attempt *a, const attempt *b)
{
    if (a->usable != b->usable) {
        return a->usable;
    }
    if (s->named && dl_eq(a->tag, s->named) != dl_eq(b->tag, s->named)) {
        return dl_eq(a->tag, s->named);
    }
    int order = dl_version_compare_public(&a->newest, &b->newest);
    if (order != 0) {
        return order > 0;
    }
    return is_better_build(s, a, b);
}

/* Removes the best remaining attempt from the list, and returns it. */
static attempt take_next(tag_search *v)
{
    attempt *best = &v->attempts.items[0];
    DL_EACH (each, &v->attempts) {
        if (each != best && is_better(v->s, each, best)) {
            best = each;
        }
    }
    attempt next = *best;
    *best = v->attempts.items[--v->attempts.len];
    return next;
}

static bool is_dead_end(dl_status status)
{
    return status == DL_ENOFIT || status == DL_EUSAGE;
}

/* Adds to `err`, which holds the first attempt's error, why the other builds failed. */
static dl_status explain(tag_search *v, dl_error *err)
{
    if (v->found.gap && (err->status == DL_ENOFIT || !v->found.wheels.len)) {
        dl_error_set(err, v->found.gap->status, "%s\nwithout it, %s", v->found.gap->message,
                     err->message);
        return dl_hint(err, "%s", v->found.gap->hint);
    }
    dl_buf others = {.arena = v->s->p->arena};
    while (err->status == DL_ENOFIT && v->attempts.len) {
        attempt next = take_next(v);
        if (next.why) {
            dl_buf_printf(&others, "\n  %s", next.why);
        }
    }
    if (others.len) {
        const char *hint = dl_strdup(others.arena, err->hint);
        dl_error_set(err, DL_ENOFIT, "%s\nof the other builds:%s", err->message,
                     dl_buf_str(&others));
        dl_error_hint(err, "%s", hint);
    }
    return dl_failure(err->status);
}

/* Tries the tags, best first. An attempt may resolve to an older version than its newest, so the
 * search goes on while the next could still beat it. */
static dl_status try_attempts(tag_search *v, dl_resolution *resolution, dl_error *err)
{
    wheel_search *s = v->s;
    attempt best = {0};
    dl_error *failure = DL_NEW(s->p->arena, dl_error);
    dl_strs blamed = {0}; /* from the first attempt, whose error is reported */
    for (bool first = true; v->attempts.len; first = false) {
        attempt next = take_next(v);
        if (!first && (!next.usable || (best.usable && !is_better(s, &next, &best)))) {
            DL_PUSH(s->p->arena, &v->attempts, next);
            break;
        }
        dl_resolution result;
        dl_status status = resolve_with(s, next.tag, &result, first ? err : failure);
        if (first) {
            blamed = s->blamed;
        }
        if (status != DL_OK && !is_dead_end(status)) {
            if (!best.usable || dl_interrupted()) {
                if (!first) {
                    *err = *failure;
                }
                return status;
            }
            dl_warn(&s->p->context->events,
                    "the %s build might be newer, but could not be tried: %s",
                    dl_or(next.tag, "unlabelled"), failure->message);
        }
        const dl_artifact *lead = status == DL_OK ? lead_of(s, &result.wheels) : NULL;
        if (lead && dl_version_parse(s->p->arena, lead->version, &next.newest)) {
            const assessment *found =
                dl_map_get(&s->assessments, wheel_key(s->p->arena, lead->source, lead->path));
            if (found) {
                next.cuda = found->cuda;
            }
        }
        next.usable = status == DL_OK;
        if (next.usable && (!best.usable || is_better(s, &next, &best))) {
            best = next;
            *resolution = result;
        }
    }
    s->tag = best.tag;
    s->blamed = blamed;
    if (best.usable) {
        return DL_OK;
    }
    return explain(v, err);
}

static dl_status search_tags(wheel_search *s, dl_resolution *resolution, dl_error *err)
{
    planner *p = s->p;
    tag_search v = {.s = s};
    DL_TRY(survey_builds(s, &v.found, err));
    DL_EACH (wheel, &v.found.wheels) {
        consider(&v, wheel);
    }
    /* With no candidate, still make one attempt, so that the resolver reports the reason. */
    const char *fixed =
        s->named || !p->request.cuda ? s->named : dl_cuda_tag(p->arena, p->request.cuda);
    if (!v.attempts.len || (fixed && v.attempts.len == 1 && !v.attempts.items[0].usable &&
                            p->target->os == DL_WINDOWS)) {
        v.attempts.len = 0;
        DL_PUSH(p->arena, &v.attempts, (attempt){.tag = fixed});
    }
    DL_TRY(try_attempts(&v, resolution, err));
    if (v.found.gap && !s->tag) {
        dl_detail(&p->context->events, "%s", v.found.gap->message);
        plan_note(p, GAP_NOTE);
    }
    return DL_OK;
}

/* Sets `kept` if the earlier lock's build still resolves. A failure of an index is returned as an
 * error, since it is no reason to change the build. */
static dl_status try_pin(wheel_search *s, dl_resolution *resolution, bool *kept, dl_error *err)
{
    const planner *p = s->p;
    const dl_artifact *pinned = plan_pinned(p, DL_KIND_WHEEL, s->lead);
    dl_version version;
    if (!pinned || !dl_version_parse(p->arena, pinned->version, &version) ||
        !request_admits(s, s->lead, &version)) {
        return DL_OK;
    }
    dl_index_file wheel = {
        .wheel.version = version, .source = pinned->source, .path = pinned->path};
    const char *tag = wheel_tag(p->arena, &wheel);
    if ((s->named || dl_eq(tag, "cpu")) && !dl_eq(tag, s->named)) {
        return DL_OK;
    }
    s->own_lead = is_own_build(tag);
    dl_status status = resolve_with(s, tag, resolution, err);
    if (status != DL_OK) {
        return is_dead_end(status) ? DL_OK : status;
    }
    const dl_artifact *lead = lead_of(s, &resolution->wheels);
    *kept = lead && dl_eq(lead->version, pinned->version);
    return DL_OK;
}

static dl_status search(wheel_search *s, dl_resolution *resolution, dl_error *err)
{
    bool named = false;
    DL_EACH (name, &s->family) {
        named = named || want_of(s, *name);
    }
    /* If conda provides torch, there is no tag to choose: its torch has none, and PyPI's companion
     * wheels require only its version. */
    const dl_provided *lead = dl_map_get(&s->p->provided, s->lead);
    const dl_want *want = want_of(s, s->lead);
    if (lead && !s->named && !(want && want->requirement.url) &&
        request_admits(s, s->lead, &lead->version)) {
        return resolve_with(s, NULL, resolution, err);
    }
    bool kept = false;
    DL_TRY(try_pin(s, resolution, &kept, err));
    if (kept) {
        if (dl_strs_has(&s->p->request.previous->notes, GAP_NOTE)) {
            plan_note(s->p, GAP_NOTE); /* the note still applies to the pinned build */
        }
        return DL_OK;
    }
    if (!named) {
        /* Only a resolution shows whether something else needs torch. */
        s->scouting = true;
        dl_status status = resolve_with(s, NULL, resolution, err);
        s->scouting = false;
        bool may_need = status == DL_OK ? lead_of(s, &resolution->wheels) != NULL
                                        : is_dead_end(status) && (s->met_family || s->named);
        if (!may_need) {
            return status;
        }
    }
    return search_tags(s, resolution, err);
}

static dl_wants for_target(wheel_search *s, const dl_wants *all)
{
    dl_wants kept = {0};
    DL_EACH (want, all) {
        if (dl_marker_needs_patch(want->requirement.marker, &s->python)) {
            s->met_patch_marker = true;
        }
        if (dl_marker_holds(want->requirement.marker, &s->python, NULL)) {
            DL_PUSH(s->p->arena, &kept, *want);
        }
    }
    return kept;
}

/* Drops the requirements and constraints whose markers are for other systems, so that they affect
 * nothing later, not even the cu tag. */
static void narrow_request(wheel_search *s)
{
    dl_plan_request *request = &s->p->request;
    request->requirements = for_target(s, &request->requirements);
    request->constraints = for_target(s, &request->constraints);
    DL_EACH (want, &request->requirements) {
        if (!want_of(s, want->requirement.name)) {
            dl_map_put(s->p->arena, &s->wanted, want->requirement.name, want);
        }
    }
}

static dl_status start_search(planner *p, wheel_search *s, dl_error *err)
{
    const dl_target *target = p->target;
    if (!target->python) {
        dl_error_set(err, DL_EUSAGE, "the target's Python is unknown, and wheels depend on it");
        return dl_hint(err, "give --python 3.12, or carry one with --with-python");
    }
    *s = (wheel_search){.p = p, .builder = s->builder};
    /* The catalog knows only a carried Python's major.minor, so prefer the user's version, which
     * may have the patch number. */
    const char *python = target->python;
    if (!p->request.python_is_guess && p->request.target.python) {
        python = p->request.target.python;
    }
    DL_TRY(
        dl_python_init(p->arena, target->os, target->arch, python, target->glibc, &s->python, err));
    s->family = projects_with(s, "family");
    DL_EACH (build, &p->catalog->builds) {
        if (!s->lead && dl_strs_has(&s->family, build->project)) {
            s->lead = build->project;
        }
    }
    if (!s->builder.p) { /* a repeated search reuses the builder and its results */
        DL_TRY(builder_init(p, target, &s->builder, err));
        s->builder.family = s->family;
        s->builder.lead = s->lead;
        DL_TRY(build_named_sources(s, err));
    }
    narrow_request(s);
    s->named = dl_request_cu_tag(p->arena, &p->request);
    if (p->request.cpu && s->named && !dl_eq(s->named, "cpu")) {
        return dl_fail(err, DL_EUSAGE, "--cpu cannot be combined with the %s build", s->named);
    }
    if (p->request.cpu) {
        s->named = "cpu";
    }
    return DL_OK;
}

dl_status resolve_wheels(planner *p, bool only_check, wheel_search *s, dl_resolution *resolution,
                         dl_error *err)
{
    DL_TRY(start_search(p, s, err));
    s->only_check = only_check;
    if (!p->request.force && !dl_map_get(&p->provided, s->lead) && refuse_early(s, err) != DL_OK) {
        s->blamed = DL_STRS(p->arena, s->lead);
        return dl_failure(err->status);
    }
    dl_status status = search(s, resolution, err);
    if (status != DL_OK && s->met_doubt) {
        s->leniency = TAKE_DOUBTFUL;
        status = search(s, resolution, err);
    }
    if (status != DL_OK && p->request.force) {
        s->leniency = TAKE_ANY;
        status = search(s, resolution, err);
    }
    for (bool looked = true; status == DL_OK && looked;) {
        DL_TRY(find_prebuilt(s, resolution, &looked, err));
        if (looked) {
            status = resolve_with(s, s->tag, resolution, err);
        }
    }
    if (status == DL_ENOFIT) {
        advise_wheels(s, err);
    }
    if (status == DL_ENOFIT && s->met_patch_marker) {
        dl_error_hint(err,
                      "give all three numbers of --python, or the requirements of every Python "
                      "%s.x count; %s",
                      p->target->python, dl_strdup(p->arena, err->hint));
    }
    return status;
}

static dl_status plan_wheels(planner *p, dl_error *err)
{
    if (!p->request.requirements.len) {
        return DL_OK;
    }
    wheel_search s = {.p = p};
    dl_resolution resolution = {0};
    if (resolve_wheels(p, false, &s, &resolution, err) != DL_OK) {
        return report_all_unmet(&s, err);
    }
    warn_of_passed_over(&s, &resolution.wheels);
    DL_TRY(wheels_adopt(&s, &resolution, err));
    return adopt_sources(&s, err);
}

const dl_chooser dl_wheel_chooser = {
    .stages = {[PLAN_RESOLVED] = plan_wheels},
    .finds_digests = true,
};
