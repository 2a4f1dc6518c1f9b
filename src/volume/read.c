/* Reading volumes against the index, piece by piece. */
#include <stdatomic.h>

#include "set.h"

typedef struct {
    const dl_events *events;
    const vol_set *set;
    const char *dir;
    vol_pieces pieces;
    atomic_bool *bad;
    const dl_meter *meter;
} reading;

static dl_status read_piece(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const reading *job = user;
    const vol_piece *piece = &job->pieces.items[index];
    const char *volume = job->set->paths[piece->volume];
    vol_transfer transfer = {
        .from_offset = piece->in_volume, .to_offset = piece->in_file, .meter = job->meter};
    DL_TRY(dl_file_open(scratch, volume, DL_OPEN_READ, &transfer.from, err));
    if (job->dir) {
        const char *path = dl_path_join(scratch, job->dir, piece->member->path);
        DL_TRY(dl_make_dirs(dl_path_parent(scratch, path), err));
        DL_TRY(dl_file_open(scratch, path, DL_OPEN_UPDATE, &transfer.to, err));
    }
    char state[DL_SHA256_HEX];
    DL_TRY(vol_move_piece(piece, &transfer, state, err));
    if (!dl_eq(state, piece->member->states.items[piece->number])) {
        dl_detail(job->events, "%s: its part of %s is wrong", volume, piece->member->path);
        job->bad[piece->volume] = true;
    }
    if (transfer.to) {
        dl_file_start_sync(transfer.to);
    }
    return DL_OK;
}

/* Runs after all pieces are written, so that no core waits for the disk while there is more to
 * hash. */
static dl_status flush_piece(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const reading *job = user;
    const char *path = dl_path_join(scratch, job->dir, job->pieces.items[index].member->path);
    dl_file *file = NULL;
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_UPDATE, &file, err));
    return dl_file_sync(file, err);
}

static dl_status check_framing(const vol_layout *layout, size_t volume, const char *path,
                               bool *sound, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    char digest[DL_SHA256_HEX];
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &file, err));
    DL_TRY(vol_framing_digest(layout, volume, file, digest, err));
    *sound = dl_stat_path(path).size == vol_size(layout, volume) &&
             dl_eq(digest, layout->framing.items[volume]);
    return DL_OK;
}

static int largest_first(const void *left, const void *right)
{
    const vol_piece *a = left, *b = right;
    return dl_larger_first(a->size, b->size);
}

dl_status vol_set_read(const dl_events *events, const vol_set *set, vol_layout *layout,
                       const char *dir, bool *sound, dl_error *err)
{
    DL_SCRATCH(scratch);
    reading job = {events, set, dir, .bad = DL_ARRAY(scratch, atomic_bool, set->count)};
    uint64_t total = 0;
    for (size_t i = 0; i < set->count; i++) {
        sound[i] = false;
        if (set->paths[i]) {
            DL_TRY(check_framing(layout, i, set->paths[i], &sound[i], err));
        }
    }
    DL_EACH (member, &layout->members) {
        for (size_t number = 0; number < member->states.len; number++) {
            vol_piece piece = vol_piece_of(layout, member, number);
            if (sound[piece.volume]) {
                total += piece.size;
                DL_PUSH(scratch, &job.pieces, piece);
            }
        }
    }
    DL_SORT(&job.pieces, largest_first);
    job.meter = dl_meter_new(scratch, events, dir ? "Unpacking" : "Verifying", total);
    DL_TRY(dl_parallel(job.pieces.len, dl_cpu_count(), read_piece, &job, err));
    DL_TRY(dl_parallel(dir ? job.pieces.len : 0, dl_cpu_count(), flush_piece, &job, err));
    for (size_t i = 0; i < set->count; i++) {
        sound[i] = sound[i] && !job.bad[i];
    }
    return DL_OK;
}
