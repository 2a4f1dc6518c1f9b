/* The CUDA runtime, cuBLAS and NVRTC. */
#include "selftest.h"

static NV_TABLE(NV_RUNTIME) runtime;
static NV_TABLE(NV_CUBLAS) blas;
static NV_TABLE(NV_NVRTC) nvrtc;
static NV_TABLE(NV_NVRTC_CUBIN) cubin;

static bool loaded(const st_library *library, const char *title)
{
    st_about(library->version, library->path);
    return st_pass("%s%s%s", title, library->version[0] ? " " : "", library->version);
}

bool st_load_runtime(st_library *library)
{
    ST_TRY(st_find("cudart", library) && st_load(library));
    ST_TRY(st_bind_all(library, NV_NAMES(NV_RUNTIME), &runtime));
    int version = 0;
    /* Some versions need a driver even for this. */
    if (runtime.cudaRuntimeGetVersion(&version) == 0) {
        snprintf(library->version, sizeof library->version, "%d.%d", version / 1000,
                 version % 1000 / 10);
    }
    return loaded(library, "CUDA runtime");
}

static bool runtime_ok(cudaError_t error, const char *call)
{
    return error == 0 ||
           st_fail("%s: %s (CUDA error %d)", call, runtime.cudaGetErrorString(error), error);
}
#define RUNTIME(function, ...) ST_TRY(runtime_ok(runtime.function(__VA_ARGS__), #function))

bool st_check_runtime(const st_gpu *gpu)
{
    enum { COUNT = 1024 };
    static float values[COUNT], expected[COUNT];
    void *device = NULL;
    st_fill(expected, COUNT, 3);
    RUNTIME(cudaSetDevice, gpu->index);
    RUNTIME(cudaMalloc, &device, sizeof values);
    RUNTIME(cudaMemcpy, device, expected, sizeof values, cudaMemcpyHostToDevice);
    RUNTIME(cudaMemset, device, 0, sizeof values / 2);
    memset(expected, 0, sizeof values / 2);
    memset(values, 0xff, sizeof values);
    RUNTIME(cudaMemcpy, values, device, sizeof values, cudaMemcpyDeviceToHost);
    RUNTIME(cudaFree, device);
    return st_compare(values, expected, COUNT) && st_pass("allocated, set and copied memory");
}

bool st_load_cublas(st_library *library)
{
    ST_TRY(st_find("cublas", library));
    st_load_beside(library, "cublasLt", library->major, -1);
    ST_TRY(st_load(library) && st_bind_all(library, NV_NAMES(NV_CUBLAS), &blas));
    int version[3] = {0};
    blas.cublasGetProperty(MAJOR_VERSION, &version[0]);
    blas.cublasGetProperty(MINOR_VERSION, &version[1]);
    blas.cublasGetProperty(PATCH_LEVEL, &version[2]);
    snprintf(library->version, sizeof library->version, "%d.%d.%d", version[0], version[1],
             version[2]);
    return loaded(library, "cuBLAS");
}

static bool blas_ok(cublasStatus_t status, const char *call)
{
    return status == 0 || st_fail("%s: cuBLAS status %d", call, status);
}
#define BLAS(function, ...) ST_TRY(blas_ok(blas.function(__VA_ARGS__), #function))

bool st_check_cublas(const st_gpu *gpu)
{
    enum { M = 96, N = 80, K = 64 };
    static float a[M * K], b[K * N], c[M * N], expected[M * N];
    (void)gpu;
    st_fill(a, ST_COUNT(a), 4);
    st_fill(b, ST_COUNT(b), 5);
    memset(c, 0xff, sizeof c);
    for (int i = 0; i < M * N; i++) { /* column-major, as cuBLAS stores matrices */
        expected[i] = 0;
        for (int k = 0; k < K; k++) {
            expected[i] += a[k * M + i % M] * b[i / M * K + k];
        }
    }
    CUdeviceptr device[3];
    cublasHandle_t handle = NULL;
    const float one = 1;
    const float zero = 0;
    ST_TRY(st_upload(&device[0], a, sizeof a) && st_upload(&device[1], b, sizeof b) &&
           st_upload(&device[2], c, sizeof c));
    BLAS(cublasCreate_v2, &handle);
    BLAS(cublasSgemm_v2, handle, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &one, st_pointer(device[0]), M,
         st_pointer(device[1]), K, &zero, st_pointer(device[2]), M);
    ST_CU(cuMemcpyDtoH_v2, c, device[2], sizeof c);
    BLAS(cublasDestroy_v2, handle);
    return st_compare(c, expected, ST_COUNT(c)) &&
           st_pass("a matrix product gave the CPU's values");
}

static const char axpy_source[] = "extern \"C\" __global__ void axpy(float a, float *x, float *y)\n"
                                  "{\n"
                                  "    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                                  "    y[i] += a * x[i];\n"
                                  "}\n";

static bool nvrtc_ok(nvrtcResult result, const char *call)
{
    return result == 0 || st_fail("%s: %s", call, nvrtc.nvrtcGetErrorString(result));
}
#define NVRTC(function, ...) ST_TRY(nvrtc_ok(nvrtc.function(__VA_ARGS__), #function))

/* Compiles to machine code for the GPU, which an older driver of the same CUDA major also loads.
 * Falls back to PTX if there is no GPU, or this NVRTC does not know it. */
static bool compile_axpy(const st_gpu *gpu, const char **image)
{
    static _Alignas(16) char code[1 << 16];
    nvrtcProgram program = NULL;
    nvrtcResult result = NVRTC_ERROR_INVALID_OPTION;
    NVRTC(nvrtcCreateProgram, &program, axpy_source, "axpy.cu", 0, NULL, NULL);
    if (gpu && cubin.nvrtcGetCUBIN) {
        char option[64];
        snprintf(option, sizeof option, "--gpu-architecture=sm_%d%d", gpu->major, gpu->minor);
        result = nvrtc.nvrtcCompileProgram(program, 1, (const char *const[]){option});
    }
    bool native = result != NVRTC_ERROR_INVALID_OPTION;
    if (!native) {
        result = nvrtc.nvrtcCompileProgram(program, 0, NULL);
    }
    size_t size = 0;
    ST_TRY(nvrtc_ok(result, "nvrtcCompileProgram"));
    result = (native ? cubin.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(program, &size);
    if (result == 0 && (size == 0 || size > sizeof code)) {
        return st_fail("a small kernel compiled to %u bytes", (unsigned)size);
    }
    if (result == 0) {
        result = (native ? cubin.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(program, code);
    }
    ST_TRY(nvrtc_ok(result, "reading the compiled kernel"));
    NVRTC(nvrtcDestroyProgram, &program);
    *image = code;
    return true;
}

bool st_load_nvrtc(st_library *library)
{
    ST_TRY(st_find("nvrtc", library) && st_load(library));
    ST_TRY(st_bind_all(library, NV_NAMES(NV_NVRTC), &nvrtc));
    st_bind(library->handle, NV_NAMES(NV_NVRTC_CUBIN), &cubin);
    int major = 0;
    int minor = 0;
    NVRTC(nvrtcVersion, &major, &minor);
    snprintf(library->version, sizeof library->version, "%d.%d", major, minor);
    st_load_beside(library, "nvrtc-builtins", major, minor);
    const char *image = NULL;
    return compile_axpy(NULL, &image) && loaded(library, "NVRTC");
}

bool st_check_nvrtc(const st_gpu *gpu)
{
    const char *image = NULL;
    return compile_axpy(gpu, &image) && st_run_axpy(image) &&
           st_pass("a kernel compiled just now gave the CPU's values");
}
