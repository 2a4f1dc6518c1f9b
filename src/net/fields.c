/* The header fields of a reply. */
#include <time.h>

#include "transfer.h"

#define SETTLED_AFTER_S 60

static void read_content_range(dl_arena *arena, const char *value, dl_head *head)
{
    dl_strs fields = dl_fields(arena, value, " =-/");
    if (fields.len == 4 && dl_eq_nocase(fields.items[0], "bytes") &&
        dl_parse_u64(fields.items[1], &head->offset)) {
        head->has_total = dl_parse_u64(fields.items[3], &head->total);
    }
}

static uint64_t read_retry_after(const char *value)
{
    uint64_t seconds = 0;
    if (!dl_parse_u64(value, &seconds)) {
        time_t then = curl_getdate(value, NULL), now = time(NULL);
        seconds = then > now ? (uint64_t)(then - now) : 0;
    }
    return DL_MIN(seconds, UINT32_MAX) * 1000;
}

/* Returns the query of the `<URL>; rel="next"` link in a Link header, or NULL. */
static const char *read_next_query(dl_arena *arena, const char *value)
{
    dl_strs links = dl_fields(arena, value, "<");
    DL_EACH (link, &links) {
        size_t end = strcspn(*link, ">"), start = DL_MIN(strcspn(*link, "?") + 1, end);
        dl_strs words = dl_fields(arena, dl_lower(arena, *link + end), ">;,=\" ");
        if (dl_strs_has(&words, "rel") && dl_strs_has(&words, "next")) {
            return dl_strndup(arena, *link + start, end - start);
        }
    }
    return NULL;
}

/* Returns the wait in ms: `"api";r=0;t=55` means that no requests remain for the next 55
 * seconds. */
static uint64_t read_rate_limit(dl_arena *arena, const char *value)
{
    dl_strs words = dl_fields(arena, value, "; ");
    uint64_t seconds = 0;
    DL_EACH (word, &words) {
        if (dl_starts(*word, "t=") && dl_strs_has(&words, "r=0")) {
            dl_parse_u64(*word + strlen("t="), &seconds);
        }
    }
    return DL_MIN(seconds, UINT32_MAX) * 1000;
}

void net_read_field(dl_transfer *transfer, const char *name, const char *value)
{
    dl_arena *arena = transfer->arena;
    dl_head *head = &transfer->head;
    if (dl_eq_nocase(name, "Content-Type")) {
        head->content_type =
            dl_lower(arena, dl_trim(arena, dl_strndup(arena, value, strcspn(value, ";"))));
    } else if (dl_eq_nocase(name, "Content-Range")) {
        read_content_range(arena, value, head);
    } else if (dl_eq_nocase(name, "Location")) {
        head->location = transfer->location = dl_strdup(arena, value);
    } else if (dl_eq_nocase(name, "Range")) {
        head->range = dl_strdup(arena, value);
    } else if (dl_eq_nocase(name, "WWW-Authenticate") && !head->challenge) {
        head->challenge = dl_strdup(arena, value);
    } else if (dl_eq_nocase(name, "Retry-After")) {
        head->retry_after_ms = read_retry_after(value);
    } else if (dl_eq_nocase(name, "ETag") && *value && !dl_starts(value, "W/")) {
        head->etag = dl_strdup(arena, value);
    } else if (dl_eq_nocase(name, "RateLimit") && head->retry_after_ms == 0) {
        head->retry_after_ms = read_rate_limit(arena, value);
    } else if (dl_eq_nocase(name, "X-Error-Code")) {
        head->error_code = dl_strdup(arena, value);
    } else if (dl_eq_nocase(name, "Link") && !head->next_query) {
        head->next_query = read_next_query(arena, value);
    } else if (dl_eq_nocase(name, "Last-Modified")) {
        transfer->last_modified = dl_strdup(arena, value);
    } else if (dl_eq_nocase(name, "Date")) {
        transfer->date = dl_strdup(arena, value);
    } else if (dl_eq_nocase(name, "Content-Encoding") && transfer->call.compressed) {
        transfer->encoded = true;
    }
}

/* A file can change twice within the second that Last-Modified names, so that time identifies a
 * version only once it is well in the past (RFC 9110, 8.8.2.2). */
void net_choose_validator(dl_transfer *transfer)
{
    transfer->head.validator = transfer->head.etag;
    if (transfer->head.etag || !transfer->last_modified || !transfer->date) {
        return;
    }
    time_t modified = curl_getdate(transfer->last_modified, NULL);
    time_t now = curl_getdate(transfer->date, NULL);
    if (modified > 0 && now - modified >= SETTLED_AFTER_S) {
        transfer->head.validator = transfer->last_modified;
    }
}
