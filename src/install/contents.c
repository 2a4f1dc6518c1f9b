/* Reads a placement's bytes from memory, a file or a zip member. */
#include "engine.h"

#define BLOCK ((size_t)256 << 10)

reader reader_new(dl_arena *arena)
{
    return (reader){dl_inflater_new(arena), dl_sha256_new(arena), dl_alloc(arena, BLOCK, 1)};
}

static dl_status read_file(char *block, const char *path, uint64_t limit, const dl_sink *sink,
                           dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &file, err));
    for (size_t got = BLOCK; got == BLOCK; limit -= got) {
        DL_TRY(dl_check_interrupt(err));
        DL_TRY(dl_file_read(file, block, (size_t)DL_MIN(limit, BLOCK), &got, err));
        DL_TRY(sink->write(sink->user, block, got, err));
    }
    return DL_OK;
}

const char *placement_source(dl_arena *arena, const placement *each)
{
    if (each->member && each->owner->tree) {
        return dl_path_join(arena, each->owner->tree, each->member->path);
    }
    return each->file;
}

dl_status placement_read(const reader *buffers, const placement *each, const dl_sink *sink,
                         dl_error *err)
{
    DL_SCRATCH(scratch);
    if (each->bytes) {
        return sink->write(sink->user, each->bytes, (size_t)each->entry.size, err);
    }
    const char *source = placement_source(scratch, each);
    if (source) {
        return read_file(buffers->block, source, UINT64_MAX, sink, err);
    }
    return dl_zip_read(buffers->inflater, each->owner->zip, each->member, UINT64_MAX, sink, err);
}

dl_status part_read(dl_arena *arena, const part *owner, const dl_entry *member, uint64_t limit,
                    char **bytes, size_t *size, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf read = {.arena = arena};
    dl_sink sink = {dl_sink_to_buffer, &read};
    if (owner->tree) {
        char *block = dl_alloc(scratch, (size_t)DL_MIN(member->size + 1, BLOCK), 1);
        const char *path = dl_path_join(scratch, owner->tree, member->path);
        DL_TRY(read_file(block, path, DL_MIN(limit, member->size), &sink, err));
    } else {
        DL_TRY(dl_zip_read(dl_inflater_new(scratch), owner->zip, member, limit, &sink, err));
    }
    *bytes = dl_buf_str(&read);
    if (size) {
        *size = read.len;
    }
    return DL_OK;
}

static dl_status add_to_hash(void *hash, const char *bytes, size_t size, dl_error *err)
{
    (void)err;
    dl_sha256_update(hash, bytes, size);
    return DL_OK;
}

dl_status job_hash_placement(const job *self, placement *each, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (each->entry.kind != DL_REGULAR || each->entry.sha256) {
        return DL_OK;
    }
    reader buffers = reader_new(scratch);
    char *hex = dl_alloc(self->arena, DL_SHA256_HEX, 1);
    DL_TRY(placement_read(&buffers, each, &(dl_sink){add_to_hash, buffers.hash}, err));
    dl_sha256_finish(buffers.hash, hex);
    each->entry.sha256 = hex;
    return DL_OK;
}
