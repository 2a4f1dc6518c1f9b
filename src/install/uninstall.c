/* Removing what the record lists: a change like any other, to a prefix with no parts. */
#include "engine.h"

static dl_status remove_all(job *self, dl_error *err)
{
    DL_TRY(job_install_areas(self, err));
    job_finish_areas(self);
    DL_TRY(job_discard_tools(self, err));
    self->engine->files.len = 0;
    DL_TRY(job_discard_scripts(self, err));
    job_keep_set_aside(self);
    dl_journal_discard(self->journal, job_path(self, DL_LISTING_FILE));
    dl_journal_discard(self->journal, job_path(self, DL_RECORD_FILE));
    return DL_OK;
}

static dl_status plan_removal(job *self, dl_error *err)
{
    DL_TRY(job_open(self, err));
    DL_TRY(job_find_damage(self, err));
    CALL_KINDS(self, plan, err);
    DL_EACH (item, &self->areas) {
        area *each = *item;
        if (each->elsewhere) {
            each->changes = dl_is_dir(each->elsewhere);
        } else if (dl_entries_find(&self->old_files, each->name) ||
                   job_has_recorded(self, each->name)) {
            each->changes = true;
            DL_TRY(job_refuse_link(self, each->name, err));
        } else {
            DL_TRY(job_carry_over(self, &(area){each->name, .before = job_path(self, each->name)},
                                  err)); /* only to list the user's files */
        }
    }
    return DL_OK;
}

/* Reports the set-aside folders of earlier changes as kept: they hold the user's files too. */
static dl_status list_set_aside(job *self, dl_error *err)
{
    dl_strs names = {0};
    DL_TRY(dl_list_dir(self->arena, job_path(self, DL_PREFIX_META), &names, err));
    DL_EACH (name, &names) {
        const char *path = dl_path_join(self->arena, DL_PREFIX_META, *name);
        if (dl_starts(path, DL_SET_ASIDE_STEM)) {
            DL_PUSH(self->arena, &self->engine->kept, path);
        }
    }
    return DL_OK;
}

static dl_status uninstall(dl_arena *arena, const dl_context *context, const char *dir,
                           bool dry_run, dl_uninstall_report *report, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_install_report found = {0};
    job self = {.arena = scratch,
                .context = context,
                .options = &(dl_install_options){.dry_run = dry_run},
                .lock = DL_NEW(scratch, dl_lock),
                .dir = dir,
                .uninstalls = true,
                .report = &found};
    DL_TRY(job_claim(&self, dry_run, err));
    if (!dl_is_prefix(dir)) {
        return DL_OK; /* job_claim has cleaned up after a killed run */
    }
    DL_TRY(plan_removal(&self, err));
    DL_TRY(list_set_aside(&self, err));
    DL_TRY(dry_run ? job_install_areas(&self, err) : job_transact(&self, remove_all, err));
    dl_error ignored; /* a folder with the user's files in it stays */
    if (!dry_run && job_has_recorded(&self, DL_PREFIX_TOOLS)) {
        dl_remove(job_path(&self, DL_PREFIX_TOOLS), &ignored);
    }
    DL_EACH (entry, &self.old_files) {
        report->removed += entry->kind != DL_DIRECTORY;
    }
    dl_strs_sort(&self.engine->kept);
    report->restored = self.returned;
    report->kept = copy_strings(arena, &self.engine->kept);
    report->set_aside = copy_strings(arena, &found.set_aside);
    report->set_aside_in = dl_strdup(arena, found.set_aside_in);
    return DL_OK;
}

dl_status dl_uninstall(dl_arena *arena, const dl_context *context, const char *dir, bool dry_run,
                       dl_uninstall_report *report, dl_error *err)
{
    *report = (dl_uninstall_report){0};
    dir = dl_prefix_path(arena, dir);
    /* A killed run leaves its lock file, and perhaps no record. */
    if (!dl_is_prefix(dir) && !dl_is_file(dl_path_join(arena, dir, DL_CLAIM_FILE))) {
        dl_error_set(err, DL_EUSAGE, "dlenv has installed nothing in %s", dir);
        return dl_hint(err, "`dlenv installed` lists the prefixes");
    }
    DL_TRY(uninstall(arena, context, dir, dry_run, report, err));
    dl_error ignored; /* a folder with the user's files in it stays */
    if (!dry_run) {
        dl_remove(dir, &ignored);
    }
    return DL_OK;
}
