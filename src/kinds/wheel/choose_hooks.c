/* The resolver's hooks, which answer from the catalog, and the notes on what the resolver chose. */
#include "choose.h"

const char *wheel_key(dl_arena *arena, const char *source, const char *path)
{
    return dl_format(arena, "%s %s", source, path);
}

static const char *withhold(wheel_search *s, const dl_index_file *wheel, const fit *result)
{
    if (s->scouting && dl_strs_has(&s->family, wheel->wheel.name)) {
        return NULL;
    }
    if (result->refusal && s->leniency < TAKE_ANY) {
        s->met_refusal = true;
        return result->refusal;
    }
    if (result->doubt && s->leniency < TAKE_DOUBTFUL) {
        s->met_doubt = true;
        return result->doubt;
    }
    return NULL;
}

/* Whether PyPI's wheel of a companion goes with the lead project's build for this tag. */
static bool is_pypi_companion(const wheel_search *s, const dl_index_file *wheel)
{
    const planner *p = s->p;
    if (dl_catalog_rules(p->arena, p->catalog, "pypi-cuda", wheel->wheel.name,
                         wheel->wheel.version.text, p->platform)
            .len) {
        return companion_suits_tag(s, &wheel->wheel);
    }
    const char *pin = dl_format(p->arena, "%s==%s", wheel->wheel.name, wheel->wheel.version.text);
    DL_EACH (build, &p->catalog->builds) {
        if (build->pypi && build->companions && dl_eq(build->tag, s->tag) &&
            dl_eq(build->os, dl_os_name(p->target->os))) {
            dl_strs pins = dl_fields(p->arena, build->companions, " ");
            if (dl_strs_has(&pins, pin)) {
                return true;
            }
        }
    }
    return false;
}

/* Why the wheel is not part of this attempt, or NULL. An attempt takes the family's wheels with one
 * tag, or those with none. */
static const char *other_build(const wheel_search *s, const dl_index_file *wheel)
{
    dl_arena *arena = s->p->arena;
    const char *tag = wheel_tag(arena, wheel);
    const dl_want *want = want_of(s, wheel->wheel.name);
    bool own = dl_eq(wheel->source, DL_SOURCE_LOCAL) || (want && want->requirement.url);
    bool is_build = dl_tag_cuda(arena, tag) || dl_eq(tag, "cpu");
    bool of_pytorch = dl_eq(wheel->source, DL_SOURCE_PYTORCH) ||
                      (tag && (dl_starts(tag, "rocm") || dl_eq(tag, "xpu")));
    bool private_build = tag && !is_build && (own || !of_pytorch);
    if (s->scouting || dl_eq(tag, s->tag) || private_build) {
        return NULL;
    }
    if (!s->tag) {
        return dl_format(arena, "is a %s build, and the others are PyPI's", tag);
    }
    if (!tag && !dl_eq(wheel->wheel.name, s->lead) && (own || is_pypi_companion(s, wheel))) {
        return NULL;
    }
    return dl_format(arena, "is not a %s build", s->tag);
}

static const char *judge_wheel(wheel_search *s, const dl_index_file *wheel, const assessment *found)
{
    const planner *p = s->p;
    if (dl_eq(wheel->wheel.name, s->lead) && found->cuda && !s->scouting &&
        !cuda_allows(s, found->cuda)) {
        return dl_format(p->arena, "is built for CUDA %s, not %s", found->cuda,
                         dl_or(s->named, p->request.cuda));
    }
    return withhold(s, wheel, &found->fit);
}

static const char *veto(void *user, const dl_index_file *wheel)
{
    wheel_search *s = user;
    if (dl_strs_has(&s->family, wheel->wheel.name)) {
        const char *why = other_build(s, wheel);
        s->met_family = true;
        if (why) {
            return why;
        }
    }
    assessment found = assess_wheel(s, wheel, NULL);
    const char *why = judge_wheel(s, wheel, &found);
    if (why) {
        return why;
    }
    pairing paired = pair_with_torch(s, wheel, NULL);
    return withhold(s, wheel, &paired.fit);
}

static dl_rules rules_for(const wheel_search *s, const char *action, const char *name,
                          const char *version)
{
    return dl_catalog_rules(s->p->arena, s->p->catalog, action, name, version, s->p->platform);
}

static void require_extras(wheel_search *s, const dl_metadata *metadata, const char *extras,
                           dl_verdict *verdict)
{
    dl_arena *arena = s->p->arena;
    dl_strs names = dl_fields(arena, extras, ",");
    DL_EACH (extra, &names) {
        DL_EACH (requirement, &metadata->requires) {
            if (dl_marker_holds(requirement->marker, &s->python, *extra) &&
                !dl_marker_holds(requirement->marker, &s->python, NULL)) {
                DL_PUSH(arena, &verdict->requirements, dl_requirement_brief(arena, requirement));
            }
        }
    }
    verdict->because = dl_format(arena, "it reaches the GPU through its extra %s", extras);
}

/* Returns the extra of the first plugin that runs. With an unknown driver it is the last, which
 * accepts the oldest drivers. */
static const char *choose_plugin(wheel_search *s, const dl_metadata *metadata)
{
    const planner *p = s->p;
    const char *chosen = NULL, *fallback = NULL;
    dl_rules rules = rules_for(s, "plugin", metadata->name, metadata->version.text);
    DL_EACH (rule, &rules) {
        dl_strs words = dl_fields(p->arena, (*rule)->value, " ");
        const dl_build *build =
            dl_catalog_build(p->catalog, words.items[1], metadata->version.text, p->target->os);
        if (!build || !dl_strs_has(&metadata->extras, words.items[0]) ||
            (p->request.cuda && dl_major(p->request.cuda) != dl_major(build->cuda))) {
            continue;
        }
        fallback = words.items[0];
        if (!assess_build(s, p->target, build).refusal && (!chosen || !p->target->driver)) {
            chosen = words.items[0];
        }
    }
    return dl_or(chosen, fallback);
}

/* A framework requested by its bare name gets the extra that enables the GPU. An exact pin in a
 * file is left alone, so that a frozen environment is reproduced exactly. */
static void add_gpu_extra(wheel_search *s, const dl_metadata *metadata, assessment *found,
                          dl_verdict *verdict)
{
    const planner *p = s->p;
    const dl_want *want = want_of(s, metadata->name);
    if (p->request.cpu || !want || want->requirement.extras.len || want->frozen) {
        return;
    }
    dl_rules libraries = rules_for(s, "libraries", metadata->name, metadata->version.text);
    const char *extras = libraries.len && !p->request.cuda && !p->request.toolkit
                             ? libraries.items[0]->value
                             : choose_plugin(s, metadata);
    if (extras) {
        require_extras(s, metadata, extras, verdict);
    } else if (rules_for(s, "plugin", metadata->name, NULL).len && !found->fit.doubt) {
        found->fit.doubt = "has no extra for this CUDA";
    }
    if (verdict->requirements.len) {
        DL_PUSH(p->arena, &found->fit.notes,
                dl_format(p->arena, "%s is locked as %s[%s], which it needs to reach the GPU",
                          metadata->name, metadata->name, extras));
    }
}

static const char *pairing_key(const wheel_search *s, const char *source, const char *path)
{
    return dl_format(s->p->arena, "%s %s %s", dl_or(s->tag, "-"), source, path);
}

static void add_pairing(wheel_search *s, const dl_index_file *wheel, const dl_metadata *metadata,
                        dl_verdict *verdict)
{
    dl_arena *arena = s->p->arena;
    pairing *paired = DL_NEW(arena, pairing);
    *paired = pair_with_torch(s, wheel, metadata);
    dl_map_put(arena, &s->pairings, pairing_key(s, wheel->source, wheel->path), paired);
    if (!verdict->veto) {
        verdict->veto = withhold(s, wheel, &paired->fit);
    }
    if (!paired->specifiers.len) {
        return;
    }
    const char *specifier = "";
    if (s->leniency < TAKE_ANY) {
        specifier = dl_join(arena, &paired->specifiers, ",");
        s->met_refusal = true;
    }
    dl_strs *into = paired->needs_torch ? &verdict->requirements : &verdict->constraints;
    DL_PUSH(arena, into, dl_format(arena, "%s%s", s->lead, specifier));
    verdict->because = paired->because;
}

static void inspect(void *user, const dl_index_file *wheel, const dl_metadata *metadata,
                    dl_verdict *verdict)
{
    wheel_search *s = user;
    dl_arena *arena = s->p->arena;
    assessment *found = DL_NEW(arena, assessment);
    *found = assess_wheel(s, wheel, metadata);
    dl_map_put(arena, &s->assessments, wheel_key(arena, wheel->source, wheel->path), found);
    add_gpu_extra(s, metadata, found, verdict);
    verdict->veto = judge_wheel(s, wheel, found);
    const struct {
        const char *action;
        dl_strs *into;
    } kinds[] = {{"require", &verdict->requirements}, {"constrain", &verdict->constraints}};
    for (size_t i = 0; i < DL_COUNT(kinds); i++) {
        dl_rules rules =
            rules_for(s, kinds[i].action, wheel->wheel.name, wheel->wheel.version.text);
        DL_EACH (rule, &rules) {
            if (s->leniency < TAKE_ANY) {
                DL_PUSH(arena, kinds[i].into, (*rule)->value);
                verdict->because = (*rule)->reason;
            }
        }
    }
    add_pairing(s, wheel, metadata, verdict);
}

/* The catalog's wheels in one folder of any source. They are read on first use, since the
 * built-in ones of PyTorch's folders are many. */
static const dl_map *known_in(wheel_search *s, const char *folder)
{
    dl_arena *arena = s->p->arena;
    dl_map *files = dl_map_get(&s->known, dl_or(folder, ""));
    if (files) {
        return files;
    }
    dl_catalog_file_list rows = {0};
    dl_error failure;
    dl_catalog_file like = {.kind = "wheel", .with = folder};
    if (dl_catalog_files_like(arena, s->p->catalog, &like, &rows, &failure) != DL_OK) {
        dl_warn(&s->p->context->events, "%s", failure.message);
    }
    files = DL_NEW(arena, dl_map);
    dl_map_put(arena, &s->known, dl_or(folder, ""), files);
    DL_EACH (row, &rows) {
        dl_map_put(arena, files, wheel_key(arena, row->source, row->path), row);
    }
    return files;
}

static bool known(void *user, const dl_index_file *wheel, dl_artifact *artifact)
{
    wheel_search *s = user;
    dl_arena *arena = s->p->arena;
    const char *slash = strchr(wheel->path, '/');
    const dl_map *files =
        known_in(s, slash ? dl_strndup(arena, wheel->path, (size_t)(slash - wheel->path)) : NULL);
    const dl_catalog_file *file = dl_map_get(files, wheel_key(arena, wheel->source, wheel->path));
    if (file) {
        *artifact = (dl_artifact){.sha256 = file->sha256, .origin = plan_origin(file)};
    }
    return file && (!file->size || dl_parse_u64(file->size, &artifact->size));
}

static void blame(void *user, const char *name)
{
    wheel_search *s = user;
    if (!dl_strs_has(&s->blamed, name)) {
        DL_PUSH(s->p->arena, &s->blamed, dl_strdup(s->p->arena, name));
    }
}

dl_resolve_hooks wheel_hooks(wheel_search *s)
{
    return (dl_resolve_hooks){
        .veto = veto, .inspect = inspect, .known = known, .blame = blame, .user = s};
}

/* Notes the catalog's constraints that limit the lock, and records those that --force broke. */
static void note_constraints(wheel_search *s, const dl_artifact *wheel)
{
    planner *p = s->p;
    dl_rules rules = rules_for(s, "constrain", wheel->name, wheel->version);
    DL_EACH (rule, &rules) {
        dl_requirement wanted;
        dl_error unused;
        if (dl_requirement_parse(p->arena, (*rule)->value, &wanted, &unused) != DL_OK) {
            continue;
        }
        const dl_artifact *other = dl_lock_find(p->lock, DL_KIND_WHEEL, wanted.name);
        const char *text =
            dl_format(p->arena, "%s %s needs %s%s%s", wheel->name, wheel->version, (*rule)->value,
                      (*rule)->reason ? ": " : "", (*rule)->reason ? (*rule)->reason : "");
        bool broken = other && !dl_version_satisfies(
                                   other->version, dl_specifier_text(p->arena, &wanted.specifier));
        if (other && (broken || !dl_strs_has(&s->family, wanted.name))) {
            dl_strs_add(p->arena, broken ? &p->lock->forced : &p->lock->notes, text);
        }
    }
}

static bool has_rule(const wheel_search *s, const char *action)
{
    DL_EACH (artifact, &s->p->lock->artifacts) {
        if (rules_for(s, action, artifact->name, artifact->version).len) {
            return true;
        }
    }
    return false;
}

static void note_missing_parts(wheel_search *s, const dl_artifact *wheel, const assessment *found)
{
    planner *p = s->p;
    dl_rules plugins = rules_for(s, "plugin", wheel->name, wheel->version);
    bool has_plugin = false;
    DL_EACH (rule, &plugins) {
        const char *plugin = dl_fields(p->arena, (*rule)->value, " ").items[1];
        has_plugin = has_plugin || dl_lock_find(p->lock, DL_KIND_WHEEL, plugin);
    }
    if (plugins.len && !has_plugin && !p->request.cpu) {
        plan_note(p, "%s has no GPU plugin in this lock, and runs on the CPU only", wheel->name);
    }
    bool has_toolkit = dl_lock_conda(p->lock, "cudatoolkit") ||
                       dl_lock_conda(p->lock, "libcublas") || p->lock->cuda ||
                       (p->request.toolkit && !dl_eq(p->request.toolkit, "none"));
    if (found->needs_libraries && found->cuda && !has_toolkit && !has_rule(s, "cuda")) {
        plan_note(p,
                  "%s %s needs CUDA %s%s%s on the target, and the bundle has none: add --cuda %s, "
                  "or it runs on the CPU only",
                  wheel->name, wheel->version, found->cuda, found->cudnn ? " and cuDNN " : "",
                  dl_or(found->cudnn, ""), found->cuda);
    }
}

static dl_status adopt_wheel(wheel_search *s, const dl_artifact *wheel, dl_error *err)
{
    planner *p = s->p;
    const assessment *found =
        dl_map_get(&s->assessments, wheel_key(p->arena, wheel->source, wheel->path));
    if (!found) {
        return DL_OK;
    }
    bool is_lead = dl_eq(wheel->name, s->lead), is_framework = is_lead || found->needs_libraries;
    if (found->cuda && (is_framework || !p->wheel_cuda)) {
        if (is_lead || !p->lock->cu_tag) {
            p->wheel_cuda = found->cuda;
        }
    }
    if (found->cudnn && (!p->wheel_cudnn || !found->cuda)) {
        p->wheel_cudnn = found->cudnn;
    }
    if (is_lead) {
        p->lock->cu_tag = found->cuda ? dl_cuda_tag(p->arena, found->cuda) : s->tag;
    }
    note_missing_parts(s, wheel, found);
    note_constraints(s, wheel);
    dl_rules notes = rules_for(s, "note", wheel->name, wheel->version);
    DL_EACH (rule, &notes) {
        plan_note(p, "%s %s: %s", wheel->name, wheel->version, (*rule)->reason);
    }
    const pairing *paired = dl_map_get(&s->pairings, pairing_key(s, wheel->source, wheel->path));
    if (paired) {
        DL_TRY(accept_pairing(s, wheel, paired, err));
    }
    return plan_accept(p, dl_format(p->arena, "%s %s", wheel->name, wheel->version), &found->fit,
                       err);
}

dl_status wheels_adopt(wheel_search *s, const dl_resolution *resolution, dl_error *err)
{
    planner *p = s->p;
    DL_EACH (wheel, &resolution->wheels) {
        DL_PUSH(p->arena, &p->lock->artifacts, *wheel);
    }
    DL_EACH (wheel, &resolution->wheels) {
        DL_TRY(adopt_wheel(s, wheel, err));
    }
    if (p->request.cuda && p->lock->cu_tag &&
        !dl_eq(p->lock->cu_tag, dl_cuda_tag(p->arena, p->request.cuda))) {
        plan_note(p, "%s is the %s build beside CUDA %s; it brings its own CUDA libraries", s->lead,
                  p->lock->cu_tag, p->request.cuda);
    }
    DL_EACH (warning, &resolution->warnings) {
        dl_warn(&p->context->events, "%s", *warning);
    }
    DL_EACH (note, &resolution->notes) {
        DL_PUSH(p->arena, &p->lock->notes, *note);
    }
    return DL_OK;
}
