/* Poetry's version constraints as PEP 440 specifiers. */
#include "project.h"

#define OPERATORS "^~<>=!"
#define MAX_LENGTH 1024
/* The most release series between two alternatives that are excluded one by one with !=. */
#define MAX_GAP 50

/* The first `count` numbers of a release, with `step` added to the last. */
static const char *release_prefix(dl_arena *arena, const dl_version *version, size_t count,
                                  uint64_t step)
{
    dl_buf out = {.arena = arena};
    if (version->epoch) {
        dl_buf_printf(&out, "%" PRIu64 "!", version->epoch);
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t number = i < version->release_len ? version->release[i] : 0;
        dl_buf_printf(&out, "%s%" PRIu64, i ? "." : "", number + (i + 1 == count ? step : 0));
    }
    return dl_buf_str(&out);
}

/* Returns the range from `version` up to the next change in its first `fixed` numbers. */
static const char *range_from(dl_arena *arena, const dl_version *version, size_t fixed)
{
    return dl_format(arena, ">=%s,<%s", dl_version_public(arena, version),
                     release_prefix(arena, version, fixed, 1));
}

/* Converts one clause to PEP 440. Returns NULL if it is malformed. */
static const char *convert_clause(dl_arena *arena, const char *op, const char *text)
{
    bool wildcard = false;
    while (dl_ends(text, ".*") || dl_ends(text, ".x")) {
        text = dl_strndup(arena, text, strlen(text) - 2);
        wildcard = true;
    }
    if (dl_eq(text, "*") || dl_eq(text, "x")) {
        return "";
    }
    dl_version version;
    if (!dl_version_parse(arena, text, &version)) {
        return NULL;
    }
    if (dl_eq(op, "^")) {
        size_t fixed = 1;
        while (fixed < DL_MIN(version.release_len, 3) && version.release[fixed - 1] == 0) {
            fixed++;
        }
        return range_from(arena, &version, fixed);
    }
    if (dl_eq(op, "~")) {
        return range_from(arena, &version, DL_MIN(version.release_len, 2));
    }
    if (dl_eq(op, "~=")) {
        return range_from(arena, &version, version.release_len == 2 ? 1 : 2);
    }
    if (dl_eq(op, "!=") || dl_eq(op, "<>")) {
        return dl_format(arena, "!=%s%s", version.text, wildcard ? ".*" : "");
    }
    if (!*op || dl_eq(op, "=") || dl_eq(op, "==")) {
        return dl_format(arena, "==%s%s", version.text, wildcard ? ".*" : "");
    }
    return dl_format(arena, "%s%s", op, dl_version_public(arena, &version));
}

/* Commas or spaces stand between the clauses, and a space may follow an operator. */
static const char *convert_alternative(dl_arena *arena, const char *at)
{
    dl_strs clauses = {0};
    for (at += strspn(at, ", "); *at; at += strspn(at, ", ")) {
        const char *op = dl_strndup(arena, at, strspn(at, OPERATORS));
        at += strlen(op);
        at += strspn(at, " ");
        const char *version = dl_strndup(arena, at, strcspn(at, ", "));
        at += strlen(version);
        const char *clause = convert_clause(arena, op, version);
        if (!clause) {
            return NULL;
        }
        if (*clause) {
            DL_PUSH(arena, &clauses, clause);
        }
    }
    return dl_join(arena, &clauses, ",");
}

bool poetry_alternatives(dl_arena *arena, const char *constraint, dl_strs *specifiers)
{
    if (strlen(constraint) > MAX_LENGTH) {
        return false;
    }
    *specifiers = dl_split(arena, dl_replace(arena, constraint, "||", "|"), '|');
    DL_EACH (text, specifiers) {
        dl_specifier parsed;
        dl_error ignored;
        *text = convert_alternative(arena, *text);
        if (!*text || dl_specifier_parse(arena, *text, &parsed, &ignored) != DL_OK) {
            return false;
        }
    }
    return true;
}

/* A NULL version means no bound. */
typedef struct {
    const dl_version *version;
    bool included;
} bound;

typedef struct {
    bound low, high;
} range;

/* Positive if `a` lets more in than `b`. `direction` is 1 for upper bounds, and -1 for lower. */
static int compare_reach(bound a, bound b, int direction)
{
    if (!a.version || !b.version) {
        return !a.version - !b.version;
    }
    int order = dl_version_compare(a.version, b.version) * direction;
    return order ? order : a.included - b.included;
}

static void tighten(bound *old, bound with, int direction)
{
    if (compare_reach(with, *old, direction) < 0) {
        *old = with;
    }
}

/* Returns the range that a specifier covers, and adds its != clauses to `holes`. */
static range range_of(dl_arena *arena, const char *text, dl_strs *holes)
{
    dl_specifier specifier = {0};
    dl_error unused;
    dl_specifier_parse(arena, text, &specifier, &unused);
    range found = {0};
    DL_EACH (clause, &specifier) {
        const dl_version *version = &clause->version;
        dl_operator op = clause->op;
        if (op == DL_OP_NE) {
            dl_strs_add(arena, holes, clause->text);
            continue;
        }
        if (op != DL_OP_LT && op != DL_OP_LE) {
            tighten(&found.low, (bound){version, op != DL_OP_GT}, -1);
        }
        if (clause->wildcard) {
            dl_version *next = DL_NEW(arena, dl_version);
            dl_version_parse(arena, release_prefix(arena, version, version->release_len, 1), next);
            tighten(&found.high, (bound){next, false}, 1);
        } else if (op != DL_OP_GT && op != DL_OP_GE) {
            tighten(&found.high, (bound){version, op != DL_OP_LT}, 1);
        }
    }
    return found;
}

static int highest_first(const void *a, const void *b)
{
    return compare_reach(((const range *)b)->high, ((const range *)a)->high, 1);
}

static bool is_plain_release(const dl_version *version)
{
    return !version->pre_kind && !version->has_post && !version->has_dev && !version->local;
}

/* Adds != clauses for the versions between `end` and `start`. Returns false if != cannot express
 * that gap. */
static bool exclude_gap(dl_arena *arena, bound end, bound start, dl_strs *holes)
{
    int order = end.version && start.version ? dl_version_compare(end.version, start.version) : 1;
    if (order == 0 && !end.included && !start.included) {
        dl_strs_add(arena, holes, dl_format(arena, "!=%s", end.version->text));
    }
    if (order >= 0) {
        return true;
    }
    if (end.included || !start.included || !is_plain_release(end.version) ||
        !is_plain_release(start.version)) {
        return false;
    }
    /* For example, the gap between "<2" and ">=4.0.0" is 2.* and 3.*. */
    for (uint64_t lines = 1; lines <= MAX_GAP; lines++) {
        for (size_t count = 1; count <= 3; count++) {
            dl_version first, after;
            if (!dl_version_parse(arena, release_prefix(arena, end.version, count, 0), &first) ||
                !dl_version_parse(arena, release_prefix(arena, end.version, count, lines),
                                  &after) ||
                dl_version_compare(&first, end.version) != 0 ||
                dl_version_compare(&after, start.version) != 0) {
                continue;
            }
            for (uint64_t i = 0; i < lines; i++) {
                const char *line = release_prefix(arena, end.version, count, i);
                dl_strs_add(arena, holes, dl_format(arena, "!=%s.*", line));
            }
            return true;
        }
    }
    return false;
}

const char *poetry_union(dl_arena *arena, const dl_strs *specifiers, bool *narrowed)
{
    *narrowed = false;
    if (specifiers->len <= 1) {
        return dl_join(arena, specifiers, "");
    }
    dl_strs clauses = {0};
    range *ranges = DL_ARRAY(arena, range, specifiers->len);
    for (size_t i = 0; i < specifiers->len; i++) {
        ranges[i] = range_of(arena, specifiers->items[i], &clauses);
    }
    dl_sort(ranges, specifiers->len, sizeof *ranges, highest_first);
    range whole = ranges[0];
    for (size_t i = 1; i < specifiers->len && !*narrowed; i++) {
        *narrowed = !exclude_gap(arena, ranges[i].high, whole.low, &clauses);
        if (!*narrowed && compare_reach(ranges[i].low, whole.low, -1) > 0) {
            whole.low = ranges[i].low;
        }
    }
    if (whole.low.version && whole.low.version == whole.high.version) {
        return dl_format(arena, "==%s", whole.low.version->text);
    }
    if (whole.low.version) {
        DL_PUSH(arena, &clauses,
                dl_format(arena, "%s%s", whole.low.included ? ">=" : ">",
                          dl_version_public(arena, whole.low.version)));
    }
    if (whole.high.version) {
        DL_PUSH(arena, &clauses,
                dl_format(arena, "%s%s", whole.high.included ? "<=" : "<",
                          dl_version_public(arena, whole.high.version)));
    }
    return dl_join(arena, &clauses, ",");
}
