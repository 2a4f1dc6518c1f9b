/* The self-test: dlenv-selftest and the frameworks' own checks, each in a child process. */
#ifndef DLENV_CHECK_H
#define DLENV_CHECK_H

#include "dlenv/prefix.h"

/* What to test. Every field may be NULL or 0; with none set, whatever the loader finds is
 * tested. */
typedef struct {
    const dl_lock *lock;   /* what must be there, and in which version */
    const char *cuda_home; /* the toolkit that holds cuDNN: PREFIX/cuda, or a --cuda-home */
    const char *toolkit;   /* the prefix's own toolkit, if cuDNN was installed into another */
    const char *conda;     /* a conda environment, which may have CUDA libraries too */
    const char *python;    /* the environment's interpreter; NULL while there is none */
    const char *sets_root; /* the folder that holds the lock's models/ */
    const char *program;   /* dlenv-selftest; looked for beside dlenv if NULL */
    bool lacks_wheels;     /* the install left the lock's wheels out */
    bool quick;            /* only the kernel and one convolution */
    uint32_t timeout_s;    /* for each child process; 0 for the default */
    dl_strs required;      /* the toolkit's libraries that must be there: "cudart", "cublas" */
    dl_strs env;           /* for the child processes, as in dl_command */
} dl_check_request;

/* Returns a request to test everything that the prefix should hold, in its activated
 * environment. */
dl_check_request dl_check_request_of(dl_arena *arena, const dl_prefix *prefix);

typedef enum { DL_CHECK_PASS, DL_CHECK_FAIL, DL_CHECK_SKIP } dl_check_status;

typedef struct {
    const char *name;    /* "kernel", "cudnn", "torch.matmul" */
    const char *scope;   /* "gpu0", "toolkit", "wheels gpu0"; "" for the machine */
    const char *library; /* the CUDA library under test ("cudnn"), or NULL */
    dl_check_status status;
    const char *detail;  /* what was seen; for a failure, the cause */
    const char *cause;   /* the doctor's name for the fault, where the check knows it */
    const char *version; /* of the library under test, or NULL */
    const char *path;    /* where it was really loaded from, or NULL */
    double seconds;
    const cJSON *facts; /* further figures, such as a GPU's properties; or NULL */
} dl_check;

/* If a check fails and there is also no GPU, the verdict is DL_VERDICT_FAIL. */
typedef enum { DL_VERDICT_PASS, DL_VERDICT_FAIL, DL_VERDICT_NO_GPU } dl_check_verdict;

typedef struct {
    DL_VEC(dl_check) checks;
    dl_check_verdict verdict;
} dl_check_report;

/* Runs the self-test. A check that fails, crashes or hangs is recorded in the report. The call
 * itself fails only if dlenv-selftest cannot be found or started, or after Ctrl-C. */
dl_status dl_check_run(dl_arena *arena, const dl_context *context, const dl_check_request *request,
                       dl_check_report *report, dl_error *err);

/* The first check of that name (any if NULL) and status, or NULL. */
const dl_check *dl_check_find(const dl_check_report *report, const char *name,
                              dl_check_status status);
/* Adds "result" ("pass", "fail" or "no-gpu") and "checks" to `object`. */
void dl_check_to_json(const dl_check_report *report, cJSON *object);
const char *dl_check_to_junit(dl_arena *arena, const dl_check_report *report) DL_NONNULL;

#endif
