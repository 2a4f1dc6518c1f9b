/* The private fields of a dl_db. */
#ifndef DLENV_SRC_DB_HANDLE_H
#define DLENV_SRC_DB_HANDLE_H

#include <sqlite3.h>

#include "dlenv/db.h"

struct dl_db {
    dl_arena *arena;
    const char *path;
    sqlite3 *sqlite;
    dl_map statements;  /* maps SQL text to its prepared sqlite3_stmt */
    bool damaged, full; /* the cause of the last failure */
};

/* Sets the error from SQLite's last failure, and returns its status. */
dl_status dl_db_failure(dl_db *db, dl_error *err);
/* Closes the file, and continues with an empty database in memory. */
dl_status dl_db_move_to_memory(dl_db *db, dl_error *err);

#endif
