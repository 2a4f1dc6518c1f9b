/* poetry.lock. From version 2.1 each package has its groups and markers. Before that, one has to
 * follow the dependencies from pyproject.toml. */
#include "project.h"

typedef struct {
    locked_package *package;
    const char *extra; /* NULL for the package's unconditional dependencies */
} pending;

typedef struct {
    project_reader *r;
    locked_packages packages;
    dl_map by_name; /* to locked_packages */
    DL_VEC(pending) queue;
} graph;

static bool index_packages(graph *g, const dl_toml *root)
{
    project_reader *r = g->r;
    g->packages = locked_list_packages(r, root, &g->by_name);
    DL_EACH (each, &g->packages) {
        const char *version = project_text(r, (*each)->entry, "version");
        if (!version || !dl_version_parse(r->arena, version, &(*each)->version)) {
            project_fault(r, (*each)->entry, "", "%s has no valid version", (*each)->name);
            return false;
        }
    }
    return true;
}

/* Returns the package's index, or NULL if it is on none. A package with no source is PyPI's. */
static const char *index_of(project_reader *r, const locked_package *p)
{
    const dl_toml *source = project_table(r, p->entry, "source");
    if (!source) {
        return r->pypi;
    }
    const char *type = project_text(r, source, "type");
    if (!type || dl_eq(type, "legacy")) {
        return project_index(r, dl_toml_get(source, "url"));
    }
    return NULL;
}

static void choose_by_markers(graph *g)
{
    project_reader *r = g->r;
    const dl_selection *chosen = &r->asked->selection;
    DL_EACH (each, &g->packages) {
        const dl_toml *markers = dl_toml_get((*each)->entry, "markers");
        bool by_group = markers && markers->type == DL_TOML_TABLE;
        dl_strs groups = project_names(r, (*each)->entry, "groups");
        DL_EACH (group, &groups) {
            project_offer_group(r, *group);
            if (dl_eq(*group, "main") || dl_strs_has(&chosen->groups, *group)) {
                const dl_toml *marker = markers;
                if (by_group) {
                    marker = project_member(markers, *group);
                }
                (*each)->reached |= project_marker_holds(r, marker, chosen);
            }
        }
    }
}

static void reach(graph *g, locked_package *p, const dl_strs *extras)
{
    if (!p->reached) {
        p->reached = true;
        DL_PUSH(g->r->arena, &g->queue, {p, NULL});
    }
    DL_EACH (extra, extras) {
        if (!dl_map_get(&p->extras, *extra)) {
            dl_map_put(g->r->arena, &p->extras, *extra, p);
            DL_PUSH(g->r->arena, &g->queue, {p, *extra});
        }
    }
}

/* What a dependency asks of a package. Either part may be NULL. */
typedef struct {
    const dl_toml *constraint;
    const dl_want *declared;
} demand;

static bool meets(project_reader *r, const locked_package *p, const demand *asked)
{
    if (!poetry_admits_python(r, dl_toml_get(p->entry, "python-versions"))) {
        return false;
    }
    const dl_want *want = asked->declared;
    if (!want) {
        return poetry_admits(r, asked->constraint, &p->version);
    }
    const char *index = index_of(r, p);
    if (want->requirement.url) {
        const char *url = project_text(r, p->entry, "source.url");
        return dl_eq(locked_file_name(r, url), locked_file_name(r, want->requirement.url));
    }
    if (want->index && !(index && dl_starts(want->index, index))) { /* a final slash may differ */
        return false;
    }
    return dl_specifier_matches(&want->requirement.specifier, &p->version);
}

/* Marks the package `name` as reached. Of several versions, takes one that is already reached, else
 * the newest that meets the demand. */
static void reach_named(graph *g, const char *name, const demand *asked, const dl_strs *extras)
{
    const locked_packages *namesakes = dl_map_get(&g->by_name, name);
    locked_package *best = NULL;
    for (size_t i = 0; namesakes && i < namesakes->len; i++) {
        locked_package *p = namesakes->items[i];
        if (p->reached || namesakes->len == 1) {
            best = p;
            break;
        }
        if (meets(g->r, p, asked) &&
            (!best || dl_version_compare(&p->version, &best->version) > 0)) {
            best = p;
        }
    }
    if (best) {
        reach(g, best, extras);
    }
}

/* Whether the pending extra lists `name`. Its items look like "name[extra] (>=1.0)". */
static bool is_in_extra(project_reader *r, const pending *next, const char *name)
{
    const dl_toml *extras = dl_toml_get(next->package->entry, "extras");
    DL_TOML_EACH (item, next->extra ? project_member(extras, next->extra) : NULL) {
        DL_SCRATCH(scratch);
        if (project_expect(r, item, DL_TOML_STRING) &&
            dl_eq(name, dl_pep_name(scratch, dl_strndup(scratch, item->text,
                                                        strcspn(item->text, " [(;@"))))) {
            return true;
        }
    }
    return false;
}

static void follow(graph *g, pending next)
{
    project_reader *r = g->r;
    dl_selection selection = {0};
    if (next.extra) {
        DL_PUSH(r->arena, &selection.extras, next.extra);
    }
    DL_TOML_EACH (dependency, project_table(r, next.package->entry, "dependencies")) {
        const char *name = dl_pep_name(r->arena, dependency->key);
        toml_list entries = poetry_entries(r, dependency, &selection);
        DL_EACH (entry, &entries) {
            if (!project_flag(r, *entry, "optional", false) || is_in_extra(r, &next, name)) {
                dl_strs extras = project_names(r, *entry, "extras");
                reach_named(g, name, &(demand){.constraint = poetry_constraint(*entry)}, &extras);
            }
        }
    }
}

static void choose_by_walking(graph *g, const declaration *declared)
{
    DL_EACH (want, &declared->requirements) {
        reach_named(g, want->requirement.name, &(demand){.declared = want},
                    &want->requirement.extras);
    }
    for (size_t i = 0; i < g->queue.len; i++) {
        follow(g, g->queue.items[i]);
    }
}

/* Returns a package's files. The oldest locks list them in metadata.files, by package name. */
static locked_files files_of(project_reader *r, const dl_toml *root, const locked_package *p)
{
    const dl_toml *list = dl_toml_get(p->entry, "files");
    if (!list) {
        list = project_member(dl_toml_find(root, "metadata.files"), p->name);
    }
    locked_files files = {0};
    DL_TOML_EACH (entry, project_expect(r, list, DL_TOML_ARRAY)) {
        DL_PUSH(r->arena, &files,
                {entry, locked_file_name(r, project_text(r, entry, "file")),
                 project_text(r, entry, "hash")});
    }
    return files;
}

static bool make_want(project_reader *r, const locked_package *p, dl_want *want)
{
    const char *index = index_of(r, p);
    if (index && dl_ends(index, ".html")) {
        dl_strs_add(r->arena, &r->request->find_links, index);
        return locked_pin(r, p->entry, p->name, NULL, want);
    }
    if (index) {
        return locked_pin(r, p->entry, p->name, index, want);
    }
    const dl_toml *source = dl_toml_get(p->entry, "source");
    const char *type = project_text(r, source, "type"), *url = project_text(r, source, "url");
    project_location from = {.subdirectory = project_text(r, source, "subdirectory")};
    if (dl_eq(type, "git")) {
        from.git = url;
        from.ref = project_text(r, source, "resolved_reference");
        if (!from.ref) {
            from.ref = project_text(r, source, "reference");
        }
    } else if (dl_eq(type, "url")) {
        from.url = url;
    } else if (dl_eq(type, "directory") || dl_eq(type, "file")) {
        from.path = url;
    }
    if (!from.git && !from.url && !from.path) {
        project_fault(r, p->entry, "use a newer dlenv, or give the project's pyproject.toml",
                      "%s has a kind of source that dlenv does not know", p->name);
        return false;
    }
    from.editable =
        (from.git || dl_eq(type, "directory")) && project_flag(r, p->entry, "develop", false);
    return project_want_from(r, p->entry, p->name, NULL, &from, want);
}

/* Adds the project itself, which poetry.lock does not list. */
static void add_itself(project_reader *r, const dl_toml *root, const declaration *declared,
                       dl_wants *locked)
{
    const char *folder = project_path(r, root, ".");
    DL_EACH (want, &declared->requirements) {
        if (want->source.form == DL_FROM_FOLDER && dl_eq(want->source.where, folder)) {
            locked_add(r, root, *want, &(locked_files){0}, locked);
            return;
        }
    }
}

void poetry_lock_read(project_reader *r, const dl_toml *root)
{
    const dl_toml *format = dl_toml_find(root, "metadata.lock-version");
    const dl_toml *python = dl_toml_find(root, "metadata.python-versions");
    if ((format && !locked_check_format(r, format, 2)) ||
        !project_check_python(r, python, poetry_admits_python(r, python))) {
        return;
    }
    const dl_toml *pyproject = project_load_beside(r, root, "pyproject.toml");
    declaration declared = pyproject ? pyproject_read(r, pyproject) : (declaration){0};
    graph g = {.r = r};
    if (!index_packages(&g, root)) {
        return;
    }
    DL_TOML_EACH (list, project_table(r, root, "extras")) {
        project_offer_extra(r, list->key);
    }
    if (format && dl_compare_dotted(format->text, "2.1") >= 0) {
        choose_by_markers(&g);
    } else if (pyproject) {
        choose_by_walking(&g, &declared);
    } else {
        project_fault(r, root, "put the project's pyproject.toml beside it",
                      "before Poetry 2, a lock file does not say which of its packages are needed");
    }
    dl_wants locked = {0};
    add_itself(r, root, &declared, &locked);
    DL_EACH (each, &g.packages) {
        dl_want want;
        if ((*each)->reached && make_want(r, *each, &want)) {
            locked_files files = files_of(r, root, *each);
            locked_add(r, (*each)->entry, want, &files, &locked);
        }
    }
    locked_finish(r, root, &locked, &declared);
}
