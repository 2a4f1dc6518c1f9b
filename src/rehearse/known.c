/* What the catalog knows of libraries, by their names. */
#include <ctype.h>

#include "stack.h"

#define LONGEST_NAME 512

static void copy_folded(char to[LONGEST_NAME], const char *from, size_t length)
{
    length = DL_MIN(length, LONGEST_NAME - 1);
    for (size_t i = 0; i < length; i++) {
        to[i] = (char)tolower((unsigned char)from[i]);
    }
    to[length] = '\0';
}

/* Allocates nothing, because it is called for every name and every row. */
bool matches_any(const char *patterns, const char *text)
{
    char name[LONGEST_NAME], pattern[LONGEST_NAME];
    copy_folded(name, text, strlen(text));
    while (*patterns) {
        size_t length = strcspn(patterns, " ");
        copy_folded(pattern, patterns, length);
        if (length > 0 && dl_glob(pattern, name)) {
            return true;
        }
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

const cJSON *known_libraries(dl_arena *arena)
{
    static const char path[] = "catalog/rehearsal/libraries.json";
    cJSON *json = NULL;
    dl_error built_in;
    dl_json_parse(arena, dl_embedded_text(path), path, &json, &built_in);
    return json;
}

bool known_is_base(const stack *self, const char *name)
{
    const cJSON *lines = dl_json_get(self->known, "base"), *line = NULL;
    cJSON_ArrayForEach (line, lines) {
        if (matches_any(line->valuestring, name)) {
            return true;
        }
    }
    return false;
}

const cJSON *known_row(const stack *self, const char *list, const char *name, const char *cuda)
{
    const cJSON *rows = dl_json_get(self->known, list), *row = NULL;
    cJSON_ArrayForEach (row, rows) {
        if ((!cuda || dl_eq(dl_json_str(row, "cuda"), cuda)) &&
            matches_any(dl_json_str(row, "files"), name)) {
            return row;
        }
    }
    return NULL;
}

bool is_made_by_nvidia(const stack *self, const library *file)
{
    return !file->binary->is_module &&
           known_row(self, "made_by_nvidia", dl_path_name(file->path), NULL) != NULL;
}

const char *known_cuda_of(const stack *self, const binary *file)
{
    DL_EACH (name, &file->needed) {
        const cJSON *row =
            known_is_base(self, *name) ? NULL : known_row(self, "nvidia", *name, NULL);
        if (row && !dl_json_bool(row, "shared_name")) {
            return dl_json_str(row, "cuda");
        }
    }
    if (file->ptx_cuda && dl_major(file->ptx_cuda) > 0) {
        return dl_format(self->arena, "%" PRIu64, dl_major(file->ptx_cuda));
    }
    return NULL;
}
