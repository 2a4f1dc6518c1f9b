/* The toolkit, and whether the shell and the compiler fit it. */
#include "checks.h"

#define NVCC_TIMEOUT_MS 30000

static const char *home_variable(const dl_doctor *doctor)
{
    if (doctor->windows && dl_doctor_variable(doctor, "CUDA_PATH")) {
        return "CUDA_PATH";
    }
    return "CUDA_HOME";
}

static const char *nvcc_in(const dl_doctor *doctor, const char *dir)
{
    const char *nvcc = dl_path_join(doctor->arena, dir, doctor->windows ? "nvcc.exe" : "nvcc");
    return dl_is_file(nvcc) ? nvcc : NULL;
}

static dl_strs nvccs_on_path(const dl_doctor *doctor)
{
    dl_strs dirs = dl_doctor_folders(doctor, "PATH"), found = {0};
    DL_EACH (dir, &dirs) {
        const char *nvcc = nvcc_in(doctor, dl_path_absolute(doctor->arena, *dir));
        if (nvcc) {
            dl_strs_add(doctor->arena, &found, dl_path_real(doctor->arena, nvcc));
        }
    }
    return found;
}

static const char *nvcc_release(const dl_doctor *doctor, const char *nvcc)
{
    dl_command command = {.argv = DL_WITH(nvcc, "--version"), .timeout_ms = NVCC_TIMEOUT_MS};
    dl_outcome outcome;
    dl_error ignored;
    bool ran = dl_run(doctor->arena, &command, &outcome, &ignored) == DL_OK;
    if (!ran) {
        return NULL;
    }
    return dl_number_after(doctor->arena, outcome.out, "release");
}

dl_strs dl_toolkit_library_dirs(const dl_doctor *doctor, const char *root)
{
    dl_strs names = doctor->windows ? DL_WITH("bin", "bin/x64") : DL_WITH("lib64", "lib"),
            dirs = {0};
    for (size_t i = 0; root && i < names.len; i++) {
        const char *dir =
            dl_path_real(doctor->arena, dl_path_join(doctor->arena, root, names.items[i]));
        if (dir) {
            dl_strs_add(doctor->arena, &dirs, dir);
        }
    }
    return dirs;
}

/* The path of the toolkit's CUDA runtime, by the name that programs ask for; or NULL. */
static const char *runtime_of(const dl_doctor *doctor, const char *root)
{
    const char *patterns = dl_library_patterns(doctor, dl_library_entry(doctor, "cudart"));
    dl_strs dirs = dl_toolkit_library_dirs(doctor, root);
    DL_EACH (dir, &dirs) {
        dl_strs names = dl_names_in(doctor, *dir);
        DL_EACH (name, &names) {
            if (dl_matches_any(doctor, patterns, *name)) {
                return dl_path_join(doctor->arena, *dir, *name);
            }
        }
    }
    return NULL;
}

/* Returns whether `root` holds a toolkit. A CUDA runtime alone counts as one. */
static bool read_toolkit(const dl_doctor *doctor, const char *root, dl_toolkit *toolkit)
{
    dl_toolkit found = {0};
    bool known = root && dl_probe_toolkit(doctor->arena, root, &found);
    const char *runtime = runtime_of(doctor, found.path);
    const char *nvcc = NULL;
    if (known) {
        nvcc = nvcc_in(doctor, dl_path_join(doctor->arena, found.path, "bin"));
    }
    if (!found.version && nvcc) {
        found.version = nvcc_release(doctor, nvcc);
    }
    if (!found.version && runtime) {
        const char *digits =
            dl_path_name(runtime) + strlen(doctor->windows ? "cudart64_" : "libcudart.so.");
        found.version = dl_strndup(doctor->arena, digits, 2);
    }
    if (known || runtime) {
        *toolkit = found;
    }
    return known || runtime;
}

static void choose_toolkit(dl_doctor *doctor, const dl_strs *nvccs, const dl_toolkits *installed)
{
    const char *named = dl_or(doctor->subject.toolkit, doctor->subject.cuda_home);
    const char *home = dl_doctor_variable(doctor, home_variable(doctor));
    dl_toolkit at_home = {0};
    if (home && !read_toolkit(doctor, home, &at_home) && !dl_same_file(doctor, home, named)) {
        const char *better = NULL;
        if (installed->len) {
            better = dl_shown(doctor, installed->items[0].path);
        }
        dl_diagnosed(doctor, "cuda-home-invalid",
                     DL_WITH("case", better ? "other" : "", "dir", better), "%s is %s, which %s",
                     home_variable(doctor), home,
                     dl_is_dir(home) ? "holds no toolkit" : "does not exist");
    }
    if (named || doctor->prefix) {
        read_toolkit(doctor, named, &doctor->toolkit);
        return;
    }
    doctor->toolkit = at_home;
    const char *of_nvcc = NULL;
    if (nvccs->len) {
        of_nvcc = dl_path_parent(doctor->arena, dl_path_parent(doctor->arena, nvccs->items[0]));
    }
    if (!doctor->toolkit.path && !read_toolkit(doctor, of_nvcc, &doctor->toolkit) &&
        installed->len) {
        read_toolkit(doctor, installed->items[0].path, &doctor->toolkit);
    }
}

/* Returns the values for the toolkit-order findings, whose shared remedy fixes both search
 * paths. */
static dl_strs remedy_values(const dl_doctor *doctor)
{
    const char *root = doctor->toolkit.path, *runtime = runtime_of(doctor, root);
    return DL_WITH("dir", dl_shown(doctor, root), "lib",
                   dl_shown(doctor, runtime ? dl_path_parent(doctor->arena, runtime)
                                            : dl_path_join(doctor->arena, root, "lib64")));
}

static void check_nvcc(dl_doctor *doctor, const dl_strs *nvccs)
{
    const dl_toolkit *toolkit = &doctor->toolkit;
    const char *own = nvcc_in(doctor, dl_path_join(doctor->arena, toolkit->path, "bin"));
    if (nvccs->len == 0) {
        if (own) {
            dl_diagnosed(doctor, "nvcc-not-on-path", remedy_values(doctor),
                         "%s exists, but no folder on PATH has an nvcc", dl_shown(doctor, own));
        }
        return;
    }
    if (!own && doctor->prefix) {
        return; /* installed without a compiler, on purpose */
    }
    const char *first = nvccs->items[0];
    const char *release = dl_same_file(doctor, first, own) ? NULL : nvcc_release(doctor, first);
    if (!release || !toolkit->version || dl_dotted_starts(toolkit->version, release) ||
        dl_dotted_starts(release, toolkit->version)) {
        return;
    }
    bool behind = own && dl_strs_has(nvccs, dl_path_real(doctor->arena, own));
    bool is_home =
        dl_same_file(doctor, dl_doctor_variable(doctor, home_variable(doctor)), toolkit->path);
    dl_finding *finding = dl_diagnosed(
        doctor, behind ? "toolkit-order" : "nvcc-mismatch", remedy_values(doctor),
        "the first nvcc on PATH is %s, of CUDA %s, but %s %s is CUDA %s", dl_shown(doctor, first),
        release, is_home ? home_variable(doctor) : "the toolkit", dl_shown(doctor, toolkit->path),
        toolkit->version);
    /* Only a note if the toolkit was merely named or has no compiler: PATH need not match it
     * then. */
    finding->is_fault = is_home && own;
}

static void check_library_order(dl_doctor *doctor)
{
    const char *own = runtime_of(doctor, doctor->toolkit.path);
    dl_copies copies = (dl_copies){0};
    if (own) {
        copies = dl_loader_find(doctor, dl_path_name(own), NULL, NULL);
    }
    dl_toolkit other;
    if (copies.len == 0 || !copies.items[0].by_variable) {
        return;
    }
    const dl_copy *taken = &copies.items[0];
    const char *root = dl_path_parent(doctor->arena, taken->dir);
    if (dl_eq(dl_path_name(root), "bin")) {
        root = dl_path_parent(doctor->arena, root);
    }
    bool is_home = dl_same_file(doctor, dl_doctor_variable(doctor, home_variable(doctor)),
                                doctor->toolkit.path);
    if ((is_home || !doctor->subject.cuda_home) && dl_probe_toolkit(doctor->arena, root, &other) &&
        other.version && doctor->toolkit.version &&
        !dl_dotted_starts(other.version, doctor->toolkit.version)) {
        dl_diagnosed(doctor, "toolkit-order", remedy_values(doctor),
                     "the loader takes %s of CUDA %s (%s), but the toolkit is CUDA %s",
                     dl_shown(doctor, taken->path), other.version, taken->why,
                     doctor->toolkit.version)
            ->is_fault = true;
    }
}

static bool has_chosen_compiler(const dl_doctor *doctor)
{
    dl_strs names = DL_WITH("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS");
    DL_EACH (name, &names) {
        const char *flags = dl_doctor_variable(doctor, *name);
        if (flags &&
            dl_matches_any(doctor, "*-ccbin* *-compiler-bindir* *-unsupported-compiler*", flags)) {
            return true;
        }
    }
    return dl_doctor_variable(doctor, "NVCC_CCBIN") ||
           dl_is_file(dl_path_join(doctor->arena, doctor->toolkit.path, "bin/gcc"));
}

/* Visual C++'s limit is in the toolkit's own header: "#if _MSC_VER < 1910 || _MSC_VER >= 1940". */
static void check_msvc(dl_doctor *doctor, const dl_compiler *compiler)
{
    size_t size = 0;
    const char *path =
        dl_path_join(doctor->arena, doctor->toolkit.path, "include/crt/host_config.h");
    const char *header = dl_probe_read(doctor->arena, path, 64 * DL_KIB, &size);
    const char *code = dl_number_after(doctor->arena, header, "|| _MSC_VER >=");
    const char *refused = NULL;
    if (code && strlen(code) == 4) {
        refused = dl_format(doctor->arena, "%.2s.%s", code, code + 2);
    }
    if (refused && dl_compare_dotted(compiler->version, refused) >= 0) {
        dl_diagnosed(doctor, "compiler-too-new", DL_PLAIN, "%s is %s, but %s refuses %s and later",
                     dl_shown(doctor, compiler->path), compiler->version, dl_shown(doctor, path),
                     refused);
    }
}

static void check_compiler(dl_doctor *doctor, const dl_release *release)
{
    if (!nvcc_in(doctor, dl_path_join(doctor->arena, doctor->toolkit.path, "bin")) ||
        has_chosen_compiler(doctor)) {
        return;
    }
    dl_compiler compiler = dl_probe_compiler(doctor->arena);
    if (compiler.version && dl_eq(compiler.name, "msvc")) {
        check_msvc(doctor, &compiler);
    } else if (compiler.version && dl_eq(compiler.name, "gcc") && release && release->max_gcc &&
               strtol(compiler.version, NULL, 10) > strtol(release->max_gcc, NULL, 10)) {
        dl_diagnosed(doctor, "compiler-too-new", DL_WITH("gcc", release->max_gcc),
                     "%s is %s, but nvcc %s takes gcc up to %s", compiler.path, compiler.version,
                     doctor->toolkit.version, release->max_gcc);
    }
}

static void check_version(dl_doctor *doctor)
{
    const char *version = doctor->toolkit.version;
    const dl_release *release = NULL;
    if (version) {
        release = dl_catalog_release(doctor->catalog, version);
    }
    const dl_gpu *gpu = release ? dl_gpu_below(doctor, release->min_capability) : NULL;
    if (version) {
        dl_require_driver(doctor, version,
                          dl_format(doctor->arena, "the CUDA %s toolkit", version));
    }
    if (gpu) {
        dl_diagnosed(doctor, "toolkit-architecture", DL_PLAIN,
                     "CUDA %s needs capability %s, but %s has %s", version, release->min_capability,
                     gpu->name, gpu->capability);
    }
    check_compiler(doctor, release);
}

void dl_examine_toolkit(dl_doctor *doctor)
{
    dl_strs nvccs = nvccs_on_path(doctor);
    dl_toolkits installed = dl_probe_toolkits(doctor->arena);
    choose_toolkit(doctor, &nvccs, &installed);
    if (!doctor->toolkit.path) {
        return;
    }
    const char *version = doctor->toolkit.version;
    dl_link_has(doctor, DL_LINK_TOOLKIT, "CUDA %s in %s", dl_or(version, "of unknown version"),
                dl_shown(doctor, doctor->toolkit.path));
    DL_EACH (other, &installed) {
        if (other->version && !dl_eq(other->path, doctor->toolkit.path)) {
            dl_link_has(doctor, DL_LINK_TOOLKIT, "(also CUDA %s in %s)", other->version,
                        dl_shown(doctor, other->path));
        }
    }
    check_nvcc(doctor, &nvccs);
    check_library_order(doctor);
    check_version(doctor);
}
