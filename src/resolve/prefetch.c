/* Prefetching. The search needs one answer at a time, so this guesses what it will need next. Round
 * trips then grow with the depth of the dependencies, not with their number. */
#include "parts.h"

struct forecast {
    project *project;
    const dl_requirement *requirement;
    release *version; /* the guess, once the pages have come */
};

static bool is_likely(resolver *r, const forecast *f, release *version, bool locked)
{
    const dl_specifier *specifier = &f->requirement->specifier;
    if (!dl_specifier_matches(specifier, &version->version)) {
        return false;
    }
    DL_EACH (want, &f->project->wants) {
        if (!dl_specifier_matches(&(*want)->requirement.specifier, &version->version)) {
            return false;
        }
    }
    bool named = locked || dl_specifier_pin(specifier);
    if (dl_version_is_prerelease(&version->version) && !named &&
        !dl_specifier_names_prerelease(specifier) && f->project->prereleases != DL_PRE_ALWAYS) {
        return false;
    }
    const candidate *file = release_judge(r, f->project, version);
    return file && (named || !file->listing.yanked);
}

static release *guess(resolver *r, const forecast *f)
{
    const project *p = f->project;
    if (p->locked_release != SOLVER_NONE &&
        is_likely(r, f, p->releases.items[p->locked_release], true)) {
        return p->releases.items[p->locked_release];
    }
    release *second_choice = NULL;
    DL_EACH (version, &p->releases) {
        if (!is_likely(r, f, *version, false)) {
            continue;
        }
        if (!release_is_second_choice(r, f->project, *version)) {
            return *version;
        }
        if (!second_choice) {
            second_choice = *version;
        }
    }
    return second_choice;
}

static void follow(resolver *r, release *version, const dl_metadata *metadata, const char *extra)
{
    if (dl_strs_has(&version->foreseen, extra)) {
        return;
    }
    DL_PUSH(r->arena, &version->foreseen, extra);
    DL_EACH (requirement, &metadata->requires) {
        if (!requirement->url && dl_marker_holds(requirement->marker, &r->python, extra)) {
            prefetch(r, requirement);
        }
    }
}

/* Takes a forecast as far as it can go without waiting. True once it is finished. */
static bool advance(resolver *r, forecast *f)
{
    if (!project_try_list(r, f->project)) {
        return false;
    }
    const dl_provided *provided = f->project->provided;
    if (provided && dl_specifier_matches(&f->requirement->specifier, &provided->version)) {
        return true;
    }
    if (!f->version) {
        f->version = guess(r, f);
    }
    dl_reading *reading = NULL;
    if (f->version) {
        reading = release_start_reading(r, f->project, f->version);
    }
    const dl_metadata *metadata = reading ? dl_reading_peek(reading) : NULL;
    if (!metadata) {
        return !reading || dl_reading_done(reading);
    }
    follow(r, f->version, metadata, "");
    DL_EACH (extra, &f->requirement->extras) {
        follow(r, f->version, metadata, *extra);
    }
    return true;
}

void prefetch(resolver *r, const dl_requirement *requirement)
{
    const char *key = dl_requirement_brief(r->arena, requirement);
    if (!dl_map_get(&r->forecast_keys, key) && !dl_map_get(&r->excluded, requirement->name)) {
        forecast *f = DL_NEW(r->arena, forecast);
        *f = (forecast){project_named(r, requirement->name), requirement, NULL};
        dl_map_put(r->arena, &r->forecast_keys, key, f);
        DL_PUSH(r->arena, &r->forecasts, f);
    }
}

/* Advances every forecast, including those added on the way, and drops the finished ones. */
static void advance_all(resolver *r)
{
    size_t kept = 0;
    for (size_t i = 0; i < r->forecasts.len; i++) {
        forecast *f = r->forecasts.items[i];
        if (!advance(r, f)) {
            r->forecasts.items[kept++] = f;
        }
    }
    r->forecasts.len = kept;
}

dl_status prefetch_wait(resolver *r, dl_error *err)
{
    advance_all(r);
    DL_TRY(dl_index_wait(r->index, err));
    advance_all(r);
    return DL_OK;
}
