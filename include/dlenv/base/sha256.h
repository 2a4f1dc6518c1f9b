/* SHA-256, with digests as lower-case hex. */
#ifndef DLENV_BASE_SHA256_H
#define DLENV_BASE_SHA256_H

#include "dlenv/base/arena.h"

#define DL_SHA256_HEX 65 /* with the terminator */

typedef struct dl_sha256 dl_sha256;

dl_sha256 *dl_sha256_new(dl_arena *arena) DL_NONNULL;
void dl_sha256_update(dl_sha256 *hash, const void *bytes, size_t length);
/* Also resets the hash for another message. */
void dl_sha256_finish(dl_sha256 *hash, char hex[DL_SHA256_HEX]);
char *dl_sha256_of(dl_arena *arena, const void *bytes, size_t length) DL_NONNULL;
/* Returns the git object ID (a SHA-1) of a file with these bytes. */
char *dl_git_blob_name(dl_arena *arena, const void *bytes, size_t length) DL_NONNULL;
/* Whether the text is exactly 64 lower-case hex digits. Accepts NULL. */
bool dl_is_sha256(const char *text);
/* Writes 2 * length digits and a terminator. */
void dl_hex(const void *bytes, size_t length, char *hex);

#endif
