/* Locking a file or a folder of the user's. Its files go into the store, as any local file does. */
#include "../rows.h"
#include "choose.h"

/* The threads mostly wait for the disk. */
#define THREADS 8

typedef struct {
    dl_store *store;
    const dl_meter *meter;
    dl_artifacts files;
    dl_strs paths; /* the local path of each of `files` */
    char (*digests)[DL_SHA256_HEX];
} adoption;

static dl_status add_file(planner *p, adoption *self, dl_map *taken, const char *name,
                          const char *path, const char *below, dl_error *err)
{
    dl_stat stat = dl_stat_path(path);
    if (stat.kind != DL_REGULAR) {
        dl_error_set(err, DL_EUSAGE, "cannot carry %s: it is neither a file nor a link to one",
                     dl_printable(p->arena, path));
        return dl_hint(err, "move it out of the folder; a linked folder takes a --data of its own");
    }
    if (check_set_path(p->arena, taken, name, below, err) != DL_OK) {
        return dl_hint(err, "rename it, or pack the folder with tar and give that file");
    }
    const char *file = dl_path_join(p->arena, name, below);
    DL_PUSH(p->arena, &self->paths, path);
    DL_PUSH(p->arena, &self->files,
            (dl_artifact){.kind = DL_KIND_DATA,
                          .name = name,
                          .version = DL_SOURCE_LOCAL,
                          .source = DL_SOURCE_LOCAL,
                          .file = file,
                          .path = file,
                          .size = stat.size,
                          .origin = DL_DIGEST_USER,
                          .executable = stat.executable});
    if (self->files.len > DL_LOCK_MAX_ARTIFACTS) {
        dl_error_set(err, DL_EUSAGE, "--data gives more than the limit of %d files",
                     DL_LOCK_MAX_ARTIFACTS);
        return dl_hint(err, "pack %s with tar, and give that file", name);
    }
    return DL_OK;
}

static dl_status add_files(planner *p, adoption *self, const dl_data_want *want, dl_error *err)
{
    dl_map taken = {0};
    dl_tree tree = {0};
    size_t before = self->files.len;
    if (!dl_is_dir(want->path)) {
        return add_file(p, self, &taken, want->name, want->path, dl_path_name(want->path), err);
    }
    if (dl_path_is_inside(p->context->home, want->path)) {
        dl_error_set(err, DL_EUSAGE, "the folder %s holds dlenv's own home", want->path);
        return dl_hint(err, "give --data a folder with only the data in it");
    }
    DL_TRY(dl_walk(p->arena, want->path, &tree, err));
    DL_EACH (entry, &tree) {
        if (entry->stat.kind != DL_DIRECTORY && !is_never_carried(entry->path)) {
            DL_TRY(add_file(p, self, &taken, want->name,
                            dl_path_join(p->arena, want->path, entry->path), entry->path, err));
        }
    }
    if (self->files.len == before) {
        dl_error_set(err, DL_EUSAGE, "the folder %s has no file to carry", want->path);
        return dl_hint(err, "check the path of --data %s", want->name);
    }
    return DL_OK;
}

static dl_status keep_files(planner *p, const char *name, dl_error *err)
{
    const dl_lock *earlier = p->request.replaced;
    size_t before = p->lock->artifacts.len;
    for (size_t i = 0; earlier && i < earlier->artifacts.len; i++) {
        const dl_artifact *file = &earlier->artifacts.items[i];
        if (dl_is_data(file) && dl_eq(file->name, name)) {
            DL_PUSH(p->arena, &p->lock->artifacts, *file);
        }
    }
    bool is_upgraded = dl_strs_has(&p->request.upgrade, dl_pep_name(p->arena, name)) ||
                       dl_strs_has(&p->request.upgrade, dl_kind_name(DL_KIND_DATA));
    if (p->lock->artifacts.len == before || is_upgraded) {
        dl_error_set(err, DL_EUSAGE, "the lock does not record where the data %s came from", name);
        return dl_hint(err, "add --data %s=PATH", name);
    }
    return DL_OK;
}

static dl_status adopt_one(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const adoption *self = user;
    dl_artifact *file = &self->files.items[index];
    const char *path = self->paths.items[index];
    dl_blob blob;
    DL_TRY(dl_hash_file(path, self->meter, self->digests[index], err));
    file->sha256 = self->digests[index];
    DL_TRY(dl_store_adopt(scratch, self->store, path, file->sha256, &(dl_label){.file = file->file},
                          &blob, err));
    file->size = blob.size;
    return DL_OK;
}

static dl_status choose_data(planner *p, dl_error *err)
{
    DL_SCRATCH(scratch);
    adoption self = {.store = dl_fetcher_store(p->fetcher)};
    DL_EACH (want, &p->request.data) {
        if (want->path) {
            DL_TRY(add_files(p, &self, want, err));
        } else {
            DL_TRY(keep_files(p, want->name, err));
        }
    }
    if (self.files.len == 0) {
        return DL_OK;
    }
    uint64_t bytes = dl_lock_size(&(dl_lock){.artifacts = self.files});
    self.meter = dl_meter_new(scratch, &p->context->events, "Reading data", bytes);
    self.digests = dl_alloc(p->arena, self.files.len, DL_SHA256_HEX);
    DL_TRY(dl_parallel(self.files.len, THREADS, adopt_one, &self, err));
    DL_EACH (file, &self.files) {
        DL_PUSH(p->arena, &p->lock->artifacts, *file);
    }
    return DL_OK;
}

const dl_chooser dl_data_chooser = {.stages = {[PLAN_FOLLOWING] = choose_data},
                                    .finds_digests = true};
