#include "conda.h"

#define MARK "DLENV_HOOKS_HAVE_RUN"
#define PATIENCE_MS 60000

static void add_variables(dl_arena *arena, const cJSON *object, dl_variables *variables)
{
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, object) {
        if (!each->string || !cJSON_IsString(each) ||
            dl_variable_fault(each->string, each->valuestring) ||
            dl_eq(each->valuestring, "***unset***")) {
            continue;
        }
        size_t at = 0;
        while (at < variables->len && !dl_eq(variables->items[at].name, each->string)) {
            at++;
        }
        if (at == variables->len) {
            DL_PUSH(arena, variables, (dl_variable){each->string, NULL});
        }
        variables->items[at].value = each->valuestring;
    }
}

dl_variables conda_variables(dl_arena *arena, const char *root)
{
    dl_variables variables = {0};
    const char *folder = dl_path_join(arena, root, "etc/conda/env_vars.d");
    dl_strs names = {0};
    cJSON *json = NULL;
    dl_error ignored; /* conda also skips files that it cannot read */
    dl_list_dir(arena, folder, &names, &ignored);
    DL_EACH (name, &names) {
        if (dl_read_json(arena, dl_path_join(arena, folder, *name), DL_MIB, &json, &ignored) ==
            DL_OK) {
            add_variables(arena, json, &variables);
        }
    }
    const char *state = dl_path_join(arena, root, "conda-meta/state");
    if (dl_read_json(arena, state, DL_MIB, &json, &ignored) == DL_OK) {
        add_variables(arena, dl_json_get(json, "env_vars"), &variables);
    }
    return variables;
}

static bool has_hooks(dl_arena *arena, const char *folder)
{
    dl_strs names = {0};
    dl_error absent;
    dl_list_dir(arena, folder, &names, &absent);
    DL_EACH (name, &names) {
        if (dl_ends(*name, dl_host_os() == DL_WINDOWS ? ".bat" : ".sh")) {
            return true;
        }
    }
    return false;
}

/* A shell command that prints the environment, then MARK, runs the scripts in its working folder,
 * and prints the environment again. */
static dl_command listing_command(dl_arena *arena)
{
    if (dl_host_os() == DL_WINDOWS) {
        return (dl_command){.argv = DL_STRS(arena, "cmd", "/d", "/c"),
                            .raw_tail = "chcp 65001 >nul & set & echo " MARK "& (for %f in (*.bat) "
                                        "do @call \"%~ff\" >nul) & set"};
    }
    static const char script[] =
        "env; echo " MARK "; for hook in \"$PWD\"/*.sh; do . \"$hook\"; done >&2; env";
    return (dl_command){.argv =
                            DL_STRS(arena, dl_which(arena, "bash") ? "bash" : "sh", "-c", script)};
}

void conda_run_hooks(dl_arena *arena, const char *root, dl_strs *changes)
{
    const char *folder = dl_path_join(arena, root, CONDA_ACTIVATE_HOOKS);
    if (!has_hooks(arena, folder)) {
        return;
    }
    dl_command command = listing_command(arena);
    command.env = *changes;
    command.dir = folder;
    command.timeout_ms = PATIENCE_MS;
    dl_outcome outcome;
    dl_error ignored; /* as in an activated shell, a failing script leaves the rest in effect */
    if (dl_run(arena, &command, &outcome, &ignored) != DL_OK) {
        return;
    }
    dl_map before = {0};
    bool is_after = false;
    dl_strs lines = dl_lines(arena, outcome.out);
    DL_EACH (line, &lines) {
        const char *name = dl_strndup(arena, *line, strcspn(*line, "="));
        bool is_the_shells = dl_eq(name, "_") || dl_eq(name, "PWD") || dl_eq(name, "OLDPWD");
        if (dl_eq(*line, MARK)) {
            is_after = true;
        } else if (!is_after) {
            dl_map_put(arena, &before, *line, *line);
        } else if (!dl_map_get(&before, *line) && (*line)[strlen(name)] && *name &&
                   !is_the_shells) {
            DL_PUSH(arena, changes, *line);
        }
    }
}
