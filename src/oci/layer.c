/* Writing an image layer. A gzip file may be a series of members, and a zip entry is deflated just
 * as a member is. So a wheel's files are copied into the layer still compressed, between members
 * that hold the tar headers.
 *
 * The rest is deflated by zlib, since ISA-L's output differs from one processor to the next. */
#include "dlenv/oci/layer.h"

#include <archive.h>
#include <archive_entry.h>
#define ZLIB_CONST
#include <zlib.h>

#define BLOCK ((size_t)256 << 10)
#define LEVEL 3
#define GZIP_WINDOW (15 + 16)
#define MEMORY_LEVEL 8
/* Smaller files are recompressed, which costs about as much as giving them their own member. */
#define SMALLEST_SPLICED (4 * DL_KIB)

struct dl_layer {
    const char *dir, *staged;
    dl_file *file;
    struct archive *tar;
    z_stream deflater;
    bool in_member; /* the deflater has begun a gzip member */
    bool skips_repeats;
    bool splicing; /* the tar's bytes are in the file already */
    dl_sha256 *plain, *packed;
    uint64_t size;
    size_t filled;
    unsigned char block[BLOCK];
    dl_error failure; /* set when a libarchive callback fails */
};

static dl_status flush_block(dl_layer *self, dl_error *err)
{
    size_t size = self->filled;
    self->filled = 0;
    self->size += size;
    dl_sha256_update(self->packed, self->block, size);
    return dl_file_write(self->file, self->block, size, err);
}

static dl_status add_packed(void *layer, const char *bytes, size_t size, dl_error *err)
{
    dl_layer *self = layer;
    while (size > 0) {
        size_t taken = DL_MIN(size, BLOCK - self->filled);
        memcpy(self->block + self->filled, bytes, taken);
        self->filled += taken;
        bytes += taken;
        size -= taken;
        if (self->filled == BLOCK) {
            DL_TRY(flush_block(self, err));
        }
    }
    return DL_OK;
}

static dl_status run_deflater(dl_layer *self, const void *bytes, size_t size, int flush,
                              dl_error *err)
{
    z_stream *stream = &self->deflater;
    stream->next_in = bytes;
    stream->avail_in = (uInt)size;
    for (;;) {
        stream->next_out = self->block + self->filled;
        stream->avail_out = (uInt)(BLOCK - self->filled);
        int result = deflate(stream, flush);
        self->filled = BLOCK - stream->avail_out;
        if (self->filled < BLOCK) {
            return DL_OK;
        }
        DL_TRY(flush_block(self, err));
        if (result == Z_STREAM_END) {
            return DL_OK;
        }
    }
}

static dl_status end_member(dl_layer *self, dl_error *err)
{
    if (self->in_member) {
        DL_TRY(run_deflater(self, NULL, 0, Z_FINISH, err));
        deflateReset(&self->deflater);
        self->in_member = false;
    }
    return DL_OK;
}

static la_ssize_t take_tar(struct archive *tar, void *layer, const void *bytes, size_t size)
{
    (void)tar;
    dl_layer *self = layer;
    if (self->failure.status != DL_OK) {
        return -1;
    }
    dl_sha256_update(self->plain, bytes, size);
    if (!self->splicing) {
        self->in_member = true;
        if (run_deflater(self, bytes, size, Z_NO_FLUSH, &self->failure) != DL_OK) {
            return -1;
        }
    }
    return (la_ssize_t)size;
}

static dl_status report(const dl_layer *self, dl_error *err)
{
    if (self->failure.status != DL_OK) {
        *err = self->failure;
        return dl_failure(err->status);
    }
    const char *reason = archive_error_string(self->tar);
    return dl_fail(err, DL_EFAIL, "cannot write a layer in %s: %s", self->dir,
                   dl_or(reason, "a file has changed its size"));
}

static void release_layer(void *layer)
{
    dl_layer *self = layer;
    self->failure.status = DL_EFAIL; /* stops libarchive from padding an unfinished file */
    archive_write_free(self->tar);
    deflateEnd(&self->deflater);
}

static void remove_staged(void *path)
{
    dl_error ignored;
    dl_remove(path, &ignored);
}

dl_status dl_layer_open(dl_arena *arena, const char *dir, dl_layer **layer, dl_error *err)
{
    dl_layer *self = *layer = DL_NEW(arena, dl_layer);
    self->dir = dir;
    self->staged = dl_oci_layout_scratch(arena, dir);
    self->plain = dl_sha256_new(arena);
    self->packed = dl_sha256_new(arena);
    dl_defer(arena, remove_staged, (void *)self->staged);
    DL_TRY(dl_file_open(arena, self->staged, DL_OPEN_NEW, &self->file, err));
    if (deflateInit2(&self->deflater, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        return dl_fail(err, DL_EFAIL, "zlib cannot start");
    }
    self->tar = dl_allocated(archive_write_new());
    dl_defer(arena, release_layer, self);
    archive_write_set_format_gnutar(self->tar);      /* GNU tar stores names unconverted */
    archive_write_set_bytes_per_block(self->tar, 0); /* each write reaches take_tar at once */
    archive_write_open(self->tar, self, NULL, take_tar, NULL);
    return DL_OK;
}

dl_status dl_layer_seek_repeats(dl_layer *self, bool seeks, dl_error *err)
{
    if (self->skips_repeats == seeks) {
        self->skips_repeats = !seeks;
        DL_TRY(end_member(self, err));
        deflateParams(&self->deflater, LEVEL, seeks ? Z_DEFAULT_STRATEGY : Z_HUFFMAN_ONLY);
    }
    return DL_OK;
}

dl_status dl_layer_add(dl_layer *self, const dl_entry *entry, dl_error *err)
{
    struct archive_entry *header = dl_allocated(archive_entry_new());
    archive_entry_set_pathname(header, entry->path);
    archive_entry_set_mtime(header, (time_t)entry->mtime, 0);
    if (entry->kind == DL_DIRECTORY) {
        archive_entry_set_mode(header, AE_IFDIR | 0755);
    } else if (entry->kind == DL_SYMLINK) {
        archive_entry_set_mode(header, AE_IFLNK | 0777);
        archive_entry_set_symlink(header, entry->target);
    } else {
        archive_entry_set_mode(header, entry->executable ? AE_IFREG | 0755 : AE_IFREG | 0644);
        archive_entry_set_size(header, (la_int64_t)entry->size);
    }
    int result = archive_write_header(self->tar, header);
    archive_entry_free(header);
    if (result < ARCHIVE_WARN) {
        return report(self, err);
    }
    return dl_check_interrupt(err);
}

dl_status dl_layer_write(void *layer, const char *bytes, size_t size, dl_error *err)
{
    dl_layer *self = layer;
    if (size > 0 && archive_write_data(self->tar, bytes, size) != (la_ssize_t)size) {
        return report(self, err);
    }
    return DL_OK;
}

typedef struct {
    dl_layer *layer;
    const dl_sink *seen;
} tee;

static dl_status write_to_both(void *user, const char *bytes, size_t size, dl_error *err)
{
    const tee *both = user;
    DL_TRY(dl_layer_write(both->layer, bytes, size, err));
    return both->seen->write(both->seen->user, bytes, size, err);
}

dl_status dl_layer_splice(dl_layer *self, dl_inflater *inflater, const dl_zip *zip,
                          const dl_entry *member, const dl_sink *seen, dl_error *err)
{
    static const char header[10] = {0x1f, (char)0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    const dl_zip_record *record = &zip->records[member - zip->entries.items];
    dl_sink plain = {write_to_both, &(tee){self, seen}};
    if (record->method != Z_DEFLATED || member->size < SMALLEST_SPLICED) {
        return dl_zip_read(inflater, zip, member, UINT64_MAX, &plain, err);
    }
    DL_TRY(end_member(self, err));
    DL_TRY(add_packed(self, header, sizeof header, err));
    self->splicing = true;
    DL_TRY(dl_zip_read_both(inflater, zip, member, &plain, &(dl_sink){add_packed, self}, err));
    self->splicing = false;
    char trailer[8];
    for (int i = 0; i < 4; i++) {
        trailer[i] = (char)(record->crc >> 8 * i);
        trailer[4 + i] = (char)(member->size >> 8 * i);
    }
    return add_packed(self, trailer, sizeof trailer, err);
}

dl_status dl_layer_finish(dl_layer *self, char sha256[DL_SHA256_HEX], uint64_t *size,
                          char diff_id[DL_SHA256_HEX], dl_error *err)
{
    DL_SCRATCH(scratch);
    if (archive_write_close(self->tar) != ARCHIVE_OK) {
        return report(self, err);
    }
    DL_TRY(end_member(self, err));
    DL_TRY(flush_block(self, err));
    dl_file_start_sync(self->file);
    DL_TRY(dl_file_close(self->file, err));
    dl_sha256_finish(self->packed, sha256);
    dl_sha256_finish(self->plain, diff_id);
    *size = self->size;
    return dl_rename(self->staged, dl_oci_layout_path(scratch, self->dir, sha256), err);
}
