/* A bucket of an S3-compatible service. */
#include "aws.h"
#include "backend.h"
#include "dlenv/net/retry.h"

/* S3 takes up to 10,000 parts, each at least 5 MiB except the last. One part at a time is in
 * memory. */
#define PART_SIZE (8 * DL_MIB)
#define MOST_PARTS 10000
#define MOST_LIST_PAGES 1000
#define SIGNED_FOR_S (12 * 3600)

/* Returns the text of the next XML element called `name`, and advances *at; or returns NULL. The
 * answers that we read have no attributes or nesting that matters. */
static const char *element(dl_arena *arena, const char **at, const char *name)
{
    const char *start = strstr(*at, dl_format(arena, "<%s>", name));
    const char *end = start ? strstr(start, dl_format(arena, "</%s>", name)) : NULL;
    if (!end) {
        return NULL;
    }
    start += strlen(name) + 2;
    *at = end;
    return dl_strndup(arena, start, (size_t)(end - start));
}

/* Returns the text of the first element called `name`, with its entities decoded; or NULL. */
static const char *field(dl_arena *arena, const char *xml, const char *name)
{
    static const char *const entities[][2] = {
        {"&lt;", "<"},   {"&gt;", ">"},  {"&quot;", "\""}, {"&#34;", "\""},
        {"&apos;", "'"}, {"&#39;", "'"}, {"&amp;", "&"},
    };
    const char *text = element(arena, &xml, name);
    for (size_t i = 0; text && strchr(text, '&') && i < DL_COUNT(entities); i++) {
        text = dl_replace(arena, text, entities[i][0], entities[i][1]);
    }
    return text;
}

/* S3 sends its 200 before the work is done, and then reports a failure in the body. */
static bool is_transient_error(const char *body)
{
    DL_SCRATCH(scratch);
    const char *code = field(scratch, body, "Code");
    return dl_eq(code, "InternalError") || dl_eq(code, "SlowDown") ||
           dl_eq(code, "ServiceUnavailable") || dl_eq(code, "RequestTimeout");
}

static dl_status refusal(dl_arena *arena, const dl_remote *remote, const char *method,
                         const char *key, const remote_answer *answer, dl_error *err)
{
    const aws_bucket *bucket = remote->place;
    const char *code = field(arena, answer->body, "Code");
    const char *message = field(arena, answer->body, "Message");
    dl_error_set(err, DL_ENETWORK, "%s answered HTTP %d to %s %s: %.80s: %.300s", remote->label,
                 answer->status, method, dl_or(key, "of its list"), dl_or(code, "no code"),
                 dl_or(message, "no message"));
    if (dl_eq(code, "NoSuchBucket")) {
        return dl_hint(err, "create the bucket at %s first", bucket->root.origin);
    }
    if (dl_eq(code, "RequestTimeTooSkewed")) {
        return dl_hint(err, "set this machine's clock");
    }
    if (dl_eq(code, "ExpiredToken")) {
        return dl_hint(err, "renew AWS_SESSION_TOKEN and the keys that go with it");
    }
    if (dl_retry_is_transient(answer->status) || is_transient_error(answer->body)) {
        return dl_hint(err, "run the command again later; files that have arrived are not sent "
                            "twice");
    }
    if (answer->status == 403 && !bucket->identity.key_id) {
        return dl_hint(err, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE");
    }
    if (answer->status == 403) {
        return dl_hint(err, "check the credentials, and that they may list the bucket");
    }
    return dl_hint(err, "check AWS_REGION (%s), AWS_ENDPOINT_URL (%s) and DLENV_S3_ADDRESSING",
                   bucket->identity.region, bucket->root.origin);
}

/* With a NULL key, returns the URL of the bucket itself. */
static dl_url url_of(dl_arena *arena, const aws_bucket *bucket, const char *key, const char *query)
{
    dl_url url = bucket->root;
    if (key) {
        url.path = dl_format(arena, "%s%s%s", url.path, dl_url_encode(arena, bucket->prefix), key);
    }
    url.query = query;
    url.text =
        dl_format(arena, "%s%s%s%s", url.origin, url.path, query ? "?" : "", dl_or(query, ""));
    return url;
}

typedef struct {
    const char *method, *key, *query;
    const char *bytes;
    size_t size;
    const char *sha256; /* digest of the bytes, or NULL to have it computed */
    const dl_meter *meter;
    const dl_remote_condition *condition;
} bucket_call;

/* Sends a signed request. Any unsuccessful answer is an error, except a missing key in a request
 * with no body. */
static dl_status ask(dl_arena *arena, dl_remote *remote, bucket_call what, remote_answer *answer,
                     dl_error *err)
{
    const aws_bucket *bucket = remote->place;
    dl_url url = url_of(arena, bucket, what.key, what.query);
    const char *payload =
        what.sha256 ? what.sha256 : dl_sha256_of(arena, dl_or(what.bytes, ""), what.size);
    remote_call call = {
        .method = what.method,
        .url = &url,
        .headers = aws_sign(arena, &bucket->identity, what.method, &url, payload, time(NULL)),
        .bytes = what.bytes,
        .size = what.size,
        .meter = what.meter};
    remote_add_condition(arena, what.condition, &call.headers);
    /* An object's body is the user's own text, so do not look for an S3 error in it. */
    if (!what.key || !dl_eq(what.method, "GET")) {
        call.is_transient_body = is_transient_error;
    }
    DL_TRY(remote_exchange(arena, remote, &call, answer, err));
    const char *code = field(arena, answer->body, "Code");
    bool absent = answer->status == 404 && what.key && !what.bytes && !dl_eq(code, "NoSuchBucket");
    /* Completing an upload can fail after its 200 has gone out. */
    bool done = answer->status / 100 == 2 && !(what.bytes && code);
    if (done || absent) {
        return DL_OK;
    }
    return refusal(arena, remote, what.method, what.key, answer, err);
}

static dl_status bucket_stat(dl_remote *remote, const char *key, bool *found, uint64_t *size,
                             dl_error *err)
{
    DL_SCRATCH(scratch);
    remote_answer answer;
    DL_TRY(ask(scratch, remote, (bucket_call){.method = "HEAD", .key = key}, &answer, err));
    *found = answer.status != 404;
    *size = answer.length;
    return DL_OK;
}

static dl_status bucket_read(dl_arena *arena, dl_remote *remote, const char *key,
                             dl_remote_text *seen, dl_error *err)
{
    remote_answer answer;
    DL_TRY(ask(arena, remote, (bucket_call){.method = "GET", .key = key}, &answer, err));
    *seen = remote_answer_text(&answer);
    return DL_OK;
}

static dl_status bucket_write(dl_remote *remote, const char *key, const char *text,
                              dl_remote_condition *condition, dl_error *err)
{
    DL_SCRATCH(scratch);
    remote_answer answer = {.body = ""};
    bucket_call call = {
        .method = "PUT", .key = key, .bytes = text, .size = strlen(text), .condition = condition};
    dl_status status = ask(scratch, remote, call, &answer, err);
    if (status == DL_OK || !condition) {
        return status;
    }
    const char *code = field(scratch, answer.body, "Code");
    /* Not every service has conditional writes (Amazon's date from 2024), so write without. */
    if (dl_eq(code, "NotImplemented")) {
        return bucket_write(remote, key, text, NULL, err);
    }
    condition->failed = answer.status == 412 || dl_eq(code, "ConditionalRequestConflict") ||
                        dl_eq(code, "NoSuchKey");
    return condition->failed ? DL_OK : status;
}

static dl_status bucket_remove(dl_remote *remote, const char *key, dl_error *err)
{
    DL_SCRATCH(scratch);
    remote_answer answer;
    return ask(scratch, remote, (bucket_call){.method = "DELETE", .key = key}, &answer, err);
}

typedef struct {
    dl_remote *remote;
    const char *key, *path, *sha256;
    const dl_meter *meter;
    dl_file *file;
    uint64_t size;
    char *part;
    size_t part_size;
} upload;

static dl_status send_whole(dl_arena *arena, const upload *job, dl_error *err)
{
    remote_answer answer;
    bucket_call call = {"PUT", job->key, NULL, job->part, 0, job->sha256, job->meter, NULL};
    DL_TRY(dl_file_read(job->file, job->part, job->part_size, &call.size, err));
    DL_TRY(remote_check_digest(job->path, dl_sha256_of(arena, job->part, call.size), job->sha256,
                               err));
    return ask(arena, job->remote, call, &answer, err);
}

/* Uploads the file in parts. The service checks only each part's digest, so the digest of the whole
 * is checked here. */
static dl_status send_parts(dl_arena *arena, const upload *job, const char *id, dl_error *err)
{
    dl_sha256 *whole = dl_sha256_new(arena);
    dl_buf list = {.arena = arena};
    remote_answer answer;
    char found[DL_SHA256_HEX];
    dl_buf_puts(&list, "<CompleteMultipartUpload>");
    for (uint64_t number = 1; (number - 1) * job->part_size < job->size; number++) {
        DL_SCRATCH(scratch);
        const char *query = dl_format(scratch, "partNumber=%" PRIu64 "&%s", number, id);
        bucket_call call = {"PUT", job->key, query, job->part, 0, NULL, job->meter, NULL};
        DL_TRY(dl_file_read(job->file, job->part, job->part_size, &call.size, err));
        dl_sha256_update(whole, job->part, call.size);
        DL_TRY(ask(scratch, job->remote, call, &answer, err));
        dl_buf_printf(&list, "<Part><PartNumber>%" PRIu64 "</PartNumber><ETag>%s</ETag></Part>",
                      number, dl_or(answer.etag, ""));
    }
    dl_buf_puts(&list, "</CompleteMultipartUpload>");
    dl_sha256_finish(whole, found);
    DL_TRY(remote_check_digest(job->path, found, job->sha256, err));
    return ask(arena, job->remote,
               (bucket_call){"POST", job->key, id, list.data, list.len, NULL, NULL, NULL}, &answer,
               err);
}

static dl_status bucket_upload(dl_remote *remote, const char *key, const char *path,
                               const char *sha256, const dl_meter *meter, dl_error *err)
{
    DL_SCRATCH(scratch);
    upload job = {.remote = remote, .key = key, .path = path, .sha256 = sha256, .meter = meter};
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &job.file, err));
    DL_TRY(dl_file_size(job.file, &job.size, err));
    job.part_size = (size_t)DL_MIN(job.size, DL_MAX(PART_SIZE, job.size / MOST_PARTS + 1));
    job.part = DL_ARRAY(scratch, char, job.part_size + 1);
    if (job.size == job.part_size) {
        return send_whole(scratch, &job, err);
    }
    remote_answer answer;
    bucket_call begin = {.method = "POST", .key = key, .query = "uploads=", .bytes = ""};
    DL_TRY(ask(scratch, remote, begin, &answer, err));
    const char *id = field(scratch, answer.body, "UploadId");
    if (!id) {
        return refusal(scratch, remote, begin.method, key, &answer, err);
    }
    id = dl_format(scratch, "uploadId=%s", aws_encode(scratch, id));
    dl_status status = send_parts(scratch, &job, id, err);
    if (status != DL_OK) {
        dl_error ignored; /* harmless: no reader sees the parts left behind */
        ask(scratch, remote, (bucket_call){.method = "DELETE", .key = key, .query = id}, &answer,
            &ignored);
    }
    return status;
}

static dl_status bucket_list(dl_arena *arena, dl_remote *remote, dl_remote_names *names,
                             dl_error *err)
{
    const aws_bucket *bucket = remote->place;
    const char *prefix = aws_encode(arena, dl_format(arena, "%s" DL_REMOTE_NAMES, bucket->prefix));
    const char *resume = "";
    for (unsigned page = 0; resume; page++) {
        if (page == MOST_LIST_PAGES) {
            dl_error_set(err, DL_ENETWORK, "the list of %s has over %d pages", remote->label,
                         MOST_LIST_PAGES);
            return dl_hint(err, "give the stacks a prefix of their own");
        }
        remote_answer answer;
        const char *query =
            dl_format(arena, "%sdelimiter=%%2F&list-type=2&prefix=%s", resume, prefix);
        DL_TRY(ask(arena, remote, (bucket_call){.method = "GET", .query = query}, &answer, err));
        if (!strstr(answer.body, "<ListBucketResult")) {
            return refusal(arena, remote, "GET", NULL, &answer, err);
        }
        const char *at = answer.body;
        for (const char *entry; (entry = element(arena, &at, "Contents"));) {
            const char *key = field(arena, entry, "Key"), *etag = field(arena, entry, "ETag");
            if (key && etag) {
                DL_PUSH(arena, names, {dl_path_name(key), etag});
            }
        }
        const char *token = field(arena, answer.body, "NextContinuationToken");
        if (token && *token) {
            resume = dl_format(arena, "continuation-token=%s&", aws_encode(arena, token));
        } else {
            resume = NULL;
        }
    }
    return DL_OK;
}

static const char *bucket_url(dl_arena *arena, const dl_remote *remote, const char *key)
{
    const aws_bucket *bucket = remote->place;
    dl_url url = url_of(arena, bucket, key, NULL);
    return aws_presign(arena, &bucket->identity, &url, SIGNED_FOR_S, time(NULL));
}

dl_status remote_open_bucket(dl_arena *arena, const char *url, dl_remote *remote, dl_error *err)
{
    static const remote_backend backend = {bucket_stat,   bucket_read, bucket_write, bucket_upload,
                                           bucket_remove, bucket_list, bucket_url};
    aws_bucket *bucket = DL_NEW(arena, aws_bucket);
    DL_TRY(aws_bucket_locate(arena, url, bucket, err));
    remote->backend = &backend;
    remote->place = bucket;
    remote->label = bucket->label;
    return DL_OK;
}
