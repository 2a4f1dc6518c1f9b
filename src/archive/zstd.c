/* Zstandard data that is not an archive. */
#include "dlenv/archive/stream.h"
#include "reader.h"

static void release(void *archive)
{
    archive_read_free(archive);
}

dl_status dl_zstd_expand(const char *bytes, size_t size, const char *what, const dl_sink *sink,
                         dl_error *err)
{
    DL_SCRATCH(scratch);
    struct archive *stream = dl_allocated(archive_read_new());
    struct archive_entry *entry = NULL;
    dl_defer(scratch, release, stream);
    if (archive_libzstd_version()) { /* otherwise libarchive would run an external program */
        archive_read_support_filter_zstd(stream);
    }
    archive_read_support_format_raw(stream);
    archive_read_support_format_empty(stream);
    int result = archive_read_open_memory(stream, bytes, size);
    if (result == ARCHIVE_OK) {
        result = archive_read_next_header(stream, &entry);
    }
    while (result == ARCHIVE_OK) {
        const void *block = NULL;
        size_t length = 0;
        la_int64_t offset = 0;
        DL_TRY(dl_check_interrupt(err));
        result = archive_read_data_block(stream, &block, &length, &offset);
        if (result == ARCHIVE_OK) {
            DL_TRY(sink->write(sink->user, block, length, err));
        }
    }
    if (result != ARCHIVE_EOF) {
        const char *reason = archive_error_string(stream);
        return dl_fail(err, DL_EINTEGRITY, "%s cannot be decompressed: %s", what,
                       dl_or(reason, "it is cut short"));
    }
    return DL_OK;
}
