/* Checks the origins of files that dlenv 0.1.0 stored. Any of them may have been imported, so it is
 * evicted only after the server has found it at its source or the remote. */
#include "server.h"

static bool can_get_again(dl_server *server, dl_fetcher *fetcher, const dl_item *item)
{
    dl_error silent; /* the file stays, and the next start asks again */
    uint64_t size = item->size;
    bool has = false;
    if (server->remote &&
        dl_remote_has_blob(server->remote, item->sha256, &size, &has, &silent) == DL_OK && has) {
        return true;
    }
    return server->options.pull_through && dl_strs_has(&server->sources, item->label.source) &&
           dl_fetch_source_has(fetcher, item);
}

static dl_status look_up(flight *self, flight_state *result, dl_error *err)
{
    (void)result;
    DL_SCRATCH(scratch);
    dl_server *server = self->plan.owner;
    dl_store *store = server->inventory->store;
    dl_fetcher *fetcher = NULL;
    dl_items items = {0};
    DL_TRY(dl_store_items(scratch, store, &items, err));
    DL_TRY(dl_pool_borrow(scratch, server->file_pool, &fetcher, err));
    DL_EACH (item, &items) {
        DL_TRY(dl_check_interrupt(err));
        if (item->kind == DL_ITEM_BLOB && item->unnoted && can_get_again(server, fetcher, item)) {
            DL_TRY(dl_store_note_source(store, item->sha256, err));
        }
    }
    return DL_OK;
}

dl_status origins_start(dl_server *server, dl_error *err)
{
    DL_SCRATCH(scratch);
    flight *started = NULL;
    if (!server->remote && !server->options.pull_through) {
        return DL_OK;
    }
    return flight_board(scratch, server->flights, "origins",
                        &(flight_plan){.owner = server, .run = look_up}, &started, err);
}
