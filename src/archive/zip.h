/* Helpers shared by the files that read zips. */
#ifndef DLENV_SRC_ARCHIVE_ZIP_H
#define DLENV_SRC_ARCHIVE_ZIP_H

#include "dlenv/archive/zip.h"

enum { ZIP_STORED = 0, ZIP_DEFLATED = 8 };

/* Reads a little-endian number. */
uint64_t zip_number(const char *at, size_t bytes);
/* Reads all of `span` into `bytes`, or fails. */
dl_status zip_read_span(const dl_zip *zip, dl_zip_span span, char *bytes, dl_error *err);
/* Finds where a member's compressed bytes start, after its local header. */
dl_status zip_find_data(const dl_zip *zip, const dl_zip_record *record, uint64_t *offset,
                        dl_error *err);
/* Sets the error for a damaged zip, and returns DL_EINTEGRITY. */
dl_status zip_damaged(const dl_zip *zip, const char *reason, dl_error *err);

#endif
