/* Replies from files: stored ones, and those that are still arriving. */
#include "dlenv/platform/socket.h"
#include "server.h"

#define BLOCK ((size_t)(128 * DL_KIB))
#define WAIT_MS 250
/* How long a range request waits for the download to finish, so that it can get just its range. */
#define RANGE_PATIENCE_MS 1000

range_kind range_parse(const char *header, uint64_t total, uint64_t *start, uint64_t *end)
{
    DL_SCRATCH(scratch);
    const char *text = dl_lower(scratch, dl_or(header, ""));
    uint64_t first = 0, last = UINT64_MAX;
    *start = 0;
    *end = total;
    if (!dl_starts(text, "bytes=")) {
        return RANGE_WHOLE;
    }
    dl_strs ends = dl_split(scratch, dl_trim(scratch, text + strlen("bytes=")), '-');
    if (ends.len != 2 || (!*ends.items[0] && !*ends.items[1]) ||
        (*ends.items[0] && !dl_parse_u64(ends.items[0], &first)) ||
        (*ends.items[1] && !dl_parse_u64(ends.items[1], &last)) || last < first) {
        return RANGE_WHOLE;
    }
    if (!*ends.items[0]) {
        first = total - DL_MIN(total, last);
        last = UINT64_MAX;
    }
    if (first >= total) {
        return RANGE_BEYOND;
    }
    *start = first;
    *end = DL_MIN(last, total - 1) + 1;
    return RANGE_PART;
}

typedef struct {
    request *req;
    range_kind kind;
    uint64_t start, end, total; /* `end` and `total` may both be MHD_SIZE_UNKNOWN */
    const char *etag;           /* or NULL */
    dl_file *file;
    uint64_t base; /* where the body starts in that file */
    flight *download;
    uint64_t epoch;
} body;

static body *plan_body(request *req, const char *sha256, uint64_t total)
{
    body *plan = DL_NEW(req->arena, body);
    *plan = (body){.req = req, .total = total};
    plan->etag = sha256 ? dl_format(req->arena, "\"%s\"", sha256) : NULL;
    const char *condition = request_header(req, "If-Range");
    bool ranged =
        !req->head && total != MHD_SIZE_UNKNOWN && (!condition || dl_eq(condition, plan->etag));
    plan->kind =
        range_parse(ranged ? request_header(req, "Range") : NULL, total, &plan->start, &plan->end);
    return plan;
}

static void state_lifetime(request *req)
{
    bool fixed =
        dl_starts(req->address, DL_REMOTE_BLOBS) && req->status != MHD_HTTP_PRECONDITION_FAILED;
    reply_header(req, "Cache-Control", fixed ? "max-age=31536000, immutable" : "no-cache");
}

static void reply_body(const body *plan, struct MHD_Response *response)
{
    request *req = plan->req;
    reply_with(req, plan->kind == RANGE_PART ? MHD_HTTP_PARTIAL_CONTENT : MHD_HTTP_OK, response,
               plan->end == MHD_SIZE_UNKNOWN ? 0 : plan->end - plan->start);
    reply_header(req, "Content-Type", "application/octet-stream");
    state_lifetime(req);
    if (plan->etag) {
        reply_header(req, "ETag", plan->etag);
    }
    if (plan->kind == RANGE_PART) {
        reply_header(req, "Content-Range",
                     dl_format(req->arena, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, plan->start,
                               plan->end - 1, plan->total));
    }
}

static ssize_t read_up_to(const body *plan, uint64_t offset, uint64_t end, char *buffer,
                          size_t size)
{
    dl_error ignored; /* the client sees a reply cut short */
    size_t got = 0;
    dl_status status = dl_file_read_at(plan->file, buffer, (size_t)DL_MIN(size, end - offset),
                                       plan->base + offset, &got, &ignored);
    if (status == DL_OK && got > 0) {
        return (ssize_t)got;
    }
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

static ssize_t read_stored(void *user, uint64_t position, char *buffer, size_t size)
{
    const body *plan = user;
    return read_up_to(plan, plan->start + position, plan->end, buffer, size);
}

dl_status send_blob(request *req, const dl_blob *blob, dl_error *err)
{
    body *plan = plan_body(req, blob->sha256, blob->size);
    uint64_t length = plan->end - plan->start;
    if (request_is_use(req)) {
        usage_count(req->server->usage, blob->sha256);
    }
    if (reply_conditional(req, plan->etag, blob->size)) {
        state_lifetime(req);
        return DL_OK;
    }
    if (plan->kind == RANGE_BEYOND) {
        reply_status(req, MHD_HTTP_RANGE_NOT_SATISFIABLE, "the file ends before that range");
        reply_header(req, "Content-Range", dl_format(req->arena, "bytes */%" PRIu64, blob->size));
        return DL_OK;
    }
    int descriptor = dl_open_sendable(blob->path);
    if (descriptor >= 0) {
        reply_body(plan, MHD_create_response_from_fd_at_offset64(length, descriptor, plan->start));
    } else {
        DL_TRY(dl_file_open(req->arena, blob->path, DL_OPEN_READ, &plan->file, err));
        reply_body(plan, MHD_create_response_from_callback(length, BLOCK, read_stored, plan, NULL));
    }
    reply_header(req, "Accept-Ranges", "bytes");
    return DL_OK;
}

dl_status send_document(request *req, const dl_large_document *bytes, const char *version)
{
    body *plan = DL_NEW(req->arena, body);
    *plan = (body){.req = req,
                   .end = bytes->size,
                   .total = bytes->size,
                   .etag = dl_format(req->arena, "\"%s\"", version),
                   .file = bytes->file,
                   .base = bytes->start};
    if (reply_conditional(req, plan->etag, bytes->size)) {
        state_lifetime(req);
    } else {
        reply_body(plan,
                   MHD_create_response_from_callback(bytes->size, BLOCK, read_stored, plan, NULL));
    }
    return DL_OK;
}

dl_status send_size(request *req, uint64_t size)
{
    body *plan = plan_body(req, NULL, size ? size : MHD_SIZE_UNKNOWN);
    reply_body(plan, response_without_body(plan->total));
    return DL_OK;
}

/* Whether the bytes that were streamed are exactly those of the verified blob. */
static bool is_proven(const body *plan, const flight_state *state)
{
    return !state->failure && state->blob.path && state->ready == state->blob.size &&
           (plan->total == MHD_SIZE_UNKNOWN || plan->total == state->blob.size);
}

static ssize_t read_arriving(void *user, uint64_t position, char *buffer, size_t size)
{
    body *plan = user;
    uint64_t offset = plan->start + position;
    /* Hold back the last byte until the digest has been checked. */
    uint64_t beyond = offset + 1 == plan->end ? UINT64_MAX : offset;
    flight_state state;
    request_busy(plan->req, true);
    do {
        state = flight_wait(plan->download, beyond, plan->epoch, WAIT_MS);
    } while (!state.landed && state.epoch == plan->epoch && state.ready <= beyond);
    request_busy(plan->req, false);
    if (state.epoch != plan->epoch || (state.landed && !is_proven(plan, &state))) {
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    if (state.landed && offset == state.ready) {
        return MHD_CONTENT_READER_END_OF_STREAM;
    }
    uint64_t end = DL_MIN(state.ready, state.landed ? plan->end : plan->end - 1);
    return read_up_to(plan, offset, end, buffer, size);
}

/* Starts streaming. A range is honoured only if it can start now and runs to the end of the file.
 * Any other would stall until the whole file is checked, so the client gets the whole file. */
static void begin_stream(request *req, flight *download, const flight_state *state)
{
    const char *sha256 = download->plan.file.sha256;
    body *plan = plan_body(req, sha256, state->total ? state->total : MHD_SIZE_UNKNOWN);
    if (plan->kind != RANGE_PART || plan->start > state->ready || plan->end != plan->total) {
        plan->kind = range_parse(NULL, plan->total, &plan->start, &plan->end);
    }
    plan->download = download;
    plan->file = state->file;
    plan->epoch = state->epoch;
    if (sha256 && request_is_use(req)) {
        usage_count(req->server->usage, sha256);
    }
    reply_body(plan, MHD_create_response_from_callback(plan->end - plan->start, BLOCK,
                                                       read_arriving, plan, NULL));
}

dl_status send_flight(request *req, flight *download, dl_error *err)
{
    uint64_t stream_at = 0;
    if (request_header(req, "Range")) {
        stream_at = dl_clock_ms() + RANGE_PATIENCE_MS;
    }
    /* In HTTP/1.0, a reply of unknown length that is cut short looks complete. */
    bool has_chunks = !dl_eq(req->version, MHD_HTTP_VERSION_1_0);
    flight_state state = {0};
    for (;;) {
        state = flight_wait(download, state.ready, state.epoch, WAIT_MS);
        if (state.landed) {
            break;
        }
        bool partly = state.ready > 0 && (state.total ? state.ready < state.total : has_chunks);
        if (partly && dl_clock_ms() >= stream_at) {
            begin_stream(req, download, &state);
            return DL_OK;
        }
    }
    if (state.failure) {
        *err = *state.failure;
        return dl_failure(err->status);
    }
    if (state.blob.path) {
        return send_blob(req, &state.blob, err);
    }
    return reply_absent(req);
}
