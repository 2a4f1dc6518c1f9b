/* Asks the driver's two libraries what the machine has. */
#include <inttypes.h>

#include "selftest.h"

st_driver_api cu;

static NV_TABLE(NV_NVML) nvml;
static NV_TABLE(NV_NVML_MIG) mig;

static const char *st_driver_error(CUresult result)
{
    const char *text = NULL;
    if (result == CUDA_ERROR_STUB_LIBRARY) {
        /* The stub has no error strings. */
        return "this is the toolkit's stub library, not a driver";
    }
    if (cu.cuGetErrorString(result, &text) == 0 && text) {
        return text;
    }
    return "unknown error";
}

bool st_driver_ok(CUresult result, const char *call)
{
    return result == 0 || st_fail("%s: %s (CUDA error %d)", call, st_driver_error(result), result);
}

static bool open_library(const char *file, const char *const *names, void *table, st_survey *survey)
{
    dl_dynlib *handle = dl_dynlib_open(file);
    if (!handle) {
        snprintf(survey->error, sizeof survey->error, "no NVIDIA driver (%s: %s)", file,
                 dl_dynlib_error());
        return false;
    }
    dl_dynlib_path(handle, survey->path);
    const char *absent = st_bind(handle, names, table);
    if (absent) {
        snprintf(survey->error, sizeof survey->error, "%s has no function %s", file, absent);
    }
    return !absent;
}

static CUresult describe_by_cuda(int index, st_gpu *gpu)
{
    CUdevice device = 0;
    size_t memory = 0;
    CUresult result = cu.cuDeviceGet(&device, index);
    if (result == 0) {
        cu.cuDeviceGetName(gpu->name, sizeof gpu->name, device);
        cu.cuDeviceGetAttribute(&gpu->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
        cu.cuDeviceGetAttribute(&gpu->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
        result = cu.cuDeviceTotalMem_v2(&memory, device);
    }
    gpu->index = index;
    gpu->memory = memory;
    return result;
}

static void st_survey_cuda(st_survey *survey)
{
    const char *file = dl_dynlib_windows ? "nvcuda.dll" : "libcuda.so.1";
    if (!open_library(file, NV_NAMES(NV_DRIVER), &cu, survey)) {
        return;
    }
    int version = 0;
    if (cu.cuDriverGetVersion(&version) == 0 && version > 0) {
        snprintf(survey->version, sizeof survey->version, "%d.%d", version / 1000,
                 version % 1000 / 10);
    }
    int count = 0;
    CUresult result = cu.cuInit(0);
    if (result == 0) {
        result = cu.cuDeviceGetCount(&count);
    }
    if (result == 0 && count == 0) {
        result = CUDA_ERROR_NO_DEVICE;
    }
    while (result == 0 && survey->count < count && survey->count < ST_MOST_GPUS) {
        result = describe_by_cuda(survey->count, &survey->gpus[survey->count]);
        survey->count += result == 0;
    }
    if (result != 0) {
        survey->code = result;
        snprintf(survey->error, sizeof survey->error, "%s (CUDA error %d)", st_driver_error(result),
                 result);
    }
}

static bool has_mig(nvmlDevice_t device)
{
    unsigned now = 0, after_reset = 0;
    return mig.nvmlDeviceGetMigMode && mig.nvmlDeviceGetMigMode(device, &now, &after_reset) == 0 &&
           now;
}

static void st_survey_nvml(st_survey *survey)
{
    const char *file = dl_dynlib_windows ? "nvml.dll" : "libnvidia-ml.so.1";
    if (!open_library(file, NV_NAMES(NV_NVML), &nvml, survey)) {
        return;
    }
    st_bind(dl_dynlib_open(file), NV_NAMES(NV_NVML_MIG), &mig);
    survey->code = nvml.nvmlInit_v2();
    if (survey->code != 0) {
        snprintf(survey->error, sizeof survey->error, "%s (NVML error %d)",
                 nvml.nvmlErrorString(survey->code), survey->code);
        return;
    }
    unsigned count = 0;
    nvml.nvmlSystemGetDriverVersion(survey->version, sizeof survey->version);
    nvml.nvmlDeviceGetCount_v2(&count);
    for (unsigned i = 0; i < count && survey->count < ST_MOST_GPUS; i++) {
        st_gpu *gpu = &survey->gpus[survey->count];
        nvmlDevice_t device = NULL;
        nvmlMemory_t memory = {0};
        if (nvml.nvmlDeviceGetHandleByIndex_v2(i, &device) == 0) {
            nvml.nvmlDeviceGetName(device, gpu->name, sizeof gpu->name);
            nvml.nvmlDeviceGetCudaComputeCapability(device, &gpu->major, &gpu->minor);
            nvml.nvmlDeviceGetMemoryInfo(device, &memory);
            gpu->memory = memory.total;
            gpu->has_mig = has_mig(device);
            survey->count++;
        }
    }
}

bool st_check_driver(st_survey *cuda)
{
    static st_survey machine;
    st_survey_cuda(cuda);
    if (!st_given.quick || cuda->error[0]) {
        st_survey_nvml(&machine);
    }
    st_about(machine.version, cuda->path);
    if (!cuda->error[0]) {
        return st_pass("%s%sruns CUDA up to %s; %d GPU%s", machine.version,
                       machine.version[0] ? ", " : "", cuda->version, cuda->count,
                       cuda->count == 1 ? "" : "s");
    }
    if (cuda->code == CUDA_ERROR_NO_DEVICE) {
        const char *mask = getenv("CUDA_VISIBLE_DEVICES");
        if (mask) {
            return st_skip("no GPU is visible with CUDA_VISIBLE_DEVICES=\"%s\"", mask);
        }
        return st_skip("%s", cuda->error);
    }
    /* A build machine may have no driver, or only the stub. That is a failure only if there is a
     * GPU. */
    bool absent = !cuda->path[0] || cuda->code == CUDA_ERROR_STUB_LIBRARY;
    return (absent && machine.count == 0 ? st_skip : st_fail)("%s", cuda->error);
}

static void print_key(const char *key, const char *value)
{
    if (*value) {
        printf("\"%s\": ", key);
        st_print_json_string(value);
        fputs(", ", stdout);
    }
}

static void print_gpu(const st_gpu *gpu)
{
    fputs("{\"name\": ", stdout);
    st_print_json_string(gpu->name);
    if (gpu->major > 0) {
        printf(", \"capability\": \"%d.%d\"", gpu->major, gpu->minor);
    }
    if (gpu->memory > 0) {
        printf(", \"memory\": %" PRIu64, gpu->memory);
    }
    putchar('}');
}

void st_probe(void)
{
    static st_survey cuda;
    static st_survey machine;
    st_survey_cuda(&cuda);
    st_survey_nvml(&machine);
    putchar('{');
    print_key("driver", machine.version);
    print_key("cuda", cuda.version);
    print_key("library", cuda.path);
    print_key("error", cuda.error);
    if (cuda.code) {
        printf("\"error_code\": %d, ", cuda.code);
    }
    if (machine.code) {
        print_key("nvml_error", machine.error);
        printf("\"nvml_error_code\": %d, ", machine.code);
    }
    int split = 0;
    for (int i = 0; i < machine.count; i++) {
        split += machine.gpus[i].has_mig;
    }
    if (split > 0) {
        printf("\"mig\": %d, ", split);
    }
    /* NVML also lists the GPUs that CUDA_VISIBLE_DEVICES hides. */
    const st_survey *fuller = machine.count > cuda.count ? &machine : &cuda;
    printf("\"visible\": %d, \"gpus\": [", cuda.count);
    for (int i = 0; i < fuller->count; i++) {
        fputs(i ? ", " : "", stdout);
        print_gpu(&fuller->gpus[i]);
    }
    puts("]}");
}
