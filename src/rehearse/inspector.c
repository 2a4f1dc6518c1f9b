/* Gets each package's findings, from the home or by reading its file while others still
 * download. */
#include "findings.h"

/* Raise this whenever a change gives different findings for the same file. */
#define FINDINGS_VERSION "2"
/* Each thread reads one package at a time. */
#define MOST_THREADS 4
#define POLL_MS 20

typedef struct {
    const dl_artifact *package;
    const char *path; /* NULL until its file is there */
    bool is_taken, is_read;
    dl_arena *arena;
    findings found;
} task;

struct dl_inspector {
    dl_arena *arena;
    const dl_context *context;
    dl_store *store;
    dl_os os;     /* of the latest lock */
    dl_map known; /* maps a key_of string to its findings */
    DL_VEC(dl_thread *) threads;

    dl_mutex *mutex; /* guards what follows */
    dl_cond *changed;
    DL_VEC(task) tasks; /* largest first */
    bool is_last_round, is_abandoned;
};

/* The key includes the project's name, which selects the module to follow, and for conda the
 * system, which selects the link script. */
static const char *key_of(const dl_inspector *self, dl_arena *arena, const dl_artifact *package)
{
    const char *system = dl_is_conda(package) ? dl_os_name(self->os) : "any";
    return dl_format(arena, "findings " FINDINGS_VERSION " %s %s %s", system, package->name,
                     package->sha256);
}

const findings *inspector_findings(const dl_inspector *self, const dl_artifact *package)
{
    DL_SCRATCH(scratch);
    return dl_map_get(&self->known, key_of(self, scratch, package));
}

dl_inspector *dl_inspector_new(dl_arena *arena, const dl_context *context, dl_store *store)
{
    dl_inspector *self = DL_NEW(arena, dl_inspector);
    *self = (dl_inspector){.arena = arena,
                           .context = context,
                           .store = store,
                           .mutex = dl_mutex_new(arena),
                           .changed = dl_cond_new(arena)};
    return self;
}

typedef DL_VEC(const dl_artifact *) artifact_list;

static artifact_list packages_of(dl_arena *arena, const dl_lock *lock)
{
    artifact_list list = {0};
    DL_EACH (artifact, &lock->artifacts) {
        if (is_rehearsed(artifact) || dl_is_compat(artifact)) {
            DL_PUSH(arena, &list, artifact);
        }
    }
    return list;
}

bool is_rehearsed(const dl_artifact *artifact)
{
    return (dl_is_wheel(artifact) || dl_is_conda(artifact)) && !artifact->carry_only;
}

size_t inspector_recall(dl_inspector *self, const dl_lock *lock)
{
    DL_SCRATCH(scratch);
    size_t unread = 0;
    self->os = lock->target.os;
    artifact_list packages = packages_of(scratch, lock);
    DL_EACH (package, &packages) {
        if (inspector_findings(self, *package)) {
            continue;
        }
        const char *key = key_of(self, self->arena, *package);
        findings *found = DL_NEW(self->arena, findings);
        dl_document document;
        if (dl_store_get_document(self->arena, self->store, key, &document) &&
            findings_from_document(self->arena, &document, found)) {
            dl_map_put(self->arena, &self->known, key, found);
        } else {
            unread++;
        }
    }
    return unread;
}

static const char *in_store(const dl_inspector *self, dl_arena *arena, const dl_artifact *package)
{
    DL_SCRATCH(scratch);
    dl_blob blob = {0};
    dl_error ignored; /* the download reports any error */
    dl_store_find(scratch, self->store, package->sha256, 0, &blob, &ignored);
    return dl_strdup(arena, blob.path);
}

/* Waits for a package whose file has arrived, and takes it. Returns NULL when no more will come. */
static task *take_task(dl_inspector *self)
{
    task *taken = NULL;
    dl_mutex_lock(self->mutex);
    while (!self->is_abandoned) {
        bool any_left = false;
        for (size_t i = 0; i < self->tasks.len && !taken; i++) {
            task *each = &self->tasks.items[i];
            if (each->is_taken) {
                continue;
            }
            any_left = true;
            if (!each->path) {
                each->path = in_store(self, each->arena, each->package);
            }
            taken = each->path ? each : NULL;
        }
        if (taken || !any_left || self->is_last_round) {
            break;
        }
        /* A long list takes longer to scan, so poll it less often. */
        dl_cond_wait_for(self->changed, self->mutex, POLL_MS + (uint32_t)self->tasks.len);
    }
    if (taken) {
        taken->is_taken = true;
    }
    dl_mutex_unlock(self->mutex);
    return taken;
}

static dl_status inspect(const dl_inspector *self, task *next, dl_error *err)
{
    if (dl_is_conda(next->package) || dl_is_compat(next->package)) {
        return inspect_conda(next->arena, self->store, next->path, next->package, self->os,
                             &next->found, err);
    }
    return inspect_wheel(next->arena, next->path, next->package->name, &next->found, err);
}

static void work(void *user)
{
    dl_inspector *self = user;
    for (task *next; (next = take_task(self)) != NULL;) {
        DL_SCRATCH(scratch);
        dl_error interrupted;
        if (inspect(self, next, &interrupted) != DL_OK) {
            return;
        }
        next->is_read = true;
        /* Do not save incomplete findings: the read error may have been the disk's. */
        if (next->found.is_whole) {
            dl_document document = findings_to_document(scratch, &next->found);
            dl_store_put_document(self->store, key_of(self, scratch, next->package), &document);
        }
    }
}

static int largest_first(const void *left, const void *right)
{
    uint64_t a = ((const task *)left)->package->size, b = ((const task *)right)->package->size;
    return (a < b) - (a > b);
}

static void free_arena(void *arena)
{
    dl_arena_free(arena);
}

dl_status dl_inspector_start(dl_inspector *self, const dl_lock *lock, const dl_artifacts *awaited,
                             const char *bundle, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map is_awaited = {0};
    DL_EACH (artifact, awaited) {
        dl_map_put(scratch, &is_awaited, artifact->sha256, artifact);
    }
    self->tasks.len = 0;
    self->is_last_round = self->is_abandoned = false;
    self->os = lock->target.os;
    artifact_list packages = packages_of(scratch, lock);
    DL_EACH (each, &packages) {
        if (inspector_findings(self, *each)) {
            continue;
        }
        task next = {.package = *each, .arena = dl_arena_new()};
        dl_defer(self->arena, free_arena, next.arena);
        if (!dl_map_get(&is_awaited, next.package->sha256)) {
            const char *path =
                dl_path_join(next.arena, bundle, dl_bundle_path(next.arena, next.package));
            next.path = dl_is_file(path) ? path : NULL;
        }
        /* Look now, so that a damaged blob is set aside before the download looks for it. */
        if (!next.path) {
            next.path = in_store(self, next.arena, next.package);
        }
        DL_PUSH(self->arena, &self->tasks, next);
    }
    DL_SORT(&self->tasks, largest_first);
    size_t count = DL_MIN(DL_MIN(dl_cpu_count(), MOST_THREADS), self->tasks.len);
    while (self->threads.len < count) {
        dl_thread *thread = NULL;
        if (dl_thread_start(self->arena, work, self, &thread, err) != DL_OK) {
            dl_inspector_abandon(self);
            return dl_failure(err->status);
        }
        DL_PUSH(self->arena, &self->threads, thread);
    }
    return DL_OK;
}

static void stop(dl_inspector *self, bool abandon)
{
    dl_mutex_lock(self->mutex);
    self->is_last_round = true;
    self->is_abandoned = abandon;
    dl_cond_broadcast(self->changed);
    dl_mutex_unlock(self->mutex);
    DL_EACH (thread, &self->threads) {
        dl_thread_join(*thread);
    }
    self->threads.len = 0;
    DL_EACH (each, &self->tasks) {
        if (each->is_read) {
            findings *found = DL_NEW(self->arena, findings);
            *found = each->found;
            dl_map_put(self->arena, &self->known, key_of(self, self->arena, each->package), found);
        }
    }
    self->tasks.len = 0;
}

dl_status dl_inspector_finish(dl_inspector *self, dl_error *err)
{
    stop(self, false);
    return dl_check_interrupt(err);
}

void dl_inspector_abandon(dl_inspector *self)
{
    stop(self, true);
}
