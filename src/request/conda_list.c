/* What `conda list` prints: a table, NAME=VERSION=BUILD with --export, or URLs with --explicit. */
#include "conda_file.h"

#define BLANKS " \t"

static const char *start_of(const char *line)
{
    return line + strspn(line, BLANKS);
}

static bool is_explicit_mark(const char *line)
{
    DL_SCRATCH(scratch);
    return *start_of(line) == '@' && dl_eq_nocase(dl_trim(scratch, line), "@EXPLICIT");
}

static bool is_table_title(const char *line)
{
    return dl_starts(start_of(line), "# packages in environment at");
}

/* Whether a line is NAME=VERSION=BUILD. No pip requirement has two single equals signs. */
static bool is_exported(const char *line)
{
    DL_SCRATCH(scratch);
    const char *text = dl_trim(scratch, line);
    return *text != '-' && !strpbrk(text, BLANKS "<>!~;@/#") && !strstr(text, "==") &&
           dl_fields(scratch, text, "=").len == 3;
}

bool conda_is_list(const dl_strs *lines)
{
    DL_EACH (line, lines) {
        const char *text = start_of(*line);
        if (is_explicit_mark(text) || is_table_title(text) ||
            dl_starts(text, "# $ conda create --name")) {
            return true;
        }
        if (*text && *text != '#') {
            return is_exported(text);
        }
    }
    return false;
}

/* Reads a row of the table: NAME VERSION BUILD, and a channel unless that is `defaults`. */
static void read_row(conda_file *file, const char *text, size_t number)
{
    dl_strs cells = dl_fields(file->arena, text, BLANKS);
    dl_error err;
    if (cells.len == 4 && !dl_eq(cells.items[3], "pypi") && *cells.items[3] != '<' &&
        dl_request_add_channel(file->arena, file->request, cells.items[3], ".", &err) != DL_OK) {
        conda_file_blame(file, number, &err);
    }
    if (cells.len == 3 || cells.len == 4) {
        cells.len = 3;
        text = dl_join(file->arena, &cells, "=");
    }
    conda_file_add(file, text, number, false);
}

void conda_list_read(conda_file *file, const dl_strs *lines)
{
    bool is_explicit = false, is_table = false;
    for (size_t i = 0; i < lines->len && file->problems->len < DL_MOST_PROBLEMS; i++) {
        if (!*start_of(lines->items[i])) {
            continue;
        }
        const char *text = dl_trim(file->arena, lines->items[i]);
        if (dl_starts(text, "# platform:")) {
            file->request->conda_subdir = dl_trim(file->arena, strchr(text, ':') + 1);
        }
        is_table |= is_table_title(text);
        is_explicit |= is_explicit_mark(text);
        if (*text == '#' || is_explicit_mark(text)) {
            continue;
        }
        const char *comment = strstr(text, " #");
        if (comment) {
            text = dl_strndup(file->arena, text, (size_t)(comment - text));
        }
        if (is_table) {
            read_row(file, text, i + 1);
        } else {
            conda_file_add(file, text, i + 1, is_explicit);
        }
    }
}
