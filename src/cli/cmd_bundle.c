/* `bundle`: from a request to the offline folder. */
#include "commands.h"
#include "dlenv/bundle/fleet.h"
#include "dlenv/bundle/write.h"
#include "fleet.h"
#include "network.h"
#include "registry.h"
#include "rehearsal.h"
#include "request.h"
#include "review.h"

static const cli_option bundle_options[] = {
    {.name = "output", .letter = 'o', .value = "DIR", .help = "The folder to write"},
    {.name = "lock",
     .value = "FILE",
     .repeats = true,
     .help = "Bundle this lock, instead of planning a request"},
    {.name = "since",
     .value = "FILE",
     .help = "Leave out the files of this earlier lock, which the target has"},
    {.name = "include",
     .value = "PATH",
     .repeats = true,
     .help = "Also carry this file or folder, in Extras/"},
    {.name = "link", .help = "Save disk by hard links to the store, which share later changes too"},
    {.name = "copy", .help = "Clone or copy each file, which is the default"},
    {0},
};

typedef struct {
    cli *app;
    dl_bundle_options options;
    dl_store *store;
    dl_rehearser rehearser;
    uint64_t fetched;
    const dl_lock *earlier; /* the lock whose pinned versions are kept, or NULL */
    dl_lock shown;          /* the plan that was printed last */
    bool has_shown;
    bool is_fleet;
    bool holds_folder;
} bundling;

/* Prints the plan before the first download, and again if the rehearsal changes the files. */
static dl_status show_plan(bundling *self, const dl_lock *lock, dl_error *err)
{
    cli *app = self->app;
    DL_TRY(cli_refuse_dropped(app, self->options.since, lock, err));
    if (!self->has_shown || dl_lock_changes(app->arena, &self->shown, lock).len > 0) {
        cli_print(app, "%s", self->has_shown ? "\n" : "");
        cli_print_plan(app, lock);
    }
    self->shown = *lock;
    self->has_shown = true;
    return DL_OK;
}

static dl_status check_room(bundling *self, const dl_draft *draft, const dl_artifacts *wanted,
                            dl_error *err)
{
    dl_fetcher *fetcher = NULL;
    uint64_t *sizes = DL_ARRAY(self->app->arena, uint64_t, wanted->len);
    DL_TRY(cli_fetcher(self->app, &fetcher, err));
    DL_TRY(dl_fetch_sizes(fetcher, wanted, sizes, err));
    return dl_draft_check_room(draft, sizes, err);
}

static dl_status fill_store(bundling *self, const dl_artifacts *wanted, dl_error *err)
{
    dl_fetcher *fetcher = NULL;
    dl_fetch_totals totals = {0};
    DL_TRY(cli_fetcher(self->app, &fetcher, err));
    DL_TRY(dl_fetch_artifacts(fetcher, wanted, &totals, err));
    self->fetched += totals.files;
    return DL_OK;
}

/* Locks the output folder from the first download to the end of the command, so that another run
 * cannot take it between the rehearsal and the writing. */
static dl_status hold_folder(bundling *self, dl_error *err)
{
    if (!self->holds_folder) {
        DL_TRY(dl_bundle_hold(self->app->arena, &self->app->context, self->options.dir, err));
        self->holds_folder = true;
    }
    return DL_OK;
}

/* Downloads the lock's files that the folder lacks, and inspects each wheel as it arrives. */
static dl_status read_packages(void *user, const dl_lock *lock, dl_error *err)
{
    DL_SCRATCH(scratch);
    bundling *self = user;
    dl_inspector *inspector = self->rehearser.inspector;
    dl_bundle_options options = self->options;
    options.lock = lock;
    options.is_trial = true;
    options.force |= self->is_fleet; /* a single lock of a fleet would seem to replace the rest */
    dl_draft *draft = NULL;
    dl_artifacts wanted;
    DL_TRY(cli_refuse_dropped(self->app, self->earlier, lock, err));
    DL_TRY(show_plan(self, lock, err));
    DL_TRY(hold_folder(self, err));
    DL_TRY(
        dl_draft_open(scratch, &self->app->context, self->store, &options, &draft, &wanted, err));
    DL_TRY(check_room(self, draft, &wanted, err));
    DL_TRY(dl_inspector_start(inspector, lock, &wanted, options.dir, err));
    if (fill_store(self, &wanted, err) != DL_OK) {
        dl_inspector_abandon(inspector);
        return dl_failure(err->status);
    }
    return dl_inspector_finish(inspector, err);
}

static dl_status read_lock(bundling *self, const char *path, dl_lock *lock, dl_rehearsal *rehearsal,
                           dl_error *err)
{
    cli *app = self->app;
    if (cli_has_request(app)) {
        dl_error_set(err, DL_EUSAGE, "--lock cannot be combined with a request: the lock is final");
        return dl_hint(err, "leave one of them out");
    }
    DL_TRY(dl_lock_read(app->arena, path, lock, err));
    DL_TRY(cli_rehearser(app, &self->rehearser, err));
    DL_TRY(dl_rehearse(app->arena, &self->rehearser, lock, &lock->target, rehearsal, err));
    dl_rehearsal_force(app->arena, rehearsal, lock, self->options.force);
    return DL_OK;
}

static dl_status obtain_lock(bundling *self, dl_lock *lock, dl_rehearsal *rehearsal, dl_error *err)
{
    cli *app = self->app;
    if (cli_flag(app, "lock")) {
        return read_lock(self, cli_value(app, "lock"), lock, rehearsal, err);
    }
    /* A rerun keeps the folder's versions, and an update those of the lock before it. */
    dl_lock *in_folder = DL_NEW(app->arena, dl_lock);
    dl_error none;
    const char *dir = self->options.dir;
    bool is_rerun = dl_is_dir(dir) && dl_lock_read(app->arena, dir, in_folder, &none) == DL_OK;
    self->earlier = is_rerun ? in_folder : self->options.since;
    DL_TRY(cli_rehearser(app, &self->rehearser, err));
    return cli_plan_request(app, self->earlier, &self->rehearser, lock, rehearsal, err);
}

static dl_status read_fleet(bundling *self, cli_fleet *fleet, dl_error *err)
{
    cli *app = self->app;
    dl_strs paths = cli_values(app, "lock");
    *fleet = (cli_fleet){0};
    DL_EACH (path, &paths) {
        dl_lock lock;
        dl_rehearsal rehearsal;
        DL_TRY(read_lock(self, *path, &lock, &rehearsal, err));
        DL_TRY(dl_rehearsal_status(&rehearsal, err));
        DL_PUSH(app->arena, &fleet->locks, lock);
        DL_PUSH(app->arena, &fleet->rehearsals, rehearsal);
    }
    return DL_OK;
}

static dl_status plan_fleet(bundling *self, cli_fleet *fleet, dl_error *err)
{
    dl_arena *arena = self->app->arena;
    dl_locks earlier = {0};
    dl_lock lock;
    dl_error none;
    while (dl_lock_read(
               arena,
               dl_path_join(arena, self->options.dir, dl_bundle_lock_path(arena, earlier.len)),
               &lock, &none) == DL_OK) {
        DL_PUSH(arena, &earlier, lock);
    }
    if (earlier.len == 0 && self->options.since) {
        DL_PUSH(arena, &earlier, *self->options.since);
    }
    DL_TRY(cli_rehearser(self->app, &self->rehearser, err));
    return cli_plan_fleet(self->app, &earlier, &self->rehearser, fleet, err);
}

/* Plans or reads the locks of several machines, and shows them. */
static dl_status obtain_fleet(bundling *self, dl_lock *first, dl_bundle_options *options,
                              dl_error *err)
{
    cli *app = self->app;
    cli_fleet fleet;
    if (cli_flag(app, "lock")) {
        DL_TRY(read_fleet(self, &fleet, err));
    } else {
        DL_TRY(plan_fleet(self, &fleet, err));
    }
    if (fleet.locks.len > 1 && options->since) {
        dl_error_set(err, DL_EUSAGE, "an update has one lock, and these machines need %zu",
                     fleet.locks.len);
        return dl_hint(err, "make an update for each group of machines, or leave --since out");
    }
    dl_strs names = {0};
    dl_buf verdicts = {.arena = app->arena};
    for (size_t i = 0; i < fleet.locks.len; i++) {
        const dl_rehearsal *rehearsal = &fleet.rehearsals.items[i];
        const char *verdict =
            cli_rehearsal_file(app->arena, rehearsal, &fleet.locks.items[i].target);
        DL_PUSH(app->arena, &names, dl_bundle_lock_path(app->arena, i));
        if (i == 0) {
            *first = fleet.locks.items[i];
        }
        if (verdict) {
            dl_buf_printf(&verdicts, "%s: %s", names.items[i], verdict);
        }
    }
    cli_print(app, "%s", dl_replace(app->arena, dl_buf_str(&verdicts), "\r", ""));
    if (fleet.machines.len > 0) {
        cli_report_fleet(app, &fleet, &names);
    }
    dl_json_add_strs(app->result, "locks", &names);
    options->fleet = fleet.locks;
    options->rehearsal = verdicts.len > 0 ? verdicts.data : NULL;
    return DL_OK;
}

/* Records the lock as kept in the store. Failure, as in a read-only home, is not an error. */
static void keep_files(bundling *self, const dl_lock *lock, size_t index)
{
    dl_arena *arena = self->app->arena;
    const char *path = dl_path_join(arena, self->options.dir, dl_bundle_lock_path(arena, index));
    dl_error err;
    if (dl_fetch_keep(self->store, lock, path, &err) != DL_OK) {
        dl_detail(&self->app->context.events, "%s", err.message);
    }
}

static void report_bundle(cli *app, const char *dir, const dl_lock *lock,
                          const dl_bundle_report *report)
{
    dl_json_add_str(app->result, "bundle", dl_path_absolute(app->arena, dir));
    dl_json_add_u64(app->result, "files", report->files);
    dl_json_add_u64(app->result, "bytes", report->bytes);
    dl_json_add_u64(app->result, "written", report->written);
    dl_json_add_u64(app->result, "removed", report->removed);
    dl_json_add_u64(app->result, "omitted", report->omitted);
    dl_lock_to_json(lock, dl_json_add_object(app->result, "lock"));

    cli_print(app, "%s %s: %" PRIu64 " files, %s\n", dir,
              report->written + report->removed > 0 ? "is ready" : "was up to date", report->files,
              dl_format_size(app->arena, report->bytes));
    const char *install = "sh install.sh";
    if (lock->target.os == DL_WINDOWS) {
        install = "install.bat";
    }
    if (report->omitted > 0) {
        cli_print(app, "It is an update, and leaves out %" PRIu64 " file%s that the target has.\n",
                  report->omitted, dl_plural(report->omitted));
        install = "dlenv install . --prefix OLD_PREFIX";
    }
    cli_print(app, "Check your copy with `dlenv verify DIR`. On the target, run `%s` in it.\n",
              install);
}

static dl_status run_bundle(cli *app, dl_error *err)
{
    dl_lock lock, since;
    dl_bundle_options options = {.lock = &lock,
                                 .includes = cli_values(app, "include"),
                                 .link = cli_flag(app, "link"),
                                 .force = cli_flag(app, "force")};
    if (options.link && cli_flag(app, "copy")) {
        dl_error_set(err, DL_EUSAGE, "--link cannot be combined with --copy");
        return dl_hint(err, "leave one of them out");
    }
    DL_TRY(cli_require(app, "output", &options.dir, err));
    if (cli_flag(app, "since")) {
        DL_TRY(dl_lock_read(app->arena, cli_value(app, "since"), &since, err));
        options.since = &since;
        if (dl_path_is_inside(cli_value(app, "since"), options.dir)) {
            dl_error_set(err, DL_EUSAGE,
                         "an update in %s would replace the bundle that it builds on", options.dir);
            return dl_hint(err, "name another folder with -o");
        }
    }
    bundling self = {.app = app, .options = options};
    self.rehearser = (dl_rehearser){.read_packages = read_packages, .user = &self};
    dl_rehearsal rehearsal;
    DL_TRY(cli_store(app, &self.store, err));
    self.is_fleet = cli_is_fleet(app) || cli_values(app, "lock").len > 1;
    if (self.is_fleet) {
        DL_TRY(obtain_fleet(&self, &lock, &options, err));
    } else {
        DL_TRY(obtain_lock(&self, &lock, &rehearsal, err));
        DL_TRY(show_plan(&self, &lock, err));
        DL_TRY(cli_report_rehearsal(app, &rehearsal, err));
        options.rehearsal = cli_rehearsal_file(app->arena, &rehearsal, &lock.target);
    }

    dl_store *store = self.store;
    dl_draft *draft = NULL;
    dl_artifacts wanted;
    dl_bundle_report report;
    DL_TRY(hold_folder(&self, err));
    DL_TRY(dl_draft_open(app->arena, &app->context, store, &options, &draft, &wanted, err));
    DL_TRY(check_room(&self, draft, &wanted, err));
    DL_TRY(fill_store(&self, &wanted, err));
    dl_json_add_u64(app->result, "fetched", self.fetched);
    DL_TRY(dl_draft_finish(draft, &report, err));
    dl_hub_note_lock(store, &lock);
    keep_files(&self, &lock, 0);
    for (size_t i = 1; i < options.fleet.len; i++) {
        keep_files(&self, &options.fleet.items[i], i);
    }
    report_bundle(app, options.dir, &lock, &report);
    return DL_OK;
}

const cli_command cli_bundle_commands[] = {
    {.name = "bundle",
     .arguments = "(REQUEST... | --lock FILE) -o DIR",
     .summary = "Plan, download, rehearse and write the offline folder",
     .details =
         "A REQUEST is a recipe's name, requirements, -r FILE, or a mix. Running the command "
         "again\nkeeps the folder's versions, and does only what is missing. Replacing another "
         "stack's\nbundle takes --force.\n\n"
         "  dlenv bundle torch2.5-cu124 --os linux -o stack\n"
         "  dlenv bundle torch torchvision --host gpu.json -o stack\n"
         "  dlenv bundle --lock new.lock --since stack/dlenv.lock -o update",
     .max_args = CLI_MANY,
     .options = {bundle_options, cli_request_options, cli_registry_options, cli_network_options},
     .run = run_bundle},
    {0},
};
