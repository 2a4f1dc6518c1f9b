/* Reading a project's own files, for one target.
 *
 * A reader records each fault and goes on, so that one run names them all. */
#ifndef DLENV_SRC_REQUEST_PROJECT_H
#define DLENV_SRC_REQUEST_PROJECT_H

#include "dlenv/base/problems.h"
#include "dlenv/base/toml.h"
#include "dlenv/request.h"

#define PROJECT_MAX_WANTS 10000
/* PyPI, in the form that a want's `index` takes. */
#define PROJECT_PYPI DL_SOURCE_PYPI ":"

typedef struct {
    dl_arena *arena;
    const dl_events *events;
    dl_plan_request *request;
    const dl_projects *asked;
    dl_python python;
    const char *pypi; /* the index to use where a file means PyPI */
    dl_problems problems;
    dl_wants for_builds; /* constraints that bind a build requirement to an index */
    dl_map offered_extras, offered_groups; /* each name maps to itself */
    dl_selection offered;                  /* the same, as lists */
    bool offers_any_extra;                 /* only a build can tell which extras exist */
} project_reader;

/* project_values.c */

/* Records a fault at `at`. An empty hint is replaced by a general "correct it". */
DL_PRINTF(4, 5)
void project_fault(project_reader *r, const dl_toml *at, const char *hint, const char *format, ...);
/* Records `err`, prefixed with the file and line of `at`. */
void project_record(project_reader *r, const dl_toml *at, dl_error *err);
/* Returns text such as "pyproject.toml line 3". */
const char *project_origin(project_reader *r, const dl_toml *at) DL_NONNULL;
/* Parses a TOML file. Returns NULL after a fault. */
const dl_toml *project_load(project_reader *r, const char *path);
/* Like project_load, for the file `name` in the folder of `other`. Returns NULL if it is absent. */
const dl_toml *project_load_beside(project_reader *r, const dl_toml *other, const char *name);
/* Makes `path` absolute, relative to the file that holds `at`. */
const char *project_path(project_reader *r, const dl_toml *at, const char *path) DL_NONNULL;

/* These return NULL for a missing value. For one of the wrong type they also record a fault. */
const dl_toml *project_expect(project_reader *r, const dl_toml *value, dl_toml_type type);
/* `keys` are as for dl_toml_find. */
const dl_toml *project_table(project_reader *r, const dl_toml *table, const char *keys);
const dl_toml *project_array(project_reader *r, const dl_toml *table, const char *keys);
const char *project_text(project_reader *r, const dl_toml *table, const char *keys);
bool project_flag(project_reader *r, const dl_toml *table, const char *keys, bool otherwise);
/* Returns the value as a normalised name. An invalid name is a fault. */
const char *project_name(project_reader *r, const dl_toml *value);
dl_strs project_names(project_reader *r, const dl_toml *table, const char *keys);
/* The member whose key, once normalised, is `name`. */
const dl_toml *project_member(const dl_toml *table, const char *name);

/* Whether a marker holds for the target. True for NULL. */
bool project_marker_holds(project_reader *r, const dl_toml *marker, const dl_selection *selection);
/* Whether one of a list of markers holds. True for an empty list or NULL. */
bool project_any_marker_holds(project_reader *r, const dl_toml *markers);
/* Returns `admitted`, which says whether the target's Python meets `requirement`. Records a fault
 * if not. */
bool project_check_python(project_reader *r, const dl_toml *requirement, bool admitted);
bool project_requires_python(project_reader *r, const dl_toml *table, const char *keys);

/* These register an extra or group as one that --extra or --group may name. */
void project_offer_extra(project_reader *r, const char *name);
void project_offer_group(project_reader *r, const char *name);

/* project_wants.c */

/* Where a project is, if not on an index. One of the first three is set. */
typedef struct {
    const char *path; /* relative to the file that names it */
    const char *url, *git;
    const char *ref, *subdirectory;
    bool editable;
} project_location;

/* Each of these three makes a want whose origin is `at`, or returns false after a fault. */
bool project_want(project_reader *r, const dl_toml *at, const char *text, dl_want *want);
bool project_want_versions(project_reader *r, const dl_toml *at, const char *name,
                           const dl_strs *extras, const char *specifier, dl_want *want);
bool project_want_from(project_reader *r, const dl_toml *at, const char *name,
                       const dl_strs *extras, const project_location *from, dl_want *want);
/* The branch, tag or rev of a table; or NULL. */
const char *project_git_ref(project_reader *r, const dl_toml *table);
bool want_is_located(const dl_want *want);
/* Keeps only the want's name, extras, origin and index. */
void want_drop_versions(dl_arena *arena, dl_want *want);
void project_push(project_reader *r, const dl_toml *at, dl_wants *wants, const dl_want *want);
/* Returns an index's URL or folder in the request's form; NULL for NULL and after a fault. */
const char *project_index(project_reader *r, const dl_toml *address);

/* pyproject.c */

/* What a pyproject.toml asks for. */
typedef struct {
    dl_wants requirements; /* with the project itself, if it is to be installed */
    dl_wants constraints;
    dl_strs excluded;
} declaration;

/* Adds the file's indexes to the request, and returns everything else that it asks for. */
declaration pyproject_read(project_reader *r, const dl_toml *root);
/* Whether the file lists dependencies, or says that a build determines them. */
bool pyproject_has_dependencies(const dl_toml *root);

/* pyproject_indexes.c */

/* Adds to the request the indexes that uv, Poetry or PDM would search for any project. */
void indexes_add(project_reader *r, const dl_toml *root);
/* Returns the index that a dependency names. Returns NULL after a fault, and for a flat index,
 * which is added to --find-links. `workspace` may be NULL. */
const char *indexes_named(project_reader *r, const dl_toml *root, const dl_toml *workspace,
                          const dl_toml *name);

/* uv_workspace.c */

typedef struct {
    const dl_toml *root; /* the pyproject.toml with [tool.uv.workspace]; or NULL */
    DL_VEC(const dl_toml *) members;
} uv_workspace;

/* The workspace that a project is the root or a member of. */
uv_workspace uv_workspace_of(project_reader *r, const dl_toml *project);

/* poetry.c */

/* Returns the entries of a dependency that apply to the target. A dependency is a constraint, a
 * table, or a list of tables. */
typedef DL_VEC(const dl_toml *) toml_list;
toml_list poetry_entries(project_reader *r, const dl_toml *dependency,
                         const dl_selection *selection);
/* An entry's constraint, or NULL. */
const dl_toml *poetry_constraint(const dl_toml *entry);
/* Leaves the want's `index` unset. False after a fault. */
bool poetry_want(project_reader *r, const char *name, const dl_toml *entry, dl_want *want);
/* Whether the constraint allows the version. A NULL constraint allows all. */
bool poetry_admits(project_reader *r, const dl_toml *constraint, const dl_version *version);
bool poetry_admits_python(project_reader *r, const dl_toml *constraint);

/* poetry_constraint.c */

/* Converts "^1.2 || 3.*" to one PEP 440 specifier per alternative. False if it is malformed. */
bool poetry_alternatives(dl_arena *arena, const char *constraint, dl_strs *specifiers);
/* Merges the alternatives into one specifier. PEP 440 has no "or", so older ones may have to be
 * dropped, which sets *narrowed. */
const char *poetry_union(dl_arena *arena, const dl_strs *specifiers, bool *narrowed) DL_NONNULL;

/* lock_file.c */

/* A [[package]] of uv's or Poetry's lock. */
typedef struct {
    const dl_toml *entry;
    const char *name;
    dl_version version; /* Poetry's only */
    bool is_root;       /* uv's only: the project that the lock is for */
    bool reached;
    dl_map extras; /* the extras reached so far */
} locked_package;

typedef DL_VEC(locked_package *) locked_packages;

/* Returns all the packages. `by_name` gets the locked_packages of each name. */
locked_packages locked_list_packages(project_reader *r, const dl_toml *root, dl_map *by_name);

/* A wheel or source archive that a lock file lists. */
typedef struct {
    const dl_toml *entry;
    const char *name;   /* the file's name */
    const char *digest; /* "sha256:HEX", another algorithm's, or NULL */
} locked_file;

typedef DL_VEC(locked_file) locked_files;

/* The file's name in a URL or a path; "" for NULL. */
const char *locked_file_name(project_reader *r, const char *where) DL_NONNULL;
/* The best wheel for the target, else a source archive, else the first; NULL if there is none. */
const locked_file *locked_best_file(project_reader *r, const locked_files *files);
/* Makes a want for `name==version` from `index`. Returns false after a fault. */
bool locked_pin(project_reader *r, const dl_toml *package, const char *name, const char *index,
                dl_want *want);
/* Adds a package, with the digests of those of its files that may serve the target. */
void locked_add(project_reader *r, const dl_toml *package, dl_want want, const locked_files *files,
                dl_wants *locked);
/* Whether the format's version starts with a number from 1 to `newest`. It is a fault if not. */
bool locked_check_format(project_reader *r, const dl_toml *version, unsigned newest);
/* Whether the lock was made for the target, by a list of markers. It is a fault if not. */
bool locked_check_environments(project_reader *r, const dl_toml *markers);
/* Adds the packages to the request, and checks them against what pyproject.toml asks for now. */
void locked_finish(project_reader *r, const dl_toml *root, const dl_wants *locked,
                   const declaration *declared);

/* uv_lock.c, poetry_lock.c, pylock.c */

void uv_lock_read(project_reader *r, const dl_toml *root);
void poetry_lock_read(project_reader *r, const dl_toml *root);
void pylock_read(project_reader *r, const dl_toml *root);

#endif
