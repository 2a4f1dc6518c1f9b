/* A base image's files, as a list that each layer changes in turn. */
#include "dlenv/oci/base.h"

#include <archive.h>
#include <archive_entry.h>

#include "dlenv/archive.h"

#define BLOCK ((size_t)256 << 10)
#define LARGEST_READ (64 * DL_MIB)
#define MOST_FILES 2000000
#define MOST_LINKS 16
#define WHITEOUT ".wh."
#define OPAQUE_WHITEOUT ".wh..wh..opq"

typedef struct {
    const char *path;   /* absolute */
    dl_file_kind kind;  /* DL_ABSENT for a whiteout */
    size_t layer;       /* counted from 1 */
    size_t hides_below; /* a folder's contents from layers below this one are hidden */
    const char *target;
    dl_strs strings; /* a runtime's symbol versions, or the words of a loader config file */
} file;

typedef struct {
    dl_arena *arena;
    dl_oci_base *base;
    DL_VEC(file *) files;
} survey;

const char *dl_oci_variable(const dl_strs *env, const char *name)
{
    DL_EACH (each, env) {
        if (dl_starts(*each, name) && (*each)[strlen(name)] == '=') {
            return *each + strlen(name) + 1;
        }
    }
    return NULL;
}

/* Returns the path with "." and ".." resolved. The root is "". */
static const char *normal_path(dl_arena *arena, const char *path)
{
    DL_SCRATCH(scratch);
    dl_strs names = dl_fields(scratch, path, "/"), kept = DL_STRS(scratch, "");
    DL_EACH (name, &names) {
        if (dl_eq(*name, "..")) {
            kept.len = DL_MAX(kept.len - 1, 1);
        } else if (!dl_eq(*name, ".")) {
            DL_PUSH(scratch, &kept, *name);
        }
    }
    return dl_join(arena, &kept, "/");
}

static const char *parent_of(dl_arena *arena, const char *path)
{
    return dl_strndup(arena, path, (size_t)(strrchr(path, '/') - path));
}

static const file *visible(const dl_oci_base *base, const char *path)
{
    DL_SCRATCH(scratch);
    const file *found = dl_map_get(&base->files, path);
    while (found && *path) {
        path = parent_of(scratch, path);
        const file *above = dl_map_get(&base->files, path);
        if (above && above->hides_below > found->layer) {
            return NULL;
        }
    }
    return found && found->kind != DL_ABSENT ? found : NULL;
}

/* The path with every link followed. */
static const char *resolve(dl_arena *arena, const dl_oci_base *base, const char *path)
{
    path = normal_path(arena, path);
    int links = 0;
    for (size_t end = 0; path[end] && links < MOST_LINKS;) {
        end += 1 + strcspn(path + end + 1, "/");
        const file *step = visible(base, dl_strndup(arena, path, end));
        if (step && step->kind == DL_SYMLINK) {
            const char *from = *step->target == '/' ? "" : parent_of(arena, step->path);
            path = normal_path(arena, dl_format(arena, "%s/%s%s", from, step->target, path + end));
            end = 0;
            links++;
        }
    }
    return path;
}

dl_file_kind dl_oci_base_kind(const dl_oci_base *base, const char *path)
{
    const file *found = visible(base, path);
    return found ? found->kind : DL_ABSENT;
}

static file *note(survey *self, const char *path)
{
    file *found = dl_map_get(&self->base->files, path);
    if (!found) {
        found = DL_NEW(self->arena, file);
        found->path = dl_strdup(self->arena, path);
        dl_map_put(self->arena, &self->base->files, found->path, found);
        DL_PUSH(self->arena, &self->files, found);
    }
    return found;
}

static bool is_runtime(const char *name)
{
    return dl_glob("libc.so.6", name) || dl_glob("libc-2.*.so", name) ||
           dl_glob("libstdc++.so.6*", name);
}

static void read_strings(survey *self, struct archive *tar, size_t size, file *each)
{
    DL_SCRATCH(scratch);
    char *bytes = dl_alloc(scratch, size + 1, 1);
    archive_read_data(tar, bytes, size); /* a failure is reported at the next header */
    if (!is_runtime(dl_path_name(each->path))) {
        each->strings = dl_fields(self->arena, bytes, " \t\r\n");
        return;
    }
    for (const char *text = bytes; text < bytes + size; text += strlen(text) + 1) {
        if (dl_starts(text, "GLIBC") || dl_starts(text, "CXXABI_")) {
            DL_PUSH(self->arena, &each->strings, dl_strdup(self->arena, text));
        }
    }
}

static void add_entry(survey *self, struct archive *tar, struct archive_entry *entry, size_t layer)
{
    DL_SCRATCH(scratch);
    const char *stored = archive_entry_pathname(entry);
    const char *path = normal_path(scratch, dl_or(stored, ""));
    const char *name = dl_path_name(path);
    if (dl_eq(name, OPAQUE_WHITEOUT)) {
        note(self, parent_of(scratch, path))->hides_below = layer;
        return;
    }
    if (dl_starts(name, WHITEOUT)) {
        file *gone = note(
            self, dl_format(scratch, "%s/%s", parent_of(scratch, path), name + strlen(WHITEOUT)));
        *gone = (file){.path = gone->path, .layer = layer, .hides_below = layer};
        return;
    }
    file *each = note(self, path);
    *each = (file){each->path, DL_REGULAR, layer, .hides_below = each->hides_below};
    uint64_t size = (uint64_t)archive_entry_size(entry);
    if (archive_entry_filetype(entry) == AE_IFDIR) {
        each->kind = DL_DIRECTORY;
    } else if (archive_entry_symlink(entry)) {
        each->kind = DL_SYMLINK;
        each->target = dl_strdup(self->arena, archive_entry_symlink(entry));
    } else if (archive_entry_hardlink(entry)) {
        each->strings = note(self, normal_path(scratch, archive_entry_hardlink(entry)))->strings;
    } else if ((is_runtime(name) || dl_starts(path, "/etc/ld.so.conf")) && size <= LARGEST_READ) {
        read_strings(self, tar, (size_t)size, each);
    }
}

typedef struct {
    dl_file *file;
    char block[BLOCK];
} source;

static la_ssize_t read_block(struct archive *tar, void *user, const void **block)
{
    (void)tar;
    source *self = user;
    size_t got = 0;
    dl_error unreadable;
    *block = self->block;
    if (dl_file_read(self->file, self->block, BLOCK, &got, &unreadable) != DL_OK) {
        return -1;
    }
    return (la_ssize_t)got;
}

static void release_archive(void *archive)
{
    archive_read_free(archive);
}

static dl_status read_layer(survey *self, const dl_oci_blob *blob, size_t layer, dl_error *err)
{
    DL_SCRATCH(scratch);
    source *input = DL_NEW(scratch, source);
    if (dl_require_digest(blob->path, blob->sha256, err) != DL_OK) {
        return dl_hint(err, "copy the base image again");
    }
    DL_TRY(dl_file_open(scratch, blob->path, DL_OPEN_READ, &input->file, err));
    struct archive *tar = dl_allocated(archive_read_new());
    dl_defer(scratch, release_archive, tar);
    archive_read_support_filter_gzip(tar);
    if (archive_libzstd_version()) { /* otherwise libarchive would run an external program */
        archive_read_support_filter_zstd(tar);
    }
    archive_read_support_format_tar(tar);
    archive_read_support_format_empty(tar);
    int result = archive_read_open(tar, input, NULL, read_block, NULL);
    while (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
        struct archive_entry *entry = NULL;
        DL_TRY(dl_check_interrupt(err));
        if (self->files.len > MOST_FILES) {
            return dl_fail(err, DL_EUSAGE, "%s has over %d files", self->base->name, MOST_FILES);
        }
        result = archive_read_next_header(tar, &entry);
        if (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
            add_entry(self, tar, entry, layer);
        }
    }
    if (result != ARCHIVE_EOF) {
        dl_error_set(err, DL_EINTEGRITY, "layer %zu of %s is not a valid tar archive", layer,
                     self->base->name);
        return dl_hint(err, "copy the base image again, or choose another");
    }
    return DL_OK;
}

static dl_strs search_path(dl_arena *arena, const dl_oci_base *base, const char *variable)
{
    const char *value = dl_oci_variable(&base->env, variable);
    return dl_fields(arena, dl_or(value, ""), ":");
}

static dl_strs library_folders(const survey *self)
{
    dl_arena *arena = self->arena;
    const char *multiarch = dl_format(arena, "%s-linux-gnu", self->base->system.arch);
    dl_strs named = search_path(arena, self->base, "LD_LIBRARY_PATH"), folders = {0};
    dl_strs usual =
        DL_STRS(arena, "/lib", "/lib64", "/usr/lib", "/usr/lib64",
                dl_format(arena, "/lib/%s", multiarch), dl_format(arena, "/usr/lib/%s", multiarch));
    DL_EACH (folder, &usual) {
        DL_PUSH(arena, &named, *folder);
    }
    DL_EACH (each, &self->files) {
        if (dl_starts((*each)->path, "/etc/") && visible(self->base, (*each)->path)) {
            DL_EACH (word, &(*each)->strings) {
                DL_PUSH(arena, &named, *word);
            }
        }
    }
    DL_EACH (folder, &named) {
        if (**folder == '/') {
            dl_strs_add(arena, &folders, resolve(arena, self->base, *folder));
        }
    }
    return folders;
}

static void take_newest(survey *self, const file *runtime, const char *label, const char *field,
                        const char *const *known)
{
    DL_EACH (text, &runtime->strings) {
        dl_error no_number;
        if (dl_starts(*text, label) &&
            (!*known || dl_compare_dotted(*text + strlen(label), *known) > 0)) {
            dl_target_set(self->arena, &self->base->system, field, *text + strlen(label),
                          &no_number);
        }
    }
}

static void find_libraries(survey *self)
{
    dl_target *system = &self->base->system;
    dl_strs folders = library_folders(self);
    DL_EACH (each, &self->files) {
        DL_SCRATCH(scratch);
        const char *path = (*each)->path, *name = dl_path_name(path);
        if ((!dl_glob("*.so", name) && !dl_glob("*.so.*", name)) ||
            !dl_strs_has(&folders, parent_of(scratch, path))) {
            continue;
        }
        const file *library = visible(self->base, resolve(scratch, self->base, path));
        if (!library) {
            continue;
        }
        DL_PUSH(self->arena, &system->libraries, name);
        if (dl_eq(name, "libc.so.6")) {
            take_newest(self, library, "GLIBC_", "glibc", &system->glibc);
        } else if (dl_eq(name, "libstdc++.so.6")) {
            take_newest(self, library, "GLIBCXX_", "glibcxx", &system->glibcxx);
            take_newest(self, library, "CXXABI_", "cxxabi", &system->cxxabi);
        }
    }
    dl_strs_sort(&system->libraries);
}

static dl_status read_config(dl_arena *arena, dl_oci_base *base, dl_error *err)
{
    const char *text = NULL;
    cJSON *config = NULL;
    DL_TRY(dl_oci_blob_text(arena, &base->manifest.config, &text, err));
    DL_TRY(dl_json_parse(arena, text, base->name, &config, err));
    base->config = config;
    base->env = dl_json_strs(arena, dl_json_get(config, "config"), "Env");
    const char *arch = dl_json_str(config, "architecture");
    size_t layers = dl_json_strs(arena, dl_json_get(config, "rootfs"), "diff_ids").len;
    if (!dl_eq(dl_json_str(config, "os"), "linux") || !arch ||
        layers != base->manifest.layers.len ||
        dl_target_set(arena, &base->system, "arch", arch, err) != DL_OK) {
        dl_error_set(err, DL_ENOFIT, "%s is not a Linux image for x86_64 or aarch64", base->name);
        return dl_hint(err, "choose another --base");
    }
    return DL_OK;
}

dl_status dl_oci_base_read(dl_arena *arena, const char *name, const dl_oci_manifest *manifest,
                           dl_oci_base *base, dl_error *err)
{
    *base = (dl_oci_base){.name = name, .manifest = *manifest, .system.os = DL_LINUX};
    survey self = {.arena = arena, .base = base};
    DL_TRY(read_config(arena, base, err));
    for (size_t i = 0; i < manifest->layers.len; i++) {
        DL_TRY(read_layer(&self, &manifest->layers.items[i], i + 1, err));
    }
    find_libraries(&self);
    if (!base->system.glibc) {
        dl_error_set(err, DL_ENOFIT, "%s has no glibc, which the stack's programs need", name);
        return dl_hint(err, "choose a --base of Debian, Ubuntu or Red Hat's family");
    }
    return DL_OK;
}

const char *dl_oci_base_python(dl_arena *arena, const dl_oci_base *base, const char *release)
{
    dl_strs folders = search_path(arena, base, "PATH");
    DL_PUSH(arena, &folders, "/usr/local/bin");
    DL_PUSH(arena, &folders, "/usr/bin");
    DL_EACH (folder, &folders) {
        const char *python =
            resolve(arena, base, dl_format(arena, "%s/python%s", *folder, release));
        dl_strs libs = DL_STRS(arena, "lib", "lib64");
        DL_EACH (lib, &libs) {
            /* Test for ctypes, which Debian's incomplete python3-minimal lacks. */
            const char *sign =
                dl_format(arena, "%s/../../%s/python%s/ctypes", python, *lib, release);
            sign = dl_format(arena, "%s/__init__.py", normal_path(arena, sign));
            if (visible(base, python) && visible(base, resolve(arena, base, sign))) {
                return python;
            }
        }
    }
    return NULL;
}
