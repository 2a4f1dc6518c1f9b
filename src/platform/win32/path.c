/* Converts between dlenv's UTF-8 paths and those of the wide-character API. */
#include <ctype.h>

#include "win32.h"

wchar_t *win_wide(dl_arena *arena, const char *text)
{
    int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = DL_ARRAY(arena, wchar_t, (size_t)count + 1);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

char *win_narrow(dl_arena *arena, const wchar_t *text)
{
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = DL_ARRAY(arena, char, (size_t)size + 1);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

char *win_portable_path(dl_arena *arena, const wchar_t *path)
{
    char *text = dl_replace(arena, win_narrow(arena, path), "\\", "/");
    if (dl_starts(text, "//?/UNC/")) {
        return dl_format(arena, "//%s", text + strlen("//?/UNC/"));
    }
    return dl_starts(text, "//?/") || dl_starts(text, "/?\?/") ? text + 4 : text;
}

wchar_t *win_path(dl_arena *arena, const char *path)
{
    if (!*path) {
        return win_wide(arena, "");
    }
    const char *full = dl_path_native(arena, dl_path_absolute(arena, path));
    if (dl_starts(full, "\\\\.\\")) { /* a device, such as NUL */
        return win_wide(arena, full);
    }
    if (dl_starts(full, "\\\\")) {
        return win_wide(arena, dl_format(arena, "\\\\?\\UNC%s", full + 1));
    }
    return win_wide(arena, dl_format(arena, "\\\\?\\%s", full));
}

static bool is_separator(char c)
{
    return c == '/' || c == '\\';
}

static bool has_drive(const char *path)
{
    return isalpha((unsigned char)path[0]) && path[1] == ':';
}

bool dl_path_is_absolute(const char *path)
{
    return has_drive(path) ? is_separator(path[2]) : is_separator(path[0]) && is_separator(path[1]);
}

const char *dl_path_absolute(dl_arena *arena, const char *path)
{
    const wchar_t *wide = win_wide(arena, *path ? path : ".");
    DWORD count = GetFullPathNameW(wide, 0, NULL, NULL);
    wchar_t *full = DL_ARRAY(arena, wchar_t, (size_t)count + 1);
    char *text = win_portable_path(arena, GetFullPathNameW(wide, count, full, NULL) ? full : wide);
    /* A drive keeps its slash: "C:" alone means the current folder there. */
    for (size_t end = strlen(text); end > strlen("C:/") && text[end - 1] == '/'; end--) {
        text[end - 1] = '\0';
    }
    return text;
}

const char *dl_path_real(dl_arena *arena, const char *path)
{
    HANDLE handle = CreateFileW(win_path(arena, path), 0, WIN_SHARE_ALL, NULL, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (handle == INVALID_HANDLE_VALUE) {
        return NULL;
    }
    DWORD count = GetFinalPathNameByHandleW(handle, NULL, 0, 0) + 1;
    wchar_t *real = DL_ARRAY(arena, wchar_t, count);
    bool named = GetFinalPathNameByHandleW(handle, real, count, 0) > 0;
    CloseHandle(handle);
    /* Some RAM disks and shared folders cannot report a handle's path. */
    return dl_path_absolute(arena, named ? win_portable_path(arena, real) : path);
}

bool dl_path_equal(const char *first, const char *second)
{
    DL_SCRATCH(scratch);
    const wchar_t *a = win_wide(scratch, dl_path_native(scratch, first));
    const wchar_t *b = win_wide(scratch, dl_path_native(scratch, second));
    return CompareStringOrdinal(a, -1, b, -1, TRUE) == CSTR_EQUAL;
}

const char *dl_path_native(dl_arena *arena, const char *path)
{
    return dl_replace(arena, path, "/", "\\");
}

const char *dl_path_name(const char *path)
{
    const char *name = path;
    for (const char *at = path; *at; at++) {
        if (is_separator(*at)) {
            name = at + 1;
        }
    }
    return name;
}
