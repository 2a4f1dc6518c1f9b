#include "dlenv/net/links.h"

#define BLANKS " \t\r\n\f"

/* Decodes an HTML entity. File names and specifiers are ASCII, so other entities are left as is. */
static char take_entity(const char **at)
{
    static const struct {
        const char *name;
        char value;
    } named[] = {{"&amp;", '&'},  {"&lt;", '<'},    {"&gt;", '>'},
                 {"&quot;", '"'}, {"&apos;", '\''}, {"&plus;", '+'}};
    for (size_t i = 0; i < DL_COUNT(named); i++) {
        if (dl_starts(*at, named[i].name)) {
            *at += strlen(named[i].name);
            return named[i].value;
        }
    }
    if ((*at)[1] == '#') {
        bool hex = (*at)[2] == 'x' || (*at)[2] == 'X';
        char *end = NULL;
        uint64_t code = strtoull(*at + 2 + hex, &end, hex ? 16 : 10);
        if (*end == ';' && code >= ' ' && code <= '~') {
            *at = end + 1;
            return (char)code;
        }
    }
    return *(*at)++;
}

static const char *decode(dl_arena *arena, const char *text, size_t length)
{
    char *value = dl_strndup(arena, text, length);
    char *out = strchr(value, '&');
    if (out) {
        for (const char *at = out; *at;) {
            *out++ = (char)(*at == '&' ? take_entity(&at) : *at++);
        }
        *out = '\0';
    }
    return value;
}

/* Reads an attribute's value into *value, unless `value` is NULL or already set. An attribute
 * without a value gets "". */
static void take_value(dl_arena *arena, const char **at, const char **value)
{
    *at += strspn(*at, BLANKS);
    const char *start = *at;
    size_t length = 0;
    if (**at == '=') {
        *at += 1 + strspn(*at + 1, BLANKS);
        if (**at == '"' || **at == '\'') {
            const char quote[] = {**at, '\0'};
            start = *at + 1;
            length = strcspn(start, quote);
            *at = start + length + (start[length] != '\0');
        } else {
            start = *at;
            length = strcspn(start, BLANKS ">");
            *at = start + length;
        }
    }
    if (value && !*value) {
        *value = decode(arena, start, length);
    }
}

/* Copies a tag's or an attribute's name, truncated to fit the buffer. */
static void take_name(const char **at, char *name, size_t size)
{
    size_t length = strcspn(*at, BLANKS "=>/");
    size_t kept = DL_MIN(length, size - 1);
    memcpy(name, *at, kept);
    name[kept] = '\0';
    *at += length;
}

/* If an attribute is repeated, the first one wins. */
static dl_link take_attributes(dl_arena *arena, const char **at)
{
    dl_link link = {0};
    const char *older_metadata = NULL;
    for (*at += strspn(*at, BLANKS "/"); **at && **at != '>'; *at += strspn(*at, BLANKS "/")) {
        char name[32];
        take_name(at, name, sizeof name);
        const char **field = NULL;
        if (dl_eq_nocase(name, "href")) {
            field = &link.href;
        } else if (dl_eq_nocase(name, "data-requires-python")) {
            field = &link.requires_python;
        } else if (dl_eq_nocase(name, "data-yanked")) {
            field = &link.yanked;
        } else if (dl_eq_nocase(name, "data-core-metadata")) {
            field = &link.metadata;
        } else if (dl_eq_nocase(name, "data-dist-info-metadata")) {
            field = &older_metadata;
        }
        take_value(arena, at, field);
    }
    link.href = link.href ? link.href + strspn(link.href, BLANKS) : NULL;
    if (!link.metadata) {
        link.metadata = older_metadata;
    }
    return link;
}

dl_links dl_html_parse(dl_arena *arena, const char *html)
{
    dl_links page = {0};
    for (const char *at = strchr(html, '<'); at && page.links.len <= DL_MAX_LINKS;
         at = strchr(at, '<')) {
        if (dl_starts(++at, "!--")) {
            const char *end = strstr(at, "-->");
            at = dl_or(end, "");
            continue;
        }
        char tag[8];
        take_name(&at, tag, sizeof tag);
        if (dl_eq_nocase(tag, "a")) {
            dl_link link = take_attributes(arena, &at);
            if (link.href) {
                DL_PUSH(arena, &page.links, link);
            }
        } else if (dl_eq_nocase(tag, "base") && !page.base) {
            page.base = take_attributes(arena, &at).href;
        }
    }
    return page;
}

bool dl_link_resolve(dl_arena *arena, const char *page_url, const char *base, const char *href,
                     dl_url *link)
{
    dl_url from = {.text = page_url};
    if (base && !dl_url_parse(arena, page_url, base, &from)) {
        return false;
    }
    return dl_url_parse(arena, from.text, href, link) &&
           (!dl_url_is_file(link->text) || dl_url_is_file(page_url));
}

/* The name is split off before it is decoded, so that %2F is not taken for a separator. */
const char *dl_link_file(dl_arena *arena, const char *href)
{
    const char *path = dl_strndup(arena, href, strcspn(href, "?#"));
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (strchr(name, '%')) {
        return dl_url_decode(arena, name);
    }
    return name;
}

const char *dl_link_sha256(dl_arena *arena, const char *href)
{
    const char *fragment = strchr(href, '#');
    const char *key = fragment ? strstr(fragment, "sha256=") : NULL;
    if (!key) {
        return NULL;
    }
    const char *hex = key + strlen("sha256=");
    return dl_strndup(arena, hex, strcspn(hex, "&"));
}
