#include "win32.h"

/* Virus scanners and the indexer hold new files briefly, so retry with doubling pauses, which add
 * up to about 1 s. */
#define LONGEST_PAUSE_MS 512

static uint64_t join_halves(DWORD high, DWORD low)
{
    return (uint64_t)high << 32 | low;
}

static HANDLE open_name(const wchar_t *path, DWORD access, DWORD flags)
{
    return CreateFileW(path, access, WIN_SHARE_ALL, NULL, OPEN_EXISTING,
                       FILE_FLAG_BACKUP_SEMANTICS | flags, NULL);
}

static bool has_attribute(const wchar_t *path, DWORD attribute)
{
    DWORD attributes = GetFileAttributesW(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute);
}

/* Other reparse points, such as OneDrive's placeholders, are ordinary files and folders. */
static bool is_link(HANDLE handle)
{
    FILE_ATTRIBUTE_TAG_INFO tag;
    return GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &tag, sizeof(tag)) &&
           (tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) &&
           IsReparseTagNameSurrogate(tag.ReparseTag);
}

static dl_stat stat_name(const char *path, bool follow)
{
    DL_SCRATCH(scratch);
    dl_stat stat = {.kind = DL_ABSENT};
    HANDLE handle = open_name(win_path(scratch, path), FILE_READ_ATTRIBUTES,
                              follow ? 0 : FILE_FLAG_OPEN_REPARSE_POINT);
    if (handle == INVALID_HANDLE_VALUE) {
        return stat;
    }
    BY_HANDLE_FILE_INFORMATION info;
    if (GetFileType(handle) != FILE_TYPE_DISK || !GetFileInformationByHandle(handle, &info)) {
        stat.kind = DL_SPECIAL;
    } else {
        int64_t ticks = (int64_t)join_halves(info.ftLastWriteTime.dwHighDateTime,
                                             info.ftLastWriteTime.dwLowDateTime);
        dl_file_kind kind = DL_REGULAR;
        if (!follow && is_link(handle)) {
            kind = DL_SYMLINK;
        } else if (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) {
            kind = DL_DIRECTORY;
        }
        stat = (dl_stat){
            .kind = kind,
            .size = join_halves(info.nFileSizeHigh, info.nFileSizeLow),
            .mtime_ns = ticks > UNIX_EPOCH_TICKS ? (ticks - UNIX_EPOCH_TICKS) * 100 : 0,
            .device = info.dwVolumeSerialNumber,
            .inode = join_halves(info.nFileIndexHigh, info.nFileIndexLow),
            .links = info.nNumberOfLinks,
        };
    }
    CloseHandle(handle);
    return stat;
}

dl_stat dl_stat_path(const char *path)
{
    return stat_name(path, true);
}

dl_stat dl_stat_link(const char *path)
{
    return stat_name(path, false);
}

dl_status dl_make_dir(const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (CreateDirectoryW(win_path(scratch, path), NULL)) {
        return DL_OK;
    }
    DWORD code = GetLastError();
    return dl_is_dir(path) ? DL_OK : win_fail(err, code, "create the folder", path);
}

static bool set_writable(const wchar_t *path, bool writable)
{
    DWORD now = GetFileAttributesW(path);
    DWORD wanted = writable ? now & ~(DWORD)FILE_ATTRIBUTE_READONLY : now | FILE_ATTRIBUTE_READONLY;
    return now != INVALID_FILE_ATTRIBUTES &&
           (wanted == now || SetFileAttributesW(path, wanted ? wanted : FILE_ATTRIBUTE_NORMAL));
}

static bool pause_if_busy(DWORD code, DWORD *pause_ms)
{
    bool busy = code == ERROR_SHARING_VIOLATION || code == ERROR_ACCESS_DENIED;
    if (!busy || *pause_ms > LONGEST_PAUSE_MS) {
        return false;
    }
    Sleep(*pause_ms);
    *pause_ms *= 2;
    return true;
}

static bool is_in_use(const wchar_t *path)
{
    HANDLE handle = CreateFileW(path, GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
    if (handle == INVALID_HANDLE_VALUE) {
        return GetLastError() == ERROR_SHARING_VIOLATION;
    }
    CloseHandle(handle);
    return false;
}

/* Returns a file at or below `path` that is in use, or NULL. Windows reports "access denied" for a
 * loaded DLL too, and for a folder that holds an open file. */
static const char *file_in_use(dl_arena *arena, const char *path)
{
    if (dl_stat_link(path).kind != DL_DIRECTORY) {
        return is_in_use(win_path(arena, path)) ? path : NULL;
    }
    dl_tree tree = {0};
    dl_error ignored;
    dl_walk(arena, path, &tree, &ignored);
    DL_EACH (entry, &tree) {
        const char *file = dl_path_join(arena, path, entry->path);
        if (entry->stat.kind == DL_REGULAR && is_in_use(win_path(arena, file))) {
            return file;
        }
    }
    return NULL;
}

static dl_status fail_to_change(dl_error *err, DWORD code, const char *action, const char *path)
{
    DL_SCRATCH(scratch);
    const char *busy = code == ERROR_ACCESS_DENIED ? file_in_use(scratch, path) : NULL;
    return win_fail(err, busy ? ERROR_SHARING_VIOLATION : code, action, busy ? busy : path);
}

dl_status dl_remove(const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    const wchar_t *wide = win_path(scratch, path);
    bool folder = has_attribute(wide, FILE_ATTRIBUTE_DIRECTORY);
    set_writable(wide, true);
    for (DWORD pause_ms = 2; !(folder ? RemoveDirectoryW(wide) : DeleteFileW(wide));) {
        DWORD code = GetLastError();
        if (code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND) {
            break;
        }
        if (!pause_if_busy(code, &pause_ms)) {
            return fail_to_change(err, code, "remove", path);
        }
    }
    return DL_OK;
}

dl_status dl_rename(const char *from, const char *to, dl_error *err)
{
    DL_SCRATCH(scratch);
    const wchar_t *source = win_path(scratch, from);
    const wchar_t *target = win_path(scratch, to);
    bool folder = dl_stat_link(from).kind == DL_DIRECTORY;
    dl_file_kind replaced = dl_stat_link(to).kind;
    if (!folder && replaced == DL_SYMLINK && has_attribute(target, FILE_ATTRIBUTE_DIRECTORY)) {
        DL_TRY(dl_remove(to, err)); /* a rename cannot replace a folder or a junction */
    } else if (!folder && replaced == DL_REGULAR) {
        set_writable(target, true);
    }
    DWORD flags = MOVEFILE_WRITE_THROUGH | (folder ? 0 : MOVEFILE_REPLACE_EXISTING);
    for (DWORD pause_ms = 2; !MoveFileExW(source, target, flags);) {
        DWORD code = GetLastError();
        if (pause_if_busy(code, &pause_ms)) {
            continue;
        }
        if (replaced != DL_ABSENT && !is_in_use(source)) {
            return fail_to_change(err, code, "replace", to);
        }
        return fail_to_change(err, code, "move", from);
    }
    return DL_OK;
}

dl_status dl_list_dir(dl_arena *arena, const char *path, dl_strs *names, dl_error *err)
{
    DL_SCRATCH(scratch);
    WIN32_FIND_DATAW found;
    *names = (dl_strs){0};
    HANDLE search = FindFirstFileExW(win_path(scratch, dl_path_join(scratch, path, "*")),
                                     FindExInfoBasic, &found, FindExSearchNameMatch, NULL, 0);
    if (search == INVALID_HANDLE_VALUE) {
        DWORD code = GetLastError();
        bool empty_root = code == ERROR_FILE_NOT_FOUND && dl_is_dir(path);
        return empty_root ? DL_OK : win_fail(err, code, "list", path);
    }
    do {
        const char *name = win_narrow(arena, found.cFileName);
        if (!dl_eq(name, ".") && !dl_eq(name, "..")) {
            DL_PUSH(arena, names, name);
        }
    } while (FindNextFileW(search, &found));
    DWORD code = GetLastError();
    FindClose(search);
    dl_strs_sort(names);
    return code == ERROR_NO_MORE_FILES ? DL_OK : win_fail(err, code, "list", path);
}

dl_status dl_sync_dir(const char *path, dl_error *err)
{
    (void)path; /* dl_rename writes through instead */
    (void)err;
    return DL_OK;
}

dl_status dl_set_mode(const char *path, bool writable, bool executable, dl_error *err)
{
    DL_SCRATCH(scratch);
    (void)executable;
    if (!set_writable(win_path(scratch, path), writable)) {
        return win_fail(err, GetLastError(), "set the attributes of", path);
    }
    return DL_OK;
}

dl_status dl_set_mtime(const char *path, int64_t seconds, dl_error *err)
{
    DL_SCRATCH(scratch);
    HANDLE handle = open_name(win_path(scratch, path), FILE_WRITE_ATTRIBUTES, 0);
    if (handle == INVALID_HANDLE_VALUE) {
        return win_fail(err, GetLastError(), "set the time of", path);
    }
    DWORD code = win_set_mtime(handle, seconds);
    CloseHandle(handle);
    return code == ERROR_SUCCESS ? DL_OK : win_fail(err, code, "set the time of", path);
}

static bool is_fat(const wchar_t *path)
{
    wchar_t name[MAX_PATH + 1] = L"";
    HANDLE handle = open_name(path, FILE_READ_ATTRIBUTES, 0);
    if (handle != INVALID_HANDLE_VALUE) {
        GetVolumeInformationByHandleW(handle, NULL, 0, NULL, NULL, NULL, name, DL_COUNT(name));
        CloseHandle(handle);
    }
    return wcsncmp(name, L"FAT", 3) == 0;
}

dl_status dl_disk_of(const char *path, dl_disk *disk, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *folder = dl_is_dir(path) ? path : dl_path_parent(scratch, path);
    /* The root of a network share is recognised only with a trailing backslash. */
    const char *name = win_narrow(scratch, win_path(scratch, folder));
    const wchar_t *wide =
        win_wide(scratch, dl_ends(name, "\\") ? name : dl_format(scratch, "%s\\", name));
    ULARGE_INTEGER available;
    if (!GetDiskFreeSpaceExW(wide, &available, NULL, NULL)) {
        return win_fail(err, GetLastError(), "get the free space of", path);
    }
    *disk = (dl_disk){.free = available.QuadPart,
                      .largest_file = is_fat(wide) ? UINT32_MAX : UINT64_MAX};
    return DL_OK;
}
