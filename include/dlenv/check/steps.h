/* The steps of the self-test, which the doctor also runs individually. */
#ifndef DLENV_CHECK_STEPS_H
#define DLENV_CHECK_STEPS_H

#include "dlenv/check.h"

typedef struct {
    const char *name; /* normalised */
    const char *version;
    const char *site; /* the folder that it is installed in */
    const char *info; /* its .dist-info or .egg-info there */
} dl_package;

/* A Python environment, read without importing any of its packages. */
typedef struct {
    const char *python, *version;
    DL_VEC(dl_package) packages; /* in the order of sys.path */
    dl_strs library_dirs;        /* where its wheels keep CUDA libraries */
} dl_site;

/* DL_EUSAGE where `python` does not run as a Python 3. `env` is as in dl_command. */
dl_status dl_site_read(dl_arena *arena, const char *python, const dl_strs *env, dl_site *site,
                       dl_error *err);
/* Returns the first package whose name matches one of the space-separated globs, or NULL. */
const dl_package *dl_site_package(const dl_site *site, const char *patterns);

typedef struct {
    const char *module;     /* NULL ends dl_frameworks */
    const char *packages;   /* the names that it is installed under, for dl_site_package */
    const char *companions; /* modules that must be built for the same release of it */
} dl_framework;

extern const dl_framework dl_frameworks[];
/* Other packages that the self-test runs a GPU computation with. */
extern const dl_framework dl_gpu_libraries[];

/* Finds dlenv-selftest. */
dl_status dl_check_program(dl_arena *arena, const dl_check_request *request, const char **program,
                           dl_error *err);

/* Call this after dlenv-selftest fails to start. Returns a reason that also keeps NVIDIA's software
 * from running here (the system has no glibc), or NULL. */
const char *dl_check_obstacle(void);

/* These add to `report`. A child that crashes or hangs adds a failed check. */

/* Runs a program that reports in dlenv-selftest's format. If it dies between checks, the failed
 * check is called `name`. */
dl_status dl_check_child(dl_arena *arena, const dl_check_request *request, dl_command command,
                         const char *name, dl_check_report *report, dl_error *err);
/* Runs dlenv-selftest with these arguments. */
dl_status dl_check_native(dl_arena *arena, const dl_check_request *request,
                          const dl_strs *arguments, dl_check_report *report, dl_error *err);
/* Imports the framework and its companions, and runs a computation on the first `gpus` GPUs. The
 * facts of its first check have "cuda" and, if the framework reports them, "cudnn", "capabilities"
 * and the "libraries" that it loaded. */
dl_status dl_check_framework(dl_arena *arena, const dl_check_request *request, const dl_site *site,
                             const dl_framework *framework, size_t gpus, dl_check_report *report,
                             dl_error *err);
/* Looks for each of the lock's models and data sets by its name, offline. */
dl_status dl_check_models(dl_arena *arena, const dl_check_request *request, const dl_site *site,
                          dl_check_report *report, dl_error *err);
/* Runs a computation on the first `gpus` GPUs with each of dl_gpu_libraries that is installed, and
 * imports the other packages in the lock's request. */
dl_status dl_check_packages(dl_arena *arena, const dl_context *context,
                            const dl_check_request *request, const dl_site *site, size_t gpus,
                            dl_check_report *report, dl_error *err);

#endif
