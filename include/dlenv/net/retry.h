/* When a failed request is tried again: one policy for downloads, uploads and small requests. */
#ifndef DLENV_NET_RETRY_H
#define DLENV_NET_RETRY_H

#include "dlenv/base.h"

/* The longest total time that one file or request waits because of Retry-After. It is just over
 * five minutes, the window of Hugging Face's rate limit. */
#define DL_RETRY_AFTER_LIMIT_MS 310000

typedef enum {
    DL_RETRY_UNREACHABLE, /* no connection */
    DL_RETRY_FAILING,     /* a transient status, a broken connection or a stall */
} dl_retry_cause;

/* Whether the same request may get a better HTTP status later. */
bool dl_retry_is_transient(int status);
/* Returns the number of consecutive failures after which to give up on a server. `chosen` is the
 * user's setting, or 0. A server that `was_working` gets more attempts, to outlast a network
 * outage. */
unsigned dl_retry_attempts(unsigned chosen, dl_retry_cause cause, bool was_working);
/* Returns the pause after `failures` (1 or more) consecutive failures: exponential, with jitter. */
uint64_t dl_retry_pause_ms(unsigned failures);

#endif
