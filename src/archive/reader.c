#include "reader.h"

#include <wchar.h>

#define BLOCK ((size_t)128 << 10)
/* Where wchar_t is UTF-16, only libarchive's wide accessors keep non-ASCII names. */
#define WIDE_NAMES (WCHAR_MAX <= 0xFFFF)

static la_ssize_t read_block(struct archive *archive, void *user, const void **bytes)
{
    (void)archive;
    dl_reader *reader = user;
    size_t got = 0;
    size_t wanted = (size_t)DL_MIN(BLOCK, reader->size - reader->offset);
    if (dl_check_interrupt(&reader->io) != DL_OK ||
        dl_file_read_at(reader->file, reader->block, wanted, reader->start + reader->offset, &got,
                        &reader->io) != DL_OK) {
        return ARCHIVE_FATAL;
    }
    if (reader->meter) { /* capped at the size, since parts of a zip are read twice */
        uint64_t more = DL_MIN(got, reader->size - reader->counted);
        reader->counted += more;
        reader->meter->advance(reader->meter->user, more);
    }
    reader->offset += got;
    *bytes = reader->block;
    return (la_ssize_t)got;
}

static la_int64_t seek(struct archive *archive, void *user, la_int64_t offset, int whence)
{
    (void)archive;
    dl_reader *reader = user;
    uint64_t base = 0;
    if (whence == SEEK_END) {
        base = reader->size;
    } else if (whence == SEEK_CUR) {
        base = reader->offset;
    }
    uint64_t position = base + (uint64_t)offset;
    if (position > reader->size) {
        return ARCHIVE_FATAL;
    }
    reader->offset = position;
    return (la_int64_t)position;
}

static void release(void *archive)
{
    archive_read_free(archive);
}

static dl_status failure(const dl_reader *reader, dl_error *err)
{
    if (reader->io.status != DL_OK) {
        *err = reader->io;
        return dl_failure(err->status);
    }
    const char *reason = archive_error_string(reader->archive);
    return dl_fail(err, DL_EINTEGRITY, "%s cannot be read as an archive: %s", reader->path,
                   dl_or(reason, "it is cut short"));
}

/* Enables tar and the built-in decompressors. For one that libarchive was built without, it would
 * run an external program. */
static void support_tar(struct archive *archive)
{
    archive_read_support_format_tar(archive);
    if (archive_zlib_version()) {
        archive_read_support_filter_gzip(archive);
    }
    if (archive_bzlib_version()) {
        archive_read_support_filter_bzip2(archive);
    }
    if (archive_liblzma_version()) {
        archive_read_support_filter_xz(archive);
    }
    if (archive_libzstd_version()) {
        archive_read_support_filter_zstd(archive);
    }
}

static dl_status new_reader(dl_arena *arena, const char *path, dl_reader **reader, dl_error *err)
{
    dl_reader *self = *reader = DL_NEW(arena, dl_reader);
    DL_TRY(dl_file_open(arena, path, DL_OPEN_READ, &self->file, err));
    self->path = path;
    self->block = dl_grow(arena, NULL, &(size_t){0}, BLOCK, 1);
    self->archive = dl_allocated(archive_read_new());
    dl_defer(arena, release, self->archive);
    return dl_file_size(self->file, &self->size, err);
}

static dl_status start_reading(dl_reader *self, dl_error *err)
{
    if (WIDE_NAMES) {
        archive_read_set_options(self->archive, "hdrcharset=UTF-8");
    }
    archive_read_set_read_callback(self->archive, read_block);
    archive_read_set_seek_callback(self->archive, seek);
    archive_read_set_callback_data(self->archive, self);
    if (archive_read_open1(self->archive) == ARCHIVE_OK) {
        return DL_OK;
    }
    return failure(self, err);
}

dl_status dl_reader_open(dl_arena *arena, const char *path, bool tar, dl_reader **reader,
                         dl_error *err)
{
    DL_TRY(new_reader(arena, path, reader, err));
    archive_read_support_format_zip_seekable((*reader)->archive);
    if (tar) {
        support_tar((*reader)->archive);
    }
    return start_reading(*reader, err);
}

dl_status dl_reader_open_tar(dl_arena *arena, const char *path, uint64_t start, uint64_t size,
                             dl_reader **reader, dl_error *err)
{
    DL_TRY(new_reader(arena, path, reader, err));
    (*reader)->start = start;
    (*reader)->size = size;
    support_tar((*reader)->archive);
    return start_reading(*reader, err);
}

dl_status dl_reader_next(dl_reader *reader, struct archive_entry **entry, dl_error *err)
{
    int result = archive_read_next_header(reader->archive, entry);
    if (result == ARCHIVE_EOF) {
        *entry = NULL;
        return DL_OK;
    }
    /* Ignore warnings: they concern attributes or a name's encoding, and names are checked
     * later. */
    if (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
        return DL_OK;
    }
    return failure(reader, err);
}

dl_status dl_reader_read(dl_reader *reader, char *buffer, size_t size, size_t *got, dl_error *err)
{
    for (*got = 0; *got < size;) {
        la_ssize_t more = archive_read_data(reader->archive, buffer + *got, size - *got);
        if (more < 0) {
            return failure(reader, err);
        }
        if (more == 0) {
            break;
        }
        *got += (size_t)more;
    }
    return DL_OK;
}

static const char *from_wide(dl_arena *arena, const wchar_t *name)
{
    if (!name) {
        return NULL;
    }
    size_t length = wcslen(name);
    wchar_t *marked = DL_ARRAY(arena, wchar_t, length + 1);
    marked[0] = 0xFEFF;
    wmemcpy(marked + 1, name, length);
    return dl_from_utf16(arena, marked, (length + 1) * sizeof(wchar_t));
}

const char *dl_reader_name(dl_arena *arena, struct archive_entry *entry, dl_name_field field)
{
    static const struct {
        const char *(*narrow)(struct archive_entry *);
        const wchar_t *(*wide)(struct archive_entry *);
    } accessors[] = {
        [DL_NAME_PATH] = {archive_entry_pathname, archive_entry_pathname_w},
        [DL_NAME_SYMLINK] = {archive_entry_symlink, archive_entry_symlink_w},
        [DL_NAME_HARDLINK] = {archive_entry_hardlink, archive_entry_hardlink_w},
    };
    if (WIDE_NAMES) {
        return from_wide(arena, accessors[field].wide(entry));
    }
    return dl_strdup(arena, accessors[field].narrow(entry));
}
