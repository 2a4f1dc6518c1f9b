/* A folder, which several machines may mount. */
#include <time.h>

#include "backend.h"

#define STAGING "incoming"
/* A staged file that has not grown for this long belongs to a push that was killed. */
#define ABANDONED_S (24 * 3600)

static const char *path_of(dl_arena *arena, const dl_remote *remote, const char *key)
{
    return dl_path_join(arena, remote->place, key);
}

static dl_status folder_stat(dl_remote *remote, const char *key, bool *found, uint64_t *size,
                             dl_error *err)
{
    (void)err;
    DL_SCRATCH(scratch);
    dl_stat stat = dl_stat_path(path_of(scratch, remote, key));
    *found = stat.kind == DL_REGULAR;
    *size = stat.size;
    return DL_OK;
}

static dl_status folder_read(dl_arena *arena, dl_remote *remote, const char *key,
                             dl_remote_text *seen, dl_error *err)
{
    const char *path = path_of(arena, remote, key);
    char *bytes = NULL;
    if (dl_exists(path)) {
        DL_TRY(dl_read_file(arena, path, DL_REMOTE_LARGEST_TEXT, &bytes, NULL, err));
    }
    *seen = (dl_remote_text){.text = bytes};
    return DL_OK;
}

static void remove_leftover(void *path)
{
    dl_error ignored;
    dl_remove(path, &ignored);
}

/* Picks an unused name in the staging folder, after removing abandoned files. A file still under
 * that name is removed when the arena is freed. */
static dl_status stage(dl_arena *arena, const dl_remote *remote, const char **staged, dl_error *err)
{
    const char *dir = path_of(arena, remote, STAGING);
    dl_strs names = {0};
    DL_TRY(dl_make_dirs(dir, err));
    DL_TRY(dl_list_dir(arena, dir, &names, err));
    DL_EACH (name, &names) {
        char *path = dl_path_join(arena, dir, *name);
        dl_stat stat = dl_stat_link(path);
        if (dl_starts(*name, "push.tmp-") && stat.kind == DL_REGULAR &&
            stat.mtime_ns / 1000000000 + ABANDONED_S < (int64_t)time(NULL)) {
            remove_leftover(path);
        }
    }
    char *path = dl_temp_name(arena, dl_path_join(arena, dir, "push"));
    dl_defer(arena, remove_leftover, path);
    *staged = path;
    return DL_OK;
}

static dl_status place(const dl_remote *remote, const char *staged, const char *key, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = path_of(scratch, remote, key), *dir = dl_path_parent(scratch, path);
    DL_TRY(dl_make_dirs(dir, err));
    DL_TRY(dl_rename(staged, path, err));
    return dl_sync_dir(dir, err);
}

static dl_status folder_write(dl_remote *remote, const char *key, const char *text,
                              dl_remote_condition *condition, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *staged = NULL;
    DL_TRY(stage(scratch, remote, &staged, err));
    DL_TRY(dl_write_text(staged, text, err));
    if (condition) {
        dl_remote_text now;
        DL_TRY(dl_hold_folder(scratch, path_of(scratch, remote, STAGING),
                              &dl_pool_context(remote->pool)->events, err));
        DL_TRY(folder_read(scratch, remote, key, &now, err));
        const char *before = condition->seen.text;
        condition->failed = before ? !dl_eq(before, now.text) : now.text != NULL;
        if (condition->failed) {
            return DL_OK;
        }
    }
    return place(remote, staged, key, err);
}

static dl_status folder_upload(dl_remote *remote, const char *key, const char *path,
                               const char *sha256, const dl_meter *meter, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *staged = NULL;
    char copied[DL_SHA256_HEX];
    DL_TRY(stage(scratch, remote, &staged, err));
    DL_TRY(dl_require_space(remote->place, dl_stat_path(path).size, "the push", err));
    DL_TRY(dl_copy_file(path, staged, meter, copied, err));
    DL_TRY(remote_check_digest(path, copied, sha256, err));
    return place(remote, staged, key, err);
}

static dl_status folder_remove(dl_remote *remote, const char *key, dl_error *err)
{
    DL_SCRATCH(scratch);
    return dl_remove(path_of(scratch, remote, key), err);
}

static dl_status folder_list(dl_arena *arena, dl_remote *remote, dl_remote_names *names,
                             dl_error *err)
{
    const char *dir = path_of(arena, remote, DL_REMOTE_NAMES);
    dl_strs files = {0};
    if (dl_is_dir(dir)) {
        DL_TRY(dl_list_dir(arena, dir, &files, err));
    }
    DL_EACH (file, &files) {
        dl_stat stat = dl_stat_path(dl_path_join(arena, dir, *file));
        DL_PUSH(arena, names,
                {*file, dl_format(arena, "%" PRId64 "-%" PRIu64, stat.mtime_ns, stat.inode)});
    }
    return DL_OK;
}

static const char *folder_url(dl_arena *arena, const dl_remote *remote, const char *key)
{
    return dl_url_from_path(arena, path_of(arena, remote, key));
}

dl_status remote_open_folder(dl_arena *arena, const char *path, dl_remote *remote, dl_error *err)
{
    static const remote_backend backend = {folder_stat,   folder_read, folder_write, folder_upload,
                                           folder_remove, folder_list, folder_url};
    if (dl_exists(path) && !dl_is_dir(path)) {
        dl_error_set(err, DL_EUSAGE, "the remote %s is a file", path);
        return dl_hint(err, "give a folder");
    }
    remote->backend = &backend;
    remote->place = remote->label = dl_path_absolute(arena, path);
    return DL_OK;
}
