#include "dlenv/fetch/probe.h"

#include "fetcher.h"

#define SAMPLE_SIZE (4 * DL_MIB)
#define SAMPLE_MS 3000
#define ANSWER_MS 8000
/* Fewer bytes than this are too few to measure speed. */
#define MEASURABLE (64 * DL_KIB)
#define PROBES_PER_HOST 4

typedef struct {
    dl_fetcher *fetcher;
    dl_place place;
    fetch_peer *peer;
    uint64_t wanted, size; /* bytes to ask for; the file's size, or 0 */
    dl_transfer *transfer;
    bool started, found, ranges;
    uint64_t began_at, answered_at, last_at, received;
} trial;
typedef DL_VEC(trial *) trials;

static bool on_head(void *user, const dl_head *head)
{
    trial *test = user;
    test->answered_at = test->last_at = dl_clock_ms();
    test->ranges = head->status == 206 && head->offset == 0;
    if (head->status != 200 && head->status != 206) {
        peer_fail_status(test->fetcher, test->peer, head);
    } else if (test->size && head->has_total && head->total != test->size) {
        peer_fail(test->fetcher, test->peer, SAID_WRONG,
                  "a file of %" PRIu64 " bytes, and the lock says %" PRIu64, head->total,
                  test->size);
    } else {
        test->found = true;
    }
    return test->found;
}

static bool on_body(void *user, const char *bytes, size_t size)
{
    (void)bytes;
    trial *test = user;
    test->last_at = dl_clock_ms();
    test->received += size;
    return test->received <= test->wanted;
}

static void release(trial *test)
{
    test->transfer = NULL;
    test->peer->health->host->requests--;
}

static void on_end(void *user, dl_end end, const char *reason)
{
    trial *test = user;
    release(test);
    if (!test->answered_at) {
        peer_fail_end(test->fetcher, test->peer, end, reason);
    }
}

static void stop(trial *test)
{
    if (test->transfer) {
        dl_net_cancel(test->transfer);
        release(test);
    }
}

static void start(trial *test)
{
    char range[32];
    snprintf(range, sizeof range, "0-%" PRIu64, test->wanted - 1);
    dl_call call = {.url = test->peer->url,
                    .route = test->peer->mirror->route,
                    .label = test->peer->label,
                    .range = range,
                    .large = test->wanted > 1,
                    .user = test,
                    .on_head = on_head,
                    .on_body = on_body,
                    .on_end = on_end};
    test->started = true;
    test->began_at = dl_clock_ms();
    test->peer->health->host->requests++;
    test->transfer = dl_net_start(test->fetcher->net, &call);
}

/* Advances the trial, and returns whether it is unfinished. */
static bool advance(trial *test)
{
    const fetch_host *host = test->peer->health->host;
    uint64_t now = dl_clock_ms(), patience = DL_MIN(test->fetcher->options.timeout_ms, ANSWER_MS);
    if (!test->started && !peer_alive(test->peer)) {
        test->started = true;
    } else if (!test->started && host->requests < (host->limit ? host->limit : PROBES_PER_HOST)) {
        start(test);
    } else if (test->transfer && test->answered_at && now - test->answered_at > SAMPLE_MS) {
        test->last_at = now;
        stop(test);
    } else if (test->transfer && !test->answered_at && now - test->began_at > patience) {
        stop(test);
        test->peer->failures = UINT16_MAX; /* makes peer_fail give up without a retry */
        peer_fail(test->fetcher, test->peer, SAID_UNREACHABLE, "no answer in %.3g s",
                  (double)patience / 1000);
    }
    return !test->started || test->transfer;
}

static dl_status run(dl_fetcher *fetcher, const trials *tests, dl_error *err)
{
    for (bool busy = true; busy && !dl_interrupted();) {
        busy = false;
        DL_EACH (test, tests) {
            busy |= advance(*test);
        }
        fetch_turn(fetcher, busy ? TICK_MS : 0);
    }
    DL_EACH (test, tests) {
        stop(*test);
    }
    return dl_check_interrupt(err);
}

static trial *new_trial(dl_arena *arena, dl_fetcher *fetcher, dl_place place, fetch_peer *peer,
                        uint64_t size)
{
    trial *test = DL_NEW(arena, trial);
    *test = (trial){.fetcher = fetcher, .place = place, .peer = peer, .wanted = 1, .size = size};
    return test;
}

static dl_probe result_of(const trial *test)
{
    const fetch_peer *peer = test->peer;
    return (dl_probe){
        .place = test->place,
        .mirror = peer->name,
        .found = test->found,
        .state = test->found ? "ok" : verdict_name(peer->verdict),
        .said = peer->said,
        .score = {.tested = true,
                  .reachable = test->found || peer->verdict == SAID_ABSENT,
                  .ranges = test->ranges,
                  .latency_ms = test->answered_at ? test->answered_at - test->began_at : 0}};
}

dl_status dl_probe_files(dl_arena *arena, dl_fetcher *fetcher, const dl_artifacts *artifacts,
                         dl_probes *probes, dl_error *err)
{
    trials tests = {0};
    *probes = (dl_probes){0};
    secret_read_links(fetcher, artifacts, false);
    DL_EACH (artifact, artifacts) {
        dl_place place = {artifact->source, artifact->path};
        fetch_peers peers = {0};
        if (!dl_eq(place.source, DL_SOURCE_LOCAL)) {
            DL_TRY(peers_for(arena, fetcher, &place, &peers, err));
        }
        DL_EACH (peer, &peers) {
            DL_PUSH(arena, &tests, new_trial(arena, fetcher, place, *peer, artifact->size));
        }
    }
    DL_TRY(run(fetcher, &tests, err));
    DL_EACH (test, &tests) {
        DL_PUSH(arena, probes, result_of(*test));
    }
    return DL_OK;
}

/* One mirror's test, which uses the first of `paths` that the mirror has. */
typedef struct {
    const dl_source *source;
    dl_mirror *mirror;
    dl_strs paths;
    size_t next;
    trial *last;
} exam;
typedef DL_VEC(exam) exams;

static dl_strs sample_paths(dl_arena *arena, const dl_source *source, const dl_artifacts *samples)
{
    dl_strs paths = {0};
    const dl_artifact *largest = NULL;
    for (size_t i = 0; samples && i < samples->len; i++) {
        const dl_artifact *each = &samples->items[i];
        if (dl_eq(each->source, source->name) && (!largest || each->size > largest->size)) {
            largest = each;
        }
    }
    if (largest) {
        DL_PUSH(arena, &paths, largest->path);
    }
    DL_EACH (path, &source->probes) {
        DL_PUSH(arena, &paths, *path);
    }
    DL_PUSH(arena, &paths, "");
    return paths;
}

static dl_status next_trial(dl_arena *arena, dl_fetcher *fetcher, exam *each, trials *tests,
                            dl_error *err)
{
    if ((each->last && each->last->peer->verdict != SAID_ABSENT) || each->next == each->paths.len) {
        return DL_OK;
    }
    dl_place place = {each->source->name, each->paths.items[each->next++]};
    fetch_peers peers = {0};
    fetch_peer *own = NULL;
    DL_TRY(peers_for(arena, fetcher, &place, &peers, err));
    DL_EACH (peer, &peers) {
        /* The last match wins, which is the mirror's file host if it has one. */
        own = (*peer)->mirror == each->mirror ? *peer : own;
    }
    if (own) {
        each->last = new_trial(arena, fetcher, place, own, 0);
        DL_PUSH(arena, tests, each->last);
    }
    return DL_OK;
}

static dl_status conclude(dl_arena *arena, dl_fetcher *fetcher, const exam *each, dl_probe *probe,
                          dl_error *err)
{
    *probe = result_of(each->last);
    probe->mirror = each->mirror->url.text;
    if (probe->found) {
        trial *sample = new_trial(arena, fetcher, probe->place, each->last->peer, 0);
        sample->wanted = SAMPLE_SIZE;
        DL_TRY(run(fetcher, &(trials){&sample, 1, 1}, err));
        uint64_t took = DL_MAX(sample->last_at - sample->answered_at, 1);
        if (sample->received >= MEASURABLE || took >= SAMPLE_MS) {
            probe->score.bytes_per_second = DL_MAX(sample->received * 1000 / took, 1);
        }
    }
    dl_mirrors_learn_score(fetcher->mirrors, each->mirror, &probe->score);
    return DL_OK;
}

dl_status dl_probe_mirrors(dl_arena *arena, dl_fetcher *fetcher, const dl_strs *sources,
                           const dl_artifacts *samples, dl_probes *probes, dl_error *err)
{
    exams all = {0};
    *probes = (dl_probes){0};
    DL_EACH (name, sources) {
        const dl_source *source = NULL;
        DL_TRY(fetch_source(fetcher, *name, &source, err));
        DL_EACH (mirror, &source->mirrors) {
            DL_PUSH(arena, &all,
                    {.source = source,
                     .mirror = *mirror,
                     .paths = sample_paths(arena, source, samples)});
        }
    }
    /* Test reachability on all mirrors at once, but speed one at a time, as they share our link. */
    for (bool more = true; more;) {
        trials tests = {0};
        DL_EACH (each, &all) {
            DL_TRY(next_trial(arena, fetcher, each, &tests, err));
        }
        DL_TRY(run(fetcher, &tests, err));
        more = tests.len > 0;
    }
    DL_EACH (each, &all) {
        dl_probe probe;
        if (each->last) {
            DL_TRY(conclude(arena, fetcher, each, &probe, err));
            DL_PUSH(arena, probes, probe);
        }
    }
    return DL_OK;
}
