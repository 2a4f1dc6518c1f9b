/* Installing wheels: what has to change in venv/. */
#include "place.h"

#include "../conda/place.h"
#include "../rows.h"

static bool has(const job *self, const char *path)
{
    return dl_stat_link(job_path(self, path)).kind != DL_ABSENT;
}

/* Whether dlenv may take over a venv/ that is not in the listing. */
static bool may_adopt(const job *self)
{
    /* In an existing prefix, such a venv/ comes from the pip commands that an install printed. */
    if (has(self, VENV_AREA "/pyvenv.cfg")) {
        return self->old_files.len > 0;
    }
    /* Otherwise accept only what `uninstall` leaves: the user's packages, with no interpreter. */
    return has(self, dl_host_os() == DL_WINDOWS ? VENV_AREA "/Lib" : VENV_AREA "/lib") &&
           !has(self, VENV_AREA "/bin/python") && !has(self, VENV_AREA "/python.exe");
}

static dl_status open_venv(job *owner, void **state, dl_error *err)
{
    (void)err;
    dl_arena *arena = owner->arena;
    venv *self = *state = DL_NEW(arena, venv);
    const dl_record *old = &owner->old.record;
    self->job = owner;
    self->own = job_add_area(owner, (area){VENV_AREA, .adopts = may_adopt(owner),
                                           .disposable = dl_pip_patterns(arena), .state = self});
    self->kept = job_add_area(owner, (area){.name = KEPT_WHEELS});
    self->sources =
        job_add_area(owner, (area){DL_PREFIX_SOURCES, .adopts = true, .is_users = true});
    self->in_conda =
        dl_lock_is_conda_environment(owner->lock) && dl_lock_conda(owner->lock, "python");
    self->area = self->in_conda ? job_area_of(owner, DL_CONDA_FOLDER) : self->own;
    self->old_base = old->base_python;
    const char *carried = NULL;
    if (old->base_python) {
        carried = dl_path_below(old->dir, old->base_python);
    }
    if (carried) {
        self->old_base = job_path(owner, carried);
    }
    find_site(self);
    if (old->format == 1) {
        self->doubted = tag_format_1(self);
    }
    return DL_OK;
}

static const char *pin(const job *self, const dl_artifact *wheel)
{
    const char *digest = dl_is_source(wheel) ? source_digest(self, wheel) : wheel->sha256;
    return dl_format(self->arena, "%s %s", wheel->name, digest);
}

static void choose_sources(venv *self, const dl_map *pins)
{
    job *owner = self->job;
    DL_EACH (source, &owner->lock->artifacts) {
        if (!dl_is_source(source) || source->carry_only) {
            continue;
        }
        const char *tag = job_tag(owner, source_digest(owner, source));
        if (source->install->editable) {
            add_editable(self, source, tag);
        }
        if (dl_is_built_at_install(source)) {
            part *built = job_add_part(
                owner, (part){source, self->area, PACKED_FILE, .growth = 50, .tag = tag});
            built->installed = dl_map_get(pins, pin(owner, source)) != NULL;
            DL_PUSH(owner->arena, &self->builds, built);
            DL_PUSH(owner->arena, &self->packages, built);
        }
    }
}

static dl_status choose(void *state, dl_error *err)
{
    (void)err;
    venv *self = state;
    job *owner = self->job;
    dl_map pins = {0};
    DL_EACH (pinned, &owner->old.record.wheels) {
        const char *name = dl_strndup(owner->arena, *pinned, strcspn(*pinned, " "));
        const dl_artifact *locked = dl_lock_package(owner->lock, name);
        dl_map_put(owner->arena, &pins, *pinned, *pinned);
        if (!locked || locked->carry_only) {
            DL_PUSH(owner->arena, &self->dropped, name);
        }
    }
    dl_wheel_order order = dl_lock_wheel_order(owner->arena, owner->lock);
    DL_EACH (each, &order) {
        const dl_artifact *artifact = *each;
        const char *kept = dl_path_join(owner->arena, KEPT_WHEELS, artifact->file);
        part *wheel = job_add_part(owner, (part){artifact, self->area, PACKED_ZIP, .growth = 17});
        wheel->installed = dl_map_get(&pins, pin(owner, artifact)) != NULL;
        wheel->in_doubt = dl_strs_has(&self->doubted, wheel->tag);
        wheel->spare = dl_entries_find(&owner->old_files, kept) ? kept : NULL;
        DL_PUSH(owner->arena, &self->wheels, wheel);
        DL_PUSH(owner->arena, &self->packages, wheel);
    }
    choose_sources(self, &pins);
    return DL_OK;
}

/* A package of the user's stays, unless the lock's own version of it is about to be installed. */
static void claim_users_files(const venv *self)
{
    job *owner = self->job;
    DL_EACH (package, &self->users) {
        bool is_evicted = false;
        DL_EACH (wheel, &self->packages) {
            if (dl_eq((*wheel)->artifact->name, package->name)) {
                is_evicted = !(*wheel)->installed || owner->options->repair;
            }
        }
        const part *from_conda = conda_part_for(owner, package->name);
        if (from_conda) {
            is_evicted = !from_conda->installed || owner->options->repair;
        }
        DL_EACH (file, &package->files) {
            dl_map_put(owner->arena, is_evicted ? &owner->evicted : &owner->users, *file, package);
        }
    }
}

/* Restoring the files of a wheel that the user has replaced would mix two versions. */
static void yield_to_users_packages(const venv *self)
{
    const job *owner = self->job;
    DL_EACH (item, &self->packages) {
        part *wheel = *item;
        const users_package *theirs = users_package_named(self, wheel->artifact->name);
        wheel->yielded = theirs != NULL;
        if (theirs && wheel->installed && !owner->options->repair &&
            !dl_eq(theirs->version, wheel->artifact->version)) {
            dl_warn(&owner->context->events,
                    "%s %s, which you installed, stays in place of the lock's %s", theirs->name,
                    theirs->version, wheel->artifact->version);
        }
    }
}

/* An upgrade of the system can put another release of Python under the same name. */
static bool changes_release(const venv *self)
{
    dl_arena *arena = self->job->arena;
    size_t size = 0;
    const char *path = job_path(self->job, VENV_AREA "/pyvenv.cfg");
    const char *text = dl_probe_read(arena, path, 4 * DL_KIB, &size);
    const char *made = dl_major_minor(arena, dl_number_after(arena, text, "\nversion ="));
    const char *next = self->python.version ? self->python.version : wanted_python(self);
    if (!made && self->old_site) {
        made = dl_number_after(arena, self->old_site, "/python");
    }
    return !next || (made && !dl_dotted_starts(next, made));
}

static bool skeleton_is_damaged(const job *self)
{
    DL_EACH (entry, &self->old_files) {
        if (dl_eq(entry->tag, SKELETON_TAG) && job_restores(self, entry)) {
            return true;
        }
    }
    return false;
}

/* Whether a different wheel now wins the paths that several share, which changes the tree even if
 * the wheels are the same. */
static bool changes_winners(const venv *self)
{
    DL_EACH (wheel, &self->wheels) {
        const dl_artifact *now = (*wheel)->artifact;
        const dl_artifact *before = dl_lock_wheel(&self->job->old.lock, now->name);
        if (before && before->yields_to.len != now->yields_to.len) {
            return true;
        }
    }
    return false;
}

static bool changes_runtime(const job *owner)
{
    return !dl_lock_runtime(owner->lock, NULL) != !dl_lock_runtime(&owner->old.lock, NULL);
}

static dl_status compile_bytecode(void *state, dl_error *err)
{
    const venv *self = state;
    return job_compile_bytecode(self->job, self->area, self->python.path, err);
}

static void plan_environment(venv *self)
{
    job *owner = self->job;
    bool is_new = !self->old_base || changes_release(self);
    self->remake = is_new || owner->moved || !self->python.version ||
                   !dl_eq(self->old_base, self->python.path) || skeleton_is_damaged(owner);
    self->area->changes =
        self->remake || self->dropped.len > 0 || changes_winners(self) || changes_runtime(owner);
    self->area->derive = owner->options->no_bytecode ? NULL : compile_bytecode;
    self->area->amend = owner->moved ? rebind_scripts : NULL;
    owner->record.base_python = self->python.path;
    DL_EACH (wheel, &self->packages) {
        bool is_there = (*wheel)->recorded.len > 0 ||
                        users_package_named(self, (*wheel)->artifact->name) != NULL;
        (*wheel)->installed &= is_there && !is_new;
        DL_PUSH(owner->arena, &owner->record.wheels, pin(owner, (*wheel)->artifact));
    }
    owner->report->has_wheels = self->packages.len > 0;
}

/* Leaves venv/ untouched; the user installs the wheels with the printed pip commands. */
static void freeze(const venv *self)
{
    job *owner = self->job;
    self->area->frozen = true;
    owner->record.base_python = self->old_base;
    owner->record.wheels = owner->old.record.wheels;
    if (owner->moved && has(owner, VENV_AREA "/pyvenv.cfg")) {
        owner->record.dir = owner->old.record.dir; /* venv/'s scripts still use the old path */
    }
    owner->report->has_wheels = self->packages.len > 0;
    DL_EACH (item, &self->packages) {
        part *wheel = *item;
        const users_package *theirs = users_package_named(self, wheel->artifact->name);
        if (wheel->installed || (theirs && dl_eq(theirs->version, wheel->artifact->version))) {
            continue;
        }
        owner->report->has_wheels = false;
        wheel->needs_file =
            dl_is_wheel(wheel->artifact) && (!owner->options->repair || wheel->spare);
    }
}

/* Whether the prefix needs a venv/: for the lock's packages, or for those that the user added. */
static bool is_wanted(const venv *self)
{
    DL_EACH (package, &self->users) {
        if (self->old_base && !self->job->uninstalls && !dl_eq(package->name, "pip")) {
            return true;
        }
    }
    return self->packages.len > 0;
}

static dl_status plan_wheels(venv *self, dl_error *err)
{
    job *owner = self->job;
    dl_wheels_choice choice = owner->options->wheels;
    bool must_rebind = owner->moved && has(owner, VENV_AREA "/pyvenv.cfg");
    bool must = choice == DL_WHEELS_ALWAYS ||
                ((self->old_base || must_rebind) && choice != DL_WHEELS_NEVER);
    dl_error missing = {0};
    DL_TRY(choose_python(self, &missing, err));
    if (self->python.path && (must || choice == DL_WHEELS_IF_POSSIBLE)) {
        plan_environment(self);
        return DL_OK;
    }
    if (must) {
        *err = missing;
        return dl_failure(err->status);
    }
    freeze(self);
    if (!self->python.path && choice == DL_WHEELS_IF_POSSIBLE && !owner->report->has_wheels) {
        owner->report->no_python = missing;
    } else if (!self->python.path) {
        dl_warn(&owner->context->events, "%s, so pip cannot run yet; %s", missing.message,
                missing.hint);
    }
    return DL_OK;
}

/* Plans wheels inside conda/, which needs no skeleton. With --no-pip, a wheel that is not yet
 * installed is assigned to the frozen venv/ area, which leaves it to the printed commands. */
static dl_status plan_in_conda(venv *self, dl_error *err)
{
    job *owner = self->job;
    dl_error unused;
    DL_TRY(choose_python(self, &unused, err));
    self->site = self->old_site;
    self->is_wanted = self->packages.len > 0;
    self->own->changes = self->old_base != NULL;
    self->own->frozen = owner->options->wheels == DL_WHEELS_NEVER && !self->own->changes;
    self->area->changes |= changes_winners(self);
    self->area->amend = owner->moved ? rebind_scripts : NULL;
    self->area->state = self;
    owner->report->has_wheels = true;
    DL_EACH (item, &self->packages) {
        part *wheel = *item;
        bool is_there = users_package_named(self, wheel->artifact->name) != NULL;
        DL_EACH (entry, &wheel->recorded) {
            is_there |= dl_path_below(self->site, (*entry)->path) != NULL;
        }
        wheel->installed &= is_there;
        if (!wheel->installed && self->own->frozen) {
            wheel->area = self->own;
            wheel->needs_file = dl_is_wheel(wheel->artifact);
            owner->report->has_wheels = false;
        } else {
            DL_PUSH(owner->arena, &owner->record.wheels, pin(owner, wheel->artifact));
        }
    }
    return DL_OK;
}

static dl_status plan(void *state, dl_error *err)
{
    venv *self = state;
    find_users_packages(self);
    self->is_wanted = is_wanted(self);
    if (self->in_conda) {
        DL_TRY(plan_in_conda(self, err));
    } else if (self->is_wanted) {
        DL_TRY(plan_wheels(self, err));
    } else if (self->old_base && self->job->options->wheels == DL_WHEELS_NEVER) {
        freeze(self);
    } else {
        self->area->changes = self->old_base != NULL;
    }
    if (!self->area->frozen) {
        claim_users_files(self);
        yield_to_users_packages(self);
    }
    plan_builds(self);
    return DL_OK;
}

static void describe(const venv *self)
{
    const job *owner = self->job;
    const char *folder = job_shown(owner, self->area->name);
    size_t count = 0;
    DL_EACH (wheel, &self->wheels) {
        count += (*wheel)->is_read;
    }
    DL_EACH (tree, &self->editables) {
        if ((*tree)->is_read) {
            job_add_step(owner, "put the source of %s in %s", (*tree)->artifact->name,
                         job_shown(owner, editable_folder(owner, (*tree)->artifact)));
        }
    }
    if (self->kept->changes) {
        job_add_step(owner, "keep the store's wheels for pip in %s", job_shown(owner, KEPT_WHEELS));
    }
    if (self->own->changes && (self->in_conda || !self->is_wanted)) {
        job_add_step(owner, "remove %s", job_shown(owner, VENV_AREA));
    }
    if (!self->area->changes) {
        return;
    }
    if (self->remake) {
        job_add_step(owner, "make %s with %s", folder,
                     dl_path_native(owner->arena, self->python.path));
    }
    if (self->dropped.len > 0) {
        job_add_step(owner, "uninstall %s", dl_join(owner->arena, &self->dropped, ", "));
    }
    if (count > 0) {
        job_add_step(owner, "install %zu wheel%s into %s", count, dl_plural(count), folder);
    }
}

static dl_status check(void *state, dl_error *err)
{
    venv *self = state;
    self->job->future.has_venv =
        !self->in_conda && (self->packages.len > 0 || self->job->record.base_python);
    if (self->job->image) {
        return DL_OK; /* an image keeps no wheels for pip, and builds none */
    }
    plan_kept_wheels(self);
    describe(self);
    add_pip_commands(self);
    return check_builds(self, err);
}

/* The interpreter's pip wheel, else the lock's. */
static const char *find_pip_wheel(const venv *self)
{
    DL_EACH (wheel, &self->wheels) {
        if (!self->pip_wheel && dl_eq((*wheel)->artifact->name, "pip") && (*wheel)->verified) {
            return (*wheel)->path;
        }
    }
    return self->pip_wheel;
}

static dl_status prepare(void *state, dl_error *err)
{
    venv *self = state;
    const job *owner = self->job;
    if (self->in_conda) {
        self->pip_wheel = conda_pip_wheel(owner);
    } else if (self->area->changes && self->is_wanted) {
        DL_TRY(prepare_skeleton(self, err));
    }
    self->programs = (program_maker){.python = python_in(owner->arena, self, owner->record.dir),
                                     .folder = scripts_folder(self),
                                     .pip_wheel = find_pip_wheel(self)};
    return DL_OK;
}

static dl_status place_each(venv *self, const part_list *parts, dl_error *err)
{
    DL_EACH (each, parts) {
        if ((*each)->area != self->area) {
            continue;
        }
        if ((*each)->is_read) {
            DL_TRY(place_wheel(self, *each, err));
        } else {
            DL_TRY(job_place_recorded(self->job, *each, err));
        }
    }
    return DL_OK;
}

/* From 3.8 on, Python does not look on PATH for the DLLs that a module needs. */
static dl_status place_runtime_hook(const venv *self, dl_error *err)
{
    static const char line[] =
        "import os, sys; folder = os.path.join(os.path.dirname(sys.prefix), '" DL_RUNTIME_FOLDER
        "'); "
        "hasattr(os, 'add_dll_directory') and os.path.isdir(folder) and "
        "os.add_dll_directory(folder)\n";
    if (self->in_conda || !dl_lock_runtime(self->job->lock, NULL)) {
        return DL_OK;
    }
    const char *path = dl_path_join(self->job->arena, self->site, "dlenv-runtime.pth");
    placement hook = {.entry = {path, DL_REGULAR, .size = strlen(line)}, .bytes = line};
    return job_place(self->job, hook, err);
}

static dl_status place(void *state, dl_error *err)
{
    venv *self = state;
    if (self->area->changes && self->is_wanted) {
        DL_TRY(self->in_conda ? DL_OK : place_skeleton(self, err));
        DL_TRY(place_each(self, &self->wheels, err));
        DL_EACH (built, &self->builds) {
            if (!(*built)->is_read &&
                (*built)->area == self->area) { /* the others are placed once built */
                DL_TRY(job_place_recorded(self->job, *built, err));
            }
        }
        DL_TRY(place_each(self, &self->seeds, err));
        DL_TRY(place_toolkit_links(self, err));
        DL_TRY(place_runtime_hook(self, err));
    }
    if (self->sources->changes) {
        DL_TRY(place_editables(self, err));
    }
    if (!self->kept->changes) {
        return DL_OK;
    }
    return place_kept_wheels(self, err);
}

/* In conda/, sources are built only now, since conda's compilers work only at their final path. */
static dl_status post_install(void *state, dl_error *err)
{
    venv *self = state;
    if (!self->in_conda) {
        return DL_OK;
    }
    self->area->derive = self->job->options->no_bytecode ? NULL : compile_bytecode;
    return build_sources(self, err);
}

const dl_placer dl_wheel_placer = {open_venv, choose, plan, check, prepare, place, post_install};
