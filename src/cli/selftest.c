#include "selftest.h"

/* Returns the root cause of a skip. A check that lacked a GPU or a library takes the reason of the
 * driver's or that library's own check. */
static const char *skip_reason(dl_arena *arena, const dl_check_report *report,
                               const dl_check *check)
{
    DL_EACH (root, &report->checks) {
        bool lacks_gpu = dl_eq(root->name, "driver") && dl_eq(check->detail, "no GPU to test");
        /* A GPU's scope starts with that of its libraries: "toolkit gpu0". */
        bool lacks_library = dl_starts(check->scope, root->scope) &&
                             dl_eq(check->detail, dl_format(arena, "needs %s", root->name));
        if (root->status == DL_CHECK_SKIP && (lacks_gpu || lacks_library)) {
            return root->detail;
        }
    }
    return check->detail;
}

/* Prints the skipped checks, one line for each reason. */
static void print_skips(cli *app, const dl_check_report *report)
{
    const char **reason_of = DL_ARRAY(app->arena, const char *, report->checks.len);
    dl_strs reasons = {0};
    for (size_t i = 0; i < report->checks.len; i++) {
        if (report->checks.items[i].status == DL_CHECK_SKIP) {
            reason_of[i] = skip_reason(app->arena, report, &report->checks.items[i]);
            dl_strs_add(app->arena, &reasons, reason_of[i]);
        }
    }
    DL_EACH (reason, &reasons) {
        dl_strs names = {0};
        for (size_t i = 0; i < report->checks.len; i++) {
            if (dl_eq(reason_of[i], *reason)) {
                dl_strs_add(app->arena, &names, report->checks.items[i].name);
            }
        }
        cli_print_styled(app, CLI_CAUTION, "skip");
        cli_print(app, "  %s: %s\n", dl_join(app->arena, &names, ", "), *reason);
    }
}

static void print_report(cli *app, const dl_check_report *report)
{
    int scope_width = 0, name_width = 0;
    DL_EACH (check, &report->checks) {
        if (check->status != DL_CHECK_SKIP) {
            scope_width = DL_MAX(scope_width, (int)strlen(check->scope));
            name_width = DL_MAX(name_width, (int)strlen(check->name));
        }
    }
    dl_strs shown = {0};
    DL_EACH (check, &report->checks) {
        if (check->status == DL_CHECK_SKIP) {
            continue;
        }
        bool passed = check->status == DL_CHECK_PASS;
        const char *indent = dl_format(app->arena, "\n%*s", scope_width + name_width + 10, "");
        cli_print_styled(app, passed ? CLI_GOOD : CLI_BAD, passed ? "pass" : "FAIL");
        cli_print(app, "  %-*s  %-*s  %s", scope_width, check->scope, name_width, check->name,
                  dl_replace(app->arena, check->detail, "\n", indent));
        if (check->path && !dl_strs_has(&shown, check->path)) {
            DL_PUSH(app->arena, &shown, check->path);
            cli_print(app, "%s%s", indent, dl_path_native(app->arena, check->path));
        }
        cli_print(app, "\n");
    }
    print_skips(app, report);
    static const char *const results[] = {[DL_VERDICT_PASS] = "Result = PASS",
                                          [DL_VERDICT_FAIL] = "Result = FAIL",
                                          [DL_VERDICT_NO_GPU] = "Result = SKIP (no GPU to test)"};
    cli_print_styled(app, CLI_BOLD, results[report->verdict]);
    if (report->verdict == DL_VERDICT_PASS && dl_check_find(report, "wheels", DL_CHECK_SKIP)) {
        cli_print(app, " (without the wheels, which are not installed)");
    }
    cli_print(app, "\n");
}

dl_status cli_selftest(cli *app, const dl_check_request *request, cJSON *object,
                       dl_check_report *report, dl_error *err)
{
    DL_TRY(dl_check_run(app->arena, &app->context, request, report, err));
    dl_check_to_json(report, object);
    print_report(app, report);
    return DL_OK;
}

dl_status cli_selftest_status(const dl_check_report *report, bool need_gpu, dl_error *err)
{
    const dl_check *failed = dl_check_find(report, NULL, DL_CHECK_FAIL);
    const dl_check *driver = dl_check_find(report, "driver", DL_CHECK_SKIP);
    if (failed) {
        dl_error_set(err, DL_ECHECK, "the self-test failed at %s: %s", failed->name,
                     failed->detail);
    } else if (report->verdict == DL_VERDICT_NO_GPU && need_gpu) {
        dl_error_set(err, DL_ENOGPU, "there is no GPU to test: %s",
                     driver ? driver->detail : "the driver shows none");
    } else {
        return DL_OK;
    }
    return dl_hint(err, "`dlenv doctor` looks for the cause");
}
