/* Pushing and pulling whole stacks. */
#include "backend.h"

#define QUESTIONS_AT_ONCE 8
#define UPLOADS_AT_ONCE 4
#define MOST_NAME_TRIES 8

typedef struct {
    const dl_artifact *artifact;
    bool there;
    const char *path;
} parcel;

typedef struct {
    dl_remote *remote;
    DL_VEC(parcel) parcels; /* one for each digest, largest first */
    const dl_meter *meter;
} shipment;

static int largest_first(const void *a, const void *b)
{
    const dl_artifact *x = ((const parcel *)a)->artifact, *y = ((const parcel *)b)->artifact;
    if (x->size != y->size) {
        return dl_larger_first(x->size, y->size);
    }
    return strcmp(x->file, y->file);
}

static dl_status ask_for_one(void *user, size_t index, dl_error *err)
{
    shipment *job = user;
    parcel *each = &job->parcels.items[index];
    uint64_t size = each->artifact->size;
    return dl_remote_has_blob(job->remote, each->artifact->sha256, &size, &each->there, err);
}

static dl_status take_stock(dl_arena *arena, const dl_lock *lock, shipment *job, dl_error *err)
{
    dl_map seen = {0};
    DL_EACH (artifact, &lock->artifacts) {
        if (!dl_map_get(&seen, artifact->sha256)) {
            dl_map_put(arena, &seen, artifact->sha256, artifact);
            DL_PUSH(arena, &job->parcels, {.artifact = artifact});
        }
    }
    DL_SORT(&job->parcels, largest_first);
    return dl_parallel(job->parcels.len, QUESTIONS_AT_ONCE, ask_for_one, job, err);
}

/* Finds a local file for each parcel that the remote lacks, downloading it if need be. */
static dl_status gather(dl_arena *arena, dl_fetcher *fetcher, const dl_map *nearby, shipment *job,
                        dl_error *err)
{
    dl_artifacts wanted = {0};
    DL_EACH (each, &job->parcels) {
        each->path = dl_map_get(nearby, each->artifact->sha256);
        if (!each->there && !each->path) {
            DL_PUSH(arena, &wanted, *each->artifact);
        }
    }
    DL_TRY(dl_fetch_artifacts(fetcher, &wanted, NULL, err));
    DL_EACH (each, &job->parcels) {
        if (!each->there && !each->path) {
            dl_blob blob;
            DL_TRY(dl_store_find(arena, dl_fetcher_store(fetcher), each->artifact->sha256, 0, &blob,
                                 err));
            if (!(each->path = blob.path)) {
                dl_error_set(err, DL_EFAIL, "%s has left the store", each->artifact->file);
                return dl_hint(err, "push again");
            }
        }
    }
    return DL_OK;
}

static dl_status send_one(void *user, size_t index, dl_error *err)
{
    shipment *job = user;
    const parcel *each = &job->parcels.items[index];
    if (!each->there && dl_remote_put_blob(job->remote, each->artifact->sha256, each->path,
                                           job->meter, err) != DL_OK) {
        return dl_wrap(err, "cannot push %s", each->artifact->file);
    }
    return DL_OK;
}

static dl_status send_all(shipment *job, dl_move *move, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_EACH (each, &job->parcels) {
        move->present += each->there;
        move->files += !each->there;
        move->bytes += each->there ? 0 : dl_stat_path(each->path).size;
    }
    const dl_events *events = &dl_pool_context(job->remote->pool)->events;
    job->meter = dl_meter_new(scratch, events, "Pushing", move->bytes);
    return dl_parallel(job->parcels.len, UPLOADS_AT_ONCE, send_one, job, err);
}

/* Returns a copy of the lock for comparing requests. If the lock records no request, all its wheels
 * count as requested. What the request declined is dropped: it means nothing to another project's
 * stack. */
static dl_lock as_wanted(dl_arena *arena, const dl_lock *lock)
{
    dl_lock wanted = *lock;
    cJSON *request = dl_json_new(arena);
    dl_strs specs = dl_lock_conda_specs(arena, lock);
    dl_json_add_strs(request, "conda_packages", &specs);
    wanted.request = request;
    DL_EACH (artifact, &lock->artifacts) {
        if (lock->requirements.len + specs.len == 0 && dl_is_wheel(artifact)) {
            DL_PUSH(arena, &wanted.requirements, artifact->name);
        }
    }
    return wanted;
}

/* Returns why `there` is not an earlier version of `lock`, or NULL if it is. `same_origin` says
 * that this home pushed it from the same path. */
static const char *difference(dl_arena *arena, const dl_lock *there, const dl_lock *lock,
                              bool name_was_given, bool same_origin)
{
    const dl_target *a = &there->target, *b = &lock->target;
    if (a->os != b->os || !dl_eq(a->arch, b->arch) ||
        !dl_eq(dl_major_minor(arena, a->python), dl_major_minor(arena, b->python))) {
        return dl_format(arena, "it is for %s", dl_target_describe(arena, a));
    }
    dl_lock theirs = as_wanted(arena, there), ours = as_wanted(arena, lock);
    const char *dropped = dl_lock_dropped(arena, &theirs, &ours, NULL);
    const char *added = dl_lock_dropped(arena, &ours, &theirs, NULL);
    if (same_origin && (!dropped || !added)) {
        return NULL;
    }
    if (dropped) {
        return dl_format(arena, "it has %s, which this lock lacks", dropped);
    }
    /* A default name comes from the folder, so two projects that need torch may share it by
     * chance. */
    if (added && !name_was_given) {
        return dl_format(arena, "it lacks %s, which this lock has", added);
    }
    return NULL;
}

/* Returns the key of the empty document that records that a lock was pushed from `origin`. */
static const char *pushed_key(dl_arena *arena, const char *digest, const char *origin)
{
    return dl_format(arena, "pushed %s %s", digest, origin);
}

/* Fails if the name belongs to a different stack, and sets move->replaced. A name whose lock is
 * missing or damaged at the remote may be taken. */
static dl_status check_name(dl_arena *arena, dl_remote *remote, const dl_store *store,
                            const dl_lock *lock, const dl_push_options *options, dl_move *move,
                            dl_error *err)
{
    const char *digest = NULL, *text = NULL;
    DL_TRY(dl_remote_get_name(arena, remote, options->name, &digest, err));
    move->replaced = dl_eq(digest, move->digest) ? NULL : digest;
    if (!move->replaced || options->force) {
        return DL_OK;
    }
    dl_status status = dl_remote_get_lock(arena, remote, digest, &text, err);
    if (status == DL_EINTEGRITY || (status == DL_OK && !text)) {
        return DL_OK;
    }
    DL_TRY(status);
    dl_document note;
    bool same_origin =
        dl_store_get_document(arena, store, pushed_key(arena, digest, options->origin), &note);
    dl_lock there;
    const char *why = err->message;
    if (dl_lock_parse(arena, text, "its lock", &there, err) == DL_OK) {
        why = difference(arena, &there, lock, options->name_was_given, same_origin);
    }
    if (!why) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "%s has another stack named %s: %s", remote->label, options->name,
                 why);
    return dl_hint(err, "choose another name with --name; to replace that stack, add --force");
}

/* Checks the name again and writes it conditionally: somebody may have taken it during the upload,
 * or may take it now. */
static dl_status take_name(dl_arena *arena, dl_remote *remote, const dl_store *store,
                           const dl_lock *lock, const dl_push_options *options, dl_move *move,
                           dl_error *err)
{
    for (unsigned tries = 0; tries < MOST_NAME_TRIES; tries++) {
        dl_remote_condition unchanged;
        DL_TRY(dl_remote_see_name(arena, remote, options->name, &unchanged, err));
        DL_TRY(check_name(arena, remote, store, lock, options, move, err));
        DL_TRY(dl_remote_put_name(remote, options->name, move->digest, &unchanged, err));
        if (!unchanged.failed) {
            return DL_OK;
        }
    }
    dl_error_set(err, DL_ENETWORK, "the name %s at %s keeps changing", options->name,
                 remote->label);
    return dl_hint(err, "push again; files that have arrived are not sent twice");
}

dl_status dl_push(dl_arena *arena, dl_remote *remote, dl_fetcher *fetcher, const dl_lock *lock,
                  const dl_push_options *options, dl_move *move, dl_error *err)
{
    const char *text = dl_lock_text(arena, lock);
    dl_store *store = dl_fetcher_store(fetcher);
    shipment job = {.remote = remote};
    *move = (dl_move){.digest = dl_sha256_of(arena, text, strlen(text))};
    /* Do this first: a refused GET says why, and a refused HEAD does not. */
    DL_TRY(check_name(arena, remote, store, lock, options, move, err));
    DL_TRY(take_stock(arena, lock, &job, err));
    DL_TRY(gather(arena, fetcher, &options->nearby, &job, err));
    DL_TRY(send_all(&job, move, err));
    DL_TRY(dl_remote_put_lock(remote, text, err));
    DL_TRY(take_name(arena, remote, store, lock, options, move, err));
    dl_store_put_document(store, pushed_key(arena, move->digest, options->origin),
                          &(dl_document){dl_json_new(arena), "", 0});
    return DL_OK;
}

static dl_status no_such_stack(dl_remote *remote, const char *name, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_remote_names all = {0};
    dl_strs names = {0};
    if (dl_remote_list(scratch, remote, &all, err) == DL_OK) {
        DL_EACH (each, &all) {
            DL_PUSH(scratch, &names, each->name);
        }
    }
    dl_strs near = dl_nearest(scratch, name, &names, 3);
    dl_error_set(err, DL_EUSAGE, "%s has no stack named %s", remote->label, name);
    if (near.len > 0) {
        return dl_hint(err, "did you mean %s?", dl_join(scratch, &near, " or "));
    }
    return dl_hint(err, "`dlenv pull REMOTE` lists its stacks");
}

static dl_status read_stack(dl_arena *arena, dl_remote *remote, const char *name, dl_lock *lock,
                            const char **digest, dl_error *err)
{
    const char *text = NULL;
    bool by_digest = dl_is_sha256(name);
    *digest = name;
    DL_TRY(by_digest ? DL_OK : dl_remote_get_name(arena, remote, name, digest, err));
    if (!*digest) {
        return no_such_stack(remote, name, err);
    }
    DL_TRY(dl_remote_get_lock(arena, remote, *digest, &text, err));
    if (!text && by_digest) {
        dl_error_set(err, DL_EUSAGE, "%s has no lock with the SHA-256 %s", remote->label, name);
        return dl_hint(err, "`dlenv pull REMOTE` lists its stacks");
    }
    if (!text) {
        dl_error_set(err, DL_EINTEGRITY, "%s has lost the lock of %s", remote->label, name);
        return dl_hint(err, "push the stack again");
    }
    return dl_lock_parse(arena, text, dl_format(arena, "%s at %s", name, remote->label), lock, err);
}

dl_status dl_pull(dl_arena *arena, dl_remote *remote, dl_fetcher *fetcher, const char *name,
                  dl_lock *lock, dl_move *move, dl_error *err)
{
    dl_artifacts there = {0};
    dl_fetch_totals totals = {0};
    *move = (dl_move){0};
    DL_TRY(read_stack(arena, remote, name, lock, &move->digest, err));
    DL_EACH (artifact, &lock->artifacts) {
        DL_PUSH(arena, &there, dl_remote_artifact(arena, remote, fetcher, artifact));
    }
    if (dl_fetch_artifacts(fetcher, &there, &totals, err) != DL_OK) {
        if (err->status != DL_EINTEGRITY) {
            return dl_failure(err->status);
        }
        return dl_hint(err, "delete the damaged file at the remote, and push again");
    }
    DL_EACH (artifact, &lock->artifacts) {
        dl_label label = {artifact->file, artifact->source, artifact->path,
                          .restricted = artifact->restricted};
        DL_TRY(dl_store_label(dl_fetcher_store(fetcher), artifact->sha256, &label, err));
    }
    move->files = totals.files;
    move->bytes = totals.bytes;
    move->present = totals.present;
    return DL_OK;
}
