/* `use`, `env` and `run`: a prefix's environment. */
#include "commands.h"
#include "dlenv/prefix/module.h"
#include "prefix.h"

static const cli_option shell_options[] = {
    {.name = "shell",
     .value = "sh|fish|cmd|powershell|module",
     .help = "Write for this shell (default: that of $SHELL; PowerShell on Windows)",
     .optional = true},
    {0},
};

static const cli_option library_options[] = {
    {.name = "library-path",
     .help = "Put the toolkit on LD_LIBRARY_PATH even where it hides a wheel's own libraries"},
    {0},
};

/* Checks the large files before each use: a write through another prefix can change shared
 * files. */
static void warn_of_damage(cli *app, const dl_prefix *prefix)
{
    dl_damage damage;
    dl_error err;
    if (dl_prefix_scan(app->arena, &app->context, prefix, DL_SCAN_LARGE, &damage, &err) != DL_OK) {
        dl_warn(&app->context.events, "%s", err.message);
    } else if (damage.changed.len + damage.missing.len > 0) {
        const dl_strs *paths = damage.changed.len ? &damage.changed : &damage.missing;
        dl_warn(&app->context.events, "%s has %s; `dlenv repair --prefix %s` restores it",
                dl_prefix_locate(app->arena, prefix, paths->items[0]),
                damage.changed.len ? "changed" : "gone", dl_quote_sh(app->arena, prefix->dir));
    }
}

static dl_status open_named(cli *app, dl_prefix *prefix, dl_error *err)
{
    const char *name = NULL;
    const char *dir = NULL;
    DL_TRY(cli_read_prefix_name(app, &name, err));
    DL_TRY(dl_installs_find(app->arena, &app->context, name, &dir, err));
    DL_TRY(dl_prefix_open(app->arena, &app->context, dir, prefix, err));
    DL_TRY(dl_prefix_require_in_place(prefix, err));
    cli_warn_if_moved(app, prefix);
    warn_of_damage(app, prefix);
    dl_json_add_str(app->result, "prefix", prefix->dir);
    return DL_OK;
}

static dl_status run_use(cli *app, dl_error *err)
{
    dl_prefix prefix;
    const char *name = NULL;
    DL_TRY(open_named(app, &prefix, err));
    DL_TRY(dl_installs_add(app->arena, &app->context, prefix.dir, &name, err));
    DL_TRY(dl_installs_use(&app->context, prefix.dir, err));
    dl_json_add_str(app->result, "name", name);
    cli_print(app, "Now using %s (%s); `dlenv env` brings it into a shell.\n", name,
              dl_path_native(app->arena, prefix.dir));
    const char *active = dl_active_prefix(app->arena, &app->context);
    if (active && !dl_eq(active, prefix.dir)) {
        cli_print(app, "Until then, commands in this shell keep to %s.\n",
                  dl_path_native(app->arena, active));
    }
    return DL_OK;
}

static dl_environment environment_of(cli *app, const dl_prefix *prefix)
{
    dl_environment environment =
        dl_prefix_environment(app->arena, prefix, cli_flag(app, "library-path"));
    if (environment.shadowed) {
        dl_detail(&app->context.events,
                  "%s brings its own CUDA libraries, so the toolkit stays off LD_LIBRARY_PATH",
                  environment.shadowed);
    }
    return environment;
}

static dl_status choose_shell(cli *app, dl_shell *shell, dl_error *err)
{
    const char *name = cli_value(app, "shell");
    const char *login = dl_getenv(app->arena, "SHELL");
    if (name && *name) {
        return dl_shell_parse(name, shell, err);
    }
    if (dl_host_os() == DL_WINDOWS) {
        *shell = DL_SHELL_POWERSHELL;
    } else if (!login || dl_shell_parse(dl_path_name(login), shell, err) != DL_OK) {
        *shell = DL_SHELL_SH;
    }
    return DL_OK;
}

static dl_status run_env(cli *app, dl_error *err)
{
    dl_shell shell = DL_SHELL_SH;
    dl_prefix prefix;
    bool is_module = dl_eq_nocase(cli_value(app, "shell"), "module");
    if (!is_module) {
        DL_TRY(choose_shell(app, &shell, err));
    }
    DL_TRY(open_named(app, &prefix, err));
    dl_environment environment = environment_of(app, &prefix);
    cJSON *variables = dl_json_add_object(app->result, "variables");
    dl_strs changes = dl_environment_changes(app->arena, &environment);
    DL_EACH (change, &changes) {
        size_t length = strcspn(*change, "=");
        dl_json_add_str(variables, dl_strndup(app->arena, *change, length),
                        (*change)[length] ? *change + length + 1 : NULL);
    }
    dl_json_add_strs(app->result, "path", &environment.path);
    dl_strs libraries = dl_environment_library_path(app->arena, &environment);
    dl_json_add_strs(app->result, "library_path", &libraries);
    if (is_module) {
        const char *text = NULL;
        DL_TRY(dl_environment_module(app->arena, &environment, &text, err));
        cli_print_raw(app, text);
    } else {
        cli_print_raw(app, dl_environment_script(app->arena, &environment, shell));
    }
    return DL_OK;
}

/* Finds a program on the prefix's PATH. dl_run would search this process's PATH instead. */
static const char *find_program(cli *app, const dl_environment *environment, const char *name)
{
    bool windows = dl_host_os() == DL_WINDOWS;
    if (dl_path_name(name) != name) {
        return name;
    }
    const char *suffix = "";
    if (windows && !dl_ends(dl_lower(app->arena, name), ".exe")) {
        suffix = ".exe";
    }
    dl_strs folders = dl_environment_search_path(app->arena, environment);
    DL_EACH (folder, &folders) {
        const char *path = dl_format(app->arena, "%s/%s%s", *folder, name, suffix);
        dl_stat info = dl_stat_path(path);
        if (info.kind == DL_REGULAR && (info.executable || windows)) {
            return path;
        }
    }
    return NULL;
}

static dl_status run_run(cli *app, dl_error *err)
{
    dl_prefix prefix;
    dl_outcome outcome;
    DL_TRY(cli_open_prefix(app, &prefix, err));
    DL_TRY(dl_prefix_require_in_place(&prefix, err));
    cli_warn_if_moved(app, &prefix);
    warn_of_damage(app, &prefix);
    dl_environment environment = environment_of(app, &prefix);
    dl_command command = {.argv = dl_strs_of(app->arena, app->args.items, app->args.len),
                          .env = dl_environment_changes(app->arena, &environment),
                          .output = app->json ? DL_OUTPUT_STDERR : DL_OUTPUT_INHERIT,
                          .takes_over = !app->json};
    command.argv.items[0] = find_program(app, &environment, app->args.items[0]);
    if (!command.argv.items[0]) {
        dl_error_set(err, DL_EUSAGE, "%s is neither in %s nor on PATH", app->args.items[0],
                     prefix.dir);
        return dl_hint(err, "`dlenv env` shows the folders that the prefix adds");
    }
    DL_TRY(dl_run(app->arena, &command, &outcome, err));
    app->exit_code = outcome.exit_code;
    dl_json_add_str(app->result, "prefix", prefix.dir);
    dl_json_add_number(app->result, "exit_code", outcome.exit_code);
    return DL_OK;
}

const cli_command cli_env_commands[] = {
    {.name = "use",
     .arguments = "NAME",
     .summary = "Make a prefix the current one",
     .details = "Points the link `current` in the home at the prefix, in one step. Commands that "
                "are given no --prefix use the current one, unless the shell has activated "
                "another. NAME may be a folder too.",
     .min_args = 1,
     .max_args = 1,
     .run = run_use},
    {.name = "env",
     .arguments = "[NAME]",
     .summary = "Print shell commands that activate a prefix",
     .details = "With no name it is the current prefix. Sets CUDA_HOME, CUDA_PATH and PATH, and "
                "drops what the last prefix added; `deactivate` undoes it. The toolkit goes on "
                "LD_LIBRARY_PATH unless a "
                "wheel brings CUDA libraries of its own.\n\n"
                "  eval \"$(dlenv env)\"\n"
                "  dlenv env --shell fish | source\n"
                "  dlenv env --shell module > modulefiles/dlenv/vision\n"
                "  dlenv env --shell powershell | Out-String | Invoke-Expression",
     .max_args = 1,
     .options = {cli_prefix_options, shell_options, library_options},
     .run = run_env},
    {.name = "run",
     .arguments = "-- COMMAND...",
     .summary = "Run a program in a prefix's environment",
     .details =
         "It takes the activated prefix, else the current one. The exit code is the program's.\n\n"
         "  dlenv run -- nvcc --version\n"
         "  dlenv run --prefix torch2.5-cu124 -- python train.py",
     .min_args = 1,
     .max_args = CLI_MANY,
     .options = {cli_prefix_options, library_options},
     .wraps = true,
     .run = run_run},
    {0},
};
