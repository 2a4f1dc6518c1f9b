/* [tool.uv] in pyproject.toml: where each dependency comes from, and the rules on its version. */
#include "pyproject.h"

static const dl_toml *workspace_of(const walk *w, const project *p)
{
    return p->in_workspace ? w->workspace.root : NULL;
}

/* uv's sources */

const dl_toml *choose_uv_source(walk *w, const section *in, const char *name)
{
    project_reader *r = w->r;
    const dl_toml *sources =
        project_member(project_table(r, in->project->root, "tool.uv.sources"), name);
    if (!sources) {
        const dl_toml *workspace = workspace_of(w, in->project);
        sources = project_member(project_table(r, workspace, "tool.uv.sources"), name);
    }
    bool is_list = sources && sources->type == DL_TOML_ARRAY;
    for (const dl_toml *source = is_list ? sources->first : sources; source;
         source = is_list ? source->next : NULL) {
        const char *extra = project_name(r, dl_toml_get(source, "extra"));
        const char *group = project_name(r, dl_toml_get(source, "group"));
        if (project_expect(r, source, DL_TOML_TABLE) && (!extra || dl_eq(extra, in->extra)) &&
            (!group || dl_eq(group, in->group)) &&
            project_marker_holds(r, dl_toml_get(source, "marker"), &r->asked->selection)) {
            return source;
        }
    }
    return NULL;
}

static const char *member_folder(walk *w, const dl_toml *source, const char *name)
{
    DL_EACH (root, &w->workspace.members) {
        if (dl_eq(pyproject_open(w, *root)->name, name)) {
            return project_path(w->r, *root, ".");
        }
    }
    project_fault(w->r, source, "add its folder to `members` in [tool.uv.workspace]",
                  "%s is not a member of the workspace", name);
    return NULL;
}

bool apply_uv_source(walk *w, const project *p, const dl_toml *source, dl_want *want)
{
    project_reader *r = w->r;
    const dl_requirement asked = want->requirement;
    if (dl_toml_get(source, "index")) {
        want->index = indexes_named(r, p->root, workspace_of(w, p), dl_toml_get(source, "index"));
        return true;
    }
    bool is_member = project_flag(r, source, "workspace", false);
    project_location from = {
        .path = is_member ? member_folder(w, source, asked.name) : project_text(r, source, "path"),
        .url = project_text(r, source, "url"),
        .git = project_text(r, source, "git"),
        .ref = project_git_ref(r, source),
        .subdirectory = project_text(r, source, "subdirectory"),
        .editable = project_flag(r, source, "editable", is_member),
    };
    if (is_member && !from.path) {
        return false;
    }
    if ((from.path != NULL) + (from.url != NULL) + (from.git != NULL) != 1) {
        project_fault(r, source, "", "a source needs one of index, git, url, path and workspace");
        return false;
    }
    return project_want_from(r, source, asked.name, &asked.extras, &from, want);
}

void add_sources_as_constraints(walk *w, project *p)
{
    DL_TOML_EACH (entry, project_table(w->r, p->root, "tool.uv.sources")) {
        const char *name = dl_pep_name(w->r->arena, entry->key);
        const dl_toml *source = choose_uv_source(w, &(section){.project = p}, name);
        DL_EACH (extra, &w->r->asked->selection.extras) {
            if (!source) {
                source = choose_uv_source(w, &(section){.project = p, .extra = *extra}, name);
            }
        }
        dl_want want;
        if (source && project_want_versions(w->r, source, name, NULL, "", &want) &&
            apply_uv_source(w, p, source, &want)) {
            project_push(w->r, source, &w->declared.constraints, &want);
        }
    }
}

void bind_build_requirements(walk *w, project *p)
{
    project_reader *r = w->r;
    DL_TOML_EACH (item, project_array(r, p->root, "build-system.requires")) {
        dl_requirement parsed;
        dl_error ignored; /* the build reports a bad requirement */
        if (!item->text || dl_requirement_parse(r->arena, item->text, &parsed, &ignored) != DL_OK) {
            continue;
        }
        const dl_toml *source = choose_uv_source(w, &(section){.project = p}, parsed.name);
        dl_want want;
        if (dl_toml_get(source, "index") &&
            project_want_versions(r, source, parsed.name, NULL, "", &want) &&
            apply_uv_source(w, p, source, &want)) {
            project_push(r, source, &r->for_builds, &want);
        }
    }
}

/* uv's constraints and overrides */

/* Whether a rule applies to one package's dependencies only, as newer versions of uv allow. Warns
 * that dlenv ignores it. */
static bool is_scoped(project_reader *r, const dl_toml *item)
{
    if (item->type == DL_TOML_TABLE) {
        dl_warn(r->events, "%s: a rule for one package's dependencies has no effect in dlenv",
                project_origin(r, item));
    }
    return item->type == DL_TOML_TABLE;
}

static bool add_constraint(walk *w, project *p, const dl_toml *item, bool overrides)
{
    const section in = {.project = p};
    dl_want want;
    if (!pyproject_requirement(w, &in, item, &want)) {
        return false;
    }
    const dl_toml *source = choose_uv_source(w, &in, want.requirement.name);
    if (overrides && source && !apply_uv_source(w, p, source, &want)) {
        return false;
    }
    want.overrides = overrides;
    project_push(w->r, item, &w->declared.constraints, &want);
    return true;
}

void add_uv_rules(walk *w, project *p)
{
    project_reader *r = w->r;
    const dl_toml *settings = project_table(r, p->root, "tool.uv");
    DL_TOML_EACH (item, project_array(r, settings, "constraint-dependencies")) {
        add_constraint(w, p, item, false);
    }
    dl_map overridden = {0}, left_out = {0};
    dl_strs names = {0};
    DL_TOML_EACH (item, project_array(r, settings, "override-dependencies")) {
        dl_requirement parsed;
        dl_error ignored; /* add_constraint reports it */
        if (is_scoped(r, item)) {
            continue;
        }
        bool applies = add_constraint(w, p, item, true);
        if (item->text && dl_requirement_parse(r->arena, item->text, &parsed, &ignored) == DL_OK) {
            DL_PUSH(r->arena, &names, parsed.name);
            if (applies) {
                dl_map_put(r->arena, &overridden, parsed.name, item);
            }
        }
    }
    DL_TOML_EACH (item, project_array(r, settings, "exclude-dependencies")) {
        const char *name = is_scoped(r, item) ? NULL : project_name(r, item);
        if (name) {
            dl_map_put(r->arena, &overridden, name, NULL);
            DL_PUSH(r->arena, &names, name);
        }
    }
    DL_EACH (name, &names) {
        if (!dl_map_get(&overridden, *name)) {
            dl_map_put(r->arena, &left_out, *name, p);
            DL_PUSH(r->arena, &w->declared.excluded, *name);
        }
    }
    dl_wants kept = {0};
    DL_EACH (want, &w->declared.requirements) {
        bool is_local = want->source.form == DL_FROM_FOLDER;
        if (!is_local && dl_map_get(&overridden, want->requirement.name)) {
            want_drop_versions(r->arena, want);
        }
        if (is_local || !dl_map_get(&left_out, want->requirement.name)) {
            DL_PUSH(r->arena, &kept, *want);
        }
    }
    w->declared.requirements = kept;
    r->request->prereleases |= dl_eq(project_text(r, settings, "prerelease"), "allow");
}
