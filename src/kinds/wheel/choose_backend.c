/* Runs a project's build backend on this machine, and decides which builds must wait for the
 * target. */
#include "choose_build.h"
#include "dlenv/base/toml.h"

#define LEGACY_BACKEND "setuptools.build_meta:__legacy__"
#define LARGEST_SETUP (16 * DL_MIB)
/* The most retries that supply an undeclared import of one setup.py. */
#define MOST_RETRIES 4

static bool is_targets_release(const wheel_builder *b, const dl_interpreter *python)
{
    return dl_dotted_starts(python->version, dl_major_minor(b->p->arena, b->target->python));
}

dl_status builder_find_python(wheel_builder *b, dl_error *err)
{
    dl_arena *arena = b->p->arena;
    if (b->python.path) {
        return DL_OK;
    }
    if (!dl_probe_default_python(arena, &b->python) || !is_targets_release(b, &b->python)) {
        dl_interpreters found = dl_probe_pythons(arena, NULL);
        DL_EACH (each, &found) {
            if (!b->python.path ||
                (is_targets_release(b, each) && !is_targets_release(b, &b->python))) {
                b->python = *each;
            }
        }
    }
    if (!b->python.path) {
        dl_error_set(err, DL_EFAIL, "source code has to be built, and no Python 3 is on PATH");
        return dl_hint(err, "install one, best of the target's release, %s", b->target->python);
    }
    dl_probe_system(arena, &b->host);
    b->host.python = b->python.version;
    return DL_OK;
}

/* Reading the source */

static const char *project_file(const source_job *job, const char *name)
{
    const char *folder = job->backend.root;
    if (job->from.subdirectory) {
        folder = dl_path_join(job->arena, folder, job->from.subdirectory);
    }
    return dl_path_join(job->arena, folder, name);
}

static const char *string_at(const dl_toml *table, const char *keys)
{
    const dl_toml *value = dl_toml_find(table, keys);
    if (value && value->type == DL_TOML_STRING) {
        return value->text;
    }
    return NULL;
}

static dl_strs strings_at(dl_arena *arena, const dl_toml *table, const char *keys)
{
    dl_strs list = {0};
    DL_TOML_EACH (member, dl_toml_find(table, keys)) {
        if (member->type == DL_TOML_STRING) {
            DL_PUSH(arena, &list, member->text);
        }
    }
    return list;
}

static void add_rule_values(const source_job *job, const char *action, dl_strs *list)
{
    dl_rules rules = job_rules(job, action);
    DL_EACH (rule, &rules) {
        dl_strs_add(job->arena, list, (*rule)->value);
    }
}

dl_status backend_open(source_job *job, dl_error *err)
{
    dl_builder *backend = &job->backend;
    const char *pyproject = project_file(job, "pyproject.toml");
    const dl_toml *settings = NULL;
    char *text = NULL;
    if (dl_is_file(pyproject)) {
        DL_TRY(dl_read_text(job->arena, pyproject, LARGEST_SETUP, &text, err));
        if (dl_toml_parse(job->arena, text, "pyproject.toml", &settings, err) != DL_OK) {
            return dl_wrap(err, "%s", job->title);
        }
    } else if (!dl_is_file(project_file(job, "setup.py"))) {
        dl_error_set(err, DL_EFAIL, "%s has no pyproject.toml or setup.py in %s", job->title,
                     dl_or(job->from.subdirectory, "its top folder"));
        return dl_hint(err, "if the project is in another folder, add #subdirectory=FOLDER");
    }
    backend->title = job->title;
    backend->subdirectory = job->from.subdirectory;
    backend->backend = string_at(settings, "build-system.build-backend");
    backend->backend_path = strings_at(job->arena, settings, "build-system.backend-path");
    job->requires = strings_at(job->arena, settings, "build-system.requires");
    if (!backend->backend) {
        backend->backend = LEGACY_BACKEND;
        DL_PUSH(job->arena, &job->requires, "setuptools>=40.8.0");
    }
    if (dl_eq(backend->backend, "wheel_stub.buildapi")) {
        job->stub_index = string_at(settings, "tool.wheel_stub.index_url");
    }
    add_rule_values(job, "build-requires", &job->requires);
    add_rule_values(job, "build-variable", &backend->variables);
    return DL_OK;
}

static bool has_file(const source_job *job, const char *endings)
{
    dl_strs list = dl_fields(job->arena, endings, " ");
    const char *folder = dl_or(job->from.subdirectory, "");
    DL_EACH (file, &job->files) {
        DL_EACH (ending, &list) {
            if (dl_starts(*file, folder) && dl_ends(*file, *ending)) {
                return true;
            }
        }
    }
    return false;
}

/* Guesses from the source's file names the most demanding compiler that its build could need. */
static const char *compiler_by_files(const source_job *job, bool with_torch)
{
    if (with_torch && !job->b->p->request.cpu && has_file(job, ".cu")) {
        return "nvcc";
    }
    if (has_file(job, ".cpp .cc .cxx .pyx")) {
        return "c++";
    }
    return has_file(job, ".c") ? "cc" : NULL;
}

static bool is_of_family(const source_job *job, const char *text)
{
    dl_requirement requirement;
    dl_error ignored; /* reported when the requirement is resolved */
    return dl_requirement_parse_lax(job->arena, text, &requirement, &ignored) == DL_OK &&
           dl_strs_has(&job->b->family, requirement.name);
}

static bool requires_torch(const source_job *job)
{
    DL_EACH (text, &job->requires) {
        if (is_of_family(job, *text)) {
            return true;
        }
    }
    return false;
}

static bool setup_has(const source_job *job, const char *first, const char *second)
{
    char *text = NULL;
    dl_error absent;
    return dl_read_file(job->arena, project_file(job, "setup.py"), LARGEST_SETUP, &text, NULL,
                        &absent) == DL_OK &&
           (strstr(text, first) || strstr(text, second));
}

/* The build environment */

static dl_status prepare_environment(source_job *job, dl_error *err)
{
    wheel_builder *b = job->b;
    const dl_artifact *earlier = job_earlier(job);
    dl_strs requires = {0}, paths = {0}, with = {0};
    dl_artifacts wheels;
    DL_EACH (text, &job->requires) {
        if (!is_of_family(job, *text)) {
            DL_PUSH(job->arena, &requires, *text);
        }
    }
    const dl_strs *pins = earlier ? &earlier->built_from->with : NULL;
    if (resolve_build_requirements(b, &b->host, &requires, pins, &wheels, err) != DL_OK) {
        return dl_wrap(err, "what %s needs to be built", job->title);
    }
    DL_TRY(dl_fetch_artifacts(b->p->fetcher, &wheels, NULL, err));
    DL_EACH (wheel, &wheels) {
        dl_blob blob;
        DL_TRY(dl_fetch_artifact(job->arena, b->p->fetcher, wheel, &blob, err));
        DL_PUSH(job->arena, &paths, blob.path);
        DL_PUSH(job->arena, &with,
                dl_format(job->arena, "%s==%s --hash=sha256:%s", wheel->name, wheel->version,
                          wheel->sha256));
    }
    job->from.with = with;
    const char *contents = dl_join(job->arena, &with, " ");
    if (dl_eq(contents, job->prepared)) {
        return DL_OK;
    }
    job->prepared = contents;
    return dl_builder_prepare(&job->backend, &paths, err);
}

/* The top-level module whose absence ended the last step, or NULL. */
static const char *missing_module(const source_job *job)
{
    static const char mark[] = "ModuleNotFoundError: No module named '";
    const char *last = NULL;
    for (const char *at = job->backend.output; at && (at = strstr(at, mark)); at++) {
        last = at + strlen(mark);
    }
    if (!last) {
        return NULL;
    }
    return dl_strndup(job->arena, last, strcspn(last, ".'"));
}

/* Adds the missing module's project to the build requirements, if the catalog knows it: many a
 * setup.py imports more than it declares. Returns whether to retry. */
static bool supply_missing_module(source_job *job)
{
    const planner *p = job->b->p;
    const char *module = missing_module(job);
    dl_rules rules = dl_catalog_rules(job->arena, p->catalog, "module", NULL, NULL, NULL);
    DL_EACH (rule, &rules) {
        const char *versions = (*rule)->versions;
        const char *text = dl_format(job->arena, "%s%s", (*rule)->project, dl_or(versions, ""));
        if (dl_eq((*rule)->value, module) && !dl_strs_has(&job->requires, text)) {
            dl_step(&p->context->events, "%s imports %s to build: trying again with %s", job->title,
                    module, text);
            DL_PUSH(job->arena, &job->requires, text);
            return true;
        }
    }
    return false;
}

/* Builds the wheel if `wheel` is set, and otherwise only the metadata. */
static dl_status call_once(source_job *job, dl_made_wheel *wheel, dl_prepared_metadata *metadata,
                           dl_error *err)
{
    dl_strs more;
    size_t known = job->requires.len;
    job->backend.output = NULL;
    DL_TRY(prepare_environment(job, err));
    DL_TRY(dl_builder_requires(&job->backend, &more, err));
    DL_EACH (text, &more) {
        dl_strs_add(job->arena, &job->requires, *text);
    }
    if (job->requires.len > known) {
        job->backend.output = NULL;
        DL_TRY(prepare_environment(job, err));
    }
    if (wheel) {
        return dl_builder_wheel(&job->backend, wheel, err);
    }
    return dl_builder_metadata(&job->backend, metadata, err);
}

static dl_status call_backend(source_job *job, dl_made_wheel *wheel, dl_prepared_metadata *metadata,
                              dl_error *err)
{
    dl_status status = call_once(job, wheel, metadata, err);
    for (int i = 0; status != DL_OK && i < MOST_RETRIES && supply_missing_module(job); i++) {
        status = call_once(job, wheel, metadata, err);
    }
    return status;
}

/* Whether the last failure was the project's own, and not one of getting its requirements. */
static bool backend_failed(const source_job *job)
{
    return job->backend.output && !dl_interrupted();
}

/* Deferring the build to the install */

static dl_status parse_metadata(const source_job *job, const char *text, dl_metadata *metadata,
                                dl_error *err)
{
    if (dl_metadata_parse(job->arena, text, metadata, err) == DL_OK) {
        return DL_OK;
    }
    return dl_wrap(err, "what %s says of itself", job->title);
}

static dl_status defer(source_job *job, const char *text, dl_source_install install, dl_error *err)
{
    dl_metadata metadata;
    DL_TRY(parse_metadata(job, text, &metadata, err));
    if (job->b->depth > 0) {
        return dl_fail(err, DL_EFAIL, "%s has no wheel, and cannot be built here", job->title);
    }
    if (has_file(job, "Cargo.toml")) {
        dl_error_set(
            err, DL_ENOFIT,
            "%s cannot be built here for the target, and there Rust would need the network",
            job->title);
        return dl_hint(err,
                       "build a wheel of it on a machine like the target, and add --find-links");
    }
    return product_add_source(job, &metadata, install, err);
}

/* Sets `metadata` to the text that a source archive was published with, or NULL. */
static dl_status read_stated(source_job *job, const char **metadata, dl_error *err)
{
    dl_strs requires;
    DL_TRY(dl_builder_read_stated(&job->backend, metadata, &requires, err));
    DL_EACH (text, &requires) {
        dl_strs_add(job->arena, &job->requires, *text);
    }
    return DL_OK;
}

/* Defers the build, using the source's published metadata. If there is none, fails with the
 * caller's `err` unchanged. */
static dl_status defer_as_stated(source_job *job, bool with_torch, dl_error *err)
{
    const char *text = NULL;
    dl_error *failure = DL_NEW(job->arena, dl_error);
    if (read_stated(job, &text, failure) != DL_OK || !text) {
        return dl_failure(err->status);
    }
    dl_source_install install = {.compiler = compiler_by_files(job, with_torch),
                                 .torch = with_torch};
    return defer(job, text, install, err);
}

dl_status backend_suppose(source_job *job, dl_error *err)
{
    const char *text = NULL;
    DL_TRY(builder_find_python(job->b, err));
    job->backend.python = job->b->python.path;
    DL_TRY(read_stated(job, &text, err));
    if (!text) {
        return DL_OK;
    }
    return defer(job, text, (dl_source_install){.torch = true}, err);
}

/* Building here */

static bool is_like_target(const wheel_builder *b)
{
    return b->host.os == b->target->os && dl_eq(b->host.arch, b->target->arch);
}

static bool can_compile(const wheel_builder *b, const char *compiler)
{
    dl_arena *arena = b->p->arena;
    dl_interpreters pythons = {0};
    DL_PUSH(arena, &pythons, b->python);
    dl_strs tools = dl_probe_build_tools(arena, &pythons);
    return !dl_lacking_build_tools(arena, &tools, b->host.os, compiler, b->python.version);
}

static bool runs_on_target(const wheel_builder *b, const dl_made_wheel *wheel)
{
    dl_wheel_name name;
    if (!dl_wheel_name_parse(b->p->arena, dl_path_name(wheel->path), &name)) {
        return true; /* product_add_wheel reports it */
    }
    const char *glibc = dl_or(b->target->glibc, FIT_BASELINE_GLIBC);
    bool needs_newer = wheel->glibc && dl_compare_dotted(wheel->glibc, glibc) > 0;
    return dl_wheel_rank(&name, &b->tags) != DL_TAG_UNFIT &&
           (dl_eq(name.platforms, "any") || !needs_newer);
}

static dl_status defer_after_trial(source_job *job, const dl_made_wheel *wheel, dl_error *err)
{
    char *text = NULL;
    const char *compiler = compiler_by_files(job, false);
    dl_step(&job->b->p->context->events,
            "The %s that this machine makes would not run on the target",
            dl_path_name(wheel->path));
    DL_TRY(dl_zip_read_member(job->arena, wheel->path, "*.dist-info/METADATA", LARGEST_SETUP, &text,
                              NULL, err));
    return defer(job, dl_or(text, ""), (dl_source_install){.compiler = compiler}, err);
}

static dl_status defer_untried(source_job *job, const char *compiler, dl_error *err)
{
    dl_prepared_metadata metadata;
    if (call_backend(job, NULL, &metadata, err) == DL_OK) {
        return defer(job, metadata.text, (dl_source_install){.compiler = compiler}, err);
    }
    if (!backend_failed(job)) {
        return dl_failure(err->status);
    }
    return defer_as_stated(job, false, err);
}

static dl_status build_here(source_job *job, dl_error *err)
{
    wheel_builder *b = job->b;
    dl_made_wheel wheel = {0};
    DL_TRY(call_backend(job, &wheel, NULL, err));
    bool is_native = !dl_ends(wheel.path, "-any.whl");
    if (is_native && !wheel.has_kernels && has_file(job, ".cu") && !b->p->request.cpu) {
        dl_warn(
            &b->p->context->events,
            "%s has CUDA sources, but builds no GPU code unless asked to; see its instructions, "
            "which may name CMAKE_ARGS",
            job->title);
    }
    if (runs_on_target(b, &wheel)) {
        return product_add_wheel(job, wheel, err);
    }
    if (job->has_other_wheels && !(is_like_target(b) && is_targets_release(b, &b->python))) {
        job->answer->unbuildable = true;
        return DL_OK;
    }
    return defer_after_trial(job, &wheel, err);
}

/* Extensions of torch */

/* Sets up a mock torch, which claims to be the release that the user pins, else the newest. */
static void mock_torch(source_job *job)
{
    const planner *p = job->b->p;
    const dl_version *pin = NULL;
    DL_EACH (want, &p->request.requirements) {
        if (!pin && dl_eq(want->requirement.name, job->b->lead)) {
            pin = dl_specifier_pin(&want->requirement.specifier);
        }
    }
    const dl_build *chosen = NULL;
    bool is_pinned = false;
    DL_EACH (build, &p->catalog->builds) {
        if (dl_eq(build->project, job->b->lead) && !is_pinned) {
            chosen = build;
            is_pinned = pin && dl_dotted_starts(pin->text, build->version);
        }
    }
    job->backend.mock_torch = chosen ? chosen->version : NULL;
    job->backend.mock_cuda = chosen && !p->request.cpu ? chosen->cuda : NULL;
    job->prepared = NULL;
}

/* A torch extension's wheel depends on the exact torch and on the GPUs, so only the install can
 * build it. A project that compiles nothing is still built here, if it builds without torch. */
static dl_status build_with_torch(source_job *job, dl_error *err)
{
    dl_prepared_metadata found;
    if (job->has_other_wheels) {
        job->answer->unbuildable = true;
        return DL_OK;
    }
    mock_torch(job);
    if (call_backend(job, NULL, &found, err) != DL_OK) {
        if (!backend_failed(job)) {
            return dl_failure(err->status);
        }
        return defer_as_stated(job, true, err);
    }
    dl_source_install install = {.compiler = compiler_by_files(job, true), .torch = true};
    if (found.has_extension) {
        install.compiler = found.uses_cuda && !job->b->p->request.cpu ? "nvcc" : "c++";
        install.kernels = found.has_kernels;
        return defer(job, found.text, install, err);
    }
    /* A setup.py that names an extension class may have been misled by the mock torch, and a build
     * here would silently omit the extension. */
    if (install.compiler && setup_has(job, "CUDAExtension", "CppExtension")) {
        return defer(job, found.text, install, err);
    }
    const char *mock = job->backend.mock_torch;
    dl_made_wheel wheel = {0};
    job->backend.mock_torch = job->backend.mock_cuda = job->prepared = NULL;
    dl_status status = call_backend(job, &wheel, NULL, err);
    if (status == DL_OK && dl_ends(wheel.path, "-none-any.whl")) {
        return product_add_wheel(job, wheel, err);
    }
    if (status != DL_OK && !backend_failed(job)) {
        return status;
    }
    job->backend.mock_torch = mock;
    return defer(job, found.text, install, err);
}

/* Detects an extension by trying a mock torch: a setup.py may import torch in a helper module, and
 * omit its extension if that fails. */
static bool hides_extension(source_job *job)
{
    dl_prepared_metadata found;
    dl_error ignored; /* the real build reports the same failure */
    if (!has_file(job, ".cu") || !dl_is_file(project_file(job, "setup.py"))) {
        return false;
    }
    mock_torch(job);
    bool has_extension = call_backend(job, NULL, &found, &ignored) == DL_OK && found.has_extension;
    job->backend.mock_torch = job->backend.mock_cuda = job->prepared = NULL;
    return has_extension;
}

static bool uses_torch(source_job *job)
{
    if (job_rules(job, "build-here").len > 0) {
        return false;
    }
    return requires_torch(job) || setup_has(job, "import torch", "from torch") ||
           hides_extension(job);
}

static dl_status build_without_torch(source_job *job, dl_error *err)
{
    wheel_builder *b = job->b;
    const char *compiler = compiler_by_files(job, false);
    dl_status status = build_here(job, err);
    if (status == DL_OK || !backend_failed(job)) {
        return status;
    }
    if (requires_torch(job) || dl_eq(missing_module(job), b->lead)) {
        return build_with_torch(job, err);
    }
    /* Defer only if the failure may be due to this machine. One that would recur on the target must
     * be reported now, before the bundle is carried there. */
    bool is_this_machines = compiler && (!is_like_target(b) || !can_compile(b, compiler));
    if (!is_this_machines || job->has_other_wheels) {
        return status;
    }
    return defer_untried(job, compiler, err);
}

dl_status backend_build(source_job *job, dl_error *err)
{
    wheel_builder *b = job->b;
    DL_TRY(builder_find_python(b, err));
    job->backend.python = b->python.path;
    bool is_native = compiler_by_files(job, false) || has_file(job, ".rs");
    if (job->has_other_wheels && is_native &&
        !(is_like_target(b) && is_targets_release(b, &b->python))) {
        job->answer->unbuildable = true;
        return DL_OK;
    }
    dl_step(&b->p->context->events, "Building %s, which runs its code %s", job->title,
            dl_can_isolate() ? "without the network" : "with this machine's network");
    dl_status status = uses_torch(job) ? build_with_torch(job, err) : build_without_torch(job, err);
    if (status == DL_OK && job->backend.log) {
        dl_step(&b->p->context->events, "Its log is %s", job->backend.log);
    }
    if (status == DL_EFAIL && backend_failed(job) && *err->hint) {
        dl_error_hint(
            err,
            "%s; choose a version that has a wheel, or build one yourself with `pip wheel "
            "--no-deps -w wheels`, and add `--find-links wheels`",
            err->hint);
    }
    return status;
}
