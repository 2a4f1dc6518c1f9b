#include "range.h"

#define MOST_NESTED 16
#define VERSION_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyz._-+!*"

typedef enum { ANY_OF, ALL_OF, EQUAL, STARTS, GLOB, BELOW, ABOVE } test;

struct dl_conda_range {
    test test;
    bool negated;
    const char *version;
    DL_VEC(const dl_conda_range *) members; /* for ANY_OF and ALL_OF */
};

typedef struct {
    dl_arena *arena;
    const char *at;
    unsigned depth;
} parser;

static const dl_conda_range *parse_list(parser *p, test joint);

static dl_conda_range *new_range(dl_arena *arena, test kind, bool negated, const char *version)
{
    dl_conda_range *range = DL_NEW(arena, dl_conda_range);
    *range = (dl_conda_range){.test = kind, .negated = negated, .version = version};
    return range;
}

/* Strips every trailing ".*" or "*", and returns whether there was one. */
static bool strip_wildcard(char *version)
{
    size_t length = strlen(version);
    bool had_one = length > 0 && version[length - 1] == '*';
    while (had_one && length > 0 && strchr(".*", version[length - 1])) {
        version[--length] = '\0';
    }
    return had_one;
}

/* ~=0.5.3 is >=0.5.3,0.5.* */
static const dl_conda_range *compatible_with(dl_arena *arena, const char *version)
{
    const char *dot = strrchr(version, '.');
    if (!dot) {
        return NULL;
    }
    const char *line = dl_strndup(arena, version, (size_t)(dot - version));
    dl_conda_range *both = new_range(arena, ALL_OF, false, NULL);
    DL_PUSH(arena, &both->members, new_range(arena, BELOW, true, version));
    DL_PUSH(arena, &both->members, new_range(arena, STARTS, false, line));
    return both;
}

static const dl_conda_range *parse_clause(parser *p)
{
    static const struct {
        const char *text;
        test test;
        bool negated;
    } operators[] = {{"==", EQUAL, false},  {"!=", EQUAL, true},  {"<=", ABOVE, true},
                     {">=", BELOW, true},   {"<", BELOW, false},  {">", ABOVE, false},
                     {"~=", ALL_OF, false}, {"=", STARTS, false}, {"", EQUAL, false}};
    size_t found = 0;
    while (!dl_starts(p->at, operators[found].text)) {
        found++;
    }
    p->at += strlen(operators[found].text);
    const char *written = dl_strndup(p->arena, p->at, strspn(p->at, VERSION_CHARACTERS));
    char *version = dl_strdup(p->arena, written);
    p->at += strlen(written);

    test kind = operators[found].test;
    bool negated = operators[found].negated;
    bool is_equality = kind == EQUAL || kind == STARTS;
    bool has_wildcard = strip_wildcard(version);
    if (!*written || strchr("._-+!", *written)) {
        return NULL;
    }
    if (strchr(version, '*') || !*version) {
        if (!is_equality) {
            return NULL;
        }
        return new_range(p->arena, GLOB, negated, written);
    }
    if (kind == ALL_OF) {
        return compatible_with(p->arena, version);
    }
    return new_range(p->arena, is_equality && has_wildcard ? STARTS : kind, negated, version);
}

static const dl_conda_range *parse_term(parser *p)
{
    if (*p->at != '(') {
        return parse_clause(p);
    }
    if (++p->depth > MOST_NESTED) {
        return NULL;
    }
    p->at++;
    const dl_conda_range *inner = parse_list(p, ANY_OF);
    if (!inner || *p->at != ')') {
        return NULL;
    }
    p->at++;
    p->depth--;
    return inner;
}

/* A comma binds tighter than `|`. */
static const dl_conda_range *parse_list(parser *p, test joint)
{
    char separator = joint == ANY_OF ? '|' : ',';
    dl_conda_range *list = NULL;
    for (;; p->at++) {
        const dl_conda_range *member = joint == ANY_OF ? parse_list(p, ALL_OF) : parse_term(p);
        if (!member || (!list && *p->at != separator)) {
            return member;
        }
        if (!list) {
            list = new_range(p->arena, joint, false, NULL);
        }
        DL_PUSH(p->arena, &list->members, member);
        if (*p->at != separator) {
            return list;
        }
    }
}

const dl_conda_range *conda_range_parse(dl_arena *arena, const char *text)
{
    parser p = {arena, text, 0};
    const dl_conda_range *range = parse_list(&p, ANY_OF);
    return *p.at ? NULL : range;
}

static bool passes(const dl_conda_range *range, const char *version)
{
    switch (range->test) {
    case EQUAL:
        return dl_conda_version_compare(version, range->version) == 0;
    case BELOW:
        return dl_conda_version_compare(version, range->version) < 0;
    case ABOVE:
        return dl_conda_version_compare(version, range->version) > 0;
    case STARTS:
        return dl_conda_version_starts(version, range->version);
    case GLOB:
        return dl_glob(range->version, version);
    default:
        break;
    }
    bool decisive = range->test == ANY_OF;
    DL_EACH (member, &range->members) {
        if (conda_range_admits(*member, version) == decisive) {
            return decisive;
        }
    }
    return !decisive;
}

bool conda_range_admits(const dl_conda_range *range, const char *version)
{
    return passes(range, version) != range->negated;
}
