/* The self-test: finds each set of libraries, checks what it must contain, and gives the
 * verdict. */
#include "dlenv/check/steps.h"

/* The libraries that dlenv-selftest knows, and the component, wheel or conda package of each. */
static const struct {
    const char *name, *component, *wheel, *conda;
} libraries[] = {
    {"cudart", "cuda_cudart", "nvidia-cuda-runtime*", "cuda-cudart cudatoolkit"},
    {"cublas", "libcublas", "nvidia-cublas*", "libcublas cudatoolkit"},
    {"nvrtc", "cuda_nvrtc", "nvidia-cuda-nvrtc*", "cuda-nvrtc cudatoolkit"},
    {"cudnn", "cudnn", "nvidia-cudnn-cu*", "libcudnn cudnn"},
    {"nccl", "nccl", "nvidia-nccl-cu*", "nccl"},
};

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    const dl_check_request *request;
    dl_check_report *report;
    dl_site site;
    size_t runs, gpus;
} session;

dl_check_request dl_check_request_of(dl_arena *arena, const dl_prefix *prefix)
{
    dl_environment environment = dl_prefix_environment(arena, prefix, false);
    /* Test the venv if it was ever made, so that a broken or deleted one is reported. */
    const char *python = dl_venv_python(arena, prefix->dir);
    bool was_made = dl_stat_link(python).kind != DL_ABSENT || prefix->record.wheels.len > 0;
    dl_check_request request = {.lock = &prefix->lock,
                                .cuda_home = prefix->cuda,
                                .toolkit = prefix->toolkit,
                                .python = was_made ? python : NULL,
                                .env = dl_environment_changes(arena, &environment)};
    if (environment.hub_cache) {
        request.sets_root = dl_path_parent(arena, environment.hub_cache);
    }
    if (dl_lock_is_conda_environment(&prefix->lock)) {
        request.conda = dl_path_join(arena, prefix->dir, DL_CONDA_FOLDER);
    }
    if (request.conda && dl_lock_conda(&prefix->lock, "python")) {
        request.python = dl_conda_python(arena, prefix->dir);
        DL_EACH (artifact, &prefix->lock.artifacts) {
            request.lacks_wheels |= dl_is_package(artifact) && prefix->record.wheels.len == 0;
        }
    }
    DL_EACH (artifact, &prefix->lock.artifacts) {
        for (size_t i = 0; i < DL_COUNT(libraries); i++) {
            if (dl_eq(artifact->name, libraries[i].component) &&
                dl_strs_has(&prefix->record.unpacked, artifact->sha256)) {
                DL_PUSH(arena, &request.required, libraries[i].name);
            }
        }
    }
    return request;
}

static void add(session *test, const char *name, dl_check_status status, const char *detail)
{
    DL_PUSH(test->arena, &test->report->checks,
            (dl_check){.name = name, .scope = "", .status = status, .detail = detail});
}

static void add_option(session *test, dl_strs *arguments, const char *option, const char *value)
{
    DL_PUSH(test->arena, arguments, option);
    DL_PUSH(test->arena, arguments, value);
}

/* Returns the first artifact of this kind that is installed and matches a glob, or NULL. */
static const dl_artifact *locked(const session *test, bool (*is_kind)(const dl_artifact *),
                                 const char *patterns)
{
    const dl_lock *lock = test->request->lock;
    if (!lock) {
        return NULL;
    }
    dl_strs globs = dl_fields(test->arena, patterns, " ");
    DL_EACH (glob, &globs) {
        DL_EACH (artifact, &lock->artifacts) {
            if (is_kind(artifact) && !artifact->carry_only && dl_glob(*glob, artifact->name)) {
                return artifact;
            }
        }
    }
    return NULL;
}

/* Tests one set of libraries, or only the driver if `title` is NULL. Driver checks are kept from
 * the first run; from later runs, only if they are the first failures. */
static dl_status test_libraries(session *test, const char *title, dl_strs arguments, dl_error *err)
{
    dl_check_report found = {0};
    dl_step(&test->context->events, "Testing the %s", dl_or(title, "driver"));
    if (test->request->quick) {
        DL_PUSH(test->arena, &arguments, "--quick");
    }
    DL_TRY(dl_check_native(test->arena, test->request, &arguments, &found, err));
    bool first = test->runs++ == 0;
    bool failed_before = dl_check_find(test->report, NULL, DL_CHECK_FAIL) != NULL;
    DL_EACH (check, &found.checks) {
        test->gpus += first && dl_eq(check->name, "device") && check->scope[0];
        if (check->library && title) {
            check->scope =
                dl_trim(test->arena, dl_format(test->arena, "%s %s", title, check->scope));
        }
        if (check->library ? title != NULL
                           : first || (check->status == DL_CHECK_FAIL && !failed_before)) {
            DL_PUSH(test->arena, &test->report->checks, *check);
        }
    }
    return DL_OK;
}

static dl_status test_toolkit(session *test, dl_error *err)
{
    const dl_check_request *request = test->request;
    const dl_artifact *cudnn = locked(test, dl_is_cudnn, "*");
    dl_strs dirs = DL_STRS(test->arena, request->cuda_home, request->toolkit);
    dl_strs arguments = {0};
    DL_EACH (dir, &dirs) {
        if (*dir && !dl_is_dir(*dir)) {
            add(test, "toolkit", DL_CHECK_FAIL, dl_format(test->arena, "%s is gone", *dir));
        } else if (*dir) {
            dl_strs_add(test->arena, &arguments,
                        dl_path_native(test->arena, dl_path_absolute(test->arena, *dir)));
        }
    }
    if (arguments.len == 0) {
        return DL_OK;
    }
    if (cudnn) {
        add_option(test, &arguments, "--cudnn", cudnn->version);
    }
    DL_EACH (name, &request->required) {
        add_option(test, &arguments, "--require", *name);
    }
    return test_libraries(test, "toolkit", arguments, err);
}

/* Tests only the libraries that the conda packages provide: any others would be the system's. */
static dl_status test_conda(session *test, dl_error *err)
{
    const char *root = test->request->conda;
    dl_strs arguments = {0};
    bool has_any = false;
    for (size_t i = 0; root && i < DL_COUNT(libraries); i++) {
        const dl_artifact *package = locked(test, dl_is_conda, libraries[i].conda);
        has_any |= package != NULL;
        if (package && dl_eq(libraries[i].name, "cudnn")) {
            add_option(test, &arguments, "--cudnn", package->version);
        } else {
            add_option(test, &arguments, package ? "--require" : "--without", libraries[i].name);
        }
    }
    if (!has_any) {
        return DL_OK;
    }
    if (dl_host_os() == DL_WINDOWS) {
        root = dl_path_join(test->arena, root, "Library");
    }
    DL_PUSH(test->arena, &arguments, dl_path_native(test->arena, root));
    return test_libraries(test, "conda packages", arguments, err);
}

static dl_status test_wheels(session *test, dl_error *err)
{
    dl_strs arguments = {0};
    DL_EACH (dir, &test->site.library_dirs) {
        DL_PUSH(test->arena, &arguments, dl_path_native(test->arena, *dir));
    }
    for (size_t i = 0; i < DL_COUNT(libraries); i++) {
        const dl_artifact *wheel = locked(test, dl_is_package, libraries[i].wheel);
        if (wheel && dl_eq(libraries[i].name, "cudnn")) {
            add_option(test, &arguments, "--cudnn", wheel->version);
        } else if (wheel) {
            add_option(test, &arguments, "--require", libraries[i].name);
        }
    }
    if (test->site.library_dirs.len > 0) {
        return test_libraries(test, "wheels", arguments, err);
    }
    if (arguments.len > 0 && test->site.python && !test->request->lacks_wheels) {
        add(test, "wheels", DL_CHECK_FAIL, "the environment lacks the locked CUDA libraries");
    }
    return DL_OK;
}

/* Tests the system's libraries. For a prefix that has none of its own, tests only the driver, so
 * that the system's libraries cannot make the prefix pass. */
static dl_status test_system(session *test, dl_error *err)
{
    bool own = test->request->lock || test->request->cuda_home;
    dl_strs arguments = {0};
    for (size_t i = 0; own && i < DL_COUNT(libraries); i++) {
        add_option(test, &arguments, "--without", libraries[i].name);
    }
    return test_libraries(test, own ? NULL : "system", arguments, err);
}

static void compare_with_lock(session *test, const char *module, const char *packages)
{
    const dl_artifact *wheel = locked(test, dl_is_package, packages);
    const dl_package *package = wheel ? dl_site_package(&test->site, wheel->name) : NULL;
    if (!wheel || (package && dl_eq_nocase(package->version, wheel->version))) {
        return;
    }
    add(test, dl_format(test->arena, "%s.version", module), DL_CHECK_FAIL,
        dl_format(test->arena, "the lock has %s %s, but the environment has %s", wheel->name,
                  wheel->version, package ? package->version : "none"));
}

static dl_status test_frameworks(session *test, dl_error *err)
{
    for (const dl_framework *framework = dl_frameworks; framework->module; framework++) {
        compare_with_lock(test, framework->module, framework->packages);
        dl_strs companions = dl_fields(test->arena, framework->companions, " ");
        DL_EACH (companion, &companions) {
            compare_with_lock(test, *companion, *companion);
        }
        if (dl_site_package(&test->site, framework->packages)) {
            dl_step(&test->context->events, "Testing %s", framework->module);
            DL_TRY(dl_check_framework(test->arena, test->request, &test->site, framework,
                                      test->gpus, test->report, err));
        }
    }
    return DL_OK;
}

static dl_status test_environment(session *test, dl_error *err)
{
    const dl_check_request *request = test->request;
    if (request->python &&
        dl_site_read(test->arena, request->python, &request->env, &test->site, err) != DL_OK) {
        DL_TRY(dl_check_interrupt(err));
        add(test, "python", DL_CHECK_FAIL, dl_strdup(test->arena, err->message));
    }
    DL_TRY(test_conda(test, err));
    DL_TRY(test_wheels(test, err));
    if (test->runs == 0) {
        DL_TRY(test_system(test, err));
    }
    if ((!request->python || request->lacks_wheels) && locked(test, dl_is_package, "*")) {
        add(test, "wheels", DL_CHECK_SKIP, "not installed yet");
    }
    if (!request->quick) {
        DL_TRY(dl_check_models(test->arena, request, &test->site, test->report, err));
    }
    if (!test->site.python || request->quick || request->lacks_wheels) {
        return DL_OK;
    }
    DL_TRY(test_frameworks(test, err));
    return dl_check_packages(test->arena, test->context, request, &test->site, test->gpus,
                             test->report, err);
}

dl_status dl_check_run(dl_arena *arena, const dl_context *context, const dl_check_request *request,
                       dl_check_report *report, dl_error *err)
{
    session test = {.arena = arena, .context = context, .request = request, .report = report};
    *report = (dl_check_report){0};
    DL_TRY(test_toolkit(&test, err));
    const dl_check *skipped = dl_check_find(report, "cudnn", DL_CHECK_SKIP);
    bool has_cudnn = test.runs > 0 && (!skipped || skipped->path);
    if (!request->quick || !has_cudnn) {
        DL_TRY(test_environment(&test, err));
    }
    report->verdict = DL_VERDICT_NO_GPU;
    if (dl_check_find(report, NULL, DL_CHECK_FAIL)) {
        report->verdict = DL_VERDICT_FAIL;
    } else if (test.gpus > 0) {
        report->verdict = DL_VERDICT_PASS;
    }
    return DL_OK;
}
