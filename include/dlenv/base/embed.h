/* Files compiled into the program: all of catalog/ and of each src/MODULE/assets/. */
#ifndef DLENV_BASE_EMBED_H
#define DLENV_BASE_EMBED_H

#include <stddef.h>

typedef struct {
    const char *path; /* from the repository's root, as in "catalog/gpus.tsv" */
    const char *text; /* NUL-terminated */
    size_t length;
} dl_embedded;

/* Sorted by path; the last entry has a NULL path. */
extern const dl_embedded dl_embedded_files[];
/* Changes whenever any of the files does. */
extern const char dl_embedded_stamp[];

/* Returns the file's text, or NULL if there is no such file. */
const char *dl_embedded_text(const char *path);

#endif
