#include "dlenv/platform.h"

char *dl_path_join(dl_arena *arena, const char *dir, const char *name)
{
    size_t length = strlen(dir);
    char *path = dl_alloc(arena, length + strlen(name) + 2, 1);
    memcpy(path, dir, length + 1);
    if (*dl_path_name(dir) && *name) {
        path[length++] = '/';
    }
    memcpy(path + length, name, strlen(name) + 1);
    return path;
}

char *dl_path_parent(dl_arena *arena, const char *path)
{
    char *parent = dl_strndup(arena, path, strlen(path));
    size_t length = strlen(parent);
    while (length > 1 && parent[length - 1] == '/' && parent[length - 2] != ':') {
        parent[--length] = '\0';
    }
    length = (size_t)(dl_path_name(parent) - parent);
    if (length == 0) {
        return dl_strndup(arena, ".", 1);
    }
    bool is_root = length == 1 || (length == 3 && parent[1] == ':');
    parent[is_root ? length : length - 1] = '\0';
    return parent;
}

const char *dl_existing_parent(dl_arena *arena, const char *path)
{
    while (!dl_exists(path)) {
        const char *parent = dl_path_parent(arena, path);
        if (dl_eq(parent, path)) {
            break;
        }
        path = parent;
    }
    return path;
}

/* Returns the absolute path, with links resolved in the part of it that exists. */
static const char *resolve(dl_arena *arena, const char *path)
{
    const char *absolute = dl_path_absolute(arena, path);
    const char *existing = dl_existing_parent(arena, absolute);
    const char *real = dl_path_real(arena, existing);
    if (!real) {
        return absolute;
    }
    const char *rest = absolute + strlen(existing);
    return dl_path_join(arena, real, rest + strspn(rest, "/"));
}

bool dl_path_is_inside(const char *path, const char *dir)
{
    DL_SCRATCH(scratch);
    const char *folder = resolve(scratch, dir);
    dl_stat wanted = dl_stat_path(folder);
    for (const char *at = resolve(scratch, path); dl_path_is_absolute(at);) {
        /* Compare inodes too, since paths do not reveal a second mount, or that Linux ignores case
         * on exFAT. Some network drives report every inode as 0. */
        dl_stat found = dl_stat_path(at);
        bool same_file =
            wanted.inode != 0 && found.inode == wanted.inode && found.device == wanted.device;
        if (same_file || dl_path_equal(at, folder)) {
            return true;
        }
        const char *parent = dl_path_parent(scratch, at);
        if (dl_eq(parent, at)) {
            break;
        }
        at = parent;
    }
    return false;
}

char *dl_random_name(dl_arena *arena, const char *stem)
{
    unsigned char random[5];
    char hex[2 * sizeof random + 1];
    dl_random_bytes(random, sizeof random);
    dl_hex(random, sizeof random, hex);
    return dl_format(arena, "%s%s", stem, hex);
}

char *dl_temp_name(dl_arena *arena, const char *path)
{
    return dl_format(arena, "%s%s", path, dl_random_name(arena, ".tmp-"));
}

const char *dl_huggingface_home(dl_arena *arena)
{
    const char *own = dl_getenv(arena, "HF_HOME"), *caches = dl_getenv(arena, "XDG_CACHE_HOME");
    const char *user = dl_getenv(arena, dl_host_os() == DL_WINDOWS ? "USERPROFILE" : "HOME");
    if (own) {
        return own;
    }
    if (caches) {
        return dl_path_join(arena, caches, "huggingface");
    }
    if (!user) {
        return NULL;
    }
    return dl_path_join(arena, user, ".cache/huggingface");
}

bool dl_is_litter(const char *path)
{
    static const char *const folders[] = {
        "System Volume Information", "$RECYCLE.BIN",   "lost+found", ".Trash*", ".fseventsd",
        ".Spotlight-V100",           ".TemporaryItems"};
    static const char *const files[] = {
        ".DS_Store", "._*", "Thumbs.db", "desktop.ini", "*:Zone.Identifier", DL_BUSY_FILE};
    DL_SCRATCH(scratch);
    const char *top = dl_strndup(scratch, path, strcspn(path, "/"));
    bool found = false;
    for (size_t i = 0; i < DL_COUNT(folders); i++) {
        found |= dl_glob(folders[i], top);
    }
    for (size_t i = 0; i < DL_COUNT(files); i++) {
        found |= dl_glob(files[i], dl_path_name(path));
    }
    return found;
}

bool dl_exists(const char *path)
{
    return dl_stat_path(path).kind != DL_ABSENT;
}

bool dl_is_file(const char *path)
{
    return dl_stat_path(path).kind == DL_REGULAR;
}

bool dl_is_dir(const char *path)
{
    return dl_stat_path(path).kind == DL_DIRECTORY;
}

const char *dl_url_from_path(dl_arena *arena, const char *path)
{
    const char *absolute = dl_path_absolute(arena, path);
    const char *encoded = dl_replace(arena, dl_url_encode(arena, absolute), "%3A", ":");
    return dl_format(arena, "file://%s%s", *absolute == '/' ? "" : "/", encoded);
}
