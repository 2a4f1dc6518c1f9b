/* Opening the database, and emptying it. */
#include "handle.h"

#define SCHEMA "src/db/assets/schema.sql"
#define BUSY_MS 60000

static void disconnect(void *resource)
{
    dl_db *db = resource;
    sqlite3_stmt *statement = NULL;
    while (db->sqlite && (statement = sqlite3_next_stmt(db->sqlite, NULL))) {
        sqlite3_finalize(statement);
    }
    sqlite3_close(db->sqlite);
    db->sqlite = NULL;
    db->statements = (dl_map){0};
}

dl_status dl_db_reset(dl_db *db, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_query *tables = NULL;
    dl_buf script = {.arena = scratch};
    DL_TRY(dl_db_query(scratch, db, &tables, err,
                       "SELECT printf('DROP %s IF EXISTS \"%w\";', type, name) FROM sqlite_master "
                       "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'",
                       ""));
    while (dl_query_next(tables)) {
        dl_buf_puts(&script, dl_query_str(tables, 0));
    }
    dl_buf_puts(&script, "PRAGMA user_version = 0;");
    dl_buf_puts(&script, dl_embedded_text(SCHEMA));
    if (sqlite3_exec(db->sqlite, script.data, NULL, NULL, NULL) != SQLITE_OK) {
        return dl_db_failure(db, err);
    }
    return DL_OK;
}

/* Checks every page for damage. It takes a few milliseconds, and no later query need handle any. */
static dl_status check_pages(dl_db *db, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_query *query = NULL;
    DL_TRY(dl_db_query(scratch, db, &query, err, "PRAGMA quick_check(1)", ""));
    db->damaged = !dl_query_next(query) || !dl_eq(dl_query_str(query, 0), "ok");
    if (!db->damaged) {
        return DL_OK;
    }
    return dl_fail(err, DL_EFAIL, "the database %s is damaged", db->path);
}

static dl_status connect_to(dl_db *db, const char *path, dl_error *err)
{
    disconnect(db);
    db->path = path;
    if (sqlite3_open(path, &db->sqlite) != SQLITE_OK) {
        return dl_db_failure(db, err);
    }
    if (sqlite3_db_readonly(db->sqlite, "main") == 1) {
        return dl_fail(err, DL_EFAIL, "the database %s is read-only", path);
    }
    sqlite3_busy_timeout(db->sqlite, BUSY_MS);
    /* Keep the default rollback journal: unlike WAL, it works on a network drive. Turn syncing off:
     * it can take seconds on a busy disk, and a database damaged by a power cut is rebuilt. */
    DL_TRY(dl_db_run(db, err, "PRAGMA synchronous = OFF", ""));
    return check_pages(db, err);
}

static dl_status open_in_home(dl_db *db, const dl_context *context, dl_error *err)
{
    const char *path = dl_path_join(db->arena, context->home, "dlenv.db");
    DL_TRY(dl_make_dirs(context->home, err));
    /* Hold a lock, so that two processes do not both replace a damaged database. */
    DL_SCRATCH(opening);
    DL_TRY(dl_hold_lock(opening, dl_format(opening, "%s.lock", path), DL_LOCK_EXCLUSIVE,
                        &(dl_events){0}, "the database", err));
    dl_status status = connect_to(db, path, err);
    if (status == DL_OK || !db->damaged) {
        return status;
    }
    disconnect(db);
    const char *aside = dl_format(db->arena, "%s.damaged", path);
    dl_warn(&context->events, "the database was damaged: it is now %s, and a new one is built",
            aside);
    DL_TRY(dl_rename(path, aside, err));
    return connect_to(db, path, err);
}

static dl_db *new_handle(dl_arena *arena)
{
    dl_db *db = DL_NEW(arena, dl_db);
    db->arena = arena;
    dl_defer(arena, disconnect, db);
    return db;
}

dl_status dl_db_move_to_memory(dl_db *db, dl_error *err)
{
    return connect_to(db, ":memory:", err);
}

dl_status dl_db_open_memory(dl_arena *arena, dl_db **db, dl_error *err)
{
    *db = new_handle(arena);
    return dl_db_move_to_memory(*db, err);
}

dl_status dl_db_open(dl_arena *arena, const dl_context *context, dl_db **db, dl_error *err)
{
    *db = new_handle(arena);
    dl_status status = open_in_home(*db, context, err);
    if (status != DL_EFAIL) {
        return status;
    }
    dl_detail(&context->events, "%s; keeping the database in memory", err->message);
    return dl_db_move_to_memory(*db, err);
}
