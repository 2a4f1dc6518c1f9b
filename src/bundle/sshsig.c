#include "sshsig.h"

#include <openssl/evp.h>

#define MAGIC "SSHSIG"
#define KEY_MAGIC "openssh-key-v1"
#define SIGNATURE_SIZE 64
#define LINE_WIDTH 70

/* The bytes left to read. A read past the end sets `at` to NULL, and all later reads then fail. */
typedef struct {
    const unsigned char *at;
    size_t left;
} wire;

static wire take(wire *from, size_t size)
{
    if (!from->at || size > from->left) {
        return *from = (wire){0};
    }
    wire taken = {from->at, size};
    *from = (wire){from->at + size, from->left - size};
    return taken;
}

static uint32_t take_number(wire *from)
{
    const unsigned char *b = take(from, 4).at;
    if (!b) {
        return 0;
    }
    return (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | b[3];
}

static wire take_string(wire *from)
{
    return take(from, take_number(from));
}

static bool is_text(wire field, const char *text)
{
    return field.at && field.left == strlen(text) && memcmp(field.at, text, field.left) == 0;
}

static void put_number(dl_buf *out, size_t number)
{
    for (int shift = 24; shift >= 0; shift -= 8) {
        dl_buf_putc(out, (char)(number >> shift));
    }
}

static void put_string(dl_buf *out, const void *bytes, size_t size)
{
    put_number(out, size);
    dl_buf_add(out, bytes, size);
}

static void put_text(dl_buf *out, const char *text)
{
    put_string(out, text, strlen(text));
}

/* Encodes a key or a signature: the key type, then the bytes. */
static dl_buf typed(dl_arena *arena, const void *bytes, size_t size)
{
    dl_buf out = {.arena = arena};
    put_text(&out, DL_SSH_KEY_TYPE);
    put_string(&out, bytes, size);
    return out;
}

static bool untype(wire blob, void *bytes, size_t size)
{
    bool is_ed25519 = is_text(take_string(&blob), DL_SSH_KEY_TYPE);
    wire value = take_string(&blob);
    if (!is_ed25519 || !value.at || value.left != size || blob.left != 0) {
        return false;
    }
    memcpy(bytes, value.at, size);
    return true;
}

static char *encode(dl_arena *arena, const void *bytes, size_t size)
{
    unsigned char *text = dl_alloc(arena, size / 3 + 2, 4);
    EVP_EncodeBlock(text, bytes, (int)size);
    return (char *)text;
}

/* Accepts only canonical base64, so that no changed character goes unnoticed. */
static wire decode(dl_arena *arena, const char *text)
{
    size_t length = strlen(text), padding = length - strcspn(text, "=");
    unsigned char *bytes = dl_alloc(arena, length + 1, 1);
    int size = EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)length);
    if (size < 0 || (size_t)size < padding ||
        !dl_eq(encode(arena, bytes, (size_t)size - padding), text)) {
        return (wire){0};
    }
    return (wire){bytes, (size_t)size - padding};
}

static wire unarmour(dl_arena *arena, const char *text, const char *label)
{
    dl_strs lines = dl_fields(arena, dl_trim(arena, text), "\r\n");
    if (lines.len < 3 || !dl_eq(lines.items[0], dl_format(arena, "-----BEGIN %s-----", label)) ||
        !dl_eq(lines.items[lines.len - 1], dl_format(arena, "-----END %s-----", label))) {
        return (wire){0};
    }
    return decode(arena, dl_join(arena, &(dl_strs){lines.items + 1, lines.len - 2, 0}, ""));
}

static const char *armour(dl_arena *arena, const dl_buf *blob)
{
    dl_buf out = {.arena = arena};
    const char *text = encode(arena, blob->data, blob->len);
    dl_buf_puts(&out, "-----BEGIN SSH SIGNATURE-----\n");
    for (size_t at = 0; at < strlen(text); at += LINE_WIDTH) {
        dl_buf_printf(&out, "%.*s\n", LINE_WIDTH, text + at);
    }
    dl_buf_puts(&out, "-----END SSH SIGNATURE-----\n");
    return dl_buf_str(&out);
}

bool dl_ssh_public_key(const char *base64, dl_ssh_key *key)
{
    DL_SCRATCH(scratch);
    return untype(decode(scratch, base64), key->bytes, sizeof key->bytes);
}

const char *dl_ssh_fingerprint(dl_arena *arena, const dl_ssh_key *key)
{
    dl_buf blob = typed(arena, key->bytes, sizeof key->bytes);
    unsigned char digest[32] = {0};
    EVP_Digest(blob.data, blob.len, digest, NULL, EVP_sha256(), NULL);
    return dl_format(arena, "SHA256:%.43s", encode(arena, digest, sizeof digest));
}

/* Appends the fields that occur both in the signature file and in the signed bytes. */
static void put_terms(dl_buf *out, const char *hash)
{
    put_text(out, DL_SSH_NAMESPACE);
    put_text(out, ""); /* reserved */
    put_text(out, hash);
}

static dl_buf signed_bytes(dl_arena *arena, const char *message, const char *hash)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    EVP_Digest(message, strlen(message), digest, &size,
               dl_eq(hash, "sha256") ? EVP_sha256() : EVP_sha512(), NULL);
    dl_buf out = {.arena = arena};
    dl_buf_puts(&out, MAGIC);
    put_terms(&out, hash);
    put_string(&out, digest, size);
    return out;
}

static bool sign_with(const unsigned char *seed, const dl_buf *bytes, dl_ssh_key *public_key,
                      unsigned char *signature)
{
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed, 32);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t key_size = sizeof public_key->bytes, size = SIGNATURE_SIZE;
    bool done = key && context &&
                EVP_PKEY_get_raw_public_key(key, public_key->bytes, &key_size) == 1 &&
                EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
                EVP_DigestSign(context, signature, &size, (void *)bytes->data, bytes->len) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    return done;
}

dl_status dl_ssh_sign(dl_arena *arena, const char *key_text, const char *message,
                      const char **signature, dl_error *err)
{
    DL_SCRATCH(scratch);
    *signature = NULL;
    wire file = unarmour(scratch, key_text, "OPENSSH PRIVATE KEY");
    wire magic = take(&file, sizeof KEY_MAGIC), cipher = take_string(&file);
    take_string(&file); /* the key derivation */
    take_string(&file); /* its options */
    take_number(&file); /* the count of keys, always 1 */
    dl_ssh_key stated, derived;
    if (!magic.at || memcmp(magic.at, KEY_MAGIC, sizeof KEY_MAGIC) != 0 ||
        !untype(take_string(&file), stated.bytes, sizeof stated.bytes)) {
        dl_error_set(err, DL_EUSAGE, "it is not an OpenSSH Ed25519 key");
        return dl_hint(err, "make one with `ssh-keygen -t ed25519`");
    }
    if (!is_text(cipher, "none")) {
        return DL_OK;
    }
    wire secret = take_string(&file);
    take(&secret, 8);     /* two check numbers */
    take_string(&secret); /* the key type */
    take_string(&secret); /* the public key */
    wire pair = take_string(&secret);
    dl_buf bytes = signed_bytes(scratch, message, "sha512");
    unsigned char raw[SIGNATURE_SIZE];
    if (pair.left != 64 || !sign_with(pair.at, &bytes, &derived, raw) ||
        memcmp(&stated, &derived, sizeof stated) != 0) {
        return dl_fail(err, DL_EUSAGE, "the key is damaged");
    }
    dl_buf blob = {.arena = scratch}, key = typed(scratch, stated.bytes, sizeof stated.bytes),
           value = typed(scratch, raw, sizeof raw);
    dl_buf_puts(&blob, MAGIC);
    put_number(&blob, 1);
    put_string(&blob, key.data, key.len);
    put_terms(&blob, "sha512");
    put_string(&blob, value.data, value.len);
    *signature = armour(arena, &blob);
    return DL_OK;
}

static bool verify_with(const dl_ssh_key *signer, const dl_buf *bytes, const unsigned char *raw)
{
    EVP_PKEY *key =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, signer->bytes, sizeof signer->bytes);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool sound =
        key && context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
        EVP_DigestVerify(context, raw, SIGNATURE_SIZE, (void *)bytes->data, bytes->len) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    return sound;
}

dl_status dl_ssh_verify(const char *signature, const char *message, dl_ssh_key *signer,
                        dl_error *err)
{
    DL_SCRATCH(scratch);
    wire blob = unarmour(scratch, signature, "SSH SIGNATURE");
    bool framed = is_text(take(&blob, strlen(MAGIC)), MAGIC) && take_number(&blob) == 1;
    wire key = take_string(&blob), space = take_string(&blob), reserved = take_string(&blob);
    wire hash = take_string(&blob), value = take_string(&blob);
    unsigned char raw[SIGNATURE_SIZE];
    if (!framed || !blob.at || blob.left != 0 || reserved.left != 0 ||
        !(is_text(hash, "sha512") || is_text(hash, "sha256"))) {
        return dl_fail(err, DL_EINTEGRITY, "is damaged");
    }
    if (!untype(key, signer->bytes, sizeof signer->bytes) || !untype(value, raw, sizeof raw)) {
        return dl_fail(err, DL_EINTEGRITY, "is not by an Ed25519 key, the only kind dlenv checks");
    }
    if (!is_text(space, DL_SSH_NAMESPACE)) {
        return dl_fail(err, DL_EINTEGRITY, "is for another namespace than `" DL_SSH_NAMESPACE "`");
    }
    dl_buf bytes = signed_bytes(scratch, message, is_text(hash, "sha256") ? "sha256" : "sha512");
    if (verify_with(signer, &bytes, raw)) {
        return DL_OK;
    }
    return dl_fail(err, DL_EINTEGRITY, "does not match SHA256SUMS: one of them was altered");
}
