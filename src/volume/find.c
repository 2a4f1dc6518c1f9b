/* Finds a set's volumes by their file names. */
#include "set.h"

#define SET_ID "dlenv-????????"

typedef struct {
    const char *file, *set;
    size_t count, volume;
} volume_name;

/* Parses "dlenv-ID.tar" or "dlenv-ID-Nparts.tar.NNN". */
static bool parse_name(dl_arena *arena, const char *file, volume_name *name)
{
    *name = (volume_name){file, dl_strndup(arena, file, strcspn(file, ".")), 1, 0};
    if (dl_glob(SET_ID ".tar", file)) {
        return true;
    }
    uint64_t number = 0;
    if (!dl_glob(SET_ID "-*parts.tar.???", file) ||
        !dl_parse_u64(file + strlen(file) - 3, &number)) {
        return false;
    }
    name->count = (size_t)strtoull(file + strlen(SET_ID "-"), NULL, 10);
    name->volume = (size_t)number - 1;
    return name->count <= DL_MOST_VOLUMES && name->volume < name->count;
}

typedef DL_VEC(volume_name) volume_names;

static dl_status list_volumes(dl_arena *arena, const char *dir, volume_names *names, dl_error *err)
{
    dl_strs files = {0};
    DL_TRY(dl_list_dir(arena, dir, &files, err));
    DL_EACH (file, &files) {
        volume_name name;
        if (parse_name(arena, *file, &name)) {
            DL_PUSH(arena, names, name);
        }
    }
    return DL_OK;
}

bool dl_is_volumes(const char *path)
{
    DL_SCRATCH(scratch);
    volume_names names = {0};
    dl_error unreadable;
    return dl_is_file(path) ||
           (!dl_exists(dl_path_join(scratch, path, DL_BUNDLE_SUMS)) &&
            list_volumes(scratch, path, &names, &unreadable) == DL_OK && names.len > 0);
}

/* Returns a name from the set with the most volumes. The names are sorted, so a set's are
 * adjacent. */
static const volume_name *commonest(const volume_names *names)
{
    const volume_name *best = NULL;
    for (size_t i = 0, run = 0, longest = 0; i < names->len; i++) {
        run = i > 0 && dl_eq(names->items[i].set, names->items[i - 1].set) ? run + 1 : 1;
        if (run > longest) {
            longest = run;
            best = &names->items[i];
        }
    }
    return best;
}

/* Recognises a renamed single tar by its index. */
static dl_status find_renamed(dl_arena *arena, const char *path, vol_set *set, dl_error *err)
{
    vol_layout layout;
    if (vol_index_read(arena, path, &layout, NULL, err) != DL_OK ||
        dl_stat_path(path).size < layout.size) {
        dl_error_set(err, DL_EUSAGE, "%s is neither a bundle's folder nor one of its volumes",
                     path);
        return dl_hint(err, dl_ends(path, ".lock")
                                ? "`dlenv bundle --lock FILE -o DIR` makes a lock's bundle"
                                : "extract an archive of a bundle first; volumes must keep the "
                                  "names that `dlenv pack` gave them");
    }
    if (vol_count(&layout) > 1) {
        dl_error_set(err, DL_EUSAGE, "%s is a set of volumes that were joined", path);
        return dl_hint(err, "open it with tar, or name one of the volumes");
    }
    set->name = layout.name;
    set->count = 1;
    set->paths = DL_ARRAY(arena, const char *, 1);
    set->paths[0] = path;
    return DL_OK;
}

dl_status vol_set_find(dl_arena *arena, const char *path, vol_set *set, dl_error *err)
{
    if (!dl_exists(path)) {
        return dl_fail(err, DL_EUSAGE, "%s does not exist", path);
    }
    bool is_folder = dl_is_dir(path);
    *set = (vol_set){.dir = is_folder ? path : dl_path_parent(arena, path)};
    volume_name given;
    if (!is_folder && !parse_name(arena, dl_path_name(path), &given)) {
        return find_renamed(arena, path, set, err);
    }
    volume_names names = {0};
    DL_TRY(list_volumes(arena, set->dir, &names, err));
    const volume_name *chosen = is_folder ? commonest(&names) : &given;
    if (!chosen) {
        dl_error_set(err, DL_EUSAGE, "%s holds no volumes", path);
        return dl_hint(err, "name the folder that `dlenv pack` wrote, or a volume");
    }
    set->name = chosen->set;
    set->count = chosen->count;
    set->paths = DL_ARRAY(arena, const char *, set->count);
    DL_EACH (name, &names) {
        if (dl_eq(name->set, set->name) && name->count == set->count) {
            set->paths[name->volume] = dl_path_join(arena, set->dir, name->file);
        } else {
            DL_PUSH(arena, &set->foreign, name->file);
        }
    }
    return DL_OK;
}

dl_status dl_volumes_name(dl_arena *arena, const char *path, const char **name, dl_error *err)
{
    vol_set set;
    DL_TRY(vol_set_find(arena, path, &set, err));
    *name = set.name;
    return DL_OK;
}

dl_status dl_volumes_paths(dl_arena *arena, const char *path, dl_strs *paths, dl_error *err)
{
    vol_set set;
    dl_strs found = {0};
    *paths = (dl_strs){0};
    DL_TRY(vol_set_find(arena, path, &set, err));
    for (size_t i = 0; i < set.count; i++) {
        if (!set.paths[i]) {
            return DL_OK;
        }
        DL_PUSH(arena, &found, dl_path_absolute(arena, set.paths[i]));
    }
    *paths = found;
    return DL_OK;
}

const char *vol_set_volume_name(dl_arena *arena, const vol_set *set, size_t volume)
{
    if (set->paths[volume]) {
        return dl_path_name(set->paths[volume]);
    }
    return vol_file_name(arena, set->name, set->count, volume);
}

dl_status vol_set_layout(dl_arena *arena, const vol_set *set, const char *path, vol_layout *layout,
                         dl_buf *head, dl_error *err)
{
    DL_TRY(vol_index_read(arena, path, layout, head, err));
    if (!dl_eq(layout->name, set->name) || vol_count(layout) != set->count) {
        return dl_fail(err, DL_EINTEGRITY, "%s is the first volume of another set, %s", path,
                       layout->name);
    }
    return DL_OK;
}
