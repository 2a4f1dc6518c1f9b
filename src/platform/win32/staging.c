#include "win32.h"

#include "dlenv/platform/staging.h"

bool dl_try_exchange(const char *first, const char *second)
{
    (void)first;
    (void)second;
    return false;
}

int64_t dl_change_time(const char *path)
{
    DL_SCRATCH(scratch);
    HANDLE file = CreateFileW(win_path(scratch, path), FILE_READ_ATTRIBUTES, WIN_SHARE_ALL, NULL,
                              OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        return 0;
    }
    FILE_BASIC_INFO info;
    bool known = GetFileInformationByHandleEx(file, FileBasicInfo, &info, sizeof info);
    CloseHandle(file);
    return known ? info.ChangeTime.QuadPart : 0;
}

/* Does nothing: a new file inherits its folder's access list. */
void dl_try_copy_mode(const char *from, const char *to)
{
    (void)from;
    (void)to;
}

/* Does nothing: a new file inherits its folder's access list. */
void dl_try_copy_access(const char *from, const char *to)
{
    (void)from;
    (void)to;
}

void dl_create_like(dl_arena *arena, const char *folder)
{
    (void)arena;
    (void)folder;
}

bool dl_denies_writing(const char *folder)
{
    (void)folder;
    return false;
}

/* Does nothing: only an administrator may flush a volume. */
void dl_try_flush_disk(const char *path)
{
    (void)path;
}
