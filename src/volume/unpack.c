/* Builds a bundle from volumes that may arrive one at a time.
 *
 * Until the last arrives, everything is in DIR/.unpack-SET: `head` is the index, `files/` has the
 * growing files, and `N.done` marks a volume as unpacked. A volume that arrives before the first
 * one is copied there to wait. */
#include "set.h"

#define STATE_PREFIX ".unpack-"

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    const char *dir, *state;
    vol_set set;
    vol_layout layout;
    bool indexed;
    dl_volume_report *report;
} unpacking;

static const char *in_state(const unpacking *job, const char *name)
{
    return dl_path_join(job->arena, job->state, name);
}

static const char *done_mark(const unpacking *job, size_t volume)
{
    return in_state(job, dl_format(job->arena, "%zu.done", volume + 1));
}

static const char *waiting_copy(const unpacking *job, size_t volume)
{
    return in_state(job, vol_file_name(job->arena, job->set.name, job->set.count, volume));
}

/* Whether the folder's SHA256SUMS is the packed one, as after an earlier unpack of this set. */
static bool holds_this_bundle(const unpacking *job)
{
    char digest[DL_SHA256_HEX];
    dl_error absent;
    if (!job->indexed || dl_hash_file(dl_path_join(job->arena, job->dir, DL_BUNDLE_SUMS), NULL,
                                      digest, &absent) != DL_OK) {
        return false;
    }
    DL_EACH (member, &job->layout.members) {
        if (dl_eq(member->path, DL_BUNDLE_SUMS)) {
            return dl_eq(digest, member->states.items[member->states.len - 1]);
        }
    }
    return false;
}

static dl_status check_destination(unpacking *job, dl_error *err)
{
    dl_strs names = {0};
    if (dl_is_dir(job->state) || holds_this_bundle(job)) {
        return DL_OK;
    }
    DL_TRY(dl_list_dir(job->arena, job->dir, &names, err));
    DL_EACH (name, &names) {
        if (dl_starts(*name, STATE_PREFIX)) {
            job->report->name = *name + strlen(STATE_PREFIX);
            for (size_t i = 0; i < job->set.count; i++) {
                if (job->set.paths[i]) {
                    DL_PUSH(job->arena, &job->report->foreign, dl_path_name(job->set.paths[i]));
                }
            }
            return dl_volume_report_status(job->report, err);
        }
    }
    DL_EACH (name, &names) {
        if (!dl_is_litter(*name)) {
            dl_error_set(err, DL_EUSAGE, "%s already holds %s", job->dir, *name);
            return dl_hint(err, "name a new or empty folder");
        }
    }
    return DL_OK;
}

/* Reads the index from the first volume if that is present and sound, else from the saved
 * `head`. */
static dl_status find_index(unpacking *job, dl_buf *head, dl_error *err)
{
    const char **first = &job->set.paths[0];
    if (*first) {
        dl_status status = vol_set_layout(job->arena, &job->set, *first, &job->layout, head, err);
        job->indexed = status == DL_OK;
        if (status != DL_EINTEGRITY) {
            return status;
        }
        DL_PUSH(job->arena, &job->report->damaged, dl_path_name(*first));
        *first = NULL;
        head->len = 0;
    }
    job->indexed = dl_exists(in_state(job, "head"));
    if (!job->indexed) {
        return DL_OK;
    }
    return vol_set_layout(job->arena, &job->set, in_state(job, "head"), &job->layout, NULL, err);
}

static dl_status check_room(const unpacking *job, dl_error *err)
{
    dl_disk disk;
    DL_TRY(dl_disk_of(dl_existing_parent(job->arena, job->dir), &disk, err));
    DL_EACH (member, &job->layout.members) {
        if (member->size > disk.largest_file) {
            dl_error_set(err, DL_EFAIL, "%s cannot hold %s (%s): it is on FAT32", job->dir,
                         member->path, dl_format_size(job->arena, member->size));
            return dl_hint(err, "unpack to another disk");
        }
    }
    uint64_t needed = 0;
    for (size_t i = 0; job->indexed && i < job->set.count; i++) {
        needed += dl_exists(done_mark(job, i)) ? 0 : vol_size(&job->layout, i);
    }
    return dl_require_space(job->dir, needed, "the bundle", err);
}

static dl_status keep_for_later(const unpacking *job, dl_error *err)
{
    for (size_t i = 0; i < job->set.count; i++) {
        DL_SCRATCH(scratch);
        const char *path = job->set.paths[i], *staged = in_state(job, "copying");
        if (path) {
            uint64_t size = dl_stat_path(path).size;
            DL_TRY(dl_remove(staged, err));
            DL_TRY(dl_require_space(job->dir, size, dl_path_name(path), err));
            const dl_meter *meter = dl_meter_new(scratch, &job->context->events, "Copying", size);
            DL_TRY(dl_copy_file(path, staged, meter, NULL, err));
            DL_TRY(dl_rename(staged, waiting_copy(job, i), err));
        }
    }
    return DL_OK;
}

static dl_status add_volumes(unpacking *job, dl_error *err)
{
    vol_set *set = &job->set;
    bool *sound = DL_ARRAY(job->arena, bool, set->count);
    for (size_t i = 0; i < set->count; i++) {
        if (dl_exists(done_mark(job, i))) {
            set->paths[i] = NULL;
        } else if (!set->paths[i] && dl_exists(waiting_copy(job, i))) {
            set->paths[i] = waiting_copy(job, i);
        }
    }
    DL_TRY(
        vol_set_read(&job->context->events, set, &job->layout, in_state(job, "files"), sound, err));
    for (size_t i = 0; i < set->count; i++) {
        if (sound[i]) {
            DL_TRY(dl_write_text(done_mark(job, i), "", err));
            job->report->bytes += vol_size(&job->layout, i);
        } else if (set->paths[i]) {
            DL_PUSH(job->arena, &job->report->damaged, dl_path_name(set->paths[i]));
        }
        DL_TRY(dl_remove(waiting_copy(job, i), err));
    }
    return DL_OK;
}

static dl_status move_into_place(const unpacking *job, dl_error *err)
{
    DL_EACH (member, &job->layout.members) {
        DL_SCRATCH(scratch);
        const char *from = dl_format(scratch, "%s/files/%s", job->state, member->path);
        const char *to = dl_path_join(scratch, job->dir, member->path);
        if (dl_exists(from)) { /* else an interrupted run has already moved it */
            DL_TRY(dl_set_mode(from, true, member->executable, err));
            DL_TRY(dl_make_dirs(dl_path_parent(scratch, to), err));
            DL_TRY(dl_rename(from, to, err));
        }
    }
    DL_TRY(dl_remove(dl_path_join(job->arena, job->dir, DL_BUNDLE_INCOMPLETE), err));
    DL_TRY(dl_remove_tree(job->state, err));
    return dl_sync_dir(job->dir, err);
}

static bool is_already_whole(const unpacking *job)
{
    dl_bundle bundle;
    dl_findings findings;
    dl_error broken;
    return holds_this_bundle(job) && !dl_exists(job->state) &&
           dl_bundle_open(job->arena, job->dir, &bundle, &broken) == DL_OK &&
           dl_bundle_verify(job->arena, job->context, &bundle, NULL, &findings, &broken) == DL_OK;
}

dl_status dl_unpack(dl_arena *arena, const dl_context *context, const char *path, const char *dir,
                    dl_volume_report *report, dl_error *err)
{
    unpacking job = {.arena = arena, .context = context, .dir = dir, .report = report};
    *report = (dl_volume_report){0};
    DL_TRY(vol_set_find(arena, path, &job.set, err));
    *report = (dl_volume_report){.name = job.set.name, .count = job.set.count};
    job.state = dl_format(arena, "%s/" STATE_PREFIX "%s", dir, job.set.name);
    dl_buf head = {.arena = arena};
    DL_SCRATCH(busy);
    DL_TRY(dl_hold_folder(busy, dir, &context->events, err));
    DL_TRY(dl_bundle_require_plain(dir, err));
    DL_TRY(find_index(&job, &head, err));
    DL_TRY(check_destination(&job, err));
    DL_EACH (name, &job.set.foreign) {
        dl_warn(&context->events, "%s is foreign: it is not a volume of %s", *name, job.set.name);
    }
    report->complete = is_already_whole(&job);
    if (report->complete) {
        return DL_OK;
    }
    DL_TRY(check_room(&job, err));
    DL_TRY(dl_make_dirs(job.state, err));
    DL_TRY(dl_write_text(dl_path_join(arena, dir, DL_BUNDLE_INCOMPLETE),
                         "This bundle is not complete. Give `dlenv unpack` its other volumes.\n",
                         err));
    if (head.len > 0) {
        DL_TRY(dl_write_file(in_state(&job, "head"), head.data, head.len, err));
    }
    DL_TRY(job.indexed ? add_volumes(&job, err) : keep_for_later(&job, err));
    for (size_t i = 0; i < job.set.count; i++) {
        const char *name = vol_set_volume_name(arena, &job.set, i);
        if (!dl_exists(done_mark(&job, i)) && !dl_exists(waiting_copy(&job, i)) &&
            !dl_strs_has(&report->damaged, name)) {
            DL_PUSH(arena, &report->missing, name);
        }
    }
    if (report->damaged.len > 0) {
        return dl_volume_report_status(report, err);
    }
    report->complete = report->missing.len == 0;
    if (!report->complete) {
        return DL_OK;
    }
    return move_into_place(&job, err);
}
