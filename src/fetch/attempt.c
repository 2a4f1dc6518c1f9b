/* One attempt at a small request, on one mirror. */
#include "request.h"

static void give_up_ranges(dl_request *request)
{
    if (request->peer->no_ranges) {
        peer_fail(request->fetcher, request->peer, SAID_UNUSABLE, "it sends a part for the whole");
    }
    request->peer->no_ranges = true;
}

static void refuse_size(dl_request *request)
{
    DL_SCRATCH(scratch);
    if (request->get.length > 0 && request->whole) {
        request->lacks_ranges = request->peer->out = true;
    } else {
        peer_fail(request->fetcher, request->peer, SAID_UNUSABLE, "it sends over the limit of %s",
                  dl_format_size(scratch, request->get.limit));
    }
}

static uint64_t wanted_offset(const dl_get *get, uint64_t total)
{
    if (get->suffix) {
        return total - DL_MIN(total, get->length);
    }
    return DL_MIN(get->offset, total);
}

static bool is_ranged(const dl_request *request)
{
    return request->get.length > 0 && !request->get.head && !request->peer->no_ranges;
}

static bool is_right_range(const dl_request *request, const dl_head *head)
{
    if (!is_ranged(request) || !head->has_total ||
        head->offset != wanted_offset(&request->get, head->total)) {
        return false;
    }
    return !head->has_length ||
           head->length == DL_MIN(request->get.length, head->total - head->offset);
}

/* Returns whether the body is wanted. */
static bool accept_head(dl_request *request, const dl_head *head)
{
    fetch_peer *peer = request->peer;
    int status = head->status;
    bool unsupported = status == 400 || status == 405 || status == 416 || status == 501;
    request->whole = status != 206;
    if (request->get.head && !peer->no_head && (unsupported || status == 403)) {
        peer->no_head = true; /* a signed URL allows only GET */
    } else if ((unsupported && is_ranged(request)) ||
               (status == 206 && !is_right_range(request, head))) {
        give_up_ranges(request);
    } else if (status != 200 && status != 206) {
        peer_fail_status(request->fetcher, peer, head);
    } else if (!request->get.head && head->has_length && head->length > request->get.limit) {
        refuse_size(request);
    } else {
        return true;
    }
    return false;
}

static bool on_head(void *user, const dl_head *head)
{
    dl_request *request = user;
    dl_arena *arena = request->arena;
    request->judged = !accept_head(request, head);
    if (request->judged) {
        return false;
    }
    request->reply = (dl_reply){.offset = head->offset,
                                .total = head->has_total ? head->total : 0,
                                .content_type = dl_strdup(arena, head->content_type),
                                .url = dl_strdup(arena, head->url),
                                .next_query = dl_strdup(arena, head->next_query),
                                .validator = dl_strdup(arena, head->validator)};
    request->found = request->judged = request->get.head;
    return !request->judged;
}

static bool on_body(void *user, const char *bytes, size_t size)
{
    dl_request *request = user;
    if (request->body.len + size > request->get.limit) {
        refuse_size(request);
        request->judged = true;
        return false;
    }
    dl_buf_add(&request->body, bytes, size);
    return true;
}

static void accept_body(dl_request *request)
{
    const dl_get *get = &request->get;
    dl_reply *reply = &request->reply;
    char *body = dl_buf_str(&request->body);
    size_t size = request->body.len;
    const char *fault = get->fault_of ? get->fault_of(body) : NULL;
    if (fault && !dl_url_is_file(request->peer->url)) {
        peer_fail(request->fetcher, request->peer, SAID_BLOCKED, "%s", fault);
        return;
    }
    if (!request->whole) {
        if (size != DL_MIN(get->length, reply->total - reply->offset)) {
            peer_fail(request->fetcher, request->peer, SAID_CUT, "the range has another length");
            return;
        }
    } else if (get->sha256 && !dl_eq(dl_sha256_of(request->arena, body, size), get->sha256)) {
        peer_fail(request->fetcher, request->peer, SAID_WRONG, "the SHA-256 is not %s",
                  get->sha256);
        return;
    } else if (get->git_oid && !dl_eq(dl_git_blob_name(request->arena, body, size), get->git_oid)) {
        peer_fail(request->fetcher, request->peer, SAID_WRONG, "its name in git is not %s",
                  get->git_oid);
        return;
    } else {
        reply->total = size;
        if (get->length > 0) {
            reply->offset = wanted_offset(get, size);
            size = (size_t)DL_MIN(get->length, size - reply->offset);
            body = memcpy(dl_alloc(request->arena, size + 1, 1),
                          dl_buf_str(&request->body) + reply->offset, size);
        }
    }
    reply->body = body;
    reply->size = size;
    request->found = true;
}

static void release(dl_request *request)
{
    request->peer->health->host->requests--;
    request->transfer = NULL;
}

static void on_end(void *user, dl_end end, const char *reason)
{
    dl_request *request = user;
    release(request);
    if (request->judged) {
        return;
    }
    if (end == DL_END_COMPLETE) {
        accept_body(request);
    } else {
        peer_fail_end(request->fetcher, request->peer, end, reason);
    }
}

void attempt_start(dl_request *request, fetch_peer *peer)
{
    const dl_get *get = &request->get;
    char range[48];
    request->peer = peer;
    request->judged = false;
    request->body.len = 0;
    request->window_at = request->fetcher->listened_ms;
    request->window_size = 0;
    if (get->suffix) {
        snprintf(range, sizeof range, "-%" PRIu64, get->length);
    } else {
        snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, get->offset,
                 get->offset + get->length - 1);
    }
    const char *url =
        get->tail ? dl_format(request->arena, "%s%s", peer->url, get->tail) : peer->url;
    dl_call call = {.url = url,
                    .route = peer->mirror->route,
                    .label = peer->label,
                    .accept = get->accept,
                    .range = is_ranged(request) ? range : NULL,
                    .head_only = get->head && !peer->no_head,
                    .compressed = !get->head && get->length == 0,
                    .user = request,
                    .on_head = on_head,
                    .on_body = on_body,
                    .on_end = on_end};
    peer->health->host->requests++;
    request->transfer = dl_net_start(request->fetcher->net, &call);
}

void attempt_cancel(dl_request *request)
{
    if (request->transfer) {
        dl_net_cancel(request->transfer);
        release(request);
    }
}

void attempt_watch(dl_request *request, uint64_t patience_ms)
{
    uint64_t now = request->fetcher->listened_ms, passed = now - request->window_at;
    if (request->body.len - request->window_size > SPEED_FLOOR * patience_ms / 1000) {
        request->window_at = now;
        request->window_size = request->body.len;
    } else if (passed >= patience_ms) {
        attempt_cancel(request);
        if (!request->judged) {
            peer_fail(request->fetcher, request->peer, SAID_SLOW, "%s in %.3g s",
                      request->body.len ? "next to nothing" : "no data",
                      (double)patience_ms / 1000);
        }
    }
}
