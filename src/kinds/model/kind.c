/* Models, data sets and the user's own data in a lock. Each is a set of files. */
#include "../rows.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define LONGEST_NAME 96
/* These limits leave room for the set's own folder, and for a file's name while it is staged. */
#define LONGEST_PART 240
#define LONGEST_PATH 768
#define MOST_PARTS 56
#define COMMIT_LENGTH 40
#define MOST_NAMED 6

bool dl_is_set_file(const dl_artifact *artifact)
{
    return dl_kinds[artifact->kind].is_set;
}

bool dl_is_dataset(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_DATASET;
}

bool dl_is_data(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_DATA;
}

bool dl_is_data_name(const char *name)
{
    return !name[strspn(name, WORD)] && *name != '.' && strlen(name) <= LONGEST_NAME &&
           !dl_file_name_fault(name);
}

/* A name cannot contain "--", which stands for "/" in the cache's folder names. */
bool dl_is_repository_name(const char *name)
{
    DL_SCRATCH(scratch);
    if (!name || strstr(name, "--") || strstr(name, "..")) {
        return false;
    }
    dl_strs parts = dl_split(scratch, name, '/');
    DL_EACH (part, &parts) {
        if (!dl_is_data_name(*part)) {
            return false;
        }
    }
    return parts.len <= 2;
}

bool dl_is_revision_name(const char *name)
{
    return !name[strspn(name, WORD "/+")] && *name != '.' && *name != '-' &&
           strlen(name) <= LONGEST_NAME && !dl_relative_path_fault(name);
}

static bool is_utf8(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        unsigned char lead = *c++;
        if (lead >= 0x80 && (lead < 0xC2 || lead > 0xF4)) {
            return false;
        }
        for (int more = (lead >= 0xC2) + (lead >= 0xE0) + (lead >= 0xF0); more > 0; more--) {
            if ((*c++ & 0xC0) != 0x80) {
                return false;
            }
        }
    }
    return true;
}

const char *dl_set_path_fault(const char *path)
{
    const char *fault = dl_relative_path_fault(path);
    if (fault) {
        return fault;
    }
    if (strlen(path) > LONGEST_PATH) {
        return "is longer than 768 bytes";
    }
    size_t parts = 0;
    for (const char *part = path; *part; part += *part == '/') {
        size_t length = strcspn(part, "/");
        if (length > LONGEST_PART) {
            return "has a part longer than 240 bytes";
        }
        part += length;
        parts++;
    }
    if (parts > MOST_PARTS) {
        return "has more than 56 parts";
    }
    return is_utf8(path) ? NULL : "is not UTF-8";
}

const char *dl_set_clash(dl_arena *arena, dl_map *taken, const char *path)
{
    char *folded = dl_lower(arena, path);
    const char *other = dl_map_get(taken, folded);
    if (other) {
        return other;
    }
    dl_map_put(arena, taken, folded, path);
    /* Record each parent folder too, as the first path spelt it and with a final "/". */
    for (size_t end = strlen(path); end-- > 0;) {
        if (path[end] != '/') {
            continue;
        }
        const char *key = dl_strndup(arena, folded, end);
        other = dl_map_get(taken, key);
        if (other) {
            if (strncmp(other, path, end + 1) == 0) {
                return NULL;
            }
            return other;
        }
        dl_map_put(arena, taken, key, dl_strndup(arena, path, end + 1));
    }
    return NULL;
}

const char *dl_set_path(const dl_artifact *file)
{
    return file->file + strlen(file->name) + 1;
}

dl_file_sets dl_lock_file_sets(dl_arena *arena, const dl_lock *lock)
{
    dl_file_sets sets = {0};
    DL_EACH (file, &lock->artifacts) {
        if (!dl_is_set_file(file)) {
            continue;
        }
        if (sets.len == 0 || file[-1].kind != file->kind || !dl_eq(file[-1].name, file->name)) {
            DL_PUSH(arena, &sets, {.name = file->name, .files = {file, 0}});
        }
        sets.items[sets.len - 1].files.len++;
        sets.items[sets.len - 1].size += file->size;
    }
    return sets;
}

const dl_artifact *dl_lock_set_file(const dl_lock *lock, const char *name)
{
    DL_EACH (file, &lock->artifacts) {
        if (dl_is_set_file(file) && dl_eq(file->name, name)) {
            return file;
        }
    }
    return NULL;
}

bool dl_lock_has_only_sets(const dl_lock *lock)
{
    DL_EACH (artifact, &lock->artifacts) {
        if (!dl_is_set_file(artifact)) {
            return false;
        }
    }
    return lock->artifacts.len > 0;
}

dl_strs dl_lock_asked_sets(dl_arena *arena, const dl_lock *lock)
{
    static const char *const keys[] = {"models", "datasets", "data"};
    dl_strs names = {0};
    for (size_t i = 0; i < DL_COUNT(keys); i++) {
        dl_strs specs = dl_json_strs(arena, lock->request, keys[i]);
        DL_EACH (spec, &specs) {
            const char *name = dl_starts(*spec, "ms:") ? *spec + strlen("ms:") : *spec;
            DL_PUSH(arena, &names, dl_strndup(arena, name, strcspn(name, "@")));
        }
    }
    return names;
}

const char *dl_snapshot_name(dl_arena *arena, const char *sums)
{
    return dl_strndup(arena, dl_sha256_of(arena, sums, strlen(sums)), COMMIT_LENGTH);
}

const char *dl_set_snapshot(dl_arena *arena, const dl_file_set *set)
{
    DL_SCRATCH(scratch);
    if (dl_is_commit(set->files.items->version)) {
        return set->files.items->version;
    }
    dl_buf sums = {.arena = scratch};
    DL_EACH (file, &set->files) {
        dl_buf_printf(&sums, "%s  %s\n", file->sha256, dl_set_path(file));
    }
    return dl_snapshot_name(arena, dl_buf_str(&sums));
}

const char *dl_set_folder(dl_arena *arena, const dl_file_set *set)
{
    const dl_artifact *first = set->files.items;
    if (dl_is_data(first)) {
        return dl_path_join(arena, DL_DATA_FOLDER, set->name);
    }
    return dl_format(arena, DL_MODELS_FOLDER "/%ss--%s", dl_kind_name(first->kind),
                     dl_replace(arena, set->name, "/", "--"));
}

static dl_status check_names(const dl_artifact *file, dl_error *err)
{
    bool is_named = false;
    if (file->name) {
        if (dl_is_data(file)) {
            is_named = dl_is_data_name(file->name);
        } else {
            is_named = dl_is_repository_name(file->name);
        }
    }
    if (!is_named) {
        return dl_fail(err, DL_EUSAGE, "\"name\" cannot be that of a %s", dl_kind_name(file->kind));
    }
    if (!file->file || !dl_starts(file->file, file->name) ||
        file->file[strlen(file->name)] != '/') {
        return dl_fail(err, DL_EUSAGE, "\"file\" must start with %s/", file->name);
    }
    const char *fault = dl_set_path_fault(dl_set_path(file));
    if (!fault) {
        return DL_OK;
    }
    return dl_fail(err, DL_EUSAGE, "\"file\" %s", fault);
}

dl_status dl_set_check(const dl_artifact *file, dl_error *err)
{
    DL_TRY(check_names(file, err));
    if (file->revision && !dl_is_revision_name(file->revision)) {
        return dl_fail(err, DL_EUSAGE, "\"revision\" is not a branch, tag or commit");
    }
    if (file->conda || file->carry_only) {
        return dl_fail(err, DL_EUSAGE, "a %s cannot have \"conda\" or \"carry_only\"",
                       dl_kind_name(file->kind));
    }
    return DL_OK;
}

void dl_set_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts)
{
    dl_file_sets sets = dl_lock_file_sets(arena, lock);
    for (size_t i = 0; i < DL_MIN(sets.len, MOST_NAMED); i++) {
        const dl_file_set *set = &sets.items[i];
        const dl_artifact *first = set->files.items;
        const char *size = dl_format_size(arena, set->size);
        if (dl_is_data(first)) {
            DL_PUSH(arena, parts, dl_format(arena, "data %s (%s)", set->name, size));
        } else {
            DL_PUSH(arena, parts,
                    dl_format(arena, "%s@%.12s (%s)", set->name, first->version, size));
        }
    }
    if (sets.len > MOST_NAMED) {
        DL_PUSH(arena, parts, dl_format(arena, "%zu more models or data", sets.len - MOST_NAMED));
    }
}

const char *dl_set_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *file)
{
    (void)arena;
    (void)lock;
    if (file->kind == DL_KIND_MODEL) {
        return "Load a model by its folder: from_pretrained(\"Models/ORG/NAME\").";
    }
    if (dl_is_data(file)) {
        return "Copy what you need from Data.";
    }
    return "Read a data set from Datasets.";
}
