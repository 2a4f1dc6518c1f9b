/* `install`: from a bundle or a lock to a tested prefix. */
#include "carried.h"
#include "commands.h"
#include "dlenv/prefix/record.h"
#include "dlenv/store.h"
#include "fleet.h"
#include "install.h"
#include "selftest.h"

#define PATHS_SHOWN 20

static const cli_option install_options[] = {
    {.name = "lock",
     .value = "FILE",
     .help = "Install this lock: one of the bundle's, or with no bundle from the store"},
    {.name = "prefix", .value = "DIR", .help = "Install here (default: a folder under the home)"},
    {.name = "cuda-home", .value = "DIR", .help = "Put cuDNN into this existing toolkit"},
    {.name = "models-dir",
     .value = "DIR",
     .help = "Keep the models and data in this folder, as on a larger disk"},
    {.name = "components",
     .value = "LIST",
     .help = "Only these parts of the toolkit: runtime, compiler, all, or their names"},
    {.name = "run-pip", .help = "Where no Python fits the wheels, change nothing and exit 3"},
    {.name = "auto-pip", .help = "Where none fits, install the rest and exit 3 (the default)"},
    {.name = "no-pip", .help = "Leave the wheels out, and only print their pip commands"},
    {.name = "no-bytecode", .help = "Do not compile .pyc files"},
    {.name = "python", .value = "PATH", .help = "Make venv/ from this interpreter"},
    {.name = "accept-licenses", .help = "Agree to the licences of NVIDIA's and conda's installers"},
    {.name = "link", .help = "Share files with other prefixes by hard link"},
    {.name = "copy", .help = "Undo an earlier --link, and keep no unpacked copy in the home"},
    {.name = "force",
     .help = "Go on where the driver, glibc or --cuda-home does not fit, or the prefix holds "
             "another stack"},
    {.name = "require-gpu", .help = "Exit 7 if there is no GPU to test"},
    {.name = "no-selftest", .help = "Leave out the self-test"},
    {.name = "dry-run",
     .letter = 'n',
     .help = "Check everything and print the steps, but change nothing"},
    {0},
};

void cli_print_paths(cli *app, const char *label, const dl_strs *paths)
{
    for (size_t i = 0; i < DL_MIN(paths->len, PATHS_SHOWN); i++) {
        cli_print(app, "  %s %s\n", label, paths->items[i]);
    }
    if (paths->len > PATHS_SHOWN) {
        cli_print(app, "  and %zu more\n", paths->len - PATHS_SHOWN);
    }
}

void cli_report_set_aside(cli *app, const dl_strs *paths, const char *folder)
{
    dl_json_add_strs(app->result, "set_aside", paths);
    dl_json_add_str(app->result, "set_aside_in", folder);
    if (paths->len == 0) {
        return;
    }
    if (folder) {
        cli_print(app, "These files were not as dlenv wrote them, and are kept in %s:\n",
                  dl_path_native(app->arena, folder));
    }
    cli_print_paths(app, folder ? "set aside" : "would set aside", paths);
}

void cli_report_changes(cli *app, const dl_install_report *report, bool dry_run)
{
    static const char *const headings[2][2] = {{"Installed into", "Would install into"},
                                               {"Repaired", "Would repair"}};
    const char *prefix = dl_path_native(app->arena, report->prefix);
    dl_json_add_str(app->result, "prefix", report->prefix);
    dl_json_add_bool(app->result, "dry_run", dry_run);
    dl_json_add_bool(app->result, "changed", !dry_run && report->steps.len > 0);
    dl_json_add_strs(app->result, "steps", &report->steps);
    dl_json_add_strs(app->result, "restored", &report->restored);
    dl_json_add_strs(app->result, "edited", &report->edited);
    if (report->steps.len == 0) {
        cli_print(app, "%s is up to date; nothing to do\n", prefix);
    } else {
        cli_print(app, "%s %s:\n", headings[dl_eq(app->command->name, "repair")][dry_run], prefix);
    }
    DL_EACH (step, &report->steps) {
        cli_print(app, "  %s\n", *step);
    }
    cli_print_paths(app, dry_run ? "would restore" : "restored", &report->restored);
    cli_report_set_aside(app, &report->set_aside, report->set_aside_in);
    if (report->edited.len > 0) {
        cli_print(app,
                  "These files have changed or gone since they were installed, and are left so; "
                  "`dlenv repair --prefix %s` restores them:\n",
                  dl_quote_sh(app->arena, report->prefix));
        cli_print_paths(app, "left", &report->edited);
    }
}

static bool accept_license(void *user, const dl_artifact *installer)
{
    cli *app = user;
    const char *license = "";
    if (installer->license) {
        license = dl_format(app->arena, " (%s)", installer->license);
    }
    return cli_flag(app, "accept-licenses") ||
           cli_confirm(app, dl_format(app->arena, "Running %s accepts its licence%s. Do you agree?",
                                      installer->file, license));
}

static dl_status read_wheels_choice(const cli *app, dl_wheels_choice *choice, dl_error *err)
{
    if (cli_flag(app, "run-pip") && cli_flag(app, "no-pip")) {
        return dl_fail(err, DL_EUSAGE, "--run-pip and --no-pip contradict each other");
    }
    *choice = DL_WHEELS_IF_POSSIBLE;
    if (cli_flag(app, "run-pip")) {
        *choice = DL_WHEELS_ALWAYS;
    } else if (cli_flag(app, "no-pip")) {
        *choice = DL_WHEELS_NEVER;
    }
    return DL_OK;
}

static dl_status read_input(cli *app, dl_install_options *options, dl_error *err)
{
    const char *file = cli_value(app, "lock");
    if (!file && app->args.len == 0) {
        dl_error_set(err, DL_EUSAGE, "install takes either a bundle's folder or --lock FILE");
        return dl_hint(err, "for example: dlenv install DL_Env");
    }
    if (app->args.len == 0) {
        const char *trust = NULL;
        DL_TRY(cli_trust_file(app, file, &trust, err));
        if (trust) {
            dl_error_set(err, DL_EINTEGRITY, "%s asks for a signature, and a lock alone has none",
                         trust);
            return dl_hint(err, "install the signed bundle instead");
        }
        dl_lock *lock = DL_NEW(app->arena, dl_lock);
        options->lock = lock;
        return dl_lock_read(app->arena, file, lock, err);
    }
    dl_bundle *bundle = DL_NEW(app->arena, dl_bundle);
    options->bundle = bundle;
    options->lock = &bundle->lock;
    DL_TRY(cli_open_carried(app, app->args.items[0], bundle, err));
    return cli_choose_own_lock(app, bundle, err);
}

static dl_status choose_prefix(cli *app, dl_install_options *options, dl_error *err)
{
    options->prefix = cli_value(app, "prefix");
    if (options->prefix) {
        return DL_OK;
    }
    options->prefix_is_default = true;
    options->prefix =
        dl_install_default_prefix(app->arena, &app->context, options->lock, options->bundle);
    if (!options->dry_run &&
        dl_make_dirs(dl_path_parent(app->arena, options->prefix), err) != DL_OK) {
        return dl_hint(err, "choose where to install with --prefix DIR");
    }
    return DL_OK;
}

const char *cli_remember_prefix(cli *app, const char *dir, const dl_lock *lock)
{
    dl_kept kept = {.name = dl_path_join(app->arena, dir, DL_PREFIX_LOCK_FILE), .follows = true};
    DL_EACH (artifact, &lock->artifacts) {
        DL_PUSH(app->arena, &kept.digests, artifact->sha256);
    }
    const char *name = NULL;
    dl_error err;
    if (dl_installs_add(app->arena, &app->context, dir, &name, &err) != DL_OK ||
        dl_store_keep(dl_store_open(app->arena, &app->context), &kept, &err) != DL_OK) {
        dl_warn(&app->context.events, "the home keeps no note of this prefix: %s", err.message);
        return NULL;
    }
    return name;
}

static void print_pip(cli *app, const dl_install_report *report, bool dry_run)
{
    dl_json_add_strs(app->result, "pip_commands", &report->pip_commands);
    dl_json_add_str(app->result, "pip_script", report->pip_script);
    dl_json_add_bool(app->result, "wheels_installed", report->has_wheels && !dry_run);
    if (!report->pip_script) {
        return;
    }
    cli_print(app, "\n%s (%s in %s):\n",
              report->has_wheels
                  ? "The same wheels by pip"
                  : "To install the wheels, install again without --no-pip, or run these",
              dry_run ? "to be saved" : "saved", dl_path_native(app->arena, report->pip_script));
    DL_EACH (line, &report->pip_commands) {
        cli_print(app, "  %s\n", *line);
    }
}

static const char *typed(cli *app, const char *path)
{
    if (dl_host_os() == DL_WINDOWS) {
        return dl_format(app->arena, "\"%s\"", dl_path_native(app->arena, path));
    }
    return dl_quote_sh(app->arena, path);
}

/* Returns the quoted path of the prefix's own dlenv if PATH has no dlenv; else NULL. */
static const char *only_dlenv(cli *app, const char *dir)
{
    const char *own = dl_carried_dlenv(app->arena, dir);
    if (dl_is_file(own) && !dl_which(app->arena, "dlenv")) {
        return typed(app, own);
    }
    return NULL;
}

static void print_activation(cli *app, const char *dir, const char *name)
{
    bool windows = dl_host_os() == DL_WINDOWS;
    const char *script = dl_path_join(app->arena, dir, windows ? "activate.bat" : "activate");
    const char *dlenv = only_dlenv(app, dir);
    dl_json_add_str(app->result, "name", name);
    dl_json_add_str(app->result, "activate", script);
    cli_print(app,
              windows ? "\nTo use it in cmd (PowerShell has activate.ps1):\n  call %s\n"
                      : "\nTo use it in this shell:\n  . %s\n",
              typed(app, script));
    if (dlenv) {
        cli_print(app, "That also puts dlenv on PATH; it is kept as %s\n", dlenv);
    }
}

static void print_root_commands(cli *app, const dl_install_report *report, const dl_lock *lock)
{
    if (report->root_commands.len == 0) {
        return;
    }
    dl_json_add_strs(app->result, "root_commands", &report->root_commands);
    cli_print(app, "\nDriver %s is carried, and dlenv does not install it. As root:\n",
              dl_lock_driver(lock)->version);
    DL_EACH (line, &report->root_commands) {
        cli_print(app, "  %s\n", *line);
    }
}

static dl_status await_driver(cli *app, const char *dir, dl_error *err)
{
    const char *dlenv = only_dlenv(app, dir);
    dl_error_set(err, DL_ENOGPU, "installed, but not proven: the stack needs the carried driver");
    return dl_hint(err, "have root type the commands above, then run `%s selftest --prefix %s`",
                   dl_or(dlenv, "dlenv"), typed(app, dir));
}

static dl_status self_test(cli *app, const dl_install_report *installed, dl_error *err)
{
    dl_prefix prefix;
    dl_check_report report;
    DL_TRY(dl_prefix_open(app->arena, &app->context, installed->prefix, &prefix, err));
    dl_check_request request = dl_check_request_of(app->arena, &prefix);
    if (!installed->has_wheels && !request.conda) {
        request.python = NULL;
    }
    bool is_for_gpu = prefix.lock.target.gpus.len > 0 && !dl_lock_has_only_sets(&prefix.lock);
    bool need_gpu = cli_flag(app, "require-gpu") || is_for_gpu;
    cli_print(app, "\n");
    cJSON *object = dl_json_add_object(app->result, "selftest");
    if (cli_selftest(app, &request, object, &report, err) != DL_OK) {
        return dl_wrap(err, "installed, but not proven");
    }
    if (cli_selftest_status(&report, need_gpu, err) != DL_OK) {
        const char *dlenv = only_dlenv(app, prefix.dir);
        dl_error_prefix(err, "installed, but not proven");
        return dl_hint(err, "`%s doctor --prefix %s` looks for the cause", dl_or(dlenv, "dlenv"),
                       typed(app, prefix.dir));
    }
    if (report.verdict == DL_VERDICT_NO_GPU) {
        cli_print(app, "There is no GPU here, so the GPU checks were skipped.\n");
    }
    return DL_OK;
}

static dl_status run_install(cli *app, dl_error *err)
{
    dl_install_options options = {.cuda_home = cli_value(app, "cuda-home"),
                                  .models_dir = cli_value(app, "models-dir"),
                                  .python = cli_value(app, "python"),
                                  .components = cli_value(app, "components"),
                                  .no_bytecode = cli_flag(app, "no-bytecode"),
                                  .link = cli_flag(app, "link"),
                                  .copy = cli_flag(app, "copy"),
                                  .force = cli_flag(app, "force"),
                                  .dry_run = cli_flag(app, "dry-run"),
                                  .accept_license = accept_license,
                                  .user = app};
    dl_install_report report;
    bool test = !cli_flag(app, "no-selftest");
    if (!test && cli_flag(app, "require-gpu")) {
        return dl_fail(err, DL_EUSAGE, "--require-gpu needs the self-test; drop --no-selftest");
    }
    if (options.link && options.copy) {
        return dl_fail(err, DL_EUSAGE, "--link and --copy contradict each other");
    }
    DL_TRY(read_wheels_choice(app, &options.wheels, err));
    DL_TRY(read_input(app, &options, err));
    DL_TRY(choose_prefix(app, &options, err));
    DL_TRY(dl_install(app->arena, &app->context, &options, &report, err));
    cli_report_changes(app, &report, options.dry_run);
    print_pip(app, &report, options.dry_run);
    dl_status status = DL_OK;
    if (!options.dry_run) {
        print_activation(app, report.prefix, cli_remember_prefix(app, report.prefix, options.lock));
    }
    print_root_commands(app, &report, options.lock);
    if (test && !options.dry_run) {
        if (report.awaits_driver) {
            status = await_driver(app, report.prefix, err);
        } else {
            status = self_test(app, &report, err);
        }
    }
    if (report.no_python.status != DL_OK && (status == DL_OK || status == DL_ENOGPU)) {
        *err = report.no_python;
        return dl_wrap(err, options.dry_run ? "the wheels would be left out"
                                            : "installed without the wheels");
    }
    return status;
}

const cli_command cli_install_commands[] = {
    {.name = "install",
     .arguments = "[BUNDLE]",
     .summary = "Verify a bundle, install it into a prefix and test it",
     .details =
         "Puts the toolkit and cuDNN in PREFIX/cuda, conda packages in PREFIX/conda, a conda "
         "installer's Python in PREFIX/python, and the wheels in PREFIX/venv or the conda "
         "environment. Then it runs the self-test. It needs no network and "
         "no root. The change happens whole or not at all, and over an existing prefix "
         "only the difference is made. Files that you added or edited stay, or are set "
         "aside and named.\n\n"
         "Without a GPU the install succeeds and the GPU checks are skipped; with "
         "--require-gpu, or a lock planned for a named GPU, it is kept and the exit code "
         "is 7.\n\n"
         "  dlenv install DL_Env\n"
         "  dlenv install DL_Env --cuda-home /usr/local/cuda --prefix ~/dl\n"
         "  dlenv install --lock dlenv.lock --components runtime",
     .max_args = 1,
     .options = {install_options, cli_carried_options},
     .run = run_install},
    {0},
};
