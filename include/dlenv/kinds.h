/* The kinds of artifact. General code reads a kind's row, and code that is about one kind calls
 * that kind's accessors: only src/kinds may test for a kind. */
#ifndef DLENV_KINDS_H
#define DLENV_KINDS_H

#include "dlenv/conda.h"

typedef struct dl_artifact dl_artifact;
typedef struct dl_lock dl_lock;
typedef struct dl_chooser dl_chooser; /* in plan/planner.h */
typedef struct dl_placer dl_placer;   /* in install/job.h */

/* In the order of a lock, and of an install. DL_KINDS is their number. */
typedef enum {
    DL_KIND_CUDA,
    DL_KIND_CUDNN,
    DL_KIND_PRODUCT,
    DL_KIND_COMPAT,
    DL_KIND_DRIVER,
    DL_KIND_RUNTIME,
    DL_KIND_PYTHON,
    DL_KIND_CONDA,
    DL_KIND_WHEEL,
    DL_KIND_SOURCE,
    DL_KIND_BUILD_WHEEL,
    DL_KIND_MODEL,
    DL_KIND_DATASET,
    DL_KIND_DATA,
    DL_KIND_BASE,
    DL_KINDS
} dl_kind;

/* An extra text file that a kind adds to a bundle. */
typedef struct {
    const char *path, *text;
} dl_kind_document;
typedef DL_VEC(dl_kind_document) dl_kind_documents;

typedef struct {
    const char *name;   /* in a lock */
    const char *folder; /* in a bundle */
    const char *suffix; /* what each file's name must end in, or NULL */
    bool unique_names;  /* a lock has at most one artifact of each name */
    /* Its artifacts are the files of named sets, and each one's `file` is NAME/PATH. */
    bool is_set;
    const char *purl_type; /* of its package URL */
    const char *sbom_type; /* of its CycloneDX component */
    /* For a kind that is requested as a whole, not through requirements: its name in messages, and
     * the option whose value "none" declines it. Otherwise both are NULL. */
    const char *title, *option;
    /* Adds what the lock has of this kind to the one-line summary of a stack. May be NULL. */
    void (*summarize)(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
    /* How to install the artifact without dlenv. Equal steps are printed once. NULL where another
     * kind's step covers it. */
    const char *(*manual_step)(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact);
    /* Adds the files that let other tools use the kind's folder in a bundle. May be NULL. */
    void (*document)(dl_arena *arena, const dl_lock *lock, dl_kind_documents *documents);
    /* Validates an artifact of this kind; errors are DL_EUSAGE. May be NULL. */
    dl_status (*check)(const dl_artifact *artifact, dl_error *err);
    /* Whether installing the artifact accepts a licence. NULL if that is never so for the kind. */
    bool (*asks_licence)(const dl_artifact *artifact);
    /* Returns the characters that the artifact's installer refuses in its destination path. The
     * pointer is NULL for a kind that refuses none. */
    const char *(*refused_in_path)(const dl_artifact *artifact, dl_os os);
    const dl_chooser *chooser;
    const dl_placer *placer; /* NULL if another kind's placer also handles this kind */
} dl_kind_row;

/* Indexed by dl_kind. */
extern const dl_kind_row dl_kinds[DL_KINDS];

const char *dl_kind_name(dl_kind kind) DL_NONNULL;
/* Accepts any letter case, and NULL. An unknown name is DL_EUSAGE. */
dl_status dl_kind_parse(const char *name, dl_kind *kind, dl_error *err);

/* Returns the artifact's path in a bundle, such as "Installers/FILE" or "Wheels/FILE". */
const char *dl_bundle_path(dl_arena *arena, const dl_artifact *artifact) DL_NONNULL;

/* Accessors. What they return points into the lock, and is NULL where it has no such artifact. */

bool dl_is_cudnn(const dl_artifact *artifact);
const dl_artifact *dl_lock_cudnn(const dl_lock *lock);

/* Whether it is one of NVIDIA's other products, such as cuDSS. */
bool dl_is_product(const dl_artifact *artifact);
/* Returns the product that a library is named after: libcusparse_lt for "libcusparseLt.so.0". */
const dl_artifact *dl_lock_product_with(const dl_lock *lock, const char *library);

/* The folder of a prefix that holds the forward-compatibility libraries. */
#define DL_COMPAT_FOLDER "compat"
bool dl_is_compat(const dl_artifact *artifact);
const dl_artifact *dl_lock_compat(const dl_lock *lock);
/* Whether the text is like "535". */
bool dl_is_driver_branch(const char *text);

/* The file in a bundle with the commands for root to install its driver. */
#define DL_DRIVER_STEPS "DRIVER.txt"
/* The driver that is carried for root to install. */
const dl_artifact *dl_lock_driver(const dl_lock *lock);
/* Returns the driver version that the stack will use on a machine that has `driver` (may be NULL):
 * that of the lock's forward-compatibility libraries, of its carried driver, or `driver` itself. */
const char *dl_lock_driver_over(const dl_lock *lock, const char *driver);
/* Hints for an error that says that the driver is too old. */
#define DL_OFFER_COMPAT "--cuda-compat runs it on this driver, with no root"
#define DL_OFFER_DRIVER "--with-driver carries a newer driver, for root to install"

/* The folder of a prefix that holds the DLLs that Windows may lack. */
#define DL_RUNTIME_FOLDER "runtime"
bool dl_is_runtime(const dl_artifact *artifact);
/* Finds a runtime by its package's name; for NULL, the first runtime. */
const dl_artifact *dl_lock_runtime(const dl_lock *lock, const char *name);

bool dl_is_python(const dl_artifact *artifact);
/* The first conda installer. */
const dl_artifact *dl_lock_python(const dl_lock *lock);

/* The folder of a prefix that holds its conda packages. */
#define DL_CONDA_FOLDER "conda"
bool dl_is_conda(const dl_artifact *artifact);
/* Finds a conda package by name; for NULL, the first conda package. */
const dl_artifact *dl_lock_conda(const dl_lock *lock, const char *name);
/* Finds the conda package that provides a PyPI project, by that project's normalised name. */
const dl_artifact *dl_lock_conda_project(const dl_lock *lock, const char *project);
/* The specs of the conda packages that were asked for. */
dl_strs dl_lock_conda_specs(dl_arena *arena, const dl_lock *lock);
/* Whether the stack is a conda environment, into which the wheels are installed too. If not, any
 * conda packages only supply the Python that venv/ is made from. */
bool dl_lock_is_conda_environment(const dl_lock *lock);
bool dl_lock_conda_has_nvcc(const dl_lock *lock);
/* Whether the target is Linux and the conda packages include `compiler`, which is as in
 * dl_source_install. */
bool dl_lock_conda_has_compiler(const dl_lock *lock, const char *compiler);
/* The conda packages, each after those that it depends on. */
typedef DL_VEC(const dl_artifact *) dl_conda_order;
dl_conda_order dl_lock_conda_order(dl_arena *arena, const dl_lock *lock);
/* Returns site-packages, below the conda folder; NULL if the conda packages include no Python. */
const char *dl_lock_conda_site(dl_arena *arena, const dl_lock *lock);
/* Returns where a package's member goes, below the conda folder. `site` is from
 * dl_lock_conda_site. */
const char *dl_conda_destination(dl_arena *arena, const dl_artifact *package, dl_os os,
                                 const char *site, const char *member) DL_NONNULL;
/* Returns the path, below the conda folder, of the package's post-link script, which may not
 * exist. */
const char *dl_conda_link_script(dl_arena *arena, const dl_artifact *package, dl_os os) DL_NONNULL;

bool dl_is_wheel(const dl_artifact *artifact);
/* Finds a wheel by its normalised name; for NULL, the first wheel. */
const dl_artifact *dl_lock_wheel(const dl_lock *lock, const char *name);
/* Whether the wheel at `path` has a local label in its name that its METADATA lacks. pip installs
 * such a file by its path, but not by its version. */
bool dl_wheel_misstates_version(const dl_artifact *wheel, const char *path);

/* Returns the first wheel that brings its own CUDA libraries. If there is one, the toolkit's
 * libraries are kept off the library path. */
const dl_artifact *dl_lock_wheel_with_cuda(const dl_lock *lock);

/* The installed wheels in placement order: where two have the same path, the earlier one wins. */
typedef DL_VEC(const dl_artifact *) dl_wheel_order;
dl_wheel_order dl_lock_wheel_order(dl_arena *arena, const dl_lock *lock);

/* The environment that the wheels are installed into: venv/, or a conda environment. Its folders
 * are below the prefix. */
typedef struct {
    const char *root, *site, *scripts, *headers;
    const char *python; /* "3.11" */
} dl_venv_layout;
/* Returns the layout that CPython uses on the lock's target. */
dl_venv_layout dl_venv_layout_of(dl_arena *arena, const dl_lock *lock, const char *python);
/* Where a wheel's member goes, below the prefix. NULL if it is in an unknown part of NAME.data. */
const char *dl_wheel_destination(dl_arena *arena, const dl_venv_layout *layout, const char *project,
                                 const char *member, bool *is_script);

/* The folder, below site-packages, where NVIDIA's wheels put a toolkit with nvcc on Linux. */
const char *dl_lock_wheels_toolkit(dl_arena *arena, const dl_lock *lock);

bool dl_is_source(const dl_artifact *artifact);
/* Whether it is a source whose wheel `install` builds. */
bool dl_is_built_at_install(const dl_artifact *artifact);
/* Whether it is a source built at install, or a wheel needed to build one. A prefix keeps neither,
 * and both are needed again when torch changes. */
bool dl_is_build_input(const dl_artifact *artifact);
/* Whether it becomes a package in venv/: a wheel, or a source built at install. */
bool dl_is_package(const dl_artifact *artifact);
const dl_artifact *dl_lock_package(const dl_lock *lock, const char *name);

bool dl_lock_has_toolkit(const dl_lock *lock);
/* Whether it has that component of the toolkit, or the installer of all of them. */
bool dl_lock_has_component(const dl_lock *lock, const char *name);

/* The folders of a prefix that hold its models and data sets, and the user's own data. */
#define DL_MODELS_FOLDER "models"
#define DL_DATA_FOLDER "data"

/* A model, a data set or the data of one --data. */
typedef struct {
    const char *name;
    struct {
        const dl_artifact *items;
        size_t len;
    } files; /* at least one, sorted by path */
    uint64_t size;
} dl_file_set;
typedef DL_VEC(dl_file_set) dl_file_sets;

bool dl_is_set_file(const dl_artifact *artifact);
bool dl_is_dataset(const dl_artifact *artifact);
bool dl_is_data(const dl_artifact *artifact);
dl_file_sets dl_lock_file_sets(dl_arena *arena, const dl_lock *lock);
/* The first file of the set of that name. */
const dl_artifact *dl_lock_set_file(const dl_lock *lock, const char *name);
bool dl_lock_has_only_sets(const dl_lock *lock);
/* Returns the names of the sets in the lock's request. */
dl_strs dl_lock_asked_sets(dl_arena *arena, const dl_lock *lock);
/* A file's path in its set. */
const char *dl_set_path(const dl_artifact *file) DL_NONNULL;
/* The set's folder, below the prefix. */
const char *dl_set_folder(dl_arena *arena, const dl_file_set *set) DL_NONNULL;
/* Returns the repository's commit or, if its hub reports none, the dl_snapshot_name of its
 * files. */
const char *dl_set_snapshot(dl_arena *arena, const dl_file_set *set) DL_NONNULL;
/* Derives a commit-like name from `sums`, a list of files in the format of sha256sum. */
const char *dl_snapshot_name(dl_arena *arena, const char *sums) DL_NONNULL;

/* Whether the name is "ORG/NAME" or "NAME". Accepts NULL. */
bool dl_is_repository_name(const char *name);
bool dl_is_revision_name(const char *name);
bool dl_is_data_name(const char *name);
/* Why a set cannot have that path, as for dl_relative_path_fault; or NULL. */
const char *dl_set_path_fault(const char *path);
/* Adds the path to `taken`, which borrows it. Returns an earlier file or folder that it would clash
 * with on a case-insensitive disk, or NULL. */
const char *dl_set_clash(dl_arena *arena, dl_map *taken, const char *path);

/* The folder of a bundle that is the OCI layout of its base image. */
#define DL_BASE_FOLDER "Base"
/* Whether it is a blob of the base image. */
bool dl_is_base(const dl_artifact *artifact);
/* The base image's manifest. */
const dl_artifact *dl_lock_base(const dl_lock *lock);

#endif
