/* Installs models/, which has the layout of huggingface_hub's cache, and data/. Each file is a
 * part. */
#include "../rows.h"
#include "dlenv/install/job.h"

typedef struct {
    part *part;
    const char *path; /* below the prefix */
    /* An old file with the same bytes that is about to be removed, and can be reused; or NULL. */
    const dl_entry *twin;
} wanted_file;

/* A file in refs/, which holds the commit of a branch or tag. */
typedef struct {
    const char *path, *commit;
} ref;

typedef struct {
    job *job;
    area *models, *data;
    dl_file_sets sets;
    DL_VEC(wanted_file) files;
    DL_VEC(ref) refs;
} placer;

static dl_status choose_other_disk(job *owner, dl_error *err)
{
    const char *before = owner->old.record.models_dir;
    const char *given = owner->options->models_dir;
    bool has_files =
        job_has_recorded(owner, DL_MODELS_FOLDER) || job_has_recorded(owner, DL_DATA_FOLDER);
    const char *dir = given ? dl_path_absolute(owner->arena, given) : before;
    if (has_files && !(dir == before || (before && dl_path_equal(dir, before)))) {
        dl_error_set(err, DL_EUSAGE,
                     "%s has its models and data in %s, and dlenv does not move them", owner->dir,
                     dl_or(before, owner->dir));
        return dl_hint(err, "leave out --models-dir, or uninstall the prefix first");
    }
    if (!dir) {
        return DL_OK;
    }
    /* In a copied prefix, the files in --models-dir still belong to the original. */
    if (before && owner->moved && dl_is_prefix(owner->old.record.dir)) {
        if (owner->uninstalls) {
            return DL_OK;
        }
        dl_error_set(err, DL_EUSAGE, "%s is a copy of %s, whose models and data are in %s",
                     owner->dir, owner->old.record.dir, before);
        return dl_hint(err, "install into a new --prefix, with a --models-dir of its own");
    }
    if (dl_path_is_inside(dir, owner->dir) || dl_is_prefix(dir) ||
        (owner->options->bundle && dl_path_is_inside(dir, owner->options->bundle->dir))) {
        dl_error_set(err, DL_EUSAGE, "--models-dir %s is in a prefix or in the bundle", dir);
        return dl_hint(err, "give it a folder of its own");
    }
    /* The journal can cover only one folder outside the prefix. */
    if (owner->options->cuda_home || owner->old.record.cuda_home) {
        dl_error_set(err, DL_EUSAGE, "--models-dir cannot be combined with --cuda-home");
        return dl_hint(err, "put the whole --prefix on the larger disk instead");
    }
    owner->record.models_dir = dir;
    return DL_OK;
}

static area *add_area(job *owner, const char *name)
{
    area wanted = {name, .has_no_links = true, .journal_root = owner->record.models_dir};
    if (wanted.journal_root) {
        wanted.elsewhere = dl_path_join(owner->arena, wanted.journal_root, name);
    }
    return job_add_area(owner, wanted);
}

static dl_status open_sets(job *owner, void **state, dl_error *err)
{
    placer *self = *state = DL_NEW(owner->arena, placer);
    DL_TRY(choose_other_disk(owner, err));
    self->job = owner;
    self->models = add_area(owner, DL_MODELS_FOLDER);
    self->data = add_area(owner, DL_DATA_FOLDER);
    self->sets = dl_lock_file_sets(owner->arena, owner->lock);
    return DL_OK;
}

static area *area_of(const placer *self, const dl_file_set *set)
{
    if (dl_is_data(set->files.items)) {
        return self->data;
    }
    return self->models;
}

/* refs/main always names the locked commit, so that code which names no revision gets it. */
static void add_refs(placer *self, const char *folder, const char *revision, const char *commit)
{
    dl_arena *arena = self->job->arena;
    DL_PUSH(arena, &self->refs, {dl_format(arena, "%s/refs/main", folder), commit});
    if (revision && !dl_is_commit(revision) && !dl_starts(revision, "main/")) {
        DL_PUSH(arena, &self->refs, {dl_format(arena, "%s/refs/%s", folder, revision), commit});
    }
}

static void add_set(placer *self, const dl_file_set *set)
{
    job *owner = self->job;
    const char *folder = dl_set_folder(owner->arena, set);
    if (area_of(self, set) == self->models) {
        const char *commit = dl_set_snapshot(owner->arena, set);
        add_refs(self, folder, set->files.items->revision, commit);
        folder = dl_format(owner->arena, "%s/snapshots/%s", folder, commit);
    }
    DL_EACH (file, &set->files) {
        DL_SCRATCH(scratch);
        const char *path = dl_path_join(owner->arena, folder, dl_set_path(file));
        /* Many files may have the same bytes, so the tag covers the path and mode too. */
        const char *key = dl_format(scratch, "%s %d %s", file->sha256, file->executable, path);
        part *added = job_add_part(
            owner, (part){file, area_of(self, set), PACKED_FILE, .growth = 10,
                          .tag = job_tag(owner, dl_sha256_of(scratch, key, strlen(key)))});
        added->installed = added->recorded.len > 0;
        DL_PUSH(owner->arena, &self->files, {added, path, NULL});
    }
}

static dl_status choose(void *state, dl_error *err)
{
    (void)err;
    placer *self = state;
    DL_EACH (set, &self->sets) {
        add_set(self, set);
    }
    return DL_OK;
}

static bool is_ours(const dl_entry *entry)
{
    return entry->kind == DL_REGULAR && (dl_path_below(DL_MODELS_FOLDER, entry->path) ||
                                         dl_path_below(DL_DATA_FOLDER, entry->path));
}

/* Finds files whose bytes the prefix already has. A new commit gets a new folder, but an update
 * bundle omits the files that the old commit's folder holds. */
static void find_spares(placer *self)
{
    DL_SCRATCH(scratch);
    const job *owner = self->job;
    dl_map by_digest = {0}, taken = {0};
    DL_EACH (entry, &owner->old_files) {
        if (is_ours(entry) && job_state(owner, entry) == DL_INTACT) {
            dl_map_put(scratch, &by_digest, entry->sha256, entry);
        }
    }
    DL_EACH (file, &self->files) {
        if (file->part->installed) {
            dl_map_put(scratch, &taken, file->path, file);
        }
    }
    DL_EACH (file, &self->files) {
        const dl_entry *old = dl_map_get(&by_digest, file->part->artifact->sha256);
        if (!old) {
            continue;
        }
        file->part->spare = old->path;
        /* Only one new file may hard-link to the old one, or editing one would change the other. */
        if (!dl_map_get(&taken, old->path) && old->executable == file->part->artifact->executable) {
            dl_map_put(scratch, &taken, old->path, file);
            file->twin = old;
        }
    }
}

static bool refs_differ(const placer *self)
{
    const job *owner = self->job;
    size_t recorded = 0;
    DL_EACH (entry, &owner->old_files) {
        recorded += is_ours(entry) && !entry->tag;
    }
    DL_EACH (each, &self->refs) {
        const dl_entry *old = dl_entries_find(&owner->old_files, each->path);
        if (!old ||
            !dl_eq(old->sha256, dl_sha256_of(owner->arena, each->commit, strlen(each->commit)))) {
            return true;
        }
    }
    return recorded != self->refs.len;
}

static dl_status plan(void *state, dl_error *err)
{
    (void)err;
    placer *self = state;
    if (!self->job->uninstalls) {
        find_spares(self);
        self->models->changes |= refs_differ(self);
    }
    return DL_OK;
}

static bool takes_twin(const placer *self, const wanted_file *file)
{
    DL_SCRATCH(scratch);
    return file->twin &&
           dl_eq(file->part->path, dl_prefix_locate(scratch, &self->job->old, file->twin->path));
}

static bool is_shared(const placer *self, const wanted_file *file)
{
    const part *source = file->part;
    return self->job->record.link && source->size >= DL_LARGE_FILE && !source->spare &&
           !source->artifact->executable;
}

static dl_status check_free(const placer *self, const area *where, dl_error *err)
{
    const job *owner = self->job;
    dl_strs names = {0};
    if (!where->changes || !where->elsewhere || job_has_recorded(owner, where->name) ||
        dl_stat_link(where->elsewhere).kind == DL_ABSENT) {
        return DL_OK;
    }
    if (dl_stat_link(where->elsewhere).kind == DL_DIRECTORY &&
        dl_list_dir(owner->arena, where->elsewhere, &names, err) == DL_OK && names.len == 0) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "%s exists, and is not this prefix's",
                 dl_path_native(owner->arena, where->elsewhere));
    return dl_hint(err, "give each prefix a --models-dir of its own");
}

static void add_steps(const placer *self)
{
    const job *owner = self->job;
    const wanted_file *file = self->files.items;
    DL_EACH (set, &self->sets) {
        size_t placed = 0;
        for (size_t i = 0; i < set->files.len; i++, file++) {
            placed += file->part->is_read;
        }
        const area *where = area_of(self, set);
        const char *folder = dl_or(where->elsewhere, job_path(owner, where->name));
        if (placed > 0) {
            job_add_step(owner, "put %zu file%s of %s into %s", placed, dl_plural(placed),
                         set->name, dl_path_native(owner->arena, folder));
        }
    }
    dl_file_sets earlier = dl_lock_file_sets(owner->arena, &owner->old.lock);
    DL_EACH (set, &earlier) {
        if (!dl_lock_find(owner->lock, set->files.items->kind, set->name)) {
            job_add_step(owner, "remove %s", set->name);
        }
    }
}

static dl_status check(void *state, dl_error *err)
{
    placer *self = state;
    const job *owner = self->job;
    const char *root = dl_or(owner->record.models_dir, owner->dir);
    uint64_t device = dl_stat_path(dl_existing_parent(owner->arena, root)).device;
    uint64_t bytes = 0;
    DL_TRY(check_free(self, self->models, err));
    DL_TRY(check_free(self, self->data, err));
    DL_EACH (file, &self->files) {
        part *each = file->part;
        bool is_linked =
            each->is_read && is_shared(self, file) && dl_stat_path(each->path).device == device;
        if (is_linked || takes_twin(self, file)) {
            each->growth = 0;
        } else if (each->is_read) {
            bytes += each->size;
        }
    }
    add_steps(self);
    if (owner->record.models_dir && bytes > 0) {
        return dl_require_space(root, bytes, "the models and data", err);
    }
    return DL_OK;
}

static dl_status place_file(const placer *self, const wanted_file *file, dl_error *err)
{
    const part *source = file->part;
    if (!source->is_read) {
        return job_place_recorded(self->job, source, err);
    }
    placement wanted = {
        .entry = {.path = file->path,
                  .kind = DL_REGULAR,
                  .executable = source->artifact->executable && dl_host_os() != DL_WINDOWS,
                  .size = source->size,
                  .mtime = DL_BLOB_MTIME,
                  .sha256 = source->artifact->sha256},
        .owner = source,
        .file = source->path,
        .shareable = is_shared(self, file),
        .is_own_file = takes_twin(self, file)};
    if (wanted.shareable || wanted.is_own_file) {
        wanted.entry.mtime = dl_stat_path(source->path).mtime_ns / 1000000000;
    }
    return job_place(self->job, wanted, err);
}

static dl_status place(void *state, dl_error *err)
{
    const placer *self = state;
    DL_EACH (file, &self->files) {
        if (file->part->area->changes) {
            DL_TRY(place_file(self, file, err));
        }
    }
    for (size_t i = 0; self->models->changes && i < self->refs.len; i++) {
        const ref *each = &self->refs.items[i];
        /* No trailing newline: the client would read it as part of the commit. */
        dl_entry entry = {.path = each->path, .kind = DL_REGULAR, .size = strlen(each->commit)};
        DL_TRY(job_place(self->job, (placement){entry, .bytes = each->commit}, err));
    }
    return DL_OK;
}

const dl_placer dl_set_placer = {open_sets, choose, plan, check, NULL, place, NULL};
