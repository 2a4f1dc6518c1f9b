/* Parses image references, and sends requests to a registry. */
#include "registry.h"

#define DIGEST_MARK "@sha256:"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-:[]"

bool dl_is_reference(const char *text)
{
    DL_SCRATCH(scratch);
    const char *lower = dl_lower(scratch, text);
    return dl_starts(lower, "oci://") || dl_starts(lower, "docker://");
}

static dl_status refuse_reference(const char *text, const char *fault, dl_error *err)
{
    DL_SCRATCH(scratch);
    /* Keep anything before an @ out of the message: it may be a password. */
    const char *at = strrchr(text, '@');
    if (at && !dl_starts(at, DIGEST_MARK)) {
        text = at + 1;
    }
    dl_error_set(err, DL_EUSAGE, "`%.200s` names no image: %s", dl_printable(scratch, text), fault);
    return dl_hint(err, "write oci://HOST/NAME:TAG, as in oci://harbor.lab/ml/torch:2.5; a login "
                        "comes from `docker login`");
}

dl_status dl_reference_parse(dl_arena *arena, const char *text, dl_reference *reference,
                             dl_error *err)
{
    *reference = (dl_reference){.tag = "latest"};
    if (!dl_is_reference(text)) {
        return refuse_reference(text, "it does not start with oci://", err);
    }
    char *host = dl_trim(arena, strstr(text, "://") + strlen("://"));
    char *digest = strstr(host, DIGEST_MARK);
    if (digest) {
        *digest = '\0';
        reference->sha256 = digest + strlen(DIGEST_MARK);
    }
    char *name = strchr(host, '/');
    if (!name) {
        return refuse_reference(host, "it needs both a host and a name", err);
    }
    *name++ = '\0';
    reference->host = dl_lower(arena, host);
    if (!*host || reference->host[strspn(reference->host, HOST_CHARACTERS)]) {
        return refuse_reference(host, "that is not a host name", err);
    }
    char *tag = strchr(name, ':');
    if (tag) {
        *tag = '\0';
        reference->tag = tag + 1;
    }
    if (digest && !dl_is_sha256(reference->sha256)) {
        return refuse_reference(text, "a digest has 64 hex digits", err);
    }
    if (!dl_oci_is_name(name)) {
        return refuse_reference(text, "a name has small letters and digits, with . _ - / between",
                                err);
    }
    if (!dl_oci_is_tag(reference->tag)) {
        return refuse_reference(text, "a tag has up to 128 letters, digits and . _ -", err);
    }
    reference->name = name;
    if (dl_eq(reference->host, "docker.io") && !strchr(name, '/')) {
        reference->name = dl_format(arena, "library/%s", name);
    }
    return DL_OK;
}

dl_status registry_refusal(const dl_registry *self, const remote_answer *answer, const char *action,
                           dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *json = NULL;
    const char *reason = NULL;
    if (dl_json_parse(scratch, answer->body, "", &json, err) == DL_OK) {
        reason = dl_json_str(cJSON_GetArrayItem(dl_json_get(json, "errors"), 0), "message");
    }
    dl_error_set(err, DL_ENETWORK, "%s would not %s: HTTP %d", self->remote.label, action,
                 answer->status);
    if (reason) {
        dl_error_set(err, DL_ENETWORK, "%s, %.300s", err->message, dl_printable(scratch, reason));
    }
    switch (answer->status) {
    case 401:
    case 403:
        return dl_hint(err, "check the name, and run `docker login %s` as a user who may do that",
                       self->reference.host);
    case 404:
        return dl_hint(err, "check the name and the tag; some registries need the project or "
                            "repository to be made first");
    case 407:
        return dl_hint(err, DL_PROXY_HINT);
    case 413:
        return dl_hint(err, "raise the limit on uploads of the proxy in front of the registry");
    default:
        return dl_hint(err, "see the registry's log; blobs that have arrived are not sent twice");
    }
}

/* Sends the login only to the registry itself, not to a storage host that it passes an upload
 * to. */
static dl_status send_call(dl_arena *arena, dl_registry *self, remote_call call,
                           const char *authorization, remote_answer *answer, dl_error *err)
{
    call.headers = dl_strs_of(arena, call.headers.items, call.headers.len);
    if (authorization && dl_eq(call.url->origin, self->base.origin)) {
        DL_PUSH(arena, &call.headers, authorization);
    }
    return remote_exchange(arena, &self->remote, &call, answer, err);
}

dl_status registry_ask(dl_arena *arena, dl_registry *self, const char *place, remote_call call,
                       remote_answer *answer, dl_error *err)
{
    dl_url url;
    if (!dl_url_parse(arena, self->base.text, place, &url) || dl_url_is_file(url.text) ||
        (dl_starts(self->base.origin, "https:") && !dl_starts(url.origin, "https:"))) {
        dl_error_set(err, DL_ENETWORK, "%s leads on to an address that is not as safe as its own",
                     self->remote.label);
        return dl_hint(err, "have the proxy in front of it send X-Forwarded-Proto");
    }
    call.url = &url;
    dl_mutex_lock(self->mutex);
    const char *used = self->authorization;
    dl_mutex_unlock(self->mutex);
    DL_TRY(send_call(arena, self, call, used, answer, err));
    if (answer->status != 401 || !answer->challenge || !dl_eq(url.origin, self->base.origin)) {
        return DL_OK;
    }
    dl_status status = DL_OK;
    dl_mutex_lock(self->mutex);
    if (self->authorization == used) { /* else another thread has just logged in */
        status = registry_log_in(self, answer->challenge, err);
    }
    used = self->authorization;
    dl_mutex_unlock(self->mutex);
    DL_TRY(status);
    return send_call(arena, self, call, used, answer, err);
}

static dl_status set_base(dl_arena *arena, dl_registry *self, const char *scheme, dl_error *err)
{
    const char *host = self->reference.host;
    if (dl_eq(host, "docker.io")) {
        host = "registry-1.docker.io";
    }
    const char *text = dl_format(arena, "%s://%s/v2/%s/", scheme, host, self->reference.name);
    if (!dl_url_parse(arena, NULL, text, &self->base)) {
        return refuse_reference(host, "that is not a host name", err);
    }
    return DL_OK;
}

static dl_status greet(dl_arena *arena, dl_registry *self, remote_answer *answer, dl_error *err)
{
    dl_url root;
    dl_url_parse(arena, self->base.text, "/v2/", &root);
    return remote_exchange(arena, &self->remote, &(remote_call){.method = "GET", .url = &root},
                           answer, err);
}

static void release_arena(void *arena)
{
    dl_arena_free(arena);
}

dl_status dl_registry_open(dl_arena *arena, dl_pool *pool, const dl_reference *reference,
                           bool plain_http, dl_registry **registry, dl_error *err)
{
    dl_registry *self = *registry = DL_NEW(arena, dl_registry);
    *self = (dl_registry){.reference = *reference, .mutex = dl_mutex_new(arena)};
    self->arena = dl_arena_new();
    dl_defer(arena, release_arena, self->arena);
    self->remote.pool = pool;
    self->remote.label = dl_format(arena, "oci://%s/%s", reference->host, reference->name);
    remote_answer answer = {0};
    DL_TRY(set_base(arena, self, "http", err));
    if (plain_http || dl_url_is_loopback(&self->base)) {
        DL_TRY(greet(arena, self, &answer, err));
    }
    /* Try HTTPS after a 400 too: Go's servers and nginx answer so to plain HTTP on a TLS port. */
    if (!plain_http && (answer.status == 0 || answer.status == 400)) {
        DL_TRY(set_base(arena, self, "https", err));
        if (greet(arena, self, &answer, err) != DL_OK) {
            return dl_hint(err, "%s; a registry without TLS needs --plain-http", err->hint);
        }
    }
    if (answer.status == 404) {
        dl_error_set(err, DL_ENETWORK, "%s is not a registry: it has no /v2/", self->base.origin);
        return dl_hint(err, "check the host and the port");
    }
    return DL_OK;
}
