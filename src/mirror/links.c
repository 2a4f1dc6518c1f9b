/* Converting between URLs and the (source, path) pairs of a lock. */
#include "sources.h"

#define PACKAGES "packages/"

const char *dl_mirror_url(dl_arena *arena, const dl_mirror *mirror, const char *path)
{
    if (!*path) {
        return mirror->url.text;
    }
    const char *queried = NULL;
    if (mirror->queries_files) {
        queried = mirror_modelscope_url(arena, mirror, path);
    }
    if (queried) {
        return queried;
    }
    const char *name = strrchr(path, '/');
    const char *folder = mirror->url.text;
    dl_url url;
    /* Join as text, so that no path can name another host. Parsing then resolves each "../". */
    const char *joined =
        dl_format(arena, "%.*s%s", (int)(strrchr(folder, '/') + 1 - folder), folder,
                  dl_url_encode(arena, mirror->names_only && name ? name + 1 : path));
    if (!dl_url_parse(arena, NULL, joined, &url)) {
        return NULL;
    }
    return url.text;
}

static bool place_at(dl_arena *arena, const char *source, const char *encoded, dl_place *place)
{
    const char *path = dl_url_decode(arena, encoded);
    if (path) {
        *place = (dl_place){source, path};
    }
    return path != NULL;
}

static const char *without_query(dl_arena *arena, const dl_url *url)
{
    return dl_format(arena, "%s%s", url->origin, url->path);
}

/* The rest of `url` if it is `base` or below it, else NULL. */
static const char *below(const char *base, const char *url)
{
    size_t length = strlen(base);
    if (dl_eq(base, url) || (strncmp(base, url, length - 1) == 0 && base[length - 1] == '/' &&
                             url[length - 1] == '\0')) {
        return "";
    }
    size_t folder = (size_t)(strrchr(base, '/') + 1 - base);
    if (strncmp(base, url, folder) != 0) {
        return NULL;
    }
    return url + folder;
}

typedef struct {
    const char *url;
    const char *source, *rest; /* from the longest matching base so far */
} search;

static void consider(search *best, const char *source, const char *base)
{
    const char *rest = below(base, best->url);
    if (rest && (!best->rest || strlen(rest) < strlen(best->rest))) {
        best->source = source;
        best->rest = rest;
    }
}

static void consider_lists(search *best, const cJSON *lists)
{
    const cJSON *list = NULL, *url = NULL;
    cJSON_ArrayForEach (list, lists) {
        cJSON_ArrayForEach (url, list) {
            /* Skip /LatestRelease/ mirrors, whose paths lack the version. */
            if (!dl_ends(url->valuestring, "/LatestRelease/")) {
                consider(best, list->string, url->valuestring);
            }
        }
    }
}

bool dl_mirrors_recognise(dl_arena *arena, dl_mirrors *mirrors, const dl_url *url, dl_place *place)
{
    search best = {.url = without_query(arena, url)};
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, mirrors->profiles) {
        consider_lists(&best, dl_json_get(entry, "mirrors"));
        consider_lists(&best, dl_json_get(entry, "aliases"));
    }
    DL_EACH (given, &mirrors->replacing) {
        consider(&best, given->source, given->url.text);
    }
    DL_EACH (given, &mirrors->added) {
        consider(&best, given->source, given->url.text);
    }
    cJSON_ArrayForEach (entry, mirrors->sources) {
        const dl_source *source = NULL;
        dl_error ignored;
        /* Building pypi's mirror list reads pip's files, so only do it for URLs like an index's. */
        bool worth = !mirrors->profile || strstr(url->path, "/simple");
        if (!best.rest && worth &&
            dl_mirrors_source(mirrors, entry->string, &source, &ignored) == DL_OK) {
            DL_EACH (mirror, &source->mirrors) {
                consider(&best, source->name, (*mirror)->url.text);
            }
        }
    }
    return best.rest && place_at(arena, best.source, best.rest, place);
}

dl_index_kind dl_mirrors_index_kind(const dl_mirrors *mirrors, const char *url)
{
    DL_SCRATCH(scratch);
    const char *scheme_end = strstr(url, "://");
    const char *address = scheme_end ? scheme_end + strlen("://") : url;
    const struct {
        const char *key;
        dl_index_kind kind;
    } lists[] = {{"pypi", DL_INDEX_PYPI}, {"vendors", DL_INDEX_VENDOR}};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        dl_strs prefixes = dl_json_strs(scratch, mirrors->public_indexes, lists[i].key);
        DL_EACH (prefix, &prefixes) {
            if (dl_starts(address, *prefix)) {
                return lists[i].kind;
            }
        }
    }
    return DL_INDEX_PRIVATE;
}

/* Returns the "packages/xx/yy/..." part of a URL that is laid out like PyPI's files, or NULL. */
static const char *find_packages(const char *url)
{
    for (const char *at = url; (at = strstr(at, "/" PACKAGES)); at++) {
        const char *rest = at + strlen("/" PACKAGES);
        if (strspn(rest, "0123456789abcdef") == 2 && rest[2] == '/' &&
            strspn(rest + 3, "0123456789abcdef") == 2 && rest[5] == '/') {
            return at + 1;
        }
    }
    return NULL;
}

static bool place_package(dl_arena *arena, dl_mirrors *mirrors, const dl_page_origin *page,
                          const char *url, const char *packages, dl_place *place)
{
    /* PyTorch's pages for other projects are copies of PyPI's. */
    bool copied = page->source->built_in && !dl_eq(page->source->name, DL_SOURCE_PYPI);
    if (!copied && page->mirror && !page->source->served) {
        const char *base = dl_strndup(arena, url, (size_t)(packages - url) + strlen(PACKAGES));
        bool beside = dl_eq(base, dl_mirror_url(arena, page->mirror, "../" PACKAGES));
        dl_mirrors_learn_file_base(mirrors, page->mirror, beside ? NULL : base);
    }
    return place_at(arena, copied ? DL_SOURCE_PYPI : page->source->name,
                    dl_format(arena, "../%s", packages), place);
}

/* Returns `url` relative to `base`, which has the same origin. */
static const char *climb(dl_arena *arena, const char *base, const char *url)
{
    size_t shared = 0;
    dl_buf path = {.arena = arena};
    for (size_t i = 0; base[i] && base[i] == url[i]; i++) {
        if (base[i] == '/') {
            shared = i + 1;
        }
    }
    for (const char *slash = base + shared; (slash = strchr(slash, '/')); slash++) {
        dl_buf_puts(&path, "../");
    }
    dl_buf_puts(&path, url + shared);
    return dl_buf_str(&path);
}

bool dl_mirrors_place_link(dl_arena *arena, dl_mirrors *mirrors, const dl_page_origin *page,
                           const dl_url *link, dl_place *place)
{
    const dl_source *source = page->source;
    const char *url = without_query(arena, link);
    const char *rest = below(page->base, url);
    const char *packages = find_packages(url);
    if (rest) {
        return place_at(arena, source->name, rest, place);
    }
    if (packages) {
        return place_package(arena, mirrors, page, url, packages, place);
    }
    if (source->link_root && dl_starts(link->path, source->link_root)) {
        return place_at(arena, source->name, link->path + strlen(source->link_root), place);
    }
    if (dl_mirrors_recognise(arena, mirrors, link, place)) {
        return true;
    }
    if (dl_starts(page->base, dl_format(arena, "%s/", link->origin))) {
        return place_at(arena, source->name, climb(arena, page->base, url), place);
    }
    if (source->served || (source->built_in && source->replaced)) {
        return false; /* the user has fixed this source's location, so follow no other host */
    }
    *place = (dl_place){"url", link->text};
    return true;
}
