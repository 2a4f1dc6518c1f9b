#include "dlenv/bundle/trust.h"

#include "signers.h"

static dl_status run_keygen(dl_arena *arena, const char *key, const char *file, const char *message,
                            const char **signature, dl_error *err)
{
    DL_TRY(dl_write_text(file, message, err));
    dl_command command = {
        .argv = DL_STRS(arena, "ssh-keygen", "-q", "-Y", "sign", "-n", DL_SSH_NAMESPACE, "-f",
                        dl_path_absolute(arena, key), file),
        .output = DL_OUTPUT_INHERIT, /* ssh-keygen prompts for the passphrase */
    };
    dl_outcome outcome;
    if (dl_run(arena, &command, &outcome, err) != DL_OK) {
        return dl_hint(err, "a key with a passphrase or in an agent needs OpenSSH's ssh-keygen");
    }
    if (outcome.exit_code != 0) {
        return dl_fail(err, DL_EFAIL, "ssh-keygen could not sign with %s (exit status %d)", key,
                       outcome.exit_code);
    }
    return dl_read_file(arena, dl_format(arena, "%s.sig", file), DL_LARGEST_SIGNATURE,
                        (char **)signature, NULL, err);
}

/* Signs in a temporary folder, so that a failure leaves the bundle's old signature alone. */
static dl_status sign_with_keygen(dl_arena *arena, const char *key, const char *message,
                                  const char **signature, dl_error *err)
{
    const char *dir = dl_temp_name(arena, dl_path_join(arena, dl_temp_dir(arena), "dlenv-sign"));
    DL_TRY(dl_make_dir(dir, err));
    dl_status status =
        run_keygen(arena, key, dl_path_join(arena, dir, DL_BUNDLE_SUMS), message, signature, err);
    dl_error ignored;
    dl_remove_tree(dir, &ignored);
    return status;
}

dl_status dl_bundle_sign(dl_arena *arena, const dl_bundle *bundle, const char *key,
                         const char **fingerprint, dl_error *err)
{
    DL_SCRATCH(scratch);
    char *key_text = NULL;
    const char *signature = NULL;
    DL_TRY(dl_bundle_require_plain(bundle->dir, err));
    DL_TRY(dl_read_text(scratch, key, DL_LARGEST_SIGNATURE, &key_text, err));
    if (!dl_starts(key_text, DL_SSH_KEY_TYPE " ") &&
        dl_ssh_sign(scratch, key_text, bundle->sums_text, &signature, err) != DL_OK) {
        return dl_wrap(err, "cannot sign with %s", key);
    }
    if (!signature) {
        DL_TRY(sign_with_keygen(scratch, key, bundle->sums_text, &signature, err));
    }
    dl_ssh_key signer;
    if (dl_ssh_verify(signature, bundle->sums_text, &signer, err) != DL_OK) {
        return dl_fail(err, DL_EFAIL, "the new signature %s", err->message);
    }
    *fingerprint = dl_ssh_fingerprint(arena, &signer);
    return dl_write_text(dl_path_join(scratch, bundle->dir, DL_BUNDLE_SIGNATURE), signature, err);
}

dl_status dl_trust_check(dl_arena *arena, const char *trust, const char *message,
                         const char *signature, const char *what, const char **signer,
                         dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_signers signers;
    dl_ssh_key key;
    DL_TRY(dl_signers_read(scratch, trust, &signers, err));
    if (!signature) {
        dl_error_set(err, DL_EINTEGRITY, "%s is not signed: it has no %s", what,
                     DL_BUNDLE_SIGNATURE);
        return dl_hint(err, "have its maker run `dlenv sign DIR --key FILE`");
    }
    if (dl_ssh_verify(signature, message, &key, err) != DL_OK) {
        dl_error_set(err, DL_EINTEGRITY, "%s of %s %s", DL_BUNDLE_SIGNATURE, what, err->message);
        return dl_hint(err, "do not install it; get it again from its maker");
    }
    const char *refusal = NULL;
    DL_EACH (each, &signers) {
        if (memcmp(&each->key, &key, sizeof key) != 0) {
            continue;
        }
        if (!each->refusal) {
            *signer = dl_strdup(arena, each->principals);
            return DL_OK;
        }
        refusal = each->refusal;
    }
    dl_error_set(err, DL_EINTEGRITY, "%s is signed by an untrusted key, %s: %s %s%s", what,
                 dl_ssh_fingerprint(scratch, &key), trust,
                 refusal ? "lists it " : "does not list it", dl_or(refusal, ""));
    return dl_hint(err, "confirm that fingerprint with the bundle's maker before you trust it");
}

dl_status dl_bundle_require_trust(dl_arena *arena, dl_bundle *bundle, const char *trust,
                                  dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = dl_path_join(scratch, bundle->dir, DL_BUNDLE_SIGNATURE);
    char *signature = NULL;
    if (dl_is_file(path) &&
        dl_read_file(scratch, path, DL_LARGEST_SIGNATURE, &signature, NULL, err) != DL_OK) {
        return err->status = DL_EINTEGRITY;
    }
    return dl_trust_check(arena, trust, bundle->sums_text, signature, bundle->dir, &bundle->signer,
                          err);
}
