/* Zip files, read by their central directory so that several threads can unpack one at once. */
#ifndef DLENV_ARCHIVE_ZIP_H
#define DLENV_ARCHIVE_ZIP_H

#include "dlenv/archive.h"

#define DL_ZIP_MAX_DIRECTORY (64 * DL_MIB)

/* The zip format's records, for callers that have only pieces of a file. */

#define DL_ZIP_END_SIZE 22
#define DL_ZIP_LOCATOR_SIZE 20
#define DL_ZIP_END64_SIZE 56
/* The largest combined size of the end records and the comment. */
#define DL_ZIP_TAIL_SIZE (DL_ZIP_END64_SIZE + DL_ZIP_LOCATOR_SIZE + DL_ZIP_END_SIZE + 65535)

typedef struct {
    uint64_t offset, size;
} dl_zip_span;

typedef struct {
    dl_zip_span directory;
    bool is_zip64;  /* if so, read `directory` from the record at `end64` */
    uint64_t end64; /* the offset of the Zip64 end record */
    size_t comment_size;
} dl_zip_end;

/* Parses the last bytes of a file. Returns false if they are not the end of a zip. */
bool dl_zip_parse_end(const char *tail, size_t size, dl_zip_end *end);
/* Returns the directory's span from a Zip64 end record of DL_ZIP_END64_SIZE bytes. */
dl_zip_span dl_zip_parse_end64(const char *record);

typedef struct {
    const char *name; /* points into the directory, and is not terminated */
    size_t name_size;
    dl_zip_span packed; /* the offset is that of its local header */
    uint64_t size;
    uint32_t crc;
    uint16_t method;
    bool encrypted, executable;
} dl_zip_record;

/* Parses one record of the directory. Returns its length, or 0 if it is damaged. */
size_t dl_zip_parse_record(const char *bytes, size_t size, dl_zip_record *record);

/* An open zip file. */

typedef struct {
    const char *path;
    dl_file *file;
    dl_entries entries;     /* its files, sorted, with neither digests nor times */
    dl_zip_record *records; /* one for each entry */
    /* False if some member is compressed in a way that only dl_archive_unpack can read. */
    bool is_deflate;
} dl_zip;

/* Opens a zip, which the arena closes. If two members have the same name the later wins, as in
 * Python's zipfile. Fails with DL_EINTEGRITY for a damaged file, a name that leaves the folder or
 * is invalid on this system, or anything past the limits in archive.h. */
dl_status dl_zip_open(dl_arena *arena, const char *path, dl_zip *zip, dl_error *err);

/* Decompression buffers, for use by one thread. */
typedef struct dl_inflater dl_inflater;
dl_inflater *dl_inflater_new(dl_arena *arena) DL_NONNULL;

typedef struct {
    dl_status (*write)(void *user, const char *bytes, size_t size, dl_error *err);
    void *user;
} dl_sink;
/* A dl_sink `write` function that appends to a dl_buf. */
dl_status dl_sink_to_buffer(void *buffer, const char *bytes, size_t size, dl_error *err);

/* Sends the first `limit` bytes of an entry to the sink. If that is the whole member, its size and
 * CRC are checked, but only after the sink has received the bytes. */
dl_status dl_zip_read(dl_inflater *inflater, const dl_zip *zip, const dl_entry *entry,
                      uint64_t limit, const dl_sink *sink, dl_error *err);

/* Sends a whole entry to `sink`, and also sends its raw, still compressed bytes to `packed`. */
dl_status dl_zip_read_both(dl_inflater *inflater, const dl_zip *zip, const dl_entry *entry,
                           const dl_sink *sink, const dl_sink *packed, dl_error *err);
dl_status dl_crc_of_file(const char *path, uint32_t *crc, dl_error *err);

/* Random access to a member, for one thread. Reading forwards is cheapest. The CRC is not checked.
 * After a failure, open the cursor again. */
typedef struct dl_zip_cursor dl_zip_cursor;
dl_zip_cursor *dl_zip_cursor_new(dl_arena *arena) DL_NONNULL;
dl_status dl_zip_cursor_open(dl_zip_cursor *self, const dl_zip *zip, const dl_entry *entry,
                             dl_error *err);
dl_status dl_zip_cursor_read(dl_zip_cursor *self, void *buffer, size_t size, uint64_t offset,
                             dl_error *err);

/* Appends a zip that holds one file. Equal arguments give equal bytes. */
void dl_zip_write_single(dl_buf *out, const char *name, const char *text);

#endif
