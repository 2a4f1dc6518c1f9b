/* Translates projects, extras and requirements for the solver, and runs it.
 *
 * An extra is a package of its own with one version, "on". */
#include "search.h"

#define DEFAULT_EFFORT 100000
#define MAX_READ_AHEAD 16

static const fault older_archive = {FAULT_SOURCE_ONLY,
                                    "has no wheel, and is built only for a requirement that admits "
                                    "no newer wheel"};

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

bool need_applies(const search *s, const need *wanted, const char *extra)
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
        if (need_applies(s, wanted, n->extra)) {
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
    solver_provider provider = {search_choose, expand, s};
    DL_TRY(solver_run(s->solver, &provider, effort, &found->outcome, err));
    search_collect(s, found);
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
