/* After a move, points the wheels' programs at the Python in the prefix's new place. */
#include "place.h"

#define LARGEST_SCRIPT (4 * DL_MIB)
#define SH_LINE "#!/bin/sh\n"

typedef struct {
    size_t start, end;
    bool gui;
} span;

static size_t line_end(const char *bytes, size_t size, size_t from)
{
    const char *end = memchr(bytes + from, '\n', size - from);
    if (end) {
        return (size_t)(end - bytes) + 1;
    }
    return size;
}

/* Finds the shebang lines that run the Python of the prefix `dir`, as dlenv or pip writes them. The
 * span is empty if there are none. */
static span find_shebang(const venv *self, const char *bytes, size_t size, const char *dir)
{
    DL_SCRATCH(scratch);
    const char *own = python_shebang(scratch, python_in(scratch, self, dir), false);
    char *python = dl_strdup(scratch, dl_path_native(scratch, python_in(scratch, self, dir)));
    if (dl_ends(python, ".exe")) {
        python[strlen(python) - strlen(".exe")] = '\0';
    }
    if (dl_starts(bytes, own)) {
        return (span){0, strlen(own), false};
    }
    if (dl_starts(bytes, SH_LINE "'''exec' ")) {
        size_t end = line_end(bytes, size, line_end(bytes, size, strlen(SH_LINE)));
        if (strstr(dl_strndup(scratch, bytes, end), python)) {
            return (span){0, end, false};
        }
        return (span){0};
    }
    /* In a launcher, "#!" follows the binary. */
    size_t last = dl_host_os() == DL_WINDOWS ? size : 1;
    for (size_t at = 0; at < last; at++) {
        if (!dl_starts(bytes + at, "#!")) {
            continue;
        }
        const char *program = bytes + at + (bytes[at + 2] == '"' ? 3 : 2);
        if (dl_starts(program, python)) {
            return (span){at, line_end(bytes, size, at), program[strlen(python)] == 'w'};
        }
    }
    return (span){0};
}

/* The staged file may be a hard link to the old one, so it is replaced and not written to. */
static dl_status replace_staged(const venv *self, const char *path, const dl_buf *bytes,
                                bool is_unedited, dl_error *err)
{
    dl_arena *arena = self->job->arena;
    const char *staged =
        dl_path_join(arena, self->area->stage, dl_path_below(self->area->name, path));
    bool executable = dl_stat_link(staged).executable;
    DL_TRY(dl_remove(staged, err));
    DL_TRY(write_staged(staged, bytes->data, bytes->len, executable, err));
    if (is_unedited) {
        dl_entry *entry = &job_placement(self->job, path)->entry;
        entry->size = bytes->len;
        entry->sha256 = dl_sha256_of(arena, bytes->data, bytes->len);
        DL_TRY(dl_set_mtime(staged, entry->mtime, err));
    }
    return DL_OK;
}

static bool is_kept_unedited(const venv *self, const placement *file)
{
    return file && file->kept && job_state(self->job, file->kept) == DL_INTACT;
}

/* Updates the script's digest and size in its package's RECORD. */
static dl_status amend_record(const venv *self, const placement *script_file, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *ending =
        dl_format(scratch, "../%s", dl_path_below(self->area->name, script_file->entry.path));
    DL_EACH (entry, &script_file->owner->recorded) {
        const char *path = (*entry)->path;
        const char *below = dl_path_below(self->site, path);
        if (!below || !dl_ends(below, ".dist-info/RECORD") ||
            !is_kept_unedited(self, job_placement(self->job, path))) {
            continue;
        }
        char *text = NULL;
        DL_TRY(dl_read_file(
            scratch,
            dl_path_join(scratch, self->area->stage, dl_path_below(self->area->name, path)), DL_GIB,
            &text, NULL, err));
        dl_record_rows rows = dl_record_rows_parse(scratch, text);
        dl_buf amended = {.arena = scratch};
        bool found = false;
        DL_EACH (row, &rows) {
            if (dl_ends(row->path, ending)) {
                row->hash = dl_record_hash(scratch, script_file->entry.sha256);
                row->size = dl_format(scratch, "%" PRIu64, script_file->entry.size);
                found = true;
            }
            dl_record_row_write(&amended, row);
        }
        DL_TRY(found ? replace_staged(self, path, &amended, true, err) : DL_OK);
    }
    return DL_OK;
}

static dl_status rebind_script(const venv *self, const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    const job *owner = self->job;
    const char *staged =
        dl_path_join(scratch, self->area->stage, dl_path_below(self->area->name, path));
    dl_stat info = dl_stat_link(staged);
    char *bytes = NULL;
    size_t size = 0;
    if (info.kind != DL_REGULAR || info.size > LARGEST_SCRIPT) {
        return DL_OK;
    }
    DL_TRY(dl_read_file(scratch, staged, LARGEST_SCRIPT, &bytes, &size, err));
    span old = find_shebang(self, bytes, size, owner->old.record.dir);
    if (old.end == 0) {
        return DL_OK;
    }
    dl_buf rebound = {.arena = scratch};
    dl_buf_add(&rebound, bytes, old.start);
    dl_buf_puts(&rebound, python_shebang(scratch, self->programs.python, old.gui));
    dl_buf_add(&rebound, bytes + old.end, size - old.end);
    const placement *file = job_placement(owner, path);
    bool is_unedited = is_kept_unedited(self, file);
    DL_TRY(replace_staged(self, path, &rebound, is_unedited, err));
    if (is_unedited && file->owner) {
        return amend_record(self, file, err);
    }
    return DL_OK;
}

/* Rebinds the user's own programs too, or their pip would keep changing the original prefix. */
dl_status rebind_scripts(void *state, dl_error *err)
{
    DL_SCRATCH(scratch);
    const venv *self = state;
    const char *folder = dl_path_below(self->area->name, scripts_folder(self));
    dl_strs names = {0};
    const char *staged = dl_path_join(scratch, self->area->stage, folder);
    if (dl_is_dir(staged)) {
        DL_TRY(dl_list_dir(scratch, staged, &names, err));
    }
    DL_EACH (name, &names) {
        DL_TRY(rebind_script(self, dl_path_join(scratch, scripts_folder(self), *name), err));
    }
    return DL_OK;
}
