/* The command line, and the order of the checks. */
#include "selftest.h"

static const char usage[] =
    "Usage: dlenv-selftest [OPTIONS] [DIR...]\n"
    "       dlenv-selftest probe\n"
    "\n"
    "Tests the driver, the CUDA runtime, cuBLAS, NVRTC and cuDNN on each GPU, and compares the\n"
    "values with the CPU's. Then it tests copies between the GPUs, and NCCL over all of them.\n"
    "A DIR is a prefix, a toolkit or a folder of libraries; with none, the system's loader\n"
    "chooses. `probe` describes the driver and the GPUs as JSON.\n"
    "\n"
    "  --quick          Run only the kernel and one convolution\n"
    "  --no-gpu         Only load the libraries\n"
    "  --cudnn VERSION  Fail unless cuDNN has this version\n"
    "  --require NAME   Fail if cudart, cublas, nvrtc, cudnn or nccl is absent (repeatable)\n"
    "  --without NAME   Leave that library out (repeatable)\n"
    "  --limit SECONDS  Stop the copies or NCCL after so long (120)\n"
    "  --json           Print a line of JSON as each check begins and ends\n"
    "\n"
    "Exit: 0 passed, 2 bad usage, 6 a check failed, 7 no GPU to test.\n";

#define USUAL_LIMIT_S 120
#define LONGEST_LIMIT_S 86400

st_options st_given = {.limit_s = USUAL_LIMIT_S};

typedef struct {
    const char *name;
    bool (*load)(st_library *library);
    bool quick;
    bool ready;
    st_library state;
} library;

enum { CUDART, CUBLAS, NVRTC, CUDNN, NCCL, DRIVER };

static library libraries[] = {
    [CUDART] = {.name = "cudart", .load = st_load_runtime},
    [CUBLAS] = {.name = "cublas", .load = st_load_cublas},
    [NVRTC] = {.name = "nvrtc", .load = st_load_nvrtc},
    [CUDNN] = {.name = "cudnn", .load = st_load_cudnn, .quick = true},
    [NCCL] = {.name = "nccl", .load = st_load_nccl},
};

typedef struct {
    const char *name;
    bool (*run)(const st_gpu *gpu);
    int library;
    bool quick;
} gpu_check;

/* The first check makes the GPU current for the others. */
static const gpu_check gpu_checks[] = {
    {"device", st_check_device, DRIVER, true},
    {"bandwidth", st_check_bandwidth, DRIVER, false},
    {"kernel", st_check_kernel, DRIVER, true},
    {"cudart.copy", st_check_runtime, CUDART, false},
    {"cublas.gemm", st_check_cublas, CUBLAS, false},
    {"nvrtc.run", st_check_nvrtc, NVRTC, false},
    {"cudnn.fp32", st_check_cudnn_fp32, CUDNN, true},
    {"cudnn.fp16", st_check_cudnn_fp16, CUDNN, false},
};

/* Whether to include NCCL. A single GPU does not need it, so its absence is not reported there. */
static bool reports_nccl(int gpus)
{
    if (st_given.quick || dl_dynlib_windows) {
        return false;
    }
    return gpus > 1 || st_has(&st_given.required, "nccl") ||
           (!st_has(&st_given.omitted, "nccl") && st_exists("nccl"));
}

static void load_libraries(bool with_nccl)
{
    for (library *it = libraries; it < libraries + ST_COUNT(libraries); it++) {
        if ((it->quick || !st_given.quick) && (with_nccl || it != &libraries[NCCL])) {
            st_begin(it->name, it->name, -1);
            if (st_has(&st_given.omitted, it->name)) {
                it->ready = st_skip("left out");
            } else {
                it->ready = it->load(&it->state);
            }
        }
    }
}

/* Runs one GPU's checks, or lists them as skipped for NULL. Returns whether the GPU can be used. */
static bool check_gpu(const st_gpu *gpu)
{
    const char *obstacle = gpu ? NULL : "no GPU to test";
    for (const gpu_check *it = gpu_checks; it < gpu_checks + ST_COUNT(gpu_checks); it++) {
        const library *needed = it->library == DRIVER ? NULL : &libraries[it->library];
        if (st_given.quick && !it->quick) {
            continue;
        }
        st_begin(it->name, needed ? needed->name : NULL, gpu ? gpu->index : -1);
        if (obstacle) {
            st_skip("%s", obstacle);
        } else if (needed && !needed->ready) {
            st_skip("needs %s", needed->name);
        } else {
            st_about(needed ? needed->state.version : NULL, needed ? needed->state.path : NULL);
            if (!it->run(gpu) && it == gpu_checks) {
                obstacle = "the GPU cannot be used";
            }
            st_release();
        }
    }
    return !obstacle;
}

/* Exits the process after the time limit: a broken link between GPUs makes calls hang, and they
 * cannot be cancelled. */
static void start_limit(const char *name)
{
    static char message[256];
    snprintf(message, sizeof message,
             "%s did not end within %u s; an IOMMU, PCI's ACS or a stopped Fabric Manager often "
             "causes that\n",
             name, st_given.limit_s);
    dl_dynlib_exit_after(st_given.limit_s, message, ST_ECHECK);
}

static void check_peers(st_group *group, const st_survey *cuda)
{
    st_begin("peer.copy", NULL, -1);
    if (group->count < 2) {
        st_skip("needs two GPUs that can be used");
        return;
    }
    start_limit("peer.copy");
    st_check_peers(group, cuda->path);
    st_group_release(group);
    dl_dynlib_cancel_exit();
}

static void check_nccl(st_group *group)
{
    const library *nccl = &libraries[NCCL];
    st_begin("nccl.sum", nccl->name, -1);
    if (group->count == 0) {
        st_skip("no GPU to test");
    } else if (!nccl->ready) {
        st_skip("needs nccl");
    } else {
        st_about(nccl->state.version, nccl->state.path);
        start_limit("nccl.sum");
        st_check_nccl(group);
        st_group_release(group);
        dl_dynlib_cancel_exit();
    }
}

static int run_checks(void)
{
    static st_survey cuda;
    if (!st_given.no_gpu) {
        st_begin("driver", NULL, -1);
        st_check_driver(&cuda);
    }
    static st_group usable;
    bool with_nccl = reports_nccl(cuda.count);
    load_libraries(with_nccl);
    for (int i = 0; i < cuda.count; i++) {
        if (check_gpu(&cuda.gpus[i])) {
            usable.members[usable.count++].index = i;
        }
    }
    if (cuda.count == 0 && !st_given.no_gpu) {
        check_gpu(NULL);
    }
    if (cuda.count > 1 && !st_given.quick) {
        check_peers(&usable, &cuda);
    }
    if (with_nccl && !st_given.no_gpu) {
        check_nccl(&usable);
    }
    return st_finish(cuda.count > 0);
}

static bool refuse(const char *what, const char *word)
{
    fprintf(stderr, "dlenv-selftest: %s: %s\nSee `dlenv-selftest --help`.\n", what, word);
    return false;
}

static bool add_word(st_words *words, const char *word)
{
    if (words->len == ST_MOST_WORDS) {
        return refuse("too many arguments", word);
    }
    words->items[words->len++] = word;
    return true;
}

static bool add_library(st_words *words, const char *name)
{
    for (size_t i = 0; i < ST_COUNT(libraries); i++) {
        if (strcmp(name, libraries[i].name) == 0) {
            return add_word(words, name);
        }
    }
    return refuse("not one of cudart, cublas, nvrtc, cudnn and nccl", name);
}

static bool set_limit(const char *text)
{
    char *end = NULL;
    unsigned long seconds = strtoul(text, &end, 10);
    st_given.limit_s = (unsigned)seconds;
    return (seconds > 0 && seconds <= LONGEST_LIMIT_S && !*end) ||
           refuse("not a number of seconds from 1 to 86400", text);
}

static bool set_cudnn(const char *text)
{
    st_given.cudnn = text;
    bool dotted = text[0] >= '1' && text[0] <= '9' && !text[strspn(text, "0123456789.")];
    return dotted || refuse("not a version such as 9.5.0", text);
}

static bool require(const char *name)
{
    return add_library(&st_given.required, name);
}

static bool omit(const char *name)
{
    return add_library(&st_given.omitted, name);
}

/* Returns how many words it took; 0 after an error. */
static int parse_word(const char *word, const char *next)
{
    static const struct {
        const char *name;
        bool *flag;
        bool (*take)(const char *value);
    } options[] = {
        {"--quick", &st_given.quick, NULL},
        {"--json", &st_given.json, NULL},
        {"--no-gpu", &st_given.no_gpu, NULL},
        {"--require", NULL, require},
        {"--without", NULL, omit},
        {"--cudnn", NULL, set_cudnn},
        {"--limit", NULL, set_limit},
    };
    for (size_t i = 0; i < ST_COUNT(options); i++) {
        if (strcmp(word, options[i].name) != 0) {
            continue;
        }
        if (options[i].flag) {
            *options[i].flag = true;
            return 1;
        }
        if (!next) {
            return refuse("this option needs a value", word);
        }
        return options[i].take(next) ? 2 : 0;
    }
    if (word[0] == '-') {
        return refuse("unknown option", word);
    }
    return add_word(&st_given.dirs, word);
}

static int run(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "probe") == 0) {
        st_probe();
        return ST_DONE;
    }
    for (int i = 1; i < argc;) {
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) {
            fputs(usage, stdout);
            return ST_DONE;
        }
        int taken = parse_word(argv[i], argv[i + 1]);
        if (taken == 0) {
            return ST_EUSAGE;
        }
        i += taken;
    }
    const char *missing = NULL;
    if (!st_find_dirs(&missing)) {
        refuse("no such folder", missing);
        return ST_EUSAGE;
    }
    return run_checks();
}

int main(int argc, char **argv)
{
    argv = dl_dynlib_start(&argc, argv);
    int code = run(argc, argv);
    /* Skip the libraries' exit handlers: they are slow, and a broken library's may hang. */
    _Exit(fflush(stdout) == 0 ? code : ST_EFAIL);
}
