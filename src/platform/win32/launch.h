/* A dl_command converted to the arguments of CreateProcess. */
#ifndef DLENV_SRC_PLATFORM_WIN32_LAUNCH_H
#define DLENV_SRC_PLATFORM_WIN32_LAUNCH_H

#include "win32.h"

typedef struct {
    wchar_t *program, *line, *environment;
    wchar_t *dir; /* or NULL */
} win_launch;

dl_status win_prepare_launch(dl_arena *arena, const dl_command *command, win_launch *launch,
                             dl_error *err);

#endif
