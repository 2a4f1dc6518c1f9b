/* The system-level kinds in a lock: the forward-compatibility libraries, a driver for root to
 * install, and the DLLs that Windows may lack. */
#include "../rows.h"
#include "dlenv/target/compat.h"

#define MOST_BRANCHES 100
#define TURING "7.5"
#define BLACKWELL "10.0"
#define OLDEST_KERNEL_FOR_OPEN "4.15"

bool dl_is_compat(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_COMPAT;
}

const dl_artifact *dl_lock_compat(const dl_lock *lock)
{
    return dl_lock_find(lock, DL_KIND_COMPAT, NULL);
}

const dl_artifact *dl_lock_driver(const dl_lock *lock)
{
    return dl_lock_find(lock, DL_KIND_DRIVER, DL_DRIVER_NAME);
}

bool dl_is_runtime(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_RUNTIME;
}

const dl_artifact *dl_lock_runtime(const dl_lock *lock, const char *name)
{
    return dl_lock_find(lock, DL_KIND_RUNTIME, name);
}

const char *dl_lock_driver_over(const dl_lock *lock, const char *driver)
{
    const dl_artifact *compat = dl_lock_compat(lock), *carried = dl_lock_driver(lock);
    if (compat && dl_compat_serves(compat->version, &compat->accepts, driver)) {
        return compat->version;
    }
    if (carried && (!driver || dl_compare_dotted(driver, carried->version) < 0)) {
        return carried->version;
    }
    return driver;
}

bool dl_is_driver_branch(const char *text)
{
    return strlen(text) == 3 && strspn(text, "0123456789") == 3;
}

dl_status dl_compat_check(const dl_artifact *artifact, dl_error *err)
{
    if (artifact->accepts.len == 0 || artifact->accepts.len > MOST_BRANCHES) {
        return dl_fail(err, DL_EUSAGE, "\"accepts\" must list 1 to %d driver branches",
                       MOST_BRANCHES);
    }
    DL_EACH (branch, &artifact->accepts) {
        if (!dl_is_driver_branch(*branch)) {
            return dl_fail(err, DL_EUSAGE,
                           "\"accepts\" has \"%.40s\", which is not a branch like 535", *branch);
        }
    }
    return DL_OK;
}

void dl_compat_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts)
{
    const dl_artifact *compat = dl_lock_compat(lock);
    if (compat) {
        DL_PUSH(arena, parts, dl_format(arena, "forward compatibility %s", compat->version));
    }
}

const char *dl_compat_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact)
{
    (void)lock;
    return dl_format(arena,
                     "Only while the driver's branch is older than %s, and one of %s:\n"
                     "     Unpack %s,\n"
                     "     and put the folder with libcuda.so.1 first on LD_LIBRARY_PATH.",
                     artifact->version, dl_join(arena, &artifact->accepts, ", "),
                     dl_bundle_path(arena, artifact));
}

void dl_driver_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts)
{
    const dl_artifact *driver = dl_lock_driver(lock);
    if (driver) {
        DL_PUSH(arena, parts, dl_format(arena, "driver %s", driver->version));
    }
    if (dl_lock_find(lock, DL_KIND_DRIVER, DL_FABRIC_MANAGER)) {
        DL_PUSH(arena, parts, "Fabric Manager");
    }
}

const char *dl_runtime_manual_step(dl_arena *arena, const dl_lock *lock,
                                   const dl_artifact *artifact)
{
    (void)arena;
    (void)lock;
    (void)artifact;
    return "Each .conda file in Installers is a zip. Unpack the pkg-*.tar.zst in it, and copy the\n"
           "     DLLs in Library\\bin beside python.exe.";
}

bool dl_needs_open_modules(const dl_target *target)
{
    DL_EACH (gpu, &target->gpus) {
        if (gpu->capability && dl_compare_dotted(gpu->capability, BLACKWELL) >= 0) {
            return true;
        }
    }
    return false;
}

bool dl_needs_proprietary_modules(const dl_target *target)
{
    DL_EACH (gpu, &target->gpus) {
        if (gpu->capability && dl_compare_dotted(gpu->capability, TURING) < 0) {
            return true;
        }
    }
    const char *kernel = target->kernel.release;
    return kernel && dl_compare_dotted(kernel, OLDEST_KERNEL_FOR_OPEN) < 0;
}

bool dl_takes_open_modules(const dl_target *target, const char *driver)
{
    return dl_major(driver) >= DL_FIRST_OPEN_BRANCH && !dl_needs_proprietary_modules(target);
}
