#include "rehearsal.h"

#include "fleet.h"
#include "network.h"
#include "request.h"

/* The most lines of each category that are shown on screen. */
#define MOST_SHOWN 6

dl_status cli_rehearser(cli *app, dl_rehearser *rehearser, dl_error *err)
{
    dl_catalog *catalog = NULL;
    dl_store *store = NULL;
    DL_TRY(cli_catalog(app, &catalog, err));
    DL_TRY(cli_store(app, &store, err));
    rehearser->catalog = catalog;
    rehearser->inspector = dl_inspector_new(app->arena, &app->context, store);
    return DL_OK;
}

static void add_lines(dl_buf *out, const char *label, const dl_strs *lines, size_t most)
{
    for (size_t i = 0; i < DL_MIN(lines->len, most); i++) {
        dl_buf_printf(out, "  %-8s %s\n", label, lines->items[i]);
    }
    if (lines->len > most) {
        dl_buf_printf(out, "  %-8s and %zu more, which --json lists\n", label, lines->len - most);
    }
}

static const char *describe(dl_arena *arena, const dl_rehearsal *rehearsal, size_t most)
{
    dl_buf out = {.arena = arena};
    dl_buf_printf(&out, "Rehearsal %s: %zu %s in %zu %s\n", dl_rehearsal_verdict(rehearsal),
                  rehearsal->binaries, rehearsal->binaries == 1 ? "binary" : "binaries",
                  rehearsal->packages, rehearsal->packages == 1 ? "package" : "packages");
    dl_strs forced = {0};
    DL_EACH (fault, &rehearsal->faults) {
        if (fault->forced) {
            DL_PUSH(arena, &forced, fault->text);
        }
    }
    add_lines(&out, "Forced", &forced, most);
    add_lines(&out, "Decided", &rehearsal->decisions, most);
    add_lines(&out, "Needs", &rehearsal->needs, most);
    add_lines(&out, "If used", &rehearsal->warnings, most);
    add_lines(&out, "Unknown", &rehearsal->unknown, most);
    return dl_printable(arena, dl_buf_str(&out));
}

dl_status cli_report_rehearsal(cli *app, const dl_rehearsal *rehearsal, dl_error *err)
{
    dl_rehearsal_to_json(rehearsal, dl_json_add_object(app->result, "rehearsal"));
    if (!dl_rehearsal_is_empty(rehearsal) || rehearsal->unknown.len > 0) {
        cli_print(app, "%s", describe(app->arena, rehearsal, MOST_SHOWN));
    }
    return dl_rehearsal_status(rehearsal, err);
}

const char *cli_rehearsal_file(dl_arena *arena, const dl_rehearsal *rehearsal,
                               const dl_target *target)
{
    if (dl_rehearsal_is_empty(rehearsal)) {
        return NULL;
    }
    const char *text = describe(arena, rehearsal, SIZE_MAX);
    if (target->os == DL_WINDOWS) {
        return dl_replace(arena, text, "\n", "\r\n");
    }
    return text;
}

typedef struct {
    dl_inspector *inspector;
    const dl_bundle *bundle;
} bundle_reader;

static dl_status read_bundle(void *user, const dl_lock *lock, dl_error *err)
{
    const bundle_reader *self = user;
    DL_TRY(
        dl_inspector_start(self->inspector, lock, &self->bundle->omitted, self->bundle->dir, err));
    return dl_inspector_finish(self->inspector, err);
}

dl_status cli_rehearse_for(cli *app, const dl_bundle *bundle, const dl_target *target,
                           dl_error *err)
{
    bundle_reader reader = {.bundle = bundle};
    dl_rehearser rehearser = {.read_packages = read_bundle, .user = &reader};
    dl_lock lock = bundle->lock;
    dl_rehearsal rehearsal;
    DL_TRY(cli_rehearser(app, &rehearser, err));
    reader.inspector = rehearser.inspector;
    DL_TRY(dl_rehearse_elsewhere(app->arena, &rehearser, &lock, target, &rehearsal, err));
    dl_rehearsal_force(app->arena, &rehearsal, &lock, false);
    return cli_report_rehearsal(app, &rehearsal, err);
}

dl_status cli_rehearse_bundle(cli *app, const dl_bundle *bundle, dl_error *err)
{
    dl_catalog *catalog = NULL;
    dl_target target;
    DL_TRY(cli_catalog(app, &catalog, err));
    DL_TRY(cli_read_host(app, catalog, &bundle->lock.target, &target, err));
    cli_print(app, "Target: %s\n", dl_target_describe(app->arena, &target));
    dl_bundle chosen = *bundle;
    dl_status status = cli_choose_lock(app, &chosen, &target, err);
    if (status == DL_OK) {
        status = cli_rehearse_for(app, &chosen, &target, err);
    }
    if (status != DL_ENOFIT) {
        return status;
    }
    cJSON_ReplaceItemInObject(app->result, "ok", cJSON_CreateFalse());
    return dl_hint(err, "make a bundle for that machine, with `dlenv bundle --host %s`",
                   dl_quote_sh(app->arena, cli_value(app, "host")));
}
