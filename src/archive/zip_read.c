/* Reading one member of an open zip. ISA-L inflates about twice as fast as zlib. */
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "zip.h"

/* Small enough that both buffers stay in the CPU cache between the read, the hash and the write. */
#define INPUT_SIZE ((size_t)128 << 10)
#define OUTPUT_SIZE ((size_t)256 << 10)

struct dl_inflater {
    struct inflate_state state;
    char input[INPUT_SIZE];
    char output[OUTPUT_SIZE];
};

dl_inflater *dl_inflater_new(dl_arena *arena)
{
    return DL_NEW(arena, dl_inflater);
}

typedef struct {
    dl_inflater *buffers;
    const dl_zip *zip;
    const dl_entry *entry;
    const dl_sink *sink;
    const dl_sink *packed; /* receives the compressed bytes; may be NULL */
    dl_zip_span unread;
    uint64_t limit, total;
    uint32_t crc;
} reading;

static dl_status member_damaged(const reading *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    return zip_damaged(self->zip,
                       dl_format(scratch, "its entry \"%s\" is damaged", self->entry->path), err);
}

static dl_status read_input(reading *self, size_t *size, dl_error *err)
{
    *size = (size_t)DL_MIN(self->unread.size, INPUT_SIZE);
    dl_zip_span next = {self->unread.offset, *size};
    self->unread = (dl_zip_span){next.offset + next.size, self->unread.size - next.size};
    DL_TRY(zip_read_span(self->zip, next, self->buffers->input, err));
    if (!self->packed) {
        return DL_OK;
    }
    return self->packed->write(self->packed->user, self->buffers->input, *size, err);
}

static dl_status deliver(reading *self, const char *bytes, size_t size, dl_error *err)
{
    if (size > self->entry->size - self->total) {
        return member_damaged(self, err);
    }
    size_t wanted = (size_t)DL_MIN(size, self->limit - self->total);
    self->total += size;
    self->crc = crc32_gzip_refl(self->crc, (const unsigned char *)bytes, size);
    DL_TRY(dl_check_interrupt(err));
    if (wanted > 0) {
        return self->sink->write(self->sink->user, bytes, wanted, err);
    }
    return DL_OK;
}

static dl_status copy_stored(reading *self, dl_error *err)
{
    while (self->unread.size > 0 && self->total < self->limit) {
        size_t size = 0;
        DL_TRY(read_input(self, &size, err));
        DL_TRY(deliver(self, self->buffers->input, size, err));
    }
    return DL_OK;
}

static dl_status inflate_member(reading *self, dl_error *err)
{
    struct inflate_state *state = &self->buffers->state;
    isal_inflate_init(state);
    while (state->block_state != ISAL_BLOCK_FINISH && self->total < self->limit) {
        if (state->avail_in == 0 && self->unread.size > 0) {
            size_t size = 0;
            DL_TRY(read_input(self, &size, err));
            state->next_in = (uint8_t *)self->buffers->input;
            state->avail_in = (uint32_t)size;
        }
        uint32_t input_before = state->avail_in;
        state->next_out = (uint8_t *)self->buffers->output;
        state->avail_out = OUTPUT_SIZE;
        int result = isal_inflate(state);
        size_t made = OUTPUT_SIZE - state->avail_out;
        bool stuck =
            made == 0 && state->avail_in == input_before && state->block_state != ISAL_BLOCK_FINISH;
        if (result != ISAL_DECOMP_OK || stuck) {
            return member_damaged(self, err);
        }
        DL_TRY(deliver(self, self->buffers->output, made, err));
    }
    /* Refuse bytes after the deflate stream's end: the `packed` sink would misread them. */
    if (self->packed &&
        (self->unread.size > 0 || state->avail_in > 0 || state->read_in_length >= 8)) {
        return member_damaged(self, err);
    }
    return DL_OK;
}

static dl_status read_member(dl_inflater *inflater, const dl_zip *zip, const dl_entry *entry,
                             uint64_t limit, const dl_sink *sink, const dl_sink *packed,
                             dl_error *err)
{
    const dl_zip_record *record = &zip->records[entry - zip->entries.items];
    bool whole = limit >= entry->size;
    reading self = {.buffers = inflater,
                    .zip = zip,
                    .entry = entry,
                    .sink = sink,
                    .packed = packed,
                    .unread = record->packed,
                    .limit = whole ? UINT64_MAX : limit};
    DL_TRY(zip_find_data(zip, record, &self.unread.offset, err));
    if (record->method == ZIP_STORED || (record->size == 0 && record->packed.size == 0)) {
        DL_TRY(copy_stored(&self, err));
    } else {
        DL_TRY(inflate_member(&self, err));
    }
    if (whole && (self.total != entry->size || self.crc != record->crc)) {
        return member_damaged(&self, err);
    }
    return DL_OK;
}

dl_status dl_zip_read(dl_inflater *inflater, const dl_zip *zip, const dl_entry *entry,
                      uint64_t limit, const dl_sink *sink, dl_error *err)
{
    return read_member(inflater, zip, entry, limit, sink, NULL, err);
}

dl_status dl_zip_read_both(dl_inflater *inflater, const dl_zip *zip, const dl_entry *entry,
                           const dl_sink *sink, const dl_sink *packed, dl_error *err)
{
    return read_member(inflater, zip, entry, UINT64_MAX, sink, packed, err);
}

dl_status dl_sink_to_buffer(void *buffer, const char *bytes, size_t size, dl_error *err)
{
    (void)err;
    dl_buf_add(buffer, bytes, size);
    return DL_OK;
}

dl_status dl_crc_of_file(const char *path, uint32_t *crc, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    unsigned char *block = dl_alloc(scratch, OUTPUT_SIZE, 1);
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &file, err));
    *crc = 0;
    for (size_t got = OUTPUT_SIZE; got == OUTPUT_SIZE;) {
        DL_TRY(dl_file_read(file, block, OUTPUT_SIZE, &got, err));
        *crc = crc32_gzip_refl(*crc, block, got);
    }
    return DL_OK;
}
