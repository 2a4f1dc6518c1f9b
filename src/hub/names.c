/* The names of repositories, and the paths of their files in a source. */
#include "parts.h"

#define DATASETS "datasets/"

bool dl_is_hub_source(const char *source)
{
    return dl_eq(source, DL_SOURCE_HUGGINGFACE) || dl_eq(source, DL_SOURCE_MODELSCOPE);
}

static const char *default_branch(const char *source)
{
    if (dl_eq(source, DL_SOURCE_MODELSCOPE)) {
        return "master";
    }
    return "main";
}

const char *dl_hub_revision(const dl_hub_spec *spec)
{
    return dl_or(spec->revision, default_branch(spec->source));
}

static dl_status check_for_modelscope(const dl_hub_spec *spec, dl_error *err)
{
    if (spec->is_dataset) {
        dl_error_set(err, DL_EUSAGE, "dlenv cannot list ModelScope's data set %s", spec->name);
        return dl_hint(err, "download it with ModelScope's client, and give --data NAME=FOLDER");
    }
    if (!strchr(spec->name, '/') || strchr(dl_hub_revision(spec), '/')) {
        dl_error_set(err, DL_EUSAGE, "%s@%s names no model of ModelScope's", spec->name,
                     dl_hub_revision(spec));
        return dl_hint(err, "write ms:ORG/NAME, and a revision that has no `/`");
    }
    return DL_OK;
}

dl_status dl_hub_spec_parse(dl_arena *arena, const char *text, bool is_dataset, dl_hub_spec *spec,
                            dl_error *err)
{
    char *name = dl_trim(arena, text);
    const char *lower = dl_lower(arena, name);
    *spec = (dl_hub_spec){.source = DL_SOURCE_HUGGINGFACE, .is_dataset = is_dataset};
    if (strstr(name, "://")) {
        dl_error_set(err, DL_EUSAGE, "%.200s is a URL, and a repository is given by its name",
                     dl_url_redact(arena, name));
        return dl_hint(err, "write ORG/NAME; HF_ENDPOINT names another hub");
    }
    if (dl_starts(lower, "ms:")) {
        spec->source = DL_SOURCE_MODELSCOPE;
    }
    if (dl_starts(lower, "ms:") || dl_starts(lower, "hf:")) {
        name += strlen("hf:");
    }
    if (dl_starts(name, DATASETS)) {
        spec->is_dataset = true;
        name += strlen(DATASETS);
    }
    char *at = strchr(name, '@');
    if (at) {
        *at = '\0';
        const char *commit = dl_lower(arena, at + 1);
        spec->revision = dl_is_commit(commit) ? commit : at + 1;
    }
    spec->name = name;
    if (!dl_is_repository_name(name)) {
        dl_error_set(err, DL_EUSAGE, "`%.200s` is not the name of a repository", name);
        return dl_hint(err, "write ORG/NAME or ORG/NAME@REVISION; --data NAME=PATH takes a folder");
    }
    if (spec->revision && !dl_is_revision_name(spec->revision)) {
        dl_error_set(err, DL_EUSAGE, "`%.200s` is not a revision of %s", spec->revision, name);
        return dl_hint(err, "give a branch, a tag or a commit after the `@`");
    }
    if (dl_eq(spec->revision, default_branch(spec->source))) {
        spec->revision = NULL;
    }
    if (dl_eq(spec->source, DL_SOURCE_MODELSCOPE)) {
        return check_for_modelscope(spec, err);
    }
    return DL_OK;
}

const char *dl_hub_spec_text(dl_arena *arena, const dl_hub_spec *spec)
{
    dl_buf text = {.arena = arena};
    if (dl_eq(spec->source, DL_SOURCE_MODELSCOPE)) {
        dl_buf_puts(&text, "ms:");
    }
    dl_buf_puts(&text, spec->name);
    if (spec->revision) {
        dl_buf_printf(&text, "@%s", spec->revision);
    }
    return dl_buf_str(&text);
}

const char *dl_hub_split_pattern(dl_arena *arena, const char *text, const char **name)
{
    const char *colon = strchr(text, ':');
    const char *start = colon ? dl_strndup(arena, text, (size_t)(colon - text)) : NULL;
    *name = NULL;
    if (!colon || !dl_is_repository_name(start)) {
        return text;
    }
    *name = start;
    return colon + 1;
}

const char *dl_hub_pin(const dl_hub_repo *repo)
{
    if (dl_eq(repo->spec.source, DL_SOURCE_MODELSCOPE)) {
        return dl_hub_revision(&repo->spec);
    }
    return repo->commit;
}

const char *dl_hub_file_path(dl_arena *arena, const dl_hub_repo *repo, const char *path)
{
    return dl_format(arena, "%s%s/resolve/%s/%s", repo->spec.is_dataset ? DATASETS : "", repo->id,
                     dl_hub_pin(repo), path);
}

bool dl_hub_parse_file_path(dl_arena *arena, const dl_place *place, dl_hub_spec *spec,
                            const char **path)
{
    if (!dl_is_hub_source(place->source) || !place->path) {
        return false;
    }
    const char *name = place->path;
    *spec = (dl_hub_spec){.source = place->source, .is_dataset = dl_starts(name, DATASETS)};
    if (spec->is_dataset) {
        name += strlen(DATASETS);
    }
    /* The oldest repositories have no organisation, and a repository may be called "resolve". */
    const char *end = strchr(name, '/');
    const char *second = end ? strchr(end + 1, '/') : NULL;
    if (second && dl_starts(second, "/resolve/")) {
        end = second;
    }
    if (!end || !dl_starts(end, "/resolve/")) {
        return false;
    }
    const char *pin = end + strlen("/resolve/");
    const char *slash = strchr(pin, '/');
    if (!slash) {
        return false;
    }
    spec->name = dl_strndup(arena, name, (size_t)(end - name));
    spec->revision = dl_strndup(arena, pin, (size_t)(slash - pin));
    *path = slash + 1;
    return dl_is_repository_name(spec->name);
}
