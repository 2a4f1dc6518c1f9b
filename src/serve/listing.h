/* Files as the server and a static site offer them: their addresses, and the pages that list them.
 * An address is a URL's decoded path, without its first "/". */
#ifndef DLENV_SRC_SERVE_LISTING_H
#define DLENV_SRC_SERVE_LISTING_H

#include "dlenv/pep.h"
#include "dlenv/serve.h"

#define PYPI_FOLDER "simple/"
#define PYTORCH_FOLDER "whl/"
#define METADATA_SUFFIX ".metadata"

/* Whatever is unknown is NULL or 0. */
typedef struct {
    const char *name;
    const char *address; /* NULL for a file on another host, whose `path` is its URL */
    const char *source, *path;
    const char *sha256;
    uint64_t size;
    const char *requires_python, *yanked;
    const char *metadata; /* set if ADDRESS.metadata is served: its digest, or "true" */
    bool imported;        /* imported on the server itself */
} listed_file;
typedef DL_VEC(listed_file) listed_files;

/* Returns the address at which `--mirror` looks for a source's path, or NULL if no file can be
 * served there. */
const char *listing_address(dl_arena *arena, const char *source, const char *path);
/* Whether a user-defined source of that name would clash with one of the server's own folders. */
bool listing_is_taken(const char *source);
/* The reverse of listing_address, for an address below the folder of one of `sources`. */
bool listing_place(dl_arena *arena, const dl_strs *sources, const char *address, dl_place *place);
/* Describes an artifact, borrowing its strings. One with no address of its own gets one by its
 * digest. */
listed_file listing_of(dl_arena *arena, const dl_artifact *artifact);
listed_file listing_copy(dl_arena *arena, const listed_file *file);
/* Whether `path` is a placeholder for a signed link on its source's page. */
bool listing_is_signed(const listed_file *file);
/* Returns the normalised project name for a wheel or a source archive; NULL for any other file. */
const char *listing_project(dl_arena *arena, const char *name);
/* Adds the file, unless one of that name is there. */
void listing_add(dl_arena *arena, listed_files *files, const listed_file *file);

/* Returns the METADATA of the wheel at `path`, or NULL if it has none. It is cached in the
 * store. */
const char *listing_metadata(dl_arena *arena, dl_store *store, const char *sha256,
                             const char *path);
/* Sets the file's `metadata` and `requires_python` from a wheel's METADATA. */
void listing_describe(dl_arena *arena, const char *metadata, listed_file *file);

/* PEP 503 pages, or with `json` PEP 691. Links are relative to `address`, the page's own. */
const char *simple_project_page(dl_arena *arena, const char *address, const char *project,
                                const listed_files *files, bool json) DL_NONNULL;
/* Sorts the names, and drops repeats. */
const char *simple_root_page(dl_arena *arena, dl_strs *names, bool json) DL_NONNULL;

#endif
