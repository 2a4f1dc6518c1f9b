/* The sources that a request names, and what a lock must carry for those that are built later. */
#include "../rows.h"
#include "choose.h"

/* A limit is needed, since a source may name further sources. */
#define MOST_SOURCES 200

/* Sources that the request names */

static bool has_place_for(const dl_plan_request *request, const char *name)
{
    const dl_wants *lists[] = {&request->requirements, &request->constraints};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (want, lists[i]) {
            if (dl_eq(want->requirement.name, name) &&
                (want->requirement.url || want->source.form != DL_NO_SOURCE)) {
                return true;
            }
        }
    }
    return false;
}

static bool applies(const wheel_search *s, const dl_requirement *requirement, const dl_strs *extras)
{
    bool holds = dl_marker_holds(requirement->marker, &s->python, NULL);
    DL_EACH (extra, extras) {
        holds = holds || dl_marker_holds(requirement->marker, &s->python, *extra);
    }
    return holds;
}

/* The requested extras, plus those that they in turn require of the same project. */
static dl_strs extras_in_use(const wheel_search *s, const dl_want *want,
                             const dl_metadata *metadata)
{
    dl_arena *arena = s->p->arena;
    dl_strs extras =
        dl_strs_of(arena, want->requirement.extras.items, want->requirement.extras.len);
    for (size_t before = SIZE_MAX; before != extras.len;) {
        before = extras.len;
        DL_EACH (requirement, &metadata->requires) {
            if (!dl_eq(requirement->name, metadata->name) || !applies(s, requirement, &extras)) {
                continue;
            }
            DL_EACH (extra, &requirement->extras) {
                dl_strs_add(arena, &extras, *extra);
            }
        }
    }
    return extras;
}

/* Maps a file URL in the build's copy of a project back to the user's folder. A backend writes
 * dependencies on neighbouring folders as paths in the copy that it built. */
static const char *in_users_folder(const planner *p, const char *url, const char *folder)
{
    dl_arena *arena = p->arena;
    const char *trees = dl_path_join(arena, builder_work_folder(p, folder), "tree");
    const char *copy = dl_url_from_path(arena, dl_path_join(arena, trees, PACKED_TOP));
    url = dl_replace(arena, url, copy, dl_url_from_path(arena, folder));
    return dl_replace(arena, url, dl_url_from_path(arena, trees),
                      dl_url_from_path(arena, dl_path_parent(arena, folder)));
}

static dl_status follow_url(wheel_search *s, const dl_want *owner,
                            const dl_requirement *requirement, dl_error *err)
{
    planner *p = s->p;
    const char *url = requirement->url;
    const char *folder = NULL;
    if (owner->source.form == DL_FROM_FOLDER) {
        folder = owner->source.where;
    }
    dl_want next = {.origin = owner->requirement.name};
    if (owner->source.form == DL_FROM_LOCK) {
        const dl_artifact *locked = dl_lock_package(p->request.replaced, requirement->name);
        if (!locked || !locked->built_from) {
            return DL_OK; /* the resolver then asks the user to name its file */
        }
        next.requirement = (dl_requirement){.text = requirement->name, .name = requirement->name};
        next.source.form = DL_FROM_LOCK;
    } else {
        /* Only the user's own folder may bring this machine's files into a bundle, or
         * send its variables to a host. */
        bool is_plain = strstr(url, "://") && !strstr(url, "file:") && !strstr(url, "${");
        if (!is_plain && !folder) {
            return DL_OK;
        }
        const char *text = dl_format(p->arena, "%s @ %s", requirement->name,
                                     folder ? in_users_folder(p, url, folder) : url);
        if (dl_want_parse(p->arena, text, folder, &next, err) != DL_OK) {
            return dl_wrap(err, "a dependency of %s", owner->requirement.name);
        }
    }
    next.requirement.extras = requirement->extras;
    DL_PUSH(p->arena, &p->request.constraints, next);
    return DL_OK;
}

/* Follows a source's URL dependencies, since the user chose that source. A wheel's are not
 * followed. */
static dl_status follow_urls(wheel_search *s, dl_want owner, const dl_metadata *metadata,
                             dl_error *err)
{
    dl_strs extras = extras_in_use(s, &owner, metadata);
    DL_EACH (requirement, &metadata->requires) {
        if (requirement->url && applies(s, requirement, &extras) &&
            !has_place_for(&s->p->request, requirement->name) &&
            !dl_strs_has(&s->p->request.excluded, requirement->name)) {
            DL_TRY(follow_url(s, &owner, requirement, err));
        }
    }
    return DL_OK;
}

/* Builds one named source. If the build fails, adds to `failures` and sets `metadata` to NULL. */
static dl_status build_named(wheel_search *s, dl_want *want, dl_build_failures *failures,
                             const dl_metadata **metadata, dl_error *err)
{
    dl_arena *arena = s->p->arena;
    const dl_built *built = NULL;
    *metadata = NULL;
    DL_TRY(builder_order(&s->builder, &(dl_build_order){.want = want}, &built, err));
    if (built->failure) {
        dl_error *failure = DL_NEW(arena, dl_error);
        *failure = *built->failure;
        if (want->origin) {
            dl_error_prefix(failure, "%s", want->origin);
        }
        if (want->is_project) {
            dl_error_hint(failure, "%s%s--only-deps leaves the project itself out", failure->hint,
                          *failure->hint ? "; " : "");
        }
        DL_PUSH(arena, failures, failure);
        return DL_OK;
    }
    if (*want->requirement.name && !dl_eq(want->requirement.name, built->metadata.name)) {
        dl_error_set(err, DL_EUSAGE, "the source that is given for %s is that of %s",
                     want->requirement.name, built->metadata.name);
        return dl_hint(err, "ask for it as %s", built->metadata.name);
    }
    want->requirement.name = built->metadata.name;
    want->requirement.text = dl_requirement_brief(arena, &want->requirement);
    *metadata = &built->metadata;
    return DL_OK;
}

/* Copies the list without the sources for other systems: they are not built, so their names stay
 * unknown. */
static dl_wants without_foreign_sources(const wheel_search *s, const dl_wants *all, size_t *sources)
{
    dl_wants kept = {0};
    DL_EACH (want, all) {
        bool is_source = want->source.form != DL_NO_SOURCE;
        if (!is_source || dl_marker_holds(want->requirement.marker, &s->python, NULL)) {
            DL_PUSH(s->p->arena, &kept, *want);
        }
        *sources += is_source;
    }
    return kept;
}

static dl_status store_request_again(planner *p, dl_error *err)
{
    dl_target target = p->lock->target;
    dl_plan_request users = p->request; /* minus what a rehearsal has appended to the lists */
    users.requirements.len -= users.supplies.len;
    users.constraints.len -= users.exclusions.len;
    DL_TRY(dl_request_store(p->arena, &users, p->catalog, p->fetcher, p->index, p->lock, err));
    p->lock->target = target;
    return DL_OK;
}

static dl_status build_each(wheel_search *s, dl_wants *wants, bool follows,
                            dl_build_failures *failures, dl_error *err)
{
    for (size_t i = 0; i < wants->len; i++) {
        const dl_metadata *metadata = NULL;
        if (wants->items[i].source.form == DL_NO_SOURCE) {
            continue;
        }
        if (s->builder.answers.len > MOST_SOURCES) {
            return dl_fail(err, DL_EUSAGE, "the request leads to more than %d sources",
                           MOST_SOURCES);
        }
        DL_TRY(build_named(s, &wants->items[i], failures, &metadata, err));
        if (metadata && follows) {
            DL_TRY(follow_urls(s, wants->items[i], metadata, err));
        }
    }
    return DL_OK;
}

dl_status build_named_sources(wheel_search *s, dl_error *err)
{
    dl_plan_request *request = &s->p->request;
    dl_build_failures failures = {0};
    size_t sources = 0;
    dl_wants requirements = without_foreign_sources(s, &request->requirements, &sources);
    dl_wants constraints = without_foreign_sources(s, &request->constraints, &sources);
    if (sources == 0) {
        return DL_OK;
    }
    request->requirements = requirements;
    request->constraints = constraints;
    /* Build all the user's sources before following any URL, so that the user's own source of a
     * project overrides a dependency's. */
    DL_TRY(build_each(s, &request->requirements, false, &failures, err));
    DL_TRY(build_each(s, &request->constraints, false, &failures, err));
    DL_TRY(dl_report_failed_builds(&failures, err));
    DL_TRY(store_request_again(s->p, err));
    DL_TRY(build_each(s, &request->requirements, true, &failures, err));
    DL_TRY(build_each(s, &request->constraints, true, &failures, err));
    return dl_report_failed_builds(&failures, err);
}

/* Building at install */

static bool lock_meets(const wheel_search *s, const char *text)
{
    dl_requirement requirement;
    dl_version version;
    dl_error ignored; /* reported when the requirement is resolved */
    if (dl_requirement_parse_lax(s->p->arena, text, &requirement, &ignored) != DL_OK) {
        return false;
    }
    const dl_artifact *wheel = dl_lock_wheel(s->p->lock, requirement.name);
    if (!wheel && dl_map_get(&s->p->provided, requirement.name)) {
        wheel = dl_lock_conda_project(s->p->lock, requirement.name);
    }
    if (!dl_marker_holds(requirement.marker, &s->python, NULL) ||
        dl_strs_has(&s->family, requirement.name)) {
        return true;
    }
    return wheel && requirement.extras.len == 0 &&
           !dl_lock_find(s->p->lock, DL_KIND_SOURCE, wheel->name) &&
           dl_version_parse(s->p->arena, wheel->version, &version) &&
           dl_specifier_matches(&requirement.specifier, &version);
}

static const dl_artifact *with_file(const dl_lock *lock, const char *file)
{
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_eq_nocase(artifact->file, file)) {
            return artifact;
        }
    }
    return NULL;
}

static dl_strs earlier_build_wheels(const planner *p, const char *name)
{
    const dl_artifact *earlier = plan_pinned(p, DL_KIND_SOURCE, name);
    dl_strs pins = {0};
    for (size_t i = 0; earlier && i < earlier->install->wheels.len; i++) {
        const dl_artifact *wheel =
            with_file(p->request.previous, earlier->install->wheels.items[i]);
        if (wheel) {
            DL_PUSH(p->arena, &pins, dl_format(p->arena, "%s==%s", wheel->name, wheel->version));
        }
    }
    return pins;
}

static dl_status add_build_wheels(wheel_search *s, const char *name, dl_source_install *install,
                                  dl_error *err)
{
    planner *p = s->p;
    dl_strs wanted = dl_strs_of(p->arena, install->requires.items, install->requires.len);
    dl_rules implied =
        dl_catalog_rules(p->arena, p->catalog, "build-requires", s->lead, NULL, NULL);
    for (size_t i = 0; install->torch && i < implied.len; i++) {
        DL_PUSH(p->arena, &wanted, implied.items[i]->value);
    }
    dl_strs unmet = {0}, pins = earlier_build_wheels(p, name);
    DL_EACH (text, &wanted) {
        if (!lock_meets(s, *text)) {
            DL_PUSH(p->arena, &unmet, *text);
        }
    }
    /* A project that is resolved apart from the stack must meet all the build's requirements on it,
     * including those that the lock met. */
    dl_strs names = dl_requirement_names(p->arena, &unmet);
    DL_EACH (text, &wanted) {
        dl_strs own = dl_requirement_names(p->arena, &(dl_strs){text, 1, 1});
        if (own.len > 0 && dl_strs_has(&names, own.items[0])) {
            dl_strs_add(p->arena, &unmet, *text);
        }
    }
    dl_artifacts wheels;
    if (resolve_build_requirements(&s->builder, p->target, &unmet, &pins, &wheels, err) != DL_OK) {
        return dl_wrap(err, "what %s needs to be built on the target", name);
    }
    install->wheels = (dl_strs){0};
    DL_EACH (wheel, &wheels) {
        const dl_artifact *same = with_file(p->lock, wheel->file);
        if (dl_strs_has(&s->family, wheel->name) || (same && dl_is_wheel(same))) {
            continue;
        }
        DL_PUSH(p->arena, &install->wheels, wheel->file);
        if (!same) {
            wheel->kind = DL_KIND_BUILD_WHEEL;
            wheel->needs = (dl_strs){0};
            DL_PUSH(p->arena, &p->lock->artifacts, *wheel);
        }
    }
    return DL_OK;
}

/* Adds a toolkit to the request. torch's headers include those of cuBLAS and others; if its
 * dependencies provide them, as on Linux, the compiler alone is enough. */
static void ask_for_nvcc(planner *p)
{
    dl_plan_request *request = &p->request;
    bool has_headers = false;
    DL_EACH (artifact, &p->lock->artifacts) {
        has_headers = has_headers || dl_starts(artifact->name, "nvidia-cusparse");
    }
    if (request->cuda || request->toolkit || dl_lock_conda_has_nvcc(p->lock)) {
        return;
    }
    request->toolkit = "components";
    request->components = has_headers ? "compiler" : "all";
    if (!request->cudnn) {
        request->cudnn = "none";
    }
}

static dl_status check_tools(planner *p, const char *subject, const char *compiler, dl_error *err)
{
    const dl_target *target = &p->request.target;
    bool carries_python = dl_lock_python(p->lock) || dl_lock_conda(p->lock, "python");
    const char *python = carries_python ? NULL : p->target->python;
    if (dl_lock_conda_has_compiler(p->lock, compiler)) {
        plan_note(p, "%s is built at install, with conda's compiler", subject);
        return DL_OK;
    }
    const dl_release *release = NULL;
    if (dl_eq(compiler, "nvcc")) {
        release = dl_catalog_release(p->catalog, p->wheel_cuda);
    }
    const char *lacking =
        dl_lacking_build_tools(p->arena, &target->build_tools, target->os, compiler, python);
    fit result = {0};
    if (lacking && target->knows_build_tools) {
        result.refusal =
            dl_format(p->arena, "must be built on the target, which lacks %s", lacking);
    } else if (release && release->max_gcc && target->gcc &&
               dl_major(target->gcc) > dl_major(release->max_gcc)) {
        result.refusal = dl_format(p->arena,
                                   "must be built on the target, whose gcc %s is too new for CUDA "
                                   "%s, which takes up to gcc %s",
                                   target->gcc, release->cuda, release->max_gcc);
    }
    if (plan_accept(p, subject, &result, err) != DL_OK) {
        return dl_hint(err, "mend that and probe the target again, or give a wheel of it with "
                            "--find-links; --force locks it anyway");
    }
    plan_note(p, "%s is built at install, which needs %s on the target", subject,
              dl_lacking_build_tools(p->arena, &(dl_strs){0}, target->os, compiler, python));
    return DL_OK;
}

static dl_status plan_build(wheel_search *s, size_t index, dl_error *err)
{
    planner *p = s->p;
    dl_source_install *install = DL_NEW(p->arena, dl_source_install);
    dl_artifact source = p->lock->artifacts.items[index];
    const char *subject = dl_format(p->arena, "%s %s", source.name, source.version);
    *install = *source.install;
    p->lock->artifacts.items[index].install = install;
    if (dl_eq(install->compiler, "nvcc") && !p->wheel_cuda) {
        install->compiler = "c++";
        install->kernels = false;
    }
    if (dl_eq(install->compiler, "nvcc")) {
        ask_for_nvcc(p);
    }
    if (install->compiler) {
        DL_TRY(check_tools(p, subject, install->compiler, err));
    } else {
        plan_note(p, "%s is built at install", subject);
    }
    dl_rules advice = dl_catalog_rules(p->arena, p->catalog, "downloads", source.name, NULL, NULL);
    DL_EACH (rule, &advice) {
        plan_note(p, "%s %s", source.name, (*rule)->reason);
    }
    return add_build_wheels(s, source.name, install, err);
}

dl_status adopt_sources(wheel_search *s, dl_error *err)
{
    planner *p = s->p;
    dl_strs built = {0};
    size_t count = p->lock->artifacts.len; /* the loops append to the list */
    for (size_t i = 0; i < count; i++) {
        const dl_artifact *each = &p->lock->artifacts.items[i];
        if (dl_is_wheel(each) && each->built_from) {
            const dl_artifact *source = dl_map_get(&s->builder.companions, each->sha256);
            DL_PUSH(p->arena, &built, each->name);
            if (source) {
                DL_PUSH(p->arena, &p->lock->artifacts, *source);
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (dl_is_built_at_install(&p->lock->artifacts.items[i])) {
            DL_TRY(plan_build(s, i, err));
        }
    }
    DL_EACH (each, &p->lock->artifacts) {
        if (each->install && each->install->editable) {
            plan_note(p, "%s is installed editable, from src/%s in the prefix", each->name,
                      each->name);
        }
    }
    if (built.len > 0) {
        plan_note(p, "built from source, and not to be had from any index: %s",
                  dl_join(p->arena, &built, ", "));
    }
    return DL_OK;
}

/* Checks that sources which need nvcc will have it. Runs after the toolkit is chosen. */
static dl_status check_nvcc(planner *p, dl_error *err)
{
    const dl_lock *lock = p->lock;
    bool has_nvcc = dl_lock_has_component(lock, "cuda_nvcc") || dl_lock_conda_has_nvcc(lock);
    DL_EACH (source, &lock->artifacts) {
        if (!source->install || !dl_eq(source->install->compiler, "nvcc") || has_nvcc) {
            continue;
        }
        if (!dl_eq(p->request.toolkit, "none")) {
            dl_error_set(err, DL_EUSAGE, "%s is built at install, and the components lack nvcc",
                         source->name);
            return dl_hint(err, "add `compiler` to --components");
        }
        plan_note(p, "%s needs the target's own CUDA %" PRIu64 " toolkit, since none is carried",
                  source->name, dl_major(p->wheel_cuda));
    }
    return DL_OK;
}

/* dl_wheel_chooser adds the artifacts of these two kinds. */
const dl_chooser dl_source_chooser = {.stages = {[PLAN_FOLLOWING] = check_nvcc},
                                      .finds_digests = true};
const dl_chooser dl_build_wheel_chooser = {.finds_digests = true};
