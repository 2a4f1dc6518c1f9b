/* Simulating the dynamic loader's search, without loading anything. */
#include "checks.h"

#define LDCONFIG_TIMEOUT_MS 10000

const char *dl_doctor_variable(const dl_doctor *doctor, const char *name)
{
    size_t length = strlen(name);
    DL_EACH (change, &doctor->subject.env) {
        if (dl_starts(*change, name) && ((*change)[length] == '=' || !(*change)[length])) {
            if ((*change)[length] && (*change)[length + 1]) {
                return *change + length + 1;
            }
            return NULL;
        }
    }
    return dl_getenv(doctor->arena, name);
}

dl_strs dl_doctor_folders(const dl_doctor *doctor, const char *variable)
{
    const char *value = dl_doctor_variable(doctor, variable);
    return dl_fields(doctor->arena, dl_or(value, ""), doctor->windows ? ";\"" : ":");
}

bool dl_same_file(const dl_doctor *doctor, const char *a, const char *b)
{
    const char *real = a && b ? dl_path_real(doctor->arena, a) : NULL;
    return real && dl_eq(real, dl_path_real(doctor->arena, b));
}

const char *dl_folders_without(const dl_doctor *doctor, const char *variable, const char *dir)
{
    dl_strs all = dl_doctor_folders(doctor, variable), kept = {0};
    DL_EACH (entry, &all) {
        if (!dl_same_file(doctor, *entry, dir)) {
            DL_PUSH(doctor->arena, &kept, *entry);
        }
    }
    return dl_join(doctor->arena, &kept, doctor->windows ? ";" : ":");
}

dl_strs dl_names_in(const dl_doctor *doctor, const char *dir)
{
    dl_strs names = {0};
    dl_error ignored;
    if (dl_list_dir(doctor->arena, dir, &names, &ignored) == DL_OK) {
        return names;
    }
    return (dl_strs){0};
}

const char *dl_version_in_name(const dl_doctor *doctor, const char *path)
{
    const char *real = dl_path_real(doctor->arena, path);
    const char *version = NULL;
    if (real) {
        version = dl_number_after(doctor->arena, dl_path_name(real), ".so.");
    }
    return version && strchr(version, '.') ? version : NULL;
}

/* Reads `ldconfig -p`, with lines such as "\tlibcuda.so.1 (libc6,x86-64) =>
 * /usr/lib/libcuda.so.1". */
static void read_cache(dl_doctor *doctor)
{
    const char *program = dl_which(doctor->arena, "ldconfig");
    dl_command command = {.argv = DL_STRS(doctor->arena, dl_or(program, "/sbin/ldconfig"), "-p"),
                          .timeout_ms = LDCONFIG_TIMEOUT_MS};
    dl_outcome outcome;
    dl_error ignored;
    bool ran = dl_run(doctor->arena, &command, &outcome, &ignored) == DL_OK;
    dl_strs lines = dl_lines(doctor->arena, ran ? outcome.out : "");
    DL_EACH (line, &lines) {
        const char *arrow = strstr(*line, ") => ");
        if (arrow && dl_glob("*(*64*) => *", *line)) {
            DL_PUSH(doctor->arena, &doctor->cached, arrow + strlen(") => "));
        }
    }
}

static void add_variable(dl_doctor *doctor, const char *variable)
{
    dl_strs dirs = dl_doctor_folders(doctor, variable);
    for (size_t i = 0; i < dirs.len; i++) {
        const char *why = dl_format(doctor->arena, "entry %u of %s", (unsigned)i + 1, variable);
        DL_PUSH(doctor->arena, &doctor->search,
                (dl_copy){.dir = dl_path_absolute(doctor->arena, dirs.items[i]),
                          .why = why,
                          .by_variable = true});
    }
}

static void add_system_folder(dl_doctor *doctor, const char *dir)
{
    DL_PUSH(doctor->arena, &doctor->search,
            (dl_copy){.dir = dl_path_absolute(doctor->arena, dir), .why = "a system folder"});
}

static void read_search_order(dl_doctor *doctor)
{
    dl_arena *arena = doctor->arena;
    if (doctor->windows) {
        const char *root = dl_getenv(arena, "SystemRoot");
        add_system_folder(doctor, dl_path_join(arena, dl_or(root, "C:/Windows"), "System32"));
        add_system_folder(doctor, dl_or(root, "C:/Windows"));
        add_variable(doctor, "PATH");
        return;
    }
    add_variable(doctor, "LD_LIBRARY_PATH");
    read_cache(doctor);
    add_system_folder(doctor, dl_system_path(arena, dl_format(arena, "/usr/lib/%s-linux-gnu",
                                                              doctor->machine.arch)));
    add_system_folder(doctor, dl_system_path(arena, "/usr/lib64"));
    add_system_folder(doctor, dl_system_path(arena, "/usr/lib"));
}

/* Keeps only names that look like NVIDIA's: system folders hold thousands of other files. */
static void add_findable(dl_doctor *doctor, const char *name)
{
    if (dl_matches_any(doctor, doctor->windows ? "cu* nv*" : "libcu* libn*", name)) {
        DL_PUSH(doctor->arena, &doctor->findable, name);
    }
}

void dl_loader_start(dl_doctor *doctor)
{
    read_search_order(doctor);
    DL_EACH (place, &doctor->search) {
        dl_strs names = dl_names_in(doctor, place->dir);
        DL_EACH (name, &names) {
            add_findable(doctor, *name);
        }
    }
    DL_EACH (file, &doctor->cached) {
        add_findable(doctor, dl_path_name(*file));
    }
}

static void add_copy(const dl_doctor *doctor, dl_copies *copies, dl_copy copy, const char *name)
{
    if (!copy.path) {
        copy.path = dl_path_join(doctor->arena, copy.dir, name);
    }
    if (!copy.dir) {
        copy.dir = dl_path_parent(doctor->arena, copy.path);
    }
    if (!dl_is_file(copy.path)) {
        return;
    }
    DL_EACH (earlier, copies) {
        if (dl_same_file(doctor, earlier->path, copy.path)) {
            return;
        }
    }
    DL_PUSH(doctor->arena, copies, copy);
}

static void add_folders(const dl_doctor *doctor, dl_copies *copies, const dl_strs *dirs,
                        const char *name, const char *why)
{
    for (size_t i = 0; dirs && i < dirs->len; i++) {
        const char *dir = dl_path_real(doctor->arena, dirs->items[i]);
        if (dir) {
            add_copy(doctor, copies, (dl_copy){.dir = dir, .why = why}, name);
        }
    }
}

static void add_files(const dl_doctor *doctor, dl_copies *copies, const dl_strs *files,
                      const char *name, const char *why)
{
    DL_EACH (file, files) {
        if (dl_eq(dl_path_name(*file), name)) {
            add_copy(doctor, copies, (dl_copy){.path = *file, .why = why}, name);
        }
    }
}

dl_copies dl_loader_find(const dl_doctor *doctor, const char *name, const dl_strs *rpath,
                         const dl_strs *runpath)
{
    dl_copies copies = {0};
    const char *preload = dl_doctor_variable(doctor, "LD_PRELOAD");
    dl_strs preloaded = dl_fields(doctor->arena, dl_or(preload, ""), ": ");
    DL_EACH (file, &preloaded) {
        const char *rest = "-";
        if (dl_starts(dl_path_name(*file), name)) {
            rest = dl_path_name(*file) + strlen(name);
        }
        if (*rest == '\0' || *rest == '.') {
            add_copy(doctor, &copies, (dl_copy){.path = *file, .why = "LD_PRELOAD"}, name);
        }
    }
    add_folders(doctor, &copies, rpath, name, "the RPATH of the library that needs it");
    DL_EACH (place, &doctor->search) {
        if (place->by_variable || doctor->windows) {
            add_copy(doctor, &copies, *place, name);
        }
    }
    add_folders(doctor, &copies, runpath, name, "the RUNPATH of the library that needs it");
    add_files(doctor, &copies, &doctor->cached, name, "the loader's cache");
    DL_EACH (place, &doctor->search) {
        if (!place->by_variable) {
            add_copy(doctor, &copies, *place, name);
        }
    }
    return copies;
}

bool dl_matches_any(const dl_doctor *doctor, const char *patterns, const char *name)
{
    DL_SCRATCH(scratch);
    dl_strs globs =
        dl_fields(scratch, doctor->windows ? dl_lower(scratch, patterns) : patterns, " ");
    DL_EACH (glob, &globs) {
        if (dl_glob(*glob, doctor->windows ? dl_lower(scratch, name) : name)) {
            return true;
        }
    }
    return false;
}

dl_strs dl_loader_names(const dl_doctor *doctor, const char *patterns)
{
    dl_strs names = {0};
    DL_EACH (name, &doctor->findable) {
        if (dl_matches_any(doctor, patterns, *name)) {
            dl_strs_add(doctor->arena, &names, *name);
        }
    }
    dl_strs_sort(&names);
    return names;
}

const char *dl_library_patterns(const dl_doctor *doctor, const cJSON *library)
{
    const char *patterns = dl_json_str(library, doctor->windows ? "windows" : "linux");
    return dl_or(patterns, "");
}

const cJSON *dl_library_entry(const dl_doctor *doctor, const char *name)
{
    return dl_json_get(dl_json_get(doctor->libraries, "libraries"), name);
}

void dl_note_loaded(dl_doctor *doctor, const char *user, const char *name, const dl_copies *copies)
{
    if (copies->len == 0) {
        return;
    }
    dl_loaded loaded = {.name = name, .user = user, .why = copies->items[0].why};
    DL_EACH (copy, copies) {
        const char *real = dl_path_real(doctor->arena, copy->path);
        const char *path = dl_shown(doctor, dl_or(real, copy->path));
        if (loaded.path) {
            DL_PUSH(doctor->arena, &loaded.hidden, path);
        } else {
            loaded.path = path;
        }
    }
    DL_PUSH(doctor->arena, &doctor->diagnosis->libraries, loaded);
}
