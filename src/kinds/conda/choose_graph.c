/* Loads the builds reachable from a request, and eliminates the unusable ones. Pinning Python
 * eliminates most of a channel, which leaves libsolv little to do. */
#include "choose.h"

const dl_artifact *pin_of_package(const conda_search *self, const char *name)
{
    DL_SCRATCH(scratch);
    bool is_upgraded = dl_strs_has(&self->p->request.upgrade, dl_pep_name(scratch, name));
    if (is_upgraded) {
        return NULL;
    }
    return plan_pinned(self->p, DL_KIND_CONDA, name);
}

static dependency *dependency_of(graph *g, const char *text)
{
    dependency *found = dl_map_get(&g->dependencies, text);
    if (!found) {
        found = DL_NEW(g->arena, dependency);
        found->text = dl_strdup(g->arena, text);
        dl_map_put(g->arena, &g->dependencies, found->text, found);
    }
    return found;
}

static bool is_virtual(const char *name)
{
    return dl_starts(name, "__");
}

/* The state for loading one package's builds. */
typedef struct {
    graph *g;
    package *package;
    demands demands;
    const demand *exact; /* the demand that names a file or is locked, or NULL */
    const dl_artifact *pin;
    bool is_judged;
} loading;

static bool admits(const demand *wanted, const dl_conda_record *record, const channel *from)
{
    const dl_conda_spec *spec = &wanted->spec;
    bool is_from_its_channel = wanted->channels.len == 0 || !from;
    DL_EACH (each, &wanted->channels) {
        is_from_its_channel |= *each == from;
    }
    bool is_its_file = (!spec->file || dl_eq(spec->file, record->file)) &&
                       (!spec->sha256 || dl_eq(spec->sha256, record->sha256)) &&
                       (!spec->md5 || dl_eq(spec->md5, record->md5));
    bool is_its_platform = !spec->subdir || dl_eq(spec->subdir, record->subdir) ||
                           (!spec->file && dl_eq(record->subdir, DL_CONDA_NOARCH));
    return is_from_its_channel && is_its_file && is_its_platform &&
           dl_conda_spec_admits_version(spec, record->version) &&
           dl_conda_spec_admits_build(spec, record->build, record->build_number);
}

static const char *refusal_of(const loading *self, const dl_conda_record *record,
                              const channel *from)
{
    DL_EACH (wanted, &self->demands) {
        if (!admits(*wanted, record, from)) {
            return (*wanted)->refusal;
        }
    }
    if (!self->is_judged || self->g->attempt->is_lenient) {
        return NULL;
    }
    const char *version = dl_strdup(self->g->search->p->arena, record->version);
    return judge_build(self->g->search, self->package->name, version, record->build).refusal;
}

/* Converts spec texts to shared dependency objects. For a locked package, only the virtual packages
 * (its needs of the machine) are kept. */
static dependency **intern_all(const loading *self, const dl_strs *texts, size_t *count)
{
    dependency **list = DL_ARRAY(self->g->arena, dependency *, texts->len + 1);
    DL_EACH (text, texts) {
        if (!self->package->is_locked || is_virtual(*text)) {
            list[(*count)++] = dependency_of(self->g, *text);
        }
    }
    return list;
}

static build *add_build(const loading *self, const dl_conda_record *record, const channel *from)
{
    DL_SCRATCH(scratch);
    dl_arena *arena = self->g->arena;
    builds *all = &self->package->builds;
    const char *previous = all->len > 0 ? all->items[all->len - 1]->version : NULL;
    build *added = DL_NEW(arena, build);
    *added = (build){
        .package = self->package,
        .file = dl_strdup(arena, record->file),
        /* Consecutive builds share one version string, so a spec is matched once per version. */
        .version = dl_eq(previous, record->version) ? previous : dl_strdup(arena, record->version),
        .string = dl_strdup(arena, record->build),
        .number = record->build_number,
        .timestamp = record->timestamp,
        .refusal = refusal_of(self, record, from),
    };
    if (record->track_features) {
        added->features = (unsigned)dl_fields(scratch, record->track_features, " ,").len;
    }
    if (!added->refusal) {
        added->depends = intern_all(self, &record->depends, &added->depends_count);
        added->constrains = intern_all(self, &record->constrains, &added->constrains_count);
        added->is_pinned = self->pin && dl_eq(self->pin->file, record->file);
    }
    DL_PUSH(arena, all, added);
    return added;
}

static bool is_named_by_a_demand(const loading *self, const channel *each)
{
    DL_EACH (wanted, &self->demands) {
        DL_EACH (named, &(*wanted)->channels) {
            if (*named == each) {
                return true;
            }
        }
    }
    return false;
}

static dl_status read_channel(const loading *self, size_t index, dl_error *err)
{
    channel *each = self->g->search->channels.items[index];
    bool names_a_file = self->exact && self->exact->spec.file;
    DL_TRY(channel_open(self->g->search, each, names_a_file, err));
    for (size_t folder = 0; folder < DL_COUNT(each->folders); folder++) {
        DL_SCRATCH(scratch);
        dl_conda_records records = {0};
        if (each->folders[folder]) {
            DL_TRY(dl_repodata_find(scratch, each->folders[folder], self->package->name,
                                    names_a_file, &records, err));
        }
        DL_EACH (record, &records) {
            build *added = add_build(self, record, each);
            added->channel = index;
            added->folder = folder;
        }
    }
    return DL_OK;
}

/* Anyone can publish a private package's name on a public channel, so the search ends at the first
 * private channel that has the name. */
static dl_status read_channels(const loading *self, dl_error *err)
{
    const conda_search *search = self->g->search;
    bool names_a_channel = false;
    DL_EACH (wanted, &self->demands) {
        names_a_channel |= (*wanted)->channels.len > 0;
    }
    for (size_t i = 0; i < search->channels.len && !self->package->holder; i++) {
        const channel *each = search->channels.items[i];
        size_t before = self->package->builds.len;
        if (names_a_channel ? !is_named_by_a_demand(self, each) : !each->is_listed) {
            continue;
        }
        DL_TRY(read_channel(self, i, err));
        bool is_last = i + 1 == search->channels.len;
        if (self->package->builds.len > before && !each->where.is_public && !is_last &&
            !names_a_channel && !search->p->request.best_match) {
            self->package->holder = each;
        }
    }
    return DL_OK;
}

static bool has_unrefused(const package *each, bool pinned)
{
    DL_EACH (item, &each->builds) {
        if (!(*item)->refusal && (!pinned || (*item)->is_pinned)) {
            return true;
        }
    }
    return false;
}

static void add_earlier(const loading *self, const dl_artifact *artifact, const channel *from)
{
    add_build(self, &artifact->conda->record, from)->earlier = artifact;
}

/* An explicit list may name a file that its channel has since taken out of the repodata. */
static dl_status add_loose(const loading *self, dl_error *err)
{
    conda_search *search = self->g->search;
    const dl_conda_spec *spec = &self->exact->spec;
    if (!dl_eq(spec->subdir, search->subdir) && !dl_eq(spec->subdir, DL_CONDA_NOARCH)) {
        return DL_OK;
    }
    dl_artifact *artifact = dl_map_get(&search->loose, spec->name);
    if (!artifact) {
        artifact = DL_NEW(search->p->arena, dl_artifact);
        DL_TRY(channel_fetch_loose(search, self->exact, artifact, err));
        dl_map_put(search->p->arena, &search->loose, spec->name, artifact);
    }
    add_earlier(self, artifact, NULL);
    return DL_OK;
}

/* Keeps a pinned build that is no longer in the repodata, provided that its channel is still in the
 * request. */
static void add_unlisted_pin(const loading *self)
{
    const conda_search *search = self->g->search;
    for (size_t i = 0; i < search->channels.len; i++) {
        const channel *each = search->channels.items[i];
        if (channel_holds(each, self->pin) &&
            refusal_of(self, &self->pin->conda->record, each) == NULL) {
            add_earlier(self, self->pin, each);
            return;
        }
    }
}

static dl_status read_builds(const loading *self, dl_error *err)
{
    const conda_search *search = self->g->search;
    const dl_lock *earlier = search->p->request.replaced;
    const dl_artifact *same = NULL;
    if (earlier) {
        same = dl_lock_conda(earlier, self->package->name);
    }
    if (self->exact && self->exact->locked && same &&
        admits(self->exact, &same->conda->record, NULL)) {
        add_earlier(self, same, NULL);
        return DL_OK;
    }
    DL_TRY(read_channels(self, err));
    if (self->exact && self->exact->spec.file && self->exact->spec.subdir &&
        self->exact->channels.len > 0) {
        bool is_listed = false;
        DL_EACH (each, &self->package->builds) {
            is_listed |= (*each)->refusal != self->exact->refusal;
        }
        if (is_listed) {
            return DL_OK;
        }
        return add_loose(self, err);
    }
    if (self->pin && !has_unrefused(self->package, true)) {
        add_unlisted_pin(self);
    }
    return DL_OK;
}

static void gather_demands(loading *self)
{
    graph *g = self->g;
    const demands *standing = dl_map_get(&g->search->demands, self->package->name);
    for (size_t i = 0; standing && i < standing->len; i++) {
        const demand *wanted = standing->items[i];
        DL_PUSH(g->arena, &self->demands, wanted);
        if (!self->exact && (wanted->locked || wanted->spec.file)) {
            self->exact = wanted;
            self->package->is_locked = wanted->locked;
        }
    }
    DL_EACH (wanted, &g->attempt->preferences) {
        if (dl_eq((*wanted)->spec.name, self->package->name)) {
            DL_PUSH(g->arena, &self->demands, *wanted);
        }
    }
}

static dl_status load_package(graph *g, const char *name, package **loaded, dl_error *err);

/* Makes Python depend on pip, as conda does, so that the user can add to the environment. */
static dl_status give_python_pip(graph *g, const package *python, dl_error *err)
{
    package *pip = NULL;
    if (python->is_locked || g->search->p->request.conda_packages.len == 0) {
        return DL_OK;
    }
    DL_TRY(load_package(g, "pip", &pip, err));
    DL_EACH (each, &python->builds) {
        if (!(*each)->refusal && pip->builds.len > 0) {
            (*each)->depends[(*each)->depends_count++] = dependency_of(g, "pip");
        }
    }
    return DL_OK;
}

static dl_status load_package(graph *g, const char *name, package **loaded, dl_error *err)
{
    *loaded = dl_map_get(&g->packages, name);
    if (*loaded) {
        return DL_OK;
    }
    DL_TRY(dl_check_interrupt(err));
    package *added = *loaded = DL_NEW(g->arena, package);
    added->name = name;
    dl_map_put(g->arena, &g->packages, name, added);
    DL_PUSH(g->arena, &g->all_packages, added);

    loading self = {.g = g,
                    .package = added,
                    .pin = pin_of_package(g->search, name),
                    .is_judged = is_judged(g->search->p, name)};
    gather_demands(&self);
    DL_TRY(read_builds(&self, err));
    if (g->attempt->holds_pins && has_unrefused(added, true)) {
        DL_EACH (each, &added->builds) {
            if (!(*each)->is_pinned && !(*each)->refusal) {
                (*each)->refusal = "is not the build that is locked";
            }
        }
    }
    if (!dl_eq(name, "python")) {
        return DL_OK;
    }
    return give_python_pip(g, added, err);
}

static void find_matches(graph *g, dependency *needed)
{
    const char *version = NULL;
    bool admitted = false;
    needed->all_have_features = true;
    DL_EACH (item, &needed->package->builds) {
        build *each = *item;
        if (each->version != version) {
            version = each->version;
            admitted = dl_conda_spec_admits_version(&needed->spec, version);
        }
        if (!admitted || !dl_conda_spec_admits_build(&needed->spec, each->string, each->number)) {
            continue;
        }
        if (needed->newest != version &&
            (!needed->newest || dl_conda_version_compare(version, needed->newest) >= 0)) {
            needed->newest = version;
        }
        needed->all_have_features &= each->features > 0;
        if (each->refusal) {
            needed->refused = each;
        } else {
            DL_PUSH(g->arena, &needed->matches, each);
        }
    }
}

static void parse_dependency(graph *g, dependency *needed)
{
    dl_error ignored;
    if (!needed->spec.text &&
        dl_conda_spec_parse(g->arena, needed->text, &needed->spec, &ignored)) {
        needed->spec.name = NULL;
    }
}

/* Why the dependency or constraint can never be met on the target, or NULL. */
static const char *machine_fault(graph *g, dependency *needed, bool is_constraint)
{
    parse_dependency(g, needed);
    if (!needed->spec.name) {
        return dl_format(g->arena, "depends on `%.80s`, which dlenv cannot read",
                         dl_printable(g->arena, needed->text));
    }
    if (!is_virtual(needed->spec.name)) {
        return NULL;
    }
    return virtual_fault(g, &needed->spec, is_constraint);
}

static dl_status resolve(graph *g, dependency *needed, dl_error *err)
{
    if (!needed->package && !is_virtual(needed->spec.name)) {
        DL_TRY(load_package(g, needed->spec.name, &needed->package, err));
        find_matches(g, needed);
    }
    return DL_OK;
}

static void follow(graph *g, dependency *needed, builds *waiting)
{
    if (needed->is_followed || !needed->package) {
        return;
    }
    needed->is_followed = true;
    DL_PUSH(g->arena, &g->followed, needed);
    DL_EACH (each, &needed->matches) {
        if (!(*each)->is_reached) {
            (*each)->is_reached = true;
            DL_PUSH(g->arena, waiting, *each);
        }
    }
}

static dl_status visit(graph *g, build *each, builds *waiting, dl_error *err)
{
    for (size_t i = 0; i < each->depends_count && !each->refusal; i++) {
        each->refusal = machine_fault(g, each->depends[i], false);
    }
    for (size_t i = 0; i < each->constrains_count && !each->refusal; i++) {
        each->refusal = machine_fault(g, each->constrains[i], true);
    }
    /* Check already loaded packages first: most builds are for another Python, and fail there. */
    for (int may_load = 0; may_load <= 1; may_load++) {
        for (size_t i = 0; i < each->depends_count && build_can_serve(each); i++) {
            dependency *needed = each->depends[i];
            if (may_load || needed->package || dl_map_get(&g->packages, needed->spec.name)) {
                DL_TRY(resolve(g, needed, err));
                each->blocker = needed->package && needed->matches.len == 0 ? needed : NULL;
            }
        }
    }
    for (size_t i = 0; i < each->depends_count && build_can_serve(each); i++) {
        follow(g, each->depends[i], waiting);
        DL_PUSH(g->arena, &each->depends[i]->users, each);
    }
    return DL_OK;
}

static bool has_live_match(const dependency *needed)
{
    for (size_t i = needed->matches.len; i-- > 0;) {
        if (build_can_serve(needed->matches.items[i])) {
            return true;
        }
    }
    return false;
}

/* Eliminates builds with an unsatisfiable dependency, until nothing changes. Dependencies were
 * followed from the roots down, so going backwards needs only a few passes. */
static void strike_out_blocked(const graph *g)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = g->followed.len; i-- > 0;) {
            dependency *needed = g->followed.items[i];
            if (needed->users.len == 0 || has_live_match(needed)) {
                continue;
            }
            DL_EACH (user, &needed->users) {
                if (build_can_serve(*user)) {
                    (*user)->blocker = needed;
                    changed = true;
                }
            }
            needed->users.len = 0;
        }
    }
}

dl_status graph_load(graph *g, dl_error *err)
{
    builds waiting = {0};
    DL_EACH (wanted, &g->search->required) {
        dependency *root = DL_NEW(g->arena, dependency);
        root->text = (*wanted)->shown;
        root->spec = (*wanted)->spec;
        DL_TRY(resolve(g, root, err));
        follow(g, root, &waiting);
        DL_PUSH(g->arena, &g->roots, root);
    }
    for (size_t i = 0; i < waiting.len; i++) {
        DL_TRY(visit(g, waiting.items[i], &waiting, err));
    }
    strike_out_blocked(g);
    return DL_OK;
}

void graph_resolve_constraint(graph *g, dependency *constraint)
{
    if (!constraint->package &&
        (constraint->package = dl_map_get(&g->packages, constraint->spec.name))) {
        find_matches(g, constraint);
    }
}
