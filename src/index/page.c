/* Asking for an index page, and turning its links into listings. */
#include "parts.h"

#include "dlenv/net/variables.h"

/* Some mirrors ignore the q-values, so the reply's Content-Type decides how it is parsed. */
#define ACCEPT                                                                                     \
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "             \
    "text/html;q=0.1"

struct dl_page {
    dl_index *index;
    dl_place place;
    bool flat;
    const char *folder; /* the feed's path */
    dl_arena *transfer; /* holds the request and the reply; NULL once done */
    dl_request *request;
    dl_reply origin; /* the fields of the reply that dl_fetch_link needs */
    dl_links content;
    dl_map by_stem; /* for a page of many projects: maps stem_of to an index_link_list */
    dl_error *failure;
};

static void end_transfer(void *resource)
{
    dl_page *page = resource;
    dl_arena_free(page->transfer);
    page->transfer = NULL;
}

dl_page *dl_index_page(dl_index *index, const dl_feed *feed, const char *project)
{
    dl_arena *arena = index->arena;
    const char *source = feed->place.source;
    const char *path = dl_strdup(arena, feed->place.path);
    if (!feed->flat) {
        path = index_append(arena, &feed->place, dl_format(arena, "%s/", project));
    }
    const char *key = dl_format(arena, "%s %s", source, path);
    dl_page *page = dl_map_get(&index->pages, key);
    if (page) {
        return page;
    }
    page = DL_NEW(arena, dl_page);
    *page = (dl_page){.index = index,
                      .place = {dl_strdup(arena, source), path},
                      .flat = feed->flat,
                      .folder = dl_strdup(arena, feed->place.path),
                      .transfer = dl_arena_new()};
    dl_defer(arena, end_transfer, page);
    dl_get get = {.source = source,
                  .path = path,
                  .accept = feed->flat ? NULL : ACCEPT,
                  .fault_of = index_page_fault};
    page->request = dl_fetch_submit(page->transfer, index->fetcher, &get);
    dl_map_put(arena, &index->pages, key, page);
    DL_PUSH(arena, &index->busy_pages, page);
    return page;
}

bool dl_page_done(const dl_page *page)
{
    return page->transfer == NULL;
}

/* Returns the stem that a project's name shares with its files' names: all before "-1" or "-v1". */
static const char *stem_of(dl_arena *arena, const char *name)
{
    char *stem = dl_pep_name(arena, name);
    for (char *dash = strchr(stem, '-'); dash; dash = strchr(dash + 1, '-')) {
        char next = dash[dash[1] == 'v' ? 2 : 1];
        if (next >= '0' && next <= '9') {
            *dash = '\0';
            break;
        }
    }
    return stem;
}

static void group_by_stem(dl_arena *arena, dl_page *page)
{
    DL_EACH (link, &page->content.links) {
        const char *stem = stem_of(arena, dl_or(link->file, ""));
        dl_link_list *group = dl_map_get(&page->by_stem, stem);
        if (!group) {
            group = DL_NEW(arena, dl_link_list);
            dl_map_put(arena, &page->by_stem, stem, group);
        }
        DL_PUSH(arena, group, *link);
    }
}

static dl_status parse_reply(dl_page *page, const dl_reply *reply, dl_error *err)
{
    dl_arena *arena = page->index->arena;
    const char *shown = dl_eq(reply->source, DL_SOURCE_URL) ? reply->path : reply->url;
    shown = dl_url_redact(arena, shown);
    if (dl_links_parse(arena, reply->body, reply->content_type, shown, &page->content, err) !=
        DL_OK) {
        err->status = DL_ENETWORK;
        return dl_hint(err, "check that this address is a package index, or use another mirror");
    }
    if (page->content.links.len > DL_MAX_LINKS) {
        dl_error_set(err, DL_ENETWORK, "%s: the page has more than %d links", shown, DL_MAX_LINKS);
        return dl_hint(err, "use an index with a page for each project");
    }
    DL_EACH (link, &page->content.links) {
        if (!link->file) {
            link->file = dl_link_file(arena, link->href);
        }
    }
    return DL_OK;
}

static dl_status take_reply(dl_page *page, dl_error *err)
{
    dl_index *index = page->index;
    dl_arena *arena = index->arena;
    dl_reply reply;
    DL_TRY(dl_fetch_wait(page->request, &reply, err));
    if (reply.presence != DL_FOUND) {
        if (!page->flat || dl_eq(page->place.source, DL_SOURCE_LOCAL)) {
            return DL_OK;
        }
        dl_error_set(err, DL_ENETWORK, "%s: no such page at the source %s",
                     dl_url_redact(arena, page->place.path), page->place.source);
        return dl_hint(err, "check the --find-links address");
    }
    page->origin = (dl_reply){.url = dl_strdup(arena, reply.url),
                              .source = dl_strdup(arena, reply.source),
                              .path = dl_strdup(arena, reply.path),
                              .mirror = dl_strdup(arena, reply.mirror)};
    /* Some mirrors answer every project with the folder's listing. Parse that only once. */
    bool stands_in = !page->flat && *page->folder && dl_ends(reply.url, page->folder);
    const dl_page *twin = stands_in ? dl_map_get(&index->stand_ins, reply.url) : NULL;
    if (twin) {
        page->content = twin->content;
        page->by_stem = twin->by_stem;
        return DL_OK;
    }
    DL_TRY(parse_reply(page, &reply, err));
    if (page->flat || stands_in) {
        group_by_stem(arena, page);
    }
    if (stands_in) {
        dl_map_put(arena, &index->stand_ins, page->origin.url, page);
    }
    return DL_OK;
}

bool index_page_advance(dl_page *page)
{
    if (!dl_fetch_done(page->request)) {
        return false;
    }
    dl_error err;
    if (take_reply(page, &err) != DL_OK) {
        page->failure = DL_NEW(page->index->arena, dl_error);
        *page->failure = err;
    }
    end_transfer(page);
    return true;
}

static const char *checked_digest(dl_arena *arena, const char *hex)
{
    const char *lower = hex ? dl_lower(arena, hex) : NULL;
    return dl_is_sha256(lower) ? lower : NULL;
}

/* Takes the digest from the URL's fragment only: the metadata attributes hold a "sha256=" too. */
static const char *fragment_digest(dl_arena *arena, const char *href)
{
    const char *digest = dl_link_sha256(arena, href);
    if (!digest) {
        return NULL;
    }
    return checked_digest(arena, digest);
}

/* Returns what follows "PROJECT-" in a file's name, however the project is spelt; or NULL. */
static const char *after_project(const char *file, const char *project)
{
    for (; *project; project++) {
        size_t separators = strspn(file, "-_.");
        int lower = *file >= 'A' && *file <= 'Z' ? *file - 'A' + 'a' : *file;
        if (*project == '-' ? separators == 0 : lower != *project) {
            return NULL;
        }
        file += *project == '-' ? separators : 1;
    }
    return *file == '-' ? file + 1 : NULL;
}

static bool is_archive(dl_arena *arena, const char *rest, dl_version *version)
{
    static const char *const endings[] = {".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz"};
    for (size_t i = 0; i < DL_COUNT(endings); i++) {
        if (dl_ends(rest, endings[i])) {
            size_t length = strlen(rest) - strlen(endings[i]);
            return dl_version_parse(arena, dl_strndup(arena, rest, length), version);
        }
    }
    return false;
}

static void describe(dl_arena *arena, const dl_link *link, dl_index_file *listing)
{
    if (link->sha256) {
        listing->sha256 = checked_digest(arena, link->sha256);
    } else {
        listing->sha256 = fragment_digest(arena, link->href);
    }
    listing->size = link->size;
    listing->requires_python = link->requires_python;
    listing->yanked = link->yanked;
    listing->has_metadata = link->metadata && !dl_eq(link->metadata, "false");
    if (link->metadata && dl_starts(link->metadata, "sha256=")) {
        listing->metadata_sha256 = checked_digest(arena, link->metadata + strlen("sha256="));
    }
}

static bool repeats_last_version(const dl_offer *offer, const char *file, const char *rest)
{
    size_t length = (size_t)(rest - file) + strcspn(rest, "-") + 1;
    return offer->wheels.len && dl_ends(file, ".whl") &&
           strncmp(offer->wheels.items[offer->wheels.len - 1].file, file, length) == 0;
}

dl_status dl_page_offer(dl_arena *arena, const dl_page *page, const char *project,
                        const dl_python *python, dl_offer *offer, dl_error *err)
{
    *offer = (dl_offer){0};
    if (page->failure) {
        *err = *page->failure;
        return dl_failure(err->status);
    }
    const dl_link_list *links = page->by_stem.len
                                    ? dl_map_get(&page->by_stem, stem_of(arena, project))
                                    : &page->content.links;
    if (!links) {
        return DL_OK;
    }
    DL_EACH (link, links) {
        const char *rest = link->file ? after_project(link->file, project) : NULL;
        if (!rest ||
            (python && repeats_last_version(offer, link->file, rest) &&
             !dl_wheel_may_suit(link->file, python)) ||
            dl_file_name_fault(link->file)) {
            continue;
        }
        dl_index_file listing = {.file = link->file, .href = link->href, .page = page};
        describe(arena, link, &listing);
        if (is_archive(arena, rest, &listing.wheel.version)) {
            DL_PUSH(arena, &offer->archives, listing);
        } else if (dl_wheel_name_parse(arena, link->file, &listing.wheel) &&
                   dl_eq(listing.wheel.name, project)) {
            DL_PUSH(arena, &offer->wheels, listing);
        }
    }
    return DL_OK;
}

/* Sets the source and path. A local file goes through the store, so that no lock names its path. */
static void set_place(dl_arena *arena, const dl_place *place, dl_index_file *listing)
{
    if (dl_eq(place->source, DL_SOURCE_URL)) {
        listing->local = dl_url_to_path(arena, place->path);
    }
    listing->source = listing->local ? DL_SOURCE_LOCAL : place->source;
    listing->path = listing->local ? listing->file : place->path;
    /* A signed link is valid only for the wheel, not for the .metadata file beside it. */
    listing->has_metadata = listing->has_metadata && !dl_place_page(listing->path);
}

bool dl_index_place(dl_index *index, dl_index_file *listing)
{
    const dl_page *page = listing->page;
    dl_place place;
    if (!listing->source && dl_fetch_link(index->arena, index->fetcher, &page->origin,
                                          page->content.base, listing->href, &place)) {
        set_place(index->arena, &place, listing);
    }
    return listing->source != NULL;
}

static void add_placed(dl_arena *arena, dl_index *index, const dl_index_files *from,
                       dl_index_files *to)
{
    DL_EACH (listing, from) {
        if (dl_index_place(index, listing)) {
            DL_PUSH(arena, to, *listing);
        }
    }
}

static dl_status await_files(dl_arena *arena, dl_page *page, const char *project, bool archives,
                             dl_index_files *files, dl_error *err)
{
    while (!dl_page_done(page)) {
        DL_TRY(dl_index_wait(page->index, err));
    }
    dl_offer offer;
    DL_TRY(dl_page_offer(arena, page, project, NULL, &offer, err));
    *files = (dl_index_files){0};
    add_placed(arena, page->index, &offer.wheels, files);
    if (archives) {
        add_placed(arena, page->index, &offer.archives, files);
    }
    return DL_OK;
}

dl_status dl_page_wheels(dl_arena *arena, dl_page *page, const char *project,
                         dl_index_files *wheels, dl_error *err)
{
    return await_files(arena, page, project, false, wheels, err);
}

dl_status dl_page_files(dl_arena *arena, dl_page *page, const char *project, dl_index_files *files,
                        dl_error *err)
{
    return await_files(arena, page, project, true, files, err);
}

dl_status dl_index_direct(dl_index *index, const char *where, dl_index_file *listing, dl_error *err)
{
    dl_arena *arena = index->arena;
    bool is_url = strstr(where, "://") != NULL;
    *listing = (dl_index_file){
        .file = is_url ? dl_link_file(arena, dl_url_expand(arena, where))
                       : dl_strdup(arena, dl_path_name(where)),
        .sha256 = is_url ? fragment_digest(arena, where) : NULL,
    };
    if (!listing->file || dl_file_name_fault(listing->file) ||
        !dl_wheel_name_parse(arena, listing->file, &listing->wheel)) {
        return dl_fail(err, DL_EUSAGE, "%s does not end in a wheel's name",
                       dl_url_redact(arena, where));
    }
    dl_place place;
    DL_TRY(dl_fetch_locate(arena, index->fetcher, where, &place, err));
    set_place(arena, &place, listing);
    return DL_OK;
}
