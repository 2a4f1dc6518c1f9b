/* Running other people's programs: installers, and Python. */
#include "engine.h"

dl_status job_run(const job *self, dl_command command, program_notes notes, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *own_log = notes.own_log;
    dl_outcome outcome;
    int64_t logged = own_log ? dl_stat_path(own_log).mtime_ns : 0;
    command.output = DL_OUTPUT_MERGE;
    dl_detail(&self->context->events, "%s", dl_join(scratch, &command.argv, " "));
    DL_TRY(dl_run(scratch, &command, &outcome, err));
    if (outcome.exit_code == 0 || outcome.exit_code == notes.also_success) {
        dl_detail(&self->context->events, "%s", outcome.out);
        return DL_OK;
    }
    const char *text = outcome.out;
    char *more = NULL;
    if (own_log && dl_stat_path(own_log).mtime_ns != logged &&
        dl_read_file(scratch, own_log, 64 * DL_MIB, &more, NULL, err) == DL_OK) {
        text = dl_format(scratch, "%s\n%s", more, text);
    }
    /* The log goes outside the prefix, since a failed first install removes the prefix. */
    const char *log = dl_save_log(scratch, self->context, "dlenv-install-", text);
    dl_error_set(err, DL_EFAIL, "%s failed with exit status %d%s%s", notes.title, outcome.exit_code,
                 *text ? ":" : "", dl_last_lines(scratch, text));
    if (log) {
        return dl_hint(err, "its whole output is in %s", log);
    }
    return DL_EFAIL;
}

dl_status job_add_scratch(const job *self, dl_command *command, const char **scratch, dl_error *err)
{
    static const char *const names[] = {"TMPDIR", "TMP", "TEMP"};
    *scratch = dl_path_native(self->arena, dl_journal_stage(self->journal, self->dir));
    for (size_t i = 0; i < DL_COUNT(names); i++) {
        DL_PUSH(self->arena, &command->env, dl_format(self->arena, "%s=%s", names[i], *scratch));
    }
    return dl_make_dir(*scratch, err);
}

dl_status job_installer_path(const job *self, const part *installer, const char **path,
                             dl_error *err)
{
    const dl_artifact *artifact = installer->artifact;
    dl_step(&self->context->events, "Running %s", artifact->file);
    *path = installer->path;
    if (!dl_eq(dl_path_name(*path), artifact->file)) {
        const char *folder = dl_journal_stage(self->journal, self->dir);
        *path = dl_path_join(self->arena, folder, artifact->file);
        DL_TRY(dl_make_dir(folder, err));
        if (!dl_try_hard_link(installer->path, *path)) {
            DL_TRY(dl_copy_file(installer->path, *path, NULL, NULL, err));
        }
    }
    *path = dl_path_native(self->arena, *path);
    return DL_OK;
}
