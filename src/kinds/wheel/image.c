/* venv/ in an image, where no Python can be run to make it. */
#include "place.h"

dl_status choose_images_python(venv *self, dl_error *err)
{
    const job *owner = self->job;
    const dl_oci_base *base = owner->image->base;
    const dl_artifact *carried = dl_lock_conda(owner->lock, "python");
    const char *release = wanted_python(self);
    if (carried) {
        self->python.path = dl_conda_python(owner->arena, owner->record.dir);
        self->python.version = carried->version;
        return DL_OK;
    }
    if (!release) {
        dl_error_set(err, DL_ENOFIT, "the lock does not say which Python its wheels are for");
        return dl_hint(err, "make the bundle again with --python VERSION");
    }
    self->python.version = owner->lock->target.python;
    if (dl_eq(self->python.version, release)) { /* assume the latest patch, as the planner does */
        self->python.version = dl_format(owner->arena, "%s.99", release);
    }
    if (!base) {
        self->python.path = dl_format(owner->arena, "/usr/bin/python%s", release);
        return DL_OK;
    }
    self->python.path = dl_oci_base_python(owner->arena, base, release);
    if (!self->python.path) {
        dl_error_set(err, DL_ENOFIT, "the lock's wheels need Python %s, and %s has none", release,
                     base->name);
        return dl_hint(err, "choose a --base with that Python, or make the bundle again with "
                            "--with-python, which carries one");
    }
    return DL_OK;
}

dl_status place_images_skeleton(const venv *self, dl_error *err)
{
    job *owner = self->job;
    dl_arena *arena = owner->arena;
    const char *release = dl_major_minor(arena, self->python.version);
    const char *settings =
        dl_format(arena, "home = %s\ninclude-system-site-packages = false\nversion = %s\n",
                  dl_path_parent(arena, self->python.path), release);
    const placement files[] = {
        {{VENV_AREA "/pyvenv.cfg", DL_REGULAR, .size = strlen(settings)}, .bytes = settings},
        {.entry = {VENV_AREA "/bin/python", DL_SYMLINK, .target = self->python.path}},
        {.entry = {VENV_AREA "/bin/python3", DL_SYMLINK, .target = "python"}},
        {.entry = {dl_format(arena, VENV_AREA "/bin/python%s", release), DL_SYMLINK,
                   .target = "python"}},
        {.entry = {VENV_AREA "/lib64", DL_SYMLINK, .target = "lib"}},
        {.entry = {.path = self->site, .kind = DL_DIRECTORY}},
    };
    for (size_t i = 0; i < DL_COUNT(files); i++) {
        DL_TRY(job_place(owner, files[i], err));
    }
    return DL_OK;
}
