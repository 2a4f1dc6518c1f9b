/* Finding the projects of a uv workspace. */
#include "project.h"

#define MAX_VISITS 100000
#define MAX_PARTS 64

typedef struct {
    dl_strs folders;
    size_t visits;
} matches;

/* Adds the folders below `folder` that the parts of a pattern match. */
static void expand(project_reader *r, const char *folder, const char *const *parts, size_t count,
                   matches *found)
{
    if (++found->visits > MAX_VISITS || !dl_is_dir(folder)) {
        return;
    }
    if (count == 0) {
        DL_PUSH(r->arena, &found->folders, folder);
        return;
    }
    if (!strpbrk(*parts, "*?")) {
        expand(r, dl_path_join(r->arena, folder, *parts), parts + 1, count - 1, found);
        return;
    }
    bool any_depth = dl_eq(*parts, "**");
    if (any_depth) {
        expand(r, folder, parts + 1, count - 1, found);
    }
    dl_strs names = {0};
    dl_error ignored; /* a folder that cannot be read holds no member */
    dl_list_dir(r->arena, folder, &names, &ignored);
    DL_EACH (name, &names) {
        const char *path = dl_path_join(r->arena, folder, *name);
        if (**name == '.' || !dl_glob(*parts, *name)) {
            continue;
        }
        if (!any_depth) {
            expand(r, path, parts + 1, count - 1, found);
        } else if (dl_stat_link(path).kind == DL_DIRECTORY) {
            expand(r, path, parts, count, found);
        }
    }
}

/* The real paths of the folders that a list of patterns matches. */
static dl_strs folders_of(project_reader *r, const dl_toml *root, const char *keys)
{
    matches found = {0};
    DL_TOML_EACH (pattern, project_array(r, root, keys)) {
        if (!project_expect(r, pattern, DL_TOML_STRING)) {
            continue;
        }
        dl_strs parts = dl_fields(r->arena, pattern->text, "/\\");
        if (parts.len <= MAX_PARTS) {
            expand(r, project_path(r, root, "."), parts.items, parts.len, &found);
        }
        if (parts.len > MAX_PARTS || found.visits > MAX_VISITS) {
            project_fault(r, pattern, "name the members' folders more closely",
                          "the pattern covers too many folders");
            return (dl_strs){0};
        }
    }
    DL_EACH (folder, &found.folders) {
        *folder = project_path(r, root, *folder);
    }
    return found.folders;
}

/* The nearest pyproject.toml that has a workspace, from the project's own upwards; or NULL. */
static const dl_toml *find_root(project_reader *r, const dl_toml *project)
{
    const char *folder = project_path(r, project, ".");
    while (!dl_toml_find(project, "tool.uv.workspace")) {
        const char *parent = dl_path_parent(r->arena, folder);
        if (dl_eq(parent, folder)) {
            return NULL;
        }
        folder = parent;
        /* Parse only files that mention a workspace: an error in an unrelated one must not
         * matter. */
        const char *path = dl_path_join(r->arena, folder, "pyproject.toml");
        char *text = NULL;
        dl_error ignored;
        if (dl_is_file(path) && dl_read_text(r->arena, path, DL_MIB, &text, &ignored) == DL_OK &&
            strstr(text, "workspace")) {
            project = project_load(r, path);
        }
    }
    return project;
}

uv_workspace uv_workspace_of(project_reader *r, const dl_toml *project)
{
    const dl_toml *root = find_root(r, project);
    if (!root) {
        return (uv_workspace){0};
    }
    dl_strs folders = folders_of(r, root, "tool.uv.workspace.members");
    dl_strs excluded = folders_of(r, root, "tool.uv.workspace.exclude");
    const char *own = project_path(r, project, ".");
    if (root != project && (!dl_strs_has(&folders, own) || dl_strs_has(&excluded, own))) {
        return (uv_workspace){0};
    }
    uv_workspace found = {.root = root};
    DL_PUSH(r->arena, &found.members, root);
    DL_EACH (folder, &folders) {
        const char *path = dl_path_join(r->arena, *folder, "pyproject.toml");
        if (dl_is_file(path) && !dl_strs_has(&excluded, *folder)) {
            const dl_toml *member = project_load(r, path);
            if (member) {
                DL_PUSH(r->arena, &found.members, member);
            }
        }
    }
    return found;
}
