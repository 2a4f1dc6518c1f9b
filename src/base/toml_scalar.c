/* TOML's strings, numbers and times. */
#include "toml_scalar.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static bool is_among(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static bool take_any(const char **at, const char *set)
{
    bool found = is_among(**at, set);
    *at += found;
    return found;
}

static bool take_word(const char **at, const char *word)
{
    bool found = dl_starts(*at, word);
    *at += found ? strlen(word) : 0;
    return found;
}

/* Reads exactly `count` digits. Returns false if some are missing or the value exceeds `most`. */
static bool take_field(const char **at, size_t count, int base, unsigned long most,
                       unsigned long *value)
{
    char digits[9] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!is_among((*at)[i], base == 16 ? HEX_DIGITS : DIGITS)) {
            return false;
        }
        digits[i] = (*at)[i];
    }
    *at += count;
    *value = strtoul(digits, NULL, base);
    return *value <= most;
}

/* Strings */

bool toml_is_control(char c)
{
    return ((unsigned char)c < ' ' && c != '\t') || c == 0x7f;
}

static void put_utf8(dl_buf *out, unsigned long code)
{
    static const unsigned long leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    dl_buf_putc(out, (char)(leads[following] | code >> 6 * following));
    while (following-- > 0) {
        dl_buf_putc(out, (char)(0x80 | (code >> 6 * following & 0x3F)));
    }
}

/* Decodes the escape at *at, which points after the backslash. Returns the fault, or NULL. */
static const char *take_escape(const char **at, bool multiline, dl_buf *out)
{
    static const char letters[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\x1b\"\\";
    char letter = **at;
    if (multiline && (*at)[strspn(*at, " \t")] == '\n') {
        *at += strspn(*at, " \t\n");
        return NULL;
    }
    if (take_any(at, letters)) {
        dl_buf_putc(out, meanings[strchr(letters, letter) - letters]);
        return NULL;
    }
    size_t digits = 0;
    if (take_any(at, "x")) {
        digits = 2;
    } else if (take_any(at, "u")) {
        digits = 4;
    } else if (take_any(at, "U")) {
        digits = 8;
    }
    unsigned long code = 0;
    if (!digits || !take_field(at, digits, 16, 0x10FFFF, &code) || code == 0 ||
        (code >= 0xD800 && code <= 0xDFFF)) {
        return "a backslash starts no valid escape; write a Windows path with / or in '...'";
    }
    put_utf8(out, code);
    return NULL;
}

const char *toml_take_string(dl_arena *arena, const char **at, bool may_span_lines,
                             const char **text)
{
    const char *start = *at;
    const char quote[] = {*start, '\0'};
    bool escapes = *start == '"';
    bool multiline = may_span_lines && take_word(at, escapes ? "\"\"\"" : "'''");
    take_any(at, multiline ? "\n" : quote);
    dl_buf out = {.arena = arena};
    for (;;) {
        size_t plain = 0;
        while (!toml_is_control((*at)[plain]) && (*at)[plain] != *quote &&
               !(escapes && (*at)[plain] == '\\')) {
            plain++;
        }
        dl_buf_add(&out, *at, plain);
        *at += plain;
        if (!multiline && take_any(at, quote)) {
            break;
        }
        if (**at == *quote) {
            /* Up to two literal quotes may come before the three that close the string. */
            size_t marks = strspn(*at, quote);
            marks = DL_MIN(marks, 5);
            dl_buf_add(&out, *at, marks >= 3 ? marks - 3 : marks);
            *at += marks;
            if (marks >= 3) {
                break;
            }
        } else if (take_any(at, "\\")) {
            const char *fault = take_escape(at, multiline, &out);
            if (fault) {
                return fault;
            }
        } else if (multiline && take_any(at, "\n")) {
            dl_buf_putc(&out, '\n');
        } else if (**at == '\0' || **at == '\n') {
            *at = start;
            return "a string is not closed";
        } else {
            return "a string holds a control character";
        }
    }
    *text = dl_buf_str(&out);
    return NULL;
}

/* Numbers */

/* A single underscore may stand between two digits. */
static bool take_digits(const char **at, const char *digits)
{
    do {
        size_t count = strspn(*at, digits);
        if (count == 0) {
            return false;
        }
        *at += count;
    } while (take_any(at, "_"));
    return true;
}

static bool take_number(const char **at)
{
    if (take_word(at, "0x")) {
        return take_digits(at, HEX_DIGITS);
    }
    if (take_word(at, "0o")) {
        return take_digits(at, "01234567");
    }
    if (take_word(at, "0b")) {
        return take_digits(at, "01");
    }
    take_any(at, "+-");
    if (take_word(at, "inf") || take_word(at, "nan")) {
        return true;
    }
    if (!take_any(at, "0") && !take_digits(at, DIGITS)) {
        return false;
    }
    if (take_any(at, ".") && !take_digits(at, DIGITS)) {
        return false;
    }
    if (take_any(at, "eE")) {
        take_any(at, "+-");
        return take_digits(at, DIGITS);
    }
    return true;
}

/* Times */

static bool take_date(const char **at)
{
    static const unsigned long days[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    unsigned long year = 0, month = 0, day = 0;
    if (!take_field(at, 4, 10, 9999, &year) || !take_any(at, "-") ||
        !take_field(at, 2, 10, 12, &month) || !take_any(at, "-")) {
        return false;
    }
    bool has_leap_day = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return take_field(at, 2, 10, days[month] + has_leap_day, &day) && day > 0;
}

static bool take_hours_and_minutes(const char **at)
{
    unsigned long value = 0;
    return take_field(at, 2, 10, 23, &value) && take_any(at, ":") &&
           take_field(at, 2, 10, 59, &value);
}

static bool take_time(const char **at)
{
    unsigned long seconds = 0;
    if (!take_hours_and_minutes(at)) {
        return false;
    }
    if (!take_any(at, ":")) {
        return true;
    }
    if (!take_field(at, 2, 10, 59, &seconds)) {
        return false;
    }
    if (!take_any(at, ".")) {
        return true;
    }
    size_t fraction = strspn(*at, DIGITS);
    *at += fraction;
    return fraction > 0;
}

static bool take_date_and_time(const char **at)
{
    if (!take_date(at)) {
        return false;
    }
    if (!is_among(**at, "Tt ") || !is_among((*at)[1], DIGITS)) {
        return true;
    }
    (*at)++;
    if (!take_time(at)) {
        return false;
    }
    return take_any(at, "Zz") || !take_any(at, "+-") || take_hours_and_minutes(at);
}

const char *toml_take_scalar(dl_arena *arena, const char **at, dl_toml *value)
{
    const char *start = *at;
    size_t digits = strspn(start, DIGITS);
    bool good = true;
    if (take_word(at, "true") || take_word(at, "false")) {
        value->type = DL_TOML_BOOLEAN;
    } else if (digits == 4 && start[digits] == '-') {
        value->type = DL_TOML_TIME;
        good = take_date_and_time(at);
    } else if (digits == 2 && start[digits] == ':') {
        value->type = DL_TOML_TIME;
        good = take_time(at);
    } else {
        value->type = DL_TOML_NUMBER;
        good = take_number(at);
    }
    if (!good || (**at != '\0' && !is_among(**at, " \t\n,]}#"))) {
        return "a value is missing, or is text without quotation marks";
    }
    value->text = dl_strndup(arena, start, (size_t)(*at - start));
    return NULL;
}
