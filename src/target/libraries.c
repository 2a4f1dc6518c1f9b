/* The libraries that this machine's loader finds, and how new its libstdc++ is. */
#include "dlenv/target/probe.h"

#define LARGEST_FILE (64 * DL_MIB)
#define CXX_RUNTIME "libstdc++.so.6"

typedef struct {
    dl_arena *arena;
    dl_target *target;
    dl_map seen; /* names, and the real paths of the C++ runtimes */
} survey;

static void take_newer(survey *self, const char *text, const char *field, const char *label)
{
    if (!dl_starts(text, label)) {
        return;
    }
    const char *known = dl_eq(field, "glibcxx") ? self->target->glibcxx : self->target->cxxabi;
    const char *version = text + strlen(label);
    dl_error no_number;
    if (!known || dl_compare_dotted(version, known) > 0) {
        dl_target_set(self->arena, self->target, field, version, &no_number);
    }
}

/* Reads a libstdc++'s symbol versions. Of several copies the newest counts, so that a stack is
 * refused only if none would do. */
static void read_runtime(survey *self, const char *path)
{
    DL_SCRATCH(scratch);
    const char *real = dl_path_real(self->arena, path);
    if (!real || dl_map_get(&self->seen, real)) {
        return;
    }
    dl_map_put(self->arena, &self->seen, real, real);
    size_t size = 0;
    const char *bytes =
        dl_probe_read(scratch, real, (size_t)DL_MIN(dl_stat_path(real).size, LARGEST_FILE), &size);
    for (const char *text = bytes; text < bytes + size; text += strlen(text) + 1) {
        take_newer(self, text, "glibcxx", "GLIBCXX_");
        take_newer(self, text, "cxxabi", "CXXABI_");
    }
}

/* Whether to list a library. Windows has thousands of its own DLLs, so there only those that are
 * installed separately are listed. */
static bool is_listed(const char *name)
{
    static const char *const windows[] = {"msvcp*.dll",  "vc*.dll",    "concrt*.dll",
                                          "libomp*.dll", "zlib*.dll",  "cu*64_*.dll",
                                          "nv*_*.dll",   "torch*.dll", "c10*.dll"};
    if (dl_host_os() == DL_LINUX) {
        return dl_glob("*.so", name) || dl_glob("*.so.*", name);
    }
    for (size_t i = 0; i < DL_COUNT(windows); i++) {
        if (dl_glob(windows[i], name)) {
            return true;
        }
    }
    return false;
}

static void add_library(survey *self, const char *path)
{
    const char *name = dl_path_name(path);
    name = dl_host_os() == DL_WINDOWS ? dl_lower(self->arena, name) : dl_strdup(self->arena, name);
    if (dl_eq(name, CXX_RUNTIME)) {
        read_runtime(self, path);
    }
    if (is_listed(name) && !dl_map_get(&self->seen, name)) {
        dl_map_put(self->arena, &self->seen, name, name);
        DL_PUSH(self->arena, &self->target->libraries, name);
    }
}

static void add_folder(survey *self, const char *folder)
{
    DL_SCRATCH(scratch);
    dl_strs names = {0};
    dl_error absent;
    dl_list_dir(scratch, folder, &names, &absent);
    DL_EACH (name, &names) {
        add_library(self, dl_path_join(scratch, folder, *name));
    }
}

static void add_search_path(survey *self, const char *variable)
{
    const char *value = dl_getenv(self->arena, variable);
    dl_strs folders =
        dl_fields(self->arena, dl_or(value, ""), (char[]){dl_path_list_separator(), '\0'});
    DL_EACH (folder, &folders) {
        add_folder(self, *folder);
    }
}

/* Adds the libraries in ld.so.cache, which ends with their NUL-terminated paths. */
static void add_loader_cache(survey *self)
{
    DL_SCRATCH(scratch);
    const char *cache = dl_system_path(scratch, "/etc/ld.so.cache");
    size_t size = 0;
    const char *bytes = dl_probe_read(
        scratch, cache, (size_t)DL_MIN(dl_stat_path(cache).size, LARGEST_FILE), &size);
    for (const char *text = bytes; text < bytes + size; text += strlen(text) + 1) {
        if (*text == '/') {
            add_library(self, dl_system_path(scratch, text));
        }
    }
}

/* Adds the libraries installed with a Python: conda's Python looks there first. */
static void add_pythons_own(survey *self, const char *python)
{
    DL_SCRATCH(scratch);
    const char *real = dl_path_real(scratch, python);
    if (!real) {
        return;
    }
    const char *home = dl_path_parent(scratch, real);
    if (dl_host_os() == DL_WINDOWS) {
        add_folder(self, home);
        add_folder(self, dl_path_join(scratch, home, "Library/bin"));
    } else {
        add_folder(self, dl_path_join(scratch, dl_path_parent(scratch, home), "lib"));
    }
}

void dl_probe_libraries(dl_arena *arena, const dl_interpreters *pythons, dl_target *target)
{
    survey self = {arena, target, {0}};
    if (dl_host_os() == DL_WINDOWS) {
        add_search_path(&self, "PATH");
    } else {
        add_loader_cache(&self);
        dl_strs folders = DL_STRS(arena, dl_format(arena, "/usr/lib/%s-linux-gnu", target->arch),
                                  "/lib64", "/usr/lib64", "/usr/lib");
        DL_EACH (folder, &folders) {
            add_folder(&self, dl_system_path(arena, *folder));
        }
        /* If libc was not found, as on NixOS, the list is incomplete, so report nothing. */
        if (!dl_map_get(&self.seen, "libc.so.6")) {
            target->libraries.len = 0;
            target->glibcxx = target->cxxabi = NULL;
            return;
        }
        add_search_path(&self, "LD_LIBRARY_PATH");
    }
    DL_EACH (python, pythons) {
        add_pythons_own(&self, python->path);
    }
    dl_strs_sort(&target->libraries);
}
