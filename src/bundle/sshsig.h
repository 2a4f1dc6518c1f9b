/* OpenSSH's encodings of Ed25519 keys and signatures (PROTOCOL.sshsig, PROTOCOL.key). */
#ifndef DLENV_SRC_BUNDLE_SSHSIG_H
#define DLENV_SRC_BUNDLE_SSHSIG_H

#include "dlenv/base.h"

#define DL_SSH_NAMESPACE "dlenv"
#define DL_SSH_KEY_TYPE "ssh-ed25519"

typedef struct {
    unsigned char bytes[32];
} dl_ssh_key;

/* Parses the base64 field of a public key's line. */
bool dl_ssh_public_key(const char *base64, dl_ssh_key *key);
/* "SHA256:...", as `ssh-keygen -l` prints it. */
const char *dl_ssh_fingerprint(dl_arena *arena, const dl_ssh_key *key) DL_NONNULL;

/* Signs with the text of a private key file. *signature is NULL if the key is encrypted. */
dl_status dl_ssh_sign(dl_arena *arena, const char *key_text, const char *message,
                      const char **signature, dl_error *err);
/* Verifies the signature, and sets *signer to the key that made it. Errors are DL_EINTEGRITY, and
 * are worded to follow "the signature". */
dl_status dl_ssh_verify(const char *signature, const char *message, dl_ssh_key *signer,
                        dl_error *err);

#endif
