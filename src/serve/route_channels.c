/* conda channels: serves the source's repodata if it may be asked, else a list of the local
 * packages. */
#include "server.h"

#define PLAIN_LIST "repodata.json"

dl_channel channel_of_file(dl_arena *arena, const dl_place *file, const char **subdir)
{
    const char *folder = dl_path_parent(arena, file->path);
    *subdir = dl_path_name(folder);
    return dl_channel_at(
        arena, (dl_place){file->source, dl_strndup(arena, folder, (size_t)(*subdir - folder))});
}

static bool is_in_channel(request *req, const char *address, dl_place *place)
{
    return listing_place(req->arena, &req->server->sources, address, place) &&
           dl_conda_is_subdir(dl_path_name(dl_path_parent(req->arena, place->path)));
}

bool is_channel_list(request *req)
{
    const char *name = dl_path_name(req->address);
    dl_place place;
    return (dl_starts(name, "repodata") || dl_starts(name, "current_repodata")) &&
           is_in_channel(req, req->address, &place);
}

/* Opens the cached repodata of a file's channel. NULL if there is none. */
static dl_repodata *kept_repodata(request *req, const dl_place *file)
{
    const char *subdir = NULL;
    dl_channel channel = channel_of_file(req->arena, file, &subdir);
    return dl_repodata_open_kept(req->arena, req->server->inventory->store, &channel, subdir);
}

static bool find_record(request *req, const dl_repodata *repodata, const char *file,
                        dl_conda_record *record)
{
    DL_SCRATCH(scratch);
    dl_conda_record named;
    dl_conda_records records;
    dl_error damaged; /* the package is then treated as an ordinary file */
    if (!repodata || !dl_conda_split_file(scratch, file, &named) ||
        dl_repodata_find(scratch, repodata, dl_lower(scratch, named.name), true, &records,
                         &damaged) != DL_OK) {
        return false;
    }
    DL_EACH (each, &records) {
        if (dl_eq(each->file, file)) {
            *record = dl_conda_record_copy(req->arena, each);
            return true;
        }
    }
    return false;
}

bool channel_record_at(request *req, const char *address, dl_conda_record *record)
{
    dl_place place;
    return dl_conda_is_package_file(address) && is_in_channel(req, address, &place) &&
           find_record(req, kept_repodata(req, &place), dl_path_name(address), record);
}

typedef struct {
    dl_arena *arena;
    const char *channel, *folder; /* addresses */
    bool has_channel;
    dl_map names;
    dl_conda_records records;
    listed_files unrecorded; /* in the store but in no stack, so with no record yet */
} gathering;

static void gather_package(void *user, const table_row *row)
{
    DL_SCRATCH(scratch);
    gathering *found = user;
    const listed_file *file = &row->file;
    const char *folder = dl_path_parent(scratch, file->address);
    if (!dl_conda_is_package_file(file->name) ||
        !dl_eq(dl_path_parent(scratch, folder), found->channel)) {
        return;
    }
    found->has_channel = true;
    if (!dl_eq(folder, found->folder) || dl_map_get(&found->names, file->name)) {
        return;
    }
    dl_map_put(found->arena, &found->names, dl_strdup(found->arena, file->name), found);
    if (row->conda) {
        DL_PUSH(found->arena, &found->records, dl_conda_record_copy(found->arena, row->conda));
    } else {
        DL_PUSH(found->arena, &found->unrecorded, listing_copy(found->arena, file));
    }
}

/* Reads the record from the package itself. It is cached, since a .tar.bz2 may have to be read to
 * its end. */
static bool read_own_record(request *req, const listed_file *file, dl_conda_record *record)
{
    inventory *all = req->server->inventory;
    const char *key = dl_format(req->arena, "conda record %s", file->sha256);
    dl_document kept;
    if (dl_store_get_document(req->arena, all->store, key, &kept)) {
        dl_conda_record_read(req->arena, kept.about, record);
        return true;
    }
    const char *blob = inventory_blob(req->arena, all, file->sha256);
    dl_error unreadable; /* an unreadable package is not listed */
    if (!blob || dl_package_record(req->arena, blob, DL_LINUX, record, &unreadable) != DL_OK) {
        return false;
    }
    cJSON *about = dl_json_new(req->arena);
    dl_conda_record_write(record, about);
    dl_store_put_document(all->store, key, &(dl_document){about, "", 0});
    return true;
}

static dl_status reply_own_list(request *req, const dl_place *place)
{
    dl_arena *arena = req->arena;
    gathering found = {.arena = arena, .folder = dl_path_parent(arena, req->address)};
    const char *subdir = dl_path_name(found.folder);
    found.channel = dl_path_parent(arena, found.folder);
    inventory_catch_up(req->server->inventory, true);
    inventory_each(req->server->inventory, gather_package, &found);
    if (!found.has_channel) {
        return reply_absent(req);
    }
    const dl_repodata *repodata = NULL;
    if (found.unrecorded.len > 0) {
        repodata = kept_repodata(req, place);
    }
    DL_EACH (file, &found.unrecorded) {
        dl_conda_record record;
        if (!find_record(req, repodata, file->name, &record) &&
            !read_own_record(req, file, &record)) {
            continue;
        }
        record.file = file->name;
        record.subdir = subdir;
        record.sha256 = file->sha256;
        record.size = file->size;
        if (!dl_conda_record_fault(&record)) {
            DL_PUSH(arena, &found.records, record);
        }
    }
    return reply_text(req, "application/json",
                      dl_conda_repodata_text(arena, &found.records, subdir));
}

/* Serves only repodata.json and its .zst, which clients fall back to. Shards and patches change
 * while keeping their names, so they must not be stored as files. */
dl_status route_channel_list(request *req, dl_error *err)
{
    const char *name = dl_path_name(req->address);
    bool is_compressed = dl_eq(name, PLAIN_LIST ".zst");
    dl_place place;
    if (!is_in_channel(req, req->address, &place) || (!is_compressed && !dl_eq(name, PLAIN_LIST))) {
        return reply_absent(req);
    }
    bool is_upstream = false;
    dl_status status = DL_OK;
    if (req->server->options.pull_through) {
        status = upstream_repodata(req, &place, &is_upstream, err);
    }
    const dl_repodata *repodata = NULL;
    if (is_upstream || status != DL_OK) {
        repodata = kept_repodata(req, &place);
    }
    dl_large_document bytes;
    if (repodata && dl_repodata_bytes(repodata, is_compressed, &bytes)) {
        if (status != DL_OK) {
            req->cache = "stale";
        }
        return send_document(req, &bytes, dl_repodata_version(repodata));
    }
    if (is_compressed) {
        return reply_absent(req);
    }
    reply_own_list(req, &place);
    return req->status == MHD_HTTP_NOT_FOUND ? status : DL_OK;
}
