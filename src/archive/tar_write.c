/* Writing a tar whose bytes depend only on the files' names, contents and execute bits. */
#include <archive.h>
#include <archive_entry.h>

#include "dlenv/archive.h"

#define BLOCK ((size_t)256 << 10)
#define FIXED_MTIME 946684800 /* 2000-01-01 */

typedef struct {
    struct archive *archive;
    dl_file *file;
    char *block;
    dl_error io;
} packer;

static la_ssize_t write_block(struct archive *archive, void *user, const void *bytes, size_t size)
{
    (void)archive;
    packer *self = user;
    if (dl_file_write(self->file, bytes, size, &self->io) == DL_OK) {
        return (la_ssize_t)size;
    }
    return -1;
}

static void release_archive(void *archive)
{
    archive_write_free(archive);
}

static void release_entry(void *entry)
{
    archive_entry_free(entry);
}

static dl_status failure(const packer *self, const char *path, dl_error *err)
{
    if (self->io.status != DL_OK) {
        *err = self->io;
        return dl_failure(err->status);
    }
    const char *reason = archive_error_string(self->archive);
    return dl_fail(err, DL_EFAIL, "cannot pack %s: %s", path, dl_or(reason, "it changed"));
}

static dl_status add_contents(packer *self, const char *path, uint64_t size, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &file, err));
    for (size_t got = BLOCK; got == BLOCK; size -= got) {
        DL_TRY(dl_check_interrupt(err));
        DL_TRY(dl_file_read(file, self->block, BLOCK, &got, err));
        if (got > 0 && archive_write_data(self->archive, self->block, got) != (la_ssize_t)got) {
            return failure(self, path, err);
        }
    }
    if (size == 0) {
        return DL_OK;
    }
    return failure(self, path, err);
}

static dl_status add_file(packer *self, const char *path, const char *name, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_stat info = dl_stat_link(path);
    struct archive_entry *entry = dl_allocated(archive_entry_new());
    dl_defer(scratch, release_entry, entry);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mtime(entry, FIXED_MTIME, 0);
    if (info.kind == DL_SYMLINK) {
        const char *target = NULL;
        DL_TRY(dl_read_symlink(scratch, path, &target, err));
        archive_entry_set_mode(entry, AE_IFLNK | 0777);
        archive_entry_set_symlink(entry, target);
    } else {
        archive_entry_set_mode(entry, info.executable ? AE_IFREG | 0755 : AE_IFREG | 0644);
        archive_entry_set_size(entry, (la_int64_t)info.size);
    }
    if (archive_write_header(self->archive, entry) < ARCHIVE_WARN) {
        return failure(self, path, err);
    }
    if (info.kind == DL_SYMLINK) {
        return DL_OK;
    }
    return add_contents(self, path, info.size, err);
}

dl_status dl_tar_write(const char *path, const char *root, const char *top, const dl_strs *names,
                       dl_error *err)
{
    DL_SCRATCH(scratch);
    packer *self = DL_NEW(scratch, packer);
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_WRITE, &self->file, err));
    self->block = dl_alloc(scratch, BLOCK, 1);
    self->archive = dl_allocated(archive_write_new());
    dl_defer(scratch, release_archive, self->archive);
    archive_write_set_format_gnutar(self->archive); /* GNU tar stores names unconverted */
    archive_write_open(self->archive, self, NULL, write_block, NULL);
    DL_EACH (name, names) {
        DL_TRY(add_file(self, dl_path_join(scratch, root, *name), dl_path_join(scratch, top, *name),
                        err));
    }
    if (archive_write_close(self->archive) != ARCHIVE_OK) {
        return failure(self, path, err);
    }
    return dl_file_close(self->file, err);
}
