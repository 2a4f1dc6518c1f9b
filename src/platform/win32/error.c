/* System error codes as messages that a user can act on. */
#include "win32.h"

#define IN_USE_HINT                                                                                \
    "close the programs that use it (Python, Jupyter, an editor, a terminal in that folder), "     \
    "then run the command again"

/* Messages for common errors. FormatMessage's are in the system's language, and say little. */
static const struct {
    DWORD code;
    const char *reason, *hint;
} known_errors[] = {
    {ERROR_FILE_NOT_FOUND, "no such file or directory", NULL},
    {ERROR_PATH_NOT_FOUND, "no such file or directory", NULL},
    {ERROR_SHARING_VIOLATION, "it is in use by another program", IN_USE_HINT},
    {ERROR_LOCK_VIOLATION, "it is in use by another program", IN_USE_HINT},
    {ERROR_USER_MAPPED_FILE, "it is in use by another program", IN_USE_HINT},
    {ERROR_ACCESS_DENIED, "access is denied",
     "choose a folder of your own, or use a terminal that runs as administrator"},
    {ERROR_PRIVILEGE_NOT_HELD, "this account lacks the privilege",
     "turn on Developer Mode, or use a terminal that runs as administrator"},
    {ERROR_WRITE_PROTECT, "the medium is read-only", "choose a folder on another drive"},
    {ERROR_DISK_FULL, "no space left on the drive", "free some space, or choose another drive"},
    {ERROR_INVALID_NAME, "Windows does not allow that name",
     "leave out < > \" | ? *, any : but the drive's, and a \\ before a closing quotation mark"},
};

static const char *system_reason(dl_arena *arena, DWORD code)
{
    wchar_t text[512] = L"";
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                       FORMAT_MESSAGE_MAX_WIDTH_MASK,
                   NULL, code, 0, text, DL_COUNT(text), NULL);
    return dl_format(arena, "%s (Windows error %lu)", dl_trim(arena, win_narrow(arena, text)),
                     code);
}

dl_status win_fail(dl_error *err, DWORD code, const char *action, const char *path)
{
    DL_SCRATCH(scratch);
    const char *reason = NULL;
    const char *hint = NULL;
    for (size_t i = 0; i < DL_COUNT(known_errors); i++) {
        if (known_errors[i].code == code) {
            reason = known_errors[i].reason;
            hint = known_errors[i].hint;
        }
    }
    dl_error_set(err, DL_EFAIL, "cannot %s %s: %s", action, dl_path_native(scratch, path),
                 reason ? reason : system_reason(scratch, code));
    return hint ? dl_hint(err, "%s", hint) : DL_EFAIL;
}
