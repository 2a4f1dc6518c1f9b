/* Checks that an install will not replace things in the prefix that are not its own. */
#include "engine.h"

dl_status job_require_free(const job *self, const char *name, dl_error *err)
{
    const char *path = dl_path_join(self->arena, self->dir, name);
    if (dl_stat_link(path).kind == DL_ABSENT) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "%s exists, and dlenv did not make it",
                 dl_path_native(self->arena, path));
    return dl_hint(err, "move it away, or choose another --prefix");
}

dl_status job_refuse_link(const job *self, const char *folder, dl_error *err)
{
    const char *path = dl_path_join(self->arena, self->dir, folder);
    if (dl_stat_link(path).kind != DL_SYMLINK) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "%s is a link, and dlenv changes that folder by replacing it",
                 dl_path_native(self->arena, path));
    return dl_hint(err, "put the folder itself there; to use another disk, give a --prefix on it");
}

/* Fails if the area's folder is a link, or holds files and was not made by dlenv. */
static dl_status check_free(const job *self, const area *where, dl_error *err)
{
    DL_TRY(job_refuse_link(self, where->name, err));
    dl_strs names = {0};
    bool is_empty =
        dl_list_dir(self->arena, job_path(self, where->name), &names, err) == DL_OK && !names.len;
    if (is_empty || where->adopts || job_has_recorded(self, where->name)) {
        return DL_OK;
    }
    return job_require_free(self, where->name, err);
}

dl_status job_check_room_is_ours(const job *self, dl_error *err)
{
    DL_EACH (each, &self->areas) {
        /* A first install also checks the folders that it leaves empty, so that a later install can
         * trust what is in them. */
        bool claims = self->old_files.len == 0 && (*each)->frozen;
        if (((*each)->changes || claims) && !(*each)->elsewhere) {
            DL_TRY(check_free(self, *each, err));
        }
    }
    if (self->engine->change_tools && !dl_is_dir(job_path(self, DL_PREFIX_TOOLS))) {
        return job_require_free(self, DL_PREFIX_TOOLS, err);
    }
    return DL_OK;
}

/* Whether the prefix would lose every artifact of a kind, such as its whole toolkit. */
static bool drops_a_kind(const job *self)
{
    DL_EACH (old, &self->old.lock.artifacts) {
        if (dl_strs_has(&self->old.record.unpacked, old->sha256) &&
            !dl_lock_find(self->lock, old->kind, NULL)) {
            return true;
        }
    }
    return false;
}

static bool holds(const dl_lock *lock, const char *name)
{
    return dl_lock_answer(lock, name) || dl_lock_set_file(lock, name);
}

/* The names of the packages, models and data that the lock's request asked for. */
static dl_strs asked_names(dl_arena *arena, const dl_lock *lock)
{
    dl_strs names = dl_lock_asked_names(arena, lock), sets = dl_lock_asked_sets(arena, lock);
    DL_EACH (name, &sets) {
        DL_PUSH(arena, &names, *name);
    }
    return names;
}

/* The names in `requested` that the old lock has and the new one lacks. */
static dl_strs dropped_projects(const job *self, const dl_strs *requested)
{
    dl_strs dropped = {0};
    DL_EACH (name, requested) {
        if (holds(&self->old.lock, *name) && !holds(self->lock, *name)) {
            DL_PUSH(self->arena, &dropped, *name);
        }
    }
    return dropped;
}

/* Refuses a stack that looks unrelated to the installed one. A second bundle replaces the first,
 * which would surprise someone who meant to add to it. */
dl_status job_check_same_stack(const job *self, dl_error *err)
{
    const dl_install_options *options = self->options;
    const dl_lock *old = &self->old.lock;
    if (options->force || options->repair) {
        return DL_OK;
    }
    dl_strs then = asked_names(self->arena, old);
    dl_strs now = asked_names(self->arena, self->lock);
    bool related = then.len == 0 && !drops_a_kind(self);
    DL_EACH (name, &then) {
        related = related || dl_strs_has(&now, *name);
    }
    if (!related) {
        const char *held = "CUDA libraries";
        if (then.len > 0) {
            held =
                dl_join(self->arena, old->requirements.len > 0 ? &old->requirements : &then, ", ");
        }
        dl_error_set(err, DL_EUSAGE,
                     "%s holds another stack (%.200s), which this one would replace", self->dir,
                     held);
        return dl_hint(err, "to have both in it, make one bundle of both; else choose another "
                            "--prefix, or give --force");
    }
    /* A default prefix is chosen by name alone, so it may belong to another project. */
    dl_strs dropped = dropped_projects(self, &then);
    bool is_update = options->bundle && options->bundle->omitted.len > 0;
    bool may_be_anothers = options->prefix_is_default && !is_update;
    if (dropped.len * 2 > then.len || (dropped.len > 0 && may_be_anothers)) {
        dl_error_set(err, DL_EUSAGE,
                     "this stack would uninstall %zu of the %zu projects that %s was made for: "
                     "%.1000s",
                     dropped.len, then.len, self->dir, dl_join(self->arena, &dropped, ", "));
        return dl_hint(err, "if it is another project, choose another --prefix; if its request "
                            "left them out by mistake, make the bundle again; else give --force");
    }
    return DL_OK;
}
