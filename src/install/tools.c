/* tools/: the dlenv that came in the bundle, since the machine may have no other. Its files are
 * changed one by one, because Windows cannot rename a folder from which a program is running. */
#include "engine.h"

/* Windows can rename a running program but not delete it, so a replaced dlenv.exe is moved here
 * until the next change. */
#define RETIRED DL_PREFIX_META "/retired.exe"

static dl_strs tool_names(dl_arena *arena)
{
    if (dl_host_os() == DL_WINDOWS) {
        return DL_STRS(arena, "dlenv.exe", "dlenv-selftest.exe", "NOTICES.txt");
    }
    return DL_STRS(arena, "dlenv", "dlenv-selftest", "NOTICES.txt");
}

/* The digest of the bundle's Tools/NAME, or NULL if the bundle lacks that file. */
static const char *carried_digest(const job *self, const char *name)
{
    const char *path = dl_path_join(self->arena, "Tools", name);
    if (self->options->bundle) {
        DL_EACH (sum, &self->options->bundle->sums) {
            if (dl_eq(sum->path, path)) {
                return sum->sha256;
            }
        }
    }
    return NULL;
}

static const char *find_in_bundles(const job *self, const char *name, const char *sha256)
{
    DL_EACH (dir, &self->record.bundles) {
        const char *path = dl_format(self->arena, "%s/Tools/%s", *dir, name);
        dl_error ignored;
        if (dl_require_digest(path, sha256, &ignored) == DL_OK) {
            return path;
        }
    }
    return NULL;
}

/* Reports a damaged tool that cannot be restored. This is an error only in a repair, since the
 * stack works without the tool. */
static dl_status report_lost(const job *self, const char *path, dl_error *err)
{
    dl_error_set(err, DL_EINTEGRITY, "%s is damaged, and no bundle at hand has that file",
                 job_path(self, path));
    if (self->options->repair) {
        return dl_hint(err, "name the bundle that it came from: `dlenv repair BUNDLE --prefix %s`",
                       dl_quote_sh(self->arena, self->dir));
    }
    dl_warn(&self->context->events, "%s", err->message);
    return DL_OK;
}

/* Plans one file of tools/. If the bundle lacks the file, as an update may, the old one stays. */
static dl_status plan_tool(job *self, const char *name, dl_error *err)
{
    const char *carried = carried_digest(self, name);
    const char *path = dl_path_join(self->arena, DL_PREFIX_TOOLS, name);
    tool next = {.path = path, .old = dl_entries_find(&self->old_files, path), .sha256 = carried};
    if (!next.old && !carried) {
        return DL_OK;
    }
    if (!next.old) {
        DL_TRY(job_require_free(self, path, err));
    }
    if (carried && (!next.old || !dl_eq(next.old->sha256, carried))) {
        next.source = dl_format(self->arena, "%s/Tools/%s", self->options->bundle->dir, name);
    } else if (job_restores(self, next.old)) {
        next.sha256 = next.old->sha256;
        next.source = find_in_bundles(self, name, next.sha256);
        if (next.source) {
            DL_PUSH(self->arena, &self->report->restored, path);
        } else {
            DL_TRY(report_lost(self, path, err));
        }
    } else if (job_state(self, next.old) == DL_CHANGED) {
        DL_PUSH(self->arena, &self->report->edited, path);
    }
    self->engine->change_tools |= next.source != NULL;
    DL_PUSH(self->arena, &self->engine->tools, next);
    return DL_OK;
}

dl_status job_plan_tools(job *self, dl_error *err)
{
    dl_strs names = tool_names(self->arena);
    DL_EACH (name, &names) {
        DL_TRY(plan_tool(self, *name, err));
    }
    if (self->engine->tools.len > 0) {
        self->future.dlenv = dl_carried_dlenv(self->arena, self->dir);
    }
    if (self->engine->change_tools) {
        job_add_step(self, "copy the bundle's dlenv into %s", job_shown(self, DL_PREFIX_TOOLS));
    }
    return DL_OK;
}

static bool is_held_by_windows(const job *self, const char *path)
{
    const char *program = NULL;
    if (dl_host_os() == DL_WINDOWS) {
        program = dl_program_path(self->arena);
    }
    const char *real = program ? dl_path_real(self->arena, path) : NULL;
    return real && dl_eq_nocase(real, dl_path_real(self->arena, program));
}

static dl_status install_tool(job *self, const tool *each, dl_error *err)
{
    const char *path = job_path(self, each->path);
    const char *stage = dl_journal_stage(self->journal, path);
    bool program = dl_host_os() != DL_WINDOWS && !dl_ends(path, ".txt");
    DL_TRY(dl_copy_file(each->source, stage, NULL, NULL, err));
    DL_TRY(dl_require_digest(stage, each->sha256, err));
    DL_TRY(dl_set_mode(stage, true, program, err));
    dl_stat made = dl_stat_path(stage);
    DL_PUSH(self->arena, &self->engine->files,
            (dl_entry){each->path, DL_REGULAR, program, made.size, made.mtime_ns / 1000000000,
                       .sha256 = each->sha256});
    DL_TRY(job_save_if_edited(self, each->path, err));
    if (is_held_by_windows(self, path)) {
        dl_journal_move(self->journal, path, job_path(self, RETIRED));
        dl_journal_move(self->journal, stage, path);
    } else {
        dl_journal_replace(self->journal, stage, path);
    }
    return DL_OK;
}

dl_status job_install_tools(job *self, dl_error *err)
{
    const char *folder = job_path(self, DL_PREFIX_TOOLS);
    dl_error ignored; /* the retired program may still be running */
    dl_remove(job_path(self, RETIRED), &ignored);
    if (self->engine->change_tools && !dl_is_dir(folder)) {
        const char *stage = dl_journal_stage(self->journal, folder);
        DL_TRY(dl_make_dir(stage, err));
        dl_journal_move(self->journal, stage, folder);
    }
    DL_EACH (each, &self->engine->tools) {
        if (each->source) {
            DL_TRY(install_tool(self, each, err));
        } else {
            DL_PUSH(self->arena, &self->engine->files, *each->old);
        }
    }
    return DL_OK;
}

dl_status job_discard_tools(job *self, dl_error *err)
{
    dl_journal_discard(self->journal, job_path(self, RETIRED));
    DL_EACH (entry, &self->old_files) {
        if (!dl_path_below(DL_PREFIX_TOOLS, entry->path)) {
            continue;
        }
        const char *path = job_path(self, entry->path);
        if (is_held_by_windows(self, path)) {
            dl_warn(&self->context->events, "%s is running, so it stays; delete it by hand",
                    dl_path_native(self->arena, path));
        } else {
            DL_TRY(job_save_if_edited(self, entry->path, err));
            dl_journal_discard(self->journal, path);
        }
    }
    return DL_OK;
}
