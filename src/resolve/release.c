/* Choosing the file that stands for a version, and reading what that file needs. */
#include "parts.h"

static fault refused(const char *text)
{
    return (fault){text ? FAULT_REFUSED : FAULT_NONE, text};
}

static const char *python_fault(resolver *r, const char *requires_python)
{
    if (dl_python_admits(&r->python, requires_python)) {
        return NULL;
    }
    return dl_format(r->arena, "needs Python %s, and the target has %s", requires_python,
                     r->request->target->python);
}

/* Refuses a build of another variant. The family's projects pin each other's versions without the
 * label, so their requirements alone would allow any build. */
static const char *family_fault(resolver *r, const project *p, const dl_index_file *listing)
{
    const char *tag = r->request->variants.chosen;
    const char *label = listing->wheel.version.local;
    if (!tag || !dl_strs_has(&r->request->variants.family, p->name) || dl_eq(label, tag)) {
        return NULL;
    }
    if (label && r->request->variants.rules_out_others(label)) {
        return dl_format(r->arena, "is not a %s build", tag);
    }
    bool in_folder = dl_eq(listing->source, r->request->variants.source) &&
                     dl_starts(listing->path, dl_format(r->arena, "%s/", tag));
    if (in_folder || listing->local || r->request->hooks.veto) {
        return NULL;
    }
    return dl_format(r->arena, "is not known to be a %s build", tag);
}

static fault hash_fault(resolver *r, const project *p, const dl_index_file *listing)
{
    DL_EACH (want, &p->wants) {
        if ((*want)->hashes.len && !dl_strs_has(&(*want)->hashes, listing->sha256)) {
            return (fault){FAULT_HASH,
                           dl_format(r->arena,
                                     "is %s with sha256 %s, which is not among the hashes of %s",
                                     listing->file, listing->sha256,
                                     (*want)->origin ? (*want)->origin : "the request")};
        }
    }
    return (fault){0};
}

static void outrank(candidate *file, const dl_artifact *known)
{
    dl_index_file *listing = &file->listing;
    if (listing->sha256 && !dl_eq(listing->sha256, known->sha256)) {
        file->listed_sha256 = listing->sha256;
        listing->size = 0;
    }
    listing->sha256 = known->sha256;
    if (known->size) {
        listing->size = known->size;
    }
    file->origin = known->origin;
}

static bool is_at_locked_place(const project *p, const dl_index_file *listing)
{
    return p->locked && dl_eq(p->locked->source, listing->source) &&
           dl_eq(p->locked->path, listing->path);
}

/* Whether this is the locked file: it has the same name, and the same digest or place. */
static bool is_locked(const project *p, const dl_index_file *listing)
{
    const dl_artifact *pin = p->locked;
    if (!pin || !dl_eq(pin->file, listing->file)) {
        return false;
    }
    return dl_eq(pin->sha256, listing->sha256) || is_at_locked_place(p, listing);
}

/* Takes the digest from the catalog, else the earlier lock, else the index. A local file keeps the
 * digest that it has now. */
static void choose_digest(resolver *r, const project *p, candidate *file)
{
    const dl_index_file *listing = &file->listing;
    const dl_resolve_hooks *hooks = &r->request->hooks;
    bool own = dl_eq(listing->source, DL_SOURCE_LOCAL);
    file->locked = is_locked(p, listing);
    file->unmoved = file->locked && is_at_locked_place(p, listing);
    file->origin = DL_DIGEST_FIRST_DOWNLOAD;
    if (own || (p->direct && listing->sha256)) {
        file->origin = DL_DIGEST_USER;
    } else if (listing->sha256) {
        file->origin = DL_DIGEST_INDEX;
    }
    if (file->origin == DL_DIGEST_USER) {
        return;
    }
    dl_artifact known = {0};
    if (hooks->known && hooks->known(hooks->user, listing, &known) && known.sha256) {
        outrank(file, &known);
    } else if (p->locked && file->unmoved) {
        outrank(file, p->locked);
    }
}

static fault listing_fault(resolver *r, const project *p, candidate *file)
{
    dl_index_file *listing = &file->listing;
    const dl_resolve_hooks *hooks = &r->request->hooks;
    if (p->prereleases == DL_PRE_NEVER && !p->direct &&
        dl_version_is_prerelease(&listing->wheel.version)) {
        return refused("is a pre-release, which --only-final rules out");
    }
    const char *why = python_fault(r, listing->requires_python);
    if (!why && !dl_index_place(r->index, listing)) {
        why = "is linked to a place outside the mirrors that were given";
    }
    if (!why) {
        why = family_fault(r, p, listing);
    }
    if (why) {
        return refused(why);
    }
    choose_digest(r, p, file);
    why = hooks->veto ? hooks->veto(hooks->user, listing) : NULL;
    /* A built wheel is not checked against --hash, which is for its source. */
    if (why || !listing->sha256 || file->built) {
        return refused(why);
    }
    return hash_fault(r, p, listing);
}

static int best_first(const void *left, const void *right)
{
    const candidate *pair[] = {left, right};
    size_t keys[2][9];
    for (size_t side = 0; side < 2; side++) {
        const candidate *file = pair[side];
        const size_t key[] = {file->fault.kind != FAULT_NONE,
                              !file->unmoved,
                              !file->locked,
                              file->is_archive,
                              file->listing.yanked != NULL,
                              file->standing,
                              dl_eq(file->listing.source, DL_SOURCE_URL) && file->preference > 0,
                              file->preference,
                              file->rank};
        memcpy(keys[side], key, sizeof key);
    }
    for (size_t i = 0; i < DL_COUNT(keys[0]); i++) {
        if (keys[0][i] != keys[1][i]) {
            return keys[0][i] < keys[1][i] ? -1 : 1;
        }
    }
    const dl_index_file *a = &pair[0]->listing;
    const dl_index_file *b = &pair[1]->listing;
    int order = dl_wheel_compare_builds(&b->wheel, &a->wheel);
    if (!order) {
        order = strcmp(a->file, b->file);
    }
    if (order || !a->path || !b->path) {
        return order;
    }
    return strcmp(a->path, b->path);
}

/* The phrase names a newer glibc, other Pythons, or else the missing platform. */
const char *release_nearest_wheels(resolver *r, const release *version, bool *needs_glibc)
{
    const dl_target *target = r->request->target;
    const char *platform = target->os == DL_WINDOWS ? r->python.platform : target->arch;
    const char *glibc = NULL;
    dl_strs pythons = {0};
    DL_EACH (listing, &version->unfit) {
        dl_wheel_name here = (*listing)->wheel;
        if (!dl_eq(here.platforms, "any") &&
            (!dl_ends(here.platforms, platform) ||
             dl_starts(here.platforms, "m") != dl_starts(here.platforms, "manylinux"))) {
            continue;
        }
        const char *floor = dl_wheel_glibc(r->arena, &here);
        here.platforms = r->python.platform;
        if (dl_wheel_rank(&here, &r->python) == DL_TAG_UNFIT) {
            dl_strs_add(r->arena, &pythons, dl_starts(here.abis, "cp") ? here.abis : here.pythons);
        } else if (floor && (!glibc || dl_compare_dotted(floor, glibc) < 0)) {
            glibc = floor;
        }
    }
    *needs_glibc = glibc && target->glibc;
    if (*needs_glibc) {
        return dl_format(r->arena, "needs glibc %s, and the target has %s", glibc, target->glibc);
    }
    if (pythons.len) {
        dl_strs_sort(&pythons);
        return dl_format(r->arena, "has no wheel for Python %s, only for %s", target->python,
                         dl_join(r->arena, &pythons, ", "));
    }
    return dl_format(r->arena, "has no wheel for %s %s", dl_os_name(target->os), target->arch);
}

static void choose_best_file(resolver *r, release *version)
{
    version->file = NULL;
    version->fault = (fault){0};
    DL_EACH (file, &version->candidates) {
        if (file->fault.kind == FAULT_NONE) {
            version->file = file;
            version->fault = file->fault;
            return;
        }
        if (file->fault.kind > version->fault.kind) {
            version->fault = file->fault;
        }
    }
    if (version->candidates.len == 0) {
        bool needs_glibc = false;
        if (version->unfit.len) {
            version->fault =
                (fault){FAULT_NO_WHEEL, release_nearest_wheels(r, version, &needs_glibc)};
        } else {
            version->fault = (fault){FAULT_SOURCE_ONLY, "has no wheel, only a source archive"};
        }
    }
}

candidate *release_judge(resolver *r, project *p, release *version)
{
    if (!version->judged) {
        version->judged = true;
        archives_admit(r, p, version);
        DL_EACH (file, &version->candidates) {
            file->fault = listing_fault(r, p, file);
        }
        DL_SORT(&version->candidates, best_first);
        choose_best_file(r, version);
    }
    return version->file;
}

bool release_is_second_choice(resolver *r, project *p, release *version)
{
    const candidate *file = p->holder ? release_judge(r, p, version) : NULL;
    return file && file->standing == SECOND_CHOICE;
}

dl_reading *release_start_reading(resolver *r, project *p, release *version)
{
    candidate *file = release_judge(r, p, version);
    bool is_read = file && !file->is_archive && (!file->built || is_makers_wheel(file));
    if (is_read && !file->reading) {
        file->reading = dl_index_read(r->index, &file->listing);
    }
    return file ? file->reading : NULL;
}

static dl_status add_needs(resolver *r, release *version, const dl_strs *texts, need like,
                           dl_error *err)
{
    DL_EACH (text, texts) {
        if (dl_requirement_parse(r->arena, *text, &like.requirement, err) != DL_OK) {
            return dl_wrap(err, "the catalog's rule for %s", version->file->listing.file);
        }
        DL_PUSH(r->arena, &version->needs, like);
    }
    return DL_OK;
}

static dl_status take_needs(resolver *r, const project *p, release *version, dl_error *err)
{
    candidate *file = version->file;
    const dl_metadata *metadata = &version->facts.metadata;
    const dl_resolve_hooks *hooks = &r->request->hooks;
    dl_verdict verdict = {.veto = python_fault(r, metadata->requires_python)};
    if (!verdict.veto && hooks->inspect) {
        const dl_index_file *wheel = file->is_archive ? &file->built->wheel : &file->listing;
        hooks->inspect(hooks->user, wheel, metadata, &verdict);
    }
    file->fault = refused(verdict.veto);
    version->needs.len = 0;
    DL_EACH (requirement, &metadata->requires) {
        need next = {.requirement = *requirement};
        if (override_need(r, p, version, &next.requirement)) {
            DL_PUSH(r->arena, &version->needs, next);
        }
    }
    DL_TRY(add_needs(r, version, &verdict.requirements, (need){.because = verdict.because}, err));
    return add_needs(r, version, &verdict.constraints,
                     (need){.constraint = true, .because = verdict.because}, err);
}

static bool has_another_file(const release *version)
{
    const candidate *next = version->file + 1;
    if (next == version->candidates.items + version->candidates.len || next->fault.text) {
        return false;
    }
    return next->locked || !version->file->locked;
}

/* Downloads a file with no listed digest, to check it against the user's hashes. */
static dl_status check_hashes(resolver *r, const project *p, candidate *file, dl_error *err)
{
    if (!project_has_hashes(p) || file->built) {
        return DL_OK;
    }
    if (!file->listing.sha256) {
        dl_blob blob;
        DL_TRY(file->is_archive ? dl_index_obtain(r->index, &file->listing, &blob, err)
                                : dl_reading_obtain(file->reading, &blob, err));
        file->listing.sha256 = blob.sha256;
        file->listing.size = blob.size;
        file->fault = hash_fault(r, p, &file->listing);
    }
    file->origin = DL_DIGEST_USER;
    return DL_OK;
}

static dl_status examine_wheel(resolver *r, project *p, release *version, dl_error *err)
{
    candidate *file = version->file;
    dl_reading *reading = release_start_reading(r, p, version);
    while (!dl_reading_done(reading)) {
        DL_TRY(prefetch_wait(r, err));
    }
    dl_wheel_facts *facts = &version->facts;
    DL_TRY(dl_reading_facts(reading, facts, err));
    if (file->locked && facts->missing && facts->fault && !has_another_file(version)) {
        dl_error_set(err, DL_ENETWORK, "the locked %s %s", file->listing.file, facts->fault);
        return dl_hint(err,
                       "try again later or through another mirror, or give it up with "
                       "`--upgrade %s`",
                       p->name);
    }
    if (facts->missing || facts->fault) {
        const char *why = dl_or(facts->fault, "is listed, but no mirror has the file");
        dl_warn(&r->context->events, "%s of the source %s %s", file->listing.file,
                file->listing.source, why);
        if (facts->fault || has_another_file(version)) {
            file->fault = (fault){facts->missing ? FAULT_UNAVAILABLE : FAULT_REFUSED, why};
            return DL_OK;
        }
    }
    DL_TRY(take_needs(r, p, version, err));
    if (file->fault.text) {
        return DL_OK;
    }
    return check_hashes(r, p, file, err);
}

static dl_status examine_archive(resolver *r, project *p, release *version, dl_error *err)
{
    candidate *file = version->file;
    DL_TRY(check_hashes(r, p, file, err));
    if (!file->fault.text) {
        DL_TRY(archives_build(r, p, version, err));
    }
    if (!file->fault.text && is_makers_wheel(file)) {
        file->is_archive = false;
        file->listing = file->built->wheel;
        file->listed_sha256 = NULL;
        file->fault = listing_fault(r, p, file);
    }
    return DL_OK;
}

/* Sets the fault of version->file if it cannot be used. A failed build is not a fault yet, so that
 * one run finds all the builds that fail. */
static dl_status examine(resolver *r, project *p, release *version, dl_error *err)
{
    const candidate *file = version->file;
    if (file->is_archive) {
        DL_TRY(examine_archive(r, p, version, err));
    }
    if (file->fault.text) {
        return DL_OK;
    }
    if (file->built && file->built->artifact) {
        version->facts.metadata = file->built->metadata;
        return take_needs(r, p, version, err);
    }
    if (file->is_archive) {
        return DL_OK;
    }
    return examine_wheel(r, p, version, err);
}

dl_status release_load(resolver *r, project *p, release *version, dl_error *err)
{
    while (!version->loaded && release_judge(r, p, version)) {
        DL_TRY(examine(r, p, version, err));
        version->loaded = version->file->fault.kind == FAULT_NONE;
        choose_best_file(r, version);
    }
    return DL_OK;
}
