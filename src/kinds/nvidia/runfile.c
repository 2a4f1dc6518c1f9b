/* NVIDIA's installer for Linux. */
#include "dlenv/target/probe.h"
#include "place.h"

static dl_status relocate_link(const char *path, const char *below, const char *stage,
                               dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *target = NULL;
    DL_TRY(dl_read_symlink(scratch, path, &target, err));
    if (!dl_path_below(stage, target)) {
        return DL_OK;
    }
    dl_buf relative = {.arena = scratch};
    for (const char *c = below; *c; c++) {
        dl_buf_puts(&relative, *c == '/' ? "../" : "");
    }
    target = dl_path_below(stage, target);
    dl_buf_puts(&relative, target + strspn(target, "/"));
    DL_TRY(dl_remove(path, err));
    return dl_make_symlink(relative.len ? relative.data : ".", path, err);
}

static dl_status relocate_text(const char *path, const dl_stat *info, const char *stage,
                               const char *final, dl_error *err)
{
    DL_SCRATCH(scratch);
    char *text = NULL;
    size_t size = 0;
    DL_TRY(dl_read_file(scratch, path, DL_LARGE_FILE, &text, &size, err));
    if (strlen(text) != size || !strstr(text, stage)) {
        return DL_OK;
    }
    DL_TRY(dl_write_text(path, dl_replace(scratch, text, stage, final), err));
    return dl_set_mode(path, true, info->executable, err);
}

/* Replaces the staging path with the final one: the installer writes its destination into
 * pkg-config files and scripts, and may make absolute links to it. */
static dl_status relocate(const job *self, const char *stage, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *final = dl_path_join(scratch, self->dir, "cuda");
    dl_tree tree;
    DL_TRY(dl_walk(scratch, stage, &tree, err));
    DL_EACH (each, &tree) {
        DL_SCRATCH(names);
        const char *path = dl_path_join(names, stage, each->path);
        if (each->stat.kind == DL_SYMLINK) {
            DL_TRY(relocate_link(path, each->path, stage, err));
        } else if (each->stat.kind == DL_REGULAR && each->stat.size < DL_LARGE_FILE) {
            DL_TRY(relocate_text(path, &each->stat, stage, final, err));
        }
    }
    return DL_OK;
}

/* Run as root, the installer also points /usr/local/cuda and ld.so.conf.d at its destination, which
 * is a temporary folder. So their state is saved before it runs, and restored after. */
typedef struct {
    const char *link, *target; /* `target` is NULL if the link does not exist */
    const char *loader_dir;
    dl_map loader_files; /* maps a path to its text */
} system_state;

static const char *link_target(dl_arena *arena, const char *path)
{
    const char *target = NULL;
    dl_error ignored;
    if (dl_read_symlink(arena, path, &target, &ignored) != DL_OK) {
        return NULL;
    }
    return target;
}

static dl_strs paths_in(dl_arena *arena, const char *dir)
{
    dl_strs paths = {0};
    dl_error ignored;
    dl_list_dir(arena, dir, &paths, &ignored);
    DL_EACH (path, &paths) {
        *path = dl_path_join(arena, dir, *path);
    }
    return paths;
}

static const char *loader_text(dl_arena *arena, const char *path)
{
    size_t size = 0;
    return dl_probe_read(arena, path, 64 * DL_KIB, &size);
}

static system_state note_system(dl_arena *arena)
{
    system_state state = {.link = dl_system_path(arena, "/usr/local/cuda"),
                          .loader_dir = dl_system_path(arena, "/etc/ld.so.conf.d")};
    state.target = link_target(arena, state.link);
    dl_strs paths = paths_in(arena, state.loader_dir);
    DL_EACH (path, &paths) {
        dl_map_put(arena, &state.loader_files, *path, loader_text(arena, *path));
    }
    return state;
}

static dl_status restore_system(const job *self, const system_state *before, const char *stage,
                                dl_error *err)
{
    dl_arena *arena = self->arena;
    const char *target = link_target(arena, before->link);
    if (target && dl_starts(target, stage)) {
        DL_TRY(dl_remove(before->link, err));
        DL_TRY(before->target ? dl_make_symlink(before->target, before->link, err) : DL_OK);
    }
    bool stale_cache = false;
    dl_strs paths = paths_in(arena, before->loader_dir);
    DL_EACH (path, &paths) {
        if (strstr(loader_text(arena, *path), stage)) {
            const char *text = dl_map_get(&before->loader_files, *path);
            DL_TRY(text ? dl_write_text(*path, text, err) : dl_remove(*path, err));
            stale_cache = true;
        }
    }
    dl_command ldconfig = {.argv = DL_STRS(arena, dl_system_path(arena, "/sbin/ldconfig"))};
    if (!stale_cache) {
        return DL_OK;
    }
    return job_run(self, ldconfig, (program_notes){.title = "ldconfig"}, err);
}

static dl_status run_and_restore(const job *self, const part *runfile, dl_command command,
                                 const char *stage, dl_error *err)
{
    system_state before = note_system(self->arena);
    dl_status status = job_run(
        self, command, (program_notes){runfile->artifact->file, .own_log = RUNFILE_LOG}, err);
    dl_error later;
    if (restore_system(self, &before, stage, &later) != DL_OK) {
        dl_warn(&self->context->events,
                "%s changed the system's toolkit, and that is not wholly undone: %s; check %s and "
                "%s, then run ldconfig",
                runfile->artifact->file, later.message, before.link, before.loader_dir);
    }
    return status;
}

dl_status run_runfile(job *self, part *runfile, dl_error *err)
{
    dl_arena *arena = self->arena;
    const char *stage = dl_path_join(arena, dl_journal_stage(self->journal, self->dir), "cuda");
    const char *file = NULL;
    const char *scratch = NULL;
    /* Unset DISPLAY, or the installer opens a terminal; and SUDO_USER, or it writes to that user's
     * home. */
    dl_command command = {.env = DL_STRS(arena, "LANG=C", "DISPLAY", "SUDO_USER")};
    DL_TRY(job_installer_path(self, runfile, &file, err));
    DL_TRY(job_add_scratch(self, &command, &scratch, err));
    DL_TRY(dl_make_dirs(stage, err));
    command.argv = DL_STRS(arena, "sh", file, "--silent", "--toolkit", "--override",
                           dl_format(arena, "--installpath=%s", stage),
                           dl_format(arena, "--tmpdir=%s", scratch));
    DL_TRY(run_and_restore(self, runfile, command, stage, err));
    DL_TRY(dl_remove_tree(scratch, err));
    DL_TRY(relocate(self, stage, err));
    runfile->tree = stage;
    return take_inventory(runfile->arena, stage, &runfile->entries, err);
}

dl_status rebind_runfile(job *self, const part *runfile, dl_error *err)
{
    const char *before = dl_path_join(self->arena, self->old.record.dir, CUDA_AREA);
    const char *now = job_path(self, CUDA_AREA);
    DL_EACH (item, &runfile->recorded) {
        DL_SCRATCH(scratch);
        const dl_entry *recorded = *item;
        placement *each = job_placement(self, recorded->path);
        bool is_small_file = recorded->kind == DL_REGULAR && recorded->size < DL_LARGE_FILE;
        if (!is_small_file || !each || each->kept != recorded ||
            job_state(self, recorded) != DL_INTACT) {
            continue;
        }
        char *text = NULL;
        size_t size = 0;
        const char *path = dl_path_join(scratch, self->dir, recorded->path);
        DL_TRY(dl_read_file(scratch, path, DL_LARGE_FILE, &text, &size, err));
        if (strlen(text) == size && strstr(text, before)) {
            each->kept = NULL;
            each->bytes = dl_replace(self->arena, text, before, now);
            each->entry.size = strlen(each->bytes);
            each->entry.sha256 = dl_sha256_of(self->arena, each->bytes, strlen(each->bytes));
        }
    }
    return DL_OK;
}
