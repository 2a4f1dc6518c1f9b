/* uv.lock: one dependency graph for all platforms. The target gets the packages that are reachable
 * from the project. */
#include "project.h"

/* Each pass follows one more level of extras that bring in conflicting extras. No real lock nests
 * them this deep. */
#define MAX_PASSES 16

typedef struct {
    project_reader *r;
    const dl_toml *root;
    locked_packages packages, roots;
    dl_map by_name; /* to locked_packages */
    /* Markers tell conflicting extras and groups apart by testing `extra` for a code. */
    dl_map conflict_codes;
    dl_selection active;
    toml_list queue; /* dependency lists to follow */
} graph;

static const char *code_of(graph *g, const char *kind, const char *project, const char *choice)
{
    const char *code = dl_format(g->r->arena, "%s-%zu-%s", kind, strlen(project), project);
    if (choice) {
        return dl_format(g->r->arena, "%s-%s", code, choice);
    }
    return code;
}

static const char *code_of_conflict(graph *g, const dl_toml *item)
{
    const char *project = project_name(g->r, dl_toml_get(item, "package"));
    const char *extra = project_name(g->r, dl_toml_get(item, "extra"));
    const char *group = project_name(g->r, dl_toml_get(item, "group"));
    if (!project) {
        return "";
    }
    if (extra) {
        return code_of(g, "extra", project, extra);
    }
    return code_of(g, group ? "group" : "project", project, group);
}

static void activate(graph *g, const char *kind, const char *project, const char *choice)
{
    const char *code = g->conflict_codes.len ? code_of(g, kind, project, choice) : NULL;
    if (code && dl_map_get(&g->conflict_codes, code)) {
        dl_strs_add(g->r->arena, &g->active.extras, code);
    }
}

static bool check_conflicts(graph *g)
{
    DL_TOML_EACH (set, dl_toml_get(g->root, "conflicts")) {
        dl_strs chosen = {0};
        DL_TOML_EACH (item, set) {
            if (dl_strs_has(&g->active.extras, code_of_conflict(g, item))) {
                const char *name = project_text(g->r, item, "extra");
                if (!name) {
                    name = project_text(g->r, item, "group");
                }
                DL_PUSH(g->r->arena, &chosen, name ? name : project_text(g->r, item, "package"));
            }
        }
        if (chosen.len > 1) {
            project_fault(g->r, set, "choose one of them", "%.80s and %.80s cannot be combined",
                          chosen.items[0], chosen.items[1]);
            return false;
        }
    }
    return true;
}

static void index_packages(graph *g)
{
    project_reader *r = g->r;
    g->packages = locked_list_packages(r, g->root, &g->by_name);
    DL_TOML_EACH (set, project_array(r, g->root, "conflicts")) {
        DL_TOML_EACH (item, project_expect(r, set, DL_TOML_ARRAY)) {
            const char *code = code_of_conflict(g, item);
            dl_map_put(r->arena, &g->conflict_codes, code, *code ? item : NULL);
        }
    }
}

/* Finds the roots: the project in the lock's own folder, else every member of the workspace. */
static void find_roots(graph *g)
{
    dl_strs members = project_names(g->r, g->root, "manifest.members");
    locked_packages all_members = {0};
    DL_EACH (each, &g->packages) {
        const dl_toml *source = dl_toml_first(dl_toml_get((*each)->entry, "source"));
        bool is_local = source && (dl_eq(source->key, "editable") || dl_eq(source->key, "virtual"));
        if (is_local && dl_eq(source->text, ".")) {
            DL_PUSH(g->r->arena, &g->roots, *each);
        } else if (is_local && dl_strs_has(&members, (*each)->name)) {
            DL_PUSH(g->r->arena, &all_members, *each);
        }
    }
    if (g->roots.len == 0) {
        g->roots = all_members;
    }
    DL_EACH (each, &g->roots) {
        (*each)->is_root = true;
    }
}

static void offer_choices(graph *g)
{
    project_reader *r = g->r;
    DL_EACH (each, &g->roots) {
        const dl_toml *entry = (*each)->entry;
        dl_strs extras = project_names(r, entry, "metadata.provides-extras");
        DL_EACH (extra, &extras) {
            project_offer_extra(r, *extra);
        }
        DL_TOML_EACH (list, project_table(r, entry, "optional-dependencies")) {
            project_offer_extra(r, list->key);
        }
        DL_TOML_EACH (list, project_table(r, entry, "dev-dependencies")) {
            project_offer_group(r, list->key);
        }
    }
    DL_TOML_EACH (list, project_table(r, g->root, "manifest.dependency-groups")) {
        project_offer_group(r, list->key);
    }
}

static bool is_same_source(const dl_toml *a, const dl_toml *b)
{
    DL_TOML_EACH (field, a) {
        const dl_toml *other = field->key ? dl_toml_get(b, field->key) : NULL;
        if (!other || !dl_eq(field->text, other->text)) {
            return false;
        }
    }
    return true;
}

/* Returns the package that an edge points to. An edge has a version and a source only if the lock
 * has several packages of that name. An edge from the manifest never has, so the packages' own
 * markers decide. */
static locked_package *target_of(graph *g, const dl_toml *edge, const char *name)
{
    project_reader *r = g->r;
    const locked_packages *namesakes = dl_map_get(&g->by_name, name);
    const char *version = project_text(r, edge, "version");
    const dl_toml *source = project_table(r, edge, "source");
    for (size_t i = 0; namesakes && i < namesakes->len; i++) {
        const dl_toml *entry = namesakes->items[i]->entry;
        bool matches = (!version || dl_eq(version, project_text(r, entry, "version"))) &&
                       is_same_source(source, dl_toml_get(entry, "source"));
        if (matches && (source || namesakes->len == 1 ||
                        project_any_marker_holds(r, dl_toml_get(entry, "resolution-markers")))) {
            return namesakes->items[i];
        }
    }
    project_fault(r, edge, "write the lock file again with `uv lock`",
                  "the lock file lacks the package %s", name);
    return NULL;
}

static void enqueue(graph *g, const dl_toml *dependencies)
{
    DL_PUSH(g->r->arena, &g->queue, project_expect(g->r, dependencies, DL_TOML_ARRAY));
}

static void reach(graph *g, locked_package *p, const dl_strs *extras)
{
    if (!p->reached) {
        p->reached = true;
        enqueue(g, dl_toml_get(p->entry, "dependencies"));
    }
    DL_EACH (extra, extras) {
        if (!dl_map_get(&p->extras, *extra)) {
            dl_map_put(g->r->arena, &p->extras, *extra, p);
            enqueue(g, project_member(dl_toml_get(p->entry, "optional-dependencies"), *extra));
        }
    }
}

static void follow(graph *g, const dl_toml *edge)
{
    project_reader *r = g->r;
    const char *name = project_name(r, dl_toml_get(edge, "name"));
    if (!name) {
        project_fault(r, edge, "", "a dependency has no name");
        return;
    }
    dl_strs extras = project_names(r, edge, dl_toml_get(edge, "extras") ? "extras" : "extra");
    /* An edge's marker may test for the extra that the edge itself turns on. */
    size_t active_before = g->active.extras.len;
    DL_EACH (extra, &extras) {
        activate(g, "extra", name, *extra);
    }
    if (!project_marker_holds(r, dl_toml_get(edge, "marker"), &g->active)) {
        g->active.extras.len = active_before;
        return;
    }
    locked_package *target = target_of(g, edge, name);
    if (target) {
        reach(g, target, &extras);
    }
}

static void walk_once(graph *g)
{
    const dl_selection *chosen = &g->r->asked->selection;
    g->queue.len = 0;
    DL_EACH (each, &g->packages) {
        (*each)->reached = false;
        (*each)->extras = (dl_map){0};
    }
    DL_EACH (each, &g->roots) {
        locked_package *p = *each;
        activate(g, "project", p->name, NULL);
        DL_EACH (extra, &chosen->extras) {
            activate(g, "extra", p->name, *extra);
        }
        reach(g, p, &chosen->extras);
        DL_EACH (group, &chosen->groups) {
            activate(g, "group", p->name, *group);
            enqueue(g, project_member(dl_toml_get(p->entry, "dev-dependencies"), *group));
        }
    }
    enqueue(g, dl_toml_find(g->root, "manifest.requirements"));
    DL_EACH (group, &chosen->groups) {
        enqueue(g, project_member(dl_toml_find(g->root, "manifest.dependency-groups"), *group));
    }
    for (size_t i = 0; i < g->queue.len; i++) {
        DL_TOML_EACH (edge, g->queue.items[i]) {
            follow(g, edge);
        }
    }
}

/* Walks until no new extra becomes active, since one found late may change an earlier marker. */
static void walk(graph *g)
{
    size_t active = SIZE_MAX;
    for (size_t pass = 0; pass < MAX_PASSES && active != g->active.extras.len; pass++) {
        active = g->active.extras.len;
        walk_once(g);
    }
}

static void add_file(project_reader *r, const dl_toml *entry, locked_files *files)
{
    if (!entry) {
        return;
    }
    const char *where = project_text(r, entry, "url");
    if (!where) {
        where = project_text(r, entry, "path");
    }
    if (!where) {
        where = project_text(r, entry, "filename");
    }
    DL_PUSH(r->arena, files, {entry, locked_file_name(r, where), project_text(r, entry, "hash")});
}

/* Parses "https://host/repository?subdirectory=DIR&rev=main#COMMIT". */
static project_location git_location(project_reader *r, const dl_toml *git)
{
    const char *url = git->text, *commit = strchr(url, '#');
    size_t length = strcspn(url, "?#");
    project_location from = {.git = dl_strndup(r->arena, url, length),
                             .ref = commit ? commit + 1 : NULL};
    const char *query = dl_strndup(r->arena, url + length, strcspn(url + length, "#"));
    dl_strs fields = dl_fields(r->arena, query, "?&");
    DL_EACH (field, &fields) {
        if (dl_starts(*field, "subdirectory=")) {
            const char *encoded = dl_replace(r->arena, strchr(*field, '=') + 1, "+", " ");
            from.subdirectory = dl_url_decode(r->arena, encoded);
        } else if (dl_starts(*field, "path=")) {
            project_fault(r, git, "check the repository out, and give that file with --find-links",
                          "dlenv cannot take a single file from a git repository");
        }
    }
    return from;
}

/* Makes the want for a package from a registry. A flat registry's file is taken by its own address;
 * the lock does not mark which are flat, so that is inferred. */
static bool registry_want(project_reader *r, const locked_package *p, const dl_toml *registry,
                          const locked_files *files, dl_want *want)
{
    const char *index = project_index(r, registry);
    if (!index) {
        return false;
    }
    bool is_flat = dl_ends(index, ".html") || dl_strs_has(&r->request->find_links, index);
    bool is_folder = !strstr(registry->text, "://");
    const locked_file *best = is_flat || is_folder ? locked_best_file(r, files) : NULL;
    if (!best) {
        return locked_pin(r, p->entry, p->name, index, want);
    }
    const char *path = project_text(r, best->entry, "path");
    project_location from = {.url = project_text(r, best->entry, "url")};
    if (!from.url) {
        if (!path) {
            path = best->name;
        }
        from.path = dl_path_is_absolute(path) ? path : dl_path_join(r->arena, index, path);
    }
    return project_want_from(r, p->entry, p->name, NULL, &from, want);
}

static void add_package(project_reader *r, const locked_package *p, dl_wants *locked)
{
    const dl_toml *source = project_table(r, p->entry, "source");
    if (dl_toml_get(source, "virtual") || (p->is_root && r->asked->only_dependencies)) {
        DL_PUSH(r->arena, &r->request->excluded, p->name);
        return;
    }
    locked_files files = {0};
    DL_TOML_EACH (wheel, project_array(r, p->entry, "wheels")) {
        add_file(r, wheel, &files);
    }
    add_file(r, project_table(r, p->entry, "sdist"), &files);
    project_location from = {.url = project_text(r, source, "url"),
                             .subdirectory = project_text(r, source, "subdirectory"),
                             .editable = dl_toml_get(source, "editable") != NULL};
    static const char *const paths[] = {"editable", "directory", "path"};
    for (size_t i = 0; i < DL_COUNT(paths) && !from.path; i++) {
        from.path = project_text(r, source, paths[i]);
    }
    if (project_text(r, source, "git")) {
        from = git_location(r, dl_toml_get(source, "git"));
    }
    dl_want want;
    bool made = false;
    if (dl_toml_get(source, "registry")) {
        made = registry_want(r, p, dl_toml_get(source, "registry"), &files, &want);
    } else if (from.path || from.url || from.git) {
        made = project_want_from(r, p->entry, p->name, NULL, &from, &want);
    } else {
        project_fault(r, p->entry, "use a newer dlenv, or give the project's pyproject.toml",
                      "%s has a kind of source that dlenv does not know", p->name);
    }
    if (made) {
        want.is_project = p->is_root;
        locked_add(r, p->entry, want, &files, locked);
    }
}

/* Adds the projects that the manifest lists as overridden or excluded to declared->excluded. */
static void add_left_out(project_reader *r, const dl_toml *root, declaration *declared)
{
    static const char *const lists[] = {"manifest.overrides", "manifest.excludes"};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_TOML_EACH (item, project_array(r, root, lists[i])) {
            const dl_toml *value = item;
            if (item->type == DL_TOML_TABLE) {
                value = dl_toml_get(item, "name");
            }
            const char *name = project_name(r, value);
            if (name) {
                DL_PUSH(r->arena, &declared->excluded, name);
            }
        }
    }
}

void uv_lock_read(project_reader *r, const dl_toml *root)
{
    if (!locked_check_format(r, dl_toml_get(root, "version"), 1) ||
        !project_requires_python(r, root, "requires-python") ||
        !locked_check_environments(r, project_array(r, root, "supported-markers"))) {
        return;
    }
    const dl_toml *pyproject = project_load_beside(r, root, "pyproject.toml");
    declaration declared = pyproject ? pyproject_read(r, pyproject) : (declaration){0};
    graph g = {.r = r, .root = root};
    index_packages(&g);
    find_roots(&g);
    offer_choices(&g);
    walk(&g);
    if (!check_conflicts(&g)) {
        return;
    }
    dl_wants locked = {0};
    DL_EACH (each, &g.packages) {
        if ((*each)->reached) {
            add_package(r, *each, &locked);
        }
    }
    add_left_out(r, root, &declared);
    locked_finish(r, root, &locked, &declared);
}
