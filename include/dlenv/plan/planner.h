/* What the planner shares with the kinds' choosers. */
#ifndef DLENV_PLAN_PLANNER_H
#define DLENV_PLAN_PLANNER_H

#include "dlenv/plan.h"
#include "dlenv/update.h"

/* What a piece of GPU software was built for. NULL is unknown. */
typedef struct {
    const char *cuda;
    const char *capabilities;
    const char *cudnn;
    /* It brings its own CUDA libraries, so its PTX cannot make it run on a GPU that those libraries
     * do not support. */
    bool self_contained;
    bool any_minor; /* only the major version of `cuda` is known */
} gpu_needs;

/* How well something suits the target. `refusal` and `doubt` are worded to follow its name. */
typedef struct {
    const char *refusal;
    const char *doubt; /* why it might not run; it is then chosen only if nothing else fits */
    dl_strs notes;     /* whole sentences */
    const char *min_driver;
    const char *full_driver; /* the oldest driver that supports all of its CUDA, PTX included */
} fit;

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    const dl_catalog *catalog;
    dl_fetcher *fetcher;
    dl_index *index;
    dl_plan_request request; /* with the recipe's choices filled in */
    const dl_target *target; /* the lock's */
    const char *platform;    /* "linux-x86_64" */
    dl_lock *lock;
    const char *wheel_cuda, *wheel_cudnn; /* what the locked wheels were built with */
    dl_map md5s;                          /* by path, for the files that have no SHA-256 yet */
    dl_map provided;                      /* as in dl_resolve_request */
    /* Specs that the conda solver should meet if it can. A chooser that adds some makes planning
     * start over. */
    dl_strs conda_preferences;
    bool starts_over;
    /* If `target` has a driver that the stack brings, instead of the machine's own: what brings
     * that driver, for messages. */
    const char *driver_assumed_by;
    const char *full_driver; /* the newest `full_driver` among the accepted fits */
} planner;

/* Every kind finishes one stage before any kind starts the next. Checks that need no network come
 * first. */
typedef enum {
    PLAN_TARGET,    /* choices that change the target, such as a carried Python */
    PLAN_NAMED,     /* artifacts that the request alone determines */
    PLAN_RESOLVED,  /* artifacts that need a search of indexes */
    PLAN_FOLLOWING, /* artifacts that follow from those found so far */
    PLAN_STAGES,
} plan_stage;

/* A kind's online half. A stage adds to the lock what the request wants of that kind, if anything.
 * Any function may be NULL. */
struct dl_chooser {
    /* Refuses a malformed request, before any stage. */
    dl_status (*check)(const planner *p, dl_error *err);
    dl_status (*stages[PLAN_STAGES])(planner *p, dl_error *err);
    bool finds_digests; /* if false, plan_digests supplies the digests that the catalog lacks */
};

/* fit.c: the compatibility model. */

/* The glibc to assume when the target's is unknown: RHEL 8's, which PyTorch builds for. */
#define FIT_BASELINE_GLIBC "2.28"
/* The newest major version of CUDA that the drivers of most machines run. */
#define FIT_WIDESPREAD_CUDA 12

fit fit_judge(dl_arena *arena, const dl_catalog *catalog, const dl_target *target,
              const gpu_needs *needs);
/* Returns the capabilities that a build must support for this GPU: its own, else the oldest of each
 * major version in its architecture. Empty if neither is known. */
dl_strs fit_capabilities(dl_arena *arena, const dl_catalog *catalog, const dl_gpu *gpu);
/* The first driver branch for a GPU, or NULL where it is unknown. */
const char *fit_first_driver(dl_arena *arena, const dl_catalog *catalog, dl_os os,
                             const char *capability);
/* If the target is a Jetson, returns why the catalog's GPU builds do not run on it; else NULL. */
const char *fit_jetson(dl_arena *arena, const dl_catalog *catalog, const dl_target *target);
/* Refuses a cuBLAS that is older than one of the GPUs. */
void fit_cublas(const planner *p, const char *version, fit *result);
/* Fails if the lock has GPU code and the target has a GPU about which nothing is known. */
dl_status fit_require_known_gpus(planner *p, dl_error *err);
/* Sets a refusal if `glibc`, the version needed, is newer than the target's. It may be NULL. */
void fit_glibc(dl_arena *arena, const dl_target *target, const char *glibc, fit *result);
/* Applies fit_glibc to a cuDNN archive or a conda installer, using the catalog's "glibc" rules. */
void fit_glibc_rules(const planner *p, const char *name, const char *version, fit *result);

/* plan.c */

/* Packs `merits`, most important first, into a number that is higher for a better candidate. */
unsigned plan_rank(const bool *merits, size_t count);
#define RANK(...) plan_rank((const bool[]){__VA_ARGS__}, DL_COUNT(((const bool[]){__VA_ARGS__})))

/* Fails unless the text is NULL or a dotted number of at most `most` fields. */
dl_status plan_check_version(const char *what, const char *text, size_t most, dl_error *err);

void plan_note(planner *p, const char *format, ...) DL_PRINTF(2, 3);
/* Returns the newer of two driver versions. Either may be NULL. */
const char *plan_newer_driver(const char *first, const char *second);
/* Records the fit of a chosen `subject` in the lock: its notes and its minimum driver. A refusal is
 * DL_ENOFIT, or with --force is recorded as forced. */
dl_status plan_accept(planner *p, const char *subject, const fit *result, dl_error *err);
/* Adds an artifact to the lock. The returned pointer is valid until the next one is added. */
dl_artifact *plan_add_file(planner *p, dl_kind kind, const dl_catalog_file *file) DL_NONNULL;
/* Makes the rest of planning assume driver `version`, which `by` brings. The finished lock still
 * records the target's own driver. */
void plan_assume_driver(planner *p, const char *version, const char *by);
/* The CUDA of the toolkit, the wheels or the conda packages chosen so far; or NULL. */
const char *plan_cuda(const planner *p);
dl_digest_origin plan_origin(const dl_catalog_file *file);
/* The earlier lock's artifact, unless it is to be upgraded; or NULL. */
const dl_artifact *plan_pinned(const planner *p, dl_kind kind, const char *name);

/* remedies.c: adds --cuda-compat or --with-driver to a failed plan's hint, if they would fix it. */
void plan_offer_drivers(dl_arena *arena, const dl_context *context, const dl_catalog *catalog,
                        dl_fetcher *fetcher, const dl_plan_request *request, dl_error *err);

/* digests.c: fills in missing digests. Call it last, since it may download gigabytes that a later
 * refusal would waste. */
dl_status plan_digests(planner *p, dl_error *err);
dl_status plan_check_md5(const dl_artifact *artifact, const char *path, const char *expected,
                         dl_error *err);

/* Lists the target's files in an NVIDIA manifest; none if the source has no such manifest. */
dl_status manifest_look_up(planner *p, const char *product, const char *version,
                           dl_catalog_file_list *files, dl_error *err);

#endif
