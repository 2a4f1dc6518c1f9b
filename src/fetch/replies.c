/* Replies answered from the home instead of by a mirror. */
#include "fetcher.h"

#define LOCAL_URL "file:///imported/"

static const char *reply_key(dl_arena *arena, const dl_get *get)
{
    /* The Accept header is not in the key: a page is the same whichever format the mirror sent. */
    return dl_format(arena, "%s %d %d %" PRIu64 " %" PRIu64 " %s %s%s", get->source, get->head,
                     get->suffix, get->offset, get->length, dl_or(get->sha256, "-"), get->path,
                     dl_or(get->tail, ""));
}

static bool still_holds(dl_fetcher *fetcher, const dl_get *get, const char *key,
                        const dl_reply *reply)
{
    if (fetcher->context->offline || dl_map_get(&fetcher->fresh, key)) {
        return true;
    }
    /* A whole body was checked against its digest. A part or a HEAD reply could not be, so it is
     * trusted only while the mirror that sent it is still the first choice. */
    DL_SCRATCH(scratch);
    dl_error ignored;
    fetch_peers peers = {0};
    return reply->presence == DL_FOUND &&
           ((!get->head && get->length == 0) ||
            (peers_for(scratch, fetcher, &(dl_place){get->source, get->path}, &peers, &ignored) ==
                 DL_OK &&
             dl_eq(peers.items[0]->mirror->url.text, reply->mirror)));
}

bool reply_recall(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get, dl_reply *reply,
                  bool *see_flat)
{
    const char *key = reply_key(arena, get);
    dl_document document;
    uint64_t presence = 0;
    if (get->unkept ||
        !(fetcher->context->offline || get->sha256 || dl_map_get(&fetcher->fresh, key)) ||
        !dl_store_get_document(arena, fetcher->store, key, &document) ||
        !dl_json_u64(document.about, "presence", &presence) || presence > DL_NO_RANGES) {
        return false;
    }
    dl_reply kept = {.presence = (dl_presence)presence,
                     .body = document.body,
                     .size = document.size,
                     .content_type = dl_json_str(document.about, "content_type"),
                     .url = dl_json_str(document.about, "url"),
                     .next_query = dl_json_str(document.about, "next_query"),
                     .source = get->source,
                     .path = get->path,
                     .mirror = dl_json_str(document.about, "mirror"),
                     .publisher = dl_json_bool(document.about, "publisher")};
    dl_json_u64(document.about, "offset", &kept.offset);
    dl_json_u64(document.about, "total", &kept.total);
    bool complete = presence != DL_FOUND || (kept.content_type && kept.url && kept.mirror);
    bool faulty = presence == DL_FOUND && get->fault_of && get->fault_of(kept.body);
    if (!complete || faulty || !still_holds(fetcher, get, key, &kept)) {
        return false;
    }
    *reply = kept;
    *see_flat = dl_json_bool(document.about, "see_flat");
    return true;
}

void reply_remember(dl_fetcher *fetcher, const dl_get *get, const dl_reply *reply, bool see_flat)
{
    if (get->unkept || (fetcher->options.forgets_absences && reply->presence == DL_NOT_FOUND)) {
        return;
    }
    DL_SCRATCH(scratch);
    const char *key = reply_key(scratch, get);
    cJSON *about = dl_json_new(scratch);
    dl_reply kept = *reply;
    bool scrubbed =
        reply->presence == DL_FOUND && get->fault_of && secret_scrub_page(scratch, &kept);
    if (dl_place_page(get->path) || secret_has_variable(get->source, get->path)) {
        kept.url = get->path;
    }
    dl_json_add_u64(about, "presence", reply->presence);
    dl_json_add_bool(about, "see_flat", see_flat);
    if (reply->presence == DL_FOUND) {
        dl_json_add_str(about, "content_type", kept.content_type);
        dl_json_add_str(about, "url", dl_strndup(scratch, kept.url, strcspn(kept.url, "?#")));
        dl_json_add_str(about, "next_query", reply->next_query);
        dl_json_add_str(about, "mirror", reply->mirror);
        dl_json_add_bool(about, "publisher", reply->publisher);
        dl_json_add_u64(about, "offset", reply->offset);
        dl_json_add_u64(about, "total", reply->total);
    }
    dl_store_put_document(fetcher->store, key,
                          &(dl_document){about, dl_or(kept.body, ""), kept.size});
    /* Do not reuse these within the run: a HEAD or a range is asked to see whether a file has
     * changed, and a scrubbed page's links do not work. */
    if (!get->head && !get->length && !scrubbed) {
        dl_map_put(fetcher->arena, &fetcher->fresh, dl_strdup(fetcher->arena, key), fetcher);
    }
}

dl_status reply_imported(dl_arena *arena, dl_fetcher *fetcher, dl_reply *reply, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_items wheels = {0};
    dl_buf page = {.arena = arena};
    DL_TRY(dl_store_imported(scratch, fetcher->store, &wheels, err));
    DL_EACH (wheel, &wheels) {
        const char *href = dl_url_encode(scratch, wheel->label.file);
        dl_buf_printf(&page, "<a href=\"%s#sha256=%s\">%s</a>\n", href, wheel->sha256, href);
    }
    *reply = (dl_reply){.body = dl_buf_str(&page),
                        .size = page.len,
                        .total = page.len,
                        .content_type = "text/html",
                        .url = LOCAL_URL,
                        .source = DL_SOURCE_LOCAL,
                        .path = "",
                        .mirror = LOCAL_URL};
    return DL_OK;
}
