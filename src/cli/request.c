/* Building a plan's request from the command line. */
#include "request.h"

#include <ctype.h>

#include "dlenv/base/problems.h"
#include "network.h"

const cli_option cli_request_options[] = {
    {.name = "requirement",
     .letter = 'r',
     .value = "FILE",
     .repeats = true,
     .help = "Read a requirements file, pyproject.toml, lock file, conda file or project folder"},
    {.name = "extra", .value = "NAME", .repeats = true, .help = "Add this extra of the -r project"},
    {.name = "group",
     .value = "NAME",
     .repeats = true,
     .help = "Add this dependency group of the -r project"},
    {.name = "only-deps", .help = "Take the -r project's dependencies, and leave it out itself"},
    {.name = "from-env",
     .value = "PATH",
     .help = "Ask for what is installed in this venv or conda environment"},
    {.name = "add",
     .value = "REQUIREMENT",
     .repeats = true,
     .help = "Add this to the earlier lock's request, or change what that asks of the project"},
    {.name = "remove",
     .value = "NAME",
     .repeats = true,
     .help = "Take NAME (or A,B) out of the request, or out of the earlier lock's"},
    {.name = "constraint",
     .letter = 'c',
     .value = "FILE",
     .repeats = true,
     .help = "Limit versions by a pip constraints file"},
    {.name = "host",
     .value = "FILE",
     .repeats = true,
     .help = "A target: from `dlenv probe`, or nvidia-smi's output; or a folder of such files"},
    {.name = "os", .value = "linux|windows|wsl2", .help = "The target's system"},
    {.name = "arch", .value = "x86_64|aarch64", .help = "The target's processor"},
    {.name = "python", .value = "VERSION", .help = "The target's Python, as in 3.10"},
    {.name = "glibc", .value = "VERSION", .help = "The target's glibc, as in 2.28"},
    {.name = "driver", .value = "VERSION", .help = "The target's NVIDIA driver, as in 550.90.07"},
    {.name = "gpu",
     .value = "CAPABILITY|NAME",
     .repeats = true,
     .help = "A GPU of the target, as in 8.9 or \"RTX 4090\""},
    {.name = "cuda",
     .value = "VERSION",
     .help = "Fix the cu tag, and add that toolkit and a cuDNN"},
    {.name = "cudnn", .value = "VERSION|none", .help = "Carry this cuDNN, or none"},
    {.name = "toolkit", .value = "installer|components|none", .help = "The form of the toolkit"},
    {.name = "components",
     .value = "runtime|compiler|LIST",
     .help = "Carry only these parts of the toolkit"},
    {.name = "nvidia",
     .value = "PRODUCT[=VERSION]",
     .repeats = true,
     .help = "Carry another of NVIDIA's libraries, such as cudss, cusparselt or cutensor"},
    {.name = "cuda-compat",
     .help = "Run a newer CUDA on a data-centre GPU's old driver, with no root"},
    {.name = "with-driver",
     .value = "VERSION",
     .optional = true,
     .help = "Carry a Linux driver for root to install: the one that fits, a branch, or none"},
    {.name = "no-runtime", .help = "For Windows, carry neither Microsoft's C++ runtime nor zlib"},
    {.name = "conda-package",
     .value = "SPEC",
     .repeats = true,
     .help = "Ask for this conda package, as in ffmpeg or \"numpy>=2\""},
    {.name = "channel",
     .value = "NAME|URL",
     .repeats = true,
     .help = "Take conda packages from this channel, before conda-forge"},
    {.name = "with-python",
     .help = "Carry conda-forge's Python (default: where the target has none that fits)"},
    {.name = "conda",
     .value = "anaconda|miniconda|miniforge|none",
     .help = "Carry a conda installer and its Python, or with none no Python"},
    {.name = "model",
     .value = "[hf:|ms:]ORG/NAME[@REV]",
     .repeats = true,
     .help = "Carry this model of Hugging Face's or ModelScope's"},
    {.name = "dataset",
     .value = "ORG/NAME[@REV]",
     .repeats = true,
     .help = "Carry this data set of Hugging Face's"},
    {.name = "model-include",
     .value = "[ORG/NAME:]PATTERN",
     .repeats = true,
     .help =
         "Take only these files of the models and data sets (default: one form of the weights)"},
    {.name = "model-exclude",
     .value = "[ORG/NAME:]PATTERN",
     .repeats = true,
     .help = "Leave out these files of the models and data sets"},
    {.name = "data",
     .value = "NAME=PATH",
     .repeats = true,
     .help = "Lock this file or folder of yours, and install it in data/NAME"},
    {.name = "base",
     .value = "IMAGE|none",
     .help = "Plan for this oci:// address or layout too, and carry it as an image's base"},
    {.name = "cpu", .help = "Take CPU builds, and check no GPU"},
    {.name = "index-url", .letter = 'i', .value = "URL", .help = "Use this index instead of PyPI"},
    {.name = "extra-index-url", .value = "URL", .repeats = true, .help = "Also use this index"},
    {.name = "find-links",
     .letter = 'f',
     .value = "DIR|URL",
     .repeats = true,
     .help = "Also take wheels from this folder or page"},
    {.name = "no-index", .help = "Take wheels only from --find-links and `dlenv import`"},
    {.name = "index-strategy",
     .value = "first-index|best-match",
     .help = "Take a project that a private index has from there alone (default), or from any"},
    {.name = "no-build", .help = "Take only wheels, and run no project's build"},
    {.name = "pre", .help = "Allow pre-releases"},
    {.name = "upgrade",
     .value = "NAME",
     .repeats = true,
     .optional = true,
     .help = "Drop the earlier lock's pin of NAME (or A,B), or with no name all its pins"},
    {.name = "force",
     .help = "Override and record the refusals, and drop what the earlier lock was asked for"},
    {0},
};

dl_status cli_catalog(cli *app, dl_catalog **catalog, dl_error *err)
{
    dl_db *db = NULL;
    DL_TRY(cli_db(app, &db, err));
    return dl_catalog_open(app->arena, &app->context, db, catalog, err);
}

bool cli_has_request(const cli *app)
{
    bool given = app->args.len > 0;
    for (const cli_option *option = cli_request_options; option->name; option++) {
        given = given || (cli_flag(app, option->name) && !dl_eq(option->name, "force"));
    }
    return given;
}

/* With --add, --remove or --upgrade, these options amend the earlier lock's request. */
static bool names_models_or_data(const cli *app)
{
    return cli_flag(app, "model") || cli_flag(app, "dataset") || cli_flag(app, "data");
}

/* Whether any other option says what to lock, as opposed to the target or the sources. */
static bool names_something(const cli *app)
{
    return app->args.len || cli_flag(app, "requirement") || cli_flag(app, "from-env") ||
           cli_flag(app, "cuda") || cli_flag(app, "cudnn") || cli_flag(app, "conda") ||
           cli_flag(app, "nvidia") || cli_flag(app, "conda-package");
}

static const char *choice(const cli *app, const char *name)
{
    const char *value = cli_value(app, name);
    if (!value) {
        return NULL;
    }
    return dl_lower(app->arena, dl_trim(app->arena, value));
}

/* "cu124" and "124" mean 12.4. */
static const char *cuda_choice(const cli *app)
{
    const char *text = choice(app, "cuda");
    const char *tag = text;
    if (text && strlen(text) == 3) {
        tag = dl_format(app->arena, "cu%s", text);
    }
    const char *version = dl_tag_cuda(app->arena, tag);
    return dl_or(version, text);
}

static dl_strs products_choice(const cli *app)
{
    dl_strs values = cli_values(app, "nvidia");
    return dl_fields(app->arena, dl_lower(app->arena, dl_join(app->arena, &values, ",")), ", ");
}

/* In `--with-driver torch`, the option has no version, and torch is part of the request. */
static const char *driver_choice(cli *app)
{
    const char *text = choice(app, "with-driver");
    if (!cli_flag(app, "with-driver")) {
        return NULL;
    }
    if (!text || !*text || dl_eq(text, DL_ANY_DRIVER)) {
        return DL_ANY_DRIVER;
    }
    if (dl_eq(text, "none") || isdigit((unsigned char)*text)) {
        return text;
    }
    dl_strs_add(app->arena, &app->args, cli_value(app, "with-driver"));
    return DL_ANY_DRIVER;
}

/* Returns the normalised names given to an option, repeated or separated by commas. */
static dl_strs names_of(const cli *app, const char *option)
{
    dl_strs values = cli_values(app, option), names = {0};
    dl_strs given = dl_fields(app->arena, dl_join(app->arena, &values, ","), ", ");
    DL_EACH (name, &given) {
        dl_strs_add(app->arena, &names, dl_pep_name(app->arena, *name));
    }
    return names;
}

/* Reads --from-env and the -r and -c files. Project files are only listed in `projects`, since what
 * they require depends on the target. */
static dl_status read_files(cli *app, dl_plan_request *request, dl_projects *projects,
                            dl_error *err)
{
    const dl_events *events = &app->context.events;
    *projects = (dl_projects){.selection = {names_of(app, "extra"), names_of(app, "group")},
                              .only_dependencies = cli_flag(app, "only-deps")};
    dl_problems problems = {0};
    const char *environment = cli_value(app, "from-env");
    if (environment) {
        DL_TRY(dl_request_read_environment(app->arena, request, environment, events, err));
    }
    dl_strs requirements = cli_values(app, "requirement");
    DL_EACH (file, &requirements) {
        if (dl_is_project_file(*file)) {
            DL_PUSH(app->arena, &projects->files, *file);
        } else if (dl_request_read(app->arena, request, *file, false, events, err) != DL_OK) {
            dl_problems_add(app->arena, &problems, *file, err);
        }
    }
    dl_strs constraints = cli_values(app, "constraint");
    DL_EACH (file, &constraints) {
        if (dl_request_read(app->arena, request, *file, true, events, err) != DL_OK) {
            dl_problems_add(app->arena, &problems, *file, err);
        }
    }
    DL_TRY(dl_problems_report(&problems, err));
    request->evaluated = projects->files.len > 0;
    if (!request->evaluated &&
        (cli_flag(app, "extra") || cli_flag(app, "group") || projects->only_dependencies)) {
        dl_error_set(err, DL_EUSAGE, "--extra, --group and --only-deps need a project");
        return dl_hint(err, "give its pyproject.toml, lock file or folder with -r; an extra of "
                            "another package is written NAME[EXTRA]");
    }
    return DL_OK;
}

static dl_status read_models(cli *app, dl_plan_request *request, dl_error *err)
{
    dl_strs models = cli_values(app, "model"), datasets = cli_values(app, "dataset");
    dl_strs data = cli_values(app, "data");
    const char *output = cli_value(app, "output");
    dl_strs added = cli_values(app, "add");
    /* Add the repositories of --add now, so that the include and exclude patterns apply to them. */
    DL_EACH (text, &added) {
        if (dl_is_repository_spec(*text)) {
            DL_TRY(dl_request_add_repository(app->arena, request, *text, false, err));
        }
    }
    DL_EACH (text, &models) {
        DL_TRY(dl_request_add_repository(app->arena, request, *text, false, err));
    }
    DL_EACH (text, &datasets) {
        DL_TRY(dl_request_add_repository(app->arena, request, *text, true, err));
    }
    request->model_includes =
        dl_request_scope_patterns(app->arena, request, cli_values(app, "model-include"));
    request->model_excludes =
        dl_request_scope_patterns(app->arena, request, cli_values(app, "model-exclude"));
    DL_EACH (text, &data) {
        DL_TRY(dl_request_add_data(app->arena, request, *text, err));
    }
    DL_EACH (want, &request->data) {
        if (dl_path_is_inside(dl_or(output, DL_LOCK_FILE), want->path)) {
            dl_error_set(err, DL_EUSAGE, "the output would become a part of the data %s",
                         want->name);
            return dl_hint(err, "name a place outside %s with -o", want->path);
        }
    }
    return DL_OK;
}

static dl_status read_request(cli *app, const dl_catalog *catalog, dl_plan_request *request,
                              dl_projects *projects, dl_error *err)
{
    *request = (dl_plan_request){
        .extra_indexes = cli_values(app, "extra-index-url"),
        .find_links = cli_values(app, "find-links"),
        .no_index = cli_flag(app, "no-index"),
        .no_build = cli_flag(app, "no-build"),
        .prereleases = cli_flag(app, "pre"),
        .cuda = cuda_choice(app),
        .toolkit = choice(app, "toolkit"),
        .components = choice(app, "components"),
        .cudnn = choice(app, "cudnn"),
        .conda = choice(app, "conda"),
        .products = products_choice(app),
        .cuda_compat = cli_flag(app, "cuda-compat"),
        .with_driver = driver_choice(app),
        .no_runtime = cli_flag(app, "no-runtime"),
        .with_python = cli_flag(app, "with-python"),
        .cpu = cli_flag(app, "cpu"),
        .force = cli_flag(app, "force"),
    };
    DL_TRY(dl_request_add_arguments(app->arena, request, catalog, &app->args, err));
    dl_strs channels = cli_values(app, "channel"), specs = cli_values(app, "conda-package");
    DL_EACH (channel, &channels) {
        DL_TRY(dl_request_add_channel(app->arena, request, *channel, ".", err));
    }
    DL_TRY(read_models(app, request, err));
    DL_TRY(read_files(app, request, projects, err));
    DL_EACH (spec, &specs) {
        DL_TRY(dl_request_add_conda(app->arena, request, *spec, NULL, err));
    }
    /* --index-url overrides an index named in a requirements file. */
    if (cli_flag(app, "index-url")) {
        request->index_url = cli_value(app, "index-url");
    }
    return DL_OK;
}

/* Reads --index-strategy. If given, it overrides the earlier lock's, whichever value it has. */
static dl_status read_strategy(const cli *app, dl_plan_request *request, dl_error *err)
{
    const char *strategy = choice(app, "index-strategy");
    if (!strategy) {
        return DL_OK;
    }
    if (!dl_eq(strategy, "first-index") && !dl_eq(strategy, "best-match")) {
        return dl_fail(err, DL_EUSAGE,
                       "--index-strategy is first-index or best-match, not \"%.80s\"", strategy);
    }
    request->best_match = dl_eq(strategy, "best-match");
    return DL_OK;
}

/* Refuses `--upgrade a b` if it would drop part of the lock: b is parsed as a whole new request. */
static dl_status refuse_stray_names(cli *app, const dl_lock *previous,
                                    const dl_plan_request *request, dl_error *err)
{
    dl_strs asked = {0}, earlier = dl_lock_asked_names(app->arena, previous);
    DL_EACH (want, &request->conda_packages) {
        DL_PUSH(app->arena, &asked, want->spec.name);
    }
    DL_EACH (want, &request->requirements) {
        DL_PUSH(app->arena, &asked, want->requirement.name);
    }
    if (dl_strs_has(&asked, "")) {
        return DL_OK; /* an unnamed URL or path: its name is known only after planning */
    }
    DL_EACH (name, &earlier) {
        if (!dl_strs_has(&asked, *name)) {
            dl_error_set(err, DL_EUSAGE,
                         "what stands beside --upgrade %s is read as a new request, which drops %s",
                         request->upgrade.items[0], *name);
            return dl_hint(err, "to upgrade several, write `--upgrade A,B`; else give the whole "
                                "request, or add --force to drop it");
        }
    }
    return DL_OK;
}

dl_status cli_refuse_dropped(cli *app, const dl_lock *earlier, const dl_lock *lock, dl_error *err)
{
    if (!earlier || cli_flag(app, "force")) {
        return DL_OK;
    }
    dl_strs removed = names_of(app, "remove");
    const char *dropped = dl_lock_dropped(app->arena, earlier, lock, &removed);
    if (!dropped) {
        return DL_OK;
    }
    size_t files = 0;
    dl_changes changes = dl_lock_changes(app->arena, earlier, lock);
    DL_EACH (change, &changes) {
        files += !change->after;
    }
    dl_error_set(err, DL_EUSAGE,
                 "the request leaves out what the earlier lock was asked for, so %zu of its files "
                 "would go: %s",
                 files, dropped);
    return dl_hint(err, "change that lock's request with --add and --remove, or give the whole "
                        "request, with each -r FILE; for another stack give another -o, or "
                        "add --force to drop them");
}

static dl_strs amended_names(cli *app)
{
    dl_strs names = names_of(app, "remove"), added = cli_values(app, "add");
    DL_EACH (text, &added) {
        dl_want want = {0};
        dl_error ignored; /* reported later, when the requirement is added */
        if (dl_want_parse(app->arena, *text, NULL, &want, &ignored) == DL_OK) {
            DL_PUSH(app->arena, &names, want.requirement.name);
        }
    }
    return names;
}

static void warn_of_still_needed(cli *app, const dl_strs *removed, const dl_lock *lock)
{
    DL_EACH (name, removed) {
        dl_strs needers = dl_lock_needers(app->arena, lock, *name);
        if (needers.len) {
            dl_warn(&app->context.events, "%s stays in the lock, for %s", *name,
                    dl_join(app->arena, &needers, ", "));
        }
    }
}

/* Builds the request. A non-NULL `python` overrides the target's Python version. */
static dl_status make_request(cli *app, const dl_catalog *catalog, const dl_lock *previous,
                              const char *python, dl_plan_request *made, dl_error *err)
{
    dl_plan_request request;
    dl_projects projects;
    *made = (dl_plan_request){0};
    DL_TRY(read_request(app, catalog, &request, &projects, err));
    request.previous = request.replaced = previous;
    dl_strs upgrades = cli_values(app, "upgrade");
    DL_EACH (text, &upgrades) {
        dl_strs names = dl_fields(app->arena, *text, ", ");
        if (!names.len) {
            request.previous = NULL;
        }
        DL_EACH (name, &names) {
            DL_PUSH(app->arena, &request.upgrade, dl_pep_name(app->arena, *name));
        }
    }
    dl_strs added = cli_values(app, "add"), removed = names_of(app, "remove");
    bool amends = added.len || removed.len;
    if (amends && !previous && !names_something(app) && !names_models_or_data(app)) {
        dl_error_set(err, DL_EUSAGE, "there is no earlier lock for --add or --remove to change");
        return dl_hint(err, "name that lock or bundle with -o, or give a whole request");
    }
    bool adds_below =
        request.cuda_compat || request.with_driver || request.no_runtime || cli_flag(app, "base");
    bool repeats = previous && !names_something(app) && (upgrades.len || amends || adds_below);
    if (repeats) {
        dl_strs amended = amended_names(app);
        DL_TRY(dl_request_recall(app->arena, &request, previous, &amended, err));
        dl_step(&app->context.events, "Repeating the lock's own request; no -r file is read again");
    } else if (previous && request.upgrade.len && !cli_flag(app, "requirement") &&
               !cli_flag(app, "from-env") && !request.force) {
        DL_TRY(refuse_stray_names(app, previous, &request, err));
    }
    DL_TRY(read_strategy(app, &request, err));
    DL_TRY(cli_plan_target(app, catalog, previous, repeats, &request, err));
    if (python) {
        request.target.python = python;
        request.python_is_guess = false;
    }
    DL_TRY(cli_plan_base(app, &request, err));
    *made = request;
    if (projects.files.len) {
        DL_TRY(dl_request_read_projects(app->arena, made, &projects, &app->context.events, err));
    }
    return dl_request_amend(app->arena, made, &added, &removed, err);
}

/* Whether the user left the Python version open, so that another version may be carried. */
static bool python_is_open(const cli *app, const dl_plan_request *request)
{
    if (request->with_python) {
        return !cli_flag(app, "python") && !request->python && !request->recipe;
    }
    return request->python_is_guess && cli_may_carry_python(app, request);
}

/* Returns a Python version with which the request can be met, or NULL. Queries no conda channel. */
static const char *find_fitting_python(cli *app, const dl_catalog *catalog, dl_fetcher *fetcher,
                                       const dl_plan_request *failed)
{
    static const char *const versions[] = {DL_USUAL_PYTHON, "3.11", "3.13", "3.10", "3.9", "3.14"};
    const char *tried = dl_major_minor(app->arena, failed->target.python), *found = NULL;
    if (failed->with_python && failed->python_is_guess) {
        tried = DL_USUAL_PYTHON;
    }
    dl_context loud = app->context;
    app->context = *dl_plan_context_again(app->arena, &loud);
    for (size_t i = 0; i < DL_COUNT(versions) && !found && !dl_interrupted(); i++) {
        dl_plan_request request;
        dl_lock lock;
        dl_error unmet;
        if (dl_eq(versions[i], tried) ||
            make_request(app, catalog, failed->replaced, versions[i], &request, &unmet) != DL_OK) {
            continue;
        }
        request.with_python = false;
        if (dl_plan(app->arena, &app->context, catalog, fetcher, &request, &lock, &unmet) ==
            DL_OK) {
            found = versions[i];
        }
    }
    app->context = loud;
    return found;
}

/* Retries with a carried Python. If that fails too, `err` keeps the first plan's error. */
static dl_status plan_with_another_python(cli *app, const dl_rehearser *rehearser,
                                          dl_plan_request *request, dl_lock *lock,
                                          dl_rehearsal *rehearsal, dl_error *err)
{
    dl_fetcher *fetcher = NULL;
    dl_error *failure = DL_NEW(app->arena, dl_error);
    DL_TRY(cli_fetcher(app, &fetcher, err));
    const char *python = find_fitting_python(app, rehearser->catalog, fetcher, request);
    if (!python) {
        return DL_ENOFIT;
    }
    dl_step(&app->context.events, "The request needs another Python, so Python %s is carried",
            python);
    DL_TRY(make_request(app, rehearser->catalog, request->replaced, python, request, failure));
    request->with_python = true;
    if (dl_plan_rehearsed(app->arena, &app->context, fetcher, request, rehearser, lock, rehearsal,
                          failure) != DL_OK) {
        dl_warn(&app->context.events, "%s", failure->message);
        return DL_ENOFIT;
    }
    return DL_OK;
}

dl_status cli_plan_request(cli *app, const dl_lock *previous, const dl_rehearser *rehearser,
                           dl_lock *lock, dl_rehearsal *rehearsal, dl_error *err)
{
    dl_fetcher *fetcher = NULL;
    dl_plan_request request;
    dl_status status = make_request(app, rehearser->catalog, previous, NULL, &request, err);
    if (status == DL_OK) {
        DL_TRY(cli_fetcher(app, &fetcher, err));
        status = dl_plan_rehearsed(app->arena, &app->context, fetcher, &request, rehearser, lock,
                                   rehearsal, err);
    }
    if (status == DL_ENOFIT && python_is_open(app, &request)) {
        status = plan_with_another_python(app, rehearser, &request, lock, rehearsal, err);
    }
    const char *driver = request.target.driver;
    if (status == DL_ENOFIT && driver && !strchr(driver, '.')) {
        dl_warn(&app->context.events, "the driver %s counts as %s.0; its whole number may fit more",
                driver, driver);
    }
    DL_TRY(status);
    dl_strs removed = names_of(app, "remove");
    warn_of_still_needed(app, &removed, lock);
    return cli_refuse_dropped(app, previous, lock, err);
}
