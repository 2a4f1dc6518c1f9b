/* Comparing a prefix with its record. */
#include "dlenv/archive/zip.h"
#include "dlenv/prefix/record.h"

/* Falls back to the CRC, since a wheel that was patched by hand may state a wrong digest. */
static dl_status has_contents(const char *path, const dl_entry *entry, bool *same, dl_error *err)
{
    char hex[DL_SHA256_HEX];
    DL_TRY(dl_hash_file(path, NULL, hex, err));
    *same = dl_eq(hex, entry->sha256);
    if (!*same && entry->has_crc) {
        uint32_t crc = 0;
        DL_TRY(dl_crc_of_file(path, &crc, err));
        *same = crc == entry->crc;
    }
    return DL_OK;
}

dl_status dl_entry_check(const char *path, const dl_entry *entry, bool hash, dl_entry_state *state,
                         dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_stat found = dl_stat_link(path);
    bool same = found.kind == entry->kind;
    if (same && entry->kind == DL_SYMLINK) {
        const char *target = NULL;
        DL_TRY(dl_read_symlink(scratch, path, &target, err));
        same = dl_eq(target, entry->target);
    } else if (same && entry->kind == DL_REGULAR) {
        /* Some file systems show every file as executable, so only a lost bit counts. */
        same = found.size == entry->size && (found.executable || !entry->executable);
        if (same && (hash || found.mtime_ns / 1000000000 != entry->mtime)) {
            DL_TRY(has_contents(path, entry, &same, err));
        }
    }
    *state = same ? DL_INTACT : DL_CHANGED;
    if (found.kind == DL_ABSENT) {
        *state = DL_MISSING;
    }
    return DL_OK;
}

bool dl_is_bytecode(const char *path)
{
    for (const char *at = path; (at = strstr(at, "__pycache__")); at++) {
        char after = at[strlen("__pycache__")];
        if ((at == path || at[-1] == '/') && (after == '/' || !after)) {
            return true;
        }
    }
    return false;
}

/* Files that change in normal use are not verified. pip asks to be upgraded. `conda create` and
 * `conda clean` change conda's own files, and the environment runs without them. */
bool dl_entry_is_verified(const dl_entry *entry)
{
    if (entry->tag && (dl_starts(entry->tag, DL_SEED_TAG) || dl_eq(entry->tag, DL_MADE_TAG))) {
        return false;
    }
    if (dl_starts(entry->path, DL_PREFIX_SOURCES "/")) {
        return false; /* editable projects are meant to be edited */
    }
    if (!dl_starts(entry->path, "python/") && !dl_starts(entry->path, DL_CONDA_FOLDER "/")) {
        return true;
    }
    const char *path = strchr(entry->path, '/') + 1;
    if (dl_starts(path, "pkgs/") || dl_eq(path, "conda-meta/history") ||
        dl_eq(path, "conda-meta/state")) {
        return false;
    }
    return !strstr(path, "/pip") ||
           !(dl_glob("?ib/*site-packages/pip/*", path) ||
             dl_glob("?ib/*site-packages/pip-*", path) || dl_glob("bin/pip", path) ||
             dl_glob("bin/pip3*", path) || dl_glob("Scripts/pip*", path));
}

typedef struct {
    const dl_prefix *prefix;
    const dl_entries *files;
    const dl_meter *meter; /* NULL unless every file is hashed */
    dl_entry_state *states;
} scan;

static dl_status scan_one(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const scan *self = user;
    const dl_entry *entry = &self->files->items[index];
    if (entry->kind == DL_DIRECTORY) {
        return DL_OK;
    }
    DL_TRY(dl_entry_check(dl_prefix_locate(scratch, self->prefix, entry->path), entry,
                          self->meter != NULL, &self->states[index], err));
    if (self->meter) {
        self->meter->advance(self->meter->user, entry->size);
    }
    return DL_OK;
}

static uint64_t total_size(const dl_entries *files)
{
    uint64_t bytes = 0;
    DL_EACH (entry, files) {
        bytes += entry->size;
    }
    return bytes;
}

dl_status dl_files_scan(dl_arena *arena, const dl_context *context, const dl_prefix *prefix,
                        const dl_entries *files, dl_scan_depth depth, dl_entry_state **states,
                        dl_error *err)
{
    DL_SCRATCH(scratch);
    scan self = {prefix, files, .states = DL_ARRAY(arena, dl_entry_state, files->len)};
    *states = self.states;
    if (depth == DL_SCAN_FULL) {
        self.meter =
            dl_meter_new(scratch, &context->events, "Checking installed files", total_size(files));
    }
    if (self.meter) {
        return dl_parallel(files->len, dl_cpu_count(), scan_one, &self, err);
    }
    return dl_parallel_batches(files->len, scan_one, &self, err);
}

/* Matches one marker file in each part of the prefix that embeds the prefix's path, and so must be
 * rebuilt after a move. */
static bool is_bound_to_path(const char *path)
{
    return dl_starts(path, "activate") || dl_eq(path, "venv/pyvenv.cfg") ||
           dl_eq(path, "cuda/" DL_CUDNN_OWNER_FILE) || dl_eq(path, "python/bin/python") ||
           dl_eq(path, DL_CONDA_FOLDER "/bin/python") ||
           dl_eq(path, DL_CONDA_FOLDER "/python.exe") || dl_eq(path, "python/python.exe");
}

static bool is_scanned(const dl_prefix *prefix, const dl_entry *entry, dl_scan_depth depth)
{
    if (depth == DL_SCAN_LARGE) {
        return entry->size >= DL_LARGE_FILE &&
               (prefix->record.link || dl_starts(entry->path, "cuda/"));
    }
    return entry->kind != DL_DIRECTORY && dl_entry_is_verified(entry);
}

dl_status dl_prefix_scan(dl_arena *arena, const dl_context *context, const dl_prefix *prefix,
                         dl_scan_depth depth, dl_damage *damage, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_entries files = {0};
    dl_entry_state *states = NULL;
    DL_TRY(dl_prefix_files(scratch, prefix, &files, err));
    size_t chosen = 0;
    DL_EACH (entry, &files) {
        if (is_scanned(prefix, entry, depth)) {
            files.items[chosen++] = *entry;
        }
    }
    files.len = chosen;
    *damage = (dl_damage){.files = files.len, .bytes = total_size(&files)};
    DL_TRY(dl_files_scan(scratch, context, prefix, &files, depth, &states, err));
    bool moved = dl_prefix_has_moved(prefix);
    for (size_t i = 0; i < files.len; i++) {
        const char *path = files.items[i].path;
        if (states[i] == DL_MISSING) {
            DL_PUSH(arena, &damage->missing, dl_strdup(arena, path));
        } else if (states[i] == DL_CHANGED || (moved && is_bound_to_path(path))) {
            DL_PUSH(arena, &damage->changed, dl_strdup(arena, path));
        }
    }
    return DL_OK;
}
