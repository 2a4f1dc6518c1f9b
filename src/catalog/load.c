/* Loading the catalog's files into the database, and saving the rows that `update` learns. */
#include "tables.h"

#define BUILT_IN "catalog/"

typedef struct {
    dl_arena *arena;
    dl_db *db;
    dl_strs own; /* the catalog files in the home, in order of precedence */
    const char *inserts[TABLE_COUNT];
} loader;

const char *dl_table_sql_columns(dl_arena *arena, const table *of)
{
    dl_buf sql = {.arena = arena};
    for (size_t i = 0; of->columns[i].name; i++) {
        dl_buf_printf(&sql, "%s\"%s\"", i ? ", " : "", of->columns[i].name);
    }
    return dl_buf_str(&sql);
}

static const char *insert_sql(dl_arena *arena, const table *of)
{
    dl_buf sql = {.arena = arena};
    dl_buf_printf(&sql, "INSERT OR IGNORE INTO catalog_%s (%s) VALUES (?", of->name,
                  dl_table_sql_columns(arena, of));
    for (size_t i = 1; of->columns[i].name; i++) {
        dl_buf_puts(&sql, ", ?");
    }
    dl_buf_putc(&sql, ')');
    return dl_buf_str(&sql);
}

static dl_status insert(loader *load, const table *of, const row *cells, dl_error *err)
{
    static const char types[MAX_COLUMNS + 1] = "ssssssssssss";
    const char *const *c = cells->cells;
    const char **sql = &load->inserts[of - dl_catalog_tables];
    if (!*sql) {
        *sql = insert_sql(load->arena, of);
    }
    return dl_db_run(load->db, err, *sql, types + MAX_COLUMNS - dl_table_width(of), c[0], c[1],
                     c[2], c[3], c[4], c[5], c[6], c[7], c[8], c[9], c[10], c[11]);
}

static dl_status store_row(void *user, const table *of, const row *cells, dl_error *err)
{
    const size_t with = offsetof(dl_catalog_file, with) / sizeof(const char *);
    loader *load = user;
    if (of == &dl_components_table) {
        return dl_fail(err, DL_EUSAGE, "the components table is built in, and cannot be added to");
    }
    if (of != &dl_catalog_tables[TABLE_FILES] || !cells->cells[with]) {
        return insert(load, of, cells, err);
    }
    /* A file that serves several releases becomes a row for each. */
    dl_strs releases = dl_fields(load->arena, cells->cells[with], " ");
    row single = *cells;
    DL_EACH (release, &releases) {
        single.cells[with] = *release;
        DL_TRY(insert(load, of, &single, err));
    }
    return DL_OK;
}

static dl_status store_text(loader *load, const char *path, const char *text, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (dl_ends(dl_lower(scratch, path), ".json")) {
        return dl_recipe_read(scratch, text, path, store_row, load, err);
    }
    return dl_tsv_read(scratch, text, path, store_row, load, err);
}

/* Whether an embedded file is loaded here. Other modules keep data under catalog/ too. */
static bool is_ours(const char *path)
{
    return dl_starts(path, BUILT_IN) && !dl_starts(path, BUILT_IN "mirrors/") &&
           !dl_starts(path, BUILT_IN "doctor/") && !dl_starts(path, BUILT_IN "rehearsal/") &&
           !dl_eq(path, BUILT_IN "components.tsv");
}

/* Whether a file is loaded only on demand. These hold most rows, and a command needs few of
 * them. */
static bool is_deferred(const char *path)
{
    return dl_starts(path, BUILT_IN "nvidia/") || dl_starts(path, BUILT_IN "conda/") ||
           dl_starts(path, BUILT_IN "pytorch/");
}

static dl_status has_stamp(loader *load, const char *stamp, bool *found, dl_error *err)
{
    dl_query *query = NULL;
    DL_TRY(dl_db_query(load->arena, load->db, &query, err,
                       "SELECT 1 FROM catalog_stamp WHERE stamp = ?", "s", stamp));
    *found = dl_query_next(query);
    return DL_OK;
}

static dl_status add_stamp(loader *load, const char *stamp, dl_error *err)
{
    return dl_db_run(load->db, err, "INSERT INTO catalog_stamp VALUES (?)", "s", stamp);
}

static dl_status start_afresh(loader *load, dl_error *err)
{
    DL_TRY(dl_db_reset(load->db, err));
    DL_EACH (path, &load->own) {
        char *text = NULL;
        DL_TRY(dl_read_text(load->arena, *path, MAX_CATALOG_FILE, &text, err));
        DL_TRY(store_text(load, *path, text, err));
    }
    for (const dl_embedded *file = dl_embedded_files; file->path; file++) {
        if (is_ours(file->path) && !is_deferred(file->path)) {
            DL_TRY(store_text(load, file->path, file->text, err));
        }
    }
    return DL_OK;
}

static dl_status add_deferred(loader *load, const char *part, dl_error *err)
{
    for (const dl_embedded *file = dl_embedded_files; file->path; file++) {
        bool loaded = true;
        if (is_deferred(file->path) && dl_starts(file->path + strlen(BUILT_IN), part)) {
            DL_TRY(has_stamp(load, file->path, &loaded, err));
        }
        if (!loaded) {
            DL_TRY(store_text(load, file->path, file->text, err));
            DL_TRY(add_stamp(load, file->path, err));
        }
    }
    return DL_OK;
}

static dl_status list_own(loader *load, const char *dir, const char *suffix, dl_error *err)
{
    dl_strs names = {0};
    if (dl_is_dir(dir)) {
        DL_TRY(dl_list_dir(load->arena, dir, &names, err));
    }
    DL_EACH (name, &names) {
        /* Editors and macOS leave hidden files beside the real ones. */
        if ((*name)[0] != '.' && dl_ends(dl_lower(load->arena, *name), suffix) &&
            !dl_eq(*name, UPDATED_FILE)) {
            DL_PUSH(load->arena, &load->own, dl_path_join(load->arena, dir, *name));
        }
    }
    return DL_OK;
}

dl_status dl_catalog_load(dl_db *db, const char *home, const char *part, dl_error *err)
{
    DL_SCRATCH(scratch);
    loader load = {.arena = scratch, .db = db};
    const char *dir = dl_path_join(scratch, home, "catalog");
    DL_TRY(list_own(&load, dl_path_join(scratch, home, "recipes"), ".json", err));
    DL_TRY(list_own(&load, dir, ".tsv", err));
    if (dl_is_file(dl_path_join(scratch, dir, UPDATED_FILE))) {
        DL_PUSH(scratch, &load.own, dl_path_join(scratch, dir, UPDATED_FILE));
    }
    dl_buf stamp = {.arena = scratch};
    dl_buf_puts(&stamp, dl_embedded_stamp);
    DL_EACH (path, &load.own) {
        dl_stat file = dl_stat_path(*path);
        dl_buf_printf(&stamp, "\n%s %" PRIu64 " %" PRId64 " %" PRIu64, dl_path_name(*path),
                      file.size, file.mtime_ns, file.inode);
    }
    bool current = false;
    /* A failed query also means reload: the database is new, or from another dlenv version. */
    if (has_stamp(&load, dl_buf_str(&stamp), &current, err) != DL_OK || !current) {
        DL_TRY(start_afresh(&load, err));
        DL_TRY(add_stamp(&load, dl_buf_str(&stamp), err));
    }
    if (!part) {
        return DL_OK;
    }
    return add_deferred(&load, part, err);
}

static void write_table(dl_buf *out, const table *of, const void *rows, size_t count)
{
    size_t width = dl_table_width(of);
    if (count == 0) {
        return;
    }
    dl_buf_printf(out, "@table\t%s\n", of->name);
    for (size_t i = 0; i < width; i++) {
        dl_buf_printf(out, "%s%c", of->columns[i].name, i + 1 < width ? '\t' : '\n');
    }
    const char *const *cells = (const char *const *)rows;
    for (size_t i = 0; i < count * width; i++) {
        dl_buf_printf(out, "%s%c", dl_or(cells[i], "-"), (i + 1) % width ? '\t' : '\n');
    }
}

static dl_status drop_row(void *user, const table *of, const row *cells, dl_error *err)
{
    (void)user, (void)of, (void)cells, (void)err;
    return DL_OK;
}

dl_status dl_catalog_learn(const dl_catalog *catalog, const dl_catalog_file_list *files,
                           const dl_releases *releases, const dl_events *events, dl_error *err)
{
    static const char heading[] = "# What `dlenv update` learned, newest first.\n@format\t1\n";
    DL_SCRATCH(scratch);
    const char *dir = dl_path_join(scratch, catalog->home, "catalog");
    const char *path = dl_path_join(scratch, dir, UPDATED_FILE);
    DL_TRY(dl_make_dirs(dir, err));
    DL_TRY(dl_hold_lock(scratch, dl_path_join(scratch, dir, ".lock"), DL_LOCK_EXCLUSIVE, events,
                        "another update", err));
    dl_buf text = {.arena = scratch};
    dl_buf_puts(&text, heading);
    write_table(&text, &dl_catalog_tables[TABLE_RELEASES], releases->items, releases->len);
    write_table(&text, &dl_catalog_tables[TABLE_FILES], files->items, files->len);
    if (dl_is_file(path)) {
        char *earlier = NULL;
        DL_TRY(dl_read_text(scratch, path, MAX_CATALOG_FILE, &earlier, err));
        dl_buf_puts(&text, earlier + (dl_starts(earlier, heading) ? strlen(heading) : 0));
    }
    /* Check that the file can be read back, or it would make every later command fail. */
    if (text.len > MAX_CATALOG_FILE) {
        return dl_fail(err, DL_EUSAGE, "%s would grow past %s", path,
                       dl_format_size(scratch, MAX_CATALOG_FILE));
    }
    DL_TRY(dl_tsv_read(scratch, dl_buf_str(&text), "the update", drop_row, NULL, err));
    return dl_write_text(path, dl_buf_str(&text), err);
}
