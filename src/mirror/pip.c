/* Which index this machine's pip uses, and how it reaches it: from its variables and its files. */
#include "sources.h"

void mirror_parse_pip_file(dl_arena *arena, const char *text, dl_map *values)
{
    const char *section = "";
    dl_buf *value = NULL;
    size_t key_indent = 0;
    dl_strs lines = dl_fields(arena, text, "\r\n");
    DL_EACH (each, &lines) {
        const char *line = dl_trim(arena, *each);
        size_t indent = strspn(*each, " \t");
        size_t key_length = strcspn(line, "=:");
        if (!*line || *line == '#' || *line == ';') {
            continue;
        }
        if (value && indent > key_indent) {
            dl_buf_printf(value, "\n%s", line);
        } else if (*line == '[') {
            /* Truncate the section's name: only short ones matter, and each key holds a copy. */
            section = dl_strndup(arena, line + 1, DL_MIN(strcspn(line + 1, "]"), (size_t)32));
            value = NULL;
        } else if (line[key_length]) {
            const char *key = dl_lower(arena, dl_trim(arena, dl_strndup(arena, line, key_length)));
            key = dl_replace(arena, key, "_", "-");
            if (dl_starts(key, "--")) {
                key += 2;
            }
            value = DL_NEW(arena, dl_buf);
            value->arena = arena;
            dl_buf_puts(value, line + key_length + 1);
            dl_map_put(arena, values, dl_format(arena, "%s.%s", section, key), value);
            key_indent = indent;
        }
    }
}

static const char *user_home(dl_arena *arena)
{
    return dl_getenv(arena, dl_host_os() == DL_WINDOWS ? "USERPROFILE" : "HOME");
}

static void add_file(dl_arena *arena, dl_strs *files, const char *folder, const char *name)
{
    if (folder) {
        DL_PUSH(arena, files, dl_path_join(arena, folder, name));
    }
}

static void add_machine_files(dl_arena *arena, dl_strs *files)
{
    if (dl_host_os() == DL_WINDOWS) {
        add_file(arena, files, dl_getenv(arena, "ProgramData"), "pip/pip.ini");
        return;
    }
    const char *listed = dl_getenv(arena, "XDG_CONFIG_DIRS");
    dl_strs folders = dl_fields(arena, dl_or(listed, "/etc/xdg"), ":");
    DL_EACH (folder, &folders) {
        add_file(arena, files, *folder, "pip/pip.conf");
    }
    add_file(arena, files, "/etc", "pip.conf");
}

static void add_user_files(dl_arena *arena, dl_strs *files)
{
    if (dl_host_os() == DL_WINDOWS) {
        add_file(arena, files, user_home(arena), "pip/pip.ini");
        add_file(arena, files, dl_getenv(arena, "APPDATA"), "pip/pip.ini");
        return;
    }
    add_file(arena, files, user_home(arena), ".pip/pip.conf");
    const char *config_home = dl_getenv(arena, "XDG_CONFIG_HOME");
    if (config_home) {
        add_file(arena, files, config_home, "pip/pip.conf");
    } else {
        add_file(arena, files, user_home(arena), ".config/pip/pip.conf");
    }
}

/* Returns pip's configuration files in pip's order: a later file overrides an earlier one. */
static dl_strs list_files(dl_arena *arena)
{
    bool windows = dl_host_os() == DL_WINDOWS;
    dl_strs files = {0};
    const char *chosen = dl_getenv(arena, "PIP_CONFIG_FILE");
    if (dl_eq(chosen, windows ? "nul" : "/dev/null")) {
        return files;
    }
    add_machine_files(arena, &files);
    if (!chosen || !dl_is_file(chosen)) {
        add_user_files(arena, &files);
    }
    /* A virtual environment's own file is in the parent of its bin or Scripts folder. */
    const char *pip = dl_which(arena, "pip");
    if (pip) {
        const char *environment = dl_path_parent(arena, dl_path_parent(arena, pip));
        add_file(arena, &files, environment, windows ? "pip.ini" : "pip.conf");
    }
    if (chosen) {
        DL_PUSH(arena, &files, chosen);
    }
    return files;
}

static const char *setting(dl_arena *arena, const dl_map *values, const char *variable,
                           const char *key)
{
    static const char *const sections[] = {"download", "install", "global"};
    if (dl_getenv(arena, variable)) {
        return dl_getenv(arena, variable);
    }
    for (size_t i = 0; i < DL_COUNT(sections); i++) {
        dl_buf *value = dl_map_get(values, dl_format(arena, "%s.%s", sections[i], key));
        const char *text = value ? dl_trim(arena, dl_buf_str(value)) : "";
        if (*text) {
            return text;
        }
    }
    return NULL;
}

static const char *expand_home(dl_arena *arena, const char *path)
{
    if (path && user_home(arena) && (dl_starts(path, "~/") || dl_starts(path, "~\\"))) {
        return dl_format(arena, "%s%s", user_home(arena), path + 1);
    }
    return path;
}

/* Strips "NAME=" from a value, since uv accepts both URL and NAME=URL. */
static const char *without_name(const char *value)
{
    size_t name = strcspn(value, "=:/");
    return value[name] == '=' ? value + name + 1 : value;
}

static const char *uv_index(dl_arena *arena)
{
    const char *value = dl_getenv(arena, "UV_DEFAULT_INDEX");
    if (value) {
        return without_name(value);
    }
    return dl_getenv(arena, "UV_INDEX_URL");
}

static void add_words(dl_arena *arena, const char *text, dl_strs *list)
{
    dl_strs words = dl_fields(arena, dl_or(text, ""), " \t\r\n");
    DL_EACH (word, &words) {
        dl_strs_add(arena, list, expand_home(arena, without_name(*word)));
    }
}

dl_status mirror_pip_settings(dl_arena *arena, pip_settings *settings, dl_error *err)
{
    dl_map values = {0};
    dl_strs files = list_files(arena);
    DL_EACH (file, &files) {
        if (!dl_is_file(*file)) {
            continue;
        }
        /* Fail on an unreadable file: skipping it could send a private name to the public index. */
        char *text = NULL;
        if (dl_read_text(arena, *file, DL_MIB, &text, err) != DL_OK) {
            dl_wrap(err, "pip's settings");
            return dl_hint(err, "mend that file, or name an index with --source pypi=URL");
        }
        mirror_parse_pip_file(arena, text, &values);
    }
    const char *ca_file = setting(arena, &values, "PIP_CERT", "cert");
    const char *client_cert = setting(arena, &values, "PIP_CLIENT_CERT", "client-cert");
    *settings = (pip_settings){
        .index = setting(arena, &values, "PIP_INDEX_URL", "index-url"),
        .route = {.proxy = setting(arena, &values, "PIP_PROXY", "proxy"),
                  .ca_file = expand_home(arena, ca_file),
                  .client_cert = expand_home(arena, client_cert)},
    };
    if (!dl_getenv(arena, "PIP_INDEX_URL") && uv_index(arena)) {
        settings->index = uv_index(arena);
        settings->from_uv = true;
    }
    dl_strs *extras = &settings->extra_indexes, *links = &settings->find_links;
    add_words(arena, setting(arena, &values, "PIP_EXTRA_INDEX_URL", "extra-index-url"), extras);
    add_words(arena, dl_getenv(arena, "UV_INDEX"), extras);
    add_words(arena, dl_getenv(arena, "UV_EXTRA_INDEX_URL"), extras);
    add_words(arena, setting(arena, &values, "PIP_FIND_LINKS", "find-links"), links);
    return DL_OK;
}
