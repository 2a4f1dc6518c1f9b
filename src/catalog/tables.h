/* The catalog's tables, and the files that fill them. */
#ifndef DLENV_SRC_CATALOG_TABLES_H
#define DLENV_SRC_CATALOG_TABLES_H

#include "dlenv/catalog.h"

#define MAX_COLUMNS 12
#define MAX_CATALOG_FILE (32 * DL_MIB)
#define UPDATED_FILE "updated.tsv"

/* Checks a cell's text. */
typedef struct {
    bool (*accepts)(const char *text);
    const char *expected; /* describes a valid cell in errors: "a version" */
} cell_type;

typedef struct {
    const char *name;
    const cell_type *type; /* NULL for free text */
    bool required;
} column;

/* Cells are in column order, which is also the field order of the table's struct in catalog.h. */
typedef struct {
    const char *cells[MAX_COLUMNS];
} row;

typedef struct {
    const char *name;
    column columns[MAX_COLUMNS + 1]; /* terminated by a NULL name */
    /* Checks the row as a whole, and fills in derived cells. May be NULL. */
    dl_status (*complete)(dl_arena *arena, row *cells, dl_error *err);
} table;

typedef enum {
    TABLE_FILES,
    TABLE_RELEASES,
    TABLE_ARCHITECTURES,
    TABLE_CARDS,
    TABLE_CUDNN_LINES,
    TABLE_BUILDS,
    TABLE_RULES,
    TABLE_RECIPES,
    TABLE_COUNT,
} table_id;

extern const table dl_catalog_tables[TABLE_COUNT];
/* Read straight from the embedded file, and never put in the database. */
extern const table dl_components_table;

size_t dl_table_width(const table *of);
/* Finds a column by its name, in any letter case. */
dl_status dl_table_column(const table *of, const char *name, size_t *place, dl_error *err);
dl_status dl_table_check(dl_arena *arena, const table *of, row *cells, dl_error *err);

/* Called with each row, after the row has been checked. */
typedef dl_status (*row_sink)(void *user, const table *of, const row *cells, dl_error *err);

/* `what` names the file in errors, which are DL_EUSAGE. Rows belong to the arena. */
dl_status dl_tsv_read(dl_arena *arena, const char *text, const char *what, row_sink sink,
                      void *user, dl_error *err);
dl_status dl_recipe_read(dl_arena *arena, const char *text, const char *path, row_sink sink,
                         void *user, dl_error *err);

/* Loads the catalog into the database, unless it is already up to date. Of the built-in download
 * lists, it loads only those whose paths below catalog/ start with `part`, and none if that is
 * NULL. Call it in the transaction that reads the rows, since another process may reload the
 * database. */
dl_status dl_catalog_load(dl_db *db, const char *home, const char *part, dl_error *err);
/* Returns the table's column names, quoted for SQL and separated by commas. */
const char *dl_table_sql_columns(dl_arena *arena, const table *of);

#endif
