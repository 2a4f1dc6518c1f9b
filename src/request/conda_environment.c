/* The packages of a conda environment, as its conda-meta/ lists them. */
#include "conda_file.h"

#define LARGEST_RECORD (256 * DL_MIB)

typedef struct {
    dl_arena *arena;
    dl_plan_request *request;
    const char *root;
    const char **site;
    dl_map *owned;
} capture;

/* Returns a spec for the exact file if the record says where it came from, else for that build from
 * any channel. */
static const char *spec_of(dl_arena *arena, const dl_conda_record *record, const char *url)
{
    const char *digest = dl_or(record->sha256, record->md5);
    dl_conda_spec spec;
    dl_error ignored;
    if (url && dl_conda_spec_parse(arena, url, &spec, &ignored) == DL_OK && spec.file) {
        const char *folder = dl_url_to_path(arena, spec.channel);
        if (!folder || dl_is_dir(folder)) {
            if (digest) {
                return dl_format(arena, "%s#%s", url, digest);
            }
            return url;
        }
    }
    return dl_format(arena, "%s=%s=%s", record->name, record->version, record->build);
}

static void note_owned(const capture *self, const cJSON *json)
{
    static const char site[] = "site-packages/";
    const cJSON *files = dl_json_get(json, "files"), *file = NULL;
    cJSON_ArrayForEach (file, files) {
        DL_SCRATCH(scratch);
        const char *path = cJSON_IsString(file) ? file->valuestring : "";
        const char *below = strstr(dl_replace(scratch, path, "\\", "/"), site);
        if (!below) {
            continue;
        }
        below += strlen(site);
        const char *name = dl_strndup(scratch, below, strcspn(below, "/"));
        if (!dl_map_get(self->owned, name)) {
            dl_map_put(self->arena, self->owned, dl_strdup(self->arena, name), self->root);
        }
    }
}

static void find_site(const capture *self, const dl_conda_record *python)
{
    dl_arena *arena = self->arena;
    const char *below = python->site_packages;
    if (!below && dl_is_file(dl_path_join(arena, self->root, "python.exe"))) {
        below = "Lib/site-packages";
    } else if (!below) {
        below =
            dl_format(arena, "lib/python%s/site-packages", dl_major_minor(arena, python->version));
    }
    *self->site = dl_path_join(arena, self->root, below);
}

static dl_status add_record(const capture *self, const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *json = NULL;
    dl_conda_record record;
    DL_TRY(dl_read_json(scratch, path, LARGEST_RECORD, &json, err));
    dl_conda_record_read(scratch, json, &record);
    if (!record.name || !record.version || !record.build) {
        dl_error_set(err, DL_EUSAGE, "%s has no name, version and build", path);
        return dl_hint(err, "install that package again with conda");
    }
    const char *spec = spec_of(scratch, &record, dl_json_str(json, "url"));
    if (dl_request_add_conda(self->arena, self->request, spec, path, err) != DL_OK) {
        return dl_wrap(err, "%s", path);
    }
    dl_conda_wants *wants = &self->request->conda_packages;
    wants->items[wants->len - 1].locked = true;
    if (dl_eq(record.name, "python")) {
        find_site(self, &record);
    }
    note_owned(self, json);
    return DL_OK;
}

/* Adds the variables set with `conda env config vars`. */
static dl_status add_variables(const capture *self, dl_error *err)
{
    const char *path = dl_path_join(self->arena, self->root, "conda-meta/state");
    cJSON *state = NULL;
    if (!dl_is_file(path)) {
        return DL_OK;
    }
    DL_TRY(dl_read_json(self->arena, path, DL_MIB, &state, err));
    const cJSON *variables = dl_json_get(state, "env_vars"), *each = NULL;
    cJSON_ArrayForEach (each, variables) {
        if (each->string && cJSON_IsString(each) && !dl_eq(each->valuestring, "***unset***")) {
            DL_TRY(conda_add_variable(self->arena, self->request, each->string, each->valuestring,
                                      err));
        }
    }
    return DL_OK;
}

dl_status conda_environment_read(dl_arena *arena, dl_plan_request *request, const char *root,
                                 const char **site, dl_map *owned, dl_error *err)
{
    capture self = {arena, request, root, site, owned};
    const char *folder = dl_path_join(arena, root, "conda-meta");
    dl_problems problems = {0};
    dl_strs names = {0};
    *site = NULL;
    DL_TRY(dl_list_dir(arena, folder, &names, err));
    DL_EACH (name, &names) {
        if (dl_ends(*name, ".json") && **name != '.' &&
            add_record(&self, dl_path_join(arena, folder, *name), err) != DL_OK) {
            dl_problems_add(arena, &problems, *name, err);
        }
    }
    DL_TRY(dl_problems_report(&problems, err));
    return add_variables(&self, err);
}
