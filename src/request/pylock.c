/* pylock.toml (PEP 751): a flat list, with a marker on each package. */
#include "project.h"

static project_location location_of(project_reader *r, const dl_toml *entry)
{
    project_location from = {.path = project_text(r, entry, "path"),
                             .url = project_text(r, entry, "url"),
                             .subdirectory = project_text(r, entry, "subdirectory")};
    if (from.path && from.url && dl_exists(project_path(r, entry, from.path))) {
        from.url = NULL;
    }
    return from;
}

static void add_file(project_reader *r, const dl_toml *entry, locked_files *files)
{
    if (!entry) {
        return;
    }
    project_location from = location_of(r, entry);
    const char *name = project_text(r, entry, "name");
    const dl_toml *hashes = project_table(r, entry, "hashes");
    const dl_toml *hash = dl_toml_get(hashes, "sha256");
    hash = project_expect(r, hash ? hash : dl_toml_first(hashes), DL_TOML_STRING);
    DL_PUSH(r->arena, files,
            {entry, name ? name : locked_file_name(r, dl_or(from.url, from.path)),
             hash ? dl_format(r->arena, "%s:%s", hash->key, hash->text) : NULL});
}

/* Whether a URL has the layout of PyPI and its mirrors: "packages/", then the file's digest. */
static bool is_on_pypi(const char *url)
{
    const char *folder = url ? strstr(url, "/packages/") : NULL;
    return folder && dl_glob("/packages/?\?/?\?/*/*", folder) &&
           strspn(folder + strlen("/packages/00/00/"), "0123456789abcdef") == 60;
}

static bool repository_want(project_reader *r, const dl_toml *vcs, const char *name, dl_want *want)
{
    project_location from = location_of(r, vcs);
    from.git = from.url;
    if (!from.git && from.path) {
        from.git = dl_url_from_path(r->arena, project_path(r, vcs, from.path));
    }
    from.ref = project_text(r, vcs, "commit-id");
    if (!dl_eq(project_text(r, vcs, "type"), "git") || !from.git || !from.ref) {
        project_fault(r, vcs, "check it out, and name that folder",
                      "%s is not locked to a commit of a git repository", name);
        return false;
    }
    return project_want_from(r, vcs, name, NULL, &from, want);
}

static bool make_want(project_reader *r, const dl_toml *package, const char *name,
                      const locked_files *files, dl_want *want)
{
    const dl_toml *vcs = project_table(r, package, "vcs");
    if (vcs) {
        return repository_want(r, vcs, name, want);
    }
    const dl_toml *directory = project_table(r, package, "directory");
    const locked_file *best = locked_best_file(r, files);
    project_location from = location_of(r, best ? best->entry : directory);
    from.editable = !best && project_flag(r, directory, "editable", false);
    const char *index = project_index(r, dl_toml_get(package, "index"));
    if (!index && best && best->digest && is_on_pypi(from.url)) {
        index = r->pypi;
    }
    /* Prefer the index to the file's URL, so that the file can come from any mirror. */
    bool is_indexed = index && !from.path && !dl_ends(index, ".html") &&
                      dl_toml_get(package, "version") && !dl_toml_get(package, "archive");
    if (is_indexed) {
        return locked_pin(r, package, name, index, want);
    }
    if (!from.path && !from.url) {
        project_fault(r, package, "write the lock file again with the tool that made it",
                      "%s has no file, folder or repository", name);
        return false;
    }
    return project_want_from(r, package, name, NULL, &from, want);
}

static bool is_project_itself(project_reader *r, const dl_toml *package)
{
    const char *path = project_text(r, package, "directory.path");
    return path && dl_eq(project_path(r, package, path), project_path(r, package, "."));
}

static void add_package(project_reader *r, const dl_toml *package, dl_wants *locked)
{
    const char *name = project_name(r, dl_toml_get(package, "name"));
    if (!name) {
        project_fault(r, package, "", "a package has no name");
        return;
    }
    if (r->asked->only_dependencies && is_project_itself(r, package)) {
        DL_PUSH(r->arena, &r->request->excluded, name);
        return;
    }
    locked_files files = {0};
    DL_TOML_EACH (wheel, project_array(r, package, "wheels")) {
        add_file(r, wheel, &files);
    }
    add_file(r, project_table(r, package, "sdist"), &files);
    add_file(r, project_table(r, package, "archive"), &files);
    dl_want want;
    if (make_want(r, package, name, &files, &want)) {
        locked_add(r, package, want, &files, locked);
    }
}

void pylock_read(project_reader *r, const dl_toml *root)
{
    if (!locked_check_format(r, dl_toml_get(root, "lock-version"), 1) ||
        !project_requires_python(r, root, "requires-python") ||
        !locked_check_environments(r, project_array(r, root, "environments"))) {
        return;
    }
    dl_strs extras = project_names(r, root, "extras");
    DL_EACH (extra, &extras) {
        project_offer_extra(r, *extra);
    }
    dl_strs groups = project_names(r, root, "dependency-groups");
    DL_EACH (group, &groups) {
        project_offer_group(r, *group);
    }
    /* The default groups hold the project's own dependencies. */
    dl_selection chosen = {r->asked->selection.extras, project_names(r, root, "default-groups")};
    DL_EACH (group, &r->asked->selection.groups) {
        DL_PUSH(r->arena, &chosen.groups, *group);
    }
    dl_wants locked = {0};
    DL_TOML_EACH (package, project_array(r, root, "packages")) {
        if (project_marker_holds(r, dl_toml_get(package, "marker"), &chosen)) {
            add_package(r, package, &locked);
        }
    }
    locked_finish(r, root, &locked, &(declaration){0});
}
