/* What the commands that reach the store or the network share. */
#ifndef DLENV_SRC_CLI_NETWORK_H
#define DLENV_SRC_CLI_NETWORK_H

#include "cli.h"
#include "dlenv/fetch.h"

extern const cli_option cli_network_options[];

/* Reads the options that cli_fetcher uses, for a command that opens several fetchers itself. */
dl_status cli_fetch_options(cli *app, dl_fetch_options *options, dl_error *err);

/* The store and the fetcher open on first use, and live as long as the command. Opening them opens
 * no socket. A command without cli_network_options gets a fetcher with the defaults. */
dl_status cli_store(cli *app, dl_store **store, dl_error *err);
dl_status cli_fetcher(cli *app, dl_fetcher **fetcher, dl_error *err);
/* Protects the lock's files from `cache gc`, under the name in `kept`. */
dl_status cli_keep_lock(cli *app, dl_store *store, const dl_lock *lock, dl_kept kept,
                        dl_error *err);

#endif
