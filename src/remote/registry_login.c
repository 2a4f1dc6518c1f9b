/* Logging in to a registry as Docker does: with its config.json, and by password or by token. */
#include <openssl/evp.h>

#include "registry.h"

/* Docker Hub's key in config.json. */
#define DOCKER_HUB "https://index.docker.io/v1/"
#define HELPER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define HELPER_PATIENCE_MS 60000

challenge registry_parse_challenge(dl_arena *arena, const char *header)
{
    challenge found = {.is_bearer = dl_starts(dl_lower(arena, header), "bearer")};
    for (const char *rest = header + strcspn(header, " "); strchr(rest, '=');) {
        rest += strspn(rest, " ,");
        size_t length = strcspn(rest, "=");
        const char *key = dl_trim(arena, dl_strndup(arena, rest, length));
        rest += length + 1;
        bool is_quoted = *rest == '"';
        rest += is_quoted;
        length = strcspn(rest, is_quoted ? "\"" : ",");
        if (dl_eq_nocase(key, "realm")) {
            found.realm = dl_strndup(arena, rest, length);
        } else if (dl_eq_nocase(key, "service")) {
            found.service = dl_strndup(arena, rest, length);
        }
        rest += length + (rest[length] != '\0');
    }
    return found;
}

/* Returns the host's entry, or NULL. Its key is a host name, or a URL from older Docker
 * versions. */
static const cJSON *entry_for(dl_arena *arena, const cJSON *table, const char *host)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, table) {
        const char *key = dl_or(entry->string, "");
        if (strstr(key, "://")) {
            key = strstr(key, "://") + strlen("://");
            key = dl_strndup(arena, key, strcspn(key, "/"));
        }
        if (dl_eq_nocase(key, host) ||
            (dl_eq(key, "index.docker.io") && dl_eq(host, "docker.io"))) {
            return entry;
        }
    }
    return NULL;
}

static const char *filled(const char *text)
{
    return text && *text ? text : NULL;
}

login registry_find_login(dl_arena *arena, const cJSON *config, const char *host,
                          const char **helper)
{
    const cJSON *entry = entry_for(arena, dl_json_get(config, "auths"), host);
    login found = {filled(dl_json_str(entry, "username")), filled(dl_json_str(entry, "password")),
                   filled(dl_json_str(entry, "identitytoken"))};
    const char *encoded = filled(dl_json_str(entry, "auth"));
    if (encoded) {
        char *pair = dl_alloc(arena, strlen(encoded) + 1, 1);
        EVP_DecodeBlock((unsigned char *)pair, (const unsigned char *)encoded,
                        (int)strlen(encoded));
        char *colon = strchr(pair, ':');
        if (colon) {
            *colon = '\0';
            found.user = pair;
            found.password = colon + 1;
        }
    }
    *helper =
        filled(cJSON_GetStringValue(entry_for(arena, dl_json_get(config, "credHelpers"), host)));
    if (!*helper && !found.user && !found.identity_token) {
        *helper = filled(dl_json_str(config, "credsStore"));
    }
    return found;
}

/* Asks a credential helper for the login. It reads the host from standard input, which dl_run
 * cannot supply, so it runs through a shell. */
static login ask_helper(dl_registry *self, const char *helper)
{
    dl_arena *arena = self->arena;
    const dl_events *events = &dl_pool_context(self->remote.pool)->events;
    const char *host = self->reference.host;
    const char *program = dl_format(arena, "docker-credential-%s", helper);
    if (helper[strspn(helper, HELPER_CHARACTERS)] || !dl_which(arena, program)) {
        dl_warn(events, "Docker's settings keep the login in %s, which is not on PATH",
                dl_printable(arena, program));
        return (login){0};
    }
    if (dl_eq(host, "docker.io")) {
        host = DOCKER_HUB;
    }
    dl_command command = {.timeout_ms = HELPER_PATIENCE_MS};
    if (dl_host_os() == DL_WINDOWS) { /* neither name has a cmd metacharacter */
        command.argv = DL_STRS(arena, "cmd", "/d", "/c");
        command.raw_tail = dl_format(arena, "echo %s| %s get", host, program);
    } else {
        command.argv = DL_STRS(arena, "sh", "-c", "printf %s \"$1\" | \"$0\" get", program, host);
    }
    dl_outcome outcome;
    dl_error ignored; /* a helper fails for a host that it does not know */
    cJSON *json = NULL;
    if (dl_run(arena, &command, &outcome, &ignored) != DL_OK || outcome.exit_code != 0 ||
        dl_json_parse(arena, outcome.out, program, &json, &ignored) != DL_OK) {
        dl_detail(events, "%s has no login for %s", program, host);
        return (login){0};
    }
    const char *user = filled(dl_json_str(json, "Username"));
    if (dl_eq(user, "<token>")) {
        return (login){.identity_token = dl_json_str(json, "Secret")};
    }
    return (login){user, dl_json_str(json, "Secret"), NULL};
}

static void add_file(dl_arena *arena, dl_strs *files, const char *variable, const char *below)
{
    const char *value = dl_getenv(arena, variable);
    if (value) {
        DL_PUSH(arena, files, dl_format(arena, "%s%s", value, below));
    }
}

static dl_status read_login(dl_registry *self, dl_error *err)
{
    dl_arena *arena = self->arena;
    dl_strs files = {0};
    add_file(arena, &files, "REGISTRY_AUTH_FILE", "");
    add_file(arena, &files, "DOCKER_CONFIG", "/config.json");
    if (!dl_getenv(arena, "DOCKER_CONFIG")) {
        add_file(arena, &files, dl_host_os() == DL_WINDOWS ? "USERPROFILE" : "HOME",
                 "/.docker/config.json");
    }
    add_file(arena, &files, "XDG_RUNTIME_DIR", "/containers/auth.json");
    DL_EACH (file, &files) {
        if (dl_stat_path(*file).size == 0 || self->login.user || self->login.identity_token) {
            continue;
        }
        cJSON *config = NULL;
        const char *helper = NULL;
        DL_TRY(dl_read_json(arena, *file, DL_MIB, &config, err));
        self->login = registry_find_login(arena, config, self->reference.host, &helper);
        if (helper) {
            self->login = ask_helper(self, helper);
        }
    }
    self->has_read_login = true;
    return DL_OK;
}

static const char *basic_header(dl_arena *arena, const login *known)
{
    const char *pair = dl_format(arena, "%s:%s", known->user, dl_or(known->password, ""));
    char *encoded = dl_alloc(arena, strlen(pair) / 3 + 2, 4);
    EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)pair, (int)strlen(pair));
    return dl_format(arena, "Authorization: Basic %s", encoded);
}

static bool is_token(const char *text)
{
    for (const char *c = text; c && *c; c++) {
        if (*c <= ' ' || *c > '~') {
            return false;
        }
    }
    return filled(text) != NULL;
}

static dl_status get_token(dl_registry *self, const challenge *asked, dl_error *err)
{
    DL_SCRATCH(scratch);
    const login *known = &self->login;
    const char *scope = dl_format(scratch, "repository:%s:%s", self->reference.name,
                                  self->pushes ? "pull,push" : "pull");
    const char *query = dl_format(scratch, "scope=%s", dl_url_encode(scratch, scope));
    if (asked->service) {
        query = dl_format(scratch, "%s&service=%s", query, dl_url_encode(scratch, asked->service));
    }
    dl_url url;
    remote_call call = {.method = "GET", .url = &url};
    const char *address = dl_or(asked->realm, "");
    if (known->identity_token) {
        call.method = "POST";
        call.bytes =
            dl_format(scratch, "%s&client_id=dlenv&grant_type=refresh_token&refresh_token=%s",
                      query, dl_url_encode(scratch, known->identity_token));
        call.size = strlen(call.bytes);
        call.headers = DL_STRS(scratch, "Content-Type: application/x-www-form-urlencoded");
    } else {
        address = dl_format(scratch, "%s%c%s", address, strchr(address, '?') ? '&' : '?', query);
        if (known->user) {
            call.headers = DL_STRS(scratch, basic_header(scratch, known));
        }
    }
    if (!dl_url_parse(scratch, NULL, address, &url) || dl_url_is_file(url.text) ||
        (dl_starts(self->base.origin, "https:") && !dl_starts(url.origin, "https:"))) {
        dl_error_set(err, DL_ENETWORK, "%s names no token service that is as safe as itself",
                     self->remote.label);
        return dl_hint(err, "have its administrator give that service an https URL");
    }
    remote_answer answer;
    cJSON *json = NULL;
    DL_TRY(remote_exchange(scratch, &self->remote, &call, &answer, err));
    const char *token = NULL;
    if (answer.status == 200 && dl_json_parse(scratch, answer.body, "", &json, err) == DL_OK) {
        token = filled(dl_json_str(json, "token"));
        if (!token) {
            token = dl_json_str(json, "access_token");
        }
    }
    if (!is_token(token)) {
        return registry_refusal(self, &answer, "give a token", err);
    }
    self->token = dl_strdup(self->arena, token);
    self->authorization = dl_format(self->arena, "Authorization: Bearer %s", token);
    return DL_OK;
}

dl_status registry_log_in(dl_registry *self, const char *header, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (!self->has_read_login) {
        DL_TRY(read_login(self, err));
    }
    challenge asked = registry_parse_challenge(scratch, header);
    if (asked.is_bearer) {
        return get_token(self, &asked, err);
    }
    if (!self->login.user) {
        dl_error_set(err, DL_ENETWORK, "%s asks for a login, and Docker's config.json has none",
                     self->remote.label);
        return dl_hint(err, "run `docker login %s`, or podman's or skopeo's", self->reference.host);
    }
    self->authorization = basic_header(self->arena, &self->login);
    return DL_OK;
}
