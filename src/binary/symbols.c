/* The symbols that an ELF or PE file imports and exports. */
#include "image.h"

#define MOST_SYMBOLS 1000000
/* Limit on the total size of the kept names: a crafted file can give every symbol a long one. */
#define MOST_TEXT (32 * DL_MIB)

enum { SECTION_DYNAMIC_SYMBOLS = 11, SYMBOL_SIZE = 24, BINDING_LOCAL = 0, BINDING_GLOBAL = 1 };
enum { IMPORT_SIZE = 20, HINT_SIZE = 2 };

typedef struct {
    uint64_t name : 63; /* an offset in the file */
    uint64_t is_import : 1;
} symbol;

typedef struct {
    dl_arena *arena;
    DL_VEC(symbol) symbols;
} symbol_table;

static void add_symbol(symbol_table *table, uint64_t name, bool is_import)
{
    DL_PUSH(table->arena, &table->symbols, (symbol){name & (UINT64_MAX >> 1), is_import});
}

static bool list_elf_symbols(const image *in, symbol_table *table)
{
    uint64_t sections = image_number(in, 40, 8);
    uint64_t width = image_number(in, 58, 2);
    uint64_t count = DL_MIN(image_number(in, 60, 2), MOST_ENTRIES);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t section = sections + i * width;
        if (image_number(in, section + 4, 4) != SECTION_DYNAMIC_SYMBOLS) {
            continue;
        }
        uint64_t start = image_number(in, section + 24, 8);
        uint64_t size = image_number(in, section + 32, 8);
        uint64_t strings_section = sections + image_number(in, section + 40, 4) * width;
        uint64_t strings = image_number(in, strings_section + 24, 8);
        if (start > in->size || size > in->size - start || size / SYMBOL_SIZE > MOST_SYMBOLS) {
            return false;
        }
        for (uint64_t at = start; at + SYMBOL_SIZE <= start + size; at += SYMBOL_SIZE) {
            uint64_t fields = image_number(in, at, 8);
            uint64_t binding = fields >> 36 & 0xf;
            bool is_import = fields >> 48 == 0;
            if (is_import ? binding == BINDING_GLOBAL : binding != BINDING_LOCAL) {
                add_symbol(table, strings + (fields & UINT32_MAX), is_import);
            }
        }
        return true;
    }
    return false;
}

static bool list_pe_symbols(const image *in, symbol_table *table)
{
    uint64_t directories = image_number(in, 0x3c, 4) + 24 + 112;
    uint64_t exports = image_offset(in, image_number(in, directories, 4));
    uint64_t imports = image_offset(in, image_number(in, directories + 8, 4));
    uint64_t count = image_number(in, exports + 24, 4);
    uint64_t names = image_offset(in, image_number(in, exports + 32, 4));
    if (count > DL_MIN(MOST_SYMBOLS, in->size / 4)) {
        return false;
    }
    for (uint64_t i = 0; i < count; i++) {
        add_symbol(table, image_offset(in, image_number(in, names + 4 * i, 4)), false);
    }
    for (size_t i = 0; i < in->found.needed.len; i++) {
        uint64_t at = image_offset(in, image_number(in, imports + i * IMPORT_SIZE, 4));
        for (uint64_t entry; (entry = image_number(in, at, 8)) != 0; at += 8) {
            if (table->symbols.len == MOST_SYMBOLS) {
                return false;
            }
            /* An import by ordinal lies in no segment, so its name reads as empty. */
            add_symbol(table, image_offset(in, entry) + HINT_SIZE, true);
        }
    }
    return true;
}

static int by_offset(const void *left, const void *right)
{
    uint64_t a = ((const symbol *)left)->name, b = ((const symbol *)right)->name;
    return (a > b) - (a < b);
}

void image_read_symbols(const image *in, bool (*takes)(const char *name), dl_binary_contents *found)
{
    DL_SCRATCH(scratch);
    symbol_table table = {.arena = scratch};
    bool is_elf = in->found.format == DL_BINARY_ELF;
    if (!(is_elf ? list_elf_symbols(in, &table) : list_pe_symbols(in, &table))) {
        return;
    }
    /* Read the names in file order: in a compressed source, only reading forwards is cheap. */
    DL_SORT(&table.symbols, by_offset);
    uint64_t kept = 0;
    DL_EACH (each, &table.symbols) {
        char name[LONGEST_STRING + 1];
        image_read(in, each->name, name, LONGEST_STRING);
        name[LONGEST_STRING] = '\0';
        if (!takes(name)) {
            continue;
        }
        kept += strlen(name) + 1;
        if (kept > MOST_TEXT) {
            return;
        }
        dl_strs *list = each->is_import ? &found->imports : &found->exports;
        DL_PUSH(in->arena, list, dl_strdup(in->arena, name));
    }
    found->has_symbols = true;
}
