/* Unpacking. Decompression is the slow part, so hashing and writing have threads of their own. */
#include <stdatomic.h>

#include "admit.h"
#include "writer.h"

typedef struct {
    const char *path, *dir;
    const char *sha256;
    dl_admission admission;
    dl_reader *reader;
    dl_writer *writer;
    /* The hashing thread's result: whether the digest check failed, and why. */
    atomic_bool rejected;
    dl_error verdict;
} unpacking;

dl_status dl_entry_stamp(const char *path, const dl_entry *entry, dl_error *err)
{
    DL_TRY(dl_set_mtime(path, entry->mtime, err));
    return dl_set_mode(path, entry->size < DL_LARGE_FILE, entry->executable, err);
}

dl_status dl_require_digest(const char *path, const char *sha256, dl_error *err)
{
    char hex[DL_SHA256_HEX];
    DL_TRY(dl_hash_file(path, NULL, hex, err));
    if (!dl_eq(hex, sha256)) {
        dl_error_set(err, DL_EINTEGRITY, "%s has changed: its SHA-256 is %s, but the lock has %s",
                     path, hex, sha256);
        return dl_hint(err, "copy that file again from where the bundle was made");
    }
    return DL_OK;
}

static void hash_archive(void *user)
{
    unpacking *self = user;
    self->rejected = dl_require_digest(self->path, self->sha256, &self->verdict) != DL_OK;
}

static dl_status copy_bytes(unpacking *self, dl_entry *entry, dl_error *err)
{
    char *hex = dl_alloc(self->admission.texts, DL_SHA256_HEX, 1);
    entry->sha256 = hex;
    uint64_t total = 0;
    for (size_t got = DL_WRITER_BLOCK; got == DL_WRITER_BLOCK && !self->rejected;) {
        char *block = NULL;
        DL_TRY(dl_writer_block(self->writer, &block, err));
        DL_TRY(dl_reader_read(self->reader, block, DL_WRITER_BLOCK, &got, err));
        total += got;
        if (total > entry->size || (got < DL_WRITER_BLOCK && total < entry->size)) {
            return dl_refuse(&self->admission, entry->path, "is not of the size it declares", err);
        }
        dl_writer_queue(self->writer, entry, got, hex);
    }
    return DL_OK;
}

static dl_status place(unpacking *self, dl_member *member, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (member->entry.kind == DL_DIRECTORY) {
        return dl_make_dir(dl_path_join(scratch, self->dir, member->entry.path), err);
    }
    bool has_bytes = member->entry.kind == DL_REGULAR && !member->same_as;
    if (!has_bytes) {
        return DL_OK;
    }
    return copy_bytes(self, &member->entry, err);
}

static dl_status read_all(unpacking *self, dl_error *err)
{
    size_t placed = 0;
    while (!self->rejected) {
        struct archive_entry *header = NULL;
        DL_TRY(dl_reader_next(self->reader, &header, err));
        if (!header) {
            break;
        }
        DL_TRY(dl_admit(&self->admission, header, err));
        for (; placed < self->admission.members.len; placed++) {
            DL_TRY(place(self, self->admission.members.items[placed], err));
        }
    }
    return DL_OK;
}

/* Creates a symbolic or hard link. Links are made last, so that no file is written through one. */
static dl_status make_link(const unpacking *self, dl_member *member, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *name = member->entry.path;
    const char *path = dl_path_join(scratch, self->dir, name);
    if (member->entry.kind == DL_SYMLINK) {
        return dl_make_symlink(member->entry.target, path, err);
    }
    member->entry = *member->same_as;
    member->entry.path = name;
    const char *first = dl_path_join(scratch, self->dir, member->same_as->path);
    if (!dl_try_hard_link(first, path)) {
        DL_TRY(dl_copy_file(first, path, NULL, NULL, err));
    }
    return dl_entry_stamp(path, &member->entry, err);
}

static dl_status extract(unpacking *self, const dl_meter *meter, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_TRY(dl_reader_open(scratch, self->path, true, &self->reader, err));
    self->reader->meter = meter;
    self->admission.room = DL_ARCHIVE_ALLOWANCE + DL_ARCHIVE_MAX_RATIO * self->reader->size;
    DL_TRY(dl_make_dirs(self->dir, err));
    DL_TRY(dl_writer_start(scratch, self->dir, &self->writer, err));
    dl_error later;
    dl_status status = read_all(self, err);
    dl_status written = dl_writer_finish(self->writer, status == DL_OK ? err : &later);
    return status == DL_OK ? written : status;
}

static dl_status unpack(unpacking *self, const dl_meter *meter, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_stat before = dl_stat_path(self->path);
    dl_thread *hasher = NULL;
    DL_TRY(dl_thread_start(scratch, hash_archive, self, &hasher, err));
    dl_status status = extract(self, meter, err);
    dl_thread_join(hasher);
    if (self->rejected) { /* report a wrong digest first: it explains any other failure */
        *err = self->verdict;
        return dl_failure(err->status);
    }
    DL_TRY(status);
    /* The two threads read the file separately, so check that it did not change meanwhile. */
    dl_stat after = dl_stat_path(self->path);
    if (after.mtime_ns != before.mtime_ns || after.size != before.size) {
        return dl_fail(err, DL_EINTEGRITY, "%s changed while it was being read", self->path);
    }
    DL_EACH (member, &self->admission.members) {
        if ((*member)->entry.kind == DL_SYMLINK || (*member)->same_as) {
            DL_TRY(make_link(self, *member, err));
        }
    }
    return DL_OK;
}

dl_status dl_archive_unpack(dl_arena *arena, const char *path, const char *sha256, const char *dir,
                            const dl_meter *meter, dl_entries *entries, dl_error *err)
{
    DL_SCRATCH(scratch);
    unpacking self = {
        .path = path,
        .dir = dir,
        .sha256 = sha256,
        .admission = {.arena = scratch, .texts = arena, .archive = path, .os = dl_host_os()}};
    if (unpack(&self, meter, err) != DL_OK) {
        dl_error ignored;
        dl_remove_tree(dir, &ignored);
        return dl_failure(err->status);
    }
    size_t count = self.admission.members.len;
    *entries = (dl_entries){DL_ARRAY(arena, dl_entry, count), count, count};
    for (size_t i = 0; i < count; i++) {
        entries->items[i] = self.admission.members.items[i]->entry;
    }
    dl_entries_sort(entries);
    return DL_OK;
}
