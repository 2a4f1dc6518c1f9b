/* What a machine has for compiling Python's extensions. */
#include "programs.h"

static bool has_any(dl_arena *arena, const char *variable, const char *programs)
{
    dl_strs names = dl_fields(arena, programs, " ");
    bool found = dl_getenv(arena, variable) != NULL;
    DL_EACH (name, &names) {
        found = found || dl_which(arena, *name);
    }
    return found;
}

/* Also looks for vswhere.exe, through which setuptools finds a compiler that is not on PATH. */
static bool has_visual_studio(dl_arena *arena)
{
    const char *programs = dl_getenv(arena, "ProgramFiles(x86)");
    const char *finder = "Microsoft Visual Studio/Installer/vswhere.exe";
    return dl_which(arena, "cl") || (programs && dl_is_file(dl_path_join(arena, programs, finder)));
}

static const char *headers_of(dl_arena *arena, const char *python)
{
    return dl_format(arena, "python%s-headers", dl_major_minor(arena, python));
}

dl_strs dl_probe_build_tools(dl_arena *arena, const dl_interpreters *pythons)
{
    dl_strs tools = {0};
    bool is_windows = dl_host_os() == DL_WINDOWS;
    if (is_windows ? has_visual_studio(arena) : has_any(arena, "CC", "gcc cc")) {
        DL_PUSH(arena, &tools, "cc");
    }
    if (is_windows ? has_visual_studio(arena) : has_any(arena, "CXX", "g++ c++")) {
        DL_PUSH(arena, &tools, "c++");
    }
    DL_EACH (python, pythons) {
        if (python->has_headers) {
            dl_strs_add(arena, &tools, headers_of(arena, python->version));
        }
    }
    return tools;
}

const char *dl_lacking_build_tools(dl_arena *arena, const dl_strs *tools, dl_os os,
                                   const char *compiler, const char *python)
{
    dl_strs lacking = {0};
    bool is_c = dl_eq(compiler, "cc");
    if (!dl_strs_has(tools, is_c ? "cc" : "c++")) {
        if (os == DL_WINDOWS) {
            DL_PUSH(arena, &lacking, "Microsoft's C++ Build Tools");
        } else {
            DL_PUSH(arena, &lacking, is_c ? "a C compiler (gcc)" : "a C++ compiler (g++)");
        }
    }
    if (python && !dl_strs_has(tools, headers_of(arena, python))) {
        const char *release = dl_major_minor(arena, python);
        DL_PUSH(arena, &lacking,
                dl_format(arena, "the headers of Python %s (python%s-dev)", release, release));
    }
    if (!lacking.len) {
        return NULL;
    }
    return dl_join(arena, &lacking, " and ");
}
