/* Unpacked artifacts, cached as HOME/trees/DIGEST/files for the next install.
 *
 * With --link a prefix can write to a file that it shares with a tree. So the tree's listing tags
 * each large file with its change time (ctime), and a file whose ctime differs is hashed again
 * before use. A small file is checked by its size and mtime, and hashed when it is copied. */
#include "dlenv/platform/socket.h"
#include "dlenv/platform/staging.h"
#include "engine.h"

#define FILES "files"
#define LISTING "files.tsv" /* written last, so a tree without it is unfinished */
#define SOURCE "source"

/* The most archives unpacked at once. Each uses a core to decompress, and two more threads.
 * NVIDIA's largest archive is a quarter of a toolkit or more, so a higher limit would cost memory
 * and gain no speed. */
#define MOST_AT_ONCE 4
/* Writing a listing mostly waits for its flush, so more threads than cores overlap the waits. */
#define LISTING_THREADS 16

static const char *change_tag(dl_arena *arena, const char *path)
{
    return dl_format(arena, "%" PRId64, dl_change_time(path));
}

static const char *identity(dl_arena *arena, const char *path)
{
    dl_stat info = dl_stat_path(path);
    return dl_format(arena, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRId64 " %s\n", info.device,
                     info.inode, info.size, info.mtime_ns, change_tag(arena, path));
}

static const char *cache_of(dl_arena *arena, const job *self, const part *each)
{
    return dl_store_tree_path(arena, self->engine->store, each->artifact->sha256);
}

bool tree_vouches_for(const job *self, const part *each, const char *path)
{
    DL_SCRATCH(scratch);
    const char *note = dl_path_join(scratch, cache_of(scratch, self, each), SOURCE);
    char *text = NULL;
    dl_error ignored;
    return dl_read_file(scratch, note, DL_KIB, &text, NULL, &ignored) == DL_OK &&
           dl_eq(text, identity(scratch, path));
}

typedef struct {
    const char *root;
    const dl_entries *entries;
    bool hash_all;
} audit;

static dl_status audit_one(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const audit *self = user;
    const dl_entry *entry = &self->entries->items[index];
    if (entry->kind != DL_REGULAR) {
        return DL_OK;
    }
    const char *path = dl_path_join(scratch, self->root, entry->path);
    bool touched = entry->size >= DL_LARGE_FILE && !dl_eq(entry->tag, change_tag(scratch, path));
    dl_entry_state state = DL_INTACT;
    DL_TRY(dl_entry_check(path, entry, self->hash_all || touched, &state, err));
    if (state != DL_INTACT) {
        return dl_fail(err, DL_EINTEGRITY, "%s has changed or gone", entry->path);
    }
    return DL_OK;
}

/* Sets the part's tree if the home has an intact one. */
static void adopt(const job *self, part *each, bool report)
{
    const char *cache = cache_of(each->arena, self, each);
    const char *listing = dl_path_join(each->arena, cache, LISTING);
    dl_entries entries;
    audit check = {dl_path_join(each->arena, cache, FILES), &entries, self->options->repair};
    dl_error err;
    if (!dl_is_file(listing)) {
        return;
    }
    if (dl_listing_read(each->arena, listing, &entries, &err) == DL_OK &&
        dl_parallel_batches(entries.len, audit_one, &check, &err) == DL_OK) {
        each->cache = cache;
        each->tree = check.root;
        each->entries = entries;
        each->zip = NULL;
    } else if (report) {
        dl_warn(&self->context->events,
                "not using the unpacked copy of %s: %s; `dlenv verify` tells which prefixes "
                "share the damage",
                each->artifact->file, err.message);
    }
}

bool part_is_unpacked_whole(const part *each)
{
    return each->packing == PACKED_ARCHIVE || each->packing == PACKED_CONDA;
}

static bool is_unpacked(const part *each)
{
    return part_is_unpacked_whole(each) || each->packing == PACKED_ZIP;
}

static bool is_unopened(const part *each)
{
    return each->is_read && is_unpacked(each) && !each->tree && !each->zip;
}

dl_status job_find_trees(job *self, dl_error *err)
{
    DL_EACH (each, &self->parts) {
        if (is_unopened(*each)) {
            if (!self->options->dry_run) {
                dl_store_hold(self->engine->store, (*each)->artifact->sha256);
            }
            adopt(self, *each, !self->options->repair);
        }
    }
    return dl_check_interrupt(err);
}

static dl_status open_zip(void *user, size_t index, dl_error *err)
{
    const job *self = user;
    part *each = self->parts.items[index];
    if (!is_unopened(each) || each->packing != PACKED_ZIP) {
        return DL_OK;
    }
    dl_zip *zip = DL_NEW(each->arena, dl_zip);
    DL_TRY(dl_zip_open(each->arena, each->path, zip, err));
    if (zip->is_deflate) {
        each->zip = zip;
        each->entries = zip->entries;
    } else {
        each->packing = PACKED_ARCHIVE;
    }
    return DL_OK;
}

dl_status job_open_zips(const job *self, dl_error *err)
{
    dl_raise_file_limit(); /* every zip stays open */
    return dl_parallel(self->parts.len, dl_cpu_count(), open_zip, (void *)self, err);
}

/* A package is quick to read again, so caching its tree pays only as a source of hard links. On
 * another disk than the prefix, a tree could not be linked to and would only fill the home. */
bool job_keeps_tree(const job *self, const part *each)
{
    DL_SCRATCH(scratch);
    bool wanted = each->packing == PACKED_ARCHIVE ? !self->record.copy : self->record.link;
    const char *home = dl_existing_parent(scratch, cache_of(scratch, self, each));
    const char *prefix = dl_existing_parent(scratch, self->dir);
    return wanted && is_unpacked(each) && dl_stat_path(home).device == dl_stat_path(prefix).device;
}

/* Locks the part's folder in the home for the arena's lifetime. Returns false if the home cannot
 * keep a tree. If another install has made the tree meanwhile, sets the part's tree. */
static bool claim(dl_arena *arena, const job *self, part *each)
{
    dl_error ignored;
    if (!job_keeps_tree(self, each) ||
        dl_claim_folder(arena, self->context, cache_of(arena, self, each), &ignored) != DL_OK) {
        return false;
    }
    adopt(self, each, false);
    return true;
}

/* Removes what an earlier attempt left in the cache, and sets `files` to the folder to unpack
 * to. */
static dl_status clear_cache(const job *self, part *each, const char **files, dl_error *err)
{
    each->cache = cache_of(each->arena, self, each);
    *files = dl_path_join(each->arena, each->cache, FILES);
    DL_TRY(dl_remove(dl_path_join(each->arena, each->cache, LISTING), err));
    return dl_remove_tree(*files, err);
}

/* Updates the large files' ctime tags, and returns whether any changed. A new hard link changes the
 * ctime too. This hides no edit, since an edit also changes the mtime. */
static bool retag(const part *each)
{
    bool changed = false;
    DL_EACH (entry, &each->entries) {
        if (entry->size >= DL_LARGE_FILE) {
            const char *path = dl_path_join(each->arena, each->tree, entry->path);
            const char *tag = change_tag(each->arena, path);
            changed = changed || !dl_eq(tag, entry->tag);
            entry->tag = tag;
        }
    }
    return changed;
}

static dl_status write_listing(const part *each, dl_error *err)
{
    DL_SCRATCH(scratch);
    return dl_listing_write(dl_path_join(scratch, each->cache, LISTING), &each->entries, err);
}

typedef struct {
    const job *job;
    part *part;
    const char *fallback;  /* where to unpack if the home cannot keep the tree */
    const dl_meter *meter; /* shared by conda packages; NULL for an archive, which makes its own */
} unpacking;

static dl_status unpack_archive(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const unpacking *self = (unpacking *)user + index;
    part *each = self->part;
    const char *files = self->fallback;
    if (claim(scratch, self->job, each)) {
        if (each->tree) {
            return dl_require_digest(each->path, each->artifact->sha256, err);
        }
        DL_TRY(clear_cache(self->job, each, &files, err));
    }
    if (self->meter) {
        DL_TRY(dl_conda_unpack(each->arena, each->path, each->artifact->sha256, files,
                               each->cache != NULL, &each->entries, err));
        self->meter->advance(self->meter->user, each->size);
    } else {
        const dl_meter *meter =
            dl_meter_new(scratch, &self->job->context->events, each->artifact->file, each->size);
        DL_TRY(dl_archive_unpack(each->arena, each->path, each->artifact->sha256, files, meter,
                                 &each->entries, err));
    }
    each->tree = files;
    if (!each->cache) {
        return DL_OK;
    }
    retag(each);
    return write_listing(each, err);
}

static int largest_first(const void *a, const void *b)
{
    uint64_t first = ((const unpacking *)a)->part->size;
    uint64_t second = ((const unpacking *)b)->part->size;
    return (first < second) - (first > second);
}

static dl_status unpack_whole(job *self, packing kind, size_t threads, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_VEC(unpacking) archives = {0};
    uint64_t bytes = 0;
    DL_EACH (each, &self->parts) {
        if (is_unopened(*each) && (*each)->packing == kind) {
            DL_PUSH(scratch, &archives,
                    (unpacking){self, *each, dl_journal_stage(self->journal, self->dir), NULL});
            bytes += (*each)->size;
        }
    }
    if (kind == PACKED_CONDA && archives.len > 0) {
        const dl_meter *meter = dl_meter_new(scratch, &self->context->events, "Unpacking", bytes);
        DL_EACH (each, &archives) {
            each->meter = meter;
        }
    }
    DL_SORT(&archives, largest_first);
    return dl_parallel(archives.len, threads, unpack_archive, archives.items, err);
}

static dl_status add_members(dl_arena *arena, const job *self, part *each, write_tasks *tasks,
                             dl_error *err)
{
    const char *files = NULL;
    const char *made = NULL;
    DL_TRY(clear_cache(self, each, &files, err));
    DL_EACH (member, &each->entries) {
        const char *folder = dl_path_parent(arena, member->path);
        if (!dl_eq(folder, made)) {
            made = folder;
            DL_TRY(dl_make_dirs(dl_path_join(arena, files, folder), err));
        }
        placement *file = DL_NEW(arena, placement);
        *file = (placement){*member, each, member, .read_only = true};
        DL_PUSH(arena, tasks, (write_task){file, files, member->path});
    }
    return DL_OK;
}

static int by_digest(const void *a, const void *b)
{
    return strcmp((*(part *const *)a)->artifact->sha256, (*(part *const *)b)->artifact->sha256);
}

static dl_status finish_tree(void *user, size_t index, dl_error *err)
{
    part *each = ((part **)user)[index];
    each->tree = dl_path_join(each->arena, each->cache, FILES);
    each->zip = NULL;
    retag(each);
    return write_listing(each, err);
}

/* Unpacks zips into cached trees in one batch, so that the largest members overall start first. */
static dl_status unpack_zips(job *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_VEC(part *) zips = {0};
    DL_VEC(part *) claimed = {0};
    write_tasks tasks = {0};
    DL_EACH (each, &self->parts) {
        if ((*each)->zip) {
            DL_PUSH(scratch, &zips, *each);
        }
    }
    DL_SORT(&zips, by_digest); /* a fixed lock order, so that two installs cannot deadlock */
    DL_EACH (each, &zips) {
        if (claim(scratch, self, *each) && !(*each)->tree) {
            DL_PUSH(scratch, &claimed, *each);
            DL_TRY(add_members(scratch, self, *each, &tasks, err));
        }
    }
    if (claimed.len == 0) {
        return DL_OK;
    }
    DL_TRY(job_write_files(self, &tasks, NULL, err));
    DL_EACH (task, &tasks) {
        const placement *written = task->placement;
        *dl_entries_find(&written->owner->entries, task->name) = written->entry;
    }
    dl_try_flush_disk(self->dir);
    return dl_parallel(claimed.len, LISTING_THREADS, finish_tree, (void *)claimed.items, err);
}

dl_status job_unpack(job *self, dl_error *err)
{
    DL_TRY(unpack_whole(self, PACKED_ARCHIVE, DL_MIN(dl_cpu_count(), MOST_AT_ONCE), err));
    DL_TRY(unpack_whole(self, PACKED_CONDA, dl_cpu_count(), err));
    return unpack_zips(self, err);
}

/* Errors are ignored: they only make the next install hash the files again. */
static dl_status update_tree(void *user, size_t index, dl_error *err)
{
    const job *self = user;
    const part *each = self->parts.items[index];
    if (each->cache && retag(each)) {
        write_listing(each, err);
    }
    bool was_hashed = each->verified || part_is_unpacked_whole(each);
    if (each->cache && each->in_bundle && was_hashed && !tree_vouches_for(self, each, each->path)) {
        dl_write_text(dl_path_join(each->arena, each->cache, SOURCE),
                      identity(each->arena, each->path), err);
    }
    return DL_OK;
}

void job_update_trees(const job *self)
{
    dl_error ignored;
    dl_parallel(self->parts.len, LISTING_THREADS, update_tree, (void *)self, &ignored);
}
