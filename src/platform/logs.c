/* Another program's output: its last lines for an error message, and all of it in a log file. */
#include "dlenv/platform.h"

#define LINES_SHOWN 15
#define BYTES_SHOWN 2500

const char *dl_save_log(dl_arena *arena, const dl_context *context, const char *stem,
                        const char *text)
{
    const char *const folders[] = {dl_path_join(arena, context->home, "logs"), dl_temp_dir(arena)};
    const char *name = dl_random_name(arena, stem);
    dl_error ignored;
    for (size_t i = 0; i < DL_COUNT(folders); i++) {
        const char *path = dl_format(arena, "%s/%s.log", folders[i], name);
        if (dl_make_dirs(folders[i], &ignored) == DL_OK &&
            dl_write_text(path, text, &ignored) == DL_OK) {
            return path;
        }
    }
    return NULL;
}

const char *dl_last_lines(dl_arena *arena, const char *text)
{
    size_t length = strlen(text);
    dl_strs lines = dl_fields(arena, text + length - DL_MIN(length, BYTES_SHOWN), "\r\n");
    dl_buf shown = {.arena = arena};
    for (size_t i = lines.len - DL_MIN(lines.len, LINES_SHOWN); i < lines.len; i++) {
        dl_buf_printf(&shown, "\n  %s", dl_printable(arena, lines.items[i]));
    }
    return dl_buf_str(&shown);
}
