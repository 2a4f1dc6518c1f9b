/* conda's ordering of versions. They are compared in place, without parsing, since a solve compares
 * millions of pairs and most differ within a few characters. */
#include "dlenv/conda.h"

/* In ascending order. */
typedef enum { DEV, WORD, NUMBER, POST } atom_kind;

/* A run of digits, without leading zeros, or of other characters. */
typedef struct {
    atom_kind kind;
    const char *text;
    size_t length;
} atom;

/* A position in one part of a version: its epoch, main version or local version. */
typedef struct {
    const char *at, *end;
    bool starts_segment;
} cursor;

typedef struct {
    cursor epoch, main, local;
} parts;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static int compare_letters(const char *a, const char *b, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (lower(a[i]) != lower(b[i])) {
            return lower(a[i]) - lower(b[i]);
        }
    }
    return 0;
}

/* A final underscore counts as a letter, so 1.0.1_ sorts before 1.0.1a, as OpenSSL's versions
 * need. */
static bool ends_segment(const cursor *c)
{
    if (c->at == c->end || *c->at == '.') {
        return true;
    }
    return (*c->at == '_' || *c->at == '-') && c->at + 1 < c->end;
}

/* Returns the segment's next atom. A 0 is implied before a leading letter, and after the end. */
static atom next_atom(cursor *c)
{
    bool lacks_number = c->starts_segment && !ends_segment(c) && !is_digit(*c->at);
    c->starts_segment = false;
    if (lacks_number || ends_segment(c)) {
        return (atom){NUMBER, "", 0};
    }
    bool is_number = is_digit(*c->at);
    while (c->at < c->end && *c->at == '0') {
        c->at++;
    }
    atom found = {is_number ? NUMBER : WORD, c->at, 0};
    while (!ends_segment(c) && is_digit(*c->at) == is_number) {
        c->at++;
        found.length++;
    }
    if (found.length == 3 && compare_letters(found.text, "dev", 3) == 0) {
        found.kind = DEV;
    } else if (found.length == 4 && compare_letters(found.text, "post", 4) == 0) {
        found.kind = POST;
    }
    return found;
}

static void next_segment(cursor *c)
{
    if (c->at < c->end) {
        c->at++;
    }
    c->starts_segment = true;
}

static int compare_atoms(atom a, atom b)
{
    if (a.kind != b.kind) {
        return a.kind < b.kind ? -1 : 1;
    }
    int by_length = (a.length > b.length) - (a.length < b.length);
    if (a.kind == NUMBER && by_length != 0) {
        return by_length;
    }
    int order = compare_letters(a.text, b.text, DL_MIN(a.length, b.length));
    return order != 0 ? order : by_length;
}

/* With `b_is_prefix`, whatever `a` has beyond the end of `b` is ignored. */
static int compare_part(cursor a, cursor b, bool b_is_prefix)
{
    while (a.at < a.end || b.at < b.end) {
        while (!ends_segment(&a) || !ends_segment(&b)) {
            atom first = next_atom(&a);
            atom second = next_atom(&b);
            bool is_last = b_is_prefix && b.at == b.end;
            if (is_last && first.kind == WORD && second.kind == WORD) {
                first.length = DL_MIN(first.length, second.length);
            }
            int order = compare_atoms(first, second);
            if (order != 0 || is_last) {
                return order;
            }
        }
        next_segment(&a);
        next_segment(&b);
    }
    return 0;
}

static parts split(const char *version)
{
    const char *start = version, *plus = NULL, *end = version;
    for (; *end; end++) {
        if (*end == '!' && start == version && !plus) {
            start = end + 1;
        } else if (*end == '+' && !plus) {
            plus = end;
        }
    }
    return (parts){.epoch = {version, start > version ? start - 1 : version, true},
                   .main = {start, dl_or(plus, end), true},
                   .local = {plus ? plus + 1 : end, end, true}};
}

int dl_conda_version_compare(const char *a, const char *b)
{
    parts first = split(a), second = split(b);
    int order = compare_part(first.epoch, second.epoch, false);
    if (order == 0) {
        order = compare_part(first.main, second.main, false);
    }
    if (order == 0) {
        order = compare_part(first.local, second.local, false);
    }
    return (order > 0) - (order < 0);
}

bool dl_conda_version_starts(const char *version, const char *prefix)
{
    parts whole = split(version), start = split(prefix);
    bool has_local = start.local.at < start.local.end;
    return compare_part(whole.epoch, start.epoch, false) == 0 &&
           compare_part(whole.main, start.main, !has_local) == 0 &&
           (!has_local || compare_part(whole.local, start.local, true) == 0);
}
