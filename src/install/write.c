/* Writes many files in parallel.
 *
 * A file is hashed as it is written. For large zip members that would take a quarter of the
 * install's time, so the listing records the digest that the zip states, along with its CRC. Files
 * are not flushed one by one here, except large ones on Windows: one flush of the disk follows. */
#include <stdatomic.h>

#include "dlenv/platform/staging.h"
#include "engine.h"

/* A huge file is written in chunks that bypass the page cache. Filling the cache would take as long
 * as inflating does, and evict other programs' data. */
#define HUGE_FILE (16 * DL_MIB)
#define CHUNK ((size_t)2 << 20)
/* A thread waits while its chunk is written, so there are more threads than cores. */
#define EXTRA_THREADS 4
#define MOST_THREADS 24
/* Consecutive small files go to one thread, since threads writing to one folder block each
 * other. */
#define BATCH 128

typedef struct {
    const job *job;
    const dl_meter *meter;
    const write_task *tasks;
    char (*digests)[DL_SHA256_HEX]; /* one for each task */
    size_t count, large;            /* numbers of tasks; the `large` ones come first */
    atomic_size_t next;             /* the next unit of work: large files, then batches */
    atomic_bool *stop;
    dl_status status;
    dl_error err;
} queue;

/* One thread's buffers. */
typedef struct {
    reader reader;
    char *chunk;
} buffers;

typedef struct {
    dl_file *file;
    dl_sha256 *hash; /* or NULL */
    const dl_meter *meter;
    char *chunk; /* NULL unless the file is huge */
    size_t filled;
} output;

static dl_status write_block(void *user, const char *bytes, size_t size, dl_error *err)
{
    output *out = user;
    if (out->hash) {
        dl_sha256_update(out->hash, bytes, size);
    }
    out->meter->advance(out->meter->user, size);
    if (!out->chunk) {
        return dl_file_write(out->file, bytes, size, err);
    }
    while (size > 0) {
        size_t taken = DL_MIN(size, CHUNK - out->filled);
        memcpy(out->chunk + out->filled, bytes, taken);
        out->filled = (out->filled + taken) % CHUNK;
        bytes += taken;
        size -= taken;
        if (out->filled == 0) {
            DL_TRY(dl_file_write(out->file, out->chunk, CHUNK, err));
        }
    }
    return DL_OK;
}

static dl_status open_new(dl_arena *arena, const char *path, bool executable, dl_file **file,
                          dl_error *err)
{
    return dl_file_open(arena, path, executable ? DL_OPEN_NEW_PROGRAM : DL_OPEN_NEW, file, err);
}

dl_status write_staged(const char *path, const char *bytes, size_t size, bool executable,
                       dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    DL_TRY(open_new(scratch, path, executable, &file, err));
    DL_TRY(dl_file_write(file, bytes, size, err));
    return dl_file_close(file, err);
}

static dl_status report_changed(const placement *each, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *source = placement_source(scratch, each);
    bool from_cache = each->member && each->owner->cache;
    dl_error_set(err, DL_EINTEGRITY, "%s has changed since it was checked",
                 source ? source : each->owner->path);
    if (from_cache) {
        dl_error ignored; /* without its listing, the tree is unpacked again */
        dl_remove(dl_path_join(scratch, each->owner->cache, "files.tsv"), &ignored);
    }
    return dl_hint(err, "run the command again");
}

static dl_status copy(const queue *self, const buffers *own, placement *each, const char *path,
                      char *hex, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_entry *entry = &each->entry;
    const dl_zip *zip = each->member ? each->owner->zip : NULL;
    bool takes_word = zip && each->stated_sha256 && !entry->sha256;
    output out = {.hash = takes_word ? NULL : own->reader.hash, .meter = self->meter};
    DL_TRY(open_new(scratch, path, entry->executable, &out.file, err));
    if (entry->size >= HUGE_FILE) {
        out.chunk = own->chunk;
        dl_file_write_directly(out.file, entry->size);
    }
    DL_TRY(placement_read(&own->reader, each, &(dl_sink){write_block, &out}, err));
    DL_TRY(dl_file_write(out.file, out.chunk, out.filled, err));
    if (takes_word) {
        entry->sha256 = each->stated_sha256;
        entry->has_crc = true;
        entry->crc = zip->records[each->member - zip->entries.items].crc;
    } else {
        dl_sha256_finish(out.hash, hex);
        if (entry->sha256 && !dl_eq(entry->sha256, hex) && !entry->has_crc) {
            return report_changed(each, err);
        }
        entry->sha256 = hex;
        entry->has_crc = false;
    }
    DL_TRY(dl_file_set_mtime(out.file, entry->mtime, err));
    if (entry->size >= DL_LARGE_FILE) {
        if (dl_host_os() == DL_WINDOWS) { /* Windows cannot flush the whole disk afterwards */
            DL_TRY(dl_file_sync(out.file, err));
        }
        dl_file_start_sync(out.file);
    }
    DL_TRY(dl_file_close(out.file, err));
    if (!each->read_only) {
        return DL_OK;
    }
    return dl_set_mode(path, false, entry->executable, err);
}

/* Whether the placement may be a hard link to its source. Linking to a temporary tree or file is
 * always safe, since the source is deleted and nothing stays shared. */
static bool may_link(const job *self, const placement *each)
{
    if (each->member && each->entry.executable != each->member->executable) {
        return false;
    }
    if (each->member && each->owner->zip) {
        return false;
    }
    return each->is_own_file || (each->member && !each->owner->cache) ||
           (each->shareable && self->record.link);
}

static dl_status write_one(const queue *self, const buffers *own, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const write_task *task = &self->tasks[index];
    placement *each = task->placement;
    dl_entry *entry = &each->entry;
    const char *path = dl_path_join(scratch, task->root, task->name);
    if (entry->kind == DL_SYMLINK) {
        return dl_make_symlink(entry->target, path, err);
    }
    if (!each->member || !each->owner->tree) {
        if (!each->file) {
            entry->mtime = self->job->engine->now;
        }
    }
    const char *source = each->bytes ? NULL : placement_source(scratch, each);
    if (source && may_link(self->job, each) && dl_try_hard_link(source, path)) {
        self->meter->advance(self->meter->user, entry->size);
        return DL_OK;
    }
    if (source && entry->size >= DL_LARGE_FILE && dl_try_clone(source, path)) {
        self->meter->advance(self->meter->user, entry->size);
        DL_TRY(dl_set_mtime(path, entry->mtime, err));
        return dl_set_mode(path, !each->read_only, entry->executable, err);
    }
    return copy(self, own, each, path, self->digests[index], err);
}

static dl_status drain(void *user, size_t thread, dl_error *err)
{
    DL_SCRATCH(scratch);
    (void)thread;
    queue *self = user;
    char *room = dl_alloc(scratch, CHUNK + DL_DIRECT_ALIGNMENT, 1);
    buffers own = {reader_new(scratch), room + -(uintptr_t)room % DL_DIRECT_ALIGNMENT};
    while (!*self->stop) {
        size_t first = self->next++;
        size_t end = first + 1;
        if (first >= self->large) {
            first = self->large + (first - self->large) * BATCH;
            end = DL_MIN(first + BATCH, self->count);
        }
        if (first >= self->count) {
            break;
        }
        for (size_t i = first; i < end; i++) {
            if (dl_check_interrupt(err) != DL_OK || write_one(self, &own, i, err) != DL_OK) {
                *self->stop = true;
                return dl_failure(err->status);
            }
        }
    }
    return DL_OK;
}

static void run_queue(void *user)
{
    queue *self = user;
    size_t turns = self->large + (self->count - self->large + BATCH - 1) / BATCH;
    bool waits = self->large > 0 && !may_link(self->job, self->tasks[0].placement);
    size_t threads = DL_MIN(dl_cpu_count() + (waits ? EXTRA_THREADS : 0), MOST_THREADS);
    threads = DL_MIN(threads, turns);
    self->status = dl_parallel(threads, threads, drain, self, &self->err);
}

static uint64_t size_if_large(const write_task *task)
{
    uint64_t size = task->placement->entry.size;
    return size >= DL_LARGE_FILE ? size : 0;
}

static int largest_first(const void *a, const void *b)
{
    return (size_if_large(a) < size_if_large(b)) - (size_if_large(a) > size_if_large(b));
}

/* Queues the large files by descending size, so that the threads finish together, and then the
 * small files in their given order. */
static queue *queue_new(dl_arena *arena, const job *self, const write_tasks *tasks, bool early)
{
    write_tasks chosen = {0};
    DL_EACH (task, tasks) {
        if (task->placement->early == early && size_if_large(task) > 0) {
            DL_PUSH(arena, &chosen, *task);
        }
    }
    DL_SORT(&chosen, largest_first);
    queue *made = DL_NEW(arena, queue);
    made->large = chosen.len;
    DL_EACH (task, tasks) {
        if (task->placement->early == early && size_if_large(task) == 0) {
            DL_PUSH(arena, &chosen, *task);
        }
    }
    made->job = self;
    made->tasks = chosen.items;
    made->count = chosen.len;
    made->digests = dl_alloc(self->arena, chosen.len, DL_SHA256_HEX);
    return made;
}

dl_status job_write_files(job *self, const write_tasks *tasks,
                          dl_status (*meanwhile)(job *, dl_error *), dl_error *err)
{
    DL_SCRATCH(scratch);
    if (tasks->len == 0) {
        return DL_OK;
    }
    uint64_t total = 0;
    DL_EACH (task, tasks) {
        total += task->placement->entry.size;
    }
    atomic_bool stop = false;
    queue *early = queue_new(scratch, self, tasks, true);
    queue *rest = queue_new(scratch, self, tasks, false);
    early->stop = rest->stop = &stop;
    early->meter = rest->meter = dl_meter_new(scratch, &self->context->events, "Installing", total);

    dl_thread *thread = NULL;
    DL_TRY(dl_thread_start(scratch, run_queue, rest, &thread, err));
    run_queue(early);
    if (meanwhile && !stop) {
        early->status = meanwhile(self, &early->err);
        stop = stop || early->status != DL_OK;
    }
    dl_thread_join(thread);
    const queue *failed = rest->status != DL_OK ? rest : early;
    if (failed->status != DL_OK) {
        *err = failed->err;
    }
    return failed->status;
}
