/* From CUDA 13, NVIDIA's wheels hold a whole toolkit, but a wheel cannot hold symlinks. Compilers
 * look for lib64/ and libcudart.so, so those links are added. */
#include "place.h"

static dl_status add_link(job *owner, const char *path, const char *target, dl_error *err)
{
    if (job_placement(owner, path)) {
        return DL_OK;
    }
    return job_place(owner, (placement){.entry = {path, DL_SYMLINK, .target = target}}, err);
}

dl_status place_toolkit_links(const venv *self, dl_error *err)
{
    job *owner = self->job;
    const char *folder = dl_lock_wheels_toolkit(owner->arena, owner->lock);
    if (!folder) {
        return DL_OK;
    }
    const char *root = dl_path_join(owner->arena, self->site, folder);
    const char *lib = dl_path_join(owner->arena, root, "lib");
    for (size_t i = 0, count = owner->layout.len; i < count; i++) {
        const char *name = dl_path_below(lib, owner->layout.items[i]->entry.path);
        if (name && !strchr(name, '/') && dl_glob("lib*.so.*", name)) {
            int stem = (int)(strstr(name, ".so.") - name);
            DL_TRY(
                add_link(owner, dl_format(owner->arena, "%s/%.*s.so", lib, stem, name), name, err));
        }
    }
    if (!job_placement(owner, lib)) {
        return DL_OK;
    }
    return add_link(owner, dl_path_join(owner->arena, root, "lib64"), "lib", err);
}
