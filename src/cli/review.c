#include "review.h"

#include "dlenv/bundle.h"
#include "dlenv/pep.h"
#include "network.h"

dl_status cli_write_output(const char *path, const char *text, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_lock lock;
    if (dl_is_file(path) && dl_lock_read(scratch, path, &lock, err) == DL_OK) {
        dl_error_set(err, DL_EUSAGE, "%s is a lock, which this would replace", path);
        return dl_hint(err, "name another file with -o");
    }
    return dl_write_text(path, text, err);
}

static const char *describe_size(dl_arena *arena, const dl_lock *lock)
{
    size_t unknown = 0;
    DL_EACH (artifact, &lock->artifacts) {
        unknown += artifact->size == 0 ? 1 : 0;
    }
    const char *known = dl_format_size(arena, dl_lock_size(lock));
    if (unknown == 0) {
        return known;
    }
    if (unknown == lock->artifacts.len) {
        return "size unknown";
    }
    return dl_format(arena, "%s and %zu of unknown size", known, unknown);
}

/* Returns a one-line summary of the stack, to which each kind adds its part. */
static const char *describe_stack(dl_arena *arena, const dl_lock *lock)
{
    dl_strs parts = {0};
    for (dl_kind kind = 0; kind < DL_KINDS; kind++) {
        if (dl_kinds[kind].summarize) {
            dl_kinds[kind].summarize(arena, lock, &parts);
        }
    }
    if (parts.len > 0) {
        return dl_join(arena, &parts, ", ");
    }
    return "nothing";
}

void cli_print_plan(cli *app, const dl_lock *lock)
{
    dl_arena *arena = app->arena;
    cli_table table = {.arena = arena};
    CLI_ROW(&table, "Target", dl_target_describe(arena, &lock->target));
    CLI_ROW(&table, "Stack", describe_stack(arena, lock));
    if (lock->cu_tag) {
        CLI_ROW(&table, "Build", lock->cu_tag);
    }
    if (lock->min_driver) {
        CLI_ROW(&table, "Driver", dl_format(arena, "%s or later", lock->min_driver));
    }
    CLI_ROW(&table, "Files",
            dl_format(arena, "%zu, %s", lock->artifacts.len, describe_size(arena, lock)));
    DL_EACH (note, &lock->notes) {
        CLI_ROW(&table, "Note", *note);
    }
    DL_EACH (refusal, &lock->forced) {
        CLI_ROW(&table, "Forced", *refusal);
    }
    cli_table_print(app, &table);
}

/* Maps each artifact's name to a dl_strs of the artifacts that need it. */
static dl_map find_dependents(dl_arena *arena, const dl_lock *lock)
{
    dl_map dependents = {0};
    DL_EACH (artifact, &lock->artifacts) {
        dl_map_put(arena, &dependents, artifact->name, DL_NEW(arena, dl_strs));
    }
    DL_EACH (artifact, &lock->artifacts) {
        DL_EACH (name, &artifact->needs) {
            dl_strs *names = dl_map_get(&dependents, *name);
            if (names) {
                DL_PUSH(arena, names, artifact->name);
            }
        }
    }
    return dependents;
}

dl_status cli_show_lock(cli *app, const char *path, dl_error *err)
{
    dl_arena *arena = app->arena;
    dl_lock lock;
    dl_fetcher *fetcher = NULL;
    dl_strs hosts = {0};
    DL_TRY(dl_lock_read(app->arena, path, &lock, err));
    DL_TRY(cli_fetcher(app, &fetcher, err));
    DL_TRY(dl_fetch_hosts(arena, fetcher, &lock.artifacts, &hosts, err));

    dl_lock_to_json(&lock, app->result);
    dl_json_add_u64(app->result, "bytes", dl_lock_size(&lock));
    dl_json_add_strs(app->result, "hosts", &hosts);
    dl_map dependents = find_dependents(arena, &lock);
    cJSON *entry = dl_json_get(app->result, "artifacts")->child;
    cli_table table = {.arena = arena};
    CLI_ROW(&table, "KIND", "NAME", "VERSION", "SIZE", "SOURCE", "DIGEST FROM", "LICENCE",
            "NEEDED BY");
    DL_EACH (artifact, &lock.artifacts) {
        const dl_strs *needed_by = dl_map_get(&dependents, artifact->name);
        dl_json_add_strs(entry, "needed_by", needed_by);
        entry = entry->next;
        CLI_ROW(&table, dl_kind_name(artifact->kind),
                dl_is_set_file(artifact) ? artifact->file : artifact->name, artifact->version,
                artifact->size > 0 ? dl_format_size(arena, artifact->size) : "?", artifact->source,
                dl_digest_origin_name(artifact->origin), artifact->license,
                dl_join(arena, needed_by, ", "));
    }
    cli_print_plan(app, &lock);
    cli_print(app, "\n");
    cli_table_print(app, &table);
    if (hosts.len > 0) {
        cli_print(app, "\nHosts that a firewall must allow:\n  %s\n",
                  dl_join(arena, &hosts, "\n  "));
    }
    return DL_OK;
}
