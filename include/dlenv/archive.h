/* Local tar and zip files, read as untrusted input. */
#ifndef DLENV_ARCHIVE_H
#define DLENV_ARCHIVE_H

#include "dlenv/platform.h"

#define DL_ARCHIVE_MAX_ENTRIES 500000
#define DL_ARCHIVE_MAX_PATH 1024
#define DL_ARCHIVE_MAX_DEPTH 64
/* An archive may unpack to the allowance plus this many times its own size. */
#define DL_ARCHIVE_MAX_RATIO 100
#define DL_ARCHIVE_ALLOWANCE (256 * DL_MIB)

/* Files of this size and over are worth sharing between trees, so they are left read-only. */
#define DL_LARGE_FILE DL_MIB

/* One name in a tree, and what it should hold. */
typedef struct {
    const char *path;  /* below the tree's root */
    dl_file_kind kind; /* a file, a folder or a link */
    bool executable;
    uint64_t size;
    int64_t mtime;      /* seconds since 1970 */
    const char *sha256; /* files */
    const char *target; /* links */
    const char *tag;    /* one word for the caller's use, or NULL */
    /* Set where `sha256` was taken from the archive and not computed: the CRC-32 of the unpacked
     * file. */
    bool has_crc;
    uint32_t crc;
} dl_entry;
typedef DL_VEC(dl_entry) dl_entries;

/* Sorts by path, which puts a folder before its contents. */
void dl_entries_sort(dl_entries *entries);

/* Sets the modification time and mode of the file at `path` from the entry. */
dl_status dl_entry_stamp(const char *path, const dl_entry *entry, dl_error *err);
/* Fails with DL_EINTEGRITY unless the file's digest is `sha256`, the one expected by a lock. */
dl_status dl_require_digest(const char *path, const char *sha256, dl_error *err);

/* Returns NULL if the path stays inside its tree and is valid on this system, else the reason as
 * static text. */
const char *dl_member_name_fault(const char *name);

/* Returns NULL if a link at `path` to `target` stays inside its tree, else the reason as static
 * text. The check also covers chains of links, as long as no entry's path leads through a link. */
const char *dl_link_fault(const char *path, const char *target);

/* Unpacks a tar (plain, gzip, bzip2, xz or zstd) or zip into the new folder `dir`, while other
 * threads hash the archive and each file. Large files are flushed. `entries` lists every name,
 * sorted.
 *
 * Fails with DL_EINTEGRITY for a digest other than `sha256`, a damaged archive, or an unsafe entry:
 * one that leaves `dir`, a device, a setuid bit, a name that clashes or is invalid on this system,
 * or anything past the limits above. A failure removes `dir`. `meter` (may be NULL) counts the
 * archive's own bytes. */
dl_status dl_archive_unpack(dl_arena *arena, const char *path, const char *sha256, const char *dir,
                            const dl_meter *meter, dl_entries *entries, dl_error *err);

/* As dl_archive_unpack for a conda package of either format, but on this thread only, and only
 * after the digest has matched. From info/ it unpacks only the files that an install reads. Without
 * `durable`, nothing is flushed. */
dl_status dl_conda_unpack(dl_arena *arena, const char *path, const char *sha256, const char *dir,
                          bool durable, dl_entries *entries, dl_error *err);

/* Writes the files and links `names`, which are below `root`, to a plain tar, below the folder
 * `top`. Equal names, contents and execute bits give equal bytes. */
dl_status dl_tar_write(const char *path, const char *root, const char *top, const dl_strs *names,
                       dl_error *err);

/* Reads the first member of a zip whose name matches `pattern` (see dl_glob) and has the same
 * number of `/`. The bytes are NUL-terminated; `size` may be NULL. If none matches, *bytes is NULL
 * and the result is DL_OK. A file that is not a zip, or a member over `limit`, is DL_EUSAGE. */
dl_status dl_zip_read_member(dl_arena *arena, const char *path, const char *pattern, uint64_t limit,
                             char **bytes, size_t *size, dl_error *err);

#endif
