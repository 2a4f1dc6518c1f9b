/* Keeping the store within --max-size, and its disk from filling up. */
#include "server.h"

/* The reserve that stays free is a twentieth of the space available to the store, within these
 * bounds. */
#define LEAST_RESERVE DL_MIB
#define MOST_RESERVE DL_GIB
/* How long the server reports itself unhealthy after a download did not fit. This must expire: a
 * load balancer sends it no request that could show that it has recovered. */
#define UNHEALTHY_MS 60000
/* How long a file that does not fit waits for other downloads to end, and so become evictable. */
#define PATIENCE_MS 30000
#define RETRY_MS 250

typedef struct {
    uint64_t free, reserve;
} space;

static dl_status measure(dl_server *server, space *found, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_disk disk = {0};
    const char *store = dl_path_join(scratch, server->context->home, "store");
    DL_TRY(dl_disk_of(dl_existing_parent(scratch, store), &disk, err));
    uint64_t share = disk.free / 20 + inventory_bytes(server->inventory) / 20;
    *found = (space){disk.free, DL_MIN(DL_MAX(share, LEAST_RESERVE), MOST_RESERVE)};
    return DL_OK;
}

static bool can_refill(const dl_server *server)
{
    return server->remote || server->options.pull_through;
}

/* Evicts until `incoming` bytes fit on top of the reserve, if possible. The caller holds
 * `evicting`. */
static dl_status make_room(dl_server *server, uint64_t incoming, bool *fits, dl_error *err)
{
    flights_reap(server->flights); /* finished flights still hold their files */
    for (bool progress = can_refill(server);;) {
        space now;
        DL_TRY(measure(server, &now, err));
        *fits = now.free >= now.reserve && now.free - now.reserve >= incoming;
        if (*fits || !progress) {
            return DL_OK;
        }
        /* Free a second reserve too, so as to evict less often: each eviction reads the whole
         * store. */
        uint64_t lacking = now.reserve + incoming - now.free;
        eviction job = {.needed = incoming > 0 ? lacking : 0,
                        .wanted = lacking + now.reserve,
                        .sources = server->remote ? NULL : &server->sources};
        DL_TRY(usage_free(server->usage, &job, err));
        server->count.evictions += job.files;
        progress = job.bytes > 0;
    }
}

/* A download that fits counts as outstanding from here on. */
static dl_status try_to_admit(flight *download, uint64_t size, bool *fits, bool *alone,
                              dl_error *err)
{
    dl_server *server = download->plan.owner;
    dl_mutex_lock(server->evicting);
    flights_reap(server->flights);
    flight_arrived(download, NULL, 0, 0);
    flight_load others = flights_load(server->flights);
    *alone = others.files == 0;
    dl_status status = make_room(server, size + others.outstanding, fits, err);
    if (*fits) {
        flight_arrived(download, NULL, size, 0);
    }
    dl_mutex_unlock(server->evicting);
    return status;
}

dl_status room_for_download(flight *download, uint64_t size, dl_error *err)
{
    dl_server *server = download->plan.owner;
    uint64_t until = dl_clock_ms() + PATIENCE_MS;
    bool fits = false, alone = false;
    DL_TRY(try_to_admit(download, size, &fits, &alone, err));
    while (!fits && !alone && dl_clock_ms() < until) {
        dl_sleep_ms(RETRY_MS);
        DL_TRY(dl_check_interrupt(err));
        DL_TRY(try_to_admit(download, size, &fits, &alone, err));
    }
    server->refusing_until = fits ? 0 : dl_clock_ms() + UNHEALTHY_MS;
    if (!fits) {
        return dl_fail(
            err, DL_EFAIL, "the disk of %s has no room for %s (%s), and too little may be evicted",
            server->context->home, download->plan.file.name, dl_format_size(download->arena, size));
    }
    return DL_OK;
}

dl_status room_for_upload(dl_server *server, uint64_t size, bool *fits, dl_error *err)
{
    dl_mutex_lock(server->evicting);
    dl_status status =
        make_room(server, size + flights_load(server->flights).outstanding, fits, err);
    dl_mutex_unlock(server->evicting);
    return status;
}

dl_status room_keep_reserve(dl_server *server, dl_error *err)
{
    bool fits = true;
    if (can_refill(server)) {
        dl_mutex_lock(server->evicting);
        dl_status status = make_room(server, 0, &fits, err);
        dl_mutex_unlock(server->evicting);
        DL_TRY(status);
    }
    server->disk_full = !fits;
    if (!fits) {
        return dl_fail(err, DL_EFAIL, "the disk of %s is full, and nothing more may be evicted",
                       server->context->home);
    }
    return DL_OK;
}

dl_status room_keep_limit(dl_server *server, dl_error *err)
{
    uint64_t limit = server->options.max_size, evicted = 0;
    dl_mutex_lock(server->evicting);
    flights_reap(server->flights);
    dl_status status = limit ? usage_evict(server->usage, limit, &evicted, err) : DL_OK;
    dl_mutex_unlock(server->evicting);
    server->count.evictions += evicted;
    return status;
}

bool room_is_short(dl_server *server)
{
    return server->disk_full || dl_clock_ms() < server->refusing_until;
}
