/* The files that describe an installed package: RECORD and entry_points.txt. */
#ifndef DLENV_PEP_INSTALLED_H
#define DLENV_PEP_INSTALLED_H

#include "dlenv/base.h"

/* No field is NULL. */
typedef struct {
    const char *path;
    const char *hash; /* "sha256=" and unpadded base64url, or empty */
    const char *size;
} dl_record_row;
typedef DL_VEC(dl_record_row) dl_record_rows;

/* Takes any text, as Python's csv module would. Rows with no path are left out. */
dl_record_rows dl_record_rows_parse(dl_arena *arena, const char *text);
void dl_record_row_write(dl_buf *out, const dl_record_row *row);
/* Converts a hex digest to RECORD's hash field. */
const char *dl_record_hash(dl_arena *arena, const char *sha256) DL_NONNULL;

/* Converts a hash field to a hex digest. Returns NULL if the field holds no SHA-256. */
const char *dl_record_sha256(dl_arena *arena, const char *hash);

/* `name = module:object`. `name` is a file name; the other two are dotted identifiers. */
typedef struct {
    const char *name, *module, *object;
    bool gui;
} dl_entry_point;
typedef DL_VEC(dl_entry_point) dl_entry_points;

/* Parses the console_scripts and gui_scripts. Errors are DL_EINTEGRITY, and quote the line. */
dl_status dl_entry_points_parse(dl_arena *arena, const char *text, dl_entry_points *points,
                                dl_error *err);

#endif
