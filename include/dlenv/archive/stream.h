/* Compressed data that can only be read from its start: conda packages, and repodata. */
#ifndef DLENV_ARCHIVE_STREAM_H
#define DLENV_ARCHIVE_STREAM_H

#include "dlenv/archive/zip.h"

/* Reads a conda package of either format, entry by entry. In a .conda, info/ comes first. */
typedef struct dl_conda_reader dl_conda_reader;
/* Opens a package, whose names must be valid on `os`. The arena closes it. Errors are as for
 * dl_archive_unpack. */
dl_status dl_conda_reader_open(dl_arena *arena, const char *path, dl_os os,
                               dl_conda_reader **reader, dl_error *err);
/* Sets *entry to the next file or link, without a digest, or to NULL at the end. For a hard link,
 * which has no bytes of its own, *same_as is the earlier file; else it is NULL. Both live as long
 * as the arena. */
dl_status dl_conda_reader_next(dl_conda_reader *self, const dl_entry **entry,
                               const dl_entry **same_as, dl_error *err);
/* Sends the next `limit` bytes of the current file to the sink, or fewer if the file ends first. */
dl_status dl_conda_reader_read(dl_conda_reader *self, uint64_t limit, const dl_sink *sink,
                               dl_error *err);

/* Decompresses Zstandard data into the sink. Errors are DL_EINTEGRITY, and call the data `what`. */
dl_status dl_zstd_expand(const char *bytes, size_t size, const char *what, const dl_sink *sink,
                         dl_error *err);

#endif
