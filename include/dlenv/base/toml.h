/* TOML 1.1, read into a tree that the arena owns. */
#ifndef DLENV_BASE_TOML_H
#define DLENV_BASE_TOML_H

#include "dlenv/base/map.h"
#include "dlenv/base/str.h"

typedef enum {
    DL_TOML_STRING,
    DL_TOML_BOOLEAN,
    DL_TOML_NUMBER,
    DL_TOML_TIME, /* a date, a time or both */
    DL_TOML_ARRAY,
    DL_TOML_TABLE,
} dl_toml_type;

typedef struct dl_toml dl_toml;

struct dl_toml {
    dl_toml_type type;
    const char *file; /* as given to dl_toml_parse */
    size_t line;
    const char *key;  /* in its table; NULL in an array */
    const char *text; /* a string's value, or another scalar as it is written */
    /* An array's or table's members, as a linked list in file order. */
    const dl_toml *first, *next;

    /* Private to the parser. */
    dl_toml *last;
    dl_map *by_key;
    unsigned count, made_by;
};

/* Errors are DL_EUSAGE, and name `file` and the line. A string may not contain U+0000. */
dl_status dl_toml_parse(dl_arena *arena, const char *text, const char *file, const dl_toml **root,
                        dl_error *err);

/* Both lookups return NULL if the key is absent, or if `table` is NULL or not a table. */
const dl_toml *dl_toml_get(const dl_toml *table, const char *key);
/* `keys` are joined by dots: "tool.uv.sources". */
const dl_toml *dl_toml_find(const dl_toml *table, const char *keys);

/* DL_TOML_EACH points `member` at each member of an array or table. `parent` may be NULL. */
static inline const dl_toml *dl_toml_first(const dl_toml *parent)
{
    return parent ? parent->first : NULL;
}
#define DL_TOML_EACH(member, parent)                                                               \
    for (const dl_toml *member = dl_toml_first(parent); (member); (member) = (member)->next)

#endif
