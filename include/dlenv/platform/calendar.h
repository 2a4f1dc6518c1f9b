/* Formatting dates and times. */
#ifndef DLENV_PLATFORM_CALENDAR_H
#define DLENV_PLATFORM_CALENDAR_H

#include "dlenv/base.h"

/* A thread-safe strftime of seconds since 1970, in UTC. The result is at most 63 bytes. */
char *dl_format_utc(dl_arena *arena, const char *format, int64_t seconds) DL_NONNULL;

#endif
