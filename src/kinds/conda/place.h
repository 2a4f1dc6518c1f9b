/* conda/: the lock's conda packages, linked as conda links them. */
#ifndef DLENV_SRC_KINDS_CONDA_PLACE_H
#define DLENV_SRC_KINDS_CONDA_PLACE_H

#include "dlenv/install/job.h"

/* Relative to the prefix. */
#define CONDA_META DL_CONDA_FOLDER "/conda-meta"

typedef struct {
    part *part;
    /* Set by prepare_package, for a part that is read. The part's arena owns them. */
    DL_VEC(placement) placements;
    const char *scratch; /* path prefix for its rewritten files */
} conda_package;

typedef struct {
    job *job;
    area *area;
    DL_VEC(conda_package) packages; /* in dependency order */
    const char *root;               /* the absolute path to embed in the packages' files */
    const char *site;               /* site-packages, below `root`; NULL without a Python */
    const char *python;             /* "3.12", or NULL */
    program_maker programs;
    dl_mutex *programs_mutex;
} conda_environment;

/* For installing wheels into the conda environment. */
/* The conda part that provides a PyPI project, or NULL. */
const part *conda_part_for(const job *owner, const char *project);
/* The pip wheel bundled with conda's Python, or NULL. Call it once the packages are unpacked. */
const char *conda_pip_wheel(const job *owner);

/* members.c: computes one package's placements. Any thread may call it. */
dl_status prepare_package(conda_environment *self, conda_package *package, dl_error *err);

/* meta.c: what conda's own tools read in conda-meta/. */
/* One file of a package, for its record. */
typedef struct {
    const char *path;                   /* below the conda folder */
    const char *type;                   /* "hardlink", "softlink" and so on */
    const dl_entry *member, *installed; /* either may be NULL */
    const dl_conda_path *listed;        /* or NULL */
} linked_file;
typedef DL_VEC(linked_file) linked_files;
placement package_record(const part *package, const linked_files *files);
/* conda-meta/history, and conda-meta/state with the environment's variables. */
typedef DL_VEC(placement) meta_files;
meta_files environment_records(const conda_environment *self);

/* installed.c: marks the files of packages that the user has added or replaced with conda. */
void claim_users_packages(const conda_environment *self);

/* scripts.c */
dl_status run_link_scripts(conda_environment *self, dl_error *err);

#endif
