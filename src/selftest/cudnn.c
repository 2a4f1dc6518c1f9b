/* cuDNN's version, and a convolution. The legacy interface is the one that both 8 and 9 have. */
#include "selftest.h"

enum { BATCH = 2, CHANNELS = 8, FILTERS = 16, SIDE = 16, WINDOW = 3 };
enum {
    INPUTS = BATCH * CHANNELS * SIDE * SIDE,
    WEIGHTS = FILTERS * CHANNELS * WINDOW * WINDOW,
    OUTPUTS = BATCH * FILTERS * SIDE * SIDE,
};

static NV_TABLE(NV_CUDNN) dnn;
static const st_library *cudnn;
static bool lacks_cublas;

static void read_version(st_library *library)
{
    unsigned number = (unsigned)dnn.cudnnGetVersion();
    unsigned scale = number < 10000 ? 1000 : 10000; /* 8.9.7 is 8907, but 9.5.0 is 90500 */
    snprintf(library->version, sizeof library->version, "%u.%u.%u", number / scale,
             number % scale / 100, number % 100);
    st_about(library->version, library->path);
}

/* cuDNN 8 calls cuBLAS, and ends the process if it cannot load it. */
static void preload_cublas(void)
{
    static st_library cublas;
    if (st_locate("cublas", 0, &cublas)) {
        st_load_beside(&cublas, "cublasLt", cublas.major, -1);
        st_load_beside(&cublas, "cublas", cublas.major, -1);
    }
}

static bool fits_runtime(int cuda)
{
    static st_library runtime;
    if (st_locate("cudart", cuda, &runtime) || !st_locate("cudart", 0, &runtime)) {
        return true;
    }
    st_blame("cudnn-other-cuda");
    return st_fail("this cuDNN is made for CUDA %d, but the runtime beside it is CUDA %d", cuda,
                   runtime.major);
}

bool st_load_cudnn(st_library *library)
{
    ST_TRY(st_find("cudnn", library));
    if (library->major == 8) {
        preload_cublas();
    }
    const char *needs_driver = NULL;
    ST_TRY(st_load_cudnn_parts(library, &needs_driver) && st_load(library));
    ST_TRY(st_bind_all(library, NV_NAMES(NV_CUDNN), &dnn));
    read_version(library);
    int cuda = (int)(dnn.cudnnGetCudartVersion() / 1000);
    st_fact("cuda", cuda);
    /* Load again now that the version is known: later releases have more parts. */
    ST_TRY(st_load_cudnn_parts(library, &needs_driver));
    ST_TRY(st_cudnn_parts_agree(library) && st_cudnn_is_own(library) && fits_runtime(cuda));
    if (st_given.cudnn && !st_same_version(library->version, st_given.cudnn)) {
        return st_fail("cuDNN is %s, not %s", library->version, st_given.cudnn);
    }
    if (needs_driver) {
        return st_skip("cuDNN %s has all its parts, but %s cannot load without the NVIDIA driver",
                       library->version, needs_driver);
    }
    char file[128];
    st_file_name("cublas", cuda, -1, file);
    lacks_cublas = library->major == 8 && !dl_dynlib_open(file);
    cudnn = library;
    return st_pass("cuDNN %s for CUDA %d, with all its parts", library->version, cuda);
}

static float tap(const float *x, const float *w, int image, int filter, int row, int column)
{
    float sum = 0;
    for (int i = 0; i < CHANNELS * WINDOW * WINDOW; i++) {
        int channel = i / (WINDOW * WINDOW);
        int r = row + i / WINDOW % WINDOW - WINDOW / 2;
        int c = column + i % WINDOW - WINDOW / 2;
        if (r >= 0 && r < SIDE && c >= 0 && c < SIDE) {
            sum += x[((image * CHANNELS + channel) * SIDE + r) * SIDE + c] *
                   w[filter * CHANNELS * WINDOW * WINDOW + i];
        }
    }
    return sum;
}

static bool dnn_ok(cudnnStatus_t status, const char *call)
{
    return status == 0 || st_fail("%s: %s", call, dnn.cudnnGetErrorString(status));
}
#define DNN(function, ...) ST_TRY(dnn_ok(dnn.function(__VA_ARGS__), #function))

static struct {
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t convolution;
} shape;

static bool describe(cudnnDataType_t type)
{
    if (!shape.convolution) {
        DNN(cudnnCreateTensorDescriptor, &shape.x);
        DNN(cudnnCreateTensorDescriptor, &shape.y);
        DNN(cudnnCreateFilterDescriptor, &shape.w);
        DNN(cudnnCreateConvolutionDescriptor, &shape.convolution);
    }
    DNN(cudnnSetTensor4dDescriptor, shape.x, CUDNN_TENSOR_NCHW, type, BATCH, CHANNELS, SIDE, SIDE);
    DNN(cudnnSetTensor4dDescriptor, shape.y, CUDNN_TENSOR_NCHW, type, BATCH, FILTERS, SIDE, SIDE);
    DNN(cudnnSetFilter4dDescriptor, shape.w, type, CUDNN_TENSOR_NCHW, FILTERS, CHANNELS, WINDOW,
        WINDOW);
    DNN(cudnnSetConvolution2dDescriptor, shape.convolution, WINDOW / 2, WINDOW / 2, 1, 1, 1, 1,
        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    return true;
}

static uint16_t halves[OUTPUTS];

static bool upload_as(cudnnDataType_t type, CUdeviceptr *device, const float *values, size_t count)
{
    if (type == CUDNN_DATA_FLOAT) {
        return st_upload(device, values, count * sizeof *values);
    }
    for (size_t i = 0; i < count; i++) {
        halves[i] = st_to_half(values[i]);
    }
    return st_upload(device, halves, count * sizeof *halves);
}

static bool download_as(cudnnDataType_t type, float values[OUTPUTS], CUdeviceptr device)
{
    if (type == CUDNN_DATA_FLOAT) {
        ST_CU(cuMemcpyDtoH_v2, values, device, OUTPUTS * sizeof *values);
        return true;
    }
    ST_CU(cuMemcpyDtoH_v2, halves, device, sizeof halves);
    for (size_t i = 0; i < OUTPUTS; i++) {
        values[i] = st_from_half(halves[i]);
    }
    return true;
}

static bool forward(cudnnConvolutionFwdAlgo_t algorithm, const CUdeviceptr device[3])
{
    const float one = 1;
    const float zero = 0;
    cudnnHandle_t handle = NULL;
    CUdeviceptr workspace = 0;
    size_t size = 0;
    DNN(cudnnCreate, &handle);
    DNN(cudnnGetConvolutionForwardWorkspaceSize, handle, shape.x, shape.w, shape.convolution,
        shape.y, algorithm, &size);
    ST_TRY(size == 0 || st_allocate(&workspace, size));
    DNN(cudnnConvolutionForward, handle, &one, shape.x, st_pointer(device[0]), shape.w,
        st_pointer(device[1]), shape.convolution, algorithm, st_pointer(workspace), size, &zero,
        shape.y, st_pointer(device[2]));
    ST_CU(cuCtxSynchronize, );
    DNN(cudnnDestroy, handle);
    return true;
}

static bool convolve(cudnnDataType_t type, cudnnConvolutionFwdAlgo_t algorithm)
{
    static float x[INPUTS], w[WEIGHTS], y[OUTPUTS], expected[OUTPUTS];
    if (lacks_cublas) {
        return st_skip("cuDNN 8 needs cuBLAS to convolve, and there is none");
    }
    st_fill(x, INPUTS, 6);
    st_fill(w, WEIGHTS, 7);
    st_fill(y, OUTPUTS, 8);
    for (int i = 0; i < OUTPUTS; i++) {
        int plane = i / (SIDE * SIDE);
        expected[i] = tap(x, w, plane / FILTERS, plane % FILTERS, i / SIDE % SIDE, i % SIDE);
    }
    CUdeviceptr device[3];
    ST_TRY(upload_as(type, &device[0], x, INPUTS) && upload_as(type, &device[1], w, WEIGHTS) &&
           upload_as(type, &device[2], y, OUTPUTS));
    ST_TRY(describe(type) && forward(algorithm, device) && download_as(type, y, device[2]));
    /* Check the parts' origin again: cuDNN loads more of them as it works. */
    ST_TRY(st_cudnn_is_own(cudnn) && st_compare(y, expected, OUTPUTS));
    return st_pass("a convolution gave the CPU's values");
}

bool st_check_cudnn_fp32(const st_gpu *gpu)
{
    (void)gpu;
    return convolve(CUDNN_DATA_FLOAT, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM);
}

bool st_check_cudnn_fp16(const st_gpu *gpu)
{
    (void)gpu;
    return convolve(CUDNN_DATA_HALF, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
}
