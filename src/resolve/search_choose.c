/* Decides which project and version the solver tries next. */
#include "search.h"

bool demand_in_force(const demand *d)
{
    return !d->owner || (d->owner->package->chosen == d->version &&
                         (!d->extra || d->extra->package->chosen != SOLVER_NONE));
}

static bool is_pinned(const node *n)
{
    DL_EACH (d, &n->demands) {
        if (demand_in_force(d) && dl_specifier_pin(d->specifier)) {
            return true;
        }
    }
    return n->project->direct != NULL;
}

bool is_unasked_prerelease(const node *n, size_t version)
{
    if (!dl_version_is_prerelease(&release_at(n, version)->version) ||
        n->project->prereleases == DL_PRE_ALWAYS || n->project->direct) {
        return false;
    }
    DL_EACH (d, &n->demands) {
        if (demand_in_force(d) && dl_specifier_names_prerelease(d->specifier)) {
            return false;
        }
    }
    return true;
}

bool is_unasked_yanked(const search *s, const node *n, size_t version)
{
    const candidate *file = release_judge(s->r, n->project, release_at(n, version));
    return file && file->listing.yanked && version != n->project->locked_release && !is_pinned(n);
}

bool meets_demands(const node *n, size_t version)
{
    DL_EACH (d, &n->demands) {
        if (demand_in_force(d) &&
            !dl_specifier_matches(d->specifier, &release_at(n, version)->version)) {
            return false;
        }
    }
    return true;
}

bool is_unasked_archive(const search *s, const node *n, size_t version)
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

void search_choose(void *user, const solver_packages *open, solver_package **package,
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
