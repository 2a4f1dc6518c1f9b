/* Python's packaging rules, with no I/O: names, versions and specifiers (PEP 440), requirements and
 * markers (PEP 508), wheel names and tags, and METADATA. Results belong to the arena. */
#ifndef DLENV_PEP_H
#define DLENV_PEP_H

#include "dlenv/platform.h"

/* Names */

/* Normalises a project's or extra's name: lower case, with each run of `-_.` as one `-`. */
char *dl_pep_name(dl_arena *arena, const char *name) DL_NONNULL;
bool dl_pep_name_valid(const char *name);

/* Versions */

typedef struct {
    const char *text; /* normalised: "1.11.0+cu113" */
    uint64_t epoch;
    const uint64_t *release;
    size_t release_len;
    char pre_kind; /* 'a', 'b', 'r' (rc), or 0 */
    bool has_post, has_dev;
    uint64_t pre, post, dev;
    const char *local; /* "cu113", or NULL */
} dl_version;

/* False for text that is not a version. Numbers outside the local label must fit in 64 bits. */
bool dl_version_parse(dl_arena *arena, const char *text, dl_version *version);
int dl_version_compare(const dl_version *a, const dl_version *b);
/* Compares without the local labels. */
int dl_version_compare_public(const dl_version *a, const dl_version *b);
bool dl_version_is_prerelease(const dl_version *version);
/* The text without the local label. */
const char *dl_version_public(dl_arena *arena, const dl_version *version) DL_NONNULL;

/* Specifiers */

typedef enum {
    DL_OP_IDENTICAL, /* === */
    DL_OP_EQ,
    DL_OP_NE,
    DL_OP_COMPATIBLE,
    DL_OP_LE,
    DL_OP_GE,
    DL_OP_LT,
    DL_OP_GT,
} dl_operator;

typedef struct {
    dl_operator op;
    bool wildcard;      /* ends in ".*" */
    const char *text;   /* with its operator, without spaces: ">=1.0" */
    dl_version version; /* its `text` is NULL if the operand of === is not a valid version */
} dl_clause;

/* Every clause must hold, so an empty specifier matches any version. */
typedef DL_VEC(dl_clause) dl_specifier;

/* Parses text such as ">=1.0, !=1.3.*". Errors are DL_EUSAGE. */
dl_status dl_specifier_parse(dl_arena *arena, const char *text, dl_specifier *specifier,
                             dl_error *err);
/* Pre-releases match like any other version: whether to use one is the resolver's choice. */
bool dl_specifier_matches(const dl_specifier *specifier, const dl_version *version);
bool dl_specifier_names_prerelease(const dl_specifier *specifier);
/* The version of an exact == or ===, or NULL. */
const dl_version *dl_specifier_pin(const dl_specifier *specifier);
const char *dl_specifier_text(dl_arena *arena, const dl_specifier *specifier) DL_NONNULL;
/* Tests a version against a specifier, both as text. Returns false if either is malformed. */
bool dl_version_satisfies(const char *version, const char *specifier);

/* The interpreter that wheels are chosen for */

typedef struct {
    dl_os os;
    const char *arch;
    const char *platform; /* "linux_x86_64", "win_amd64" */
    dl_version python;    /* always three numbers: "3.10" stands for its latest patch release */
    bool any_patch;       /* no patch release was given, as in "3.10" */
    dl_strs tags;         /* "cp310-cp310-linux_x86_64", best first */
    dl_map ranks;
} dl_python;

/* Describes a CPython with the GIL. `version` is "3.10" or "3.10.12". With no `glibc`, every
 * manylinux wheel fits, and the one for the oldest glibc ranks best. Errors are DL_EUSAGE. */
dl_status dl_python_init(dl_arena *arena, dl_os os, const char *arch, const char *version,
                         const char *glibc, dl_python *python, dl_error *err);
/* Tests a Requires-Python value. NULL, or one that cannot be read, admits every Python. */
bool dl_python_admits(const dl_python *python, const char *requires_python);
/* Whether the patch release is unknown, and `requires_python` has a lower bound above X.Y.0. */
bool dl_python_may_be_too_old(const dl_python *python, const char *requires_python);
/* If the patch release is unknown, returns the X.Y releases that `requires_python` excludes with
 * !=. Otherwise the list is empty. */
dl_strs dl_python_shut_out(dl_arena *arena, const dl_python *python, const char *requires_python);

/* Requirements and markers */

typedef struct dl_marker dl_marker;

typedef struct {
    const char *text; /* as written, trimmed */
    const char *name; /* normalised */
    dl_strs extras;   /* normalised and sorted */
    dl_specifier specifier;
    const char *url;         /* after `@`, or NULL */
    const dl_marker *marker; /* or NULL */
} dl_requirement;

typedef DL_VEC(dl_requirement) dl_requirements;

/* Errors are DL_EUSAGE and quote the text. */
dl_status dl_requirement_parse(dl_arena *arena, const char *text, dl_requirement *requirement,
                               dl_error *err);
/* Returns the project names of the requirements in `texts`, skipping any that do not parse. */
dl_strs dl_requirement_names(dl_arena *arena, const dl_strs *texts);
/* As dl_requirement_parse, but accepts what old tools wrote in METADATA, such as `>=3.6.*`. */
dl_status dl_requirement_parse_lax(dl_arena *arena, const char *text, dl_requirement *requirement,
                                   dl_error *err);
/* Formats a requirement without its marker: "name[extra]>=1.0". */
const char *dl_requirement_brief(dl_arena *arena, const dl_requirement *requirement) DL_NONNULL;
dl_status dl_marker_parse(dl_arena *arena, const char *text, const dl_marker **marker,
                          dl_error *err);
/* Whether the patch release is unknown, and the marker's result could depend on it. */
bool dl_marker_needs_patch(const dl_marker *marker, const dl_python *python);
/* A NULL marker holds. `extra` is a normalised name, or NULL. If the patch release is unknown, a
 * marker holds if it does for any patch release: an unneeded package is better than a missing
 * one. */
bool dl_marker_holds(const dl_marker *marker, const dl_python *python, const char *extra);

/* A project's chosen extras and dependency groups, by normalised name. */
typedef struct {
    dl_strs extras, groups;
} dl_selection;

/* Parses and tests a lock file's marker. There `extra == "a"` and `"a" in extras` both ask whether
 * that extra is chosen, and `"a" in dependency_groups` asks it of a group (PEP 751). */
dl_status dl_marker_evaluate(const char *text, const dl_python *python,
                             const dl_selection *selection, bool *result, dl_error *err);

/* Wheel file names */

typedef struct {
    const char *name; /* normalised */
    dl_version version;
    const char *build;                      /* or NULL */
    const char *pythons, *abis, *platforms; /* dotted sets, in lower case */
} dl_wheel_name;

#define DL_TAG_UNFIT SIZE_MAX

bool dl_wheel_name_parse(dl_arena *arena, const char *file, dl_wheel_name *wheel);
/* Returns the index of the wheel's best tag in python->tags, or DL_TAG_UNFIT. */
size_t dl_wheel_rank(const dl_wheel_name *wheel, const dl_python *python);
/* A quick test of an unparsed file name: false only if it is for another system or processor. */
bool dl_wheel_may_suit(const char *file, const dl_python *python);
/* Orders build tags; the higher one wins a tie. */
int dl_wheel_compare_builds(const dl_wheel_name *a, const dl_wheel_name *b);
/* The oldest glibc that its tags admit ("2.17"), or NULL where they name none. */
const char *dl_wheel_glibc(dl_arena *arena, const dl_wheel_name *wheel);

/* METADATA */

typedef struct {
    const char *name; /* normalised */
    dl_version version;
    const char *requires_python; /* or NULL */
    const char *license;         /* one short line, or NULL */
    dl_requirements requires;
    dl_strs extras; /* normalised */
} dl_metadata;

/* Reads the headers; what follows the first blank line is ignored. Errors are DL_EUSAGE. */
dl_status dl_metadata_parse(dl_arena *arena, const char *text, dl_metadata *metadata,
                            dl_error *err);

#endif
