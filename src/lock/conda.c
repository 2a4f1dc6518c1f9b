/* An artifact's "conda" field: its repodata record, without what the artifact already states. */
#include "building.h"

void lock_write_conda(const dl_artifact *artifact, cJSON *object)
{
    if (!artifact->conda) {
        return;
    }
    dl_conda_record rest = artifact->conda->record;
    rest.name = rest.version = rest.sha256 = rest.license = NULL;
    rest.size = 0;
    cJSON *conda = dl_json_add_object(object, "conda");
    dl_json_add_str(conda, "channel", artifact->conda->channel);
    dl_conda_record_write(&rest, conda);
    lock_add_list(conda, "projects", &artifact->conda->projects);
}

void lock_read_conda(dl_arena *arena, const cJSON *object, dl_artifact *artifact)
{
    const cJSON *json = dl_json_get(object, "conda");
    if (!cJSON_IsObject(json)) {
        return;
    }
    dl_conda_package *package = DL_NEW(arena, dl_conda_package);
    dl_conda_record *record = &package->record;
    dl_conda_record_read(arena, json, record);
    record->file = artifact->file;
    record->name = artifact->name;
    record->version = artifact->version;
    record->sha256 = artifact->sha256;
    record->license = artifact->license;
    record->size = artifact->size;
    package->channel = dl_json_str(json, "channel");
    package->projects = dl_json_strs(arena, json, "projects");
    artifact->conda = package;
}
