/* The wheels that a project publishes outside PyPI, found by the catalog's `prebuilt` rules. */
#include "choose.h"

static dl_rules rules_of(const wheel_builder *b, const char *name, const char *version)
{
    return dl_catalog_rules(b->p->arena, b->p->catalog, "prebuilt", name, version, b->p->platform);
}

bool has_prebuilt_rule(const wheel_builder *b, const char *name, const char *version)
{
    return !b->p->request.no_index && rules_of(b, name, version).len > 0;
}

static const char *source_of(dl_arena *arena, const dl_rule *rule)
{
    return dl_strndup(arena, rule->value, strcspn(rule->value, ":"));
}

dl_strs prebuilt_sources(const wheel_builder *b)
{
    dl_strs sources = {0};
    dl_rules rules = rules_of(b, NULL, NULL);
    DL_EACH (rule, &rules) {
        dl_strs_add(b->p->arena, &sources, source_of(b->p->arena, *rule));
    }
    return sources;
}

const char *prebuilt_key(dl_arena *arena, const char *name, const char *version)
{
    return dl_format(arena, "%s %s", name, version);
}

static bool is_better(const wheel_builder *b, const dl_index_file *wheel, const dl_index_file *best)
{
    return !best->file ||
           dl_wheel_rank(&wheel->wheel, &b->tags) < dl_wheel_rank(&best->wheel, &b->tags);
}

/* The page's wheels of that version whose tags suit the target. */
static dl_status wheels_on_page(const wheel_builder *b, const dl_feed *feed, const char *name,
                                const char *version, dl_index_files *suitable, dl_error *err)
{
    dl_arena *arena = b->p->arena;
    dl_index_files all;
    dl_version wanted;
    dl_version_parse(arena, version, &wanted);
    DL_TRY(dl_page_wheels(arena, dl_index_page(b->p->index, feed, name), name, &all, err));
    DL_EACH (wheel, &all) {
        if (dl_version_compare_public(&wheel->wheel.version, &wanted) == 0 &&
            dl_wheel_rank(&wheel->wheel, &b->tags) != DL_TAG_UNFIT) {
            DL_PUSH(arena, suitable, *wheel);
        }
    }
    return DL_OK;
}

dl_status take_from_makers_index(source_job *job, const char *where, dl_error *err)
{
    wheel_builder *b = job->b;
    dl_strs known = prebuilt_sources(b);
    dl_index_files wheels = {0};
    dl_feed feed = {0};
    /* An archive from PyPI must not send dlenv to a host or a folder of its own choosing. */
    if (dl_starts(where, "https://") || !job->stub_index) {
        DL_TRY(dl_index_feed(b->p->index, where, false, &feed, err));
    }
    if (!dl_strs_has(&known, feed.place.source) || b->p->request.no_index) {
        dl_error_set(err, DL_ENOFIT, "%s is a stub that downloads its wheel from %s", job->title,
                     dl_url_redact(job->arena, where));
        return dl_hint(err, "if you trust that index, add it with --extra-index-url");
    }
    DL_TRY(wheels_on_page(b, &feed, job->name, job->version, &wheels, err));
    DL_EACH (wheel, &wheels) {
        if (is_better(b, wheel, &job->answer->wheel)) {
            job->answer->wheel = *wheel;
        }
    }
    if (!job->answer->wheel.file) {
        job->answer->refusal = dl_format(
            job->arena, "is a stub, and the source %s has no wheel of it for Python %s on %s",
            feed.place.source, b->target->python, b->p->platform);
    }
    return DL_OK;
}

/* Wheels for one build of torch */

typedef struct {
    wheel_search *s;
    const dl_artifact *source, *torch;
    const char *cuda; /* torch's CUDA; NULL for the CPU build */
} lookup;

static const char *fill_in(const lookup *self, const char *pattern)
{
    dl_arena *arena = self->s->p->arena;
    const char *python = dl_major_minor(arena, self->s->p->target->python);
    const char *const values[][2] = {
        {"{version}", self->source->version},
        {"{torch}", dl_major_minor(arena, self->torch->version)},
        {"{cu}", self->cuda ? dl_cuda_tag(arena, self->cuda) : "cpu"},
        {"{cuda}", dl_format(arena, "%" PRIu64, self->cuda ? dl_major(self->cuda) : 0)},
        {"{python}", dl_format(arena, "cp%s", dl_replace(arena, python, ".", ""))},
        {"{platform}", self->s->python.platform},
    };
    for (size_t i = 0; i < DL_COUNT(values); i++) {
        pattern = dl_replace(arena, pattern, values[i][0], values[i][1]);
    }
    return pattern;
}

static bool suits_torch(const lookup *self, const dl_index_file *wheel)
{
    pairing paired = pair_with_torch(self->s, wheel, NULL);
    const char *specifier = dl_join(self->s->p->arena, &paired.specifiers, ",");
    return !paired.fit.refusal && !paired.fit.doubt &&
           (!*specifier || dl_version_satisfies(self->torch->version, specifier));
}

static dl_status look_at(const lookup *self, const dl_rule *rule, dl_index_file *best,
                         dl_error *err)
{
    planner *p = self->s->p;
    const wheel_builder *b = &self->s->builder;
    dl_place place = {source_of(p->arena, rule), fill_in(self, strchr(rule->value, ':') + 1)};
    dl_index_file file = {
        .file = dl_path_name(place.path), .source = place.source, .path = place.path};
    bool is_file = dl_wheel_name_parse(p->arena, file.file, &file.wheel);
    if (is_file && (!self->cuda || !suits_torch(self, &file))) {
        return DL_OK;
    }
    /* Most pairs of torch and CUDA have no page, which is not an error. */
    dl_get get = {.source = place.source, .path = place.path, .head = true};
    dl_reply reply;
    DL_TRY(dl_fetch_get(p->arena, p->fetcher, &get, &reply, err));
    if (reply.presence != DL_FOUND) {
        return DL_OK;
    }
    if (is_file) {
        *best = file;
        return DL_OK;
    }
    dl_index_files wheels = {0};
    DL_TRY(wheels_on_page(b, &(dl_feed){place, true}, self->source->name, self->source->version,
                          &wheels, err));
    DL_EACH (wheel, &wheels) {
        if (suits_torch(self, wheel) && is_better(b, wheel, best)) {
            *best = *wheel;
        }
    }
    return DL_OK;
}

/* Keeps the earlier lock's wheel as long as torch is unchanged. */
static bool keep_locked(const lookup *self, dl_index_file *best)
{
    const planner *p = self->s->p;
    const dl_artifact *pin = plan_pinned(p, DL_KIND_WHEEL, self->source->name);
    const dl_artifact *torch = NULL;
    if (pin) {
        torch = dl_lock_wheel(p->request.previous, self->torch->name);
    }
    dl_strs sources = prebuilt_sources(&self->s->builder);
    if (!torch || !dl_eq(torch->sha256, self->torch->sha256) ||
        !dl_strs_has(&sources, pin->source)) {
        return false;
    }
    dl_index_file file = {.file = pin->file, .source = pin->source, .path = pin->path};
    if (!dl_wheel_name_parse(p->arena, pin->file, &file.wheel) ||
        !dl_eq(dl_version_public(p->arena, &file.wheel.version), self->source->version)) {
        return false;
    }
    *best = file;
    return true;
}

static dl_status look_up(const lookup *self, dl_index_file *best, dl_error *err)
{
    const planner *p = self->s->p;
    if (keep_locked(self, best)) {
        return DL_OK;
    }
    dl_rules rules = rules_of(&self->s->builder, self->source->name, self->source->version);
    DL_EACH (rule, &rules) {
        if (!best->file && look_at(self, *rule, best, err) != DL_OK) {
            DL_TRY(dl_check_interrupt(err));
            dl_warn(&p->context->events, "the makers' wheels of %s could not be looked for: %s",
                    self->source->name, err->message);
            break;
        }
    }
    return DL_OK;
}

static dl_status hold_torch(wheel_search *s, const dl_artifact *torch, dl_error *err)
{
    planner *p = s->p;
    dl_want held = {.origin = "the choice of prebuilt wheels"};
    const char *text = dl_format(p->arena, "%s===%s", torch->name, torch->version);
    DL_TRY(dl_requirement_parse(p->arena, text, &held.requirement, err));
    DL_PUSH(p->arena, &p->request.constraints, held);
    return DL_OK;
}

dl_status find_prebuilt(wheel_search *s, const dl_resolution *resolution, bool *looked,
                        dl_error *err)
{
    planner *p = s->p;
    wheel_builder *b = &s->builder;
    lookup self = {s, .torch = lead_of(s, &resolution->wheels)};
    *looked = false;
    if (!self.torch) {
        return DL_OK;
    }
    const assessment *build =
        dl_map_get(&s->assessments, wheel_key(p->arena, self.torch->source, self.torch->path));
    self.cuda = build ? build->cuda : NULL;
    DL_EACH (source, &resolution->wheels) {
        if (!dl_is_source(source) || !dl_eq(source->source, DL_SOURCE_PYPI) ||
            !has_prebuilt_rule(b, source->name, source->version)) {
            continue;
        }
        const char *key = prebuilt_key(p->arena, source->name, source->version);
        if (dl_map_get(&b->prebuilt, key)) {
            continue;
        }
        dl_index_file *best = DL_NEW(p->arena, dl_index_file);
        self.source = source;
        /* The catalog knows nothing of the user's own build of torch. */
        if (!s->own_lead) {
            DL_TRY(look_up(&self, best, err));
        }
        dl_map_put(p->arena, &b->prebuilt, key, best);
        *looked = true;
    }
    if (!*looked) {
        return DL_OK;
    }
    return hold_torch(s, self.torch, err);
}
