/* Chooses a driver to carry, and the extra packages that NVSwitch needs.
 *
 * The stack is planned for the newest driver that may be carried. Then, among the drivers that
 * fully support that stack, the pinned one is preferred, then a long-term-support one, then a
 * data-centre one. */
#include "../rows.h"
#include "dlenv/plan/planner.h"

#define SOURCE "nvidia-driver"
#define DATA_CENTRE_FOLDER "tesla/"
#define NSCQ "libnvidia_nscq"
#define HGX_GPUS 8

static bool is_wanted(const planner *p)
{
    return p->request.with_driver && !dl_eq(p->request.with_driver, "none");
}

/* The branch or the version that the request names, or NULL. */
static const char *named_version(const planner *p)
{
    if (dl_eq(p->request.with_driver, DL_ANY_DRIVER)) {
        return NULL;
    }
    return p->request.with_driver;
}

/* Infers NVSwitch from the GPUs: a probe cannot see the switches of an HGX B200 or B300, which are
 * not on the PCI bus. */
static bool has_nvlink5_switch(const dl_target *target)
{
    size_t count = 0;
    DL_EACH (gpu, &target->gpus) {
        count += gpu->capability && dl_major(gpu->capability) == 10;
    }
    return count >= HGX_GPUS;
}

static bool needs_fabric(const dl_target *target)
{
    return target->kernel.nvswitch || has_nvlink5_switch(target);
}

static dl_status check_request(const planner *p, dl_error *err)
{
    if (!is_wanted(p)) {
        return DL_OK;
    }
    dl_target parsed = {0};
    if (named_version(p) &&
        dl_target_set(p->arena, &parsed, "driver", named_version(p), err) != DL_OK) {
        return dl_hint(err, "--with-driver takes a branch such as 580, a whole version, or none");
    }
    if (p->request.cpu) {
        return dl_fail(err, DL_EUSAGE, "--with-driver cannot be combined with --cpu");
    }
    if (dl_target_driver_os(p->target) != DL_LINUX) {
        dl_error_set(err, DL_EUSAGE,
                     "--with-driver carries only Linux's drivers, and the target "
                     "takes its driver from Windows");
        return dl_hint(err, "get NVIDIA's installer for the card, carry it with --include FILE, "
                            "and plan for it with --driver VERSION");
    }
    bool are_known = p->target->gpus.len > 0;
    DL_EACH (gpu, &p->target->gpus) {
        are_known &= fit_capabilities(p->arena, p->catalog, gpu).len > 0;
    }
    if (!are_known) {
        dl_error_set(err, DL_EUSAGE, "--with-driver needs to know each of the target's GPUs");
        return dl_hint(err, "give a probe's file as --host, or name them with --gpu");
    }
    return DL_OK;
}

/* Why the driver does not run one of the GPUs, or NULL. */
static const char *gpu_refusal(const planner *p, const char *version)
{
    DL_EACH (gpu, &p->target->gpus) {
        const char *capability = fit_capabilities(p->arena, p->catalog, gpu).items[0];
        const dl_architecture *own = dl_catalog_architecture(p->catalog, capability);
        const char *name = dl_gpu_describe(p->arena, gpu);
        if (dl_catalog_is_jetson(p->catalog, capability)) {
            return dl_format(p->arena, "is not for %s, whose driver is part of JetPack", name);
        }
        if (own && own->last_driver && dl_major(version) > dl_major(own->last_driver)) {
            return dl_format(p->arena, "does not support %s, whose last branch is %s", name,
                             own->last_driver);
        }
        const char *first = fit_first_driver(p->arena, p->catalog, DL_LINUX, capability);
        if (first && dl_major(version) < dl_major(first)) {
            return dl_format(p->arena, "does not support %s, whose first branch is %s", name,
                             first);
        }
    }
    return NULL;
}

static dl_status fabric_rows(const planner *p, const char *version, dl_catalog_file_list *files,
                             dl_error *err)
{
    dl_catalog_file like = {.kind = "fabric", .with = version, .platform = p->platform};
    return dl_catalog_files_like(p->arena, p->catalog, &like, files, err);
}

/* Sets *found to a row for the file, with no digest, if the source has it. */
static dl_status look_for(planner *p, dl_catalog_file file, const dl_catalog_file **found,
                          dl_error *err)
{
    dl_reply reply;
    dl_get get = {.source = file.source, .path = file.path, .head = true};
    if (dl_fetch_get(p->arena, p->fetcher, &get, &reply, err) != DL_OK) {
        return dl_wrap(err, "looking for %s, which the catalog lacks", dl_path_name(file.path));
    }
    if (reply.presence == DL_FOUND) {
        dl_catalog_file *row = DL_NEW(p->arena, dl_catalog_file);
        *row = file;
        row->license = "NVIDIA Driver License Agreement";
        *found = row;
    }
    return DL_OK;
}

static dl_status look_for_driver(planner *p, const char *version, const dl_catalog_file **found,
                                 dl_error *err)
{
    const char *arch = p->target->arch;
    const char *folders[] = {DATA_CENTRE_FOLDER,
                             dl_eq(arch, "x86_64") ? "XFree86/Linux-x86_64/" : "XFree86/aarch64/"};
    for (size_t i = 0; i < DL_COUNT(folders) && !*found; i++) {
        dl_catalog_file file = {.name = DL_DRIVER_NAME, .version = version, .source = SOURCE};
        file.path =
            dl_format(p->arena, "%s%s/NVIDIA-Linux-%s-%s.run", folders[i], version, arch, version);
        DL_TRY(look_for(p, file, found, err));
    }
    return DL_OK;
}

/* The drivers that the request names, or all that are known; oldest first. */
static dl_status list_named(planner *p, dl_catalog_file_list *named, dl_error *err)
{
    const char *wanted = named_version(p);
    dl_catalog_file like = {.kind = "driver", .name = DL_DRIVER_NAME, .platform = p->platform};
    dl_catalog_file_list all;
    dl_strs versions = {0};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog, &like, &all, err));
    *named = (dl_catalog_file_list){0};
    DL_EACH (file, &all) {
        DL_PUSH(p->arena, &versions, file->version);
        if (!wanted || dl_dotted_starts(file->version, wanted)) {
            DL_PUSH(p->arena, named, *file);
        }
    }
    if (named->len > 0) {
        return DL_OK;
    }
    if (!wanted) {
        return dl_fail(err, DL_ENOFIT, "the catalog has no driver for %s", p->platform);
    }
    const dl_catalog_file *unlisted = NULL;
    if (strchr(wanted, '.')) {
        DL_TRY(look_for_driver(p, wanted, &unlisted, err));
    }
    if (!unlisted) {
        dl_error_set(err, DL_EUSAGE, "there is no known driver %s for %s", wanted, p->platform);
        return dl_hint(err, "give a whole version that NVIDIA has published, or one of %s",
                       dl_join(p->arena, &versions, ", "));
    }
    DL_PUSH(p->arena, named, *unlisted);
    return DL_OK;
}

/* The requested drivers that suit the machine. On success there is at least one. */
static dl_status list_candidates(planner *p, dl_catalog_file_list *candidates, dl_error *err)
{
    dl_catalog_file_list named, running = {0}, with_fabric = {0};
    DL_TRY(list_named(p, &named, err));
    DL_EACH (file, &named) {
        dl_catalog_file_list fabric;
        DL_TRY(fabric_rows(p, file->version, &fabric, err));
        if (gpu_refusal(p, file->version)) {
            continue;
        }
        DL_PUSH(p->arena, &running, *file);
        if (fabric.len > 0) {
            DL_PUSH(p->arena, &with_fabric, *file);
        }
    }
    *candidates = needs_fabric(p->target) && with_fabric.len > 0 ? with_fabric : running;
    if (candidates->len > 0) {
        return DL_OK;
    }
    const dl_catalog_file *newest = &named.items[named.len - 1];
    fit result = {.refusal = gpu_refusal(p, newest->version)};
    DL_PUSH(p->arena, candidates, *newest);
    if (plan_accept(p, dl_format(p->arena, "driver %s", newest->version), &result, err) != DL_OK) {
        return dl_hint(err,
                       "give --with-driver a whole version that does; --force locks it anyway");
    }
    return DL_OK;
}

static dl_status check_machine(planner *p, dl_error *err)
{
    const dl_kernel *kernel = &p->target->kernel;
    dl_strs lacking = dl_kernel_lacks(p->arena, kernel);
    fit result = {0};
    if (lacking.len > 0) {
        result.refusal = dl_format(p->arena, "cannot be built on the target, which lacks %s",
                                   dl_join(p->arena, &lacking, ", "));
    }
    if (plan_accept(p, "the driver", &result, err) != DL_OK) {
        return dl_hint(err, "install them there and probe it again, or carry the distribution's "
                            "packages with --include FILE and add --force");
    }
    if (dl_needs_open_modules(p->target) && dl_needs_proprietary_modules(p->target)) {
        dl_error_set(err, DL_ENOFIT,
                     "no driver runs the target: Blackwell needs the open kernel modules, which "
                     "take neither a GPU older than Turing nor a kernel older than 4.15");
        return dl_hint(err, "remove the old GPU or update the kernel, and probe it again");
    }
    if (!kernel->release) {
        plan_note(p, "the kernel is unknown and was not checked: the driver needs its headers, gcc "
                     "and make, and NVSwitch needs Fabric Manager (`dlenv probe` finds these)");
    }
    if (kernel->secure_boot) {
        plan_note(p,
                  "Secure Boot is on: the driver's key must be enrolled at the target's console");
    }
    if (kernel->nouveau) {
        plan_note(p, "nouveau is loaded: turning it off takes one more restart");
    }
    return DL_OK;
}

static dl_status assume_newest(planner *p, dl_error *err)
{
    if (!is_wanted(p)) {
        p->lock->target.kernel = (dl_kernel){0}; /* or every kernel update would change the lock */
        return DL_OK;
    }
    dl_catalog_file_list candidates;
    DL_TRY(list_candidates(p, &candidates, err));
    const char *newest = candidates.items[candidates.len - 1].version, *has = p->target->driver;
    if (!named_version(p) && has && dl_compare_dotted(has, newest) >= 0) {
        plan_note(p, "driver %s is as new as any known one for this machine, so none is carried",
                  has);
        return DL_OK;
    }
    DL_TRY(check_machine(p, err));
    plan_assume_driver(p, newest, "--with-driver");
    return DL_OK;
}

static const dl_catalog_file *choose_steadiest(const planner *p,
                                               const dl_catalog_file_list *candidates)
{
    const dl_artifact *pinned = plan_pinned(p, DL_KIND_DRIVER, DL_DRIVER_NAME);
    const char *needed = plan_newer_driver(p->lock->min_driver, p->full_driver);
    const char *has = p->request.target.driver;
    const dl_catalog_file *best = &candidates->items[candidates->len - 1];
    unsigned best_rank = 0;
    DL_EACH (file, candidates) {
        bool suffices = !needed || dl_compare_dotted(file->version, needed) >= 0;
        bool is_newer = !has || dl_compare_dotted(file->version, has) > 0;
        bool is_pinned = pinned && dl_eq(pinned->path, file->path);
        unsigned rank =
            RANK(is_pinned, dl_eq(file->with, "lts"), dl_starts(file->path, DATA_CENTRE_FOLDER));
        if (suffices && (is_newer || is_pinned) && rank >= best_rank) {
            best = file;
            best_rank = rank;
        }
    }
    return best;
}

/* Finds Fabric Manager and NSCQ in the driver's manifest, or else by NVIDIA's naming convention. */
static dl_status look_for_fabric(planner *p, const char *version, dl_catalog_file_list *files,
                                 dl_error *err)
{
    static const char *const names[] = {DL_FABRIC_MANAGER, NSCQ};
    const char *platform = "linux-sbsa";
    if (dl_eq(p->target->arch, "x86_64")) {
        platform = "linux-x86_64";
    }
    DL_TRY(manifest_look_up(p, "nvidia-driver", version, files, err));
    if (files->len > 0) {
        return DL_OK;
    }
    for (size_t i = 0; i < DL_COUNT(names); i++) {
        const dl_catalog_file *found = NULL;
        dl_catalog_file file = {.name = names[i], .version = version, .source = DL_SOURCE_NVIDIA};
        file.path = dl_format(p->arena, "nvidia-driver/redist/%s/%s/%s-%s-%s-archive.tar.xz",
                              names[i], platform, names[i], platform, version);
        DL_TRY(look_for(p, file, &found, err));
        if (found) {
            DL_PUSH(p->arena, files, *found);
        }
    }
    return DL_OK;
}

static dl_status add_fabric(planner *p, const char *version, dl_error *err)
{
    bool has_nvlink5 = has_nvlink5_switch(p->target);
    dl_catalog_file_list files;
    DL_TRY(fabric_rows(p, version, &files, err));
    if (files.len == 0) {
        DL_TRY(look_for_fabric(p, version, &files, err));
    }
    DL_EACH (file, &files) {
        bool is_part = dl_eq(file->name, DL_FABRIC_MANAGER) || dl_eq(file->name, NSCQ);
        if ((is_part && dl_eq(file->version, version)) ||
            (has_nvlink5 && dl_eq(file->name, "nvlsm"))) {
            plan_add_file(p, DL_KIND_DRIVER, file)->carry_only = true;
        }
    }
    fit result = {0};
    if (!dl_lock_find(p->lock, DL_KIND_DRIVER, DL_FABRIC_MANAGER)) {
        result.refusal = "has no Fabric Manager of its version, which the target's NVSwitch needs";
    } else if (has_nvlink5 && !dl_lock_find(p->lock, DL_KIND_DRIVER, "nvlsm")) {
        result.refusal = "has no known nvlsm, which the switches of an HGX Blackwell need";
    }
    if (plan_accept(p, dl_format(p->arena, "driver %s", version), &result, err) != DL_OK) {
        return dl_hint(err, "give --with-driver no version, or a data-centre driver's");
    }
    if (has_nvlink5) {
        plan_note(p, "Fabric Manager on an HGX Blackwell also needs the distribution's "
                     "infiniband-diags, which is not carried");
    }
    return DL_OK;
}

static dl_status choose(planner *p, dl_error *err)
{
    if (!is_wanted(p) || !p->driver_assumed_by) {
        return DL_OK;
    }
    dl_catalog_file_list candidates;
    DL_TRY(list_candidates(p, &candidates, err));
    const dl_catalog_file *chosen = choose_steadiest(p, &candidates);
    plan_add_file(p, DL_KIND_DRIVER, chosen)->carry_only = true;
    plan_note(
        p,
        "driver %s is carried for root to install, with its %s kernel modules: " DL_DRIVER_STEPS
        " has the commands",
        chosen->version,
        dl_takes_open_modules(p->target, chosen->version) ? "open" : "proprietary");
    if (!needs_fabric(p->target)) {
        return DL_OK;
    }
    return add_fabric(p, chosen->version, err);
}

const dl_chooser dl_driver_chooser = {
    .check = check_request,
    .stages = {[PLAN_TARGET] = assume_newest, [PLAN_FOLLOWING] = choose},
};
