/* `doctor`: finding the fault between the GPU and the framework. */
#include "commands.h"
#include "dlenv/target/probe.h"
#include "doctor.h"
#include "prefix.h"
#include "subject.h"

static const cli_option doctor_options[] = {
    {.name = "explain",
     .value = "TEXT|FILE",
     .optional = true,
     .help = "Explain this error; with no value, the one on standard input"},
    {0},
};

/* Uses an in-memory database, so that the doctor does not change even dlenv's home. */
static dl_status open_catalog(cli *app, dl_catalog **catalog, dl_error *err)
{
    dl_db *db = NULL;
    DL_TRY(dl_db_open_memory(app->arena, &db, err));
    return dl_catalog_open(app->arena, &app->context, db, catalog, err);
}

static dl_status run_doctor(cli *app, dl_error *err)
{
    dl_doctor_request request = {0};
    dl_diagnosis diagnosis;
    dl_prefix prefix;
    dl_catalog *catalog = NULL;
    if (cli_value(app, "explain")) {
        DL_TRY(cli_read_pasted(app, &request.explain, err));
    } else if (app->args.len > 0) {
        dl_error_set(err, DL_EUSAGE, "doctor takes no argument such as \"%s\"", app->args.items[0]);
        return dl_hint(err, "put --explain before an error, or --prefix before a prefix");
    }
    DL_TRY(cli_read_subject(app, &request.subject, &prefix, err));
    dl_interpreter python;
    if (!prefix.dir && !request.subject.python && dl_probe_default_python(app->arena, &python)) {
        request.subject.python = python.path;
    }
    request.prefix = prefix.dir ? &prefix : NULL;
    DL_TRY(open_catalog(app, &catalog, err));
    DL_TRY(dl_diagnose(app->arena, &app->context, catalog, &request, &diagnosis, err));
    dl_diagnosis_to_json(&diagnosis, app->result);
    dl_json_add_str(app->result, "prefix", prefix.dir);
    if (prefix.dir) {
        cli_print(app, "%-11s%s\n", "Prefix", dl_path_native(app->arena, prefix.dir));
    }
    cli_print_diagnosis(app, &diagnosis, request.explain != NULL);
    const dl_finding *fault = dl_first_fault(&diagnosis);
    if (!fault) {
        return DL_OK;
    }
    return dl_fail(err, DL_ECHECK, "%s", fault->title);
}

const cli_command cli_doctor_commands[] = {
    {.name = "doctor",
     .summary = "Find the broken link between GPU and framework, and say how to mend it",
     .details = "Examines the GPU, the driver, the toolkit, cuDNN and the frameworks, whoever "
                "installed them, and changes nothing. With no option it examines the activated "
                "prefix, else the current one or, if there is none, what the shell finds. Exits 6 "
                "on a fault. With --json it prints a report to send to someone.\n\n"
                "  dlenv doctor --python venv/bin/python\n"
                "  dlenv doctor --explain 'no kernel image is available'\n"
                "  python train.py 2>&1 | dlenv doctor --explain",
     .max_args = CLI_MANY,
     .options = {cli_prefix_options, cli_subject_options, doctor_options},
     .run = run_doctor},
    {0},
};
