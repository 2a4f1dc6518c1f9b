/* Reading rows back from the database. */
#include "tables.h"

/* Copies the query's rows into an array of the table's struct. */
static void *take_rows(dl_arena *arena, dl_query *query, const table *of, size_t *count)
{
    size_t width = dl_table_width(of);
    dl_strs cells = {0};
    while (dl_query_next(query)) {
        for (size_t i = 0; i < width; i++) {
            DL_PUSH(arena, &cells, dl_query_str(query, (int)i));
        }
    }
    *count = width ? cells.len / width : 0;
    return (void *)cells.items;
}

static const char *select_from(dl_arena *arena, const table *of, const char *where)
{
    return dl_format(arena, "SELECT %s FROM catalog_%s %s ORDER BY rowid",
                     dl_table_sql_columns(arena, of), of->name, where);
}

#define READ_TABLE(vec, id)                                                                        \
    do {                                                                                           \
        dl_query *query = NULL;                                                                    \
        const table *of = &dl_catalog_tables[id];                                                  \
        DL_TRY(dl_db_query(arena, db, &query, err, select_from(arena, of, ""), ""));               \
        (vec)->items = take_rows(arena, query, of, &(vec)->len);                                   \
    } while (0)

/* Compares the numbers first, then the text, to order versions with suffixes such as 23.5.2-1. */
static int compare_versions(const char *a, const char *b)
{
    int order = dl_compare_dotted(a, b);
    if (order) {
        return order;
    }
    return strcmp(a, b);
}

static int compare_optional(const char *a, const char *b)
{
    return compare_versions(dl_or(a, ""), dl_or(b, ""));
}

/* Compares structs whose first field is their version. */
static int by_first_version(const void *a, const void *b)
{
    return compare_versions(*(const char *const *)a, *(const char *const *)b);
}

static int by_recipe_name(const void *a, const void *b)
{
    const char *left = ((const dl_recipe *)a)->name, *right = ((const dl_recipe *)b)->name;
    size_t stem = strcspn(left, "0123456789");
    if (stem == strcspn(right, "0123456789") && strncmp(left, right, stem) == 0) {
        return compare_versions(left + stem, right + stem);
    }
    return strcmp(left, right);
}

static int by_build(const void *left, const void *right)
{
    const dl_build *a = left, *b = right;
    int order = strcmp(a->project, b->project);
    if (!order) {
        order = compare_versions(a->version, b->version);
    }
    if (!order) {
        order = compare_versions(a->cuda, b->cuda);
    }
    if (order) {
        return order;
    }
    return compare_optional(a->os, b->os);
}

static int by_download(const void *left, const void *right)
{
    const dl_catalog_file *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    if (!order) {
        order = compare_versions(a->version, b->version);
    }
    if (!order) {
        order = compare_optional(a->with, b->with);
    }
    if (!order) {
        order = compare_optional(a->platform, b->platform);
    }
    if (order) {
        return order;
    }
    return strcmp(a->path, b->path);
}

typedef struct {
    dl_arena *arena;
    dl_catalog *catalog;
} opening;

static dl_status read_tables(dl_db *db, void *user, dl_error *err)
{
    dl_arena *arena = ((opening *)user)->arena;
    dl_catalog *catalog = ((opening *)user)->catalog;
    DL_TRY(dl_catalog_load(db, catalog->home, NULL, err));
    READ_TABLE(&catalog->releases, TABLE_RELEASES);
    READ_TABLE(&catalog->architectures, TABLE_ARCHITECTURES);
    READ_TABLE(&catalog->cards, TABLE_CARDS);
    READ_TABLE(&catalog->cudnn_lines, TABLE_CUDNN_LINES);
    READ_TABLE(&catalog->builds, TABLE_BUILDS);
    READ_TABLE(&catalog->rules, TABLE_RULES);
    READ_TABLE(&catalog->recipes, TABLE_RECIPES);
    dl_query *tags = NULL;
    DL_TRY(dl_db_query(arena, db, &tags, err,
                       "SELECT tag FROM catalog_builds WHERE tag IS NOT NULL UNION "
                       "SELECT \"with\" FROM catalog_files WHERE kind = 'wheel' AND \"with\" LIKE "
                       "'cu%' ORDER BY 1",
                       ""));
    catalog->tags = (dl_strs){0};
    while (dl_query_next(tags)) {
        DL_PUSH(arena, &catalog->tags, dl_query_str(tags, 0));
    }
    return DL_OK;
}

dl_status dl_catalog_open(dl_arena *arena, const dl_context *context, dl_db *db,
                          dl_catalog **opened, dl_error *err)
{
    dl_catalog *catalog = DL_NEW(arena, dl_catalog);
    catalog->db = db;
    catalog->home = context->home;
    DL_TRY(dl_db_transact(db, read_tables, &(opening){arena, catalog}, err));
    DL_SORT(&catalog->releases, by_first_version);
    DL_SORT(&catalog->architectures, by_first_version);
    DL_SORT(&catalog->cudnn_lines, by_first_version);
    DL_SORT(&catalog->builds, by_build);
    DL_SORT(&catalog->recipes, by_recipe_name);
    *opened = catalog;
    return DL_OK;
}

/* Returns the path prefix, below catalog/, of the built-in files that may hold rows like `like`. */
static const char *part_for(dl_arena *arena, const dl_catalog_file *like)
{
    if (!like->kind) {
        return "";
    }
    if (dl_eq(like->kind, "python") || dl_eq(like->kind, "runtime")) {
        return "conda/";
    }
    if (!dl_eq(like->kind, "wheel")) {
        return "nvidia/";
    }
    if (like->with) {
        return dl_format(arena, "pytorch/%s.tsv", like->with);
    }
    return "pytorch/";
}

typedef struct {
    dl_arena *arena;
    const char *home;
    const dl_catalog_file *like;
    dl_query *answer;
} question;

static dl_status select_downloads(dl_db *db, void *user, dl_error *err)
{
    question *asked = user;
    dl_arena *arena = asked->arena;
    const dl_catalog_file *like = asked->like;
    DL_TRY(dl_catalog_load(db, asked->home, part_for(arena, like), err));
    /* Kind and name avoid the "IS NULL OR" form, which would keep SQLite from using their index. */
    const char *where = dl_format(
        arena,
        "WHERE %s AND %s AND (?3 IS NULL OR \"with\" = ?3) AND (?4 IS NULL OR platform = ?4)",
        like->kind ? "kind = ?1" : "?1 IS NULL", like->name ? "name = ?2" : "?2 IS NULL");
    return dl_db_query(arena, db, &asked->answer, err,
                       select_from(arena, &dl_catalog_tables[TABLE_FILES], where), "ssss",
                       like->kind, like->name, like->with, like->platform);
}

dl_status dl_catalog_files_like(dl_arena *arena, const dl_catalog *catalog,
                                const dl_catalog_file *like, dl_catalog_file_list *found,
                                dl_error *err)
{
    question asked = {.arena = arena, .home = catalog->home, .like = like};
    DL_TRY(dl_db_transact(catalog->db, select_downloads, &asked, err));
    *found = (dl_catalog_file_list){0};
    found->items = take_rows(arena, asked.answer, &dl_catalog_tables[TABLE_FILES], &found->len);
    found->cap = found->len;
    DL_SORT(found, by_download);
    return DL_OK;
}
