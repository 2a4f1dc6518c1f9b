/* A project's versions, merged from the pages of the indexes that may supply it. */
#include "parts.h"

#define MAX_PROJECTS 10000

static dl_error *copy_error(resolver *r, const dl_error *err)
{
    dl_error *copy = DL_NEW(r->arena, dl_error);
    *copy = *err;
    return copy;
}

static void group_wants(resolver *r, const dl_wants *wants, dl_map *by_name)
{
    DL_EACH (want, wants) {
        if (!dl_marker_holds(want->requirement.marker, &r->python, NULL)) {
            continue;
        }
        want_list *group = dl_map_get(by_name, want->requirement.name);
        if (!group) {
            group = DL_NEW(r->arena, want_list);
            dl_map_put(r->arena, by_name, want->requirement.name, group);
        }
        DL_PUSH(r->arena, group, want);
    }
}

void projects_prepare(resolver *r)
{
    const dl_resolve_request *request = r->request;
    group_wants(r, &request->asked->requirements, &r->required);
    group_wants(r, &request->asked->constraints, &r->constrained);
    DL_EACH (name, &request->asked->excluded) {
        dl_map_put(r->arena, &r->excluded, *name, name);
    }
    if (!request->earlier) {
        return;
    }
    DL_EACH (pin, &request->earlier->artifacts) {
        if (dl_is_package(pin)) {
            dl_map_put(r->arena, &r->earlier, pin->name, archives_pin_of(r, pin));
        }
    }
}

static void take_wants(resolver *r, project *p, const dl_map *by_name)
{
    const want_list *group = dl_map_get(by_name, p->name);
    for (size_t i = 0; group && i < group->len; i++) {
        const dl_want *want = group->items[i];
        DL_PUSH(r->arena, &p->wants, want);
        if (!p->direct && (want->requirement.url || want->source.form != DL_NO_SOURCE)) {
            p->direct = want;
        }
    }
}

bool project_has_hashes(const project *p)
{
    DL_EACH (want, &p->wants) {
        if ((*want)->hashes.len) {
            return true;
        }
    }
    return false;
}

/* Returns the placeholder for all projects past the limit. The search fails if it needs one. */
static project *too_many(resolver *r)
{
    if (!r->excess) {
        dl_error err;
        dl_error_set(&err, DL_EFAIL, "the search met more than %d projects", MAX_PROJECTS);
        dl_error_hint(&err, "ask for less, or check that the indexes are sound");
        r->excess = DL_NEW(r->arena, project);
        *r->excess = (project){.name = "",
                               .listed = true,
                               .locked_release = SOLVER_NONE,
                               .failure = copy_error(r, &err)};
    }
    return r->excess;
}

project *project_named(resolver *r, const char *name)
{
    project *p = dl_map_get(&r->projects, name);
    if (p) {
        return p;
    }
    if (r->projects.len == MAX_PROJECTS) {
        return too_many(r);
    }
    p = DL_NEW(r->arena, project);
    *p = (project){.name = name, .locked_release = SOLVER_NONE};
    dl_map_put(r->arena, &r->projects, name, p);
    take_wants(r, p, &r->required);
    p->required = p->wants.len;
    take_wants(r, p, &r->constrained);
    p->prereleases = dl_request_prereleases(r->request->asked, name);
    p->earlier = dl_map_get(&r->earlier, name);
    if (!r->request->upgrade_all && !dl_strs_has(&r->request->upgrade, name)) {
        p->locked = p->earlier;
    }
    if (r->request->provided && !p->direct) {
        p->provided = dl_map_get(r->request->provided, name);
    }
    for (size_t i = 0; !p->direct && i < r->feeds.len; i++) {
        const feed *from = &r->feeds.items[i];
        if (feed_may_supply(r, from, p)) {
            DL_PUSH(r->arena, &p->offers,
                    (offer){.feed = from, .page = dl_index_page(r->index, &from->feed, name)});
        }
    }
    return p;
}

/* Finds or adds the release by its version's text. sort_releases later merges 1.0 with 1.0.0. */
static release *release_of(resolver *r, project *p, dl_map *by_text, const dl_version *version)
{
    release *found = dl_map_get(by_text, version->text);
    if (!found) {
        found = DL_NEW(r->arena, release);
        found->version = *version;
        dl_map_put(r->arena, by_text, version->text, found);
        DL_PUSH(r->arena, &p->releases, found);
    }
    return found;
}

/* `file` says where the wheel is from. */
static void add_wheel(resolver *r, release *version, const dl_index_file *listing, candidate file)
{
    file.rank = dl_wheel_rank(&listing->wheel, &r->python);
    if (file.rank == DL_TAG_UNFIT) {
        DL_PUSH(r->arena, &version->unfit, listing);
    } else {
        file.listing = *listing;
        DL_PUSH(r->arena, &version->candidates, file);
    }
}

bool project_has_variants(const resolver *r, const project *p)
{
    return dl_strs_has(&r->request->variants.family, p->name) ||
           dl_strs_has(&r->request->variants.preferred, p->name);
}

/* Ranks a feed among the files of one version and standing; lower is better. The variant's folder
 * holds copies of some of PyPI's projects, which differ from mirror to mirror, so it comes last
 * except for the projects that are built for it. */
static size_t preference_of(const resolver *r, const project *p, const feed *from)
{
    size_t count = r->feeds.len, at = (size_t)(from - r->feeds.items);
    if (from->role == ROLE_IMPORTED) {
        return 3 * count;
    }
    if (!from->is_variant) {
        return from->feed.flat ? at : count + at;
    }
    return project_has_variants(r, p) ? count - 1 : 2 * count;
}

/* Fails for an index that did not answer, unless it is optional or a private place has the
 * project. */
static dl_status check_answered(project *p, const offer *each, dl_error *err)
{
    bool outranked = each->standing != FIRST_CHOICE;
    if (each->failure->status != DL_ENETWORK || !(each->feed->optional || outranked)) {
        *err = *each->failure;
        return dl_failure(err->status);
    }
    if (!p->gap) {
        p->gap = each->failure;
    }
    return DL_OK;
}

static void add_offer(resolver *r, project *p, const offer *each, dl_map *by_text)
{
    candidate file = {.feed = each->feed, .preference = preference_of(r, p, each->feed)};
    DL_EACH (wheel, &each->files.wheels) {
        file.standing = priority_of(r, p, each, &wheel->wheel.version);
        if (file.standing == BARRED) {
            DL_PUSH(r->arena, &p->barred, (candidate){.listing = *wheel, .feed = each->feed});
        } else {
            add_wheel(r, release_of(r, p, by_text, &wheel->wheel.version), wheel, file);
        }
    }
    DL_EACH (archive, &each->files.archives) {
        standing its = priority_of(r, p, each, &archive->wheel.version);
        if (its != BARRED) {
            archives_add(r, release_of(r, p, by_text, &archive->wheel.version),
                         (archive_link){archive, each->feed, its, file.preference, NULL});
        }
    }
}

static dl_status list_pages(resolver *r, project *p, dl_error *err)
{
    DL_EACH (each, &p->offers) {
        if (dl_page_offer(r->arena, each->page, p->name, &r->python, &each->files, err) != DL_OK) {
            dl_error_prefix(err, "looking for %s", p->name);
            each->failure = copy_error(r, err);
        }
    }
    priority_rank(r, p);
    dl_map by_text = {0};
    DL_EACH (each, &p->offers) {
        if (each->failure) {
            DL_TRY(check_answered(p, each, err));
        }
        add_offer(r, p, each, &by_text);
    }
    if (p->provided) {
        release_of(r, p, &by_text, &p->provided->version);
    }
    return DL_OK;
}

static const char *place_named_by(resolver *r, const dl_want *want)
{
    const dl_want_source *source = &want->source;
    if (!source->where) {
        return want->requirement.url;
    }
    return dl_format(r->arena, "%s#%s#%s", source->where, dl_or(source->ref, ""),
                     dl_or(source->subdirectory, ""));
}

static dl_status check_one_place(resolver *r, const project *p, dl_error *err)
{
    const char *first = place_named_by(r, p->direct);
    DL_EACH (want, &p->wants) {
        const char *other = place_named_by(r, *want);
        if (!first || !other || dl_eq(other, first)) {
            continue;
        }
        if (p->direct->source.where || (*want)->source.where) {
            dl_error_set(err, DL_EUSAGE, "two sources are given for %s, by %s and by %s", p->name,
                         dl_or(p->direct->origin, "an argument"),
                         (*want)->origin ? (*want)->origin : "an argument");
        } else {
            dl_error_set(err, DL_EUSAGE, "two files are given for %s: %s and %s", p->name,
                         dl_url_redact(r->arena, first), dl_url_redact(r->arena, other));
        }
        return dl_hint(err, "keep one of them");
    }
    return DL_OK;
}

static dl_status list_named_source(resolver *r, project *p, dl_error *err)
{
    const dl_source_builder *builder = &r->request->builder;
    const dl_built *built = NULL;
    if (!builder->build) {
        return dl_fail(err, DL_EUSAGE, "%s is given as source code, and only wheels serve here",
                       p->name);
    }
    DL_TRY(builder->build(builder->user, &(dl_build_order){.want = p->direct}, &built, err));
    if (built->failure) {
        *err = *built->failure;
        return dl_failure(err->status);
    }
    dl_map by_text = {0};
    add_wheel(r, release_of(r, p, &by_text, &built->wheel.wheel.version), &built->wheel,
              (candidate){.built = built});
    return DL_OK;
}

static dl_status list_direct(resolver *r, project *p, dl_error *err)
{
    const char *url = p->direct->requirement.url;
    DL_TRY(check_one_place(r, p, err));
    if (!url) {
        return list_named_source(r, p, err);
    }
    dl_index_file *listing = DL_NEW(r->arena, dl_index_file);
    DL_TRY(dl_index_direct(r->index, url, listing, err));
    dl_map by_text = {0};
    add_wheel(r, release_of(r, p, &by_text, &listing->wheel.version), listing, (candidate){0});
    return DL_OK;
}

static int newest_first(const void *left, const void *right)
{
    const dl_version *a = &(*(release *const *)left)->version;
    const dl_version *b = &(*(release *const *)right)->version;
    int order = dl_version_compare(b, a);
    if (order) {
        return order;
    }
    return strcmp(a->text, b->text);
}

static void absorb(resolver *r, release *into, const release *twin)
{
    DL_EACH (file, &twin->candidates) {
        DL_PUSH(r->arena, &into->candidates, *file);
    }
    for (const archive_link *each = twin->archives; each; each = each->next) {
        archives_add(r, into, *each);
    }
    DL_EACH (listing, &twin->unfit) {
        DL_PUSH(r->arena, &into->unfit, *listing);
    }
}

static void sort_releases(resolver *r, project *p)
{
    DL_SORT(&p->releases, newest_first);
    dl_version locked;
    bool has_locked = p->locked && dl_version_parse(r->arena, p->locked->version, &locked);
    if (p->provided) {
        locked = p->provided->version;
        has_locked = true;
    }
    size_t kept = 0;
    DL_EACH (next, &p->releases) {
        release *last = kept ? p->releases.items[kept - 1] : NULL;
        if (last && dl_version_compare(&last->version, &(*next)->version) == 0) {
            absorb(r, last, *next);
            continue;
        }
        if (has_locked && dl_version_compare(&locked, &(*next)->version) == 0) {
            p->locked_release = kept;
            (*next)->provided = p->provided != NULL;
        }
        p->releases.items[kept++] = *next;
    }
    p->releases.len = kept;
}

bool project_try_list(resolver *r, project *p)
{
    if (p->listed) {
        return true;
    }
    DL_EACH (each, &p->offers) {
        if (!dl_page_done(each->page)) {
            return false;
        }
    }
    p->listed = true;
    dl_error err;
    if ((p->direct ? list_direct(r, p, &err) : list_pages(r, p, &err)) != DL_OK) {
        p->failure = copy_error(r, &err);
        p->releases.len = 0;
    }
    sort_releases(r, p);
    archives_prepare(r, p);
    return true;
}

dl_status project_await(resolver *r, project *p, dl_error *err)
{
    while (!project_try_list(r, p)) {
        DL_TRY(prefetch_wait(r, err));
    }
    if (p->failure) {
        *err = *p->failure;
        return dl_failure(err->status);
    }
    return DL_OK;
}
