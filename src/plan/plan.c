/* One plan from start to end, and what its parts add to the lock. */
#include "dlenv/plan/planner.h"

unsigned plan_rank(const bool *merits, size_t count)
{
    unsigned rank = 0;
    for (size_t i = 0; i < count; i++) {
        rank = rank << 1 | merits[i];
    }
    return rank;
}

void plan_note(planner *p, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    dl_strs_add(p->arena, &p->lock->notes, dl_vformat(p->arena, format, args));
    va_end(args);
}

const char *plan_newer_driver(const char *first, const char *second)
{
    if (!first || (second && dl_compare_dotted(second, first) > 0)) {
        return second;
    }
    return first;
}

dl_status plan_accept(planner *p, const char *subject, const fit *result, dl_error *err)
{
    dl_lock *lock = p->lock;
    if (result->refusal && !p->request.force) {
        return dl_fail(err, DL_ENOFIT, "%s %s", subject, result->refusal);
    }
    if (result->refusal) {
        dl_strs_add(p->arena, &lock->forced,
                    dl_format(p->arena, "%s %s", subject, result->refusal));
    } else if (result->doubt) {
        plan_note(p, "%s %s", subject, result->doubt);
    }
    DL_EACH (note, &result->notes) {
        plan_note(p, "%s", *note);
    }
    lock->min_driver = plan_newer_driver(lock->min_driver, result->min_driver);
    p->full_driver = plan_newer_driver(p->full_driver, result->full_driver);
    return DL_OK;
}

dl_digest_origin plan_origin(const dl_catalog_file *file)
{
    for (dl_digest_origin each = DL_DIGEST_PUBLISHER; each < DL_DIGEST_FIRST_DOWNLOAD; each++) {
        if (dl_eq(file->digest, dl_digest_origin_name(each))) {
            return each;
        }
    }
    return DL_DIGEST_FIRST_DOWNLOAD;
}

dl_artifact *plan_add_file(planner *p, dl_kind kind, const dl_catalog_file *file)
{
    dl_artifact artifact = {.kind = kind,
                            .name = file->name,
                            .version = file->version,
                            .source = file->source,
                            .file = dl_path_name(file->path),
                            .path = file->path,
                            .sha256 = file->sha256,
                            .origin = plan_origin(file),
                            .license = file->license};
    if (file->size) {
        dl_parse_u64(file->size, &artifact.size);
    }
    if (file->md5) {
        dl_map_put(p->arena, &p->md5s, file->path, file->md5);
    }
    DL_PUSH(p->arena, &p->lock->artifacts, artifact);
    return &p->lock->artifacts.items[p->lock->artifacts.len - 1];
}

void plan_assume_driver(planner *p, const char *version, const char *by)
{
    p->lock->target.driver = version;
    p->driver_assumed_by = by;
}

const char *plan_cuda(const planner *p)
{
    const dl_artifact *from_conda = dl_lock_conda(p->lock, "cuda-version");
    const char *found[] = {p->lock->cuda, p->request.cuda, p->wheel_cuda,
                           from_conda ? from_conda->version : NULL};
    for (size_t i = 0; i < DL_COUNT(found); i++) {
        if (found[i]) {
            return found[i];
        }
    }
    return NULL;
}

const dl_artifact *plan_pinned(const planner *p, dl_kind kind, const char *name)
{
    const dl_strs *upgrade = &p->request.upgrade;
    const dl_artifact *pinned = NULL;
    if (p->request.previous) {
        pinned = dl_lock_find(p->request.previous, kind, name);
    }
    if (pinned && !dl_strs_has(upgrade, pinned->name) &&
        !dl_strs_has(upgrade, dl_kind_name(kind))) {
        return pinned;
    }
    return NULL;
}

static const char *wheels_glibc(const planner *p)
{
    const char *most = NULL;
    DL_EACH (artifact, &p->lock->artifacts) {
        dl_wheel_name wheel;
        const char *glibc = NULL;
        if (dl_wheel_name_parse(p->arena, artifact->file, &wheel)) {
            glibc = dl_wheel_glibc(p->arena, &wheel);
        }
        if (glibc && (!most || dl_compare_dotted(glibc, most) > 0)) {
            most = glibc;
        }
    }
    return most;
}

static void note_unchecked(planner *p)
{
    const dl_target *target = p->target;
    const char *min_driver = p->lock->min_driver, *glibc = wheels_glibc(p);
    if (min_driver && !target->driver) {
        plan_note(p, "the driver is unknown and was not checked: the stack needs %s or later",
                  min_driver);
    }
    if (min_driver && !target->gpus.len) {
        plan_note(p, "the GPU is unknown, so its architecture was not checked");
    }
    if (target->os == DL_LINUX && !target->glibc &&
        (glibc || min_driver || p->request.conda || dl_lock_conda(p->lock, NULL))) {
        plan_note(p, "glibc is unknown and was not checked%s%s%s",
                  glibc ? ": the wheels need " : "", dl_or(glibc, ""), glibc ? " or later" : "");
    }
    const dl_artifact *cudnn = dl_lock_cudnn(p->lock);
    if (cudnn && p->wheel_cudnn && dl_major(cudnn->version) == dl_major(p->wheel_cudnn) &&
        dl_compare_dotted(dl_major_minor(p->arena, cudnn->version),
                          dl_major_minor(p->arena, p->wheel_cudnn)) < 0) {
        plan_note(p, "the wheels were built with cuDNN %s, and may refuse the older %s",
                  p->wheel_cudnn, cudnn->version);
    }
}

dl_status plan_check_version(const char *what, const char *text, size_t most, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs fields = dl_split(scratch, dl_or(text, "0"), '.');
    bool good = fields.len <= most;
    DL_EACH (field, &fields) {
        uint64_t number = 0;
        good = good && strlen(*field) <= 4 && dl_parse_u64(*field, &number);
    }
    if (!good) {
        dl_error_set(err, DL_EUSAGE, "\"%.80s\" is not a version of %s", text, what);
        return dl_hint(err, "`dlenv list %s` shows the versions", dl_lower(scratch, what));
    }
    return DL_OK;
}

static dl_status check_request(const planner *p, dl_error *err)
{
    for (dl_kind kind = 0; kind < DL_KINDS; kind++) {
        const dl_chooser *chooser = dl_kinds[kind].chooser;
        if (chooser->check) {
            DL_TRY(chooser->check(p, err));
        }
    }
    return DL_OK;
}

static dl_status choose_artifacts(planner *p, dl_error *err)
{
    for (plan_stage stage = 0; stage < PLAN_STAGES; stage++) {
        for (dl_kind kind = 0; kind < DL_KINDS; kind++) {
            const dl_chooser *chooser = dl_kinds[kind].chooser;
            if (chooser->stages[stage] && !p->starts_over) {
                DL_TRY(chooser->stages[stage](p, err));
            }
        }
    }
    return DL_OK;
}

static dl_status check_upgrades(const planner *p, dl_error *err)
{
    dl_strs names = {0};
    dl_map seen = {0};
    const dl_lock *locks[] = {p->lock, p->request.previous};
    for (size_t i = 0; i < DL_COUNT(locks) && locks[i]; i++) {
        DL_EACH (artifact, &locks[i]->artifacts) {
            const char *both[] = {dl_pep_name(p->arena, artifact->name), artifact->name,
                                  dl_kind_name(artifact->kind)};
            for (size_t j = 0; j < DL_COUNT(both); j++) {
                if (!dl_map_get(&seen, both[j])) {
                    dl_map_put(p->arena, &seen, both[j], artifact);
                    DL_PUSH(p->arena, &names, both[j]);
                }
            }
        }
    }
    DL_EACH (product, &p->request.products) {
        dl_map_put(p->arena, &seen, dl_split(p->arena, *product, '=').items[0], *product);
    }
    DL_EACH (name, &p->request.upgrade) {
        if (!dl_map_get(&seen, *name)) {
            dl_strs nearest = dl_nearest(p->arena, *name, &names, 3);
            dl_error_set(err, DL_EUSAGE, "--upgrade names %s, which is not in the lock", *name);
            return dl_hint(err, "%s%s%sto upgrade all, put --upgrade last",
                           nearest.len ? "the nearest are " : "", dl_join(p->arena, &nearest, ", "),
                           nearest.len ? "; " : "");
        }
    }
    return DL_OK;
}

static dl_wants joined(dl_arena *arena, const dl_wants *first, const dl_wants *second)
{
    dl_wants all = {0};
    DL_EACH (want, first) {
        DL_PUSH(arena, &all, *want);
    }
    DL_EACH (want, second) {
        DL_PUSH(arena, &all, *want);
    }
    return all;
}

static void pass_on_steps(void *user, const dl_event *event)
{
    const dl_events *events = user;
    if (event->kind == DL_EVENT_STEP && events->emit) {
        events->emit(events->user, event);
    }
}

const dl_context *dl_plan_context_again(dl_arena *arena, const dl_context *context)
{
    dl_context *again = DL_NEW(arena, dl_context);
    *again = *context;
    again->events = (dl_events){pass_on_steps, (void *)&context->events};
    return again;
}

static dl_status choose_once(planner *p, const dl_plan_request *request, dl_error *err)
{
    *p->lock = (dl_lock){0};
    p->request = *request;
    dl_request_complete(&p->request);
    DL_TRY(dl_request_store(p->arena, &p->request, p->catalog, p->fetcher, p->index, p->lock, err));
    /* Add these only after storing the request, since the lock records just what the user asked
     * for. */
    p->request.requirements = joined(p->arena, &p->request.requirements, &request->supplies);
    p->request.constraints = joined(p->arena, &p->request.constraints, &request->exclusions);
    p->request.exclusions = joined(p->arena, &request->exclusions, &(dl_wants){0});
    DL_TRY(check_request(p, err));
    dl_status status = choose_artifacts(p, err);
    if (status == DL_ENOFIT && p->driver_assumed_by && strstr(err->message, p->target->driver)) {
        return dl_wrap(err, "with %s, the target counts as having driver %s", p->driver_assumed_by,
                       p->target->driver);
    }
    return status;
}

dl_status dl_plan(dl_arena *arena, const dl_context *context, const dl_catalog *catalog,
                  dl_fetcher *fetcher, const dl_plan_request *request, dl_lock *lock, dl_error *err)
{
    const planner fresh = {.arena = arena,
                           .context = context,
                           .catalog = catalog,
                           .fetcher = fetcher,
                           .index = dl_index_open(arena, context, fetcher),
                           .target = &lock->target,
                           .platform =
                               dl_platform_name(arena, request->target.os, request->target.arch),
                           .lock = lock};
    planner p = fresh;
    DL_TRY(choose_once(&p, request, err));
    if (p.starts_over) {
        dl_strs preferences = p.conda_preferences;
        p = fresh;
        p.context = dl_plan_context_again(arena, context);
        p.conda_preferences = preferences;
        DL_TRY(choose_once(&p, request, err));
    }
    if (!lock->artifacts.len && !lock->requirements.len) {
        dl_error_set(err, DL_EUSAGE, "the request asks for nothing");
        return dl_hint(
            err, "name a recipe (`dlenv list recipes`), requirements, -r FILE, --model or --cuda");
    }
    DL_TRY(fit_require_known_gpus(&p, err));
    DL_TRY(check_upgrades(&p, err));
    if (request->is_trial) {
        return DL_OK;
    }
    DL_TRY(plan_digests(&p, err));
    note_unchecked(&p);
    lock->target.driver = request->target.driver;
    DL_TRY(dl_lock_sort_and_check(lock, "the plan", err));
    if (strlen(dl_lock_text(arena, lock)) > DL_LOCK_MAX_SIZE) {
        dl_error_set(err, DL_EUSAGE, "the lock would be over the limit of 256 MiB");
        return dl_hint(err, "give fewer files, requirements, constraints or hashes");
    }
    return DL_OK;
}
