/* Checks of packages other than the frameworks. They run in a scratch folder, so that the kernels
 * they compile and the settings they save end up there. */
#include "dlenv/check/steps.h"

#include "dlenv/pep.h"

#define LISTING "packages.txt"

const dl_framework dl_gpu_libraries[] = {
    {"cupy", "cupy cupy-cuda*", ""},    {"onnxruntime", "onnxruntime-gpu", ""},
    {"ctranslate2", "ctranslate2", ""}, {"triton", "triton triton-windows", ""},
    {"flash_attn", "flash-attn", ""},   {0},
};

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    const dl_check_request *request;
    const dl_site *site;
    const char *gpus; /* the number of GPUs, as text */
    const char *scratch;
    dl_strs requested; /* normalised names */
    dl_check_report *report;
} package_test;

static dl_status run_script(const package_test *test, dl_strs arguments, const char *name,
                            dl_check_report *report, dl_error *err)
{
    const dl_strs *env = &test->request->env;
    dl_command command = {.argv = DL_STRS(test->arena, test->site->python, "-B"),
                          .env = dl_strs_of(test->arena, env->items, env->len),
                          .dir = test->scratch};
    /* Unset PYTHONSAFEPATH, which would keep the scripts from importing frameworks.py. */
    DL_PUSH(test->arena, &command.env, "PYTHONSAFEPATH");
    DL_EACH (argument, &arguments) {
        DL_PUSH(test->arena, &command.argv, *argument);
    }
    return dl_check_child(test->arena, test->request, command, name, report, err);
}

static dl_status test_libraries(const package_test *test, dl_error *err)
{
    for (const dl_framework *library = dl_gpu_libraries; library->module; library++) {
        const dl_package *package = dl_site_package(test->site, library->packages);
        if (!package) {
            continue;
        }
        const char *role = "dependency";
        if (dl_strs_has(&test->requested, package->name)) {
            role = "requested";
        }
        dl_step(&test->context->events, "Testing %s", library->module);
        DL_TRY(run_script(test,
                          DL_STRS(test->arena, "libraries.py", test->gpus, library->module, role),
                          library->module, test->report, err));
    }
    return DL_OK;
}

static bool is_in(const dl_site *site, const dl_framework *table, const dl_package *package)
{
    for (const dl_framework *row = table; row->module; row++) {
        if (dl_site_package(site, row->packages) == package) {
            return true;
        }
        DL_SCRATCH(scratch);
        dl_strs companions = dl_fields(scratch, row->companions, " ");
        if (dl_strs_has(&companions, package->name) && dl_site_package(site, row->packages)) {
            return true;
        }
    }
    return false;
}

static dl_status import_together(const package_test *test, const dl_package *packages, size_t count,
                                 dl_check_report *report, dl_error *err)
{
    dl_buf listing = {.arena = test->arena};
    for (size_t i = 0; i < count; i++) {
        dl_buf_printf(&listing, "%s\t%s\n", packages[i].name, packages[i].info);
    }
    DL_TRY(dl_write_text(dl_path_join(test->arena, test->scratch, LISTING), dl_buf_str(&listing),
                         err));
    *report = (dl_check_report){0};
    return run_script(test, DL_STRS(test->arena, "imports.py", test->gpus, LISTING),
                      dl_format(test->arena, "%s.import", packages[0].name), report, err);
}

/* Imports all the packages in one process, since most begin by importing the same framework. A
 * package that fails there is retried alone, as it may only clash with one that it is never used
 * with. */
static dl_status test_imports(const package_test *test, dl_error *err)
{
    DL_VEC(dl_package) packages = {0};
    DL_EACH (name, &test->requested) {
        const dl_package *package = dl_site_package(test->site, *name);
        if (package && !is_in(test->site, dl_frameworks, package) &&
            !is_in(test->site, dl_gpu_libraries, package)) {
            DL_PUSH(test->arena, &packages, *package);
        } else if (!package) {
            DL_PUSH(test->arena, &test->report->checks,
                    (dl_check){.name = dl_format(test->arena, "%s.import", *name),
                               .scope = "",
                               .status = DL_CHECK_FAIL,
                               .detail = "the lock has it, but the environment does not"});
        }
    }
    if (packages.len) {
        dl_step(&test->context->events, "Importing the requested packages");
    }
    for (size_t next = 0; next < packages.len;) {
        dl_check_report batch, alone;
        DL_TRY(import_together(test, packages.items + next, packages.len - next, &batch, err));
        for (size_t i = 0; i < batch.checks.len && next < packages.len; i++, next++) {
            dl_check check = batch.checks.items[i];
            if (check.status == DL_CHECK_FAIL && i > 0) {
                DL_TRY(import_together(test, packages.items + next, 1, &alone, err));
                check = alone.checks.items[0];
            }
            DL_PUSH(test->arena, &test->report->checks, check);
        }
    }
    return DL_OK;
}

/* Returns the requested packages, except those for another system or that `install` skips. */
static dl_strs requested_names(dl_arena *arena, const dl_lock *lock, const dl_site *site)
{
    dl_strs names = {0};
    if (!lock) {
        return names;
    }
    dl_strs asked = dl_requirement_names(arena, &lock->requirements);
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_package(artifact) && !artifact->carry_only &&
            dl_strs_has(&asked, artifact->name)) {
            DL_PUSH(arena, &names, artifact->name);
        }
    }
    /* Add the Python projects of requested conda packages, but only if they have metadata. */
    dl_strs all = dl_lock_asked_names(arena, lock);
    DL_EACH (name, &all) {
        const dl_artifact *answer = dl_lock_answer(lock, *name);
        for (size_t i = 0; answer && answer->conda && i < answer->conda->projects.len; i++) {
            if (dl_site_package(site, answer->conda->projects.items[i])) {
                dl_strs_add(arena, &names, answer->conda->projects.items[i]);
            }
        }
    }
    return names;
}

static dl_status write_scripts(const package_test *test, dl_error *err)
{
    static const char *const scripts[] = {"frameworks.py", "libraries.py", "imports.py"};
    DL_TRY(dl_make_dir(test->scratch, err));
    DL_TRY(dl_set_mode(test->scratch, true, true, err)); /* no other user may add a module */
    for (size_t i = 0; i < DL_COUNT(scripts); i++) {
        const char *asset = dl_format(test->arena, "src/check/assets/%s", scripts[i]);
        const char *path = dl_path_join(test->arena, test->scratch, scripts[i]);
        DL_TRY(dl_write_text(path, dl_embedded_text(asset), err));
        DL_TRY(dl_set_mode(path, true, false, err));
    }
    return DL_OK;
}

static bool has_work(const package_test *test)
{
    for (const dl_framework *library = dl_gpu_libraries; library->module; library++) {
        if (dl_site_package(test->site, library->packages)) {
            return true;
        }
    }
    return test->requested.len > 0;
}

dl_status dl_check_packages(dl_arena *arena, const dl_context *context,
                            const dl_check_request *request, const dl_site *site, size_t gpus,
                            dl_check_report *report, dl_error *err)
{
    package_test test = {
        .arena = arena,
        .context = context,
        .request = request,
        .site = site,
        .gpus = dl_format(arena, "%" PRIu64, (uint64_t)gpus),
        .scratch = dl_path_join(arena, dl_temp_dir(arena), dl_random_name(arena, "dlenv-check-")),
        .requested = requested_names(arena, request->lock, site),
        .report = report};
    if (!has_work(&test)) {
        return DL_OK;
    }
    dl_status status = write_scripts(&test, err);
    if (status != DL_OK) {
        const char *why = dl_format(arena, "%s; set TMPDIR to a folder with room", err->message);
        DL_PUSH(
            arena, &report->checks,
            (dl_check){.name = "packages", .scope = "", .status = DL_CHECK_SKIP, .detail = why});
        status = DL_OK;
    } else {
        status = test_libraries(&test, err);
        if (status == DL_OK) {
            status = test_imports(&test, err);
        }
    }
    dl_error ignored;
    dl_remove_tree(test.scratch, &ignored);
    return status;
}
