/* Which builds of the lead project the indexes have for the target. */
#include "choose.h"

/* Whether the tag's folder is worth asking. A tag that ended before the catalog's newest version
 * rarely gets more versions, but is still asked if the request admits no version in the catalog. */
static bool may_have_version(const wheel_search *s, const char *tag)
{
    const planner *p = s->p;
    const dl_version *pin = pin_of(s, s->lead);
    const char *last = NULL, *last_of_any = NULL;
    bool is_known = false;
    DL_EACH (build, &p->catalog->builds) {
        if (!dl_eq(build->project, s->lead)) {
            continue;
        }
        const char *text = build->version;
        last_of_any = build->version;
        if (dl_eq(build->tag, tag)) {
            last = build->version;
            text = dl_format(p->arena, "%s+%s", build->version, tag);
        }
        dl_version version;
        bool admitted =
            dl_version_parse(p->arena, text, &version) && request_admits(s, s->lead, &version);
        if (admitted && dl_eq(build->tag, tag)) {
            return true;
        }
        if (admitted || (pin && dl_dotted_starts(pin->text, build->version))) {
            is_known = true;
        }
    }
    return !last || !is_known || (!pin && dl_eq(last, last_of_any));
}

/* The folders of the `pytorch` source that are worth a request. */
static dl_strs tags_to_ask(wheel_search *s)
{
    const planner *p = s->p;
    if (s->named) {
        return DL_STRS(p->arena, s->named);
    }
    dl_strs tags = {0}, all = dl_strs_of(p->arena, p->catalog->tags.items, p->catalog->tags.len);
    const char *fixed = p->request.cuda ? dl_cuda_tag(p->arena, p->request.cuda) : NULL;
    dl_strs_add(p->arena, &all, fixed);
    DL_EACH (tag, &all) {
        dl_build any = {.cuda = dl_tag_cuda(p->arena, *tag)};
        if (any.cuda && cuda_allows(s, any.cuda) &&
            (dl_eq(*tag, fixed) ||
             (may_have_version(s, *tag) &&
              (s->leniency == TAKE_ANY || !assess_build(s, p->target, &any).refusal)))) {
            DL_PUSH(p->arena, &tags, *tag);
        }
    }
    return tags;
}

typedef DL_VEC(dl_feed) feeds;

static dl_status add_feeds(wheel_search *s, const dl_strs *names, bool flat, feeds *all,
                           dl_error *err)
{
    DL_EACH (name, names) {
        dl_feed feed;
        DL_TRY(dl_index_feed(s->p->index, *name, flat, &feed, err));
        DL_PUSH(s->p->arena, all, feed);
    }
    return DL_OK;
}

static dl_status list_feeds(wheel_search *s, feeds *all, dl_error *err)
{
    dl_arena *arena = s->p->arena;
    const dl_plan_request *request = &s->p->request;
    DL_TRY(add_feeds(s, &request->find_links, true, all, err));
    DL_PUSH(arena, all, (dl_feed){.place = {DL_SOURCE_LOCAL, ""}, .flat = true});
    if (request->no_index) {
        return DL_OK;
    }
    dl_strs bound = DL_STRS(arena, dl_request_index_of(request, s->lead));
    if (bound.items[0]) {
        return add_feeds(s, &bound, false, all, err);
    }
    dl_strs tags = tags_to_ask(s);
    dl_strs primary = DL_STRS(arena, dl_or(request->index_url, DL_SOURCE_PYPI));
    DL_TRY(add_feeds(s, &primary, false, all, err));
    DL_TRY(add_feeds(s, &request->extra_indexes, false, all, err));
    DL_EACH (tag, &tags) {
        DL_PUSH(arena, all, (dl_feed){.place = {DL_SOURCE_PYTORCH, dl_format(arena, "%s/", *tag)}});
    }
    return DL_OK;
}

static bool is_worth_a_look(wheel_search *s, dl_index_file *wheel)
{
    return dl_wheel_rank(&wheel->wheel, &s->python) != DL_TAG_UNFIT &&
           request_admits(s, s->lead, &wheel->wheel.version) && dl_index_place(s->p->index, wheel);
}

/* Prefetches the metadata of PyPI's newest wheel while waiting for the other builds' pages, in case
 * that wheel wins. This is cheap enough only if the index has a separate metadata file. */
static void read_ahead(wheel_search *s, const survey *v)
{
    const dl_index_file *newest = NULL;
    DL_EACH (wheel, &v->wheels) {
        if (dl_eq(wheel->source, DL_SOURCE_PYPI) &&
            (!newest || dl_version_compare(&wheel->wheel.version, &newest->wheel.version) > 0)) {
            newest = wheel;
        }
    }
    if (newest && newest->has_metadata && !s->named && s->p->target->os == DL_LINUX) {
        dl_index_read(s->p->index, newest);
    }
}

static dl_status take_page(wheel_search *s, const dl_feed *feed, survey *v, dl_error *err)
{
    dl_arena *arena = s->p->arena;
    dl_page *page = dl_index_page(s->p->index, feed, s->lead);
    if (!dl_page_done(page)) {
        read_ahead(s, v);
    }
    while (!dl_page_done(page)) {
        DL_TRY(dl_index_wait(s->p->index, err));
    }
    dl_offer offer;
    if (dl_page_offer(arena, page, s->lead, &s->python, &offer, err) != DL_OK && !v->gap &&
        dl_eq(feed->place.source, DL_SOURCE_PYTORCH)) {
        v->gap = DL_NEW(arena, dl_error);
        *v->gap = *err;
    }
    DL_EACH (wheel, &offer.wheels) {
        if (is_worth_a_look(s, wheel)) {
            DL_PUSH(arena, &v->wheels, *wheel);
        }
    }
    return DL_OK;
}

/* Takes the builds on private indexes. They do not compete with public ones: if there are any, sets
 * `enough`. */
static dl_status take_private(wheel_search *s, survey *v, bool *enough, dl_error *err)
{
    planner *p = s->p;
    dl_resolve_request request = {.target = p->target,
                                  .asked = &p->request,
                                  .variants = dl_torch_variants(s->family, NULL, NULL)};
    dl_private_wheels found;
    DL_TRY(dl_resolve_private(p->arena, p->index, &request, s->lead, &found, err));
    DL_EACH (wheel, &found.wheels) {
        if (is_worth_a_look(s, wheel)) {
            DL_PUSH(p->arena, &v->wheels, *wheel);
        }
    }
    *enough = found.alone || v->wheels.len > 0;
    return DL_OK;
}

/* Requests all the pages at once. If one fails and is needed, the resolver reports it. */
dl_status survey_builds(wheel_search *s, survey *v, dl_error *err)
{
    dl_arena *arena = s->p->arena;
    const dl_want *want = want_of(s, s->lead);
    if (want && want->requirement.url) {
        dl_index_file direct;
        DL_TRY(dl_index_direct(s->p->index, want->requirement.url, &direct, err));
        DL_PUSH(arena, &v->wheels, direct);
        return DL_OK;
    }
    feeds all = {0};
    DL_TRY(list_feeds(s, &all, err));
    bool is_bound = dl_request_index_of(&s->p->request, s->lead) != NULL;
    DL_EACH (feed, &all) {
        dl_index_page(s->p->index, feed, s->lead);
        /* Prefetch the other requirements' pages, which the resolver needs whichever build wins. */
        DL_EACH (other, &s->p->request.requirements) {
            if (!dl_eq(feed->place.source, DL_SOURCE_PYTORCH) && !other->requirement.url &&
                !is_bound && !other->index && other->source.form == DL_NO_SOURCE) {
                dl_index_page(s->p->index, feed, other->requirement.name);
            }
        }
    }
    bool enough = false;
    DL_TRY(take_private(s, v, &enough, err));
    for (size_t i = 0; !enough && i < all.len; i++) {
        DL_TRY(take_page(s, &all.items[i], v, err));
    }
    return DL_OK;
}
