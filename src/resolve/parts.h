#ifndef DLENV_SRC_RESOLVE_PARTS_H
#define DLENV_SRC_RESOLVE_PARTS_H

#include "dlenv/resolve.h"
#include "solver.h"

/* The kinds of place, in order of priority for supplying a project. The last two are public, and
 * their files are merged. */
typedef enum {
    ROLE_FIND_LINKS,
    ROLE_IMPORTED,
    ROLE_EXTRA_INDEX,
    ROLE_INDEX,  /* stands in for PyPI */
    ROLE_VENDOR, /* only its owner publishes there */
    ROLE_PYPI,
} feed_role;

typedef struct {
    dl_feed feed;
    const char *name; /* for messages */
    feed_role role;
    size_t turn; /* lower is asked first; feeds with equal turns are merged */
    bool optional;
    bool configured; /* comes from pip's settings, not from the request */
    bool reserved;   /* supplies only the projects that are bound to it */
    bool is_variant; /* the folder of the chosen variant */
} feed;

typedef enum {
    FIRST_CHOICE,
    SECOND_CHOICE, /* a private place has copies of some of the project's files */
    BARRED,        /* a private place has files of its own */
} standing;

/* What one feed has of one project. */
typedef struct {
    const feed *feed;
    dl_page *page;
    dl_offer files;
    dl_error *failure;
    standing standing;
    standing standing_of_builds; /* the standing of a vendor's own builds, which PyPI lacks */
} offer;

/* Why a file or a version cannot be used. A version reports the highest kind among its files. */
typedef enum {
    FAULT_NONE,
    FAULT_SOURCE_ONLY,
    FAULT_NO_WHEEL,
    FAULT_REFUSED,
    FAULT_HASH,
    FAULT_UNAVAILABLE,
} fault_kind;

typedef struct {
    fault_kind kind;
    const char *text; /* a phrase to print after the project's name and version */
} fault;

/* A wheel whose tags fit the target, or a source archive. */
typedef struct {
    dl_index_file listing;
    const feed *feed; /* NULL for a file that the request names */
    standing standing;
    size_t preference, rank;
    bool locked;  /* the earlier lock has this file */
    bool unmoved; /* the earlier lock has it at this same place */
    dl_digest_origin origin;
    const char *listed_sha256; /* the index's digest, if a known one replaced it */
    fault fault;
    dl_reading *reading;
    bool is_archive;
    const dl_built *built; /* the result of building the archive or named source */
} candidate;

/* A source archive, in less space than a candidate: most versions have one, and few are ever
 * used. */
typedef struct archive_link {
    const dl_index_file *listing;
    const feed *feed;
    standing standing;
    size_t preference;
    struct archive_link *next;
} archive_link;

/* One thing that a version needs. */
typedef struct {
    dl_requirement requirement;
    bool constraint;     /* binds only if something else requires the project */
    const char *because; /* why a hook added it, or NULL */
} need;

/* One version of a project, over all indexes. */
typedef struct {
    dl_version version;
    DL_VEC(const dl_index_file *) unfit;
    DL_VEC(candidate) candidates; /* once judged, best first */
    archive_link *archives;
    bool provided; /* the stack has it already, so it needs no file */
    bool judged, loaded;
    fault fault;
    candidate *file; /* once judged, the best usable file; NULL if there is a fault */
    dl_wheel_facts facts;
    DL_VEC(need) needs; /* once loaded; markers are not applied */
    dl_strs foreseen;   /* the extras that prefetching has followed, "" for none */
} release;

typedef DL_VEC(const dl_want *) want_list;

typedef struct {
    const char *name;
    DL_VEC(offer) offers;     /* one for each feed that may supply it */
    const offer *holder;      /* the first private place that has it, or NULL */
    bool holder_relays;       /* the holder is an index that passes on PyPI's files */
    bool builds_barred;       /* even a vendor's own builds are barred */
    DL_VEC(candidate) barred; /* the wheels that index priority rules out */
    dl_prereleases prereleases;
    want_list wants;             /* the user's requirements that apply, then constraints */
    size_t required;             /* how many of those are requirements */
    const dl_want *direct;       /* the want that names its file or source, or NULL */
    const dl_artifact *earlier;  /* in the earlier lock: its wheel, or what that was built from */
    const dl_artifact *locked;   /* `earlier`, or NULL if it is being upgraded */
    const dl_provided *provided; /* or NULL */
    bool listed;
    DL_VEC(release *) releases; /* newest first */
    size_t locked_release;      /* index of the locked release, or SOLVER_NONE */
    size_t builds;
    bool may_replace_wheels; /* it may be built even if it has wheels for other targets */
    dl_error *failure;
    dl_error *gap; /* the error of an index that was skipped because it did not answer */
} project;

typedef struct forecast forecast;

/* One call of dl_resolve. */
typedef struct {
    dl_arena *arena;
    dl_index *index;
    const dl_context *context;
    const dl_resolve_request *request;
    dl_python python;
    DL_VEC(feed) feeds;
    dl_map projects;
    dl_map required, constrained; /* by name, the want_lists that apply to the target */
    dl_map earlier;               /* by name, the earlier lock's wheels */
    dl_map bound;                 /* by name, the only dl_feed that a want allows */
    dl_map excluded;              /* the names that the request excludes */
    project *excess;
    DL_VEC(forecast *) forecasts;
    dl_map forecast_keys;
} resolver;

/* feeds.c */

dl_status feeds_prepare(resolver *r, dl_error *err);
bool feed_is_public(const feed *from);
bool feed_may_supply(const resolver *r, const feed *from, const project *p);

/* priority.c */

/* Sets each offer's standing. Call it once all the project's pages have arrived. */
void priority_rank(resolver *r, project *p);
standing priority_of(const resolver *r, const project *p, const offer *from,
                     const dl_version *version);
/* Returns the names of the places whose wheels are barred, separated by commas. */
const char *priority_barred_places(resolver *r, const project *p) DL_NONNULL;
bool offer_is_empty(const offer *each);
/* Returns the offer's wheels for every platform, followed by its source archives. */
dl_index_files offer_all_files(resolver *r, const project *p, const offer *each);
/* Whether the version has a label of the variants' publisher, such as +cu124. */
bool is_variant_build(const resolver *r, const project *p, const dl_version *version);

/* project.c */

/* Groups the request by project. Call it before the others. */
void projects_prepare(resolver *r);
/* Returns the project, creating it and requesting its pages on first use. */
project *project_named(resolver *r, const char *name) DL_NONNULL;
/* Lists the project's releases if all its pages have arrived. True once that is done or has
 * failed. */
bool project_try_list(resolver *r, project *p);
dl_status project_await(resolver *r, project *p, dl_error *err);
bool project_has_hashes(const project *p);
/* Whether the project is built separately for each variant. */
bool project_has_variants(const resolver *r, const project *p);

/* release.c */

/* Returns the version's best file going by the index pages, or NULL. Makes no request. */
candidate *release_judge(resolver *r, project *p, release *version);
/* Whether a private place has copies of other versions, which are tried first. */
bool release_is_second_choice(resolver *r, project *p, release *version);
/* Starts reading the METADATA of the version's best file. NULL if there is no wheel to read. */
dl_reading *release_start_reading(resolver *r, project *p, release *version);
/* Chooses the version's file and loads its needs, or sets its fault. */
dl_status release_load(resolver *r, project *p, release *version, dl_error *err);

/* Returns why the version's nearest wheels do not fit, as a phrase to print after its name. */
const char *release_nearest_wheels(resolver *r, const release *version, bool *needs_glibc);

/* archives.c */

void archives_add(resolver *r, release *version, archive_link archive);
/* Whether the version has a wheel that fits the target's tags and Python. */
bool release_has_wheel(const resolver *r, const release *version);
/* Call once the releases are sorted. */
void archives_prepare(resolver *r, project *p);
/* Makes candidates of a version's source archives, if it may be built. */
void archives_admit(resolver *r, const project *p, release *version);
/* Has the builder turn version->file into a wheel, or leaves a fault on it. */
dl_status archives_build(resolver *r, project *p, release *version, dl_error *err);
/* Returns the pin for a package of the earlier lock: the package itself, or the archive that it was
 * built from. */
const dl_artifact *archives_pin_of(resolver *r, const dl_artifact *locked);
/* Whether the candidate is the wheel that an archive's makers publish elsewhere. */
bool is_makers_wheel(const candidate *file);

/* prefetch.c */

/* Starts reading the likely version of a requirement, and then its dependencies. It never changes
 * the result. */
void prefetch(resolver *r, const dl_requirement *requirement);
/* Waits for the index to make progress, and prefetches further. */
dl_status prefetch_wait(resolver *r, dl_error *err);

/* search.c */

/* A fact that was stated to the solver, in the user's terms. */
typedef struct reason {
    const dl_want *want; /* set if the user stated it; otherwise it is about `version` of `owner` */
    const project *owner;
    const release *version;
    const char *extra;
    need need; /* unused if there is a fault */
    const project *needed;
    bool unmatched; /* `needed` has no such version */
    fault fault;
    const struct reason *next; /* the fault of another version that the same fact rules out */
} reason;

typedef struct {
    project *project;
    release *version;
    dl_strs extras, needs;
    bool unasked_prerelease;
    bool admits_pin;            /* every requirement in force admits the locked version */
    const release *passed_over; /* a newer version that has no wheel for the target, or NULL */
} choice;

typedef struct {
    solver_outcome outcome;
    DL_VEC(choice) choices;
    dl_strs given_up; /* a sentence for each version that needs a project with no wheel */
    solver_reasons blamed;
    const project *hardest; /* the project with the most versions tried */
} findings;

dl_status search_wheels(resolver *r, findings *found, dl_error *err);

/* overrides.c */

/* Applies the request's overrides and locked pins to a requirement from `version`'s METADATA, which
 * may clear its specifier and URL. Returns false if the request excludes the required project. */
bool override_need(const resolver *r, const project *p, const release *version,
                   dl_requirement *requirement);
void note_overrides(dl_arena *arena, const resolver *r, const findings *found, dl_strs *notes);

/* blame.c */

void blame_project(const resolver *r, const char *name);
void blame_dead_ends(const resolver *r, const solver_reasons *reasons);
/* Sets the hint if the user requires a project that exists only for other systems. */
bool advise_of_other_system(resolver *r, const solver_reasons *reasons, dl_error *err);

/* pins.c */

/* Fails if `wheel` replaces the earlier lock's file and nothing in the request calls for that. */
dl_status pin_check(resolver *r, const choice *made, const dl_artifact *wheel, dl_error *err);

/* explain.c: each sets the error, and returns its status. */

dl_status explain_failure(resolver *r, const findings *found, dl_error *err);
/* Fails if a chosen version could not be built. */
dl_status explain_failed_builds(resolver *r, const findings *found, dl_error *err);
dl_status explain_unknown(resolver *r, const project *p, const dl_want *want, dl_error *err);

#endif
