/* Locks a folder of the user's. Releasing the lock removes the lock file, and any empty folders
 * created for it. */
#include "dlenv/platform.h"
#include "dlenv/platform/staging.h"

/* Opening can fail briefly while the previous holder removes the lock file or the folder. */
#define MOST_FAILURES 20
#define PAUSE_MS 10

typedef struct {
    const char *dir, *path;
    const char *existing; /* the nearest folder that existed before locking */
    const char *kept_by;  /* while this file exists, the lock file is kept; may be NULL */
    dl_file *file;
} busy_folder;

static void release(void *resource)
{
    DL_SCRATCH(scratch);
    const busy_folder *folder = resource;
    dl_error ignored;
    if (folder->kept_by && dl_exists(folder->kept_by)) {
        return;
    }
    dl_remove(folder->path, &ignored);
    dl_file_close(folder->file, &ignored);
    for (const char *dir = folder->dir; !dl_eq(dir, folder->existing);
         dir = dl_path_parent(scratch, dir)) {
        if (dl_remove(dir, &ignored) != DL_OK) {
            break;
        }
    }
}

/* One attempt to lock. Each holder deletes the lock file on release, so the lock is valid only if
 * the path still names the same inode afterwards. */
static dl_status lock_once(dl_arena *arena, busy_folder *folder, const dl_events *events,
                           bool *held, dl_error *err)
{
    DL_TRY(dl_make_dirs(folder->dir, err));
    dl_stat named = dl_stat_link(folder->path);
    if (named.kind != DL_ABSENT && named.kind != DL_REGULAR) {
        dl_error_set(err, DL_EUSAGE, "cannot write into %s: %s is not a plain file", folder->dir,
                     dl_path_name(folder->path));
        return dl_hint(err, "remove it, or name a new or empty folder");
    }
    DL_TRY(dl_file_open(arena, folder->path, DL_OPEN_UPDATE, &folder->file, err));
    bool is_same = named.kind == DL_REGULAR && dl_stat_link(folder->path).inode == named.inode;
    if (is_same) {
        DL_TRY(dl_file_lock(folder->file, DL_LOCK_EXCLUSIVE, false, held, err));
    }
    if (is_same && !*held) {
        dl_step(events, "Waiting for another dlenv that is writing %s", folder->dir);
        DL_TRY(dl_file_lock(folder->file, DL_LOCK_EXCLUSIVE, true, held, err));
    }
    dl_stat now = dl_stat_link(folder->path);
    *held = is_same && now.kind == DL_REGULAR && now.inode == named.inode;
    if (*held) {
        return DL_OK;
    }
    return dl_file_close(folder->file, err);
}

dl_status dl_hold_lock_file(dl_arena *arena, const char *dir, const char *name, const char *kept_by,
                            const dl_events *events, dl_error *err)
{
    busy_folder *folder = DL_NEW(arena, busy_folder);
    dir = dl_path_absolute(arena, dir);
    folder->path = dl_path_join(arena, dir, name);
    folder->dir = dl_path_parent(arena, folder->path);
    folder->kept_by = kept_by;
    folder->existing = dl_existing_parent(arena, dir);
    bool held = false;
    for (int failures = 0; !held;) {
        if (lock_once(arena, folder, events, &held, err) == DL_OK) {
            continue;
        }
        if (dl_interrupted() || ++failures == MOST_FAILURES) {
            return dl_failure(err->status);
        }
        held = false;
        dl_sleep_ms(PAUSE_MS);
    }
    dl_defer(arena, release, folder);
    return DL_OK;
}

dl_status dl_hold_folder(dl_arena *arena, const char *dir, const dl_events *events, dl_error *err)
{
    if (dl_is_dir(dir) && dl_denies_writing(dir)) {
        return DL_OK;
    }
    return dl_hold_lock_file(arena, dir, DL_BUSY_FILE, NULL, events, err);
}
