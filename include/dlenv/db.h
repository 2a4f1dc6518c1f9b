/* The SQLite database in dlenv's home. It holds only what can be rebuilt from plain files. */
#ifndef DLENV_DB_H
#define DLENV_DB_H

#include "dlenv/platform.h"

typedef struct dl_db dl_db;
typedef struct dl_query dl_query;

/* Opens HOME/dlenv.db, whose tables may be missing or from another version of dlenv: see
 * dl_db_reset. A damaged file is set aside and recreated; if the home cannot be written, the
 * database lives in memory. One thread uses it at a time. The arena closes it. */
dl_status dl_db_open(dl_arena *arena, const dl_context *context, dl_db **db, dl_error *err);
/* Opens an in-memory database, for commands that must change nothing on disk. */
dl_status dl_db_open_memory(dl_arena *arena, dl_db **db, dl_error *err);
/* Replaces the database's contents with the empty tables of src/db/assets/schema.sql. */
dl_status dl_db_reset(dl_db *db, dl_error *err);

/* `types` has a letter for each `?` in the SQL: `s` takes a string (NULL for null), `u` a uint64_t.
 * Each distinct statement is prepared once and kept. */
dl_status dl_db_run(dl_db *db, dl_error *err, const char *sql, const char *types, ...);
/* Reads the whole result into the arena. */
dl_status dl_db_query(dl_arena *arena, dl_db *db, dl_query **query, dl_error *err, const char *sql,
                      const char *types, ...);
/* Moves to the next row, starting before the first. */
bool dl_query_next(dl_query *query);
/* For an SQL null, these return NULL and 0. */
const char *dl_query_str(const dl_query *query, int column);
uint64_t dl_query_u64(const dl_query *query, int column);

/* Runs `body` in a write transaction, and commits only if it succeeds. If the disk is full, `body`
 * is run once more, on an empty in-memory database. */
typedef dl_status dl_db_body(dl_db *db, void *user, dl_error *err);
dl_status dl_db_transact(dl_db *db, dl_db_body *body, void *user, dl_error *err);

#endif
