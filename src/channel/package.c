/* Reading a conda package's own metadata, for a file that no repodata lists. */
#include "dlenv/archive/stream.h"
#include "dlenv/channel.h"

dl_status dl_package_record(dl_arena *arena, const char *path, dl_os os, dl_conda_record *record,
                            dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_conda_reader *reader = NULL;
    const dl_entry *entry = NULL, *same_as = NULL;
    DL_TRY(dl_conda_reader_open(scratch, path, os, &reader, err));
    do {
        DL_TRY(dl_conda_reader_next(reader, &entry, &same_as, err));
    } while (entry && !dl_eq(entry->path, "info/index.json"));
    if (!entry) {
        return dl_fail(err, DL_EINTEGRITY, "it has no info/index.json");
    }
    dl_buf text = {.arena = scratch};
    cJSON *json = NULL;
    DL_TRY(dl_conda_reader_read(reader, DL_MIB, &(dl_sink){dl_sink_to_buffer, &text}, err));
    DL_TRY(dl_json_parse(arena, dl_buf_str(&text), "its info/index.json", &json, err));
    dl_conda_record_read(arena, json, record);
    return DL_OK;
}
