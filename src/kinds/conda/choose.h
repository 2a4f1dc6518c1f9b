/* Choosing conda packages. dlenv reads the channels, matches the specs and ranks the builds;
 * libsolv then finds a consistent set. */
#ifndef DLENV_SRC_KINDS_CONDA_CHOOSE_H
#define DLENV_SRC_KINDS_CONDA_CHOOSE_H

#include "dlenv/plan/planner.h"

/* A channel, whose repodata is read when it is first needed. */
typedef struct {
    dl_channel where;
    bool is_listed; /* if false, it is used only for specs that name it */
    bool is_open;
    dl_repodata *folders[2]; /* the platform's and noarch; either may be NULL */
} channel;

/* A spec that every build of its package must meet. */
typedef struct {
    dl_conda_spec spec;
    const char *shown;          /* the spec and who stated it, without any URL */
    const char *refusal;        /* why a build that does not match is refused */
    DL_VEC(channel *) channels; /* the channels that the spec names */
    bool locked;                /* as in dl_conda_want */
} demand;
typedef DL_VEC(const demand *) demands;

/* What all the attempts of one plan share. Its memory is the planner's. */
typedef struct {
    planner *p;
    const char *subdir;
    DL_VEC(channel *) channels; /* best first */
    demands required;           /* the requested packages, in order of priority */
    dl_map demands;             /* maps a package name to its `demands` */
    /* Maps a name to the dl_artifact of a file that no repodata lists. */
    dl_map loose;
} conda_search;

/* What varies between the attempts. */
typedef struct {
    const char *cuda;    /* the version of __cuda, or NULL */
    demands preferences; /* treated as constraints in this attempt */
    bool holds_pins;     /* if false, the earlier lock's builds are only ranked first */
    bool is_lenient;     /* ignore the catalog's refusals */
} attempt;

typedef struct package package;
typedef struct build build;
typedef struct dependency dependency;
typedef DL_VEC(build *) builds;

struct build {
    package *package;
    const char *file, *version, *string;
    uint64_t number, timestamp;
    unsigned features;
    /* Indexes into the search's `channels` and the channel's `folders`. */
    size_t channel, folder;
    /* Set if the build comes from the earlier lock or a loose file, not from repodata. */
    const dl_artifact *earlier;
    bool is_pinned;
    dependency **depends, **constrains;
    size_t depends_count, constrains_count;

    /* Why the build is unusable: text to follow its name, or a dependency that nothing meets. */
    const char *refusal;
    const dependency *blocker;
    bool is_reached;
    int id; /* its solvable in libsolv */
};

struct package {
    const char *name;
    builds builds;
    /* A private channel that has the package, which stops later channels from supplying it. */
    const channel *holder;
    bool is_locked;
};

struct dependency {
    const char *text;
    dl_conda_spec spec; /* set once parsed; its name is NULL if the text is malformed */
    /* Set once the dependency is resolved. */
    package *package;     /* NULL for a virtual package */
    builds matches;       /* without the builds refused while loading */
    const build *refused; /* the last matching build so refused, or NULL */
    builds users;
    bool is_followed;
    const char *newest;     /* the newest version that matches */
    bool all_have_features; /* every match has track_features */
    int id, opposite_id;
};

/* The builds reachable from the request. A graph lives for one attempt. */
typedef struct {
    dl_arena *arena;
    conda_search *search;
    const attempt *attempt;
    dl_map packages, dependencies;
    DL_VEC(package *) all_packages;
    bool is_unsolvable; /* the solve failed, as opposed to the loading */
    DL_VEC(dependency *) followed;
    DL_VEC(dependency *) roots; /* one for each of the search's `required` */
} graph;

static inline bool build_can_serve(const build *each)
{
    return each->is_reached && !each->refusal && !each->blocker;
}

/* choose_channels.c */
dl_status channels_prepare(conda_search *self, dl_error *err);
/* Finds or adds the channels of that name or address. */
dl_status channels_for(conda_search *self, const char *text, bool is_listed, demand *wanted,
                       dl_error *err);
/* With `may_lack_list`, a channel that has no repodata is not an error. */
dl_status channel_open(conda_search *self, channel *each, bool may_lack_list, dl_error *err);
/* The listed channels, as "conda-forge" or "pytorch or conda-forge". */
const char *channels_shown(const conda_search *self) DL_NONNULL;
bool channel_holds(const channel *each, const dl_artifact *artifact);
/* Makes the artifact for a record. A file on this machine, or without a SHA-256, is put in the
 * store. */
dl_status channel_artifact(conda_search *self, const channel *from, const dl_place *place,
                           const dl_conda_record *record, dl_artifact *artifact, dl_error *err);
/* Downloads the file that a spec names, and reads the package's record from that file. */
dl_status channel_fetch_loose(conda_search *self, const demand *wanted, dl_artifact *artifact,
                              dl_error *err);

/* choose_target.c */
/* The version for __cuda, or NULL. If the driver is unknown, it is the newest CUDA that most
 * drivers run, or with `newest` the newest of all. */
const char *target_cuda(const planner *p, bool newest);
/* Why the target does not meet a spec of a virtual package, or NULL if it does. */
const char *virtual_fault(const graph *g, const dl_conda_spec *spec, bool is_constraint);
/* Whether the catalog has rules for the package. If not, judge_build accepts every build. */
bool is_judged(const planner *p, const char *name);
fit judge_build(const conda_search *self, const char *name, const char *version,
                const char *string);

/* choose_graph.c */
dl_status graph_load(graph *g, dl_error *err);
/* Finds the constraint's matching builds, if its package has been loaded. */
void graph_resolve_constraint(graph *g, dependency *constraint);
/* The earlier lock's package, unless it is to be upgraded; or NULL. */
const dl_artifact *pin_of_package(const conda_search *self, const char *name);

/* choose_rank.c */
/* Sorts builds of one package, best first. */
void rank_builds(builds *list);

/* choose_solve.c */
/* A failure is DL_ENOFIT or DL_EUSAGE, with its reasons. The builds belong to the graph. */
dl_status solve_graph(graph *g, builds *chosen, dl_error *err);

/* choose_explain.c: each function sets the error, and returns its status. */
/* One build's dependency or constraint that takes part in a conflict. */
typedef struct {
    const build *owner;
    const dependency *needed;
    bool is_constraint;
} conflict_part;
typedef DL_VEC(conflict_part) conflict_parts;
/* Fails if a requested package has no usable build; otherwise returns DL_OK. */
dl_status explain_dead_roots(const graph *g, dl_error *err);
dl_status explain_conflict(const graph *g, const demands *asked, const conflict_parts *parts,
                           dl_error *err);

/* choose_projects.c: reconciling conda packages with wheels. */
/* The names of the PyPI projects that the package provides. */
dl_strs projects_of(const planner *p, const dl_conda_record *record);
/* Tells the wheel resolver which projects conda provides. Call it before resolving wheels. */
void offer_to_wheels(planner *p);
/* Drops the conda packages that wheels replace, or asks for the plan to start over. Call it after
 * resolving wheels. */
dl_status give_way_to_wheels(planner *p, dl_error *err);

#endif
