/* What a lock must satisfy before any of its names reaches a disk, a script or pip. */
#include "building.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define LONGEST_WORD 200
#define LARGEST_ARTIFACT (1024 * DL_GIB)

/* Checks that `word` starts with a letter, digit or underscore, and has only letters, digits and
 * `marks`. */
static dl_status check_word(const char *key, const char *word, const char *marks, dl_error *err)
{
    if (!word || !*word) {
        return dl_fail(err, DL_EUSAGE, "\"%s\" is missing", key);
    }
    bool good = strchr(ALPHANUMERIC "_", *word) && strlen(word) <= LONGEST_WORD;
    for (const char *c = word; good && *c; c++) {
        good = strchr(ALPHANUMERIC, *c) || strchr(marks, *c);
    }
    if (good) {
        return DL_OK;
    }
    return dl_fail(err, DL_EUSAGE,
                   "\"%s\" is `%.200s`; it takes up to 200 letters, digits and %s, and "
                   "starts with a letter or digit",
                   key, word, marks);
}

static dl_status check_path(const dl_artifact *artifact, dl_error *err)
{
    const char *path = artifact->path;
    if (!path) {
        return dl_fail(err, DL_EUSAGE, "\"path\" is missing");
    }
    if (dl_eq(artifact->source, DL_SOURCE_URL)) {
        bool is_url = dl_starts(path, "http://") || dl_starts(path, "https://");
        for (const char *c = path; is_url && *c; c++) {
            is_url = (unsigned char)*c > ' ';
        }
        if (is_url) {
            return DL_OK;
        }
        return dl_fail(err, DL_EUSAGE, "\"path\" is not an http or https URL");
    }
    while (dl_starts(path, "../")) {
        path += 3;
    }
    const char *fault = dl_relative_path_fault(path);
    if (!fault) {
        return DL_OK;
    }
    return dl_fail(err, DL_EUSAGE, "\"path\" %s", fault);
}

bool dl_is_library_folder(const char *folder)
{
    dl_error unused;
    return check_word("folder", folder, "._-/", &unused) == DL_OK &&
           !dl_relative_path_fault(folder);
}

static dl_status check_names(const dl_artifact *artifact, dl_error *err)
{
    DL_TRY(check_word("name", artifact->name, "._-", err));
    DL_TRY(check_word("file", artifact->file, "._-+!", err));
    const char *fault = dl_file_name_fault(artifact->file);
    if (!fault) {
        return DL_OK;
    }
    return dl_fail(err, DL_EUSAGE, "\"file\" %s", fault);
}

static dl_status check_artifact(const dl_artifact *artifact, dl_error *err)
{
    /* The names of a set's files are checked by its kind. */
    if (!dl_is_set_file(artifact)) {
        DL_TRY(check_names(artifact, err));
    }
    DL_TRY(check_word("version", artifact->version, "._-+!", err));
    DL_TRY(check_word("source", artifact->source, "._-", err));
    const dl_kind_row *kind = &dl_kinds[artifact->kind];
    if (kind->suffix && !dl_ends(artifact->file, kind->suffix)) {
        return dl_fail(err, DL_EUSAGE, "a %s's \"file\" must end in %s", kind->name, kind->suffix);
    }
    if (!dl_is_sha256(artifact->sha256)) {
        return dl_fail(err, DL_EUSAGE, "\"sha256\" must be 64 hexadecimal digits");
    }
    if (artifact->size > LARGEST_ARTIFACT) {
        return dl_fail(err, DL_EUSAGE, "\"size\" is over the limit of 1 TiB");
    }
    DL_EACH (name, &artifact->needs) {
        DL_TRY(check_word("needs", *name, "._-", err));
    }
    DL_EACH (name, &artifact->yields_to) {
        DL_TRY(check_word("yields_to", *name, "._-", err));
    }
    DL_EACH (folder, &artifact->library_folders) {
        if (!dl_is_library_folder(*folder)) {
            return dl_fail(err, DL_EUSAGE, "\"%.80s\" cannot be one of \"library_folders\"",
                           *folder);
        }
    }
    if (kind->check) {
        DL_TRY(kind->check(artifact, err));
    }
    if (artifact->conda && !dl_is_conda(artifact)) {
        return dl_fail(err, DL_EUSAGE, "a %s cannot have \"conda\"", kind->name);
    }
    DL_TRY(lock_check_building(artifact, err));
    return check_path(artifact, err);
}

static dl_status check_stack(const dl_lock *lock, dl_error *err)
{
    const char *const fields[][2] = {{"recipe", lock->recipe},
                                     {"cuda", lock->cuda},
                                     {"cu_tag", lock->cu_tag},
                                     {"min_driver", lock->min_driver}};
    for (size_t i = 0; i < DL_COUNT(fields); i++) {
        if (fields[i][1]) {
            DL_TRY(check_word(fields[i][0], fields[i][1], "._-+", err));
        }
    }
    if (lock->artifacts.len > DL_LOCK_MAX_ARTIFACTS) {
        return dl_fail(err, DL_EUSAGE, "%zu artifacts are over the limit of %d",
                       lock->artifacts.len, DL_LOCK_MAX_ARTIFACTS);
    }
    return DL_OK;
}

static dl_status check_sets(const dl_lock *lock, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file_sets sets = dl_lock_file_sets(scratch, lock);
    dl_map paths = {0}, folders = {0};
    DL_EACH (set, &sets) {
        const dl_artifact *first = set->files.items;
        if (dl_set_clash(scratch, &folders, dl_set_folder(scratch, set))) {
            return dl_fail(err, DL_EUSAGE, "%s is locked twice, letter case aside", set->name);
        }
        DL_EACH (file, &set->files) {
            const char *path =
                dl_format(scratch, "%s/%s", dl_set_folder(scratch, set), dl_set_path(file));
            if (dl_set_clash(scratch, &paths, path)) {
                return dl_fail(err, DL_EUSAGE, "%s clashes with another path, letter case aside",
                               file->file);
            }
            if (!dl_eq(file->version, first->version) || !dl_eq(file->source, first->source)) {
                return dl_fail(err, DL_EUSAGE, "the files of %s are of two versions or sources",
                               set->name);
            }
        }
    }
    return DL_OK;
}

static dl_status check_distinct(const dl_lock *lock, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map files = {0};
    const dl_artifact *previous = NULL;
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_set_file(artifact)) {
            continue;
        }
        const char *folded = dl_lower(scratch, artifact->file);
        if (dl_map_get(&files, folded)) {
            return dl_fail(err, DL_EUSAGE, "two artifacts have the file name %s, letter case aside",
                           artifact->file);
        }
        dl_map_put(scratch, &files, folded, artifact);
        const dl_kind_row *kind = &dl_kinds[artifact->kind];
        bool repeats =
            previous && previous->kind == artifact->kind && dl_eq(previous->name, artifact->name);
        if (repeats && kind->unique_names) {
            return dl_fail(err, DL_EUSAGE, "the %s %s is locked twice", kind->name, artifact->name);
        }
        if (dl_is_built_at_install(artifact) && dl_lock_wheel(lock, artifact->name)) {
            return dl_fail(err, DL_EUSAGE, "%s is locked as a wheel, and is to be built too",
                           artifact->name);
        }
        previous = artifact;
    }
    return check_sets(lock, err);
}

static int by_kind_and_name(const void *left, const void *right)
{
    const dl_artifact *a = left, *b = right;
    if (a->kind != b->kind) {
        return a->kind < b->kind ? -1 : 1;
    }
    int order = strcmp(a->name, b->name);
    if (order != 0) {
        return order;
    }
    return strcmp(a->file, b->file);
}

dl_status dl_lock_sort_and_check(dl_lock *lock, const char *what, dl_error *err)
{
    if (check_stack(lock, err) != DL_OK) {
        return dl_wrap(err, "%s", what);
    }
    DL_EACH (artifact, &lock->artifacts) {
        if (check_artifact(artifact, err) != DL_OK) {
            return dl_wrap(err, "%s, artifact %zu (%.60s)", what,
                           (size_t)(artifact - lock->artifacts.items) + 1,
                           dl_or(artifact->name, "unnamed"));
        }
        dl_strs_sort(&artifact->needs);
    }
    DL_SORT(&lock->artifacts, by_kind_and_name);
    if (check_distinct(lock, err) == DL_OK) {
        return DL_OK;
    }
    return dl_wrap(err, "%s", what);
}
