/* src/: the source of editable projects. Its files are the user's to change: an update never
 * replaces an edited one, and never brings back a deleted one. */
#include "dlenv/build.h"
#include "place.h"

/* The update's version of a file that the user has edited goes beside it. */
#define NEW_SUFFIX ".dlenv-new"

const char *editable_folder(const job *owner, const dl_artifact *source)
{
    return dl_path_join(owner->arena, DL_PREFIX_SOURCES, source->name);
}

void add_editable(venv *self, const dl_artifact *source, const char *tag)
{
    job *owner = self->job;
    part *tree = job_add_part(
        owner, (part){source, self->sources, PACKED_ARCHIVE, .growth = 10, .tag = tag});
    const char *folder = editable_folder(owner, source);
    DL_EACH (entry, &tree->recorded) {
        tree->installed = tree->installed || dl_path_below(folder, (*entry)->path);
    }
    tree->installed = tree->installed && dl_is_dir(job_path(owner, folder));
    DL_PUSH(owner->arena, &self->editables, tree);
}

static bool has_users_version(const job *owner, const placement *next, const dl_entry *old)
{
    DL_SCRATCH(scratch);
    const char *path = dl_path_join(scratch, owner->dir, next->entry.path);
    dl_entry wanted = next->entry;
    dl_entry_state state = DL_MISSING;
    dl_error ignored;
    wanted.executable = false;
    dl_entry_check(path, &wanted, true, &state, &ignored);
    return state == DL_CHANGED && !(old && entry_is_unedited(old, path));
}

static dl_status place_member(job *owner, placement next, bool is_whole_gone, dl_strs *conflicts,
                              dl_error *err)
{
    const char *path = next.entry.path;
    const dl_entry *old = is_whole_gone ? NULL : dl_entries_find(&owner->old_files, path);
    if (old && dl_entry_same(old, &next.entry)) {
        return job_place(owner, (placement){*old, next.owner, .kept = old}, err);
    }
    if (!has_users_version(owner, &next, old)) {
        return job_place(owner, next, err);
    }
    DL_PUSH(owner->arena, conflicts, path);
    /* Record the new digest, so that there is no new conflict until the bundle's file changes
     * again. */
    if (old && old->kind == next.entry.kind) {
        DL_TRY(job_place(owner, (placement){next.entry, next.owner, .kept = old}, err));
    }
    next.entry.path = dl_format(owner->arena, "%s" NEW_SUFFIX, path);
    return job_place(owner, next, err);
}

static dl_status place_tree(job *owner, const part *tree, dl_error *err)
{
    const char *folder = editable_folder(owner, tree->artifact);
    bool is_whole_gone = !dl_is_dir(job_path(owner, folder));
    size_t top = dl_source_top_length(&tree->entries);
    dl_strs conflicts = {0};
    DL_EACH (member, &tree->entries) {
        if (member->kind != DL_DIRECTORY) {
            placement next = {*member, tree, .member = member};
            next.entry.path = dl_path_join(owner->arena, folder, member->path + top);
            DL_TRY(place_member(owner, next, is_whole_gone, &conflicts, err));
        }
    }
    DL_EACH (path, &conflicts) {
        dl_warn(&owner->context->events,
                "%s stays as you left it; the bundle's version is beside it, as *" NEW_SUFFIX,
                job_shown(owner, *path));
    }
    return DL_OK;
}

dl_status place_editables(const venv *self, dl_error *err)
{
    DL_EACH (tree, &self->editables) {
        if ((*tree)->is_read) {
            DL_TRY(place_tree(self->job, *tree, err));
        } else {
            DL_TRY(job_place_recorded(self->job, *tree, err));
        }
    }
    return DL_OK;
}
