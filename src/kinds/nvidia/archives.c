/* Where each file of one of NVIDIA's archives belongs in a toolkit. */
#include "place.h"

#define LICENSES "share/licenses"

static bool is_toolkit_folder(const char *name)
{
    return dl_eq(name, "bin") || dl_eq(name, "include") || dl_eq(name, "lib") ||
           dl_eq(name, "lib64");
}

/* NVIDIA wraps each archive in one folder: "NAME-archive", or "cuda" up to cuDNN 8.2. */
static size_t wrapper_length(const dl_entries *entries)
{
    const char *top = entries->len ? entries->items[0].path : "";
    for (size_t i = 1; i < entries->len; i++) {
        if (!dl_path_below(top, entries->items[i].path)) {
            return 0;
        }
    }
    if (entries->len < 2 || is_toolkit_folder(top)) {
        return 0;
    }
    return strlen(top) + 1;
}

/* Returns a product file's path in the toolkit. Up to 2.2, cuTENSOR has a folder in lib/ for each
 * CUDA (11, 11.0, 12): that folder is dropped from the path, and another CUDA's file yields NULL.
 * On Windows, some products keep their DLLs in lib/. */
static const char *product_path(dl_arena *arena, const dl_artifact *product, const char *path)
{
    const char *below = dl_path_below("lib", path);
    size_t digits = below ? strspn(below, "0123456789.") : 0;
    if (digits > 0 && below[digits] == '/') {
        if (!dl_eq(dl_strndup(arena, below, digits), product->cuda)) {
            return NULL;
        }
        path = dl_path_join(arena, "lib", below + digits + 1);
    }
    if (dl_ends(path, ".dll")) {
        return dl_path_join(arena, "bin", dl_path_name(path));
    }
    if (dl_ends(path, ".lib")) {
        return dl_path_join(arena, "lib/x64", dl_path_name(path));
    }
    return path;
}

/* The member's path in the toolkit, or NULL if it is not installed. */
static const char *destination(const nvidia *self, const part *owner, const dl_entry *entry,
                               const char *path)
{
    dl_arena *arena = self->job->arena;
    const char *cuda_home = self->area->elsewhere;
    bool cudnn = dl_is_cudnn(owner->artifact);
    bool is_product = dl_is_product(owner->artifact);
    if (is_product) {
        path = product_path(arena, owner->artifact, path);
    }
    if (!path) {
        return NULL;
    }
    const char *rest = strchr(path, '/');
    if (!rest && (dl_eq(path, "lib") || dl_eq(path, "lib64"))) {
        return NULL; /* a link between lib and lib64, which the toolkit gets anyway */
    }
    if (!rest && entry->kind == DL_REGULAR && (cudnn || is_product || dl_starts(path, "LICENSE"))) {
        if (cuda_home) {
            return NULL;
        }
        return dl_format(arena, LICENSES "/%s/%s", owner->artifact->name, path);
    }
    if (dl_host_os() == DL_WINDOWS && cudnn && dl_ends(path, ".lib")) {
        /* cuDNN 8.3 and 8.4 keep these in lib/. */
        return dl_path_join(arena, "lib/x64", dl_path_name(path));
    }
    if (dl_host_os() == DL_LINUX && (dl_starts(path, "lib/") || dl_starts(path, "lib64/"))) {
        /* nvcc looks in lib64/. */
        return dl_format(arena, "%s%s", cuda_home ? dl_toolkit_lib(cuda_home) : "lib64", rest);
    }
    bool belongs = dl_starts(path, "include/") || dl_starts(path, "bin/");
    return belongs || !cuda_home ? path : NULL;
}

static dl_status place_member(const nvidia *self, const part *archive, const dl_entry *member,
                              const char *path, dl_error *err)
{
    /* Check the link again: without the archive's top folder, it may now lead outside. */
    const char *fault = NULL;
    if (member->kind == DL_SYMLINK) {
        fault = dl_link_fault(path, member->target);
    }
    if (fault) {
        dl_error_set(err, DL_EINTEGRITY, "%s is not safe to unpack: its entry \"%s\" %s",
                     archive->artifact->file, path, fault);
        return dl_hint(err, "nothing of it was installed; get this file from its publisher");
    }
    /* Only large files are shared: small ones are those that people edit. */
    bool large = member->size >= DL_LARGE_FILE;
    placement next = {*member, archive, member, .shareable = large && !self->area->elsewhere,
                      .read_only = large};
    next.entry.path = dl_path_join(self->job->arena, CUDA_AREA, path);
    return job_place(self->job, next, err);
}

dl_status place_archive(const nvidia *self, const part *archive, dl_error *err)
{
    size_t skip = wrapper_length(&archive->entries);
    const char *library = dl_host_os() == DL_WINDOWS ? "bin/*cudnn*.dll" : "lib*/libcudnn*.so*";
    bool has_library = false;
    size_t files = 0;
    DL_EACH (member, &archive->entries) {
        if (member->kind == DL_DIRECTORY) {
            continue;
        }
        const char *path = destination(self, archive, member, member->path + skip);
        if (path) {
            has_library = has_library || dl_glob(library, path);
            files++;
            DL_TRY(place_member(self, archive, member, path, err));
        }
    }
    if (files == 0 || (dl_is_cudnn(archive->artifact) && !has_library)) {
        dl_error_set(err, DL_EUSAGE, "%s holds no %s for %s", archive->artifact->file,
                     files ? "cuDNN library" : "files", dl_os_name(dl_host_os()));
        return dl_hint(err, "make the bundle again with NVIDIA's file for this system");
    }
    return DL_OK;
}
