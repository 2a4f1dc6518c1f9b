#include "carried.h"

#include "dlenv/bundle/trust.h"
#include "dlenv/store.h"

#define TRUST_OPTION                                                                               \
    {                                                                                              \
        .name = "trust", .value = "FILE", .env = "DLENV_TRUST",                                    \
        .help = "Require a signature by a key in this allowed-signers file"                        \
    }

const cli_option cli_trust_options[] = {TRUST_OPTION, {0}};

const cli_option cli_carried_options[] = {
    TRUST_OPTION,
    {.name = "base",
     .value = "DIR",
     .repeats = true,
     .help = "An earlier bundle, for the files that an update leaves out"},
    {.name = "unpack-to", .value = "DIR", .help = "Unpack volumes here, not under the home"},
    {0},
};

/* Whether `file` arrived with `carried`. For a volume, that means the files beside it and Tools/,
 * which `pack` writes. Other folders there are the user's own: the volume may lie in their home
 * folder. */
static bool came_with(dl_arena *arena, const char *file, const char *carried)
{
    const char *set = NULL;
    dl_error no_volume;
    if (!dl_is_file(carried) || dl_volumes_name(arena, carried, &set, &no_volume) != DL_OK) {
        return dl_path_is_inside(file, carried);
    }
    const char *folder = dl_path_parent(arena, dl_path_absolute(arena, carried));
    const char *its_folder = dl_path_parent(arena, dl_path_absolute(arena, file));
    bool is_beside = dl_path_is_inside(its_folder, folder) && dl_path_is_inside(folder, its_folder);
    return is_beside || dl_path_is_inside(file, dl_path_join(arena, folder, "Tools"));
}

dl_status cli_trust_file(cli *app, const char *carried, const char **trust, dl_error *err)
{
    dl_arena *arena = app->arena;
    const cJSON *setting = dl_json_get(app->context.config, "trust");
    *trust = cli_value(app, "trust");
    if (!*trust && setting) {
        const char *path = cJSON_GetStringValue(setting);
        if (!path) {
            return dl_fail(err, DL_EUSAGE,
                           "\"trust\" in config.json must be the path of an allowed-signers file");
        }
        *trust = dl_path_is_absolute(path) ? path : dl_path_join(arena, app->context.home, path);
    }
    if (*trust && came_with(arena, *trust, carried)) {
        dl_error_set(err, DL_EINTEGRITY, "%s came with the bundle, so it proves nothing", *trust);
        return dl_hint(err, "trust a file that reached this machine another way");
    }
    return DL_OK;
}

static void remove_folder(void *path)
{
    dl_error ignored;
    dl_remove_tree(path, &ignored);
}

/* Except in a dry run, the unpacked folder is kept, since pip and `repair` read from it later. */
static dl_status unpack_volumes(cli *app, const char *path, const char **dir, dl_error *err)
{
    dl_arena *arena = app->arena;
    const char *name = NULL;
    DL_TRY(dl_volumes_name(arena, path, &name, err));
    dl_store *store = dl_store_open(arena, &app->context);
    bool dry_run = cli_flag(app, "dry-run");
    bool is_new_in_home = false;
    *dir = cli_value(app, "unpack-to");
    if (!*dir) {
        *dir = dl_store_bundle_path(arena, store, name);
        if (!dry_run) {
            dl_store_hold_bundle(store, name);
            is_new_in_home = !dl_exists(*dir);
        }
    }
    if (dry_run && !dl_exists(*dir)) {
        const char *above = dl_existing_parent(arena, *dir);
        char *scratch = dl_temp_name(arena, dl_path_join(arena, above, "dry-run"));
        dl_defer(arena, remove_folder, scratch);
        *dir = dl_path_join(arena, scratch, name);
    }
    dl_step(&app->context.events, "Unpacking %s into %s", name, *dir);
    dl_volume_report report;
    DL_TRY(dl_unpack(arena, &app->context, path, *dir, &report, err));
    DL_TRY(dl_volume_report_status(&report, err));
    if (is_new_in_home) {
        dl_strs volumes;
        DL_TRY(dl_volumes_paths(arena, path, &volumes, err));
        dl_store_note_bundle(store, name, &volumes);
    }
    return DL_OK;
}

static dl_status adopt_from_base(cli *app, const dl_bundle *update, const char *dir, dl_error *err)
{
    dl_arena *arena = app->arena;
    dl_store *store = dl_store_open(arena, &app->context);
    dl_bundle base;
    DL_TRY(dl_bundle_open(arena, dir, &base, err));
    dl_map paths = {0};
    DL_EACH (sum, &base.sums) {
        dl_map_put(arena, &paths, sum->sha256, dl_path_join(arena, dir, sum->path));
    }
    DL_EACH (artifact, &update->omitted) {
        const char *path = dl_map_get(&paths, artifact->sha256);
        dl_label label = {.file = artifact->file,
                          .source = artifact->source,
                          .path = artifact->path,
                          .restricted = artifact->restricted};
        dl_blob blob;
        DL_TRY(dl_store_find(arena, store, artifact->sha256, artifact->size, &blob, err));
        if (!blob.path && path && dl_is_file(path)) {
            DL_TRY(dl_store_adopt(arena, store, path, artifact->sha256, &label, &blob, err));
        }
    }
    return DL_OK;
}

dl_status cli_open_carried(cli *app, const char *path, dl_bundle *bundle, dl_error *err)
{
    const char *trust = NULL, *dir = path;
    DL_TRY(cli_trust_file(app, path, &trust, err));
    if (dl_is_volumes(path)) {
        DL_TRY(unpack_volumes(app, path, &dir, err));
        DL_TRY(cli_trust_file(app, dir, &trust, err)); /* refuse a trust file from the volumes */
    }
    DL_TRY(dl_bundle_open(app->arena, dir, bundle, err));
    if (trust) {
        DL_TRY(dl_bundle_require_trust(app->arena, bundle, trust, err));
        dl_step(&app->context.events, "Signed by %s", bundle->signer);
    }
    dl_strs bases = cli_values(app, "base");
    DL_EACH (base, &bases) {
        DL_TRY(adopt_from_base(app, bundle, *base, err));
    }
    return DL_OK;
}

void cli_add_volume_report(cli *app, const dl_volume_report *report)
{
    dl_json_add_str(app->result, "set", report->name);
    dl_json_add_u64(app->result, "volumes", report->count);
    dl_json_add_bool(app->result, "complete", report->complete);
    dl_json_add_strs(app->result, "missing", &report->missing);
    dl_json_add_strs(app->result, "damaged", &report->damaged);
    dl_json_add_strs(app->result, "foreign", &report->foreign);
}
