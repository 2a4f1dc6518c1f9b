/* `uninstall`: removing a prefix. */
#include "commands.h"
#include "dlenv/prefix/journal.h"
#include "install.h"
#include "prefix.h"

static dl_status find_to_uninstall(cli *app, const char **dir, dl_error *err)
{
    const char *name = NULL;
    DL_TRY(cli_read_prefix_name(app, &name, err));
    if (!name) { /* never default to the current prefix */
        dl_error_set(err, DL_EUSAGE, "uninstall needs the prefix's name, or --prefix DIR");
        return dl_hint(err, "`dlenv installed` lists them");
    }
    return dl_installs_find(app->arena, &app->context, name, dir, err);
}

/* Sets *gone if the prefix was deleted by hand, so that only its entry in the home is left. */
static dl_status find_if_gone(cli *app, const char *dir, bool *gone, dl_error *err)
{
    dl_installs installs = {0};
    *gone = !dl_exists(dir);
    if (*gone || dl_is_prefix(dir) || dl_exists(dl_path_join(app->arena, dir, DL_CLAIM_FILE))) {
        return DL_OK;
    }
    DL_TRY(dl_installs_list(app->arena, &app->context, &installs, err));
    DL_EACH (install, &installs) {
        *gone = *gone || dl_eq(install->dir, dir);
    }
    return DL_OK;
}

static dl_status run_uninstall(cli *app, dl_error *err)
{
    const char *dir = NULL;
    bool dry_run = cli_flag(app, "dry-run");
    bool gone = false;
    dl_uninstall_report report = {0};
    DL_TRY(find_to_uninstall(app, &dir, err));
    DL_TRY(find_if_gone(app, dir, &gone, err));
    if (!gone) {
        DL_TRY(dl_uninstall(app->arena, &app->context, dir, dry_run, &report, err));
    }
    if (!dry_run && dl_installs_remove(&app->context, dir, err) != DL_OK) {
        dl_warn(&app->context.events, "the home still lists it: %s", err->message);
    }
    dl_json_add_str(app->result, "prefix", dir);
    dl_json_add_bool(app->result, "dry_run", dry_run);
    dl_json_add_u64(app->result, "removed", report.removed);
    dl_json_add_u64(app->result, "restored", report.restored);
    dl_json_add_strs(app->result, "kept", &report.kept);
    cli_print(app, "%s %" PRIu64 " files of %s\n", dry_run ? "Would remove" : "Removed",
              report.removed, dl_path_native(app->arena, dir));
    if (gone) {
        cli_print(
            app,
            "It had been deleted, so only its name goes. If it had a --cuda-home, that toolkit's "
            "earlier cuDNN is still in its .dlenv/replaced-* folder.\n");
    }
    if (report.restored > 0) {
        cli_print(app, "Put back the %" PRIu64 " files that it had replaced\n", report.restored);
    }
    cli_print_paths(app, "kept, since dlenv did not put it there:", &report.kept);
    cli_report_set_aside(app, &report.set_aside, report.set_aside_in);
    return DL_OK;
}

const cli_command cli_uninstall_commands[] = {
    {.name = "uninstall",
     .arguments = "[NAME]",
     .summary = "Remove what dlenv installed, and restore what it replaced",
     .details = "Files that you added stay, those that you edited are set aside, and the folder "
                "that holds them stays too. A --cuda-home "
                "gets back the cuDNN that it had before.",
     .max_args = 1,
     .options = {cli_prefix_options, cli_dry_run_options},
     .run = run_uninstall},
    {0},
};
