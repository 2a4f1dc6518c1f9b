/* `push` and `pull`: stacks to and from a remote. */

#include "commands.h"
#include "dlenv/bundle.h"
#include "dlenv/hub.h"
#include "network.h"
#include "registry.h"

static const cli_option push_options[] = {
    {.name = "name",
     .value = "NAME",
     .help = "Publish it under this name (default: its recipe's, else its file's or folder's)"},
    {.name = "force", .help = "Take the name from another stack that has it"},
    {0},
};

static const cli_option pull_options[] = {
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "Write the lock here (dlenv.lock); from a registry, the bundle's or image's folder"},
    {.name = "arch",
     .value = "x86_64|aarch64",
     .help = "Of a registry's images, take this one (default: this machine's)"},
    {0},
};

static dl_status open_remote(cli *app, const char *where, dl_remote **remote, dl_error *err)
{
    dl_fetch_options options;
    DL_TRY(cli_fetch_options(app, &options, err));
    dl_pool *pool = dl_pool_new(app->arena, &app->context, &options, UINT64_MAX, SIZE_MAX);
    DL_TRY(dl_remote_open(app->arena, pool, where, remote, err));
    dl_json_add_str(app->result, "remote", dl_remote_label(*remote));
    return DL_OK;
}

static bool is_missing_folder(const dl_remote *remote)
{
    const char *label = dl_remote_label(remote);
    return !strstr(label, "://") && !dl_is_dir(label);
}

static dl_status choose_name(cli *app, const char *path, const dl_lock *lock, const char **name,
                             dl_error *err)
{
    const char *given = cli_value(app, "name");
    if (given) {
        return dl_stack_name(app->arena, given, name, err);
    }
    path = dl_path_absolute(app->arena, path);
    const char *stem = dl_path_name(path);
    if (dl_eq(stem, DL_LOCK_FILE)) {
        stem = dl_path_name(dl_path_parent(app->arena, path));
    } else if (dl_ends(stem, ".lock")) {
        stem = dl_strndup(app->arena, stem, strlen(stem) - strlen(".lock"));
    }
    if (dl_stack_name(app->arena, dl_or(lock->recipe, stem), name, err) != DL_OK) {
        return dl_hint(err, "give --name, with letters, digits and `-_.`");
    }
    return DL_OK;
}

static void report(cli *app, const char *verb, const char *name, const dl_move *move)
{
    dl_json_add_str(app->result, "name", name);
    dl_json_add_str(app->result, "lock_sha256", move->digest);
    dl_json_add_str(app->result, "replaced", move->replaced);
    dl_json_add_u64(app->result, "files", move->files);
    dl_json_add_u64(app->result, "bytes", move->bytes);
    dl_json_add_u64(app->result, "present", move->present);
    cli_print(app, "%s %s: %" PRIu64 " %s moved (%s), %" PRIu64 " already there.\n", verb, name,
              move->files, move->files == 1 ? "file" : "files",
              dl_format_size(app->arena, move->bytes), move->present);
}

static dl_status run_push(cli *app, dl_error *err)
{
    if (dl_is_reference(app->args.items[1])) {
        return cli_push_to_registry(app, err);
    }
    dl_arena *arena = app->arena;
    const char *path = app->args.items[0];
    dl_remote *remote = NULL;
    dl_fetcher *fetcher = NULL;
    dl_lock lock;
    dl_push_options options = {.origin = dl_path_absolute(arena, path),
                               .name_was_given = cli_flag(app, "name"),
                               .force = cli_flag(app, "force")};
    dl_move move;
    DL_TRY(dl_lock_read(app->arena, path, &lock, err));
    DL_TRY(choose_name(app, path, &lock, &options.name, err));
    DL_TRY(open_remote(app, app->args.items[1], &remote, err));
    if (is_missing_folder(remote)) {
        dl_warn(&app->context.events,
                "the folder %s is new; if it should exist, check the path, "
                "and that its share is mounted",
                dl_remote_label(remote));
    }
    DL_TRY(cli_fetcher(app, &fetcher, err));
    const char *folder = dl_is_dir(path) ? path : dl_path_parent(arena, path);
    const char *above = dl_path_parent(arena, dl_path_absolute(arena, folder));
    if (dl_eq(dl_path_name(above), DL_BUNDLE_LOCKS)) {
        folder = dl_path_parent(arena, above);
    }
    DL_EACH (artifact, &lock.artifacts) {
        const char *file = dl_path_join(arena, folder, dl_bundle_path(arena, artifact));
        if (dl_is_file(file)) {
            dl_map_put(arena, &options.nearby, artifact->sha256, file);
        }
    }
    if (dl_is_dir(path) && dl_is_dir(dl_path_join(arena, path, DL_BUNDLE_LOCKS))) {
        dl_error_set(err, DL_EUSAGE, "%s has several locks, and a name here stands for one", path);
        return dl_hint(err, "push each of its dlenv.lock files with its own --name; an oci:// "
                            "registry takes the whole bundle");
    }
    if (dl_is_dir(path) && dl_is_dir(dl_path_join(arena, path, DL_BUNDLE_EXTRAS))) {
        dl_warn(&app->context.events, "only the lock's files are pushed, and not those in %s",
                dl_path_join(arena, path, DL_BUNDLE_EXTRAS));
    }
    DL_TRY(dl_push(arena, remote, fetcher, &lock, &options, &move, err));
    report(app, "Pushed", options.name, &move);
    if (move.replaced) {
        cli_print(app, "The name had another lock, which `pull` still knows as %s.\n",
                  move.replaced);
    }
    cli_print(app, "Get it with: dlenv pull %s %s\n", dl_quote_sh(arena, dl_remote_label(remote)),
              options.name);
    return DL_OK;
}

static dl_status list_stacks(cli *app, dl_remote *remote, dl_error *err)
{
    dl_remote_names names;
    cJSON *list = dl_json_add_array(app->result, "names");
    DL_TRY(dl_remote_list(app->arena, remote, &names, err));
    DL_EACH (each, &names) {
        dl_json_add_str(list, NULL, each->name);
        cli_print(app, "%s\n", each->name);
    }
    if (names.len == 0) {
        dl_step(&app->context.events, "%s has no stacks", dl_remote_label(remote));
    }
    return DL_OK;
}

/* Writes the lock. A different lock at `path` is renamed first, since it may be the only copy. */
static dl_status write_lock(cli *app, const char *path, const dl_lock *lock, dl_error *err)
{
    const char *text = dl_lock_text(app->arena, lock);
    dl_lock old;
    if (dl_is_file(path) && (dl_lock_read(app->arena, path, &old, err) != DL_OK ||
                             !dl_eq(dl_lock_text(app->arena, &old), text))) {
        const char *aside = dl_format(app->arena, "%s.old", path);
        for (unsigned number = 2; dl_exists(aside); number++) {
            aside = dl_format(app->arena, "%s.old%u", path, number);
        }
        DL_TRY(dl_rename(path, aside, err));
        dl_step(&app->context.events, "Kept the earlier %s as %s", path, aside);
    }
    return dl_write_text(path, text, err);
}

static dl_status run_pull(cli *app, dl_error *err)
{
    if (dl_is_reference(app->args.items[0])) {
        return cli_pull_from_registry(app, err);
    }
    const char *output = cli_value(app, "output");
    dl_remote *remote = NULL;
    dl_fetcher *fetcher = NULL;
    dl_lock lock;
    dl_move move;
    DL_TRY(open_remote(app, app->args.items[0], &remote, err));
    if (is_missing_folder(remote)) {
        dl_error_set(err, DL_EUSAGE, "there is no folder %s", dl_remote_label(remote));
        return dl_hint(err, "check the path, and that its share is mounted");
    }
    if (app->args.len == 1) {
        return list_stacks(app, remote, err);
    }
    if (!output) {
        output = DL_LOCK_FILE;
    } else if (dl_is_dir(output)) {
        output = dl_path_join(app->arena, output, DL_LOCK_FILE);
    }
    const char *name = dl_lower(app->arena, dl_trim(app->arena, app->args.items[1]));
    bool by_digest = dl_is_sha256(name);
    DL_TRY(by_digest ? DL_OK : dl_stack_name(app->arena, app->args.items[1], &name, err));
    DL_TRY(dl_make_dirs(dl_path_parent(app->arena, output), err));
    DL_TRY(cli_fetcher(app, &fetcher, err));
    DL_TRY(dl_pull(app->arena, remote, fetcher, name, &lock, &move, err));
    DL_TRY(write_lock(app, output, &lock, err));
    DL_TRY(dl_fetch_keep(dl_fetcher_store(fetcher), &lock, output, err));
    dl_hub_note_lock(dl_fetcher_store(fetcher), &lock);
    report(app, "Pulled", name, &move);
    dl_json_add_str(app->result, "lock", dl_path_absolute(app->arena, output));
    cli_print(app, "Next: dlenv bundle --lock %s -o %s\n", dl_quote_sh(app->arena, output),
              by_digest ? "stack" : name);
    return DL_OK;
}

const cli_command cli_push_commands[] = {
    {.name = "push",
     .arguments = "LOCK|DIR REMOTE",
     .summary = "Publish a stack to a folder, a dlenv server, an S3 bucket or a registry",
     .details = "Only the files that the remote lacks are sent. A bucket is reached through "
                "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL. A "
                "registry takes a bundle or an image, with the login of Docker's config.json.\n\n"
                "  dlenv push dlenv.lock /mnt/lab/dlenv --name vision\n"
                "  dlenv push stack http://cache:8080 --token cache:8080=TOKEN\n"
                "  dlenv push stack s3://lab/dlenv\n"
                "  dlenv push image oci://harbor.lab/ml/vision:1",
     .min_args = 2,
     .max_args = 2,
     .options = {push_options, cli_registry_options, cli_network_options},
     .run = run_push},
    {.name = "pull",
     .arguments = "REMOTE [NAME|DIGEST]",
     .summary = "Get a published lock and its files; without a name, list the names",
     .details = "A lock that has lost its name is still known by its SHA-256.\n\n"
                "  dlenv pull http://cache:8080 vision\n"
                "  dlenv bundle --lock dlenv.lock -o vision\n"
                "  dlenv pull oci://docker.io/ubuntu:24.04 -o base",
     .min_args = 1,
     .max_args = 2,
     .options = {pull_options, cli_registry_options, cli_network_options},
     .run = run_pull},
    {0},
};
