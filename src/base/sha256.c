#include <openssl/evp.h>

#include "dlenv/base.h"

static void release(void *context)
{
    EVP_MD_CTX_free(context);
}

/* Aborts on failure: hashing can fail only by running out of memory. */
static void require(int succeeded)
{
    if (!succeeded) {
        abort();
    }
}

dl_sha256 *dl_sha256_new(dl_arena *arena)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    require(context && EVP_DigestInit_ex(context, EVP_sha256(), NULL));
    dl_defer(arena, release, context);
    return (dl_sha256 *)context;
}

void dl_sha256_update(dl_sha256 *hash, const void *bytes, size_t length)
{
    require(EVP_DigestUpdate((EVP_MD_CTX *)hash, bytes, length));
}

void dl_sha256_finish(dl_sha256 *hash, char hex[DL_SHA256_HEX])
{
    unsigned char digest[32];
    require(EVP_DigestFinal_ex((EVP_MD_CTX *)hash, digest, NULL));
    require(EVP_DigestInit_ex((EVP_MD_CTX *)hash, EVP_sha256(), NULL));
    dl_hex(digest, sizeof digest, hex);
}

char *dl_sha256_of(dl_arena *arena, const void *bytes, size_t length)
{
    DL_SCRATCH(scratch);
    dl_sha256 *hash = dl_sha256_new(scratch);
    char *hex = dl_alloc(arena, DL_SHA256_HEX, 1);
    dl_sha256_update(hash, bytes, length);
    dl_sha256_finish(hash, hex);
    return hex;
}

char *dl_git_blob_name(dl_arena *arena, const void *bytes, size_t length)
{
    DL_SCRATCH(scratch);
    const char *header = dl_format(scratch, "blob %zu", length);
    unsigned char digest[20];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    dl_defer(scratch, release, context);
    require(context && EVP_DigestInit_ex(context, EVP_sha1(), NULL) &&
            EVP_DigestUpdate(context, header, strlen(header) + 1) &&
            EVP_DigestUpdate(context, bytes, length) && EVP_DigestFinal_ex(context, digest, NULL));
    char *hex = dl_alloc(arena, 2 * sizeof digest + 1, 1);
    dl_hex(digest, sizeof digest, hex);
    return hex;
}

bool dl_is_sha256(const char *text)
{
    return text && strspn(text, "0123456789abcdef") == 64 && !text[64];
}

void dl_hex(const void *bytes, size_t length, char *hex)
{
    for (const unsigned char *byte = bytes; length > 0; length--, byte++) {
        *hex++ = "0123456789abcdef"[*byte >> 4];
        *hex++ = "0123456789abcdef"[*byte & 15];
    }
    *hex = '\0';
}
