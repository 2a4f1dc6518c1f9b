/* A ${VARIABLE} in a URL's path or query may be a secret, so it stays unexpanded everywhere but in
 * the request itself. The arena owns every result. */
#ifndef DLENV_NET_VARIABLES_H
#define DLENV_NET_VARIABLES_H

#include "dlenv/net/url.h"

/* "${NAME}", or in a lock "${NAME:CHECK}". */
typedef struct {
    const char *start, *end; /* in the text that was searched */
    const char *name;
    const char *check; /* or NULL */
} dl_variable;

/* Finds the first variable in `text`. */
bool dl_variable_find(dl_arena *arena, const char *text, dl_variable *found);
/* Returns the CHECK of "${NAME:CHECK}": four hex digits of a hash of the origin, name and value.
 * Computing it needs the value, but four digits are too few to reveal the value. */
const char *dl_variable_check(dl_arena *arena, const char *origin, const char *name,
                              const char *value) DL_NONNULL;

/* Returns a pointer to just after the host of an http(s) URL: its path, its query or its end.
 * Returns NULL for any other text. */
const char *dl_url_after_host(const char *text);
/* Replaces each variable with its value from the environment; unset ones stay as they are. A
 * variable right after the host may hold a whole URL, whose scheme and host are then dropped. */
const char *dl_url_expand(dl_arena *arena, const char *url) DL_NONNULL;

#endif
