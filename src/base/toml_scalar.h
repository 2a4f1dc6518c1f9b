#ifndef DLENV_SRC_BASE_TOML_SCALAR_H
#define DLENV_SRC_BASE_TOML_SCALAR_H

#include "dlenv/base/toml.h"

/* The toml_take_ functions advance *at past what they read and return NULL. On an error they leave
 * *at at the fault, and return its description as static text. */

/* *at is on the opening quotation mark. */
const char *toml_take_string(dl_arena *arena, const char **at, bool may_span_lines,
                             const char **text);
/* Reads a boolean, number, date or time. */
const char *toml_take_scalar(dl_arena *arena, const char **at, dl_toml *value);

/* Whether `c` is a control character, which strings and comments may not hold. True for NUL. */
bool toml_is_control(char c);

#endif
