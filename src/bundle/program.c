#include "program.h"

#include "dlenv/binary.h"

/* The glibc assumed for a target that does not state one: that of RHEL 7. */
#define OLDEST_GLIBC "2.17"

static const char *const parts_of_glibc[] = {"libc.so.6", "libm.so.6", "libdl.so.2",
                                             "libpthread.so.0", NULL};
static const char *const parts_of_windows[] = {
    "advapi32.dll", "bcrypt.dll",  "crypt32.dll", "kernel32.dll", "msvcrt.dll", "ntdll.dll",
    "psapi.dll",    "shell32.dll", "user32.dll",  "version.dll",  "ws2_32.dll", NULL};

static bool is_listed(const char *name, const char *const *list)
{
    while (*list && !dl_eq_nocase(name, *list)) {
        list++;
    }
    return *list != NULL;
}

static const char *glibc_fault(dl_arena *arena, const dl_binary *program, const dl_target *target)
{
    const char *need = "0";
    DL_EACH (name, &program->versions) {
        if (dl_starts(*name, "GLIBC_2") && dl_compare_dotted(*name + strlen("GLIBC_"), need) > 0) {
            need = *name + strlen("GLIBC_");
        }
    }
    if (target->glibc && dl_compare_dotted(need, target->glibc) > 0) {
        return dl_format(arena, "needs glibc %s, and the target has %s", need, target->glibc);
    }
    if (!target->glibc && dl_compare_dotted(need, OLDEST_GLIBC) > 0) {
        return dl_format(arena, "needs glibc %s, and the target may have only " OLDEST_GLIBC, need);
    }
    return NULL;
}

const char *dl_program_fault(dl_arena *arena, const void *bytes, size_t size,
                             const dl_target *target)
{
    dl_binary program = dl_binary_parse(arena, bytes, size, ".");
    bool windows = target->os == DL_WINDOWS;
    if (program.cut_short) {
        return "is cut short or damaged";
    }
    if (windows && program.format != DL_BINARY_PE) {
        return "is not a Windows program";
    }
    if (!windows && program.format != DL_BINARY_ELF) {
        return "is not a 64-bit Linux program";
    }
    if (!dl_eq(program.arch, target->arch)) {
        return dl_format(arena, "is not built for %s", target->arch);
    }
    DL_EACH (library, &program.needed) {
        if (!is_listed(*library, windows ? parts_of_windows : parts_of_glibc)) {
            return dl_format(arena, "needs %s", *library);
        }
    }
    return glibc_fault(arena, &program, target);
}
