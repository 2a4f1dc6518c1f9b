/* Which indexes may supply a project. Anyone can publish on PyPI under a private project's name, so
 * the first private place that has a project supplies it alone. */
#include "parts.h"

typedef DL_VEC(offer *) offer_list;

bool offer_is_empty(const offer *each)
{
    return each->files.wheels.len == 0 && each->files.archives.len == 0;
}

dl_index_files offer_all_files(resolver *r, const project *p, const offer *each)
{
    dl_offer all;
    dl_error ignored; /* each->failure already has this error */
    dl_page_offer(r->arena, each->page, p->name, NULL, &all, &ignored);
    DL_EACH (archive, &all.archives) {
        DL_PUSH(r->arena, &all.wheels, *archive);
    }
    return all.wheels;
}

bool is_variant_build(const resolver *r, const project *p, const dl_version *version)
{
    return version->local && r->request->variants.is_variant(version->local) &&
           dl_strs_has(&r->request->variants.family, p->name);
}

/* Returns a map from file name to dl_index_files, for the places that are asked after `first`. */
static dl_map later_files(resolver *r, const project *p, const offer *first)
{
    dl_map by_name = {0};
    DL_EACH (later, &p->offers) {
        if (later->feed->turn <= first->feed->turn || later->feed->role == ROLE_IMPORTED) {
            continue;
        }
        dl_index_files files = offer_all_files(r, p, later);
        DL_EACH (file, &files) {
            dl_index_files *namesakes = dl_map_get(&by_name, file->file);
            if (!namesakes) {
                namesakes = DL_NEW(r->arena, dl_index_files);
                dl_map_put(r->arena, &by_name, file->file, namesakes);
            }
            DL_PUSH(r->arena, namesakes, *file);
        }
    }
    return by_name;
}

/* Whether `file` is a copy of a later index's file. That takes equal digests, since anybody can
 * reuse a file name. A variant's build also counts by its label unless digests differ, since it may
 * be listed only on another variant's page. */
static bool is_copy(resolver *r, const project *p, dl_index_file *file, const dl_map *later)
{
    const dl_index_files *namesakes = dl_map_get(later, file->file);
    const char *sha256 = namesakes ? dl_index_digest(r->index, file) : NULL;
    bool differs = false;
    for (size_t i = 0; sha256 && i < namesakes->len; i++) {
        const char *other = namesakes->items[i].sha256;
        if (dl_eq(sha256, other)) {
            return true;
        }
        differs = differs || other != NULL;
    }
    return !differs && is_variant_build(r, p, &file->wheel.version);
}

typedef struct {
    bool only_copies; /* each of its files is on a later index too */
    bool relays_pypi; /* an index that passes on PyPI's files, with no build of its own */
} contents;

static contents contents_of(resolver *r, const project *p, const offer *each)
{
    dl_map later = later_files(r, p, each);
    dl_index_files files = offer_all_files(r, p, each);
    size_t copies = 0;
    bool labelled = false;
    DL_EACH (file, &files) {
        copies += is_copy(r, p, file, &later);
        labelled = labelled || file->wheel.version.local != NULL;
    }
    feed_role role = each->feed->role;
    /* An index that replaces PyPI cannot be compared with it, so assume that it has PyPI's
     * files. */
    bool has_pypis_files = role == ROLE_INDEX || (role == ROLE_EXTRA_INDEX && copies > 0);
    return (contents){.only_copies = copies == files.len,
                      .relays_pypi = has_pypis_files && !labelled};
}

static int by_turn(const void *left, const void *right)
{
    const offer *a = *(offer *const *)left, *b = *(offer *const *)right;
    if (a->feed->turn != b->feed->turn) {
        return a->feed->turn < b->feed->turn ? -1 : 1;
    }
    return a < b ? -1 : 1;
}

static void demote_later(project *p, const offer *holder, contents held)
{
    standing lower = held.only_copies ? SECOND_CHOICE : BARRED;
    DL_EACH (later, &p->offers) {
        if (later->feed->turn <= holder->feed->turn) {
            continue;
        }
        later->standing = DL_MAX(later->standing, lower);
        if (!held.relays_pypi) {
            later->standing_of_builds = DL_MAX(later->standing_of_builds, lower);
        }
    }
}

/* Bars the places after an unreadable private one, which may have the project. Imported wheels stay
 * allowed. */
static void bar_later_indexes(project *p, const offer *unread)
{
    DL_EACH (later, &p->offers) {
        if (later->feed->turn > unread->feed->turn && later->feed->role != ROLE_IMPORTED) {
            later->standing = later->standing_of_builds = BARRED;
        }
    }
}

void priority_rank(resolver *r, project *p)
{
    if (r->request->asked->best_match) {
        return;
    }
    offer_list private = {0};
    DL_EACH (each, &p->offers) {
        if (!feed_is_public(each->feed) && (each->failure || !offer_is_empty(each))) {
            DL_PUSH(r->arena, &private, each);
        }
    }
    DL_SORT(&private, by_turn);
    offer *imported_copies = NULL;
    bool is_private = false;
    DL_EACH (next, &private) {
        offer *holder = *next;
        if (holder->standing == BARRED) {
            continue;
        }
        if (holder->failure) {
            bar_later_indexes(p, holder);
            continue;
        }
        contents held = contents_of(r, p, holder);
        /* Imports outlive the request that they were for, so a mere copy must not demote the
         * indexes. */
        if (holder->feed->role == ROLE_IMPORTED && held.only_copies) {
            imported_copies = holder;
            continue;
        }
        demote_later(p, holder, held);
        if (!p->holder) {
            p->holder = holder;
            p->holder_relays = held.relays_pypi;
        }
        is_private = is_private || !held.only_copies;
        p->builds_barred = p->builds_barred || (!held.only_copies && !held.relays_pypi);
    }
    if (imported_copies && p->holder) {
        imported_copies->standing = is_private ? BARRED : SECOND_CHOICE;
    }
}

standing priority_of(const resolver *r, const project *p, const offer *from,
                     const dl_version *version)
{
    if (from->feed->role != ROLE_VENDOR) {
        return from->standing;
    }
    /* Everything in a variant's index except its own builds is a copy from PyPI. */
    bool is_build = !dl_eq(from->feed->feed.place.source, r->request->variants.source) ||
                    version->local || project_has_variants(r, p);
    if (is_build) {
        return from->standing_of_builds;
    }
    return from->standing;
}

const char *priority_barred_places(resolver *r, const project *p)
{
    dl_strs names = {0};
    DL_EACH (file, &p->barred) {
        dl_strs_add(r->arena, &names, file->feed->name);
    }
    return dl_join(r->arena, &names, ", ");
}
