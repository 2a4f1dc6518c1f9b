/* The order of an install: plan, check, stage, swap. */
#include "dlenv/platform/staging.h"
#include "engine.h"

static dl_status ask_licenses(const job *self, dl_error *err)
{
    const dl_install_options *options = self->options;
    dl_buf unagreed = {.arena = self->arena};
    DL_EACH (each, &self->parts) {
        const dl_artifact *installer = (*each)->artifact;
        if (!(*each)->is_read || (*each)->packing != PACKED_PROGRAM ||
            dl_strs_has(&self->old.record.unpacked, installer->sha256)) {
            continue;
        }
        /* Once one licence is refused, the rest are listed without asking. */
        if (unagreed.len > 0 || !options->accept_license ||
            !options->accept_license(options->user, installer)) {
            dl_buf_printf(&unagreed, "\n  %s", installer->file);
            if (installer->license) {
                dl_buf_printf(&unagreed, " (%s)", installer->license);
            }
        }
    }
    if (unagreed.len == 0) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE,
                 "running an installer accepts its licence, and you have not "
                 "agreed to that for:%s",
                 unagreed.data);
    return dl_hint(err, "nothing was changed; to agree, add --accept-licenses");
}

static bool changes_an_area(const job *self)
{
    DL_EACH (each, &self->areas) {
        if ((*each)->changes) {
            return true;
        }
    }
    return false;
}

static dl_status plan_and_check(job *self, dl_error *err)
{
    bool scripts_differ = false;
    DL_TRY(job_open(self, err));
    DL_TRY(job_plan(self, err));
    DL_TRY(job_check_same_stack(self, err));
    DL_TRY(job_find_trees(self, err));
    DL_TRY(job_find_sources(self, err));
    job_plan_areas(self);
    DL_TRY(job_check_machine(self, err));
    CALL_KINDS(self, check, err);
    DL_TRY(job_plan_tools(self, err));
    DL_TRY(job_check_room_is_ours(self, err));
    DL_TRY(job_check_space(self, err));
    DL_TRY(job_plan_scripts(self, &scripts_differ, err));
    if (self->engine->unshare && changes_an_area(self)) {
        job_add_step(self, "give the prefix its own copy of each file that it shares");
    }
    if (scripts_differ || changes_an_area(self) || self->report->steps.len > 0) {
        job_add_step(self, "write the activation scripts and the record in %s",
                     job_shown(self, ""));
    }
    if (self->options->dry_run) {
        DL_TRY(job_check_writable(self, err));
    } else {
        DL_TRY(ask_licenses(self, err));
    }
    DL_TRY(job_verify_sources(self, err));
    DL_TRY(job_open_zips(self, err));
    return job_check_space(self, err); /* again, now that the zips' unpacked sizes are known */
}

/* Returns the index after the last kind of the current turn. All kinds share one turn, except that
 * a turn ends after a kind whose changed area `is_foundation`. */
static size_t end_of_turn(const job *self)
{
    DL_EACH (each, &self->areas) {
        if ((*each)->changes && (*each)->is_foundation &&
            (*each)->kind >= self->engine->first_kind) {
            return (*each)->kind + 1;
        }
    }
    return self->engine->kinds.len;
}

static dl_status take_turn(job *self, dl_error *err)
{
    CALL_KINDS(self, prepare, err);
    /* The kinds may have added parts. */
    DL_TRY(job_find_trees(self, err));
    DL_TRY(job_open_zips(self, err));
    DL_TRY(job_unpack(self, err));
    DL_TRY(job_lay_out(self, err));
    return job_install_areas(self, err);
}

static dl_status change(job *self, dl_error *err)
{
    struct engine *engine = self->engine;
    DL_TRY(job_check_links(self, err));
    /* Unpack before any program runs: archives' digests are checked only as they are unpacked. */
    DL_TRY(job_unpack(self, err));
    /* Adopt the prefix's permissions only now: trees in the home follow the user's own umask. */
    dl_create_like(self->arena, job_path(self, DL_PREFIX_META));
    for (; engine->first_kind < engine->kinds.len; engine->first_kind = engine->end_kind) {
        engine->end_kind = end_of_turn(self);
        DL_TRY(take_turn(self, err));
    }
    job_finish_areas(self);
    DL_TRY(job_install_tools(self, err));
    return job_write_scripts(self, err);
}

/* Removes the folders that dlenv made outside the prefix, if they are now empty. */
static void tidy_elsewhere(const job *self, const area *where)
{
    dl_error ignored;
    for (size_t i = self->old_files.len; i-- > 0;) {
        const dl_entry *entry = &self->old_files.items[i];
        const char *below = dl_path_below(where->name, entry->path);
        if (below && entry->kind == DL_DIRECTORY) {
            const char *path = dl_path_join(self->arena, where->elsewhere, below);
            if (dl_stat_link(path).kind == DL_DIRECTORY) {
                dl_remove(path, &ignored);
            }
        }
    }
}

dl_status job_transact(job *self, dl_status (*steps)(job *, dl_error *), dl_error *err)
{
    const char *outside = NULL;
    DL_EACH (each, &self->areas) {
        if ((*each)->changes && (*each)->elsewhere) {
            outside = (*each)->journal_root ? (*each)->journal_root : (*each)->elsewhere;
        }
    }
    dl_status status =
        dl_journal_begin(self->arena, self->context, self->dir, outside, &self->journal, err);
    if (status == DL_OK) {
        status = steps(self, err);
    }
    DL_TRY(dl_journal_end(self->journal, status, err));
    DL_EACH (each, &self->areas) {
        if ((*each)->changes && (*each)->elsewhere && !(*each)->journal_root) {
            tidy_elsewhere(self, *each);
        }
    }
    return DL_OK;
}

dl_status job_claim(const job *self, bool dry_run, dl_error *err)
{
    if (dry_run && dl_journal_pending(self->dir)) {
        dl_error_set(err, DL_EFAIL, "a change to %s is under way, or was cut short", self->dir);
        return dl_hint(err, "`dlenv verify %s` waits for it, or undoes it",
                       dl_quote_sh(self->arena, self->dir));
    }
    if (dry_run) {
        return DL_OK;
    }
    return dl_prefix_claim(self->arena, self->context, self->dir, err);
}

dl_strs copy_strings(dl_arena *arena, const dl_strs *list)
{
    dl_strs copy = {0};
    DL_EACH (text, list) {
        DL_PUSH(arena, &copy, dl_strdup(arena, *text));
    }
    return copy;
}

dl_status dl_install(dl_arena *arena, const dl_context *context, const dl_install_options *options,
                     dl_install_report *report, dl_error *err)
{
    DL_SCRATCH(scratch); /* holds the file locks, which must be released on return */
    dl_install_report found = {0};
    job self = {.arena = scratch,
                .context = context,
                .options = options,
                .lock = options->lock,
                .dir = dl_prefix_path(arena, options->prefix),
                .report = &found};
    DL_TRY(job_check_platform(&self, err));
    DL_TRY(job_claim(&self, options->dry_run, err));
    dl_status status = plan_and_check(&self, err);
    if (status == DL_OK && !options->dry_run && found.steps.len > 0) {
        status = job_transact(&self, change, err);
    }
    DL_TRY(job_await_hashing(&self, err)); /* a digest mismatch explains any other failure */
    DL_TRY(status);
    dl_strs_sort(&found.restored);
    dl_strs_sort(&found.edited);
    *report = (dl_install_report){.prefix = self.dir,
                                  .steps = copy_strings(arena, &found.steps),
                                  .restored = copy_strings(arena, &found.restored),
                                  .edited = copy_strings(arena, &found.edited),
                                  .set_aside = copy_strings(arena, &found.set_aside),
                                  .set_aside_in = dl_strdup(arena, found.set_aside_in),
                                  .pip_commands = copy_strings(arena, &found.pip_commands),
                                  .pip_script = dl_strdup(arena, found.pip_script),
                                  .root_commands = copy_strings(arena, &found.root_commands),
                                  .awaits_driver = found.awaits_driver,
                                  .has_wheels = found.has_wheels,
                                  .no_python = found.no_python};
    return DL_OK;
}

/* Whether every installer of the lock accepts the folder. */
static bool suits_installers(const dl_lock *lock, const char *dir)
{
    DL_EACH (artifact, &lock->artifacts) {
        const dl_kind_row *row = &dl_kinds[artifact->kind];
        if (!artifact->carry_only && row->refused_in_path &&
            strpbrk(dir, row->refused_in_path(artifact, lock->target.os))) {
            return false;
        }
    }
    return true;
}

const char *dl_install_default_prefix(dl_arena *arena, const dl_context *context,
                                      const dl_lock *lock, const dl_bundle *bundle)
{
    const char *name = lock->recipe;
    if (!name) {
        name = bundle ? dl_path_name(bundle->dir) : "";
    }
    char *plain = dl_strdup(arena, name);
    for (char *c = plain; *c; c++) { /* PATH cannot hold its separators */
        if (strchr(" :;", *c) || !suits_installers(lock, (char[]){*c, '\0'})) {
            *c = '-';
        }
    }
    if (dl_file_name_fault(plain)) {
        const char *text = dl_lock_text(arena, lock);
        plain = dl_format(arena, "%s-%.8s", dl_or(lock->cu_tag, "lock"),
                          dl_sha256_of(arena, text, strlen(text)));
    }
    const char *dir = dl_format(arena, "%s/prefixes/%s", context->home, plain);
    /* On Windows the home's path has the user's name, which may contain characters that an
     * installer refuses. Fall back to ProgramData then. */
    const char *shared = NULL;
    if (dl_host_os() == DL_WINDOWS) {
        shared = dl_getenv(arena, "ProgramData");
    }
    if (shared && !suits_installers(lock, dir) && !dl_is_prefix(dir)) {
        const char *user = dl_sha256_of(arena, context->home, strlen(context->home));
        return dl_format(arena, "%s/dlenv-%.8s/%s", dl_path_absolute(arena, shared), user, plain);
    }
    return dir;
}
