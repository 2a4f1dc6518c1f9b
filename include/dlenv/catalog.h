/* What exists, and what runs on what: the built-in catalog, what `update` learned, and the user's
 * own files. catalog/README.md describes each table.
 *
 * Rows are structs of strings, in which NULL is "unknown". They live as long as the catalog. */
#ifndef DLENV_CATALOG_H
#define DLENV_CATALOG_H

#include "dlenv/db.h"

/* A CUDA release. The driver arrays are indexed by dl_os. */
typedef struct {
    const char *cuda;      /* "12.4.1" */
    const char *driver[2]; /* the oldest driver that supports all of this release */
    const char *floor[2];  /* the oldest driver that runs it, without PTX or newer features */
    const char *min_capability;
    const char *max_gcc; /* the newest major version that nvcc accepts */
    const char *glibc;   /* the oldest that the toolkit runs on */
} dl_release;
typedef DL_VEC(dl_release) dl_releases;

typedef struct {
    const char *capability;  /* "8.9" */
    const char *name;        /* "Ada Lovelace" */
    const char *first_cuda;  /* "11.8": the first CUDA that compiles for it */
    const char *last_cuda;   /* the last CUDA, if support has been dropped */
    const char *last_driver; /* the last driver branch, if support has been dropped */
} dl_architecture;

typedef struct {
    const char *pattern;
    const char *capability;
    const char *arch; /* the architecture of a CPU in the same package as the GPU, or NULL */
} dl_card;

/* Applies from cuDNN version `since` until the next row's `since`. */
typedef struct {
    const char *since;
    const char *min_capability, *max_capability;
    const char *zlibwapi; /* not NULL where Windows needs that DLL */
} dl_cudnn_line;

/* One GPU build of a framework. */
typedef struct {
    const char *project;
    const char *version; /* "2.5.1"; "2.18" stands for every 2.18.x */
    const char *os;      /* "linux", "windows", or NULL for both */
    const char *tag;     /* the local version label, "cu124" */
    const char *cuda;    /* "12.4" */
    const char *cudnn;
    const char *capabilities; /* "5.0 6.0 9.0+PTX"; "5.2+" means 5.2 and all later ones */
    const char *pypi;         /* not NULL where PyPI's unlabelled wheel is this build */
    const char *libraries;    /* "own", or "system" where it needs a toolkit or NVIDIA's wheels */
    const char *python;       /* "3.9-3.12" */
    const char *companions;   /* "torchvision==0.20.1 torchaudio==2.5.1" */
} dl_build;

/* A fact about a package that its own metadata leaves out. */
typedef struct {
    const char *project;
    const char *versions; /* a specifier set, or NULL for all */
    const char *os;       /* "linux", "windows", a platform, or NULL for all */
    const char *action;
    const char *value;
    const char *reason;
} dl_rule;
typedef DL_VEC(const dl_rule *) dl_rules;

/* A file that can be downloaded. */
typedef struct {
    const char *kind; /* "installer", "cudnn", "wheel" and so on, as catalog/README.md lists them */
    const char *name;
    const char *version;
    /* A component's CUDA release, a cuDNN's CUDA, an installer's Python, or a wheel's tag. */
    const char *with;
    const char *platform; /* "linux-x86_64", "linux-aarch64", "windows-x86_64" */
    const char *source;
    const char *path;
    const char *sha256;
    const char *md5; /* the publisher's, kept only where there is no SHA-256 */
    const char *size;
    const char *digest; /* who vouches for it: "publisher", "packager", "mirror" or "user" */
    const char *license;
} dl_catalog_file;
typedef DL_VEC(dl_catalog_file) dl_catalog_file_list;

typedef struct {
    const char *name;
    const char *summary;
    const char *os, *python; /* defaults */
    const char *cuda, *toolkit, *cudnn;
    const char *conda;        /* "miniconda", or "anaconda==2023.03" */
    const char *carry;        /* a second conda installer, which is not installed */
    const char *requirements; /* one a line */
} dl_recipe;

typedef struct {
    dl_db *db;
    const char *home;
    dl_releases releases; /* oldest first, as are cudnn_lines and each project's builds */
    DL_VEC(dl_architecture) architectures;
    DL_VEC(dl_card) cards;
    DL_VEC(dl_cudnn_line) cudnn_lines;
    DL_VEC(dl_build) builds;
    DL_VEC(dl_rule) rules;
    DL_VEC(dl_recipe) recipes;
    dl_strs tags; /* the tags of the builds, and the folders of the known wheels: "cu124" */
} dl_catalog;

/* Opens the catalog. First reloads the database if the program, or a catalog file in the home, has
 * changed since the last load. */
dl_status dl_catalog_open(dl_arena *arena, const dl_context *context, dl_db *db,
                          dl_catalog **catalog, dl_error *err);

/* Finds the files that match the kind, name, with and platform of `like`, where NULL matches any.
 * They are sorted by name, then oldest first. */
dl_status dl_catalog_files_like(dl_arena *arena, const dl_catalog *catalog,
                                const dl_catalog_file *like, dl_catalog_file_list *found,
                                dl_error *err);

/* Returns the rules with that action that apply to a project on a platform ("linux-x86_64"). A NULL
 * project, version or platform matches every rule. */
dl_rules dl_catalog_rules(dl_arena *arena, const dl_catalog *catalog, const char *action,
                          const char *project, const char *version, const char *platform);
/* Returns a name such as "linux-x86_64". */
const char *dl_platform_name(dl_arena *arena, dl_os os, const char *arch) DL_NONNULL;

/* Validates an untrusted row, and fills in the fields that a wheel's path implies. */
dl_status dl_catalog_file_check(dl_arena *arena, dl_catalog_file *row, dl_error *err);
/* Adds checked rows to HOME/catalog/updated.tsv, all or none. They override the built-in rows from
 * the next dl_catalog_open on. */
dl_status dl_catalog_learn(const dl_catalog *catalog, const dl_catalog_file_list *files,
                           const dl_releases *releases, const dl_events *events, dl_error *err);

/* Each of these lookups returns NULL if the catalog has no answer. */

/* Looks up a CUDA release. For "12.4", returns the first 12.4.x, which is what a cu124 build needs.
 * For a release that the catalog lacks, returns the nearest older one of the same major version. */
const dl_release *dl_catalog_release(const dl_catalog *catalog, const char *cuda);
const dl_architecture *dl_catalog_architecture(const dl_catalog *catalog, const char *capability);
const dl_card *dl_catalog_card(const dl_catalog *catalog, const char *card);
/* Whether a card's name matches one of the comma-separated patterns; see catalog/cards.tsv. */
bool dl_card_matches(const char *patterns, const char *card);
/* "8.9" for "NVIDIA GeForce RTX 4090" or "rtx4090". */
const char *dl_catalog_capability(const dl_catalog *catalog, const char *card);
const dl_cudnn_line *dl_catalog_cudnn_line(const dl_catalog *catalog, const char *cudnn);
/* `version` is as installed: "2.5.1+cu124", or "2.5.1" for PyPI's. */
const dl_build *dl_catalog_build(const dl_catalog *catalog, const char *project,
                                 const char *version, dl_os os);
const dl_recipe *dl_catalog_recipe(const dl_catalog *catalog, const char *name);

/* Whether the capability is a Jetson's. Accepts NULL. */
bool dl_catalog_is_jetson(const dl_catalog *catalog, const char *capability);
/* Whether `name`, as nvidia-smi prints it ("Ada"), means this architecture. */
bool dl_architecture_is(const dl_architecture *architecture, const char *name);

typedef enum { DL_CODE_NONE, DL_CODE_PTX, DL_CODE_NATIVE } dl_gpu_code;

/* Returns the kind of code that a build for `capabilities` ("7.5 8.0 9.0+PTX") has for a GPU. */
dl_gpu_code dl_gpu_code_for(const char *capabilities, const char *capability);
/* Fails with DL_EUSAGE, and a hint that lists the nearest of `versions`, which must be
 * ascending. */
dl_status dl_unknown_version(const char *what, const char *version, const dl_strs *versions,
                             dl_error *err);
/* A version's first number. */
uint64_t dl_major(const char *version);
/* These convert between "cu124" and "12.4". dl_tag_cuda returns NULL if `tag` is not a CUDA tag. */
const char *dl_tag_cuda(dl_arena *arena, const char *tag);
const char *dl_cuda_tag(dl_arena *arena, const char *cuda) DL_NONNULL;

/* Whether catalog/components.tsv lists the component as part of a toolkit. */
bool dl_component_wanted(const char *name);
/* Keeps those of the `available` toolkit components that `choice` asks for: a comma-separated list
 * of components and of the sets in catalog/components.tsv (runtime, compiler, all). NULL is "all".
 * A word that is neither is DL_EUSAGE. Needs no open catalog. */
dl_status dl_components_select(dl_arena *arena, const char *choice, const dl_strs *available,
                               dl_strs *chosen, dl_error *err);

#endif
