#include "fleet.h"

#include "dlenv/bundle/fleet.h"
#include "dlenv/target/fleet.h"
#include "dlenv/target/probe.h"
#include "machines.h"
#include "request.h"

bool cli_is_fleet(const cli *app)
{
    dl_strs hosts = cli_values(app, "host");
    return hosts.len > 1 || (hosts.len == 1 && dl_is_dir(hosts.items[0]));
}

/* Machines whose descriptions are the same as far as planning is concerned. */
typedef struct {
    const char *platform; /* machines can share a lock only if this is equal */
    const char *oldest_gpu;
    dl_target target;
    DL_VEC(cli_machine *) machines;
} machine_class;
typedef DL_VEC(machine_class *) machine_classes;

/* Whether the option is given now, or was in an earlier request, which --add and --remove
 * repeat. */
static bool is_asked(const cli *app, const dl_locks *earlier, const char *option, const char *key)
{
    DL_EACH (lock, earlier) {
        if (dl_json_get(lock->request, key)) {
            return true;
        }
    }
    return cli_flag(app, option);
}

static const char *platform_of(const cli *app, const dl_locks *earlier, const dl_target *target)
{
    const char *conda = cli_value(app, "conda");
    bool has_one_python = cli_flag(app, "python") || cli_flag(app, "with-python") ||
                          cli_flag(app, "conda-package") || (conda && !dl_eq_nocase(conda, "none"));
    dl_target shared = {.os = target->os, .arch = target->arch, .wsl = target->wsl};
    if (!has_one_python) {
        shared.python = dl_major_minor(app->arena, target->python);
    }
    const char *platform = dl_target_describe(app->arena, &shared);
    /* Separate driver branches: compat libraries for one branch may not support a later one. */
    if (target->driver && is_asked(app, earlier, "cuda-compat", "cuda_compat")) {
        return dl_format(app->arena, "%s %" PRIu64, platform, dl_major(target->driver));
    }
    if (!is_asked(app, earlier, "with-driver", "with_driver")) {
        return platform;
    }
    /* Separate kernels: a carried driver is chosen and checked for a single kernel. */
    cJSON *kernel = dl_json_new(app->arena);
    dl_kernel_to_json(&target->kernel, kernel);
    return dl_format(app->arena, "%s %s", platform, dl_json_print(app->arena, kernel));
}

static const char *oldest_gpu(const dl_target *target)
{
    const char *oldest = NULL;
    DL_EACH (gpu, &target->gpus) {
        if (gpu->capability && (!oldest || dl_compare_dotted(gpu->capability, oldest) < 0)) {
            oldest = gpu->capability;
        }
    }
    return dl_or(oldest, "0");
}

static int compare_versions(const char *first, const char *second)
{
    return dl_compare_dotted(dl_or(first, "0"), dl_or(second, "0"));
}

/* Sorts by platform, then by age. A build supports a range of GPU generations, so classes that can
 * share a lock end up adjacent. */
static int by_age(const void *a, const void *b)
{
    const machine_class *first = *(machine_class *const *)a, *second = *(machine_class *const *)b;
    int order = strcmp(first->platform, second->platform);
    if (order == 0) {
        order = compare_versions(first->oldest_gpu, second->oldest_gpu);
    }
    if (order == 0) {
        order = compare_versions(first->target.driver, second->target.driver);
    }
    if (order == 0) {
        order = compare_versions(first->target.glibc, second->target.glibc);
    }
    return order;
}

static machine_classes classify(const cli *app, const dl_locks *earlier, const cli_fleet *fleet)
{
    dl_arena *arena = app->arena;
    machine_classes classes = {0};
    dl_map described = {0};
    DL_EACH (machine, &fleet->machines) {
        const dl_target *target = &machine->target;
        const char *platform = platform_of(app, earlier, target);
        const char *key = dl_format(arena, "%s %s", platform, dl_target_describe(arena, target));
        machine_class *found = dl_map_get(&described, key);
        if (!found) {
            found = DL_NEW(arena, machine_class);
            *found = (machine_class){platform, oldest_gpu(target), .target = *target};
            dl_map_put(arena, &described, key, found);
            DL_PUSH(arena, &classes, found);
        }
        dl_target_merge(arena, &found->target, target);
        DL_PUSH(arena, &found->machines, machine);
    }
    DL_SORT(&classes, by_age);
    return classes;
}

static const dl_lock *nearest_lock(const cli *app, const dl_locks *earlier, const dl_target *target)
{
    size_t index = 0;
    dl_error none;
    if (dl_fleet_choose(earlier, target, &index, &none) == DL_OK) {
        return &earlier->items[index];
    }
    /* With no request given, take any earlier lock: --add and --remove need a request to change. */
    bool has_request = app->args.len > 0 || cli_flag(app, "requirement");
    DL_EACH (lock, earlier) {
        if (lock->target.os == target->os || !has_request) {
            return lock;
        }
    }
    return NULL;
}

/* Plans one lock for all the machines in `group`, and adds it to the fleet. */
static dl_status plan_group(cli *app, const dl_locks *earlier, const dl_rehearser *rehearser,
                            const machine_classes *group, cli_fleet *fleet, dl_error *err)
{
    dl_target all = group->items[0]->target;
    DL_EACH (each, group) {
        dl_target_merge(app->arena, &all, &(*each)->target);
    }
    /* Both can be copied into the fleet: the rehearsal points at artifacts, which do not move. */
    dl_lock lock;
    dl_rehearsal rehearsal;
    app->group_target = &all;
    dl_status status =
        cli_plan_request(app, nearest_lock(app, earlier, &all), rehearser, &lock, &rehearsal, err);
    app->group_target = NULL;
    DL_TRY(status);
    DL_TRY(dl_rehearsal_status(&rehearsal, err));
    DL_EACH (each, group) {
        DL_EACH (machine, &(*each)->machines) {
            (*machine)->lock = fleet->locks.len;
        }
    }
    DL_PUSH(app->arena, &fleet->locks, lock);
    DL_PUSH(app->arena, &fleet->rehearsals, rehearsal);
    return DL_OK;
}

static dl_status read_machines(cli *app, const dl_catalog *catalog, cli_fleet *fleet, dl_error *err)
{
    dl_strs hosts = cli_values(app, "host"), files = {0};
    DL_TRY(cli_list_files(app->arena, &hosts, &files, err));
    DL_EACH (file, &files) {
        cli_machine machine = {.name = cli_machine_name(app->arena, *file)};
        DL_TRY(cli_read_machine(app, catalog, *file, &machine.target, err));
        DL_PUSH(app->arena, &fleet->machines, machine);
    }
    return DL_OK;
}

dl_status cli_plan_fleet(cli *app, const dl_locks *earlier, const dl_rehearser *rehearser,
                         cli_fleet *fleet, dl_error *err)
{
    *fleet = (cli_fleet){0};
    DL_TRY(read_machines(app, rehearser->catalog, fleet, err));
    machine_classes classes = classify(app, earlier, fleet);
    for (size_t first = 0; first < classes.len;) {
        machine_classes group = {.items = classes.items + first};
        while (first + group.len < classes.len &&
               dl_eq(group.items[group.len]->platform, group.items[0]->platform)) {
            group.len++;
        }
        /* Try the longest run of classes first, and shorten it until a plan fits. */
        while (plan_group(app, earlier, rehearser, &group, fleet, err) != DL_OK) {
            if (err->status != DL_ENOFIT) {
                return dl_failure(err->status);
            }
            if (--group.len == 0) {
                return dl_wrap(err, "for %s", group.items[0]->machines.items[0]->name);
            }
            dl_detail(&app->context.events, "these machines cannot share a lock: %s", err->message);
        }
        first += group.len;
    }
    return DL_OK;
}

void cli_report_fleet(cli *app, const cli_fleet *fleet, const dl_strs *names)
{
    dl_arena *arena = app->arena;
    cli_table table = {.arena = arena};
    cJSON *list = dl_json_add_array(app->result, "machines");
    CLI_ROW(&table, "Machine", "Lock", "Build", "It has");
    for (size_t i = 0; i < fleet->locks.len; i++) {
        DL_EACH (machine, &fleet->machines) {
            if (machine->lock != i) {
                continue;
            }
            cJSON *item = dl_json_add_object(list, NULL);
            dl_json_add_str(item, "name", machine->name);
            dl_json_add_str(item, "lock", names->items[i]);
            CLI_ROW(&table, machine->name, names->items[i], fleet->locks.items[i].cu_tag,
                    dl_target_describe(arena, &machine->target));
        }
    }
    cli_print(app, "\n");
    cli_table_print(app, &table);
    cli_print(app, "\n");
}

static dl_status find_named_lock(cli *app, const dl_bundle *bundle, size_t *index, dl_error *err)
{
    dl_arena *arena = app->arena;
    const char *named = cli_value(app, "lock");
    for (*index = 0; *index < bundle->locks.len; ++*index) {
        const char *name = dl_bundle_lock_path(arena, *index);
        const char *path = dl_path_real(arena, dl_path_join(arena, bundle->dir, name));
        if (dl_eq_nocase(dl_replace(arena, named, "\\", "/"), name) ||
            (path && dl_eq(path, dl_path_real(arena, named)))) {
            return DL_OK;
        }
    }
    dl_error_set(err, DL_EUSAGE, "%s is none of the bundle's locks:%s", named,
                 dl_fleet_describe(arena, &bundle->locks));
    return dl_hint(err, "give --lock one of these, or name either a bundle or a lock");
}

dl_status cli_choose_lock(cli *app, dl_bundle *bundle, const dl_target *machine, dl_error *err)
{
    size_t index = 0;
    if (cli_flag(app, "lock")) {
        DL_TRY(find_named_lock(app, bundle, &index, err));
    } else if (bundle->locks.len > 1 && machine) {
        DL_TRY(dl_fleet_choose(&bundle->locks, machine, &index, err));
    } else if (bundle->locks.len > 1) {
        dl_error_set(err, DL_EUSAGE, "the bundle has a lock for each group of machines:%s",
                     dl_fleet_describe(app->arena, &bundle->locks));
        return dl_hint(err, "name one with --lock");
    }
    if (bundle->locks.len > 1) {
        const char *name = dl_bundle_lock_path(app->arena, index);
        bundle->lock = bundle->locks.items[index];
        dl_json_add_str(app->result, "chosen_lock", name);
        cli_print(app, "Taking %s, for %s\n", name,
                  dl_target_describe(app->arena, &bundle->lock.target));
    }
    return DL_OK;
}

dl_status cli_choose_own_lock(cli *app, dl_bundle *bundle, dl_error *err)
{
    dl_target here = {0};
    if (bundle->locks.len > 1 && !cli_flag(app, "lock")) {
        dl_probe_target(app->arena, &here);
        dl_interpreters pythons = dl_probe_pythons(app->arena, NULL);
        DL_EACH (python, &pythons) {
            DL_PUSH(app->arena, &here.pythons, python->version);
        }
        dl_interpreter named;
        if (cli_flag(app, "python") &&
            dl_probe_python(app->arena, cli_value(app, "python"), &named)) {
            here.python = named.version;
        }
    }
    return cli_choose_lock(app, bundle, &here, err);
}
