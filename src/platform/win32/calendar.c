#include "dlenv/platform/calendar.h"

#include <time.h>

char *dl_format_utc(dl_arena *arena, const char *format, int64_t seconds)
{
    char text[64];
    time_t when = (time_t)seconds;
    const struct tm *parts = gmtime(&when); /* on Windows, gmtime's buffer is per thread */
    return dl_strndup(arena, text, parts ? strftime(text, sizeof text, format, parts) : 0);
}
