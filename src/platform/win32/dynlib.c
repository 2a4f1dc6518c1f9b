#include "dlenv/platform/dynlib.h"

#define PSAPI_VERSION 2 /* use the PSAPI functions in kernel32 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include <psapi.h>
#include <shellapi.h>

#define MOST_MODULES 1024
#define LONGEST_VARIABLE 32767

const bool dl_dynlib_windows = true;

static DWORD last_error;

static bool widen(const char *path, wchar_t wide[DL_PATH_SIZE])
{
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, DL_PATH_SIZE)) {
        return false;
    }
    for (wchar_t *c = wide; *c; c++) {
        *c = *c == L'/' ? L'\\' : *c;
    }
    return true;
}

static bool narrow(const wchar_t *wide, char text[DL_PATH_SIZE])
{
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, DL_PATH_SIZE, NULL, NULL) > 0;
}

/* The absolute path, in the \\?\ form where it is too long for the plain one. */
static bool widen_full(const char *path, wchar_t full[DL_PATH_SIZE])
{
    wchar_t wide[DL_PATH_SIZE];
    wchar_t plain[DL_PATH_SIZE - 8];
    DWORD length = widen(path, wide) ? GetFullPathNameW(wide, DL_PATH_SIZE - 8, plain, NULL) : 0;
    if (length == 0 || length >= DL_PATH_SIZE - 8) {
        return false;
    }
    bool share = plain[0] == L'\\';
    bool extend = length >= MAX_PATH && plain[2] != L'?';
    const wchar_t *mark = L"";
    if (extend && share) {
        mark = L"\\\\?\\UNC";
    } else if (extend) {
        mark = L"\\\\?\\";
    }
    wcscpy(full, mark);
    wcscat(full, plain + (extend && share));
    return true;
}

char **dl_dynlib_start(int *argc, char **argv)
{
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
    SetConsoleOutputCP(CP_UTF8);
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    char **narrowed = wide ? calloc((size_t)count + 1, sizeof(char *)) : NULL;
    if (!narrowed) {
        return argv;
    }
    for (int i = 0; i < count; i++) {
        char text[DL_PATH_SIZE];
        narrowed[i] = _strdup(narrow(wide[i], text) ? text : "");
    }
    LocalFree(wide);
    *argc = count;
    return narrowed;
}

dl_dynlib *dl_dynlib_open(const char *name)
{
    wchar_t wide[DL_PATH_SIZE];
    bool is_path = strpbrk(name, "/\\") != NULL;
    HMODULE module = NULL;
    if (is_path ? widen_full(name, wide) : widen(name, wide)) {
        module = LoadLibraryExW(wide, NULL, is_path ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
    }
    last_error = GetLastError();
    return (dl_dynlib *)module;
}

/* Uses fixed messages: the system's text is in the user's language, and names no file either. */
const char *dl_dynlib_error(void)
{
    static char text[64];
    switch (last_error) {
    case ERROR_MOD_NOT_FOUND:
        return "it, or a DLL that it needs, was not found (Windows error 126)";
    case ERROR_PROC_NOT_FOUND:
        return "a DLL that it needs lacks a function (Windows error 127)";
    case ERROR_BAD_EXE_FORMAT:
        return "it is damaged, or no 64-bit DLL (Windows error 193)";
    default:
        snprintf(text, sizeof text, "Windows error %lu", last_error);
        return text;
    }
}

bool dl_dynlib_lacked_symbol(void)
{
    return last_error == ERROR_PROC_NOT_FOUND;
}

dl_function dl_dynlib_function(dl_dynlib *library, const char *name)
{
    return (dl_function)GetProcAddress((HMODULE)library, name);
}

void dl_dynlib_search_in(const char *dir)
{
    static wchar_t list[DL_PATH_SIZE + 1 + LONGEST_VARIABLE];
    if (widen(dir, list)) {
        wcscat(list, L";");
        GetEnvironmentVariableW(L"PATH", list + wcslen(list), LONGEST_VARIABLE);
        SetEnvironmentVariableW(L"PATH", list);
    }
}

static bool resolve_wide(const wchar_t *name, char path[DL_PATH_SIZE])
{
    HANDLE file = CreateFileW(name, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        return false;
    }
    wchar_t final[DL_PATH_SIZE];
    DWORD length = GetFinalPathNameByHandleW(file, final, DL_PATH_SIZE, 0);
    CloseHandle(file);
    const wchar_t *plain = length > 0 && length < DL_PATH_SIZE ? final : name;
    if (plain == final && wcsncmp(final, L"\\\\?\\UNC\\", 8) == 0) {
        final[6] = L'\\';
        plain += 6;
    } else if (wcsncmp(plain, L"\\\\?\\", 4) == 0) {
        plain += 4;
    }
    if (!narrow(plain, path)) {
        return false;
    }
    for (char *c = strchr(path, '\\'); c; c = strchr(c, '\\')) {
        *c = '/';
    }
    return true;
}

bool dl_dynlib_resolve(const char *name, char path[DL_PATH_SIZE])
{
    wchar_t wide[DL_PATH_SIZE];
    return widen_full(name, wide) && resolve_wide(wide, path);
}

bool dl_dynlib_path(dl_dynlib *library, char path[DL_PATH_SIZE])
{
    wchar_t wide[DL_PATH_SIZE];
    DWORD length = GetModuleFileNameW((HMODULE)library, wide, DL_PATH_SIZE);
    return length > 0 && length < DL_PATH_SIZE && resolve_wide(wide, path);
}

void dl_dynlib_each(void (*visit)(void *user, const char *path), void *user)
{
    HMODULE modules[MOST_MODULES];
    DWORD bytes = 0;
    if (!EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &bytes)) {
        return;
    }
    for (size_t i = 0; i < bytes / sizeof(HMODULE) && i < MOST_MODULES; i++) {
        char path[DL_PATH_SIZE];
        if (dl_dynlib_path((dl_dynlib *)modules[i], path)) {
            visit(user, path);
        }
    }
}

double dl_dynlib_seconds(void)
{
    LARGE_INTEGER count;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}

static HANDLE exit_timer;
static int exit_code;

static void CALLBACK exit_now(void *message, BOOLEAN expired)
{
    (void)expired;
    fputs(message, stderr);
    fflush(stderr);
    TerminateProcess(GetCurrentProcess(), (UINT)exit_code);
}

void dl_dynlib_exit_after(unsigned seconds, const char *message, int code)
{
    exit_code = code;
    CreateTimerQueueTimer(&exit_timer, NULL, exit_now, (void *)message, seconds * 1000, 0, 0);
}

void dl_dynlib_cancel_exit(void)
{
    DeleteTimerQueueTimer(NULL, exit_timer, NULL);
}
