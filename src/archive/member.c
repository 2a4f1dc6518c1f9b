/* Reading one member of a zip into memory. */
#include "reader.h"

#define BLOCK ((size_t)64 << 10)

static bool matches(struct archive_entry *entry, const char *pattern)
{
    DL_SCRATCH(scratch);
    const char *name = dl_reader_name(scratch, entry, DL_NAME_PATH);
    return name && dl_glob(pattern, name) &&
           dl_split(scratch, name, '/').len == dl_split(scratch, pattern, '/').len;
}

static dl_status read_member(const char *path, const char *pattern, uint64_t limit, dl_buf *bytes,
                             dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_reader *reader = NULL;
    struct archive_entry *entry = NULL;
    DL_TRY(dl_reader_open(scratch, path, false, &reader, err));
    do {
        DL_TRY(dl_reader_next(reader, &entry, err));
    } while (entry && !matches(entry, pattern));
    if (!entry) {
        return DL_OK;
    }
    char *block = dl_alloc(scratch, BLOCK, 1);
    for (size_t got = BLOCK; got == BLOCK;) {
        DL_TRY(dl_reader_read(reader, block, BLOCK, &got, err));
        if (bytes->len + got > limit) {
            return dl_fail(err, DL_EUSAGE, "%s in %s is larger than the limit of %s", pattern, path,
                           dl_format_size(scratch, limit));
        }
        dl_buf_add(bytes, block, got);
    }
    bytes->data = dl_buf_str(bytes);
    return DL_OK;
}

dl_status dl_zip_read_member(dl_arena *arena, const char *path, const char *pattern, uint64_t limit,
                             char **bytes, size_t *size, dl_error *err)
{
    dl_buf member = {.arena = arena};
    dl_status status = read_member(path, pattern, limit, &member, err);
    if (status == DL_EINTEGRITY) {
        /* With no expected digest, a bad zip is the user's mistake. */
        return err->status = DL_EUSAGE;
    }
    *bytes = member.data;
    if (size) {
        *size = member.len;
    }
    return status;
}
