/* Finds and loads the libraries under test. */
#include "selftest.h"

/* File names are tried rather than listed, since the system's loader cannot be asked for a list. */
#define NEWEST_MAJOR 20
#define OLDEST_MAJOR 8
#define NCCL_MAJOR 2
#define LAST_MINOR_IN_A_NAME 2 /* libcudart.so.11.0, libnvrtc.so.11.2 */

static const char *const layouts[] = {
    "",          "/lib64",    "/lib",          "/bin", "/bin/x64", "/cuda/lib64",
    "/cuda/lib", "/cuda/bin", "/cuda/bin/x64",
};

static char *dirs[ST_MOST_WORDS * ST_COUNT(layouts)];
static size_t dir_count;

bool st_has(const st_words *words, const char *word)
{
    for (size_t i = 0; i < words->len; i++) {
        if (strcmp(words->items[i], word) == 0) {
            return true;
        }
    }
    return false;
}

static bool resolve_in(const char *dir, const char *separator, const char *name,
                       char real[DL_PATH_SIZE])
{
    char path[DL_PATH_SIZE];
    int length = snprintf(path, sizeof path, "%s%s%s", dir, separator, name);
    return length < (int)sizeof path && dl_dynlib_resolve(path, real);
}

bool st_find_dirs(const char **missing)
{
    for (size_t i = 0; i < st_given.dirs.len; i++) {
        for (size_t j = 0; j < ST_COUNT(layouts); j++) {
            char real[DL_PATH_SIZE];
            if (resolve_in(st_given.dirs.items[i], "", layouts[j], real)) {
                char *copy = malloc(strlen(real) + 1);
                if (!copy) {
                    abort();
                }
                dirs[dir_count++] = memcpy(copy, real, strlen(real) + 1);
            } else if (j == 0) {
                *missing = st_given.dirs.items[i];
                return false;
            }
        }
    }
    for (size_t i = dir_count; i-- > 0;) {
        dl_dynlib_search_in(dirs[i]);
    }
    return true;
}

bool st_is_inside(const char *path)
{
    for (size_t i = 0; i < dir_count; i++) {
        size_t length = strlen(dirs[i]);
        if (strncmp(path, dirs[i], length) == 0 && path[length] == '/') {
            return true;
        }
    }
    return false;
}

void st_file_name(const char *name, int major, int minor, char file[128])
{
    char version[32];
    if (minor < 0) {
        snprintf(version, sizeof version, "%d", major);
    } else {
        snprintf(version, sizeof version, dl_dynlib_windows ? "%d%d" : "%d.%d", major, minor);
    }
    if (dl_dynlib_windows) {
        snprintf(file, 128, "%s64_%s%s.dll", name, version, strcmp(name, "nvrtc") ? "" : "_0");
    } else {
        snprintf(file, 128, "lib%s.so.%s", name, version);
    }
}

static bool in_dirs(const char *file, st_library *library)
{
    for (size_t i = 0; i < dir_count; i++) {
        if (resolve_in(dirs[i], "/", file, library->path)) {
            snprintf(library->dir, sizeof library->dir, "%s", dirs[i]);
            return true;
        }
    }
    library->path[0] = '\0';
    return false;
}

static bool in_system(const char *file, st_library *library)
{
    library->handle = dl_dynlib_open(file);
    if (!library->handle || !dl_dynlib_path(library->handle, library->path)) {
        return false;
    }
    int length = (int)(strrchr(library->path, '/') - library->path);
    snprintf(library->dir, sizeof library->dir, "%.*s", length, library->path);
    return true;
}

static bool try_names(const char *name, int only, bool (*look)(const char *, st_library *),
                      st_library *library)
{
    if (strcmp(name, "nccl") == 0) {
        only = NCCL_MAJOR;
    }
    for (int major = only ? only : NEWEST_MAJOR; major >= (only ? only : OLDEST_MAJOR); major--) {
        for (int minor = -1; minor <= LAST_MINOR_IN_A_NAME; minor++) {
            char file[128];
            st_file_name(name, major, minor, file);
            if (look(file, library)) {
                library->major = major;
                return true;
            }
        }
    }
    return false;
}

bool st_locate(const char *name, int major, st_library *library)
{
    return try_names(name, major, in_dirs, library);
}

bool st_exists(const char *name)
{
    static st_library found;
    return try_names(name, 0, dir_count ? in_dirs : in_system, &found);
}

bool st_find(const char *name, st_library *library)
{
    /* Look for the major version that --cudnn names first: a toolkit may hold both 8 and 9. */
    int major = 0;
    if (st_given.cudnn && !strcmp(name, "cudnn")) {
        major = (int)strtol(st_given.cudnn, NULL, 10);
    }
    bool (*look)(const char *, st_library *) = dir_count ? in_dirs : in_system;
    if (try_names(name, major, look, library) || (major && try_names(name, 0, look, library))) {
        st_about(NULL, library->path);
        return true;
    }
    bool required = major || st_has(&st_given.required, name);
    const char *where = "the loader's search path";
    if (dir_count > 0) {
        where = st_given.dirs.items[0];
    }
    const char *others = st_given.dirs.len > 1 ? " or the other folders" : "";
    if (required) {
        return st_fail("no %s library in %s%s", name, where, others);
    }
    /* Omit the library's name, so that the report merges all absent libraries into one line. */
    return st_skip("not in %s%s", where, others);
}

bool st_load(st_library *library)
{
    if (!library->handle) {
        library->handle = dl_dynlib_open(library->path);
    }
    if (!library->handle && st_lacked_driver()) {
        return st_skip("it cannot load without the NVIDIA driver");
    }
    return library->handle || st_fail("cannot load it: %s", dl_dynlib_error());
}

/* The loader's message begins with the library that it could not find. */
bool st_lacked_driver(void)
{
    static const char driver[] = "libcuda.so.1: ";
    return strncmp(dl_dynlib_error(), driver, strlen(driver)) == 0;
}

dl_dynlib *st_load_beside(const st_library *library, const char *name, int major, int minor)
{
    char file[128];
    char path[DL_PATH_SIZE + 128];
    st_file_name(name, major, minor, file);
    snprintf(path, sizeof path, "%s/%s", library->dir, file);
    return dl_dynlib_open(path);
}

const char *st_bind(dl_dynlib *handle, const char *const *names, void *table)
{
    for (size_t i = 0; names[i]; i++) {
        dl_function function = dl_dynlib_function(handle, names[i]);
        if (!function) {
            return names[i];
        }
        memcpy((char *)table + i * sizeof function, (void *)&function, sizeof function);
    }
    return NULL;
}

bool st_bind_all(const st_library *library, const char *const *names, void *table)
{
    const char *absent = st_bind(library->handle, names, table);
    return !absent || st_fail("it has no function %s", absent);
}

bool st_same_version(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return (!*a && (!*b || *b == '.')) || (!*b && *a == '.');
}
