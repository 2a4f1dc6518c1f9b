/* Reading a dl_file with libarchive. */
#ifndef DLENV_SRC_ARCHIVE_READER_H
#define DLENV_SRC_ARCHIVE_READER_H

#include <archive.h>
#include <archive_entry.h>

#include "dlenv/archive.h"

typedef struct {
    struct archive *archive;
    const char *path;
    uint64_t start, size; /* the archive's position within the file */
    dl_file *file;
    uint64_t offset;
    char *block;
    const dl_meter *meter; /* may be NULL */
    uint64_t counted;      /* bytes reported to `meter` so far */
    dl_error io;           /* set if reading the file failed, as opposed to parsing it */
} dl_reader;

/* Opens a zip or, if `tar` is set, a zip or a tar. The arena closes the reader. */
dl_status dl_reader_open(dl_arena *arena, const char *path, bool tar, dl_reader **reader,
                         dl_error *err);
/* Opens the tar that occupies `size` bytes from `start` in the file. The arena closes it. */
dl_status dl_reader_open_tar(dl_arena *arena, const char *path, uint64_t start, uint64_t size,
                             dl_reader **reader, dl_error *err);
/* *entry is NULL at the end. */
dl_status dl_reader_next(dl_reader *reader, struct archive_entry **entry, dl_error *err);
/* Reads from the current entry. *got is less than `size` only at the entry's end. */
dl_status dl_reader_read(dl_reader *reader, char *buffer, size_t size, size_t *got, dl_error *err);

/* Selects the name that dl_reader_name returns, as UTF-8. It returns NULL if the entry has no such
 * name, or the name cannot be decoded. */
typedef enum { DL_NAME_PATH, DL_NAME_SYMLINK, DL_NAME_HARDLINK } dl_name_field;
const char *dl_reader_name(dl_arena *arena, struct archive_entry *entry, dl_name_field field);

#endif
