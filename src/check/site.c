/* What a Python environment holds. */
#include "dlenv/check/steps.h"

#include "dlenv/pep.h"

#define TIMEOUT_MS 60000
#define MARK "dlenv-site\n"

/* The script imports only sys, so no file in the current folder can shadow a module. */
static const char describe[] =
    "import sys; sys.stdout.buffer.write('\\n'.join(['dlenv-site', sys.executable, "
    "'%d.%d.%d' % sys.version_info[:3]] + sys.path).encode('utf-8', 'surrogateescape'))";

/* Library folders inside each NVIDIA wheel, and inside torch, which has its own on Windows. */
static const char *const library_folders[] = {"lib", "bin", "bin/x86_64"};

static dl_strs list(dl_arena *arena, const char *dir)
{
    dl_strs names = {0};
    dl_error ignored;
    if (dl_list_dir(arena, dir, &names, &ignored) == DL_OK) {
        return names;
    }
    return (dl_strs){0};
}

/* Adds the package for "torch-2.5.1+cu124.dist-info", or conda's "torch-1.11.0-py3.8.egg-info". */
static void add_package(dl_arena *arena, const char *dir, const char *entry, dl_site *site)
{
    if (!dl_ends(entry, ".dist-info") && !dl_ends(entry, ".egg-info")) {
        return;
    }
    const char *stem = dl_strndup(arena, entry, (size_t)(strrchr(entry, '.') - entry));
    dl_strs fields = dl_split(arena, stem, '-');
    if (fields.len >= 2) {
        DL_PUSH(arena, &site->packages,
                (dl_package){dl_pep_name(arena, fields.items[0]), fields.items[1], dir,
                             dl_path_join(arena, dir, entry)});
    }
}

static void add_library_dirs(dl_arena *arena, const char *package, dl_site *site)
{
    for (size_t i = 0; i < DL_COUNT(library_folders); i++) {
        const char *dir = dl_path_join(arena, package, library_folders[i]);
        dl_strs names = list(arena, dir);
        DL_EACH (name, &names) {
            const char *stem = dl_starts(*name, "lib") ? *name + 3 : *name;
            if ((dl_starts(stem, "cu") || dl_starts(stem, "nv") || dl_starts(stem, "nccl")) &&
                (strstr(stem, ".so") || dl_ends(stem, ".dll"))) {
                dl_strs_add(arena, &site->library_dirs, dir);
            }
        }
    }
}

static void add_folder(dl_arena *arena, const char *dir, dl_site *site)
{
    dl_strs entries = list(arena, dir);
    DL_EACH (entry, &entries) {
        add_package(arena, dir, *entry, site);
    }
    add_library_dirs(arena, dl_path_join(arena, dir, "torch"), site);
    const char *nvidia = dl_path_join(arena, dir, "nvidia");
    entries = list(arena, nvidia);
    DL_EACH (entry, &entries) {
        add_library_dirs(arena, dl_path_join(arena, nvidia, *entry), site);
    }
}

dl_status dl_site_read(dl_arena *arena, const char *python, const dl_strs *env, dl_site *site,
                       dl_error *err)
{
    dl_command command = {.argv = DL_STRS(arena, python, "-B", "-c", describe),
                          .env = *env,
                          .timeout_ms = TIMEOUT_MS};
    dl_outcome outcome = {.out = "", .err = ""};
    *site = (dl_site){0};
    dl_status status = dl_run(arena, &command, &outcome, err);
    DL_TRY(dl_check_interrupt(err));
    const char *answer = status == DL_OK ? strstr(outcome.out, MARK) : NULL;
    dl_strs lines = dl_lines(arena, answer ? answer + strlen(MARK) : "");
    if (lines.len < 2) {
        const char *reason = status == DL_OK ? dl_trim(arena, outcome.err) : err->message;
        dl_error_set(err, DL_EUSAGE, "%s does not run as a Python 3: %s", python,
                     *reason ? reason : "it gave no answer");
        return dl_hint(err, "name an environment's interpreter, such as venv/bin/python");
    }
    site->python = dl_path_absolute(arena, lines.items[0]);
    site->version = lines.items[1];
    for (size_t i = 2; i < lines.len; i++) {
        if (lines.items[i][0]) {
            add_folder(arena, dl_path_absolute(arena, lines.items[i]), site);
        }
    }
    return DL_OK;
}

const dl_package *dl_site_package(const dl_site *site, const char *patterns)
{
    DL_SCRATCH(scratch);
    dl_strs globs = dl_fields(scratch, patterns, " ");
    DL_EACH (glob, &globs) {
        DL_EACH (package, &site->packages) {
            if (dl_glob(*glob, package->name)) {
                return package;
            }
        }
    }
    return NULL;
}
