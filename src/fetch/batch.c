/* The loop over many downloads, which share the connections and the rate limit. */
#include "download.h"

#define TOTAL_TASK "All files"
/* Files allowed beyond --jobs. Those waiting for a mirror or a hash hold no connection, but each
 * holds a claim and a thread. */
#define SPARE_FILES 8
#define BURST_US 50000
#define LONGEST_SLEEP_MS 100

void batch_receive(batch *run, size_t size)
{
    dl_fetcher *fetcher = run->fetcher;
    uint64_t limit = fetcher->options.limit_rate;
    run->received += size;
    if (limit == 0) {
        return;
    }
    /* Enforce the limit by sleeping: while nothing reads, the senders slow down. */
    uint64_t began = dl_clock_ms(), now = began;
    run->paid_until_us = DL_MAX(run->paid_until_us + BURST_US, now * 1000) - BURST_US +
                         (uint64_t)size * 1000000 / limit;
    for (; now < run->paid_until_us / 1000 && !dl_interrupted(); now = dl_clock_ms()) {
        dl_sleep_ms((uint32_t)DL_MIN(run->paid_until_us / 1000 - now, LONGEST_SLEEP_MS));
    }
    fetcher->slept_ms += now - began;
}

static bool has_room(const batch *run)
{
    return run->streams < run->fetcher->options.jobs;
}

/* The files that are started but not finished. The loop looks only at these, so that a turn costs
 * the same however many files there are. */
typedef struct {
    dl_arena *arena;
    const downloads *files;
    size_t next;
    downloads active;       /* running, or waiting for another process */
    uint64_t ahead, behind; /* total sizes of the files not started, and of those finished */
} window;

static uint64_t size_of(const download *file)
{
    return file->size_known ? file->size : file->estimate;
}

static bool may_begin(const batch *run, unsigned running)
{
    return has_room(run) && running < run->fetcher->options.jobs + SPARE_FILES;
}

/* Starts files and streams. Each file gets one connection before any gets a second. */
static dl_status hand_out(batch *run, window *view, dl_error *err)
{
    unsigned running = 0;
    DL_EACH (file, &view->active) {
        running += (*file)->state == FILE_RUNNING;
    }
    for (size_t i = 0;
         i < view->active.len || (view->next < view->files->len && may_begin(run, running)); i++) {
        if (i == view->active.len) {
            view->ahead -= size_of(view->files->items[view->next]);
            DL_PUSH(view->arena, &view->active, view->files->items[view->next++]);
        }
        download *file = view->active.items[i];
        if (file->state == FILE_WAITING && may_begin(run, running)) {
            DL_TRY(download_begin(file, err));
            running += file->state == FILE_RUNNING;
        }
        if (file->state == FILE_RUNNING && file->streams.len == 0 && has_room(run)) {
            schedule_stream(file);
        }
    }
    for (bool more = true; more;) {
        more = false;
        DL_EACH (file, &view->active) {
            more |= (*file)->state == FILE_RUNNING && has_room(run) && schedule_stream(*file);
        }
    }
    return DL_OK;
}

/* Reports progress and drops finished files from the window. Returns whether any file remains. */
static bool report(const batch *run, window *view)
{
    uint64_t done = 0, total = 0;
    size_t kept = 0;
    DL_EACH (each, &view->active) {
        download *file = *each;
        if (file->state > FILE_RUNNING) {
            view->behind += size_of(file);
            continue;
        }
        total += size_of(file);
        done += DL_MIN(download_progress(file), size_of(file));
        view->active.items[kept++] = file;
    }
    view->active.len = kept;
    if (view->files->len > 1) {
        dl_progress(&run->fetcher->context->events, TOTAL_TASK, view->behind + done,
                    view->behind + total + view->ahead);
    }
    return kept > 0 || view->next < view->files->len;
}

static dl_status loop(batch *run, const downloads *files, dl_error *err)
{
    DL_SCRATCH(scratch);
    window view = {.arena = scratch, .files = files};
    DL_EACH (file, files) {
        view.ahead += size_of(*file);
    }
    for (bool first = true; report(run, &view); first = false) {
        fetch_turn(run->fetcher, first ? 0 : TICK_MS);
        if (run->broken) {
            return dl_failure(err->status);
        }
        DL_TRY(dl_check_interrupt(err));
        DL_EACH (file, &view.active) {
            DL_TRY((*file)->state == FILE_RUNNING ? download_advance(*file, err) : DL_OK);
        }
        DL_TRY(hand_out(run, &view, err));
    }
    return DL_OK;
}

dl_status batch_run(batch *run, const downloads *files, dl_error *err)
{
    run->err = err;
    dl_status status = loop(run, files, err);
    DL_EACH (file, files) {
        download_suspend(*file);
    }
    dl_finished(&run->fetcher->context->events, TOTAL_TASK);
    return status;
}
