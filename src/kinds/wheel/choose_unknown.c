/* Judges wheels that would run on only some of the machines that a partly known target could be. */
#include "choose.h"

/* The newest version of a project that the search has met. */
typedef struct {
    dl_version version;
    const char *lack; /* why none of its wheels is known to run, or NULL */
} newest_met;

static const char *requires_python(const dl_index_file *wheel, const dl_metadata *metadata)
{
    if (metadata && metadata->requires_python) {
        return metadata->requires_python;
    }
    return wheel->requires_python;
}

static const char *find_lack(const wheel_search *s, const dl_index_file *wheel,
                             const dl_metadata *metadata)
{
    const planner *p = s->p;
    const char *python = requires_python(wheel, metadata);
    if (dl_python_may_be_too_old(&s->python, python)) {
        return dl_format(p->arena,
                         "needs Python %s, and the target's is known only as %s (give all three "
                         "numbers with --python)",
                         python, p->target->python);
    }
    fit glibc = {0};
    if (!p->target->glibc) {
        fit_glibc(p->arena, p->target, dl_wheel_glibc(p->arena, &wheel->wheel), &glibc);
    }
    return glibc.refusal;
}

static void remember(wheel_search *s, const dl_wheel_name *wheel, const char *lack, bool is_final)
{
    dl_arena *arena = s->p->arena;
    newest_met *met = dl_map_get(&s->newest_met, wheel->name);
    int order = met ? dl_version_compare(&wheel->version, &met->version) : 1;
    if (order == 0 && (is_final || !lack)) {
        met->lack = lack;
    }
    if (order <= 0 || dl_version_is_prerelease(&wheel->version) ||
        !request_admits(s, wheel->name, &wheel->version)) {
        return;
    }
    /* Copy the strings: the wheel's may belong to the resolver, and be freed with it. */
    met = DL_NEW(arena, newest_met);
    met->lack = lack;
    dl_version_parse(arena, wheel->version.text, &met->version);
    dl_map_put(arena, &s->newest_met, dl_strdup(arena, wheel->name), met);
}

void judge_unknown_facts(wheel_search *s, const dl_index_file *wheel, const dl_metadata *metadata,
                         fit *result)
{
    dl_arena *arena = s->p->arena;
    const char *lack = find_lack(s, wheel, metadata);
    remember(s, &wheel->wheel, lack, metadata != NULL);
    if (!result->refusal) {
        result->refusal = lack;
    }
    if (!metadata) {
        return;
    }
    DL_EACH (requirement, &metadata->requires) {
        if (dl_marker_needs_patch(requirement->marker, &s->python)) {
            s->met_patch_marker = true;
        }
    }
    dl_strs shut_out = dl_python_shut_out(arena, &s->python, requires_python(wheel, metadata));
    if (shut_out.len) {
        DL_PUSH(arena, &result->notes,
                dl_format(arena, "%s %s does not run on Python %s", metadata->name,
                          metadata->version.text, dl_join(arena, &shut_out, " or ")));
    }
}

void warn_of_passed_over(const wheel_search *s, const dl_artifacts *wheels)
{
    DL_EACH (wheel, wheels) {
        const newest_met *met = dl_map_get(&s->newest_met, wheel->name);
        dl_version taken;
        if (!dl_version_parse(s->p->arena, wheel->version, &taken)) {
            continue;
        }
        if (dl_eq(wheel->name, s->lead) && s->unlisted.text &&
            dl_version_compare_public(&s->unlisted, &taken) > 0) {
            dl_warn(&s->p->context->events,
                    "taking %s %s, since %s is not in the catalog and may have dropped the "
                    "target's GPU; to take it all the same, ask for %s==%s",
                    wheel->name, wheel->version, s->unlisted.text, wheel->name, s->unlisted.text);
        }
        if (met && met->lack && dl_version_compare(&met->version, &taken) > 0) {
            dl_warn(&s->p->context->events, "taking %s %s, since %s %s", wheel->name,
                    wheel->version, met->version.text, met->lack);
        }
    }
}
