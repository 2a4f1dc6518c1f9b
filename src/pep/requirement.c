/* Project names and dependency specifiers. */
#include "scan.h"

char *dl_pep_name(dl_arena *arena, const char *name)
{
    char *normal = dl_lower(arena, name);
    size_t length = 0;
    for (const char *c = normal; *c; c++) {
        if (!pep_is_separator(*c)) {
            normal[length++] = *c;
        } else if (length == 0 || normal[length - 1] != '-') {
            normal[length++] = '-';
        }
    }
    normal[length] = '\0';
    return normal;
}

/* A name starts and ends with a letter or digit. */
static size_t name_length(const char *text)
{
    size_t length = 0;
    for (size_t i = 0; pep_is_alnum(text[i]) || (i && pep_is_separator(text[i])); i++) {
        if (pep_is_alnum(text[i])) {
            length = i + 1;
        }
    }
    return length;
}

bool dl_pep_name_valid(const char *name)
{
    return *name && name[name_length(name)] == '\0';
}

static dl_status take_extras(dl_arena *arena, const char **at, dl_strs *extras, dl_error *err)
{
    if (!pep_take(at, "[")) {
        return DL_OK;
    }
    const char *end = strchr(*at, ']');
    if (!end) {
        return dl_fail(err, DL_EUSAGE, "the extras have no closing `]`");
    }
    const char *list = dl_trim(arena, dl_strndup(arena, *at, (size_t)(end - *at)));
    dl_strs names = *list ? dl_split(arena, list, ',') : (dl_strs){0};
    DL_EACH (name, &names) {
        const char *extra = dl_trim(arena, *name);
        if (!dl_pep_name_valid(extra)) {
            return dl_fail(err, DL_EUSAGE, "`%s` is not the name of an extra", extra);
        }
        dl_strs_add(arena, extras, dl_pep_name(arena, extra));
    }
    dl_strs_sort(extras);
    *at = end + 1;
    return DL_OK;
}

static dl_status take_url(dl_arena *arena, const char **at, const char **url, dl_error *err)
{
    pep_skip_blanks(at);
    size_t length = strcspn(*at, " \t");
    if (length == 0) {
        return dl_fail(err, DL_EUSAGE, "no URL follows `@`");
    }
    /* Like pip, end the URL at "; ", although PEP 508 would include the semicolon. */
    length -= length > 1 && (*at)[length] && (*at)[length - 1] == ';';
    *url = dl_strndup(arena, *at, length);
    *at += length;
    return DL_OK;
}

static dl_status take_specifier(dl_arena *arena, const char **at, bool lax, dl_specifier *specifier,
                                dl_error *err)
{
    bool enclosed = pep_take(at, "(");
    size_t length = strcspn(*at, enclosed ? ")" : ";");
    const char *text = dl_strndup(arena, *at, length);
    *at += length;
    if (enclosed && !pep_take(at, ")")) {
        return dl_fail(err, DL_EUSAGE, "the versions have no closing `)`");
    }
    return pep_specifier_parse(arena, text, lax, specifier, err);
}

static dl_status parse_parts(dl_arena *arena, bool lax, dl_requirement *requirement, dl_error *err)
{
    const char *at = requirement->text;
    if (strlen(at) > PEP_LONGEST) {
        return dl_fail(err, DL_EUSAGE, "it is over the limit of 16 KiB");
    }
    size_t length = name_length(at);
    if (length == 0) {
        return dl_fail(err, DL_EUSAGE, "it does not start with a project's name");
    }
    requirement->name = dl_pep_name(arena, dl_strndup(arena, at, length));
    at += length;
    pep_skip_blanks(&at);
    DL_TRY(take_extras(arena, &at, &requirement->extras, err));
    pep_skip_blanks(&at);
    DL_TRY(pep_take(&at, "@") ? take_url(arena, &at, &requirement->url, err)
                              : take_specifier(arena, &at, lax, &requirement->specifier, err));
    pep_skip_blanks(&at);
    if (pep_take(&at, ";")) {
        return dl_marker_parse(arena, at, &requirement->marker, err);
    }
    if (!*at) {
        return DL_OK;
    }
    return dl_fail(err, DL_EUSAGE, "`%.40s` is left over at its end", at);
}

static dl_status parse(dl_arena *arena, const char *text, bool lax, dl_requirement *requirement,
                       dl_error *err)
{
    *requirement = (dl_requirement){.text = dl_trim(arena, text)};
    if (parse_parts(arena, lax, requirement, err) != DL_OK) {
        return dl_wrap(err, "`%.200s` is not a requirement", requirement->text);
    }
    return DL_OK;
}

dl_status dl_requirement_parse(dl_arena *arena, const char *text, dl_requirement *requirement,
                               dl_error *err)
{
    return parse(arena, text, false, requirement, err);
}

dl_status dl_requirement_parse_lax(dl_arena *arena, const char *text, dl_requirement *requirement,
                                   dl_error *err)
{
    return parse(arena, text, true, requirement, err);
}

const char *dl_requirement_brief(dl_arena *arena, const dl_requirement *requirement)
{
    dl_buf out = {.arena = arena};
    dl_buf_puts(&out, requirement->name);
    if (requirement->extras.len) {
        dl_buf_printf(&out, "[%s]", dl_join(arena, &requirement->extras, ","));
    }
    dl_buf_puts(&out, dl_specifier_text(arena, &requirement->specifier));
    return dl_buf_str(&out);
}

dl_strs dl_requirement_names(dl_arena *arena, const dl_strs *texts)
{
    dl_strs names = {0};
    DL_EACH (text, texts) {
        dl_requirement requirement;
        dl_error ignored;
        if (dl_requirement_parse(arena, *text, &requirement, &ignored) == DL_OK) {
            DL_PUSH(arena, &names, requirement.name);
        }
    }
    return names;
}
