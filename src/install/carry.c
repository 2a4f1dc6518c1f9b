/* Handles the files that an area already holds. A file that dlenv did not write is never deleted:
 * it is carried into the new folder, or else set aside. */
#include "dlenv/platform/staging.h"
#include "engine.h"

typedef enum { DROP, CARRY, SET_ASIDE } fate;

typedef struct {
    job *job;
    const area *area;
    dl_arena *arena;
    dl_tree found;   /* the old files, with paths relative to the area */
    fate *fates;     /* one per entry of `found` */
    dl_strs folders; /* old folders to recreate in the stage, relative to the area */
    dl_map is_taken;
} carrier;

static bool holds(const char *path, const dl_entry *entry, bool hash)
{
    dl_entry contents = *entry;
    contents.executable = false; /* a changed mode does not count as an edit */
    dl_entry_state state = DL_CHANGED;
    dl_error ignored;
    dl_entry_check(path, &contents, hash, &state, &ignored);
    return state == DL_INTACT;
}

/* A small file is hashed even if its mtime is unchanged, since some editors and copy tools preserve
 * the mtime. */
bool entry_is_unedited(const dl_entry *recorded, const char *path)
{
    return holds(path, recorded, recorded->size < DL_LARGE_FILE);
}

static dl_status copy_file(const dl_stat *info, const char *from, const char *to, dl_error *err)
{
    if (!dl_try_clone(from, to)) {
        DL_TRY(dl_copy_file(from, to, NULL, NULL, err));
    }
    DL_TRY(dl_set_mtime(to, info->mtime_ns / 1000000000, err));
    dl_try_copy_mode(from, to);
    return DL_OK;
}

/* Recreates the file or symlink at `to`. A file is hard-linked if possible, which shares nothing
 * once the old folder has been removed. */
static dl_status carry_file(const dl_stat *info, const char *from, const char *to, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (info->kind == DL_SYMLINK) {
        const char *target = NULL;
        DL_TRY(dl_read_symlink(scratch, from, &target, err));
        return dl_make_symlink(target, to, err);
    }
    if (dl_try_hard_link(from, to) || info->kind == DL_SPECIAL) {
        return DL_OK;
    }
    return copy_file(info, from, to, err);
}

dl_status job_lend_kept_files(const job *self, bool lend, dl_error *err)
{
    for (size_t i = 0; i < self->layout.len; i++) {
        DL_SCRATCH(scratch);
        const placement *each = self->layout.items[i];
        const area *where = job_area_of(self, each->entry.path);
        if (!each->kept || !each->is_staged || where->elsewhere || where->is_users ||
            dl_eq(where->stage, dl_path_join(scratch, self->dir, where->name))) {
            continue;
        }
        const char *from = dl_path_join(scratch, self->dir, each->kept->path);
        const char *to =
            dl_path_join(scratch, where->stage, dl_path_below(where->name, each->entry.path));
        dl_stat info = dl_stat_link(from);
        if (!lend) {
            DL_TRY(dl_remove(to, err));
        } else if (info.kind == DL_REGULAR || info.kind == DL_SYMLINK) {
            DL_TRY(carry_file(&info, from, to, err));
        }
    }
    return DL_OK;
}

static dl_status set_aside(job *self, const char *path, const char *from, dl_error *err)
{
    struct engine *engine = self->engine;
    DL_PUSH(self->arena, &self->report->set_aside, dl_strdup(self->arena, path));
    if (!self->journal) {
        return DL_OK;
    }
    if (!engine->aside_stage) {
        engine->aside_stage = dl_journal_stage(self->journal, self->dir);
    }
    const char *to = dl_path_join(self->arena, engine->aside_stage, path);
    dl_stat info = dl_stat_link(from);
    DL_TRY(dl_make_dirs(dl_path_parent(self->arena, to), err));
    return carry_file(&info, from, to, err);
}

void job_keep_set_aside(job *self)
{
    if (self->engine->aside_stage) {
        self->report->set_aside_in = dl_set_aside_folder(self->arena, self->dir);
        dl_journal_move(self->journal, self->engine->aside_stage, self->report->set_aside_in);
    }
}

dl_status job_save_if_edited(job *self, const char *path, dl_error *err)
{
    const dl_entry *recorded = dl_entries_find(&self->old_files, path);
    const char *full = job_path(self, path);
    dl_file_kind kind = dl_stat_link(full).kind;
    if (kind == DL_ABSENT || !recorded || entry_is_unedited(recorded, full)) {
        return DL_OK;
    }
    if (kind == DL_DIRECTORY) {
        dl_error_set(err, DL_EUSAGE, "%s is a folder, where dlenv had put a file", full);
        return dl_hint(err, "move it away, and run the command again");
    }
    return set_aside(self, path, full, err);
}

static bool is_disposable(const carrier *self, const char *name)
{
    DL_EACH (pattern, &self->area->disposable) {
        if (dl_glob(*pattern, name) && !job_placement(self->job, self->area->name)) {
            return true;
        }
    }
    return false;
}

/* Whether the new tree has a file or a link in place of a folder above the path. */
static bool is_obstructed(const carrier *self, const char *path)
{
    DL_SCRATCH(scratch);
    while (!dl_eq(path, self->area->name)) {
        path = dl_path_parent(scratch, path);
        const placement *above = job_placement(self->job, path);
        if (above) {
            return above->entry.kind != DL_DIRECTORY;
        }
    }
    return false;
}

/* Whether the old file is one that dlenv wrote, or that nobody would miss. */
static bool is_replaceable(const carrier *self, const char *path, const char *full)
{
    const job *owner = self->job;
    const dl_entry *recorded = dl_entries_find(&owner->old_files, path);
    const placement *next = job_placement(owner, path);
    if (recorded && !dl_entry_is_verified(recorded) && !self->area->is_users) {
        if (!dl_map_get(&owner->users, path) && !dl_map_get(&owner->evicted, path)) {
            return true;
        }
    }
    if (recorded && job_state(owner, recorded) == DL_INTACT) {
        return entry_is_unedited(recorded, full) || (next && holds(full, &next->entry, true));
    }
    return (recorded && holds(full, recorded, true)) || (next && holds(full, &next->entry, true));
}

static dl_status choose_fate(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const carrier *self = user;
    const job *owner = self->job;
    const dl_tree_entry *found = &self->found.items[index];
    fate *chosen = &self->fates[index];
    if (found->stat.kind == DL_DIRECTORY || dl_is_bytecode(found->path) ||
        is_disposable(self, found->path)) {
        *chosen = DROP;
        return DL_OK;
    }
    const char *path = dl_path_join(scratch, self->area->name, found->path);
    const placement *next = job_placement(owner, path);
    if (next && next->kept && dl_path_equal(next->kept->path, path)) {
        *chosen = CARRY;
        return DL_OK;
    }
    bool is_recorded = dl_entries_find(&owner->old_files, path) != NULL;
    bool is_evicted = dl_map_get(&owner->evicted, path) != NULL;
    bool is_users = !is_evicted && (!is_recorded || dl_map_get(&owner->users, path));
    if (self->area->is_users && !is_users) {
        is_users = !is_replaceable(self, path, dl_path_join(scratch, owner->dir, path));
    }
    if (is_users && !next && !is_obstructed(self, path)) {
        *chosen = CARRY;
    } else if (is_replaceable(self, path, dl_path_join(scratch, self->area->before, found->path))) {
        *chosen = DROP;
    } else if (is_users && self->area->strict) {
        dl_error_set(err, DL_EUSAGE, "%s is in the way, and dlenv did not put it there",
                     dl_path_native(scratch, dl_path_join(scratch, owner->dir, path)));
        return dl_hint(err, "move it away, or choose another --prefix");
    } else {
        *chosen = SET_ASIDE;
    }
    return DL_OK;
}

/* Carries a bytecode file only if its source is carried: DIR/__pycache__/NAME.* is compiled from
 * DIR/NAME.py. */
static void carry_bytecode(carrier *self)
{
    dl_map carried = {0};
    for (size_t i = 0; i < self->found.len; i++) {
        const char *path = self->found.items[i].path;
        if (self->fates[i] == CARRY && dl_ends(path, ".py")) {
            dl_map_put(self->arena, &carried, path, path);
        }
    }
    for (size_t i = 0; i < self->found.len && !self->job->uninstalls; i++) {
        DL_SCRATCH(scratch);
        const dl_tree_entry *found = &self->found.items[i];
        const char *cache = strstr(found->path, "__pycache__/");
        if (cache && found->stat.kind == DL_REGULAR && dl_is_bytecode(found->path)) {
            const char *name = cache + strlen("__pycache__/");
            const char *source = dl_format(scratch, "%.*s%.*s.py", (int)(cache - found->path),
                                           found->path, (int)strcspn(name, "."), name);
            self->fates[i] = dl_map_get(&carried, source) ? CARRY : DROP;
        }
    }
}

/* Marks a folder of the old tree, and its parents, to be recreated in the stage. */
static void take_folder(carrier *self, const char *name)
{
    while (!dl_eq(name, ".") && !dl_map_get(&self->is_taken, name)) {
        name = dl_strdup(self->arena, name);
        dl_map_put(self->arena, &self->is_taken, name, name);
        DL_PUSH(self->arena, &self->folders, name);
        name = dl_path_parent(self->arena, name);
    }
}

static dl_status make_folder(const carrier *self, const char *name, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *to = dl_path_join(scratch, self->area->stage, name);
    DL_TRY(dl_make_dir(to, err));
    dl_try_copy_access(dl_path_join(scratch, self->area->before, name), to);
    return DL_OK;
}

static dl_status make_taken_folder(void *user, size_t index, dl_error *err)
{
    const carrier *self = user;
    return make_folder(self, self->folders.items[index], err);
}

/* A folder stays if the new tree has it too, or if it is an empty one that the user made. Any other
 * folder stays only if something inside it does. */
static bool folder_stays(const carrier *self, size_t index)
{
    DL_SCRATCH(scratch);
    const char *name = self->found.items[index].path;
    const char *path = dl_path_join(scratch, self->area->name, name);
    const placement *next = job_placement(self->job, path);
    if (next) {
        return next->entry.kind == DL_DIRECTORY;
    }
    bool is_empty =
        index + 1 == self->found.len || !dl_path_below(name, self->found.items[index + 1].path);
    return is_empty && !dl_entries_find(&self->job->old_files, path) && !dl_is_bytecode(name) &&
           !is_disposable(self, name) && !is_obstructed(self, path);
}

static dl_status make_folders(carrier *self, dl_error *err)
{
    bool has_top = job_placement(self->job, self->area->name) != NULL;
    for (size_t i = 0; i < self->found.len; i++) {
        DL_SCRATCH(scratch);
        const dl_tree_entry *found = &self->found.items[i];
        if (self->fates[i] == CARRY) {
            take_folder(self, dl_path_parent(scratch, found->path));
            has_top = true;
        } else if (found->stat.kind == DL_DIRECTORY && folder_stays(self, i)) {
            take_folder(self, found->path);
            has_top = true;
        }
    }
    if (has_top) {
        DL_TRY(make_folder(self, "", err));
    }
    return dl_parallel_folders(&self->folders, make_taken_folder, self, err);
}

static dl_status carry_one(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const carrier *self = user;
    const dl_tree_entry *found = &self->found.items[index];
    if (self->fates[index] != CARRY) {
        return DL_OK;
    }
    const char *from = dl_path_join(scratch, self->area->before, found->path);
    const char *to = dl_path_join(scratch, self->area->stage, found->path);
    if (self->job->engine->unshare && found->stat.kind == DL_REGULAR && found->stat.links > 1 &&
        job_placement(self->job, dl_path_join(scratch, self->area->name, found->path))) {
        DL_TRY(copy_file(&found->stat, from, to, err));
        return dl_set_mode(to, true, found->stat.executable, err);
    }
    dl_status status = carry_file(&found->stat, from, to, err);
    return dl_is_bytecode(found->path) ? DL_OK : status;
}

dl_status job_carry_over(job *self, const area *where, dl_error *err)
{
    DL_SCRATCH(scratch);
    carrier work = {.job = self, .area = where, .arena = scratch};
    if (!dl_is_dir(where->before)) {
        return DL_OK;
    }
    DL_TRY(dl_walk(scratch, where->before, &work.found, err));
    work.fates = DL_ARRAY(scratch, fate, work.found.len);
    DL_TRY(dl_parallel_batches(work.found.len, choose_fate, &work, err));
    carry_bytecode(&work);
    for (size_t i = 0; i < work.found.len; i++) {
        const char *name = work.found.items[i].path;
        if (work.fates[i] == SET_ASIDE) {
            DL_TRY(set_aside(self, dl_path_join(scratch, where->name, name),
                             dl_path_join(scratch, where->before, name), err));
        } else if (work.fates[i] == CARRY && self->uninstalls) {
            DL_PUSH(self->arena, &self->engine->kept, dl_path_join(self->arena, where->name, name));
        }
    }
    if (!self->journal) {
        return DL_OK;
    }
    DL_TRY(make_folders(&work, err));
    return dl_parallel_batches(work.found.len, carry_one, &work, err);
}
