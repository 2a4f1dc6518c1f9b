/* What the Windows files share: UTF-16 conversion and error reports. */
#ifndef DLENV_SRC_PLATFORM_WIN32_H
#define DLENV_SRC_PLATFORM_WIN32_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "dlenv/platform.h"

#define WIN_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)
/* A FILETIME counts ticks of 100 ns from 1601. */
#define UNIX_EPOCH_TICKS INT64_C(116444736000000000)
#define TICKS_PER_SECOND 10000000

/* Sets the modification time, and returns a system error code. */
DWORD win_set_mtime(HANDLE file, int64_t seconds);

wchar_t *win_wide(dl_arena *arena, const char *text) DL_NONNULL;
char *win_narrow(dl_arena *arena, const wchar_t *text) DL_NONNULL;

/* Returns the absolute path with the \\?\ prefix, which lifts the 260-character limit on every
 * version of Windows. */
wchar_t *win_path(dl_arena *arena, const char *path) DL_NONNULL;
/* The reverse of win_path: returns UTF-8, with `/` separators and no prefix. */
char *win_portable_path(dl_arena *arena, const wchar_t *path) DL_NONNULL;

/* Fails with "cannot ACTION PATH: reason" for a system error code, and a hint if one is known. */
dl_status win_fail(dl_error *err, DWORD code, const char *action, const char *path);

#endif
