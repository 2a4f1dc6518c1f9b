/* dlenv-selftest: one short process, whose state is static and whose libraries stay loaded. */
#ifndef DLENV_SRC_SELFTEST_SELFTEST_H
#define DLENV_SRC_SELFTEST_SELFTEST_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "dlenv/platform/dynlib.h"

#define ST_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ST_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define ST_MOST_WORDS 128
#define ST_MOST_GPUS 64

/* The exit codes, the same as dlenv's. */
enum { ST_DONE = 0, ST_EFAIL = 1, ST_EUSAGE = 2, ST_ECHECK = 6, ST_ENOGPU = 7 };

typedef struct {
    const char *items[ST_MOST_WORDS];
    size_t len;
} st_words;

bool st_has(const st_words *words, const char *word);

/* The command line. */
typedef struct {
    st_words dirs;     /* the folders under test; none to let the system's loader choose */
    st_words required; /* libraries whose absence is a failure */
    st_words omitted;  /* libraries to skip */
    const char *cudnn; /* the version that cuDNN must have, or NULL */
    unsigned limit_s;  /* time limit for each multi-GPU check */
    bool quick, json, no_gpu;
} st_options;

extern st_options st_given;

/* report.c. A check starts with st_begin, and ends with st_pass, st_fail or st_skip. Only st_pass
 * returns true. */

/* `library` is the name to give --without if this check crashes, or NULL. `gpu` is -1 for none. */
void st_begin(const char *name, const char *library, int gpu);
/* These add details to the current check. */
void st_about(const char *version, const char *path);
void st_blame(const char *cause); /* `cause` is the doctor's name for the fault */
void st_fact(const char *key, double value);
bool st_pass(const char *format, ...) ST_PRINTF(1, 2);
bool st_fail(const char *format, ...) ST_PRINTF(1, 2);
bool st_skip(const char *format, ...) ST_PRINTF(1, 2);
/* Prints the result, and returns the exit code. */
int st_finish(bool had_gpu);
void st_print_json_string(const char *text);

/* Returns from the check if a step has ended it. */
#define ST_TRY(step)                                                                               \
    do {                                                                                           \
        if (!(step)) {                                                                             \
            return false;                                                                          \
        }                                                                                          \
    } while (0)

/* library.c */

typedef struct {
    dl_dynlib *handle;
    int major;               /* the major version in its file name */
    char dir[DL_PATH_SIZE];  /* where it was found */
    char path[DL_PATH_SIZE]; /* the real file */
    char version[32];
} st_library;

/* Expands the folders under test into those that hold libraries. False if one does not exist. */
bool st_find_dirs(const char **missing);
/* Whether a real path lies below the folders under test. */
bool st_is_inside(const char *path);
/* Writes "libNAME.so.9" or "NAME64_9.dll" to `file`. A negative minor is left out. */
void st_file_name(const char *name, int major, int minor, char file[128]);
/* Finds the newest copy in the folders under test, without loading it. A `major` of 0 means any. */
bool st_locate(const char *name, int major, st_library *library);
/* Locates the library or, with no folders under test, loads the system's. Ends the check if there
 * is none. */
bool st_find(const char *name, st_library *library);
/* Whether st_find would find the library. */
bool st_exists(const char *name);
/* Loads what st_find found. Ends the check on failure. */
bool st_load(st_library *library);
/* Whether the last load failed because there is no driver, which the driver's own check reports. */
bool st_lacked_driver(void);
/* Loads a library's companion from the same folder, so that the loader looks nowhere else. */
dl_dynlib *st_load_beside(const st_library *library, const char *name, int major, int minor);
/* Whether one version is a prefix of the other: "9.5" and "9.5.0.50" both match 9.5.0. */
bool st_same_version(const char *a, const char *b);
/* Fills a table of functions. Returns the name of the first that is absent, or NULL. */
const char *st_bind(dl_dynlib *handle, const char *const *names, void *table);
/* Like st_bind, but ends the check if a function is absent. */
bool st_bind_all(const st_library *library, const char *const *names, void *table);

/* driver.c */

typedef struct {
    int index;
    char name[256];
    int major, minor;
    uint64_t memory;
    bool has_mig; /* split into MIG instances; only NVML reports this */
} st_gpu;

/* What CUDA or NVML says of the machine. */
typedef struct {
    char path[DL_PATH_SIZE]; /* of the library; empty if it did not load */
    char version[96];        /* CUDA: "13.0"; NVML: the driver's */
    char error[512];
    int code; /* the library's error code, set with `error` */
    st_gpu gpus[ST_MOST_GPUS];
    int count;
} st_survey;

extern st_driver_api cu;

/* Ends the check unless the call succeeded. */
bool st_driver_ok(CUresult result, const char *call);
#define ST_CU(function, ...) ST_TRY(st_driver_ok(cu.function(__VA_ARGS__), #function))
bool st_check_driver(st_survey *cuda);
/* Prints the JSON of `dlenv-selftest probe`. */
void st_probe(void);

/* values.c. Inputs are small whole numbers, so that FP32, TF32 and FP16 all give exact results. */

void st_fill(float *values, size_t count, uint32_t seed);
/* Ends the check at the first difference. */
bool st_compare(const float *got, const float *expected, size_t count);
uint16_t st_to_half(float value);
float st_from_half(uint16_t half);

/* device.c. Device memory lasts until st_release. */

bool st_allocate(CUdeviceptr *device, size_t size);
bool st_upload(CUdeviceptr *device, const void *bytes, size_t size);
void st_release(void);
/* Converts a device address to the pointer that cuBLAS, cuDNN and NCCL take. */
void *st_pointer(CUdeviceptr device);
/* Runs `axpy(float a, const float *x, float *y)` from a module's image, and checks its values. */
bool st_run_axpy(const void *image);

/* The checks. Each is called after st_begin, and ends its check. A library's st_load_ function must
 * pass before its other checks run. */

bool st_check_device(const st_gpu *gpu);
bool st_check_bandwidth(const st_gpu *gpu);
bool st_check_kernel(const st_gpu *gpu);
bool st_load_runtime(st_library *library);
bool st_check_runtime(const st_gpu *gpu);
bool st_load_cublas(st_library *library);
bool st_check_cublas(const st_gpu *gpu);
bool st_load_nvrtc(st_library *library);
bool st_check_nvrtc(const st_gpu *gpu);
bool st_load_cudnn(st_library *library);
bool st_check_cudnn_fp32(const st_gpu *gpu);
bool st_check_cudnn_fp16(const st_gpu *gpu);

/* group.c */
typedef struct {
    int index;
    CUdevice device;
    CUcontext context;
    CUdeviceptr sent, received;
} st_member;

typedef struct {
    st_member members[ST_MOST_GPUS];
    int count;
} st_group;

/* Allocates memory that the caller frees. Aborts if there is none. */
void *st_host_memory(size_t size);
/* Fills in each member from its `index`. The buffers last until st_group_release. */
bool st_group_allocate(st_group *group, size_t size);
void st_group_release(st_group *group);

/* The multi-GPU checks. `driver` is the path of the driver's library. */
bool st_check_peers(st_group *group, const char *driver);
bool st_load_nccl(st_library *library);
bool st_check_nccl(st_group *group);

/* cudnn_parts.c */

/* Fails unless each part of this cuDNN is in its folder and loads. A part that lacks only the
 * driver is skipped, and *needs_driver is set to its name. */
bool st_load_cudnn_parts(const st_library *library, const char **needs_driver);
/* Fails unless all the parts have the same version. */
bool st_cudnn_parts_agree(const st_library *library);
/* Fails if the process has loaded a part of cuDNN from somewhere else. */
bool st_cudnn_is_own(const st_library *library);

#endif
