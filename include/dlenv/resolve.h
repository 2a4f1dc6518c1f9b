/* From requirements to the wheels that satisfy them on a target. */
#ifndef DLENV_RESOLVE_H
#define DLENV_RESOLVE_H

#include "dlenv/request.h"

/* A hook's verdict on a wheel. Starts as {0}; strings must outlive the call to dl_resolve. */
typedef struct {
    /* Why it is unusable, worded to follow its name: "needs driver 570 or later". */
    const char *veto;
    dl_strs requirements; /* PEP 508, added to the wheel's own */
    dl_strs constraints;  /* PEP 508, in force while the wheel is chosen: "numpy<2" */
    const char *because;  /* why those were added, for conflict reports */
} dl_verdict;

/* Each hook may be NULL. They run on the caller's thread, also for wheels that end up unused, and
 * must return the same answer each time. */
typedef struct {
    /* Judges a wheel by its name and source; returns a reason, as in dl_verdict.veto, or NULL. */
    const char *(*veto)(void *user, const dl_index_file *wheel);
    /* Judges a wheel that passed `veto`, once its METADATA is read. */
    void (*inspect)(void *user, const dl_index_file *wheel, const dl_metadata *metadata,
                    dl_verdict *verdict);
    /* Looks up the file at wheel->source and wheel->path in the catalog. The sha256, origin and
     * size (if not 0) found there override the index's. */
    bool (*known)(void *user, const dl_index_file *wheel, dl_artifact *known);
    /* Called for each project that caused a failure. `name` is valid only during the call. */
    void (*blame)(void *user, const char *name);
    void *user;
} dl_resolve_hooks;

/* A request to the builder: the source code to make a project's wheel from. */
typedef struct {
    /* The requirement that names the source; if NULL, the other fields are set. */
    const dl_want *want;
    dl_index_file archive; /* placed, with the project's name in `wheel` */
    dl_digest_origin origin;
    bool has_other_wheels; /* the project publishes wheels, though none for the target */
} dl_build_order;

/* The result of a dl_build_order. One of the first four fields is set, or else only `wheel`, which
 * is then a prebuilt wheel that the project's makers publish. */
typedef struct {
    const dl_error *failure;
    const char *refusal; /* why this version is unusable, worded to follow its name */
    bool unbuildable;    /* versions with `has_other_wheels` cannot be built for the target */
    /* A wheel in the store, or a source that is built at install. `wheel` describes either. */
    const dl_artifact *artifact;
    dl_metadata metadata;
    dl_index_file wheel;
} dl_built;

/* Builds wheels from source. If `build` is NULL, only existing wheels are used. */
typedef struct {
    bool (*takes)(void *user, const char *project);
    /* Must return the same answer for the same order. *built must outlive the resolution. */
    dl_status (*build)(void *user, const dl_build_order *order, const dl_built **built,
                       dl_error *err);
    dl_strs makers_sources; /* the sources of the makers' prebuilt wheels */
    void *user;
} dl_source_builder;

/* A project that the stack gets without a wheel, such as numpy from conda. */
typedef struct {
    const char *name;
    dl_version version;
} dl_provided;

/* A publisher that builds some projects in several variants, and keeps an index for each in a
 * folder of one source. Those indexes also hold copies of some of PyPI's projects. */
typedef struct {
    const char *source;
    const char *chosen;  /* the variant whose folder is searched as an extra index; may be NULL */
    const char *earlier; /* the earlier lock's variant; may be NULL */
    /* The projects that must all be of the chosen variant, which is their local label. A wheel with
     * no label, from outside the variant's folder, is used only if there is a `veto` hook and the
     * hook accepts it. */
    dl_strs family;
    /* Other projects to take from the variant's folder when PyPI has the same version. */
    dl_strs preferred;
    /* If no mirror of the source answers, go on with a warning and a note. Should nothing fit
     * without it, the network error is reported. */
    bool optional;
    bool (*is_variant)(const char *label); /* whether the publisher uses this label */
    /* Whether the label names a variant, whoever built the wheel. */
    bool (*rules_out_others)(const char *label);
} dl_variants;

typedef struct {
    const dl_target *target;      /* needs os, arch and python */
    const dl_plan_request *asked; /* its requirements, constraints and indexes */
    /* The earlier lock, or NULL. Its wheels are kept where they still fit; one that no index has
     * any more is an error. */
    const dl_lock *earlier;
    bool upgrade_all; /* keep no pin, but still take no private project from a public index */
    /* Normalised names that lose their pin and get their newest version first, which may
     * move other pins. */
    dl_strs upgrade;
    /* Maps names to dl_provided; may be NULL. Such a project is preferred to any wheel, has no
     * dependencies except those of its extras, and is left out of the resolution. */
    const dl_map *provided;
    dl_variants variants;
    bool only_check; /* only check that the request can be met; the resolution stays empty */
    dl_resolve_hooks hooks;
    dl_source_builder builder;
    size_t effort; /* the most versions to try; 0 for the default */
} dl_resolve_request;

typedef struct {
    dl_artifacts wheels; /* includes sources to build; sorted by name, each with a digest */
    dl_strs notes;       /* for the lock: yanked files, pre-releases, unpublished digests */
    dl_strs warnings; /* about the indexes' current state; show them if this resolution is used */
} dl_resolution;

/* Pages and metadata stay in `index`, so another call (for another variant) asks only for what is
 * new. Fails with DL_EUSAGE for a requirement of the user's whose project or version is on no
 * index, DL_ENOFIT with the chain of reasons, and DL_EFAIL when the effort is spent. */
dl_status dl_resolve(dl_arena *arena, dl_index *index, const dl_resolve_request *request,
                     dl_resolution *resolution, dl_error *err);

/* Joins failed builds into one error: the first in full, and a line for each of the others. */
typedef DL_VEC(const dl_error *) dl_build_failures;
dl_status dl_report_failed_builds(const dl_build_failures *failures, dl_error *err);

/* A project's wheels on the private indexes and other private locations. */
typedef struct {
    dl_index_files wheels; /* dl_resolve prefers these to any public wheel; not placed */
    bool alone;            /* dl_resolve accepts no other wheels for the project */
} dl_private_wheels;

/* Finds the private wheels of the project `name`. Needs only the request's `target`, `asked` and
 * `variants`. A page that cannot be read is left for dl_resolve to report. */
dl_status dl_resolve_private(dl_arena *arena, dl_index *index, const dl_resolve_request *request,
                             const char *name, dl_private_wheels *found, dl_error *err);

#endif
