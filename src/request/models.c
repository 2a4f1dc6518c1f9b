/* The models, data sets and data that are asked for. */
#include "models.h"

#define MOST_ASKED 1000

static dl_hub_spec *find_repository(const dl_plan_request *request, const dl_hub_spec *spec)
{
    DL_EACH (known, &request->repositories) {
        if (known->is_dataset == spec->is_dataset && dl_eq_nocase(known->name, spec->name)) {
            return known;
        }
    }
    return NULL;
}

static const dl_data_want *find_data(const dl_plan_request *request, const char *name)
{
    DL_EACH (known, &request->data) {
        if (dl_eq_nocase(known->name, name)) {
            return known;
        }
    }
    return NULL;
}

static dl_status check_room(const dl_plan_request *request, dl_error *err)
{
    if (request->repositories.len + request->data.len >= MOST_ASKED) {
        return dl_fail(err, DL_EUSAGE, "a request takes at most %d models, data sets and --data",
                       MOST_ASKED);
    }
    return DL_OK;
}

dl_status dl_request_add_repository(dl_arena *arena, dl_plan_request *request, const char *text,
                                    bool is_dataset, dl_error *err)
{
    dl_hub_spec spec;
    DL_TRY(check_room(request, err));
    DL_TRY(dl_hub_spec_parse(arena, text, is_dataset, &spec, err));
    const dl_hub_spec *known = find_repository(request, &spec);
    if (!known) {
        DL_PUSH(arena, &request->repositories, spec);
    } else if (!dl_eq(dl_hub_spec_text(arena, known), dl_hub_spec_text(arena, &spec))) {
        dl_error_set(err, DL_EUSAGE, "%s and %s are both asked for, and would have one name",
                     dl_hub_spec_text(arena, known), dl_hub_spec_text(arena, &spec));
        return dl_hint(err, "keep one of them, and make another bundle of the other");
    }
    return DL_OK;
}

dl_status dl_request_add_data(dl_arena *arena, dl_plan_request *request, const char *text,
                              dl_error *err)
{
    const char *equals = strchr(text, '=');
    const char *name = dl_strndup(arena, text, strcspn(text, "="));
    DL_TRY(check_room(request, err));
    if (!equals || !equals[1] || !dl_is_data_name(name)) {
        dl_error_set(err, DL_EUSAGE, "--data needs NAME=PATH, not `%.200s`", text);
        return dl_hint(err, "the name takes letters, digits and `_.-`, as in corpus=./texts");
    }
    if (find_data(request, name)) {
        dl_error_set(err, DL_EUSAGE, "--data names %s twice", name);
        return dl_hint(err, "give each its own name");
    }
    /* A shell does not expand a "~" after "NAME=" in every case. */
    const char *path = equals + 1;
    const char *home = dl_getenv(arena, dl_host_os() == DL_WINDOWS ? "USERPROFILE" : "HOME");
    if (home && dl_starts(path, "~/") && !dl_exists(path)) {
        path = dl_path_join(arena, home, path + strlen("~/"));
    }
    if (!dl_exists(path)) {
        dl_error_set(err, DL_EUSAGE, "--data %s names %s, which does not exist", name, path);
        return dl_hint(err, "check the path");
    }
    DL_PUSH(arena, &request->data, {name, dl_path_absolute(arena, path)});
    return DL_OK;
}

dl_strs dl_request_scope_patterns(dl_arena *arena, const dl_plan_request *request, dl_strs patterns)
{
    dl_strs scoped = {0};
    DL_EACH (text, &patterns) {
        const char *name = NULL;
        dl_hub_split_pattern(arena, *text, &name);
        if (name || request->repositories.len == 0) {
            DL_PUSH(arena, &scoped, *text);
            continue;
        }
        DL_EACH (spec, &request->repositories) {
            DL_PUSH(arena, &scoped, dl_format(arena, "%s:%s", spec->name, *text));
        }
    }
    return scoped;
}

static void write_sorted(cJSON *object, const char *key, dl_strs *list)
{
    dl_strs_sort(list);
    if (list->len > 0) {
        dl_json_add_strs(object, key, list);
    }
}

void models_store(dl_arena *arena, const dl_plan_request *request, cJSON *object)
{
    dl_strs models = {0}, datasets = {0}, data = {0};
    DL_EACH (spec, &request->repositories) {
        dl_strs *list = spec->is_dataset ? &datasets : &models;
        DL_PUSH(arena, list, dl_hub_spec_text(arena, spec));
    }
    DL_EACH (want, &request->data) {
        DL_PUSH(arena, &data, want->name);
    }
    write_sorted(object, "models", &models);
    write_sorted(object, "datasets", &datasets);
    write_sorted(object, "data", &data);
    dl_strs includes = dl_request_scope_patterns(arena, request, request->model_includes);
    dl_strs excludes = dl_request_scope_patterns(arena, request, request->model_excludes);
    write_sorted(object, "model_include", &includes);
    write_sorted(object, "model_exclude", &excludes);
}

static dl_status recall_repositories(dl_arena *arena, dl_plan_request *request, dl_strs texts,
                                     bool is_dataset, dl_error *err)
{
    DL_EACH (text, &texts) {
        dl_hub_spec spec;
        DL_TRY(check_room(request, err));
        if (dl_hub_spec_parse(arena, *text, is_dataset, &spec, err) != DL_OK) {
            return dl_wrap(err, "the lock's request");
        }
        if (!find_repository(request, &spec)) {
            DL_PUSH(arena, &request->repositories, spec);
        }
    }
    return DL_OK;
}

/* A repository keeps its earlier patterns, unless it is given new ones. */
static void recall_patterns(dl_arena *arena, dl_strs earlier, dl_strs *patterns)
{
    dl_map given = {0};
    const char *name = NULL;
    DL_EACH (text, patterns) {
        dl_hub_split_pattern(arena, *text, &name);
        if (!name) {
            return;
        }
        dl_map_put(arena, &given, dl_lower(arena, name), name);
    }
    DL_EACH (text, &earlier) {
        dl_hub_split_pattern(arena, *text, &name);
        if (!name || !dl_map_get(&given, dl_lower(arena, name))) {
            DL_PUSH(arena, patterns, *text);
        }
    }
}

dl_status models_recall(dl_arena *arena, dl_plan_request *request, const cJSON *object,
                        dl_error *err)
{
    DL_TRY(recall_repositories(arena, request, dl_json_strs(arena, object, "models"), false, err));
    DL_TRY(recall_repositories(arena, request, dl_json_strs(arena, object, "datasets"), true, err));
    recall_patterns(arena, dl_json_strs(arena, object, "model_include"), &request->model_includes);
    recall_patterns(arena, dl_json_strs(arena, object, "model_exclude"), &request->model_excludes);
    dl_strs names = dl_json_strs(arena, object, "data");
    DL_EACH (name, &names) {
        DL_TRY(check_room(request, err));
        if (!find_data(request, *name)) {
            DL_PUSH(arena, &request->data, {*name, NULL});
        }
    }
    return DL_OK;
}

/* Drops the patterns scoped to repository `name`, or all of them if no repository is left. */
static void drop_patterns(dl_arena *arena, const dl_plan_request *request, dl_strs *patterns,
                          const char *name)
{
    dl_strs kept = {0};
    DL_EACH (pattern, patterns) {
        const char *scope = dl_strndup(arena, *pattern, strcspn(*pattern, ":"));
        if (request->repositories.len > 0 && !dl_eq(dl_pep_name(arena, scope), name)) {
            DL_PUSH(arena, &kept, *pattern);
        }
    }
    *patterns = kept;
}

bool models_drop(dl_arena *arena, dl_plan_request *request, const char *name)
{
    size_t repositories = 0, data = 0;
    DL_EACH (spec, &request->repositories) {
        if (!dl_eq(dl_pep_name(arena, spec->name), name)) {
            request->repositories.items[repositories++] = *spec;
        }
    }
    DL_EACH (want, &request->data) {
        if (!dl_eq(dl_pep_name(arena, want->name), name)) {
            request->data.items[data++] = *want;
        }
    }
    bool found = repositories < request->repositories.len || data < request->data.len;
    request->repositories.len = repositories;
    request->data.len = data;
    if (found) {
        drop_patterns(arena, request, &request->model_includes, name);
        drop_patterns(arena, request, &request->model_excludes, name);
    }
    return found;
}

bool dl_is_repository_spec(const char *text)
{
    return (dl_starts(text, "hf:") || dl_starts(text, "ms:")) && text[strlen("hf:")] != ':';
}
