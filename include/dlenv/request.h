/* What is wanted. Arguments, recipes, project files and an earlier lock all add to one request,
 * which the planner reads and the lock stores. */
#ifndef DLENV_REQUEST_H
#define DLENV_REQUEST_H

#include "dlenv/catalog.h"
#include "dlenv/channel.h"
#include "dlenv/hub.h"
#include "dlenv/index.h"
#include "dlenv/oci.h"

typedef enum {
    DL_NO_SOURCE,
    DL_FROM_FOLDER,
    DL_FROM_ARCHIVE,
    DL_FROM_GIT,
    DL_FROM_LOCK, /* whatever the earlier lock has; no other field is set */
} dl_source_form;

/* What a project's wheel is to be built from, in place of any index's file. */
typedef struct {
    dl_source_form form;
    /* An absolute path, an archive's http(s) URL, or a repository's URL without "git+". A URL may
     * hold a secret. */
    const char *where;
    const char *ref;          /* a branch, tag or commit; NULL for the default branch */
    const char *subdirectory; /* the folder that holds the project, or NULL */
    bool editable;
} dl_want_source;

/* A requirement or constraint, and who stated it. */
typedef struct {
    dl_requirement requirement; /* a `url` is an http(s) URL, or a local wheel's absolute path */
    const char *origin;         /* "requirements.txt line 3", "recipe torch2.5-cu124"; or NULL */
    dl_strs hashes;             /* SHA-256 digests; if any, the file must have one of them */
    bool frozen;                /* an exact pin in a file or a recipe: no extra is added to it */
    /* If a source is set, the requirement has no `url`. If only the source code states the
     * project's name, the requirement's name is "" until planning has read it. */
    dl_want_source source;
    const char *index; /* the only index that may supply the project, in the form of `index_url` */
    /* It comes from a lock file or an environment, where it is known to work with the other
     * packages there. So their requirements on its version are ignored. */
    bool locked;
    bool is_project; /* the project named by -r, whose dependencies are known without building it */
    bool overrides;  /* a constraint that replaces other projects' requirements on this one */
} dl_want;

typedef DL_VEC(dl_want) dl_wants;

/* The Python version to carry when nothing specifies one. */
#define DL_USUAL_PYTHON "3.12"

/* The value of --with-driver that lets the planner choose the version. */
#define DL_ANY_DRIVER "auto"

/* A conda package that is asked for. */
typedef struct {
    dl_conda_spec spec;
    const char *origin; /* as in dl_want */
    /* It comes from an explicit list or an environment, which is already complete. So its
     * dependencies are neither added nor checked. */
    bool locked;
} dl_conda_want;
typedef DL_VEC(dl_conda_want) dl_conda_wants;

/* A file or a folder of the user's. */
typedef struct {
    const char *name;
    const char *path; /* absolute; NULL for whatever the earlier lock has */
} dl_data_want;

/* Starts as {0}. An option left NULL takes the recipe's value, else the default. */
typedef struct {
    /* What the lock stores. A new option needs a row in src/request/stored.c. */
    const dl_recipe *recipe; /* its requirements are already in `requirements` */
    dl_wants requirements;
    dl_wants constraints; /* apply to a project only if something requires it */
    dl_strs excluded;     /* normalised names that are never added as dependencies */
    /* Project files were evaluated for this target, so the request suits no other. */
    bool evaluated;
    const char *index_url; /* a URL or a source's name that stands in for `pypi`; or NULL */
    dl_strs extra_indexes; /* URLs or sources' names */
    dl_strs find_links;    /* folders, pages on disk, URLs or sources' names */
    bool no_index;         /* look in find_links only */
    bool best_match;       /* a project on a private index may come from a public one too */
    bool require_hashes;   /* every wheel must have a --hash */
    bool no_build;         /* run no project's build backend */
    bool prereleases;      /* --pre, or --all-releases :all: */
    dl_strs all_releases;  /* normalised names that may use pre-releases; overrides `prereleases` */
    dl_strs only_final; /* normalised names that may not; overrides `prereleases`, unless ":all:" */
    const char *cuda;   /* "12", "12.4" or "12.4.1" */
    const char *toolkit;     /* "installer", "components" or "none" */
    const char *components;  /* as dl_components_select takes it */
    const char *cudnn;       /* "9", "9.5", "9.5.0.50" or "none" */
    const char *conda;       /* "miniconda", "anaconda==2023.03" or "none" */
    const char *carry;       /* a second conda installer, which is not installed */
    bool cpu;                /* plan wheels for no GPU */
    dl_strs products;        /* NVIDIA products: "cudss", "cusparselt=0.8" */
    bool cuda_compat;        /* carry the forward-compatibility libraries */
    const char *with_driver; /* "580", "580.95.05", DL_ANY_DRIVER or "none" */
    bool no_runtime;         /* do not carry the runtime DLLs that Windows may lack */
    dl_conda_wants conda_packages;
    dl_strs channels;  /* as dl_channels_named takes them, best first */
    dl_strs variables; /* each NAME=VALUE, for the conda environment */
    bool with_python;  /* carry conda-forge's Python, where no conda package is asked for */
    DL_VEC(dl_hub_spec) repositories;
    dl_strs model_includes, model_excludes; /* each [ORG/NAME:]PATTERN */
    DL_VEC(dl_data_want) data;
    dl_target target;

    /* Options for this run only, which the lock does not store. */
    const char *python;       /* the "3.10" that a project file names, or NULL */
    const char *conda_subdir; /* the platform that a list of conda packages names, or NULL */
    bool python_is_guess;     /* a carried Python's version may differ from the target's */
    bool force;               /* where nothing fits, override the refusals and record them */
    const dl_lock *previous;  /* its pins are kept where they fit; or NULL */
    const dl_lock *replaced;  /* the earlier lock, even where all its pins are dropped */
    /* A base image to carry, with its blobs available locally; or NULL. */
    const dl_oci_manifest *base;
    bool no_base;        /* drop the earlier lock's base image */
    dl_wants supplies;   /* requirements that a rehearsal found missing */
    dl_wants exclusions; /* constraints that exclude releases which failed a rehearsal */
    dl_strs runtimes;    /* the packages of DLLs that a rehearsal found missing */
    bool is_trial;       /* the lock will be discarded, so download no file to learn its digest */
    dl_strs upgrade;     /* the names that lose their pins */
} dl_plan_request;

/* The functions that add to a request fail with DL_EUSAGE. */

/* Adds the arguments of a command line: at most one recipe, and requirements. */
dl_status dl_request_add_arguments(dl_arena *arena, dl_plan_request *request,
                                   const dl_catalog *catalog, const dl_strs *arguments,
                                   dl_error *err);
/* Adds a PEP 508 requirement; the path or URL of a wheel, a source archive or a project, with any
 * [extras]; or "-e " and a project's path or URL. `origin` may be NULL. */
dl_status dl_request_add(dl_arena *arena, dl_plan_request *request, const char *text,
                         const char *origin, dl_error *err);
/* Parses the same forms as dl_request_add into `want`, leaving its origin alone. A relative path is
 * looked for in the current folder, as pip does, and then in `folder` (may be NULL). */
dl_status dl_want_parse(dl_arena *arena, const char *text, const char *folder, dl_want *want,
                        dl_error *err);
/* Adds a model or data set, in the syntax of dl_hub_spec_parse. */
dl_status dl_request_add_repository(dl_arena *arena, dl_plan_request *request, const char *text,
                                    bool is_dataset, dl_error *err);
/* Limits each pattern that names no repository to the request's current repositories, so that it
 * does not apply to one added later. If there are none yet, returns the patterns unchanged. */
dl_strs dl_request_scope_patterns(dl_arena *arena, const dl_plan_request *request,
                                  dl_strs patterns);
/* Whether --add names a repository: "hf:ORG/NAME" or "ms:ORG/NAME". */
bool dl_is_repository_spec(const char *text);
/* Adds the user's data, given as NAME=PATH. */
dl_status dl_request_add_data(dl_arena *arena, dl_plan_request *request, const char *text,
                              dl_error *err);
/* Adds a conda spec, or the URL of a conda package. `origin` may be NULL. */
dl_status dl_request_add_conda(dl_arena *arena, dl_plan_request *request, const char *text,
                               const char *origin, dl_error *err);
/* A relative path is resolved against `folder`. */
dl_status dl_request_add_channel(dl_arena *arena, dl_plan_request *request, const char *text,
                                 const char *folder, dl_error *err);
/* The first conda package of that name that is asked for, or NULL. */
const dl_conda_want *dl_request_conda_want(const dl_plan_request *request, const char *name);
/* Removes the conda packages of that name, and returns whether there were any. */
bool dl_request_drop_conda(dl_plan_request *request, const char *name);
/* Reads a pip requirements file, a conda .yml or a list that conda wrote, and the files that it
 * includes; with `constraints`, as -c does. An error names each bad line. */
dl_status dl_request_read(dl_arena *arena, dl_plan_request *request, const char *path,
                          bool constraints, const dl_events *events, dl_error *err);
/* Adds what is installed in a virtual or conda environment, and sets `python`. */
dl_status dl_request_read_environment(dl_arena *arena, dl_plan_request *request, const char *path,
                                      const dl_events *events, dl_error *err);

/* Whether -r names something for dl_request_read_projects: a pyproject.toml, another tool's lock
 * file, a setup.py or a project's folder. */
bool dl_is_project_file(const char *path);

typedef struct {
    dl_strs files; /* at least one */
    dl_selection selection;
    bool only_dependencies; /* leave out the projects themselves */
} dl_projects;

/* Adds the files' requirements for the request's target, which must be set. An error names each bad
 * line, and is DL_ENOFIT if the files do not support that target. */
dl_status dl_request_read_projects(dl_arena *arena, dl_plan_request *request,
                                   const dl_projects *projects, const dl_events *events,
                                   dl_error *err);

/* Removes the requirements for the `removed` names (normalised). Each of `added` replaces any
 * requirement for the same project; one that was requested from conda stays a conda package. */
dl_status dl_request_amend(dl_arena *arena, dl_plan_request *request, const dl_strs *added,
                           const dl_strs *removed, dl_error *err);
/* Adds the request stored in `lock`, except the target, to a request that names nothing to lock.
 * The request's own choices override the lock's. Fails if a project was given by a path or URL that
 * the lock does not record, unless that project is in `amended`. */
dl_status dl_request_recall(dl_arena *arena, dl_plan_request *request, const dl_lock *lock,
                            const dl_strs *amended, dl_error *err);
/* Fills in the choices that the recipe, or another choice, implies. */
void dl_request_complete(dl_plan_request *request);

/* The build ("cu124", "cpu") that a pin such as torch==2.5.1+cu124 names, else the one that ends an
 * index's URL; or NULL. Markers are not looked at. */
const char *dl_request_cu_tag(dl_arena *arena, const dl_plan_request *request);

/* The only index that may supply the project, or NULL. */
const char *dl_request_index_of(const dl_plan_request *request, const char *project);

/* Whether a word is one of PyTorch's tags: "cu124" or "cpu". */
bool dl_is_build_tag(const char *word);

typedef enum { DL_PRE_ON_REQUEST, DL_PRE_ALWAYS, DL_PRE_NEVER } dl_prereleases;

dl_prereleases dl_request_prereleases(const dl_plan_request *request, const char *project);

/* Sets the lock's target, recipe, requirements and request. */
dl_status dl_request_store(dl_arena *arena, const dl_plan_request *request,
                           const dl_catalog *catalog, dl_fetcher *fetcher, dl_index *index,
                           dl_lock *lock, dl_error *err);

#endif
