/* TOML's keys, tables and arrays. */
#include <string.h>

#include "toml_scalar.h"

#define MAX_DEPTH 64
/* Limits the number of values: two bytes of TOML can take eighty bytes of memory. */
#define MAX_VALUES 2000000
/* A table with this many keys gets a hash map; a smaller one is searched linearly. */
#define MAPPED_FROM 16
#define BARE_KEY "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

/* How a table or array was created, which decides what may be added to it later. */
enum {
    BY_VALUE,         /* key = {...} or key = [...]; nothing may be added */
    BY_HEADER,        /* [key] or [[key]] */
    BY_LONGER_HEADER, /* [key.more]; a [key] header may still follow */
    BY_DOTTED_KEY,    /* key.more = ... */
};

typedef struct {
    dl_arena *arena;
    const char *file, *at;
    const char *counted; /* newlines before this position are counted in `line` */
    size_t line, values;
    dl_error *err;
} parser;

typedef struct {
    const char *parts[MAX_DEPTH];
    size_t len;
} dotted_key;

static size_t current_line(parser *p)
{
    for (; p->counted < p->at; p->counted++) {
        p->line += *p->counted == '\n';
    }
    return p->line;
}

static dl_status invalid(parser *p, const char *fault)
{
    /* If the parser stopped at a character that editors do not show, name that as the fault. */
    if (*p->at == '\r') {
        fault = "a line ends in CR alone";
    } else if (dl_starts(p->at, "\xC2\xA0")) {
        fault = "there is a no-break space";
    } else if (*p->at && *p->at != '\n' && toml_is_control(*p->at)) {
        fault = "there is a control character";
    }
    dl_error_set(p->err, DL_EUSAGE, "%s line %zu is not valid TOML: %s", p->file, current_line(p),
                 fault);
    return dl_hint(p->err, "correct it; if a tool wrote the file, have it write the file again");
}

static dl_status defined_twice(parser *p, const char *key)
{
    return invalid(p, dl_format(p->arena, "`%.80s` is defined twice", key));
}

static bool take(parser *p, char c)
{
    bool found = *p->at == c;
    p->at += found;
    return found;
}

static void skip_blanks(parser *p)
{
    p->at += strspn(p->at, " \t");
}

static void skip_to_line_end(parser *p)
{
    skip_blanks(p);
    if (take(p, '#')) {
        while (!toml_is_control(*p->at)) {
            p->at++;
        }
    }
}

static void skip_empty_lines(parser *p)
{
    do {
        skip_to_line_end(p);
    } while (take(p, '\n'));
}

const dl_toml *dl_toml_get(const dl_toml *table, const char *key)
{
    if (!table || table->type != DL_TOML_TABLE) {
        return NULL;
    }
    if (table->by_key) {
        return dl_map_get(table->by_key, key);
    }
    DL_TOML_EACH (member, table) {
        if (dl_eq(member->key, key)) {
            return member;
        }
    }
    return NULL;
}

const dl_toml *dl_toml_find(const dl_toml *table, const char *keys)
{
    DL_SCRATCH(scratch);
    dl_strs parts = dl_split(scratch, keys, '.');
    DL_EACH (key, &parts) {
        table = dl_toml_get(table, *key);
    }
    return table;
}

/* Appends a member to `parent`. The member starts as an empty table. */
static dl_status add_member(parser *p, dl_toml *parent, const char *key, unsigned made_by,
                            dl_toml **added)
{
    dl_toml *member = *added = DL_NEW(p->arena, dl_toml);
    if (++p->values > MAX_VALUES) {
        return dl_fail(p->err, DL_EUSAGE, "%s has more values than the limit of %d", p->file,
                       MAX_VALUES);
    }
    *member = (dl_toml){.type = DL_TOML_TABLE,
                        .file = p->file,
                        .line = current_line(p),
                        .key = key,
                        .made_by = made_by};
    *(parent->last ? &parent->last->next : &parent->first) = member;
    parent->last = member;
    if (parent->by_key) {
        dl_map_put(p->arena, parent->by_key, key, member);
    } else if (key && ++parent->count == MAPPED_FROM) {
        parent->by_key = DL_NEW(p->arena, dl_map);
        DL_TOML_EACH (each, parent) {
            dl_map_put(p->arena, parent->by_key, each->key, each);
        }
    }
    return DL_OK;
}

static dl_status find_or_add(parser *p, dl_toml *table, const char *key, unsigned made_by,
                             dl_toml **member)
{
    *member = (dl_toml *)dl_toml_get(table, key);
    if (*member) {
        return DL_OK;
    }
    return add_member(p, table, key, made_by, member);
}

static dl_status parse_key(parser *p, dotted_key *key)
{
    key->len = 0;
    do {
        skip_blanks(p);
        if (key->len == MAX_DEPTH) {
            return invalid(p, "a key has more than 64 parts");
        }
        size_t length = strspn(p->at, BARE_KEY);
        const char **part = &key->parts[key->len++];
        const char *fault = NULL;
        if (length > 0) {
            *part = dl_strndup(p->arena, p->at, length);
            p->at += length;
        } else if (*p->at == '"' || *p->at == '\'') {
            fault = toml_take_string(p->arena, &p->at, false, part);
        } else {
            fault = "a key is missing";
        }
        if (fault) {
            return invalid(p, fault);
        }
        skip_blanks(p);
    } while (take(p, '.'));
    return DL_OK;
}

static dl_status parse_value(parser *p, dl_toml *value, size_t depth);

static dl_status parse_pair(parser *p, dl_toml *table, size_t depth)
{
    dotted_key key;
    DL_TRY(parse_key(p, &key));
    if (!take(p, '=')) {
        return invalid(p, "no `=` follows the key");
    }
    for (size_t i = 0; i + 1 < key.len; i++) {
        DL_TRY(find_or_add(p, table, key.parts[i], BY_DOTTED_KEY, &table));
        if (table->made_by != BY_DOTTED_KEY && table->made_by != BY_LONGER_HEADER) {
            return defined_twice(p, key.parts[i]);
        }
        table->made_by = BY_DOTTED_KEY;
    }
    const char *last = key.parts[key.len - 1];
    if (dl_toml_get(table, last)) {
        return defined_twice(p, last);
    }
    dl_toml *value = NULL;
    DL_TRY(add_member(p, table, last, BY_VALUE, &value));
    skip_blanks(p);
    return parse_value(p, value, depth);
}

/* Parses the members of an array or an inline table, starting after its opening bracket. */
static dl_status parse_members(parser *p, dl_toml *parent, size_t depth)
{
    bool is_array = parent->type == DL_TOML_ARRAY;
    char closing = is_array ? ']' : '}';
    if (depth > MAX_DEPTH) {
        return invalid(p, "values nest more than 64 deep");
    }
    for (skip_empty_lines(p); !take(p, closing); skip_empty_lines(p)) {
        if (is_array) {
            dl_toml *item = NULL;
            DL_TRY(add_member(p, parent, NULL, BY_VALUE, &item));
            DL_TRY(parse_value(p, item, depth));
        } else {
            DL_TRY(parse_pair(p, parent, depth));
        }
        skip_empty_lines(p);
        if (!take(p, ',') && *p->at != closing) {
            return invalid(p, dl_format(p->arena, "a comma or `%c` is missing", closing));
        }
    }
    return DL_OK;
}

static dl_status parse_value(parser *p, dl_toml *value, size_t depth)
{
    if (take(p, '[')) {
        value->type = DL_TOML_ARRAY;
        return parse_members(p, value, depth + 1);
    }
    if (take(p, '{')) {
        return parse_members(p, value, depth + 1);
    }
    value->type = DL_TOML_STRING;
    const char *fault = *p->at == '"' || *p->at == '\''
                            ? toml_take_string(p->arena, &p->at, true, &value->text)
                            : toml_take_scalar(p->arena, &p->at, value);
    if (!fault) {
        return DL_OK;
    }
    return invalid(p, fault);
}

/* Parses a header after its first `[`. *opened is the table that receives the following pairs. */
static dl_status parse_header(parser *p, dl_toml *root, dl_toml **opened)
{
    bool of_array = take(p, '[');
    dotted_key key;
    DL_TRY(parse_key(p, &key));
    if (!take(p, ']') || (of_array && !take(p, ']'))) {
        return invalid(p, "a `]` is missing");
    }
    dl_toml *table = root;
    for (size_t i = 0; i + 1 < key.len; i++) {
        DL_TRY(find_or_add(p, table, key.parts[i], BY_LONGER_HEADER, &table));
        if (table->made_by == BY_VALUE) {
            return defined_twice(p, key.parts[i]);
        }
        if (table->type == DL_TOML_ARRAY) {
            table = table->last;
        }
    }
    const char *last = key.parts[key.len - 1];
    bool is_new = !dl_toml_get(table, last);
    DL_TRY(find_or_add(p, table, last, BY_HEADER, &table));
    if (of_array) {
        if (!is_new && (table->type != DL_TOML_ARRAY || table->made_by != BY_HEADER)) {
            return defined_twice(p, last);
        }
        table->type = DL_TOML_ARRAY;
        return add_member(p, table, NULL, BY_HEADER, opened);
    }
    if (!is_new && table->made_by != BY_LONGER_HEADER) {
        return defined_twice(p, last);
    }
    table->made_by = BY_HEADER;
    *opened = table;
    return DL_OK;
}

dl_status dl_toml_parse(dl_arena *arena, const char *text, const char *file, const dl_toml **root,
                        dl_error *err)
{
    text = dl_replace(arena, text, "\r\n", "\n");
    parser p = {.arena = arena, .file = file, .at = text, .counted = text, .line = 1, .err = err};
    dl_toml *top = DL_NEW(arena, dl_toml), *table = top;
    *top = (dl_toml){.type = DL_TOML_TABLE, .file = file, .line = 1, .made_by = BY_HEADER};
    for (skip_empty_lines(&p); *p.at; skip_empty_lines(&p)) {
        DL_TRY(take(&p, '[') ? parse_header(&p, top, &table) : parse_pair(&p, table, 0));
        skip_to_line_end(&p);
        if (*p.at && *p.at != '\n') {
            return invalid(&p, "something is left over at its end");
        }
    }
    *root = top;
    return DL_OK;
}
