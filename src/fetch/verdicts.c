/* Reporting how each of a file's mirrors answered. */
#include "fetcher.h"

static const char *const verdict_names[] = {
    [SAID_NOTHING] = "not asked",
    [SAID_ABSENT] = "absent",
    [SAID_BLOCKED] = "blocked",
    [SAID_UNREACHABLE] = "unreachable",
    [SAID_UNTRUSTED] = "untrusted",
    [SAID_BUSY] = "failing",
    [SAID_CUT] = "cut",
    [SAID_SLOW] = "stalled",
    [SAID_WRONG] = "wrong",
    [SAID_UNUSABLE] = "unusable",
};

const char *verdict_name(fetch_verdict verdict)
{
    return verdict_names[verdict];
}

void peers_warn(dl_fetcher *fetcher, const fetch_peers *peers, const char *what)
{
    DL_EACH (each, peers) {
        const fetch_peer *peer = *each;
        if (peer->out && peer->verdict > SAID_ABSENT &&
            (!peer->health->warned || peer->verdict == SAID_WRONG)) {
            peer->health->warned = true;
            dl_warn(&fetcher->context->events, "passed over %s for %s: %s: %s", peer->name, what,
                    verdict_names[peer->verdict], peer->said);
        }
    }
}

bool peers_said(const fetch_peers *peers, fetch_verdict verdict)
{
    DL_EACH (peer, peers) {
        if ((*peer)->verdict == verdict) {
            return true;
        }
    }
    return false;
}

static const char *next_step(const dl_fetcher *fetcher, const fetch_peers *peers)
{
    bool by_proxy = false, cache_lacks = false;
    DL_EACH (each, peers) {
        const fetch_peer *peer = *each;
        if (peer->advice && *peer->advice) {
            return peer->advice;
        }
        by_proxy |= peer->by_proxy;
        cache_lacks |= peer->verdict == SAID_ABSENT && peer->by_digest;
    }
    if (fetcher->context->offline) {
        return "run the command without --offline, or `dlenv import` the files";
    }
    if (by_proxy) {
        return DL_PROXY_HINT;
    }
    if (peers_said(peers, SAID_UNTRUSTED)) {
        return "if your network has its own certificate authority, name it with --ca-file";
    }
    if (peers_said(peers, SAID_WRONG)) {
        return "the mirror is damaged, or the lock is out of date: lock again";
    }
    if (peers_said(peers, SAID_BLOCKED)) {
        return "give credentials (netrc or --token) if the mirror needs them, or try again later";
    }
    if (cache_lacks) {
        return "the team cache lacks it: `dlenv push` the lock there from a machine that has its "
               "files";
    }
    if (peers_said(peers, SAID_UNREACHABLE)) {
        return "check the network and the proxy with `dlenv mirror test`, then run the command "
               "again";
    }
    if (peers_said(peers, SAID_ABSENT)) {
        return "if the file was withdrawn, lock again";
    }
    return "run the command again, which keeps what has arrived";
}

dl_status peers_error(const dl_fetcher *fetcher, const fetch_peers *peers, const char *what,
                      const char *source, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs lines = {0};
    DL_EACH (each, peers) {
        const fetch_peer *peer = *each;
        if (peer->verdict != SAID_NOTHING || !peer->after) {
            dl_strs_add(scratch, &lines,
                        dl_format(scratch, "\n  %s: %s%s%s", peer->name,
                                  verdict_names[peer->verdict], *peer->said ? ": " : "",
                                  peer->said));
        }
    }
    dl_error_set(err, peers_said(peers, SAID_WRONG) ? DL_EINTEGRITY : DL_ENETWORK,
                 "cannot get %s from any mirror:%s", what, dl_join(scratch, &lines, ""));
    if (dl_eq(source, DL_SOURCE_LOCAL)) {
        return dl_hint(err, "it was locked from a local file: add it with `dlenv import FILE`; if "
                            "dlenv built it, the same `dlenv lock` command makes it again");
    }
    if (fetcher->context->offline || dl_eq(source, DL_SOURCE_URL)) {
        return dl_hint(err, "%s", next_step(fetcher, peers));
    }
    return dl_hint(err, "%s; or name another mirror with --source %s=URL",
                   next_step(fetcher, peers), source);
}
