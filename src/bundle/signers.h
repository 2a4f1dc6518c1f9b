/* OpenSSH's allowed-signers file (ssh-keygen(1), "ALLOWED SIGNERS"). */
#ifndef DLENV_SRC_BUNDLE_SIGNERS_H
#define DLENV_SRC_BUNDLE_SIGNERS_H

#include "sshsig.h"

typedef struct {
    const char *principals;
    dl_ssh_key key;
    const char *refusal; /* why the line does not allow a dlenv signature now, or NULL */
} dl_signer;
typedef DL_VEC(dl_signer) dl_signers;

/* Reads the lines that have Ed25519 keys. A bare public key is accepted, named by its comment. */
dl_status dl_signers_read(dl_arena *arena, const char *path, dl_signers *signers, dl_error *err);

#endif
