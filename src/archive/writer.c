#include "writer.h"

#define SLOTS 16
#define SYNC_EVERY (16 * DL_MIB)

typedef struct {
    char *bytes;
    size_t size;
    const dl_entry *entry;
    char *hex;
} slot;

struct dl_writer {
    const char *dir;
    dl_thread *thread;
    dl_mutex *mutex;
    dl_cond *changed;
    slot ring[SLOTS];
    uint64_t queued, written; /* counts of blocks */
    bool finished;
    dl_status status;
    dl_error err;
    /* Used only by the writing thread: */
    dl_sha256 *hash;
    dl_arena *file_arena;
    dl_file *file;
    const char *path;
    uint64_t file_size;
};

static dl_status end_file(dl_writer *self, const slot *last, dl_error *err)
{
    dl_sha256_finish(self->hash, last->hex);
    if (self->file_size >= DL_LARGE_FILE) {
        DL_TRY(dl_file_sync(self->file, err));
    }
    DL_TRY(dl_file_close(self->file, err));
    DL_TRY(dl_entry_stamp(self->path, last->entry, err));
    dl_arena_free(self->file_arena);
    self->file_arena = NULL;
    return DL_OK;
}

static dl_status write_slot(dl_writer *self, const slot *next, dl_error *err)
{
    if (!self->file_arena) {
        self->file_arena = dl_arena_new();
        self->path = dl_path_join(self->file_arena, self->dir, next->entry->path);
        self->file_size = 0;
        DL_TRY(dl_file_open(self->file_arena, self->path, DL_OPEN_NEW, &self->file, err));
    }
    dl_sha256_update(self->hash, next->bytes, next->size);
    DL_TRY(dl_file_write(self->file, next->bytes, next->size, err));
    self->file_size += next->size;
    if (next->size < DL_WRITER_BLOCK) {
        return end_file(self, next, err);
    }
    if (self->file_size % SYNC_EVERY == 0) {
        dl_file_start_sync(self->file);
    }
    return DL_OK;
}

static void run(void *user)
{
    dl_writer *self = user;
    dl_mutex_lock(self->mutex);
    while (self->status == DL_OK && (self->written < self->queued || !self->finished)) {
        if (self->written == self->queued) {
            dl_cond_wait(self->changed, self->mutex);
            continue;
        }
        const slot *next = &self->ring[self->written % SLOTS];
        dl_mutex_unlock(self->mutex);
        dl_status status = write_slot(self, next, &self->err);
        dl_mutex_lock(self->mutex);
        self->status = status;
        self->written++;
        dl_cond_broadcast(self->changed);
    }
    dl_mutex_unlock(self->mutex);
    dl_arena_free(self->file_arena);
}

dl_status dl_writer_start(dl_arena *arena, const char *dir, dl_writer **writer, dl_error *err)
{
    dl_writer *self = DL_NEW(arena, dl_writer);
    self->dir = dir;
    self->mutex = dl_mutex_new(arena);
    self->changed = dl_cond_new(arena);
    self->hash = dl_sha256_new(arena);
    for (size_t i = 0; i < SLOTS; i++) {
        self->ring[i].bytes = dl_alloc(arena, DL_WRITER_BLOCK, 1);
    }
    *writer = self;
    return dl_thread_start(arena, run, self, &self->thread, err);
}

dl_status dl_writer_block(dl_writer *writer, char **block, dl_error *err)
{
    dl_mutex_lock(writer->mutex);
    while (writer->status == DL_OK && writer->queued - writer->written == SLOTS) {
        dl_cond_wait(writer->changed, writer->mutex);
    }
    dl_status status = writer->status;
    dl_mutex_unlock(writer->mutex);
    if (status != DL_OK) {
        *err = writer->err;
    }
    *block = writer->ring[writer->queued % SLOTS].bytes;
    return status;
}

void dl_writer_queue(dl_writer *writer, const dl_entry *entry, size_t size, char *hex)
{
    slot *next = &writer->ring[writer->queued % SLOTS];
    next->size = size;
    next->entry = entry;
    next->hex = hex;
    dl_mutex_lock(writer->mutex);
    writer->queued++;
    dl_cond_broadcast(writer->changed);
    dl_mutex_unlock(writer->mutex);
}

dl_status dl_writer_finish(dl_writer *writer, dl_error *err)
{
    dl_mutex_lock(writer->mutex);
    writer->finished = true;
    dl_cond_broadcast(writer->changed);
    dl_mutex_unlock(writer->mutex);
    dl_thread_join(writer->thread);
    if (writer->status != DL_OK) {
        *err = writer->err;
    }
    return writer->status;
}
