/* Suggests the smallest change that would make a refused request work, according to the catalog. */
#include "choose.h"

#define MOST_LINES 12

/* Flags for the conditions that a search of the catalog may relax. */
enum { ANY_TAG = 1, ANY_VERSION = 2, ANY_PYTHON = 4, ANY_DRIVER = 8, ANY_FIT = 16 };

static const char *full_version(dl_arena *arena, const dl_build *build)
{
    if (build->tag) {
        return dl_format(arena, "%s+%s", build->version, build->tag);
    }
    return build->version;
}

/* The build's `python` is a range, such as "3.9-3.12". */
static bool has_python(dl_arena *arena, const dl_build *build, const char *python)
{
    dl_strs ends = dl_fields(arena, dl_or(build->python, ""), "-");
    const char *line = dl_major_minor(arena, python);
    return ends.len == 0 || (dl_compare_dotted(line, ends.items[0]) >= 0 &&
                             dl_compare_dotted(line, ends.items[ends.len - 1]) <= 0);
}

static bool has_version(const wheel_search *s, const dl_build *build, unsigned freedom)
{
    dl_arena *arena = s->p->arena;
    const dl_version *pin = pin_of(s, build->project);
    dl_version version;
    if (dl_eq(build->version, "*")) {
        return true;
    }
    if (pin) {
        return dl_dotted_starts(pin->text, build->version) &&
               ((freedom & ANY_TAG) || !pin->local || dl_eq(pin->local, build->tag));
    }
    return dl_version_parse(arena, full_version(arena, build), &version) &&
           request_admits(s, build->project, &version);
}

static bool qualifies(const wheel_search *s, const char *project, const dl_build *build,
                      unsigned freedom)
{
    const planner *p = s->p;
    const char *cuda = p->request.cuda;
    if (!dl_eq(build->project, project) ||
        (build->os && !dl_eq(build->os, dl_os_name(p->target->os)))) {
        return false;
    }
    bool tag_fits = dl_eq(project, s->lead) ? cuda_allows(s, build->cuda)
                                            : !cuda || dl_major(cuda) == dl_major(build->cuda);
    dl_target target = *p->target;
    if (freedom & ANY_DRIVER) {
        target.driver = NULL;
    }
    if (!(tag_fits || (freedom & ANY_TAG)) ||
        !((freedom & ANY_VERSION) || has_version(s, build, freedom)) ||
        !((freedom & ANY_PYTHON) || has_python(p->arena, build, target.python))) {
        return false;
    }
    fit result = assess_build(s, &target, build);
    return (freedom & ANY_FIT) || (!result.refusal && !result.doubt);
}

/* Finds a qualifying build: the nearest version from the user's pin on, else the newest. Within one
 * version, takes the newest CUDA that the driver fully supports, else the oldest. */
static const dl_build *find(const wheel_search *s, const char *project, unsigned freedom)
{
    const dl_target *target = s->p->target;
    const dl_version *pin = pin_of(s, project);
    const dl_build *best = NULL;
    DL_EACH (build, &s->p->catalog->builds) {
        if (!qualifies(s, project, build, freedom)) {
            continue;
        }
        bool better = !best || (dl_eq(best->version, build->version)
                                    ? target->driver && !assess_build(s, target, build).notes.len
                                    : !pin || dl_compare_dotted(best->version, pin->text) < 0);
        if (better) {
            best = build;
        }
    }
    return best;
}

/* The oldest driver that would run a build which the request admits; NULL unless it is newer than
 * the target's. */
static const char *least_driver(const wheel_search *s, const char *project, unsigned freedom)
{
    const char *least = NULL;
    DL_EACH (build, &s->p->catalog->builds) {
        const char *driver = NULL;
        if (qualifies(s, project, build, freedom | ANY_DRIVER)) {
            driver = assess_build(s, s->p->target, build).min_driver;
        }
        if (driver && (!least || dl_compare_dotted(driver, least) < 0)) {
            least = driver;
        }
    }
    const char *has = s->p->target->driver;
    if (least && has && dl_compare_dotted(has, least) < 0) {
        return least;
    }
    return NULL;
}

static const char *describe_change(const wheel_search *s, const dl_build *build, unsigned freedom)
{
    dl_arena *arena = s->p->arena;
    dl_buf text = {.arena = arena};
    dl_buf_printf(&text, "use %s%s%s==%s%s%s", dl_or(build->tag, ""), build->tag ? " (" : "",
                  build->project, full_version(arena, build), build->tag ? ")" : ".*",
                  s->p->request.cuda && !dl_dotted_starts(s->p->request.cuda, build->cuda)
                      ? dl_format(arena, " with --cuda %s", build->cuda)
                      : "");
    if ((freedom & ANY_PYTHON) && !has_python(arena, build, s->p->target->python)) {
        dl_buf_printf(&text, " on Python %s", dl_replace(arena, build->python, "-", " to "));
    }
    return dl_buf_str(&text);
}

/* If `project` is a framework's plugin, advises a plugin of that framework that would run; or
 * NULL. */
static const char *other_plugin(const wheel_search *s, const char *project)
{
    const planner *p = s->p;
    dl_rules rules = dl_catalog_rules(p->arena, p->catalog, "plugin", NULL, NULL, p->platform);
    const char *framework = NULL;
    DL_EACH (rule, &rules) {
        bool is_its = dl_eq(dl_fields(p->arena, (*rule)->value, " ").items[1], project);
        if (is_its) {
            framework = (*rule)->project;
        }
    }
    DL_EACH (rule, &rules) {
        dl_strs words = dl_fields(p->arena, (*rule)->value, " ");
        if (dl_eq((*rule)->project, framework) && find(s, words.items[1], 0)) {
            return dl_format(p->arena, "use %s[%s]", framework, words.items[0]);
        }
    }
    return NULL;
}

/* Returns the advice; NULL if the catalog shows no problem, or no solution. */
static const char *smallest_change(const wheel_search *s, const char *project)
{
    static const unsigned changes[] = {ANY_TAG, ANY_PYTHON, ANY_VERSION, ANY_TAG | ANY_VERSION,
                                       ANY_TAG | ANY_VERSION | ANY_PYTHON};
    dl_arena *arena = s->p->arena;
    const dl_build *fitting = find(s, project, 0);
    if (fitting) {
        if (fitting->tag && s->met_refusal && !s->met_label) {
            return dl_format(arena,
                             "%s %s would run, but no index listed it: check the pytorch source "
                             "(`dlenv mirror test`)",
                             project, full_version(arena, fitting));
        }
        return NULL;
    }
    const char *driver = least_driver(s, project, 0), *other = other_plugin(s, project);
    for (size_t i = 0; i < DL_COUNT(changes) && !other; i++) {
        const dl_build *build = find(s, project, changes[i]);
        other = build ? describe_change(s, build, changes[i]) : NULL;
    }
    const char *for_another = least_driver(s, project, ANY_TAG | ANY_VERSION);
    if (!driver && !other && for_another) {
        return dl_format(arena,
                         "update the driver to %s or later, and take a build for this GPU "
                         "(`dlenv show %s`)",
                         for_another, project);
    }
    if (!driver) {
        return other;
    }
    if (!other) {
        return dl_format(arena, "update the driver to %s or later", driver);
    }
    return dl_format(arena, "update the driver to %s or later; with this one, %s", driver, other);
}

dl_status refuse_early(wheel_search *s, dl_error *err)
{
    const planner *p = s->p;
    const dl_want *want = s->lead ? want_of(s, s->lead) : NULL;
    if (!want || want->requirement.url || dl_eq(s->named, "cpu") || p->request.find_links.len ||
        !dl_eq(p->target->arch, "x86_64")) {
        return DL_OK;
    }
    /* Without a pin or a tag, a version that the catalog lacks might run. */
    const dl_version *pin = dl_specifier_pin(&want->requirement.specifier);
    if (!pin && !s->named && !p->request.cuda) {
        return DL_OK;
    }
    dl_strs lines = {0};
    DL_EACH (build, &p->catalog->builds) {
        if (qualifies(s, s->lead, build, ANY_PYTHON | ANY_FIT)) {
            const char *refusal = assess_build(s, p->target, build).refusal;
            if (!refusal) {
                return DL_OK;
            }
            DL_PUSH(
                p->arena, &lines,
                dl_format(p->arena, "%s %s %s", s->lead, full_version(p->arena, build), refusal));
        }
    }
    if (lines.len == 0) {
        return DL_OK;
    }
    size_t shown = DL_MIN(lines.len, MOST_LINES);
    dl_strs newest = {.items = lines.items + lines.len - shown, .len = shown};
    dl_error_set(err, DL_ENOFIT, "no build of %s runs on the target:\n  %s", want->requirement.text,
                 dl_join(p->arena, &newest, "\n  "));
    s->met_refusal = true;
    return advise_wheels(s, err);
}

/* The projects that the lines of the resolver's report are about. */
static dl_strs blamed_projects(dl_arena *arena, const dl_error *err)
{
    dl_strs lines = dl_lines(arena, err->message), names = {0};
    DL_EACH (line, &lines) {
        dl_strs words = dl_fields(arena, *line, " [");
        if (dl_starts(*line, "  ") && words.len) {
            dl_strs_add(arena, &names, words.items[0]);
        }
    }
    return names;
}

dl_status advise_wheels(wheel_search *s, dl_error *err)
{
    const planner *p = s->p;
    dl_strs projects = blamed_projects(p->arena, err), advice = {0};
    DL_EACH (project, &projects) {
        const char *change = p->request.cpu ? NULL : smallest_change(s, *project);
        if (change) {
            dl_strs_add(p->arena, &advice, change);
        }
        static const char *const actions[] = {"downloads", "stub"};
        for (size_t i = 0; i < DL_COUNT(actions); i++) {
            dl_rules rules =
                dl_catalog_rules(p->arena, p->catalog, actions[i], *project, NULL, NULL);
            if (rules.len && strstr(err->message, "only a source archive") &&
                !strchr(rules.items[0]->project, '*')) {
                dl_strs_add(p->arena, &advice,
                            dl_format(p->arena, "%s %s", *project, rules.items[0]->reason));
            }
        }
    }
    if (strstr(err->message, "--glibc")) {
        DL_PUSH(p->arena, &advice,
                "give --glibc what `getconf GNU_LIBC_VERSION` says on the target");
    }
    if (strstr(err->message, "all three numbers")) {
        DL_PUSH(p->arena, &advice, "give --python what `python -V` says on the target");
    }
    bool refused = strstr(err->message, "cannot use the GPU") != NULL;
    if (strstr(err->message, "needs driver") && !advice.len) {
        DL_PUSH(p->arena, &advice, "update the driver, or take a build for an older CUDA");
    }
    if (!advice.len && err->hint[0] && !refused) {
        DL_PUSH(p->arena, &advice, dl_strdup(p->arena, err->hint));
    }
    if (refused) {
        DL_PUSH(p->arena, &advice, "--cpu takes the CPU build");
    }
    if (s->met_refusal && !p->request.force) {
        DL_PUSH(p->arena, &advice, "--force overrides the catalog's refusals");
    }
    return dl_hint(err, "%s", dl_join(p->arena, &advice, "; "));
}
