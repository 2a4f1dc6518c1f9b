/* Running checks in child processes. A child prints a line of JSON as each check begins and another
 * as it ends, so if it dies, its output shows which check killed it. */
#include "dlenv/check/steps.h"
#include "dlenv/target/probe.h"

/* Long, since the driver may have to compile a library's PTX for a GPU newer than the library. */
#define DEFAULT_TIMEOUT_S 300
#define LAST_WORDS 400

const dl_framework dl_frameworks[] = {
    {"torch", "torch", "torchvision torchaudio"},
    {"tensorflow", "tensorflow tensorflow-gpu tensorflow-cpu tensorflow-intel", ""},
    {"jax", "jax", ""},
    {0},
};

static const char *text_or_empty(const cJSON *json, const char *key)
{
    const char *text = dl_json_str(json, key);
    return dl_or(text, "");
}

static dl_check read_result(const cJSON *line, const char *library)
{
    const char *word = dl_json_str(line, "status");
    dl_check_status status = DL_CHECK_FAIL;
    if (dl_eq(word, "pass")) {
        status = DL_CHECK_PASS;
    } else if (dl_eq(word, "skip")) {
        status = DL_CHECK_SKIP;
    }
    const cJSON *seconds = dl_json_get(line, "seconds");
    return (dl_check){.name = dl_json_str(line, "check"),
                      .scope = text_or_empty(line, "scope"),
                      .library = library,
                      .status = status,
                      .detail = text_or_empty(line, "detail"),
                      .cause = dl_json_str(line, "cause"),
                      .version = dl_json_str(line, "version"),
                      .path = dl_json_str(line, "path"),
                      .seconds = cJSON_IsNumber(seconds) ? seconds->valuedouble : 0,
                      .facts = dl_json_get(line, "facts")};
}

/* Skips duplicates: a child that is rerun after a crash reports its earlier checks again. */
static void add_once(dl_arena *arena, dl_check_report *report, dl_check check)
{
    DL_EACH (known, &report->checks) {
        if (dl_eq(known->name, check.name) && dl_eq(known->scope, check.scope)) {
            return;
        }
    }
    DL_PUSH(arena, &report->checks, check);
}

/* Returns the JSON record in `line`, or NULL. A library's unfinished output may precede it. */
static const cJSON *record_in(dl_arena *arena, const char *line)
{
    const char *start = strstr(line, "{\"");
    cJSON *json = NULL;
    dl_error ignored;
    if (start && dl_json_parse(arena, start, "a check", &json, &ignored) == DL_OK) {
        return json;
    }
    return NULL;
}

static const char *cause_of_death(dl_arena *arena, const dl_command *command,
                                  const dl_outcome *outcome, const char *printed)
{
    char *words = dl_trim(arena, dl_format(arena, "%s\n%s", outcome->err, printed));
    words += strlen(words) > LAST_WORDS ? strlen(words) - LAST_WORDS : 0;
    for (char *c = words; *c; c++) {
        if (*c & 0x80) { /* non-ASCII output is in an unknown encoding */
            *c = '?';
        }
    }
    const char *cause = dl_format(arena, "stopped with exit code %d", outcome->exit_code);
    if (outcome->timed_out) {
        cause = dl_format(arena, "hung, and was stopped after %" PRIu32 " s",
                          command->timeout_ms / 1000);
    } else if (outcome->crashed) {
        cause = dl_format(arena, "crashed with exit code %d", outcome->exit_code);
    }
    if (*words) {
        return dl_format(arena, "%s: %s", cause, words);
    }
    return cause;
}

static dl_check failure_of(const cJSON *begun, const char *name, const char *detail)
{
    return (dl_check){.name = begun ? dl_json_str(begun, "begin") : name,
                      .scope = text_or_empty(begun, "scope"),
                      .library = dl_json_str(begun, "library"),
                      .status = DL_CHECK_FAIL,
                      .detail = detail};
}

/* Sets *fatal to the library whose check the child did not survive, or NULL. */
static dl_status run_child(dl_arena *arena, const dl_check_request *request, dl_command command,
                           const char *name, dl_check_report *report, const char **fatal,
                           dl_error *err)
{
    dl_outcome outcome;
    command.timeout_ms = (request->timeout_s ? request->timeout_s : DEFAULT_TIMEOUT_S) * 1000;
    DL_TRY(dl_run(arena, &command, &outcome, err));
    const cJSON *begun = NULL;
    bool finished = false;
    dl_buf printed = {.arena = arena};
    dl_strs lines = dl_lines(arena, outcome.out);
    DL_EACH (line, &lines) {
        const cJSON *record = record_in(arena, *line);
        if (begun && (dl_json_str(record, "begin") || dl_json_str(record, "result"))) {
            add_once(arena, report, failure_of(begun, name, "its result could not be read"));
        }
        if (dl_json_str(record, "begin")) {
            begun = record;
        } else if (dl_json_str(record, "check")) {
            add_once(arena, report, read_result(record, dl_json_str(begun, "library")));
            begun = NULL;
        } else if (dl_json_str(record, "result")) {
            finished = true;
        } else if (**line) {
            dl_buf_printf(&printed, "%s\n", *line);
        }
    }
    *fatal = finished ? NULL : dl_json_str(begun, "library");
    if (!finished) {
        const char *cause = cause_of_death(arena, &command, &outcome, dl_buf_str(&printed));
        DL_PUSH(arena, &report->checks, failure_of(begun, name, cause));
    }
    return DL_OK;
}

dl_status dl_check_child(dl_arena *arena, const dl_check_request *request, dl_command command,
                         const char *name, dl_check_report *report, dl_error *err)
{
    const char *fatal = NULL;
    return run_child(arena, request, command, name, report, &fatal, err);
}

dl_status dl_check_program(dl_arena *arena, const dl_check_request *request, const char **program,
                           dl_error *err)
{
    *program = request->program ? request->program : dl_selftest_path(arena);
    if (!*program) {
        dl_error_set(err, DL_EFAIL, "dlenv-selftest is neither beside dlenv nor on PATH");
        return dl_hint(err, "copy it there from the archive or bundle that dlenv came in");
    }
    return DL_OK;
}

const char *dl_check_obstacle(void)
{
    const char *loader = "/lib/ld-linux-aarch64.so.1";
    if (dl_eq(dl_host_arch(), "x86_64")) {
        loader = "/lib64/ld-linux-x86-64.so.2";
    }
    bool lacks_glibc = dl_host_os() == DL_LINUX && !dl_exists(loader) && !dl_interrupted();
    if (!lacks_glibc) {
        return NULL;
    }
    return "this system has no glibc, which the self-test and NVIDIA's driver need";
}

dl_status dl_check_native(dl_arena *arena, const dl_check_request *request,
                          const dl_strs *arguments, dl_check_report *report, dl_error *err)
{
    const char *program = NULL;
    DL_TRY(dl_check_program(arena, request, &program, err));
    dl_command command = {.argv = DL_STRS(arena, program, "--json"), .env = request->env};
    DL_EACH (argument, arguments) {
        DL_PUSH(arena, &command.argv, *argument);
    }
    /* If a library kills the child, rerun without it, so that the others are still tested. */
    for (dl_strs left_out = {0};;) {
        const char *fatal = NULL;
        dl_status status =
            run_child(arena, request, command, "dlenv-selftest", report, &fatal, err);
        const char *obstacle = status == DL_OK ? NULL : dl_check_obstacle();
        if (obstacle) {
            DL_PUSH(
                arena, &report->checks,
                (dl_check){
                    .name = "driver", .scope = "", .status = DL_CHECK_SKIP, .detail = obstacle});
            return DL_OK;
        }
        DL_TRY(status);
        if (!fatal || dl_strs_has(&left_out, fatal)) {
            return DL_OK;
        }
        DL_PUSH(arena, &left_out, fatal);
        DL_PUSH(arena, &command.argv, "--without");
        DL_PUSH(arena, &command.argv, fatal);
    }
}

dl_status dl_check_framework(dl_arena *arena, const dl_check_request *request, const dl_site *site,
                             const dl_framework *framework, size_t gpus, dl_check_report *report,
                             dl_error *err)
{
    dl_command command = {.argv = DL_STRS(arena, site->python, "-B", "-c",
                                          dl_embedded_text("src/check/assets/frameworks.py"),
                                          dl_format(arena, "%" PRIu64, (uint64_t)gpus),
                                          framework->module),
                          .env = request->env,
                          /* Avoid the user's current folder: Python would import from it first. */
                          .dir = dl_path_parent(arena, site->python)};
    dl_strs companions = dl_fields(arena, framework->companions, " ");
    DL_EACH (companion, &companions) {
        if (dl_site_package(site, *companion)) {
            DL_PUSH(arena, &command.argv, *companion);
        }
    }
    return dl_check_child(arena, request, command, framework->module, report, err);
}
