/* Running a project's build backend (PEP 517) in its own environment. The backend gets none of the
 * user's secrets, and no network on systems that can isolate it. */
#ifndef DLENV_BUILD_H
#define DLENV_BUILD_H

#include "dlenv/archive.h"

/* Unpacks a source archive into the new folder `dir`. *root is the archive's single top folder if
 * it has one, else `dir`; `files` are relative to *root. */
dl_status dl_source_unpack(dl_arena *arena, const char *archive, const char *sha256,
                           const char *dir, const char **root, dl_strs *files, dl_error *err);
/* Returns the length of the "NAME/" prefix that all entries share, or 0 if there is none. */
size_t dl_source_top_length(const dl_entries *entries);

/* One project's build. The arena owns every result of its steps. */
typedef struct {
    dl_arena *arena;
    const dl_context *context;
    const char *title;        /* for messages: "deepspeed 0.20.4" */
    const char *python;       /* the interpreter that creates the environment */
    const char *work;         /* an existing folder for the environment and the results */
    const char *root;         /* the source tree, which the build may change */
    const char *subdirectory; /* the project's folder below `root`, or NULL */
    const char *backend;
    dl_strs backend_path;
    dl_strs variables;   /* NAME=VALUE; each applies unless the user has set that variable */
    dl_strs programs;    /* folders for PATH */
    const char *site;    /* another site-packages that the build can import from, or NULL */
    const char *toolkit; /* for CUDA_HOME, or NULL */
    /* If set, `import torch` loads a mock with these versions, which compiles nothing. */
    const char *mock_torch, *mock_cuda;

    /* Set by the steps. A failed step's error has the last lines of its output, and the hint names
     * the log. */
    const char *output; /* the last step's output */
    const char *log;    /* the file with all the output, or NULL if none could be written */
    dl_buf transcript;
} dl_builder;

/* The user's variables that reach a build and change its result, as NAME=VALUE. */
dl_strs dl_build_settings(dl_arena *arena);

/* The next two functions run none of the project's code. */

/* Creates a fresh environment from these wheel files. */
dl_status dl_builder_prepare(dl_builder *self, const dl_strs *wheels, dl_error *err);
/* Reads what a source archive declares: its METADATA text (or NULL), and setup.py's
 * `setup_requires`. */
dl_status dl_builder_read_stated(dl_builder *self, const char **metadata, dl_strs *requires,
                                 dl_error *err);

/* The backend's hooks. */

dl_status dl_builder_requires(dl_builder *self, dl_strs *requires, dl_error *err);

typedef struct {
    const char *text;
    /* What the mock torch was asked to compile. */
    bool has_extension, uses_cuda, has_kernels;
} dl_prepared_metadata;

dl_status dl_builder_metadata(dl_builder *self, dl_prepared_metadata *metadata, dl_error *err);

typedef struct {
    const char *path;
    const char *glibc; /* the newest glibc version that its binaries need, or NULL */
    bool has_kernels;  /* one of its binaries holds GPU code */
} dl_made_wheel;

dl_status dl_builder_wheel(dl_builder *self, dl_made_wheel *wheel, dl_error *err);

/* Replaces the wheel with one that imports from the source tree, whose path relative to
 * site-packages will be `tree`. `files` lists the tree's original files. Files that the build added
 * to its packages are put in the tree, and listed in `generated`. */
dl_status dl_builder_make_editable(dl_builder *self, const dl_strs *files, const char *tree,
                                   dl_made_wheel *wheel, dl_strs *generated, dl_error *err);

#endif
