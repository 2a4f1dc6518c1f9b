/* pyproject.toml: PEP 621's dependencies, PEP 735's groups, and Poetry's lists of both. */
#include "pyproject.h"

#define MAX_NESTING 64

static void add_project(walk *w, project *p, const dl_strs *extras);

static bool is_dynamic(const dl_toml *root, const char *field)
{
    DL_TOML_EACH (item, dl_toml_find(root, "project.dynamic")) {
        if (dl_eq(item->text, field)) {
            return true;
        }
    }
    return false;
}

bool pyproject_has_dependencies(const dl_toml *root)
{
    return dl_toml_first(dl_toml_find(root, "project.dependencies")) ||
           dl_toml_find(root, "tool.poetry.dependencies") ||
           dl_toml_find(root, "tool.uv.workspace") || is_dynamic(root, "dependencies");
}

static bool has_file(walk *w, const project *p, const char *name)
{
    return dl_is_file(project_path(w->r, p->root, name));
}

/* Whether only the build backend can tell this field of [project]. */
static bool needs_build(walk *w, const project *p, const char *field)
{
    if (dl_toml_find(p->root, "tool.poetry.dependencies")) {
        return false;
    }
    if (dl_toml_get(p->root, "project")) {
        return is_dynamic(p->root, field);
    }
    return has_file(w, p, "setup.py") || dl_toml_find(p->root, "tool.flit.metadata") ||
           (dl_toml_get(p->root, "build-system") && has_file(w, p, "setup.cfg"));
}

static bool says_it_is_package(walk *w, const project *p, bool otherwise)
{
    return project_flag(w->r, p->root, "tool.uv.package", otherwise) &&
           project_flag(w->r, p->root, "tool.poetry.package-mode", true) &&
           project_flag(w->r, p->root, "tool.pdm.distribution", true);
}

static bool is_package(walk *w, const project *p)
{
    bool has_backend = dl_toml_get(p->root, "build-system") || has_file(w, p, "setup.py");
    return says_it_is_package(w, p, (p->name && has_backend) || needs_build(w, p, "dependencies"));
}

project *pyproject_open(walk *w, const dl_toml *root)
{
    project_reader *r = w->r;
    const char *folder = project_path(r, root, ".");
    project *p = dl_map_get(&w->projects, folder);
    if (!p) {
        const dl_toml *name = dl_toml_find(root, "project.name");
        p = DL_NEW(r->arena, project);
        p->root = root;
        /* An application may have a name that is invalid for a package; p->name is then NULL. */
        if (!name) {
            name = dl_toml_find(root, "tool.poetry.name");
        }
        if (name && name->type == DL_TOML_STRING && dl_pep_name_valid(name->text)) {
            p->name = dl_pep_name(r->arena, name->text);
        }
        dl_map_put(r->arena, &w->projects, folder, p);
    }
    return p;
}

/* The project in the folder that a want names, if it has a pyproject.toml. */
static project *project_of(walk *w, const dl_want *want)
{
    const dl_want_source *source = &want->source;
    if (source->form != DL_FROM_FOLDER || source->subdirectory) {
        return NULL;
    }
    project *known = dl_map_get(&w->projects, source->where);
    const char *path = dl_path_join(w->r->arena, source->where, "pyproject.toml");
    if (known || !dl_is_file(path)) {
        return known;
    }
    const dl_toml *root = project_load(w->r, path);
    if (!root) {
        return NULL;
    }
    return pyproject_open(w, root);
}

static void add_itself(walk *w, const project *p, const dl_strs *extras)
{
    project_reader *r = w->r;
    const char *folder = project_path(r, p->root, ".");
    project_location from = {.path = folder, .editable = true};
    dl_want want;
    if (!project_want_from(r, p->root, dl_or(p->name, "project"), extras, &from, &want)) {
        return;
    }
    if (!p->name) {
        want.requirement.name = "";
        want.requirement.text = dl_requirement_brief(r->arena, &want.requirement);
    }
    want.origin = p->root->file;
    want.is_project = !needs_build(w, p, "dependencies");
    project_push(r, p->root, &w->declared.requirements, &want);
}

/* Dependencies */

/* `source` is the want's entry in [tool.uv.sources], or NULL. */
static void add_want(walk *w, const dl_toml *at, const dl_want *want, const dl_toml *source)
{
    project *local = project_of(w, want);
    if (local) {
        /* Read its pyproject.toml: a build would list its dependencies, but not their sources. */
        add_project(w, local, &want->requirement.extras);
        bool is_member = project_flag(w->r, source, "workspace", false);
        bool by_itself = is_member ? is_package(w, local) : says_it_is_package(w, local, true);
        if (!project_flag(w->r, source, "package", by_itself)) {
            DL_PUSH(w->r->arena, &w->declared.excluded, want->requirement.name);
            return;
        }
    }
    project_push(w->r, at, &w->declared.requirements, want);
}

static void add_poetry_dependency(walk *w, const project *p, const dl_toml *dependency,
                                  bool optional_too)
{
    project_reader *r = w->r;
    toml_list entries = poetry_entries(r, dependency, &r->asked->selection);
    DL_EACH (entry, &entries) {
        dl_want want;
        if ((optional_too || !project_flag(r, *entry, "optional", false)) &&
            poetry_want(r, dependency->key, *entry, &want)) {
            want.index = indexes_named(r, p->root, NULL, dl_toml_get(*entry, "source"));
            add_want(w, *entry, &want, NULL);
        }
    }
}

static void add_poetry_table(walk *w, const project *p, const dl_toml *dependencies)
{
    DL_TOML_EACH (dependency, dependencies) {
        if (!dl_eq_nocase(dependency->key, "python")) {
            add_poetry_dependency(w, p, dependency, false);
        }
    }
}

bool pyproject_requirement(walk *w, const section *in, const dl_toml *item, dl_want *want)
{
    project_reader *r = w->r;
    if (!project_expect(r, item, DL_TOML_STRING)) {
        return false;
    }
    const char *text = item->text;
    if (strchr(text, '{')) { /* Hatch's and PDM's names for the project's folder */
        const char *folder = dl_url_from_path(r->arena, project_path(r, item, "."));
        text = dl_replace(r->arena, text, "{root:uri}", folder);
        text = dl_replace(r->arena, text, "file:///${PROJECT_ROOT}", folder);
    }
    dl_requirement parsed;
    dl_error err;
    if (dl_requirement_parse(r->arena, text, &parsed, &err) != DL_OK) {
        dl_error_hint(&err, "write it as `numpy>=1.24,<2` or `NAME @ URL`");
        project_record(r, item, &err);
        return false;
    }
    if (!dl_marker_holds(parsed.marker, &r->python, in->extra)) {
        return false;
    }
    if (!dl_marker_holds(parsed.marker, &r->python, NULL)) {
        /* The marker tests for the enclosing extra, which a request does not have, so drop it. */
        if (parsed.url) {
            text =
                dl_format(r->arena, "%s @ %s", dl_requirement_brief(r->arena, &parsed), parsed.url);
        } else {
            text = dl_requirement_brief(r->arena, &parsed);
        }
    }
    return project_want(r, item, text, want);
}

static void add_requirement(walk *w, const section *in, const dl_toml *item)
{
    project *p = in->project;
    dl_want want;
    if (!pyproject_requirement(w, in, item, &want)) {
        return;
    }
    const dl_requirement asked = want.requirement;
    if (dl_eq(asked.name, p->name)) {
        add_project(w, p, &asked.extras);
        if (asked.extras.len && needs_build(w, p, "optional-dependencies")) {
            add_itself(w, p, &asked.extras);
        }
        return;
    }
    const dl_toml *source = choose_uv_source(w, in, asked.name);
    if (source && !apply_uv_source(w, p, source, &want)) {
        return;
    }
    add_want(w, item, &want, source);
    /* When there is a [project], Poetry's table only says where a dependency comes from. */
    const dl_toml *details =
        project_member(dl_toml_find(p->root, "tool.poetry.dependencies"), asked.name);
    if (details && !want_is_located(&want)) {
        add_poetry_dependency(w, p, details, true);
    }
}

static bool enter(walk *w, const dl_toml *at)
{
    if (w->depth == MAX_NESTING) {
        project_fault(w->r, at, "", "extras, groups and projects nest more than %d deep",
                      MAX_NESTING);
        return false;
    }
    w->depth++;
    return true;
}

static void add_extra(walk *w, project *p, const char *extra)
{
    project_reader *r = w->r;
    const dl_toml *list =
        project_member(project_table(r, p->root, "project.optional-dependencies"), extra);
    DL_TOML_EACH (item, project_expect(r, list, DL_TOML_ARRAY)) {
        add_requirement(w, &(section){.project = p, .extra = extra}, item);
    }
    list = project_member(project_table(r, p->root, "tool.poetry.extras"), extra);
    DL_TOML_EACH (item, project_expect(r, list, DL_TOML_ARRAY)) {
        if (project_expect(r, item, DL_TOML_STRING)) {
            const char *name = dl_strndup(r->arena, item->text, strcspn(item->text, "[ "));
            const dl_toml *dependency = project_member(
                dl_toml_find(p->root, "tool.poetry.dependencies"), dl_pep_name(r->arena, name));
            add_poetry_dependency(w, p, dependency, true);
        }
    }
}

static void add_main(walk *w, project *p)
{
    project_reader *r = w->r;
    const dl_toml *listed = project_array(r, p->root, "project.dependencies");
    DL_TOML_EACH (item, listed) {
        add_requirement(w, &(section){.project = p}, item);
    }
    bind_build_requirements(w, p);
    if (!dl_toml_first(listed)) {
        add_poetry_table(w, p, project_table(r, p->root, "tool.poetry.dependencies"));
    }
    if (needs_build(w, p, "dependencies") || needs_build(w, p, "optional-dependencies")) {
        add_sources_as_constraints(w, p);
    }
}

static void add_project(walk *w, project *p, const dl_strs *extras)
{
    if (!enter(w, p->root)) {
        return;
    }
    if (!p->has_main) {
        p->has_main = true;
        add_main(w, p);
    }
    DL_EACH (extra, extras) {
        if (!dl_map_get(&p->extras, *extra)) {
            dl_map_put(w->r->arena, &p->extras, *extra, p);
            add_extra(w, p, *extra);
        }
    }
    w->depth--;
}

/* Groups */

/* The lists that older versions of uv and Poetry have for what is now the group `dev`. */
static const char *const dev_lists[] = {"tool.uv.dev-dependencies", "tool.poetry.dev-dependencies"};

static void add_group(walk *w, project *p, const char *group);

static void include_group(walk *w, project *p, const dl_toml *name)
{
    const char *group = project_name(w->r, name);
    if (!group) {
        return;
    }
    if (!dl_map_get(&w->r->offered_groups, group)) {
        project_fault(w->r, name, "", "there is no dependency group named %.80s", group);
    }
    add_group(w, p, group);
}

static void add_group(walk *w, project *p, const char *group)
{
    project_reader *r = w->r;
    const section in = {.project = p, .group = group};
    if (dl_map_get(&p->groups, group) || !enter(w, p->root)) {
        return;
    }
    dl_map_put(r->arena, &p->groups, group, p);
    const dl_toml *list = project_member(project_table(r, p->root, "dependency-groups"), group);
    DL_TOML_EACH (item, project_expect(r, list, DL_TOML_ARRAY)) {
        if (dl_toml_get(item, "include-group")) {
            include_group(w, p, dl_toml_get(item, "include-group"));
        } else {
            add_requirement(w, &in, item);
        }
    }
    const dl_toml *poetry = project_member(project_table(r, p->root, "tool.poetry.group"), group);
    add_poetry_table(w, p, project_table(r, poetry, "dependencies"));
    DL_TOML_EACH (item, project_array(r, poetry, "include-groups")) {
        include_group(w, p, item);
    }
    if (dl_eq(group, "dev")) {
        DL_TOML_EACH (item, project_array(r, p->root, "tool.uv.dev-dependencies")) {
            add_requirement(w, &in, item);
        }
        add_poetry_table(w, p, project_table(r, p->root, "tool.poetry.dev-dependencies"));
    }
    w->depth--;
}

/* The whole file */

static void offer_choices(walk *w, const project *p)
{
    project_reader *r = w->r;
    static const char *const extras[] = {"project.optional-dependencies", "tool.poetry.extras"};
    static const char *const groups[] = {"dependency-groups", "tool.poetry.group"};
    for (size_t i = 0; i < DL_COUNT(extras); i++) {
        DL_TOML_EACH (list, project_table(r, p->root, extras[i])) {
            project_offer_extra(r, list->key);
        }
        DL_TOML_EACH (list, project_table(r, p->root, groups[i])) {
            project_offer_group(r, list->key);
        }
        if (dl_toml_find(p->root, dev_lists[i])) {
            project_offer_group(r, "dev");
        }
    }
    r->offers_any_extra |= needs_build(w, p, "optional-dependencies");
}

/* Returns the --extra names that this project may have. The others may belong to another -r. */
static dl_strs chosen_extras(walk *w, const project *p)
{
    dl_strs chosen = {0};
    DL_EACH (extra, &w->r->asked->selection.extras) {
        if (project_member(dl_toml_find(p->root, "project.optional-dependencies"), *extra) ||
            project_member(dl_toml_find(p->root, "tool.poetry.extras"), *extra) ||
            needs_build(w, p, "optional-dependencies")) {
            DL_PUSH(w->r->arena, &chosen, *extra);
        }
    }
    return chosen;
}

static void add_named_project(walk *w, project *p)
{
    project_reader *r = w->r;
    const dl_toml *python = dl_toml_find(p->root, "tool.poetry.dependencies.python");
    if (!project_requires_python(r, p->root, "project.requires-python") ||
        !project_check_python(r, python, poetry_admits_python(r, python))) {
        return;
    }
    offer_choices(w, p);
    dl_strs extras = chosen_extras(w, p);
    if (is_package(w, p) && !r->asked->only_dependencies) {
        add_itself(w, p, &extras);
    } else if (needs_build(w, p, "dependencies") ||
               (extras.len && needs_build(w, p, "optional-dependencies"))) {
        project_fault(r, p->root, "leave out --only-deps, or name its requirements file with -r",
                      "only a build of the project can tell its dependencies");
    } else if (p->name) {
        /* Exclude the project, or a plugin that requires it would fetch a namesake from an
         * index. */
        DL_PUSH(r->arena, &w->declared.excluded, p->name);
    }
    add_project(w, p, &extras);
    DL_EACH (group, &r->asked->selection.groups) {
        add_group(w, p, *group);
    }
}

declaration pyproject_read(project_reader *r, const dl_toml *root)
{
    walk w = {.r = r, .workspace = uv_workspace_of(r, root)};
    project *named = pyproject_open(&w, root);
    DL_EACH (member, &w.workspace.members) {
        pyproject_open(&w, *member)->in_workspace = true;
    }
    project *top = w.workspace.root ? pyproject_open(&w, w.workspace.root) : named;
    indexes_add(r, root);
    if (top != named) {
        indexes_add(r, top->root);
    }
    add_named_project(&w, named);
    /* A workspace root that is not itself a project stands for all its members. */
    if (top == named && !dl_toml_get(root, "project")) {
        DL_EACH (member, &w.workspace.members) {
            if (*member != root) {
                add_named_project(&w, pyproject_open(&w, *member));
            }
        }
    }
    add_uv_rules(&w, top);
    return w.declared;
}
