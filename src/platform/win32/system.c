#include "win32.h"

#include <bcrypt.h>
#include <fcntl.h>
#include <io.h>
#include <stdatomic.h>

/* The C runtime's parser for the wide command line; no header of MinGW declares it. */
int __wgetmainargs(int *argc, wchar_t ***argv, wchar_t ***env, int glob, int *new_mode);

#define LONGEST_PATH 32768

static atomic_bool interrupted;
static UINT inherited_code_page;

dl_os dl_host_os(void)
{
    return DL_WINDOWS;
}

const char *dl_host_arch(void)
{
    return "x86_64";
}

char dl_path_list_separator(void)
{
    return ';';
}

static HANDLE stream_handle(FILE *stream)
{
    return (HANDLE)_get_osfhandle(_fileno(stream));
}

static void prepare_output(FILE *stream)
{
    DWORD mode;
    _setmode(_fileno(stream), _O_BINARY);
    if (GetConsoleMode(stream_handle(stream), &mode)) {
        SetConsoleMode(stream_handle(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
}

/* The code page belongs to the console, so our change to it would outlast this process. */
static void restore_console(void)
{
    fflush(NULL);
    SetConsoleOutputCP(inherited_code_page);
}

dl_strs dl_process_start(dl_arena *arena, int argc, char **argv)
{
    SetErrorMode(SEM_FAILCRITICALERRORS); /* an error code, not a dialog, for an empty drive */
    prepare_output(stdout);
    prepare_output(stderr);
    inherited_code_page = GetConsoleOutputCP();
    if (inherited_code_page && SetConsoleOutputCP(CP_UTF8)) {
        atexit(restore_console);
    }

    (void)argv; /* unusable: it is in the ANSI code page before Windows 10 1903 */
    wchar_t **wide = NULL;
    wchar_t **env = NULL;
    int new_mode = 0;
    __wgetmainargs(&argc, &wide, &env, 0, &new_mode);
    dl_strs args = {0};
    for (int i = 0; i < argc; i++) {
        DL_PUSH(arena, &args, win_narrow(arena, wide[i]));
    }
    return args;
}

static BOOL WINAPI on_console_event(DWORD event)
{
    bool first = (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT) &&
                 !atomic_exchange(&interrupted, true);
    if (!first) {
        SetConsoleOutputCP(inherited_code_page);
    }
    return first;
}

void dl_catch_interrupts(void)
{
    SetConsoleCtrlHandler(on_console_event, FALSE);
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

bool dl_interrupted(void)
{
    return atomic_load(&interrupted);
}

void dl_pass_on_interrupt(void)
{
    /* Nothing to do: the console has sent the Ctrl-C to cmd or PowerShell too. */
}

dl_status dl_check_interrupt(dl_error *err)
{
    return dl_interrupted() ? dl_fail(err, DL_EFAIL, "interrupted") : DL_OK;
}

const char *dl_getenv(dl_arena *arena, const char *name)
{
    const wchar_t *key = win_wide(arena, name);
    DWORD count = GetEnvironmentVariableW(key, NULL, 0);
    wchar_t *value = DL_ARRAY(arena, wchar_t, (size_t)count + 1);
    return GetEnvironmentVariableW(key, value, count) ? win_narrow(arena, value) : NULL;
}

const char *dl_program_path(dl_arena *arena)
{
    DL_SCRATCH(scratch);
    wchar_t *path = DL_ARRAY(scratch, wchar_t, LONGEST_PATH);
    return GetModuleFileNameW(NULL, path, LONGEST_PATH) ? win_portable_path(arena, path) : NULL;
}

const char *dl_user_data_dir(dl_arena *arena)
{
    const char *dir = dl_getenv(arena, "LOCALAPPDATA");
    return dir ? dl_path_absolute(arena, dir) : NULL;
}

const char *dl_temp_dir(dl_arena *arena)
{
    wchar_t dir[MAX_PATH + 2] = L"";
    GetTempPathW(DL_COUNT(dir), dir);
    return dl_path_absolute(arena, win_narrow(arena, dir));
}

unsigned dl_terminal_width(FILE *stream)
{
    DWORD mode;
    if (!GetConsoleMode(stream_handle(stream), &mode)) {
        return 0;
    }
    /* A console that would print escape codes as text is treated as a file. */
    if (stream != stdin && !(mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING)) {
        return 0;
    }
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(stream_handle(stream), &screen)) {
        return 80;
    }
    return (unsigned)(screen.srWindow.Right - screen.srWindow.Left + 1);
}

uint64_t dl_clock_ms(void)
{
    LARGE_INTEGER now;
    LARGE_INTEGER per_second;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&per_second);
    return (uint64_t)(now.QuadPart / per_second.QuadPart * 1000 +
                      now.QuadPart % per_second.QuadPart * 1000 / per_second.QuadPart);
}

void dl_sleep_ms(uint32_t milliseconds)
{
    Sleep(milliseconds);
}

void dl_random_bytes(void *buffer, size_t size)
{
    if (BCryptGenRandom(NULL, buffer, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) != 0) {
        abort();
    }
}

char *dl_from_utf16(dl_arena *arena, const void *bytes, size_t size)
{
    if (size < sizeof(wchar_t) || size % sizeof(wchar_t) || size > INT_MAX) {
        return NULL;
    }
    DL_SCRATCH(scratch);
    wchar_t *text = DL_ARRAY(scratch, wchar_t, size / sizeof(wchar_t) + 1);
    memcpy(text, bytes, size);
    if (text[0] == 0xFFFE) {
        _swab((char *)text, (char *)text, (int)size);
    }
    if (wcslen(text) != size / sizeof(wchar_t) ||
        !WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, text, -1, NULL, 0, NULL, NULL)) {
        return NULL;
    }
    return win_narrow(arena, text + 1);
}
