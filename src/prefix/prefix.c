/* Opening a prefix, and its record. */
#include "dlenv/prefix/journal.h"
#include "dlenv/prefix/record.h"

#define RECORD_FORMAT 2
#define LARGEST_RECORD (16 * DL_MIB)
#define LOCK_LOST "install the bundle again with --prefix %s"
#define DAMAGED "remove the folder %s and install again"

dl_status dl_record_read(dl_arena *arena, const char *dir, dl_record *record, dl_error *err)
{
    const char *path = dl_path_join(arena, dir, DL_RECORD_FILE);
    cJSON *json = NULL;
    if (dl_read_json(arena, path, LARGEST_RECORD, &json, err) != DL_OK) {
        return dl_hint(err, DAMAGED, dir);
    }
    DL_TRY(dl_json_check_format(json, RECORD_FORMAT, path, err));
    *record = (dl_record){
        .dir = dl_json_str(json, "dir"),
        .bundles = dl_json_strs(arena, json, "bundles"),
        .components = dl_json_str(json, "components"),
        .cuda_home = dl_json_str(json, "cuda_home"),
        .replaced = dl_json_str(json, "replaced"),
        .toolkit = dl_json_str(json, "toolkit"),
        .models_dir = dl_json_str(json, "models_dir"),
        .base_python = dl_json_str(json, "base_python"),
        .unpacked = dl_json_strs(arena, json, "unpacked"),
        .wheels = dl_json_strs(arena, json, "wheels"),
        .link = dl_json_bool(json, "link"),
        .copy = dl_json_bool(json, "copy"),
    };
    dl_json_u64(json, "format", &record->format);
    if (record->replaced && dl_file_name_fault(record->replaced)) {
        dl_error_set(err, DL_EUSAGE, "%s: \"replaced\" is not the name of a folder", path);
        return dl_hint(err, DAMAGED, dir);
    }
    return DL_OK;
}

const char *dl_record_text(dl_arena *arena, const dl_record *record)
{
    cJSON *json = dl_json_new(arena);
    dl_json_add_u64(json, "format", RECORD_FORMAT);
    dl_json_add_str(json, "dir", record->dir);
    dl_json_add_strs(json, "bundles", &record->bundles);
    dl_json_add_str(json, "components", record->components);
    dl_json_add_str(json, "cuda_home", record->cuda_home);
    dl_json_add_str(json, "replaced", record->replaced);
    dl_json_add_str(json, "toolkit", record->toolkit);
    dl_json_add_str(json, "models_dir", record->models_dir);
    dl_json_add_str(json, "base_python", record->base_python);
    dl_json_add_strs(json, "unpacked", &record->unpacked);
    dl_json_add_strs(json, "wheels", &record->wheels);
    dl_json_add_bool(json, "link", record->link);
    dl_json_add_bool(json, "copy", record->copy);
    return dl_json_print(arena, json);
}

const char *dl_prefix_path(dl_arena *arena, const char *dir)
{
    const char *path = dl_path_absolute(arena, dir);
    const char *real = NULL;
    if (dl_stat_link(path).kind == DL_SYMLINK) {
        real = dl_path_real(arena, path);
    }
    return dl_or(real, path);
}

bool dl_prefix_has_moved(const dl_prefix *prefix)
{
    if (!prefix->record.dir || dl_eq(prefix->record.dir, prefix->dir)) {
        return false;
    }
    dl_stat here = dl_stat_path(prefix->dir), there = dl_stat_path(prefix->record.dir);
    return there.kind != DL_DIRECTORY || here.device != there.device || here.inode != there.inode;
}

bool dl_is_prefix(const char *dir)
{
    DL_SCRATCH(scratch);
    return dl_is_file(dl_path_join(scratch, dir, DL_RECORD_FILE)) || dl_journal_pending(dir);
}

const char *dl_carried_dlenv(dl_arena *arena, const char *dir)
{
    return dl_format(arena, "%s/" DL_PREFIX_TOOLS "/dlenv%s", dir,
                     dl_host_os() == DL_WINDOWS ? ".exe" : "");
}

const char *dl_carried_python(dl_arena *arena, const char *dir)
{
    return dl_path_join(arena, dir,
                        dl_host_os() == DL_WINDOWS ? "python/python.exe" : "python/bin/python");
}

const char *dl_conda_python(dl_arena *arena, const char *dir)
{
    return dl_format(arena, "%s/" DL_CONDA_FOLDER "/%s", dir,
                     dl_host_os() == DL_WINDOWS ? "python.exe" : "bin/python");
}

const char *dl_venv_python(dl_arena *arena, const char *dir)
{
    return dl_path_join(arena, dir,
                        dl_host_os() == DL_WINDOWS ? "venv/Scripts/python.exe" : "venv/bin/python");
}

const char *dl_toolkit_lib(const char *toolkit)
{
    DL_SCRATCH(scratch);
    bool only_lib = !dl_is_dir(dl_path_join(scratch, toolkit, "lib64")) &&
                    dl_is_dir(dl_path_join(scratch, toolkit, "lib"));
    return only_lib ? "lib" : "lib64";
}

const char *dl_prefix_locate(dl_arena *arena, const dl_prefix *prefix, const char *path)
{
    if (prefix->record.cuda_home && dl_starts(path, "cuda/")) {
        return dl_path_join(arena, prefix->record.cuda_home, path + strlen("cuda/"));
    }
    bool is_in_set = dl_path_below(DL_MODELS_FOLDER, path) || dl_path_below(DL_DATA_FOLDER, path);
    if (prefix->record.models_dir && is_in_set) {
        return dl_path_join(arena, prefix->record.models_dir, path);
    }
    return dl_path_join(arena, prefix->dir, path);
}

dl_status dl_prefix_files(dl_arena *arena, const dl_prefix *prefix, dl_entries *files,
                          dl_error *err)
{
    const char *path = dl_path_join(arena, prefix->dir, DL_LISTING_FILE);
    if (dl_listing_read(arena, path, files, err) != DL_OK) {
        if (*err->hint) {
            return dl_failure(err->status);
        }
        return dl_hint(err, DAMAGED, prefix->dir);
    }
    return DL_OK;
}

dl_status dl_prefix_whole_lock(dl_arena *arena, const dl_prefix *prefix, dl_lock *lock,
                               dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_entries files;
    DL_TRY(dl_prefix_files(scratch, prefix, &files, err));
    const dl_entry *entry = dl_entries_find(&files, DL_PREFIX_LOCK_FILE);
    const char *path = dl_path_join(arena, prefix->dir, DL_PREFIX_LOCK_FILE);
    dl_entry_state state = DL_CHANGED;
    if (entry) {
        DL_TRY(dl_entry_check(path, entry, true, &state, err));
    }
    if (state != DL_INTACT) {
        dl_error_set(err, DL_EINTEGRITY, "%s has changed since the install", path);
        return dl_hint(err, LOCK_LOST, prefix->dir);
    }
    return dl_lock_read(arena, path, lock, err);
}

static dl_status recover_if_pending(const dl_context *context, const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (!dl_journal_pending(dir)) {
        return DL_OK;
    }
    return dl_prefix_claim(scratch, context, dir, err);
}

static void drop_uninstalled(dl_prefix *prefix)
{
    dl_artifacts *artifacts = &prefix->lock.artifacts;
    size_t kept = 0;
    DL_EACH (artifact, artifacts) {
        bool is_placed =
            (dl_is_package(artifact) || dl_is_conda(artifact)) && !artifact->carry_only;
        is_placed |= dl_is_compat(artifact) || dl_is_runtime(artifact);
        if (is_placed || dl_is_set_file(artifact) ||
            dl_strs_has(&prefix->record.unpacked, artifact->sha256)) {
            artifacts->items[kept++] = *artifact;
        }
    }
    artifacts->len = kept;
}

static void find_parts(dl_arena *arena, dl_prefix *prefix)
{
    const char *own = dl_path_join(arena, prefix->dir, "cuda");
    const char *venv = dl_venv_python(arena, prefix->dir);
    const char *carried = dl_carried_python(arena, prefix->dir);
    const char *dlenv = dl_carried_dlenv(arena, prefix->dir);
    /* Check the lock too, so that a self-test notices a deleted cuda/ folder. */
    bool has_own = dl_is_dir(own) || dl_lock_cudnn(&prefix->lock);
    prefix->cuda = prefix->record.cuda_home;
    if (!prefix->cuda && has_own) {
        prefix->cuda = own;
    }
    prefix->toolkit = dl_or(prefix->record.toolkit, prefix->cuda);
    prefix->dlenv = dl_is_file(dlenv) ? dlenv : NULL;
    prefix->has_venv = dl_is_file(venv);
    if (prefix->has_venv) {
        prefix->python = venv;
    } else if (dl_lock_conda(&prefix->lock, "python")) {
        prefix->python = dl_conda_python(arena, prefix->dir);
    } else if (dl_is_file(carried)) {
        prefix->python = carried;
    }
}

dl_status dl_prefix_open(dl_arena *arena, const dl_context *context, const char *dir,
                         dl_prefix *prefix, dl_error *err)
{
    *prefix = (dl_prefix){.dir = dl_prefix_path(arena, dir)};
    DL_TRY(recover_if_pending(context, prefix->dir, err));
    if (!dl_is_prefix(prefix->dir)) {
        dl_error_set(err, DL_EUSAGE, "dlenv has installed nothing in %s", prefix->dir);
        return dl_hint(err, "`dlenv installed` lists the prefixes; `dlenv install` makes one");
    }
    DL_TRY(dl_record_read(arena, prefix->dir, &prefix->record, err));
    const char *lock = dl_path_join(arena, prefix->dir, DL_PREFIX_LOCK_FILE);
    if (dl_lock_read(arena, lock, &prefix->lock, err) != DL_OK) {
        err->status = DL_EINTEGRITY;
        return dl_hint(err, LOCK_LOST, prefix->dir);
    }
    drop_uninstalled(prefix);
    find_parts(arena, prefix);
    return DL_OK;
}

dl_status dl_prefix_require_in_place(const dl_prefix *prefix, dl_error *err)
{
    DL_SCRATCH(scratch);
    bool is_bound =
        prefix->python || prefix->record.base_python || dl_lock_conda(&prefix->lock, NULL);
    if (is_bound && dl_prefix_has_moved(prefix)) {
        dl_error_set(err, DL_EUSAGE, "the programs in %s would run in %s, and change what is there",
                     prefix->dir, prefix->record.dir);
        return dl_hint(err, "run `dlenv repair --prefix %s` first",
                       dl_quote_sh(scratch, prefix->dir));
    }
    return DL_OK;
}
