/* Parsing a command line into a command, its arguments and its options. */
#include "frame.h"

typedef DL_VEC(const cli_option *) option_list;

static option_list options_of(const cli *app)
{
    option_list all = {0};
    for (size_t i = 0; i <= CLI_OPTION_TABLES; i++) {
        const cli_option *option = NULL;
        if (i == CLI_OPTION_TABLES) {
            option = cli_global_options;
        } else if (app->command) {
            option = app->command->options[i];
        }
        for (; option && option->name; option++) {
            DL_PUSH(app->arena, &all, option);
        }
    }
    return all;
}

static dl_status see_help(const cli *app, dl_error *err)
{
    return dl_hint(err, "see `dlenv %s%s--help`", app->command ? app->command->name : "",
                   app->command ? " " : "");
}

static dl_status unknown_option(const cli *app, const char *word, dl_error *err)
{
    dl_strs names = {0};
    option_list all = options_of(app);
    DL_EACH (option, &all) {
        DL_PUSH(app->arena, &names, dl_format(app->arena, "--%s", (*option)->name));
    }
    dl_strs nearest = dl_nearest(app->arena, word, &names, 2);
    dl_error_set(err, DL_EUSAGE, "unknown option %s (nearest: %s)", word,
                 dl_join(app->arena, &nearest, ", "));
    return see_help(app, err);
}

static dl_status record(cli *app, const cli_option *option, const char *value, dl_error *err)
{
    dl_strs *values = dl_map_get(&app->given, option->name);
    if (!values) {
        values = DL_NEW(app->arena, dl_strs);
        dl_map_put(app->arena, &app->given, option->name, values);
    } else if (!option->repeats && !dl_strs_has(values, value)) {
        dl_error_set(err, DL_EUSAGE, "--%s is given twice, as `%s` and `%s`", option->name,
                     values->items[0], value);
        return dl_hint(err, "keep one of them");
    }
    DL_PUSH(app->arena, values, value);
    return DL_OK;
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

/* Takes the option at *at, and moves past it and its value. */
static dl_status take_option(cli *app, const dl_strs *words, size_t *at, dl_error *err)
{
    const char *word = words->items[(*at)++];
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    const char *name = dl_strndup(app->arena, word, length);
    const char *value = word[length] ? word + length + is_long : NULL;
    const cli_option *option = NULL;
    option_list all = options_of(app);
    for (size_t i = 0; !option && i < all.len; i++) {
        if (is_long ? dl_eq(all.items[i]->name, name + 2) : all.items[i]->letter == name[1]) {
            option = all.items[i];
        }
    }
    if (!option || (!is_long && value && !option->value)) {
        return unknown_option(app, is_long ? name : word, err);
    }
    if (!option->value) {
        if (value) {
            return dl_fail(err, DL_EUSAGE, "%s takes no value", name);
        }
        return record(app, option, "", err);
    }
    if (!value && *at < words->len && !is_option(words->items[*at])) {
        value = words->items[(*at)++];
    }
    if ((!value || !*value) && !option->optional) {
        dl_error_set(err, DL_EUSAGE, "%s needs a value: %s", name, option->value);
        return see_help(app, err);
    }
    /* Expand a leading ~ here: shells do not in --prefix=~/x, and Windows shells never do. */
    const char *home = dl_getenv(app->arena, dl_host_os() == DL_WINDOWS ? "USERPROFILE" : "HOME");
    if (home && value && (dl_starts(value, "~/") || dl_starts(value, "~\\"))) {
        value = dl_path_join(app->arena, home, value + 2);
    }
    return record(app, option, dl_or(value, ""), err);
}

/* Sets the command or, if `word` starts a two-word command, saves it in the arguments. */
static dl_status take_command(cli *app, const char *word, dl_error *err)
{
    const char *name = word;
    if (app->args.len > 0) {
        name = dl_format(app->arena, "%s %s", app->args.items[0], word);
    }
    dl_strs names = {0};
    for (const cli_group *group = cli_groups; group->commands; group++) {
        for (const cli_command *command = group->commands; command->name; command++) {
            if (dl_eq(command->name, name)) {
                app->command = command;
                app->args.len = 0;
                return DL_OK;
            }
            if (dl_starts(command->name, dl_format(app->arena, "%s ", name))) {
                DL_PUSH(app->arena, &app->args, word);
                return DL_OK;
            }
            DL_PUSH(app->arena, &names, command->name);
        }
    }
    dl_strs nearest = dl_nearest(app->arena, name, &names, 3);
    dl_error_set(err, DL_EUSAGE, "unknown command `%s` (nearest: %s)", name,
                 dl_join(app->arena, &nearest, ", "));
    return see_help(app, err);
}

static dl_status take_word(cli *app, const dl_strs *words, size_t *at, dl_error *err)
{
    const char *word = words->items[*at];
    bool is_first = !app->command && app->args.len == 0;
    if (is_option(word) && !(is_first && dl_eq(word, "--version"))) {
        return take_option(app, words, at, err);
    }
    ++*at;
    if (app->command) {
        DL_PUSH(app->arena, &app->args, word);
        return DL_OK;
    }
    if (is_first && dl_eq(word, "help")) {
        return record(app, &(cli_option){.name = "help"}, "", err);
    }
    return take_command(app, dl_eq(word, "--version") ? "version" : word, err);
}

static void read_environment(cli *app)
{
    option_list all = options_of(app);
    DL_EACH (each, &all) {
        const cli_option *option = *each;
        const char *value = option->env ? dl_getenv(app->arena, option->env) : NULL;
        bool switched_off = !option->value && (dl_eq(value, "0") || dl_eq_nocase(value, "false") ||
                                               dl_eq_nocase(value, "no"));
        dl_error impossible;
        if (value && !switched_off && !cli_flag(app, option->name)) {
            record(app, option, value, &impossible);
        }
    }
}

dl_status cli_parse(cli *app, const dl_strs *words, dl_error *err)
{
    size_t end = 1, at = 1;
    /* Look for --json first, so that usage errors are printed as JSON too. */
    for (; end < words->len && !dl_eq(words->items[end], "--"); end++) {
        app->json |= dl_eq(words->items[end], "--json");
    }
    const dl_strs own = {words->items, DL_MIN(end, words->len), 0};
    bool wrapped = false;
    while (at < own.len && !wrapped) {
        DL_TRY(take_word(app, &own, &at, err));
        wrapped = app->command && app->command->wraps && app->args.len > 0;
    }
    for (at += wrapped ? 0 : 1; app->command && at < words->len; at++) {
        DL_PUSH(app->arena, &app->args, words->items[at]);
    }
    read_environment(app);
    app->json = cli_flag(app, "json");
    app->quiet = cli_flag(app, "quiet");
    return DL_OK;
}

static bool takes_option(const cli *app, const char *name)
{
    option_list all = options_of(app);
    DL_EACH (option, &all) {
        if (dl_eq((*option)->name, name)) {
            return true;
        }
    }
    return false;
}

dl_status cli_check_arguments(const cli *app, dl_error *err)
{
    const cli_command *command = app->command;
    if (app->args.len < command->min_args) {
        dl_error_set(err, DL_EUSAGE, "`dlenv %s` needs %s", command->name, command->arguments);
        return see_help(app, err);
    }
    if (app->args.len > command->max_args) {
        const char *extra = app->args.items[command->max_args];
        dl_error_set(err, DL_EUSAGE, "`dlenv %s` does not expect the argument `%s`", command->name,
                     extra);
        if (dl_ends(extra, ".lock") && takes_option(app, "lock")) {
            return dl_hint(err, "give a lock as --lock FILE");
        }
        return see_help(app, err);
    }
    return DL_OK;
}

dl_strs cli_values(const cli *app, const char *name)
{
    const dl_strs *values = dl_map_get(&app->given, name);
    if (values) {
        return dl_strs_of(app->arena, values->items, values->len);
    }
    return (dl_strs){0};
}

const char *cli_value(const cli *app, const char *name)
{
    const dl_strs *values = dl_map_get(&app->given, name);
    return values ? values->items[values->len - 1] : NULL;
}

bool cli_flag(const cli *app, const char *name)
{
    return cli_value(app, name) != NULL;
}

dl_status cli_require(const cli *app, const char *name, const char **value, dl_error *err)
{
    *value = cli_value(app, name);
    if (!*value) {
        dl_error_set(err, DL_EUSAGE, "`dlenv %s` needs --%s", app->command->name, name);
        return see_help(app, err);
    }
    return DL_OK;
}

dl_status cli_number(const cli *app, const char *name, uint64_t least, uint64_t most,
                     uint64_t *number, dl_error *err)
{
    const char *text = cli_value(app, name);
    if (text && (!dl_parse_u64(text, number) || *number < least || *number > most)) {
        return dl_fail(err, DL_EUSAGE,
                       "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not `%s`", name, least,
                       most, text);
    }
    return DL_OK;
}
