/* Decides which connection to drop when there are too many, so that no client can lock the others
 * out. */
#ifndef DLENV_SRC_SERVE_CONNECTIONS_H
#define DLENV_SRC_SERVE_CONNECTIONS_H

#include <microhttpd.h>

#include "dlenv/platform.h"

typedef struct connections connections;

connections *connections_new(dl_arena *arena, unsigned most) DL_NONNULL;
/* libmicrohttpd's callback; `user` is the `connections`. */
void connections_notify(void *user, struct MHD_Connection *connection, void **state,
                        enum MHD_ConnectionNotificationCode what);
/* A connection is in use from the end of a request's headers to the end of its reply. */
void connections_mark(connections *all, struct MHD_Connection *connection, bool in_use);

#endif
