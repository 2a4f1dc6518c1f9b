/* The empty environment, which Python's own venv module makes, and the packages that it starts
 * with. */
#include "dlenv/pep.h"
#include "place.h"

static const dl_artifact skeleton_artifact = {.file = "the empty environment"};

static bool needs_seed(const venv *self, const char *name)
{
    const dl_artifact *locked = dl_lock_wheel(self->job->lock, name);
    if (locked && !locked->carry_only) {
        return false;
    }
    if (dl_eq(self->site, self->old_site) && users_package_named(self, name)) {
        return false;
    }
    DL_EACH (seed, &self->seeds) {
        if (dl_eq((*seed)->artifact->name, name)) {
            return false;
        }
    }
    return true;
}

static part *add_seed(venv *self, dl_artifact artifact, const char *tag, bool installed)
{
    dl_arena *arena = self->job->arena;
    dl_artifact *kept = DL_NEW(arena, dl_artifact);
    *kept = artifact;
    part *seed = job_add_part(
        self->job, (part){kept, self->area, PACKED_ZIP, .tag = tag, .installed = installed});
    DL_PUSH(arena, &self->seeds, seed);
    return seed;
}

static void keep_seeds(venv *self)
{
    dl_arena *arena = self->job->arena;
    const char *last = NULL;
    DL_EACH (entry, &self->job->old_files) {
        if (!entry->tag || !dl_starts(entry->tag, DL_SEED_TAG) || dl_eq(entry->tag, last)) {
            continue;
        }
        last = entry->tag;
        const char *rest = entry->tag + strlen(DL_SEED_TAG);
        const char *name = dl_strndup(arena, rest, strcspn(rest, ":"));
        if (needs_seed(self, name)) {
            add_seed(self, (dl_artifact){.kind = DL_KIND_WHEEL, .name = name, .file = name},
                     dl_strndup(arena, entry->tag, strcspn(entry->tag, ",")), true);
        }
    }
}

static dl_status add_new_seed(venv *self, const char *name, const char *path, dl_error *err)
{
    dl_arena *arena = self->job->arena;
    char *digest = dl_alloc(arena, DL_SHA256_HEX, 1);
    DL_TRY(dl_hash_file(path, NULL, digest, err));
    dl_artifact artifact = {
        .kind = DL_KIND_WHEEL, .name = name, .file = dl_path_name(path), .sha256 = digest};
    const char *tag = dl_format(arena, DL_SEED_TAG "%s:%s", name, job_tag(self->job, digest));
    add_seed(self, artifact, tag, false)->path = path;
    return DL_OK;
}

/* Runs Python's venv module in a staging folder. */
static dl_status make_skeleton(venv *self, const char **tree, cJSON **facts, dl_error *err)
{
    const job *owner = self->job;
    dl_arena *arena = owner->arena;
    const char *work = dl_journal_stage(owner->journal, owner->dir);
    const char *final = dl_path_join(arena, owner->record.dir, VENV_AREA);
    dl_command command;
    DL_TRY(job_python_command(owner, self->python.path, "src/kinds/wheel/assets/make_venv.py",
                              &command, err));
    DL_TRY(dl_make_dir(work, err));
    DL_PUSH(arena, &command.argv, dl_path_native(arena, work));
    DL_PUSH(arena, &command.argv, dl_path_native(arena, final));
    DL_TRY(job_run(owner, command, (program_notes){.title = "Python's venv module"}, err));
    *tree = dl_path_join(arena, work, VENV_AREA);
    return dl_read_json(arena, dl_path_join(arena, work, "facts.json"), DL_MIB, facts, err);
}

static dl_status take_skeleton(venv *self, const char *tree, dl_error *err)
{
    part *skeleton = self->skeleton;
    skeleton->tree = tree;
    self->site = NULL;
    DL_TRY(take_inventory(skeleton->arena, tree, &skeleton->entries, err));
    DL_EACH (entry, &skeleton->entries) {
        const char *path = dl_path_join(skeleton->arena, VENV_AREA, entry->path);
        if (is_site_packages(path)) {
            self->site = path;
        }
    }
    if (!self->site) {
        dl_error_set(err, DL_ENOFIT, "%s made an environment without site-packages",
                     self->python.path);
        return dl_hint(err, "name another interpreter with --python PATH");
    }
    return DL_OK;
}

/* Whether to run the venv module. Windows always does, to find the pip wheel with the launchers. */
static bool must_ask_python(const venv *self)
{
    return self->remake || dl_host_os() == DL_WINDOWS || dl_strs_has(&self->dropped, "pip") ||
           dl_strs_has(&self->dropped, "setuptools");
}

dl_status prepare_skeleton(venv *self, dl_error *err)
{
    job *owner = self->job;
    const char *tree = NULL;
    cJSON *facts = NULL;
    if (owner->image) {
        self->site = dl_venv_layout_of(owner->arena, owner->lock, self->python.version).site;
        return DL_OK;
    }
    if (!self->python.version) { /* a carried Python, which can be probed only now */
        const char *carried = self->python.path;
        DL_TRY(take_python(self, carried, err));
        self->python.path = carried;
    }
    self->site = self->old_site;
    self->skeleton = job_add_part(owner, (part){&skeleton_artifact, self->area, PACKED_PROGRAM,
                                                .tag = SKELETON_TAG, .installed = !self->remake});
    if (must_ask_python(self)) {
        DL_TRY(make_skeleton(self, &tree, &facts, err));
    }
    if (self->remake) {
        DL_TRY(take_skeleton(self, tree, err));
    } else {
        keep_seeds(self);
    }
    self->extension = dl_json_str(facts, "extension");
    const cJSON *seeds = dl_json_get(facts, "seeds");
    const cJSON *seed = NULL;
    self->pip_wheel = dl_json_str(seeds, "pip");
    cJSON_ArrayForEach (seed, seeds) {
        const char *name = dl_pep_name(owner->arena, seed->string);
        if (cJSON_IsString(seed) && needs_seed(self, name)) {
            DL_TRY(add_new_seed(self, name, seed->valuestring, err));
        }
    }
    return DL_OK;
}

/* Whether `path` is one of the venv's own activation scripts; if so, `shell` is its shell. */
static bool shell_of(const char *path, dl_shell *shell)
{
    if (dl_host_os() == DL_WINDOWS) {
        *shell = DL_SHELL_CMD;
        return dl_eq(path, "Scripts/activate.bat");
    }
    *shell = dl_eq(path, "bin/activate") ? DL_SHELL_SH : DL_SHELL_FISH;
    return dl_eq(path, "bin/activate") || dl_eq(path, "bin/activate.fish");
}

static dl_status place_made(const venv *self, const dl_entry *member, dl_error *err)
{
    job *owner = self->job;
    placement next = {*member, self->skeleton, .member = member};
    next.entry.path = dl_path_join(owner->arena, VENV_AREA, member->path);
    dl_shell shell = DL_SHELL_SH;
    if (shell_of(member->path, &shell)) {
        char *text = NULL;
        DL_TRY(part_read(owner->arena, self->skeleton, member, DL_MIB, &text, NULL, err));
        const char *guard = dl_move_guard(owner->arena, shell, owner->record.dir,
                                          scripts_folder(self), dl_venv_python(owner->arena, ""));
        next.member = NULL;
        next.bytes = dl_format(owner->arena, "%s%s", guard, text);
        next.entry.size = strlen(next.bytes);
    }
    return job_place(owner, next, err);
}

/* Whether this is a folder that the venv module creates, and that may hold no file. */
static bool is_empty_folder(const venv *self, const dl_entry *entry)
{
    DL_SCRATCH(scratch);
    return entry->kind == DL_DIRECTORY &&
           (dl_eq(entry->path, self->site) || dl_eq_nocase(entry->path, VENV_AREA "/include") ||
            (dl_eq(dl_path_parent(scratch, entry->path), VENV_AREA "/include") &&
             dl_starts(dl_path_name(entry->path), "python")));
}

dl_status place_skeleton(const venv *self, dl_error *err)
{
    job *owner = self->job;
    if (owner->image) {
        return place_images_skeleton(self, err);
    }
    if (self->remake) {
        DL_EACH (member, &self->skeleton->entries) {
            DL_TRY(place_made(self, member, err));
        }
        return DL_OK;
    }
    DL_EACH (entry, &owner->old_files) {
        if (entry->kind == DL_DIRECTORY && is_empty_folder(self, entry)) {
            DL_TRY(job_place(owner, (placement){.entry = *entry}, err));
        }
    }
    return job_place_recorded(owner, self->skeleton, err);
}
