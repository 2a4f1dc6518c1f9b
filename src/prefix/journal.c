/* Undoing needs no record of how far the steps got: a move has happened if and only if its source
 * is gone, and an exchange if and only if the staged inode is at the destination. So an interrupted
 * undo can simply run again. */
#include "dlenv/prefix/journal.h"

#include "dlenv/platform/staging.h"
#include "rescue.h"

#define WORK DL_PREFIX_META "/work"
#define JOURNAL WORK "/journal.json"
#define SETTLED WORK "/settled.json" /* the journal's name once only clean-up is left */
#define MADE WORK "/made.tsv"
#define UNDONE WORK "/undone" /* marks the steps as undone; the rescue may be unfinished */
#define MAKER WORK "/prefix"  /* in a toolkit: names the prefix that owns the work folder */
#define LARGEST_JOURNAL (16 * DL_MIB)

typedef enum { MOVE, EXCHANGE, VACATE } step_kind;
static const char *const step_names[] = {"move", "exchange", "vacate"};

typedef struct {
    step_kind kind;
    const char *from, *to;
    uint64_t inode; /* of the staged file that an exchange puts at `to` */
} step;

struct dl_journal {
    dl_arena *arena;
    const dl_context *context;
    const char *dir, *toolkit;
    DL_VEC(step) steps;
    size_t applied, names;
    bool can_exchange;
};

static bool present(const char *path)
{
    return dl_stat_link(path).kind != DL_ABSENT;
}

static const char *in_prefix(const dl_journal *self, const char *path)
{
    if (dl_path_is_absolute(path)) {
        return path;
    }
    return dl_path_join(self->arena, self->dir, path);
}

dl_status dl_claim_folder(dl_arena *arena, const dl_context *context, const char *dir,
                          dl_error *err)
{
    return dl_hold_lock_file(arena, dir, DL_CLAIM_FILE, dl_path_join(arena, dir, DL_RECORD_FILE),
                             &context->events, err);
}

const char *dl_path_below(const char *dir, const char *path)
{
    if (dir && dl_starts(path, dir) && path[strlen(dir)] == '/') {
        return path + strlen(dir) + 1;
    }
    return NULL;
}

/* Paths in the prefix are kept relative, so that a copy of it never touches the original. */
static void add_path(const dl_journal *self, cJSON *object, const char *key, const char *path)
{
    const char *relative = dl_path_below(self->dir, path);
    dl_json_add_str(object, key, dl_or(relative, path));
}

static dl_status save(const dl_journal *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *json = dl_json_new(scratch);
    dl_json_add_u64(json, "format", 1);
    dl_json_add_str(json, "toolkit", self->toolkit);
    cJSON *steps = dl_json_add_array(json, "steps");
    DL_EACH (each, &self->steps) {
        cJSON *object = dl_json_add_object(steps, NULL);
        dl_json_add_str(object, "do", step_names[each->kind]);
        add_path(self, object, "from", each->from);
        add_path(self, object, "to", each->to);
        dl_json_add_str(object, "inode", dl_format(scratch, "%" PRIu64, each->inode));
    }
    return dl_write_text(in_prefix(self, JOURNAL), dl_json_print(scratch, json), err);
}

static dl_status load(dl_journal *self, const char *path, dl_error *err)
{
    cJSON *json = NULL;
    const cJSON *object = NULL;
    DL_TRY(dl_read_json(self->arena, path, LARGEST_JOURNAL, &json, err));
    DL_TRY(dl_json_check_format(json, 1, path, err));
    self->toolkit = dl_json_str(json, "toolkit");
    const cJSON *steps = dl_json_get(json, "steps");
    cJSON_ArrayForEach (object, steps) {
        const char *name = dl_json_str(object, "do");
        const char *from = dl_json_str(object, "from");
        const char *to = dl_json_str(object, "to");
        const char *inode = dl_json_str(object, "inode");
        step read = {0};
        while (read.kind < VACATE && !dl_eq(name, step_names[read.kind])) {
            read.kind++;
        }
        if (!dl_eq(name, step_names[read.kind]) || !from || !to || !inode ||
            !dl_parse_u64(inode, &read.inode)) {
            return dl_fail(err, DL_EINTEGRITY, "%s is damaged at step %zu", path,
                           self->steps.len + 1);
        }
        read.from = in_prefix(self, from);
        read.to = in_prefix(self, to);
        DL_PUSH(self->arena, &self->steps, read);
    }
    return DL_OK;
}

static dl_status exchange(const step *each, dl_error *err)
{
    if (!dl_try_exchange(each->from, each->to)) {
        dl_error_set(err, DL_EFAIL, "cannot replace %s: the system refused to swap it", each->to);
        return dl_hint(err, "check that it is yours, and not a mount point");
    }
    return DL_OK;
}

static dl_status undo_step(const step *each, dl_error *err)
{
    if (each->kind == EXCHANGE) {
        if (dl_stat_link(each->to).inode == each->inode) {
            return exchange(each, err);
        }
        return DL_OK;
    }
    if (present(each->from)) {
        return DL_OK;
    }
    if (present(each->to)) {
        return dl_rename(each->to, each->from, err);
    }
    /* Create `from` to mark the step as undone. Otherwise a repeated undo would move away the
     * original folder, which undoing the previous step is about to put back. */
    if (each->kind != VACATE) {
        return DL_OK;
    }
    return dl_make_dir(each->from, err);
}

static dl_status flush_folders(const dl_journal *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs folders = {0};
    DL_EACH (each, &self->steps) {
        dl_strs_add(scratch, &folders, dl_path_parent(scratch, each->from));
        dl_strs_add(scratch, &folders, dl_path_parent(scratch, each->to));
    }
    DL_EACH (folder, &folders) {
        if (dl_is_dir(*folder)) {
            DL_TRY(dl_sync_dir(*folder, err));
        }
    }
    return DL_OK;
}

/* Makes the commit or the undo final. It uses a rename, which works on a full disk. */
static dl_status conclude(const dl_journal *self, dl_error *err)
{
    const char *journal = in_prefix(self, JOURNAL);
    const char *settled = in_prefix(self, SETTLED);
    DL_TRY(flush_folders(self, err));
    DL_TRY(dl_rename(journal, settled, err));
    if (dl_sync_dir(in_prefix(self, WORK), err) != DL_OK) {
        dl_error ignored;
        /* The flush failed. If the rename cannot be reverted, treat it as a success. */
        if (dl_rename(settled, journal, &ignored) != DL_OK) {
            return DL_OK;
        }
        return dl_failure(err->status);
    }
    return DL_OK;
}

/* Returns `path` relative to the prefix; NULL if it is outside the prefix or inside .dlenv, where
 * the user has no files. */
static const char *users_path(const dl_journal *self, const char *path)
{
    const char *below = dl_path_below(self->dir, path);
    if (below && !dl_path_below(DL_PREFIX_META, below)) {
        return below;
    }
    return NULL;
}

/* Saves the user's files after an undo: since the kill, the user may have worked in the folders
 * that the undo has just moved out of the prefix. */
static dl_status rescue(const dl_journal *self, dl_error *err)
{
    dl_rescue saver = {self->arena, &self->context->events, self->dir, {0}, NULL};
    if (present(in_prefix(self, MADE))) {
        DL_TRY(dl_listing_read(self->arena, in_prefix(self, MADE), &saver.written, err));
    }
    DL_EACH (each, &self->steps) {
        if (dl_eq(each->to, in_prefix(self, DL_LISTING_FILE)) && present(each->from)) {
            DL_TRY(dl_listing_read(self->arena, each->from, &saver.written, err));
        }
    }
    DL_EACH (each, &self->steps) {
        const char *brought = users_path(self, each->to);
        const char *cleared = users_path(self, each->from);
        dl_strs names = {0};
        if (brought && each->kind == VACATE && saver.written.len == 0) {
            if (dl_list_dir(self->arena, each->from, &names, err) == DL_OK && names.len > 0) {
                DL_TRY(dl_rescue_whole(&saver, each->from, brought, err));
            }
        } else if (brought && !cleared) {
            DL_TRY(dl_rescue_files(&saver, each->from, brought, err));
        } else if (cleared && !brought && dl_path_below(in_prefix(self, WORK), each->to) &&
                   present(each->to)) {
            /* The undo could not move this back: the user has created something at its path. */
            DL_TRY(dl_rescue_whole(&saver, each->to, cleared, err));
        }
    }
    return DL_OK;
}

static dl_status undo(const dl_journal *self, bool after_kill, dl_error *err)
{
    if (!present(in_prefix(self, JOURNAL))) {
        return DL_OK;
    }
    /* Once rescued files have moved, the paths no longer show how far the undo got, so a marker
     * file records that the steps are undone. */
    const char *mark = in_prefix(self, UNDONE);
    if (!present(mark)) {
        for (size_t i = self->steps.len; i-- > 0;) {
            DL_TRY(undo_step(&self->steps.items[i], err));
        }
    }
    if (after_kill) {
        DL_TRY(flush_folders(self, err));
        DL_TRY(dl_make_dir(mark, err));
        DL_TRY(rescue(self, err));
    }
    return conclude(self, err);
}

/* The prefix whose work folder is in the toolkit, or NULL. */
static const char *maker_of(dl_arena *arena, const char *toolkit)
{
    char *text = NULL;
    dl_error ignored;
    const char *path = dl_path_join(arena, toolkit, MAKER);
    if (dl_read_file(arena, path, DL_MIB, &text, NULL, &ignored) != DL_OK) {
        return NULL;
    }
    return text;
}

static dl_status claim_toolkit(const dl_journal *self, dl_error *err)
{
    if (dl_claim_folder(self->arena, self->context, self->toolkit, err) != DL_OK) {
        DL_TRY(dl_check_interrupt(err));
        return dl_hint(err,
                       "changing the toolkit %s takes its owner's rights; a prefix made "
                       "without --cuda-home needs none",
                       self->toolkit);
    }
    const char *maker = maker_of(self->arena, self->toolkit);
    if (maker && !dl_eq(maker, self->dir) && present(dl_path_join(self->arena, maker, JOURNAL))) {
        dl_error_set(err, DL_EFAIL, "a change to %s for the prefix %s was cut short", self->toolkit,
                     maker);
        return dl_hint(err, "`dlenv verify %s` undoes it", dl_quote_sh(self->arena, maker));
    }
    return DL_OK;
}

static dl_status tidy(const dl_journal *self, dl_error *err)
{
    if (self->toolkit) {
        DL_TRY(dl_remove_tree(dl_path_join(self->arena, self->toolkit, WORK), err));
    }
    return dl_remove_tree(in_prefix(self, WORK), err);
}

bool dl_journal_pending(const char *dir)
{
    DL_SCRATCH(scratch);
    return present(dl_path_join(scratch, dir, JOURNAL));
}

static dl_status recover(const dl_context *context, const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_journal self = {.arena = scratch, .context = context, .dir = dir};
    bool pending = dl_journal_pending(dir);
    if (maker_of(scratch, dir)) {
        dl_error_set(err, DL_EUSAGE, "%s is the toolkit of the prefix %s, not a prefix", dir,
                     maker_of(scratch, dir));
        return dl_hint(err, "name that prefix instead");
    }
    const char *path = in_prefix(&self, pending ? JOURNAL : SETTLED);
    if (present(path)) {
        DL_TRY(load(&self, path, err));
    }
    if (self.toolkit && dl_is_dir(self.toolkit)) {
        DL_TRY(claim_toolkit(&self, err));
    }
    if (pending) {
        dl_warn(&context->events, "undoing a change to %s that was cut short", dir);
        DL_TRY(undo(&self, true, err));
    }
    return tidy(&self, err);
}

dl_status dl_prefix_claim(dl_arena *arena, const dl_context *context, const char *dir,
                          dl_error *err)
{
    DL_TRY(dl_claim_folder(arena, context, dir, err));
    return recover(context, dir, err);
}

const char *dl_journal_stage(dl_journal *journal, const char *path)
{
    const char *root = dl_path_below(journal->toolkit, path) ? journal->toolkit : journal->dir;
    return dl_format(journal->arena, "%s/" WORK "/%zu", root, ++journal->names);
}

dl_status dl_journal_begin(dl_arena *arena, const dl_context *context, const char *dir,
                           const char *toolkit, dl_journal **journal, dl_error *err)
{
    dl_journal *self = *journal = DL_NEW(arena, dl_journal);
    *self = (dl_journal){.arena = arena, .context = context, .dir = dir, .toolkit = toolkit};
    if (toolkit && claim_toolkit(self, err) != DL_OK) {
        self->toolkit = NULL; /* the toolkit's work folder is not ours to clean up */
        return dl_failure(err->status);
    }
    DL_TRY(tidy(self, err));
    const char *first = dl_journal_stage(self, dir);
    const char *second = dl_journal_stage(self, dir);
    DL_TRY(dl_make_dirs(first, err));
    DL_TRY(dl_make_dirs(second, err));
    self->can_exchange = dl_try_exchange(first, second);
    DL_TRY(save(self, err));
    DL_TRY(dl_sync_dir(in_prefix(self, DL_PREFIX_META), err));
    if (toolkit) {
        DL_TRY(dl_make_dir(dl_path_join(arena, toolkit, WORK), err));
        DL_TRY(dl_write_text(dl_path_join(arena, toolkit, MAKER), dir, err));
    }
    return DL_OK;
}

static void queue(dl_journal *self, step_kind kind, const char *from, const char *to)
{
    step next = {kind, dl_strdup(self->arena, from), dl_strdup(self->arena, to), 0};
    next.inode = kind == EXCHANGE ? dl_stat_link(from).inode : 0;
    DL_PUSH(self->arena, &self->steps, next);
}

void dl_journal_move(dl_journal *journal, const char *from, const char *to)
{
    queue(journal, MOVE, from, to);
}

void dl_journal_discard(dl_journal *journal, const char *path)
{
    if (present(path)) {
        queue(journal, MOVE, path, dl_journal_stage(journal, path));
    }
}

void dl_journal_replace(dl_journal *journal, const char *staged, const char *path)
{
    if (journal->can_exchange && present(path) && !dl_path_below(journal->toolkit, path)) {
        queue(journal, EXCHANGE, staged, path);
    } else {
        dl_journal_discard(journal, path);
        queue(journal, MOVE, staged, path);
    }
}

dl_status dl_journal_apply(dl_journal *journal, dl_error *err)
{
    if (journal->applied == journal->steps.len) {
        return DL_OK;
    }
    DL_TRY(dl_check_interrupt(err));
    DL_TRY(flush_folders(journal, err));
    DL_TRY(save(journal, err));
    for (; journal->applied < journal->steps.len; journal->applied++) {
        const step *next = &journal->steps.items[journal->applied];
        if (next->kind != VACATE) {
            DL_TRY(next->kind == MOVE ? dl_rename(next->from, next->to, err) : exchange(next, err));
        }
    }
    return DL_OK;
}

dl_status dl_journal_vacate(dl_journal *journal, const char *path, const char **before,
                            dl_error *err)
{
    *before = dl_journal_stage(journal, path);
    if (present(path)) {
        queue(journal, MOVE, path, *before);
    }
    DL_TRY(dl_journal_apply(journal, err));
    queue(journal, VACATE, dl_journal_stage(journal, path), path);
    return dl_journal_apply(journal, err);
}

dl_status dl_journal_note_made(dl_journal *journal, const dl_entries *made, dl_error *err)
{
    return dl_listing_write(in_prefix(journal, MADE), made, err);
}

dl_status dl_journal_end(dl_journal *journal, dl_status status, dl_error *err)
{
    dl_error later;
    if (status == DL_OK) {
        status = dl_journal_apply(journal, err);
    }
    if (status == DL_OK) {
        status = conclude(journal, err);
    }
    if (status != DL_OK && undo(journal, false, &later) != DL_OK) {
        dl_warn(&journal->context->events, "%s; the next dlenv command on %s finishes the undo",
                later.message, journal->dir);
    } else if (tidy(journal, &later) != DL_OK) {
        dl_warn(&journal->context->events, "%s; the next install tidies up", later.message);
    }
    return status;
}
