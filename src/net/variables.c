#include "dlenv/net/variables.h"

#include "dlenv/platform.h"

#define CHECK_DIGITS 4

bool dl_variable_find(dl_arena *arena, const char *text, dl_variable *found)
{
    for (const char *start = text; (start = strstr(start, "${")) != NULL; start++) {
        const char *name = start + strlen("${");
        size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        const char *rest = name + length;
        bool checked = *rest == ':' && strspn(rest + 1, "0123456789abcdef") == CHECK_DIGITS;
        const char *close = checked ? rest + 1 + CHECK_DIGITS : rest;
        if (length > 0 && *close == '}') {
            *found = (dl_variable){start, close + 1, dl_strndup(arena, name, length), NULL};
            if (checked) {
                found->check = dl_strndup(arena, rest + 1, CHECK_DIGITS);
            }
            return true;
        }
    }
    return false;
}

const char *dl_variable_check(dl_arena *arena, const char *origin, const char *name,
                              const char *value)
{
    DL_SCRATCH(scratch);
    const char *text = dl_format(scratch, "%s %s %s", origin, name, value);
    return dl_strndup(arena, dl_sha256_of(scratch, text, strlen(text)), CHECK_DIGITS);
}

const char *dl_url_after_host(const char *text)
{
    DL_SCRATCH(scratch);
    const char *start = dl_lower(scratch, dl_format(scratch, "%.8s", text));
    if (!dl_starts(start, "http://") && !dl_starts(start, "https://")) {
        return NULL;
    }
    const char *host = strstr(text, "://") + strlen("://");
    return host + strcspn(host, "/?#");
}

const char *dl_url_expand(dl_arena *arena, const char *url)
{
    dl_buf out = {.arena = arena};
    const char *path = dl_url_after_host(url), *at = url;
    dl_variable variable;
    for (; dl_variable_find(arena, at, &variable); at = variable.end) {
        const char *value = dl_getenv(arena, variable.name);
        if (!value) {
            dl_buf_add(&out, at, (size_t)(variable.end - at));
            continue;
        }
        const char *its_path = dl_url_after_host(value);
        if (path && its_path && variable.start == path + 1) {
            value = its_path + (*its_path == '/');
        }
        size_t length = strcspn(value, "#");
        /* Avoid a doubled slash if the value ends in one and another follows the variable. */
        if (length > 0 && value[length - 1] == '/' && *variable.end == '/') {
            length--;
        }
        dl_buf_add(&out, at, (size_t)(variable.start - at));
        dl_buf_add(&out, value, length);
    }
    dl_buf_puts(&out, at);
    return dl_buf_str(&out);
}
