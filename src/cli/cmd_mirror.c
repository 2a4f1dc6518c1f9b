/* The `mirror` commands that show and change settings. */
#include "cmd_mirror.h"
#include "commands.h"

#define MOST_CONNECTIONS 64

dl_status cli_mirror_sources(cli *app, dl_mirrors *mirrors, dl_strs *names, dl_error *err)
{
    *names = app->args.len > 0 ? (dl_strs){0} : dl_mirrors_names(mirrors);
    DL_EACH (text, &app->args) {
        const char *name = NULL;
        DL_TRY(dl_source_name(app->arena, *text, &name, err));
        dl_strs_add(app->arena, names, name);
    }
    return DL_OK;
}

void cli_score_to_json(const dl_mirror_score *score, cJSON *entry)
{
    dl_json_add_bool(entry, "reachable", score->reachable);
    dl_json_add_bool(entry, "ranges", score->ranges);
    dl_json_add_u64(entry, "latency_ms", score->latency_ms);
    dl_json_add_u64(entry, "bytes_per_second", score->bytes_per_second);
}

static dl_status open_mirrors(cli *app, const char *choice, dl_mirrors **mirrors, dl_error *err)
{
    dl_mirror_options options = {choice, cli_values(app, "source")};
    return dl_mirrors_open(app->arena, &app->context, &options, mirrors, err);
}

static const char *notes_on(dl_arena *arena, const dl_mirror *mirror)
{
    dl_strs notes = {0};
    const dl_mirror_score *score = &mirror->score;
    if (mirror->publisher) {
        DL_PUSH(arena, &notes, "publisher");
    }
    if (mirror->files_only) {
        DL_PUSH(arena, &notes, "for files only");
    }
    if (mirror->connections) {
        DL_PUSH(arena, &notes, dl_format(arena, "%u at a time", mirror->connections));
    }
    if (score->tested && !score->reachable) {
        DL_PUSH(arena, &notes, "failed its last test");
    } else if (score->bytes_per_second) {
        DL_PUSH(arena, &notes,
                dl_format(arena, "%s/s", dl_format_size(arena, score->bytes_per_second)));
    }
    return dl_join(arena, &notes, ", ");
}

static void show_source(cli *app, const dl_source *source, cli_table *table, cJSON *list)
{
    cJSON *entry = dl_json_add_object(list, NULL);
    dl_json_add_str(entry, "name", source->name);
    dl_json_add_str(entry, "about", source->about);
    cJSON *mirrors = dl_json_add_array(entry, "mirrors");
    DL_EACH (each, &source->mirrors) {
        const dl_mirror *mirror = *each;
        cJSON *item = dl_json_add_object(mirrors, NULL);
        dl_json_add_str(item, "url", mirror->url.text);
        dl_json_add_str(item, "from", mirror->from);
        dl_json_add_bool(item, "publisher", mirror->publisher);
        if (mirror->files_only) {
            dl_json_add_bool(item, "files_only", true);
        }
        if (mirror->connections) {
            dl_json_add_u64(item, "connections", mirror->connections);
        }
        if (mirror->score.tested) {
            cli_score_to_json(&mirror->score, dl_json_add_object(item, "test"));
        }
        CLI_ROW(table, source->name, mirror->url.text, mirror->from, notes_on(app->arena, mirror));
    }
}

static dl_status run_list(cli *app, dl_error *err)
{
    dl_mirrors *mirrors = NULL;
    dl_strs names = {0};
    cli_table table = {.arena = app->arena};
    DL_TRY(open_mirrors(app, cli_value(app, "mirror"), &mirrors, err));
    DL_TRY(cli_mirror_sources(app, mirrors, &names, err));
    dl_strs profiles = dl_mirrors_profiles(mirrors);
    dl_json_add_str(app->result, "mirror", dl_mirrors_choice(mirrors));
    dl_json_add_strs(app->result, "profiles", &profiles);
    cJSON *list = dl_json_add_array(app->result, "sources");
    CLI_ROW(&table, "SOURCE", "MIRROR", "FROM", "NOTES");
    DL_EACH (name, &names) {
        const dl_source *source = NULL;
        DL_TRY(dl_mirrors_source(mirrors, *name, &source, err));
        show_source(app, source, &table, list);
    }
    cli_print(app, "Using %s (profiles: %s)\n\n", dl_mirrors_choice(mirrors),
              dl_join(app->arena, &profiles, ", "));
    cli_table_print(app, &table);
    return DL_OK;
}

static dl_status refuse_credentials(const char *text, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs urls = dl_fields(scratch, text, ",");
    DL_EACH (each, &urls) {
        dl_url url;
        if (dl_url_parse(scratch, NULL, *each, &url) && url.user) {
            dl_error_set(err, DL_EUSAGE, "dlenv saves no credentials, and the URL of %s has some",
                         url.text);
            return dl_hint(err, "leave them out, and put them in netrc or DLENV_TOKEN");
        }
    }
    return DL_OK;
}

static dl_status run_use(cli *app, dl_error *err)
{
    dl_mirrors *mirrors = NULL;
    DL_TRY(refuse_credentials(app->args.items[0], err));
    DL_TRY(open_mirrors(app, app->args.items[0], &mirrors, err));
    dl_json_add_str(app->result, "mirror", dl_mirrors_choice(mirrors));
    DL_TRY(cli_config_set(app, "mirror", dl_json_get(app->result, "mirror"), err));
    cli_print(app, "Using %s from now on.\n", dl_mirrors_choice(mirrors));
    if (dl_getenv(app->arena, "DLENV_MIRROR")) {
        dl_warn(&app->context.events, "DLENV_MIRROR is set, and outranks this");
    }
    return DL_OK;
}

/* Copies config.json's "sources" into `copy`, leaving out the mirror `url` of source `name`, or all
 * its mirrors if `url` is NULL. Returns the list of that source's remaining mirrors. */
static cJSON *copy_sources(cli *app, const char *name, const char *url, cJSON *copy,
                           size_t *left_out)
{
    cJSON *own = dl_json_add_array(copy, name);
    const cJSON *list = NULL;
    cJSON_ArrayForEach (list, dl_json_get(app->context.config, "sources")) {
        if (!dl_eq_nocase(list->string, name)) {
            dl_json_add_copy(copy, list->string, list);
            continue;
        }
        bool several = cJSON_IsArray(list);
        for (const cJSON *entry = several ? list->child : list; entry;
             entry = several ? entry->next : NULL) {
            const char *text =
                cJSON_IsString(entry) ? entry->valuestring : dl_json_str(entry, "url");
            dl_error ignored;
            dl_url saved;
            if (!url || (text && dl_mirror_base(app->arena, text, &saved, &ignored) == DL_OK &&
                         dl_eq(saved.text, url))) {
                ++*left_out;
            } else {
                dl_json_add_copy(own, NULL, entry);
            }
        }
    }
    return own;
}

static dl_status read_mirror(cli *app, const char **name, dl_url *url, dl_error *err)
{
    DL_TRY(cli_config_hold(app, err));
    const cJSON *sources = dl_json_get(app->context.config, "sources");
    if (sources && !cJSON_IsObject(sources)) {
        dl_error_set(err, DL_EUSAGE, "\"sources\" in %s/config.json is not an object",
                     app->context.home);
        return dl_hint(err, "correct that file");
    }
    DL_TRY(dl_source_name(app->arena, app->args.items[0], name, err));
    dl_json_add_str(app->result, "source", *name);
    if (app->args.len > 1) {
        DL_TRY(dl_mirror_base(app->arena, app->args.items[1], url, err));
        dl_json_add_str(app->result, "url", url->text);
    }
    return DL_OK;
}

static const cli_option add_options[] = {
    {.name = "connections", .value = "N", .help = "Open at most this many connections to its host"},
    {0},
};

/* Tells the user if the mirror just added will not be used yet. */
static void warn_if_idle(cli *app, const char *source)
{
    dl_mirrors *mirrors = NULL;
    dl_error broken; /* ignored: `mirror add` may be repairing broken settings */
    if (open_mirrors(app, cli_value(app, "mirror"), &mirrors, &broken) != DL_OK) {
        return;
    }
    dl_strs names = dl_mirrors_names(mirrors);
    if (!dl_strs_has(&names, source)) {
        dl_step(&app->context.events,
                "`%s` is a new source, beside %s; a request uses it with --extra-index-url %s",
                source, dl_join(app->arena, &names, ", "), source);
    }
    if (dl_mirrors_blobs(mirrors)->mirrors.len > 0) {
        dl_warn(
            &app->context.events,
            "it stays unused while everything comes from %s; `dlenv mirror use` chooses a profile",
            dl_mirrors_choice(mirrors));
    }
}

static dl_status run_add(cli *app, dl_error *err)
{
    const char *name = NULL;
    dl_url url = {0};
    uint64_t connections = 0;
    size_t replaced = 0;
    DL_TRY(cli_number(app, "connections", 1, MOST_CONNECTIONS, &connections, err));
    DL_TRY(read_mirror(app, &name, &url, err));
    DL_TRY(refuse_credentials(app->args.items[1], err));
    warn_if_idle(app, name);
    cJSON *sources = dl_json_new(app->arena);
    cJSON *entry = dl_json_add_object(copy_sources(app, name, url.text, sources, &replaced), NULL);
    dl_json_add_str(entry, "url", url.text);
    if (connections) {
        dl_json_add_u64(entry, "connections", connections);
    }
    DL_TRY(cli_config_set(app, "sources", sources, err));
    cli_print(app, "%s %s as a mirror of %s.\n", replaced ? "Updated" : "Added", url.text, name);
    return DL_OK;
}

static dl_status run_remove(cli *app, dl_error *err)
{
    const char *name = NULL;
    dl_url url = {0};
    size_t removed = 0;
    DL_TRY(read_mirror(app, &name, &url, err));
    cJSON *sources = dl_json_new(app->arena);
    if (!copy_sources(app, name, url.text, sources, &removed)->child) {
        cJSON_DeleteItemFromObjectCaseSensitive(sources, name);
    }
    if (removed == 0) {
        dl_error_set(err, DL_EUSAGE, "you have added no mirror%s%s to %s", url.text ? " " : "",
                     dl_or(url.text, ""), name);
        return dl_hint(err, "`dlenv mirror list` shows yours as from `config`; to do without the "
                            "built-in ones, use --source");
    }
    DL_TRY(cli_config_set(app, "sources", sources->child ? sources : NULL, err));
    dl_json_add_u64(app->result, "removed", removed);
    cli_print(app, "Removed %zu mirror%s of %s.\n", removed, dl_plural(removed), name);
    return DL_OK;
}

static dl_status run_config(cli *app, dl_error *err)
{
    dl_mirrors *mirrors = NULL;
    const char *text = NULL;
    DL_TRY(open_mirrors(app, cli_value(app, "mirror"), &mirrors, err));
    DL_TRY(dl_mirrors_tool_config(app->arena, mirrors, app->args.items[0], &text, err));
    dl_json_add_str(app->result, "text", text);
    cli_print_raw(app, text);
    return DL_OK;
}

const cli_command cli_mirror_commands[] = {
    {.name = "mirror list",
     .arguments = "[SOURCE...]",
     .summary = "Show each source's mirrors, in the order that they are tried",
     .max_args = CLI_MANY,
     .run = run_list},
    {.name = "mirror test",
     .arguments = "[SOURCE...]",
     .summary = "Measure each mirror's reach, latency, Range support and speed",
     .details = "Reads up to 4 MiB from each. For a week, later downloads start with the mirrors "
                "that did best. Exits 4 if a source, or a file of the lock, has no mirror left.\n",
     .max_args = CLI_MANY,
     .options = {cli_mirror_test_options, cli_network_options},
     .run = cli_mirror_test},
    {.name = "mirror use",
     .arguments = "NAME|URL",
     .summary = "Choose the profile, or the dlenv server, for later commands",
     .details = "  dlenv mirror use tsinghua\n",
     .min_args = 1,
     .max_args = 1,
     .run = run_use},
    {.name = "mirror add",
     .arguments = "SOURCE URL",
     .summary = "Add a mirror before a source's built-in ones, or make a source of your own",
     .details = "  dlenv mirror add pypi https://nexus.example.com/repository/pypi/simple\n",
     .min_args = 2,
     .max_args = 2,
     .options = {add_options},
     .run = run_add},
    {.name = "mirror remove",
     .arguments = "SOURCE [URL]",
     .summary = "Remove a mirror that you added, or all of a source's",
     .min_args = 1,
     .max_args = 2,
     .run = run_remove},
    {.name = "mirror config",
     .arguments = "pip|uv|conda",
     .summary = "Print the settings that point another tool at the same mirrors",
     .min_args = 1,
     .max_args = 1,
     .run = run_config},
    {0},
};
