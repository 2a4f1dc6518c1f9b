/* What a prefix adds to the environment. */
#include "conda.h"
#include "dlenv/target/compat.h"
#include "dlenv/target/probe.h"
#include "models.h"

/* The name of a package in the venv that brings CUDA libraries, or NULL. It looks on disk, so it
 * also finds packages that the user has added. */
static const char *installed_with_libraries(dl_arena *arena, const dl_prefix *prefix)
{
    static const char *const packages[] = {"nvidia", "torch/lib/libtorch_cuda.so"};
    dl_strs versions = {0};
    dl_error ignored;
    const char *lib = dl_path_join(arena, prefix->dir, "venv/lib");
    dl_list_dir(arena, lib, &versions, &ignored);
    DL_EACH (version, &versions) {
        for (size_t i = 0; i < DL_COUNT(packages); i++) {
            if (dl_exists(dl_format(arena, "%s/%s/site-packages/%s", lib, *version, packages[i]))) {
                return dl_split(arena, packages[i], '/').items[0];
            }
        }
    }
    return NULL;
}

static const char *shadowed_wheel(dl_arena *arena, const dl_prefix *prefix)
{
    const dl_artifact *wheel = dl_lock_wheel_with_cuda(&prefix->lock);
    if (!wheel) {
        wheel = dl_lock_conda(&prefix->lock, "cuda-version");
    }
    if (wheel) {
        return wheel->name;
    }
    if (!prefix->python) {
        return NULL;
    }
    return installed_with_libraries(arena, prefix);
}

/* `folders` has spaces between the names; "." is the root itself. */
static void add_folders(dl_arena *arena, dl_strs *list, const char *root, const char *folders)
{
    dl_strs names = dl_fields(arena, root ? folders : "", " ");
    DL_EACH (name, &names) {
        const char *path = dl_eq(*name, ".") ? root : dl_path_join(arena, root, *name);
        dl_strs_add(arena, list, dl_path_native(arena, path));
    }
}

static void set(dl_arena *arena, dl_environment *environment, const char *name, const char *path)
{
    DL_PUSH(arena, &environment->variables,
            (dl_variable){name, path ? dl_path_native(arena, path) : NULL});
}

static const char *carried_root(dl_arena *arena, const dl_prefix *prefix)
{
    DL_EACH (artifact, &prefix->lock.artifacts) {
        if (dl_is_python(artifact) && !artifact->carry_only) {
            return dl_path_join(arena, prefix->dir, "python");
        }
    }
    return NULL;
}

static bool has_wheels_home(const dl_prefix *prefix)
{
    return prefix->has_venv || dl_lock_is_conda_environment(&prefix->lock);
}

/* Adds the wheels' library folders that the lock lists. The rehearsal has checked that they hide no
 * other copy of a library in the stack. */
static void add_wheels_folders(dl_arena *arena, const dl_prefix *prefix, dl_strs *list)
{
    const char *python = prefix->lock.target.python;
    if (!has_wheels_home(prefix) || !python) {
        return;
    }
    const char *site =
        dl_path_join(arena, prefix->dir, dl_venv_layout_of(arena, &prefix->lock, python).site);
    DL_EACH (artifact, &prefix->lock.artifacts) {
        DL_EACH (folder, &artifact->library_folders) {
            add_folders(arena, list, site, *folder);
        }
    }
}

static bool machine_has_nvcc(dl_arena *arena)
{
    const char *active = dl_getenv(arena, DL_ACTIVE_VARIABLE);
    dl_toolkits found = dl_probe_toolkits(arena);
    DL_EACH (toolkit, &found) {
        bool is_a_prefixs = active && dl_path_is_inside(toolkit->path, active);
        if (!is_a_prefixs && dl_is_file(dl_path_join(arena, toolkit->path, "bin/nvcc"))) {
            return true;
        }
    }
    return false;
}

/* The folder for CUDA_HOME, where packages that compile at run time look for nvcc. The wheels'
 * toolkit is used only if neither the prefix nor the machine has one. */
static const char *toolkit_of(dl_arena *arena, const dl_prefix *prefix)
{
    const char *folder = dl_lock_wheels_toolkit(arena, &prefix->lock);
    const char *python = prefix->lock.target.python;
    if (dl_lock_conda_has_nvcc(&prefix->lock) && !dl_lock_has_toolkit(&prefix->lock)) {
        return dl_path_join(arena, prefix->dir,
                            dl_host_os() == DL_WINDOWS ? DL_CONDA_FOLDER "/Library"
                                                       : DL_CONDA_FOLDER);
    }
    if (!folder || !python || !has_wheels_home(prefix) || dl_lock_has_toolkit(&prefix->lock) ||
        prefix->record.cuda_home || (!prefix->is_image && machine_has_nvcc(arena))) {
        return prefix->toolkit;
    }
    const char *site = dl_venv_layout_of(arena, &prefix->lock, python).site;
    return dl_format(arena, "%s/%s/%s", prefix->dir, site, folder);
}

static void activate_conda(dl_arena *arena, const char *root, dl_environment *environment)
{
    set(arena, environment, "CONDA_PREFIX", root);
    add_folders(arena, &environment->path, root,
                dl_host_os() == DL_WINDOWS
                    ? ". Library/mingw-w64/bin Library/usr/bin Library/bin Scripts bin"
                    : "bin");
    environment->conda = root;
    if (root) {
        environment->conda_variables = conda_variables(arena, root);
    }
}

/* Sets the variables for models and data. HF_HUB_OFFLINE is set because an online hub client would
 * replace a locked model with the newest revision. */
static void activate_sets(dl_arena *arena, const dl_prefix *prefix, dl_environment *environment)
{
    const char *root = dl_or(prefix->record.models_dir, prefix->dir);
    const char *data = NULL;
    dl_file_sets sets = dl_lock_file_sets(arena, &prefix->lock);
    DL_EACH (each, &sets) {
        if (dl_is_data(each->files.items)) {
            data = dl_path_join(arena, root, DL_DATA_FOLDER);
        } else {
            environment->hub_cache = dl_path_join(arena, root, DL_MODELS_FOLDER);
        }
    }
    set(arena, environment, DL_HUB_CACHE_VARIABLE, environment->hub_cache);
    const char *cache = NULL;
    if (environment->hub_cache) {
        cache = dl_path_native(arena, environment->hub_cache);
    }
    DL_PUSH(arena, &environment->library_caches, (dl_variable){"TRANSFORMERS_CACHE", cache});
    DL_PUSH(arena, &environment->library_caches,
            (dl_variable){"SENTENCE_TRANSFORMERS_HOME", cache});
    DL_PUSH(arena, &environment->variables,
            (dl_variable){"HF_HUB_OFFLINE", environment->hub_cache ? "1" : NULL});
    set(arena, environment, "DLENV_DATA", data);
}

static void add_compat(dl_arena *arena, const dl_prefix *prefix, dl_environment *environment)
{
    const dl_artifact *compat = dl_lock_compat(&prefix->lock);
    if (!compat || compat->carry_only) {
        return;
    }
    DL_EACH (branch, &compat->accepts) {
        if (dl_compat_serves(compat->version, &compat->accepts, *branch)) {
            DL_PUSH(arena, &environment->compat_branches, *branch);
            environment->compat = dl_path_join(arena, prefix->dir, DL_COMPAT_FOLDER);
        }
    }
}

dl_strs dl_environment_library_path(dl_arena *arena, const dl_environment *environment)
{
    dl_strs folders = {0};
    const char *driver = environment->compat ? dl_probe_module_version(arena) : NULL;
    if (driver &&
        dl_strs_has(&environment->compat_branches, dl_split(arena, driver, '.').items[0])) {
        DL_PUSH(arena, &folders, environment->compat);
    }
    DL_EACH (folder, &environment->library_path) {
        DL_PUSH(arena, &folders, *folder);
    }
    return folders;
}

dl_environment dl_conda_environment(dl_arena *arena, const dl_prefix *prefix)
{
    dl_environment result = {0};
    activate_conda(arena, dl_path_join(arena, prefix->dir, DL_CONDA_FOLDER), &result);
    return result;
}

dl_environment dl_prefix_environment(dl_arena *arena, const dl_prefix *prefix, bool libraries)
{
    dl_environment result = {0};
    const char *venv = NULL;
    if (prefix->has_venv) {
        venv = dl_path_join(arena, prefix->dir, "venv");
    }
    const char *carried = carried_root(arena, prefix);
    const char *conda = NULL;
    if (dl_lock_conda(&prefix->lock, NULL)) {
        conda = dl_path_join(arena, prefix->dir, DL_CONDA_FOLDER);
    }
    /* If conda/ only supplies the venv's Python, leave it inactive: its programs would hide the
     * system's. */
    bool is_conda_active = conda && (!venv || dl_lock_is_conda_environment(&prefix->lock));
    const char *tools = prefix->dlenv ? prefix->dir : NULL;
    const char *toolkit = toolkit_of(arena, prefix);
    set(arena, &result, "CUDA_HOME", toolkit);
    set(arena, &result, "CUDA_PATH", toolkit);
    set(arena, &result, "CUDNN_PATH", dl_eq(prefix->cuda, toolkit) ? NULL : prefix->cuda);
    set(arena, &result, "VIRTUAL_ENV", venv);
    activate_sets(arena, prefix, &result);
    /* The final separator lets a batch file replace the path with %~dp0, which ends in one. */
    set(arena, &result, DL_ACTIVE_VARIABLE,
        dl_format(arena, dl_host_os() == DL_WINDOWS ? "%s/." : "%s", prefix->dir));
    add_folders(arena, &result.path, venv, dl_host_os() == DL_WINDOWS ? "Scripts" : "bin");
    activate_conda(arena, is_conda_active ? conda : NULL, &result);
    if (dl_host_os() == DL_WINDOWS) {
        add_folders(arena, &result.path, prefix->cuda, "bin/x64 bin");
        add_folders(arena, &result.path, prefix->toolkit, "bin/x64 bin");
        add_wheels_folders(arena, prefix, &result.path);
        if (dl_lock_runtime(&prefix->lock, NULL)) {
            add_folders(arena, &result.path, prefix->dir, DL_RUNTIME_FOLDER);
        }
        add_folders(arena, &result.path, conda, "Library/bin");
        add_folders(arena, &result.path, carried, ". Library/bin Scripts");
        add_folders(arena, &result.path, tools, DL_PREFIX_TOOLS);
        return result;
    }
    add_folders(arena, &result.path, toolkit, "bin");
    /* conda's bin/ hides system tools, so it goes on PATH only if its Python is the one to use. */
    add_folders(arena, &result.path, carried, venv || conda ? "condabin" : "bin");
    add_folders(arena, &result.path, tools, DL_PREFIX_TOOLS);
    result.shadowed = libraries || !prefix->cuda ? NULL : shadowed_wheel(arena, prefix);
    if (prefix->cuda && !result.shadowed) {
        add_folders(arena, &result.library_path, prefix->cuda, dl_toolkit_lib(prefix->cuda));
    }
    add_wheels_folders(arena, prefix, &result.library_path);
    add_compat(arena, prefix, &result);
    return result;
}

static const char *join_list(dl_arena *arena, const dl_strs *list)
{
    return dl_join(arena, list, (char[]){dl_path_list_separator(), '\0'});
}

const char *dl_environment_added(dl_arena *arena, const dl_environment *environment)
{
    dl_strs added = {0};
    DL_EACH (variable, &environment->variables) {
        if (variable->value) {
            DL_PUSH(arena, &added, variable->name);
        }
    }
    DL_EACH (variable, &environment->library_caches) {
        if (variable->value) {
            DL_PUSH(arena, &added, variable->name);
        }
    }
    DL_EACH (variable, &environment->conda_variables) {
        DL_PUSH(arena, &added, variable->name);
    }
    DL_EACH (folder, &environment->path) {
        DL_PUSH(arena, &added, *folder);
    }
    DL_EACH (folder, &environment->library_path) {
        DL_PUSH(arena, &added, *folder);
    }
    if (environment->compat) {
        DL_PUSH(arena, &added, environment->compat);
    }
    return join_list(arena, &added);
}

static dl_strs read_list(dl_arena *arena, const char *name)
{
    const char *value = dl_getenv(arena, name);
    return dl_fields(arena, dl_or(value, ""), (char[]){dl_path_list_separator(), '\0'});
}

static bool cross_off(dl_strs *list, const char *text)
{
    DL_EACH (item, list) {
        if (dl_eq(*item, text)) {
            *item = NULL;
            return true;
        }
    }
    return false;
}

/* Returns `folders` followed by the variable's current list, minus the previous prefix's folders.
 * Each of those is dropped only once: the user may have had it too, as with /usr/bin. */
static dl_strs prepend(dl_arena *arena, const char *name, const dl_strs *folders)
{
    dl_strs list = dl_strs_of(arena, folders->items, folders->len);
    dl_strs earlier = read_list(arena, DL_ADDED_VARIABLE);
    dl_strs now = read_list(arena, name);
    DL_EACH (folder, &now) {
        if (!cross_off(&earlier, *folder)) {
            DL_PUSH(arena, &list, *folder);
        }
    }
    return list;
}

dl_strs dl_environment_search_path(dl_arena *arena, const dl_environment *environment)
{
    return prepend(arena, "PATH", &environment->path);
}

static const char *change_list(dl_arena *arena, const char *name, const dl_strs *folders)
{
    dl_strs list = prepend(arena, name, folders);
    if (list.len) {
        return dl_format(arena, "%s=%s", name, join_list(arena, &list));
    }
    return name;
}

dl_strs dl_environment_changes(dl_arena *arena, const dl_environment *environment)
{
    dl_strs earlier = read_list(arena, DL_ADDED_VARIABLE);
    dl_strs libraries = dl_environment_library_path(arena, environment);
    dl_strs changes = DL_STRS(
        arena, change_list(arena, "PATH", &environment->path),
        change_list(arena, "LD_LIBRARY_PATH", &libraries),
        dl_format(arena, DL_ADDED_VARIABLE "=%s", dl_environment_added(arena, environment)));
    DL_EACH (variable, &environment->variables) {
        if (variable->value) {
            DL_PUSH(arena, &changes, dl_format(arena, "%s=%s", variable->name, variable->value));
        } else if (dl_strs_has(&earlier, variable->name)) {
            DL_PUSH(arena, &changes, variable->name);
        }
    }
    DL_EACH (variable, &environment->conda_variables) {
        DL_PUSH(arena, &changes, dl_format(arena, "%s=%s", variable->name, variable->value));
    }
    models_redirect(arena, environment, &earlier, &changes);
    if (environment->conda) {
        conda_run_hooks(arena, environment->conda, &changes);
    }
    return changes;
}
