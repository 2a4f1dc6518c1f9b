/* Chooses the Python that creates venv/. */
#include "place.h"

const char *wanted_python(const venv *self)
{
    return dl_major_minor(self->job->arena, self->job->lock->target.python);
}

static bool fits(const venv *self, const dl_interpreter *python)
{
    const char *wanted = wanted_python(self);
    return !wanted || dl_dotted_starts(python->version, wanted);
}

dl_status take_python(venv *self, const char *program, dl_error *err)
{
    dl_interpreter python = {0};
    if (!dl_probe_python(self->job->arena, program, &python)) {
        dl_error_set(err, DL_EUSAGE, "%s does not run as a Python 3", program);
        return dl_hint(err, "give --python the path of an interpreter");
    }
    if (!fits(self, &python)) {
        dl_error_set(err, DL_ENOFIT, "%s is Python %s, but the lock's wheels are for %s", program,
                     python.version, wanted_python(self));
        return dl_hint(err, "give --python the path of a Python %s", wanted_python(self));
    }
    self->python = python;
    self->python.path = dl_path_absolute(self->job->arena, python.path);
    return DL_OK;
}

/* An active prefix puts its Python on PATH. A venv/ made from that Python would break when that
 * prefix is removed. */
static bool belongs_to_a_prefix(const char *program)
{
    DL_SCRATCH(scratch);
    const char *dir = dl_path_parent(scratch, program);
    for (int level = 0; level < 2; level++) {
        bool is_area = dl_eq(dl_path_name(dir), "venv") || dl_eq(dl_path_name(dir), "python") ||
                       dl_eq(dl_path_name(dir), DL_CONDA_FOLDER);
        dir = dl_path_parent(scratch, dir);
        if (is_area && dl_is_prefix(dir)) {
            return true;
        }
    }
    return false;
}

/* If no Python fits, leaves self->python.path NULL, with the error in `missing`. */
static void search_python(venv *self, dl_error *missing)
{
    dl_strs seen = {0};
    dl_interpreter usual = {0};
    /* Probing every Python on PATH can take seconds, and the first one usually fits. */
    if (dl_probe_default_python(self->job->arena, &usual) && fits(self, &usual) && usual.has_venv &&
        !belongs_to_a_prefix(usual.path)) {
        self->python = usual;
        return;
    }
    dl_interpreters found = dl_probe_pythons(self->job->arena, belongs_to_a_prefix);
    DL_EACH (each, &found) {
        dl_strs_add(self->job->arena, &seen, each->version);
        if (fits(self, each) &&
            (!self->python.path || (each->has_venv && !self->python.has_venv))) {
            self->python = *each;
        }
    }
    const char *wanted = wanted_python(self);
    dl_error_set(missing, DL_ENOFIT, "the lock's wheels need Python %s, and this machine has %s",
                 dl_or(wanted, "3"), seen.len ? dl_join(self->job->arena, &seen, ", ") : "none");
    dl_error_hint(missing, "name one with --python PATH, or make the bundle again with "
                           "--with-python, which carries one");
}

static dl_status take_named_python(venv *self, dl_error *err)
{
    DL_TRY(take_python(self, self->job->options->python, err));
    const char *folder = dl_path_parent(self->job->arena, self->python.path);
    if (dl_path_is_inside(folder, job_path(self->job, VENV_AREA))) {
        dl_error_set(err, DL_EUSAGE, "%s belongs to the environment that it should make",
                     self->python.path);
        return dl_hint(err, "leave --python out, or name an interpreter outside venv/");
    }
    return DL_OK;
}

/* Like take_python, but keeps `path` as given, whatever path the interpreter reports. */
static bool take_known_python(venv *self, const char *path)
{
    dl_error ignored;
    if (take_python(self, path, &ignored) != DL_OK) {
        return false;
    }
    self->python.path = path;
    return true;
}

const char *python_in(dl_arena *arena, const venv *self, const char *dir)
{
    if (self->in_conda) {
        return dl_conda_python(arena, dir);
    }
    return dl_venv_python(arena, dir);
}

const char *scripts_folder(const venv *self)
{
    return dl_path_join(self->job->arena, self->area->name,
                        dl_host_os() == DL_WINDOWS ? "Scripts" : "bin");
}

/* The part that brings a Python: conda's package, else its installer; or NULL. */
static const part *carried_python_part(const job *self)
{
    const part *found = NULL;
    DL_EACH (each, &self->parts) {
        const dl_artifact *artifact = (*each)->artifact;
        if (dl_is_python(artifact) || (dl_is_conda(artifact) && dl_eq(artifact->name, "python"))) {
            found = *each;
        }
    }
    return found;
}

/* Prefers --python, then the previous install's Python, then the carried one, then one on PATH. */
dl_status choose_python(venv *self, dl_error *missing, dl_error *err)
{
    const job *owner = self->job;
    const char *before = self->old_base;
    const part *carried = carried_python_part(owner);
    if (owner->image && self->packages.len > 0) {
        return choose_images_python(self, err);
    }
    if (owner->options->python && self->in_conda) {
        dl_error_set(err, DL_EUSAGE,
                     "a conda environment has its own Python, so --python has no use");
        return dl_hint(err, "leave it out");
    }
    if (owner->options->python) {
        return take_named_python(self, err);
    }
    if (before && !self->in_conda && !dl_path_below(owner->dir, before) &&
        take_known_python(self, before)) {
        return DL_OK;
    }
    dl_interpreter own = {.has_pip = true, .has_venv = true};
    if (carried && dl_is_conda(carried->artifact)) {
        own.path = dl_conda_python(owner->arena, owner->dir);
        /* A NULL version means that it is probed once installed, and that venv/ is made anew. */
        own.version = carried->installed || self->in_conda ? carried->artifact->version : NULL;
        self->python = own;
        return DL_OK;
    }
    own.path = dl_carried_python(owner->arena, owner->dir);
    if (carried && !carried->installed) {
        self->python = own;
    } else if (!carried || !take_known_python(self, own.path)) {
        search_python(self, missing);
    }
    return DL_OK;
}
