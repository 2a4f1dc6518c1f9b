#include "parts.h"

#include "dlenv/net/variables.h"

dl_index *dl_index_open(dl_arena *arena, const dl_context *context, dl_fetcher *fetcher)
{
    dl_index *index = DL_NEW(arena, dl_index);
    *index = (dl_index){.arena = arena, .context = context, .fetcher = fetcher};
    return index;
}

const dl_context *dl_index_context(const dl_index *index)
{
    return index->context;
}

static bool advance(dl_index *index)
{
    bool moved = false;
    size_t kept = 0;
    DL_EACH (page, &index->busy_pages) {
        moved |= index_page_advance(*page);
        if (!dl_page_done(*page)) {
            index->busy_pages.items[kept++] = *page;
        }
    }
    index->busy_pages.len = kept;
    kept = 0;
    DL_EACH (reading, &index->busy_readings) {
        moved |= index_reading_advance(*reading);
        if (!dl_reading_done(*reading)) {
            index->busy_readings.items[kept++] = *reading;
        }
    }
    index->busy_readings.len = kept;
    return moved;
}

dl_status dl_index_wait(dl_index *index, dl_error *err)
{
    while (!advance(index) && index->busy_pages.len + index->busy_readings.len > 0) {
        DL_TRY(dl_fetch_wait_any(index->fetcher, err));
    }
    return dl_check_interrupt(err);
}

static bool is_source(dl_index *index, const char *name)
{
    dl_strs sources = dl_mirrors_names(dl_fetcher_mirrors(index->fetcher));
    return dl_strs_has(&sources, name);
}

static size_t before_query(const dl_place *place)
{
    return strcspn(place->path, dl_eq(place->source, DL_SOURCE_URL) ? "?" : "");
}

const char *index_append(dl_arena *arena, const dl_place *place, const char *more)
{
    size_t end = before_query(place);
    return dl_format(arena, "%.*s%s%s", (int)end, place->path, more, place->path + end);
}

dl_status dl_index_feed(dl_index *index, const char *where, bool flat, dl_feed *feed, dl_error *err)
{
    dl_arena *arena = index->arena;
    *feed = (dl_feed){.flat = flat};
    size_t length = strcspn(where, ":");
    const char *source = dl_strndup(arena, where, length);
    if (length > 1 && where[length] && where[length + 1] != '/' && is_source(index, source)) {
        const char *path = where + length + 1;
        bool is_bare = *path && !flat && !dl_ends(path, "/");
        feed->place = (dl_place){source, dl_format(arena, "%s%s", path, is_bare ? "/" : "")};
        return DL_OK;
    }
    const char *local = strstr(where, "://") ? dl_url_to_path(arena, where) : where;
    if (local && !dl_exists(local)) {
        if (is_source(index, where)) {
            feed->place = (dl_place){dl_strdup(arena, where), ""};
            return DL_OK;
        }
        dl_error_set(err, DL_EUSAGE, "%s: no such folder, page or source", local);
        return dl_hint(err, "give a folder of wheels, an http(s) URL, or a name from "
                            "`dlenv mirror list`");
    }
    DL_TRY(dl_fetch_locate(arena, index->fetcher, where, &feed->place, err));
    const char *path = feed->place.path;
    size_t end = before_query(&feed->place);
    if (end > 0 && path[end - 1] != '/' && (!flat || (local && dl_is_dir(local)))) {
        feed->place.path = index_append(arena, &feed->place, "/");
    }
    return DL_OK;
}

dl_index_kind dl_index_kind_of(dl_index *index, const dl_place *place)
{
    dl_mirrors *mirrors = dl_fetcher_mirrors(index->fetcher);
    const dl_source *source = NULL;
    dl_error ignored; /* the error is reported when a page is requested */
    if (dl_eq(place->source, DL_SOURCE_URL)) {
        return dl_mirrors_index_kind(mirrors, dl_url_expand(index->arena, place->path));
    }
    if (dl_eq(place->source, DL_SOURCE_LOCAL) ||
        dl_mirrors_source(mirrors, place->source, &source, &ignored) != DL_OK) {
        return DL_INDEX_PRIVATE;
    }
    dl_mirror *const *first = source->mirrors.items;
    while ((*first)->files_only) {
        first++;
    }
    return dl_mirrors_index_kind(mirrors, (*first)->url.text);
}

dl_status dl_index_configured(dl_index *index, dl_strs *sources, dl_strs *find_links, dl_error *err)
{
    return dl_mirrors_configured(dl_fetcher_mirrors(index->fetcher), sources, find_links, err);
}

const char *dl_index_address(dl_index *index, const dl_place *place)
{
    const dl_source *source = NULL;
    dl_error ignored; /* the error is reported when a page is requested */
    if (dl_eq(place->source, DL_SOURCE_URL)) {
        return dl_url_expand(index->arena, place->path);
    }
    if (dl_mirrors_source(dl_fetcher_mirrors(index->fetcher), place->source, &source, &ignored) !=
        DL_OK) {
        return NULL;
    }
    return dl_mirror_url(index->arena, source->mirrors.items[0], place->path);
}

bool dl_index_may_hide(dl_index *index, const dl_feed *feed)
{
    DL_SCRATCH(scratch);
    const dl_place *place = &feed->place;
    const char *address = dl_index_address(index, place);
    dl_url url;
    dl_variable token;
    if (!address || dl_url_is_file(address) || !dl_url_parse(scratch, NULL, address, &url) ||
        url.query || dl_variable_find(scratch, place->path, &token) ||
        dl_net_has_login(dl_fetcher_net(index->fetcher), &url)) {
        return false;
    }
    dl_get root = {.source = place->source, .path = place->path, .head = true};
    dl_reply reply;
    dl_error refused; /* a refusal means that the folder exists but cannot be listed */
    return dl_fetch_get(scratch, index->fetcher, &root, &reply, &refused) == DL_OK &&
           reply.presence == DL_NOT_FOUND;
}

const char *dl_index_digest(dl_index *index, dl_index_file *listing)
{
    if (listing->sha256 || !dl_index_place(index, listing) || !listing->local) {
        return listing->sha256;
    }
    char *sha256 = dl_map_get(&index->digests, listing->local);
    if (!sha256) {
        dl_error ignored; /* the error is reported when the wheel is read */
        sha256 = DL_ARRAY(index->arena, char, DL_SHA256_HEX);
        if (dl_hash_file(listing->local, NULL, sha256, &ignored) != DL_OK) {
            return NULL;
        }
        dl_map_put(index->arena, &index->digests, listing->local, sha256);
    }
    return sha256;
}
