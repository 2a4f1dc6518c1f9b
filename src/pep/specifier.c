/* Version specifiers. */
#include "scan.h"

const char *pep_take_operator(const char **at, dl_operator *op)
{
    /* In the order of dl_operator, where each operator comes before any that is its prefix. */
    static const char *const spellings[] = {"===", "==", "!=", "~=", "<=", ">=", "<", ">"};
    for (size_t i = 0; i < DL_COUNT(spellings); i++) {
        if (pep_take(at, spellings[i])) {
            *op = (dl_operator)i;
            return spellings[i];
        }
    }
    return NULL;
}

static bool is_equality(dl_operator op)
{
    return op == DL_OP_EQ || op == DL_OP_NE;
}

static const char *clause_fault(const dl_clause *clause)
{
    const dl_version *version = &clause->version;
    if (clause->wildcard && !is_equality(clause->op)) {
        return "has `.*`, which goes only with == and !=";
    }
    if (clause->wildcard &&
        (dl_version_is_prerelease(version) || version->has_post || version->local)) {
        return "has `.*` after something other than plain numbers";
    }
    if (version->local && !is_equality(clause->op)) {
        return "has a `+` label, which goes only with == and !=";
    }
    if (clause->op == DL_OP_COMPATIBLE && version->release_len < 2) {
        return "needs at least two numbers after ~=";
    }
    return NULL;
}

dl_status pep_clause_parse(dl_arena *arena, const char *text, bool lax, dl_clause *clause,
                           dl_error *err)
{
    *clause = (dl_clause){0};
    const char *at = text;
    const char *spelling = pep_take_operator(&at, &clause->op);
    if (!spelling) {
        return dl_fail(err, DL_EUSAGE,
                       "`%s` does not start with an operator such as == or >=", text);
    }
    char *operand = dl_trim(arena, at);
    clause->text = dl_format(arena, "%s%s", spelling, operand);
    if (strpbrk(operand, " \t;)")) {
        return dl_fail(err, DL_EUSAGE, "`%s` is not one version", operand);
    }
    if (clause->op == DL_OP_IDENTICAL) {
        dl_version_parse(arena, operand, &clause->version);
        return DL_OK;
    }
    bool loosen = lax && !is_equality(clause->op);
    if (dl_ends(operand, ".*")) {
        operand[strlen(operand) - 2] = '\0';
        clause->wildcard = !loosen;
    }
    if (loosen) {
        operand[strcspn(operand, "+")] = '\0';
    }
    if (!dl_version_parse(arena, operand, &clause->version)) {
        return dl_fail(err, DL_EUSAGE, "`%s` is not a version", operand);
    }
    const char *fault = clause_fault(clause);
    if (!fault) {
        return DL_OK;
    }
    return dl_fail(err, DL_EUSAGE, "`%s` %s", clause->text, fault);
}

dl_status pep_specifier_parse(dl_arena *arena, const char *text, bool lax, dl_specifier *specifier,
                              dl_error *err)
{
    *specifier = (dl_specifier){0};
    if (strlen(text) > PEP_LONGEST) {
        return dl_fail(err, DL_EUSAGE, "the specifier is over the limit of 16 KiB");
    }
    dl_strs parts = dl_split(arena, text, ',');
    DL_EACH (part, &parts) {
        const char *trimmed = dl_trim(arena, *part);
        if (*trimmed) {
            dl_clause clause;
            DL_TRY(pep_clause_parse(arena, trimmed, lax, &clause, err));
            DL_PUSH(arena, specifier, clause);
        }
    }
    return DL_OK;
}

dl_status dl_specifier_parse(dl_arena *arena, const char *text, dl_specifier *specifier,
                             dl_error *err)
{
    return pep_specifier_parse(arena, text, false, specifier, err);
}

static bool shares_prefix(const dl_version *version, const dl_version *bound, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (pep_release_at(version, i) != pep_release_at(bound, i)) {
            return false;
        }
    }
    return version->epoch == bound->epoch;
}

static bool equals(const dl_clause *clause, const dl_version *version)
{
    const dl_version *bound = &clause->version;
    if (clause->wildcard) {
        return shares_prefix(version, bound, bound->release_len);
    }
    return (bound->local ? dl_version_compare : dl_version_compare_public)(version, bound) == 0;
}

/* <2.0 leaves out the pre-releases of 2.0. */
static bool below(const dl_version *version, const dl_version *bound)
{
    dl_version first = *bound;
    first.has_dev = first.has_dev || !first.pre_kind;
    return dl_version_compare_public(version, &first) < 0;
}

/* >1.7 leaves out the post-releases of 1.7. */
static bool above(const dl_version *version, const dl_version *bound)
{
    dl_version base = *version;
    if (base.has_post && !bound->has_post && !bound->has_dev) {
        base.has_post = base.has_dev = false;
        base.post = base.dev = 0;
    }
    return dl_version_compare_public(&base, bound) > 0;
}

bool pep_clause_matches(const dl_clause *clause, const dl_version *version)
{
    const dl_version *bound = &clause->version;
    switch (clause->op) {
    case DL_OP_IDENTICAL:
        return dl_eq_nocase(clause->text + strlen("==="), version->text);
    case DL_OP_EQ:
        return equals(clause, version);
    case DL_OP_NE:
        return !equals(clause, version);
    case DL_OP_COMPATIBLE:
        return dl_version_compare_public(version, bound) >= 0 &&
               shares_prefix(version, bound, bound->release_len - 1);
    case DL_OP_LE:
        return dl_version_compare_public(version, bound) <= 0;
    case DL_OP_GE:
        return dl_version_compare_public(version, bound) >= 0;
    case DL_OP_LT:
        return below(version, bound);
    case DL_OP_GT:
        return above(version, bound);
    }
    return false;
}

bool dl_specifier_matches(const dl_specifier *specifier, const dl_version *version)
{
    DL_EACH (clause, specifier) {
        if (!pep_clause_matches(clause, version)) {
            return false;
        }
    }
    return true;
}

bool dl_specifier_names_prerelease(const dl_specifier *specifier)
{
    DL_EACH (clause, specifier) {
        if (clause->op != DL_OP_NE && dl_version_is_prerelease(&clause->version)) {
            return true;
        }
    }
    return false;
}

const dl_version *dl_specifier_pin(const dl_specifier *specifier)
{
    DL_EACH (clause, specifier) {
        if ((clause->op == DL_OP_EQ || clause->op == DL_OP_IDENTICAL) && !clause->wildcard &&
            clause->version.text) {
            return &clause->version;
        }
    }
    return NULL;
}

const char *dl_specifier_text(dl_arena *arena, const dl_specifier *specifier)
{
    dl_buf out = {.arena = arena};
    DL_EACH (clause, specifier) {
        dl_buf_printf(&out, "%s%s", out.len ? "," : "", clause->text);
    }
    return dl_buf_str(&out);
}

bool dl_version_satisfies(const char *version, const char *specifier)
{
    DL_SCRATCH(scratch);
    dl_version parsed;
    dl_specifier clauses;
    dl_error ignored;
    return dl_version_parse(scratch, version, &parsed) &&
           dl_specifier_parse(scratch, specifier, &clauses, &ignored) == DL_OK &&
           dl_specifier_matches(&clauses, &parsed);
}
