/* Lists the places that a resolution looks in, and classifies each. */
#include "parts.h"

static const char *name_of(dl_arena *arena, const dl_place *place)
{
    if (dl_eq(place->source, DL_SOURCE_LOCAL)) {
        return "`dlenv import`";
    }
    if (dl_eq(place->source, DL_SOURCE_URL)) {
        const char *folder = dl_url_to_path(arena, place->path);
        if (folder) {
            return folder;
        }
        return dl_url_redact(arena, place->path);
    }
    if (*place->path) {
        return dl_format(arena, "%s %s", place->source, place->path);
    }
    return place->source;
}

static feed_role role_of(const resolver *r, const dl_place *place, feed_role given_as)
{
    if (dl_eq(place->source, DL_SOURCE_PYPI)) {
        return ROLE_PYPI;
    }
    if (dl_eq(place->source, r->request->variants.source)) {
        return ROLE_VENDOR;
    }
    switch (dl_index_kind_of(r->index, place)) {
    case DL_INDEX_PYPI:
        return ROLE_PYPI;
    case DL_INDEX_VENDOR:
        return ROLE_VENDOR;
    case DL_INDEX_PRIVATE:
        break;
    }
    return given_as;
}

bool feed_is_public(const feed *from)
{
    return from->role == ROLE_VENDOR || from->role == ROLE_PYPI;
}

static bool is_same_feed(const dl_feed *a, const dl_feed *b)
{
    return dl_eq(a->place.source, b->place.source) && dl_eq(a->place.path, b->place.path) &&
           a->flat == b->flat;
}

bool feed_may_supply(const resolver *r, const feed *from, const project *p)
{
    const dl_feed *only = dl_map_get(&r->bound, p->name);
    if (!only) {
        return !from->reserved;
    }
    /* With hashes, allow PyPI too: some mirrors of a variant's index lack its copies of PyPI's
     * files. */
    bool may_have_copy = project_has_hashes(p) &&
                         dl_eq(only->place.source, r->request->variants.source) &&
                         dl_eq(from->feed.place.source, DL_SOURCE_PYPI);
    return from->feed.flat || is_same_feed(&from->feed, only) || may_have_copy;
}

static void add_feed(resolver *r, dl_feed where, feed_role given_as)
{
    const char *tag = r->request->variants.chosen;
    bool of_variants = dl_eq(where.place.source, r->request->variants.source);
    feed next = {
        .feed = where,
        .name = name_of(r->arena, &where.place),
        .role = role_of(r, &where.place, given_as),
        .is_variant =
            tag && of_variants && dl_eq(where.place.path, dl_format(r->arena, "%s/", tag)),
        /* Offline, imported wheels may be enough even if no page is cached. */
        .optional = r->context->offline || (of_variants && r->request->variants.optional),
    };
    DL_EACH (other, &r->feeds) {
        if (is_same_feed(&other->feed, &where)) {
            return;
        }
    }
    DL_PUSH(r->arena, &r->feeds, next);
}

static dl_status add_named_feeds(resolver *r, const dl_strs *names, feed_role role, dl_error *err)
{
    DL_EACH (name, names) {
        dl_feed where;
        DL_TRY(dl_index_feed(r->index, *name, role == ROLE_FIND_LINKS, &where, err));
        add_feed(r, where, role);
    }
    return DL_OK;
}

static bool has_feed_at(resolver *r, const dl_place *place)
{
    const char *address = dl_index_address(r->index, place);
    DL_EACH (each, &r->feeds) {
        if (!each->feed.flat && dl_eq(dl_index_address(r->index, &each->feed.place), address)) {
            return true;
        }
    }
    return false;
}

/* Adds the places in this machine's pip settings, so that a name which pip finds in a private place
 * is not looked for on PyPI. */
static dl_status add_configured(resolver *r, dl_error *err)
{
    dl_strs sources, find_links;
    DL_TRY(dl_index_configured(r->index, &sources, &find_links, err));
    DL_EACH (source, &sources) {
        dl_feed where = {.place = {*source, ""}};
        if (!has_feed_at(r, &where.place)) {
            add_feed(r, where, ROLE_EXTRA_INDEX);
            feed *added = &r->feeds.items[r->feeds.len - 1];
            added->configured = true;
            added->optional |= added->role == ROLE_VENDOR;
        }
    }
    return add_named_feeds(r, &find_links, ROLE_FIND_LINKS, err);
}

static dl_status add_bound_indexes(resolver *r, const dl_wants *wants, dl_error *err)
{
    DL_EACH (want, wants) {
        if (!want->index) {
            continue;
        }
        dl_feed *only = DL_NEW(r->arena, dl_feed);
        DL_TRY(dl_index_feed(r->index, want->index, false, only, err));
        dl_map_put(r->arena, &r->bound, want->requirement.name, only);
        size_t count = r->feeds.len;
        add_feed(r, *only, ROLE_EXTRA_INDEX);
        if (r->feeds.len > count) {
            r->feeds.items[count].reserved = true;
        }
    }
    return DL_OK;
}

static dl_status add_indexes(resolver *r, dl_error *err)
{
    const dl_plan_request *asked = r->request->asked;
    dl_feed pypi = {.place = {DL_SOURCE_PYPI, ""}};
    dl_feed primary = pypi;
    if (asked->index_url) {
        DL_TRY(dl_index_feed(r->index, asked->index_url, false, &primary, err));
    }
    add_feed(r, primary, ROLE_INDEX);
    /* Add PyPI too: a variant's index lacks some of its own projects' dependencies. */
    if (dl_eq(primary.place.source, r->request->variants.source)) {
        add_feed(r, pypi, ROLE_PYPI);
    }
    DL_TRY(add_named_feeds(r, &asked->extra_indexes, ROLE_EXTRA_INDEX, err));
    DL_TRY(add_configured(r, err));
    if (r->request->variants.chosen) {
        const char *folder = dl_format(r->arena, "%s/", r->request->variants.chosen);
        add_feed(r, (dl_feed){.place = {r->request->variants.source, folder}}, ROLE_VENDOR);
    }
    DL_TRY(add_bound_indexes(r, &asked->requirements, err));
    return add_bound_indexes(r, &asked->constraints, err);
}

/* Marks the source `pypi` as private if pip's settings make it a company's index. That matters only
 * if the real PyPI is named too. */
static void tell_own_index_from_pypi(resolver *r)
{
    feed *source = NULL;
    bool beside = false;
    DL_EACH (each, &r->feeds) {
        if (dl_eq(each->feed.place.source, DL_SOURCE_PYPI)) {
            source = each;
        } else if (each->role == ROLE_PYPI) {
            beside = true;
        }
    }
    if (source && beside && dl_index_kind_of(r->index, &source->feed.place) == DL_INDEX_PRIVATE) {
        source->role = ROLE_INDEX;
    }
}

/* Sets the order in which feeds are asked. Extra indexes are not merged with each other, since one
 * may pass on PyPI's files. */
static void give_turns(resolver *r)
{
    size_t count = r->feeds.len;
    for (size_t i = 0; i < count; i++) {
        feed *each = &r->feeds.items[i];
        feed_role role = DL_MIN(each->role, ROLE_VENDOR);
        each->turn = role * count + (role == ROLE_EXTRA_INDEX ? i : 0);
    }
}

dl_status feeds_prepare(resolver *r, dl_error *err)
{
    DL_TRY(add_named_feeds(r, &r->request->asked->find_links, ROLE_FIND_LINKS, err));
    if (!r->request->asked->no_index) {
        DL_TRY(add_indexes(r, err));
    }
    add_feed(r, (dl_feed){.place = {DL_SOURCE_LOCAL, ""}, .flat = true}, ROLE_IMPORTED);
    tell_own_index_from_pypi(r);
    give_turns(r);
    return DL_OK;
}
