/* Lets the request override what a project's metadata requires. */
#include "parts.h"

/* Returns the project's requirement that came from a lock file or an environment, or NULL. */
static const dl_want *locked_want(const resolver *r, const char *name)
{
    const want_list *wants = dl_map_get(&r->required, name);
    for (size_t i = 0; wants && i < wants->len; i++) {
        if (wants->items[i]->locked) {
            return wants->items[i];
        }
    }
    return NULL;
}

/* Whether `version` is exactly the locked one. A pin also matches other local builds, which were
 * never tested with the other locked packages. */
static bool is_locked_build(const resolver *r, const project *p, const release *version)
{
    const dl_want *want = locked_want(r, p->name);
    const dl_version *pin = want ? dl_specifier_pin(&want->requirement.specifier) : NULL;
    return want && (!pin || dl_version_compare(pin, &version->version) == 0);
}

static bool is_overridden(const resolver *r, const char *name)
{
    const want_list *wants = dl_map_get(&r->constrained, name);
    for (size_t i = 0; wants && i < wants->len; i++) {
        if (wants->items[i]->overrides) {
            return true;
        }
    }
    return false;
}

bool override_need(const resolver *r, const project *p, const release *version,
                   dl_requirement *requirement)
{
    const char *name = requirement->name;
    bool was_beside_it =
        locked_want(r, name) || (r->request->provided && dl_map_get(r->request->provided, name));
    if (is_overridden(r, name) || (was_beside_it && is_locked_build(r, p, version))) {
        requirement->specifier = (dl_specifier){0};
        requirement->url = NULL;
    }
    return !dl_map_get(&r->excluded, name);
}

static bool is_in_force(const resolver *r, const choice *made, const dl_requirement *requirement)
{
    bool holds = dl_marker_holds(requirement->marker, &r->python, NULL);
    DL_EACH (extra, &made->extras) {
        holds = holds || dl_marker_holds(requirement->marker, &r->python, *extra);
    }
    return holds;
}

void note_overrides(dl_arena *arena, const resolver *r, const findings *found, dl_strs *notes)
{
    dl_map chosen = {0};
    DL_EACH (made, &found->choices) {
        dl_map_put(r->arena, &chosen, made->project->name, made);
    }
    DL_EACH (made, &found->choices) {
        const char *name = made->project->name, *version = made->version->version.text;
        bool is_locked = locked_want(r, name) != NULL;
        DL_EACH (requirement, &made->version->facts.metadata.requires) {
            const choice *needed = dl_map_get(&chosen, requirement->name);
            if (!needed || !(is_locked || is_overridden(r, requirement->name)) ||
                !is_in_force(r, made, requirement)) {
                continue;
            }
            const dl_version *has = &needed->version->version;
            if (!dl_specifier_matches(&requirement->specifier, has)) {
                dl_strs_add(arena, notes,
                            dl_format(arena, "%s %s requires %s, but the request has it get %s",
                                      name, version, dl_requirement_brief(arena, requirement),
                                      has->text));
            } else if (is_locked && needed->project->required == 0) {
                dl_strs_add(arena, notes,
                            dl_format(arena, "%s is not among the pins, and was added for %s",
                                      requirement->name, name));
            }
        }
    }
}
