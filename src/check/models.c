/* Whether each model and data set is found offline by its name. */
#include "dlenv/check/steps.h"

/* Resolves the set as the hub's client does: name, commit, files. Returns the fault, or NULL. */
static const char *find_fault(dl_arena *arena, const dl_file_set *set, const char *folder,
                              const char *snapshot)
{
    char *commit = NULL;
    dl_error err;
    if (dl_read_file(arena, dl_path_join(arena, folder, "refs/main"), DL_KIB, &commit, NULL,
                     &err) != DL_OK) {
        return dl_strdup(arena, err.message);
    }
    if (!dl_eq(commit, dl_path_name(snapshot))) {
        return "its name leads to another commit than the locked one; `dlenv repair` restores it";
    }
    DL_EACH (file, &set->files) {
        DL_SCRATCH(scratch);
        dl_stat found = dl_stat_path(dl_path_join(scratch, snapshot, dl_set_path(file)));
        if (found.kind != DL_REGULAR || found.size != file->size) {
            return dl_format(arena, "its %s has changed or gone; `dlenv repair` restores it",
                             dl_set_path(file));
        }
    }
    return NULL;
}

static dl_status check_set(dl_arena *arena, const dl_check_request *request, const dl_site *site,
                           const dl_file_set *set, dl_check_report *report, dl_error *err)
{
    const char *type = dl_kind_name(set->files.items->kind);
    const char *folder = dl_path_join(arena, request->sets_root, dl_set_folder(arena, set));
    const char *snapshot = dl_format(arena, "%s/snapshots/%s", folder, dl_set_snapshot(arena, set));
    const char *fault = find_fault(arena, set, folder, snapshot);
    dl_check check = {.name = dl_format(arena, "%s %s", type, set->name),
                      .scope = "",
                      .status = DL_CHECK_FAIL,
                      .detail = fault};
    if (!fault && dl_site_package(site, "huggingface-hub")) {
        dl_command command = {.argv = DL_STRS(arena, site->python, "-B", "-c",
                                              dl_embedded_text("src/check/assets/models.py"),
                                              check.name, type, set->name, snapshot),
                              .env = request->env,
                              .dir = dl_path_parent(arena, site->python)};
        return dl_check_child(arena, request, command, check.name, report, err);
    }
    if (!fault) {
        check.status = DL_CHECK_PASS;
        check.detail = "its name leads to its files; the prefix has no huggingface_hub to ask";
    }
    DL_PUSH(arena, &report->checks, check);
    return DL_OK;
}

dl_status dl_check_models(dl_arena *arena, const dl_check_request *request, const dl_site *site,
                          dl_check_report *report, dl_error *err)
{
    if (!request->sets_root) {
        return DL_OK;
    }
    dl_file_sets sets = dl_lock_file_sets(arena, request->lock);
    DL_EACH (set, &sets) {
        if (!dl_is_data(set->files.items)) {
            DL_TRY(check_set(arena, request, site, set, report, err));
        }
    }
    return DL_OK;
}
