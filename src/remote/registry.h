/* What the parts of the registry client share. */
#ifndef DLENV_SRC_REMOTE_REGISTRY_H
#define DLENV_SRC_REMOTE_REGISTRY_H

#include "backend.h"
#include "dlenv/remote/registry.h"

/* From a WWW-Authenticate header. */
typedef struct {
    bool is_bearer;
    const char *realm, *service; /* or NULL */
} challenge;

/* From Docker's or Podman's settings. Each may be NULL. */
typedef struct {
    const char *user, *password;
    const char *identity_token;
} login;

struct dl_registry {
    dl_remote remote; /* only its pool and label are used */
    dl_reference reference;
    dl_url base; /* the repository's URL, with a final slash */
    bool pushes;

    dl_mutex *mutex; /* guards the rest */
    dl_arena *arena;
    bool has_read_login;
    login login;
    const char *token;         /* or NULL */
    const char *authorization; /* the whole header, or NULL */
};

/* registry.c */

/* Sends a request, logging in if the registry asks for it or the token has expired. `place` is a
 * URL, or a path relative to the repository's. Fails if there is no answer or the login is
 * refused. */
dl_status registry_ask(dl_arena *arena, dl_registry *self, const char *place, remote_call call,
                       remote_answer *answer, dl_error *err);
/* Sets the error for an unsuccessful answer. `action` is a phrase such as "store the manifest". */
dl_status registry_refusal(const dl_registry *self, const remote_answer *answer, const char *action,
                           dl_error *err);

/* registry_login.c */

challenge registry_parse_challenge(dl_arena *arena, const char *header);
/* Returns the host's login from a config.json. Sets *helper to the credential helper that keeps it
 * instead, or NULL. */
login registry_find_login(dl_arena *arena, const cJSON *config, const char *host,
                          const char **helper);
/* Answers a WWW-Authenticate header by setting `authorization`. The caller holds the mutex. */
dl_status registry_log_in(dl_registry *self, const char *header, dl_error *err);

#endif
