/* The activation scripts, the kinds' own scripts and the prefix's record. */
#include "engine.h"

static void add_script(job *self, const char *path, const char *text)
{
    DL_PUSH(self->arena, &self->scripts, (script){path, text, false});
}

dl_prefix job_future(const job *self)
{
    dl_prefix prefix = self->future;
    prefix.dir = self->dir;
    prefix.lock = *self->lock;
    prefix.record = self->record;
    return prefix;
}

static void add_activation(job *self)
{
    dl_prefix prefix = job_future(self);
    dl_environment environment = dl_prefix_environment(self->arena, &prefix, false);
    environment.saved = &prefix;
    if (dl_host_os() == DL_WINDOWS) {
        add_script(self, "activate.bat",
                   dl_environment_script(self->arena, &environment, DL_SHELL_CMD));
        add_script(self, DL_PREFIX_META "/deactivate.bat",
                   dl_deactivate_batch(self->arena, &environment));
        add_script(self, "activate.ps1",
                   dl_environment_script(self->arena, &environment, DL_SHELL_POWERSHELL));
    } else {
        add_script(self, "activate", dl_environment_script(self->arena, &environment, DL_SHELL_SH));
        add_script(self, "activate.fish",
                   dl_environment_script(self->arena, &environment, DL_SHELL_FISH));
    }
}

void job_add_own_scripts(job *self)
{
    add_activation(self);
    add_script(self, DL_PREFIX_LOCK_FILE, dl_lock_text(self->arena, self->lock));
}

static dl_entry entry_of(const job *self, const script *file)
{
    size_t size = strlen(file->text);
    return (dl_entry){file->path, DL_REGULAR, file->executable, size,
                      .sha256 = dl_sha256_of(self->arena, file->text, size)};
}

static bool is_current(const job *self, const script *file)
{
    dl_entry entry = entry_of(self, file);
    dl_entry_state state = DL_MISSING;
    dl_error ignored;
    dl_entry_check(job_path(self, file->path), &entry, true, &state, &ignored);
    return state == DL_INTACT;
}

/* Whether to keep the user's edit of a script that dlenv would write unchanged. People add lines to
 * the activation scripts; files in .dlenv are always rewritten. */
static bool keeps_edit(const job *self, const script *file)
{
    const dl_entry *old = dl_entries_find(&self->old_files, file->path);
    dl_entry entry = entry_of(self, file);
    return old && dl_entry_same(old, &entry) && job_state(self, old) == DL_CHANGED &&
           !self->options->repair && !dl_path_below(DL_PREFIX_META, file->path);
}

static script record_file(const job *self)
{
    return (script){DL_RECORD_FILE, dl_record_text(self->arena, &self->record), false};
}

dl_status job_plan_scripts(job *self, bool *differ, dl_error *err)
{
    size_t count = self->scripts.len;
    job_add_own_scripts(self);
    script record = record_file(self);
    *differ = !is_current(self, &record);
    DL_EACH (file, &self->scripts) {
        const dl_entry *old = dl_entries_find(&self->old_files, file->path);
        if (keeps_edit(self, file)) {
            DL_PUSH(self->arena, &self->report->edited, file->path);
            continue;
        }
        *differ = *differ || !is_current(self, file);
        if (old && job_state(self, old) != DL_INTACT) {
            DL_PUSH(self->arena, &self->report->restored, file->path);
        }
        if (!old && !dl_path_below(DL_PREFIX_META, file->path)) {
            DL_TRY(job_require_free(self, file->path, err));
        }
    }
    self->scripts.len = count; /* added again later, as installers may change them */
    return DL_OK;
}

static dl_status put(job *self, const script *file, dl_error *err)
{
    const char *path = job_path(self, file->path);
    if (is_current(self, file) || keeps_edit(self, file)) {
        return DL_OK;
    }
    const char *stage = dl_journal_stage(self->journal, path);
    DL_TRY(job_save_if_edited(self, file->path, err));
    DL_TRY(dl_write_text(stage, file->text, err));
    DL_TRY(dl_set_mode(stage, true, file->executable, err));
    dl_journal_replace(self->journal, stage, path);
    return DL_OK;
}

dl_status job_discard_scripts(job *self, dl_error *err)
{
    DL_EACH (entry, &self->old_files) {
        bool is_script =
            !job_area_of(self, entry->path) && !dl_path_below(DL_PREFIX_TOOLS, entry->path);
        if (is_script && !dl_entries_find(&self->engine->files, entry->path)) {
            DL_TRY(job_save_if_edited(self, entry->path, err));
            dl_journal_discard(self->journal, job_path(self, entry->path));
        }
    }
    return DL_OK;
}

dl_status job_write_scripts(job *self, dl_error *err)
{
    dl_entries *files = &self->engine->files;
    job_add_own_scripts(self);
    DL_EACH (file, &self->scripts) {
        DL_TRY(put(self, file, err));
        DL_PUSH(self->arena, files, entry_of(self, file));
    }
    dl_entries_sort(files);
    DL_TRY(job_discard_scripts(self, err));
    job_keep_set_aside(self);
    const char *listing = job_path(self, DL_LISTING_FILE);
    const char *stage = dl_journal_stage(self->journal, listing);
    DL_TRY(dl_listing_write(stage, files, err));
    dl_journal_replace(self->journal, stage, listing);
    script record = record_file(self);
    return put(self, &record, err);
}
