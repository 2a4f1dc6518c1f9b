/* `list`, `search` and `show`: reading the catalog. */
#include "catalog_views.h"

#include "commands.h"
#include "review.h"

static const cli_option show_options[] = {
    {.name = "lock", .value = "FILE", .help = "Show the plan that this lock or bundle holds"},
    {0},
};

typedef struct {
    dl_catalog *catalog;
    dl_catalog_file_list files;
} contents;

static dl_status read_contents(cli *app, contents *all, dl_error *err)
{
    DL_TRY(cli_catalog(app, &all->catalog, err));
    return dl_catalog_files_like(app->arena, all->catalog, &(dl_catalog_file){0}, &all->files, err);
}

static dl_status run_list(cli *app, dl_error *err)
{
    dl_arena *arena = app->arena;
    const char *topic = app->args.len ? dl_lower(arena, app->args.items[0]) : "recipes";
    contents all;
    DL_TRY(read_contents(app, &all, err));
    cli_view view;
    if (dl_eq(topic, "recipes")) {
        view = cli_view_recipes(arena, all.catalog);
    } else if (dl_eq(topic, "cuda")) {
        view = cli_view_cuda(arena, all.catalog, &all.files);
    } else if (dl_eq(topic, "cudnn")) {
        view = cli_view_cudnn(arena, all.catalog, &all.files);
    } else if (dl_eq(topic, "python")) {
        view = cli_view_pythons(arena, &all.files);
    } else if (dl_eq(topic, "gpus")) {
        view = cli_view_gpus(arena, all.catalog);
    } else {
        view = cli_view_builds(arena, all.catalog, topic);
    }
    if (view.rows.len == 0) {
        dl_strs topics = DL_STRS(arena, "recipes", "cuda", "cudnn", "python", "gpus");
        DL_EACH (build, &all.catalog->builds) {
            dl_strs_add(arena, &topics, build->project);
        }
        dl_error_set(err, DL_EUSAGE, "the catalog has no list \"%s\"", topic);
        return dl_hint(err, "the lists are %s", dl_join(arena, &topics, ", "));
    }
    view.name = topic;
    cli_view_show(app, &view);
    return DL_OK;
}

/* Whether a cell contains `word`. A digest matches only a prefix of 8 or more characters, since a
 * short hex word occurs in most digests. */
static bool has_word(dl_arena *arena, const dl_strs *row, const char *word)
{
    DL_EACH (cell, row) {
        bool is_digest =
            *cell && strlen(*cell) >= 32 && strspn(*cell, "0123456789abcdef") == strlen(*cell);
        if (*cell && (is_digest ? strlen(word) >= 8 && dl_starts(*cell, word)
                                : strstr(dl_lower(arena, *cell), word) != NULL)) {
            return true;
        }
    }
    return false;
}

static dl_status run_search(cli *app, dl_error *err)
{
    dl_arena *arena = app->arena;
    const char *text = dl_join(arena, &app->args, " ");
    dl_strs words = dl_fields(arena, dl_lower(arena, text), " \t");
    contents all;
    DL_TRY(read_contents(app, &all, err));
    cli_view views[] = {cli_view_recipes(arena, all.catalog), cli_view_gpus(arena, all.catalog),
                        cli_view_builds(arena, all.catalog, NULL),
                        cli_view_files(arena, &all.files)};
    const char *capability = dl_catalog_capability(all.catalog, text);
    size_t found = 0;
    for (size_t i = 0; i < DL_COUNT(views); i++) {
        size_t kept = 0;
        DL_EACH (row, &views[i].rows) {
            DL_SCRATCH(scratch);
            bool matches = true;
            DL_EACH (word, &words) {
                matches = matches && has_word(scratch, row, *word);
            }
            if (matches || (capability && dl_eq(row->items[0], capability))) {
                views[i].rows.items[kept++] = *row;
            }
        }
        views[i].rows.len = kept;
        found += cli_view_show(app, &views[i]);
    }
    if (found == 0) {
        cli_print(app, "Nothing in the catalog matches \"%s\".\n", text);
    }
    return DL_OK;
}

/* Whether a recipe pins this file. */
static bool is_in_recipe(dl_arena *arena, const dl_recipe *recipe, const dl_catalog_file *file)
{
    const char *pin = dl_format(arena, "%s==%s", file->name, file->version);
    if (dl_eq(file->kind, "wheel")) {
        dl_strs pins = dl_fields(arena, dl_or(recipe->requirements, ""), "\n");
        const char *python = dl_replace(arena, dl_or(recipe->python, "3"), ".", "");
        return dl_strs_has(&pins, pin) && strstr(file->path, dl_format(arena, "-cp%s-", python));
    }
    if (dl_eq(file->kind, "cudnn")) {
        return dl_eq(file->version, recipe->cudnn) && recipe->cuda &&
               dl_major(file->with) == dl_major(recipe->cuda);
    }
    bool installer = dl_eq(recipe->toolkit, "installer");
    if (dl_eq(file->kind, "python")) {
        return dl_eq(pin, recipe->conda) || dl_eq(pin, recipe->carry);
    }
    if (dl_eq(file->kind, "installer")) {
        return installer && dl_eq(file->version, recipe->cuda);
    }
    return !installer && recipe->cuda && dl_eq(file->with, recipe->cuda);
}

static void show_recipe(cli *app, const contents *all, const dl_recipe *recipe)
{
    cli_view recipes = cli_view_recipes(app->arena, all->catalog);
    const dl_strs *row = &recipes.rows.items[recipe - all->catalog->recipes.items];
    cJSON *object = dl_json_add_object(app->result, "recipe");
    cli_table table = {.arena = app->arena};
    for (size_t i = 0; i < row->len; i++) {
        dl_json_add_str(object, recipes.columns.items[i], row->items[i]);
        if (row->items[i]) {
            CLI_ROW(&table, recipes.columns.items[i], row->items[i]);
        }
    }
    cli_table_print(app, &table);
    dl_catalog_file_list files = {0};
    const dl_catalog_file *conda = NULL;
    const char *platform = "linux-x86_64";
    if (dl_eq(recipe->os, "windows")) {
        platform = "windows-x86_64";
    }
    DL_EACH (file, &all->files) {
        if (!dl_eq(file->platform, platform)) {
            continue;
        }
        if (is_in_recipe(app->arena, recipe, file)) {
            DL_PUSH(app->arena, &files, *file);
        } else if (dl_eq(file->name, recipe->conda) && dl_eq(file->with, recipe->python)) {
            conda = file; /* no version is pinned, so the last (newest) match wins */
        }
    }
    if (conda) {
        DL_PUSH(app->arena, &files, *conda);
    }
    cli_view view = cli_view_files(app->arena, &files);
    cli_view_show(app, &view);
    cli_print(app, "\n`dlenv lock %s` adds the rest, from the indexes.\n", recipe->name);
}

/* Splits "torch==2.5.1", "cuda-12.4", "cuda12.4" or "cuda 12.4" into one of `names` and a version.
 * Returns the name, or NULL. */
static const char *split_version(dl_arena *arena, const char *text, const dl_strs *names,
                                 const char **version)
{
    const char *longest = NULL;
    DL_EACH (name, names) {
        const char *rest = dl_starts(text, *name) ? text + strlen(*name) : "?";
        rest += strspn(rest, " =-");
        if ((!*rest || strchr("0123456789", *rest)) &&
            (!longest || strlen(*name) > strlen(longest))) {
            longest = *name;
            *version = *rest ? dl_strdup(arena, rest) : NULL;
        }
    }
    return longest;
}

static size_t show_matching(cli *app, cli_view view, size_t column, const char *version)
{
    size_t kept = 0;
    DL_EACH (row, &view.rows) {
        if (!version || dl_dotted_starts(row->items[column], version)) {
            view.rows.items[kept++] = *row;
        }
    }
    view.rows.len = kept;
    return cli_view_show(app, &view);
}

static size_t show_product(cli *app, const contents *all, const char *name, const char *version)
{
    dl_arena *arena = app->arena;
    bool toolkit = dl_eq(name, "cuda");
    size_t shown = 0;
    if (toolkit) {
        shown = show_matching(app, cli_view_cuda(arena, all->catalog, &all->files), 0, version);
    } else if (dl_eq(name, "cudnn")) {
        shown = show_matching(app, cli_view_cudnn(arena, all->catalog, &all->files), 0, version);
    } else {
        shown = show_matching(app, cli_view_builds(arena, all->catalog, name), 1, version);
    }
    dl_catalog_file_list files = {0};
    DL_EACH (file, &all->files) {
        bool part = toolkit && dl_eq(file->kind, "component");
        const char *own = part ? file->with : file->version;
        bool is_wanted = version ? dl_dotted_starts(own, version) : !shown;
        if ((part || dl_eq(file->name, name)) && is_wanted) {
            DL_PUSH(arena, &files, *file);
        }
    }
    cli_view view = cli_view_files(arena, &files);
    return shown + cli_view_show(app, &view);
}

static size_t show_files_named(cli *app, const contents *all, const char *name)
{
    dl_catalog_file_list files = {0};
    DL_EACH (file, &all->files) {
        if (dl_eq_nocase(dl_path_name(file->path), name) || dl_eq(file->sha256, name)) {
            DL_PUSH(app->arena, &files, *file);
        }
    }
    cli_view view = cli_view_files(app->arena, &files);
    if (!files.len) {
        return 0;
    }
    return cli_view_show(app, &view);
}

static dl_status unknown_name(cli *app, const contents *all, const char *text, dl_strs names,
                              dl_error *err)
{
    DL_EACH (recipe, &all->catalog->recipes) {
        DL_PUSH(app->arena, &names, recipe->name);
    }
    dl_strs nearest = dl_nearest(app->arena, text, &names, 4);
    dl_error_set(err, DL_EUSAGE, "the catalog has nothing named \"%s\"", text);
    return dl_hint(err, "%s%s%s`dlenv search` finds part of a name",
                   nearest.len ? "the nearest are " : "", dl_join(app->arena, &nearest, ", "),
                   nearest.len ? "; " : "");
}

static dl_status run_show(cli *app, dl_error *err)
{
    dl_arena *arena = app->arena;
    if (cli_flag(app, "lock") == (app->args.len > 0)) {
        dl_error_set(err, DL_EUSAGE, "show takes either a name or --lock FILE");
        return dl_hint(err, "try `dlenv show torch2.5-cu124`, or `dlenv show cuda-12.4`");
    }
    if (cli_flag(app, "lock")) {
        return cli_show_lock(app, cli_value(app, "lock"), err);
    }
    const char *word = dl_join(arena, &app->args, " ");
    contents all;
    DL_TRY(read_contents(app, &all, err));
    const char *text = dl_lower(arena, word), *version = NULL;
    const dl_recipe *recipe = dl_catalog_recipe(all.catalog, text);
    if (recipe) {
        show_recipe(app, &all, recipe);
        return DL_OK;
    }
    dl_strs names = {0};
    DL_EACH (file, &all.files) {
        dl_strs_add(arena, &names, file->name);
    }
    DL_EACH (build, &all.catalog->builds) {
        dl_strs_add(arena, &names, build->project);
    }
    const char *name = split_version(arena, text, &names, &version);
    const char *capability =
        dl_is_capability(text) ? text : dl_catalog_capability(all.catalog, text);
    size_t shown = show_files_named(app, &all, text);
    if (!shown && name) {
        shown = show_product(app, &all, name, version);
    } else if (!shown && capability) {
        shown = show_matching(app, cli_view_gpus(arena, all.catalog), 0, capability);
    }
    if (!shown && (dl_ends(word, ".lock") || dl_is_file(dl_path_join(arena, word, DL_LOCK_FILE)))) {
        return cli_show_lock(app, word, err);
    }
    if (shown || !name || !version || strstr(version, "-cu")) {
        if (shown) {
            return DL_OK;
        }
        return unknown_name(app, &all, text, names, err);
    }
    dl_strs versions = {0};
    DL_EACH (file, &all.files) {
        if (dl_eq(file->name, name)) {
            dl_strs_add(arena, &versions, file->version);
        }
    }
    return dl_unknown_version(name, version, &versions, err);
}

const cli_command cli_list_commands[] = {
    {.name = "list",
     .arguments = "[recipes|cuda|cudnn|torch|python|gpus]",
     .summary = "List what the catalog knows",
     .details = "Any framework with builds in the catalog can be listed too, such as tensorflow.",
     .max_args = 1,
     .run = run_list},
    {.name = "search",
     .arguments = "TEXT...",
     .summary = "Find recipes, GPUs, builds and files that hold every word",
     .details = "  dlenv search cudnn 8.9.7 windows",
     .min_args = 1,
     .max_args = CLI_MANY,
     .run = run_search},
    {.name = "show",
     .arguments = "[NAME]",
     .summary = "Show a recipe, release, file or GPU, or the plan in a lock",
     .details = "  dlenv show torch2.5-cu124\n"
                "  dlenv show cuda-12.4\n"
                "  dlenv show torch==2.5.1\n"
                "  dlenv show RTX 4090\n"
                "  dlenv show --lock dlenv.lock",
     .max_args = CLI_MANY,
     .options = {show_options},
     .run = run_show},
    {0},
};
