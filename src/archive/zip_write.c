/* Writing a zip of one file. */
#include <archive.h>
#include <archive_entry.h>

#include "dlenv/archive/zip.h"

static la_ssize_t append(struct archive *writer, void *out, const void *bytes, size_t size)
{
    (void)writer;
    dl_buf_add(out, bytes, size);
    return (la_ssize_t)size;
}

/* Results are not checked: writing to a buffer can fail only by running out of memory. */
void dl_zip_write_single(dl_buf *out, const char *name, const char *text)
{
    struct archive *writer = dl_allocated(archive_write_new());
    struct archive_entry *entry = dl_allocated(archive_entry_new());
    archive_write_set_format_zip(writer);
    archive_write_zip_set_compression_store(writer);
    archive_write_set_bytes_per_block(writer, 0);
    archive_write_open(writer, out, NULL, append, NULL);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)strlen(text));
    archive_write_header(writer, entry);
    archive_write_data(writer, text, strlen(text));
    archive_entry_free(entry);
    archive_write_free(writer);
}
