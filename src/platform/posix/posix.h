/* Included first by each POSIX source. */
#ifndef DLENV_SRC_PLATFORM_POSIX_H
#define DLENV_SRC_PLATFORM_POSIX_H

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dlenv/platform.h"

/* Sets "cannot VERB PATH: REASON" from errno, with a hint for the common reasons. */
void dl_error_from_errno(dl_error *err, const char *verb, const char *path);
#define dl_fail_errno(err, verb, path) (dl_error_from_errno(err, verb, path), DL_EFAIL)

/* The lines that map this process's user and group to themselves in a namespace. */
typedef struct {
    char user[32], group[32];
} dl_identity;
dl_identity dl_own_identity(void);
/* Cuts off the network and hides the paths in `hidden`. Call it in a child, between fork and exec.
 * Sets errno when it fails. */
bool dl_isolate_self(const dl_identity *own, const dl_strs *hidden);

#endif
