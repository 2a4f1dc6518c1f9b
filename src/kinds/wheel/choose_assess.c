/* What a wheel was built for, from its name, the catalog and its metadata. */
#include "choose.h"

static dl_rules rules_for(const wheel_search *s, const char *action, const dl_index_file *wheel)
{
    return dl_catalog_rules(s->p->arena, s->p->catalog, action, wheel->wheel.name,
                            wheel->wheel.version.text, s->p->platform);
}

const dl_want *want_of(const wheel_search *s, const char *project)
{
    return dl_map_get(&s->wanted, project);
}

const dl_version *pin_of(const wheel_search *s, const char *project)
{
    const dl_want *want = want_of(s, project);
    if (!want) {
        return NULL;
    }
    return dl_specifier_pin(&want->requirement.specifier);
}

bool request_admits(const wheel_search *s, const char *project, const dl_version *version)
{
    const dl_plan_request *request = &s->p->request;
    const dl_wants *lists[] = {&request->requirements, &request->constraints};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (want, lists[i]) {
            const dl_requirement *requirement = &want->requirement;
            if (dl_eq(requirement->name, project) &&
                !dl_specifier_matches(&requirement->specifier, version)) {
                return false;
            }
        }
    }
    return true;
}

const char *wheel_tag(dl_arena *arena, const dl_index_file *wheel)
{
    const char *tag = wheel->wheel.version.local;
    if (!tag && dl_eq(wheel->source, DL_SOURCE_PYTORCH) && strchr(wheel->path, '/')) {
        tag = wheel->path;
    }
    /* Labels such as cpu.cxx11.abi and cu121.with.pypi.cudnn begin with their tag. */
    if (!tag) {
        return NULL;
    }
    return dl_strndup(arena, tag, strcspn(tag, "./"));
}

/* If the lead project has no build for --cuda, an earlier CUDA of that major version is allowed. */
bool cuda_allows(const wheel_search *s, const char *cuda)
{
    const planner *p = s->p;
    if (s->named) {
        const char *named = dl_tag_cuda(p->arena, s->named);
        return !named || dl_eq(dl_major_minor(p->arena, cuda), named);
    }
    if (!p->request.cuda) {
        return true;
    }
    const char *line = dl_major_minor(p->arena, p->request.cuda);
    bool has_build = false;
    DL_EACH (build, &p->catalog->builds) {
        has_build = has_build || (dl_eq(build->project, s->lead) && dl_eq(build->cuda, line));
    }
    int order = dl_compare_dotted(dl_major_minor(p->arena, cuda), line);
    return order == 0 || (!has_build && order < 0 && dl_major(cuda) == dl_major(line));
}

static gpu_needs needs_of(const dl_target *target, const dl_build *build)
{
    gpu_needs needs = {.cuda = build->cuda,
                       .cudnn = build->cudnn,
                       .self_contained = dl_eq(build->libraries, "own")};
    /* The catalog's lists of capabilities apply only to x86_64. */
    if (dl_eq(target->arch, "x86_64")) {
        needs.capabilities = build->capabilities;
    }
    return needs;
}

fit assess_build(const wheel_search *s, const dl_target *target, const dl_build *build)
{
    gpu_needs needs = needs_of(target, build);
    return fit_judge(s->p->arena, s->p->catalog, target, &needs);
}

/* The version of CUDA or cuDNN (by `action`) that a wheel's requirements name, in any extra. */
static const char *required_version(const wheel_search *s, const dl_metadata *metadata,
                                    const char *action)
{
    dl_arena *arena = s->p->arena;
    const char *oldest = NULL;
    DL_EACH (requirement, &metadata->requires) {
        if (!dl_catalog_rules(arena, s->p->catalog, action, requirement->name, NULL, NULL).len) {
            continue;
        }
        const char *suffix = strrchr(requirement->name, '-');
        const char *version = NULL;
        if (dl_eq(action, "cuda") && suffix && dl_glob("-cu??", suffix)) {
            version = dl_format(arena, "%s.0", suffix + 3);
        }
        DL_EACH (clause, &requirement->specifier) {
            if (clause->version.text && (clause->op == DL_OP_EQ || clause->op == DL_OP_GE ||
                                         clause->op == DL_OP_COMPATIBLE)) {
                version = clause->version.text;
            }
        }
        if (version && (!oldest || dl_compare_dotted(version, oldest) < 0)) {
            oldest = version;
        }
    }
    return oldest;
}

/* The project's catalog rows nearest to a version that has no row. */
typedef struct {
    const dl_build *any;
    const dl_build *first_pypi; /* its first PyPI build; set only if the version is older */
    const dl_build *last_alike; /* the newest older build for the same CUDA */
} neighbours;

static neighbours find_neighbours(const wheel_search *s, const dl_index_file *wheel,
                                  const char *cuda)
{
    neighbours near = {0};
    bool met_pypi = false;
    DL_EACH (build, &s->p->catalog->builds) {
        if (!dl_eq(build->project, wheel->wheel.name) ||
            (build->os && !dl_eq(build->os, dl_os_name(s->p->target->os)))) {
            continue;
        }
        bool older = dl_compare_dotted(build->version, wheel->wheel.version.text) <= 0;
        near.any = build;
        if (build->pypi && !met_pypi && !older) {
            near.first_pypi = build;
        }
        if (older && dl_eq(build->cuda, cuda)) {
            near.last_alike = build;
        }
        met_pypi = met_pypi || build->pypi;
    }
    return near;
}

/* Judges a build with unknown capabilities for an old GPU. A dropped architecture never comes back
 * in later builds, and a patch release drops none. */
static void judge_fading_gpu(wheel_search *s, const dl_index_file *wheel, const dl_build *alike,
                             const dl_gpu *gpu, fit *result)
{
    const planner *p = s->p;
    dl_strs capabilities = fit_capabilities(p->arena, p->catalog, gpu);
    if (!capabilities.len) {
        return;
    }
    const dl_architecture *oldest = dl_catalog_architecture(p->catalog, capabilities.items[0]);
    if (!oldest || !oldest->last_cuda) {
        return;
    }
    const char *name = dl_gpu_describe(p->arena, gpu);
    const char *unknown = dl_format(p->arena, "is not known to have code for %s", name);
    if (alike && alike->capabilities &&
        dl_gpu_code_for(alike->capabilities, oldest->capability) == DL_CODE_NONE) {
        result->refusal = dl_format(p->arena, "has no code for %s, which %s had dropped already",
                                    name, alike->version);
        return;
    }
    const dl_version *version = &wheel->wheel.version;
    if (alike && alike->capabilities && dl_eq(p->target->arch, "x86_64") &&
        dl_dotted_starts(version->text, dl_major_minor(p->arena, alike->version))) {
        return;
    }
    if (s->named || p->request.cuda || pin_of(s, s->lead)) {
        result->doubt = unknown;
        return;
    }
    result->refusal = unknown;
    bool newest = !s->unlisted.text || dl_version_compare(version, &s->unlisted) > 0;
    if (newest && !dl_version_is_prerelease(version) && request_admits(s, s->lead, version)) {
        dl_version_parse(p->arena, version->text, &s->unlisted);
    }
}

/* A framework that brings no CUDA must suit the one in the bundle. */
static void judge_against_toolkit(const wheel_search *s, assessment *found)
{
    const planner *p = s->p;
    const char *cuda = p->request.cuda;
    const dl_artifact *cudnn = dl_lock_find(p->lock, DL_KIND_CUDNN, NULL);
    fit *result = &found->fit;
    if (result->refusal) {
        return;
    }
    if (cuda && dl_major(cuda) != dl_major(found->cuda)) {
        result->refusal = dl_format(p->arena, "is built for CUDA %s, not %s", found->cuda, cuda);
    } else if (cudnn && found->cudnn && dl_major(cudnn->version) != dl_major(found->cudnn)) {
        result->refusal =
            dl_format(p->arena, "is built for cuDNN %s, not %s", found->cudnn, cudnn->version);
    } else if (cuda && !result->doubt && dl_compare_dotted(cuda, found->cuda) < 0) {
        result->doubt =
            dl_format(p->arena, "is built for CUDA %s, which is newer than %s", found->cuda, cuda);
    }
}

static void note_guess(const wheel_search *s, const dl_index_file *wheel, const dl_build *build,
                       assessment *found)
{
    dl_arena *arena = s->p->arena;
    const char *listed = build ? build->capabilities : NULL, *note = NULL;
    const char *name = dl_format(arena, "%s %s", wheel->wheel.name, wheel->wheel.version.text);
    bool gpus = s->p->target->gpus.len > 0;
    if (!found->cuda) {
        note = "%s is not in the catalog and names no CUDA, so driver and GPU were not checked";
    } else if (!build) {
        note = "%s is not in the catalog: it was planned from its own name and metadata, and its "
               "GPU architectures were not checked before the rehearsal";
    } else if (gpus && (!listed || !dl_eq(s->p->target->arch, "x86_64"))) {
        note = "the GPU architectures of %s are not known; only those of its CUDA were checked";
    } else if (gpus && strchr(listed, '?')) {
        note = "the GPU architectures of %s are unconfirmed, and taken from a related build";
    } else if (!gpus && listed) {
        DL_PUSH(arena, &found->fit.notes,
                dl_format(arena, "%s has code for capability %s", name,
                          dl_replace(arena, listed, "?", "")));
    }
    if (note) {
        DL_PUSH(arena, &found->fit.notes, dl_format(arena, note, name));
    }
}

static void assess_framework(wheel_search *s, const dl_index_file *wheel,
                             const dl_metadata *metadata, assessment *found)
{
    const planner *p = s->p;
    const char *tag = wheel_tag(p->arena, wheel);
    const char *version = dl_version_public(p->arena, &wheel->wheel.version);
    const dl_build *build =
        dl_catalog_build(p->catalog, wheel->wheel.name,
                         tag ? dl_format(p->arena, "%s+%s", version, tag) : version, p->target->os);
    const char *cuda = build ? build->cuda : dl_tag_cuda(p->arena, tag);
    cuda = cuda || !metadata ? cuda : required_version(s, metadata, "cuda");
    cuda = dl_major_minor(p->arena, cuda);
    neighbours near = find_neighbours(s, wheel, cuda);
    if (!near.any) {
        return;
    }
    cuda = cuda || tag || !near.first_pypi ? cuda : near.first_pypi->cuda;
    dl_build row = {.cuda = cuda, .libraries = near.any->libraries};
    found->cuda = cuda;
    if (build) {
        found->cudnn = build->cudnn;
    } else if (metadata) {
        found->cudnn = required_version(s, metadata, "cudnn");
    }
    found->needs_libraries = !dl_eq(near.any->libraries, "own");
    if (cuda) {
        if (build) {
            row = *build;
        }
        gpu_needs needs = needs_of(p->target, &row);
        found->fit = assess_build(s, p->target, &row);
        DL_EACH (gpu, &p->target->gpus) {
            if (!needs.capabilities && needs.self_contained && !found->fit.refusal) {
                judge_fading_gpu(s, wheel, near.last_alike, gpu, &found->fit);
            }
        }
        if (found->needs_libraries) {
            judge_against_toolkit(s, found);
        }
    }
    note_guess(s, wheel, build, found);
}

/* A framework that the user never named, or named as framework[cpu], need not reach the GPU. */
static void assess_cpu_build(const wheel_search *s, const dl_index_file *wheel, const dl_rule *rule,
                             fit *result)
{
    dl_arena *arena = s->p->arena;
    const dl_want *want = want_of(s, wheel->wheel.name);
    bool for_gpu = dl_eq(wheel->wheel.name, s->lead) ||
                   (want && !dl_strs_has(&want->requirement.extras, "cpu"));
    /* Refuse a CPU wheel that has a GPU variant for a newer glibc: it is tried first only because
     * the target's glibc is unknown. */
    bool has_gpu_twin = rule->value && !s->p->target->glibc;
    const char *jetson = fit_jetson(arena, s->p->catalog, s->p->target);
    if ((for_gpu || has_gpu_twin) && !(want && want->requirement.url)) {
        if (jetson) {
            result->refusal = jetson;
        } else {
            result->refusal = dl_format(arena, "cannot use the GPU: %s", rule->reason);
        }
    } else {
        DL_PUSH(arena, &result->notes,
                dl_format(arena, "%s runs on the CPU only: %s", wheel->wheel.name, rule->reason));
    }
}

/* The rule by which an unlabelled wheel is a CPU build, or NULL. */
static const dl_rule *cpu_rule(const wheel_search *s, const dl_index_file *wheel)
{
    dl_rules rules = rules_for(s, "cpu", wheel);
    DL_EACH (rule, &rules) {
        if (!(*rule)->value || strstr(wheel->wheel.platforms, (*rule)->value)) {
            return *rule;
        }
    }
    return NULL;
}

/* The CUDA that a wheel's label or name states must run on the target, whatever the project. */
static void assess_label(const wheel_search *s, const dl_index_file *wheel, fit *result)
{
    const planner *p = s->p;
    const char *cuda = read_label(s, &wheel->wheel).cuda;
    if (!cuda || result->refusal || dl_strs_has(&s->family, wheel->wheel.name) ||
        fit_jetson(p->arena, p->catalog, p->target)) {
        return;
    }
    gpu_needs needs = {.cuda = cuda, .any_minor = !strchr(cuda, '.')};
    if (needs.any_minor) {
        needs.cuda = dl_format(p->arena, "%s.0", cuda);
    }
    fit stated = fit_judge(p->arena, p->catalog, p->target, &needs);
    /* Check cuBLAS only for a project that the user named: a package may depend on the libraries of
     * several CUDAs, and load the one that fits. */
    if (needs.any_minor && want_of(s, wheel->wheel.name)) {
        fit_cublas(p, dl_format(p->arena, "%s.99", cuda), &stated);
    }
    result->refusal = stated.refusal;
    if (!result->doubt) {
        result->doubt = stated.doubt;
    }
    result->min_driver = plan_newer_driver(result->min_driver, stated.min_driver);
    result->full_driver = plan_newer_driver(result->full_driver, stated.full_driver);
}

assessment assess_wheel(wheel_search *s, const dl_index_file *wheel, const dl_metadata *metadata)
{
    const planner *p = s->p;
    assessment found = {0};
    const char *version = wheel->wheel.version.text, *tag = wheel_tag(p->arena, wheel);
    dl_rules stubs = rules_for(s, "stub", wheel);
    const dl_rule *cpu = cpu_rule(s, wheel);
    if (stubs.len) {
        found.fit.refusal = stubs.items[0]->reason;
    } else if (p->request.cpu || (dl_eq(s->named, "cpu") && dl_eq(wheel->wheel.name, s->lead)) ||
               dl_eq(tag, "cpu")) {
        if (dl_eq(wheel->wheel.name, s->lead) && (dl_eq(tag, "cpu") || (!tag && cpu))) {
            DL_PUSH(p->arena, &found.fit.notes,
                    dl_format(p->arena, "%s %s is the CPU build", s->lead, version));
        }
    } else if (cpu && !tag) {
        assess_cpu_build(s, wheel, cpu, &found.fit);
    } else if (rules_for(s, "cuda", wheel).len) {
        found.cuda = dl_major_minor(p->arena, version);
        found.fit = fit_judge(p->arena, p->catalog, p->target, &(gpu_needs){.cuda = found.cuda});
    } else if (rules_for(s, "cudnn", wheel).len) {
        found.cudnn = version;
        found.fit = fit_judge(p->arena, p->catalog, p->target, &(gpu_needs){.cudnn = version});
    } else if (rules_for(s, "cublas", wheel).len) {
        fit_cublas(p, version, &found.fit);
    } else {
        assess_framework(s, wheel, metadata, &found);
    }
    if (!found.cuda && !p->request.cpu) {
        assess_label(s, wheel, &found.fit);
    }
    fit_glibc_rules(p, wheel->wheel.name, version, &found.fit);
    judge_unknown_facts(s, wheel, metadata, &found.fit);
    return found;
}
