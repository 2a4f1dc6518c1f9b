/* Finding a file that is not at its locked path. Another index may keep a wheel at a different
 * path, which its project page gives. A team cache may have any file under its digest. */
#include "download.h"

const char *relink_find(dl_arena *arena, const dl_links *page, const dl_artifact *artifact)
{
    DL_EACH (link, &page->links) {
        const char *file = link->file ? link->file : dl_link_file(arena, link->href);
        if (!dl_eq(file, artifact->file)) {
            continue;
        }
        const char *digest = link->sha256 ? link->sha256 : dl_link_sha256(arena, link->href);
        if (!digest || !artifact->sha256 || dl_eq_nocase(digest, artifact->sha256)) {
            return link->href;
        }
    }
    return NULL;
}

/* Returns the source whose project page may list the artifact, or NULL. */
static const char *index_for(dl_fetcher *fetcher, const dl_artifact *artifact)
{
    dl_error ignored;
    const dl_source *own = NULL, *pypi = NULL;
    if (dl_eq(artifact->source, DL_SOURCE_URL) || dl_eq(artifact->source, DL_SOURCE_LOCAL) ||
        fetch_source(fetcher, artifact->source, &own, &ignored) != DL_OK) {
        return NULL;
    }
    if (!dl_eq(own->name, DL_SOURCE_PYTORCH)) {
        return own->name;
    }
    /* Fall back to PyPI: PyTorch's index holds copies of PyPI's files, and sometimes loses them. A
     * build with a local label is never on PyPI. */
    bool allowed = !strchr(artifact->file, '+') &&
                   (!own->replaced || dl_mirrors_is_replaced(fetcher->mirrors, DL_SOURCE_PYPI));
    if (allowed && fetch_source(fetcher, DL_SOURCE_PYPI, &pypi, &ignored) == DL_OK) {
        return pypi->name;
    }
    return NULL;
}

static bool was_tried(const download *file, const fetch_peer *peer)
{
    DL_EACH (old, &file->peers) {
        if (dl_eq((*old)->url, peer->url)) {
            return true;
        }
    }
    return false;
}

/* Whether the peer answered as servers do for a link whose signature is missing or expired. */
static bool was_refused(const fetch_peer *peer)
{
    return (peer->verdict == SAID_BLOCKED && !peer->by_proxy && !peer->advice) ||
           peer->verdict == SAID_UNUSABLE;
}

static bool may_have_another_link(const download *file)
{
    DL_EACH (peer, &file->peers) {
        if ((*peer)->verdict == SAID_ABSENT || was_refused(*peer)) {
            return true;
        }
    }
    return false;
}

/* Adds the peers for `place` that have not been tried. Returns whether there were any. */
static bool add_untried(download *file, const dl_place *place)
{
    dl_error ignored; /* the first failure is the one to report */
    fetch_peers peers = {0};
    size_t before = file->peers.len;
    if (peers_for(file->arena, file->batch->fetcher, place, &peers, &ignored) != DL_OK) {
        return false;
    }
    DL_EACH (each, &peers) {
        fetch_peer *peer = *each;
        if (was_tried(file, peer)) {
            continue;
        }
        if (peer->after && was_tried(file, peer->after)) {
            peer->after = NULL;
        }
        DL_PUSH(file->arena, &file->peers, peer);
        /* The mirror refused only the old link, so stop distrusting it. */
        for (size_t i = 0; i < before; i++) {
            fetch_peer *earlier = file->peers.items[i];
            if (earlier->mirror == peer->mirror && was_refused(earlier)) {
                earlier->verdict = SAID_ABSENT;
                earlier->health->distrusted = false;
            }
        }
    }
    return file->peers.len > before;
}

static bool try_project_page(download *file)
{
    DL_SCRATCH(scratch);
    dl_fetcher *fetcher = file->batch->fetcher;
    dl_artifact *artifact = &file->artifact;
    dl_error ignored;
    if (!may_have_another_link(file)) {
        return false;
    }
    if (dl_place_page(artifact->path)) {
        secret_read_links(fetcher, &(dl_artifacts){artifact, 1, 1}, true);
        return add_untried(file, &(dl_place){artifact->source, artifact->path});
    }
    if (!dl_is_wheel(artifact) || !artifact->name || !artifact->sha256) {
        return false;
    }
    dl_get get = {.source = index_for(fetcher, artifact),
                  .path = dl_format(scratch, "%s/", artifact->name),
                  .accept = "text/html",
                  .unkept = true};
    dl_reply page = {.presence = DL_NOT_FOUND};
    dl_links links;
    dl_place place;
    if (!get.source || dl_fetch_get(scratch, fetcher, &get, &page, &ignored) != DL_OK ||
        page.presence != DL_FOUND ||
        dl_links_parse(scratch, page.body, page.content_type, "", &links, &ignored) != DL_OK) {
        return false;
    }
    const char *href = relink_find(scratch, &links, artifact);
    return href && dl_fetch_link(file->arena, fetcher, &page, links.base, href, &place) &&
           add_untried(file, &place);
}

static bool try_digest(download *file)
{
    const dl_artifact *artifact = &file->artifact;
    /* `pull` (at_remote) must contact nothing but its remote. */
    bool worth = dl_eq(artifact->source, DL_SOURCE_URL) && !artifact->at_remote;
    DL_EACH (each, &file->peers) {
        fetch_verdict said = (*each)->verdict;
        worth |= (*each)->mirror->served &&
                 (said == SAID_ABSENT || said == SAID_BUSY || said == SAID_WRONG);
    }
    return worth && !dl_eq(artifact->source, DL_SOURCE_LOCAL) &&
           peers_add_by_digest(file->arena, file->batch->fetcher, artifact, &file->peers);
}

bool relink(download *file)
{
    bool moved = try_project_page(file);
    return try_digest(file) || moved;
}
