/* The part of NVIDIA's interfaces that the self-test calls, as lists, so that it builds with no
 * CUDA installed. api.h turns them into declarations, and the tests compare them with the real
 * headers. */
#ifndef DLENV_SRC_SELFTEST_NVIDIA_H
#define DLENV_SRC_SELFTEST_NVIDIA_H

// clang-format off

/* X(name, an equivalent type) */
#define NV_TYPES(X) \
    X(CUresult, int) X(CUdevice, int) X(CUdevice_attribute, int) X(CUdeviceptr, unsigned long long) \
    X(CUcontext, void *) X(CUmodule, void *) X(CUfunction, void *) X(CUstream, void *) \
    X(cudaError_t, int) X(cudaMemcpyKind, int) X(libraryPropertyType, int) \
    X(cublasStatus_t, int) X(cublasOperation_t, int) X(cublasHandle_t, void *) \
    X(nvrtcResult, int) X(nvrtcProgram, void *) \
    X(cudnnStatus_t, int) X(cudnnDataType_t, int) X(cudnnTensorFormat_t, int) \
    X(cudnnConvolutionMode_t, int) X(cudnnConvolutionFwdAlgo_t, int) X(cudnnHandle_t, void *) \
    X(cudnnTensorDescriptor_t, void *) X(cudnnFilterDescriptor_t, void *) \
    X(cudnnConvolutionDescriptor_t, void *)

/* X(name, value) */
#define NV_CONSTANTS(X) \
    X(CUDA_ERROR_STUB_LIBRARY, 34) \
    X(CUDA_ERROR_NO_DEVICE, 100) \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1) \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8) \
    X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10) \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 20) \
    X(CU_DEVICE_ATTRIBUTE_ECC_ENABLED, 32) \
    X(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33) \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36) \
    X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37) \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(cudaMemcpyHostToDevice, 1) \
    X(cudaMemcpyDeviceToHost, 2) \
    X(MAJOR_VERSION, 0) \
    X(MINOR_VERSION, 1) \
    X(PATCH_LEVEL, 2) \
    X(CUBLAS_OP_N, 0) \
    X(NVRTC_ERROR_INVALID_OPTION, 5) \
    X(CUDNN_DATA_FLOAT, 0) \
    X(CUDNN_DATA_HALF, 2) \
    X(CUDNN_TENSOR_NCHW, 0) \
    X(CUDNN_CROSS_CORRELATION, 1) \
    X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0) \
    X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1)

/* X(result, exported name, parameters) */
#define NV_DRIVER(X) \
    X(CUresult, cuInit, (unsigned)) \
    X(CUresult, cuDriverGetVersion, (int *)) \
    X(CUresult, cuGetErrorString, (CUresult, const char **)) \
    X(CUresult, cuDeviceGetCount, (int *)) \
    X(CUresult, cuDeviceGet, (CUdevice *, int)) \
    X(CUresult, cuDeviceGetName, (char *, int, CUdevice)) \
    X(CUresult, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(CUresult, cuDeviceTotalMem_v2, (size_t *, CUdevice)) \
    X(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(CUresult, cuCtxSetCurrent, (CUcontext)) \
    X(CUresult, cuCtxSynchronize, (void)) \
    X(CUresult, cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(CUresult, cuMemFree_v2, (CUdeviceptr)) \
    X(CUresult, cuMemAllocHost_v2, (void **, size_t)) \
    X(CUresult, cuMemFreeHost, (void *)) \
    X(CUresult, cuMemcpyHtoD_v2, (CUdeviceptr, const void *, size_t)) \
    X(CUresult, cuMemcpyDtoH_v2, (void *, CUdeviceptr, size_t)) \
    X(CUresult, cuMemcpyDtoD_v2, (CUdeviceptr, CUdeviceptr, size_t)) \
    X(CUresult, cuModuleLoadData, (CUmodule *, const void *)) \
    X(CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
    X(CUresult, cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
                                 unsigned, unsigned, CUstream, void **, void **))

#define NV_RUNTIME(X) \
    X(cudaError_t, cudaRuntimeGetVersion, (int *)) \
    X(const char *, cudaGetErrorString, (cudaError_t)) \
    X(cudaError_t, cudaSetDevice, (int)) \
    X(cudaError_t, cudaMalloc, (void **, size_t)) \
    X(cudaError_t, cudaFree, (void *)) \
    X(cudaError_t, cudaMemset, (void *, int, size_t)) \
    X(cudaError_t, cudaMemcpy, (void *, const void *, size_t, cudaMemcpyKind))

#define NV_CUBLAS(X) \
    X(cublasStatus_t, cublasGetProperty, (libraryPropertyType, int *)) \
    X(cublasStatus_t, cublasCreate_v2, (cublasHandle_t *)) \
    X(cublasStatus_t, cublasDestroy_v2, (cublasHandle_t)) \
    X(cublasStatus_t, cublasSgemm_v2, (cublasHandle_t, cublasOperation_t, cublasOperation_t, int, \
        int, int, const float *, const float *, int, const float *, int, const float *, float *, int))

#define NV_NVRTC(X) \
    X(nvrtcResult, nvrtcVersion, (int *, int *)) \
    X(const char *, nvrtcGetErrorString, (nvrtcResult)) \
    X(nvrtcResult, nvrtcCreateProgram, (nvrtcProgram *, const char *, const char *, int, \
                                        const char *const *, const char *const *)) \
    X(nvrtcResult, nvrtcDestroyProgram, (nvrtcProgram *)) \
    X(nvrtcResult, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *)) \
    X(nvrtcResult, nvrtcGetPTXSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetPTX, (nvrtcProgram, char *))

/* Only in CUDA 11.1 and later. */
#define NV_NVRTC_CUBIN(X) \
    X(nvrtcResult, nvrtcGetCUBINSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetCUBIN, (nvrtcProgram, char *))

#define NV_CUDNN(X) \
    X(size_t, cudnnGetVersion, (void)) \
    X(size_t, cudnnGetCudartVersion, (void)) \
    X(const char *, cudnnGetErrorString, (cudnnStatus_t)) \
    X(cudnnStatus_t, cudnnCreate, (cudnnHandle_t *)) \
    X(cudnnStatus_t, cudnnDestroy, (cudnnHandle_t)) \
    X(cudnnStatus_t, cudnnCreateTensorDescriptor, (cudnnTensorDescriptor_t *)) \
    X(cudnnStatus_t, cudnnCreateFilterDescriptor, (cudnnFilterDescriptor_t *)) \
    X(cudnnStatus_t, cudnnCreateConvolutionDescriptor, (cudnnConvolutionDescriptor_t *)) \
    X(cudnnStatus_t, cudnnSetTensor4dDescriptor, (cudnnTensorDescriptor_t, cudnnTensorFormat_t, \
        cudnnDataType_t, int, int, int, int)) \
    X(cudnnStatus_t, cudnnSetFilter4dDescriptor, (cudnnFilterDescriptor_t, cudnnDataType_t, \
        cudnnTensorFormat_t, int, int, int, int)) \
    X(cudnnStatus_t, cudnnSetConvolution2dDescriptor, (cudnnConvolutionDescriptor_t, int, int, int, \
        int, int, int, cudnnConvolutionMode_t, cudnnDataType_t)) \
    X(cudnnStatus_t, cudnnGetConvolutionForwardWorkspaceSize, (cudnnHandle_t, \
        cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t, \
        cudnnTensorDescriptor_t, cudnnConvolutionFwdAlgo_t, size_t *)) \
    X(cudnnStatus_t, cudnnConvolutionForward, (cudnnHandle_t, const void *, \
        cudnnTensorDescriptor_t, const void *, cudnnFilterDescriptor_t, const void *, \
        cudnnConvolutionDescriptor_t, cudnnConvolutionFwdAlgo_t, void *, size_t, const void *, \
        cudnnTensorDescriptor_t, void *))

#define NV_PEERS(X) \
    X(CUresult, cuDeviceCanAccessPeer, (int *, CUdevice, CUdevice)) \
    X(CUresult, cuCtxEnablePeerAccess, (CUcontext, unsigned)) \
    X(CUresult, cuCtxDisablePeerAccess, (CUcontext)) \
    X(CUresult, cuMemcpyPeer, (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t))

/* NCCL is not part of the toolkit, so it has lists of its own. */
#define NCCL_TYPES(X) \
    X(ncclResult_t, int) X(ncclDataType_t, int) X(ncclRedOp_t, int) X(ncclComm_t, void *) \
    X(cudaStream_t, void *)
#define NCCL_CONSTANTS(X) X(ncclFloat, 7) X(ncclSum, 0)
#define NV_NCCL(X) \
    X(ncclResult_t, ncclGetVersion, (int *)) \
    X(const char *, ncclGetErrorString, (ncclResult_t)) \
    X(ncclResult_t, ncclCommInitAll, (ncclComm_t *, int, const int *)) \
    X(ncclResult_t, ncclCommDestroy, (ncclComm_t)) \
    X(ncclResult_t, ncclGroupStart, (void)) \
    X(ncclResult_t, ncclGroupEnd, (void)) \
    X(ncclResult_t, ncclAllReduce, (const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, \
      ncclComm_t, cudaStream_t))
/* Only in NCCL 2.13 and later. */
#define NV_NCCL_DETAIL(X) X(const char *, ncclGetLastError, (ncclComm_t))

/* NVML's header is distributed separately from the toolkit's others, so it has lists of its own. */
#define NVML_TYPES(X) X(nvmlReturn_t, int) X(nvmlDevice_t, void *)

#define NV_NVML(X) \
    X(nvmlReturn_t, nvmlInit_v2, (void)) \
    X(const char *, nvmlErrorString, (nvmlReturn_t)) \
    X(nvmlReturn_t, nvmlSystemGetDriverVersion, (char *, unsigned)) \
    X(nvmlReturn_t, nvmlDeviceGetCount_v2, (unsigned *)) \
    X(nvmlReturn_t, nvmlDeviceGetHandleByIndex_v2, (unsigned, nvmlDevice_t *)) \
    X(nvmlReturn_t, nvmlDeviceGetName, (nvmlDevice_t, char *, unsigned)) \
    X(nvmlReturn_t, nvmlDeviceGetCudaComputeCapability, (nvmlDevice_t, int *, int *)) \
    X(nvmlReturn_t, nvmlDeviceGetMemoryInfo, (nvmlDevice_t, nvmlMemory_t *))

/* Only in driver 450 and later. */
#define NV_NVML_MIG(X) \
    X(nvmlReturn_t, nvmlDeviceGetMigMode, (nvmlDevice_t, unsigned *, unsigned *))
// clang-format on

#endif
