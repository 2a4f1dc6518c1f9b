/* The end records and the central directory. Offsets are those of PKWARE's APPNOTE, section 4.3. */
#include "zip.h"

#define RECORD_SIZE 46
#define ZIP64_EXTRA 1
#define FLAG_ENCRYPTED 1
#define MODE_TYPE 0170000
#define MODE_FILE 0100000

uint64_t zip_number(const char *at, size_t bytes)
{
    uint64_t value = 0;
    while (bytes--) {
        value = value << 8 | (unsigned char)at[bytes];
    }
    return value;
}

bool dl_zip_parse_end(const char *tail, size_t size, dl_zip_end *end)
{
    if (size < DL_ZIP_END_SIZE) {
        return false;
    }
    const char *record = tail + size - DL_ZIP_END_SIZE;
    for (; memcmp(record, "PK\5\6", 4) != 0; record--) {
        if (record == tail) {
            return false;
        }
    }
    *end = (dl_zip_end){.directory = {zip_number(record + 16, 4), zip_number(record + 12, 4)},
                        .comment_size = (size_t)(tail + size - record) - DL_ZIP_END_SIZE};
    if (record - tail >= DL_ZIP_LOCATOR_SIZE) {
        const char *locator = record - DL_ZIP_LOCATOR_SIZE;
        end->is_zip64 = memcmp(locator, "PK\6\7", 4) == 0;
        end->end64 = zip_number(locator + 8, 8);
    }
    return true;
}

dl_zip_span dl_zip_parse_end64(const char *record)
{
    return (dl_zip_span){zip_number(record + 48, 8), zip_number(record + 40, 8)};
}

/* A field that is all ones has its real value in the Zip64 extra field, in the order of
 * `fields`. */
static void read_zip64(const char *extra, size_t left, dl_zip_record *record)
{
    uint64_t *fields[] = {&record->size, &record->packed.size, &record->packed.offset};
    while (left >= 4) {
        size_t size = DL_MIN((size_t)zip_number(extra + 2, 2) + 4, left);
        size_t used = 4;
        for (size_t i = 0; zip_number(extra, 2) == ZIP64_EXTRA && i < DL_COUNT(fields); i++) {
            if (*fields[i] == UINT32_MAX && used + 8 <= size) {
                *fields[i] = zip_number(extra + used, 8);
                used += 8;
            }
        }
        extra += size;
        left -= size;
    }
}

size_t dl_zip_parse_record(const char *bytes, size_t size, dl_zip_record *record)
{
    if (size < RECORD_SIZE || memcmp(bytes, "PK\1\2", 4) != 0) {
        return 0;
    }
    size_t name_size = (size_t)zip_number(bytes + 28, 2);
    size_t extra_size = (size_t)zip_number(bytes + 30, 2);
    size_t length = RECORD_SIZE + name_size + extra_size + (size_t)zip_number(bytes + 32, 2);
    if (length > size) {
        return 0;
    }
    uint64_t mode = zip_number(bytes + 40, 2);
    *record = (dl_zip_record){
        .name = bytes + RECORD_SIZE,
        .name_size = name_size,
        .packed = {zip_number(bytes + 42, 4), zip_number(bytes + 20, 4)},
        .size = zip_number(bytes + 24, 4),
        .crc = (uint32_t)zip_number(bytes + 16, 4),
        .method = (uint16_t)zip_number(bytes + 10, 2),
        .encrypted = zip_number(bytes + 8, 2) & FLAG_ENCRYPTED,
        .executable = (mode & MODE_TYPE) == MODE_FILE && (mode & 0111),
    };
    read_zip64(record->name + name_size, extra_size, record);
    return length;
}
