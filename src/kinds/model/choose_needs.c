/* What a model loads from other repositories: an adapter's base, and the code of `auto_map`. */
#include "choose.h"

#define LARGEST_CONFIG (16 * DL_MIB)

typedef struct {
    planner *p;
    const selection *chosen;
    repo_needs *needs;
} search;

static void add_need(const search *self, const char *name, const char *revision, bool only_code)
{
    dl_hub_spec spec = {self->chosen->spec.source, false, dl_strdup(self->p->arena, name), NULL};
    if (revision && dl_is_revision_name(revision) && !dl_eq(revision, dl_hub_revision(&spec))) {
        spec.revision = dl_strdup(self->p->arena, revision);
    }
    DL_PUSH(self->p->arena, self->needs, {spec, only_code});
}

static void read_base(const search *self, const cJSON *config)
{
    const char *base = dl_json_str(config, "base_model_name_or_path");
    if (dl_is_repository_name(base)) {
        add_need(self, base, dl_json_str(config, "revision"), false);
    } else if (base && *base) {
        plan_note(
            self->p,
            "%s is an adapter, and its base model is missing: `%.200s` is not a repository; add "
            "the base with --model",
            self->chosen->spec.name, dl_printable(self->p->arena, base));
    }
}

/* Handles a class reference: "MODULE.Class", or "ORG/NAME--MODULE.Class" in another repository. */
static void read_class(const search *self, const char *reference)
{
    DL_SCRATCH(scratch);
    const char *mark = strstr(reference, "--");
    if (mark) {
        const char *name = dl_strndup(scratch, reference, (size_t)(mark - reference));
        if (dl_is_repository_name(name)) {
            add_need(self, name, NULL, true);
            return;
        }
    }
    const char *module = dl_format(scratch, "%.*s.py", (int)strcspn(reference, "."), reference);
    if (!dl_hub_find_file(&self->chosen->taken, module)) {
        plan_note(self->p, "%s names code that is missing: %.200s", self->chosen->spec.name,
                  dl_printable(scratch, module));
    }
}

/* Recursive, since a tokenizer's entry is a list of classes, one of which may be null. */
static void read_auto_map(const search *self, const cJSON *value)
{
    const cJSON *inner = NULL;
    if (cJSON_IsString(value)) {
        read_class(self, value->valuestring);
    }
    cJSON_ArrayForEach (inner, value) {
        read_auto_map(self, inner);
    }
}

static dl_status read_config(const search *self, const dl_hub_file *file, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_hub_repo *repo = &self->chosen->repo;
    /* Fetch it as an artifact, so that the store has it for the bundle and for offline planning. */
    dl_artifact artifact = {.kind = DL_KIND_MODEL,
                            .source = repo->spec.source,
                            .file = dl_path_join(scratch, repo->spec.name, file->path),
                            .path = dl_hub_file_path(scratch, repo, file->path),
                            .sha256 = file->sha256,
                            .size = file->size,
                            .restricted = repo->access != DL_HUB_PUBLIC};
    dl_blob blob;
    cJSON *config = NULL;
    dl_error malformed;
    DL_TRY(dl_fetch_artifact(scratch, self->p->fetcher, &artifact, &blob, err));
    char *text = NULL;
    DL_TRY(dl_read_file(scratch, blob.path, LARGEST_CONFIG, &text, NULL, err));
    if (!strstr(text, "\"auto_map\"") && !strstr(text, "\"base_model_name_or_path\"")) {
        return DL_OK;
    }
    /* Python writes Infinity and NaN, which are not valid JSON. */
    text = dl_replace(scratch, dl_replace(scratch, text, " Infinity", " 0"), " NaN", " 0");
    if (dl_json_parse(scratch, text, file->path, &config, &malformed) != DL_OK) {
        plan_note(self->p, "%s is not valid JSON, so what it needs is unknown", artifact.file);
        return DL_OK;
    }
    if (dl_eq(dl_path_name(file->path), "adapter_config.json")) {
        read_base(self, config);
    }
    read_auto_map(self, dl_json_get(config, "auto_map"));
    return DL_OK;
}

dl_status find_needs(planner *p, const selection *chosen, repo_needs *needs, dl_error *err)
{
    search self = {p, chosen, needs};
    if (chosen->spec.is_dataset) {
        return DL_OK;
    }
    DL_EACH (file, &chosen->taken) {
        bool is_at_top = !strchr(file->path, '/');
        bool is_config = is_at_top ? dl_ends(file->path, "config.json")
                                   : dl_ends(file->path, "/adapter_config.json");
        if (is_config && file->size <= LARGEST_CONFIG) {
            DL_TRY(read_config(&self, file, err));
        }
    }
    return DL_OK;
}
