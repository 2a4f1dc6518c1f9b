/* Python programs: shebang lines, Windows launchers, and running dlenv's own scripts. */
#include "engine.h"

/* Linux before 5.1 truncates a #! line at this length. */
#define LONGEST_SHEBANG 127
/* Python treats the form feed as whitespace, so it reads this line as a comment, and a docstring
 * may still follow. sh reads it as a command that silently fails, followed by an exec. */
#define EXEC_LINE "\f# 2>/dev/null; exec "

const char *python_shebang(dl_arena *arena, const char *python, bool gui)
{
    python = dl_path_native(arena, python);
    if (dl_host_os() == DL_WINDOWS) {
        python = dl_format(arena, "%.*s%s", (int)(strlen(python) - strlen(".exe")), python,
                           gui ? "w.exe" : ".exe");
        return dl_format(arena, strchr(python, ' ') ? "#!\"%s\"\n" : "#!%s\n", python);
    }
    /* Python reads "coding=" in a comment in the first two lines as the file's encoding. */
    if (strlen(python) + strlen("#!\n") <= LONGEST_SHEBANG && !strchr(python, ' ') &&
        !strstr(python, "coding=")) {
        return dl_format(arena, "#!%s\n", python);
    }
    const char *word = dl_replace(arena, dl_quote_sh(arena, python), "coding=", "coding''=");
    return dl_format(arena, "#!/bin/sh\n" EXEC_LINE "%s \"$0\" \"$@\"\n", word);
}

/* Loads a Windows launcher from pip, which always vendors distlib's. A launcher runs the #! line
 * and the zip that are appended to it. */
static dl_status load_launcher(const job *owner, program_maker *self, bool gui, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf *launcher = &self->launchers[gui];
    const char *name = "pip/_vendor/distlib/t64.exe";
    if (gui) {
        name = "pip/_vendor/distlib/w64.exe";
    }
    const char *path = self->pip_wheel;
    dl_zip zip = {0};
    if (launcher->len > 0) {
        return DL_OK;
    }
    if (path) {
        DL_TRY(dl_zip_open(scratch, path, &zip, err));
    }
    const dl_entry *member = dl_entries_find(&zip.entries, name);
    if (!member) {
        dl_error_set(err, DL_ENOFIT, "%s has no pip, whose launchers the wheels' programs need",
                     self->python);
        return dl_hint(err,
                       "name another interpreter with --python PATH, or add pip to the request");
    }
    launcher->arena = owner->arena;
    return dl_zip_read(dl_inflater_new(scratch), &zip, member, UINT64_MAX,
                       &(dl_sink){dl_sink_to_buffer, launcher}, err);
}

dl_status job_make_program(const job *owner, program_maker *self, const dl_entry_point *point,
                           placement *program, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_arena *arena = owner->arena;
    bool windows = dl_host_os() == DL_WINDOWS;
    const char *code = dl_format(scratch,
                                 "import sys\n"
                                 "from %s import %.*s\n"
                                 "if __name__ == \"__main__\":\n"
                                 "%s"
                                 "    sys.exit(%s())\n",
                                 point->module, (int)strcspn(point->object, "."), point->object,
                                 windows ? "    if sys.argv[0].lower().endswith(\".exe\"):\n"
                                           "        sys.argv[0] = sys.argv[0][:-4]\n"
                                         : "",
                                 point->object);
    const char *first_line = python_shebang(scratch, self->python, point->gui);
    const char *path = dl_path_join(arena, self->folder, point->name);
    dl_buf bytes = {.arena = arena};
    if (windows) {
        DL_TRY(load_launcher(owner, self, point->gui, err));
        dl_buf_add(&bytes, self->launchers[point->gui].data, self->launchers[point->gui].len);
        dl_buf_puts(&bytes, first_line);
        dl_zip_write_single(&bytes, "__main__.py", code);
        path = dl_format(arena, "%s.exe", path);
    } else {
        dl_buf_printf(&bytes, "%s%s", first_line, code);
    }
    *program = (placement){{path, DL_REGULAR, !windows, .size = bytes.len}, .bytes = bytes.data};
    return DL_OK;
}

dl_status job_python_command(const job *self, const char *python, const char *asset,
                             dl_command *command, dl_error *err)
{
    dl_arena *arena = self->arena;
    const char *text = dl_embedded_text(asset);
    const char *program = dl_journal_stage(self->journal, self->dir);
    DL_TRY(write_staged(program, text, strlen(text), false, err));
    *command = (dl_command){.argv = DL_STRS(arena, dl_path_native(arena, python), "-I", "-S", "-W",
                                            "ignore", dl_path_native(arena, program))};
    /* conda's Python finds its DLLs through PATH. */
    const char *libraries = dl_path_join(arena, dl_path_parent(arena, python), "Library/bin");
    if (dl_host_os() == DL_WINDOWS && dl_is_dir(libraries)) {
        const char *path = dl_getenv(arena, "PATH");
        DL_PUSH(arena, &command->env,
                dl_format(arena, "PATH=%s;%s", dl_path_native(arena, libraries), dl_or(path, "")));
    }
    return DL_OK;
}
