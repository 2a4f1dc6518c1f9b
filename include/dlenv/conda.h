/* conda's packaging rules, with no I/O: versions (CEP 33), specs (CEP 29), records and repodata
 * (CEP 36), and what a package says of its files (CEP 34). Results belong to the arena. */
#ifndef DLENV_CONDA_H
#define DLENV_CONDA_H

#include "dlenv/platform.h"

#define DL_CONDA_NOARCH "noarch"

/* "linux-64", "linux-aarch64" or "win-64". */
const char *dl_conda_subdir(dl_os os, const char *arch) DL_NONNULL;
/* Whether `name` is a channel's folder for some platform, such as "osx-arm64" or "noarch". */
bool dl_conda_is_subdir(const char *name);

/* Versions */

int dl_conda_version_compare(const char *a, const char *b);
/* Whether `version` matches `prefix.*`: 1.8 matches 1.8.2 and 1.8rc1, but not 1.80. */
bool dl_conda_version_starts(const char *version, const char *prefix);

/* Records */

/* One package, as repodata describes it. Absent fields are NULL, 0 or empty. */
typedef struct {
    const char *file, *subdir;
    const char *name, *version, *build;
    uint64_t build_number;
    uint64_t timestamp; /* in milliseconds */
    uint64_t size;
    const char *sha256, *md5, *license;
    dl_strs depends, constrains; /* specs */
    const char *track_features;  /* each makes the package a worse choice */
    const char *noarch;          /* "python" or "generic" */
    /* Set by conda's python package if its site-packages is in an unusual place. */
    const char *site_packages;
} dl_conda_record;
typedef DL_VEC(dl_conda_record) dl_conda_records;

/* Reads a repodata entry or an info/index.json, and borrows its strings. Does not set `file`. */
void dl_conda_record_read(dl_arena *arena, const cJSON *object, dl_conda_record *record);
/* Returns NULL if the record's names are safe in paths and scripts, else the reason as static
 * text. */
const char *dl_conda_record_fault(const dl_conda_record *record);
/* Adds the record's fields to `object`, under repodata's keys. */
void dl_conda_record_write(const dl_conda_record *record, cJSON *object);
/* Returns a deep copy. */
dl_conda_record dl_conda_record_copy(dl_arena *arena, const dl_conda_record *record);
/* Returns a repodata.json that lists the records that are in `subdir`. */
const char *dl_conda_repodata_text(dl_arena *arena, const dl_conda_records *records,
                                   const char *subdir) DL_NONNULL;
/* Whether the name ends in .conda or .tar.bz2. */
bool dl_conda_is_package_file(const char *name);
/* Sets the name, version and build from "NAME-VERSION-BUILD.conda". False for another name. */
bool dl_conda_split_file(dl_arena *arena, const char *file, dl_conda_record *record);

/* Specs */

typedef struct dl_conda_range dl_conda_range;

/* Every field except `text` and `name` may be NULL, which matches anything. */
typedef struct {
    const char *text;    /* as written, trimmed; a URL in it may hold a secret */
    const char *name;    /* in lower case */
    const char *channel; /* a name, a URL or a folder */
    const char *subdir;
    const char *version; /* ">=1.2,<2", "1.8.*" or "1.8.2" */
    const dl_conda_range *range;
    const char *build; /* may have `*` */
    const char *build_number;
    const char *file, *md5, *sha256;
} dl_conda_spec;

/* "numpy", "numpy=1.26", "conda-forge::numpy >=1.26,<2 py311*", "numpy[build=py311*]", or the URL
 * of a package with an optional "#DIGEST". Errors are DL_EUSAGE. */
dl_status dl_conda_spec_parse(dl_arena *arena, const char *text, dl_conda_spec *spec,
                              dl_error *err);
/* The name that a spec starts with, without parsing the rest. */
const char *dl_conda_spec_name(dl_arena *arena, const char *text) DL_NONNULL;
bool dl_conda_spec_admits_version(const dl_conda_spec *spec, const char *version);
bool dl_conda_spec_admits_build(const dl_conda_spec *spec, const char *build, uint64_t number);

/* Repodata, which is too large for a JSON tree */

/* A run of consecutive records of one package, `"FILE": {...}, "FILE": {...}`, and its byte range
 * in the repodata's text. */
typedef struct {
    const char *name;
    uint64_t offset, size;
} dl_conda_run;

typedef struct {
    DL_VEC(dl_conda_run) runs;
    uint64_t info_offset, info_size; /* of the "info" object; 0 where there is none */
} dl_conda_outline;

/* Builds an outline from repodata that is fed in pieces, without keeping the text. */
typedef struct dl_conda_scanner dl_conda_scanner;
dl_conda_scanner *dl_conda_scanner_new(dl_arena *arena) DL_NONNULL;
void dl_conda_scanner_feed(dl_conda_scanner *self, const char *bytes, size_t size);
/* Returns NULL if the text was one whole JSON object, or empty; else the reason as static text. */
const char *dl_conda_scanner_finish(dl_conda_scanner *self, dl_conda_outline *outline);

/* Adds the records in a run's text, except any that dl_conda_record_fault rejects. Returns false if
 * the text is not JSON. */
bool dl_conda_run_parse(dl_arena *arena, const char *text, size_t size, const char *subdir,
                        dl_conda_records *records);

/* A package's files */

typedef struct {
    const char *path;
    const char *placeholder; /* the prefix that it was built in, to be replaced; or NULL */
    bool is_binary;
    bool is_folder;
    bool no_link; /* must not be linked, since it is modified after the install */
} dl_conda_path;
typedef DL_VEC(dl_conda_path) dl_conda_paths;

/* Parses info/paths.json. Errors are DL_EINTEGRITY. */
dl_status dl_conda_paths_parse(dl_arena *arena, const char *json, dl_conda_paths *paths,
                               dl_error *err);
/* Parses info/files and info/has_prefix, for old packages that have no paths.json. */
dl_conda_paths dl_conda_paths_parse_old(dl_arena *arena, const char *files, const char *has_prefix);

/* Appends the text to `out`, with each `placeholder` replaced by `prefix`. */
void dl_conda_replace_in_text(dl_buf *out, const char *bytes, size_t size, const char *placeholder,
                              const char *prefix);
/* Replaces `placeholder` with `prefix` in each C string, and pads the string's end with NULs so
 * that no offset changes. `prefix` must not be longer than `placeholder`. */
void dl_conda_replace_in_binary(char *bytes, size_t size, const char *placeholder,
                                const char *prefix);

#endif
