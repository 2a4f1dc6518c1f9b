/* `lock`: planning a request, and writing its lock. */
#include "commands.h"
#include "fleet.h"
#include "network.h"
#include "registry.h"
#include "rehearsal.h"
#include "request.h"
#include "review.h"

static const cli_option lock_options[] = {
    {.name = "output", .letter = 'o', .value = "FILE", .help = "The lock to write (dlenv.lock)"},
    {0},
};

/* Returns the path of a fleet's lock: dlenv.lock, then dlenv.2.lock and so on. */
static const char *numbered(dl_arena *arena, const char *path, size_t index)
{
    if (index == 0) {
        return path;
    }
    size_t stem = strlen(path);
    if (dl_ends(path, ".lock")) {
        stem -= strlen(".lock");
    }
    return dl_format(arena, "%.*s.%zu%s", (int)stem, path, index + 1, path + stem);
}

static dl_status lock_fleet(cli *app, const char *path, dl_error *err)
{
    dl_arena *arena = app->arena;
    dl_locks earlier = {0};
    while (dl_stat_path(numbered(arena, path, earlier.len)).size > 0) {
        dl_lock lock;
        if (dl_lock_read(arena, numbered(arena, path, earlier.len), &lock, err) != DL_OK) {
            return dl_hint(err, "it was left as it is; remove it, or name another file with -o");
        }
        DL_PUSH(arena, &earlier, lock);
    }
    dl_rehearser rehearser = {0};
    cli_fleet fleet;
    DL_TRY(cli_rehearser(app, &rehearser, err));
    DL_TRY(cli_plan_fleet(app, &earlier, &rehearser, &fleet, err));
    dl_strs names = {0};
    for (size_t i = 0; i < fleet.locks.len; i++) {
        DL_PUSH(arena, &names, numbered(arena, path, i));
        if (i >= earlier.len && dl_stat_path(names.items[i]).size > 0) {
            dl_error_set(err, DL_EUSAGE, "%s is in the way of one of the locks", names.items[i]);
            return dl_hint(err, "remove it, or name another file with -o");
        }
    }
    for (size_t i = 0; i < fleet.locks.len; i++) {
        DL_TRY(dl_write_text(names.items[i], dl_lock_text(arena, &fleet.locks.items[i]), err));
        cli_print_plan(app, &fleet.locks.items[i]);
    }
    for (size_t i = fleet.locks.len; i < earlier.len; i++) {
        dl_warn(&app->context.events, "no machine needs %s any more", numbered(arena, path, i));
    }
    dl_lock_to_json(&fleet.locks.items[0], app->result);
    cli_report_fleet(app, &fleet, &names);
    cli_print(app, "Next: dlenv bundle --lock %s -o DIR\n", dl_join(arena, &names, " --lock "));
    return DL_OK;
}

static dl_status run_lock(cli *app, dl_error *err)
{
    const char *path = cli_flag(app, "output") ? cli_value(app, "output") : DL_LOCK_FILE;
    const char *folder = dl_path_parent(app->arena, path);
    if (!dl_is_dir(folder) || dl_is_dir(path)) {
        dl_error_set(err, DL_EUSAGE, "cannot write the lock to %s: %s", path,
                     dl_is_dir(path) ? "that is a folder" : "its folder does not exist");
        return dl_hint(err, "give a file's name with -o");
    }
    if (cli_is_fleet(app)) {
        return lock_fleet(app, path, err);
    }
    dl_lock earlier, lock;
    bool relocks = dl_stat_path(path).size > 0;
    if (relocks && dl_lock_read(app->arena, path, &earlier, err) != DL_OK) {
        return dl_hint(err, "it was left as it is; remove it, or name another file with -o");
    }
    dl_rehearser rehearser = {0};
    dl_rehearsal rehearsal;
    DL_TRY(cli_rehearser(app, &rehearser, err));
    DL_TRY(cli_plan_request(app, relocks ? &earlier : NULL, &rehearser, &lock, &rehearsal, err));
    if (dl_rehearsal_status(&rehearsal, err) != DL_OK) {
        return cli_report_rehearsal(app, &rehearsal, err);
    }
    DL_TRY(dl_write_text(path, dl_lock_text(app->arena, &lock), err));
    dl_lock_to_json(&lock, app->result);
    cli_print_plan(app, &lock);
    if (rehearsal.packages > 0) {
        DL_TRY(cli_report_rehearsal(app, &rehearsal, err));
    }
    size_t changes = relocks ? dl_lock_changes(app->arena, &earlier, &lock).len : 0;
    cli_print(app, "Wrote %s%s. `dlenv bundle --lock FILE -o DIR` makes its bundle.\n", path,
              relocks ? dl_format(app->arena, " (%zu file%s changed)", changes, dl_plural(changes))
                      : "");
    return DL_OK;
}

const cli_command cli_lock_commands[] = {
    {.name = "lock",
     .arguments = "REQUEST...",
     .summary = "Pick the newest stack that runs on the target, and write its lock",
     .details =
         "A request is a recipe, requirements, -r FILE, or a mix. With no --host and no --os, "
         "the target\nis this machine. An existing lock keeps its pins unless --upgrade "
         "frees them.\nWith only --add, --remove or --upgrade, the lock's own request is "
         "repeated.\n\n"
         "  dlenv lock torch2.5-cu124\n"
         "  dlenv lock torch torchvision --host gpu.json\n"
         "  dlenv lock -r requirements.txt --os windows --python 3.11 --gpu \"RTX 4090\"\n"
         "  dlenv lock -r pyproject.toml --extra train --host gpu.json\n"
         "  dlenv lock --add scipy --remove pandas\n"
         "  dlenv lock --upgrade numpy",
     .max_args = CLI_MANY,
     .options = {lock_options, cli_request_options, cli_registry_options, cli_network_options},
     .run = run_lock},
    {0},
};
