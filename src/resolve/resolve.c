/* Runs one resolution, and turns the search's result into artifacts and notes. */
#include "parts.h"

#define MOST_NAMED 10

static dl_strs copy_strs(dl_arena *arena, const dl_strs *list)
{
    dl_strs copy = {0};
    DL_EACH (text, list) {
        DL_PUSH(arena, &copy, dl_strdup(arena, *text));
    }
    return copy;
}

static dl_status make_artifact(dl_arena *arena, const choice *made, dl_artifact *wheel,
                               dl_error *err)
{
    const candidate *file = made->version->file;
    const dl_index_file *listing = &file->listing;
    const dl_wheel_facts *facts = &made->version->facts;
    if (file->built && file->built->artifact) {
        *wheel = *file->built->artifact;
        wheel->needs = copy_strs(arena, &made->needs);
        return DL_OK;
    }
    /* Ignore the size if the index lists another digest: it is the size of other bytes. */
    uint64_t seen = file->listed_sha256 ? 0 : facts->size;
    dl_blob blob = {.sha256 = listing->sha256, .size = listing->size ? listing->size : seen};
    /* Download now if the URL was typed with a signature: the lock omits that, so `fetch` could
     * not. */
    const dl_want *direct = made->project->direct;
    bool typed_secret =
        direct && strstr(listing->path, "?${") && !strstr(direct->requirement.url, "${");
    if (!listing->sha256 || listing->local || typed_secret) {
        DL_TRY(dl_reading_obtain(file->reading, &blob, err));
    }
    *wheel = (dl_artifact){
        .kind = DL_KIND_WHEEL,
        .name = dl_strdup(arena, made->project->name),
        .version = dl_strdup(arena, listing->wheel.version.text),
        .source = dl_strdup(arena, listing->source),
        .file = dl_strdup(arena, listing->file),
        .path = dl_strdup(arena, listing->path),
        .sha256 = dl_strdup(arena, blob.sha256),
        .size = blob.size,
        .origin = file->origin,
        .license = dl_strdup(arena, facts->metadata.license),
        .needs = copy_strs(arena, &made->needs),
    };
    /* Keep the earlier path, so that a team's lock does not change with each member's token. */
    const dl_artifact *pin = made->project->earlier;
    if (pin && dl_eq(pin->source, DL_SOURCE_URL) && dl_eq(wheel->source, DL_SOURCE_URL) &&
        dl_fetch_is_consented_twin(pin->path, wheel->path)) {
        wheel->path = dl_strdup(arena, pin->path);
    }
    return DL_OK;
}

/* Adds the notes for the lock. They must not change when the lock is made again. */
static void add_notes(dl_arena *arena, const choice *made, const dl_artifact *wheel, dl_strs *notes)
{
    const char *yanked = made->version->file->listing.yanked;
    if (yanked) {
        DL_PUSH(arena, notes,
                dl_format(arena, "%s %s was yanked from its index%s%.200s", wheel->name,
                          wheel->version, *yanked ? ": " : "",
                          dl_replace(arena, dl_printable(arena, yanked), "\n", " ")));
    }
    if (made->unasked_prerelease) {
        DL_PUSH(arena, notes,
                dl_format(arena, "%s %s is a pre-release", wheel->name, wheel->version));
    }
    const dl_built_from *from = wheel->built_from;
    if ((from ? from->origin : wheel->origin) == DL_DIGEST_FIRST_DOWNLOAD) {
        DL_PUSH(arena, notes,
                dl_format(arena, "%s has no published digest, so it was recorded at first download",
                          from && from->file ? from->file : wheel->file));
    }
    DL_EACH (extra, &made->extras) {
        if (!dl_strs_has(&made->version->facts.metadata.extras, *extra)) {
            DL_PUSH(arena, notes,
                    dl_format(arena, "%s %s declares no extra named %s", wheel->name,
                              wheel->version, *extra));
        }
    }
}

DL_PRINTF(3, 4)
static void warn(dl_arena *arena, dl_strs *warnings, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    DL_PUSH(arena, warnings, dl_vformat(arena, format, args));
    va_end(args);
}

static const candidate *newer_barred(const choice *made)
{
    const candidate *newest = NULL;
    const dl_version *bar = &made->version->version;
    DL_EACH (file, &made->project->barred) {
        const dl_version *version = &file->listing.wheel.version;
        if (!dl_version_is_prerelease(version) && dl_version_compare(version, bar) > 0) {
            newest = file;
            bar = version;
        }
    }
    return newest;
}

/* Adds the warnings that depend on the indexes' current state, and so stay out of the lock. */
static void add_warnings(dl_arena *arena, const choice *made, const dl_artifact *wheel,
                         dl_strs *warnings)
{
    const char *listed = made->version->file->listed_sha256;
    if (listed) {
        warn(arena, warnings, "the index gives %s the digest %s; keeping the known one, %s",
             made->version->file->listing.file, listed, made->version->file->listing.sha256);
    }
    const candidate *newer = newer_barred(made);
    if (newer && made->project->holder) {
        warn(arena, warnings, "%s comes from %s alone, so version %s on %s was not considered",
             wheel->name, made->project->holder->feed->name, newer->listing.wheel.version.text,
             newer->feed->name);
    }
    if (made->passed_over) {
        warn(arena, warnings, "%s %s is used, since %s %s", wheel->name, wheel->version,
             made->passed_over->version.text, made->passed_over->fault.text);
    }
}

static void note_gap(dl_arena *arena, const resolver *r, const findings *found, dl_strs *notes)
{
    DL_EACH (made, &found->choices) {
        if (made->project->gap) {
            dl_warn(&r->context->events, "%s", made->project->gap->message);
            DL_PUSH(arena, notes, "an index could not be read, so its wheels were not considered");
            return;
        }
    }
}

/* Whether the index was asked for some of the chosen projects, and has none of them. */
static bool is_idle(const findings *found, const feed *index)
{
    bool asked = false;
    DL_EACH (made, &found->choices) {
        DL_EACH (each, &made->project->offers) {
            if (each->feed == index && !offer_is_empty(each)) {
                return false;
            }
            asked = asked || each->feed == index;
        }
    }
    return asked;
}

/* The first project that is new to the lock, and comes from a place after this one; or NULL. */
static const char *first_taken_later(const resolver *r, const findings *found, const feed *index)
{
    DL_EACH (made, &found->choices) {
        const feed *from = made->version->file->feed;
        if (!made->project->earlier && from && from->turn > index->turn &&
            feed_may_supply(r, index, made->project)) {
            return made->project->name;
        }
    }
    return NULL;
}

/* Warns or fails if an extra index has none of the projects. A mistyped address gives 404s, and on
 * some indexes so does a missing login. */
static dl_status check_idle_indexes(dl_arena *arena, const resolver *r, const findings *found,
                                    dl_strs *warnings, dl_error *err)
{
    for (size_t i = 0; i < r->feeds.len; i++) {
        const feed *index = &r->feeds.items[i];
        if (index->role != ROLE_EXTRA_INDEX || index->reserved || !is_idle(found, index)) {
            continue;
        }
        const char *taken = first_taken_later(r, found, index);
        if (taken && !r->request->asked->best_match && dl_index_may_hide(r->index, &index->feed)) {
            dl_error_set(err, DL_ENETWORK,
                         "the extra index %s answers 404 for every project and for its own root, "
                         "so %s could be a public namesake of a project that it hides",
                         index->name, taken);
            return dl_hint(err, "check its address, and log in with netrc or --token; if it has "
                                "none of these projects, leave it out or add `--index-strategy "
                                "best-match`");
        }
        if (!index->configured) {
            warn(arena, warnings,
                 "%s has none of the projects; if it should, check its address and your login",
                 index->name);
        }
    }
    return DL_OK;
}

/* Notes which wheels came from `dlenv import`: imports stay in the home, and may be forgotten. */
static void note_imported(dl_arena *arena, const findings *found, dl_strs *notes)
{
    dl_strs names = {0};
    DL_EACH (made, &found->choices) {
        const dl_index_file *listing = &made->version->file->listing;
        if (dl_eq(listing->source, DL_SOURCE_LOCAL) && !listing->local &&
            !made->version->file->built) {
            DL_PUSH(arena, &names, made->project->name);
        }
    }
    if (names.len) {
        DL_PUSH(arena, notes,
                dl_format(arena, "taken from the wheels that `dlenv import` adopted: %s",
                          dl_join(arena, &names, ", ")));
    }
}

static bool has_users_digest(const choice *made)
{
    const project *p = made->project;
    const dl_want *direct = p->direct;
    if (direct && !direct->requirement.url) {
        /* No hash is needed for the user's own folder, or for a commit, whose name is a digest. */
        dl_source_form form = direct->source.form;
        return form == DL_FROM_FOLDER || form == DL_FROM_LOCK || direct->hashes.len > 0 ||
               dl_is_commit(direct->source.ref);
    }
    if (is_makers_wheel(made->version->file)) {
        return false;
    }
    return project_has_hashes(p) || (direct && strstr(direct->requirement.url, "#sha256=") != NULL);
}

static dl_status require_hashes(resolver *r, const findings *found, dl_error *err)
{
    dl_strs pins = {0};
    DL_EACH (made, &found->choices) {
        if (has_users_digest(made)) {
            continue;
        }
        if (pins.len == MOST_NAMED) {
            DL_PUSH(r->arena, &pins, "and more");
            break;
        }
        DL_PUSH(r->arena, &pins,
                dl_format(r->arena, "%s==%s", made->project->name, made->version->version.text));
    }
    if (pins.len == 0) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "--require-hashes is given, and these have no --hash: %s",
                 dl_join(r->arena, &pins, ", "));
    return dl_hint(err, "add them with their hashes, or remove --require-hashes; `dlenv export` "
                        "writes such lines from a lock");
}

static dl_status start(dl_arena *arena, dl_index *index, const dl_resolve_request *request,
                       resolver *r, dl_error *err)
{
    const dl_target *target = request->target;
    *r = (resolver){
        .arena = arena, .index = index, .context = dl_index_context(index), .request = request};
    DL_TRY(dl_python_init(arena, target->os, target->arch, target->python, target->glibc,
                          &r->python, err));
    DL_TRY(feeds_prepare(r, err));
    projects_prepare(r);
    return DL_OK;
}

/* Waits for the private places only. Usually none has the project, and then the public pages are
 * not needed. */
static dl_status ask_private_places(resolver *r, const project *p, bool *has_any, dl_error *err)
{
    DL_EACH (each, &p->offers) {
        if (feed_is_public(each->feed)) {
            continue;
        }
        while (!dl_page_done(each->page)) {
            DL_TRY(dl_index_wait(r->index, err));
        }
        *has_any = *has_any || offer_all_files(r, p, each).len > 0;
    }
    return DL_OK;
}

dl_status dl_resolve_private(dl_arena *arena, dl_index *index, const dl_resolve_request *request,
                             const char *name, dl_private_wheels *found, dl_error *err)
{
    resolver r;
    *found = (dl_private_wheels){0};
    DL_TRY(start(arena, index, request, &r, err));
    project *p = project_named(&r, name);
    bool has_any = false;
    DL_TRY(ask_private_places(&r, p, &has_any, err));
    while (has_any && !project_try_list(&r, p)) {
        DL_TRY(dl_index_wait(index, err));
    }
    if (!p->holder || p->holder_relays) {
        return DL_OK;
    }
    found->alone = p->builds_barred;
    DL_EACH (each, &p->offers) {
        for (size_t i = 0; each->standing == FIRST_CHOICE && i < each->files.wheels.len; i++) {
            DL_PUSH(arena, &found->wheels, each->files.wheels.items[i]);
        }
    }
    return DL_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const choice *)a)->project->name, ((const choice *)b)->project->name);
}

dl_status dl_resolve(dl_arena *arena, dl_index *index, const dl_resolve_request *request,
                     dl_resolution *resolution, dl_error *err)
{
    DL_SCRATCH(scratch);
    *resolution = (dl_resolution){0};
    resolver r;
    DL_TRY(start(scratch, index, request, &r, err));
    DL_EACH (want, &request->asked->requirements) {
        if (dl_marker_holds(want->requirement.marker, &r.python, NULL)) {
            prefetch(&r, &want->requirement);
        }
    }
    findings found;
    DL_TRY(search_wheels(&r, &found, err));
    if (found.outcome != SOLVER_SOLVED) {
        return explain_failure(&r, &found, err);
    }
    DL_SORT(&found.choices, by_name);
    DL_TRY(explain_failed_builds(&r, &found, err));
    if (request->only_check) {
        return DL_OK;
    }
    if (request->asked->require_hashes) {
        DL_TRY(require_hashes(&r, &found, err));
    }
    DL_EACH (made, &found.choices) {
        dl_artifact wheel;
        DL_TRY(make_artifact(arena, made, &wheel, err));
        DL_TRY(pin_check(&r, made, &wheel, err));
        DL_PUSH(arena, &resolution->wheels, wheel);
        add_notes(arena, made, &wheel, &resolution->notes);
        add_warnings(arena, made, &wheel, &resolution->warnings);
    }
    note_overrides(arena, &r, &found, &resolution->notes);
    DL_EACH (sentence, &found.given_up) {
        warn(arena, &resolution->warnings, "%s", *sentence);
    }
    note_gap(arena, &r, &found, &resolution->notes);
    DL_TRY(check_idle_indexes(arena, &r, &found, &resolution->warnings, err));
    note_imported(arena, &found, &resolution->notes);
    return DL_OK;
}
