/* What the server has: the store's files, and the published stacks. Both are read into memory, and
 * again when they change. Any thread may call these, and they return copies. */
#ifndef DLENV_SRC_SERVE_INVENTORY_H
#define DLENV_SRC_SERVE_INVENTORY_H

#include "listing.h"

typedef struct {
    listed_file file;
    const char *project;          /* set for a wheel */
    const dl_conda_record *conda; /* set for a stack's conda package */
    const char *blob;             /* the file's path; only in the store's table */
    bool is_withheld;             /* a stored file of a repository that may be gated or private */
} table_row;
typedef DL_VEC(table_row *) table_rows;

typedef struct {
    const char *name, *version;
    const char *digest, *text; /* NULL if the lock cannot be read */
    dl_lock lock;
    dl_file_sets sets;
} stack;

typedef struct {
    dl_arena *arena;
    table_rows rows;
    dl_map by_digest, by_address, by_project;
    uint64_t bytes; /* of distinct files */
    DL_VEC(stack) stacks;
} table;

typedef struct {
    const dl_context *context;
    dl_store *store;        /* never used to find a blob, so it never holds one */
    dl_remote *lock_remote; /* has the locks and their names */
    dl_mutex *mutex;        /* guards the next seven */
    table *stored, *published;
    dl_cond *turned;
    bool wanted, failing;  /* a request waits for a listing; the last listing failed */
    uint64_t begun, ended; /* listings of the stacks so far */

    dl_mutex *scanning; /* lets one thread change `stored`, and guards the next two */
    int64_t stamp;
    uint64_t next_scan_at;
    dl_mutex *listing; /* lets one thread change `published` */
} inventory;

dl_status inventory_open(dl_arena *arena, const dl_context *context, dl_remote *lock_remote,
                         inventory **opened, dl_error *err);
/* Reads the store again if it has changed. Without `now`, slow scans are spaced out to take at most
 * a tenth of the time. */
dl_status inventory_scan(inventory *all, bool now, dl_error *err);
/* Reads the stacks again. */
dl_status inventory_list(inventory *all, dl_error *err);
/* Reads the stacks again once a request asks for that, or after `wait_ms`. One thread calls it in a
 * loop. */
dl_status inventory_follow(inventory *all, uint32_t wait_ms, dl_error *err);
/* Call this before reporting something as absent. It scans the store and, with `stacks`, waits
 * briefly for a new list of stacks. */
void inventory_catch_up(inventory *all, bool stacks);
void inventory_add(inventory *all, const dl_blob *blob, const dl_label *label);

/* The size of the store's files. */
uint64_t inventory_bytes(inventory *all);
/* Returns the blob's path, or NULL. The file may have been removed since the last scan. */
const char *inventory_blob(dl_arena *arena, inventory *all, const char *sha256);
bool inventory_by_digest(dl_arena *arena, inventory *all, const char *sha256, listed_file *file);
bool inventory_by_address(dl_arena *arena, inventory *all, bool published, const char *address,
                          listed_file *file);
/* Whether the file must not be served: it is restricted, and no published stack has it. */
bool inventory_withholds(inventory *all, const char *sha256);
/* A project's wheels, those of stacks first. */
listed_files inventory_wheels(dl_arena *arena, inventory *all, const char *project);
/* The text of a stack's lock, or NULL. */
const char *inventory_stack(dl_arena *arena, inventory *all, const char *name);

/* Calls `visit` for each row of both tables, with the inventory locked. */
void inventory_each(inventory *all, void (*visit)(void *user, const table_row *row), void *user);

#endif
