/* Explains why no set of wheels fits. */
#include "parts.h"

#define NEAREST 5
#define VERSIONS_NAMED 3
#define PROJECTS_NAMED 3
/* Of a long explanation, only the start (the request) and the end (the dead end) are shown. */
#define FIRST_LINES 12
#define LAST_LINES 6

typedef struct {
    const release *version; /* NULL for a requirement of the user's */
    const char *predicate;
} claim;

/* The claims of one subject on one topic: a fault, or a project that it needs. */
typedef struct {
    const char *subject;
    DL_VEC(claim) claims;
} topic;

typedef DL_VEC(topic *) topics;

static const char *nearest_versions(dl_arena *arena, const project *p, const dl_specifier *wanted)
{
    size_t at = 0;
    const dl_version *bound = wanted->len ? &wanted->items[0].version : NULL;
    while (bound && at < p->releases.len &&
           dl_version_compare_public(&p->releases.items[at]->version, bound) > 0) {
        at++;
    }
    size_t end = DL_MIN(p->releases.len, DL_MAX(at + NEAREST - NEAREST / 2, NEAREST));
    dl_strs names = {0};
    for (size_t i = end; i-- > 0 && names.len < NEAREST;) {
        DL_PUSH(arena, &names, p->releases.items[i]->version.text);
    }
    return dl_join(arena, &names, ", ");
}

static const char *feed_names(resolver *r, const project *p)
{
    dl_strs names = {0};
    DL_EACH (each, &p->offers) {
        if (each->feed->role != ROLE_IMPORTED) {
            dl_strs_add(r->arena, &names, each->feed->name);
        }
    }
    if (names.len) {
        return dl_join(r->arena, &names, ", ");
    }
    return "no index";
}

/* Returns a line of advice if index priority barred some of the project's wheels, else NULL. */
static const char *priority_line(resolver *r, const project *p)
{
    if (!p->holder || p->barred.len == 0) {
        return NULL;
    }
    return dl_format(r->arena,
                     "%s comes from %s alone; if the %s on %s is the same project, allow it with "
                     "--index-strategy best-match",
                     p->name, p->holder->feed->name, p->name, priority_barred_places(r, p));
}

dl_status explain_unknown(resolver *r, const project *p, const dl_want *want, dl_error *err)
{
    if (p->gap) {
        *err = *p->gap;
        return dl_failure(err->status);
    }
    blame_project(r, p->name);
    const char *priority = priority_line(r, p);
    if (priority) {
        dl_error_set(err, DL_EUSAGE, "no version of %s matches %s; the nearest are %s", p->name,
                     dl_specifier_text(r->arena, &want->requirement.specifier),
                     nearest_versions(r->arena, p, &want->requirement.specifier));
        dl_error_hint(err, "%s", priority);
    } else if (p->releases.len == 0) {
        dl_error_set(err, DL_EUSAGE, "no index has a project named %s (looked in: %s)", p->name,
                     feed_names(r, p));
        dl_error_hint(err, "check the spelling, or say where it is with --extra-index-url or "
                           "--find-links");
    } else {
        dl_error_set(err, DL_EUSAGE, "no version of %s matches %s (looked in: %s)", p->name,
                     dl_specifier_text(r->arena, &want->requirement.specifier), feed_names(r, p));
        dl_error_hint(err, "the nearest versions are %s",
                      nearest_versions(r->arena, p, &want->requirement.specifier));
    }
    if (want->origin) {
        return dl_wrap(err, "%s", want->origin);
    }
    return DL_EUSAGE;
}

static const char *predicate_of(dl_arena *arena, const reason *why)
{
    if (!why->needed) {
        return why->fault.text;
    }
    const need *wanted = &why->need;
    dl_buf out = {.arena = arena};
    dl_buf_printf(&out, "%s %s", wanted->constraint ? "allows only" : "requires",
                  dl_requirement_brief(arena, &wanted->requirement));
    if (wanted->because) {
        dl_buf_printf(&out, " (%s)", wanted->because);
    }
    const project *needed = why->needed;
    if (needed->direct && !wanted->requirement.url) {
        dl_buf_printf(&out, ", and the file given is version %s",
                      needed->releases.items[0]->version.text);
    } else if (needed->releases.len == 0) {
        dl_buf_puts(&out, ", which no index has");
    } else if (why->unmatched) {
        dl_buf_printf(&out, ", but the nearest versions are %s",
                      nearest_versions(arena, needed, &wanted->requirement.specifier));
    }
    return dl_buf_str(&out);
}

static const char *subject_of(dl_arena *arena, const reason *why)
{
    if (why->want) {
        return dl_or(why->want->origin, "the request");
    }
    const char *name = why->owner->name;
    if (why->extra) {
        return dl_format(arena, "%s[%s]", name, why->extra);
    }
    return name;
}

static topics gather(dl_arena *arena, const solver_reasons *reasons)
{
    topics all = {0};
    dl_map by_key = {0};
    dl_map said = {0};
    DL_EACH (each, reasons) {
        const reason *why = *each;
        const char *subject = subject_of(arena, why);
        claim next = {why->version, predicate_of(arena, why)};
        const char *key =
            dl_format(arena, "%s %s", subject,
                      why->needed && why->version ? why->needed->name : next.predicate);
        topic *same = dl_map_get(&by_key, key);
        if (!same) {
            same = DL_NEW(arena, topic);
            same->subject = subject;
            dl_map_put(arena, &by_key, key, same);
            DL_PUSH(arena, &all, same);
        }
        /* Skip duplicates: a need with extras is stated as several facts. */
        key = dl_format(arena, "%s %s %s", subject, why->version ? why->version->version.text : "",
                        next.predicate);
        if (!dl_map_get(&said, key)) {
            dl_map_put(arena, &said, key, same);
            DL_PUSH(arena, &same->claims, next);
        }
    }
    return all;
}

static int newest_first(const void *left, const void *right)
{
    const claim *a = left;
    const claim *b = right;
    int order = dl_version_compare(&b->version->version, &a->version->version);
    if (order) {
        return order;
    }
    return strcmp(a->predicate, b->predicate);
}

/* Returns one sentence for `count` claims, naming their versions oldest first. */
static const char *sentence(dl_arena *arena, const char *subject, const claim *claims, size_t count,
                            const char *predicate)
{
    dl_buf out = {.arena = arena};
    dl_buf_puts(&out, subject);
    if (count > VERSIONS_NAMED) {
        dl_buf_printf(&out, " (%" PRIu64 " versions from %s to %s)", (uint64_t)count,
                      claims[count - 1].version->version.text, claims[0].version->version.text);
    } else {
        for (size_t i = count; claims[0].version && i-- > 0;) {
            dl_buf_printf(&out, "%s%s", i + 1 < count ? " or " : " ",
                          claims[i].version->version.text);
        }
    }
    dl_buf_printf(&out, " %.300s", predicate);
    return dl_buf_str(&out);
}

/* Adds a line for each run of versions that make the same claim. Of many runs, as when each version
 * has its own pin, only the newest and the oldest are shown. */
static void add_lines(dl_arena *arena, topic *about, dl_strs *lines)
{
    DL_SORT(&about->claims, newest_first);
    const claim *claims = about->claims.items;
    dl_strs runs = {0};
    for (size_t start = 0, end = 1; start < about->claims.len; end++) {
        if (end == about->claims.len || !dl_eq(claims[end].predicate, claims[start].predicate)) {
            DL_PUSH(arena, &runs,
                    sentence(arena, about->subject, claims + start, end - start,
                             claims[start].predicate));
            start = end;
        }
    }
    for (size_t i = 0; i < runs.len; i++) {
        if (i == 1 && runs.len > VERSIONS_NAMED) {
            i = runs.len - 1;
            DL_PUSH(arena, lines, "  (and so on for the versions between)");
        }
        DL_PUSH(arena, lines, runs.items[i]);
    }
}

static const char *chain_of(dl_arena *arena, const solver_reasons *reasons)
{
    topics all = gather(arena, reasons);
    dl_strs lines = {0};
    DL_EACH (about, &all) {
        add_lines(arena, *about, &lines);
    }
    dl_buf out = {.arena = arena};
    for (size_t i = 0; i < lines.len; i++) {
        if (i == FIRST_LINES && lines.len > FIRST_LINES + LAST_LINES + 1) {
            i = lines.len - LAST_LINES;
            dl_buf_printf(&out, "\n  ... %" PRIu64 " more ...", (uint64_t)(i - FIRST_LINES));
        }
        dl_buf_printf(&out, "\n  %s", lines.items[i]);
    }
    return dl_buf_str(&out);
}

static const reason *first_with(const solver_reasons *reasons, fault_kind kind)
{
    DL_EACH (each, reasons) {
        const reason *why = *each;
        if (why->fault.kind == kind) {
            return why;
        }
    }
    return NULL;
}

static dl_status advise(const resolver *r, const solver_reasons *reasons, dl_error *err)
{
    if (first_with(reasons, FAULT_UNAVAILABLE)) {
        err->status = DL_ENETWORK;
        return dl_hint(err, "try again later, or through another mirror (--mirror, --source)");
    }
    if (first_with(reasons, FAULT_HASH)) {
        err->status = DL_EINTEGRITY;
        return dl_hint(err, "if the hashes were made for another platform, add the one for this "
                            "file; otherwise do not trust this index");
    }
    const reason *unbuilt = first_with(reasons, FAULT_SOURCE_ONLY);
    if (unbuilt &&
        unbuilt->version->file) { /* only an old release, which would be built on request */
        unbuilt = NULL;
    }
    const reason *unfit = first_with(reasons, FAULT_NO_WHEEL);
    if (!unbuilt && !unfit) {
        return dl_hint(err, "loosen or drop one of these requirements");
    }
    const reason *why = unfit ? unfit : unbuilt;
    const char *other = "";
    if (unfit) {
        other = "choose another version or Python, or ";
    } else if (r->request->asked->no_build) {
        other = "leave --no-build out, or ";
    }
    return dl_hint(err,
                   "%sbuild the wheel on a machine like the target with `pip wheel --no-deps -w "
                   "wheels %s==%s`, and add `--find-links wheels`",
                   other, why->owner->name, why->version->version.text);
}

static const char *priority_lines(resolver *r, const solver_reasons *reasons)
{
    dl_buf out = {.arena = r->arena};
    dl_strs named = {0};
    DL_EACH (each, reasons) {
        const reason *why = *each;
        const project *p = why->needed ? why->needed : why->owner;
        if (named.len == PROJECTS_NAMED || dl_strs_has(&named, p->name)) {
            continue;
        }
        const char *line = priority_line(r, p);
        if (line) {
            DL_PUSH(r->arena, &named, p->name);
            dl_buf_printf(&out, "\n%s", line);
        }
    }
    return dl_buf_str(&out);
}

dl_status dl_report_failed_builds(const dl_build_failures *failures, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (failures->len == 0) {
        return DL_OK;
    }
    const dl_error *first = failures->items[0];
    dl_buf others = {.arena = scratch};
    for (size_t i = 1; i < failures->len; i++) {
        const dl_error *other = failures->items[i];
        dl_strs lines = dl_fields(scratch, other->message, "\n");
        dl_buf_printf(&others, "\n%s", lines.items[0]);
        if (lines.len > 1) {
            dl_buf_printf(&others, "%s", lines.items[lines.len - 1] + 1);
        }
    }
    dl_error_set(err, first->status, "%s%s", first->message, dl_buf_str(&others));
    return dl_hint(err, "%s", first->hint);
}

dl_status explain_failed_builds(resolver *r, const findings *found, dl_error *err)
{
    dl_build_failures failures = {0};
    DL_EACH (made, &found->choices) {
        const dl_built *built = made->version->file->built;
        if (built && built->failure) {
            DL_PUSH(r->arena, &failures, built->failure);
            blame_project(r, made->project->name);
        }
    }
    return dl_report_failed_builds(&failures, err);
}

dl_status explain_failure(resolver *r, const findings *found, dl_error *err)
{
    if (found->outcome == SOLVER_EXHAUSTED) {
        dl_error_set(err, DL_EFAIL,
                     "the search for versions reached its limit; a set that fits may still exist");
        return dl_hint(err, "narrow the search with a version bound on %s, which took the most",
                       found->hardest->name);
    }
    /* If an index was unreachable, the failure proves nothing: report the network error. */
    DL_EACH (each, &found->blamed) {
        const reason *why = *each;
        if (why->needed && why->needed->gap) {
            *err = *why->needed->gap;
            return dl_failure(err->status);
        }
    }
    const dl_target *target = r->request->target;
    dl_error_set(err, DL_ENOFIT, "no set of wheels fits Python %s on %s %s:%s%s", target->python,
                 dl_os_name(target->os), target->arch, chain_of(r->arena, &found->blamed),
                 priority_lines(r, &found->blamed));
    blame_dead_ends(r, &found->blamed);
    if (advise_of_other_system(r, &found->blamed, err)) {
        return DL_ENOFIT;
    }
    return advise(r, &found->blamed, err);
}
