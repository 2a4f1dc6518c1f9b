/* A package's record, to and from the JSON of repodata. */
#include "dlenv/conda.h"

#define ALPHANUMERIC "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LONGEST_WORD 200
/* The year 9999 in seconds. Old records use seconds; a larger timestamp is in milliseconds. */
#define LAST_SECOND 253402300799

const char *dl_conda_subdir(dl_os os, const char *arch)
{
    if (os == DL_WINDOWS) {
        return "win-64";
    }
    if (dl_eq(arch, "aarch64")) {
        return "linux-aarch64";
    }
    return "linux-64";
}

bool dl_conda_is_subdir(const char *name)
{
    static const char *const subdirs[] = {
        DL_CONDA_NOARCH, "linux-64",     "linux-32",     "linux-aarch64", "linux-ppc64le",
        "linux-s390x",   "linux-armv6l", "linux-armv7l", "linux-riscv64", "osx-64",
        "osx-arm64",     "win-64",       "win-32",       "win-arm64"};
    for (size_t i = 0; i < DL_COUNT(subdirs); i++) {
        if (dl_eq(name, subdirs[i])) {
            return true;
        }
    }
    return false;
}

static size_t suffix_length(const char *file)
{
    if (dl_ends(file, ".conda")) {
        return strlen(".conda");
    }
    if (!dl_ends(file, ".tar.bz2")) {
        return 0;
    }
    return strlen(".tar.bz2");
}

bool dl_conda_is_package_file(const char *name)
{
    return suffix_length(name) > 0;
}

bool dl_conda_split_file(dl_arena *arena, const char *file, dl_conda_record *record)
{
    char *stem = dl_strndup(arena, file, strlen(file) - suffix_length(file));
    const char **fields[] = {&record->build, &record->version};
    for (size_t i = 0; i < DL_COUNT(fields); i++) {
        char *dash = strrchr(stem, '-');
        if (!dash || dash == stem || !dash[1]) {
            return false;
        }
        *dash = '\0';
        *fields[i] = dash + 1;
    }
    record->name = stem;
    return dl_conda_is_package_file(file);
}

static const char *text_or_null(const char *text)
{
    return text && *text ? text : NULL;
}

void dl_conda_record_read(dl_arena *arena, const cJSON *object, dl_conda_record *record)
{
    *record = (dl_conda_record){
        .subdir = dl_json_str(object, "subdir"),
        .name = dl_json_str(object, "name"),
        .version = dl_json_str(object, "version"),
        .build = dl_json_str(object, "build"),
        .sha256 = text_or_null(dl_json_str(object, "sha256")),
        .md5 = text_or_null(dl_json_str(object, "md5")),
        .license = text_or_null(dl_json_str(object, "license")),
        .depends = dl_json_strs(arena, object, "depends"),
        .constrains = dl_json_strs(arena, object, "constrains"),
        .track_features = text_or_null(dl_json_str(object, "track_features")),
        .noarch = text_or_null(dl_json_str(object, "noarch")),
        .site_packages = text_or_null(dl_json_str(object, "python_site_packages_path")),
    };
    dl_json_u64(object, "build_number", &record->build_number);
    dl_json_u64(object, "size", &record->size);
    dl_json_u64(object, "timestamp", &record->timestamp);
    if (record->timestamp <= LAST_SECOND) {
        record->timestamp *= 1000;
    }
    if (dl_json_bool(object, "noarch")) {
        record->noarch = "generic";
    }
    dl_strs features = dl_json_strs(arena, object, "track_features");
    if (features.len > 0) {
        record->track_features = dl_join(arena, &features, " ");
    }
}

static bool is_word(const char *text, const char *marks)
{
    if (!text || !*text || !strchr(ALPHANUMERIC "_", *text)) {
        return false;
    }
    size_t length = strspn(text, marks);
    return !text[length] && length <= LONGEST_WORD;
}

const char *dl_conda_record_fault(const dl_conda_record *record)
{
    if (!is_word(record->name, ALPHANUMERIC "._-")) {
        return "has no valid name";
    }
    if (!is_word(record->version, ALPHANUMERIC "._-+!")) {
        return "has no valid version";
    }
    if (!is_word(record->build, ALPHANUMERIC "._-+")) {
        return "has no valid build";
    }
    if (!is_word(record->file, ALPHANUMERIC "._-+!") || !dl_conda_is_package_file(record->file)) {
        return "is not named as a .conda or .tar.bz2 file";
    }
    if (!record->subdir || !dl_conda_is_subdir(record->subdir)) {
        return "has no valid subdir";
    }
    if (record->sha256 && !dl_is_sha256(record->sha256)) {
        return "has no valid sha256";
    }
    if (record->site_packages && (!is_word(record->site_packages, ALPHANUMERIC "._-/") ||
                                  dl_relative_path_fault(record->site_packages))) {
        return "has no valid python_site_packages_path";
    }
    return NULL;
}

void dl_conda_record_write(const dl_conda_record *record, cJSON *object)
{
    dl_json_add_str(object, "name", record->name);
    dl_json_add_str(object, "version", record->version);
    dl_json_add_str(object, "build", record->build);
    dl_json_add_u64(object, "build_number", record->build_number);
    dl_json_add_str(object, "subdir", record->subdir);
    dl_json_add_str(object, "noarch", record->noarch);
    dl_json_add_strs(object, "depends", &record->depends);
    if (record->constrains.len > 0) {
        dl_json_add_strs(object, "constrains", &record->constrains);
    }
    dl_json_add_str(object, "track_features", record->track_features);
    dl_json_add_str(object, "python_site_packages_path", record->site_packages);
    dl_json_add_str(object, "license", record->license);
    dl_json_add_str(object, "md5", record->md5);
    dl_json_add_str(object, "sha256", record->sha256);
    if (record->size > 0) {
        dl_json_add_u64(object, "size", record->size);
    }
    if (record->timestamp > 0) {
        dl_json_add_u64(object, "timestamp", record->timestamp);
    }
}

dl_conda_record dl_conda_record_copy(dl_arena *arena, const dl_conda_record *record)
{
    cJSON *json = dl_json_new(arena);
    dl_conda_record copy;
    dl_conda_record_write(record, json);
    dl_conda_record_read(arena, json, &copy);
    copy.file = dl_strdup(arena, record->file);
    return copy;
}

const char *dl_conda_repodata_text(dl_arena *arena, const dl_conda_records *records,
                                   const char *subdir)
{
    DL_SCRATCH(scratch);
    cJSON *json = dl_json_new(scratch);
    dl_json_add_str(dl_json_add_object(json, "info"), "subdir", subdir);
    cJSON *old_format = dl_json_add_object(json, "packages");
    cJSON *new_format = dl_json_add_object(json, "packages.conda");
    dl_json_add_u64(json, "repodata_version", 1);
    DL_EACH (record, records) {
        if (dl_eq(record->subdir, subdir)) {
            cJSON *section = dl_ends(record->file, ".conda") ? new_format : old_format;
            dl_conda_record_write(record, dl_json_add_object(section, record->file));
        }
    }
    return dl_json_print(arena, json);
}
