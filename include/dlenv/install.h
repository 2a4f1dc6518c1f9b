/* Making, updating, repairing and removing a prefix. Each change happens whole or not at all. */
#ifndef DLENV_INSTALL_H
#define DLENV_INSTALL_H

#include "dlenv/bundle.h"
#include "dlenv/prefix.h"

typedef enum {
    DL_WHEELS_IF_POSSIBLE, /* where a Python fits the lock */
    DL_WHEELS_ALWAYS,
    DL_WHEELS_AS_BEFORE, /* only to update a venv/ that dlenv made earlier */
    DL_WHEELS_NEVER,
} dl_wheels_choice;

/* Where an option is NULL or empty, an existing prefix keeps what it was made with. */
typedef struct {
    const char *prefix;
    bool prefix_is_default; /* not named by the user, so it may be another project's */
    const dl_lock *lock;
    const dl_bundle *bundle; /* the first place to look for the lock's files, or NULL */
    const char *spare;       /* the folder of another bundle that may hold some of them */
    const char *cuda_home;   /* put cuDNN into this toolkit, and install none */
    const char *models_dir;  /* keep the models and data in this folder, and not in the prefix */
    const char *python;      /* make venv/ from this interpreter */
    const char *components;  /* in the syntax of dl_components_select */
    dl_wheels_choice wheels;
    bool no_bytecode;
    bool link;    /* share files with other prefixes by hard link */
    bool copy;    /* share no files, and keep no unpacked copy in the home */
    bool force;   /* go on where the glibc or the driver is too old */
    bool repair;  /* hash every installed file, instead of trusting sizes and times */
    bool dry_run; /* check and plan, but change nothing */
    /* Called before any change, for each vendor's installer that would run. */
    bool (*accept_license)(void *user, const dl_artifact *installer);
    void *user;
} dl_install_options;

typedef struct {
    const char *prefix; /* absolute */
    dl_strs steps;      /* what was done, or would be; empty where the prefix was up to date */
    /* Paths below the prefix. */
    dl_strs restored;         /* recorded files that were missing or changed */
    dl_strs edited;           /* recorded files that were changed, and are left as they are */
    dl_strs set_aside;        /* the user's files that were moved out of the way */
    const char *set_aside_in; /* the folder that has them now, or NULL */
    /* Lines for this system's shell that make venv/, and the script in the prefix that holds them.
     * Empty and NULL for a lock without wheels. */
    dl_strs pip_commands;
    const char *pip_script;
    bool has_wheels; /* venv/ holds the lock's wheels */
    /* Why DL_WHEELS_IF_POSSIBLE left the wheels out; its status is DL_OK if it did not. */
    dl_error no_python;
    /* Where the lock carries a newer driver than the machine has: the lines that install it. */
    dl_strs root_commands;
    bool awaits_driver; /* the stack cannot run until that driver is installed */
} dl_install_report;

/* Makes the prefix match the lock, changing only what differs. A machine that cannot run the lock
 * is DL_ENOFIT, and a file that is wrong or cannot be found is DL_EINTEGRITY. */
dl_status dl_install(dl_arena *arena, const dl_context *context, const dl_install_options *options,
                     dl_install_report *report, dl_error *err);

/* Returns HOME/prefixes/NAME, named after the lock's recipe, else the bundle (may be NULL), else
 * the lock's digest. On Windows it is below ProgramData if an installer would refuse the home's
 * path. */
const char *dl_install_default_prefix(dl_arena *arena, const dl_context *context,
                                      const dl_lock *lock, const dl_bundle *bundle) DL_NONNULL;

typedef struct {
    uint64_t removed;  /* files and links */
    uint64_t restored; /* files put back in a --cuda-home */
    dl_strs kept;      /* files that dlenv did not put there, below the prefix */
    dl_strs set_aside; /* dlenv's files that the user had edited */
    const char *set_aside_in;
} dl_uninstall_report;

dl_status dl_uninstall(dl_arena *arena, const dl_context *context, const char *dir, bool dry_run,
                       dl_uninstall_report *report, dl_error *err);

#endif
