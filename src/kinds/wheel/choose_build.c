/* Handles one build order: finds its source, and reuses an earlier run's result if there is one. */
#include "choose_build.h"

#define DEEPEST 3

dl_status builder_init(planner *p, const dl_target *target, wheel_builder *b, dl_error *err)
{
    *b = (wheel_builder){.p = p, .target = target};
    return dl_python_init(p->arena, target->os, target->arch, target->python, target->glibc,
                          &b->tags, err);
}

static bool takes(void *user, const char *project)
{
    const wheel_builder *b = user;
    return !b->p->request.no_build || has_prebuilt_rule(b, project, NULL);
}

dl_source_builder builder_hooks(wheel_builder *b)
{
    return (dl_source_builder){takes, builder_order, prebuilt_sources(b), b};
}

const char *builder_work_folder(const planner *p, const char *where)
{
    return dl_format(p->arena, "%s/builds/%.16s", p->context->home,
                     dl_sha256_of(p->arena, where, strlen(where)));
}

dl_rules job_rules(const source_job *job, const char *action)
{
    const planner *p = job->b->p;
    if (!job->name) {
        return (dl_rules){0};
    }
    return dl_catalog_rules(p->arena, p->catalog, action, job->name, job->version, p->platform);
}

static bool is_same_source(const dl_built_from *a, const dl_built_from *b)
{
    if (!dl_eq(a->form, b->form) || !dl_eq(a->subdirectory, b->subdirectory)) {
        return false;
    }
    if (dl_eq(a->form, DL_FORM_GIT)) {
        return dl_eq(a->url, b->url) && dl_eq(a->ref, b->ref);
    }
    return dl_eq(a->sha256, b->sha256);
}

const dl_artifact *job_earlier(const source_job *job)
{
    const dl_plan_request *request = &job->b->p->request;
    if (!request->previous || job->b->depth > 0) {
        return NULL;
    }
    DL_EACH (artifact, &request->previous->artifacts) {
        if (dl_is_package(artifact) && artifact->built_from &&
            is_same_source(artifact->built_from, &job->from) &&
            !dl_strs_has(&request->upgrade, artifact->name)) {
            return artifact;
        }
    }
    return NULL;
}

/* Earlier results */

/* The cache key of a build: everything that decides the result, except the build requirements'
 * versions. */
static const char *record_key(const source_job *job, const char *history)
{
    const wheel_builder *b = job->b;
    const dl_built_from *from = &job->from;
    dl_strs settings = dl_build_settings(job->arena);
    dl_strs facts = DL_STRS(job->arena, from->source, from->path, from->sha256, from->url,
                            from->ref, from->commit, from->subdirectory, history, b->tags.platform,
                            b->target->glibc, dl_major_minor(job->arena, b->target->python),
                            job->editable ? "editable" : NULL, b->p->request.cpu ? "cpu" : NULL,
                            b->depth > 0 ? "tool" : NULL, dl_join(job->arena, &settings, " "));
    dl_buf text = {.arena = job->arena};
    DL_EACH (fact, &facts) {
        dl_buf_printf(&text, "%s\n", dl_or(*fact, ""));
    }
    return dl_format(job->arena, "build %s", dl_sha256_of(job->arena, text.data, text.len));
}

static const char *describe_host(const wheel_builder *b)
{
    dl_strs tools = dl_probe_build_tools(b->p->arena, &(dl_interpreters){0});
    return dl_format(b->p->arena, "%s %d %s", b->python.version, b->python.has_headers,
                     dl_join(b->p->arena, &tools, " "));
}

/* Reuses a cached result. A build that was deferred to the install is retried if this machine's
 * tools have changed since. */
static bool recall_record(source_job *job, const char *key)
{
    wheel_builder *b = job->b;
    dl_document record;
    dl_lock product;
    dl_error ignored;
    if (!dl_store_get_document(job->arena, dl_fetcher_store(b->p->fetcher), key, &record) ||
        dl_lock_parse(job->arena, record.body, key, &product, &ignored) != DL_OK) {
        return false;
    }
    const dl_artifact *package = dl_lock_package(&product, NULL);
    if (package && package->install && !package->install->torch &&
        builder_find_python(b, &ignored) == DL_OK &&
        !dl_eq(dl_json_str(record.about, "host"), describe_host(b))) {
        return false;
    }
    return product_describe(b, &product, NULL, job->answer);
}

static void keep_record(source_job *job, const char *key)
{
    cJSON *about = dl_json_new(job->arena);
    dl_json_add_str(about, "host", describe_host(job->b));
    job->product.target = *job->b->target;
    const char *text = dl_lock_text(job->arena, &job->product);
    dl_store_put_document(dl_fetcher_store(job->b->p->fetcher), key,
                          &(dl_document){about, text, strlen(text)});
}

/* Reuses the earlier lock's wheel, since a second build need not produce the same bytes. */
static bool recall_locked(source_job *job)
{
    wheel_builder *b = job->b;
    const dl_artifact *earlier = job_earlier(job);
    dl_wheel_name name;
    if (!earlier || !dl_is_wheel(earlier) || dl_eq(job->from.form, DL_FORM_FOLDER) ||
        !dl_wheel_name_parse(job->arena, earlier->file, &name)) {
        return false;
    }
    const dl_lock *lock = b->p->request.previous;
    bool was_editable = dl_lock_find(lock, DL_KIND_SOURCE, earlier->name) != NULL;
    bool runs = dl_eq(name.platforms, "any") || dl_eq(lock->target.glibc, b->target->glibc);
    return was_editable == job->editable && runs &&
           dl_wheel_rank(&name, &b->tags) != DL_TAG_UNFIT &&
           product_describe(b, lock, earlier->name, job->answer);
}

static bool recall(source_job *job, const char *history)
{
    if (job->b->p->request.no_build) {
        return false;
    }
    return recall_locked(job) || recall_record(job, record_key(job, history));
}

/* Building */

static void remove_work(void *folder)
{
    dl_error ignored; /* the next build of this source tries again */
    dl_remove_tree(folder, &ignored);
}

/* Locks and empties the work folder. Freeing `holder` removes the folder and releases the lock. */
static dl_status claim_work(dl_arena *holder, source_job *job, const char *where, dl_error *err)
{
    const planner *p = job->b->p;
    const char *work = builder_work_folder(p, where);
    if (job->b->depth > 0) {
        work = dl_format(job->arena, "%s-%u", work, job->b->depth);
    }
    const char *claim = dl_format(holder, "%s.lock", dl_path_name(work));
    DL_TRY(dl_hold_lock_file(holder, dl_path_parent(holder, work), claim, NULL, &p->context->events,
                             err));
    DL_TRY(dl_remove_tree(work, err));
    dl_defer(holder, remove_work, dl_strdup(holder, work));
    job->backend = (dl_builder){.arena = job->arena, .context = p->context, .work = work};
    return dl_make_dirs(work, err);
}

static const char *in_work(const source_job *job, const char *name)
{
    return dl_path_join(job->arena, job->backend.work, name);
}

static dl_status unpack(source_job *job, dl_error *err)
{
    return dl_source_unpack(job->arena, job->packed, job->packed_sha256, in_work(job, "tree"),
                            &job->backend.root, &job->files, err);
}

static dl_status refuse_to_build(const source_job *job, dl_error *err)
{
    dl_rules advice = job_rules(job, "downloads");
    dl_error_set(err, DL_ENOFIT, "%s would have to be built, and --no-build is given", job->title);
    if (advice.len > 0) {
        return dl_hint(err, "%s %s", job->name, advice.items[0]->reason);
    }
    return dl_hint(err, "leave --no-build out, or name a wheel of it");
}

static dl_status describe_product(source_job *job, dl_error *err)
{
    DL_TRY(dl_lock_sort_and_check(&job->product, job->title, err));
    if (!product_describe(job->b, &job->product, NULL, job->answer)) {
        return dl_fail(err, DL_EFAIL, "what was built of %s cannot be read back", job->title);
    }
    return DL_OK;
}

static dl_status build(source_job *job, const char *history, dl_error *err)
{
    if (job->b->p->request.no_build) {
        return refuse_to_build(job, err);
    }
    if (job->b->depth > DEEPEST) {
        return dl_fail(err, DL_EFAIL, "%s is needed to build its own build requirements",
                       job->title);
    }
    DL_TRY(backend_build(job, err));
    if (job->answer->unbuildable) {
        return DL_OK;
    }
    DL_TRY(describe_product(job, err));
    keep_record(job, record_key(job, history));
    const dl_artifact *earlier = job_earlier(job), *made = job->answer->artifact;
    if (earlier && dl_is_wheel(earlier) && dl_eq(earlier->file, made->file) &&
        !dl_eq(earlier->sha256, made->sha256)) {
        dl_warn(&job->b->p->context->events,
                "%s was built again, and differs from the earlier lock's", made->file);
    }
    return DL_OK;
}

/* The three forms of source */

static dl_status obtain_archive(source_job *job, dl_error *err)
{
    dl_index *index = job->b->p->index;
    dl_blob blob = {.path = job->archive.local};
    if (job->packed) {
        return DL_OK;
    }
    if (blob.path) {
        blob.sha256 = dl_index_digest(index, &job->archive);
    }
    if (!blob.sha256) {
        DL_TRY(dl_index_obtain(index, &job->archive, &blob, err));
    }
    job->packed = blob.path;
    job->from.sha256 = job->packed_sha256 = blob.sha256;
    return DL_OK;
}

/* Only a PyPI archive may be replaced by a prebuilt wheel: any other may be the user's own fork. */
static bool has_makers_wheels(const source_job *job)
{
    return job->archive.page && dl_eq(job->archive.source, DL_SOURCE_PYPI) &&
           has_prebuilt_rule(job->b, job->name, job->version);
}

/* Whether the build must wait: the right prebuilt wheel is unknown until torch is chosen. */
static bool awaits_torch(const source_job *job)
{
    const wheel_builder *b = job->b;
    return b->depth == 0 && has_makers_wheels(job) &&
           !dl_map_get(&b->prebuilt, prebuilt_key(job->arena, job->name, job->version));
}

static dl_status build_archive(source_job *job, dl_error *err)
{
    DL_SCRATCH(holder);
    if (!job->from.sha256) {
        DL_TRY(obtain_archive(job, err));
    }
    if (!awaits_torch(job) && recall(job, NULL)) {
        return DL_OK;
    }
    DL_TRY(obtain_archive(job, err));
    DL_TRY(claim_work(holder, job, job->from.sha256, err));
    DL_TRY(unpack(job, err));
    DL_TRY(backend_open(job, err));
    if (job->stub_index && job->archive.page) {
        return take_from_makers_index(job, job->stub_index, err);
    }
    if (awaits_torch(job)) {
        DL_TRY(backend_suppose(job, err));
    }
    if (job->product.artifacts.len) {
        return describe_product(job, err);
    }
    return build(job, NULL, err);
}

static void take_archive(source_job *job, const dl_index_file *archive, dl_digest_origin origin)
{
    job->archive = *archive;
    job->from.form = DL_FORM_ARCHIVE;
    job->from.source = archive->source;
    job->from.file = archive->file;
    job->from.path = archive->path;
    job->from.sha256 = archive->sha256;
    job->from.origin = origin;
}

static dl_status order_listed(source_job *job, const dl_build_order *order, dl_error *err)
{
    job->name = dl_strdup(job->arena, order->archive.wheel.name);
    job->version = dl_strdup(job->arena, order->archive.wheel.version.text);
    job->title = dl_format(job->arena, "%s %s", job->name, job->version);
    job->has_other_wheels = order->has_other_wheels;
    dl_index_file archive = order->archive;
    archive.sha256 = dl_strdup(job->arena, archive.sha256);
    take_archive(job, &archive, order->origin);
    const dl_index_file *prebuilt =
        dl_map_get(&job->b->prebuilt, prebuilt_key(job->arena, job->name, job->version));
    if (prebuilt && prebuilt->file && has_makers_wheels(job)) {
        job->answer->wheel = *prebuilt;
        return DL_OK;
    }
    dl_rules indexes = job_rules(job, "prebuilt");
    if (has_makers_wheels(job) && dl_ends(indexes.items[0]->value, ":")) {
        return take_from_makers_index(job, indexes.items[0]->value, err);
    }
    return build_archive(job, err);
}

/* The earlier lock's digest of the file at that place, unless it is being upgraded; or NULL. */
static const char *locked_digest(const planner *p, const dl_index_file *archive)
{
    for (size_t i = 0; p->request.previous && i < p->request.previous->artifacts.len; i++) {
        const dl_artifact *each = &p->request.previous->artifacts.items[i];
        const dl_built_from *from = each->built_from;
        if (from && dl_eq(from->source, archive->source) && dl_eq(from->path, archive->path) &&
            !dl_strs_has(&p->request.upgrade, each->name)) {
            return from->sha256;
        }
    }
    return NULL;
}

static dl_status order_archive(source_job *job, const dl_want *want, dl_error *err)
{
    planner *p = job->b->p;
    const char *where = want->source.where;
    const char *file = dl_path_name(dl_strndup(job->arena, where, strcspn(where, "?")));
    dl_index_file archive = {.file = file, .source = DL_SOURCE_LOCAL, .path = file, .local = where};
    if (strstr(where, "://")) {
        dl_place place;
        DL_TRY(dl_fetch_locate(job->arena, p->fetcher, where, &place, err));
        archive = (dl_index_file){.file = file, .source = place.source, .path = place.path};
        archive.sha256 = want->hashes.len == 1 ? want->hashes.items[0] : locked_digest(p, &archive);
    }
    bool is_vouched_for = archive.local || want->hashes.len > 0;
    take_archive(job, &archive, is_vouched_for ? DL_DIGEST_USER : DL_DIGEST_FIRST_DOWNLOAD);
    if (!archive.sha256) {
        DL_TRY(obtain_archive(job, err));
    }
    if (want->hashes.len > 0 && !dl_strs_has(&want->hashes, job->from.sha256)) {
        dl_error_set(err, DL_EINTEGRITY, "%s has the sha256 %s, which no --hash of it allows", file,
                     job->from.sha256);
        return dl_hint(err, "do not trust that file, or correct the hash");
    }
    return build_archive(job, err);
}

static dl_status order_git(source_job *job, const dl_want_source *source, dl_error *err)
{
    DL_SCRATCH(holder);
    planner *p = job->b->p;
    dl_built_from *from = &job->from;
    from->form = DL_FORM_GIT;
    from->url = git_public_url(job->arena, source->where);
    from->ref = source->ref;
    const dl_artifact *earlier = job_earlier(job);
    if (dl_is_commit(source->ref)) {
        from->commit = source->ref;
    } else if (earlier) {
        from->commit = earlier->built_from->commit;
    }
    const char *pinned = from->commit;
    if (pinned && recall(job, NULL)) {
        return DL_OK;
    }
    if (p->request.no_build) {
        return refuse_to_build(job, err);
    }
    DL_TRY(claim_work(holder, job, source->where, err));
    job->backend.root = in_work(job, "tree/" PACKED_TOP);
    DL_TRY(git_check_out(p, source->where, dl_or(pinned, source->ref), job->backend.root,
                         &from->commit, err));
    if (!pinned && recall(job, NULL)) {
        return DL_OK;
    }
    DL_TRY(list_project_files(p, job->backend.root, in_work(job, "git"), &job->files, err));
    DL_TRY(pack_source(job, job->backend.root, err));
    DL_TRY(backend_open(job, err));
    return build(job, NULL, err);
}

/* Gives the build tree a .git, since backends ask git for the version and the list of files. A
 * clone has the history without any credentials in the repository's config. */
static dl_status lend_history(const source_job *job, const char *folder, dl_error *err)
{
    dl_arena *arena = job->arena;
    const char *clone = in_work(job, "clone");
    DL_TRY(git_run(
        arena, job->backend.work,
        DL_STRS(arena, "clone", "--quiet", "--shared", "--no-checkout", "--", folder, clone), NULL,
        err));
    DL_TRY(dl_rename(dl_path_join(arena, clone, ".git"),
                     dl_path_join(arena, job->backend.root, ".git"), err));
    return git_run(arena, job->backend.root, DL_STRS(arena, "add", "--all", "--force"), NULL, err);
}

static dl_status order_folder(source_job *job, const char *folder, dl_error *err)
{
    DL_SCRATCH(holder);
    planner *p = job->b->p;
    const char *history = NULL;
    dl_error no_history;
    if (p->request.no_build) {
        return refuse_to_build(job, err);
    }
    DL_TRY(claim_work(holder, job, folder, err));
    DL_TRY(list_project_files(p, folder, in_work(job, "git"), &job->files, err));
    DL_TRY(pack_source(job, folder, err));
    job->from.form = DL_FORM_FOLDER;
    job->from.sha256 = job->packed_sha256;
    if (dl_exists(dl_path_join(job->arena, folder, ".git"))) {
        git_run(job->arena, folder, DL_STRS(job->arena, "describe", "--tags", "--always"), &history,
                &no_history);
    }
    if (recall(job, history)) {
        return DL_OK;
    }
    DL_TRY(unpack(job, err));
    if (history && lend_history(job, folder, &no_history) != DL_OK) {
        dl_warn(&p->context->events, "%s is built without its git history: %s", job->title,
                no_history.message);
    }
    DL_TRY(backend_open(job, err));
    return build(job, history, err);
}

static dl_status order_locked(source_job *job, dl_error *err)
{
    const dl_plan_request *request = &job->b->p->request;
    if (!request->replaced ||
        !product_describe(job->b, request->replaced, job->name, job->answer)) {
        dl_error_set(err, DL_EUSAGE, "the store lacks what was built of %s for the earlier lock",
                     job->name);
        return dl_hint(err, "give the whole request again, with its folder or URL");
    }
    if (!request->previous || dl_strs_has(&request->upgrade, job->name)) {
        dl_warn(&job->b->p->context->events,
                "%s stays as it was built; to read its source again, give the whole request",
                job->name);
    }
    return DL_OK;
}

static dl_status order_named(source_job *job, const dl_want *want, dl_error *err)
{
    const dl_want_source *source = &want->source;
    job->name = *want->requirement.name ? want->requirement.name : NULL;
    job->editable = source->editable;
    job->from.subdirectory = source->subdirectory;
    job->title = job->name;
    if (!job->title) {
        job->title = git_public_url(job->arena, source->where);
    }
    switch (source->form) {
    case DL_FROM_FOLDER:
        return order_folder(job, source->where, err);
    case DL_FROM_ARCHIVE:
        return order_archive(job, want, err);
    case DL_FROM_GIT:
        return order_git(job, source, err);
    default:
        return order_locked(job, err);
    }
}

static const char *order_key(const wheel_builder *b, const dl_build_order *order)
{
    dl_arena *arena = b->p->arena;
    if (!order->want) {
        const dl_wheel_name *name = &order->archive.wheel;
        bool has_looked =
            dl_map_get(&b->prebuilt, prebuilt_key(arena, name->name, name->version.text));
        return dl_format(arena, "%s %s %d", order->archive.source, order->archive.path, has_looked);
    }
    const dl_want_source *source = &order->want->source;
    if (!source->where) {
        return order->want->requirement.name;
    }
    return dl_format(arena, "%s#%s#%s#%d", source->where, dl_or(source->ref, ""),
                     dl_or(source->subdirectory, ""), source->editable);
}

dl_status builder_order(void *builder, const dl_build_order *order, const dl_built **built,
                        dl_error *err)
{
    wheel_builder *b = builder;
    dl_arena *arena = b->p->arena;
    const char *key = order_key(b, order);
    *built = dl_map_get(&b->answers, key);
    if (*built) {
        return DL_OK;
    }
    source_job job = {.b = b, .arena = arena, .answer = DL_NEW(arena, dl_built)};
    dl_error *failure = DL_NEW(arena, dl_error);
    dl_status status =
        order->want ? order_named(&job, order->want, failure) : order_listed(&job, order, failure);
    DL_TRY(dl_check_interrupt(err));
    if (status != DL_OK) {
        *job.answer = (dl_built){.failure = failure};
    }
    dl_map_put(arena, &b->answers, key, job.answer);
    *built = job.answer;
    return DL_OK;
}
