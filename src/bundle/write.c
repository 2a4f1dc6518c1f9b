/* Writing a bundle's folder so that it matches its draft. */
#include "dlenv/archive.h"
#include "draft.h"

/* More threads do not help: the disk becomes the bottleneck. */
#define MOST_THREADS 4

static const char *in_bundle(dl_arena *arena, const dl_draft *draft, const char *path)
{
    return dl_path_join(arena, draft->options->dir, path);
}

static dl_status locate_artifacts(dl_draft *draft, dl_error *err)
{
    DL_EACH (file, &draft->files) {
        dl_blob blob = {0};
        if (!file->artifact || file->in_place) {
            continue;
        }
        DL_TRY(dl_store_find(draft->arena, draft->store, file->sha256, file->size, &blob, err));
        if (!blob.path) {
            dl_error_set(err, DL_EINTEGRITY, "%s is not in the store", file->artifact->file);
            return dl_hint(err, "run the command again");
        }
        file->part.from = blob.path;
        file->size = blob.size;
    }
    return DL_OK;
}

static dl_status stage(const dl_draft *draft, const dl_draft_file *file, const char *staged,
                       const dl_meter *meter, dl_error *err)
{
    const char *from = file->part.from;
    bool may_link = file->artifact && draft->options->link && file->size >= SMALLEST_LINKED;
    if (may_link && dl_try_hard_link(from, staged)) {
        meter->advance(meter->user, file->size);
        return DL_OK;
    }
    char digest[DL_SHA256_HEX];
    if (file->artifact && dl_try_clone(from, staged)) {
        DL_TRY(dl_hash_file(staged, meter, digest, err));
    } else {
        DL_TRY(dl_copy_file(from, staged, meter, digest, err));
    }
    if (dl_eq(digest, file->sha256)) {
        return dl_set_mode(staged, true, file->part.executable, err);
    }
    DL_TRY(dl_remove(staged, err));
    dl_error_set(err, DL_EINTEGRITY, "%s, the source of %s, has changed or is damaged", from,
                 file->part.path);
    return dl_hint(err, "%srun the command again",
                   file->artifact ? "run `dlenv cache verify`, then " : "");
}

static dl_status place(const dl_draft *draft, const dl_draft_file *file, const dl_meter *meter,
                       dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = in_bundle(scratch, draft, file->part.path);
    DL_TRY(dl_check_interrupt(err));
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, path), err));
    DL_TRY(dl_remove(path, err)); /* frees space, and avoids writing through a link */
    if (file->part.text) {
        DL_TRY(dl_write_text(path, file->part.text, err));
        return dl_set_mode(path, true, file->part.executable, err);
    }
    const char *staged = dl_temp_name(scratch, path);
    DL_TRY(stage(draft, file, staged, meter, err));
    return dl_rename(staged, path, err);
}

/* Writes the "incomplete" marker. It lists the files that this run may leave behind, so that the
 * next run recognises them as dlenv's. */
static dl_status mark_incomplete(const dl_draft *draft, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    dl_buf_puts(&text, "This bundle is not complete. Run the `dlenv bundle` command again.\n\n");
    DL_EACH (file, &draft->files) {
        dl_buf_printf(&text, "write  %s\n", file->part.path);
    }
    DL_EACH (path, &draft->stale) {
        dl_buf_printf(&text, "remove  %s\n", *path);
    }
    dl_buf_puts(&text, "write  " DL_BUNDLE_SUMS "\n");
    DL_TRY(dl_write_text(in_bundle(scratch, draft, DL_BUNDLE_INCOMPLETE), text.data, err));
    return dl_remove(in_bundle(scratch, draft, DL_BUNDLE_SUMS), err);
}

static dl_status remove_stale(const dl_draft *draft, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_EACH (path, &draft->stale) {
        const char *file = in_bundle(scratch, draft, *path);
        DL_TRY(dl_remove(file, err));
        for (const char *slash = *path; (slash = strchr(slash + 1, '/'));) {
            dl_error not_empty;
            file = dl_path_parent(scratch, file);
            dl_remove(file, &not_empty);
        }
    }
    return DL_OK;
}

typedef struct {
    const dl_draft *draft;
    const dl_meter *meter;
    DL_VEC(const dl_draft_file *) files;
} writing;

static dl_status place_one(void *user, size_t index, dl_error *err)
{
    const writing *job = user;
    return place(job->draft, job->files.items[index], job->meter, err);
}

static int largest_first(const void *left, const void *right)
{
    const dl_draft_file *a = *(const dl_draft_file *const *)left;
    const dl_draft_file *b = *(const dl_draft_file *const *)right;
    if (a->size != b->size) {
        return a->size > b->size ? -1 : 1;
    }
    return strcmp(a->part.path, b->part.path);
}

static dl_status change_files(const dl_draft *draft, uint64_t bytes, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs folders = {0};
    dl_map is_listed = {0};
    writing job = {draft, dl_meter_new(scratch, &draft->context->events, "Writing", bytes), {0}};
    DL_EACH (file, &draft->files) {
        if (file->in_place) {
            continue;
        }
        const char *folder = dl_path_parent(scratch, in_bundle(scratch, draft, file->part.path));
        if (!dl_map_get(&is_listed, folder)) {
            dl_map_put(scratch, &is_listed, folder, folder);
            DL_PUSH(scratch, &folders, folder);
        }
        if (file->from_folder) {
            DL_TRY(place(draft, file, job.meter, err)); /* before remove_stale deletes its source */
        } else {
            DL_PUSH(scratch, &job.files, file);
        }
    }
    DL_TRY(remove_stale(draft, err));
    DL_SORT(&job.files, largest_first);
    /* Another disk may be a USB stick, which is fastest with one file at a time. */
    size_t threads = dl_draft_is_beside_store(draft) ? DL_MIN(dl_cpu_count(), MOST_THREADS) : 1;
    DL_TRY(dl_parallel(job.files.len, threads, place_one, &job, err));
    DL_EACH (folder, &folders) {
        DL_TRY(dl_sync_dir(*folder, err));
    }
    return DL_OK;
}

/* Makes requirements.txt name a wheel by path if its METADATA states a different version, since pip
 * would reject it by version. This can be checked only once the wheels are downloaded. */
static void amend_requirements(dl_draft *draft)
{
    dl_arena *arena = draft->arena;
    dl_map paths = {0};
    DL_EACH (file, &draft->files) {
        const dl_artifact *wheel = file->artifact;
        if (!wheel || !dl_is_wheel(wheel)) {
            continue;
        }
        const char *found =
            file->in_place ? in_bundle(arena, draft, file->part.path) : file->part.from;
        if (dl_wheel_misstates_version(wheel, found)) {
            dl_map_put(arena, &paths, wheel->name, dl_format(arena, "./%s", file->part.path));
        }
    }
    DL_EACH (file, &draft->files) {
        if (paths.len == 0 || !dl_eq(file->part.path, DL_BUNDLE_REQUIREMENTS)) {
            continue;
        }
        dl_error differs;
        file->part.text = dl_lock_requirements(arena, draft->options->lock, &paths);
        file->size = strlen(file->part.text);
        file->sha256 = dl_sha256_of(arena, file->part.text, (size_t)file->size);
        file->in_place = dl_require_digest(in_bundle(arena, draft, file->part.path), file->sha256,
                                           &differs) == DL_OK;
    }
}

dl_status dl_draft_finish(dl_draft *draft, dl_bundle_report *report, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_TRY(locate_artifacts(draft, err));
    amend_requirements(draft);
    *report = (dl_bundle_report){
        .files = draft->files.len, .removed = draft->stale.len, .omitted = draft->omitted_count};
    dl_sums sums = {0};
    uint64_t bytes_to_write = 0;
    DL_EACH (file, &draft->files) {
        DL_PUSH(scratch, &sums, (dl_sum){file->part.path, file->sha256});
        report->bytes += file->size;
        report->written += file->in_place ? 0 : 1;
        bytes_to_write += file->in_place ? 0 : file->size;
    }
    const char *text = dl_sums_text(scratch, &sums);
    const char *path = in_bundle(scratch, draft, DL_BUNDLE_SUMS);
    const char *mark = in_bundle(scratch, draft, DL_BUNDLE_INCOMPLETE);
    const char *signature = in_bundle(scratch, draft, DL_BUNDLE_SIGNATURE);
    char *old = NULL;
    dl_error absent;
    bool same = dl_read_file(scratch, path, DL_BUNDLE_LARGEST_LIST, &old, NULL, &absent) == DL_OK &&
                dl_eq(old, text);
    if (same && report->written + report->removed == 0 && !dl_exists(mark)) {
        return DL_OK;
    }
    DL_TRY(mark_incomplete(draft, err));
    if (!same && dl_exists(signature)) {
        dl_warn(&draft->context->events, "the bundle has changed, so sign it again");
        DL_TRY(dl_remove(signature, err));
    }
    DL_TRY(change_files(draft, bytes_to_write, err));
    DL_TRY(dl_write_text(path, text, err));
    DL_TRY(dl_remove(mark, err));
    return dl_sync_dir(draft->options->dir, err);
}
