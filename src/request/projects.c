/* Works out which kind of project file a -r names, and applies the rules that span all of them. */
#include "project.h"

#define MOST_NAMED 30

static bool is_setup_script(const char *path)
{
    return dl_eq_nocase(dl_path_name(path), "setup.py") ||
           dl_eq_nocase(dl_path_name(path), "setup.cfg");
}

bool dl_is_project_file(const char *path)
{
    DL_SCRATCH(scratch);
    const char *name = dl_lower(scratch, dl_path_name(path));
    if (dl_is_dir(path) || dl_ends(name, ".toml") || is_setup_script(path) ||
        dl_eq(name, "uv.lock") || dl_eq(name, "poetry.lock")) {
        return true;
    }
    /* Some tools name a requirements file *.lock, so look at the contents. */
    char *text = NULL;
    dl_error ignored; /* reported later, when it is read as a requirements file */
    return dl_ends(name, ".lock") && dl_is_file(path) &&
           dl_read_text(scratch, path, 32 * DL_MIB, &text, &ignored) == DL_OK &&
           strstr(text, "[[package]]");
}

static void read_pyproject(project_reader *r, const dl_toml *root)
{
    dl_plan_request *request = r->request;
    size_t problems = r->problems.len;
    declaration declared = pyproject_read(r, root);
    DL_EACH (want, &declared.requirements) {
        DL_PUSH(r->arena, &request->requirements, *want);
    }
    DL_EACH (want, &declared.constraints) {
        DL_PUSH(r->arena, &request->constraints, *want);
    }
    DL_EACH (name, &declared.excluded) {
        DL_PUSH(r->arena, &request->excluded, *name);
    }
    if (!declared.requirements.len && !pyproject_has_dependencies(root) &&
        r->problems.len == problems) {
        project_fault(r, root,
                      "name the project's requirements file with -r, or choose with --extra or "
                      "--group",
                      "the file lists no dependencies, and describes no package");
    }
}

static void read_toml(project_reader *r, const dl_toml *root)
{
    if (dl_toml_get(root, "lock-version")) {
        pylock_read(r, root);
    } else if (dl_toml_find(root, "metadata.content-hash")) {
        poetry_lock_read(r, root);
    } else if (dl_toml_get(root, "version") && dl_toml_get(root, "requires-python")) {
        uv_lock_read(r, root);
    } else if (dl_toml_get(root, "project") || dl_toml_get(root, "tool") ||
               dl_toml_get(root, "build-system") || dl_toml_get(root, "dependency-groups")) {
        read_pyproject(r, root);
    } else {
        project_fault(r, root, "have its tool export a pylock.toml or a requirements file",
                      "this is not a pyproject.toml, uv.lock, poetry.lock or pylock.toml");
    }
}

static void read_file(project_reader *r, const char *path)
{
    const dl_toml *root = NULL;
    if (is_setup_script(path) && dl_is_file(path)) {
        /* Without a pyproject.toml, use an empty one: only a build can describe the project. */
        dl_toml *empty = DL_NEW(r->arena, dl_toml);
        *empty = (dl_toml){.type = DL_TOML_TABLE, .file = path, .line = 1};
        root = project_load_beside(r, empty, "pyproject.toml");
        read_pyproject(r, root ? root : empty);
        return;
    }
    root = project_load(r, path);
    if (root) {
        read_toml(r, root);
    }
}

/* The file's path, if the folder has it. */
static const char *find_in(project_reader *r, const char *folder, const char *name)
{
    const char *path = dl_eq(folder, ".") ? name : dl_path_join(r->arena, folder, name);
    return dl_is_file(path) ? path : NULL;
}

static void announce_and_read(project_reader *r, const char *path)
{
    dl_error err;
    dl_step(r->events, "Reading %s", path);
    if (dl_is_project_file(path)) {
        read_file(r, path);
    } else if (dl_request_read(r->arena, r->request, path, false, r->events, &err) != DL_OK) {
        dl_problems_add(r->arena, &r->problems, path, &err);
    }
}

static void read_folder(project_reader *r, const char *folder)
{
    static const char *const locks[] = {"uv.lock", "poetry.lock", "pylock.toml"};
    for (size_t i = 0; i < DL_COUNT(locks); i++) {
        const char *lock = find_in(r, folder, locks[i]);
        if (lock) {
            announce_and_read(r, lock);
            return;
        }
    }
    const char *pyproject = find_in(r, folder, "pyproject.toml");
    const char *setup = find_in(r, folder, "setup.py");
    const char *requirements = find_in(r, folder, "requirements.txt");
    const dl_toml *root = pyproject ? project_load(r, pyproject) : NULL;
    if (pyproject_has_dependencies(root)) {
        announce_and_read(r, pyproject);
        return;
    }
    if (!requirements && !setup && !pyproject) {
        dl_error err;
        dl_error_set(&err, DL_EUSAGE,
                     "the folder %s has no lock file, pyproject.toml, requirements.txt or setup.py",
                     folder);
        dl_error_hint(&err, "give -r the file that lists the project's requirements");
        dl_problems_add(r->arena, &r->problems, folder, &err);
        return;
    }
    if (requirements) {
        announce_and_read(r, requirements);
    }
    bool is_package = setup || (dl_toml_get(root, "build-system") && dl_toml_get(root, "project"));
    if (!requirements || (is_package && !r->asked->only_dependencies)) {
        announce_and_read(r, dl_or(pyproject, setup));
    }
}

static void check_offered(project_reader *r, const char *what, const dl_strs *asked,
                          dl_strs *offered)
{
    DL_EACH (name, asked) {
        if (dl_strs_has(offered, *name)) {
            continue;
        }
        dl_error err;
        dl_error_set(&err, DL_EUSAGE, "the project has no %s named %.80s", what, *name);
        dl_strs shown = {.items = offered->items, .len = DL_MIN(offered->len, MOST_NAMED)};
        dl_error_hint(&err, "it has %s", shown.len ? dl_join(r->arena, &shown, ", ") : "none");
        dl_problems_add(r->arena, &r->problems, *name, &err);
    }
}

const char *dl_request_index_of(const dl_plan_request *request, const char *project)
{
    const dl_wants *lists[] = {&request->requirements, &request->constraints};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (want, lists[i]) {
            if (want->index && dl_eq(want->requirement.name, project)) {
                return want->index;
            }
        }
    }
    return NULL;
}

/* If one want binds a project to an index, binds all its other wants too, so that it is not looked
 * for elsewhere. Two different indexes are an error. */
static void share_indexes(project_reader *r)
{
    dl_wants *lists[] = {&r->request->requirements, &r->request->constraints};
    dl_map bound = {0};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (want, lists[i]) {
            const dl_want *first = dl_map_get(&bound, want->requirement.name);
            if (want->index && !first) {
                dl_map_put(r->arena, &bound, want->requirement.name, want);
            } else if (want->index && !dl_eq(want->index, first->index)) {
                dl_error err;
                dl_error_set(&err, DL_EUSAGE, "%s is to come from both %s (%s) and %s (%s)",
                             want->requirement.name, dl_url_redact(r->arena, first->index),
                             first->origin, dl_url_redact(r->arena, want->index), want->origin);
                dl_error_hint(&err, "choose only one of the extras, groups or files that name it");
                dl_problems_add(r->arena, &r->problems, want->origin, &err);
            }
        }
    }
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (want, lists[i]) {
            const dl_want *first = dl_map_get(&bound, want->requirement.name);
            want->index = first ? first->index : NULL;
        }
    }
}

/* Binds build requirements to their indexes, unless the request already binds them. */
static void add_bindings_for_builds(project_reader *r)
{
    DL_EACH (want, &r->for_builds) {
        if (!dl_request_index_of(r->request, want->requirement.name)) {
            DL_PUSH(r->arena, &r->request->constraints, *want);
        }
    }
}

/* An --index-url stands in for PyPI, unless it is one of PyTorch's. */
static const char *index_for_pypi(dl_arena *arena, const dl_plan_request *request)
{
    dl_plan_request only_index = {.index_url = request->index_url};
    bool stands_in = request->index_url && !dl_request_cu_tag(arena, &only_index);
    return stands_in ? request->index_url : PROJECT_PYPI;
}

dl_status dl_request_read_projects(dl_arena *arena, dl_plan_request *request,
                                   const dl_projects *projects, const dl_events *events,
                                   dl_error *err)
{
    const dl_target *target = &request->target;
    if (!target->python) {
        dl_error_set(err, DL_EUSAGE, "the target's Python is unknown, and %s depends on it",
                     projects->files.items[0]);
        return dl_hint(err, "give it, as in --python 3.12");
    }
    project_reader r = {.arena = arena,
                        .events = events,
                        .request = request,
                        .asked = projects,
                        .pypi = index_for_pypi(arena, request)};
    DL_TRY(dl_python_init(arena, target->os, target->arch, target->python, target->glibc, &r.python,
                          err));
    DL_EACH (path, &projects->files) {
        if (dl_is_dir(*path)) {
            read_folder(&r, *path);
        } else {
            read_file(&r, *path);
        }
    }
    DL_TRY(dl_problems_report(&r.problems, err));
    if (!r.offers_any_extra) {
        check_offered(&r, "extra", &projects->selection.extras, &r.offered.extras);
    }
    check_offered(&r, "dependency group", &projects->selection.groups, &r.offered.groups);
    add_bindings_for_builds(&r);
    share_indexes(&r);
    return dl_problems_report(&r.problems, err);
}
