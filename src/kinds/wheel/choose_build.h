/* Turns source code into something that a lock can hold: a wheel built here, the publisher's
 * prebuilt wheel, or the source itself, for the install to build. */
#ifndef DLENV_SRC_KINDS_WHEEL_CHOOSE_BUILD_H
#define DLENV_SRC_KINDS_WHEEL_CHOOSE_BUILD_H

#include "dlenv/build.h"
#include "dlenv/plan/planner.h"
#include "dlenv/target/probe.h"

/* The folder at the top of the tars that dlenv packs. */
#define PACKED_TOP "source"

/* Builds for one target. The planner's arena owns everything that it returns. */
typedef struct {
    planner *p;
    const dl_target *target;
    dl_python tags;
    unsigned depth;   /* above 0 for build requirements, which cannot be deferred */
    dl_strs family;   /* torch and its companions, kept out of build environments */
    const char *lead; /* torch */

    dl_interpreter python; /* this machine's; `path` is NULL until it is needed */
    dl_target host;        /* this machine; filled in along with `python` */
    dl_map answers;        /* maps an order's key to its dl_built */
    dl_map companions;     /* maps an editable wheel's digest to its source's artifact */
    /* Maps "NAME VERSION" to the dl_index_file of the publisher's wheel for the locked torch, whose
     * `file` is NULL if there is none. There is no entry until torch is known. */
    dl_map prebuilt;
} wheel_builder;

/* The state of building one source. */
typedef struct {
    wheel_builder *b;
    dl_arena *arena;            /* the planner's */
    const char *name, *version; /* NULL until read from the source */
    const char *title;
    bool editable, has_other_wheels;
    dl_built_from from;
    dl_index_file archive; /* the source archive, as an index lists it */
    const char *packed;    /* its archive or tar on this machine, or NULL */
    const char *packed_sha256;
    dl_strs files; /* below backend.root, before the build */

    dl_builder backend;
    const char *stub_index; /* the URL that a stub of NVIDIA's would download from, or NULL */
    dl_strs requires;       /* the build requirements */
    const char *prepared;   /* the digests of the wheels in the build environment, or NULL */

    dl_lock product; /* the resulting artifacts */
    dl_built *answer;
} source_job;

/* choose_build.c */

dl_status builder_init(planner *p, const dl_target *target, wheel_builder *b, dl_error *err);
dl_source_builder builder_hooks(wheel_builder *b);
dl_status builder_order(void *builder, const dl_build_order *order, const dl_built **built,
                        dl_error *err);
/* The work folder for the source at that path or URL. */
const char *builder_work_folder(const planner *p, const char *where) DL_NONNULL;
/* The rules for the job's project; none while its name is unknown. */
dl_rules job_rules(const source_job *job, const char *action);
/* The earlier lock's package of the same source, unless it is being upgraded; or NULL. */
const dl_artifact *job_earlier(const source_job *job);

/* choose_backend.c */

/* Finds this machine's Python: one of the target's release, if there is one. */
dl_status builder_find_python(wheel_builder *b, dl_error *err);
/* Reads pyproject.toml. */
dl_status backend_open(source_job *job, dl_error *err);
/* Fills in the job's product, or marks its answer as unbuildable. */
dl_status backend_build(source_job *job, dl_error *err);
/* Makes a provisional product, for use until prebuilt wheels have been looked for. It runs none of
 * the project's code, and leaves the product empty if the source states no metadata. */
dl_status backend_suppose(source_job *job, dl_error *err);

/* choose_product.c */

dl_status product_add_wheel(source_job *job, dl_made_wheel wheel, dl_error *err);
/* Adds a source that the install will build, as `install` describes. */
dl_status product_add_source(source_job *job, const dl_metadata *metadata,
                             dl_source_install install, dl_error *err);
/* Fills in `built` from the package of that name (any if NULL) in a product or an earlier lock.
 * Returns false if there is none, or if the store lacks one of its files. */
bool product_describe(wheel_builder *b, const dl_lock *product, const char *name, dl_built *built);

/* choose_requirements.c */

/* Resolves build requirements on the request's indexes. `pins` (may be NULL) are dropped if they
 * cannot be met, and each may end in a --hash. */
dl_status resolve_build_requirements(const wheel_builder *b, const dl_target *target,
                                     const dl_strs *requires, const dl_strs *pins,
                                     dl_artifacts *wheels, dl_error *err);

/* choose_git.c */

/* The URL without its login and query, which may be secret. */
const char *git_public_url(dl_arena *arena, const char *url) DL_NONNULL;
/* Runs git in `dir`. On failure, the error has the end of git's output. `output` may be NULL. */
dl_status git_run(dl_arena *arena, const char *dir, dl_strs arguments, const char **output,
                  dl_error *err);
/* Checks `ref` (NULL for the default branch) out into the new folder `dir`, with its submodules. */
dl_status git_check_out(planner *p, const char *url, const char *ref, const char *dir,
                        const char **commit, dl_error *err);

/* choose_folder.c */

/* Lists the project folder's files that go into a bundle, sorted. `scratch_dir` is an unused path,
 * which may be created. */
dl_status list_project_files(planner *p, const char *folder, const char *scratch_dir,
                             dl_strs *files, dl_error *err);
/* Packs the job's files below `root`, and sets `packed`. */
dl_status pack_source(source_job *job, const char *root, dl_error *err);

/* choose_prebuilt.c: the functions that do not depend on the chosen torch */

/* Whether the catalog knows where a project's publisher has prebuilt wheels. A NULL `version` means
 * any. */
bool has_prebuilt_rule(const wheel_builder *b, const char *name, const char *version);
dl_strs prebuilt_sources(const wheel_builder *b);
const char *prebuilt_key(dl_arena *arena, const char *name, const char *version) DL_NONNULL;
/* Sets the job's answer to the wheel on the publisher's index at `where`, or to a refusal. */
dl_status take_from_makers_index(source_job *job, const char *where, dl_error *err);

#endif
