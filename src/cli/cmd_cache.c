/* `cache`: looking after the store. */
#include "commands.h"
#include "network.h"

static const char *item_name(const dl_item *item)
{
    if (item->kind == DL_ITEM_DOCUMENTS) {
        return "index pages and metadata";
    }
    if (item->label.file) {
        return item->label.file;
    }
    return dl_path_name(item->path);
}

static const char *why_kept(const dl_item *item)
{
    if (item->published) {
        return "published";
    }
    if (item->kept) {
        return "yes";
    }
    return item->only_copy ? "only copy" : "";
}

static int by_kind_and_name(const void *a, const void *b)
{
    const dl_item *x = a, *y = b;
    if (x->kind != y->kind) {
        return (int)x->kind - (int)y->kind;
    }
    int order = strcmp(item_name(x), item_name(y));
    if (order) {
        return order;
    }
    return strcmp(x->path, y->path);
}

/* Prints the items as a table, adds them to the JSON under `key`, and returns their total size. */
static uint64_t show_items(cli *app, const char *key, dl_items *items)
{
    cli_table table = {.arena = app->arena};
    cJSON *list = dl_json_add_array(app->result, key);
    uint64_t total = 0;
    DL_SORT(items, by_kind_and_name);
    if (items->len > 0) {
        CLI_ROW(&table, "KIND", "SHA-256", "SIZE", "KEPT", "NAME");
    }
    DL_EACH (item, items) {
        cJSON *entry = dl_json_add_object(list, NULL);
        dl_json_add_str(entry, "kind", dl_item_kind_name(item->kind));
        dl_json_add_str(entry, "file", item->label.file);
        dl_json_add_str(entry, "sha256", item->sha256);
        dl_json_add_u64(entry, "size", item->size);
        dl_json_add_bool(entry, "kept", item->kept);
        dl_json_add_bool(entry, "only_copy", item->only_copy);
        dl_json_add_str(entry, "path", item->path);
        CLI_ROW(&table, dl_item_kind_name(item->kind),
                item->sha256 ? dl_strndup(app->arena, item->sha256, 12) : "",
                dl_format_size(app->arena, item->size), why_kept(item), item_name(item));
        total += item->size;
    }
    cli_table_print(app, &table);
    return total;
}

/* Reports the items that stay only because they may be the only copy. Only the user can free
 * them. */
static void report_only_copies(cli *app, const dl_items *items, bool kept_too)
{
    uint64_t count = 0, size = 0;
    DL_EACH (item, items) {
        if (item->only_copy && !item->published && (kept_too || !item->kept)) {
            count++;
            size += item->size;
        }
    }
    dl_json_add_u64(app->result, "only_copies", count);
    if (count > 0) {
        cli_print(app,
                  "%s in %" PRIu64 " item%s may be the only copy. `dlenv cache remove NAME` frees "
                  "one.\n",
                  dl_format_size(app->arena, size), count, dl_plural((size_t)count));
    }
    DL_EACH (item, items) {
        if (item->unnoted && item->label.source && !cli_flag(app, "ask-sources")) {
            cli_print(app, "dlenv 0.1.0 did not note which files it had downloaded. "
                           "`dlenv cache gc --ask-sources` finds out.\n");
            break;
        }
    }
}

static dl_status run_list(cli *app, dl_error *err)
{
    dl_store *store = NULL;
    dl_items items = {0};
    dl_kept_list locks = {0};
    uint64_t spare = 0;
    DL_TRY(cli_store(app, &store, err));
    DL_TRY(dl_store_items(app->arena, store, &items, err));
    DL_TRY(dl_store_kept(app->arena, store, &locks, err));
    uint64_t total = show_items(app, "items", &items);
    DL_EACH (item, &items) {
        spare += dl_store_gc_frees(item, &(dl_gc_options){0}) ? item->size : 0;
    }
    cJSON *list = dl_json_add_array(app->result, "locks");
    DL_EACH (lock, &locks) {
        dl_json_add_str(list, NULL, lock->name);
        cli_print(app, "Kept lock: %s\n", lock->name);
    }
    dl_json_add_u64(app->result, "size", total);
    dl_json_add_u64(app->result, "unneeded", spare);
    cli_print(app, "%s in %s; `dlenv cache gc` would free %s.\n", dl_format_size(app->arena, total),
              app->context.home, dl_format_size(app->arena, spare));
    report_only_copies(app, &items, false);
    return DL_OK;
}

static dl_status run_verify(cli *app, dl_error *err)
{
    dl_store *store = NULL;
    dl_items sound = {0}, damaged = {0};
    DL_TRY(cli_store(app, &store, err));
    DL_TRY(dl_store_verify(app->arena, store, &sound, &damaged, err));
    show_items(app, "damaged", &damaged);
    dl_json_add_u64(app->result, "sound", sound.len);
    cli_print(app, "%zu sound file%s, %zu damaged.\n", sound.len, dl_plural(sound.len),
              damaged.len);
    if (damaged.len > 0) {
        dl_error_set(err, DL_EINTEGRITY, "set aside %zu damaged file%s of the store", damaged.len,
                     dl_plural(damaged.len));
        return dl_hint(err, "`dlenv fetch` gets them again; check bundles that were made from this "
                            "store with `dlenv verify`");
    }
    return DL_OK;
}

static const cli_option gc_options[] = {
    {.name = "all", .help = "Free the downloads that kept locks need too, and the index pages"},
    {.name = "ask-sources",
     .help = "Also free what dlenv 0.1.0 stored, if its source still has it"},
    {.name = "dry-run", .letter = 'n', .help = "Only show what would be freed"},
    {0},
};

static void report_freed(cli *app, dl_items *freed)
{
    uint64_t total = show_items(app, "freed", freed);
    dl_json_add_u64(app->result, "size", total);
    cli_print(app, "%s %s.\n", cli_flag(app, "dry-run") ? "Would free" : "Freed",
              dl_format_size(app->arena, total));
}

static dl_status ask_sources(cli *app, dl_store *store, dl_error *err)
{
    dl_fetcher *fetcher = NULL;
    dl_items items = {0};
    DL_TRY(cli_fetcher(app, &fetcher, err));
    DL_TRY(dl_store_items(app->arena, store, &items, err));
    dl_step(&app->context.events, "Asking the sources for the files of unknown origin");
    DL_EACH (item, &items) {
        DL_TRY(dl_check_interrupt(err));
        if (item->kind == DL_ITEM_BLOB && item->unnoted && dl_fetch_source_has(fetcher, item)) {
            DL_TRY(dl_store_note_source(store, item->sha256, err));
        }
    }
    return DL_OK;
}

static dl_status run_gc(cli *app, dl_error *err)
{
    dl_gc_options options = {.all = cli_flag(app, "all"), .dry_run = cli_flag(app, "dry-run")};
    dl_store *store = NULL;
    dl_items freed = {0}, left = {0};
    DL_TRY(cli_store(app, &store, err));
    if (cli_flag(app, "ask-sources")) {
        DL_TRY(ask_sources(app, store, err));
    }
    DL_TRY(dl_store_gc(app->arena, store, &options, &freed, err));
    report_freed(app, &freed);
    DL_TRY(dl_store_items(app->arena, store, &left, err));
    report_only_copies(app, &left, options.all);
    return DL_OK;
}

static const cli_option remove_options[] = {
    {.name = "dry-run", .letter = 'n', .help = "Only show what would be freed"},
    {0},
};

static dl_status run_remove(cli *app, dl_error *err)
{
    dl_store *store = NULL;
    dl_items freed = {0};
    DL_TRY(cli_store(app, &store, err));
    DL_TRY(dl_store_remove(app->arena, store, &app->args, cli_flag(app, "dry-run"), &freed, err));
    report_freed(app, &freed);
    return DL_OK;
}

/* Refuses the names of published stacks, which the server keeps in step with its own list. */
static dl_status require_unpublished(const char *name, dl_error *err)
{
    if (!dl_starts(name, DL_KEPT_PUBLISHED)) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "`%s` is the name under which a server keeps a stack", name);
    return dl_hint(err, "to withdraw that stack, send the server DELETE /names/%s",
                   name + strlen(DL_KEPT_PUBLISHED));
}

static const cli_option keep_options[] = {
    {.name = "name",
     .value = "NAME",
     .help = "Keep it under this name, even once the file is gone"},
    {0},
};

static dl_status run_keep(cli *app, dl_error *err)
{
    const char *path = dl_lock_file(app->arena, app->args.items[0]);
    const char *name = cli_value(app, "name");
    dl_store *store = NULL;
    dl_lock lock;
    DL_TRY(dl_lock_read(app->arena, path, &lock, err));
    DL_TRY(cli_store(app, &store, err));
    dl_kept kept = {.name = name ? name : dl_path_absolute(app->arena, path), .follows = !name};
    DL_TRY(require_unpublished(kept.name, err));
    DL_TRY(cli_keep_lock(app, store, &lock, kept, err));
    dl_json_add_str(app->result, "name", kept.name);
    cli_print(app, "Keeping the files of %s.\n", kept.name);
    return DL_OK;
}

static dl_status run_forget(cli *app, dl_error *err)
{
    const char *name = app->args.items[0];
    dl_store *store = NULL;
    DL_TRY(cli_store(app, &store, err));
    DL_TRY(require_unpublished(name, err));
    if (dl_store_forget(store, name, err) != DL_OK) {
        name = dl_path_absolute(app->arena, dl_lock_file(app->arena, name));
        DL_TRY(dl_store_forget(store, name, err));
    }
    dl_json_add_str(app->result, "name", name);
    cli_print(app, "Forgot %s; `dlenv cache gc` frees its downloads.\n", name);
    return DL_OK;
}

const cli_command cli_cache_commands[] = {
    {.name = "cache list",
     .summary = "Show what the store holds, and which locks it keeps",
     .run = run_list},
    {.name = "cache verify",
     .summary = "Hash every stored file, and set damaged ones aside",
     .run = run_verify},
    {.name = "cache gc",
     .summary = "Free the downloads that no kept lock needs",
     .details = "`fetch` and `bundle` keep their lock for as long as its file exists. What another "
                "dlenv is using is spared, and that dlenv is not held up. Imported and local files "
                "and published stacks always stay.\n",
     .options = {gc_options, cli_network_options},
     .run = run_gc},
    {.name = "cache remove",
     .arguments = "NAME|DIGEST...",
     .summary = "Free files by name, also an only copy",
     .details = "Takes the names and digests that `cache list` shows. A pattern with * or ? passes "
                "over what a kept lock needs.\n\n"
                "  dlenv cache remove mylib-1.0-py3-none-any.whl\n"
                "  dlenv cache remove --dry-run \"nvidia_*\"\n",
     .min_args = 1,
     .max_args = CLI_MANY,
     .options = {remove_options},
     .run = run_remove},
    {.name = "cache keep",
     .arguments = "LOCK",
     .summary = "Have `cache gc` spare a lock's files",
     .min_args = 1,
     .max_args = 1,
     .options = {keep_options},
     .run = run_keep},
    {.name = "cache forget",
     .arguments = "NAME|LOCK",
     .summary = "Stop keeping a lock's files",
     .min_args = 1,
     .max_args = 1,
     .run = run_forget},
    {0},
};
