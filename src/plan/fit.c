/* The compatibility model: what a driver, a GPU and a glibc can run. Its facts are the catalog's.
 */
#include "dlenv/plan/planner.h"

typedef struct {
    dl_arena *arena;
    const dl_catalog *catalog;
    const dl_target *target;
    const gpu_needs *needs;
    const dl_release *release;
    const char *lacking_driver; /* the driver needed for full support, if the target's is older */
    fit result;
} judge;

static void keep_first(const char **slot, const char *text)
{
    if (!*slot) {
        *slot = text;
    }
}

#define REFUSE(j, ...) keep_first(&(j)->result.refusal, dl_format((j)->arena, __VA_ARGS__))
#define DOUBT(j, ...) keep_first(&(j)->result.doubt, dl_format((j)->arena, __VA_ARGS__))
#define NOTE(j, ...) dl_strs_add((j)->arena, &(j)->result.notes, dl_format((j)->arena, __VA_ARGS__))

static void need_driver(judge *j, const char *least, const char *purpose)
{
    const char *driver = j->target->driver;
    if (!j->result.min_driver || dl_compare_dotted(least, j->result.min_driver) > 0) {
        j->result.min_driver = least;
    }
    if (driver && dl_compare_dotted(driver, least) < 0) {
        REFUSE(j, "needs driver %s or later%s, and the target has %s", least, purpose, driver);
    }
}

/* Judges a CUDA that the catalog does not know. It needs at least the minimum driver of the last
 * known release before it. */
static void judge_unknown_cuda(judge *j, const char *line)
{
    dl_os os = dl_target_driver_os(j->target);
    const dl_release *older = NULL;
    DL_EACH (release, &j->catalog->releases) {
        if (dl_compare_dotted(release->cuda, line) < 0 && release->floor[os]) {
            older = release;
        }
    }
    if (older) {
        need_driver(j, older->floor[os], "");
    }
    if (j->target->driver) {
        DOUBT(j, "is built for CUDA %s, whose driver the catalog does not know", line);
    } else {
        NOTE(j, "the catalog does not know which driver CUDA %s needs", line);
    }
}

static void judge_driver(judge *j)
{
    dl_os os = dl_target_driver_os(j->target);
    const char *driver = j->target->driver, *line = dl_major_minor(j->arena, j->needs->cuda);
    if (!j->release || !j->release->floor[os]) {
        judge_unknown_cuda(j, line);
        return;
    }
    need_driver(j, j->release->floor[os], "");
    const dl_release *first = dl_catalog_release(j->catalog, line);
    const char *full = first->driver[os];
    /* If the catalog does not know the full-support driver, assume the target's own. */
    j->result.full_driver = full && dl_dotted_starts(first->cuda, line) ? full : driver;
    if (!driver || j->result.refusal) {
        return;
    }
    if (!full || !dl_dotted_starts(first->cuda, line)) {
        NOTE(j, "the catalog does not know which driver supports CUDA %s in full", line);
    } else if (dl_compare_dotted(driver, full) < 0) {
        j->lacking_driver = full;
        NOTE(j,
             "driver %s runs CUDA %s through minor-version compatibility, without PTX and newer "
             "driver features; full support needs driver %s or later",
             driver, line, full);
    }
}

/* Returns the oldest architecture whose machine code this GPU runs, or NULL. */
static const dl_architecture *family_of(const dl_catalog *catalog, const char *capability)
{
    DL_EACH (architecture, &catalog->architectures) {
        if (dl_major(architecture->capability) == dl_major(capability)) {
            return architecture;
        }
    }
    return NULL;
}

/* A GPU needs the driver branch that shipped with the first CUDA to support it. */
const char *fit_first_driver(dl_arena *arena, const dl_catalog *catalog, dl_os os,
                             const char *capability)
{
    const dl_architecture *own = dl_catalog_architecture(catalog, capability);
    const dl_release *first = NULL;
    if (own && own->first_cuda) {
        first = dl_catalog_release(catalog, own->first_cuda);
    }
    if (!first || !first->driver[os]) {
        return NULL;
    }
    return dl_format(arena, "%" PRIu64, dl_major(first->driver[os]));
}

static void judge_gpu_driver(judge *j, const dl_gpu *gpu, const char *name)
{
    const char *branch =
        fit_first_driver(j->arena, j->catalog, dl_target_driver_os(j->target), gpu->capability);
    if (branch) {
        need_driver(j, branch, dl_format(j->arena, " for %s", name));
    }
}

/* From cuDNN 9 for CUDA 12 on, NVIDIA's libraries include PTX for future GPUs. */
static bool libraries_hold_ptx(const gpu_needs *needs)
{
    return dl_major(needs->cuda) >= 12 && (!needs->cudnn || dl_major(needs->cudnn) >= 9);
}

/* Whether a build without libraries of its own can use later ones that support the GPU. It loads
 * any CUDA and cuDNN of its major versions. `first_cuda` is the first CUDA to support the GPU. */
static bool has_later_libraries(const judge *j, const dl_gpu *gpu, const char *first_cuda)
{
    const gpu_needs *needs = j->needs;
    if (needs->self_contained || dl_major(first_cuda) != dl_major(needs->cuda)) {
        return false;
    }
    const dl_cudnn_line *last = NULL;
    DL_EACH (line, &j->catalog->cudnn_lines) {
        if (needs->cudnn && dl_major(line->since) == dl_major(needs->cudnn)) {
            last = line;
        }
    }
    return !last || !last->max_capability ||
           dl_major(gpu->capability) <= dl_major(last->max_capability);
}

/* Judges a build that has only PTX for the GPU. Its cuBLAS and cuDNN must support the GPU too.
 * `first_cuda` is NULL unless the GPU is known to be newer than the build's CUDA. */
static void judge_ptx(judge *j, const dl_gpu *gpu, const char *name, const char *first_cuda)
{
    if (j->lacking_driver) {
        REFUSE(j, "has only PTX for %s, which needs driver %s or later", name, j->lacking_driver);
    } else if (first_cuda && !has_later_libraries(j, gpu, first_cuda)) {
        REFUSE(j,
               "has only PTX for %s, and its cuBLAS or cuDNN cannot run there: that GPU needs CUDA "
               "%s or later",
               name, first_cuda);
    } else if (first_cuda) {
        DOUBT(j,
              "has no code for %s (CUDA %s or later has), and runs only if the driver can compile "
              "its PTX, which takes minutes",
              name, first_cuda);
    } else if (!family_of(j->catalog, gpu->capability) && !libraries_hold_ptx(j->needs)) {
        REFUSE(j, "has only PTX for %s, and its cuDNN cannot run there", name);
    } else {
        NOTE(j, "%s runs from PTX, which the driver compiles at first use", name);
    }
}

static void judge_code(judge *j, const dl_gpu *gpu, const char *name)
{
    const gpu_needs *needs = j->needs;
    const dl_architecture *family = family_of(j->catalog, gpu->capability);
    bool too_new =
        family && family->first_cuda && dl_compare_dotted(needs->cuda, family->first_cuda) < 0;
    const char *first_cuda = too_new ? family->first_cuda : NULL;
    dl_gpu_code code = DL_CODE_NATIVE;
    if (needs->capabilities) {
        code = dl_gpu_code_for(needs->capabilities, gpu->capability);
    }
    if (code == DL_CODE_NONE) {
        REFUSE(j, "has no code for %s, only for %s%s", name,
               dl_replace(j->arena, needs->capabilities, "?", ""),
               too_new ? dl_format(j->arena, "; that GPU needs CUDA %s or later", first_cuda) : "");
    } else if (!needs->capabilities && too_new && needs->self_contained) {
        REFUSE(j, "has no code for %s, which needs CUDA %s or later", name, first_cuda);
    } else if (code == DL_CODE_PTX || (!needs->capabilities && too_new)) {
        judge_ptx(j, gpu, name, first_cuda);
    } else if (!family) {
        NOTE(j, "the catalog does not know which CUDA %s needs", name);
    }
}

static void judge_cudnn(judge *j, const dl_gpu *gpu, const char *name)
{
    const char *cudnn = j->needs->cudnn;
    const dl_cudnn_line *line = dl_catalog_cudnn_line(j->catalog, cudnn);
    if (line && line->min_capability &&
        dl_compare_dotted(gpu->capability, line->min_capability) < 0) {
        REFUSE(j, "does not support %s: cuDNN from %s on needs capability %s or later", name,
               line->since, line->min_capability);
    }
    /* Skip this for a framework's own cuDNN: the framework's list of capabilities is more exact. */
    if (line && line->max_capability && !j->needs->cuda &&
        dl_major(gpu->capability) > dl_major(line->max_capability)) {
        REFUSE(j, "does not support %s: cuDNN %s goes up to capability %s", name,
               dl_major_minor(j->arena, cudnn), line->max_capability);
    }
}

/* Refuses a GPU too old for this CUDA. It is reported first, since no driver can fix it. */
static void judge_gpu_age(judge *j, const dl_gpu *gpu)
{
    const char *least = j->release ? j->release->min_capability : NULL;
    dl_strs capabilities = fit_capabilities(j->arena, j->catalog, gpu);
    if (least && capabilities.len && dl_compare_dotted(capabilities.items[0], least) < 0) {
        REFUSE(j, "has no code for %s: CUDA %" PRIu64 " needs capability %s or later",
               dl_gpu_describe(j->arena, gpu), dl_major(j->needs->cuda), least);
    }
}

static void judge_gpu(judge *j, const dl_gpu *gpu, const char *name)
{
    const gpu_needs *needs = j->needs;
    if (needs->cuda) {
        if (!needs->any_minor) {
            judge_code(j, gpu, name);
        }
        judge_gpu_driver(j, gpu, name);
    }
    if (needs->cudnn && (needs->self_contained || !needs->cuda)) {
        judge_cudnn(j, gpu, name);
    }
}

dl_strs fit_capabilities(dl_arena *arena, const dl_catalog *catalog, const dl_gpu *gpu)
{
    if (gpu->capability) {
        return DL_STRS(arena, gpu->capability);
    }
    dl_strs oldest = {0};
    DL_EACH (row, &catalog->architectures) {
        if (!gpu->architecture || !dl_architecture_is(row, gpu->architecture)) {
            continue;
        }
        if (!oldest.len || dl_major(oldest.items[oldest.len - 1]) != dl_major(row->capability)) {
            DL_PUSH(arena, &oldest, row->capability);
        }
    }
    return oldest;
}

const char *fit_jetson(dl_arena *arena, const dl_catalog *catalog, const dl_target *target)
{
    DL_EACH (gpu, &target->gpus) {
        const dl_architecture *own = dl_catalog_architecture(catalog, gpu->capability);
        if (dl_catalog_is_jetson(catalog, gpu->capability) && !own->first_cuda) {
            return dl_format(arena, "is not built for a %s, which needs its JetPack's own builds",
                             own->name);
        }
    }
    return NULL;
}

fit fit_judge(dl_arena *arena, const dl_catalog *catalog, const dl_target *target,
              const gpu_needs *needs)
{
    judge j = {.arena = arena, .catalog = catalog, .target = target, .needs = needs};
    j.result.refusal = fit_jetson(arena, catalog, target);
    if (needs->cuda) {
        j.release = dl_catalog_release(catalog, needs->cuda);
        DL_EACH (gpu, &target->gpus) {
            judge_gpu_age(&j, gpu);
        }
        judge_driver(&j);
    }
    DL_EACH (gpu, &target->gpus) {
        dl_strs capabilities = fit_capabilities(arena, catalog, gpu);
        DL_EACH (capability, &capabilities) {
            judge_gpu(&j, &(dl_gpu){.capability = *capability}, dl_gpu_describe(arena, gpu));
        }
    }
    return j.result;
}

void fit_cublas(const planner *p, const char *version, fit *result)
{
    DL_EACH (gpu, &p->target->gpus) {
        dl_strs capabilities = fit_capabilities(p->arena, p->catalog, gpu);
        DL_EACH (capability, &capabilities) {
            const dl_architecture *family = family_of(p->catalog, *capability);
            if (family && family->first_cuda &&
                dl_compare_dotted(version, family->first_cuda) < 0) {
                keep_first(&result->refusal,
                           dl_format(p->arena, "has no code for %s, which needs CUDA %s or later",
                                     dl_gpu_describe(p->arena, gpu), family->first_cuda));
            }
        }
    }
}

void fit_glibc(dl_arena *arena, const dl_target *target, const char *glibc, fit *result)
{
    if (!glibc || target->os != DL_LINUX || result->refusal) {
        return;
    }
    if (target->glibc && dl_compare_dotted(target->glibc, glibc) < 0) {
        result->refusal =
            dl_format(arena, "needs glibc %s, and the target has %s", glibc, target->glibc);
    } else if (!target->glibc && dl_compare_dotted(FIT_BASELINE_GLIBC, glibc) < 0) {
        result->refusal = dl_format(
            arena, "needs glibc %s, and the target's is unknown (give it with --glibc)", glibc);
    }
}

void fit_glibc_rules(const planner *p, const char *name, const char *version, fit *result)
{
    dl_rules rules = dl_catalog_rules(p->arena, p->catalog, "glibc", name, version, p->platform);
    DL_EACH (rule, &rules) {
        fit_glibc(p->arena, p->target, (*rule)->value, result);
    }
}

dl_status fit_require_known_gpus(planner *p, dl_error *err)
{
    if (!p->lock->min_driver) {
        return DL_OK; /* nothing in the lock is built for a GPU */
    }
    DL_EACH (gpu, &p->target->gpus) {
        if (fit_capabilities(p->arena, p->catalog, gpu).len) {
            continue;
        }
        const char *unknown = dl_format(p->arena, "the catalog does not know the target's %s",
                                        dl_gpu_describe(p->arena, gpu));
        if (dl_eq(gpu->name, DL_UNNAMED_GPU) || dl_ends(gpu->name, "...")) {
            unknown = "the name of one of the target's GPUs is cut short";
        }
        if (p->request.force) {
            dl_strs_add(p->arena, &p->lock->forced, unknown);
            continue;
        }
        dl_error_set(err, DL_EUSAGE, "%s, so no build is known to run on it", unknown);
        return dl_hint(err,
                       "name every GPU with --gpu, as in --gpu 8.9; on the target, `nvidia-smi "
                       "--query-gpu=name,compute_cap --format=csv` shows them");
    }
    return DL_OK;
}
