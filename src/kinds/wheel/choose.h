/* Choosing wheels: the catalog tells the resolver which builds are acceptable, and supplies what
 * their metadata lacks. */
#ifndef DLENV_SRC_KINDS_WHEEL_CHOOSE_H
#define DLENV_SRC_KINDS_WHEEL_CHOOSE_H

#include "choose_build.h"

/* Which wheels to accept. Each level is tried only if nothing fits at the previous one. */
typedef enum { TAKE_SURE, TAKE_DOUBTFUL, TAKE_ANY } leniency;

/* How one wheel suits the target. */
typedef struct {
    const char *cuda, *cudnn; /* the versions that it was built with, or NULL */
    bool needs_libraries;     /* it brings no CUDA libraries of its own */
    fit fit;
} assessment;

typedef struct {
    planner *p;
    dl_python python;
    dl_strs family;    /* the projects that share a cu tag */
    const char *lead;  /* the family's project whose builds the catalog lists: torch */
    const char *named; /* the tag that the request names, possibly "cpu"; or NULL */
    const char *tag;   /* this attempt's tag; NULL for PyPI's unlabelled wheels */
    leniency leniency;
    bool only_check;       /* as in dl_resolve_request */
    dl_strs blamed;        /* the projects that caused the reported failure */
    bool scouting;         /* accept any build of the family, to learn whether torch is needed */
    bool own_lead;         /* the user has a build of the lead project that is not PyTorch's */
    bool met_family;       /* the resolver considered a wheel of the family */
    bool met_label;        /* an index has a build of the lead project with a cu tag */
    bool met_doubt;        /* a wheel was held back that TAKE_DOUBTFUL would admit */
    bool met_refusal;      /* a wheel was held back that TAKE_ANY would admit */
    bool met_patch_marker; /* a marker depends on Python's unknown patch release */
    dl_map newest_met;     /* each project's newest version seen, for warn_of_passed_over */
    dl_version unlisted;   /* the lead project's newest version refused as not in the catalog */
    dl_map wanted;         /* maps a project to the user's first requirement of it */
    dl_map assessments;    /* keyed by source and path; added once the metadata is read */
    dl_map pairings;       /* keyed by tag, source and path; added with the assessment */
    dl_map known;          /* maps a folder to its catalog files, keyed by source and path */
    wheel_builder builder;
} wheel_search;

/* choose.c */

/* The wheel of the lead project, or NULL. */
const dl_artifact *lead_of(const wheel_search *s, const dl_artifacts *wheels);
/* Resets `s`, and searches at each level of leniency that applies. */
dl_status resolve_wheels(planner *p, bool only_check, wheel_search *s, dl_resolution *resolution,
                         dl_error *err);

/* choose_unmet.c */

/* Adds every other unmet requirement to the error from resolve_wheels. It modifies the planner's
 * request, which is unusable afterwards. */
dl_status report_all_unmet(wheel_search *s, dl_error *err);

/* choose_assess.c */

/* `metadata` is NULL until it has been read. */
assessment assess_wheel(wheel_search *s, const dl_index_file *wheel, const dl_metadata *metadata);
/* Judges a build in the catalog against `target`, which need not be the plan's. */
fit assess_build(const wheel_search *s, const dl_target *target, const dl_build *build);
/* The tag in the wheel's local version label, else the folder of the `pytorch` source that holds
 * the wheel; or NULL. */
const char *wheel_tag(dl_arena *arena, const dl_index_file *wheel);
/* Whether --cuda allows a build of the lead project for that CUDA. */
bool cuda_allows(const wheel_search *s, const char *cuda);
/* The user's own requirement of a project, or NULL. */
const dl_want *want_of(const wheel_search *s, const char *project);
/* The exact version that the user's requirement pins, or NULL. */
const dl_version *pin_of(const wheel_search *s, const char *project);
/* Whether the user's requirements and constraints admit that version of a project. */
bool request_admits(const wheel_search *s, const char *project, const dl_version *version);

/* choose_label.c */

typedef enum { ABI_UNSTATED, ABI_OLD, ABI_CXX11 } cxx_abi;

/* What a wheel's label says that it was built for. A NULL field is not stated. */
typedef struct {
    const char *cuda;        /* "12.4", or "12" for all of 12.x */
    const char *other_build; /* "cpu", "rocm", "xpu" or "container" */
    const char *torch;       /* "2.4" or "2.4.1" */
    bool or_later;           /* it uses only torch's stable ABI, so later releases work too */
    cxx_abi abi;
} wheel_label;

wheel_label read_label(const wheel_search *s, const dl_wheel_name *wheel);

/* choose_extension.c */

/* What a wheel requires of this attempt's torch. */
typedef struct {
    fit fit;
    dl_strs specifiers; /* "==2.4.*", "<2.7" */
    bool needs_torch;   /* if false, the specifiers apply only if something else needs torch */
    const char *because;
} pairing;

/* `metadata` is NULL until it has been read. */
pairing pair_with_torch(wheel_search *s, const dl_index_file *wheel, const dl_metadata *metadata);
/* Whether PyPI's wheel of a companion, such as torchvision, is known to work with this attempt's
 * build of torch. */
bool companion_suits_tag(const wheel_search *s, const dl_wheel_name *wheel);
/* Records the pairing's doubts, and anything that --force overrode, in the lock. */
dl_status accept_pairing(wheel_search *s, const dl_artifact *wheel, const pairing *paired,
                         dl_error *err);

/* choose_unknown.c */

/* Refuses a wheel that needs more of glibc or Python than the target is known to have. `metadata`
 * is NULL until it has been read. */
void judge_unknown_facts(wheel_search *s, const dl_index_file *wheel, const dl_metadata *metadata,
                         fit *result);
/* Warns of each chosen wheel whose newer version was passed over, because judge_unknown_facts
 * refused it or the catalog does not list it. */
void warn_of_passed_over(const wheel_search *s, const dl_artifacts *wheels);

/* choose_survey.c */

typedef struct {
    dl_index_files wheels; /* the lead project's wheels, from every index */
    dl_error *gap;         /* why the `pytorch` source could not be read, or NULL */
} survey;

/* Adds to `v` the wheels that suit the target's Python and that the request admits. */
dl_status survey_builds(wheel_search *s, survey *v, dl_error *err);

/* choose_hooks.c */

/* The key of a file in the maps of a wheel_search. */
const char *wheel_key(dl_arena *arena, const char *source, const char *path);
dl_resolve_hooks wheel_hooks(wheel_search *s);
/* Adds the wheels to the lock, with notes for the user. */
dl_status wheels_adopt(wheel_search *s, const dl_resolution *resolution, dl_error *err);

/* choose_sources.c */

/* Builds the sources that the request names, to learn their project names and the further sources
 * that they depend on. */
dl_status build_named_sources(wheel_search *s, dl_error *err);
/* After wheels_adopt: adds editable projects' sources, and what the builds at install need. */
dl_status adopt_sources(wheel_search *s, dl_error *err);

/* choose_prebuilt.c */

/* Looks for the publishers' prebuilt wheels of the resolution's sources. If it sets `looked`, torch
 * has been pinned to its resolved version, and the caller must resolve again. */
dl_status find_prebuilt(wheel_search *s, const dl_resolution *resolution, bool *looked,
                        dl_error *err);

/* choose_advice.c */

/* Fails where the catalog alone shows that no build that the request admits can run. */
dl_status refuse_early(wheel_search *s, dl_error *err);
/* Adds to a DL_ENOFIT error a hint with the smallest change that would work. */
dl_status advise_wheels(wheel_search *s, dl_error *err);

#endif
