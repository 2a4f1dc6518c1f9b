#include "rescue.h"

#include <time.h>

#include "dlenv/platform/calendar.h"

const char *dl_set_aside_folder(dl_arena *arena, const char *dir)
{
    const char *stamp = dl_format_utc(arena, "%Y%m%d-%H%M%S", (int64_t)time(NULL));
    const char *first = dl_format(arena, "%s/" DL_SET_ASIDE_STEM "%s", dir, stamp);
    const char *path = first;
    for (unsigned n = 2; dl_stat_link(path).kind != DL_ABSENT; n++) {
        path = dl_format(arena, "%s-%u", first, n);
    }
    return path;
}

static dl_status move(const char *from, const char *to, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, to), err));
    return dl_rename(from, to, err);
}

dl_status dl_rescue_whole(dl_rescue *self, const char *undone, const char *path, dl_error *err)
{
    if (!self->aside) {
        self->aside = dl_set_aside_folder(self->arena, self->dir);
    }
    const char *to = dl_path_join(self->arena, self->aside, path);
    DL_TRY(move(undone, to, err));
    dl_warn(self->events, "%s may hold changes of yours, and is set aside as %s", path,
            dl_path_native(self->arena, to));
    return DL_OK;
}

/* Whether `live` is the same file as `undone`: a hard link, an equal symlink, or a copy with the
 * same size and the mtime truncated to seconds. */
static bool has_twin(const char *undone, const char *live)
{
    DL_SCRATCH(scratch);
    dl_stat first = dl_stat_link(undone);
    dl_stat second = dl_stat_link(live);
    if (first.kind != second.kind) {
        return false;
    }
    if (first.kind == DL_SYMLINK) {
        const char *targets[] = {NULL, NULL};
        dl_error ignored;
        dl_read_symlink(scratch, undone, &targets[0], &ignored);
        dl_read_symlink(scratch, live, &targets[1], &ignored);
        return dl_eq(targets[0], targets[1]);
    }
    return first.inode == second.inode ||
           (first.size == second.size &&
            first.mtime_ns == second.mtime_ns / 1000000000 * 1000000000);
}

static dl_status rescue_file(dl_rescue *self, const char *undone, const char *path, bool may_return,
                             dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *live = dl_path_join(scratch, self->dir, path);
    const dl_entry *written = dl_entries_find(&self->written, path);
    dl_entry_state state = DL_CHANGED;
    if (dl_is_bytecode(path) || has_twin(undone, live)) {
        return DL_OK;
    }
    if (written) {
        DL_TRY(dl_entry_check(undone, written, false, &state, err));
    }
    if (state == DL_INTACT) {
        return DL_OK;
    }
    if (may_return && !written && dl_stat_link(live).kind == DL_ABSENT &&
        move(undone, live, err) == DL_OK) {
        return DL_OK;
    }
    return dl_rescue_whole(self, undone, path, err);
}

dl_status dl_rescue_files(dl_rescue *self, const char *undone, const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file_kind kind = dl_stat_link(undone).kind;
    if (kind != DL_DIRECTORY) {
        if (kind == DL_ABSENT) {
            return DL_OK;
        }
        return rescue_file(self, undone, path, false, err);
    }
    /* Do not recreate a folder that the prefix no longer has: it would block the next install. */
    bool may_return = dl_is_dir(dl_path_join(scratch, self->dir, path));
    dl_tree tree;
    DL_TRY(dl_walk(scratch, undone, &tree, err));
    DL_EACH (each, &tree) {
        DL_SCRATCH(names);
        if (each->stat.kind != DL_DIRECTORY) {
            DL_TRY(rescue_file(self, dl_path_join(names, undone, each->path),
                               dl_path_join(names, path, each->path), may_return, err));
        }
    }
    return DL_OK;
}
