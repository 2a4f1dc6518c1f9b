/* Which range to ask of which mirror next. */
#include "download.h"

#define STREAMS_PER_MIRROR 4
#define SMALLEST_RANGE (2 * DL_MIB)
#define FIRST_RANGE (4 * DL_MIB)
#define LARGEST_RANGE (128 * DL_MIB)
#define RANGE_SECONDS 5
/* A file smaller than this is fetched in one request. */
#define WORTH_SPLITTING (8 * DL_MIB)
/* The speed assumed for a mirror that has not been measured. */
#define ASSUMED_RATE DL_MIB
#define RESCUE_AFTER_MS 2000

static uint64_t rate_of(const fetch_peer *peer)
{
    return peer->health->rate ? peer->health->rate : ASSUMED_RATE;
}

static bool is_candidate(fetch_peer *peer)
{
    return peer_alive(peer) && !peer->doubtful && peer_rested(peer);
}

static bool has_room(const fetch_peer *peer)
{
    const fetch_host *host = peer->health->host;
    /* A mirror that is failing, or lacks range support, gets only one connection. */
    unsigned most = peer->failures || peer->no_ranges ? 1 : STREAMS_PER_MIRROR;
    return peer->streams < most && host->files < host->file_limit &&
           (!host->limit || host->files + host->requests < host->limit);
}

/* Whether the peer should be used only when no better one is available. */
static bool is_poor(const download *file, const fetch_peer *peer)
{
    const fetch_health *health = peer->health;
    bool outrun = false;
    DL_EACH (other, &file->peers) {
        outrun |= !(*other)->out && !(*other)->health->distrusted && health->rate &&
                  (*other)->health->rate / 8 > health->rate;
    }
    return outrun || health->rate == 1 || health->distrusted || health->strikes > 0 ||
           (peer->no_ranges && (file->pieces.len > 0 || file->streams.len > 0));
}

static fetch_peer *choose_peer(download *file)
{
    fetch_peer *best = NULL, *poor = NULL;
    bool good_is_busy = false;
    DL_EACH (each, &file->peers) {
        fetch_peer *peer = *each;
        if (!is_candidate(peer) || (file->solo && peer != file->solo)) {
            continue;
        }
        if (!is_poor(file, peer) || (file->solo && !peer->no_ranges)) {
            good_is_busy = true;
            if (has_room(peer) && (!best || peer->streams < best->streams)) {
                best = peer;
            }
        } else if (has_room(peer) && (!poor || peer->failures < poor->failures)) {
            poor = peer;
        }
    }
    if (best || good_is_busy || file->streams.len > 0) {
        return best;
    }
    return poor;
}

/* Returns the first range that is neither written nor being fetched. *open is the total of
 * those. */
static piece open_range(const download *file, uint64_t *open)
{
    DL_SCRATCH(scratch);
    pieces taken = {0};
    DL_EACH (each, &file->pieces) {
        DL_PUSH(scratch, &taken, *each);
    }
    DL_EACH (flow, &file->streams) {
        if ((*flow)->written < (*flow)->end) {
            pieces_add(scratch, &taken, (piece){(*flow)->written, (*flow)->end, NULL});
        }
    }
    uint64_t size = file->size_known ? file->size : OPEN_END;
    *open = size - pieces_size(&taken);
    return pieces_gap(&taken, size);
}

/* Chooses a range's length: long enough that the pause between requests does not matter, and
 * shorter towards the end, so that all connections finish together with little left to hash. */
static uint64_t range_length(const download *file, const fetch_peer *peer, uint64_t open)
{
    uint64_t rate = peer->health->rate;
    uint64_t share = open / (2 * DL_MAX(file->streams.len + 1, STREAMS_PER_MIRROR));
    uint64_t least = DL_MAX(SMALLEST_RANGE, DL_MIN(rate / 2, 4 * FIRST_RANGE));
    if (!rate) {
        return FIRST_RANGE;
    }
    return DL_MAX(least, DL_MIN(DL_MIN(rate * RANGE_SECONDS, share), LARGEST_RANGE));
}

static bool is_splittable(const download *file)
{
    return file->artifact.sha256 &&
           (file->size_known ? file->size : file->estimate) >= WORTH_SPLITTING;
}

/* Takes over the tail of the stream that would finish last. */
static bool share_a_tail(download *file, fetch_peer *peer)
{
    stream *last = NULL;
    uint64_t longest = 1; /* seconds; less is not worth a connection */
    DL_EACH (each, &file->streams) {
        stream *flow = *each;
        uint64_t left = flow->end - flow->position;
        if (flow->rate && left >= 2 * SMALLEST_RANGE && left / flow->rate > longest) {
            longest = left / flow->rate;
            last = flow;
        }
    }
    if (!last) {
        return false;
    }
    uint64_t end = last->end, left = end - last->position;
    double part = (double)rate_of(peer) / (double)(rate_of(peer) + last->rate);
    uint64_t length = DL_MIN((uint64_t)((double)left * part), left - SMALLEST_RANGE / 2);
    if (length < SMALLEST_RANGE) {
        return false;
    }
    last->end = end - length;
    stream_start(file, peer, last->end, end);
    return true;
}

static bool start_at(download *file, fetch_peer *peer)
{
    if (download_is_single(file) && file->solo != peer) {
        file->solo = peer;
        download_drop_all(file);
    }
    if (!download_can_resume(file)) {
        download_drop_all(file);
    }
    if (peer->no_ranges) {
        /* The peer will send the whole file, so drop the pieces past the first gap. */
        uint64_t prefix = pieces_prefix(&file->pieces);
        while (file->pieces.len > 0 && file->pieces.items[file->pieces.len - 1].end > prefix) {
            file->pieces.len--;
        }
    }
    uint64_t open = 0;
    piece range = open_range(file, &open);
    if (range.start == range.end) {
        return !peer->no_ranges && share_a_tail(file, peer);
    }
    bool alone = peer->health->host->file_limit == 1 || file->batch->fetcher->options.jobs == 1;
    uint64_t length = range_length(file, peer, open);
    if (is_splittable(file) && !peer->no_ranges && !alone &&
        range.end - range.start >= length + SMALLEST_RANGE) {
        range.end = range.start + length;
    }
    stream_start(file, peer, range.start, range.end);
    return true;
}

bool schedule_stream(download *file)
{
    bool answered = false;
    if (file->restart || (file->size_known && pieces_prefix(&file->pieces) == file->size)) {
        return false;
    }
    DL_EACH (flow, &file->streams) {
        answered |= (*flow)->answered || (*flow)->peer->delivered;
    }
    /* Open more connections only once a mirror has confirmed the size. */
    if (file->streams.len > 0 && !(answered && file->size_known && is_splittable(file))) {
        return false;
    }
    fetch_peer *peer = choose_peer(file);
    return peer && start_at(file, peer);
}

/* Whether `peer` would finish the stream's range far sooner, or the whole file if it must
 * restart. */
static bool would_outrun(const download *file, const stream *flow, const fetch_peer *peer)
{
    bool keeps_bytes = !peer->no_ranges && download_can_resume(file) &&
                       (!download_is_single(file) || peer == flow->peer);
    if (keeps_bytes) {
        /* Reconnecting to the same mirror helps only if this connection is far below its usual
         * speed. */
        if (peer == flow->peer) {
            return peer->health->rate / 32 > flow->rate;
        }
        return rate_of(peer) / 4 > flow->rate;
    }
    uint64_t rate = 1, size = file->size_known ? file->size : DL_MAX(file->estimate, DL_MIB);
    DL_EACH (other, &file->streams) {
        rate += (*other)->rate ? (*other)->rate : ASSUMED_RATE;
    }
    uint64_t left = size - DL_MIN(size, download_progress(file));
    return peer != flow->peer &&
           (double)left / (double)rate > 4.0 * (double)size / (double)rate_of(peer);
}

static fetch_peer *rescuer(download *file, const stream *flow)
{
    fetch_peer *best = NULL;
    DL_EACH (each, &file->peers) {
        fetch_peer *peer = *each;
        bool available = peer == flow->peer || peer->streams > 0 || has_room(peer) ||
                         peer->health->host == flow->peer->health->host;
        if (is_candidate(peer) && available && would_outrun(file, flow, peer) &&
            (!best || rate_of(peer) > rate_of(best))) {
            best = peer;
        }
    }
    return best;
}

void schedule_rescue(download *file)
{
    dl_fetcher *fetcher = file->batch->fetcher;
    DL_EACH (each, &file->streams) {
        stream *flow = *each;
        bool lagging =
            flow->rate && fetcher->listened_ms - flow->began_at >= RESCUE_AFTER_MS &&
            (!flow->answered || (flow->skip + flow->end - flow->position) / flow->rate > 1);
        fetch_peer *peer = lagging ? rescuer(file, flow) : NULL;
        if (!peer) {
            continue;
        }
        fetch_peer *slow = flow->peer;
        dl_detail(&fetcher->context->events, "%s: too slow at %s/s; asking %s", slow->name,
                  dl_format_size(flow->arena, flow->rate), peer->name);
        bool takes_all = peer->no_ranges || (file->solo && peer != slow);
        DL_EACH (other, &file->streams) {
            if (takes_all || *other == flow) {
                stream_stop(*other);
            }
        }
        slow->health->rate = flow->rate;
        download_reap(file);
        if (file->solo && !download_is_single(file)) {
            file->solo = peer;
        }
        if (has_room(peer)) {
            start_at(file, peer);
        }
        return;
    }
}
