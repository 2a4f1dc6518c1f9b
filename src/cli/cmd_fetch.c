#include "commands.h"
#include "dlenv/hub.h"
#include "network.h"

static const cli_option fetch_options[] = {
    {.name = "lock",
     .value = "FILE",
     .help = "The lock or bundle whose files to get (" DL_LOCK_FILE ")"},
    {0},
};

static dl_status run_fetch(cli *app, dl_error *err)
{
    const char *path = cli_value(app, "lock") ? cli_value(app, "lock") : DL_LOCK_FILE;
    dl_lock lock;
    dl_fetcher *fetcher = NULL;
    dl_fetch_totals totals = {0};
    DL_TRY(dl_lock_read(app->arena, path, &lock, err));
    DL_TRY(cli_fetcher(app, &fetcher, err));
    /* Keep the lock first, so that `cache gc` does not free an interrupted run's downloads. */
    if (dl_fetch_keep(dl_fetcher_store(fetcher), &lock, dl_lock_file(app->arena, path), err) !=
        DL_OK) {
        dl_detail(&app->context.events, "%s", err->message);
    }
    dl_status status = dl_fetch_artifacts(fetcher, &lock.artifacts, &totals, err);
    dl_json_add_u64(app->result, "fetched", totals.files);
    dl_json_add_u64(app->result, "present", totals.present);
    dl_json_add_u64(app->result, "bytes", totals.bytes);
    dl_json_add_u64(app->result, "received", totals.received);
    if (status == DL_OK) {
        dl_hub_note_lock(dl_fetcher_store(fetcher), &lock);
        cli_print(app, "Fetched %" PRIu64 " file%s (%s); the store had %" PRIu64 " already.\n",
                  totals.files, dl_plural(totals.files), dl_format_size(app->arena, totals.bytes),
                  totals.present);
    }
    return status;
}

const cli_command cli_fetch_commands[] = {
    {.name = "fetch",
     .summary = "Download a lock's files into the store",
     .details = "Each file is checked against the lock's SHA-256 as it arrives. A run that was "
                "interrupted goes on where it stopped, from any mirror.\n\n"
                "  dlenv fetch --lock dlenv.lock --mirror tsinghua\n",
     .options = {fetch_options, cli_network_options},
     .run = run_fetch},
    {0},
};
