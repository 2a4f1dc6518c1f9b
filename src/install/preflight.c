/* Checks that must pass before anything changes. */
#include "dlenv/catalog.h"
#include "dlenv/pep.h"
#include "dlenv/platform/staging.h"
#include "dlenv/target/probe.h"
#include "engine.h"

#define SMALL_FILES DL_MIB

static dl_status check_fits_path(dl_arena *arena, const char *folder, dl_error *err)
{
    /* glibc splits LD_LIBRARY_PATH at both ':' and ';'. */
    const char *separator = strpbrk(folder, dl_host_os() == DL_WINDOWS ? ";" : ":;");
    const char *shown = dl_printable(arena, folder);
    if (separator || strpbrk(folder, "\t\n") || !dl_eq(folder, shown)) {
        dl_error_set(err, DL_EUSAGE, "%s cannot go on a search path: it has a %s", shown,
                     separator ? dl_format(arena, "`%c`", *separator) : "control code");
        return dl_hint(err, "choose another folder");
    }
    return DL_OK;
}

dl_status job_check_platform(const job *self, dl_error *err)
{
    const dl_target *target = &self->lock->target;
    if (target->os != dl_host_os() || (target->arch && !dl_eq(target->arch, dl_host_arch()))) {
        dl_error_set(err, DL_ENOFIT, "the lock is for %s %s, but this machine is %s %s",
                     dl_os_name(target->os), dl_or(target->arch, ""), dl_os_name(dl_host_os()),
                     dl_host_arch());
        return dl_hint(err, "run `dlenv probe -o host.json` here, and make the bundle again with "
                            "--host host.json");
    }
    const char *cuda_home = self->options->cuda_home;
    const char *toolkit = cuda_home ? dl_path_real(self->arena, cuda_home) : NULL;
    DL_TRY(check_fits_path(self->arena, self->dir, err));
    DL_TRY(toolkit ? check_fits_path(self->arena, toolkit, err) : DL_OK);
    if (dl_exists(self->dir) && !dl_is_dir(self->dir)) {
        dl_error_set(err, DL_EUSAGE, "the prefix %s is a file", self->dir);
        return dl_hint(err, "give --prefix a folder, new or existing");
    }
    const dl_bundle *bundle = self->options->bundle;
    if (bundle && dl_path_is_inside(self->dir, bundle->dir)) {
        dl_error_set(err, DL_EUSAGE, "the prefix %s is inside the bundle", self->dir);
        return dl_hint(err, "choose a --prefix outside it, so that the bundle stays as it came");
    }
    return DL_OK;
}

dl_status job_unless_forced(const job *self, const char *remedy, dl_error *err)
{
    if (self->options->force) {
        dl_warn(&self->context->events, "%s", err->message);
        return DL_OK;
    }
    return dl_hint(err, "%s; --force installs anyway", remedy);
}

static dl_status check_glibc(const job *self, dl_error *err)
{
    const char *planned = self->lock->target.glibc;
    dl_target here = {0};
    dl_probe_system(self->arena, &here);
    if (!here.glibc) {
        return DL_OK;
    }
    DL_EACH (each, &self->parts) {
        const char *file = (*each)->artifact->file;
        dl_wheel_name wheel;
        bool is_wheel = dl_wheel_name_parse(self->arena, file, &wheel);
        const char *needed = is_wheel ? dl_wheel_glibc(self->arena, &wheel) : NULL;
        if (needed && dl_compare_dotted(here.glibc, needed) < 0) {
            dl_error_set(err, DL_ENOFIT, "%s needs glibc %s, but this machine has %s", file, needed,
                         here.glibc);
            return job_unless_forced(self, "make the bundle again with this machine's --glibc",
                                     err);
        }
    }
    if (planned && dl_compare_dotted(here.glibc, planned) < 0) {
        dl_error_set(err, DL_ENOFIT, "the lock was planned for glibc %s, but this machine has %s",
                     planned, here.glibc);
        /* Wheels declare the glibc they need, and passed above. Other artifacts declare none. */
        if (self->record.unpacked.len > 0) {
            return job_unless_forced(self, "make the bundle again with this machine's --glibc",
                                     err);
        }
    }
    return DL_OK;
}

static void check_gpus(const job *self, const dl_driver *driver)
{
    dl_strs planned = {0};
    DL_EACH (gpu, &self->lock->target.gpus) {
        if (gpu->capability) {
            dl_strs_add(self->arena, &planned, gpu->capability);
        }
    }
    DL_EACH (gpu, &driver->gpus) {
        if (planned.len > 0 && gpu->capability && !dl_strs_has(&planned, gpu->capability)) {
            dl_warn(&self->context->events,
                    "the lock was planned for capability %s, but %s has %s; the self-test will "
                    "show whether it runs",
                    dl_join(self->arena, &planned, " and "), dl_or(gpu->name, "a GPU here"),
                    gpu->capability);
        }
    }
}

static dl_status check_driver(const job *self, dl_error *err)
{
    const char *floor = self->lock->min_driver;
    dl_driver driver = {0};
    if (!floor && self->lock->target.gpus.len == 0) {
        return DL_OK;
    }
    dl_probe_driver(self->arena, &driver);
    check_gpus(self, &driver);
    const char *running = dl_lock_driver_over(self->lock, driver.version);
    const dl_artifact *compat = dl_lock_compat(self->lock);
    if (floor && !running) {
        dl_warn(&self->context->events,
                "no NVIDIA driver answers here; this stack needs version %s or newer", floor);
    }
    bool suffices = !floor || !running || dl_compare_dotted(running, floor) >= 0;
    if (suffices && compat && running && dl_major(running) < dl_major(compat->version)) {
        dl_warn(&self->context->events,
                "forward compatibility does not accept driver %s, so it stays off, and code that "
                "needs it will fail",
                running);
    }
    if (suffices) {
        return DL_OK;
    }
    dl_error_set(err, DL_ENOFIT, "this stack needs driver %s or newer, but this machine has %s",
                 floor, running);
    if (compat) {
        dl_error_prefix(err, "forward compatibility accepts only the branches %s",
                        dl_join(self->arena, &compat->accepts, ", "));
    }
    if (dl_host_os() == DL_WINDOWS || self->lock->target.wsl) {
        return job_unless_forced(self, "update the driver, or make the bundle again with --driver",
                                 err);
    }
    return job_unless_forced(
        self, "update the driver, or make the bundle again with --driver; " DL_OFFER_DRIVER, err);
}

static dl_status check_installers_path(const job *self, dl_error *err)
{
    DL_EACH (each, &self->parts) {
        const dl_artifact *artifact = (*each)->artifact;
        const dl_kind_row *row = &dl_kinds[artifact->kind];
        if (!(*each)->is_read || !row->refused_in_path) {
            continue;
        }
        const char *refused = strpbrk(self->dir, row->refused_in_path(artifact, dl_host_os()));
        if (refused) {
            dl_error_set(err, DL_EUSAGE, "%s cannot install into %s, whose path has a %s",
                         artifact->file, job_shown(self, ""),
                         *refused == ' ' ? "space" : dl_format(self->arena, "`%c`", *refused));
            return dl_hint(err, "choose a --prefix without one");
        }
    }
    return DL_OK;
}

dl_status job_check_machine(const job *self, dl_error *err)
{
    if (!self->options->repair) {
        DL_TRY(check_glibc(self, err));
        DL_TRY(check_driver(self, err));
    }
    return check_installers_path(self, err);
}

/* A part's unpacked size. Until the part is open, this is a low estimate. */
static uint64_t unpacked_size(const part *each)
{
    uint64_t bytes = 0;
    DL_EACH (entry, &each->entries) {
        bytes += entry->size;
    }
    if (each->tree || each->zip) {
        return bytes;
    }
    return each->size / 10 * each->growth;
}

/* The size of the files that must be restored for an installed part. */
static uint64_t restored_size(const job *self, const part *each)
{
    uint64_t bytes = 0;
    DL_EACH (entry, &each->recorded) {
        bytes += job_restores(self, *entry) ? (*entry)->size : 0;
    }
    return bytes;
}

dl_status job_check_space(const job *self, dl_error *err)
{
    uint64_t in_prefix = 0;
    DL_EACH (item, &self->parts) {
        const part *each = *item;
        if (!each->is_read) {
            continue;
        }
        uint64_t placed = each->installed ? restored_size(self, each) : unpacked_size(each);
        const char *elsewhere = each->area ? each->area->elsewhere : NULL;
        bool keeps_tree = job_keeps_tree(self, each);
        bool makes_tree = !each->tree && (keeps_tree || part_is_unpacked_whole(each));
        bool links = keeps_tree ? self->record.link : makes_tree;
        in_prefix += makes_tree ? unpacked_size(each) : 0;
        if (elsewhere) {
            DL_TRY(dl_require_space(elsewhere, placed, each->artifact->file, err));
        } else if (!links) {
            in_prefix += placed;
        }
    }
    if (in_prefix == 0) {
        return DL_OK;
    }
    return dl_require_space(self->dir, in_prefix + SMALL_FILES, "the install", err);
}

static dl_status check_may_write(const job *self, const char *path, dl_error *err)
{
    const char *folder = dl_existing_parent(self->arena, path);
    if (dl_denies_writing(folder)) {
        dl_error_set(err, DL_EFAIL, "this user cannot write to %s", folder);
        return dl_hint(err, "choose another folder, or run as a user who can");
    }
    return DL_OK;
}

dl_status job_check_writable(const job *self, dl_error *err)
{
    if (self->report->steps.len > 0) {
        DL_TRY(check_may_write(self, self->dir, err));
    }
    DL_EACH (each, &self->areas) {
        if ((*each)->changes && (*each)->elsewhere) {
            DL_TRY(check_may_write(self, (*each)->elsewhere, err));
        }
    }
    return DL_OK;
}

dl_status job_check_links(const job *self, dl_error *err)
{
    DL_EACH (item, &self->areas) {
        const area *each = *item;
        if (!each->changes || each->has_no_links || dl_path_below(DL_PREFIX_META, each->name) ||
            dl_host_os() != DL_LINUX) {
            continue;
        }
        const char *root = dl_or(each->elsewhere, self->dir);
        const char *trial =
            dl_journal_stage(self->journal, dl_path_join(self->arena, root, "link"));
        if (dl_make_symlink(".", trial, err) != DL_OK) {
            dl_error_prefix(err, "%s needs a file system with symbolic links", root);
            return dl_hint(err, "install on a disk that is not FAT, exFAT or a Windows share");
        }
    }
    return DL_OK;
}
