/* Chooses the programs that travel in Tools/. */
#include "parts.h"
#include "program.h"

#define LARGEST_PROGRAM (48 * DL_MIB)
#define NOTICES "NOTICES.txt"

typedef struct {
    dl_arena *arena;
    const dl_target *target;
    const char *system; /* "linux-x86_64" */
    dl_buf refused;     /* one line for each rejected file or folder */
} search;

static dl_strs list_folders(const search *where, const dl_context *context)
{
    dl_arena *arena = where->arena;
    const char *tools = dl_path_join(arena, "tools", where->system);
    const char *chosen = dl_getenv(arena, "DLENV_TOOLS");
    if (chosen) {
        return DL_STRS(arena, chosen, dl_path_join(arena, chosen, tools),
                       dl_path_join(arena, chosen, where->system));
    }
    dl_strs folders = {0};
    const char *program = dl_program_path(arena);
    if (program) {
        const char *here = dl_path_parent(arena, program);
        const char *installed = dl_path_join(arena, dl_path_parent(arena, here), "lib/dlenv");
        folders = DL_STRS(arena, here, dl_path_join(arena, here, tools),
                          dl_path_join(arena, installed, where->system));
    }
    DL_PUSH(arena, &folders, dl_path_join(arena, context->home, tools));
    return folders;
}

/* Whether the first line of the folder's notices names this version and the target's system: "dlenv
 * 1.2.3 for linux-x86_64". Another version might fail to read the lock, and only on the target. */
static bool is_labelled(search *where, const char *folder)
{
    DL_SCRATCH(scratch);
    const char *path = dl_path_join(scratch, folder, NOTICES);
    char *text = NULL;
    dl_error absent;
    if (!dl_is_file(path) || dl_read_text(scratch, path, 8 * DL_MIB, &text, &absent) != DL_OK) {
        return false;
    }
    const char *label = dl_strndup(scratch, text, strcspn(text, "\r\n"));
    if (dl_eq(label, dl_format(scratch, "dlenv " DLENV_VERSION " for %s", where->system))) {
        return true;
    }
    if (strstr(label, where->system)) {
        dl_buf_printf(&where->refused, "\n  %s is not of dlenv " DLENV_VERSION ".", folder);
    }
    return false;
}

/* Adds the program if it would start on the target. */
static bool add_program(search *where, const char *folder, const char *name, dl_parts *parts)
{
    DL_SCRATCH(scratch);
    dl_arena *arena = where->arena;
    if (where->target->os == DL_WINDOWS) {
        name = dl_format(arena, "%s.exe", name);
    }
    const char *path = dl_path_join(arena, folder, name);
    char *bytes = NULL;
    size_t size = 0;
    dl_error err;
    if (dl_read_file(scratch, path, LARGEST_PROGRAM, &bytes, &size, &err) != DL_OK) {
        dl_buf_printf(&where->refused, "\n  %s cannot be used (%s).", path, err.message);
        return false;
    }
    const char *fault = dl_program_fault(scratch, bytes, size, where->target);
    if (fault) {
        dl_buf_printf(&where->refused, "\n  %s %s.", path, fault);
        return false;
    }
    DL_PUSH(
        arena, parts,
        (dl_part){.path = dl_path_join(arena, "Tools", name), .from = path, .executable = true});
    return true;
}

static void warn_of_absence(search *where, const dl_events *events, const char *name,
                            const char *loss)
{
    const char *remedy = dl_format(where->arena,
                                   "To carry it, set DLENV_TOOLS to an unpacked archive of dlenv "
                                   "%s, or run `make dist-%s` in dlenv's source folder and set it "
                                   "to build/dist. Then bundle again.",
                                   DLENV_VERSION, where->system);
    dl_strs built = DL_STRS(where->arena, "linux-x86_64", "linux-aarch64", "windows-x86_64");
    if (!dl_strs_has(&built, where->system)) {
        remedy = "None is made for that system: build dlenv on the target, or follow the bundle's "
                 "README.txt, which needs no dlenv.";
    }
    dl_warn(events, "no self-contained %s for %s is at hand, so Tools/ lacks it and %s.%s\n  %s",
            name, where->system, loss, dl_buf_str(&where->refused), remedy);
}

static bool add_folder(search *where, const dl_events *events, const char *folder, dl_parts *parts)
{
    if (!add_program(where, folder, "dlenv", parts)) {
        return false;
    }
    dl_detail(events, "carrying the programs in %s", folder);
    if (!add_program(where, folder, "dlenv-selftest", parts)) {
        warn_of_absence(where, events, "dlenv-selftest", "the install cannot be tested");
    }
    return true;
}

/* Adds the running dlenv. Its folder needs no label, so a lone copy on PATH can be bundled. */
static bool add_self(search *where, const dl_events *events, dl_parts *parts)
{
    dl_arena *arena = where->arena;
    const char *program = dl_program_path(arena);
    bool is_for_this_system =
        where->target->os == dl_host_os() && dl_eq(where->target->arch, dl_host_arch());
    if (!program || !is_for_this_system || dl_getenv(arena, "DLENV_TOOLS")) {
        return false;
    }
    const char *name = dl_path_name(program);
    bool has_own_name = dl_eq(name, "dlenv") || dl_eq_nocase(name, "dlenv.exe");
    return has_own_name && add_folder(where, events, dl_path_parent(arena, program), parts);
}

bool dl_parts_add_tools(dl_arena *arena, const dl_context *context, const dl_target *target,
                        dl_parts *parts)
{
    dl_target known = *target;
    known.arch = dl_or(target->arch, "x86_64");
    search where = {.arena = arena,
                    .target = &known,
                    .system = dl_format(arena, "%s-%s", dl_os_name(known.os), known.arch),
                    .refused = {.arena = arena}};
    dl_strs folders = list_folders(&where, context);
    DL_EACH (folder, &folders) {
        if (is_labelled(&where, *folder) && add_folder(&where, &context->events, *folder, parts)) {
            const char *notices = dl_path_join(arena, *folder, NOTICES);
            DL_PUSH(arena, parts, (dl_part){.path = "Tools/" NOTICES, .from = notices});
            return true;
        }
    }
    if (add_self(&where, &context->events, parts)) {
        return true;
    }
    warn_of_absence(&where, &context->events, "dlenv", "the target needs a dlenv of its own");
    return false;
}
