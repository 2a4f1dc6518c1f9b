/* The hosts that fetching a lock's files may contact, for a firewall's list. */
#include "fetcher.h"

#include "dlenv/net/links.h"

static void add_host(dl_arena *arena, const char *url, dl_strs *hosts)
{
    dl_url parsed;
    DL_SCRATCH(scratch);
    if (dl_url_parse(scratch, NULL, url, &parsed) && *parsed.host &&
        !dl_strs_has(hosts, parsed.host)) {
        DL_PUSH(arena, hosts, dl_strdup(arena, parsed.host));
    }
}

static void add_peers(dl_arena *arena, const fetch_peers *peers, dl_strs *hosts)
{
    DL_EACH (each, peers) {
        const fetch_peer *peer = *each;
        add_host(arena, peer->url, hosts);
        /* List the index's host too: its pages say where a file has moved to. */
        add_host(arena, peer->mirror->url.text, hosts);
        if (peer->mirror->redirects_to) {
            add_host(arena, peer->mirror->redirects_to, hosts);
        }
    }
}

/* Whether it is unknown which host serves this mirror's files. The catalog records that for its own
 * mirrors, and a dlenv server sends files itself. */
static bool is_unknown(const dl_mirror *mirror)
{
    return !mirror->files_seen && !mirror->served && !mirror->publisher &&
           !dl_eq(mirror->from, "catalog") && !dl_url_is_file(mirror->url.text);
}

static dl_status glance(dl_arena *arena, dl_fetcher *fetcher, const dl_get *get, dl_reply *reply,
                        dl_error *err)
{
    return dl_fetch_wait(request_glance(arena, fetcher, get), reply, err);
}

/* Follows one file from its project's page to the last redirect, so that its host is learned. */
static dl_status follow(dl_fetcher *fetcher, const dl_artifact *artifact, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_reply reply;
    dl_links page = {0};
    dl_place place;
    dl_get get = {.source = artifact->source,
                  .path = dl_format(scratch, "%s/", artifact->name),
                  .accept = "text/html",
                  .unkept = true};
    DL_TRY(glance(scratch, fetcher, &get, &reply, err));
    if (reply.presence == DL_FOUND) {
        DL_TRY(dl_links_parse(scratch, reply.body, reply.content_type, get.path, &page, err));
    }
    const char *href = relink_find(scratch, &page, artifact);
    if (href) {
        dl_fetch_link(scratch, fetcher, &reply, page.base, href, &place);
    }
    get =
        (dl_get){.source = artifact->source, .path = artifact->path, .head = true, .unkept = true};
    return glance(scratch, fetcher, &get, &reply, err);
}

/* Learns the file hosts of paths that start with "../", which may be anywhere. Only the user's own
 * index is asked, and only once, so that a lock cannot choose which hosts are contacted. */
static dl_status ask_unknown_indexes(dl_fetcher *fetcher, const dl_artifacts *artifacts,
                                     dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map asked = {0};
    DL_EACH (artifact, artifacts) {
        const dl_source *source = NULL;
        if (!dl_starts(artifact->path, "../") || dl_eq(artifact->source, DL_SOURCE_LOCAL) ||
            dl_map_get(&asked, artifact->source)) {
            continue;
        }
        dl_map_put(scratch, &asked, artifact->source, artifact);
        DL_TRY(fetch_source(fetcher, artifact->source, &source, err));
        if (is_unknown(source->mirrors.items[0]) && follow(fetcher, artifact, err) != DL_OK) {
            DL_TRY(dl_check_interrupt(err));
            dl_warn(&fetcher->context->events,
                    "the source %s did not answer, so it may keep its files on a further host",
                    source->name);
        }
    }
    return DL_OK;
}

dl_status dl_fetch_hosts(dl_arena *arena, dl_fetcher *fetcher, const dl_artifacts *artifacts,
                         dl_strs *hosts, dl_error *err)
{
    *hosts = (dl_strs){0};
    if (!fetcher->context->offline) {
        DL_TRY(ask_unknown_indexes(fetcher, artifacts, err));
    }
    DL_EACH (artifact, artifacts) {
        DL_SCRATCH(scratch);
        fetch_peers peers = {0};
        dl_place page;
        DL_TRY(peers_for_file(scratch, fetcher, artifact, &peers, err));
        if (dl_eq(artifact->source, DL_SOURCE_URL)) {
            peers_add_by_digest(scratch, fetcher, artifact, &peers);
        }
        add_peers(arena, &peers, hosts);
        if (secret_page_place(scratch, artifact->path, &page)) {
            DL_TRY(peers_for(scratch, fetcher, &page, &peers, err));
            add_peers(arena, &peers, hosts);
        }
    }
    dl_strs_sort(hosts);
    return DL_OK;
}
