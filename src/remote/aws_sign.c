#include <openssl/hmac.h>

#include "aws.h"
#include "dlenv/platform/calendar.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define DIGEST_SIZE 32

typedef struct {
    const char *method;
    const dl_url *url;
    const char *query;
    dl_strs headers; /* each "name:value", sorted */
    const char *payload;
    const char *stamp;
} canonical;

const char *aws_encode(dl_arena *arena, const char *text)
{
    return dl_replace(arena, dl_url_encode(arena, text), "/", "%2F");
}

static const char *stamp_of(dl_arena *arena, time_t now)
{
    return dl_format_utc(arena, "%Y%m%dT%H%M%SZ", now);
}

static const char *scope_of(dl_arena *arena, const aws_identity *identity, const char *stamp)
{
    return dl_format(arena, "%.8s/%s/s3/aws4_request", stamp, identity->region);
}

static const char *header_names(dl_arena *arena, const dl_strs *headers)
{
    dl_strs names = {0};
    DL_EACH (header, headers) {
        DL_PUSH(arena, &names, dl_strndup(arena, *header, strcspn(*header, ":")));
    }
    return dl_join(arena, &names, ";");
}

static const char *signature(dl_arena *arena, const aws_identity *identity,
                             const canonical *request)
{
    const char *scope = scope_of(arena, identity, request->stamp);
    const char *text =
        dl_format(arena, "%s\n%s\n%s\n%s\n\n%s\n%s", request->method, request->url->path,
                  request->query, dl_join(arena, &request->headers, "\n"),
                  header_names(arena, &request->headers), request->payload);
    /* Each part of the scope is hashed into the next key, and the last key signs the request. */
    dl_strs messages = dl_split(arena, scope, '/');
    DL_PUSH(arena, &messages,
            dl_format(arena, ALGORITHM "\n%s\n%s\n%s", request->stamp, scope,
                      dl_sha256_of(arena, text, strlen(text))));
    const void *key = dl_format(arena, "AWS4%s", identity->secret);
    size_t key_size = strlen(key);
    DL_EACH (message, &messages) {
        unsigned char *next = DL_ARRAY(arena, unsigned char, DIGEST_SIZE);
        HMAC(EVP_sha256(), key, (int)key_size, (const unsigned char *)*message, strlen(*message),
             next, NULL);
        key = next;
        key_size = DIGEST_SIZE;
    }
    char *hex = DL_ARRAY(arena, char, DL_SHA256_HEX);
    dl_hex(key, DIGEST_SIZE, hex);
    return hex;
}

dl_strs aws_sign(dl_arena *arena, const aws_identity *identity, const char *method,
                 const dl_url *url, const char *payload_sha256, time_t now)
{
    const char *stamp = stamp_of(arena, now);
    dl_strs headers = DL_STRS(arena, dl_format(arena, "host:%s", url->host),
                              dl_format(arena, "x-amz-content-sha256:%s", payload_sha256),
                              dl_format(arena, "x-amz-date:%s", stamp));
    if (identity->session_token) {
        DL_PUSH(arena, &headers,
                dl_format(arena, "x-amz-security-token:%s", identity->session_token));
    }
    if (identity->key_id) {
        canonical request = {method,         url,  url->query ? url->query : "", headers,
                             payload_sha256, stamp};
        DL_PUSH(arena, &headers,
                dl_format(arena,
                          "Authorization: " ALGORITHM
                          " Credential=%s/%s,SignedHeaders=%s,Signature=%s",
                          identity->key_id, scope_of(arena, identity, stamp),
                          header_names(arena, &headers), signature(arena, identity, &request)));
    }
    return headers;
}

const char *aws_presign(dl_arena *arena, const aws_identity *identity, const dl_url *url,
                        unsigned seconds, time_t now)
{
    if (!identity->key_id) {
        return url->text;
    }
    const char *stamp = stamp_of(arena, now), *token = identity->session_token;
    const char *credential =
        dl_format(arena, "%s/%s", identity->key_id, scope_of(arena, identity, stamp));
    const char *query =
        dl_format(arena,
                  "X-Amz-Algorithm=" ALGORITHM "&X-Amz-Credential=%s&X-Amz-Date=%s"
                  "&X-Amz-Expires=%u%s%s&X-Amz-SignedHeaders=host",
                  aws_encode(arena, credential), stamp, seconds,
                  token ? "&X-Amz-Security-Token=" : "", token ? aws_encode(arena, token) : "");
    dl_strs headers = DL_STRS(arena, dl_format(arena, "host:%s", url->host));
    canonical request = {"GET", url, query, headers, "UNSIGNED-PAYLOAD", stamp};
    return dl_format(arena, "%s?%s&X-Amz-Signature=%s", url->text, query,
                     signature(arena, identity, &request));
}
