/* Each area that changes is built whole beside the old one, and then swapped in. */
#include "dlenv/platform/staging.h"
#include "engine.h"

#define QUICK_TO_FLUSH (64 * DL_MIB)

/* Whether the area is already in its final folder, as when an installer has built it there. */
static bool is_in_place(const job *self, const area *where)
{
    return dl_eq(where->stage, job_path(self, where->name));
}

static bool is_due(const job *self, const area *where)
{
    return where->changes && where->kind >= self->engine->first_kind &&
           where->kind < self->engine->end_kind;
}

static void choose_stages(job *self)
{
    DL_EACH (each, &self->areas) {
        area *where = *each;
        if (!is_due(self, where) || where->stage) {
            continue;
        }
        where->before = where->elsewhere ? where->elsewhere : job_path(self, where->name);
        if (self->journal) {
            /* Stage on the disk that holds the folder's contents, which may not be its parent's. */
            where->stage =
                dl_journal_stage(self->journal, dl_path_join(self->arena, where->before, "x"));
        }
    }
}

static dl_status derive(job *self, dl_error *err)
{
    DL_TRY(job_await_hashing(self, err));
    DL_EACH (each, &self->areas) {
        if (is_due(self, *each) && (*each)->derive) {
            DL_TRY((*each)->derive((*each)->state, err));
        }
    }
    return DL_OK;
}

static dl_status make_folder(void *user, size_t index, dl_error *err)
{
    const dl_strs *folders = user;
    return dl_make_dir(folders->items[index], err);
}

static dl_status write_new_files(job *self, uint64_t *bytes, dl_error *err)
{
    DL_SCRATCH(scratch);
    write_tasks tasks = {0};
    dl_strs folders = {0};
    DL_EACH (item, &self->layout) {
        placement *each = *item;
        if (each->is_staged) {
            each->early = false; /* `derive` has already processed it */
            continue;
        }
        each->is_staged = true;
        const area *where = job_area_of(self, each->entry.path);
        const char *name = dl_path_below(where->name, each->entry.path);
        if (each->entry.kind == DL_DIRECTORY) {
            DL_PUSH(scratch, &folders,
                    name ? dl_path_join(scratch, where->stage, name) : where->stage);
        } else if (!each->kept && !each->in_place) {
            DL_PUSH(scratch, &tasks, (write_task){each, where->stage, name});
            *bytes += each->entry.size;
        }
    }
    DL_TRY(dl_parallel_folders(&folders, make_folder, &folders, err));
    DL_TRY(job_write_files(self, &tasks, derive, err));
    return job_await_hashing(self, err); /* `derive` is not called if no file is written */
}

/* Runs the area's `extend`. That may take long, so the kept files are linked into the stage only
 * for its duration: the later carry-over must see what the user has changed meanwhile. */
static dl_status extend(job *self, const area *where, uint64_t *bytes, dl_error *err)
{
    DL_TRY(job_lend_kept_files(self, true, err));
    DL_TRY(where->extend(where->state, err));
    DL_TRY(job_lend_kept_files(self, false, err));
    DL_TRY(write_new_files(self, bytes, err));
    job_sort_layout(self);
    return DL_OK;
}

/* A kept file that the user has deleted stays deleted, so drop its deleted folders from the stage
 * too: an empty NAME.dist-info would look like an installed package. */
static void remove_hollow_folders(const job *self, const area *where)
{
    DL_EACH (item, &self->layout) {
        const placement *each = *item;
        const char *name = dl_path_below(where->name, each->entry.path);
        if (!name || !each->kept || job_state(self, each->kept) != DL_MISSING) {
            continue;
        }
        DL_SCRATCH(scratch);
        dl_error not_empty;
        do {
            name = dl_path_parent(scratch, name);
        } while (!dl_eq(name, ".") && !dl_exists(dl_path_join(scratch, where->before, name)) &&
                 dl_remove(dl_path_join(scratch, where->stage, name), &not_empty) == DL_OK);
    }
}

static dl_status complete(job *self, const area *where, dl_error *err)
{
    if (where->install) {
        if (!self->journal) {
            return DL_OK;
        }
        return where->install(where->state, err);
    }
    DL_TRY(job_carry_over(self, where, err));
    if (!self->journal || is_in_place(self, where)) {
        return DL_OK;
    }
    remove_hollow_folders(self, where);
    if (where->amend) {
        DL_TRY(where->amend(where->state, err));
    }
    if (dl_is_dir(where->stage)) {
        dl_journal_replace(self->journal, where->stage, where->before);
    } else {
        dl_journal_discard(self->journal, where->before);
    }
    return DL_OK;
}

static void list_files(job *self)
{
    dl_entries *files = &self->engine->files;
    /* Reserve all the space at once: a growing list leaves its earlier copies in the heap. */
    files->items =
        dl_grow(self->arena, files->items, &files->cap, self->layout.len + 64, sizeof(dl_entry));
    DL_EACH (entry, &self->old_files) {
        const area *where = job_area_of(self, entry->path);
        if (where && !where->changes) {
            DL_PUSH(self->arena, files, *entry);
        }
    }
    DL_EACH (each, &self->layout) {
        if (!(*each)->unlisted) {
            DL_PUSH(self->arena, files, (*each)->entry);
        }
    }
}

static void flush(const job *self)
{
    dl_try_flush_disk(self->dir);
    DL_EACH (each, &self->areas) {
        if ((*each)->changes && (*each)->elsewhere) {
            dl_try_flush_disk((*each)->elsewhere);
        }
    }
}

/* Swaps the staged areas in. The staged files are recorded first, so that an undo after a kill can
 * distinguish them from the user's files. */
static dl_status swap_in(job *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_entries staged = {0};
    staged.items = dl_grow(scratch, NULL, &staged.cap, self->layout.len, sizeof(dl_entry));
    DL_EACH (each, &self->layout) {
        if ((*each)->entry.kind != DL_DIRECTORY && !(*each)->unlisted) {
            DL_PUSH(scratch, &staged, (*each)->entry);
        }
    }
    DL_TRY(dl_journal_note_made(self->journal, &staged, err));
    DL_TRY(dl_journal_apply(self->journal, err));
    DL_EACH (each, &self->areas) {
        if (is_due(self, *each) && !(*each)->elsewhere) {
            (*each)->stage = job_path(self, (*each)->name);
        }
    }
    return DL_OK;
}

static dl_status post_install(job *self, dl_error *err)
{
    uint64_t bytes = 0;
    DL_TRY(swap_in(self, err));
    CALL_KINDS(self, post_install, err);
    DL_TRY(write_new_files(self, &bytes, err));
    job_sort_layout(self);
    return DL_OK;
}

dl_status job_install_areas(job *self, dl_error *err)
{
    choose_stages(self);
    uint64_t bytes = 0;
    DL_TRY(write_new_files(self, &bytes, err));
    DL_EACH (each, &self->areas) {
        if (is_due(self, *each) && (*each)->extend) {
            DL_TRY(extend(self, *each, &bytes, err));
        }
    }
    /* Do the slow flush before reading the old folders, so that they are read just before the swap.
     * A first install has no old folders, and needs only the final flush. */
    if (self->old_files.len > 0 && bytes > QUICK_TO_FLUSH) {
        flush(self);
    }
    bool has_post_install = false;
    DL_EACH (each, &self->areas) {
        if (is_due(self, *each)) {
            DL_TRY(complete(self, *each, err));
            has_post_install |= (*each)->has_post_install;
        }
    }
    if (!has_post_install) {
        return DL_OK;
    }
    return post_install(self, err);
}

void job_finish_areas(job *self)
{
    if (self->journal) {
        job_update_trees(self);
        flush(self);
    }
    list_files(self);
}
