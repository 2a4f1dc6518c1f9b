/* Checks cuDNN's parts. The main library only loads them, from wherever the loader finds them, so a
 * broken install seems to work as long as the machine has another cuDNN. */
#include "selftest.h"

typedef struct {
    int major, minor; /* the first release that has it */
    const char *name;
    const char *version_check; /* or NULL */
} part;

/* Each part is listed after the parts that it needs. */
static const part parts[] = {
    {8, 0, "cudnn_ops_infer", "cudnnOpsInferVersionCheck"},
    {8, 0, "cudnn_ops_train", "cudnnOpsTrainVersionCheck"},
    {8, 0, "cudnn_cnn_infer", "cudnnCnnInferVersionCheck"},
    {8, 0, "cudnn_cnn_train", "cudnnCnnTrainVersionCheck"},
    {8, 0, "cudnn_adv_infer", "cudnnAdvInferVersionCheck"},
    {8, 0, "cudnn_adv_train", "cudnnAdvTrainVersionCheck"},
    {9, 0, "cudnn_graph", "cudnnGraphVersionCheck"},
    {9, 0, "cudnn_ops", "cudnnOpsVersionCheck"},
    {9, 0, "cudnn_cnn", "cudnnCnnVersionCheck"},
    {9, 0, "cudnn_adv", "cudnnAdvVersionCheck"},
    {9, 0, "cudnn_heuristic", NULL},
    {9, 0, "cudnn_engines_precompiled", NULL},
    {9, 0, "cudnn_engines_runtime_compiled", NULL},
    {9, 24, "cudnn_engines_tensor_ir", NULL},
    {9, 24, "cudnn_ext", NULL},
};

static bool belongs(const st_library *library, const part *it)
{
    const char *dot = strchr(library->version, '.');
    return it->major == library->major && it->minor <= (dot ? strtol(dot + 1, NULL, 10) : 0);
}

static bool resolve(const st_library *library, const part *it, char file[128],
                    char real[DL_PATH_SIZE])
{
    char path[DL_PATH_SIZE + 128];
    st_file_name(it->name, it->major, -1, file);
    snprintf(path, sizeof path, "%s/%s", library->dir, file);
    return dl_dynlib_resolve(path, real);
}

static bool all_present(const st_library *library)
{
    char missing[ST_COUNT(parts) * 128] = "";
    for (const part *it = parts; it < parts + ST_COUNT(parts); it++) {
        char file[128];
        char real[DL_PATH_SIZE];
        if (belongs(library, it) && !resolve(library, it, file, real)) {
            size_t used = strlen(missing);
            snprintf(missing + used, sizeof missing - used, "%s%s", used ? ", " : "", file);
        }
    }
    if (!missing[0]) {
        return true;
    }
    st_blame("cudnn-incomplete");
    return st_fail("cuDNN is incomplete: %s lacks %s", library->dir, missing);
}

bool st_load_cudnn_parts(const st_library *library, const char **needs_driver)
{
    ST_TRY(all_present(library));
    for (const part *it = parts; it < parts + ST_COUNT(parts); it++) {
        if (belongs(library, it) && !st_load_beside(library, it->name, it->major, -1)) {
            if (st_lacked_driver()) {
                *needs_driver = it->name;
                continue;
            }
            char file[128];
            st_file_name(it->name, it->major, -1, file);
            /* A missing symbol means that the parts come from different releases. */
            bool mixed = dl_dynlib_lacked_symbol();
            st_blame(mixed ? "cudnn-mixed" : NULL);
            return st_fail("%scannot load %s: %s", mixed ? "cuDNN is mixed between versions: " : "",
                           file, dl_dynlib_error());
        }
    }
    return true;
}

/* Whether a real file name such as "libcudnn_ops.so.9.5.0" has another version. Not every part has
 * a function to check that. */
static bool named_for_another_version(const char *real, const char *version)
{
    const char *suffix = strstr(strrchr(real, '/'), ".so.");
    return suffix && strchr(suffix + 4, '.') && !st_same_version(suffix + 4, version);
}

bool st_cudnn_parts_agree(const st_library *library)
{
    for (const part *it = parts; it < parts + ST_COUNT(parts); it++) {
        char file[128];
        char real[DL_PATH_SIZE];
        if (!belongs(library, it) || !resolve(library, it, file, real)) {
            continue;
        }
        dl_function check = NULL;
        if (it->version_check) {
            check = dl_dynlib_function(library->handle, it->version_check);
        }
        if (named_for_another_version(real, library->version) ||
            (check && ((cudnnStatus_t(*)(void))check)() != 0)) {
            st_blame("cudnn-mixed");
            return st_fail("cuDNN is mixed between versions: %s does not match the other parts",
                           file);
        }
    }
    return true;
}

typedef struct {
    const st_library *library;
    char stranger[DL_PATH_SIZE];
} search;

static void note_stranger(void *user, const char *path)
{
    search *found = user;
    const char *file = strrchr(path, '/') + 1;
    const char *name = strncmp(file, "lib", 3) == 0 ? file + 3 : file;
    size_t length = (size_t)(file - path);
    bool beside = strncmp(path, found->library->path, length) == 0 &&
                  !strchr(found->library->path + length, '/');
    bool own = st_given.dirs.len > 0 ? st_is_inside(path) : beside;
    if (strncmp(name, "cudnn", 5) == 0 && !own) {
        snprintf(found->stranger, sizeof found->stranger, "%s", path);
    }
}

bool st_cudnn_is_own(const st_library *library)
{
    search found = {.library = library};
    dl_dynlib_each(note_stranger, &found);
    if (!found.stranger[0]) {
        return true;
    }
    st_blame("cudnn-outside");
    return st_fail("%s was loaded from outside %s", found.stranger, library->dir);
}
