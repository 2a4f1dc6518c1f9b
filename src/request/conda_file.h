/* Readers for conda's files. Each adds the conda packages to the request, and leaves the lines for
 * pip to its caller. */
#ifndef DLENV_SRC_REQUEST_CONDA_FILE_H
#define DLENV_SRC_REQUEST_CONDA_FILE_H

#include "dlenv/base/problems.h"
#include "dlenv/request.h"

typedef struct {
    const char *text;
    size_t number;
} pip_line;

typedef struct {
    dl_arena *arena;
    const char *path;
    dl_plan_request *request;
    dl_problems *problems; /* errors in single lines; reading continues after them */
    DL_VEC(pip_line) pip;
} conda_file;

/* conda_yaml.c: environment.yml. */
dl_status conda_yaml_read(conda_file *file, const char *text, dl_error *err);

/* conda_list.c: what `conda list` prints, plain or with --export or --explicit. */
bool conda_is_list(const dl_strs *lines);
void conda_list_read(conda_file *file, const dl_strs *lines);

/* conda.c */
/* Adds one package of a file, or a problem. One that pip installed becomes a line for pip. */
void conda_file_add(conda_file *file, const char *text, size_t number, bool locked);
/* Adds `err` to the problems, as an error in line `number`. */
void conda_file_blame(conda_file *file, size_t number, dl_error *err);
dl_status conda_add_variable(dl_arena *arena, dl_plan_request *request, const char *name,
                             const char *value, dl_error *err);
/* Write and read the conda part of a lock's "request". */
dl_status conda_store(dl_arena *arena, const dl_plan_request *request, dl_fetcher *fetcher,
                      cJSON *object, dl_error *err);
dl_status conda_recall(dl_arena *arena, dl_plan_request *request, const cJSON *object,
                       dl_error *err);

/* conda_environment.c */
/* Adds the packages in conda-meta/ to the request. Sets `site` to site-packages (NULL without a
 * Python), and adds to `owned` the names in it that those packages own. */
dl_status conda_environment_read(dl_arena *arena, dl_plan_request *request, const char *root,
                                 const char **site, dl_map *owned, dl_error *err);

#endif
