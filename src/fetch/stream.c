/* One connection that carries one range of a file, and what its reply shows about the mirror. */
#include "download.h"

#define BUFFER ((size_t)(256 * DL_KIB))
#define SAMPLE_MS 1000
#define SHORT_WAIT_MS 10000
/* A reply with no length is cut off after this many bytes, if the file's size is unknown. */
#define ENDLESS_LIMIT (4 * DL_GIB)
/* A shorter transfer measures latency rather than speed. */
#define MEASURABLE (256 * DL_KIB)

static dl_fetcher *fetcher_of(const stream *flow)
{
    return flow->file->batch->fetcher;
}

static void flush(stream *flow)
{
    if (flow->position > flow->written) {
        download_write(flow->file, flow->peer, flow->written, flow->buffer,
                       (size_t)(flow->position - flow->written));
        flow->written = flow->position;
    }
}

/* Whether to count this stream's failure. Streams started together fail together, and count
 * once. */
static bool counts(stream *flow)
{
    bool first = !flow->judged && flow->epoch == flow->peer->epoch;
    flow->judged = true;
    return first;
}

/* Handles a mirror that disagrees with the size from another mirror. The first size stands while
 * any other mirror is left to ask; otherwise the download restarts. */
static void dispute_size(stream *flow)
{
    bool alone = true;
    DL_EACH (other, &flow->file->peers) {
        alone &= *other == flow->peer || (*other)->out || (*other)->doubtful ||
                 (*other)->after == flow->peer;
    }
    flow->file->restart = alone;
    flow->peer->doubtful = !alone;
}

static bool agrees_on_size(stream *flow, const dl_head *head)
{
    const download *file = flow->file;
    if (head->has_total && head->total == file->size) {
        return true;
    }
    if (!file->artifact.size) {
        dispute_size(flow);
    } else {
        peer_fail(fetcher_of(flow), flow->peer, SAID_WRONG,
                  "a %s of %" PRIu64 " bytes, and the lock says %" PRIu64,
                  flow->is_page ? "web page" : "file", head->total, file->size);
    }
    return false;
}

/* With no digest, only a matching ETag shows that a resumed range belongs to the same file. */
static bool is_same_file(stream *flow, const dl_head *head)
{
    download *file = flow->file;
    if (file->artifact.sha256) {
        return true;
    }
    file->restart = flow->start > 0 && !(head->etag && dl_eq(file->etag, head->etag));
    file->etag = dl_strdup(file->arena, head->etag);
    return !file->restart;
}

/* If a host refuses one connection while serving others, lowers its limit and returns true. */
static bool was_one_too_many(stream *flow, const dl_head *head)
{
    fetch_health *health = flow->peer->health;
    bool crowded = head->status == 429 || head->status == 503 ||
                   (head->status == 403 && flow->peer->delivered);
    if (!crowded || health->host->files < 2 || !health->proven ||
        head->retry_after_ms > SHORT_WAIT_MS) {
        return false;
    }
    health->host->file_limit = DL_MIN(health->host->file_limit, health->host->files - 1);
    health->host->limit_changed_at = dl_clock_ms();
    health->not_before = DL_MAX(health->not_before, dl_clock_ms() + head->retry_after_ms);
    return true;
}

/* Raises a lowered connection limit again, since the refusal may have been a passing overload. */
static void relax_limit(fetch_host *host)
{
    if (host->file_limit < (host->limit ? host->limit : FILES_PER_HOST) &&
        dl_clock_ms() - host->limit_changed_at > SHORT_WAIT_MS) {
        host->file_limit++;
        host->limit_changed_at = dl_clock_ms();
    }
}

static bool accept_status(stream *flow, const dl_head *head)
{
    fetch_peer *peer = flow->peer;
    int status = head->status;
    bool bad_range = flow->ranged && (status == 400 || status == 416 || status == 501);
    if (status == 206) {
        bad_range = head->offset != (flow->ranged ? flow->start : 0);
    } else if (status == 200) {
        bad_range = flow->ranged && flow->start > 0;
    }
    if (bad_range && !flow->ranged) {
        peer_fail(fetcher_of(flow), peer, SAID_UNUSABLE, "it sends a part for the whole");
    } else if (bad_range) {
        dl_detail(&fetcher_of(flow)->context->events, "%s does not serve ranges", peer->name);
        peer->no_ranges = true;
    } else if (status == 200 || status == 206) {
        peer->no_ranges |= flow->ranged && status == 200;
        return true;
    } else if (!was_one_too_many(flow, head) && counts(flow)) {
        peer_fail_status(fetcher_of(flow), peer, head);
    }
    return false;
}

static bool adopt_size(stream *flow, uint64_t size)
{
    download *file = flow->file;
    dl_error err;
    if (size > UNSTATED_SIZE_LIMIT || size < flow->start) {
        file->restart = size < flow->start;
        if (!file->restart) {
            peer_fail(fetcher_of(flow), flow->peer, SAID_UNUSABLE, "it claims a size of %s",
                      dl_format_size(flow->arena, size));
        }
        return false;
    }
    if (size > file->estimate &&
        dl_store_require_space(fetcher_of(flow)->store, size - flow->start, size, &err) != DL_OK) {
        peer_fail(fetcher_of(flow), flow->peer, SAID_UNUSABLE, "%.300s", err.message);
        return false;
    }
    file->size_known = true;
    file->size = size;
    flow->end = DL_MIN(flow->end, size);
    return true;
}

static bool accept_size(stream *flow, const dl_head *head)
{
    download *file = flow->file;
    fetch_peer *peer = flow->peer;
    if (file->size_known && (head->has_total || !file->artifact.size)) {
        return agrees_on_size(flow, head);
    }
    if (flow->is_page && !file->artifact.sha256) {
        peer_fail(fetcher_of(flow), peer, SAID_WRONG, "a web page in place of the file");
        return false;
    }
    bool unbounded = !file->size_known && !head->has_total;
    if (unbounded && head->status == 206) {
        peer->no_ranges = true; /* the range's end would be mistaken for the file's */
        return false;
    }
    if ((flow->is_page || unbounded) && !peer->last_resort && file->peers.len > 1) {
        peer->doubtful = true;
        return false;
    }
    return !head->has_total || adopt_size(flow, head->total);
}

static bool on_head(void *user, const dl_head *head)
{
    stream *flow = user;
    download *file = flow->file;
    flow->is_page = dl_eq(head->content_type, "text/html");
    if (!accept_status(flow, head) || !is_same_file(flow, head) || !accept_size(flow, head)) {
        flow->judged = true;
        return false;
    }
    if (head->status == 200 && file->streams.len == 1 && file->pieces.len == 0) {
        /* The mirror is sending the whole file anyway, so take all of it. */
        flow->end = file->size_known ? file->size : OPEN_END;
    }
    flow->answered = true;
    flow->peer->health->proven = true;
    flow->skip = flow->start - head->offset;
    flow->reply_end = head->has_length ? head->offset + head->length : OPEN_END;
    return true;
}

static bool on_body(void *user, const char *bytes, size_t size)
{
    stream *flow = user;
    download *file = flow->file;
    size_t skipped = (size_t)DL_MIN(flow->skip, size);
    flow->received += size;
    flow->skip -= skipped;
    batch_receive(file->batch, size);
    for (size_t at = skipped; at < size && flow->position < flow->end;) {
        size_t used = (size_t)(flow->position - flow->written);
        size_t taken = (size_t)DL_MIN(DL_MIN(size - at, BUFFER - used), flow->end - flow->position);
        memcpy(flow->buffer + used, bytes + at, taken);
        flow->position += taken;
        at += taken;
        if (used + taken == BUFFER) {
            flush(flow);
        }
    }
    if (!file->size_known && flow->position > (file->estimate ? file->estimate : ENDLESS_LIMIT)) {
        peer_fail(fetcher_of(flow), flow->peer, SAID_WRONG, "its reply does not end");
        flow->judged = true;
    }
    /* If the reply ends at `end` anyway, let it finish, so that its connection can be reused. */
    return !flow->judged && !file->batch->broken && !dl_interrupted() &&
           (flow->position < flow->end || flow->reply_end == flow->end);
}

static void release(stream *flow)
{
    fetch_peer *peer = flow->peer;
    uint64_t gained = flow->position - flow->start;
    uint64_t took = DL_MAX(fetcher_of(flow)->listened_ms - flow->began_at, 1);
    flush(flow);
    flow->transfer = NULL;
    peer->streams--;
    peer->health->host->files--;
    flow->file->batch->streams--;
    /* Count only progress large enough that a mirror which keeps failing still finishes in time. */
    bool sizeable = gained > 0 && gained >= DL_MIN(SPEED_FLOOR, flow->file->size / 64);
    bool finished = flow->answered && flow->position == flow->end;
    bool advanced =
        sizeable && gained * 1000 / took >= SPEED_FLOOR && download_can_resume(flow->file);
    if (finished || advanced) {
        peer_succeeded(peer);
        relax_limit(peer->health->host);
    }
    if (flow->received >= MEASURABLE) {
        uint64_t rate = flow->received * 1000 / took;
        peer->health->rate = peer->health->rate ? (peer->health->rate + rate) / 2 : rate;
    }
}

static void on_end(void *user, dl_end end, const char *reason)
{
    stream *flow = user;
    download *file = flow->file;
    fetch_peer *peer = flow->peer;
    bool complete = end == DL_END_COMPLETE && !flow->judged;
    /* A reply with no length looks complete even when truncated, so compare with the estimate. */
    bool is_short = !file->artifact.sha256 && flow->position < file->estimate;
    if (complete && !file->size_known && !is_short) {
        file->restart = flow->skip > 0;
        file->size_known = !file->restart;
        file->size = flow->end = flow->position;
    }
    release(flow);
    if (end == DL_END_STOPPED || (flow->answered && flow->position == flow->end) || !counts(flow)) {
        return;
    }
    if (complete && flow->is_page) {
        peer_fail(fetcher_of(flow), peer, SAID_WRONG, "a web page in place of the file");
    } else if (flow->answered) {
        peer_fail(fetcher_of(flow), peer, SAID_CUT,
                  "the transfer broke off at byte %" PRIu64 "%s%s", flow->position - flow->skip,
                  complete ? "" : ": ", complete ? "" : reason);
        if (peer->failures == 1 && peer->delivered) {
            peer->not_before = 0;
        }
    } else {
        peer_fail_end(fetcher_of(flow), peer, end, reason);
    }
}

void stream_start(download *file, fetch_peer *peer, uint64_t start, uint64_t end)
{
    dl_fetcher *fetcher = file->batch->fetcher;
    dl_arena *arena = dl_arena_new();
    stream *flow = DL_NEW(arena, stream);
    bool to_the_end = end == OPEN_END || (file->size_known && end == file->size);
    *flow = (stream){.arena = arena,
                     .file = file,
                     .peer = peer,
                     .epoch = peer->epoch,
                     .ranged = !peer->no_ranges && (start > 0 || !to_the_end),
                     .start = start,
                     .written = start,
                     .position = start,
                     .end = end,
                     .buffer = dl_alloc(arena, BUFFER, 1)};
    flow->began_at = flow->sampled_at = flow->window_at = fetcher->listened_ms;
    const char *range = to_the_end ? dl_format(arena, "%" PRIu64 "-", start)
                                   : dl_format(arena, "%" PRIu64 "-%" PRIu64, start, end - 1);
    dl_call call = {.url = peer->url,
                    .route = peer->mirror->route,
                    .label = peer->label,
                    .range = flow->ranged ? range : NULL,
                    .large = true,
                    .user = flow,
                    .on_head = on_head,
                    .on_body = on_body,
                    .on_end = on_end};
    file->last_asked = peer;
    peer->streams++;
    peer->health->host->files++;
    file->batch->streams++;
    DL_PUSH(file->arena, &file->streams, flow);
    flow->transfer = dl_net_start(fetcher->net, &call);
}

void stream_stop(stream *flow)
{
    if (flow->transfer) {
        dl_net_cancel(flow->transfer);
        release(flow);
    }
}

void stream_watch(stream *flow)
{
    dl_fetcher *fetcher = fetcher_of(flow);
    uint64_t now = fetcher->listened_ms, timeout = fetcher->options.timeout_ms;
    if (now - flow->sampled_at >= SAMPLE_MS) {
        flow->rate = DL_MAX((flow->received - flow->sampled) * 1000 / (now - flow->sampled_at), 1);
        flow->sampled = flow->received;
        flow->sampled_at = now;
        flush(flow);
        if (flow->rate >= SPEED_FLOOR) {
            flow->peer->health->rate = DL_MAX(flow->peer->health->rate, flow->rate);
        }
    }
    if (flow->received - flow->window > SPEED_FLOOR * timeout / 1000) {
        flow->window = flow->received;
        flow->window_at = now;
    } else if (now - flow->window_at >= timeout) {
        uint64_t lately = flow->received - flow->window;
        stream_stop(flow);
        flow->peer->health->rate = 1;
        if (counts(flow)) {
            peer_fail(fetcher, flow->peer, SAID_SLOW, "%s in %.3g s",
                      !flow->answered ? "no answer"
                                      : dl_format(flow->arena, "%" PRIu64 " bytes", lately),
                      (double)timeout / 1000);
        }
    }
}
