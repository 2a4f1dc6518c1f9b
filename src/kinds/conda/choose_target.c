/* The target as conda's virtual packages describe it, and the builds that the catalog rules out. */
#include "choose.h"

const char *target_cuda(const planner *p, bool newest)
{
    const char *driver = p->target->driver, *found = NULL;
    dl_os os = dl_target_driver_os(p->target);
    if (p->request.cpu) {
        return NULL;
    }
    DL_EACH (release, &p->catalog->releases) {
        if (driver) {
            const char *needed = release->driver[os];
            /* A driver may be given by its branch alone. */
            if (needed &&
                (dl_compare_dotted(driver, needed) >= 0 || dl_dotted_starts(needed, driver))) {
                found = release->cuda;
            }
        } else if (newest || dl_major(release->cuda) <= FIT_WIDESPREAD_CUDA) {
            found = release->cuda;
        }
    }
    return dl_major_minor(p->arena, found);
}

/* The target's version of a virtual package, or NULL if it has none. A target records no kernel, so
 * __linux is the kernel of the oldest distribution with its glibc: RHEL 7 or 8. */
static const char *virtual_version(const graph *g, const char *name, const char **string)
{
    const dl_target *target = g->search->p->target;
    const char *glibc = dl_or(target->glibc, FIT_BASELINE_GLIBC);
    *string = "0";
    if (dl_eq(name, "__cuda")) {
        return g->attempt->cuda;
    }
    if (dl_eq(name, "__cuda_arch")) {
        const char *lowest = NULL;
        DL_EACH (gpu, &target->gpus) {
            if (gpu->capability && (!lowest || dl_compare_dotted(gpu->capability, lowest) < 0)) {
                lowest = gpu->capability;
            }
        }
        return g->attempt->cuda ? lowest : NULL;
    }
    if (dl_eq(name, "__archspec")) {
        *string = target->arch;
        return "1";
    }
    if (target->os == DL_WINDOWS) {
        return dl_eq(name, "__win") ? "10" : NULL;
    }
    if (dl_eq(name, "__linux")) {
        if (dl_compare_dotted(glibc, "2.28") < 0) {
            return "3.10";
        }
        return "4.18";
    }
    if (dl_eq(name, "__glibc")) {
        return glibc;
    }
    return dl_eq(name, "__unix") ? "0" : NULL;
}

const char *virtual_fault(const graph *g, const dl_conda_spec *spec, bool is_constraint)
{
    const planner *p = g->search->p;
    const char *string = NULL, *version = virtual_version(g, spec->name, &string);
    bool is_met = version && dl_conda_spec_admits_version(spec, version) &&
                  dl_conda_spec_admits_build(spec, string, 0);
    if (is_met || (is_constraint && !version)) {
        return NULL;
    }
    const char *range = dl_or(spec->version, "");
    if (dl_eq(spec->name, "__cuda") && p->request.cpu) {
        return "needs a GPU, and --cpu is given";
    }
    if (dl_eq(spec->name, "__cuda") && p->target->driver) {
        return dl_format(g->arena, "needs a driver for CUDA %s, and the target's %s is for CUDA %s",
                         range, p->target->driver, dl_or(version, "9 at most"));
    }
    if (dl_eq(spec->name, "__glibc") && version && p->target->glibc) {
        return dl_format(g->arena, "needs glibc %s, and the target has %s", range, version);
    }
    if (dl_eq(spec->name, "__glibc") && version) {
        return dl_format(
            g->arena, "needs glibc %s, and the target's is unknown (give it with --glibc)", range);
    }
    if (dl_eq(spec->name, "__cuda_arch") && !version) {
        return dl_format(g->arena, "needs a GPU of capability %s (name the target's with --gpu)",
                         range);
    }
    if (!version) {
        return dl_format(g->arena, "needs %s, which %s does not have", spec->text,
                         g->search->subdir);
    }
    return dl_format(g->arena, "needs %s, and the target has %s %s", spec->text, version, string);
}

/* Whether the request itself says which build of a framework it wants. */
static bool names_a_build(const conda_search *self, const dl_rule *rule)
{
    DL_SCRATCH(scratch);
    dl_strs names = dl_fields(scratch, dl_or(rule->value, ""), " ");
    DL_PUSH(scratch, &names, rule->project);
    DL_EACH (name, &names) {
        const dl_conda_want *want = dl_request_conda_want(&self->p->request, *name);
        if (want && (want->spec.build || strstr(*name, "cpu"))) {
            return true;
        }
    }
    return false;
}

bool is_judged(const planner *p, const char *name)
{
    DL_EACH (rule, &p->catalog->rules) {
        if (dl_starts(rule->action, "conda-") && dl_glob(rule->project, name)) {
            return true;
        }
    }
    return false;
}

fit judge_build(const conda_search *self, const char *name, const char *version, const char *string)
{
    DL_SCRATCH(scratch);
    const planner *p = self->p;
    fit result = {0};
    bool is_for_gpu = strstr(string, "cuda") || strstr(string, "gpu");
    dl_rules rules = dl_catalog_rules(scratch, p->catalog, "conda-gpu", name, NULL, p->platform);
    if (rules.len > 0 && is_for_gpu == p->request.cpu) {
        if (!names_a_build(self, rules.items[0])) {
            if (is_for_gpu) {
                result.refusal = "is a GPU build, and --cpu is given";
            } else {
                result.refusal = "is a CPU build, which serves only with --cpu";
            }
        } else if (!is_for_gpu) {
            DL_PUSH(p->arena, &result.notes,
                    dl_format(p->arena, "%s is a CPU build, as the request asks", name));
        }
        return result;
    }
    gpu_needs needs = {.self_contained = true};
    if (dl_catalog_rules(scratch, p->catalog, "conda-cuda", name, NULL, p->platform).len > 0) {
        needs.cuda = dl_major_minor(p->arena, version);
    }
    if (dl_catalog_rules(scratch, p->catalog, "conda-cudnn", name, NULL, p->platform).len > 0) {
        needs.cudnn = version;
    }
    if (p->request.cpu || (!needs.cuda && !needs.cudnn)) {
        return result;
    }
    return fit_judge(p->arena, p->catalog, p->target, &needs);
}
