/* The commands that make venv/ with pip instead, and the wheels that they read. */
#include "place.h"

#define REQUIREMENTS_FILE DL_PREFIX_META "/requirements.txt"

typedef DL_VEC(dl_strs) commands;

static const char *kept_path(const job *self, const part *wheel)
{
    return dl_path_join(self->arena, KEPT_WHEELS, wheel->artifact->file);
}

static bool is_found_in_prefix(const job *self, const part *wheel)
{
    return wheel->spare && dl_eq(wheel->path, job_path(self, wheel->spare));
}

/* If pip does not need the wheel now, it is kept only as a symlink to the store, except on
 * Windows. */
static bool is_kept_as_link(const part *wheel)
{
    return dl_host_os() != DL_WINDOWS && !wheel->needs_file;
}

/* Whether the prefix keeps the wheel under its own name. pip needs that name, which a file in the
 * store does not have. */
static bool is_kept(const job *self, const part *wheel)
{
    return wheel->path && !wheel->in_bundle &&
           (is_found_in_prefix(self, wheel) || is_kept_as_link(wheel) || wheel->needs_file ||
            wheel->is_read);
}

/* Whether the prefix already keeps the wheel, intact and in the needed form (file or link). */
static bool stays_kept(const job *self, const part *wheel)
{
    if (!is_found_in_prefix(self, wheel)) {
        return false;
    }
    const dl_entry *recorded = dl_entries_find(&self->old_files, wheel->spare);
    return job_state(self, recorded) == DL_INTACT &&
           (recorded->kind == DL_REGULAR || is_kept_as_link(wheel));
}

void plan_kept_wheels(const venv *self)
{
    const job *owner = self->job;
    size_t staying = 0;
    size_t recorded = 0;
    DL_EACH (wheel, &self->wheels) {
        staying += stays_kept(owner, *wheel);
        self->kept->changes |= is_kept(owner, *wheel) && !stays_kept(owner, *wheel);
    }
    DL_EACH (entry, &owner->old_files) {
        recorded += dl_path_below(KEPT_WHEELS, entry->path) != NULL;
    }
    self->kept->changes |= staying != recorded;
}

dl_status place_kept_wheels(const venv *self, dl_error *err)
{
    job *owner = self->job;
    DL_EACH (item, &self->wheels) {
        const part *wheel = *item;
        placement next = {.entry = {.path = kept_path(owner, wheel)}};
        if (!is_kept(owner, wheel)) {
            continue;
        }
        if (stays_kept(owner, wheel)) {
            next.kept = dl_entries_find(&owner->old_files, wheel->spare);
            next.entry = *next.kept;
        } else if (is_kept_as_link(wheel) && !is_found_in_prefix(owner, wheel)) {
            next.entry.kind = DL_SYMLINK;
            next.entry.target = wheel->path;
        } else {
            next.file = dl_path_real(owner->arena, wheel->path);
            next.shareable = true;
            next.entry.kind = DL_REGULAR;
            next.entry.size = wheel->size;
            next.entry.mtime = dl_stat_path(wheel->path).mtime_ns / 1000000000;
            next.entry.sha256 = wheel->artifact->sha256;
        }
        DL_TRY(job_place(owner, next, err));
    }
    return DL_OK;
}

const char *wheel_for_pip(const venv *self, const part *wheel)
{
    if (wheel->in_bundle) {
        return wheel->path;
    }
    return job_path(self->job, kept_path(self->job, wheel));
}

/* The folders for pip's --find-links. */
static dl_strs wheel_folders(const venv *self)
{
    const job *owner = self->job;
    dl_strs folders = {0};
    DL_EACH (wheel, &self->wheels) {
        if ((*wheel)->in_bundle || is_kept(owner, *wheel)) {
            dl_strs_add(owner->arena, &folders,
                        dl_path_parent(owner->arena, wheel_for_pip(self, *wheel)));
        } else if (owner->record.bundles.len > 0 && folders.len == 0) {
            /* Keep the latest bundle's path: its USB stick may be mounted again. */
            const char *name = dl_bundle_path(owner->arena, (*wheel)->artifact);
            const char *away = dl_path_join(owner->arena, owner->record.bundles.items[0], name);
            dl_strs_add(owner->arena, &folders, dl_path_parent(owner->arena, away));
        }
    }
    return folders;
}

/* Whether another folder has a file of this name: pip would take the first, whichever is locked. */
static bool has_namesake(const dl_strs *folders, const char *path)
{
    DL_SCRATCH(scratch);
    DL_EACH (folder, folders) {
        const char *other = dl_path_join(scratch, *folder, dl_path_name(path));
        if (!dl_eq(other, path) && dl_is_file(other)) {
            return true;
        }
    }
    return false;
}

static const char *requirements(const venv *self, const dl_strs *folders)
{
    dl_arena *arena = self->job->arena;
    dl_lock chosen = {0};
    dl_map direct = {0};
    DL_EACH (item, &self->wheels) {
        const part *wheel = *item;
        DL_PUSH(arena, &chosen.artifacts, *wheel->artifact);
        if (!wheel->path) {
            continue;
        }
        const char *path = wheel_for_pip(self, wheel);
        if (has_namesake(folders, path) ||
            dl_wheel_misstates_version(wheel->artifact, wheel->path)) {
            dl_map_put(arena, &direct, wheel->artifact->name, dl_url_from_path(arena, path));
        }
    }
    return dl_lock_requirements(arena, &chosen, &direct);
}

/* pip skips a wheel whose version is already installed, even if its bytes differ. */
static bool replaces_same_version(const venv *self)
{
    DL_EACH (wheel, &self->wheels) {
        const dl_artifact *next = (*wheel)->artifact;
        const dl_artifact *old = dl_lock_wheel(&self->job->old.lock, next->name);
        if (old && dl_eq(old->version, next->version) && !dl_eq(old->sha256, next->sha256)) {
            return (*wheel)->area->frozen;
        }
    }
    return false;
}

static void extend(dl_arena *arena, dl_strs *argv, dl_strs more)
{
    DL_EACH (word, &more) {
        DL_PUSH(arena, argv, *word);
    }
}

static dl_strs base_python(const venv *self)
{
    dl_arena *arena = self->job->arena;
    const char *wanted = wanted_python(self) ? wanted_python(self) : "3";
    if (self->python.path) {
        return DL_STRS(arena, dl_path_native(arena, self->python.path));
    }
    if (dl_host_os() == DL_WINDOWS) {
        return DL_STRS(arena, "py", dl_format(arena, "-%s", wanted));
    }
    return DL_STRS(arena, dl_format(arena, "python%s", wanted));
}

/* The lock's own pip, which runs from its wheel; or NULL. */
static const char *locked_pip(const venv *self)
{
    DL_EACH (wheel, &self->wheels) {
        if (dl_eq((*wheel)->artifact->name, "pip") && (*wheel)->path) {
            return dl_path_join(self->job->arena, wheel_for_pip(self, *wheel), "pip");
        }
    }
    return NULL;
}

/* -I and --isolated make pip ignore the user's PYTHON* and PIP_* variables and pip.conf. */
static commands pip_commands(const venv *self, const dl_strs *folders)
{
    const job *owner = self->job;
    dl_arena *arena = owner->arena;
    const char *python = dl_path_native(arena, python_in(arena, self, owner->dir));
    const char *own_pip = locked_pip(self);
    bool borrows_pip = self->python.has_pip && !self->python.has_venv;
    dl_strs make = base_python(self);
    dl_strs install = DL_STRS(arena, python, "-I", "-m", "pip");
    extend(arena, &make, DL_STRS(arena, "-I", "-m", "venv"));
    if (own_pip) {
        install = DL_STRS(arena, python, "-I", dl_path_native(arena, own_pip));
    } else if (borrows_pip) {
        install = base_python(self);
        extend(arena, &install, DL_STRS(arena, "-I", "-m", "pip", "--python", python));
    }
    if (own_pip || borrows_pip) {
        DL_PUSH(arena, &make, "--without-pip");
    }
    DL_PUSH(arena, &make, job_shown(owner, VENV_AREA));
    /* The lock has every dependency, so pip has nothing to resolve. */
    extend(arena, &install,
           DL_STRS(arena, "install", "--isolated", "--no-index", "--no-deps", "--require-hashes"));
    /* Without this option, a pip run from its own wheel would count itself as installed. */
    if (own_pip || replaces_same_version(self)) {
        DL_PUSH(arena, &install, "--force-reinstall");
    }
    DL_EACH (folder, folders) {
        extend(arena, &install, DL_STRS(arena, "--find-links", dl_path_native(arena, *folder)));
    }
    extend(arena, &install, DL_STRS(arena, "-r", job_shown(owner, REQUIREMENTS_FILE)));
    commands list = {0};
    if (!self->in_conda) {
        DL_PUSH(arena, &list, make);
    }
    DL_PUSH(arena, &list, install);
    return list;
}

/* In a batch file `%%` is a percent sign, but at the prompt only `^%` outside quotes is. */
static const char *word_for_cmd(dl_arena *arena, const char *word, bool in_file)
{
    if (!strpbrk(word, " \t&()^%!+,;='`~[]{}$@#")) {
        return word;
    }
    if (in_file) {
        return dl_shell_quote(arena, DL_SHELL_CMD, word);
    }
    return dl_format(arena, "\"%s\"", dl_replace(arena, word, "%", "\"^%\""));
}

static const char *command_line(dl_arena *arena, const dl_strs *argv, bool in_file)
{
    dl_strs words = {0};
    DL_EACH (word, argv) {
        DL_PUSH(arena, &words,
                dl_host_os() == DL_WINDOWS ? word_for_cmd(arena, *word, in_file)
                                           : dl_quote_sh(arena, *word));
    }
    return dl_join(arena, &words, " ");
}

static script pip_script(dl_arena *arena, const char *dir, const commands *list)
{
    dl_strs lines = {0};
    DL_EACH (argv, list) {
        DL_PUSH(arena, &lines, command_line(arena, argv, true));
    }
    if (dl_host_os() == DL_LINUX) {
        return (script){DL_PREFIX_META "/install-wheels.sh",
                        dl_format(arena,
                                  "#!/bin/sh\nset -e\nexport PIP_CONFIG_FILE=/dev/null\n%s\n",
                                  dl_join(arena, &lines, "\n")),
                        true};
    }
    const char *body = dl_format(arena,
                                 "@setlocal DisableDelayedExpansion\n"
                                 "@set PIP_CONFIG_FILE=nul\n"
                                 "%s\n"
                                 "@set DLENV_STATUS=%%errorlevel%%\n",
                                 dl_join(arena, &lines, "\n@if not errorlevel 1 "));
    return (script){DL_PREFIX_META "/install-wheels.bat",
                    dl_format(arena, "%s@exit /b %%DLENV_STATUS%%\r\n",
                              dl_batch_file(arena, body, dir, "%~dp0..\\")),
                    false};
}

void add_pip_commands(const venv *self)
{
    job *owner = self->job;
    dl_arena *arena = owner->arena;
    if (self->wheels.len == 0) {
        return;
    }
    dl_strs folders = wheel_folders(self);
    commands list = pip_commands(self, &folders);
    script saved = pip_script(arena, owner->dir, &list);
    DL_PUSH(arena, &owner->scripts, saved);
    DL_PUSH(arena, &owner->scripts,
            (script){REQUIREMENTS_FILE, requirements(self, &folders), false});
    owner->report->pip_script = job_path(owner, saved.path);
    DL_EACH (argv, &list) {
        DL_PUSH(arena, &owner->report->pip_commands, command_line(arena, argv, false));
    }
}
