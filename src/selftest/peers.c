/* Copies between each pair of GPUs. */
#include "selftest.h"

#define COPY_BYTES ((size_t)32 << 20)
#define COPY_WORDS (COPY_BYTES / sizeof(uint32_t))
#define ROUNDS 2

typedef struct {
    int pairs, direct;
    double slowest, fastest; /* in GB/s */
} totals;

static NV_TABLE(NV_PEERS) peer;
static uint32_t *words;

static uint32_t pattern(int source, size_t index)
{
    return (uint32_t)(index + 1) * 2654435761U + (uint32_t)source;
}

static bool fill_source(const st_member *from)
{
    for (size_t i = 0; i < COPY_WORDS; i++) {
        words[i] = pattern(from->index, i);
    }
    ST_CU(cuCtxSetCurrent, from->context);
    ST_CU(cuMemcpyHtoD_v2, from->sent, words, COPY_BYTES);
    ST_CU(cuCtxSynchronize, );
    return true;
}

/* Sets *speed to the best of the rounds, since the first also sets up the path. */
static bool time_copy(const st_member *from, const st_member *to, double *speed)
{
    *speed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start = dl_dynlib_seconds();
        ST_TRY(st_driver_ok(
            peer.cuMemcpyPeer(to->received, to->context, from->sent, from->context, COPY_BYTES),
            "cuMemcpyPeer"));
        ST_CU(cuCtxSynchronize, );
        double seconds = dl_dynlib_seconds() - start;
        if (seconds > 0 && (double)COPY_BYTES / seconds / 1e9 > *speed) {
            *speed = (double)COPY_BYTES / seconds / 1e9;
        }
    }
    return true;
}

static bool compare(const st_member *from, const st_member *to)
{
    ST_CU(cuCtxSetCurrent, to->context);
    ST_CU(cuCtxSynchronize, );
    ST_CU(cuMemcpyDtoH_v2, words, to->received, COPY_BYTES);
    for (size_t i = 0; i < COPY_WORDS; i++) {
        if (words[i] != pattern(from->index, i)) {
            return st_fail("a copy from GPU %d to GPU %d came back changed, from byte %u; an IOMMU "
                           "or PCI's ACS often causes that",
                           from->index, to->index, (unsigned)(i * sizeof *words));
        }
    }
    return true;
}

/* Without direct access, the driver copies through the host's memory. */
static bool check_pair(const st_member *from, const st_member *to, totals *sum)
{
    int is_direct = 0;
    double speed = 0;
    ST_CU(cuCtxSetCurrent, from->context);
    ST_TRY(st_driver_ok(peer.cuDeviceCanAccessPeer(&is_direct, from->device, to->device),
                        "cuDeviceCanAccessPeer"));
    if (is_direct) {
        ST_TRY(st_driver_ok(peer.cuCtxEnablePeerAccess(to->context, 0), "cuCtxEnablePeerAccess"));
    }
    ST_TRY(time_copy(from, to, &speed));
    if (is_direct) { /* a GPU on PCI takes only eight peers at a time */
        ST_TRY(st_driver_ok(peer.cuCtxDisablePeerAccess(to->context), "cuCtxDisablePeerAccess"));
    }
    if (sum->pairs == 0 || speed < sum->slowest) {
        sum->slowest = speed;
    }
    if (speed > sum->fastest) {
        sum->fastest = speed;
    }
    sum->pairs++;
    sum->direct += is_direct != 0;
    return compare(from, to);
}

static bool check_pairs(const st_group *group, totals *sum)
{
    for (int from = 0; from < group->count; from++) {
        ST_TRY(fill_source(&group->members[from]));
        for (int to = 0; to < group->count; to++) {
            ST_TRY(to == from || check_pair(&group->members[from], &group->members[to], sum));
        }
    }
    return true;
}

bool st_check_peers(st_group *group, const char *driver)
{
    totals sum = {0};
    st_library library = {.handle = dl_dynlib_open(driver)};
    ST_TRY(st_load(&library) && st_bind_all(&library, NV_NAMES(NV_PEERS), &peer));
    ST_TRY(st_group_allocate(group, COPY_BYTES));
    words = st_host_memory(COPY_BYTES);
    bool passed = check_pairs(group, &sum);
    free(words);
    ST_TRY(passed);
    st_fact("copies", sum.pairs);
    st_fact("direct", sum.direct);
    st_fact("slowest_gbs", (double)(int64_t)(sum.slowest * 10) / 10);
    st_fact("fastest_gbs", (double)(int64_t)(sum.fastest * 10) / 10);
    return st_pass("%d copies among %d GPUs, %d of them direct, at %.1f to %.1f GB/s", sum.pairs,
                   group->count, sum.direct, sum.slowest, sum.fastest);
}
