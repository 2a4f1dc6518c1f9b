/* Writes the volumes. Files are copied in parallel, each to its precomputed offset. */
#include "arrange.h"

#define STAGED ".partial"

typedef struct {
    const dl_bundle *bundle;
    const char *out;
    vol_arrangement plan;
    dl_strs paths; /* of the staged volumes */
    DL_VEC(vol_member *) order;
    const dl_meter *meter;
} packing;

static dl_status put_bytes(const packing *job, uint64_t offset, const char *bytes, size_t size,
                           dl_error *err)
{
    uint64_t step = job->plan.layout.step;
    for (size_t done = 0; done < size;) {
        DL_SCRATCH(scratch);
        uint64_t at = offset + done;
        size_t length = (size_t)DL_MIN(size - done, step - at % step);
        dl_file *volume = NULL;
        DL_TRY(dl_file_open(scratch, job->paths.items[at / step], DL_OPEN_UPDATE, &volume, err));
        DL_TRY(dl_file_write_at(volume, bytes + done, length, at % step, err));
        done += length;
    }
    return DL_OK;
}

static dl_status put_member(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    packing *job = user;
    const vol_layout *layout = &job->plan.layout;
    vol_member *member = job->order.items[index];
    size_t position = (size_t)(member - layout->members.items);
    const dl_buf *header = &job->plan.headers[position];
    DL_TRY(put_bytes(job, member->offset - header->len, header->data, header->len, err));

    const char *digest = dl_strdup(scratch, member->states.items[member->states.len - 1]);
    vol_transfer transfer = {.meter = job->meter};
    DL_TRY(dl_file_open(scratch, dl_path_join(scratch, job->bundle->dir, member->path),
                        DL_OPEN_READ, &transfer.from, err));
    char *state = NULL;
    for (size_t number = 0; number < member->states.len && (!state || *state); number++) {
        vol_piece piece = vol_piece_of(layout, member, number);
        transfer.from_offset = piece.in_file;
        transfer.to_offset = piece.in_volume;
        DL_TRY(dl_file_open(scratch, job->paths.items[piece.volume], DL_OPEN_UPDATE, &transfer.to,
                            err));
        state = (char *)member->states.items[number];
        DL_TRY(vol_move_piece(&piece, &transfer, state, err));
        DL_TRY(dl_file_close(transfer.to, err));
    }
    dl_findings findings = {0};
    if (!dl_eq(state, digest)) {
        DL_PUSH(scratch, &findings.changed, member->path);
    }
    return dl_findings_status(&findings, job->bundle->dir, err);
}

static int largest_first(const void *left, const void *right)
{
    const vol_member *a = *(vol_member *const *)left, *b = *(vol_member *const *)right;
    return dl_larger_first(a->size, b->size);
}

static dl_status fill_volumes(dl_arena *arena, packing *job, dl_error *err)
{
    vol_layout *layout = &job->plan.layout;
    for (size_t i = 0; i < job->paths.len; i++) {
        DL_SCRATCH(scratch);
        dl_file *volume = NULL;
        DL_TRY(dl_file_open(scratch, job->paths.items[i], DL_OPEN_WRITE, &volume, err));
    }
    DL_EACH (member, &layout->members) {
        DL_EACH (state, &member->states) {
            *state = dl_strdup(arena, *state); /* a writable copy, for put_member to fill in */
        }
        DL_PUSH(arena, &job->order, member);
    }
    DL_SORT(&job->order, largest_first);
    DL_TRY(put_bytes(job, 0, job->plan.index_header.data, TAR_BLOCK, err));
    DL_TRY(dl_parallel(job->order.len, dl_cpu_count(), put_member, job, err));
    /* Go backwards, since the index in the first volume needs every volume's digest. */
    for (size_t i = job->paths.len; i-- > 0;) {
        DL_SCRATCH(scratch);
        dl_file *volume = NULL;
        char *digest = dl_alloc(arena, DL_SHA256_HEX, 1);
        DL_TRY(dl_file_open(scratch, job->paths.items[i], DL_OPEN_UPDATE, &volume, err));
        DL_TRY(dl_file_truncate(volume, vol_size(layout, i), err));
        DL_TRY(vol_framing_digest(layout, i, volume, digest, err));
        layout->framing.items[i] = digest;
        if (i == 0) {
            DL_TRY(dl_file_write_at(volume, vol_index_text(scratch, layout),
                                    (size_t)layout->index_size, TAR_BLOCK, err));
        }
        DL_TRY(dl_file_sync(volume, err));
    }
    return DL_OK;
}

static dl_status put_beside(const packing *job, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_EACH (sum, &job->plan.layout.beside) {
        const char *path = dl_path_join(scratch, job->out, sum->path);
        if (dl_eq(sum->path, "README.txt")) {
            DL_TRY(dl_write_text(path, job->plan.note, err));
            continue;
        }
        DL_TRY(dl_make_dirs(dl_path_parent(scratch, path), err));
        DL_TRY(dl_remove(path, err));
        DL_TRY(dl_copy_file(dl_path_join(scratch, job->bundle->dir, sum->path), path, NULL, NULL,
                            err));
        DL_TRY(dl_set_mode(path, true, !dl_ends(path, ".txt"), err));
    }
    return DL_OK;
}

/* Checks that the output folder has room, and holds nothing but an earlier attempt at this set. */
static dl_status check_out(const packing *job, dl_error *err)
{
    DL_SCRATCH(scratch);
    const vol_layout *layout = &job->plan.layout;
    dl_strs present = {0}, beside = {0};
    bool tried = false;
    uint64_t reused = 0;
    DL_TRY(dl_bundle_files(scratch, job->out, false, &present, err));
    DL_EACH (path, &present) {
        if (dl_starts(*path, layout->name)) {
            tried = true;
            reused += dl_ends(*path, STAGED)
                          ? dl_stat_path(dl_path_join(scratch, job->out, *path)).size
                          : 0;
        }
    }
    for (size_t i = 0; tried && i < layout->beside.len; i++) {
        DL_PUSH(scratch, &beside, layout->beside.items[i].path);
    }
    DL_EACH (path, &present) {
        if (!dl_starts(*path, layout->name) && !dl_strs_has(&beside, *path)) {
            dl_error_set(err, DL_EUSAGE, "%s already holds %s", job->out, *path);
            return dl_hint(err, "name a new or empty folder for the volumes");
        }
    }
    dl_disk disk;
    DL_TRY(dl_disk_of(dl_existing_parent(scratch, job->out), &disk, err));
    if (layout->step > disk.largest_file) {
        dl_error_set(err, DL_EFAIL, "%s cannot hold a volume of %s: it is on FAT32", job->out,
                     dl_format_size(scratch, layout->step));
        return dl_hint(err, "give --volume-size fat32");
    }
    return dl_require_space(job->out, layout->size - DL_MIN(reused, layout->size), "packing", err);
}

/* Names each missing or extra file; the contents are checked as they are packed. */
static dl_status check_names(const dl_context *context, const dl_bundle *bundle, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map all = {0};
    DL_EACH (sum, &bundle->sums) {
        dl_map_put(scratch, &all, sum->path, sum);
    }
    dl_findings findings;
    return dl_bundle_verify(scratch, context, bundle, &(dl_verify_options){&all, .strict = true},
                            &findings, err);
}

dl_status dl_pack(dl_arena *arena, const dl_context *context, const dl_bundle *bundle,
                  const char *out, uint64_t volume_size, dl_pack_report *report, dl_error *err)
{
    DL_SCRATCH(scratch);
    packing job = {.bundle = bundle, .out = out};
    const vol_layout *layout = &job.plan.layout;
    if (dl_path_is_inside(out, bundle->dir)) {
        return dl_fail(err, DL_EUSAGE, "%s lies inside the bundle that is to be packed", out);
    }
    DL_TRY(check_names(context, bundle, err));
    DL_TRY(vol_arrange(scratch, bundle, volume_size, &job.plan, err));
    DL_TRY(dl_hold_folder(scratch, out, &context->events, err));
    DL_TRY(check_out(&job, err));
    *report = (dl_pack_report){.bytes = layout->size};
    for (size_t i = 0; i < vol_count(layout); i++) {
        const char *name = vol_file_name(arena, layout->name, vol_count(layout), i);
        DL_PUSH(arena, &report->volumes, name);
        DL_PUSH(scratch, &job.paths, dl_format(scratch, "%s/%s" STAGED, out, name));
    }
    job.meter = dl_meter_new(scratch, &context->events, "Packing", layout->size);
    if (fill_volumes(scratch, &job, err) != DL_OK) {
        DL_EACH (path, &job.paths) {
            dl_error ignored;
            dl_remove(*path, &ignored);
        }
        return dl_failure(err->status);
    }
    DL_TRY(put_beside(&job, err));
    for (size_t i = 0; i < job.paths.len; i++) {
        DL_TRY(dl_rename(job.paths.items[i], dl_path_join(scratch, out, report->volumes.items[i]),
                         err));
    }
    return dl_sync_dir(out, err);
}
