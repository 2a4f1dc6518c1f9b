/* Detecting a login page or notice that a server sends with status 200 in place of an index page.
 * If it were taken for an empty page, a private project would be looked up on a public index. */
#include "parts.h"

#define BLANKS " \t\r\n\f"

/* Whether a link, or its text, ends in `ending`. */
static bool names_file(const char *body, const char *ending)
{
    for (const char *at = body; (at = strstr(at, ending)) != NULL;) {
        at += strlen(ending);
        if (strchr("\"'#?<>" BLANKS, *at)) {
            return true;
        }
    }
    return false;
}

static bool has_any(const char *text, const char *const *phrases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strstr(text, phrases[i])) {
            return true;
        }
    }
    return false;
}

static bool has_text(const char *html)
{
    for (const char *at = html + strspn(html, BLANKS); *at; at += strspn(at, BLANKS)) {
        if (*at != '<') {
            return true;
        }
        at += strcspn(at, ">");
        at += *at == '>';
    }
    return false;
}

const char *index_page_fault(const char *body)
{
    static const char *const archives[] = {".tar.gz", ".zip", ".tar.bz2",
                                           ".tar.xz", ".tgz", ".egg"};
    static const char *const headings[] = {
        "pypi:repository-version", ">links for",   ": links for", ">index of",
        ">directory listing for",  ">simple index"};
    static const char *const interactive[] = {"<form", "<input", "<script", "<iframe", "refresh"};
    if (*body == '{' || names_file(body, ".whl")) {
        return NULL; /* JSON is checked when it is parsed */
    }
    DL_SCRATCH(scratch);
    const char *html = dl_lower(scratch, body);
    if (strstr(html, "type=\"password\"") || strstr(html, "type='password'") ||
        strstr(html, "type=password")) {
        return "it sends a login page, and not an index";
    }
    for (size_t i = 0; i < DL_COUNT(archives); i++) {
        if (names_file(html, archives[i])) {
            return NULL;
        }
    }
    bool blank =
        strchr(html, '<') && !has_text(html) && !has_any(html, interactive, DL_COUNT(interactive));
    if (blank || has_any(html, headings, DL_COUNT(headings))) {
        return NULL;
    }
    return "it sends a page that is not an index, such as a login page";
}
