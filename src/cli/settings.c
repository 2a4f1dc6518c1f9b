/* The home folder, and the config.json and database in it. */
#include "frame.h"

static const char *config_path(const cli *app)
{
    return dl_path_join(app->arena, app->context.home, "config.json");
}

static dl_status read_config(cli *app, cJSON **config, dl_error *err)
{
    const char *path = config_path(app);
    if (!dl_exists(path)) {
        *config = dl_json_new(app->arena);
        return DL_OK;
    }
    if (dl_read_json(app->arena, path, DL_MIB, config, err) != DL_OK) {
        return dl_hint(err, "mend that file, or delete it to go back to the defaults");
    }
    if (!cJSON_IsObject(*config)) {
        return dl_fail(err, DL_EUSAGE, "%s must hold a JSON object", path);
    }
    /* People write this file by hand, so "format" is optional. */
    if (!dl_json_get(*config, "format")) {
        return DL_OK;
    }
    return dl_json_check_format(*config, 1, path, err);
}

static void warn_of_unknown_keys(cli *app, const cJSON *config)
{
    dl_strs known =
        DL_STRS(app->arena, "format", "mirror", "sources", "trust", "jobs", "limit_rate", "timeout",
                "retries", "proxy", "ca_file", "client_cert", "client_key");
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, config) {
        if (!dl_strs_has(&known, entry->string)) {
            dl_warn(&app->context.events,
                    "%s: \"%.80s\" is not a setting, and is ignored (nearest: %s)",
                    config_path(app), entry->string,
                    dl_nearest(app->arena, entry->string, &known, 1).items[0]);
        }
    }
}

dl_status cli_load_settings(cli *app, dl_error *err)
{
    const char *home = cli_value(app, "home");
    if (!home) {
        const char *data = dl_user_data_dir(app->arena);
        if (!data) {
            dl_error_set(err, DL_EUSAGE, "this user has no home folder for dlenv's data");
            return dl_hint(err, "give --home DIR, or set DLENV_HOME");
        }
        home = dl_path_join(app->arena, data, "dlenv");
    }
    app->context.home = dl_path_absolute(app->arena, home);
    cJSON *config = NULL;
    DL_TRY(read_config(app, &config, err));
    warn_of_unknown_keys(app, config);
    app->context.config = config;
    app->context.offline = cli_flag(app, "offline");
    return DL_OK;
}

dl_status cli_config_hold(cli *app, dl_error *err)
{
    if (app->held_config) {
        return DL_OK;
    }
    DL_TRY(dl_make_dirs(app->context.home, err));
    DL_TRY(dl_hold_lock(app->arena, dl_path_join(app->arena, app->context.home, "config.lock"),
                        DL_LOCK_EXCLUSIVE, &app->context.events, "another change of the settings",
                        err));
    DL_TRY(read_config(app, &app->held_config, err));
    app->context.config = app->held_config;
    return DL_OK;
}

dl_status cli_config_set(cli *app, const char *key, const cJSON *value, dl_error *err)
{
    DL_TRY(cli_config_hold(app, err));
    cJSON *config = app->held_config;
    if (!dl_json_get(config, "format")) {
        dl_json_add_u64(config, "format", 1);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(config, key);
    dl_json_add_copy(config, key, value);
    return dl_write_text(config_path(app), dl_json_print(app->arena, config), err);
}

dl_status cli_db(cli *app, dl_db **db, dl_error *err)
{
    if (!app->db) {
        DL_TRY(dl_db_open(app->arena, &app->context, db, err));
        app->db = *db;
    }
    *db = app->db;
    return DL_OK;
}
