/* The checks that need only the driver: a GPU's properties, its memory and a kernel. */
#include "selftest.h"

#define TRANSFER_BYTES ((size_t)32 << 20)
#define TRANSFER_ROUNDS 4
#define AXPY_BLOCKS 16
#define AXPY_THREADS 64
#define AXPY_COUNT ((size_t)AXPY_BLOCKS * AXPY_THREADS)

/* PTX that is old enough for every driver to compile, for any GPU. */
static const char axpy_ptx[] =
    ".version 5.0\n"
    ".target sm_35\n"
    ".address_size 64\n"
    ".visible .entry axpy(.param .f32 a, .param .u64 x, .param .u64 y) {\n"
    "  .reg .f32 %f<4>; .reg .u32 %r<4>; .reg .u64 %p<3>;\n"
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"
    "  mad.lo.u32 %r3, %r0, %r1, %r2;\n"
    "  mul.wide.u32 %p0, %r3, 4;\n"
    "  ld.param.u64 %p1, [x]; add.u64 %p1, %p1, %p0;\n"
    "  ld.param.u64 %p2, [y]; add.u64 %p2, %p2, %p0;\n"
    "  ld.param.f32 %f0, [a]; ld.f32 %f1, [%p1]; ld.f32 %f2, [%p2];\n"
    "  fma.rn.f32 %f3, %f0, %f1, %f2;\n"
    "  st.f32 [%p2], %f3;\n"
    "  ret;\n"
    "}\n";

static const struct {
    const char *key;
    CUdevice_attribute attribute;
} properties[] = {
    {"multiprocessors", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
    {"clock_khz", CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    {"memory_clock_khz", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
    {"memory_bus_bits", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
    {"l2_cache", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
    {"shared_memory_per_block", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
    {"threads_per_block", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
    {"warp_size", CU_DEVICE_ATTRIBUTE_WARP_SIZE},
    {"ecc", CU_DEVICE_ATTRIBUTE_ECC_ENABLED},
    {"compute_mode", CU_DEVICE_ATTRIBUTE_COMPUTE_MODE},
    {"pci_bus", CU_DEVICE_ATTRIBUTE_PCI_BUS_ID},
};

static CUdeviceptr held[8];
static size_t held_count;
static void *pinned;

bool st_allocate(CUdeviceptr *device, size_t size)
{
    if (held_count == ST_COUNT(held)) {
        abort();
    }
    ST_CU(cuMemAlloc_v2, device, size);
    held[held_count++] = *device;
    return true;
}

bool st_upload(CUdeviceptr *device, const void *bytes, size_t size)
{
    ST_TRY(st_allocate(device, size));
    ST_CU(cuMemcpyHtoD_v2, *device, bytes, size);
    return true;
}

void st_release(void)
{
    while (held_count > 0) {
        cu.cuMemFree_v2(held[--held_count]);
    }
    if (pinned) {
        cu.cuMemFreeHost(pinned);
        pinned = NULL;
    }
}

void *st_pointer(CUdeviceptr device)
{
    return (void *)(uintptr_t)device;
}

bool st_check_device(const st_gpu *gpu)
{
    CUdevice device = 0;
    CUcontext context = NULL;
    int values[ST_COUNT(properties)] = {0};
    ST_CU(cuDeviceGet, &device, gpu->index);
    st_fact("memory", (double)gpu->memory);
    for (size_t i = 0; i < ST_COUNT(properties); i++) {
        if (cu.cuDeviceGetAttribute(&values[i], properties[i].attribute, device) == 0) {
            st_fact(properties[i].key, values[i]);
        }
    }
    /* The runtime and the libraries share the primary context. */
    ST_CU(cuDevicePrimaryCtxRetain, &context, device);
    ST_CU(cuCtxSetCurrent, context);
    return st_pass("%s, capability %d.%d, %u MiB, %d multiprocessors at %d MHz", gpu->name,
                   gpu->major, gpu->minor, (unsigned)(gpu->memory >> 20), values[0],
                   values[1] / 1000);
}

typedef enum { TO_DEVICE, ON_DEVICE, TO_HOST, DIRECTIONS } direction;

/* Sets *speed to the best of a few rounds, in GB/s. The three directions together make a round
 * trip. */
static bool time_copy(direction way, const CUdeviceptr device[2], double *speed)
{
    for (int round = 0; round < TRANSFER_ROUNDS; round++) {
        double start = dl_dynlib_seconds();
        if (way == TO_DEVICE) {
            ST_CU(cuMemcpyHtoD_v2, device[0], pinned, TRANSFER_BYTES);
        } else if (way == ON_DEVICE) {
            ST_CU(cuMemcpyDtoD_v2, device[1], device[0], TRANSFER_BYTES);
        } else {
            ST_CU(cuMemcpyDtoH_v2, pinned, device[1], TRANSFER_BYTES);
        }
        ST_CU(cuCtxSynchronize, );
        double seconds = dl_dynlib_seconds() - start;
        double now = seconds > 0 ? (double)TRANSFER_BYTES / seconds / 1e9 : 0;
        if (now > *speed) {
            *speed = now;
        }
    }
    return true;
}

static uint32_t pattern(size_t index)
{
    return (uint32_t)(index + 1) * 2654435761U;
}

bool st_check_bandwidth(const st_gpu *gpu)
{
    static const char *const keys[] = {"host_to_device_gbs", "device_to_device_gbs",
                                       "device_to_host_gbs"};
    const size_t count = TRANSFER_BYTES / sizeof(uint32_t);
    CUdeviceptr device[2];
    double speed[DIRECTIONS] = {0};
    (void)gpu;
    ST_TRY(st_allocate(&device[0], TRANSFER_BYTES) && st_allocate(&device[1], TRANSFER_BYTES));
    ST_CU(cuMemAllocHost_v2, &pinned, TRANSFER_BYTES);
    uint32_t *words = pinned;
    for (size_t i = 0; i < count; i++) {
        words[i] = pattern(i);
    }
    ST_TRY(time_copy(TO_DEVICE, device, &speed[TO_DEVICE]));
    memset(words, 0, TRANSFER_BYTES);
    ST_TRY(time_copy(ON_DEVICE, device, &speed[ON_DEVICE]));
    ST_TRY(time_copy(TO_HOST, device, &speed[TO_HOST]));
    for (size_t i = 0; i < count; i++) {
        if (words[i] != pattern(i)) {
            return st_fail("memory came back changed, from byte %u", (unsigned)(i * sizeof *words));
        }
    }
    for (int way = 0; way < DIRECTIONS; way++) {
        st_fact(keys[way], (double)(int64_t)(speed[way] * 10) / 10);
    }
    return st_pass("%.1f GB/s to the GPU, %.1f back, %.1f within it", speed[TO_DEVICE],
                   speed[TO_HOST], speed[ON_DEVICE]);
}

bool st_run_axpy(const void *image)
{
    static float x[AXPY_COUNT], y[AXPY_COUNT], expected[AXPY_COUNT];
    float a = 5;
    st_fill(x, AXPY_COUNT, 1);
    st_fill(y, AXPY_COUNT, 2);
    for (size_t i = 0; i < AXPY_COUNT; i++) {
        expected[i] = a * x[i] + y[i];
    }
    CUmodule module = NULL;
    CUfunction function = NULL;
    CUdeviceptr device_x = 0;
    CUdeviceptr device_y = 0;
    ST_CU(cuModuleLoadData, &module, image);
    ST_CU(cuModuleGetFunction, &function, module, "axpy");
    ST_TRY(st_upload(&device_x, x, sizeof x) && st_upload(&device_y, y, sizeof y));
    void *arguments[] = {&a, &device_x, &device_y};
    ST_CU(cuLaunchKernel, function, AXPY_BLOCKS, 1, 1, AXPY_THREADS, 1, 1, 0, NULL, arguments,
          NULL);
    ST_CU(cuMemcpyDtoH_v2, y, device_y, sizeof y);
    return st_compare(y, expected, AXPY_COUNT);
}

bool st_check_kernel(const st_gpu *gpu)
{
    (void)gpu;
    return st_run_axpy(axpy_ptx) && st_pass("a PTX kernel gave the CPU's values");
}
