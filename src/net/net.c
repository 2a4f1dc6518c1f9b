#include "transfer.h"

#define IDLE_CONNECTIONS 64L

static void close_net(void *resource)
{
    dl_net *net = resource;
    while (net->transfers.len > 0) {
        dl_net_cancel(net->transfers.items[0]);
    }
    curl_multi_cleanup(net->multi);
    curl_global_cleanup();
}

dl_status dl_net_open(dl_arena *arena, const dl_context *context, const dl_net_options *options,
                      dl_net **net, dl_error *err)
{
    dl_net *made = DL_NEW(arena, dl_net);
    *made = (dl_net){.arena = arena, .context = context};
    DL_TRY(net_access_load(made, options, err));
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        return dl_fail(err, DL_EFAIL, "cannot start libcurl");
    }
    dl_defer(arena, close_net, made);
    /* Create no multi handle offline: it opens a socket pair of its own. */
    if (!context->offline) {
        made->multi = curl_multi_init();
        curl_multi_setopt(made->multi, CURLMOPT_MAXCONNECTS, IDLE_CONNECTIONS);
    }
    *net = made;
    return DL_OK;
}

void net_end(dl_transfer *transfer, dl_end end, const char *reason)
{
    transfer->ended = true;
    transfer->end = end;
    transfer->reason = dl_strdup(transfer->arena, reason);
}

dl_transfer *dl_net_start(dl_net *net, const dl_call *call)
{
    dl_arena *arena = dl_arena_new();
    dl_transfer *transfer = DL_NEW(arena, dl_transfer);
    *transfer = (dl_transfer){.arena = arena, .net = net, .call = *call};
    transfer->call.label = dl_strdup(arena, call->label);
    transfer->call.accept = dl_strdup(arena, call->accept);
    transfer->call.range = dl_strdup(arena, call->range);
    transfer->call.method = dl_strdup(arena, call->method);
    transfer->call.headers = (dl_strs){0};
    DL_EACH (header, &call->headers) {
        DL_PUSH(arena, &transfer->call.headers, dl_strdup(arena, *header));
    }
    DL_PUSH(net->arena, &net->transfers, transfer);
    if (!dl_url_parse(arena, NULL, call->url, &transfer->first)) {
        net_end(transfer, DL_END_REFUSED, "the URL is malformed");
        return transfer;
    }
    transfer->url = transfer->first;
    if (dl_url_is_file(transfer->url.text)) {
        return transfer;
    }
    if (net->context->offline) {
        net_end(transfer, DL_END_REFUSED, "--offline forbids asking");
    } else {
        net_http_start(transfer);
    }
    return transfer;
}

void dl_net_cancel(dl_transfer *transfer)
{
    dl_net *net = transfer->net;
    for (size_t i = 0; i < net->transfers.len; i++) {
        if (net->transfers.items[i] == transfer) {
            net->transfers.items[i] = net->transfers.items[--net->transfers.len];
            break;
        }
    }
    net_http_release(transfer);
    dl_arena_free(transfer->arena);
}

static void move_http(dl_net *net, uint32_t wait_ms)
{
    int count = 0;
    if (wait_ms > 0) {
        curl_multi_poll(net->multi, NULL, 0, (int)wait_ms, NULL);
    }
    curl_multi_perform(net->multi, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(net->multi, &count));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        net_http_done((dl_transfer *)transfer, message->data.result);
    }
}

void dl_net_poll(dl_net *net, uint32_t wait_ms)
{
    DL_EACH (transfer, &net->transfers) {
        if (!(*transfer)->ended && !(*transfer)->easy) {
            net_file_step(*transfer);
        }
        wait_ms = (*transfer)->easy ? wait_ms : 0;
    }
    if (net->multi) {
        move_http(net, wait_ms);
    } else {
        dl_sleep_ms(DL_MIN(wait_ms, 2)); /* offline, dl_net_wake cannot end a longer wait */
    }
    for (size_t i = net->transfers.len; i-- > 0;) {
        dl_transfer *transfer = net->transfers.items[i];
        if (transfer->ended) {
            transfer->call.on_end(transfer->call.user, transfer->end, transfer->reason);
            dl_net_cancel(transfer);
        }
    }
}

void dl_net_wake(dl_net *net)
{
    if (net->multi) {
        curl_multi_wakeup(net->multi);
    }
}
