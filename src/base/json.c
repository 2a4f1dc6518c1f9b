#include "dlenv/base.h"

/* Limits the number of values: two bytes of JSON can take a hundred bytes of memory. */
#define MOST_VALUES 2000000

static void release(void *json)
{
    cJSON_Delete(json);
}

/* Returns an upper bound on the number of values: punctuation inside strings is counted too. */
static size_t count_values(const char *text)
{
    size_t count = 0;
    for (; *text; text++) {
        count += *text == ',' || *text == '[' || *text == '{';
    }
    return count;
}

dl_status dl_json_parse(dl_arena *arena, const char *text, const char *what, cJSON **json,
                        dl_error *err)
{
    if (count_values(text) > MOST_VALUES) {
        return dl_fail(err, DL_EUSAGE, "%s has more JSON values than the limit of %d", what,
                       MOST_VALUES);
    }
    if (!text[strspn(text, " \t\r\n")]) {
        return dl_fail(err, DL_EUSAGE, "%s is empty, and should hold JSON", what);
    }
    const char *end = text;
    *json = cJSON_ParseWithOpts(text, &end, true);
    if (!*json) {
        size_t line = 1;
        for (const char *c = text; c < end && *c; c++) {
            line += *c == '\n' ? 1 : 0;
        }
        return dl_fail(err, DL_EUSAGE, "%s is not valid JSON (line %zu)", what, line);
    }
    dl_defer(arena, release, *json);
    return DL_OK;
}

dl_status dl_json_check_format(const cJSON *json, int newest, const char *what, dl_error *err)
{
    uint64_t format = 0;
    if (!dl_json_u64(json, "format", &format) || format == 0) {
        return dl_fail(err, DL_EUSAGE, "%s has no \"format\" number", what);
    }
    if (format > (uint64_t)newest) {
        dl_error_set(err, DL_EUSAGE, "%s has format %" PRIu64 ", and this dlenv reads up to %d",
                     what, format, newest);
        return dl_hint(err, "use a newer dlenv");
    }
    return DL_OK;
}

char *dl_json_print(dl_arena *arena, const cJSON *json)
{
    /* Replace cJSON's layout tabs with spaces (tabs inside strings are already escaped). Also
     * escape DEL and the C1 codes, which cJSON leaves raw and a terminal would act on. */
    char *printed = dl_allocated(cJSON_Print(json));
    dl_buf out = {.arena = arena};
    for (const char *rest = printed; *rest;) {
        size_t length = strcspn(rest, "\t\x7F\xC2");
        dl_buf_add(&out, rest, length);
        rest += length;
        size_t control = *rest ? dl_control_length(rest) : 0;
        if (*rest == '\t') {
            dl_buf_puts(&out, rest > printed && rest[-1] == ':' ? " " : "  ");
        } else if (control) {
            dl_buf_printf(&out, "\\u%04x", (unsigned char)rest[control - 1]);
        } else if (*rest) {
            dl_buf_putc(&out, *rest);
        }
        rest += control ? control : *rest != '\0';
    }
    cJSON_free(printed);
    dl_buf_putc(&out, '\n');
    return dl_buf_str(&out);
}

cJSON *dl_json_get(const cJSON *object, const char *key)
{
    if (!cJSON_IsObject(object)) {
        return NULL;
    }
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

const char *dl_json_str(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(dl_json_get(object, key));
}

bool dl_json_bool(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(dl_json_get(object, key));
}

bool dl_json_u64(const cJSON *object, const char *key, uint64_t *value)
{
    const cJSON *item = dl_json_get(object, key);
    if (item && cJSON_IsString(item)) {
        return dl_parse_u64(item->valuestring, value);
    }
    if (!item || !cJSON_IsNumber(item) ||
        !(item->valuedouble >= 0 && item->valuedouble <= 0x1p53) ||
        (double)(uint64_t)item->valuedouble < item->valuedouble) {
        return false;
    }
    *value = (uint64_t)item->valuedouble;
    return true;
}

dl_strs dl_json_strs(dl_arena *arena, const cJSON *object, const char *key)
{
    dl_strs list = {0};
    const cJSON *array = dl_json_get(object, key), *item = NULL;
    if (cJSON_IsArray(array)) {
        cJSON_ArrayForEach (item, array) {
            if (cJSON_IsString(item)) {
                DL_PUSH(arena, &list, item->valuestring);
            }
        }
    }
    return list;
}

cJSON *dl_json_new(dl_arena *arena)
{
    cJSON *root = dl_allocated(cJSON_CreateObject());
    dl_defer(arena, release, root);
    return root;
}

static cJSON *attach(cJSON *parent, const char *key, cJSON *item)
{
    dl_allocated(item);
    if (!(key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))) {
        abort();
    }
    return item;
}

cJSON *dl_json_add_object(cJSON *parent, const char *key)
{
    return attach(parent, key, cJSON_CreateObject());
}

cJSON *dl_json_add_array(cJSON *parent, const char *key)
{
    return attach(parent, key, cJSON_CreateArray());
}

void dl_json_add_str(cJSON *parent, const char *key, const char *value)
{
    if (value) {
        attach(parent, key, cJSON_CreateString(value));
    }
}

void dl_json_add_u64(cJSON *parent, const char *key, uint64_t value)
{
    dl_json_add_number(parent, key, (double)value);
}

void dl_json_add_number(cJSON *parent, const char *key, double value)
{
    attach(parent, key, cJSON_CreateNumber(value));
}

void dl_json_add_bool(cJSON *parent, const char *key, bool value)
{
    attach(parent, key, cJSON_CreateBool(value));
}

void dl_json_add_strs(cJSON *parent, const char *key, const dl_strs *values)
{
    cJSON *array = dl_json_add_array(parent, key);
    DL_EACH (value, values) {
        dl_json_add_str(array, NULL, *value);
    }
}

void dl_json_add_copy(cJSON *parent, const char *key, const cJSON *value)
{
    if (value) {
        attach(parent, key, cJSON_Duplicate(value, true));
    }
}
