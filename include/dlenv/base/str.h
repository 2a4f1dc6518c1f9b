/* UTF-8 strings. Letter case means ASCII case, whatever the locale. */
#ifndef DLENV_BASE_STR_H
#define DLENV_BASE_STR_H

#include <stdarg.h>

#include "dlenv/base/arena.h"
#include "dlenv/base/error.h"

typedef DL_VEC(const char *) dl_strs;

/* Returns NULL if `text` is NULL. */
char *dl_strdup(dl_arena *arena, const char *text);
char *dl_strndup(dl_arena *arena, const char *text, size_t length) DL_NONNULL;
char *dl_format(dl_arena *arena, const char *format, ...) DL_PRINTF(2, 3) DL_NONNULL;
char *dl_vformat(dl_arena *arena, const char *format, va_list args) DL_PRINTF(2, 0) DL_NONNULL;
char *dl_lower(dl_arena *arena, const char *text) DL_NONNULL;
char *dl_trim(dl_arena *arena, const char *text) DL_NONNULL;
char *dl_replace(dl_arena *arena, const char *text, const char *from, const char *to) DL_NONNULL;

/* Returns `text`, or `fallback` if `text` is NULL. */
static inline const char *dl_or(const char *text, const char *fallback)
{
    return text ? text : fallback;
}
/* Returns the plural ending for a count: "" for 1, else "s". */
const char *dl_plural(uint64_t count) DL_NONNULL;

/* The equality tests accept NULL, which equals only NULL. */
bool dl_eq(const char *a, const char *b);
bool dl_eq_nocase(const char *a, const char *b);
bool dl_starts(const char *text, const char *prefix);
bool dl_ends(const char *text, const char *suffix);
/* Whole-name match with `*` for any run of characters and `?` for one byte. */
bool dl_glob(const char *pattern, const char *text);

/* DL_STRS makes a list of its arguments: DL_STRS(arena, "python3", "-V"). */
dl_strs dl_strs_of(dl_arena *arena, const char *const *items, size_t count);
#define DL_STRS(arena, ...)                                                                        \
    dl_strs_of(arena, (const char *const[]){__VA_ARGS__},                                          \
               sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))

/* Keeps empty fields. */
dl_strs dl_split(dl_arena *arena, const char *text, char separator);
/* Splits at any of `separators` and drops empty fields. */
dl_strs dl_fields(dl_arena *arena, const char *text, const char *separators);
/* Splits into lines without their LF or CRLF. Blank ones are kept, so line N is at index N - 1. */
dl_strs dl_lines(dl_arena *arena, const char *text);
char *dl_join(dl_arena *arena, const dl_strs *list, const char *separator) DL_NONNULL;
bool dl_strs_has(const dl_strs *list, const char *text);
/* Appends `text`, without copying it, unless the list has an equal string. */
void dl_strs_add(dl_arena *arena, dl_strs *list, const char *text);
void dl_strs_sort(dl_strs *list);

/* Accepts decimal digits and nothing else. */
bool dl_parse_u64(const char *text, uint64_t *value);
/* "512", "20M", "1.5GiB" (powers of 1024), "4GB" (powers of 1000); any letter case. */
bool dl_parse_size(const char *text, uint64_t *bytes);
/* Formats a size like "1.5 GiB". */
char *dl_format_size(dl_arena *arena, uint64_t bytes) DL_NONNULL;
/* Orders dotted numbers such as drivers and glibc: 570.124.06 > 570.86.10, and 12.4 = 12.4.0. */
int dl_compare_dotted(const char *a, const char *b);
/* Whether `version` starts with the whole fields of `prefix`: 12.4 matches 12.4.1, not 12.40. */
bool dl_dotted_starts(const char *version, const char *prefix);
/* Returns "3.10" for "3.10.12", and NULL for NULL. */
const char *dl_major_minor(dl_arena *arena, const char *version);
/* Whether `text` may be a typo for `name`: a substring of it, or at most two edits away. False if
 * `text` contains all of `name`. */
bool dl_resembles(const char *text, const char *name);
/* Up to `most` of the candidates closest to `text`, best first, for "did you mean". */
dl_strs dl_nearest(dl_arena *arena, const char *text, const dl_strs *candidates, size_t most);

/* Percent-encodes each byte for which `stays` returns false. */
const char *dl_percent_encode(dl_arena *arena, const char *text, bool (*stays)(unsigned char))
    DL_NONNULL;
/* Percent-encodes all but unreserved characters and "/". */
const char *dl_url_encode(dl_arena *arena, const char *path) DL_NONNULL;

/* Returns `text` as one word for a POSIX shell, quoted only if necessary. */
char *dl_quote_sh(dl_arena *arena, const char *text) DL_NONNULL;

/* A growing string. Starts as {.arena = arena}; `data` is NULL until the first append. */
typedef struct {
    dl_arena *arena;
    char *data;
    size_t len, cap;
} dl_buf;

void dl_buf_add(dl_buf *buf, const void *bytes, size_t length);
void dl_buf_puts(dl_buf *buf, const char *text);
void dl_buf_putc(dl_buf *buf, char c);
void dl_buf_printf(dl_buf *buf, const char *format, ...) DL_PRINTF(2, 3);
void dl_buf_vprintf(dl_buf *buf, const char *format, va_list args) DL_PRINTF(2, 0);
/* Returns the text so far, or "" if nothing was appended. */
char *dl_buf_str(dl_buf *buf) DL_NONNULL;

#endif
