/* Why no set of conda packages fits, in the terms of the request. */
#include "choose.h"

#define MOST_LISTED 25
#define MOST_VERSIONS 6
#define MOST_CAUSES 3
#define MOST_LEVELS 6
#define MOST_LINES 16

static const char *some_of(dl_arena *arena, dl_strs list, size_t most)
{
    size_t more = list.len > most ? list.len - most : 0;
    list.len -= more;
    const char *joined = dl_join(arena, &list, ", ");
    if (more > 0) {
        return dl_format(arena, "%s and %zu more", joined, more);
    }
    return joined;
}

static int newest_first(const void *left, const void *right)
{
    return dl_conda_version_compare((*(build *const *)right)->version,
                                    (*(build *const *)left)->version);
}

static builds sorted(dl_arena *arena, const builds *list)
{
    builds copy = {0};
    DL_EACH (each, list) {
        DL_PUSH(arena, &copy, *each);
    }
    DL_SORT(&copy, newest_first);
    return copy;
}

/* The distinct versions in `list`, which must be sorted. */
static dl_strs versions_of(dl_arena *arena, const builds *list)
{
    dl_strs versions = {0};
    DL_EACH (each, list) {
        if (versions.len == 0 || !dl_eq(versions.items[versions.len - 1], (*each)->version)) {
            DL_PUSH(arena, &versions, (*each)->version);
        }
    }
    return versions;
}

/* "numpy 1.26.4", or "numpy 1.24.0 to 1.26.4". */
static const char *span_of(dl_arena *arena, const builds *list)
{
    const build *newest = list->items[0], *oldest = list->items[list->len - 1];
    if (dl_eq(newest->version, oldest->version)) {
        return dl_format(arena, "%s %s", newest->package->name, newest->version);
    }
    return dl_format(arena, "%s %s to %s", newest->package->name, oldest->version, newest->version);
}

/* Packages, versions and builds that the channels lack */

static bool has_version(const dependency *needed)
{
    DL_EACH (each, &needed->package->builds) {
        if (dl_conda_spec_admits_version(&needed->spec, (*each)->version)) {
            return true;
        }
    }
    return false;
}

static const char *describe_absence(const graph *g, const dependency *needed)
{
    const package *lacking = needed->package;
    if (lacking->builds.len == 0) {
        return dl_format(g->arena, "no channel has %s for %s", lacking->name, g->search->subdir);
    }
    const char *where = "the channels have";
    if (lacking->holder) {
        where = dl_format(g->arena, "%s comes from %s alone, which has", lacking->name,
                          lacking->holder->where.shown);
    }
    if (has_version(needed)) {
        return dl_format(g->arena, "%s that version only in other builds", where);
    }
    builds all = sorted(g->arena, &lacking->builds);
    return dl_format(g->arena, "%s %s", where,
                     some_of(g->arena, versions_of(g->arena, &all), MOST_VERSIONS));
}

/* The platform on which the request's package lists were written; NULL if unknown or the
 * target's. */
static const char *foreign_subdir(const conda_search *search)
{
    const char *named = search->p->request.conda_subdir;
    DL_EACH (wanted, &search->required) {
        const char *subdir = (*wanted)->spec.subdir;
        if (subdir && !dl_eq(subdir, DL_CONDA_NOARCH)) {
            named = subdir;
        }
    }
    if (named && dl_conda_is_subdir(named) && !dl_eq(named, search->subdir)) {
        return named;
    }
    return NULL;
}

static dl_status advise_on_name(const graph *g, const char *name, dl_error *err)
{
    dl_strs names = {0};
    DL_EACH (each, &g->search->channels) {
        for (size_t i = 0; i < DL_COUNT((*each)->folders); i++) {
            if ((*each)->folders[i]) {
                dl_repodata_names(g->arena, (*each)->folders[i], &names);
            }
        }
    }
    dl_strs nearest = dl_nearest(g->arena, name, &names, 3);
    dl_rules rules =
        dl_catalog_rules(g->arena, g->search->p->catalog, "conda-supplies", NULL, NULL, NULL);
    DL_EACH (rule, &rules) {
        dl_strs projects = dl_fields(g->arena, (*rule)->value ? (*rule)->value : "", " ");
        if (dl_strs_has(&projects, name) && dl_strs_has(&names, (*rule)->project)) {
            return dl_hint(err, "conda's name for %s is %s", name, (*rule)->project);
        }
    }
    static const char rest[] = "name its channel with --channel; or if it is on PyPI, ask for it "
                               "under `pip:`, or as a plain requirement";
    if (nearest.len > 0) {
        return dl_hint(err, "the nearest are %s; else %s", dl_join(g->arena, &nearest, ", "), rest);
    }
    return dl_hint(err, "%s", rest);
}

typedef struct {
    dl_strs other_builds, other_versions, absent;
    const dependency *first;
    bool has_exact_builds;
} absences;

static dl_status report_one_absence(const graph *g, const dependency *root, dl_error *err)
{
    dl_error_set(err, DL_EUSAGE, "%s is not in %s: %s", root->text,
                 root->spec.channel ? "its channel" : channels_shown(g->search),
                 describe_absence(g, root));
    if (root->package->builds.len == 0) {
        return advise_on_name(g, root->spec.name, err);
    }
    if (root->package->holder) {
        return dl_hint(err, "to take it from another channel, write CHANNEL::%s", root->spec.name);
    }
    if (has_version(root)) {
        return dl_hint(err, "leave its build out, or name its channel with --channel");
    }
    return dl_hint(err, "ask for one of those, or name its channel with --channel");
}

static dl_status report_absences(const graph *g, const absences *found, dl_error *err)
{
    const conda_search *search = g->search;
    const char *foreign = foreign_subdir(search);
    size_t count = found->other_builds.len + found->other_versions.len + found->absent.len;
    if (count == 1 && !foreign) {
        return report_one_absence(g, found->first, err);
    }
    dl_buf text = {.arena = g->arena};
    if (foreign) {
        dl_buf_printf(&text, "the list was written on %s, so ", foreign);
    }
    dl_buf_printf(&text, "%zu of the %zu conda packages cannot be had for %s from %s:", count,
                  g->roots.len, search->subdir, channels_shown(search));
    const struct {
        const char *title;
        const dl_strs *names;
    } groups[] = {{"only in other builds", &found->other_builds},
                  {"only in other versions", &found->other_versions},
                  {"not at all", &found->absent}};
    for (size_t i = 0; i < DL_COUNT(groups); i++) {
        if (groups[i].names->len > 0) {
            dl_buf_printf(&text, "\n  %s: %s", groups[i].title,
                          some_of(g->arena, *groups[i].names, MOST_LISTED));
        }
    }
    dl_error_set(err, foreign ? DL_ENOFIT : DL_EUSAGE, "%s", text.data);
    if (found->has_exact_builds) {
        return dl_hint(err,
                       "an exact build belongs to one system and one channel. For another "
                       "system, export the environment with `conda env export --from-history`. "
                       "For the same, name its channels with --channel, as in `--channel "
                       "defaults`");
    }
    return dl_hint(err, "name their channels with --channel, or leave out those that the target "
                        "does not need with `--remove A,B`");
}

static void add_absence(const graph *g, const dependency *root, absences *found)
{
    const dl_conda_spec *spec = &root->spec;
    if (!found->first) {
        found->first = root;
    }
    found->has_exact_builds |= spec->build && !strchr(spec->build, '*');
    if (root->package->builds.len == 0) {
        DL_PUSH(g->arena, &found->absent, spec->name);
    } else if (has_version(root)) {
        DL_PUSH(g->arena, &found->other_builds, spec->name);
    } else {
        DL_PUSH(g->arena, &found->other_versions,
                dl_format(g->arena, "%s %s", spec->name, spec->version));
    }
}

/* Builds that exist but are unusable */

typedef struct {
    const graph *g;
    dl_buf text;
    size_t lines;
    dl_map explained; /* dependencies already explained, keyed by their text */
    bool is_for_want_of_gpu;
} story;

static bool has_same_cause(const build *a, const build *b)
{
    if (a->blocker && b->blocker) {
        return a->blocker->package == b->blocker->package;
    }
    return !a->blocker && !b->blocker && dl_eq(a->refusal, b->refusal);
}

static builds all_matches(const graph *g, const dependency *needed)
{
    builds all = {0};
    DL_EACH (each, &needed->package->builds) {
        if (dl_conda_spec_admits_version(&needed->spec, (*each)->version) &&
            dl_conda_spec_admits_build(&needed->spec, (*each)->string, (*each)->number)) {
            DL_PUSH(g->arena, &all, *each);
        }
    }
    return sorted(g->arena, &all);
}

/* Removes from `left`, and returns, the builds that fail for the same reason as the first. */
static builds take_same_cause(dl_arena *arena, builds *left)
{
    builds same = {0};
    build *first = left->items[0];
    size_t count = left->len;
    DL_PUSH(arena, &same, first);
    left->len = 0;
    for (size_t i = 1; i < count; i++) {
        if (has_same_cause(first, left->items[i])) {
            DL_PUSH(arena, &same, left->items[i]);
        } else {
            left->items[left->len++] = left->items[i];
        }
    }
    return same;
}

static void tell_why(story *self, const dependency *needed, int level)
{
    dl_arena *arena = self->g->arena;
    builds left = all_matches(self->g, needed);
    dl_map_put(arena, &self->explained, needed->text, needed);
    for (size_t causes = 0; left.len > 0 && causes < MOST_CAUSES; causes++) {
        const build *newest = left.items[0];
        builds same = take_same_cause(arena, &left);
        const dependency *blocker = newest->blocker;
        if (self->lines++ >= MOST_LINES && level > 1) {
            return;
        }
        dl_buf_printf(&self->text, "\n%*s%s ", 2 * level, "", span_of(arena, &same));
        if (!blocker) {
            dl_buf_puts(&self->text, newest->refusal);
            self->is_for_want_of_gpu |= dl_starts(newest->refusal, "is a CPU build");
            continue;
        }
        dl_buf_printf(&self->text, "needs %s", dl_printable(arena, blocker->text));
        if (blocker->matches.len == 0 && !blocker->refused) {
            dl_buf_printf(&self->text, ", and %s", describe_absence(self->g, blocker));
        } else if (blocker->matches.len == 0) {
            dl_buf_printf(&self->text, ", which %s", blocker->refused->refusal);
        } else if (level < MOST_LEVELS && !dl_map_get(&self->explained, blocker->text)) {
            tell_why(self, blocker, level + 1);
        }
    }
}

static bool is_met(const dependency *root)
{
    DL_EACH (each, &root->matches) {
        if (build_can_serve(*each)) {
            return true;
        }
    }
    return false;
}

dl_status explain_dead_roots(const graph *g, dl_error *err)
{
    absences found = {0};
    story self = {.g = g, .text.arena = g->arena};
    dl_strs untold = {0};
    for (size_t i = 0; i < g->roots.len; i++) {
        const dependency *root = g->roots.items[i];
        const char *fault = root->package ? NULL : virtual_fault(g, &root->spec, false);
        const char *own = g->search->required.items[i]->refusal;
        if (fault) {
            dl_buf_printf(&self.text, "\nthe request %s", fault);
        } else if (!root->package || is_met(root)) {
            continue;
        } else if (root->matches.len == 0 && (!root->refused || root->refused->refusal == own)) {
            add_absence(g, root, &found);
        } else if (self.lines >= MOST_LINES) {
            DL_PUSH(g->arena, &untold, root->spec.name);
        } else {
            dl_buf_printf(&self.text, "\nno build of %s can be installed:", root->text);
            tell_why(&self, root, 1);
        }
    }
    if (untold.len > 0) {
        dl_buf_printf(&self.text, "\nnor one of %s", some_of(g->arena, untold, MOST_LISTED));
    }
    if (found.first) {
        dl_status status = report_absences(g, &found, err);
        if (self.text.len > 0 && !found.has_exact_builds) {
            const char *hint = dl_strdup(g->arena, err->hint);
            dl_error_set(err, status, "%s%s", err->message, self.text.data);
            dl_error_hint(err, "%s", hint);
        }
        return status;
    }
    if (self.text.len == 0) {
        return DL_OK;
    }
    dl_error_set(err, DL_ENOFIT, "%s", self.text.data + 1);
    if (self.is_for_want_of_gpu) {
        return dl_hint(err, "loosen the versions that are named, or add --cpu if the target is not "
                            "to use a GPU");
    }
    return dl_hint(err, "loosen the versions that are named, or add the channel that has the rest "
                        "with --channel");
}

/* Builds that are usable alone, but conflict with each other */

static bool is_same_fact(const conflict_part *a, const conflict_part *b)
{
    return a->owner->package == b->owner->package && a->needed->package == b->needed->package &&
           a->is_constraint == b->is_constraint;
}

/* Writes one line for all the builds of one package, saying what they need of another package. */
static void tell_fact(const graph *g, const conflict_parts *parts, size_t first, bool *told,
                      dl_buf *text)
{
    const conflict_part *fact = &parts->items[first];
    builds owners = {0};
    dl_strs specs = {0};
    for (size_t i = first; i < parts->len; i++) {
        if (is_same_fact(fact, &parts->items[i])) {
            told[i] = true;
            DL_PUSH(g->arena, &owners, (build *)parts->items[i].owner);
            dl_strs_add(g->arena, &specs, dl_printable(g->arena, parts->items[i].needed->text));
        }
    }
    DL_SORT(&owners, newest_first);
    size_t more = specs.len > MOST_CAUSES ? specs.len - MOST_CAUSES : 0;
    specs.len -= more;
    dl_buf_printf(text, "\n  %s %s %s%s", span_of(g->arena, &owners),
                  fact->is_constraint ? "allows only" : "needs", dl_join(g->arena, &specs, " or "),
                  more > 0 ? ", or the like" : "");
    if (fact->needed->matches.len == 0 && fact->needed->refused) {
        dl_buf_printf(text, ", which %s", fact->needed->refused->refusal);
    }
}

dl_status explain_conflict(const graph *g, const demands *asked, const conflict_parts *parts,
                           dl_error *err)
{
    dl_strs names = {0};
    DL_EACH (wanted, asked) {
        DL_PUSH(g->arena, &names, (*wanted)->shown);
    }
    dl_buf text = {.arena = g->arena};
    bool *told = DL_ARRAY(g->arena, bool, parts->len + 1);
    size_t lines = 0;
    for (size_t i = 0; i < parts->len && lines < MOST_LINES; i++) {
        const dl_conda_spec *spec = &parts->items[i].needed->spec;
        if (!told[i] && (spec->range || spec->build)) { /* a bare name explains nothing */
            tell_fact(g, parts, i, told, &text);
            lines++;
        }
    }
    dl_error_set(err, DL_ENOFIT, "%s cannot be installed%s:%s", dl_join(g->arena, &names, " and "),
                 names.len > 1 ? " together" : "", dl_buf_str(&text));
    return dl_hint(err, "loosen one of the versions that are named, or leave one of them out");
}
