/* A dlenv server, whose URLs follow the remote's layout. For reading, any web server that serves a
 * folder remote works too. */
#include "backend.h"

static const char *server_url(dl_arena *arena, const dl_remote *remote, const char *key)
{
    const dl_url *base = remote->place;
    if (!base->user) {
        return dl_format(arena, "%s%s", base->text, key);
    }
    const char *login = dl_format(arena, "%s:%s", dl_url_encode(arena, base->user),
                                  dl_url_encode(arena, dl_or(base->password, "")));
    return dl_format(arena, "%.*s%s@%s%s%s", (int)(strlen(base->origin) - strlen(base->host)),
                     base->origin, dl_replace(arena, login, "/", "%2F"), base->host, base->path,
                     key);
}

static dl_status refusal(const dl_remote *remote, const remote_call *call,
                         const remote_answer *answer, dl_error *err)
{
    /* Quote a dlenv server's one line of plain text, but not a proxy's HTML page. */
    int length = *answer->body == '<' ? 0 : (int)DL_MIN(strcspn(answer->body, "\r\n"), 400);
    dl_error_set(err, answer->status == 422 ? DL_EINTEGRITY : DL_ENETWORK,
                 "%s answered HTTP %d to %s %s%s%.*s", remote->label, answer->status, call->method,
                 call->url->path, length ? ": " : "", length, answer->body);
    switch (answer->status) {
    case 401:
    case 403:
        return dl_hint(err, "give its token with --token %s=TOKEN, or DLENV_TOKEN=%s=TOKEN",
                       call->url->host, call->url->host);
    case 407:
        return dl_hint(err, DL_PROXY_HINT);
    case 405:
        return dl_hint(err, "a server takes pushes once it is started with --write-token-file");
    case 409:
        return dl_hint(err, "push again");
    case 413:
        return dl_hint(err, "raise the server's --max-upload, and the limit of any proxy");
    case 422:
        return dl_hint(err, "check the file with `dlenv verify` or `dlenv cache verify`");
    case 507:
        return dl_hint(err, "free some of the server's disk, or lower its --max-size");
    default:
        return dl_hint(err, "check that this is the address of a dlenv server, and see its log");
    }
}

/* Sends a request. Any unsuccessful answer is an error, except a 404 to a request with no body. */
static dl_status ask(dl_arena *arena, dl_remote *remote, const char *key, remote_call call,
                     remote_answer *answer, dl_error *err)
{
    dl_url url;
    if (!dl_url_parse(arena, NULL, server_url(arena, remote, key), &url)) {
        return dl_fail(err, DL_EUSAGE, "the address of %s is too long", remote->label);
    }
    call.url = &url;
    DL_TRY(remote_exchange(arena, remote, &call, answer, err));
    bool absent = answer->status == 404 && !call.bytes && !call.file;
    if (answer->status / 100 == 2 || absent) {
        return DL_OK;
    }
    return refusal(remote, &call, answer, err);
}

static dl_status server_stat(dl_remote *remote, const char *key, bool *found, uint64_t *size,
                             dl_error *err)
{
    DL_SCRATCH(scratch);
    remote_answer answer;
    DL_TRY(ask(scratch, remote, key, (remote_call){.method = "HEAD"}, &answer, err));
    *found = answer.status != 404;
    *size = answer.length;
    return DL_OK;
}

static dl_status server_read(dl_arena *arena, dl_remote *remote, const char *key,
                             dl_remote_text *seen, dl_error *err)
{
    remote_answer answer;
    DL_TRY(ask(arena, remote, key, (remote_call){.method = "GET"}, &answer, err));
    *seen = remote_answer_text(&answer);
    return DL_OK;
}

static dl_status server_write(dl_remote *remote, const char *key, const char *text,
                              dl_remote_condition *condition, dl_error *err)
{
    DL_SCRATCH(scratch);
    remote_answer answer = {0};
    remote_call call = {.method = "PUT", .bytes = text, .size = strlen(text)};
    remote_add_condition(scratch, condition, &call.headers);
    dl_status status = ask(scratch, remote, key, call, &answer, err);
    if (condition && answer.status == 412) {
        condition->failed = true;
        return DL_OK;
    }
    return status;
}

static dl_status server_upload(dl_remote *remote, const char *key, const char *path,
                               const char *sha256, const dl_meter *meter, dl_error *err)
{
    (void)sha256; /* the server checks the bytes against the key */
    DL_SCRATCH(scratch);
    remote_answer answer;
    remote_call call = {.method = "PUT", .meter = meter};
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &call.file, err));
    DL_TRY(dl_file_size(call.file, &call.size, err));
    return ask(scratch, remote, key, call, &answer, err);
}

static dl_status server_remove(dl_remote *remote, const char *key, dl_error *err)
{
    DL_SCRATCH(scratch);
    remote_answer answer;
    return ask(scratch, remote, key, (remote_call){.method = "DELETE"}, &answer, err);
}

static dl_status server_list(dl_arena *arena, dl_remote *remote, dl_remote_names *names,
                             dl_error *err)
{
    dl_remote_text page;
    cJSON *json = NULL;
    const cJSON *entry = NULL;
    DL_TRY(server_read(arena, remote, DL_REMOTE_NAMES, &page, err));
    if (!page.text || dl_json_parse(arena, page.text, remote->label, &json, err) != DL_OK) {
        dl_error_set(err, DL_ENETWORK, "%s gives no list of stacks", remote->label);
        return dl_hint(err, "check that this is the address of a dlenv server");
    }
    DL_TRY(dl_json_check_format(json, 1, remote->label, err));
    const cJSON *list = dl_json_get(json, "names");
    cJSON_ArrayForEach (entry, list) {
        if (entry->string && cJSON_IsString(entry)) {
            DL_PUSH(arena, names, {entry->string, entry->valuestring});
        }
    }
    return DL_OK;
}

dl_status remote_open_server(dl_arena *arena, const char *url, dl_remote *remote, dl_error *err)
{
    static const remote_backend backend = {server_stat,   server_read, server_write, server_upload,
                                           server_remove, server_list, server_url};
    dl_url *base = DL_NEW(arena, dl_url);
    DL_TRY(dl_mirror_base(arena, url, base, err));
    remote->backend = &backend;
    remote->place = base;
    remote->label = dl_strndup(arena, base->text, strlen(base->text) - dl_ends(base->text, "/"));
    return DL_OK;
}
