/* `selftest`: checking that the GPUs compute correctly. */
#include "commands.h"
#include "dlenv/platform/socket.h"
#include "fold.h"
#include "prefix.h"
#include "selftest.h"
#include "subject.h"

static const cli_option selftest_options[] = {
    {.name = "quick", .help = "Run only the kernel and one convolution"},
    {.name = "junit", .value = "FILE", .help = "Also write the results as JUnit XML"},
    {.name = "node",
     .value = "NAME",
     .env = "DLENV_NODE",
     .help = "Call this machine so under --json (default: its host name)"},
    {.name = "fold", .help = "Test nothing, but compare the --json reports of many nodes"},
    {0},
};

static dl_status run_selftest(cli *app, dl_error *err)
{
    if (cli_flag(app, "fold")) {
        return cli_fold_selftests(app, err);
    }
    if (app->args.len > 0) {
        dl_error_set(err, DL_EUSAGE, "selftest takes no argument such as \"%s\"",
                     app->args.items[0]);
        return dl_hint(err, "put --prefix before a prefix, or --fold before reports");
    }
    const char *node = cli_value(app, "node");
    dl_json_add_str(app->result, "node", node ? node : dl_host_name(app->arena));
    dl_check_request request;
    dl_check_report report;
    dl_prefix prefix;
    const char *junit = cli_value(app, "junit");
    if (junit && (dl_is_dir(junit) || !dl_is_dir(dl_path_parent(app->arena, junit)))) {
        dl_error_set(err, DL_EUSAGE, "--junit %s cannot be written", junit);
        return dl_hint(err, "name a file in a folder that exists");
    }
    DL_TRY(cli_read_subject(app, &request, &prefix, err));
    request.quick = cli_flag(app, "quick");
    dl_json_add_str(app->result, "prefix", prefix.dir);
    if (prefix.dir) {
        cli_print(app, "Testing %s\n", dl_path_native(app->arena, prefix.dir));
    }
    DL_TRY(cli_selftest(app, &request, app->result, &report, err));
    if (junit) {
        DL_TRY(dl_write_text(junit, dl_check_to_junit(app->arena, &report), err));
    }
    return cli_selftest_status(&report, true, err);
}

const cli_command cli_selftest_commands[] = {
    {.name = "selftest",
     .arguments = "[--fold REPORT...]",
     .summary = "Prove that the GPU stack computes right values",
     .details = "Tests the driver, the CUDA runtime, cuBLAS, NVRTC and cuDNN on each GPU, then "
                "PyTorch, TensorFlow and JAX, and compares every result with the CPU's. With no "
                "option it tests the activated prefix, else the current one or, if there is none, "
                "the libraries and the Python that the shell finds. Exits 6 if a check fails, and "
                "7 if there is no GPU.\n\n"
                "  dlenv selftest --json > reports/node1.json\n"
                "  dlenv selftest --fold reports",
     .max_args = CLI_MANY,
     .options = {cli_prefix_options, cli_subject_options, selftest_options},
     .run = run_selftest},
    {0},
};
