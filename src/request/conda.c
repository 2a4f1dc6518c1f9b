/* The conda packages and channels of a request, and how a lock stores them. */
#include "conda_file.h"

#define MOST_PACKAGES 10000
#include "dlenv/net/variables.h"

#define MOST_CHANNELS 64
/* Stored in place of a URL or a folder, which could reveal a mirror, a credential or a local
 * path. */
#define UNRECORDED ":unrecorded"

/* Returns "3.10" for python=3.10, python=3.10.4 or python 3.10.*; NULL if no minor version is
 * pinned. */
static const char *pinned_python(dl_arena *arena, const dl_conda_spec *spec)
{
    if (!spec->version || strpbrk(spec->version, "<>!~|,(")) {
        return NULL;
    }
    dl_strs numbers = dl_fields(arena, spec->version, "=.*");
    uint64_t minor = 0;
    if (numbers.len < 2 || !dl_eq(numbers.items[0], "3") ||
        !dl_parse_u64(numbers.items[1], &minor)) {
        return NULL;
    }
    return dl_format(arena, "3.%" PRIu64, minor);
}

dl_status dl_request_add_conda(dl_arena *arena, dl_plan_request *request, const char *text,
                               const char *origin, dl_error *err)
{
    dl_conda_want want = {.origin = origin};
    DL_TRY(dl_conda_spec_parse(arena, text, &want.spec, err));
    if (request->conda_packages.len == MOST_PACKAGES) {
        return dl_fail(err, DL_EUSAGE, "there are more than %d conda packages", MOST_PACKAGES);
    }
    if (dl_eq(want.spec.name, "python") && pinned_python(arena, &want.spec)) {
        request->python = pinned_python(arena, &want.spec);
    }
    DL_PUSH(arena, &request->conda_packages, want);
    return DL_OK;
}

dl_status dl_request_add_channel(dl_arena *arena, dl_plan_request *request, const char *text,
                                 const char *folder, dl_error *err)
{
    const char *channel = dl_trim(arena, text);
    dl_variable variable;
    if (dl_variable_find(arena, channel, &variable) && variable.start == channel) {
        const char *value = dl_getenv(arena, variable.name);
        if (!value) {
            dl_error_set(err, DL_EUSAGE, "the environment variable %s is not set", variable.name);
            return dl_hint(err, "set it, or write the channel itself");
        }
        channel = dl_format(arena, "%s%s", value, variable.end);
    }
    const char *beside = dl_path_join(arena, folder, channel);
    bool has_slash = strpbrk(channel, "/\\") && !dl_channel_is_address(channel);
    if (*channel == '.' || (has_slash && dl_is_dir(dl_path_join(arena, beside, DL_CONDA_NOARCH)))) {
        channel = dl_path_absolute(arena, beside);
    }
    if (request->channels.len == MOST_CHANNELS) {
        return dl_fail(err, DL_EUSAGE, "there are more than %d channels", MOST_CHANNELS);
    }
    dl_strs_add(arena, &request->channels, channel);
    return DL_OK;
}

const dl_conda_want *dl_request_conda_want(const dl_plan_request *request, const char *name)
{
    DL_EACH (want, &request->conda_packages) {
        if (dl_eq(want->spec.name, name)) {
            return want;
        }
    }
    return NULL;
}

bool dl_request_drop_conda(dl_plan_request *request, const char *name)
{
    DL_SCRATCH(scratch);
    dl_conda_wants *wants = &request->conda_packages;
    const char *project = dl_pep_name(scratch, name);
    size_t count = wants->len;
    wants->len = 0;
    for (size_t i = 0; i < count; i++) {
        if (!dl_eq(dl_pep_name(scratch, wants->items[i].spec.name), project)) {
            wants->items[wants->len++] = wants->items[i];
        }
    }
    return wants->len < count;
}

void conda_file_blame(conda_file *file, size_t number, dl_error *err)
{
    const char *origin = dl_format(file->arena, "%s line %zu", file->path, number);
    dl_error_prefix(err, "%s", origin);
    dl_problems_add(file->arena, file->problems, origin, err);
}

void conda_file_add(conda_file *file, const char *text, size_t number, bool locked)
{
    dl_arena *arena = file->arena;
    dl_conda_wants *wants = &file->request->conda_packages;
    dl_strs fields = dl_fields(arena, text, "=");
    dl_error err;
    if (fields.len == 3 && dl_eq(fields.items[2], "pypi_0")) {
        const char *pin = dl_format(arena, "%s==%s", fields.items[0], fields.items[1]);
        DL_PUSH(arena, &file->pip, (pip_line){pin, number});
        return;
    }
    const char *origin = dl_format(arena, "%s line %zu", file->path, number);
    if (dl_request_add_conda(arena, file->request, text, origin, &err) == DL_OK) {
        wants->items[wants->len - 1].locked = locked;
        return;
    }
    if (dl_starts(text, "pip -")) {
        dl_error_hint(&err, "write `- pip:`, with a colon, above the list for pip");
    } else if (*text == '-' || strstr(text, "git+") || strstr(text, " @ ")) {
        dl_error_hint(&err, "what is meant for pip goes in a list below `- pip:`");
    }
    conda_file_blame(file, number, &err);
}

dl_status conda_add_variable(dl_arena *arena, dl_plan_request *request, const char *name,
                             const char *value, dl_error *err)
{
    const char *fault = dl_variable_fault(name, value);
    if (fault) {
        return dl_fail(err, DL_EUSAGE, "the variable `%.80s` %s", name, fault);
    }
    DL_PUSH(arena, &request->variables, dl_format(arena, "%s=%s", name, value));
    return DL_OK;
}

/* Storing */

static dl_status name_channel(dl_arena *arena, const dl_plan_request *request, dl_fetcher *fetcher,
                              const char *text, const char **name, dl_error *err)
{
    dl_channels channels;
    *name = text;
    if (dl_channel_is_address(text)) {
        DL_TRY(dl_channels_named(arena, fetcher, text, request->target.os, &channels, err));
        *name = dl_or(channels.items[0].name, UNRECORDED);
    }
    return DL_OK;
}

/* Returns the spec's text with `channel` in place of its own; with no channel for NULL. */
static const char *respell(dl_arena *arena, const dl_conda_spec *spec, const char *channel)
{
    dl_buf text = {.arena = arena};
    if (channel) {
        dl_buf_printf(&text, "%s::", channel);
    }
    dl_buf_puts(&text, spec->name);
    if (spec->version || spec->build) {
        dl_buf_printf(&text, " %s", dl_or(spec->version, "*"));
    }
    if (spec->build) {
        dl_buf_printf(&text, " %s", spec->build);
    }
    if (spec->build_number) {
        dl_buf_printf(&text, "[build_number='%s']", spec->build_number);
    }
    return text.data;
}

dl_status conda_store(dl_arena *arena, const dl_plan_request *request, dl_fetcher *fetcher,
                      cJSON *object, dl_error *err)
{
    dl_strs specs = {0}, locked = {0}, channels = {0};
    const char *name = NULL;
    DL_EACH (channel, &request->channels) {
        DL_TRY(name_channel(arena, request, fetcher, *channel, &name, err));
        dl_strs_add(arena, &channels, name);
    }
    DL_EACH (want, &request->conda_packages) {
        const char *text = want->spec.text;
        if (want->spec.channel && (want->spec.file || dl_channel_is_address(want->spec.channel))) {
            DL_TRY(name_channel(arena, request, fetcher, want->spec.channel, &name, err));
            bool is_named = !dl_eq(name, UNRECORDED);
            text = respell(arena, &want->spec, is_named ? name : NULL);
            if (!is_named && !want->locked) {
                dl_strs_add(arena, &channels, UNRECORDED);
            }
        }
        DL_PUSH(arena, &specs, text);
        if (want->locked) {
            DL_PUSH(arena, &locked, want->spec.name);
        }
    }
    const struct {
        const char *key;
        const dl_strs *list;
    } lists[] = {{"conda_packages", &specs}, {"conda_locked", &locked}, {"channels", &channels}};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        if (lists[i].list->len > 0) {
            dl_json_add_strs(object, lists[i].key, lists[i].list);
        }
    }
    return DL_OK;
}

/* A lock is untrusted, so none of its lines may send dlenv to a folder or a host. */
dl_status conda_recall(dl_arena *arena, dl_plan_request *request, const cJSON *object,
                       dl_error *err)
{
    dl_strs channels = dl_json_strs(arena, object, "channels");
    if (request->channels.len == 0) {
        DL_EACH (channel, &channels) {
            if (dl_eq(*channel, UNRECORDED) || dl_channel_is_address(*channel)) {
                dl_error_set(err, DL_EUSAGE,
                             "the lock was made with a --channel that it does not record");
                return dl_hint(err, "give each --channel again, or the whole request");
            }
        }
        request->channels = channels;
    }
    dl_strs specs = dl_json_strs(arena, object, "conda_packages");
    dl_strs locked = dl_json_strs(arena, object, "conda_locked");
    DL_EACH (text, &specs) {
        if (dl_request_add_conda(arena, request, *text, "the lock's request", err) != DL_OK) {
            return dl_wrap(err, "the lock's request");
        }
        dl_conda_want *want = &request->conda_packages.items[request->conda_packages.len - 1];
        if (want->spec.channel && dl_channel_is_address(want->spec.channel)) {
            return dl_fail(err, DL_EUSAGE, "the lock's request has a URL for %s", want->spec.name);
        }
        want->locked = dl_strs_has(&locked, want->spec.name);
    }
    return DL_OK;
}
