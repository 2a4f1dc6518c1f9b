/* Writes conda-meta/, which conda and mamba read to list and extend the environment (CEP 32). */
#include "dlenv/platform/calendar.h"
#include "place.h"

/* conda identifies a channel by its publisher's URL, whichever mirror served it. */
static const char *channel_url(dl_arena *arena, const dl_artifact *artifact)
{
    const char *url = "file:///dlenv";
    const char *name = artifact->conda->channel;
    if (name && !strchr(name, ':')) {
        const char *host = "conda.anaconda.org";
        if (dl_starts(name, "pkgs/")) {
            host = "repo.anaconda.com";
        }
        url = dl_format(arena, "https://%s/%s", host, name);
    } else if (dl_eq(artifact->source, DL_SOURCE_URL) && !dl_artifact_hides_secret(artifact)) {
        url = dl_path_parent(arena, dl_path_parent(arena, artifact->path));
    }
    return url;
}

static void add_path(cJSON *paths, const linked_file *file)
{
    cJSON *object = dl_json_add_object(paths, NULL);
    dl_json_add_str(object, "_path", file->path);
    dl_json_add_str(object, "path_type", file->type);
    if (!file->member || file->member->kind != DL_REGULAR) {
        return;
    }
    if (file->listed->placeholder) {
        dl_json_add_str(object, "prefix_placeholder", file->listed->placeholder);
        dl_json_add_str(object, "file_mode", file->listed->is_binary ? "binary" : "text");
    }
    dl_json_add_str(object, "sha256", file->member->sha256);
    dl_json_add_str(object, "sha256_in_prefix", file->installed->sha256);
    dl_json_add_u64(object, "size_in_bytes", file->member->size);
}

static placement text_file(const char *path, const char *text, const part *owner)
{
    return (placement){{path, DL_REGULAR, .size = strlen(text)}, owner, .bytes = text};
}

placement package_record(const part *package, const linked_files *files)
{
    DL_SCRATCH(scratch);
    const dl_artifact *artifact = package->artifact;
    const dl_conda_record *record = &artifact->conda->record;
    const char *channel = channel_url(scratch, artifact);
    cJSON *json = dl_json_new(scratch);
    dl_conda_record_write(record, json);
    dl_json_add_str(json, "channel", channel);
    dl_json_add_str(json, "fn", artifact->file);
    dl_json_add_str(json, "url",
                    dl_format(scratch, "%s/%s/%s", channel, record->subdir, artifact->file));
    cJSON *names = dl_json_add_array(json, "files");
    cJSON *data = dl_json_add_object(json, "paths_data");
    dl_json_add_u64(data, "paths_version", 1);
    cJSON *paths = dl_json_add_array(data, "paths");
    DL_EACH (file, files) {
        dl_json_add_str(names, NULL, file->path);
        add_path(paths, file);
    }
    const char *path = dl_format(package->arena, CONDA_META "/%s-%s-%s.json", record->name,
                                 record->version, record->build);
    return text_file(path, dl_json_print(package->arena, json), package);
}

/* The text of conda-meta/history. It is dated by the newest package, so that equal locks produce
 * equal bytes. */
static const char *history(const conda_environment *self)
{
    dl_arena *arena = self->job->arena;
    dl_buf added = {.arena = arena};
    uint64_t newest = 0;
    DL_EACH (package, &self->packages) {
        const dl_artifact *artifact = package->part->artifact;
        const dl_conda_record *record = &artifact->conda->record;
        newest = DL_MAX(newest, record->timestamp);
        dl_buf_printf(&added, "+%s/%s::%s-%s-%s\n", channel_url(arena, artifact), record->subdir,
                      record->name, record->version, record->build);
    }
    dl_strs specs = dl_lock_conda_specs(arena, self->job->lock), quoted = {0};
    DL_EACH (spec, &specs) {
        if (!strpbrk(*spec, "\"\\\r\n")) {
            DL_PUSH(arena, &quoted, dl_format(arena, "\"%s\"", *spec));
        }
    }
    return dl_format(arena, "==> %s <==\n# cmd: dlenv install\n%s# update specs: [%s]\n",
                     dl_format_utc(arena, "%Y-%m-%d %H:%M:%S", (int64_t)(newest / 1000)),
                     dl_buf_str(&added), dl_join(arena, &quoted, ", "));
}

meta_files environment_records(const conda_environment *self)
{
    const job *owner = self->job;
    meta_files files = {0};
    DL_PUSH(owner->arena, &files, text_file(CONDA_META "/history", history(self), NULL));
    dl_strs variables = dl_json_strs(owner->arena, owner->lock->request, "variables");
    if (variables.len == 0 && !dl_entries_find(&owner->old_files, CONDA_META "/state")) {
        return files;
    }
    cJSON *state = dl_json_new(owner->arena);
    cJSON *values = dl_json_add_object(state, "env_vars");
    DL_EACH (variable, &variables) {
        size_t length = strcspn(*variable, "=");
        const char *value = *variable + length;
        dl_json_add_str(values, dl_strndup(owner->arena, *variable, length),
                        value + (*value != '\0'));
    }
    DL_PUSH(owner->arena, &files,
            text_file(CONDA_META "/state", dl_json_print(owner->arena, state), NULL));
    return files;
}
