/* Signatures over SHA256SUMS, in the format of `ssh-keygen -Y`: Ed25519, namespace "dlenv". */
#ifndef DLENV_BUNDLE_TRUST_H
#define DLENV_BUNDLE_TRUST_H

#include "dlenv/bundle.h"

#define DL_LARGEST_SIGNATURE (64 * DL_KIB)

/* Writes SHA256SUMS.sig, and sets *fingerprint to the key's. `key` is an OpenSSH key file. A key
 * with a passphrase, or a public key whose private half is in an agent, is handed to ssh-keygen. */
dl_status dl_bundle_sign(dl_arena *arena, const dl_bundle *bundle, const char *key,
                         const char **fingerprint, dl_error *err);

/* Fails with DL_EINTEGRITY unless `signature` (NULL if there is none) signs `message` with a key
 * that the allowed-signers file `trust` accepts now. `what` names the bundle in errors. */
dl_status dl_trust_check(dl_arena *arena, const char *trust, const char *message,
                         const char *signature, const char *what, const char **signer,
                         dl_error *err);
/* Runs dl_trust_check on an open bundle, and sets its `signer`. */
dl_status dl_bundle_require_trust(dl_arena *arena, dl_bundle *bundle, const char *trust,
                                  dl_error *err);

#endif
