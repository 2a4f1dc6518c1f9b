/* A lock to and from JSON. */
#include "building.h"

/* Returns the oldest lock format whose readers would handle this lock correctly. */
static uint64_t format_of(const dl_lock *lock)
{
    static const char *const newer_options[] = {"all_releases", "only_final", "require_hashes",
                                                "evaluated",    "locked",     "sources"};
    for (size_t i = 0; i < DL_COUNT(newer_options); i++) {
        if (dl_json_get(lock->request, newer_options[i])) {
            return 2;
        }
    }
    if (dl_lock_compat(lock) || dl_lock_driver(lock) || dl_lock_runtime(lock, NULL) ||
        dl_json_get(lock->request, "nvidia")) {
        return 2;
    }
    DL_EACH (artifact, &lock->artifacts) {
        if (artifact->install || artifact->conda || dl_is_set_file(artifact) ||
            dl_artifact_hides_secret(artifact) || artifact->yields_to.len > 0 ||
            artifact->library_folders.len > 0) {
            return 2;
        }
    }
    return 1;
}

void lock_add_list(cJSON *object, const char *key, const dl_strs *list)
{
    if (list->len > 0) {
        dl_json_add_strs(object, key, list);
    }
}

void lock_add_flag(cJSON *object, const char *key, bool set)
{
    if (set) {
        dl_json_add_bool(object, key, true);
    }
}

static void write_artifact(const dl_artifact *artifact, cJSON *object)
{
    dl_json_add_str(object, "kind", dl_kind_name(artifact->kind));
    dl_json_add_str(object, "name", artifact->name);
    dl_json_add_str(object, "version", artifact->version);
    dl_json_add_str(object, "source", artifact->source);
    dl_json_add_str(object, "file", artifact->file);
    dl_json_add_str(object, "path", artifact->path);
    dl_json_add_str(object, "sha256", artifact->sha256);
    if (artifact->size > 0) {
        dl_json_add_u64(object, "size", artifact->size);
    }
    dl_json_add_str(object, "digest_origin", dl_digest_origin_name(artifact->origin));
    dl_json_add_str(object, "license", artifact->license);
    lock_add_list(object, "needs", &artifact->needs);
    lock_add_list(object, "yields_to", &artifact->yields_to);
    lock_add_list(object, "library_folders", &artifact->library_folders);
    lock_add_list(object, "supplies", &artifact->supplies);
    lock_add_list(object, "accepts", &artifact->accepts);
    dl_json_add_str(object, "cuda", artifact->cuda);
    dl_json_add_str(object, "revision", artifact->revision);
    lock_add_flag(object, "restricted", artifact->restricted);
    lock_add_flag(object, "executable", artifact->executable);
    lock_add_flag(object, "carry_only", artifact->carry_only);
    lock_write_building(artifact, object);
    lock_write_conda(artifact, object);
}

void dl_lock_to_json(const dl_lock *lock, cJSON *object)
{
    dl_json_add_u64(object, "format", format_of(lock));
    dl_target_to_json(&lock->target, dl_json_add_object(object, "target"));
    dl_json_add_str(object, "recipe", lock->recipe);
    lock_add_list(object, "requirements", &lock->requirements);
    if (lock->request) {
        dl_json_add_copy(object, "request", lock->request);
    }
    dl_json_add_str(object, "cuda", lock->cuda);
    dl_json_add_str(object, "cu_tag", lock->cu_tag);
    dl_json_add_str(object, "min_driver", lock->min_driver);
    lock_add_list(object, "notes", &lock->notes);
    lock_add_list(object, "forced", &lock->forced);
    cJSON *artifacts = dl_json_add_array(object, "artifacts");
    DL_EACH (artifact, &lock->artifacts) {
        write_artifact(artifact, dl_json_add_object(artifacts, NULL));
    }
}

const char *dl_lock_text(dl_arena *arena, const dl_lock *lock)
{
    DL_SCRATCH(scratch);
    cJSON *json = dl_json_new(scratch);
    dl_lock_to_json(lock, json);
    return dl_json_print(arena, json);
}

dl_digest_origin lock_read_origin(const cJSON *object)
{
    for (dl_digest_origin each = 0; each <= DL_DIGEST_BUILT; each++) {
        if (dl_eq(dl_json_str(object, "digest_origin"), dl_digest_origin_name(each))) {
            return each;
        }
    }
    return DL_DIGEST_UNSTATED;
}

static dl_status read_artifact(dl_arena *arena, const cJSON *object, dl_artifact *artifact,
                               dl_error *err)
{
    const char *digest = dl_json_str(object, "sha256"), *kind = dl_json_str(object, "kind");
    *artifact = (dl_artifact){
        .name = dl_json_str(object, "name"),
        .version = dl_json_str(object, "version"),
        .source = dl_json_str(object, "source"),
        .file = dl_json_str(object, "file"),
        .path = dl_json_str(object, "path"),
        .sha256 = digest ? dl_lower(arena, digest) : NULL, /* PowerShell prints upper case */
        .license = dl_json_str(object, "license"),
        .needs = dl_json_strs(arena, object, "needs"),
        .yields_to = dl_json_strs(arena, object, "yields_to"),
        .library_folders = dl_json_strs(arena, object, "library_folders"),
        .supplies = dl_json_strs(arena, object, "supplies"),
        .accepts = dl_json_strs(arena, object, "accepts"),
        .cuda = dl_json_str(object, "cuda"),
        .revision = dl_json_str(object, "revision"),
        .restricted = dl_json_bool(object, "restricted"),
        .executable = dl_json_bool(object, "executable"),
        .carry_only = dl_json_bool(object, "carry_only"),
    };
    DL_TRY(dl_kind_parse(kind, &artifact->kind, err));
    artifact->origin = lock_read_origin(object);
    lock_read_building(arena, object, artifact);
    const cJSON *size = dl_json_get(object, "size");
    if (size && !cJSON_IsNull(size) && !dl_json_u64(object, "size", &artifact->size)) {
        return dl_fail(err, DL_EUSAGE, "\"size\" must be a whole number of bytes");
    }
    lock_read_conda(arena, object, artifact);
    return DL_OK;
}

static dl_status from_json(dl_arena *arena, const cJSON *json, const char *what, dl_lock *lock,
                           dl_error *err)
{
    DL_TRY(dl_json_check_format(json, DL_LOCK_FORMAT, what, err));
    const cJSON *artifacts = dl_json_get(json, "artifacts"), *object = NULL;
    if (!cJSON_IsArray(artifacts) || !cJSON_IsObject(dl_json_get(json, "target"))) {
        dl_error_set(err, DL_EUSAGE, "%s is not a lock: it lacks \"target\" or \"artifacts\"",
                     what);
        return dl_hint(err, "`dlenv lock` writes one");
    }
    const cJSON *request = dl_json_get(json, "request");
    *lock = (dl_lock){
        .recipe = dl_json_str(json, "recipe"),
        .requirements = dl_json_strs(arena, json, "requirements"),
        .request = cJSON_IsObject(request) ? request : NULL,
        .cuda = dl_json_str(json, "cuda"),
        .cu_tag = dl_json_str(json, "cu_tag"),
        .min_driver = dl_json_str(json, "min_driver"),
        .notes = dl_json_strs(arena, json, "notes"),
        .forced = dl_json_strs(arena, json, "forced"),
    };
    DL_TRY(dl_target_from_json(arena, dl_json_get(json, "target"), what, &lock->target, err));
    cJSON_ArrayForEach (object, artifacts) {
        dl_artifact artifact;
        if (read_artifact(arena, object, &artifact, err) != DL_OK) {
            return dl_wrap(err, "%s, artifact %zu", what, lock->artifacts.len + 1);
        }
        DL_PUSH(arena, &lock->artifacts, artifact);
    }
    return dl_lock_sort_and_check(lock, what, err);
}

dl_status dl_lock_parse(dl_arena *arena, const char *text, const char *what, dl_lock *lock,
                        dl_error *err)
{
    cJSON *json = NULL;
    DL_TRY(dl_json_parse(arena, text, what, &json, err));
    return from_json(arena, json, what, lock, err);
}

const char *dl_lock_file(dl_arena *arena, const char *path)
{
    if (dl_is_dir(path)) {
        return dl_path_join(arena, path, DL_LOCK_FILE);
    }
    return path;
}

dl_status dl_lock_read(dl_arena *arena, const char *path, dl_lock *lock, dl_error *err)
{
    const char *file = dl_lock_file(arena, path);
    /* The user may name a pipe, but one inside a bundle could block dlenv for ever. */
    if (file != path && dl_stat_path(file).kind == DL_SPECIAL) {
        return dl_fail(err, DL_EINTEGRITY, "%s is a pipe or a device, not a file", file);
    }
    cJSON *json = NULL;
    DL_TRY(dl_read_json(arena, file, DL_LOCK_MAX_SIZE, &json, err));
    return from_json(arena, json, file, lock, err);
}
