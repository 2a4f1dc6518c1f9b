/* Solves a graph with libsolv. libsolv sees no real versions or specs: a build's "version" is its
 * rank, and each dependency is a name with a precomputed list of providers. So any build of libsolv
 * will do, though distributions leave its conda support out. */
#include <solv/pool.h>
#include <solv/repo.h>
#include <solv/solver.h>

#include "choose.h"

typedef struct {
    graph *g;
    Pool *pool;
    Repo *repo;
    Solver *solver;
    builds by_id;                 /* indexed by solvable id minus FIRST_ID */
    DL_VEC(dependency *) named;   /* those with an `id` */
    DL_VEC(dependency *) opposed; /* those with an `opposite_id` */
} problem;

/* libsolv reserves the ids 0 and 1. */
#define FIRST_ID 2

static void release(void *resource)
{
    problem *self = resource;
    if (self->solver) {
        solver_free(self->solver);
    }
    pool_free(self->pool);
}

/* libsolv settles the dependencies of its last solvables first, so the order decides which package
 * gives way in a conflict. This is the order of the channels' own files, in which mamba reads them.
 */
static int as_in_repodata(const void *left, const void *right)
{
    const build *a = *(build *const *)left, *b = *(build *const *)right;
    if (a->channel != b->channel) {
        return a->channel < b->channel ? -1 : 1;
    }
    if (a->folder != b->folder) {
        return a->folder < b->folder ? -1 : 1;
    }
    int by_format = dl_ends(b->file, ".conda") - dl_ends(a->file, ".conda");
    if (by_format != 0) {
        return by_format;
    }
    return strcmp(a->file, b->file);
}

/* Makes a unique name for a dependency. Its leading space cannot occur in a package's name. */
static Id new_name(problem *self, char mark, size_t number)
{
    char text[32];
    snprintf(text, sizeof text, " %c%zu", mark, number);
    return pool_str2id(self->pool, text, 1);
}

static Id id_of(problem *self, dependency *needed)
{
    if (!needed->id) {
        needed->id = new_name(self, '+', self->named.len);
        DL_PUSH(self->g->arena, &self->named, needed);
    }
    return needed->id;
}

static Id opposite_id_of(problem *self, dependency *constraint)
{
    if (!constraint->opposite_id) {
        constraint->opposite_id = new_name(self, '-', self->opposed.len);
        DL_PUSH(self->g->arena, &self->opposed, constraint);
    }
    return constraint->opposite_id;
}

static void add_solvable(problem *self, build *each)
{
    each->id = repo_add_solvable(self->repo);
    Solvable *solvable = pool_id2solvable(self->pool, each->id);
    solvable->name = pool_str2id(self->pool, each->package->name, 1);
    solvable->arch = ARCH_NOARCH;
    solvable->provides = repo_addid(self->repo, 0, solvable->name);
    for (size_t i = 0; i < each->depends_count; i++) {
        if (each->depends[i]->package) {
            solvable->requires =
                repo_addid(self->repo, solvable->requires, id_of(self, each->depends[i]));
        }
    }
    for (size_t i = 0; i < each->constrains_count; i++) {
        dependency *constraint = each->constrains[i];
        graph_resolve_constraint(self->g, constraint);
        if (constraint->package && constraint->package != each->package) {
            solvable->conflicts =
                repo_addid(self->repo, solvable->conflicts, opposite_id_of(self, constraint));
        }
    }
}

static builds serving(dl_arena *arena, const package *each)
{
    builds list = {0};
    DL_EACH (item, &each->builds) {
        if (build_can_serve(*item)) {
            DL_PUSH(arena, &list, *item);
        }
    }
    return list;
}

static void add_solvables(problem *self)
{
    graph *g = self->g;
    DL_EACH (each, &g->all_packages) {
        DL_SCRATCH(scratch);
        builds list = serving(scratch, *each);
        DL_EACH (item, &list) {
            DL_PUSH(g->arena, &self->by_id, *item);
        }
    }
    DL_SORT(&self->by_id, as_in_repodata);
    DL_EACH (each, &self->by_id) {
        add_solvable(self, *each);
    }
    DL_EACH (each, &g->all_packages) {
        DL_SCRATCH(scratch);
        builds ranked = serving(scratch, *each);
        rank_builds(&ranked);
        for (size_t i = 0; i < ranked.len; i++) {
            const char *rank = dl_format(scratch, "%zu", ranked.len - i);
            pool_id2solvable(self->pool, ranked.items[i]->id)->evr =
                pool_str2id(self->pool, rank, 1);
        }
    }
}

static int by_id(const void *a, const void *b)
{
    return *(const Id *)a - *(const Id *)b;
}

/* Gives libsolv the builds that match the dependency; with `opposite`, the package's other
 * builds. */
static void set_providers(const problem *self, const dependency *needed, bool opposite)
{
    Queue providers;
    queue_init(&providers);
    size_t next = 0; /* the matches are in the order of the package's builds */
    const builds *candidates = opposite ? &needed->package->builds : &needed->matches;
    DL_EACH (each, candidates) {
        bool matches = next < needed->matches.len && needed->matches.items[next] == *each;
        next += matches;
        if (matches != opposite && (*each)->id) {
            queue_push(&providers, (*each)->id);
        }
    }
    dl_sort(providers.elements, (size_t)providers.count, sizeof(Id), by_id);
    pool_set_whatprovides(self->pool, opposite ? needed->opposite_id : needed->id,
                          pool_queuetowhatprovides(self->pool, &providers));
    queue_free(&providers);
}

static const dependency *dependency_with(const problem *self, Id id)
{
    const char *name = pool_id2str(self->pool, id);
    uint64_t number = 0;
    dl_parse_u64(name + strlen(" +"), &number);
    if (name[1] == '+') {
        return self->named.items[number];
    }
    return self->opposed.items[number];
}

static dl_status report_conflict(const problem *self, dl_error *err)
{
    graph *g = self->g;
    demands asked = {0};
    conflict_parts parts = {0};
    Queue rules;
    queue_init(&rules);
    solver_findallproblemrules(self->solver, 1, &rules);
    for (int i = 0; i < rules.count; i++) {
        Id from = 0, to = 0, id = 0;
        SolverRuleinfo type = solver_ruleinfo(self->solver, rules.elements[i], &from, &to, &id);
        if (type == SOLVER_RULE_PKG_REQUIRES || type == SOLVER_RULE_PKG_CONFLICTS) {
            conflict_part part = {self->by_id.items[from - FIRST_ID], dependency_with(self, id),
                                  type == SOLVER_RULE_PKG_CONFLICTS};
            DL_PUSH(g->arena, &parts, part);
        }
        for (size_t root = 0; type == SOLVER_RULE_JOB && root < g->roots.len; root++) {
            if (g->roots.items[root]->id == id) {
                DL_PUSH(g->arena, &asked, g->search->required.items[root]);
            }
        }
    }
    queue_free(&rules);
    return explain_conflict(g, &asked, &parts, err);
}

dl_status solve_graph(graph *g, builds *chosen, dl_error *err)
{
    DL_TRY(explain_dead_roots(g, err));
    problem *self = DL_NEW(g->arena, problem);
    *self = (problem){.g = g, .pool = pool_create()};
    dl_defer(g->arena, release, self);
    self->repo = repo_create(self->pool, "channels");
    add_solvables(self);

    Queue jobs;
    queue_init(&jobs);
    DL_EACH (root, &g->roots) {
        if ((*root)->package) {
            queue_push2(&jobs, SOLVER_INSTALL | SOLVER_SOLVABLE_PROVIDES, id_of(self, *root));
        }
    }
    pool_createwhatprovides(self->pool);
    DL_EACH (needed, &self->named) {
        set_providers(self, *needed, false);
    }
    DL_EACH (constraint, &self->opposed) {
        set_providers(self, *constraint, true);
    }
    self->solver = solver_create(self->pool);
    int conflicts = solver_solve(self->solver, &jobs);
    queue_free(&jobs);
    if (conflicts > 0) {
        return report_conflict(self, err);
    }
    *chosen = (builds){0};
    DL_EACH (each, &self->by_id) {
        if (solver_get_decisionlevel(self->solver, (*each)->id) > 0) {
            DL_PUSH(g->arena, chosen, *each);
        }
    }
    return DL_OK;
}
