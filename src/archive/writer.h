/* A thread that hashes and writes files, so that the caller does nothing but decompress. */
#ifndef DLENV_SRC_ARCHIVE_WRITER_H
#define DLENV_SRC_ARCHIVE_WRITER_H

#include "dlenv/archive.h"

#define DL_WRITER_BLOCK ((size_t)256 << 10)

typedef struct dl_writer dl_writer;

/* Writes below `dir`. Call dl_writer_finish before the arena is freed. */
dl_status dl_writer_start(dl_arena *arena, const char *dir, dl_writer **writer, dl_error *err);
/* Waits for a free block to fill. Fails if an earlier write has failed. */
dl_status dl_writer_block(dl_writer *writer, char **block, dl_error *err);
/* Queues the block from dl_writer_block as the next bytes of `entry`. A short block ends the file,
 * and `hex` then receives its digest. `entry` and `hex` must stay valid until dl_writer_finish. */
void dl_writer_queue(dl_writer *writer, const dl_entry *entry, size_t size, char *hex);
/* Waits until every queued block is written, and returns the first write error. */
dl_status dl_writer_finish(dl_writer *writer, dl_error *err);

#endif
