/* `repair`: restoring a prefix's files. */
#include "carried.h"
#include "commands.h"
#include "install.h"
#include "prefix.h"

static dl_status run_repair(cli *app, dl_error *err)
{
    dl_prefix prefix;
    dl_lock lock;
    dl_bundle spare = {0};
    dl_install_report report;
    if (app->args.len > 0 && dl_is_prefix(app->args.items[0])) {
        dl_error_set(err, DL_EUSAGE, "%s is a prefix, and repair's argument is a bundle",
                     app->args.items[0]);
        return dl_hint(err, "write `dlenv repair --prefix %s`",
                       dl_quote_sh(app->arena, app->args.items[0]));
    }
    DL_TRY(cli_open_prefix(app, &prefix, err));
    DL_TRY(dl_prefix_whole_lock(app->arena, &prefix, &lock, err));
    if (app->args.len > 0) {
        DL_TRY(cli_open_carried(app, app->args.items[0], &spare, err));
    }
    dl_install_options options = {.prefix = prefix.dir,
                                  .lock = &lock,
                                  .spare = spare.dir,
                                  .wheels = DL_WHEELS_AS_BEFORE,
                                  .repair = true,
                                  .dry_run = cli_flag(app, "dry-run")};
    DL_TRY(dl_install(app->arena, &app->context, &options, &report, err));
    if (!options.dry_run && prefix.record.dir && !dl_eq(prefix.record.dir, prefix.dir)) {
        cli_remember_prefix(app, prefix.dir, &lock); /* it has moved: record the new path */
    }
    cli_report_changes(app, &report, options.dry_run);
    return DL_OK;
}

const cli_command cli_repair_commands[] = {
    {.name = "repair",
     .arguments = "[BUNDLE]",
     .summary = "Restore a prefix's changed and missing files",
     .details = "Hashes every file that dlenv installed, and restores what differs from the store, "
                "from BUNDLE, or from the bundle that the prefix came from. Files that you added "
                "stay, and those that you changed are set aside. It takes the activated prefix, "
                "else the current one.",
     .max_args = 1,
     .options = {cli_prefix_options, cli_dry_run_options, cli_carried_options},
     .run = run_repair},
    {0},
};
