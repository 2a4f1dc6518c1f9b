/* Reconciles conda packages with wheels. A project that conda provides is not fetched again as a
 * wheel, and a wheel that is required replaces the conda package, as it would with pip. */
#include "choose.h"

static bool needs_python(dl_arena *arena, const dl_conda_record *record)
{
    DL_EACH (text, &record->depends) {
        const char *name = dl_conda_spec_name(arena, *text);
        if (dl_eq(name, "python") || dl_eq(name, "python_abi")) {
            return true;
        }
    }
    return dl_eq(record->noarch, "python");
}

/* Whether the rehearsal has asked for the project's wheel, having found that the conda package of
 * that name does not contain the project. */
static bool is_known_to_lack(const planner *p, const char *project)
{
    DL_EACH (want, &p->request.supplies) {
        if (dl_eq(want->requirement.name, project)) {
            return true;
        }
    }
    return false;
}

dl_strs projects_of(const planner *p, const dl_conda_record *record)
{
    DL_SCRATCH(scratch);
    dl_rules rules =
        dl_catalog_rules(scratch, p->catalog, "conda-supplies", record->name, NULL, p->platform);
    dl_strs names = {0}, projects = {0};
    if (rules.len > 0 && rules.items[rules.len - 1]->value) {
        names = dl_fields(scratch, rules.items[rules.len - 1]->value, " ");
    } else if (rules.len == 0 && needs_python(scratch, record)) {
        names = DL_STRS(scratch, record->name);
    }
    DL_EACH (name, &names) {
        const char *project = dl_pep_name(p->arena, *name);
        if (dl_pep_name_valid(*name) && !is_known_to_lack(p, project)) {
            DL_PUSH(p->arena, &projects, project);
        }
    }
    return projects;
}

static bool pip_asks_for_another(const planner *p, const char *project, const dl_version *version)
{
    DL_EACH (want, &p->request.requirements) {
        bool names_a_file = want->requirement.url || want->source.form != DL_NO_SOURCE;
        if (dl_eq(want->requirement.name, project) &&
            (names_a_file || !dl_specifier_matches(&want->requirement.specifier, version))) {
            return true;
        }
    }
    return false;
}

/* Pins a project that the user asked conda for to conda's version, unless the pip requirements ask
 * for another. A framework is pinned too, or a wheel that wants a newer one would bring a second
 * CUDA. */
static void hold_for_conda(planner *p, const dl_artifact *supplier, const dl_provided *provided)
{
    bool is_framework =
        dl_catalog_rules(p->arena, p->catalog, "conda-gpu", supplier->name, NULL, NULL).len;
    bool is_asked = dl_request_conda_want(&p->request, supplier->name) ||
                    dl_request_conda_want(&p->request, provided->name);
    if ((!is_asked && !is_framework) ||
        pip_asks_for_another(p, provided->name, &provided->version)) {
        return;
    }
    dl_want want = {.origin = dl_format(p->arena, "the conda package %s", supplier->name)};
    dl_error ignored;
    const char *pin = dl_format(p->arena, "%s==%s", provided->name, provided->version.text);
    if (dl_requirement_parse(p->arena, pin, &want.requirement, &ignored) == DL_OK) {
        DL_PUSH(p->arena, &p->request.constraints, want);
        /* `exclusions` are not stored in the lock. */
        DL_PUSH(p->arena, &p->request.exclusions, want);
    }
}

void offer_to_wheels(planner *p)
{
    DL_EACH (artifact, &p->lock->artifacts) {
        for (size_t i = 0; artifact->conda && i < artifact->conda->projects.len; i++) {
            dl_provided *provided = DL_NEW(p->arena, dl_provided);
            provided->name = artifact->conda->projects.items[i];
            if (dl_version_parse(p->arena, artifact->version, &provided->version) &&
                !dl_map_get(&p->provided, provided->name)) {
                dl_map_put(p->arena, &p->provided, provided->name, provided);
                hold_for_conda(p, artifact, provided);
            }
        }
    }
}

static const dl_artifact *wheel_in_place_of(const planner *p, const dl_artifact *artifact)
{
    for (size_t i = 0; artifact->conda && i < artifact->conda->projects.len; i++) {
        const dl_artifact *wheel = dl_lock_package(p->lock, artifact->conda->projects.items[i]);
        if (wheel) {
            return wheel;
        }
    }
    return NULL;
}

/* Checks that the remaining conda packages accept the version of the wheel that replaces
 * `leaving`. */
static dl_status check_dependents(planner *p, const dl_artifact *leaving, const dl_artifact *wheel,
                                  dl_error *err)
{
    const char *version = dl_strndup(p->arena, wheel->version, strcspn(wheel->version, "+"));
    DL_EACH (other, &p->lock->artifacts) {
        if (!other->conda || !dl_strs_has(&other->needs, leaving->name) ||
            wheel_in_place_of(p, other)) {
            continue;
        }
        const dl_conda_want *listed = dl_request_conda_want(&p->request, other->name);
        DL_EACH (text, &other->conda->record.depends) {
            dl_conda_spec spec;
            if ((listed && listed->locked) || dl_conda_spec_parse(p->arena, *text, &spec, err) ||
                !dl_eq(spec.name, leaving->name) || dl_conda_spec_admits_version(&spec, version)) {
                continue;
            }
            fit result = {.refusal = dl_format(
                              p->arena,
                              "would take the place of conda's %s %s, and conda's %s "
                              "%s needs %s",
                              leaving->name, leaving->version, other->name, other->version, *text)};
            const char *subject =
                dl_format(p->arena, "the wheel %s %s", wheel->name, wheel->version);
            if (plan_accept(p, subject, &result, err) != DL_OK) {
                return dl_hint(err,
                               "ask conda for a version of %s that the wheels accept, or ask pip "
                               "for %s too; --force locks it anyway",
                               leaving->name, other->name);
            }
        }
    }
    return DL_OK;
}

dl_status give_way_to_wheels(planner *p, dl_error *err)
{
    dl_artifacts staying = {0};
    /* First solve again, preferring the wheels' versions: conda may have those too, with dependents
     * that were built for them. */
    bool is_first_round = p->conda_preferences.len == 0;
    DL_EACH (artifact, &p->lock->artifacts) {
        const dl_artifact *wheel = wheel_in_place_of(p, artifact);
        if (is_first_round && wheel && !strchr(wheel->version, '+') && !wheel->built_from &&
            !dl_request_conda_want(&p->request, artifact->name)) {
            DL_PUSH(p->arena, &p->conda_preferences,
                    dl_format(p->arena, "%s==%s", artifact->name, wheel->version));
            p->starts_over = true;
        }
    }
    if (p->starts_over) {
        return DL_OK;
    }
    DL_EACH (artifact, &p->lock->artifacts) {
        const dl_artifact *wheel = wheel_in_place_of(p, artifact);
        if (!wheel) {
            DL_PUSH(p->arena, &staying, *artifact);
            continue;
        }
        DL_TRY(check_dependents(p, artifact, wheel, err));
        plan_note(p, "the wheel %s %s takes the place of conda's %s", wheel->name, wheel->version,
                  artifact->name);
    }
    p->lock->artifacts = staying;
    return DL_OK;
}
