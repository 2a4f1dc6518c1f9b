/* Installing conda packages: what has to change in conda/. */
#include "place.h"
#include "../rows.h"
#include "dlenv/target/probe.h"

static dl_status open_conda(job *owner, void **state, dl_error *err)
{
    (void)err;
    conda_environment *self = *state = DL_NEW(owner->arena, conda_environment);
    self->job = owner;
    /* A conda/ folder that an uninstall left behind holds only the user's files, so adopt it. */
    bool holds_leftovers =
        owner->old_files.len == 0 && !dl_exists(job_path(owner, CONDA_META "/history"));
    self->area = job_add_area(owner, (area){DL_CONDA_FOLDER, .adopts = holds_leftovers,
                                            .disposable = dl_pip_patterns(owner->arena)});
    return DL_OK;
}

/* A noarch Python package's paths depend on the Python, so its tag includes that. Returns NULL (the
 * default tag) for other packages. */
static const char *tag_of(const conda_environment *self, const dl_artifact *artifact)
{
    dl_arena *arena = self->job->arena;
    if (!dl_eq(artifact->conda->record.noarch, "python") || !self->site) {
        return NULL;
    }
    const char *both = dl_format(arena, "%s %s %s", artifact->sha256, self->site, self->python);
    return job_tag(self->job, dl_sha256_of(arena, both, strlen(both)));
}

static dl_status choose(void *state, dl_error *err)
{
    (void)err;
    conda_environment *self = state;
    job *owner = self->job;
    const dl_artifact *python = dl_lock_conda(owner->lock, "python");
    self->root = dl_path_join(owner->arena, owner->record.dir, DL_CONDA_FOLDER);
    self->site = dl_lock_conda_site(owner->arena, owner->lock);
    self->python = python ? dl_major_minor(owner->arena, python->version) : NULL;
    dl_conda_order order = dl_lock_conda_order(owner->arena, owner->lock);
    DL_EACH (artifact, &order) {
        part *added = job_add_part(owner, (part){*artifact, self->area, PACKED_CONDA, .growth = 30,
                                                 .tag = tag_of(self, *artifact)});
        /* Reinstall after a move: only the package's archive says where its files embed the
         * path. */
        added->installed = added->recorded.len > 0 && !owner->moved;
        DL_PUSH(owner->arena, &self->packages, {.part = added});
    }
    return DL_OK;
}

static bool records_differ(const conda_environment *self)
{
    const job *owner = self->job;
    meta_files files = environment_records(self);
    DL_EACH (file, &files) {
        const dl_entry *old = dl_entries_find(&owner->old_files, file->entry.path);
        if (!old || !dl_eq(old->sha256,
                           dl_sha256_of(owner->arena, file->bytes, (size_t)file->entry.size))) {
            return true;
        }
    }
    return false;
}

static dl_status plan(void *state, dl_error *err)
{
    (void)err;
    conda_environment *self = state;
    const job *owner = self->job;
    claim_users_packages(self);
    if (self->packages.len == 0) {
        self->area->changes = job_has_recorded(owner, DL_CONDA_FOLDER);
        return DL_OK;
    }
    bool is_environment = dl_lock_is_conda_environment(owner->lock);
    self->area->changes =
        records_differ(self) || is_environment != dl_lock_is_conda_environment(&owner->old.lock);
    self->area->has_post_install = true;
    self->area->is_foundation = !is_environment || !self->python;
    return DL_OK;
}

static dl_status check_glibc(const conda_environment *self, dl_error *err)
{
    const job *owner = self->job;
    dl_target here = {0};
    if (!owner->image) {
        dl_probe_system(owner->arena, &here);
    } else if (owner->image->base) {
        here = owner->image->base->system;
    }
    for (size_t i = 0; here.glibc && i < self->packages.len; i++) {
        const dl_artifact *artifact = self->packages.items[i].part->artifact;
        DL_EACH (text, &artifact->conda->record.depends) {
            dl_conda_spec spec;
            if (!dl_starts(*text, "__glibc ") ||
                dl_conda_spec_parse(owner->arena, *text, &spec, err) ||
                dl_conda_spec_admits_version(&spec, here.glibc)) {
                continue;
            }
            if (owner->image) {
                dl_error_set(err, DL_ENOFIT, "%s needs glibc %s, but the base has %s",
                             artifact->file, spec.version, here.glibc);
                return dl_hint(err,
                               "choose a newer --base, or make the bundle again with its --glibc");
            }
            dl_error_set(err, DL_ENOFIT, "%s needs glibc %s, but this machine has %s",
                         artifact->file, spec.version, here.glibc);
            return job_unless_forced(owner, "make the bundle again with this machine's --glibc",
                                     err);
        }
    }
    return DL_OK;
}

static dl_status check(void *state, dl_error *err)
{
    const conda_environment *self = state;
    const job *owner = self->job;
    const char *folder = job_shown(owner, DL_CONDA_FOLDER);
    if (!self->area->changes) {
        return DL_OK;
    }
    if (self->packages.len == 0) {
        job_add_step(owner, "remove %s", folder);
        return DL_OK;
    }
    dl_strs dropped = {0};
    DL_EACH (old, &owner->old.lock.artifacts) {
        if (dl_is_conda(old) && !dl_lock_conda(owner->lock, old->name)) {
            DL_PUSH(owner->arena, &dropped, old->name);
        }
    }
    if (dropped.len > 0) {
        job_add_step(owner, "uninstall %s", dl_join(owner->arena, &dropped, ", "));
    }
    size_t count = 0;
    DL_EACH (package, &self->packages) {
        count += package->part->is_read;
    }
    if (count > 0) {
        job_add_step(owner, "install %zu conda package%s into %s", count, dl_plural(count), folder);
    }
    if (count > 0 && !owner->options->repair) {
        return check_glibc(self, err);
    }
    return DL_OK;
}

const part *conda_part_for(const job *owner, const char *project)
{
    DL_EACH (each, &owner->parts) {
        const dl_conda_package *conda = (*each)->artifact->conda;
        if (conda && dl_strs_has(&conda->projects, project)) {
            return *each;
        }
    }
    return NULL;
}

const char *conda_pip_wheel(const job *owner)
{
    static const char pattern[] = "*/ensurepip/_bundled/pip-*.whl";
    DL_EACH (item, &owner->parts) {
        const part *each = *item;
        if (!dl_is_conda(each->artifact) || !dl_eq(each->artifact->name, "python")) {
            continue;
        }
        DL_EACH (member, &each->entries) {
            if (dl_glob(pattern, member->path)) {
                return dl_path_join(owner->arena, each->tree, member->path);
            }
        }
        DL_EACH (entry, &each->recorded) {
            if (dl_glob(pattern, (*entry)->path)) {
                return job_path(owner, (*entry)->path);
            }
        }
    }
    return NULL;
}

static dl_status prepare_one(void *user, size_t index, dl_error *err)
{
    conda_environment *self = user;
    conda_package *package = &self->packages.items[index];
    if (!package->part->is_read) {
        return DL_OK;
    }
    return prepare_package(self, package, err);
}

static dl_status prepare(void *state, dl_error *err)
{
    conda_environment *self = state;
    const job *owner = self->job;
    if (!self->area->changes || self->packages.len == 0) {
        return DL_OK;
    }
    self->programs = (program_maker){.python = dl_conda_python(owner->arena, owner->record.dir),
                                     .folder = DL_CONDA_FOLDER "/Scripts",
                                     .pip_wheel = conda_pip_wheel(owner)};
    self->programs_mutex = dl_mutex_new(owner->arena);
    DL_EACH (package, &self->packages) {
        package->scratch = dl_journal_stage(owner->journal, owner->dir);
    }
    return dl_parallel(self->packages.len, dl_cpu_count(), prepare_one, self, err);
}

/* The set of folders that hold the new files. */
static dl_map new_folders(dl_arena *arena, const conda_environment *self)
{
    dl_map folders = {0};
    const char *last = NULL;
    DL_EACH (package, &self->packages) {
        DL_EACH (next, &package->placements) {
            const char *name = dl_path_below(last, next->entry.path);
            if (name && !strchr(name, '/')) {
                continue;
            }
            last = dl_path_parent(arena, next->entry.path);
            for (const char *folder = last; strchr(folder, '/') && !dl_map_get(&folders, folder);
                 folder = dl_path_parent(arena, folder)) {
                dl_map_put(arena, &folders, folder, folder);
            }
        }
    }
    return folders;
}

/* One package may put files in a folder that another package has as a symlink. The files must go to
 * the link's target, so such links are placed first. */
static dl_status place_linked_folders(const conda_environment *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map folders = new_folders(scratch, self);
    DL_EACH (package, &self->packages) {
        DL_EACH (next, &package->placements) {
            if (next->entry.kind == DL_SYMLINK && dl_map_get(&folders, next->entry.path)) {
                DL_TRY(job_place(self->job, *next, err));
            }
        }
        for (size_t i = 0; !package->part->is_read && i < package->part->recorded.len; i++) {
            const dl_entry *old = package->part->recorded.items[i];
            if (old->kind == DL_SYMLINK && dl_map_get(&folders, old->path)) {
                DL_TRY(job_place(self->job, (placement){*old, package->part, .kept = old}, err));
            }
        }
    }
    return DL_OK;
}

static dl_status place(void *state, dl_error *err)
{
    const conda_environment *self = state;
    if (!self->area->changes || self->packages.len == 0) {
        return DL_OK;
    }
    DL_TRY(place_linked_folders(self, err));
    /* In conda, a package's files overwrite those of its dependencies. Here the first placement
     * wins, so go in reverse. */
    for (size_t i = self->packages.len; i-- > 0;) {
        const conda_package *package = &self->packages.items[i];
        DL_EACH (next, &package->placements) {
            DL_TRY(job_place(self->job, *next, err));
        }
        if (!package->part->is_read) {
            DL_TRY(job_place_recorded(self->job, package->part, err));
        }
    }
    meta_files files = environment_records(self);
    DL_EACH (file, &files) {
        DL_TRY(job_place(self->job, *file, err));
    }
    return DL_OK;
}

static dl_status post_install(void *state, dl_error *err)
{
    conda_environment *self = state;
    const job *owner = self->job;
    if (!self->area->changes || self->packages.len == 0) {
        return DL_OK;
    }
    DL_TRY(run_link_scripts(self, err));
    if (!self->python || !dl_starts(self->python, "3.") || owner->options->no_bytecode) {
        return DL_OK;
    }
    return job_compile_bytecode(owner, self->area, dl_conda_python(owner->arena, owner->dir), err);
}

const dl_placer dl_conda_placer = {open_conda, choose, plan, check, prepare, place, post_install};
