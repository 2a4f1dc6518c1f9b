/* The list of installs: HOME/installed/NAME.json points to each prefix, and HOME/current to the one
 * in use. */
#include "dlenv/prefix.h"

#define LIST "installed"
#define CURRENT "current"
#define SUFFIX ".json"

/* Returns the "prefix" field of a pointer file, or NULL. */
static const char *read_pointer(dl_arena *arena, const dl_context *context, const char *path)
{
    cJSON *json = NULL;
    dl_error err;
    if (dl_read_json(arena, path, DL_MIB, &json, &err) != DL_OK ||
        dl_json_check_format(json, 1, path, &err) != DL_OK) {
        dl_warn(&context->events, "%s", err.message);
        return NULL;
    }
    return dl_json_str(json, "prefix");
}

static dl_status write_pointer(const char *path, const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *json = dl_json_new(scratch);
    dl_json_add_u64(json, "format", 1);
    dl_json_add_str(json, "prefix", dir);
    return dl_write_text(path, dl_json_print(scratch, json), err);
}

static const char *pointer_path(dl_arena *arena, const dl_context *context, const char *name)
{
    return dl_format(arena, "%s/" LIST "/%s" SUFFIX, context->home, name);
}

static const char *current_dir(dl_arena *arena, const dl_context *context)
{
    const char *path = dl_path_join(arena, context->home, CURRENT);
    const char *dir = NULL;
    dl_error ignored;
    if (dl_stat_link(path).kind == DL_REGULAR) {
        return read_pointer(arena, context, path);
    }
    if (dl_read_symlink(arena, path, &dir, &ignored) != DL_OK) {
        return NULL;
    }
    return dir;
}

static bool same_folder(const char *a, const char *b)
{
    DL_SCRATCH(scratch);
    const char *real = a ? dl_path_real(scratch, a) : NULL;
    return dl_eq(a, b) || (real && dl_eq(real, dl_path_real(scratch, b)));
}

dl_status dl_installs_list(dl_arena *arena, const dl_context *context, dl_installs *installs,
                           dl_error *err)
{
    const char *folder = dl_path_join(arena, context->home, LIST);
    const char *current = current_dir(arena, context);
    dl_strs files = {0};
    *installs = (dl_installs){0};
    if (dl_is_dir(folder)) {
        DL_TRY(dl_list_dir(arena, folder, &files, err));
    }
    DL_EACH (file, &files) {
        const char *path = dl_path_join(arena, folder, *file);
        const char *dir = NULL;
        if (dl_ends(path, SUFFIX)) {
            dir = read_pointer(arena, context, path);
        }
        if (dir) {
            const char *name = dl_strndup(arena, *file, strlen(*file) - strlen(SUFFIX));
            DL_PUSH(arena, installs, (dl_installed){name, dir, same_folder(current, dir)});
        }
    }
    return DL_OK;
}

static dl_status find_current(dl_arena *arena, const dl_context *context, const char **dir,
                              dl_error *err)
{
    *dir = current_dir(arena, context);
    if (!*dir) {
        dl_error_set(err, DL_EUSAGE, "no prefix is current");
        return dl_hint(err, "give --prefix DIR, or choose one of `dlenv installed` with "
                            "`dlenv use NAME`");
    }
    return DL_OK;
}

const char *dl_active_prefix(dl_arena *arena, const dl_context *context)
{
    const char *dir = dl_getenv(arena, DL_ACTIVE_VARIABLE);
    if (dir && dl_is_prefix(dir)) {
        return dl_prefix_path(arena, dir);
    }
    if (dir) {
        dl_warn(&context->events, "the prefix that this shell activated, %s, has gone", dir);
    }
    const char *program = dl_program_path(arena);
    const char *tools = dl_path_parent(arena, dl_or(program, "/"));
    dir = dl_path_parent(arena, tools);
    if (dl_eq_nocase(dl_path_name(tools), DL_PREFIX_TOOLS) && dl_is_prefix(dir)) {
        return dir;
    }
    return NULL;
}

dl_status dl_installs_find(dl_arena *arena, const dl_context *context, const char *name,
                           const char **dir, dl_error *err)
{
    if (!name) {
        return find_current(arena, context, dir, err);
    }
    /* As in other programs, a prefix at that path takes precedence over an install of that name. */
    *dir = dl_prefix_path(arena, name);
    if (dl_is_prefix(*dir)) {
        return DL_OK;
    }
    dl_installs installs = {0};
    dl_strs names = {0};
    DL_TRY(dl_installs_list(arena, context, &installs, err));
    DL_EACH (install, &installs) {
        if (dl_eq(install->name, name) || dl_eq(install->dir, *dir)) {
            *dir = install->dir;
            return DL_OK;
        }
        DL_PUSH(arena, &names, install->name);
    }
    if (dl_is_dir(*dir)) {
        return DL_OK;
    }
    dl_strs near = dl_nearest(arena, name, &names, 3);
    dl_error_set(err, DL_EUSAGE, "\"%s\" is neither the name of an install nor a folder", name);
    if (near.len) {
        return dl_hint(err, "did you mean %s?", dl_join(arena, &near, " or "));
    }
    return dl_hint(err, "`dlenv installed` lists the prefixes");
}

static dl_status enter(dl_arena *arena, const dl_context *context, const char *dir,
                       const char **name, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *folder = dl_path_join(scratch, context->home, LIST);
    DL_TRY(dl_make_dirs(folder, err));
    DL_TRY(dl_hold_lock(scratch, dl_path_join(scratch, folder, "busy"), DL_LOCK_EXCLUSIVE,
                        &context->events, "the list of installs", err));
    dl_installs installs = {0};
    DL_TRY(dl_installs_list(arena, context, &installs, err));
    DL_EACH (install, &installs) {
        if (same_folder(install->dir, dir)) {
            *name = install->name;
            return DL_OK;
        }
    }
    const char *stem = dl_file_name_fault(dl_path_name(dir)) ? "prefix" : dl_path_name(dir);
    *name = dl_strdup(arena, stem);
    for (unsigned n = 2; dl_exists(pointer_path(scratch, context, *name)); n++) {
        *name = dl_format(arena, "%s-%u", stem, n);
    }
    return write_pointer(pointer_path(scratch, context, *name), dir, err);
}

dl_status dl_installs_add(dl_arena *arena, const dl_context *context, const char *dir,
                          const char **name, dl_error *err)
{
    DL_TRY(enter(arena, context, dir, name, err));
    const char *current = current_dir(arena, context);
    if (current && dl_is_prefix(current)) {
        return DL_OK;
    }
    return dl_installs_use(context, dir, err);
}

dl_status dl_installs_remove(const dl_context *context, const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_installs installs = {0};
    DL_TRY(dl_installs_list(scratch, context, &installs, err));
    if (same_folder(current_dir(scratch, context), dir)) {
        DL_TRY(dl_remove(dl_path_join(scratch, context->home, CURRENT), err));
    }
    DL_EACH (install, &installs) {
        if (same_folder(install->dir, dir)) {
            DL_TRY(dl_remove(pointer_path(scratch, context, install->name), err));
        }
    }
    return DL_OK;
}

dl_status dl_installs_use(const dl_context *context, const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = dl_path_join(scratch, context->home, CURRENT);
    const char *staged = dl_temp_name(scratch, path);
    DL_TRY(dl_make_dirs(context->home, err));
    /* Write a pointer file instead of a link where links fail, and on Windows, which cannot rename
     * one junction over another. */
    if (dl_host_os() == DL_WINDOWS || dl_make_symlink(dir, staged, err) != DL_OK) {
        DL_TRY(write_pointer(staged, dir, err));
    }
    if (dl_rename(staged, path, err) != DL_OK) {
        dl_error ignored;
        dl_remove(staged, &ignored);
        return dl_failure(err->status);
    }
    return dl_sync_dir(context->home, err);
}
