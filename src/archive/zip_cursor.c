/* Reading a zip's member at any offset. Deflate can only be read forwards, so the cursor saves the
 * inflater's state at intervals, and goes back to the nearest one. */
#include <isa-l/igzip_lib.h>

#include "zip.h"

#define BLOCK_SIZE ((size_t)256 << 10)
#define INPUT_SIZE ((size_t)128 << 10)
#define CACHED_BLOCKS 6
#define CHECKPOINTS 32
/* These limit the total inflating, or a crafted file could keep the cursor seeking for hours. */
#define MOST_PASSES 4
#define SPARE_BLOCKS 256

typedef struct {
    struct inflate_state state;
    uint64_t input; /* offset of the next compressed byte, from the member's start */
    uint64_t block; /* number of the next block to be inflated */
} position;

typedef struct {
    uint64_t number, last_use; /* `last_use` is 0 in an empty cache slot */
    char bytes[BLOCK_SIZE];
} block;

struct dl_zip_cursor {
    const dl_zip *zip;
    const dl_zip_record *record;
    uint64_t start;    /* file offset of the compressed bytes */
    uint64_t interval; /* blocks between checkpoints */
    uint64_t budget;   /* blocks that may still be inflated */
    uint64_t clock;
    size_t saved;
    position now, checkpoints[CHECKPOINTS];
    block cache[CACHED_BLOCKS];
    char input[INPUT_SIZE];
};

dl_zip_cursor *dl_zip_cursor_new(dl_arena *arena)
{
    return DL_NEW(arena, dl_zip_cursor);
}

dl_status dl_zip_cursor_open(dl_zip_cursor *self, const dl_zip *zip, const dl_entry *entry,
                             dl_error *err)
{
    uint64_t blocks = entry->size / BLOCK_SIZE + 1;
    self->zip = zip;
    self->record = &zip->records[entry - zip->entries.items];
    if (self->record->method != ZIP_STORED && self->record->method != ZIP_DEFLATED) {
        return zip_damaged(zip, "an entry is not packed with deflate", err);
    }
    DL_TRY(zip_find_data(zip, self->record, &self->start, err));
    self->interval = DL_MAX(blocks / CHECKPOINTS + 1, CACHED_BLOCKS);
    self->budget = MOST_PASSES * blocks + SPARE_BLOCKS;
    self->saved = 0;
    self->now.input = self->now.block = 0;
    isal_inflate_init(&self->now.state);
    for (size_t i = 0; i < CACHED_BLOCKS; i++) {
        self->cache[i].last_use = 0;
    }
    return DL_OK;
}

static size_t block_size(const dl_zip_cursor *self, uint64_t number)
{
    return (size_t)DL_MIN(self->record->size - number * BLOCK_SIZE, BLOCK_SIZE);
}

/* The input buffer is not saved, so the checkpoint's offset is rewound by the unused input. */
static void save_checkpoint(dl_zip_cursor *self)
{
    position *saved = &self->checkpoints[self->saved++];
    *saved = self->now;
    saved->input -= saved->state.avail_in;
    saved->state.avail_in = 0;
}

static dl_status inflate_block(dl_zip_cursor *self, char *out, dl_error *err)
{
    position *now = &self->now;
    struct inflate_state *state = &now->state;
    if (self->budget == 0) {
        return zip_damaged(self->zip, "an entry's tables are scattered all over it", err);
    }
    self->budget--;
    if (self->saved < CHECKPOINTS && now->block == self->saved * self->interval) {
        save_checkpoint(self);
    }
    state->next_out = (uint8_t *)out;
    state->avail_out = (uint32_t)block_size(self, now->block++);
    while (state->avail_out > 0) {
        if (state->avail_in == 0) {
            size_t size = (size_t)DL_MIN(self->record->packed.size - now->input, INPUT_SIZE);
            DL_TRY(zip_read_span(self->zip, (dl_zip_span){self->start + now->input, size},
                                 self->input, err));
            now->input += size;
            state->next_in = (uint8_t *)self->input;
            state->avail_in = (uint32_t)size;
        }
        uint32_t input = state->avail_in, room = state->avail_out;
        if (isal_inflate(state) != ISAL_DECOMP_OK ||
            (state->avail_in == input && state->avail_out == room)) {
            return zip_damaged(self->zip, "an entry is damaged", err);
        }
    }
    return dl_check_interrupt(err);
}

static dl_status fill_block(dl_zip_cursor *self, uint64_t number, char *out, dl_error *err)
{
    if (self->record->method == ZIP_STORED) {
        dl_zip_span span = {self->start + number * BLOCK_SIZE, block_size(self, number)};
        return zip_read_span(self->zip, span, out, err);
    }
    if (self->saved > 0) {
        const position *nearest =
            &self->checkpoints[DL_MIN(number / self->interval, self->saved - 1)];
        if (number < self->now.block || nearest->block > self->now.block) {
            self->now = *nearest;
        }
    }
    while (self->now.block <= number) {
        DL_TRY(inflate_block(self, out, err));
    }
    return DL_OK;
}

static dl_status find_block(dl_zip_cursor *self, uint64_t number, block **found, dl_error *err)
{
    block *oldest = self->cache;
    for (block *each = self->cache; each < self->cache + CACHED_BLOCKS; each++) {
        if (each->last_use > 0 && each->number == number) {
            *found = each;
            return DL_OK;
        }
        if (each->last_use < oldest->last_use) {
            oldest = each;
        }
    }
    *found = oldest;
    oldest->last_use = 0;
    oldest->number = number;
    return fill_block(self, number, oldest->bytes, err);
}

dl_status dl_zip_cursor_read(dl_zip_cursor *self, void *buffer, size_t size, uint64_t offset,
                             dl_error *err)
{
    if (offset > self->record->size || size > self->record->size - offset) {
        return zip_damaged(self->zip, "an entry is cut short", err);
    }
    for (char *out = buffer; size > 0;) {
        block *found = NULL;
        DL_TRY(find_block(self, offset / BLOCK_SIZE, &found, err));
        found->last_use = ++self->clock;
        size_t skip = (size_t)(offset % BLOCK_SIZE);
        size_t count = DL_MIN(size, BLOCK_SIZE - skip);
        memcpy(out, found->bytes + skip, count);
        out += count;
        offset += count;
        size -= count;
    }
    return DL_OK;
}
