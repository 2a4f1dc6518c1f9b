/* Importing files that the user already has into the store. */
#ifndef DLENV_FETCH_IMPORT_H
#define DLENV_FETCH_IMPORT_H

#include "dlenv/catalog.h"
#include "dlenv/lock.h"
#include "dlenv/store.h"

typedef struct {
    dl_strs paths; /* files, and folders to search */
    /* Lock files to recognise files by, besides the kept locks and those in the folders. */
    dl_strs locks;
    dl_strs left_alone; /* paths to skip, each spelt starting with one of `paths` */
    bool all;           /* also adopt files that are not recognised */
} dl_import_options;

typedef enum {
    DL_IMPORT_KNOWN, /* the catalog or a lock has its digest */
    DL_IMPORT_WHEEL, /* recognised as a wheel by its metadata */
    DL_IMPORT_MODEL, /* from huggingface_hub's cache */
    DL_IMPORT_OTHER, /* adopted in case a lock names it later */
    DL_IMPORT_SKIPPED,
    DL_IMPORT_DAMAGED, /* it has a known file's name, but not that file's digest */
} dl_import_kind;

typedef struct {
    const char *path;
    dl_import_kind kind;
    const char *sha256;
    uint64_t size;
    const char *file;   /* its proper name */
    const char *reason; /* why it counts as damaged */
    bool was_present;
} dl_import;
typedef DL_VEC(dl_import) dl_imports;

const char *dl_import_kind_name(dl_import_kind kind) DL_NONNULL;
/* Copies (or clones) into the store, and leaves the originals alone. A damaged file is not an error
 * here: it is listed, and the others are still adopted. */
dl_status dl_import_files(dl_arena *arena, const dl_context *context, dl_store *store,
                          const dl_catalog *catalog, const dl_import_options *options,
                          dl_imports *imports, dl_error *err);

#endif
