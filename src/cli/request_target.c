/* Building a plan's target from the command line. */
#include "dlenv/target/probe.h"
#include "request.h"

/* Looks up a GPU's capability by name. A name pattern can match a card of another generation, so
 * this returns NULL if the driver reported a different architecture. */
static const char *capability_by_name(const dl_catalog *catalog, const dl_gpu *gpu)
{
    const char *capability = dl_catalog_capability(catalog, gpu->name);
    const dl_architecture *listed = dl_catalog_architecture(catalog, capability);
    if (listed && gpu->architecture && !dl_architecture_is(listed, gpu->architecture) &&
        !dl_catalog_is_jetson(catalog, capability)) {
        return NULL;
    }
    return capability;
}

static dl_status read_gpus(cli *app, const dl_catalog *catalog, dl_target *target, dl_error *err)
{
    dl_strs values = cli_values(app, "gpu");
    dl_strs given = dl_fields(app->arena, dl_join(app->arena, &values, ","), ",");
    if (given.len) {
        memset(&target->gpus, 0, sizeof target->gpus); /* the array may belong to an earlier lock */
    }
    DL_EACH (text, &given) {
        const char *name = dl_gpu_name(app->arena, *text);
        size_t length = strlen(name);
        const char *lower = dl_lower(app->arena, name);
        if (dl_glob("sm_??", lower) || dl_glob("sm_???", lower)) {
            name = dl_format(app->arena, "%.*s.%c", (int)length - 4, name + 3, name[length - 1]);
        }
        if (!dl_is_capability(name) && !dl_catalog_capability(catalog, name)) {
            dl_error_set(err, DL_EUSAGE, "the catalog knows no GPU \"%.80s\"", name);
            return dl_hint(err, "give its compute capability, as in --gpu 8.9; `dlenv list gpus` "
                                "shows the known cards");
        }
        if (dl_is_capability(name)) {
            DL_PUSH(app->arena, &target->gpus, {.capability = name});
        } else {
            DL_PUSH(app->arena, &target->gpus, {.name = name});
        }
    }
    DL_EACH (gpu, &target->gpus) {
        if (!gpu->capability) {
            gpu->capability = capability_by_name(catalog, gpu);
        }
    }
    return DL_OK;
}

static dl_status read_host(cli *app, const char *path, dl_target *target, dl_guessed *guessed,
                           dl_error *err)
{
    DL_TRY(dl_target_read(app->arena, path, target, guessed, err));
    if (guessed->os && !cli_flag(app, "os")) {
        dl_error_set(err, DL_EUSAGE, "%s does not show which system it came from", path);
        return dl_hint(err, "add --os linux, windows or wsl2");
    }
    if (guessed->gpus && !cli_flag(app, "gpu") && !cli_flag(app, "cpu")) {
        dl_error_set(err, DL_EUSAGE, "%s shows no GPU", path);
        return dl_hint(err, "save it again once nvidia-smi works on the target; or add --gpu and "
                            "--driver, or --cpu");
    }
    return DL_OK;
}

/* Sets the target that the options then modify: a host file, a bare system, or this machine. */
static dl_status base_target(cli *app, const dl_recipe *recipe, dl_target *target,
                             dl_guessed *guessed, dl_error *err)
{
    const char *host = cli_value(app, "host");
    *target = (dl_target){.os = dl_host_os(), .arch = "x86_64"};
    if (app->group_target) {
        *target = *app->group_target;
        return DL_OK;
    }
    if (host) {
        return read_host(app, host, target, guessed, err);
    }
    if (recipe && recipe->os && dl_target_set(app->arena, target, "os", recipe->os, err) != DL_OK) {
        return dl_wrap(err, "recipe %s", recipe->name);
    }
    if (!cli_flag(app, "os") && target->os != dl_host_os()) {
        dl_step(&app->context.events, "With no --os, the recipe is for %s, unlike this machine",
                dl_os_name(target->os));
    }
    guessed->arch = cli_flag(app, "os") || target->os != dl_host_os() || target->wsl;
    if (!guessed->arch) {
        dl_probe_target(app->arena, target);
    }
    return DL_OK;
}

static bool carries_python(const dl_plan_request *request)
{
    const char *conda =
        request->conda || !request->recipe ? request->conda : request->recipe->conda;
    return request->with_python || request->conda_packages.len > 0 ||
           (conda && !dl_eq(conda, "none"));
}

bool cli_may_carry_python(const cli *app, const dl_plan_request *request)
{
    bool has_wheels = request->requirements.len > 0 || request->evaluated || cli_flag(app, "add");
    return has_wheels && !carries_python(request) && !dl_eq(request->conda, "none");
}

static bool is_known_to_lack_python(dl_arena *arena, const dl_target *target)
{
    DL_EACH (version, &target->pythons) {
        if (dl_dotted_starts(*version, dl_major_minor(arena, target->python))) {
            return false;
        }
    }
    return target->knows_pythons;
}

/* Decides to carry a Python if the target's is unknown or absent, or if the earlier lock did. */
static dl_status choose_python(cli *app, const dl_lock *earlier, bool repeats,
                               dl_plan_request *request, dl_error *err)
{
    dl_target *target = &request->target;
    bool was_carried = earlier && dl_json_bool(earlier->request, "with_python");
    if (cli_may_carry_python(app, request)) {
        request->with_python = !target->python || is_known_to_lack_python(app->arena, target) ||
                               (was_carried && request->python_is_guess);
    }
    if (cli_flag(app, "python") && request->python && dl_request_conda_want(request, "python") &&
        !dl_dotted_starts(target->python, request->python)) {
        dl_request_drop_conda(request, "python");
        DL_TRY(dl_request_add_conda(app->arena, request,
                                    dl_format(app->arena, "python=%s", target->python), NULL, err));
    }
    if (repeats && !cli_flag(app, "python") && !request->evaluated &&
        dl_request_conda_want(request, "python")) {
        request->python_is_guess = true; /* the request's conda spec decides the version */
    }
    /* Fix the version: project files are evaluated for one Python, so that one must be carried. */
    if (request->evaluated && request->python_is_guess && carries_python(request)) {
        const char *python = was_carried ? earlier->target.python : target->python;
        target->python = python ? dl_major_minor(app->arena, python) : DL_USUAL_PYTHON;
        request->python_is_guess = false;
    }
    return DL_OK;
}

/* Drops the probed libraries and tools if the options describe a different machine. */
static void forget_other_machine(const cli *app, dl_target *target)
{
    bool other_system = cli_flag(app, "arch") || cli_flag(app, "glibc") || cli_flag(app, "os");
    bool other_hardware = cli_flag(app, "gpu") || cli_flag(app, "driver");
    if (other_system || (!cli_flag(app, "host") && (other_hardware || cli_flag(app, "python")))) {
        target->libraries = (dl_strs){0};
        target->glibcxx = target->cxxabi = target->gcc = NULL;
        target->knows_build_tools = target->knows_pythons = false;
        if (!cli_flag(app, "host")) {
            target->kernel = (dl_kernel){0};
        }
    }
}

/* Applies the options to the target. `python` (may be NULL) is the version that the request was
 * written for. A host file's Python overrides it, unless the stack carries its own. */
static dl_status read_target(cli *app, const dl_catalog *catalog, const char *python,
                             dl_plan_request *request, dl_error *err)
{
    static const char *const fields[] = {"os", "arch", "python", "glibc", "driver"};
    dl_target *target = &request->target;
    if (python && (carries_python(request) || !cli_flag(app, "host") || !target->python)) {
        DL_TRY(dl_target_set(app->arena, target, "python", python, err));
    } else {
        request->python_is_guess = !cli_flag(app, "python");
    }
    if (cli_flag(app, "os") && !cli_flag(app, "host")) {
        target->wsl = false;
    }
    for (size_t i = 0; i < DL_COUNT(fields); i++) {
        /* In a fleet, --os applies only to host files that do not state their system. */
        bool is_settled = app->group_target && dl_eq(fields[i], "os");
        if (cli_flag(app, fields[i]) && !is_settled) {
            DL_TRY(dl_target_set(app->arena, target, fields[i], cli_value(app, fields[i]), err));
        }
    }
    if (target->os != DL_LINUX) {
        target->glibc = NULL;
    }
    forget_other_machine(app, target);
    return read_gpus(app, catalog, target, err);
}

static void take_arch_from_cards(const dl_catalog *catalog, dl_target *target)
{
    DL_EACH (gpu, &target->gpus) {
        const dl_card *card = gpu->name ? dl_catalog_card(catalog, gpu->name) : NULL;
        if (card && card->arch) {
            target->arch = card->arch;
        } else if (dl_catalog_is_jetson(catalog, gpu->capability)) {
            target->arch = "aarch64";
        }
    }
}

static bool has_gpus_of(const dl_target *target, const dl_target *other)
{
    bool all = true;
    DL_EACH (wanted, &other->gpus) {
        bool found = false;
        DL_EACH (gpu, &target->gpus) {
            found |= dl_eq(gpu->capability, wanted->capability);
        }
        all &= found;
    }
    return all;
}

/* Whether the target differs from the earlier lock's in a way that no option asked for. */
static bool has_drifted(const cli *app, const dl_plan_request *request, const dl_lock *earlier)
{
    const dl_target *now = &request->target, *then = &earlier->target;
    const dl_recipe *recipe = request->recipe;
    if (cli_flag(app, "host") || cli_flag(app, "os") ||
        (recipe && recipe->os && !dl_eq(recipe->name, earlier->recipe))) {
        return false;
    }
    bool other_python = request->python_is_guess && !carries_python(request) && now->python &&
                        then->python &&
                        !dl_dotted_starts(now->python, dl_major_minor(app->arena, then->python));
    /* If the earlier lock lists GPUs, they identify the machine, and a new driver is just an
     * update. */
    bool other_driver =
        then->driver && (!now->driver || (!then->gpus.len && !dl_eq(now->driver, then->driver)));
    return now->os != then->os || other_python ||
           (!cli_flag(app, "arch") && !dl_eq(now->arch, then->arch)) ||
           (!cli_flag(app, "glibc") && then->glibc && !dl_eq(now->glibc, then->glibc)) ||
           (!cli_flag(app, "driver") && other_driver) ||
           (!cli_flag(app, "gpu") && !has_gpus_of(now, then));
}

static bool is_same_platform(dl_arena *arena, const dl_target *a, const dl_target *b)
{
    return a->os == b->os && dl_eq(a->arch, b->arch) &&
           dl_eq(dl_major_minor(arena, a->python), dl_major_minor(arena, b->python));
}

dl_status cli_plan_target(cli *app, const dl_catalog *catalog, const dl_lock *earlier, bool repeats,
                          dl_plan_request *request, dl_error *err)
{
    const dl_recipe *recipe = request->recipe;
    const char *python = request->python;
    if (repeats) {
        python = earlier->target.python;
    } else if (recipe && recipe->python) {
        python = recipe->python;
    }
    dl_guessed guessed = {0};
    if (repeats && !cli_flag(app, "host")) {
        request->target = earlier->target;
    } else {
        DL_TRY(base_target(app, recipe, &request->target, &guessed, err));
    }
    DL_TRY(read_target(app, catalog, python, request, err));
    DL_TRY(choose_python(app, earlier, repeats, request, err));
    if (guessed.arch && !cli_flag(app, "arch")) {
        take_arch_from_cards(catalog, &request->target);
    }
    if (dl_is_linux_driver(request->target.driver) &&
        dl_target_driver_os(&request->target) == DL_WINDOWS) {
        dl_warn(
            &app->context.events,
            "the target runs Windows, but only Linux's drivers have numbers like %s; check --os",
            request->target.driver);
    }
    if (repeats && request->evaluated &&
        !is_same_platform(app->arena, &request->target, &earlier->target)) {
        dl_error_set(err, DL_EUSAGE,
                     "the lock holds only what the project's files gave for its own target, %s",
                     dl_target_describe(app->arena, &earlier->target));
        return dl_hint(err, "for another system, processor or Python, give those files again");
    }
    if (earlier && has_drifted(app, request, earlier)) {
        dl_error_set(err, DL_EUSAGE,
                     "no --host or --os is given, so the earlier lock's target would change"
                     "\n  from: %s\n  to:   %s",
                     dl_target_describe(app->arena, &earlier->target),
                     dl_target_describe(app->arena, &request->target));
        return dl_hint(err, "to add to that lock, use --add, as in `--add hf:ORG/NAME`; to keep "
                            "only its target, give that lock's file as --host; to change it, name "
                            "the new one with --host or --os, or start afresh with another -o");
    }
    return DL_OK;
}

dl_status cli_read_machine(cli *app, const dl_catalog *catalog, const char *path, dl_target *target,
                           dl_error *err)
{
    dl_guessed guessed = {0};
    DL_TRY(read_host(app, path, target, &guessed, err));
    if (guessed.os) {
        DL_TRY(dl_target_set(app->arena, target, "os", cli_value(app, "os"), err));
    }
    DL_TRY(read_gpus(app, catalog, target, err));
    if (guessed.arch) {
        take_arch_from_cards(catalog, target);
    }
    return DL_OK;
}

dl_status cli_read_host(cli *app, const dl_catalog *catalog, const dl_target *planned,
                        dl_target *target, dl_error *err)
{
    dl_guessed guessed = {0};
    DL_TRY(dl_target_read(app->arena, cli_value(app, "host"), target, &guessed, err));
    if (guessed.os) {
        target->os = planned->os;
        target->wsl = planned->wsl;
    }
    DL_EACH (gpu, &target->gpus) {
        if (!gpu->capability) {
            gpu->capability = capability_by_name(catalog, gpu);
        }
    }
    if (guessed.arch) {
        target->arch = planned->arch;
        take_arch_from_cards(catalog, target);
    }
    return DL_OK;
}
