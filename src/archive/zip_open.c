/* Listing a zip's files, and refusing those that are not safe. */
#include "zip.h"

#define LOCAL_HEADER_SIZE 30

dl_status zip_damaged(const dl_zip *zip, const char *reason, dl_error *err)
{
    dl_error_set(err, DL_EINTEGRITY, "%s is not a sound zip file: %s", zip->path, reason);
    return dl_hint(err, "get this file again from its publisher");
}

dl_status zip_read_span(const dl_zip *zip, dl_zip_span span, char *bytes, dl_error *err)
{
    size_t got = 0;
    if (span.offset < INT64_MAX - span.size) {
        DL_TRY(dl_file_read_at(zip->file, bytes, (size_t)span.size, span.offset, &got, err));
    }
    if (got == span.size) {
        return DL_OK;
    }
    return zip_damaged(zip, "it is cut short", err);
}

dl_status zip_find_data(const dl_zip *zip, const dl_zip_record *record, uint64_t *offset,
                        dl_error *err)
{
    char header[LOCAL_HEADER_SIZE];
    DL_TRY(zip_read_span(zip, (dl_zip_span){record->packed.offset, sizeof header}, header, err));
    if (memcmp(header, "PK\3\4", 4) != 0) {
        return zip_damaged(zip, "an entry is damaged", err);
    }
    *offset = record->packed.offset + sizeof header + zip_number(header + 26, 2) +
              zip_number(header + 28, 2);
    return DL_OK;
}

static dl_status find_directory(const dl_zip *zip, uint64_t size, dl_zip_span *directory,
                                dl_error *err)
{
    DL_SCRATCH(scratch);
    size_t tail_size = (size_t)DL_MIN(size, DL_ZIP_TAIL_SIZE);
    char *tail = dl_alloc(scratch, tail_size, 1);
    dl_zip_end end;
    DL_TRY(zip_read_span(zip, (dl_zip_span){size - tail_size, tail_size}, tail, err));
    if (!dl_zip_parse_end(tail, tail_size, &end)) {
        return zip_damaged(zip, "it has no directory", err);
    }
    *directory = end.directory;
    if (end.is_zip64) {
        char record[DL_ZIP_END64_SIZE];
        DL_TRY(zip_read_span(zip, (dl_zip_span){end.end64, sizeof record}, record, err));
        *directory = dl_zip_parse_end64(record);
    }
    if (directory->size > DL_MIN(size, DL_ZIP_MAX_DIRECTORY)) {
        return zip_damaged(zip, "its directory is larger than the file, or than 64 MiB", err);
    }
    return DL_OK;
}

/* Drops "./" and doubled slashes, in place. */
static void tidy(char *name)
{
    char *out = name;
    for (const char *in = name; *in; in++) {
        bool starts_part = out == name || out[-1] == '/';
        if (starts_part && in[0] == '.' && in[1] == '/') {
            in++;
        } else if (*in != '/' || in == name || !starts_part) {
            *out++ = *in;
        }
    }
    *out = '\0';
}

typedef DL_VEC(dl_zip_record) records;

static dl_status refuse(const dl_zip *zip, const char *name, const char *fault, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_error_set(err, DL_EINTEGRITY, "%s is not safe to unpack: its entry \"%.200s\" %s", zip->path,
                 dl_printable(scratch, name), fault);
    return dl_hint(err, "nothing of it was installed; get this file from its publisher");
}

/* Parses the central directory and checks each file in it. Names become NUL-terminated copies. */
static dl_status read_records(dl_arena *arena, const dl_zip *zip, records *files, dl_error *err)
{
    DL_SCRATCH(scratch);
    uint64_t size = 0;
    dl_zip_span directory;
    DL_TRY(dl_file_size(zip->file, &size, err));
    DL_TRY(find_directory(zip, size, &directory, err));
    char *bytes = dl_alloc(scratch, (size_t)directory.size, 1);
    DL_TRY(zip_read_span(zip, directory, bytes, err));
    uint64_t room = DL_ARCHIVE_ALLOWANCE + DL_ARCHIVE_MAX_RATIO * size;
    for (size_t at = 0; at < directory.size;) {
        dl_zip_record record;
        size_t length = dl_zip_parse_record(bytes + at, (size_t)directory.size - at, &record);
        if (length == 0 || record.packed.offset > size || record.packed.size > size) {
            return zip_damaged(zip, "its directory is damaged", err);
        }
        at += length;
        char *name = dl_strndup(arena, record.name, record.name_size);
        if (dl_ends(name, "/")) {
            continue;
        }
        tidy(name);
        if (dl_member_name_fault(name)) {
            return refuse(zip, name, dl_member_name_fault(name), err);
        }
        if (record.encrypted) {
            return refuse(zip, name, "is encrypted", err);
        }
        if (files->len == DL_ARCHIVE_MAX_ENTRIES) {
            return refuse(zip, name, "is past the limit of 500,000 entries", err);
        }
        if (record.size > room) {
            return refuse(zip, name, "would expand the archive to more than 100 times its size",
                          err);
        }
        room -= record.size;
        record.name = name;
        record.name_size = strlen(name);
        DL_PUSH(arena, files, record);
    }
    return DL_OK;
}

static int by_name_then_place(const void *left, const void *right)
{
    const dl_zip_record *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    if (order) {
        return order;
    }
    return (a->packed.offset > b->packed.offset) - (a->packed.offset < b->packed.offset);
}

dl_status dl_zip_open(dl_arena *arena, const char *path, dl_zip *zip, dl_error *err)
{
    records files = {0};
    *zip = (dl_zip){.path = dl_strdup(arena, path), .is_deflate = true};
    DL_TRY(dl_file_open(arena, path, DL_OPEN_READ, &zip->file, err));
    DL_TRY(read_records(arena, zip, &files, err));
    DL_SORT(&files, by_name_then_place);
    zip->records = files.items;
    zip->entries.items = dl_grow(arena, NULL, &zip->entries.cap, files.len, sizeof(dl_entry));
    for (size_t i = 0; i < files.len; i++) {
        dl_zip_record record = files.items[i];
        if (i + 1 < files.len && dl_eq(record.name, files.items[i + 1].name)) {
            continue;
        }
        zip->is_deflate &= record.method == ZIP_STORED || record.method == ZIP_DEFLATED;
        zip->records[zip->entries.len] = record;
        DL_PUSH(arena, &zip->entries,
                (dl_entry){.path = record.name,
                           .kind = DL_REGULAR,
                           .executable = record.executable && dl_host_os() != DL_WINDOWS,
                           .size = record.size});
    }
    return DL_OK;
}
