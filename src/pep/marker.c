/* Environment markers, evaluated for a target and never for this machine. */
#include "scan.h"

#define MAX_DEPTH 64
/* More patch releases than any Python version has had. */
#define PATCH_RELEASES 32

typedef enum {
    PYTHON_VERSION,
    PYTHON_FULL_VERSION,
    IMPLEMENTATION_VERSION,
    PLATFORM_RELEASE,
    LAST_VERSION_VARIABLE = PLATFORM_RELEASE,
    OS_NAME,
    SYS_PLATFORM,
    PLATFORM_SYSTEM,
    PLATFORM_VERSION,
    PLATFORM_MACHINE,
    PLATFORM_IMPLEMENTATION,
    IMPLEMENTATION_NAME,
    EXTRA,
    EXTRAS, /* EXTRAS and DEPENDENCY_GROUPS are sets, allowed only in lock files */
    DEPENDENCY_GROUPS,
} variable;

static const struct {
    const char *name;
    variable variable;
} variables[] = {
    {"python_version", PYTHON_VERSION},
    {"python_full_version", PYTHON_FULL_VERSION},
    {"implementation_version", IMPLEMENTATION_VERSION},
    {"platform_release", PLATFORM_RELEASE},
    {"os_name", OS_NAME},
    {"os.name", OS_NAME},
    {"sys_platform", SYS_PLATFORM},
    {"sys.platform", SYS_PLATFORM},
    {"platform_system", PLATFORM_SYSTEM},
    {"platform_version", PLATFORM_VERSION},
    {"platform.version", PLATFORM_VERSION},
    {"platform_machine", PLATFORM_MACHINE},
    {"platform.machine", PLATFORM_MACHINE},
    {"platform_python_implementation", PLATFORM_IMPLEMENTATION},
    {"platform.python_implementation", PLATFORM_IMPLEMENTATION},
    {"python_implementation", PLATFORM_IMPLEMENTATION},
    {"implementation_name", IMPLEMENTATION_NAME},
    {"extra", EXTRA},
    {"extras", EXTRAS},
    {"dependency_groups", DEPENDENCY_GROUPS},
};

/* A chain of terms. Each is a group in parentheses, or compares a variable with a literal. */
struct dl_marker {
    const dl_marker *next;
    bool or_next; /* joined to the next term by `or`; otherwise by `and` */
    const dl_marker *group;
    variable variable;
    const char *literal;
    bool literal_first;
    const char *op;
};

typedef struct {
    dl_arena *arena;
    const char *at;
    dl_error *err;
    bool of_lock_file;
} parser;

typedef struct {
    const dl_python *python;
    const char *extra;
    const dl_selection *selection; /* in place of `extra`, for a lock file */
} environment;

static dl_status expected(const parser *p, const char *what)
{
    if (!*p->at) {
        return dl_fail(p->err, DL_EUSAGE, "the marker ends where it needs %s", what);
    }
    return dl_fail(p->err, DL_EUSAGE, "the marker needs %s at `%.40s`", what, p->at);
}

static bool take_word(parser *p, const char *word)
{
    pep_skip_blanks(&p->at);
    const char *after = p->at;
    if (!pep_take(&after, word) || pep_is_alnum(*after) || *after == '_') {
        return false;
    }
    p->at = after;
    return true;
}

static bool take_variable(parser *p, dl_marker *term)
{
    for (size_t i = 0; i < DL_COUNT(variables); i++) {
        if ((p->of_lock_file || variables[i].variable <= EXTRA) &&
            take_word(p, variables[i].name)) {
            term->variable = variables[i].variable;
            return true;
        }
    }
    return false;
}

static bool take_literal(parser *p, dl_marker *term)
{
    pep_skip_blanks(&p->at);
    const char *end = *p->at == '"' || *p->at == '\'' ? strchr(p->at + 1, *p->at) : NULL;
    if (!end) {
        return false;
    }
    term->literal = dl_strndup(p->arena, p->at + 1, (size_t)(end - p->at - 1));
    p->at = end + 1;
    return true;
}

static const char *take_comparison(parser *p)
{
    if (take_word(p, "in")) {
        return "in";
    }
    if (take_word(p, "not")) {
        return take_word(p, "in") ? "not in" : NULL;
    }
    dl_operator op;
    return pep_take_operator(&p->at, &op);
}

static dl_status parse_comparison(parser *p, dl_marker *term)
{
    term->literal_first = take_literal(p, term);
    if (!term->literal_first && !take_variable(p, term)) {
        return expected(p, "a variable such as sys_platform, or a quoted value");
    }
    term->op = take_comparison(p);
    if (!term->op) {
        return expected(p, "an operator such as == or `in`");
    }
    if (term->literal_first ? !take_variable(p, term) : !take_literal(p, term)) {
        return expected(p, term->literal_first ? "a variable" : "a quoted value");
    }
    if (term->variable >= EXTRA) {
        term->literal = dl_pep_name(p->arena, term->literal);
    }
    return DL_OK;
}

static dl_status parse_chain(parser *p, int depth, const dl_marker **link)
{
    if (depth > MAX_DEPTH) {
        return dl_fail(p->err, DL_EUSAGE, "the marker nests more than %d parentheses", MAX_DEPTH);
    }
    for (;;) {
        dl_marker *term = DL_NEW(p->arena, dl_marker);
        *link = term;
        link = &term->next;
        pep_skip_blanks(&p->at);
        if (!pep_take(&p->at, "(")) {
            DL_TRY(parse_comparison(p, term));
        } else {
            DL_TRY(parse_chain(p, depth + 1, &term->group));
            if (!pep_take(&p->at, ")")) {
                return expected(p, "`)`");
            }
        }
        term->or_next = take_word(p, "or");
        if (!term->or_next && !take_word(p, "and")) {
            return DL_OK;
        }
    }
}

static dl_status parse_all(parser *p, const dl_marker **marker)
{
    DL_TRY(parse_chain(p, 0, marker));
    if (!*p->at) {
        return DL_OK;
    }
    return expected(p, "`and` or `or`");
}

dl_status dl_marker_parse(dl_arena *arena, const char *text, const dl_marker **marker,
                          dl_error *err)
{
    return parse_all(&(parser){arena, text, err, false}, marker);
}

static const char *value_of(dl_arena *arena, variable which, const dl_python *python,
                            const char *extra)
{
    bool windows = python->os == DL_WINDOWS;
    switch (which) {
    case PYTHON_VERSION:
        return dl_format(arena, "%" PRIu64 ".%" PRIu64, python->python.release[0],
                         python->python.release[1]);
    case PYTHON_FULL_VERSION:
    case IMPLEMENTATION_VERSION:
        return python->python.text;
    case OS_NAME:
        return windows ? "nt" : "posix";
    case SYS_PLATFORM:
        return windows ? "win32" : "linux";
    case PLATFORM_SYSTEM:
        return windows ? "Windows" : "Linux";
    case PLATFORM_MACHINE:
        if (!windows) {
            return python->arch;
        }
        if (dl_eq(python->arch, "x86_64")) {
            return "AMD64";
        }
        return "ARM64";
    case PLATFORM_IMPLEMENTATION:
        return "CPython";
    case IMPLEMENTATION_NAME:
        return "cpython";
    case EXTRA:
        return dl_or(extra, "");
    case PLATFORM_RELEASE:
    case PLATFORM_VERSION:
    case EXTRAS:
    case DEPENDENCY_GROUPS:
        break;
    }
    return "";
}

/* Plain strings have no order: < and > never hold, and <= and >= mean ==. */
static bool compare_strings(const char *left, const char *op, const char *right)
{
    if (dl_ends(op, "in")) {
        return (strstr(right, left) != NULL) == dl_eq(op, "in");
    }
    return dl_ends(op, "=") && dl_eq(left, right) != dl_eq(op, "!=");
}

static bool is_selected(const dl_marker *term, const dl_selection *selection)
{
    const dl_strs *set =
        term->variable == DEPENDENCY_GROUPS ? &selection->groups : &selection->extras;
    bool denied = dl_eq(term->op, "!=") || dl_eq(term->op, "not in");
    return dl_strs_has(set, term->literal) != denied;
}

static bool comparison_holds(const dl_marker *term, const environment *in)
{
    if (in->selection && term->variable >= EXTRA) {
        return is_selected(term, in->selection);
    }
    DL_SCRATCH(scratch);
    const char *value = value_of(scratch, term->variable, in->python, in->extra);
    const char *left = term->literal_first ? term->literal : value;
    const char *right = term->literal_first ? value : term->literal;
    dl_version release;
    /* The target's OS release is unknown, so carry whatever any release would need. */
    if (term->variable == PLATFORM_RELEASE && !dl_ends(term->op, "in") &&
        dl_version_parse(scratch, term->literal, &release)) {
        return true;
    }
    dl_clause clause;
    dl_error ignored;
    if (term->variable <= LAST_VERSION_VARIABLE && !dl_eq(term->op, "===") &&
        pep_clause_parse(scratch, dl_format(scratch, "%s%s", term->op, right), false, &clause,
                         &ignored) == DL_OK) {
        dl_version version;
        return dl_version_parse(scratch, left, &version) && pep_clause_matches(&clause, &version);
    }
    return compare_strings(left, term->op, right);
}

static bool holds(const dl_marker *marker, const environment *in)
{
    bool all = true;
    for (const dl_marker *term = marker; term; term = term->next) {
        all = all && (term->group ? holds(term->group, in) : comparison_holds(term, in));
        if (term->or_next) {
            if (all) {
                return true;
            }
            all = true;
        }
    }
    return all;
}

static bool compares_within(const dl_marker *marker, const char *line)
{
    for (const dl_marker *term = marker; term; term = term->next) {
        if (term->group) {
            if (compares_within(term->group, line)) {
                return true;
            }
        } else if (term->variable == PYTHON_FULL_VERSION ||
                   term->variable == IMPLEMENTATION_VERSION) {
            if (strstr(term->literal, line) && !dl_ends(term->literal, ".*")) {
                return true;
            }
        }
    }
    return false;
}

bool dl_marker_needs_patch(const dl_marker *marker, const dl_python *python)
{
    if (!marker || !python->any_patch) {
        return false;
    }
    char line[32];
    snprintf(line, sizeof line, "3.%" PRIu64, python->python.release[1]);
    return compares_within(marker, line);
}

static bool holds_for_any_patch(const dl_marker *marker, environment in)
{
    const dl_python *python = in.python;
    if (holds(marker, &in)) {
        return true;
    }
    if (!dl_marker_needs_patch(marker, python)) {
        return false;
    }
    DL_SCRATCH(scratch);
    for (unsigned patch = 0; patch < PATCH_RELEASES; patch++) {
        dl_python exact = pep_python_at(scratch, python, patch);
        in.python = &exact;
        if (holds(marker, &in)) {
            return true;
        }
    }
    return false;
}

bool dl_marker_holds(const dl_marker *marker, const dl_python *python, const char *extra)
{
    return holds_for_any_patch(marker, (environment){.python = python, .extra = extra});
}

dl_status dl_marker_evaluate(const char *text, const dl_python *python,
                             const dl_selection *selection, bool *result, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_marker *marker = NULL;
    DL_TRY(parse_all(&(parser){scratch, text, err, true}, &marker));
    *result = holds_for_any_patch(marker, (environment){.python = python, .selection = selection});
    return DL_OK;
}
