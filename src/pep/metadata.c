/* The headers of a wheel's METADATA. */
#include "scan.h"

/* Longer than this, a License header holds the licence's text and not its name. */
#define MAX_LICENSE 80
/* A licence's text, folded over many lines, counts as one header. */
#define MAX_HEADERS 10000
#define MAX_REQUIREMENTS_SIZE DL_MIB

typedef struct {
    const char *name; /* lower case */
    dl_buf value;
    bool folded;
} header;

typedef DL_VEC(header) headers;

static headers read_headers(dl_arena *arena, const char *text)
{
    headers list = {0};
    pep_take(&text, "\xEF\xBB\xBF");
    while (*text && *text != '\n' && !dl_starts(text, "\r\n") && list.len <= MAX_HEADERS) {
        size_t length = strcspn(text, "\r\n");
        const char *colon = memchr(text, ':', length);
        if ((*text == ' ' || *text == '\t') && list.len) {
            dl_buf_add(&list.items[list.len - 1].value, text, length);
            list.items[list.len - 1].folded = true;
        } else if (colon) {
            size_t name_length = (size_t)(colon - text);
            header next = {.name = dl_lower(arena, dl_strndup(arena, text, name_length)),
                           .value = {.arena = arena}};
            dl_buf_add(&next.value, colon + 1, length - name_length - 1);
            DL_PUSH(arena, &list, next);
        }
        text += length;
        pep_take(&text, "\r");
        pep_take(&text, "\n");
    }
    return list;
}

static const char *value_of(dl_arena *arena, header *field)
{
    return dl_trim(arena, dl_buf_str(&field->value));
}

static const char *first_value(dl_arena *arena, const headers *list, const char *name)
{
    DL_EACH (field, list) {
        if (dl_eq(field->name, name)) {
            return value_of(arena, field);
        }
    }
    return NULL;
}

static const char *license_of(dl_arena *arena, const headers *list)
{
    const char *expression = first_value(arena, list, "license-expression");
    if (expression && *expression && strlen(expression) <= PEP_LONGEST) {
        return expression;
    }
    dl_strs classified = {0};
    DL_EACH (field, list) {
        if (dl_eq(field->name, "license") && !field->folded) {
            const char *value = value_of(arena, field);
            if (*value && strlen(value) <= MAX_LICENSE && !dl_eq(value, "UNKNOWN")) {
                return value;
            }
        } else if (dl_eq(field->name, "classifier")) {
            const char *value = value_of(arena, field);
            if (dl_starts(value, "License ::")) {
                dl_strs_add(arena, &classified, dl_trim(arena, strrchr(value, ':') + 1));
            }
        }
    }
    if (!classified.len) {
        return NULL;
    }
    return dl_join(arena, &classified, "; ");
}

/* Replaces all but printable ASCII: a licence may be in any encoding, and ends up in a lock and on
 * a terminal. */
static const char *plain_ascii(dl_arena *arena, const char *text)
{
    char *plain = dl_strdup(arena, text);
    for (char *c = plain; c && *c; c++) {
        *c = (char)(*c >= ' ' && *c <= '~' ? *c : '?');
    }
    return plain;
}

static dl_status check_limits(const headers *list, dl_error *err)
{
    if (list->len > MAX_HEADERS) {
        return dl_fail(err, DL_EUSAGE, "METADATA has more than %d headers", MAX_HEADERS);
    }
    uint64_t size = 0;
    DL_EACH (field, list) {
        size += dl_starts(field->name, "requires-") || dl_eq(field->name, "provides-extra") ||
                        dl_eq(field->name, "classifier")
                    ? field->value.len
                    : 0;
    }
    if (size > MAX_REQUIREMENTS_SIZE) {
        return dl_fail(err, DL_EUSAGE, "METADATA has over 1 MiB of requirements and classifiers");
    }
    return DL_OK;
}

dl_status dl_metadata_parse(dl_arena *arena, const char *text, dl_metadata *metadata, dl_error *err)
{
    *metadata = (dl_metadata){0};
    headers list = read_headers(arena, text);
    DL_TRY(check_limits(&list, err));
    const char *name = first_value(arena, &list, "name");
    const char *version = first_value(arena, &list, "version");
    if (!name || !dl_pep_name_valid(name)) {
        return dl_fail(err, DL_EUSAGE, "METADATA has no valid Name");
    }
    if (!version || !dl_version_parse(arena, version, &metadata->version)) {
        return dl_fail(err, DL_EUSAGE, "METADATA has no valid Version");
    }
    metadata->name = dl_pep_name(arena, name);
    metadata->requires_python = first_value(arena, &list, "requires-python");
    metadata->license = plain_ascii(arena, license_of(arena, &list));
    DL_EACH (field, &list) {
        if (dl_eq(field->name, "provides-extra")) {
            dl_strs_add(arena, &metadata->extras, dl_pep_name(arena, value_of(arena, field)));
        } else if (dl_eq(field->name, "requires-dist")) {
            dl_requirement requirement;
            if (dl_requirement_parse_lax(arena, value_of(arena, field), &requirement, err) !=
                DL_OK) {
                return dl_wrap(err, "METADATA");
            }
            DL_PUSH(arena, &metadata->requires, requirement);
        }
    }
    return DL_OK;
}
