/* Finding the SHA-256 of small files, which a hub lists only with their git object ids. */
#include "parts.h"

/* Files are fetched into memory in rounds, then stored on several threads, which mostly wait for
 * the disk. */
#define ROUND_FILES 256
#define ROUND_BYTES (16 * DL_MIB)
#define STORING_THREADS 8

typedef struct {
    dl_hub_file *file;
    dl_request *request;
    dl_reply reply;
    const char *sha256;
} arrival;

typedef struct {
    dl_store *store;
    const dl_hub_repo *repo;
    DL_VEC(arrival) arrivals;
} fetch_round;

static dl_status store_one(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const fetch_round *self = user;
    const arrival *each = &self->arrivals.items[index];
    dl_blob blob;
    dl_partial *partial = NULL;
    DL_TRY(dl_store_find(scratch, self->store, each->sha256, 0, &blob, err));
    if (!blob.path) {
        DL_TRY(dl_partial_claim(scratch, self->store, each->sha256, &partial, err));
    }
    /* If the claim failed, another process or thread is storing the same bytes. */
    if (partial) {
        dl_label label = {.file = dl_path_join(scratch, self->repo->spec.name, each->file->path),
                          .source = each->reply.source,
                          .path = each->reply.path,
                          .restricted = self->repo->access != DL_HUB_PUBLIC};
        dl_file *file = dl_partial_file(partial);
        DL_TRY(dl_file_write_at(file, each->reply.body, each->reply.size, 0, err));
        DL_TRY(dl_file_truncate(file, each->reply.size, err));
        DL_TRY(dl_partial_commit(partial, each->sha256, &label, err));
    }
    hub_note_digest(self->store, each->file->git_oid, each->sha256);
    return DL_OK;
}

static dl_status receive(dl_arena *arena, const dl_hub_repo *repo, arrival *each, dl_error *err)
{
    DL_TRY(dl_fetch_wait(each->request, &each->reply, err));
    if (each->reply.presence != DL_FOUND) {
        dl_error_set(err, DL_ENETWORK, "the hub lists %s in %s, and does not have it",
                     each->file->path, repo->spec.name);
        return dl_hint(err, "try another mirror, or leave it out with --model-exclude");
    }
    each->sha256 = dl_sha256_of(arena, each->reply.body, each->reply.size);
    each->file->sha256 = each->sha256;
    each->file->size = each->reply.size;
    return DL_OK;
}

/* Fetches and stores one round of files, starting at *next and advancing it. */
static dl_status run_round(dl_arena *arena, dl_fetcher *fetcher, const dl_hub_repo *repo,
                           dl_hub_files *files, size_t *next, dl_error *err)
{
    DL_SCRATCH(scratch);
    fetch_round self = {.store = dl_fetcher_store(fetcher), .repo = repo};
    uint64_t bytes = 0;
    while (*next < files->len && self.arrivals.len < ROUND_FILES && bytes < ROUND_BYTES) {
        dl_hub_file *file = &files->items[(*next)++];
        if (!file->sha256 && file->git_oid) {
            file->sha256 = hub_recall_digest(arena, self.store, file->git_oid);
        }
        if (file->sha256 || !file->git_oid) {
            continue;
        }
        dl_get get = {.source = repo->spec.source,
                      .path = dl_hub_file_path(scratch, repo, file->path),
                      .git_oid = file->git_oid,
                      .limit = DL_MIN(file->size + DL_KIB, DL_HUB_LARGEST_PLAIN_FILE),
                      .unkept = true};
        DL_PUSH(scratch, &self.arrivals,
                {.file = file, .request = dl_fetch_submit(scratch, fetcher, &get)});
        bytes += get.limit;
    }
    DL_EACH (each, &self.arrivals) {
        DL_TRY(receive(arena, repo, each, err));
    }
    return dl_parallel(self.arrivals.len, STORING_THREADS, store_one, &self, err);
}

dl_status dl_hub_find_digests(dl_arena *arena, dl_fetcher *fetcher, const dl_hub_repo *repo,
                              dl_hub_files *files, dl_error *err)
{
    for (size_t next = 0; next < files->len;) {
        DL_TRY(run_round(arena, fetcher, repo, files, &next, err));
    }
    return DL_OK;
}
