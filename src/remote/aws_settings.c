/* A bucket's address and credentials. No instance metadata service is ever asked. */
#include "aws.h"
#include "dlenv/platform.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

static const char *variable(dl_arena *arena, const char *name, const char *fallback)
{
    const char *value = dl_getenv(arena, name);
    value = value ? dl_trim(arena, value) : "";
    return *value ? value : fallback;
}

/* The chosen profile's settings, from AWS's config and credentials files. */
typedef struct {
    const char *name;
    const char *credentials_path;
    bool found;
    dl_map values; /* by their keys in lower case */
} profile;

static void read_section(dl_arena *arena, const char *text, const char *title, profile *chosen)
{
    dl_strs lines = dl_fields(arena, text, "\r\n");
    bool inside = false;
    DL_EACH (each, &lines) {
        const char *line = dl_trim(arena, *each);
        size_t length = strcspn(line, "=]");
        if (*line == '[') {
            inside = dl_eq(dl_trim(arena, dl_strndup(arena, line + 1, length - 1)), title);
            chosen->found |= inside;
        } else if (inside && line[length] == '=' && line[length + 1]) {
            dl_map_put(arena, &chosen->values,
                       dl_lower(arena, dl_trim(arena, dl_strndup(arena, line, length))),
                       dl_trim(arena, line + length + 1));
        }
    }
}

static const char *file_path(dl_arena *arena, const char *variable_name, const char *usual)
{
    const char *home = dl_getenv(arena, dl_host_os() == DL_WINDOWS ? "USERPROFILE" : "HOME");
    return variable(arena, variable_name, dl_path_join(arena, dl_or(home, "/"), usual));
}

static dl_status read_file(dl_arena *arena, const char *path, const char *title, profile *chosen,
                           dl_error *err)
{
    char *text = "";
    if (dl_is_file(path)) {
        DL_TRY(dl_read_text(arena, path, DL_MIB, &text, err));
    }
    read_section(arena, text, title, chosen);
    return DL_OK;
}

static dl_status read_profile(dl_arena *arena, profile *chosen, dl_error *err)
{
    const char *name = variable(arena, "AWS_PROFILE", "default");
    *chosen = (profile){.name = name,
                        .credentials_path =
                            file_path(arena, "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")};
    DL_TRY(read_file(arena, file_path(arena, "AWS_CONFIG_FILE", ".aws/config"),
                     dl_eq(name, "default") ? name : dl_format(arena, "profile %s", name), chosen,
                     err));
    return read_file(arena, chosen->credentials_path, name, chosen, err);
}

static const char *value_of(const profile *chosen, const char *key, const char *fallback)
{
    const char *value = dl_map_get(&chosen->values, key);
    return dl_or(value, fallback);
}

/* Whether a credential is safe to put in a header: printable ASCII with no spaces. */
static bool is_plain(const char *text)
{
    for (; text && *text; text++) {
        if (*text <= ' ' || *text > '~') {
            return false;
        }
    }
    return true;
}

static bool is_usable(const aws_identity *identity)
{
    return !identity->key_id == !identity->secret && is_plain(identity->key_id) &&
           is_plain(identity->secret) && is_plain(identity->session_token);
}

static bool needs_login(const profile *chosen)
{
    return value_of(chosen, "sso_role_name", NULL) || value_of(chosen, "role_arn", NULL) ||
           value_of(chosen, "credential_process", NULL);
}

static dl_status take_keys(const profile *chosen, aws_identity *identity, dl_error *err)
{
    const char *path = chosen->credentials_path;
    identity->key_id = value_of(chosen, "aws_access_key_id", NULL);
    identity->secret = value_of(chosen, "aws_secret_access_key", NULL);
    identity->session_token = value_of(chosen, "aws_session_token", NULL);
    if (!chosen->found && !dl_eq(chosen->name, "default")) {
        dl_error_set(err, DL_EUSAGE, "%s has no profile `%.80s`", path, chosen->name);
        return dl_hint(err, "correct AWS_PROFILE, or set AWS_ACCESS_KEY_ID and its secret");
    }
    if (!identity->key_id && !dl_eq(chosen->name, "default") && needs_login(chosen)) {
        dl_error_set(err, DL_EUSAGE,
                     "the profile `%.80s` gets its keys by a login, a role or a program, which "
                     "dlenv does not do",
                     chosen->name);
        return dl_hint(err, "set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN");
    }
    if (!is_usable(identity)) {
        dl_error_set(err, DL_EUSAGE,
                     "%s: the profile `%.80s` is incomplete, or a value has a blank", path,
                     chosen->name);
        return dl_hint(
            err,
            "give it aws_access_key_id and aws_secret_access_key, with no comment on their lines");
    }
    return DL_OK;
}

static dl_status read_identity(dl_arena *arena, const profile *chosen, aws_identity *identity,
                               dl_error *err)
{
    const char *region =
        variable(arena, "AWS_DEFAULT_REGION", value_of(chosen, "region", "us-east-1"));
    *identity = (aws_identity){
        variable(arena, "AWS_ACCESS_KEY_ID", NULL), variable(arena, "AWS_SECRET_ACCESS_KEY", NULL),
        variable(arena, "AWS_SESSION_TOKEN", NULL), variable(arena, "AWS_REGION", region)};
    if (!identity->key_id && !identity->secret) {
        DL_TRY(take_keys(chosen, identity, err));
    }
    if (!is_usable(identity)) {
        dl_error_set(err, DL_EUSAGE, "the AWS credentials are incomplete, or hold a blank");
        return dl_hint(err, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    }
    if (identity->region[strspn(identity->region, LOWER_AND_DIGITS "-_")]) {
        dl_error_set(err, DL_EUSAGE, "`%.80s` is not a region", identity->region);
        return dl_hint(err, "set AWS_REGION to a name such as eu-west-1");
    }
    return DL_OK;
}

static dl_status find_root(dl_arena *arena, const profile *chosen, const char *name,
                           aws_bucket *bucket, dl_error *err)
{
    const char *region = bucket->identity.region;
    const char *custom =
        variable(arena, "AWS_ENDPOINT_URL_S3",
                 variable(arena, "AWS_ENDPOINT_URL", value_of(chosen, "endpoint_url", NULL)));
    const char *amazon = dl_format(arena, "https://s3.%s.amazonaws.com%s", region,
                                   dl_starts(region, "cn-") ? ".cn" : "");
    /* Amazon's certificate does not cover a bucket with a dot in its name. */
    const char *style =
        variable(arena, "DLENV_S3_ADDRESSING", custom || strchr(name, '.') ? "path" : "virtual");
    bool in_path = dl_eq_nocase(style, "path");
    if (!in_path && !dl_eq_nocase(style, "virtual")) {
        return dl_fail(err, DL_EUSAGE, "DLENV_S3_ADDRESSING takes path or virtual, not `%.80s`",
                       style);
    }
    dl_url end;
    if (dl_url_parse(arena, NULL, dl_or(custom, amazon), &end) && *end.host && !end.query) {
        const char *path = dl_format(arena, "%s%s", end.path, dl_ends(end.path, "/") ? "" : "/");
        const char *root = in_path ? dl_format(arena, "%s%s%s/", end.origin, path, name)
                                   : dl_replace(arena, dl_format(arena, "%s%s", end.origin, path),
                                                "://", dl_format(arena, "://%s.", name));
        if (dl_url_parse(arena, NULL, root, &bucket->root)) {
            return DL_OK;
        }
    }
    dl_error_set(err, DL_EUSAGE, "`%.200s` is not an S3 endpoint",
                 dl_url_redact(arena, dl_or(custom, amazon)));
    return dl_hint(err, "set AWS_ENDPOINT_URL to an address such as https://s3.example.com:9000");
}

dl_status aws_bucket_locate(dl_arena *arena, const char *url, aws_bucket *bucket, dl_error *err)
{
    dl_strs parts = dl_fields(arena, url + strlen("s3://"), "/");
    const char *name = parts.len > 0 ? parts.items[0] : "";
    if (!*name || !strchr(LOWER_AND_DIGITS, *name) || name[strspn(name, LOWER_AND_DIGITS "-_.")] ||
        strlen(url) > 512 || dl_strs_has(&parts, "..") || dl_strs_has(&parts, ".")) {
        dl_error_set(err, DL_EUSAGE, "`%.200s` names no bucket", dl_url_redact(arena, url));
        return dl_hint(err, "write s3://BUCKET/PREFIX, with the bucket in lower case; the service "
                            "goes in AWS_ENDPOINT_URL");
    }
    const char *path = dl_join(arena, &parts, "/");
    bucket->label = dl_format(arena, "s3://%s", path);
    bucket->prefix = parts.len > 1 ? dl_format(arena, "%s/", path + strlen(name) + 1) : "";
    profile chosen;
    DL_TRY(read_profile(arena, &chosen, err));
    DL_TRY(read_identity(arena, &chosen, &bucket->identity, err));
    return find_root(arena, &chosen, name, bucket, err);
}
