/* A model of the stack as it would be installed, shared by the parts of the rehearsal. */
#ifndef DLENV_SRC_REHEARSE_STACK_H
#define DLENV_SRC_REHEARSE_STACK_H

#include "findings.h"

typedef struct library library;
typedef DL_VEC(library *) libraries;

typedef struct {
    dl_artifact *artifact;
    const findings *found; /* NULL if the package was not read */
    const char *title;     /* "torch 2.16.0" */
    const char *project;   /* the name that the catalog's rules know it by */
    bool is_conda;
    libraries binaries; /* its binaries for the target, except overwritten ones */
    bool is_requested;
    bool is_required; /* by another package */
    bool is_imported; /* it is a framework, or a package in use always imports it */
    bool is_outranked;
} stack_package;

struct library {
    stack_package *package;
    const binary *binary; /* NULL for a file that is only named like a library */
    const char *path;     /* below the prefix; for Windows, in lower case */
    const char *shown;    /* below site-packages */
    library *namesake;    /* the next library with the same file name */
    bool is_dependency;   /* another binary of its package needs it */
    bool has_checked_symbols;
    const char *missing_symbol;
};

typedef struct {
    dl_arena *arena;
    const dl_catalog *catalog;
    dl_lock *lock;
    const dl_target *target;
    const char *platform; /* "linux-x86_64" */
    dl_venv_layout layout;
    const char *conda_site; /* as dl_lock_conda_site returns it */
    const cJSON *known;     /* catalog/rehearsal/libraries.json */
    bool uses_gpu;
    bool is_partial; /* an unread package may hold libraries */

    DL_VEC(stack_package) packages; /* in the lock's order */
    /* Each maps to a stack_package. `by_name` has the wheels, and the conda packages that provide a
     * PyPI project. */
    dl_map by_name, by_conda_name, by_module;
    libraries libraries;
    dl_map at_path, named;    /* each maps to a library */
    dl_map on_target;         /* names of the libraries that the probe found */
    DL_VEC(uint32_t) exports; /* sorted symbol hashes; filled on first use */
    dl_rehearsal *result;
} stack;

/* stack.c */

void stack_open(stack *self, const dl_inspector *inspector);
/* Gives each library its place in the prefix. Call it after resolve_collisions. */
void stack_place(stack *self);
/* Returns a path or name in the form used for comparing: lower case for Windows. */
const char *stack_key(const stack *self, dl_arena *arena, const char *text);
/* Returns where a package's file is installed, as a stack_key; or NULL. */
const char *stack_destination(const stack *self, const stack_package *package, const char *path);
/* Returns `path` relative to site-packages if it is in there, else unchanged. */
const char *stack_shown(const stack *self, const char *path);
dl_rules stack_rules(const stack *self, const stack_package *package, const char *action);
/* Whether `text` matches a pattern in one of the package's catalog rules for `action`. */
bool stack_has_rule(const stack *self, const stack_package *package, const char *action,
                    const char *text);
/* Adds a library at `place`, a stack_key. Returns NULL if another is already there. */
library *stack_add_library(stack *self, stack_package *package, const char *place,
                           const binary *file);
/* Returns `path` with its `.` and `..` parts resolved. */
const char *normalized_path(dl_arena *arena, const char *path);
/* Whether `package` requires `other`, directly or indirectly. */
bool stack_requires(const stack *self, const stack_package *package, const stack_package *other);
/* Whether the package is requested and no other requires it. Being requested is not enough, since a
 * frozen environment lists every dependency too. */
bool stack_is_goal(const stack_package *package);
bool stack_is_framework(const stack *self, const stack_package *package);
/* Adds a sentence to one of the result's lists, once. */
void stack_say(const stack *self, dl_strs *list, const char *format, ...) DL_PRINTF(3, 4);
/* Adds a fault to the result, unless it repeats one. Without `is_certain` it becomes a warning. */
void stack_add_fault(const stack *self, const dl_fault *fault, bool is_certain);

/* known.c: look-ups in catalog/rehearsal/libraries.json. */

/* Whether `text` matches one of the space-separated globs, ignoring case. */
bool matches_any(const char *patterns, const char *text);
const cJSON *known_libraries(dl_arena *arena);
/* Whether the library comes with every system or driver. */
bool known_is_base(const stack *self, const char *name);
/* Returns the first row of `list` that matches the library's name, or NULL. If `cuda` is set, only
 * rows for that major version count. */
const cJSON *known_row(const stack *self, const char *list, const char *name, const char *cuda);
/* Whether the file is one of NVIDIA's libraries, whichever wheel ships it. */
bool is_made_by_nvidia(const stack *self, const library *file);
/* Returns the major version of CUDA that a binary's needed libraries or PTX imply, or NULL. */
const char *known_cuda_of(const stack *self, const binary *file);

/* collisions.c: sets each wheel's `yields_to`. */
void resolve_collisions(stack *self);

/* loader.c */

/* The result of simulating the load of one binary. */
typedef struct {
    libraries loaded;
    dl_faults faults;
    dl_supplies supplies;
    size_t supplied_faults; /* how many of `faults` adding `supplies` would fix */
    libraries off_path;     /* in the stack, but not where the loader looks */
    dl_strs needs, warnings;
} loading;

loading load_library(stack *self, library *root);
/* Returns the library that a binary always opens at run time when it uses a GPU, or NULL. */
const char *loaded_by_name(const stack *self, const library *file);
/* Returns the requirement for the wheel that has NVIDIA's library `name`, for the stack's CUDA. */
const char *nvidia_wheel_for(const stack *self, const char *name);
/* The library of that name on a binary's own search path, or NULL. */
library *find_on_search_path(const stack *self, const library *from, const char *name);

/* symbols.c */

/* Returns the newest symbol version with a label such as "GLIBC_" that `file` needs from the
 * system, or NULL. */
const char *needed_version(const stack *self, const library *file, const char *label);
/* Each adds a fault for something missing: a symbol version on the target, or a torch or NCCL
 * symbol in the stack. */
void check_versions(const stack *self, const library *file, loading *into);
void check_symbols(stack *self, library *file, loading *into);

/* conda.c */
/* Adds the conda packages' symbolic links as libraries. Call it after placing the real ones. */
void place_aliases(stack *self);
/* Returns the library `name` from the conda folders that conda's Python searches, or NULL. */
library *find_in_conda(const stack *self, const library *from, const char *name);
void judge_conda_package(const stack *self, const stack_package *package);

/* modules.c */
/* Whether the package has the top-level module `name`. */
bool holds_module(const stack *self, const stack_package *package, const char *name);
void judge_imports(const stack *self, const stack_package *package);

/* driver.c */
/* Checks the forward-compatibility libraries, then replaces self->target with a copy that has the
 * driver the stack will really use. */
void choose_effective_driver(stack *self, const dl_inspector *inspector);
/* Returns `remedy`, extended with the options that would provide driver `least` or later. */
const char *driver_remedy(const stack *self, const char *least, const char *remedy);

/* gpu.c */
void judge_gpu_code(const stack *self, const stack_package *package);

/* folders.c: puts the folder of one of NVIDIA's libraries on the library path. */
void make_findable(const stack *self, const stack_package *user, const library *wanted);

#endif
