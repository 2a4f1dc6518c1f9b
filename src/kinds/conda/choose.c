/* Chooses the conda packages of a lock from the request. */
#include "choose.h"
#include "../rows.h"

#define TERMS_NOTE                                                                                 \
    "Anaconda's terms cover the channel `defaults`: mirroring it, or using it in an organisation " \
    "of over 200 people, takes a paid licence"

static dl_status make_demand(conda_search *self, const dl_conda_want *want, demand **made,
                             dl_error *err)
{
    dl_arena *arena = self->p->arena;
    const dl_conda_spec *spec = &want->spec;
    demand *wanted = *made = DL_NEW(arena, demand);
    *wanted = (demand){.spec = *spec, .shown = spec->text, .locked = want->locked};
    if (spec->file) {
        wanted->shown = spec->file;
    } else if (spec->channel && dl_channel_is_address(spec->channel)) {
        wanted->shown = spec->name;
    }
    if (want->origin) {
        wanted->shown = dl_format(arena, "%s (%s)", wanted->shown, want->origin);
    }
    wanted->refusal = dl_format(arena, "is ruled out by %s", wanted->shown);
    /* As in conda, a channel that one spec names may supply the package's dependencies too. */
    if (!spec->channel) {
        return DL_OK;
    }
    return channels_for(self, spec->channel, !spec->file, wanted, err);
}

static dl_status add_demand(conda_search *self, const dl_conda_want *want, bool is_required,
                            dl_error *err)
{
    dl_arena *arena = self->p->arena;
    demand *wanted = NULL;
    DL_TRY(make_demand(self, want, &wanted, err));
    demands *same_name = dl_map_get(&self->demands, wanted->spec.name);
    if (!same_name) {
        same_name = DL_NEW(arena, demands);
        dl_map_put(arena, &self->demands, wanted->spec.name, same_name);
    }
    DL_PUSH(arena, same_name, wanted);
    if (is_required) {
        DL_PUSH(arena, &self->required, wanted);
    }
    return DL_OK;
}

static dl_status add_own_demand(conda_search *self, const char *text, const char *origin,
                                bool is_required, dl_error *err)
{
    dl_conda_want want = {.origin = origin};
    DL_TRY(dl_conda_spec_parse(self->p->arena, text, &want.spec, err));
    return add_demand(self, &want, is_required, err);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const demand *const *)a)->spec.name, (*(const demand *const *)b)->spec.name);
}

/* Sorts by name, so that the order of a file's lines has no effect; packages to upgrade go
 * first. */
static void sort_required(conda_search *self)
{
    const planner *p = self->p;
    demands sorted = {0};
    DL_SORT(&self->required, by_name);
    for (int upgraded = 1; upgraded >= 0; upgraded--) {
        DL_EACH (wanted, &self->required) {
            const char *name = dl_pep_name(p->arena, (*wanted)->spec.name);
            if (dl_strs_has(&p->request.upgrade, name) == upgraded) {
                DL_PUSH(p->arena, &sorted, *wanted);
            }
        }
    }
    self->required = sorted;
}

static dl_status gather_demands(conda_search *self, dl_error *err)
{
    const planner *p = self->p;
    const dl_plan_request *request = &p->request;
    DL_TRY(channels_prepare(self, err));
    DL_EACH (want, &request->conda_packages) {
        DL_TRY(add_demand(self, want, true, err));
    }
    bool needs_python = request->with_python || request->requirements.len > 0;
    if (needs_python && !dl_request_conda_want(request, "python")) {
        DL_TRY(add_own_demand(self, "python", NULL, true, err));
    }
    if (request->target.python && !request->python_is_guess) {
        const char *spec = dl_format(p->arena, "python=%s", request->target.python);
        DL_TRY(add_own_demand(self, spec, "the target's Python", false, err));
    }
    if (request->cuda) {
        const char *line = dl_major_minor(p->arena, request->cuda);
        const char *spec = dl_format(p->arena, "cuda-version=%s", line);
        DL_TRY(add_own_demand(self, spec, "--cuda", false, err));
    }
    sort_required(self);
    return DL_OK;
}

/* Collects the specs to satisfy if possible. The newest Python has few wheels, so a request with
 * wheels prefers DL_USUAL_PYTHON. */
static dl_status gather_preferences(conda_search *self, demands *preferences, dl_error *err)
{
    const planner *p = self->p;
    const dl_plan_request *request = &p->request;
    const dl_conda_want *python = dl_request_conda_want(request, "python");
    bool is_fixed = request->python || (request->target.python && !request->python_is_guess);
    dl_strs texts = {0};
    if ((request->with_python || request->requirements.len > 0) && !is_fixed &&
        !pin_of_package(self, "python") && !(python && python->locked)) {
        DL_PUSH(p->arena, &texts, "python=" DL_USUAL_PYTHON);
    }
    DL_EACH (text, &p->conda_preferences) {
        DL_PUSH(p->arena, &texts, *text);
    }
    DL_EACH (text, &texts) {
        dl_conda_want want = {0};
        demand *preferred = NULL;
        DL_TRY(dl_conda_spec_parse(p->arena, *text, &want.spec, err));
        DL_TRY(make_demand(self, &want, &preferred, err));
        DL_PUSH(p->arena, preferences, preferred);
    }
    return DL_OK;
}

/* One attempt and its result. The graph's arena is freed when the next attempt starts. */
typedef struct {
    conda_search *search;
    attempt attempt;
    graph graph;
    builds chosen;
} solving;

static void release_graph(void *resource)
{
    solving *self = resource;
    dl_arena_free(self->graph.arena);
    self->graph.arena = NULL;
}

static dl_status try_once(solving *self, dl_error *err)
{
    release_graph(self);
    self->graph =
        (graph){.arena = dl_arena_new(), .search = self->search, .attempt = &self->attempt};
    DL_TRY(graph_load(&self->graph, err));
    dl_status status = solve_graph(&self->graph, &self->chosen, err);
    self->graph.is_unsolvable = status != DL_OK;
    return status;
}

/* Solves with the earlier lock's builds as hard pins, since adding a package should not change the
 * others. If that is unsolvable, tries again with the pins only preferred. */
static dl_status try_pins(solving *self, dl_error *err)
{
    const dl_plan_request *request = &self->search->p->request;
    self->attempt.holds_pins = request->previous && dl_lock_conda(request->previous, NULL);
    DL_EACH (name, &request->upgrade) {
        self->attempt.holds_pins &= !request->previous || dl_lock_package(request->previous, *name);
    }
    dl_status status = try_once(self, err);
    if (self->graph.is_unsolvable && self->attempt.holds_pins) {
        self->attempt.holds_pins = false;
        status = try_once(self, err);
    }
    return status;
}

/* Solves with all the preferences, or failing that, with each that is compatible with the ones kept
 * before it. */
static dl_status try_preferences(solving *self, const demands *preferences, dl_error *err)
{
    demands *held = &self->attempt.preferences;
    *held = *preferences;
    dl_status status = try_pins(self, err);
    if (!self->graph.is_unsolvable || preferences->len == 0) {
        return status;
    }
    *held = (demands){0};
    for (size_t i = 0; preferences->len > 1 && i < preferences->len; i++) {
        DL_PUSH(self->search->p->arena, held, preferences->items[i]);
        if (try_pins(self, err) != DL_OK && !self->graph.is_unsolvable) {
            return dl_failure(err->status);
        }
        held->len -= self->graph.is_unsolvable;
    }
    return try_pins(self, err);
}

static const char *chosen_version(const solving *self, const char *name)
{
    DL_EACH (each, &self->chosen) {
        if (dl_eq((*each)->package->name, name)) {
            return (*each)->version;
        }
    }
    return NULL;
}

/* The chosen versions of the requested packages, except CUDA's own, as one string to compare. */
static const char *asked_versions(const solving *self)
{
    dl_buf versions = {.arena = self->search->p->arena};
    DL_EACH (wanted, &self->search->required) {
        const char *name = (*wanted)->spec.name, *version = chosen_version(self, name);
        if (version && !dl_starts(name, "cuda") && !dl_starts(name, "libcu")) {
            dl_buf_printf(&versions, "%s ", version);
        }
    }
    return dl_buf_str(&versions);
}

/* A driver runs the libraries of any later CUDA of its major version, but not the PTX that their
 * nvcc writes by default. So limit CUDA to the driver's version, unless that would change the
 * version of another requested package. */
static dl_status fit_nvcc_to_driver(solving *self, dl_error *err)
{
    planner *p = self->search->p;
    const char *cuda = dl_major_minor(p->arena, chosen_version(self, "cuda-version"));
    if (!p->target->driver || !self->attempt.cuda || !cuda || !chosen_version(self, "cuda-nvcc") ||
        dl_compare_dotted(cuda, self->attempt.cuda) <= 0) {
        return DL_OK;
    }
    if (!pin_of_package(self->search, "cuda-version")) {
        const char *before = asked_versions(self);
        const char *text = dl_format(p->arena, "cuda-version<=%s", self->attempt.cuda);
        dl_conda_want want = {0};
        demand *ceiling = NULL;
        DL_TRY(dl_conda_spec_parse(p->arena, text, &want.spec, err));
        DL_TRY(make_demand(self->search, &want, &ceiling, err));
        DL_PUSH(p->arena, &self->attempt.preferences, ceiling);
        if (try_pins(self, err) == DL_OK && dl_eq(before, asked_versions(self))) {
            return DL_OK;
        }
        self->attempt.preferences.len--;
        DL_TRY(try_pins(self, err));
    }
    plan_note(p, "driver %s cannot compile the PTX of nvcc %s: build with -arch=native",
              p->target->driver, cuda);
    return DL_OK;
}

static dl_status solve(solving *self, dl_error *err)
{
    const planner *p = self->search->p;
    demands preferences = {0};
    DL_TRY(gather_preferences(self->search, &preferences, err));
    self->attempt.cuda = target_cuda(p, false);
    dl_status status = try_preferences(self, &preferences, err);
    const char *newest = target_cuda(p, true);
    if (status == DL_ENOFIT && self->graph.is_unsolvable && !dl_eq(newest, self->attempt.cuda)) {
        self->attempt.cuda = newest;
        status = try_preferences(self, &preferences, err);
    }
    if (status == DL_ENOFIT && self->graph.is_unsolvable && p->request.force) {
        self->attempt.is_lenient = true;
        status = try_preferences(self, &preferences, err);
    }
    if (status != DL_OK) {
        return status;
    }
    return fit_nvcc_to_driver(self, err);
}

/* Makes the artifact for a chosen build. The earlier lock's digest overrides the channel's, so that
 * a file name keeps the same bytes. */
static dl_status artifact_of(conda_search *self, const build *chosen, dl_artifact *artifact,
                             dl_error *err)
{
    DL_SCRATCH(scratch);
    const planner *p = self->p;
    if (chosen->earlier) {
        *artifact = *chosen->earlier;
        return DL_OK;
    }
    const channel *from = self->channels.items[chosen->channel];
    const dl_repodata *repodata = from->folders[chosen->folder];
    dl_conda_records records;
    dl_place place;
    DL_TRY(dl_repodata_find(scratch, repodata, chosen->package->name, true, &records, err));
    dl_conda_record *record = records.items;
    while (!dl_eq(record->file, chosen->file)) {
        record++;
    }
    if (!dl_repodata_place(p->arena, p->fetcher, repodata, chosen->file, &place)) {
        dl_error_set(err, DL_ENETWORK, "%s keeps %s outside the mirrors that were given",
                     from->where.shown, chosen->file);
        return dl_hint(err, "give that place as a channel, or use another mirror");
    }
    const dl_artifact *pin = pin_of_package(self, chosen->package->name);
    if (pin && dl_eq(pin->path, place.path) && !dl_eq(pin->sha256, record->sha256)) {
        if (record->sha256) {
            dl_warn(&p->context->events, "%s gives %s the digest %s; keeping the known one, %s",
                    from->where.shown, pin->file, record->sha256, pin->sha256);
        }
        *artifact = *pin;
        return DL_OK;
    }
    return channel_artifact(self, from, &place, record, artifact, err);
}

static dl_status adopt(solving *self, const build *chosen, const dl_map *names, dl_error *err)
{
    planner *p = self->search->p;
    dl_artifact artifact;
    DL_TRY(artifact_of(self->search, chosen, &artifact, err));
    dl_conda_package *own = DL_NEW(p->arena, dl_conda_package);
    *own = *artifact.conda;
    own->projects = projects_of(p, &own->record);
    artifact.conda = own;
    artifact.needs = artifact.supplies = (dl_strs){0};
    DL_EACH (text, &own->record.depends) {
        const char *name = dl_conda_spec_name(p->arena, *text);
        if (dl_map_get(names, name)) {
            dl_strs_add(p->arena, &artifact.needs, name);
        }
    }
    DL_PUSH(p->arena, &p->lock->artifacts, artifact);

    DL_EACH (each, &self->search->channels) {
        if (channel_holds(*each, &artifact) && dl_channel_is_anacondas(&(*each)->where)) {
            plan_note(p, TERMS_NOTE);
        }
    }
    if (artifact.origin == DL_DIGEST_FIRST_DOWNLOAD) {
        plan_note(p, "%s has no published SHA-256, so it was recorded at first download%s",
                  artifact.file, own->record.md5 ? "; its MD5 matched" : "");
    }
    fit result = judge_build(self->search, artifact.name, artifact.version, own->record.build);
    const char *subject = dl_format(p->arena, "%s %s", artifact.name, artifact.version);
    return plan_accept(p, subject, &result, err);
}

/* Makes the rest of the plan target the Python and the CUDA that conda's solution has. */
static dl_status adopt_python_and_cuda(planner *p, dl_error *err)
{
    const dl_artifact *python = dl_lock_conda(p->lock, "python");
    const dl_artifact *cuda = dl_lock_conda(p->lock, "cuda-version");
    if (!cuda) {
        cuda = dl_lock_conda(p->lock, "cudatoolkit");
    }
    if (cuda && dl_lock_conda_project(p->lock, "torch")) {
        p->wheel_cuda = dl_major_minor(p->arena, cuda->version);
    }
    if (!python) {
        return DL_OK;
    }
    const char *string = python->conda->record.build;
    bool is_usual = dl_major(python->version) == 3 && !dl_glob("*_cp3*t", string) &&
                    !strstr(string, "pypy") && !strstr(string, "graalpy");
    if (!is_usual && p->request.requirements.len > 0) {
        dl_error_set(err, DL_ENOFIT,
                     "wheels are chosen only for the usual CPython 3, and conda's is %s",
                     python->file);
        return dl_hint(err, "ask conda for another python, or for those packages too");
    }
    dl_target exact = p->request.target;
    const char *numbers =
        dl_strndup(p->arena, python->version, strspn(python->version, "0123456789."));
    if (dl_target_set(p->arena, &exact, "python", numbers, err) != DL_OK) {
        p->lock->target.python = NULL;
        if (p->request.requirements.len > 0) {
            return dl_failure(err->status);
        }
        return DL_OK;
    }
    if (p->request.python_is_guess || !p->lock->target.python) {
        p->lock->target.python = dl_major_minor(p->arena, numbers);
    }
    p->request.target = exact;
    p->request.python_is_guess = false;
    return DL_OK;
}

static void note_variables(planner *p)
{
    dl_strs names = {0};
    DL_EACH (variable, &p->request.variables) {
        DL_PUSH(p->arena, &names, dl_strndup(p->arena, *variable, strcspn(*variable, "=")));
    }
    if (names.len > 0) {
        plan_note(p, "the lock holds the values of the environment's variables: %s",
                  dl_join(p->arena, &names, ", "));
    }
}

static dl_status check_request(const planner *p, dl_error *err)
{
    const dl_plan_request *request = &p->request;
    if (request->with_python && request->conda && !dl_eq(request->conda, "none")) {
        dl_error_set(err, DL_EUSAGE, "--with-python and --conda each carry a Python");
        return dl_hint(err, "leave one of them out");
    }
    return DL_OK;
}

static int builds_by_name(const void *a, const void *b)
{
    return strcmp((*(build *const *)a)->package->name, (*(build *const *)b)->package->name);
}

static dl_status plan_packages(planner *p, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (p->request.conda_packages.len == 0 && !p->request.with_python) {
        return DL_OK;
    }
    conda_search search = {.p = p, .subdir = dl_conda_subdir(p->target->os, p->target->arch)};
    solving *self = DL_NEW(scratch, solving);
    self->search = &search;
    dl_defer(scratch, release_graph, self);
    DL_TRY(gather_demands(&search, err));
    if (solve(self, err) != DL_OK) {
        if (p->request.conda_packages.len == 0) {
            dl_error_prefix(err, "to carry a Python");
            dl_error_hint(err,
                          "if the target has a Python, give its version with --python; else %s",
                          dl_strdup(scratch, err->hint));
        }
        return dl_failure(err->status);
    }
    dl_map names = {0};
    DL_EACH (each, &self->chosen) {
        dl_map_put(scratch, &names, (*each)->package->name, *each);
    }
    DL_SORT(&self->chosen, builds_by_name);
    DL_EACH (each, &self->chosen) {
        DL_TRY(adopt(self, *each, &names, err));
    }
    note_variables(p);
    DL_TRY(adopt_python_and_cuda(p, err));
    if (dl_lock_is_conda_environment(p->lock)) {
        offer_to_wheels(p);
    }
    return DL_OK;
}

static dl_status reconcile(planner *p, dl_error *err)
{
    if (!dl_lock_is_conda_environment(p->lock)) {
        return DL_OK;
    }
    return give_way_to_wheels(p, err);
}

const dl_chooser dl_conda_chooser = {
    .check = check_request,
    .stages = {[PLAN_TARGET] = plan_packages, [PLAN_FOLLOWING] = reconcile},
    .finds_digests = true,
};
