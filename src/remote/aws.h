/* S3 credentials, and Signature Version 4.
 *
 * libcurl can sign a header but not a URL, and the fetcher needs a signed URL to resume and split a
 * download from a bucket. */
#ifndef DLENV_SRC_REMOTE_AWS_H
#define DLENV_SRC_REMOTE_AWS_H

#include <time.h>

#include "dlenv/net/url.h"

typedef struct {
    const char *key_id, *secret; /* both NULL for anonymous access */
    const char *session_token;   /* or NULL */
    const char *region;
} aws_identity;

typedef struct {
    dl_url root;        /* ends in "/"; a key follows it */
    const char *prefix; /* "", or ends in "/"; not encoded */
    const char *label;
    aws_identity identity;
} aws_bucket;

/* Fills in `bucket` from s3://BUCKET/PREFIX, the AWS variables and the files in ~/.aws. */
dl_status aws_bucket_locate(dl_arena *arena, const char *url, aws_bucket *bucket, dl_error *err);

/* Percent-encodes a value for a query. */
const char *aws_encode(dl_arena *arena, const char *text) DL_NONNULL;
/* Returns the headers that sign a request. The URL's query must be sorted and encoded, with an `=`
 * after every name. */
dl_strs aws_sign(dl_arena *arena, const aws_identity *identity, const char *method,
                 const dl_url *url, const char *payload_sha256, time_t now);
/* Signs a URL that has no query, so that it allows GETs for the next `seconds`. */
const char *aws_presign(dl_arena *arena, const aws_identity *identity, const dl_url *url,
                        unsigned seconds, time_t now) DL_NONNULL;

#endif
