/* Reads the solver's final state: what was chosen, what was given up, and what is to blame. */
#include "search.h"

static void add_needs(search *s, choice *made, const char *extra)
{
    DL_EACH (wanted, &made->version->needs) {
        const char *name = wanted->requirement.name;
        if (!wanted->constraint && need_applies(s, wanted, extra) &&
            !dl_eq(name, made->project->name)) {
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
        if (demand_in_force(d) && !dl_specifier_matches(d->specifier, &pinned)) {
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

void search_collect(search *s, findings *found)
{
    resolver *r = s->r;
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
}
