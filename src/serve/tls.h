/* TLS in front of libmicrohttpd, whose built-in TLS would need GnuTLS. */
#ifndef DLENV_SRC_SERVE_TLS_H
#define DLENV_SRC_SERVE_TLS_H

#include "server.h"

/* Reads the certificate and key, and hands each connection of the listener to the daemon, which has
 * no listener of its own. Freeing the arena ends them all, and must come before the daemon stops.
 */
dl_status tls_start(dl_arena *arena, const dl_server *server, uintptr_t listener,
                    struct MHD_Daemon *daemon, dl_error *err);

#endif
