#include "hashing.h"

typedef struct {
    const dl_events *events;
    const char *dir;
    dl_comparisons *files;
    const dl_meter *meter;
} batch;

static dl_status compare_one(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const batch *all = user;
    dl_comparison *file = &all->files->items[index];
    char digest[DL_SHA256_HEX];
    if (dl_hash_file(dl_path_join(scratch, all->dir, file->sum.path), all->meter, digest, err) ==
        DL_OK) {
        file->matches = dl_eq(digest, file->sum.sha256);
    } else if (!dl_interrupted()) {
        dl_warn(all->events, "%s", err->message); /* warn and go on, to report every bad file */
    }
    return dl_check_interrupt(err);
}

static int largest_first(const void *left, const void *right)
{
    const dl_comparison *a = left, *b = right;
    return dl_larger_first(a->size, b->size);
}

dl_status dl_compare_files(const dl_events *events, const char *dir, dl_comparisons *files,
                           dl_error *err)
{
    DL_SCRATCH(scratch);
    uint64_t total = 0;
    DL_EACH (file, files) {
        total += file->size;
    }
    DL_SORT(files, largest_first); /* so that all threads finish at about the same time */
    batch all = {events, dir, files, dl_meter_new(scratch, events, "Verifying", total)};
    return dl_parallel(files->len, dl_cpu_count(), compare_one, &all, err);
}
