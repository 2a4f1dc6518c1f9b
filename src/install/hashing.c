/* Hashes the large zips while their members are being staged. One file's digest can use only one
 * core, so hashing first would leave the other cores and the disk idle for a seventh of an
 * install. */
#include "engine.h"

#define WORTH_OVERLAPPING (64 * DL_MIB)

struct hashing {
    DL_VEC(const part *) parts;
    dl_thread *thread; /* NULL once it has been joined */
    dl_status status;
    dl_error err;
};

/* An installer must not start before every digest has matched. */
static bool runs_an_installer(const job *self)
{
    DL_EACH (each, &self->parts) {
        if ((*each)->is_read && (*each)->packing == PACKED_PROGRAM) {
            return true;
        }
    }
    return false;
}

bool job_hashes_meanwhile(const job *self, const part *each)
{
    bool goes_to_the_stage = each->packing == PACKED_ZIP && each->is_read && !each->tree &&
                             !each->needs_file && !self->options->dry_run;
    return goes_to_the_stage && !each->verified && each->size >= WORTH_OVERLAPPING &&
           !job_keeps_tree(self, each) && !runs_an_installer(self);
}

static dl_status hash_one(void *user, size_t index, dl_error *err)
{
    const part *each = ((const struct hashing *)user)->parts.items[index];
    return dl_require_digest(each->path, each->artifact->sha256, err);
}

static void hash_all(void *user)
{
    struct hashing *self = user;
    self->status = dl_parallel(self->parts.len, dl_cpu_count(), hash_one, self, &self->err);
}

dl_status job_start_hashing(const job *self, dl_error *err)
{
    struct hashing *work = DL_NEW(self->arena, struct hashing);
    DL_EACH (each, &self->parts) {
        if (job_hashes_meanwhile(self, *each)) {
            DL_PUSH(self->arena, &work->parts, *each);
        }
    }
    if (work->parts.len > 0) {
        DL_TRY(dl_thread_start(self->arena, hash_all, work, &work->thread, err));
        self->engine->hashing = work;
    }
    return DL_OK;
}

dl_status job_await_hashing(const job *self, dl_error *err)
{
    struct hashing *work = self->engine ? self->engine->hashing : NULL;
    if (!work) {
        return DL_OK;
    }
    if (work->thread) {
        dl_thread_join(work->thread);
        work->thread = NULL;
    }
    if (work->status != DL_OK) {
        *err = work->err;
    }
    return work->status;
}
