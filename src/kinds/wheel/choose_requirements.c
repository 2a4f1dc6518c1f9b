/* Build requirements: resolved like any others, but apart from the stack. */
#include "choose_build.h"

static dl_status add_wants(dl_arena *arena, const dl_strs *texts, const char *origin,
                           dl_wants *wants, dl_error *err)
{
    DL_EACH (text, texts) {
        const char *hash = strstr(*text, " --hash=sha256:");
        dl_want want = {.origin = origin};
        if (hash) {
            DL_PUSH(arena, &want.hashes, strchr(hash, ':') + 1);
        }
        const char *line = hash ? dl_strndup(arena, *text, (size_t)(hash - *text)) : *text;
        DL_TRY(dl_requirement_parse_lax(arena, line, &want.requirement, err));
        if (want.requirement.url) {
            dl_error_set(err, DL_EFAIL, "%s is to come from a URL, which is not followed",
                         want.requirement.name);
            return dl_hint(err,
                           "build the wheel yourself with `pip wheel --no-deps -w wheels`, and "
                           "add `--find-links wheels`");
        }
        DL_PUSH(arena, wants, want);
    }
    return DL_OK;
}

/* Keeps a project that is bound to a private index bound to it, so that a build never runs a public
 * project of the same name. */
static dl_status keep_private_bindings(planner *p, const dl_wants *wants, dl_wants *constraints,
                                       dl_error *err)
{
    DL_EACH (want, wants) {
        if (!want->index) {
            continue;
        }
        dl_feed feed;
        DL_TRY(dl_index_feed(p->index, want->index, false, &feed, err));
        if (!dl_eq(feed.place.source, DL_SOURCE_PYTORCH) &&
            !dl_eq(feed.place.source, DL_SOURCE_PYPI)) {
            const char *name = want->requirement.name;
            DL_PUSH(p->arena, constraints,
                    {.requirement = {.text = name, .name = name},
                     .origin = want->origin,
                     .index = want->index});
        }
    }
    return DL_OK;
}

dl_status resolve_build_requirements(const wheel_builder *b, const dl_target *target,
                                     const dl_strs *requires, const dl_strs *pins,
                                     dl_artifacts *wheels, dl_error *err)
{
    planner *p = b->p;
    const dl_plan_request *users = &p->request;
    dl_plan_request asked = {.index_url = users->index_url,
                             .extra_indexes = users->extra_indexes,
                             .find_links = users->find_links,
                             .no_index = users->no_index,
                             .best_match = users->best_match};
    wheel_builder *nested = DL_NEW(p->arena, wheel_builder);
    DL_TRY(builder_init(p, target, nested, err));
    nested->depth = b->depth + 1;
    nested->family = b->family;
    nested->lead = b->lead;
    DL_TRY(add_wants(p->arena, requires, "the build", &asked.requirements, err));
    DL_TRY(keep_private_bindings(p, &users->requirements, &asked.constraints, err));
    DL_TRY(keep_private_bindings(p, &users->constraints, &asked.constraints, err));
    size_t bindings = asked.constraints.len;
    if (pins) {
        DL_TRY(add_wants(p->arena, pins, "the earlier lock", &asked.constraints, err));
    }
    dl_resolve_request request = {.target = target,
                                  .asked = &asked,
                                  .variants = dl_torch_variants((dl_strs){0}, NULL, NULL),
                                  .builder = builder_hooks(nested)};
    dl_resolution resolution;
    dl_status status = dl_resolve(p->arena, p->index, &request, &resolution, err);
    if (status != DL_OK && asked.constraints.len > bindings && !dl_interrupted()) {
        /* The pins may have been made for another machine. The bindings stay, or a public
         * namesake of a private package would run in the build. */
        asked.constraints.len = bindings;
        status = dl_resolve(p->arena, p->index, &request, &resolution, err);
    }
    *wheels = resolution.wheels;
    /* DL_EFAIL stops the search: the request is not at fault, so no other torch should be tried. */
    if (status == DL_EUSAGE || status == DL_ENOFIT) {
        status = err->status = DL_EFAIL;
    }
    return status;
}
