/* The two forms of a catalog file: tab-separated tables, and a recipe in JSON. */
#include "tables.h"

#include "dlenv/pep.h"

#define NEWEST_FORMAT 1

typedef struct {
    dl_arena *arena;
    const table *of;
    row constants;
    DL_VEC(size_t) places; /* each heading column's index in the table; empty until read */
    row_sink sink;
    void *user;
} reader;

static const char *cell_value(dl_arena *arena, const char *text)
{
    size_t length = strlen(text);
    const char *value = text;
    if (length && (text[0] == ' ' || text[length - 1] == ' ')) {
        value = dl_trim(arena, text);
    }
    return value[0] && !dl_eq(value, "-") ? value : NULL;
}

static dl_status start_table(reader *in, const char *name, dl_error *err)
{
    dl_strs names = {0};
    in->of = dl_eq_nocase(name, dl_components_table.name) ? &dl_components_table : NULL;
    for (size_t i = 0; i < TABLE_RECIPES; i++) {
        DL_PUSH(in->arena, &names, dl_catalog_tables[i].name);
        if (dl_eq_nocase(name, dl_catalog_tables[i].name)) {
            in->of = &dl_catalog_tables[i];
        }
    }
    if (!in->of) {
        dl_error_set(err, DL_EUSAGE, "there is no table \"%.80s\"", name);
        return dl_hint(err, "the tables are %s", dl_join(in->arena, &names, ", "));
    }
    in->constants = (row){0};
    in->places.len = 0;
    return DL_OK;
}

/* "@table NAME", "@format N" or "@COLUMN VALUE". */
static dl_status read_setting(reader *in, const char *line, dl_error *err)
{
    size_t length = strcspn(line, " \t");
    const char *key = dl_strndup(in->arena, line, length);
    const char *value = dl_trim(in->arena, line + length);
    if (dl_eq_nocase(key, "table")) {
        return start_table(in, value, err);
    }
    if (dl_eq_nocase(key, "format")) {
        uint64_t format = 0;
        if (dl_parse_u64(value, &format) && format >= 1 && format <= NEWEST_FORMAT) {
            return DL_OK;
        }
        dl_error_set(err, DL_EUSAGE, "it has format %.20s, and this dlenv reads up to %d", value,
                     NEWEST_FORMAT);
        return dl_hint(err, "use a newer dlenv");
    }
    if (!in->of) {
        return dl_fail(err, DL_EUSAGE, "@%.80s comes before any @table line", key);
    }
    size_t place = 0;
    DL_TRY(dl_table_column(in->of, key, &place, err));
    in->constants.cells[place] = cell_value(in->arena, value);
    return DL_OK;
}

static dl_status read_heading(reader *in, const char *line, dl_error *err)
{
    dl_strs names = dl_fields(in->arena, line, "\t");
    bool seen[MAX_COLUMNS] = {0};
    DL_EACH (name, &names) {
        size_t place = 0;
        DL_TRY(dl_table_column(in->of, dl_trim(in->arena, *name), &place, err));
        if (seen[place]) {
            return dl_fail(err, DL_EUSAGE, "the heading has \"%s\" twice", *name);
        }
        seen[place] = true;
        DL_PUSH(in->arena, &in->places, place);
    }
    return DL_OK;
}

static dl_status read_row(reader *in, const char *line, dl_error *err)
{
    dl_strs texts = dl_split(in->arena, line, '\t');
    row cells = in->constants;
    for (size_t i = 0; i < texts.len; i++) {
        const char *value = cell_value(in->arena, texts.items[i]);
        if (value && i >= in->places.len) {
            return dl_fail(err, DL_EUSAGE, "the row has more cells than the heading's %zu",
                           in->places.len);
        }
        if (value) {
            cells.cells[in->places.items[i]] = value;
        }
    }
    DL_TRY(dl_table_check(in->arena, in->of, &cells, err));
    return in->sink(in->user, in->of, &cells, err);
}

static dl_status read_line(reader *in, const char *line, dl_error *err)
{
    const char *start = line + strspn(line, " \t");
    if (*start == '\0' || *start == '#') {
        return DL_OK;
    }
    if (*start == '@') {
        return read_setting(in, start + 1, err);
    }
    if (!in->of) {
        dl_error_set(err, DL_EUSAGE, "a row comes before any @table line");
        return dl_hint(err, "start with a line such as `@table files`");
    }
    if (in->places.len) {
        return read_row(in, line, err);
    }
    return read_heading(in, line, err);
}

dl_status dl_tsv_read(dl_arena *arena, const char *text, const char *what, row_sink sink,
                      void *user, dl_error *err)
{
    reader in = {.arena = arena, .sink = sink, .user = user};
    dl_strs lines = dl_lines(arena, text);
    for (size_t i = 0; i < lines.len; i++) {
        if (read_line(&in, lines.items[i], err) != DL_OK) {
            return dl_wrap(err, "%s line %zu", what, i + 1);
        }
    }
    return DL_OK;
}

static dl_status read_requirements(dl_arena *arena, const cJSON *list, const char **text,
                                   dl_error *err)
{
    dl_strs lines = {0};
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        if (!cJSON_IsString(item) || strchr(item->valuestring, '\n')) {
            break;
        }
        dl_requirement requirement;
        DL_TRY(dl_requirement_parse(arena, item->valuestring, &requirement, err));
        DL_PUSH(arena, &lines, requirement.text);
    }
    if (item || !cJSON_IsArray(list)) {
        return dl_fail(err, DL_EUSAGE, "\"requirements\" must be a list of one-line strings");
    }
    *text = lines.len ? dl_join(arena, &lines, "\n") : NULL;
    return DL_OK;
}

static dl_status read_recipe_fields(dl_arena *arena, const cJSON *json, row *cells, dl_error *err)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json) {
        size_t place = 0;
        if (dl_eq(item->string, "format") || cJSON_IsNull(item)) {
            continue;
        }
        DL_TRY(dl_table_column(&dl_catalog_tables[TABLE_RECIPES], item->string, &place, err));
        if (dl_eq_nocase(item->string, "requirements")) {
            DL_TRY(read_requirements(arena, item, &cells->cells[place], err));
        } else if (cJSON_IsString(item)) {
            cells->cells[place] = cell_value(arena, item->valuestring);
        } else {
            return dl_fail(err, DL_EUSAGE, "\"%s\" must be a string, in quotes", item->string);
        }
    }
    return dl_table_check(arena, &dl_catalog_tables[TABLE_RECIPES], cells, err);
}

dl_status dl_recipe_read(dl_arena *arena, const char *text, const char *path, row_sink sink,
                         void *user, dl_error *err)
{
    cJSON *json = NULL;
    DL_TRY(dl_json_parse(arena, text, path, &json, err));
    DL_TRY(dl_json_check_format(json, NEWEST_FORMAT, path, err));
    const char *file = dl_path_name(path);
    row cells = {{dl_strndup(arena, file, strlen(file) - strlen(".json"))}};
    if (read_recipe_fields(arena, json, &cells, err) != DL_OK) {
        return dl_wrap(err, "%s", path);
    }
    return sink(user, &dl_catalog_tables[TABLE_RECIPES], &cells, err);
}
