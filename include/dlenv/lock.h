/* The lock: which bytes make up a stack. It names no mirror, credential or time. */
#ifndef DLENV_LOCK_H
#define DLENV_LOCK_H

#include "dlenv/kinds.h"
#include "dlenv/target.h"

#define DL_LOCK_FILE "dlenv.lock"
#define DL_LOCK_MAX_ARTIFACTS 200000
#define DL_LOCK_MAX_SIZE (256 * DL_MIB)

/* Who vouches for a digest. */
typedef enum {
    DL_DIGEST_UNSTATED,
    DL_DIGEST_PUBLISHER,      /* a manifest, checksum list or index of the file's maker */
    DL_DIGEST_PACKAGER,       /* a third party that packages the file */
    DL_DIGEST_INDEX,          /* a package index, whichever of its mirrors answered */
    DL_DIGEST_MIRROR,         /* a mirror, when the catalog was updated */
    DL_DIGEST_USER,           /* a --hash, or a file that the user supplied */
    DL_DIGEST_FIRST_DOWNLOAD, /* nobody: recorded from the bytes first received */
    DL_DIGEST_BUILT,          /* dlenv made the file */
} dl_digest_origin;

/* Two sources have no mirrors. For "url", `path` is the whole URL, without credentials. A "local"
 * file was put in the store when it was locked, and `path` is its name. */
#define DL_SOURCE_URL "url"
#define DL_SOURCE_LOCAL "local"
/* Paths in a lock hold no secrets. A variable is written as "${NAME:CHECK}". A signed link's query
 * is replaced by this mark and the page that has the link, as a URL or as SOURCE:PATH. */
#define DL_PAGE_MARK "#page="

#define DL_FORM_ARCHIVE "archive"
#define DL_FORM_GIT "git"
#define DL_FORM_FOLDER "folder"

/* The source code that a wheel was, or will be, built from. Fields that do not apply are NULL. */
typedef struct {
    const char *form;
    const char *source, *file, *path; /* for an archive; as in dl_artifact */
    const char *sha256;               /* of an archive, or of a folder as dlenv packs it */
    dl_digest_origin origin;
    const char *url, *ref, *commit; /* of a repository; the URL has no login */
    const char *subdirectory;
    dl_strs with; /* the wheels that built it, as "NAME==VERSION --hash=sha256:HEX" */
} dl_built_from;

/* What an install does with source code. */
typedef struct {
    bool editable; /* install the source code in src/NAME */
    /* The backend that builds the wheel at install. NULL if the lock already has the wheel. */
    const char *backend;
    dl_strs backend_path;
    dl_strs variables; /* NAME=VALUE */
    dl_strs requires;  /* its build requirements */
    dl_strs wheels;    /* the file names of the build wheels; installed wheels are available too */
    const char *compiler; /* "cc", "c++" or "nvcc", which needs "c++" too; or NULL */
    bool torch;           /* it is built against the locked torch */
    bool kernels;         /* its wheel must hold GPU code */
    dl_strs metadata;     /* the lines of its METADATA that planning needs */
} dl_source_install;

/* The fields that only a conda package has. */
typedef struct {
    dl_conda_record record; /* agrees with its artifact */
    const char *channel;    /* its name; NULL for one that was given by its URL or folder */
    dl_strs projects;       /* the PyPI projects that it provides, by normalised name */
} dl_conda_package;

struct dl_artifact {
    dl_kind kind;
    /* A wheel's normalised name; "cudnn"; "anaconda", "miniconda" or "miniforge"; for the toolkit,
     * "cuda" (the full installer) or the component's name in NVIDIA's manifest ("cuda_nvcc"). */
    const char *name;
    const char *version;
    const char *source;
    const char *file; /* the name in a bundle */
    /* Below the source's base URL, not percent-encoded. It may climb out with "../", as the files
     * of a simple index do. */
    const char *path;
    const char *sha256;
    uint64_t size; /* 0 where unknown */
    dl_digest_origin origin;
    const char *license; /* or NULL */
    dl_strs needs;       /* the names of the locked packages that it requires */
    bool carry_only;     /* travels in the bundle, but `install` leaves it alone */
    /* Wheels: the locked wheels whose files win over this one's where paths collide. Wheels with
     * shorter lists are placed first. */
    dl_strs yields_to;
    /* Wheels: its folders, below site-packages, that activation puts on the library path. */
    dl_strs library_folders;
    /* Wheels: the requirements that its files turned out to have, but its metadata omits. */
    dl_strs supplies;
    dl_strs accepts;  /* forward compatibility: the driver branches that it runs over */
    const char *cuda; /* for an NVIDIA product: the major CUDA version that it was chosen for */
    /* Models and data sets: the branch, tag or commit that was asked for; NULL for the default. */
    const char *revision;
    bool restricted; /* its repository may be gated or private */
    bool executable; /* for the user's data: the file is executable */
    bool at_remote;  /* never stored in a lock: `path` was changed to the file's URL on a remote */
    const dl_built_from *built_from;  /* set for a built wheel or a source; else NULL */
    const dl_source_install *install; /* set for a source; else NULL */
    const dl_conda_package *conda;    /* set for a conda package; else NULL */
};

typedef DL_VEC(dl_artifact) dl_artifacts;

struct dl_lock {
    dl_target target;
    const char *recipe;   /* or NULL */
    dl_strs requirements; /* as asked for, the recipe's first */
    /* The rest of what was asked for, as src/request writes it. NULL in a lock that dlenv did
     * not plan. */
    const cJSON *request;
    const char *cuda;   /* the toolkit's version, "12.4.0"; NULL with no toolkit */
    const char *cu_tag; /* the CUDA build of the wheels, "cu124"; or NULL */
    /* The oldest driver that runs the stack, or NULL. */
    const char *min_driver;
    dl_strs notes;  /* what the user must know before the transfer, and what was not checked */
    dl_strs forced; /* the refusals that --force overrode */
    dl_artifacts artifacts;
};

/* Returns NULL for DL_DIGEST_UNSTATED. */
const char *dl_digest_origin_name(dl_digest_origin origin);

/* A lock is untrusted, so parsing and reading check every name that reaches a disk, a script or
 * pip. Errors are DL_EUSAGE. Artifacts come back sorted by kind, then name. */
dl_status dl_lock_parse(dl_arena *arena, const char *text, const char *what, dl_lock *lock,
                        dl_error *err);
/* Returns the lock file's path, given either that path or a bundle's folder. */
const char *dl_lock_file(dl_arena *arena, const char *path);
/* `path` is as for dl_lock_file. */
dl_status dl_lock_read(dl_arena *arena, const char *path, dl_lock *lock, dl_error *err);
/* Sorts and checks a lock that was built in memory, as parsing does. */
dl_status dl_lock_sort_and_check(dl_lock *lock, const char *what, dl_error *err);

/* Adds the lock's fields to `object`. */
void dl_lock_to_json(const dl_lock *lock, cJSON *object);
/* The file's text: equal locks give equal bytes. */
const char *dl_lock_text(dl_arena *arena, const dl_lock *lock) DL_NONNULL;

/* The first artifact of that kind and name (any name if NULL), or NULL. */
const dl_artifact *dl_lock_find(const dl_lock *lock, dl_kind kind, const char *name);
/* Whether the folder is safe to list in `library_folders`, whose entries end up in scripts. */
bool dl_is_library_folder(const char *folder);
/* Whether its path is a URL with a secret removed, which cannot be fetched as written. */
bool dl_artifact_hides_secret(const dl_artifact *artifact);
/* Whether the text is a full git commit hash in lower case. Accepts NULL. */
bool dl_is_commit(const char *text);
/* The sum of the known sizes. */
uint64_t dl_lock_size(const dl_lock *lock);
/* The wheels as pinned, hashed requirements for `pip install --require-hashes`. `direct` (may
 * be NULL) maps a wheel's name to a path or URL that takes the place of its version. */
const char *dl_lock_requirements(dl_arena *arena, const dl_lock *lock, const dl_map *direct)
    DL_NONNULL;

/* A CycloneDX 1.5 bill of materials, in JSON. Equal locks give equal bytes. */
const char *dl_lock_sbom(dl_arena *arena, const dl_lock *lock) DL_NONNULL;
/* The wheels as a PEP 751 pylock.toml. `places` has, for each artifact, a URL or a path relative to
 * the pylock.toml. */
const char *dl_lock_pylock(dl_arena *arena, const dl_lock *lock, const dl_strs *places) DL_NONNULL;

/* One side is NULL for an artifact that was added or removed. */
typedef struct {
    const dl_artifact *before, *after;
    const dl_artifact *artifact; /* `after` if there is one, else `before` */
} dl_change;
typedef DL_VEC(dl_change) dl_changes;

/* The artifacts whose bytes differ, in the locks' order. They point into the locks. */
dl_changes dl_lock_changes(dl_arena *arena, const dl_lock *before, const dl_lock *after);
/* Returns the names of the projects and conda packages in the lock's request. */
dl_strs dl_lock_asked_names(dl_arena *arena, const dl_lock *lock);
/* Returns the wheel, source or conda package that has or provides that name, or NULL. */
const dl_artifact *dl_lock_answer(const dl_lock *lock, const char *name);
/* The names of the artifacts that require the project. */
dl_strs dl_lock_needers(dl_arena *arena, const dl_lock *lock, const char *name);
/* Describes what `before` requested and holds, but `after` lacks without explicitly declining it:
 * kinds' titles and projects' names, joined for a message. Returns NULL if there is nothing. The
 * normalised names in `removed` (may be NULL) count as declined. */
const char *dl_lock_dropped(dl_arena *arena, const dl_lock *before, const dl_lock *after,
                            const dl_strs *removed);

#endif
