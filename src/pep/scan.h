/* What the parsers of src/pep share. A cursor is a pointer to the text that is still unread. */
#ifndef DLENV_SRC_PEP_SCAN_H
#define DLENV_SRC_PEP_SCAN_H

#include "dlenv/pep.h"

/* The length limit for one version, specifier or requirement. */
#define PEP_LONGEST (16 * DL_KIB)

static inline bool pep_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool pep_is_alnum(char c)
{
    return pep_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static inline bool pep_is_separator(char c)
{
    return c == '-' || c == '_' || c == '.';
}

static inline void pep_skip_blanks(const char **at)
{
    *at += strspn(*at, " \t");
}

/* Moves past `word` if it comes next. */
static inline bool pep_take(const char **at, const char *word)
{
    bool there = dl_starts(*at, word);
    *at += there ? strlen(word) : 0;
    return there;
}

/* Consumes and returns the next comparison operator, or returns NULL. */
const char *pep_take_operator(const char **at, dl_operator *op);
/* Parses one operator and version. With `lax`, the invalid ends of ">=3.6.*" and ">=1.0+cpu" are
 * dropped. */
dl_status pep_clause_parse(dl_arena *arena, const char *text, bool lax, dl_clause *clause,
                           dl_error *err);
bool pep_clause_matches(const dl_clause *clause, const dl_version *version);
dl_status pep_specifier_parse(dl_arena *arena, const char *text, bool lax, dl_specifier *specifier,
                              dl_error *err);
/* Returns the release's number at `index`, or 0 past its end. */
uint64_t pep_release_at(const dl_version *version, size_t index);

/* Returns a copy of `python` at the given patch release. */
dl_python pep_python_at(dl_arena *arena, const dl_python *python, unsigned patch);

#endif
