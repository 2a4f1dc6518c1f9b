/* NCCL: a sum over all the GPUs, with one rank on each. */
#include "selftest.h"

#define COUNT ((size_t)8 << 20)
#define BYTES (COUNT * sizeof(float))
#define ROUNDS 3
/* From NCCL 2.9 on, version codes have five digits: 2.28.9 is 22809. */
#define FIRST_LONG_VERSION 10000

static NV_TABLE(NV_NCCL) nccl;
static NV_TABLE(NV_NCCL_DETAIL) detail;
static ncclComm_t ranks[ST_MOST_GPUS];

static bool nccl_ok(ncclResult_t result, const char *call)
{
    if (result == 0) {
        return true;
    }
    const char *more = detail.ncclGetLastError ? detail.ncclGetLastError(NULL) : NULL;
    if (more && *more) {
        return st_fail("%s: %s (NCCL error %d): %s", call, nccl.ncclGetErrorString(result), result,
                       more);
    }
    return st_fail("%s: %s (NCCL error %d); NCCL_DEBUG=WARN tells more", call,
                   nccl.ncclGetErrorString(result), result);
}
#define NCCL(function, ...) ST_TRY(nccl_ok(nccl.function(__VA_ARGS__), #function))

bool st_load_nccl(st_library *library)
{
    int code = 0;
    ST_TRY(st_find("nccl", library) && st_load(library));
    ST_TRY(st_bind_all(library, NV_NAMES(NV_NCCL), &nccl));
    st_bind(library->handle, NV_NAMES(NV_NCCL_DETAIL), &detail);
    NCCL(ncclGetVersion, &code);
    int scale = code >= FIRST_LONG_VERSION ? 10000 : 1000;
    snprintf(library->version, sizeof library->version, "%d.%d.%d", code / scale,
             code % scale / 100, code % 100);
    st_about(library->version, library->path);
    return st_pass("NCCL %s", library->version);
}

static bool synchronize(const st_group *group)
{
    for (int i = 0; i < group->count; i++) {
        ST_CU(cuCtxSetCurrent, group->members[i].context);
        ST_CU(cuCtxSynchronize, );
    }
    return true;
}

static bool upload(const st_group *group, float *values, float *sum)
{
    memset(sum, 0, BYTES);
    for (int i = 0; i < group->count; i++) {
        st_fill(values, COUNT, (uint32_t)i + 1);
        for (size_t j = 0; j < COUNT; j++) {
            sum[j] += values[j];
        }
        ST_CU(cuCtxSetCurrent, group->members[i].context);
        ST_CU(cuMemcpyHtoD_v2, group->members[i].sent, values, BYTES);
    }
    return synchronize(group);
}

/* One thread drives every rank, so their calls must be in one group. */
static bool all_reduce(const st_group *group)
{
    NCCL(ncclGroupStart, );
    for (int i = 0; i < group->count; i++) {
        const st_member *it = &group->members[i];
        NCCL(ncclAllReduce, st_pointer(it->sent), st_pointer(it->received), COUNT, ncclFloat,
             ncclSum, ranks[i], NULL);
    }
    NCCL(ncclGroupEnd, );
    return synchronize(group);
}

static bool run(const st_group *group, float *values, float *sum, double *speed)
{
    int devices[ST_MOST_GPUS];
    for (int i = 0; i < group->count; i++) {
        devices[i] = group->members[i].index;
    }
    ST_TRY(upload(group, values, sum));
    NCCL(ncclCommInitAll, ranks, group->count, devices);
    for (int round = 0; round < ROUNDS; round++) {
        double start = dl_dynlib_seconds();
        ST_TRY(all_reduce(group));
        double seconds = dl_dynlib_seconds() - start;
        if (seconds > 0 && (double)BYTES / seconds / 1e9 > *speed) {
            *speed = (double)BYTES / seconds / 1e9;
        }
    }
    for (int i = 0; i < group->count; i++) {
        ST_CU(cuCtxSetCurrent, group->members[i].context);
        ST_CU(cuMemcpyDtoH_v2, values, group->members[i].received, BYTES);
        ST_TRY(st_compare(values, sum, COUNT));
    }
    for (int i = 0; i < group->count; i++) {
        NCCL(ncclCommDestroy, ranks[i]);
    }
    return true;
}

bool st_check_nccl(st_group *group)
{
    ST_TRY(st_group_allocate(group, BYTES));
    float *values = st_host_memory(BYTES), *sum = st_host_memory(BYTES);
    double speed = 0;
    bool passed = run(group, values, sum, &speed);
    free(values);
    free(sum);
    ST_TRY(passed);
    st_fact("ranks", group->count);
    if (group->count == 1) {
        return st_pass("a single rank gave the CPU's values");
    }
    /* Convert to bus bandwidth as NCCL's own tests do: what each link carries, for any number of
     * ranks. */
    speed *= 2.0 * (group->count - 1) / group->count;
    st_fact("bus_gbs", (double)(int64_t)(speed * 10) / 10);
    return st_pass("%d ranks gave the CPU's sums, at a bus bandwidth of %.1f GB/s", group->count,
                   speed);
}
