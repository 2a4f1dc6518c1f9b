/* Whether a wheel has code for each of the target's GPUs, and the driver runs it. */
#include "stack.h"

/* A binary is ignored if the wheel's largest has more than this many times its GPU code. */
#define SIDE_PART 20
#define LARGE_BINARY (16 * DL_MIB)
#define MOSTLY_OTHER 1000

/* A parsed "sm_90a" or "compute_86". */
typedef struct {
    bool is_ptx;
    unsigned long number;
    char suffix;
} gpu_code;

static gpu_code parse_code(const char *name)
{
    char *end = NULL;
    unsigned long number = strtoul(name + strcspn(name, "0123456789"), &end, 10);
    return (gpu_code){dl_starts(name, "compute_"), number, *end};
}

static bool runs_on(gpu_code code, unsigned long gpu)
{
    /* CUDA 13 calls 11.0 what CUDA 12 called 10.1. */
    if (code.number == gpu || (code.number == 101 && gpu == 110)) {
        return true;
    }
    if (code.suffix == 'a' || code.number > gpu) {
        return false;
    }
    return code.number / 10 == gpu / 10 || (code.is_ptx && code.suffix != 'f');
}

static dl_gpu_code code_for(const binary *file, const char *capability)
{
    const char *minor = strchr(capability, '.');
    unsigned long gpu = strtoul(capability, NULL, 10) * 10 + strtoul(minor + 1, NULL, 10);
    dl_gpu_code best = DL_CODE_NONE;
    DL_EACH (name, &file->gpu_code) {
        gpu_code code = parse_code(*name);
        if (runs_on(code, gpu)) {
            best = DL_MAX(best, code.is_ptx ? DL_CODE_PTX : DL_CODE_NATIVE);
        }
    }
    return best;
}

/* Whether all of a binary's GPU code is architecture-specific, like sm_90a. Such a wheel speeds up
 * some GPUs, and the packages that use it skip it on others. */
static bool is_specialised(const binary *file)
{
    DL_EACH (name, &file->gpu_code) {
        if (!parse_code(*name).suffix) {
            return false;
        }
    }
    return file->gpu_code.len > 0;
}

static dl_fault new_fault(const stack *self, const library *file, const char *kind,
                          const char *problem, const char *remedy)
{
    const char *text =
        dl_format(self->arena, "%s: %s %s", file->package->title, file->shown, problem);
    return (dl_fault){kind, file->package->artifact, file->shown, text, remedy, true, false};
}

static const char *oldest_driver(const stack *self, const char *cuda)
{
    const dl_release *release = cuda ? dl_catalog_release(self->catalog, cuda) : NULL;
    if (!release) {
        return NULL;
    }
    return release->floor[dl_target_driver_os(self->target)];
}

/* The check_ functions return a fault with NULL text if nothing is wrong. */
static dl_fault check_driver(const stack *self, const library *file, const char *cuda)
{
    const char *least = oldest_driver(self, cuda), *driver = self->target->driver;
    /* Compare only the branches: the target may give no more of its driver's version. */
    if (!least || !driver || dl_major(driver) >= dl_major(least)) {
        return (dl_fault){0};
    }
    return new_fault(
        self, file, "driver",
        dl_format(self->arena,
                  "is built for CUDA %s, which needs driver %s or later, and the "
                  "target has %s",
                  cuda, least, driver),
        driver_remedy(self, least, "update the driver, or ask for a build for an older CUDA"));
}

static dl_fault check_ptx(const stack *self, const library *file, const dl_gpu *gpu)
{
    const char *cuda = file->binary->ptx_cuda, *driver = self->target->driver;
    const dl_release *release = cuda ? dl_catalog_release(self->catalog, cuda) : NULL;
    const char *least = NULL;
    if (release) {
        least = release->driver[dl_target_driver_os(self->target)];
    }
    if (!least || !driver || dl_major(driver) >= dl_major(least)) {
        return (dl_fault){0};
    }
    const char *problem =
        dl_format(self->arena, "has only PTX for %s, from CUDA %s, which driver %s cannot compile",
                  dl_gpu_describe(self->arena, gpu), cuda, driver);
    const char *remedy = dl_format(
        self->arena, "update the driver to %s or later, or ask for a build for that GPU", least);
    return new_fault(self, file, "driver", problem, driver_remedy(self, least, remedy));
}

static dl_fault check_gpu(const stack *self, const library *file, const char *cuda,
                          const dl_gpu *gpu)
{
    const binary *contents = file->binary;
    const char *name = dl_gpu_describe(self->arena, gpu);
    const dl_release *release = cuda ? dl_catalog_release(self->catalog, cuda) : NULL;
    dl_gpu_code code = code_for(contents, gpu->capability);
    if (code == DL_CODE_NONE && contents->gpu_code.len > 0 && !contents->has_unknown_gpu_code) {
        return new_fault(self, file, "gpu",
                         dl_format(self->arena, "has no code for %s, only %s", name,
                                   dl_join(self->arena, &contents->gpu_code, ", ")),
                         "ask for a release or a build that supports that GPU");
    }
    if (code == DL_CODE_NONE && release && release->min_capability &&
        dl_compare_dotted(gpu->capability, release->min_capability) < 0) {
        return new_fault(
            self, file, "gpu",
            dl_format(self->arena, "is built for CUDA %s, which does not support %s", cuda, name),
            "ask for a build for an older CUDA");
    }
    if (code == DL_CODE_PTX) {
        return check_ptx(self, file, gpu);
    }
    return (dl_fault){0};
}

static int most_code_first(const void *left, const void *right)
{
    const library *a = *(library *const *)left, *b = *(library *const *)right;
    if (a->binary->gpu_bytes != b->binary->gpu_bytes) {
        if (a->binary->gpu_bytes > b->binary->gpu_bytes) {
            return -1;
        }
        return 1;
    }
    return strcmp(a->path, b->path);
}

/* Whether a large library has very little recognisable GPU code. It may then run on GPUs which that
 * code does not name. */
static bool keeps_kernels_elsewhere(const binary *file)
{
    return file->size > LARGE_BINARY && file->size / MOSTLY_OTHER > file->gpu_bytes;
}

/* Returns the binaries that hold most of the package's GPU code; if it has none, those that link
 * against CUDA's libraries. */
static libraries main_parts(const stack *self, const stack_package *package)
{
    libraries parts = {0}, linked = {0};
    DL_EACH (file, &package->binaries) {
        const binary *contents = (*file)->binary;
        bool has_code = contents->gpu_bytes > 0 || contents->has_unknown_gpu_code;
        if (stack_has_rule(self, package, "optional", (*file)->shown) ||
            is_made_by_nvidia(self, *file) || (has_code && keeps_kernels_elsewhere(contents))) {
            continue;
        }
        if (has_code) {
            DL_PUSH(self->arena, &parts, *file);
        } else if (known_cuda_of(self, contents)) {
            DL_PUSH(self->arena, &linked, *file);
        }
    }
    DL_SORT(&parts, most_code_first);
    while (parts.len > 1 && parts.items[parts.len - 1]->binary->gpu_bytes <
                                parts.items[0]->binary->gpu_bytes / SIDE_PART) {
        parts.len--;
    }
    return parts.len > 0 ? parts : linked;
}

/* One part that runs is enough: the others may be for other machines. `gpu` may be NULL. */
static void judge_parts(const stack *self, const libraries *parts, const dl_gpu *gpu)
{
    dl_fault first = {0};
    DL_EACH (file, parts) {
        const char *cuda = known_cuda_of(self, (*file)->binary);
        dl_fault fault = gpu ? check_gpu(self, *file, cuda, gpu) : (dl_fault){0};
        if (!fault.text) {
            fault = check_driver(self, *file, cuda);
        }
        if (fault.text) {
            if (!first.text) {
                first = fault;
            }
            continue;
        }
        if (gpu && (*file)->binary->has_unknown_gpu_code &&
            code_for((*file)->binary, gpu->capability) == DL_CODE_NONE) {
            stack_say(self, &self->result->unknown, "%s: the GPU code of %s could not be read",
                      (*file)->package->title, (*file)->shown);
        }
        return;
    }
    const stack_package *package = parts->items[0]->package;
    bool is_used = package->is_imported && !is_specialised(parts->items[0]->binary);
    stack_add_fault(self, &first, stack_is_goal(package) || is_used);
}

void judge_gpu_code(const stack *self, const stack_package *package)
{
    if (!self->uses_gpu) {
        return;
    }
    libraries parts = main_parts(self, package);
    if (parts.len == 0) {
        return;
    }
    DL_PUSH(self->arena, &self->result->gpu_wheels, package->artifact->name);
    bool has_judged = false;
    DL_EACH (gpu, &self->target->gpus) {
        if (gpu->capability) {
            judge_parts(self, &parts, gpu);
            has_judged = true;
        } else {
            stack_say(self, &self->result->unknown, "the capability of %s",
                      dl_gpu_describe(self->arena, gpu));
        }
    }
    if (!has_judged) {
        judge_parts(self, &parts, NULL);
    }
    if (self->target->gpus.len == 0) {
        stack_say(self, &self->result->unknown, "the GPU, so no GPU code was checked");
    }
    if (!self->target->driver) {
        stack_say(self, &self->result->unknown, "the driver");
    }
}
