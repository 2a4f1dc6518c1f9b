/* The links of an index page (PEP 503), or of any folder listing. The arena owns every result. */
#ifndef DLENV_NET_LINKS_H
#define DLENV_NET_LINKS_H

#include "dlenv/net/url.h"

/* A link as written on a page, with entities decoded. Absent fields are NULL or 0. */
typedef struct {
    const char *href;
    const char *file; /* if NULL, use dl_link_file */
    const char *sha256, *requires_python, *yanked;
    const char *metadata; /* "true" or "sha256=..." */
    uint64_t size;
} dl_link;

typedef DL_VEC(dl_link) dl_link_list;

typedef struct {
    dl_link_list links;
    const char *base; /* <base href>, or NULL */
} dl_links;

/* The most links allowed on a page. Parsers stop after reading one more than this. */
#define DL_MAX_LINKS 250000

dl_links dl_html_parse(dl_arena *arena, const char *html);
/* Parses a page in HTML or in JSON (PEP 691). Error messages start with `what`. */
dl_status dl_links_parse(dl_arena *arena, const char *body, const char *content_type,
                         const char *what, dl_links *page, dl_error *err);
/* Returns a JSON page that lists these links. */
const char *dl_links_json(dl_arena *arena, const dl_link_list *links) DL_NONNULL;

/* Resolves `href` on the page at `page_url`, whose <base href> is `base` or NULL. Returns false for
 * a link that must not be followed. */
bool dl_link_resolve(dl_arena *arena, const char *page_url, const char *base, const char *href,
                     dl_url *link);

/* Returns the decoded name of the file that `href` points to; NULL if it has a control
 * character. */
const char *dl_link_file(dl_arena *arena, const char *href);
/* The digest in the fragment of `href`, as it is written there; or NULL. */
const char *dl_link_sha256(dl_arena *arena, const char *href);

#endif
