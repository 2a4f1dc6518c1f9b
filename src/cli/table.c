#include "frame.h"

size_t cli_text_width(const char *text)
{
    size_t width = 0;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        /* Assume that all characters from U+3000 on are East Asian, and so two columns wide. */
        bool starts_character = (*byte & 0xC0) != 0x80;
        bool is_wide = *byte >= 0xE3;
        width += (size_t)starts_character + (size_t)is_wide;
    }
    return width;
}

void cli_table_add(cli_table *table, dl_strs cells)
{
    dl_strs row = {0};
    DL_EACH (cell, &cells) {
        DL_PUSH(table->arena, &row, dl_printable(table->arena, dl_or(*cell, "")));
    }
    while (row.len > 0 && !*row.items[row.len - 1]) {
        row.len--;
    }
    DL_PUSH(table->arena, &table->rows, row);
}

void cli_table_print(cli *app, const cli_table *table)
{
    DL_SCRATCH(scratch);
    size_t columns = 0;
    DL_EACH (row, &table->rows) {
        columns = DL_MAX(columns, row->len);
    }
    size_t *widths = DL_ARRAY(scratch, size_t, columns);
    DL_EACH (row, &table->rows) {
        for (size_t i = 0; i < row->len; i++) {
            widths[i] = DL_MAX(widths[i], cli_text_width(row->items[i]));
        }
    }
    dl_buf out = {.arena = scratch};
    DL_EACH (row, &table->rows) {
        for (size_t i = 0; i < row->len; i++) {
            size_t gap = 0;
            if (i + 1 < row->len) {
                gap = widths[i] + 2 - cli_text_width(row->items[i]);
            }
            dl_buf_printf(&out, "%s%*s", row->items[i], (int)gap, "");
        }
        dl_buf_putc(&out, '\n');
    }
    cli_print_raw(app, dl_buf_str(&out));
}
