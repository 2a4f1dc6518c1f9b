/* Translates projects, extras and requirements for the solver, and decides what it tries next.
 *
 * An extra is a package of its own with one version, "on". */
#include "parts.h"

#define DEFAULT_EFFORT 100000
#define MAX_READ_AHEAD 16

static const fault older_archive = {FAULT_SOURCE_ONLY,
                                    "has no wheel, and is built only for a requirement that admits "
                                    "no newer wheel"};

typedef struct node node;

/* A requirement on a project. It is in force while `owner` is at `version` and `extra` is on. */
typedef struct {
    const dl_specifier *specifier;
    const node *owner, *extra; /* NULL for the user's requirement, and for no extra */
    size_t version;
} demand;

struct node {
    project *project;
    solver_package *package;
    node *base;        /* for an extra, its project's node; else NULL */
    const char *extra; /* the extra's name, or NULL */
    bool *stated;      /* per version: whether the solver has its facts */
    size_t tried;
    DL_VEC(demand) demands;
    DL_VEC(const node *) extras; /* for a project, the nodes of its extras */
};

typedef struct {
    resolver *r;
    solver *solver;
    dl_map by_name;
    DL_VEC(node *) nodes;
    bool any_prerelease; /* allow a pre-release even if a final version matches */
    bool withheld;       /* a pre-release was refused because any_prerelease is off */
} search;

static release *release_at(const node *n, size_t version)
{
    return n->project->releases.items[version];
}

static solver_term only(search *s, const node *n, size_t state)
{
    solver_term term = solver_term_new(s->solver, n->package);
    solver_term_add(term, state);
    return term;
}

static void forbid(search *s, const solver_term *terms, size_t count, reason why)
{
    reason *kept = DL_NEW(s->r->arena, reason);
    *kept = why;
    solver_forbid(s->solver, terms, count, kept);
}

static node *node_of(search *s, project *p, node *base, const char *extra)
{
    dl_arena *arena = s->r->arena;
    const char *key = extra ? dl_format(arena, "%s[%s]", p->name, extra) : p->name;
    node *n = dl_map_get(&s->by_name, key);
    if (!n) {
        n = DL_NEW(arena, node);
        *n = (node){.project = p, .base = base, .extra = extra};
        n->package = solver_add_package(s->solver, extra ? 1 : p->releases.len, n);
        n->stated = DL_ARRAY(arena, bool, p->releases.len + 1);
        dl_map_put(arena, &s->by_name, key, n);
        DL_PUSH(arena, &s->nodes, n);
        if (base) {
            DL_PUSH(arena, &base->extras, n);
        }
    }
    return n;
}

/* Returns the term of the project's states that violate why->need. Fills in why->needed and
 * why->unmatched. */
static solver_term breaches(search *s, const node *n, reason *why)
{
    solver_term term = solver_term_new(s->solver, n->package);
    why->needed = n->project;
    why->unmatched = true;
    for (size_t i = 0; i < n->package->versions; i++) {
        if (dl_specifier_matches(&why->need.requirement.specifier, &release_at(n, i)->version)) {
            why->unmatched = false;
        } else {
            solver_term_add(term, i);
        }
    }
    if (!why->need.constraint) {
        solver_term_add(term, n->package->versions);
    }
    return term;
}

/* Forbids `terms` together with any violation of the need. `terms` must have room for one more. */
static void state_need(search *s, node *n, solver_term *terms, size_t count, reason why)
{
    terms[count] = breaches(s, n, &why);
    forbid(s, terms, count + 1, why);
    for (size_t i = 0; !why.need.constraint && i < why.need.requirement.extras.len; i++) {
        node *extra = node_of(s, n->project, n, why.need.requirement.extras.items[i]);
        terms[count] = only(s, extra, extra->package->versions);
        forbid(s, terms, count + 1, why);
    }
}

/* Returns the project's node. On first use, states the user's requirements on it. */
static dl_status open_project(search *s, const char *name, node **opened, dl_error *err)
{
    *opened = dl_map_get(&s->by_name, name);
    if (*opened) {
        return DL_OK;
    }
    project *p = project_named(s->r, name);
    DL_TRY(project_await(s->r, p, err));
    node *n = *opened = node_of(s, p, NULL, NULL);
    DL_EACH (want, &p->wants) {
        reason why = {.want = *want, .need.requirement = (*want)->requirement};
        why.need.constraint = (size_t)(want - p->wants.items) >= p->required;
        solver_term term = breaches(s, n, &why);
        if (why.unmatched && !why.need.constraint && !p->direct) {
            return explain_unknown(s->r, p, *want, err);
        }
        state_need(s, n, &term, 0, why);
        DL_PUSH(s->r->arena, &n->demands, (demand){.specifier = &(*want)->requirement.specifier});
    }
    return DL_OK;
}

/* Choosing */

static bool in_force(const demand *d)
{
    return !d->owner || (d->owner->package->chosen == d->version &&
                         (!d->extra || d->extra->package->chosen != SOLVER_NONE));
}

static bool is_pinned(const node *n)
{
    DL_EACH (d, &n->demands) {
        if (in_force(d) && dl_specifier_pin(d->specifier)) {
            return true;
        }
    }
    return n->project->direct != NULL;
}

static bool is_unasked_prerelease(const node *n, size_t version)
{
    if (!dl_version_is_prerelease(&release_at(n, version)->version) ||
        n->project->prereleases == DL_PRE_ALWAYS || n->project->direct) {
        return false;
    }
    DL_EACH (d, &n->demands) {
        if (in_force(d) && dl_specifier_names_prerelease(d->specifier)) {
            return false;
        }
    }
    return true;
}

static bool is_unasked_yanked(const search *s, const node *n, size_t version)
{
    const candidate *file = release_judge(s->r, n->project, release_at(n, version));
    return file && file->listing.yanked && version != n->project->locked_release && !is_pinned(n);
}

static bool meets_demands(const node *n, size_t version)
{
    DL_EACH (d, &n->demands) {
        if (in_force(d) && !dl_specifier_matches(d->specifier, &release_at(n, version)->version)) {
            return false;
        }
    }
    return true;
}

/* Whether the version is an archive that must not be built, because the requirements allow a newer
 * wheel. Otherwise backtracking could end up building a project's oldest releases. */
static bool is_unasked_archive(const search *s, const node *n, size_t version)
{
    const candidate *file = release_judge(s->r, n->project, release_at(n, version));
    if (!file || !file->is_archive || version == n->project->locked_release) {
        return false;
    }
    for (size_t i = 0; i < version; i++) {
        if (meets_demands(n, i) && !is_unasked_prerelease(n, i) &&
            release_has_wheel(s->r, release_at(n, i))) {
            return true;
        }
    }
    return false;
}

/* Returns the locked version, else the newest ordinary one (preferring a private place's), else the
 * newest of all, which sets *last_resort. */
static size_t best_version(const search *s, const node *n, bool *last_resort)
{
    *last_resort = false;
    size_t locked = n->project->locked_release;
    if (locked != SOLVER_NONE && solver_allows(n->package, locked)) {
        return locked;
    }
    size_t newest = SOLVER_NONE, second_choice = SOLVER_NONE;
    for (size_t i = 0; i < n->package->versions; i++) {
        if (!solver_allows(n->package, i)) {
            continue;
        }
        if (is_unasked_prerelease(n, i) || is_unasked_yanked(s, n, i) ||
            is_unasked_archive(s, n, i)) {
            newest = DL_MIN(newest, i);
        } else if (release_is_second_choice(s->r, n->project, release_at(n, i))) {
            second_choice = DL_MIN(second_choice, i);
        } else {
            return i;
        }
    }
    if (second_choice != SOLVER_NONE) {
        return second_choice;
    }
    *last_resort = true;
    return newest;
}

/* The order of choosing: what is chosen first gets its best version. A last resort waits, since a
 * later requirement may ask for it explicitly. */
typedef enum { EXTRA, PINNED, UPGRADED, LOCKED, TROUBLESOME, ORDINARY, LAST_RESORT, WAITS } urgency;

static urgency urgency_of(const search *s, const node *n, size_t *version)
{
    if (n->base) {
        *version = 0;
        if (n->base->package->chosen == SOLVER_NONE) {
            return WAITS;
        }
        return EXTRA;
    }
    bool last_resort = false;
    *version = best_version(s, n, &last_resort);
    if (last_resort) {
        return LAST_RESORT;
    }
    if (is_pinned(n)) {
        return PINNED;
    }
    if (dl_strs_has(&s->r->request->upgrade, n->project->name)) {
        return UPGRADED;
    }
    if (*version == n->project->locked_release) {
        return LOCKED;
    }
    return n->package->troublesome ? TROUBLESOME : ORDINARY;
}

static void choose(void *user, const solver_packages *open, solver_package **package,
                   size_t *version)
{
    urgency best = WAITS;
    DL_EACH (next, open) {
        const node *n = (*next)->data;
        if (best <= PINNED && !n->base) {
            continue;
        }
        size_t its_version = 0;
        urgency its = urgency_of(user, n, &its_version);
        if (its < best || !*package) {
            best = its;
            *package = *next;
            *version = its_version;
        }
    }
}

/* Stating what follows from a choice */

static bool a_final_matches(search *s, const node *n)
{
    for (size_t i = 0; i < n->package->versions; i++) {
        release *version = release_at(n, i);
        bool matches = !dl_version_is_prerelease(&version->version) && meets_demands(n, i);
        const candidate *file = NULL;
        if (matches) {
            file = release_judge(s->r, n->project, version);
        }
        if (file && !file->listing.yanked) {
            return true;
        }
    }
    return false;
}

static fault policy_fault(search *s, const node *n, size_t version)
{
    if (is_unasked_yanked(s, n, version)) {
        return (fault){FAULT_REFUSED, "was yanked, so only an exact pin takes it"};
    }
    if (is_unasked_archive(s, n, version)) {
        return older_archive;
    }
    if (!s->any_prerelease && version != n->project->locked_release &&
        is_unasked_prerelease(n, version) && a_final_matches(s, n)) {
        s->withheld = true;
        return (fault){FAULT_REFUSED, "is a pre-release"};
    }
    return (fault){0};
}

/* Once a project's versions start to fail, reads the next ones in parallel. */
static void read_ahead(search *s, node *n, size_t version)
{
    size_t left = DL_MIN(n->tried, MAX_READ_AHEAD);
    n->tried++;
    for (size_t i = version + 1; left && i < n->package->versions; i++) {
        if (solver_allows(n->package, i) && !is_unasked_prerelease(n, i) &&
            release_start_reading(s->r, n->project, release_at(n, i))) {
            left--;
        }
    }
}

static bool applies(const search *s, const need *wanted, const char *extra)
{
    const dl_marker *marker = wanted->requirement.marker;
    bool always = dl_marker_holds(marker, &s->r->python, NULL);
    if (extra) {
        return !always && dl_marker_holds(marker, &s->r->python, extra);
    }
    return always;
}

/* `n` is the project's node, or that of one of its extras. */
static dl_status state_needs(search *s, const node *n, size_t version, dl_error *err)
{
    const node *owner = n->base ? n->base : n;
    reason why = {.owner = n->project, .version = release_at(n, version), .extra = n->extra};
    solver_term terms[3] = {only(s, owner, version), only(s, n, 0)};
    size_t count = n->base ? 2 : 1;
    DL_VEC(const need *) needs = {0};
    DL_EACH (wanted, &why.version->needs) {
        if (applies(s, wanted, n->extra)) {
            DL_PUSH(s->r->arena, &needs, wanted);
            prefetch(s->r, &wanted->requirement);
        }
    }
    DL_EACH (wanted, &needs) {
        const dl_requirement *requirement = &(*wanted)->requirement;
        why.need = **wanted;
        if (requirement->url && !project_named(s->r, requirement->name)->direct) {
            why.fault =
                (fault){FAULT_REFUSED,
                        dl_format(s->r->arena,
                                  "requires %s from %s, which is followed only if the "
                                  "request names a file for it too",
                                  requirement->name, dl_url_redact(s->r->arena, requirement->url))};
            forbid(s, terms, count, why);
            return DL_OK;
        }
        node *needed = NULL;
        DL_TRY(open_project(s, requirement->name, &needed, err));
        state_need(s, needed, terms, count, why);
        DL_PUSH(s->r->arena, &needed->demands,
                (demand){&requirement->specifier, owner, n->base ? n : NULL, version});
    }
    return DL_OK;
}

static reason *refusal(search *s, const node *n, size_t version, fault why)
{
    reason *made = DL_NEW(s->r->arena, reason);
    *made = (reason){.owner = n->project, .version = release_at(n, version), .fault = why};
    dl_detail(&s->r->context->events, "%s %s %s", n->project->name, made->version->version.text,
              why.text);
    n->stated[version] = true;
    return made;
}

/* Rules out a version and, in the same fact, the following ones that their pages rule out. A fact
 * for each would make the search quadratic in their number. */
static void rule_out(search *s, const node *n, size_t version, fault why)
{
    solver_term term = only(s, n, version);
    reason *first = refusal(s, n, version, why), *last = first;
    bool prereleases = is_unasked_prerelease(n, version);
    for (size_t i = 0; why.kind <= FAULT_REFUSED && i < n->package->versions; i++) {
        release *other = release_at(n, i);
        if (i == version || !solver_allows(n->package, i) ||
            (!prereleases && is_unasked_prerelease(n, i))) {
            continue;
        }
        bool is_unasked = is_unasked_archive(s, n, i);
        if (other->provided ||
            (!is_unasked && (other->file || other->fault.kind > FAULT_REFUSED))) {
            break;
        }
        reason *next = refusal(s, n, i, is_unasked ? older_archive : other->fault);
        last->next = next;
        last = next;
        solver_term_add(term, i);
    }
    solver_forbid(s->solver, &term, 1, first);
}

/* Expands an extra of a provided project. Its needs are read from a wheel of the same version. */
static dl_status expand_provided_extra(search *s, const node *n, size_t version, dl_error *err)
{
    release *chosen = release_at(n, version);
    DL_TRY(release_load(s->r, n->project, chosen, err));
    if (chosen->file) {
        return state_needs(s, n, version, err);
    }
    const char *text = dl_format(
        s->r->arena, "is conda's, and no wheel of it tells what its extra %s needs", n->extra);
    solver_term terms[] = {only(s, n->base, version), only(s, n, 0)};
    forbid(s, terms, DL_COUNT(terms),
           (reason){.owner = n->project, .version = chosen, .fault = {FAULT_REFUSED, text}});
    return DL_OK;
}

static dl_status expand(void *user, solver_package *package, size_t version, dl_error *err)
{
    search *s = user;
    node *n = package->data;
    DL_TRY(dl_check_interrupt(err));
    if (n->base) {
        version = n->base->package->chosen;
    }
    if (n->stated[version]) {
        return DL_OK;
    }
    n->stated[version] = true;
    release *chosen = release_at(n, version);
    if (chosen->provided) {
        if (!n->base) {
            return DL_OK;
        }
        return expand_provided_extra(s, n, version, err);
    }
    if (!n->base) {
        fault why = {0};
        if (release_judge(s->r, n->project, chosen)) {
            why = policy_fault(s, n, version);
        }
        if (chosen->file && !why.text) {
            release_start_reading(s->r, n->project, chosen);
            read_ahead(s, n, version);
            DL_TRY(release_load(s->r, n->project, chosen, err));
            why = policy_fault(s, n, version);
        }
        if (!chosen->file) {
            why = chosen->fault;
        }
        if (why.text) {
            rule_out(s, n, version, why);
            return DL_OK;
        }
    }
    return state_needs(s, n, version, err);
}

/* The result */

static void add_needs(search *s, choice *made, const char *extra)
{
    DL_EACH (wanted, &made->version->needs) {
        const char *name = wanted->requirement.name;
        if (!wanted->constraint && applies(s, wanted, extra) && !dl_eq(name, made->project->name)) {
            dl_strs_add(s->r->arena, &made->needs, name);
        }
    }
}

static bool admits_pin(const search *s, const node *n)
{
    const project *p = n->project;
    dl_version pinned;
    if (!p->locked || !dl_version_parse(s->r->arena, p->locked->version, &pinned)) {
        return false;
    }
    DL_EACH (d, &n->demands) {
        if (in_force(d) && !dl_specifier_matches(d->specifier, &pinned)) {
            return false;
        }
    }
    return true;
}

/* Whether a version was rejected only for having no wheel, not for dropping the target's Python. */
static bool lacks_only_a_wheel(const search *s, const node *n, size_t version)
{
    const release *each = release_at(n, version);
    const char *python = NULL;
    if (!n->stated[version] || each->provided ||
        (each->fault.kind != FAULT_SOURCE_ONLY && each->fault.kind != FAULT_NO_WHEEL)) {
        return false;
    }
    if (each->unfit.len) {
        python = each->unfit.items[0]->requires_python;
    } else if (each->archives) {
        python = each->archives->listing->requires_python;
    }
    return dl_python_admits(&s->r->python, python);
}

/* The newest version that meets a demand, if none that does has a wheel; else NULL. */
static const release *unmet_for_want_of_a_wheel(const search *s, const node *n, const demand *d)
{
    const release *newest = NULL;
    for (size_t i = 0; i < n->package->versions; i++) {
        const release *each = release_at(n, i);
        if (!dl_specifier_matches(d->specifier, &each->version)) {
            continue;
        }
        if (each->file && !is_unasked_prerelease(n, i)) {
            return NULL;
        }
        if (!newest && lacks_only_a_wheel(s, n, i)) {
            newest = each;
        }
    }
    return newest;
}

static void name_given_up(const search *s, const node *n, dl_strs *sentences)
{
    dl_arena *arena = s->r->arena;
    dl_strs named = {0};
    DL_EACH (d, &n->demands) {
        size_t chosen = d->owner ? d->owner->package->chosen : SOLVER_NONE;
        if (chosen == SOLVER_NONE || chosen <= d->version ||
            dl_strs_has(&named, d->owner->project->name)) {
            continue;
        }
        const release *lacking = unmet_for_want_of_a_wheel(s, n, d);
        if (lacking) {
            DL_PUSH(arena, &named, d->owner->project->name);
            DL_PUSH(arena, sentences,
                    dl_format(arena, "%s %s is used, since %s requires %s%s, and %s %s",
                              d->owner->project->name, release_at(d->owner, chosen)->version.text,
                              release_at(d->owner, d->version)->version.text, n->project->name,
                              dl_specifier_text(arena, d->specifier), lacking->version.text,
                              lacking->fault.text));
        }
    }
}

static choice choice_of(search *s, const node *n)
{
    size_t version = n->package->chosen;
    choice made = {.project = n->project,
                   .version = release_at(n, version),
                   .unasked_prerelease = is_unasked_prerelease(n, version),
                   .admits_pin = admits_pin(s, n)};
    add_needs(s, &made, NULL);
    DL_EACH (other, &n->extras) {
        if ((*other)->package->chosen != SOLVER_NONE) {
            DL_PUSH(s->r->arena, &made.extras, (*other)->extra);
            add_needs(s, &made, (*other)->extra);
        }
    }
    dl_strs_sort(&made.needs);
    for (size_t i = version; i-- > 0;) {
        if (lacks_only_a_wheel(s, n, i) && meets_demands(n, i)) {
            made.passed_over = release_at(n, i);
        }
    }
    return made;
}

static dl_status attempt(search *s, findings *found, dl_error *err)
{
    resolver *r = s->r;
    size_t effort = r->request->effort ? r->request->effort : DEFAULT_EFFORT;
    *found = (findings){0};
    s->solver = solver_new(r->arena);
    DL_EACH (want, &r->request->asked->requirements) {
        node *opened = NULL;
        if (dl_marker_holds(want->requirement.marker, &r->python, NULL)) {
            DL_TRY(open_project(s, want->requirement.name, &opened, err));
        }
    }
    solver_provider provider = {choose, expand, s};
    DL_TRY(solver_run(s->solver, &provider, effort, &found->outcome, err));
    size_t most = 0;
    DL_EACH (n, &s->nodes) {
        size_t chosen = (*n)->package->chosen;
        if (found->outcome == SOLVER_SOLVED && !(*n)->base && chosen != SOLVER_NONE &&
            !release_at(*n, chosen)->provided) {
            DL_PUSH(r->arena, &found->choices, choice_of(s, *n));
        }
        if (found->outcome == SOLVER_SOLVED) {
            name_given_up(s, *n, &found->given_up);
        }
        if ((*n)->tried >= most) {
            most = (*n)->tried;
            found->hardest = (*n)->project;
        }
    }
    solver_reasons facts = solver_blame(s->solver);
    DL_EACH (fact, &facts) {
        for (const reason *why = *fact; why; why = why->next) {
            DL_PUSH(r->arena, &found->blamed, why);
        }
    }
    return DL_OK;
}

dl_status search_wheels(resolver *r, findings *found, dl_error *err)
{
    search strict = {.r = r};
    DL_TRY(attempt(&strict, found, err));
    if (found->outcome == SOLVER_IMPOSSIBLE && strict.withheld) {
        search lenient = {.r = r, .any_prerelease = true};
        return attempt(&lenient, found, err);
    }
    return DL_OK;
}
