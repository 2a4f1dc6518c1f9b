/* The state of one examination by the doctor, and the steps that add to it. */
#ifndef DLENV_SRC_DOCTOR_CHECKS_H
#define DLENV_SRC_DOCTOR_CHECKS_H

#include "dlenv/check/steps.h"
#include "dlenv/doctor.h"
#include "dlenv/target/probe.h"

/* A library file that the dynamic loader could load. */
typedef struct {
    const char *path;
    const char *dir;
    const char *why;
    bool by_variable; /* `dir` is on LD_LIBRARY_PATH, or on Windows' PATH */
} dl_copy;
typedef DL_VEC(dl_copy) dl_copies;

typedef struct {
    const char *dir;            /* with links resolved */
    const char *version, *cuda; /* NULL where it did not load */
} dl_cudnn_found;

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    const dl_catalog *catalog;
    const dl_prefix *prefix;
    dl_check_request subject;
    dl_diagnosis *diagnosis;
    cJSON *faults, *errors, *libraries; /* the JSON files of catalog/doctor */
    bool windows;

    dl_target machine;
    const char *driver_cuda; /* the newest CUDA that the driver runs, or NULL */
    dl_copies search;        /* the folders of the loader's variable, then the system's */
    dl_strs cached;          /* the files in ld.so.cache */
    dl_strs findable;        /* names of the NVIDIA libraries in `search` and `cached` */
    dl_toolkit toolkit;      /* `path` is NULL where there is none */
    dl_site site;            /* `python` is NULL where there is none */
    DL_VEC(dl_cudnn_found) cudnns;
    dl_strs observed; /* the libraries that the frameworks loaded when imported */
} dl_doctor;

/* findings.c */

/* Records the finding `id` of catalog/doctor/faults.json, or adds evidence if it is already
 * recorded. `values` alternates the names of {placeholders} in its texts with their values; "case"
 * selects its remedy. The result is valid until the next call. */
dl_finding *dl_diagnosed(dl_doctor *doctor, const char *id, dl_strs values, const char *evidence,
                         ...) DL_PRINTF(4, 5);
#define DL_WITH(...) DL_STRS(doctor->arena, __VA_ARGS__)
#define DL_PLAIN ((dl_strs){0})
/* Notes something found at a link of the chain from GPU to framework, and marks the link
 * present. */
void dl_link_has(dl_doctor *doctor, dl_link_id link, const char *format, ...) DL_PRINTF(3, 4);
size_t dl_fault_count(const dl_doctor *doctor);
/* Returns the path in the system's native form, for display. */
const char *dl_shown(const dl_doctor *doctor, const char *path) DL_NONNULL;

/* loader.c */

/* Returns a variable as the examined programs see it, with any prefix activated. NULL if unset. */
const char *dl_doctor_variable(const dl_doctor *doctor, const char *name);
dl_strs dl_doctor_folders(const dl_doctor *doctor, const char *variable);
/* Returns the variable's value with the folder `dir` removed. */
const char *dl_folders_without(const dl_doctor *doctor, const char *variable, const char *dir);
/* Lists a folder. The list is empty if the folder cannot be read. */
dl_strs dl_names_in(const dl_doctor *doctor, const char *dir);
bool dl_same_file(const dl_doctor *doctor, const char *a, const char *b);
/* Returns "9.5.0" for a path that resolves to libcudnn.so.9.5.0; NULL if there is no minor
 * version. */
const char *dl_version_in_name(const dl_doctor *doctor, const char *path);

void dl_loader_start(dl_doctor *doctor);
/* Returns the distinct copies of a library, in the order that the loader tries them. `rpath` and
 * `runpath` belong to the library that needs it, and may be NULL. */
dl_copies dl_loader_find(const dl_doctor *doctor, const char *name, const dl_strs *rpath,
                         const dl_strs *runpath);
/* The names that the loader can find and that match one of these space-separated globs. */
dl_strs dl_loader_names(const dl_doctor *doctor, const char *patterns);
bool dl_matches_any(const dl_doctor *doctor, const char *patterns, const char *name);
/* Returns the globs for a library's file on this system. `library` is an entry of
 * libraries.json. */
const char *dl_library_patterns(const dl_doctor *doctor, const cJSON *library) DL_NONNULL;
const cJSON *dl_library_entry(const dl_doctor *doctor, const char *name);
void dl_note_loaded(dl_doctor *doctor, const char *user, const char *name, const dl_copies *copies);

/* The steps of an examination, in the order that they run. */

dl_status dl_examine_driver(dl_doctor *doctor, dl_error *err);
/* Records a fault unless the driver runs this CUDA. `what` names the thing that needs it. */
void dl_require_driver(dl_doctor *doctor, const char *cuda, const char *what);
/* The first GPU whose capability is below this one, or NULL. */
const dl_gpu *dl_gpu_below(const dl_doctor *doctor, const char *capability);
void dl_examine_toolkit(dl_doctor *doctor);
/* Returns the library folders of the toolkit at `root` (may be NULL), with links resolved. */
dl_strs dl_toolkit_library_dirs(const dl_doctor *doctor, const char *root);
dl_status dl_examine_cudnn(dl_doctor *doctor, dl_error *err);
dl_status dl_examine_frameworks(dl_doctor *doctor, dl_error *err);
/* Looks for libraries that hide a wheel's own. Call it after the frameworks were imported. */
void dl_examine_shadows(dl_doctor *doctor);
/* Whether `dlenv repair` would restore this package. */
bool dl_is_locked(const dl_doctor *doctor, const dl_package *package);
bool dl_is_wheel_dir(const dl_doctor *doctor, const char *dir);
/* Returns the first wheel library folder that has this library, or NULL. */
const char *dl_wheel_dir_with(const dl_doctor *doctor, const char *name);
/* Records each missing dependency of the DLLs in `dir` that match these globs. */
void dl_find_missing_dlls(dl_doctor *doctor, const char *dir, const char *patterns,
                          dl_link_id link);
/* Records a fault unless the loader, a wheel or the folder `beside` (may be NULL) has this
 * library. */
void dl_require_library(dl_doctor *doctor, const char *name, const char *beside, dl_link_id link);
/* Records a fault unless the loader finds this library. Wheels do not count: the program that
 * failed to load it did not look there. */
void dl_require_on_path(dl_doctor *doctor, const char *name, dl_link_id link);
/* The folder of a wheel, a toolkit, conda or WSL2 that has this library, or NULL. */
const char *dl_dir_off_path(const dl_doctor *doctor, const char *name);
/* Records a fault for each library that `error` reports missing, unless the loader finds it. */
void dl_look_for_libraries(dl_doctor *doctor, const char *error);
void dl_explain(dl_doctor *doctor, const char *text);
/* Masks the credentials in the diagnosis's evidence and variables. */
void dl_scrub(dl_arena *arena, dl_diagnosis *diagnosis);

#endif
