/* An installed stack (a prefix): its record, its environment, and the home's list of prefixes. */
#ifndef DLENV_PREFIX_H
#define DLENV_PREFIX_H

#include "dlenv/archive.h"
#include "dlenv/lock.h"

/* The folder in a prefix, and in a --cuda-home, that holds dlenv's own files. */
#define DL_PREFIX_META ".dlenv"
/* The folder in a prefix that holds the copy of dlenv from its bundle. */
#define DL_PREFIX_TOOLS "tools"
/* The folder in a prefix that holds the source of its editable projects. */
#define DL_PREFIX_SOURCES "src"

/* How a prefix was made. Paths are absolute; what does not apply is NULL or empty. */
typedef struct {
    uint64_t format;        /* the format that was read; 0 if there is no record */
    const char *dir;        /* where its scripts and its Python expect it to be */
    dl_strs bundles;        /* the bundles that it was installed from, newest first */
    const char *components; /* as given to --components */
    const char *cuda_home;  /* the existing toolkit that its cuDNN was installed into */
    const char *replaced; /* the folder, in that toolkit's .dlenv, that holds the previous cuDNN */
    const char *toolkit;  /* a toolkit outside the prefix that it only uses */
    const char *models_dir;  /* the folder outside the prefix with its models/ and data/ */
    const char *base_python; /* the interpreter that venv/ was made from */
    dl_strs unpacked;        /* the digests of the toolkit, cuDNN and Python artifacts in it */
    dl_strs wheels;          /* "NAME DIGEST" for each wheel that dlenv put in venv/ */
    bool link;               /* it shares files with other prefixes by hard link */
    bool copy;               /* the home keeps no unpacked copies for it */
} dl_record;

typedef struct {
    const char *dir; /* absolute */
    dl_lock lock;    /* without the artifacts that were not installed */
    dl_record record;
    const char *cuda; /* holds cuDNN: DIR/cuda or the --cuda-home; NULL with neither */
    /* For CUDA_HOME: `cuda`, unless the toolkit is installed in Windows itself. */
    const char *toolkit;
    const char *python; /* the interpreter of venv/, else conda/, else python/; or NULL */
    bool has_venv;
    bool is_image; /* it is being written into an image, so this machine's state is irrelevant */
    const char *dlenv; /* the prefix's own copy, or NULL */
} dl_prefix;

/* Returns `dir` as an absolute path. A link such as HOME/current is replaced by its target. */
const char *dl_prefix_path(dl_arena *arena, const char *dir) DL_NONNULL;
/* Whether dlenv has installed, or begun to install, into `dir`. */
bool dl_is_prefix(const char *dir);
/* First waits for a change that is under way, or undoes one that was cut short. A folder that holds
 * no install is DL_EUSAGE. */
dl_status dl_prefix_open(dl_arena *arena, const dl_context *context, const char *dir,
                         dl_prefix *prefix, dl_error *err);

/* Call this before running the prefix's programs. Fails with DL_EUSAGE if the prefix was moved or
 * copied, so that they would run in its original folder. */
dl_status dl_prefix_require_in_place(const dl_prefix *prefix, dl_error *err);

/* Reads the complete lock that was installed. DL_EINTEGRITY if its file has changed since. */
dl_status dl_prefix_whole_lock(dl_arena *arena, const dl_prefix *prefix, dl_lock *lock,
                               dl_error *err);
/* Lists each file that dlenv put in the prefix. Paths are below the prefix; see
 * dl_prefix_locate. */
dl_status dl_prefix_files(dl_arena *arena, const dl_prefix *prefix, dl_entries *files,
                          dl_error *err);
/* Where `dir` has, or would have, its own dlenv and its interpreters. */
const char *dl_carried_dlenv(dl_arena *arena, const char *dir) DL_NONNULL;
const char *dl_carried_python(dl_arena *arena, const char *dir) DL_NONNULL;
const char *dl_conda_python(dl_arena *arena, const char *dir) DL_NONNULL;
const char *dl_venv_python(dl_arena *arena, const char *dir) DL_NONNULL;
/* "lib64", or "lib" for a Linux toolkit that has only that. */
const char *dl_toolkit_lib(const char *toolkit) DL_NONNULL;
/* Returns the real location of a recorded path: "cuda/..." is below the --cuda-home, if there is
 * one, and "models/..." and "data/..." are below the --models-dir. */
const char *dl_prefix_locate(dl_arena *arena, const dl_prefix *prefix, const char *path) DL_NONNULL;

typedef enum {
    DL_SCAN_LARGE, /* only files that prefixes share, and only those whose time has changed */
    DL_SCAN_QUICK, /* every name, but hashes only files whose time has changed */
    DL_SCAN_FULL,  /* hashes every file */
} dl_scan_depth;

/* Recorded paths, sorted. */
typedef struct {
    dl_strs missing, changed;
    uint64_t files, bytes; /* what was checked */
} dl_damage;

/* Damage is a result here, not an error. */
dl_status dl_prefix_scan(dl_arena *arena, const dl_context *context, const dl_prefix *prefix,
                         dl_scan_depth depth, dl_damage *damage, dl_error *err);

/* The environment of a prefix. */

typedef struct {
    const char *name;
    const char *value;
} dl_variable;

typedef DL_VEC(dl_variable) dl_variables;

typedef struct {
    dl_variables variables; /* a NULL value unsets the variable, if another prefix had set it */
    dl_strs path;           /* folders to go before PATH */
    dl_strs library_path;   /* folders to go before LD_LIBRARY_PATH */
    /* The folder of the forward-compatibility libraries, or NULL. It goes before the library path,
     * but only if the machine's driver at activation is of one of `compat_branches`. */
    const char *compat;
    dl_strs compat_branches;
    /* The wheel whose own CUDA libraries keep the toolkit off the library path, or NULL. */
    const char *shadowed;
    /* The conda folder whose activate.d/ runs last, and the variables that it asks for; or NULL. */
    const char *conda;
    dl_variables conda_variables;
    const char *hub_cache; /* the folder with its models and data sets, or NULL */
    /* Libraries' own cache variables, which would override `hub_cache`. Each is changed only if the
     * user has set it. */
    dl_variables library_caches;
    const dl_prefix *saved; /* set by a caller that saves the script in that prefix */
} dl_environment;

/* The variable that names the activated prefix. */
#define DL_ACTIVE_VARIABLE "DLENV_PREFIX"
#define DL_HUB_CACHE_VARIABLE "HF_HUB_CACHE"
/* The variable that lists the variables and folders that the active prefix added, so that
 * activating another prefix can remove them. */
#define DL_ADDED_VARIABLE "DLENV_ADDED"
const char *dl_environment_added(dl_arena *arena, const dl_environment *environment) DL_NONNULL;

/* Returns the environment that activates the prefix. With `libraries`, the toolkit goes on the
 * library path even if it shadows a wheel's own CUDA libraries. */
dl_environment dl_prefix_environment(dl_arena *arena, const dl_prefix *prefix, bool libraries);
/* Returns the environment of the prefix's conda folder alone, as `conda activate` would set it. */
dl_environment dl_conda_environment(dl_arena *arena, const dl_prefix *prefix);
/* Returns the environment's library path for this machine's current driver. */
dl_strs dl_environment_library_path(dl_arena *arena, const dl_environment *environment);
/* Returns this process's PATH with the prefix's folders added, and another prefix's removed. */
dl_strs dl_environment_search_path(dl_arena *arena, const dl_environment *environment);
/* Returns the changes, for dl_command.env, that activate the environment on top of this process's
 * and remove what another prefix added. Runs a shell if conda packages have activation scripts. */
dl_strs dl_environment_changes(dl_arena *arena, const dl_environment *environment);

typedef enum { DL_SHELL_SH, DL_SHELL_FISH, DL_SHELL_CMD, DL_SHELL_POWERSHELL } dl_shell;

/* Accepts the usual names of each shell: "bash", "zsh", "pwsh". Others are DL_EUSAGE. */
dl_status dl_shell_parse(const char *name, dl_shell *shell, dl_error *err);
/* Quotes the text as one literal word for the shell. For cmd, the quoting is for a batch file. */
const char *dl_shell_quote(dl_arena *arena, dl_shell shell, const char *text) DL_NONNULL;
/* Turns cmd lines into the text of a batch file, with CRLF, that cmd reads as UTF-8. In paths,
 * `folder` (may be NULL) is replaced by `spelling`, such as "%~dp0", which no code page can
 * garble. */
const char *dl_batch_file(dl_arena *arena, const char *lines, const char *folder,
                          const char *spelling) DL_NONNULL;
/* Returns the opening lines for a script in `folder` of the prefix installed at `dir`. They end the
 * script if the prefix has been moved or copied. `folder` and `python` are below the prefix. */
const char *dl_move_guard(dl_arena *arena, dl_shell shell, const char *dir, const char *folder,
                          const char *python) DL_NONNULL;
/* Returns the text of deactivate.bat. cmd has no functions, so its `deactivate` is a file. */
const char *dl_deactivate_batch(dl_arena *arena, const dl_environment *environment) DL_NONNULL;
/* Returns a script that activates the environment when that shell sources it, and that defines
 * `deactivate`. */
const char *dl_environment_script(dl_arena *arena, const dl_environment *environment,
                                  dl_shell shell) DL_NONNULL;

/* A prefix in the home's list of installs. */

typedef struct {
    const char *name;
    const char *dir;
    bool current;
} dl_installed;
typedef DL_VEC(dl_installed) dl_installs;

/* Lists the installs by name, including those whose folders no longer exist. */
dl_status dl_installs_list(dl_arena *arena, const dl_context *context, dl_installs *installs,
                           dl_error *err);
/* Returns the prefix activated in this process's shell (with a warning if it no longer exists),
 * else the prefix that this program belongs to, else NULL. */
const char *dl_active_prefix(dl_arena *arena, const dl_context *context);
/* Finds the folder of an install by name or path; for NULL, the current prefix. Fails with
 * DL_EUSAGE if there is none. */
dl_status dl_installs_find(dl_arena *arena, const dl_context *context, const char *name,
                           const char **dir, dl_error *err);
/* Registers `dir` under its folder's name, plus a number if that is taken. The first install
 * becomes the current one. */
dl_status dl_installs_add(dl_arena *arena, const dl_context *context, const char *dir,
                          const char **name, dl_error *err);
dl_status dl_installs_remove(const dl_context *context, const char *dir, dl_error *err);
/* Points HOME/current at `dir`, atomically. */
dl_status dl_installs_use(const dl_context *context, const char *dir, dl_error *err);

#endif
