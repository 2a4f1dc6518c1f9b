/* Installs python/ with conda's installer. The installer embeds the folder's path in its files, so
 * it runs in the final folder, and its files are recorded afterwards. */
#include "../rows.h"
#include "dlenv/install/job.h"

#define PYTHON_AREA "python"

typedef struct {
    job *job;
    area *area;
    part *installer; /* or NULL */
} carried_python;

static dl_status open_python(job *owner, void **state, dl_error *err)
{
    (void)err;
    carried_python *self = *state = DL_NEW(owner->arena, carried_python);
    self->job = owner;
    self->area =
        job_add_area(owner, (area){PYTHON_AREA, .disposable = dl_pip_patterns(owner->arena)});
    return DL_OK;
}

static dl_status choose(void *state, dl_error *err)
{
    (void)err;
    carried_python *self = state;
    job *owner = self->job;
    DL_EACH (artifact, &owner->lock->artifacts) {
        if (artifact->kind == DL_KIND_PYTHON && !artifact->carry_only && !self->installer) {
            bool installed = dl_strs_has(&owner->old.record.unpacked, artifact->sha256);
            self->installer = job_add_part(owner, (part){artifact, self->area, PACKED_PROGRAM,
                                                         .growth = 40, .installed = installed});
            DL_PUSH(owner->arena, &owner->record.unpacked, artifact->sha256);
        }
    }
    /* Format 1 listings did not tag the installer's files. */
    DL_EACH (entry, &owner->old_files) {
        if (self->installer && !entry->tag && dl_path_below(PYTHON_AREA, entry->path) &&
            entry->kind != DL_DIRECTORY && self->installer->installed) {
            entry->tag = self->installer->tag;
            DL_PUSH(owner->arena, &self->installer->recorded, entry);
        }
    }
    return DL_OK;
}

/* conda itself changes and removes files in python/, so only a repair reinstalls for damage. */
static dl_status plan(void *state, dl_error *err)
{
    (void)err;
    const carried_python *self = state;
    const job *owner = self->job;
    part *installer = self->installer;
    if (!installer) {
        self->area->changes = job_has_recorded(owner, PYTHON_AREA);
        return DL_OK;
    }
    bool is_damaged = false;
    DL_EACH (entry, &installer->recorded) {
        is_damaged |= dl_entry_is_verified(*entry) && job_state(owner, *entry) != DL_INTACT;
    }
    if (owner->moved || (owner->options->repair && is_damaged) ||
        !dl_is_file(dl_carried_python(owner->arena, owner->dir))) {
        installer->installed = false;
    }
    installer->yielded = true;
    return DL_OK;
}

static dl_status check(void *state, dl_error *err)
{
    (void)err;
    const carried_python *self = state;
    const char *folder = job_shown(self->job, PYTHON_AREA);
    if (!self->installer && self->area->changes) {
        job_add_step(self->job, "remove %s", folder);
    } else if (self->installer && self->installer->is_read) {
        job_add_step(self->job, "run %s into %s", self->installer->artifact->file, folder);
    }
    return DL_OK;
}

static dl_status run_installer(const job *self, const part *installer, dl_error *err)
{
    dl_arena *arena = self->arena;
    const char *to = job_shown(self, PYTHON_AREA);
    const char *file = NULL;
    const char *scratch = NULL;
    dl_command command = {.env = DL_STRS(arena, "PYTHONPATH", "PYTHONHOME", "CONDARC")};
    DL_TRY(job_installer_path(self, installer, &file, err));
    DL_TRY(job_add_scratch(self, &command, &scratch, err));
    if (dl_host_os() == DL_WINDOWS) {
        command.argv = DL_STRS(arena, file, "/S", "/InstallationType=JustMe", "/RegisterPython=0",
                               "/AddToPath=0", "/NoRegistry=1", "/NoShortcuts=1");
        command.raw_tail = dl_format(arena, "/D=%s", to);
    } else {
        command.argv = DL_STRS(arena, "bash", file, "-b", "-p", to);
        /* The installer registers itself in ~/.conda, and reads ~/.condarc. */
        DL_PUSH(arena, &command.env, dl_format(arena, "HOME=%s", scratch));
    }
    DL_TRY(job_run(self, command, (program_notes){.title = installer->artifact->file}, err));
    if (!dl_is_file(dl_carried_python(arena, self->dir))) {
        dl_error_set(err, DL_EFAIL, "%s ended well, but made no %s", installer->artifact->file,
                     dl_carried_python(arena, self->dir));
        return dl_hint(err, "--verbose shows its output");
    }
    return DL_OK;
}

static dl_status prepare(void *state, dl_error *err)
{
    const carried_python *self = state;
    job *owner = self->job;
    part *installer = self->installer;
    if (!installer || !installer->is_read) {
        return DL_OK;
    }
    self->area->stage = job_path(owner, PYTHON_AREA);
    DL_TRY(dl_journal_vacate(owner->journal, self->area->stage, &self->area->before, err));
    DL_TRY(run_installer(owner, installer, err));
    DL_TRY(take_inventory(installer->arena, self->area->stage, &installer->entries, err));
    DL_EACH (made, &installer->entries) {
        made->path = dl_path_join(installer->arena, PYTHON_AREA, made->path);
    }
    return dl_journal_note_made(owner->journal, &installer->entries, err);
}

static dl_status place(void *state, dl_error *err)
{
    const carried_python *self = state;
    const part *installer = self->installer;
    if (!installer || !self->area->changes) {
        return DL_OK;
    }
    if (!installer->is_read) {
        return job_place_recorded(self->job, installer, err);
    }
    DL_EACH (made, &installer->entries) {
        DL_TRY(job_place(self->job, (placement){*made, installer, .in_place = true}, err));
    }
    return DL_OK;
}

const dl_placer dl_python_placer = {open_python, choose, plan, check, prepare, place, NULL};
