/* `import`: adopting files into the store. */
#include "commands.h"
#include "dlenv/bundle.h"
#include "dlenv/hub.h"
#include "network.h"

static const cli_option import_options[] = {
    {.name = "lock", .value = "FILE", .repeats = true, .help = "Recognise this lock's files too"},
    {.name = "all", .help = "Adopt every file in a folder, recognised or not"},
    {0},
};

static void show_import(cli *app, const dl_import *item, cli_table *table, cJSON *list)
{
    const char *kind = dl_import_kind_name(item->kind);
    cJSON *entry = dl_json_add_object(list, NULL);
    dl_json_add_str(entry, "path", item->path);
    dl_json_add_str(entry, "kind", kind);
    dl_json_add_str(entry, "file", item->file);
    dl_json_add_str(entry, "sha256", item->sha256);
    dl_json_add_u64(entry, "size", item->size);
    dl_json_add_bool(entry, "present", item->was_present);
    if (item->kind < DL_IMPORT_SKIPPED) {
        bool renamed = !dl_eq(item->file, dl_path_name(item->path));
        CLI_ROW(table, kind, dl_format_size(app->arena, item->size),
                renamed ? dl_format(app->arena, "%s as %s", item->path, item->file) : item->path);
    }
}

/* Keeps an imported bundle's lock by name, so that it stays kept once the medium is unplugged. For
 * an update, also checks that the store has the files that it leaves out. */
static dl_status complete_bundle(cli *app, dl_store *store, const char *dir, dl_error *err)
{
    dl_bundle bundle;
    dl_buf lacking = {.arena = app->arena};
    if (dl_bundle_open(app->arena, dir, &bundle, err) != DL_OK) {
        if (dl_exists(dl_path_join(app->arena, dir, DL_BUNDLE_OMITTED))) {
            return err->status;
        }
        return DL_OK;
    }
    DL_TRY(cli_keep_lock(app, store, &bundle.lock, (dl_kept){.name = bundle.dir}, err));
    dl_hub_note_lock(store, &bundle.lock);
    DL_EACH (artifact, &bundle.omitted) {
        dl_blob blob;
        DL_TRY(dl_store_find(app->arena, store, artifact->sha256, artifact->size, &blob, err));
        if (!blob.path) {
            dl_buf_printf(&lacking, "\n  %s", artifact->file);
        }
    }
    if (lacking.len > 0) {
        dl_error_set(err, DL_EINTEGRITY,
                     "%s is an update, and the store lacks what it leaves out:%s", dir,
                     lacking.data);
        return dl_hint(err, "import the bundle that it updates too");
    }
    return DL_OK;
}

static dl_status run_import(cli *app, dl_error *err)
{
    dl_import_options options = {
        .paths = app->args, .locks = cli_values(app, "lock"), .all = cli_flag(app, "all")};
    DL_EACH (path, &app->args) {
        dl_hub_cache_parts(app->arena, *path, &options.left_alone);
    }
    dl_store *store = NULL;
    dl_db *db = NULL;
    dl_catalog *catalog = NULL;
    dl_imports imports = {0};
    if (options.locks.len == 0 && dl_is_file(DL_LOCK_FILE)) {
        DL_PUSH(app->arena, &options.locks, DL_LOCK_FILE);
    }
    DL_TRY(cli_store(app, &store, err));
    DL_TRY(cli_db(app, &db, err));
    DL_TRY(dl_catalog_open(app->arena, &app->context, db, &catalog, err));
    DL_TRY(dl_import_files(app->arena, &app->context, store, catalog, &options, &imports, err));
    DL_EACH (path, &app->args) {
        DL_TRY(dl_hub_import(app->arena, &app->context, store, *path, &imports, err));
    }

    cli_table table = {.arena = app->arena};
    cJSON *list = dl_json_add_array(app->result, "files");
    dl_buf damaged = {.arena = app->arena};
    size_t added = 0, present = 0, skipped = 0;
    DL_EACH (item, &imports) {
        show_import(app, item, &table, list);
        added += item->kind < DL_IMPORT_SKIPPED && !item->was_present;
        present += item->was_present;
        skipped += item->kind == DL_IMPORT_SKIPPED;
        if (item->kind == DL_IMPORT_DAMAGED) {
            dl_buf_printf(&damaged, "\n  %s: %s", item->path, item->reason);
        }
    }
    cli_table_print(app, &table);
    cli_print(app, "Imported %zu file%s; the store had %zu already.\n", added, dl_plural(added),
              present);
    if (skipped > 0) {
        cli_print(app, "Skipped %zu that nothing names; --lock FILE or --all takes more.\n",
                  skipped);
    }
    if (damaged.len > 0) {
        dl_error_set(err, DL_EINTEGRITY, "left out as cut short or damaged:%s", damaged.data);
        return dl_hint(err,
                       "delete them; `dlenv fetch` or `dlenv bundle` downloads what is missing");
    }
    DL_EACH (path, &app->args) {
        DL_TRY(dl_is_dir(*path) ? complete_bundle(app, store, *path, err) : DL_OK);
    }
    return DL_OK;
}

const cli_command cli_import_commands[] = {
    {.name = "import",
     .arguments = "FILE|DIR...",
     .summary = "Adopt files that you have downloaded already",
     .details = "Files are known by their SHA-256, whatever their names, and other wheels by their "
                "metadata. A cache of huggingface_hub's is adopted whole. The originals stay as "
                "they are.\n\n"
                "  dlenv import ~/Downloads\n",
     .min_args = 1,
     .max_args = CLI_MANY,
     .options = {import_options},
     .run = run_import},
    {0},
};
