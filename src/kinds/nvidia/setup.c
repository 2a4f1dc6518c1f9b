/* Runs NVIDIA's installer for Windows, and finds the toolkits that it has installed. */
#include "dlenv/target/probe.h"
#include "place.h"

#define RESTART_NEEDED 3010 /* Windows' ERROR_SUCCESS_REBOOT_REQUIRED */

/* "12.4" for the lock's toolkit, or NULL. */
static const char *release_of(const job *self, const part *setup)
{
    return dl_major_minor(self->arena, setup ? setup->artifact->version : self->lock->cuda);
}

const char *find_windows_toolkit(const job *self, const part *setup)
{
    dl_arena *arena = self->arena;
    const char *release = release_of(self, setup);
    const char *programs = dl_getenv(arena, "ProgramFiles");
    dl_strs places = DL_STRS(arena, self->old.record.toolkit, dl_getenv(arena, "CUDA_PATH"));
    if (release) {
        const char *name = dl_format(arena, "CUDA_PATH_V%s", dl_replace(arena, release, ".", "_"));
        DL_PUSH(arena, &places, dl_getenv(arena, name));
    }
    if (release && programs) { /* the installer's variables reach only processes started later */
        DL_PUSH(arena, &places,
                dl_format(arena, "%s/NVIDIA GPU Computing Toolkit/CUDA/v%s", programs, release));
    }
    DL_EACH (place, &places) {
        const char *path = *place ? dl_path_absolute(arena, *place) : NULL;
        dl_toolkit found = {0};
        /* Skip a toolkit in a prefix: an active one sets CUDA_PATH too, and may be uninstalled at
         * any time. */
        if (!path || !dl_is_dir(dl_path_join(arena, path, "bin")) ||
            dl_is_prefix(dl_path_parent(arena, path))) {
            continue;
        }
        bool known = dl_probe_toolkit(arena, path, &found) && found.version;
        if (!release || (known ? dl_dotted_starts(found.version, release)
                               : dl_ends(path, dl_format(arena, "v%s", release)))) {
            return path;
        }
    }
    return NULL;
}

static void add_packages(dl_arena *arena, const char *release, dl_strs *argv)
{
    dl_strs rows =
        dl_lines(arena, dl_embedded_text("src/kinds/nvidia/assets/windows-packages.tsv"));
    DL_EACH (row, &rows) {
        dl_strs cells = dl_split(arena, *row, '\t');
        if (**row != '#' && cells.len == 3 && dl_compare_dotted(release, cells.items[1]) >= 0 &&
            dl_compare_dotted(release, cells.items[2]) < 0) {
            DL_PUSH(arena, argv, dl_format(arena, "%s_%s", cells.items[0], release));
        }
    }
}

dl_status run_setup(job *self, const part *setup, dl_error *err)
{
    const char *name = setup->artifact->file;
    const char *release = release_of(self, setup);
    const char *file = NULL;
    DL_TRY(job_installer_path(self, setup, &file, err));
    dl_command command = {.argv = DL_STRS(self->arena, file, "-s", "-n")};
    size_t switches = command.argv.len;
    add_packages(self->arena, dl_or(release, "0"), &command.argv);
    if (command.argv.len == switches) { /* given no packages, setup would install its driver too */
        dl_error_set(err, DL_EUSAGE, "dlenv does not know the parts of %s", name);
        return dl_hint(err, "run it by hand, then install again with --cuda-home");
    }
    const char *scratch = NULL;
    DL_TRY(job_add_scratch(self, &command, &scratch, err));
    DL_TRY(job_run(self, command, (program_notes){name, .also_success = RESTART_NEEDED}, err));
    self->record.toolkit = find_windows_toolkit(self, setup);
    if (!self->record.toolkit) {
        dl_error_set(err, DL_EFAIL, "%s ended well, but no CUDA %s toolkit can be found", name,
                     release);
        return dl_hint(err, "set CUDA_PATH to its folder, and install again");
    }
    return DL_OK;
}
