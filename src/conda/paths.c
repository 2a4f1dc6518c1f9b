/* Reading a package's list of files, and replacing its build prefix with the real one. */
#include "dlenv/conda.h"

/* The placeholder implied by a line of info/has_prefix that has only a path. */
#define FIRST_PLACEHOLDER "/opt/anaconda1anaconda2anaconda3"

dl_status dl_conda_paths_parse(dl_arena *arena, const char *json, dl_conda_paths *paths,
                               dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *root = NULL;
    *paths = (dl_conda_paths){0};
    if (dl_json_parse(scratch, json, "its info/paths.json", &root, err) != DL_OK) {
        return err->status = DL_EINTEGRITY;
    }
    const cJSON *list = dl_json_get(root, "paths"), *each = NULL;
    if (!cJSON_IsArray(list)) {
        return dl_fail(err, DL_EINTEGRITY, "its info/paths.json lists no paths");
    }
    cJSON_ArrayForEach (each, list) {
        const char *placeholder = dl_json_str(each, "prefix_placeholder");
        dl_conda_path path = {
            .path = dl_strdup(arena, dl_json_str(each, "_path")),
            .placeholder = placeholder && *placeholder ? dl_strdup(arena, placeholder) : NULL,
            .is_binary = dl_eq(dl_json_str(each, "file_mode"), "binary"),
            .is_folder = dl_eq(dl_json_str(each, "path_type"), "directory"),
            .no_link = dl_json_bool(each, "no_link"),
        };
        if (!path.path) {
            return dl_fail(err, DL_EINTEGRITY, "an entry of its info/paths.json has no path");
        }
        DL_PUSH(arena, paths, path);
    }
    return DL_OK;
}

/* Splits a line into words, any of which may be in double quotes. */
static dl_strs split_quoted(dl_arena *arena, const char *line)
{
    dl_strs words = {0};
    for (line += strspn(line, " \t"); *line; line += strspn(line, " \t")) {
        bool is_quoted = *line == '"';
        line += is_quoted;
        size_t length = strcspn(line, is_quoted ? "\"" : " \t");
        DL_PUSH(arena, &words, dl_strndup(arena, line, length));
        line += length + (is_quoted && line[length]);
    }
    return words;
}

dl_conda_paths dl_conda_paths_parse_old(dl_arena *arena, const char *files, const char *has_prefix)
{
    dl_map placeholders = {0};
    dl_strs lines = dl_fields(arena, has_prefix, "\r\n");
    DL_EACH (line, &lines) {
        dl_strs words = split_quoted(arena, *line);
        dl_conda_path *path = DL_NEW(arena, dl_conda_path);
        *path = (dl_conda_path){.path = *line, .placeholder = FIRST_PLACEHOLDER};
        if (words.len == 3 && *words.items[0]) {
            *path = (dl_conda_path){words.items[2], words.items[0],
                                    .is_binary = dl_eq(words.items[1], "binary")};
        }
        dl_map_put(arena, &placeholders, dl_replace(arena, path->path, "\\", "/"), path);
    }
    dl_conda_paths paths = {0};
    lines = dl_fields(arena, dl_replace(arena, files, "\\", "/"), "\r\n");
    DL_EACH (line, &lines) {
        const dl_conda_path *known = dl_map_get(&placeholders, *line);
        dl_conda_path path = known ? *known : (dl_conda_path){0};
        path.path = *line;
        DL_PUSH(arena, &paths, path);
    }
    return paths;
}

/* Returns the offset of `text` at or after `from`, or `size` if it is not found. */
static size_t find(const char *bytes, size_t size, size_t from, const char *text)
{
    size_t length = strlen(text);
    while (size - from >= length) {
        const char *first = memchr(bytes + from, *text, size - from - length + 1);
        if (!first) {
            break;
        }
        from = (size_t)(first - bytes);
        if (memcmp(first, text, length) == 0) {
            return from;
        }
        from++;
    }
    return size;
}

void dl_conda_replace_in_text(dl_buf *out, const char *bytes, size_t size, const char *placeholder,
                              const char *prefix)
{
    for (size_t from = 0;;) {
        size_t found = find(bytes, size, from, placeholder);
        dl_buf_add(out, bytes + from, found - from);
        if (found == size) {
            return;
        }
        dl_buf_puts(out, prefix);
        from = found + strlen(placeholder);
    }
}

void dl_conda_replace_in_binary(char *bytes, size_t size, const char *placeholder,
                                const char *prefix)
{
    for (size_t start = find(bytes, size, 0, placeholder); start < size;) {
        DL_SCRATCH(scratch);
        const char *terminator = memchr(bytes + start, '\0', size - start);
        size_t length = terminator ? (size_t)(terminator - bytes) - start : size - start;
        dl_buf string = {.arena = scratch};
        dl_conda_replace_in_text(&string, bytes + start, length, placeholder, prefix);
        memset(bytes + start, 0, length);
        memcpy(bytes + start, dl_buf_str(&string), string.len);
        start = find(bytes, size, start + length, placeholder);
    }
}
