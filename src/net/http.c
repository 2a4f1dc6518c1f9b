/* One HTTP request. Redirects are followed here and not by libcurl, so that each hop gets only
 * the credentials of its own host. */
#include "transfer.h"

#define MAX_REDIRECTS 10
#define LARGE_BUFFER (512 * 1024L)
/* An unwanted body up to this size is read anyway, to keep the connection. */
#define DRAIN_LIMIT (64 * DL_KIB)

static void forget_head(dl_transfer *transfer)
{
    transfer->head = (dl_head){.url = transfer->url.text, .content_type = ""};
    transfer->head_done = transfer->unwanted = transfer->encoded = false;
    transfer->location = transfer->date = transfer->last_modified = NULL;
}

static bool is_redirect(const dl_transfer *transfer)
{
    return transfer->head_done && transfer->head.status / 100 == 3 && transfer->location &&
           !transfer->call.method;
}

/* Returns whether to go on reading. */
static bool finish_head(dl_transfer *transfer)
{
    dl_head *head = &transfer->head;
    long status = 0;
    curl_off_t length = -1;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (status < 200) {
        forget_head(transfer); /* discard an interim reply's fields */
        return true;
    }
    transfer->head_done = true;
    head->status = (int)status;
    net_choose_validator(transfer);
    head->has_length = length >= 0 && !transfer->encoded;
    head->length = head->has_length ? (uint64_t)length : 0;
    if (status != 206) {
        head->offset = 0;
        head->has_total = head->has_length;
        head->total = head->length;
    }
    transfer->unwanted =
        is_redirect(transfer) || !transfer->call.on_head(transfer->call.user, head);
    return !transfer->unwanted || transfer->call.head_only ||
           (length >= 0 && (uint64_t)length <= DRAIN_LIMIT);
}

static size_t on_header(char *bytes, size_t one, size_t size, void *user)
{
    (void)one;
    dl_transfer *transfer = user;
    if (transfer->head_done) {
        return size; /* a trailer */
    }
    DL_SCRATCH(scratch);
    char *line = dl_trim(scratch, dl_strndup(scratch, bytes, size));
    char *colon = strchr(line, ':');
    if (!*line) {
        return finish_head(transfer) ? size : 0;
    }
    if (colon) {
        *colon = '\0';
        net_read_field(transfer, line, dl_trim(scratch, colon + 1));
    }
    return size;
}

static size_t on_data(char *bytes, size_t one, size_t size, void *user)
{
    (void)one;
    dl_transfer *transfer = user;
    if (transfer->unwanted || transfer->call.on_body(transfer->call.user, bytes, size)) {
        return size;
    }
    transfer->unwanted = true;
    return 0;
}

static size_t on_upload(char *buffer, size_t one, size_t size, void *user)
{
    const dl_transfer *transfer = user;
    size_t given = transfer->call.on_read(transfer->call.user, buffer, one * size);
    return given == SIZE_MAX ? CURL_READFUNC_ABORT : given;
}

static void set_upload(dl_transfer *transfer)
{
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->call.upload_size);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, LARGE_BUFFER);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
    curl_easy_setopt(easy, CURLOPT_READDATA, transfer);
}

static void set_request(dl_transfer *transfer)
{
    CURL *easy = transfer->easy;
    const dl_call *call = &transfer->call;
    const char *sender = transfer->net->options.sender;
    curl_easy_setopt(easy, CURLOPT_URL, transfer->url.text);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "dlenv/" DLENV_VERSION);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)call->head_only);
    if (call->accept) {
        transfer->headers =
            curl_slist_append(NULL, dl_format(transfer->arena, "Accept: %s", call->accept));
    }
    if (sender) {
        transfer->headers = curl_slist_append(
            transfer->headers, dl_format(transfer->arena, DL_SENDER_HEADER ": %s", sender));
    }
    DL_EACH (header, &call->headers) {
        if (dl_eq(transfer->url.origin, transfer->first.origin)) {
            transfer->headers = curl_slist_append(transfer->headers, *header);
        }
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    if (call->on_read) {
        set_upload(transfer);
    }
    curl_easy_setopt(easy, CURLOPT_RANGE, call->range);
    if (call->compressed) {
        curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
    }
    if (call->large) {
        /* Force HTTP/1.1: HTTP/2 would put every range on one connection. */
        curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, LARGE_BUFFER);
    }
}

static void log_request(const dl_transfer *transfer)
{
    DL_SCRATCH(scratch);
    const dl_call *call = &transfer->call;
    const char *method = call->head_only ? "HEAD" : "GET";
    const char *shown = dl_format(scratch, "%s%s", transfer->url.origin, transfer->url.path);
    if (call->label) {
        shown = transfer->redirects ? transfer->url.origin : call->label;
    }
    if (call->range) {
        shown = dl_format(scratch, "%s bytes=%s", shown, call->range);
    }
    dl_detail(&transfer->net->context->events, "%s %s", dl_or(call->method, method), shown);
}

void net_http_start(dl_transfer *transfer)
{
    CURL *easy = transfer->easy = curl_easy_init();
    if (!easy) {
        abort(); /* out of memory */
    }
    forget_head(transfer);
    set_request(transfer);
    net_access_apply(transfer);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Do not wait for a pending DNS look-up when a transfer is cancelled. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_multi_add_handle(transfer->net->multi, easy);
    log_request(transfer);
}

void net_http_release(dl_transfer *transfer)
{
    if (transfer->easy) {
        curl_multi_remove_handle(transfer->net->multi, transfer->easy);
        curl_easy_cleanup(transfer->easy);
    }
    curl_slist_free_all(transfer->headers);
    transfer->easy = NULL;
    transfer->headers = NULL;
}

static void follow(dl_transfer *transfer)
{
    dl_url next;
    if (++transfer->redirects > MAX_REDIRECTS) {
        net_end(transfer, DL_END_REFUSED, "it redirects in a loop");
    } else if (!dl_url_parse(transfer->arena, transfer->url.text, transfer->location, &next) ||
               dl_url_is_file(next.text)) {
        net_end(transfer, DL_END_REFUSED, "it redirects to what is not an http or https URL");
    } else if (dl_starts(transfer->url.origin, "https:") && dl_starts(next.origin, "http:")) {
        net_end(transfer, DL_END_REFUSED, "it redirects from https to plain http");
    } else {
        transfer->url = next;
        net_http_start(transfer);
    }
}

static dl_end classify(CURLcode code, bool answered)
{
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
        return DL_END_UNTRUSTED;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_BAD_CONTENT_ENCODING:
        return DL_END_REFUSED;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
        return DL_END_UNREACHABLE;
    default:
        if (code == CURLE_OPERATION_TIMEDOUT && !answered) {
            return DL_END_UNREACHABLE;
        }
        return DL_END_CUT;
    }
}

void net_http_done(dl_transfer *transfer, CURLcode code)
{
    long tunnel = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_HTTP_CONNECTCODE, &tunnel);
    net_http_release(transfer);
    if (is_redirect(transfer)) {
        follow(transfer);
    } else if (transfer->unwanted) {
        net_end(transfer, DL_END_STOPPED, "");
    } else if (code == CURLE_OK) {
        net_end(transfer, transfer->head_done ? DL_END_COMPLETE : DL_END_CUT,
                "the connection was closed");
    } else if (tunnel >= 300) {
        net_end(transfer, tunnel >= 500 ? DL_END_UNREACHABLE : DL_END_BARRED,
                dl_format(transfer->arena, "the proxy answered HTTP %ld", tunnel));
    } else {
        /* Some of libcurl's messages quote the proxy's URL with its password, so skip any with
         * "@". */
        bool quotable = *transfer->error && !strchr(transfer->error, '@');
        const char *reason = quotable ? transfer->error : curl_easy_strerror(code);
        if (code == CURLE_PEER_FAILED_VERIFICATION && transfer->issuer) {
            reason = dl_format(transfer->arena, "%s (issued by %s)", reason, transfer->issuer);
        }
        net_end(transfer, classify(code, transfer->head_done), reason);
    }
}
