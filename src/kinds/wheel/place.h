/* The lock's wheels: in the virtual environment venv/, or among conda packages in conda/. */
#ifndef DLENV_SRC_KINDS_WHEEL_PLACE_H
#define DLENV_SRC_KINDS_WHEEL_PLACE_H

#include "dlenv/install/job.h"
#include "dlenv/target/probe.h"

/* Relative to the prefix. */
#define VENV_AREA "venv"
#define KEPT_WHEELS DL_PREFIX_META "/wheels"

/* The listing's tag for the skeleton: the files of the empty environment. A seed is a package that
 * `python -m venv` would add, such as pip; its tag is DL_SEED_TAG, its name, a colon and the start
 * of its digest. */
#define SKELETON_TAG "venv"

typedef DL_VEC(part *) part_list;

/* A package that is in venv/ and that dlenv did not install. */
typedef struct {
    const char *name, *version;
    dl_strs files; /* below the prefix */
} users_package;

typedef struct {
    job *job;
    area *area; /* where the wheels go: `own`, unless `in_conda` */
    area *own, *kept, *sources;
    bool in_conda;
    part_list packages; /* the lock's packages: `wheels`, then `builds` */
    part_list wheels;
    part_list builds; /* sources whose wheels are built here */
    part_list build_wheels;
    part_list editables; /* the trees in src/ */
    dl_strs dropped;     /* names of recorded packages to remove */

    dl_interpreter python; /* `version` is NULL if it is not installed yet */
    const char *old_base;  /* the interpreter of the venv/ that dlenv made, or NULL */
    const char *old_site;  /* site-packages, below the prefix; or NULL */
    DL_VEC(users_package) users;
    dl_strs doubted; /* the tags of wheels that pip may have left incomplete */
    bool is_wanted;  /* the prefix is to have a venv/ */
    bool remake;     /* the skeleton is made anew */

    /* Set once the environment is prepared. */
    const char *site;
    part *skeleton;
    part_list seeds;
    const char *extension; /* ".cpython-311-x86_64-linux-gnu.so"; NULL if not probed */
    const char *pip_wheel; /* the interpreter's own pip wheel, or NULL */
    program_maker programs;
} venv;

/* interpreter.c: choosing the Python that creates the environment. */
/* "3.10" for the lock's Python, or NULL for any. */
const char *wanted_python(const venv *self);
/* The interpreter of the environment, in the prefix at `dir`. */
const char *python_in(dl_arena *arena, const venv *self, const char *dir) DL_NONNULL;
/* "venv/bin", "conda/Scripts" or the like. */
const char *scripts_folder(const venv *self) DL_NONNULL;
/* Where none fits, leaves `python.path` NULL and sets `missing`. */
dl_status choose_python(venv *self, dl_error *missing, dl_error *err);
/* Sets `python`, if that program runs and fits the lock. */
dl_status take_python(venv *self, const char *program, dl_error *err);

/* image.c: the Python and the empty environment of an image. */

dl_status choose_images_python(venv *self, dl_error *err);
dl_status place_images_skeleton(const venv *self, dl_error *err);

/* installed.c: the packages that are already installed. */
/* `path` is relative to the prefix. */
bool is_site_packages(const char *path);
/* Sets `old_site`. */
void find_site(venv *self);
/* Tags the old files by wheel, which a format 1 listing did not do. Returns the tags of the wheels
 * that may be incomplete. */
dl_strs tag_format_1(const venv *self);
/* Sets `users`. */
void find_users_packages(venv *self);
const users_package *users_package_named(const venv *self, const char *name);

/* skeleton.c: the empty environment, and its seeds. */
dl_status prepare_skeleton(venv *self, dl_error *err);
dl_status place_skeleton(const venv *self, dl_error *err);

/* members.c: the files of one wheel. */
dl_status place_wheel(venv *self, const part *wheel, dl_error *err);

/* editable.c: src/. */
/* The project's folder in src/, relative to the prefix. */
const char *editable_folder(const job *owner, const dl_artifact *source) DL_NONNULL;
void add_editable(venv *self, const dl_artifact *source, const char *tag);
dl_status place_editables(const venv *self, dl_error *err);

/* build.c: the sources that are built here. */
/* A digest of everything that the built wheel depends on: the source, torch and the GPUs. */
const char *source_digest(const job *owner, const dl_artifact *source) DL_NONNULL;
/* Adds the build requirements' wheels as parts, for the sources that must be built. */
void plan_builds(venv *self);
dl_status check_builds(venv *self, dl_error *err);
/* The area's `extend` callback; in conda/, the kind's `post_install` calls it instead. */
dl_status build_sources(void *state, dl_error *err);

/* toolkit.c: the links that make a toolkit of NVIDIA's wheels. */
dl_status place_toolkit_links(const venv *self, dl_error *err);

/* rebind.c: the area's `amend` after a move. */
dl_status rebind_scripts(void *state, dl_error *err);

/* pip.c: the commands that install the wheels with pip instead, and the files that they need. */
/* The file that pip is to take for a wheel whose `path` is known. */
const char *wheel_for_pip(const venv *self, const part *wheel) DL_NONNULL;
void add_pip_commands(const venv *self);
void plan_kept_wheels(const venv *self);
dl_status place_kept_wheels(const venv *self, dl_error *err);

#endif
