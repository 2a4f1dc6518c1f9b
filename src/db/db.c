/* Statements and transactions. */
#include "handle.h"

struct dl_query {
    dl_strs cells;
    size_t columns, next_row;
};

dl_status dl_db_failure(dl_db *db, dl_error *err)
{
    dl_error_set(err, DL_EFAIL, "the database %s: %s", db->path, sqlite3_errmsg(db->sqlite));
    int code = sqlite3_errcode(db->sqlite);
    db->damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    db->full = code == SQLITE_FULL;
    if (db->damaged) {
        dl_error_hint(err, "delete that file: dlenv rebuilds it, and nothing is lost");
    }
    return DL_EFAIL;
}

static dl_status prepare(dl_db *db, const char *sql, const char *types, va_list args,
                         sqlite3_stmt **statement, dl_error *err)
{
    *statement = dl_map_get(&db->statements, sql);
    if (!*statement) {
        if (sqlite3_prepare_v2(db->sqlite, sql, -1, statement, NULL) != SQLITE_OK) {
            return dl_db_failure(db, err);
        }
        dl_map_put(db->arena, &db->statements, dl_strdup(db->arena, sql), *statement);
    }
    for (int i = 0; types && types[i]; i++) {
        int result =
            types[i] == 's'
                ? sqlite3_bind_text(*statement, i + 1, va_arg(args, const char *), -1,
                                    SQLITE_STATIC)
                : sqlite3_bind_int64(*statement, i + 1, (sqlite3_int64)va_arg(args, uint64_t));
        if (result != SQLITE_OK) {
            return dl_db_failure(db, err);
        }
    }
    return DL_OK;
}

/* Runs a statement, and collects its rows in `query` unless that is NULL. */
static dl_status execute(dl_arena *arena, dl_db *db, dl_query *query, const char *sql,
                         const char *types, va_list args, dl_error *err)
{
    sqlite3_stmt *statement = NULL;
    DL_TRY(prepare(db, sql, types, args, &statement, err));
    int result = 0;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW && query) {
        query->columns = (size_t)sqlite3_column_count(statement);
        for (int i = 0; i < (int)query->columns; i++) {
            const char *cell = (const char *)sqlite3_column_text(statement, i);
            DL_PUSH(arena, &query->cells, dl_strdup(arena, cell));
        }
    }
    dl_status status =
        result == SQLITE_DONE || result == SQLITE_ROW ? DL_OK : dl_db_failure(db, err);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

dl_status dl_db_run(dl_db *db, dl_error *err, const char *sql, const char *types, ...)
{
    va_list args;
    va_start(args, types);
    dl_status status = execute(NULL, db, NULL, sql, types, args, err);
    va_end(args);
    return status;
}

dl_status dl_db_query(dl_arena *arena, dl_db *db, dl_query **query, dl_error *err, const char *sql,
                      const char *types, ...)
{
    *query = DL_NEW(arena, dl_query);
    va_list args;
    va_start(args, types);
    dl_status status = execute(arena, db, *query, sql, types, args, err);
    va_end(args);
    return status;
}

bool dl_query_next(dl_query *query)
{
    if (query->next_row * query->columns >= query->cells.len) {
        return false;
    }
    query->next_row++;
    return true;
}

const char *dl_query_str(const dl_query *query, int column)
{
    return query->cells.items[(query->next_row - 1) * query->columns + (size_t)column];
}

uint64_t dl_query_u64(const dl_query *query, int column)
{
    const char *text = dl_query_str(query, column);
    if (!text) {
        return 0;
    }
    return strtoull(text, NULL, 10);
}

static dl_status transact_once(dl_db *db, dl_db_body *body, void *user, dl_error *err)
{
    db->full = false;
    DL_TRY(dl_db_run(db, err, "BEGIN IMMEDIATE", ""));
    dl_status status = body(db, user, err);
    if (status == DL_OK) {
        status = dl_db_run(db, err, "COMMIT", "");
    }
    if (status != DL_OK) {
        sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
    }
    return status;
}

dl_status dl_db_transact(dl_db *db, dl_db_body *body, void *user, dl_error *err)
{
    dl_status status = transact_once(db, body, user, err);
    if (status == DL_OK || !db->full) {
        return status;
    }
    DL_TRY(dl_db_move_to_memory(db, err));
    return transact_once(db, body, user, err);
}
