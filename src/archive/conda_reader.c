/* Reading a conda package. A .tar.bz2 is one tar. A .conda is a zip that stores two tars,
 * info-*.tar.zst and pkg-*.tar.zst. */
#include "admit.h"
#include "dlenv/archive/stream.h"
#include "zip.h"

#define BLOCK ((size_t)256 << 10)

struct dl_conda_reader {
    dl_arena *arena;
    const char *path;
    DL_VEC(dl_zip_span) tars;
    size_t next_tar;
    dl_arena *tar_arena; /* owns `reader` */
    dl_reader *reader;   /* NULL between two tars */
    dl_admission admission;
    const dl_entry *current;
    uint64_t left; /* unread bytes of `current` */
    char *block;
};

static dl_status add_tar(dl_conda_reader *self, const dl_zip *zip, const char *pattern,
                         dl_error *err)
{
    for (size_t i = 0; i < zip->entries.len; i++) {
        const dl_zip_record *record = &zip->records[i];
        if (!dl_glob(pattern, zip->entries.items[i].path)) {
            continue;
        }
        if (record->method != ZIP_STORED) {
            return zip_damaged(zip, "a conda package must store its parts as they are", err);
        }
        dl_zip_span span = record->packed;
        DL_TRY(zip_find_data(zip, record, &span.offset, err));
        DL_PUSH(self->arena, &self->tars, span);
        return DL_OK;
    }
    return zip_damaged(zip, dl_format(self->arena, "a conda package must hold a %s", pattern), err);
}

static dl_status find_tars(dl_conda_reader *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    char magic[3] = "";
    size_t got = 0;
    DL_TRY(dl_file_open(scratch, self->path, DL_OPEN_READ, &file, err));
    DL_TRY(dl_file_read(file, magic, 2, &got, err));
    if (!dl_eq(magic, "PK")) {
        DL_PUSH(self->arena, &self->tars, (dl_zip_span){0, dl_stat_path(self->path).size});
        return DL_OK;
    }
    dl_zip zip;
    DL_TRY(dl_zip_open(scratch, self->path, &zip, err));
    DL_TRY(add_tar(self, &zip, "info-*.tar.zst", err));
    return add_tar(self, &zip, "pkg-*.tar.zst", err);
}

static void close_tar(void *resource)
{
    dl_conda_reader *self = resource;
    dl_arena_free(self->tar_arena);
    self->tar_arena = NULL;
    self->reader = NULL;
}

dl_status dl_conda_reader_open(dl_arena *arena, const char *path, dl_os os,
                               dl_conda_reader **reader, dl_error *err)
{
    dl_conda_reader *self = *reader = DL_NEW(arena, dl_conda_reader);
    uint64_t room = DL_ARCHIVE_ALLOWANCE + DL_ARCHIVE_MAX_RATIO * dl_stat_path(path).size;
    self->arena = arena;
    self->path = path;
    self->admission =
        (dl_admission){.arena = arena, .texts = arena, .archive = path, .os = os, .room = room};
    self->block = dl_grow(arena, NULL, &(size_t){0}, BLOCK, 1);
    dl_defer(arena, close_tar, self);
    return find_tars(self, err);
}

/* Reads the next header, opening each tar in turn. *header is NULL after the last tar. */
static dl_status next_header(dl_conda_reader *self, struct archive_entry **header, dl_error *err)
{
    *header = NULL;
    while (!*header && (self->reader || self->next_tar < self->tars.len)) {
        if (!self->reader) {
            dl_zip_span span = self->tars.items[self->next_tar++];
            self->tar_arena = dl_arena_new();
            DL_TRY(dl_reader_open_tar(self->tar_arena, self->path, span.offset, span.size,
                                      &self->reader, err));
        }
        DL_TRY(dl_reader_next(self->reader, header, err));
        if (!*header) {
            close_tar(self);
        }
    }
    return DL_OK;
}

dl_status dl_conda_reader_next(dl_conda_reader *self, const dl_entry **entry,
                               const dl_entry **same_as, dl_error *err)
{
    *entry = *same_as = NULL;
    for (;;) {
        struct archive_entry *header = NULL;
        size_t known = self->admission.members.len;
        DL_TRY(next_header(self, &header, err));
        if (!header) {
            return DL_OK;
        }
        DL_TRY(dl_admit(&self->admission, header, err));
        if (self->admission.members.len == known) {
            continue;
        }
        const dl_member *member = self->admission.members.items[self->admission.members.len - 1];
        if (member->entry.kind != DL_DIRECTORY) {
            *entry = self->current = &member->entry;
            *same_as = member->same_as;
            self->left = member->same_as ? 0 : member->entry.size;
            return DL_OK;
        }
    }
}

dl_status dl_conda_reader_read(dl_conda_reader *self, uint64_t limit, const dl_sink *sink,
                               dl_error *err)
{
    for (limit = DL_MIN(limit, self->left); limit > 0;) {
        size_t wanted = (size_t)DL_MIN(limit, BLOCK), got = 0;
        DL_TRY(dl_reader_read(self->reader, self->block, wanted, &got, err));
        if (got < wanted) {
            return dl_refuse(&self->admission, self->current->path,
                             "is not of the size it declares", err);
        }
        self->left -= got;
        limit -= got;
        DL_TRY(sink->write(sink->user, self->block, got, err));
    }
    return DL_OK;
}
