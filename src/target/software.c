/* This machine's Pythons, compiler and CUDA toolkits. */
#include "programs.h"

#define MAX_VERSION_FILE (256 * DL_KIB)

/* The script first drops the current folder from sys.path, so that its files are not imported. */
static const char describe_python[] =
    "import sys; sys.path[:] = [p for p in sys.path if p]; "
    "from importlib.util import find_spec as f; import os, sysconfig; "
    "print('dlenv', '%d.%d.%d' % sys.version_info[:3], bool(f('pip')), bool(f('ensurepip')), "
    "os.path.isfile(os.path.join(sysconfig.get_path('include'), 'Python.h')))";

bool dl_probe_python(dl_arena *arena, const char *program, dl_interpreter *python)
{
    const char *path = strpbrk(program, "/\\") ? program : dl_which(arena, program), *output = NULL;
    if (!path || !dl_probe_run(arena, DL_STRS(arena, path, "-c", describe_python),
                               DL_OUTPUT_CAPTURE, &output)) {
        return false;
    }
    const char *answer = strstr(output, "dlenv 3.");
    dl_strs words = dl_fields(arena, dl_or(answer, ""), " \r\n");
    if (words.len < 4) {
        return false;
    }
    *python = (dl_interpreter){.path = dl_path_absolute(arena, path),
                               .version = words.items[1],
                               .has_pip = dl_eq(words.items[2], "True"),
                               .has_venv = dl_eq(words.items[3], "True"),
                               .has_headers = words.len > 4 && dl_eq(words.items[4], "True")};
    return true;
}

/* Adds the Pythons that `py -0p` lists, in lines such as " -V:3.12 *   C:\Python312\python.exe". */
static void add_launcher_pythons(dl_arena *arena, dl_strs *programs)
{
    const char *output = "";
    if (dl_host_os() == DL_WINDOWS) {
        dl_probe_run(arena, DL_STRS(arena, "py", "-0p"), DL_OUTPUT_CAPTURE, &output);
    }
    dl_strs lines = dl_lines(arena, output);
    DL_EACH (line, &lines) {
        const char *drive = strstr(*line, ":\\");
        if (drive && drive > *line) {
            DL_PUSH(arena, programs, dl_trim(arena, drive - 1));
        }
    }
}

/* On Windows, try python first: python3 is usually the Microsoft Store's placeholder. */
static dl_strs default_names(dl_arena *arena)
{
    if (dl_host_os() == DL_WINDOWS) {
        return DL_STRS(arena, "python", "python3");
    }
    return DL_STRS(arena, "python3", "python");
}

static bool first_python(dl_arena *arena, const dl_strs *programs, dl_interpreter *python)
{
    DL_EACH (program, programs) {
        if (dl_probe_python(arena, *program, python)) {
            return true;
        }
    }
    return false;
}

bool dl_probe_default_python(dl_arena *arena, dl_interpreter *python)
{
    dl_strs names = default_names(arena), launched = {0};
    if (first_python(arena, &names, python)) {
        return true;
    }
    add_launcher_pythons(arena, &launched);
    return first_python(arena, &launched, python);
}

/* Adds the paths of the entries in `dir` that match `pattern`. */
static void add_matches(dl_arena *arena, const char *dir, const char *pattern, dl_strs *paths)
{
    dl_strs names = {0};
    dl_error ignored;
    if (!dir || dl_list_dir(arena, dir, &names, &ignored) != DL_OK) {
        return;
    }
    DL_EACH (name, &names) {
        if (dl_glob(pattern, *name)) {
            DL_PUSH(arena, paths, dl_path_join(arena, dir, *name));
        }
    }
}

/* False for a path that is absent, or that leads to the same place as an earlier one. */
static bool is_new(dl_arena *arena, dl_strs *seen, const char *path)
{
    const char *real = path ? dl_path_real(arena, path) : NULL;
    size_t before = seen->len;
    if (real) {
        dl_strs_add(arena, seen, real);
    }
    return seen->len > before;
}

dl_interpreters dl_probe_pythons(dl_arena *arena, bool (*skip)(const char *path))
{
    static const char *const patterns[] = {"python3", "python3.?", "python3.??", "python.exe"};
    dl_strs names = default_names(arena), programs = {0}, seen = {0};
    DL_EACH (name, &names) {
        DL_PUSH(arena, &programs, dl_which(arena, *name));
    }
    const char *path = dl_getenv(arena, "PATH");
    dl_strs dirs = dl_split(arena, dl_or(path, ""), dl_path_list_separator());
    DL_EACH (dir, &dirs) {
        /* Skip python.exe on Linux: WSL2 has Windows' folders, and so its Pythons, on PATH. */
        size_t count = DL_COUNT(patterns) - (dl_host_os() == DL_WINDOWS ? 0 : 1);
        for (size_t i = 0; i < count && dl_path_is_absolute(*dir); i++) {
            add_matches(arena, *dir, patterns[i], &programs);
        }
    }
    add_launcher_pythons(arena, &programs);
    dl_interpreters found = {0};
    DL_EACH (program, &programs) {
        dl_interpreter python;
        if (!*program || (skip && skip(*program)) || !is_new(arena, &seen, *program) ||
            !dl_probe_python(arena, *program, &python)) {
            continue;
        }
        /* Version managers put several scripts for one Python in one folder. */
        const char *key =
            dl_format(arena, "%s %s", dl_path_parent(arena, python.path), python.version);
        if (!dl_strs_has(&seen, key)) {
            DL_PUSH(arena, &seen, key);
            DL_PUSH(arena, &found, python);
        }
    }
    return found;
}

dl_compiler dl_probe_compiler(dl_arena *arena)
{
    /* Each prints its banner on stderr. Microsoft's is localised, so match only its number. */
    static const struct {
        const char *name, *program, *label;
    } compilers[] = {
        {"gcc", "gcc", "gcc version"}, {"clang", "clang", "clang version"}, {"msvc", "cl", " 19."}};
    for (size_t i = 0; i < DL_COUNT(compilers); i++) {
        bool msvc = dl_eq(compilers[i].name, "msvc");
        const char *path = dl_which(arena, compilers[i].program), *output = NULL;
        if (!path || msvc != (dl_host_os() == DL_WINDOWS)) {
            continue;
        }
        dl_probe_run(arena, msvc ? DL_STRS(arena, path) : DL_STRS(arena, path, "-v"),
                     DL_OUTPUT_MERGE, &output);
        const char *version = dl_number_after(arena, output, compilers[i].label);
        return (dl_compiler){compilers[i].name, path,
                             msvc && version ? dl_format(arena, "19.%s", version) : version};
    }
    return (dl_compiler){0};
}

static const char *read_below(dl_arena *arena, const char *root, const char *name)
{
    size_t size = 0;
    const char *path = dl_path_join(arena, root, name);
    return dl_probe_read(arena, path, (size_t)DL_MIN(dl_stat_path(path).size, MAX_VERSION_FILE),
                         &size);
}

/* Falls back on cuda.h, since a toolkit assembled from components has no version file. */
static const char *toolkit_version(dl_arena *arena, const char *root)
{
    cJSON *json = NULL;
    dl_error ignored;
    const char *version = NULL;
    if (dl_json_parse(arena, read_below(arena, root, "version.json"), root, &json, &ignored) ==
        DL_OK) {
        version = dl_json_str(dl_json_get(json, "cuda"), "version");
    }
    if (!version) {
        version = dl_number_after(arena, read_below(arena, root, "version.txt"), "CUDA Version");
    }
    const char *code =
        dl_number_after(arena, read_below(arena, root, "include/cuda.h"), "#define CUDA_VERSION");
    uint64_t number = 0;
    if (!version && code && dl_parse_u64(code, &number)) {
        version = dl_format(arena, "%" PRIu64 ".%" PRIu64, number / 1000, number % 1000 / 10);
    }
    return version;
}

static const char *cudnn_version(dl_arena *arena, const char *root)
{
    const char *header = read_below(arena, root, "include/cudnn_version.h");
    if (!header[0]) {
        header = read_below(arena, root, "include/cudnn.h");
    }
    const char *major = dl_number_after(arena, header, "#define CUDNN_MAJOR");
    const char *minor = dl_number_after(arena, header, "#define CUDNN_MINOR");
    const char *patch = dl_number_after(arena, header, "#define CUDNN_PATCHLEVEL");
    if (major && minor && patch) {
        return dl_format(arena, "%s.%s.%s", major, minor, patch);
    }
    return NULL;
}

bool dl_probe_toolkit(dl_arena *arena, const char *path, dl_toolkit *toolkit)
{
    const char *root = dl_path_real(arena, path);
    if (!root) {
        return false;
    }
    *toolkit = (dl_toolkit){root, toolkit_version(arena, root), cudnn_version(arena, root)};
    return toolkit->version || dl_is_file(dl_path_join(arena, root, "bin/nvcc")) ||
           dl_is_file(dl_path_join(arena, root, "bin/nvcc.exe"));
}

dl_toolkits dl_probe_toolkits(dl_arena *arena)
{
    dl_strs roots = DL_STRS(arena, dl_getenv(arena, "CUDA_HOME"), dl_getenv(arena, "CUDA_PATH"));
    const char *nvcc = dl_which(arena, "nvcc"), *programs = dl_getenv(arena, "ProgramFiles");
    nvcc = nvcc ? dl_path_real(arena, nvcc) : NULL;
    if (nvcc) {
        DL_PUSH(arena, &roots, dl_path_parent(arena, dl_path_parent(arena, nvcc)));
    }
    if (dl_host_os() == DL_LINUX) {
        add_matches(arena, dl_system_path(arena, "/usr/local"), "cuda*", &roots);
        add_matches(arena, dl_system_path(arena, "/opt"), "cuda*", &roots);
    } else if (programs) {
        add_matches(arena, dl_path_join(arena, programs, "NVIDIA GPU Computing Toolkit/CUDA"), "v*",
                    &roots);
    }
    dl_toolkits found = {0};
    dl_strs seen = {0};
    DL_EACH (root, &roots) {
        dl_toolkit toolkit;
        if (is_new(arena, &seen, *root) && dl_probe_toolkit(arena, *root, &toolkit)) {
            DL_PUSH(arena, &found, toolkit);
        }
    }
    return found;
}
