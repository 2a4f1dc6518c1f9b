/* `version`: the versions of dlenv and of its libraries. */
#include <archive.h>
#include <curl/curl.h>
#include <openssl/crypto.h>
#include <sqlite3.h>

#include "about.h"
#include "commands.h"

about_commands about_all_commands(dl_arena *arena)
{
    about_commands all = {0};
    for (const cli_group *group = cli_groups; group->commands; group++) {
        for (const cli_command *command = group->commands; command->name; command++) {
            DL_PUSH(arena, &all, *command);
        }
    }
    return all;
}

about_options about_options_of(dl_arena *arena, const cli_command *command)
{
    static const cli_command everywhere = {.options = {cli_global_options}};
    const cli_option *const *tables = (command ? command : &everywhere)->options;
    about_options all = {0};
    for (size_t i = 0; i < CLI_OPTION_TABLES && tables[i]; i++) {
        for (const cli_option *option = tables[i]; option->name; option++) {
            DL_PUSH(arena, &all, *option);
        }
    }
    return all;
}

static dl_status run_version(cli *app, dl_error *err)
{
    (void)err;
    const struct {
        const char *name, *version;
    } libraries[] = {
        {"libcurl", curl_version_info(CURLVERSION_NOW)->version},
        {"nghttp2", curl_version_info(CURLVERSION_NOW)->nghttp2_version},
        {"OpenSSL", OpenSSL_version(OPENSSL_VERSION) + strlen("OpenSSL ")},
        {"libarchive", archive_version_string() + strlen("libarchive ")},
        {"zlib", archive_zlib_version()},
        {"liblzma", archive_liblzma_version()},
        {"libzstd", archive_libzstd_version()},
        {"bzip2", archive_bzlib_version()},
        {"SQLite", sqlite3_libversion()},
        {"cJSON", cJSON_Version()},
    };
    dl_json_add_str(app->result, "version", DLENV_VERSION);
    dl_json_add_str(app->result, "os", dl_os_name(dl_host_os()));
    dl_json_add_str(app->result, "arch", dl_host_arch());
    cli_print(app, "dlenv %s (%s-%s)\n", DLENV_VERSION, dl_os_name(dl_host_os()), dl_host_arch());

    cJSON *versions = dl_json_add_object(app->result, "libraries");
    for (size_t i = 0; i < DL_COUNT(libraries); i++) {
        const char *text = libraries[i].version;
        if (text) {
            const char *version = dl_strndup(app->arena, text, strcspn(text, " ,"));
            dl_json_add_str(versions, libraries[i].name, version);
            cli_print(app, "  %-11s %s\n", libraries[i].name, version);
        }
    }
    return DL_OK;
}

const cli_command cli_version_commands[] = {
    {.name = "version",
     .summary = "Show the version of dlenv and of its libraries",
     .run = run_version},
    {0},
};
