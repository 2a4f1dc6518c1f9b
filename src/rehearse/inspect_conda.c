/* Reading one conda package. The archive has no random access, so each binary is copied to a
 * scratch file first. */
#include "dlenv/archive/stream.h"
#include "findings.h"

#define LARGEST_OF_NVIDIA (64 * DL_MIB)
#define LARGEST_SCRIPT DL_MIB
#define LONGEST_QUOTE 100
#define MAGIC_SIZE 4

typedef struct {
    dl_arena *arena;
    dl_conda_reader *reader;
    const char *link_script;
    bool is_compat; /* a forward-compatibility package: only libcuda is read */
    dl_file *spill;
    uint64_t spilled;
    dl_mutex *mutex;
    findings *found;
} inspection;

static dl_status write_spill(void *user, const char *bytes, size_t size, dl_error *err)
{
    inspection *self = user;
    self->spilled += size;
    return dl_file_write_at(self->spill, bytes, size, self->spilled - size, err);
}

static void read_spill(void *user, void *buffer, size_t count, uint64_t offset)
{
    inspection *self = user;
    size_t got = 0;
    dl_error ignored;
    if (dl_file_read_at(self->spill, buffer, count, offset, &got, &ignored) != DL_OK ||
        got < count) {
        memset(buffer, 0, count);
        self->found->is_whole = false;
    }
}

/* A compiler links against these, and nothing loads them. */
static bool is_for_linking(const char *path)
{
    return strstr(path, "/sysroot/") || strstr(path, "/stubs/");
}

/* As in wheels, NVIDIA's largest libraries are not read: only their names are recorded. */
static bool is_worth_reading(const dl_entry *entry)
{
    const char *name = dl_path_name(entry->path);
    const char *stem = dl_starts(name, "lib") ? name + strlen("lib") : name;
    bool is_nvidias = dl_starts(stem, "cu") || dl_starts(stem, "nv") || dl_starts(stem, "npp");
    if (entry->size <= MAGIC_SIZE || (is_nvidias && entry->size > LARGEST_OF_NVIDIA)) {
        return false;
    }
    return may_be_library(entry->path) || dl_starts(entry->path, "bin/") || dl_ends(name, ".exe");
}

static dl_status read_binary(inspection *self, const dl_entry *entry, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf magic = {.arena = scratch};
    DL_TRY(
        dl_conda_reader_read(self->reader, MAGIC_SIZE, &(dl_sink){dl_sink_to_buffer, &magic}, err));
    if (!dl_starts(magic.data, "\177ELF") && !dl_starts(magic.data, "MZ")) {
        return DL_OK;
    }
    self->spilled = 0;
    DL_TRY(write_spill(self, magic.data, magic.len, err));
    DL_TRY(dl_conda_reader_read(self->reader, UINT64_MAX, &(dl_sink){write_spill, self}, err));
    dl_binary_source source = {read_spill, self, entry->size};
    inspect_binary(self->arena, self->mutex, entry->path, &source, self->found);
    return DL_OK;
}

/* Whether one of the commands on a script's line is a downloader. */
static bool downloads(const char *line)
{
    static const char *const programs[] = {"curl", "wget", "installBiocDataPackage.sh"};
    DL_SCRATCH(scratch);
    dl_strs commands = dl_fields(scratch, line, ";&|(");
    DL_EACH (command, &commands) {
        dl_strs words = dl_fields(scratch, *command, " \t\"");
        if (words.len > 0 && (*words.items[0] == '#' || dl_eq(words.items[0], "echo"))) {
            return false;
        }
        for (size_t i = 0; words.len > 1 && i < DL_COUNT(programs); i++) {
            if (dl_eq(dl_path_name(words.items[0]), programs[i])) {
                return true;
            }
        }
    }
    return false;
}

static dl_status read_link_script(const inspection *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    DL_TRY(dl_conda_reader_read(self->reader, LARGEST_SCRIPT, &(dl_sink){dl_sink_to_buffer, &text},
                                err));
    self->found->has_link_script = true;
    dl_strs lines = dl_lines(scratch, dl_buf_str(&text));
    DL_EACH (line, &lines) {
        if (!self->found->download && downloads(*line)) {
            self->found->download =
                dl_format(self->arena, "%.*s", LONGEST_QUOTE, dl_trim(scratch, *line));
        }
    }
    return DL_OK;
}

static bool is_python_file(const char *path)
{
    return strstr(path, "site-packages/") &&
           (dl_ends(path, ".py") || dl_ends(path, ".dist-info/METADATA") ||
            strstr(path, ".egg-info"));
}

static dl_status read_entry(inspection *self, const dl_entry *entry, const dl_entry *same_as,
                            dl_error *err)
{
    if (dl_starts(entry->path, "info/") || is_for_linking(entry->path)) {
        return DL_OK;
    }
    if (self->is_compat) {
        bool is_driver = entry->kind == DL_REGULAR && !same_as && entry->size > MAGIC_SIZE &&
                         dl_starts(dl_path_name(entry->path), "libcuda.so");
        if (!is_driver) {
            return DL_OK;
        }
        return read_binary(self, entry, err);
    }
    if (dl_eq(entry->path, self->link_script)) {
        return read_link_script(self, err);
    }
    bool is_link = entry->kind == DL_SYMLINK;
    if (is_link && may_be_library(entry->path)) {
        DL_PUSH(
            self->arena, &self->found->aliases,
            (alias){dl_strdup(self->arena, entry->path), dl_strdup(self->arena, entry->target)});
    } else if (may_be_library(entry->path) || is_python_file(entry->path)) {
        DL_PUSH(self->arena, &self->found->members,
                (member){.path = dl_strdup(self->arena, entry->path), .size = entry->size});
    }
    if (!is_link && !same_as && is_worth_reading(entry)) {
        return read_binary(self, entry, err);
    }
    return DL_OK;
}

static dl_status read_entries(inspection *self, const char *path, dl_os os, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_TRY(dl_conda_reader_open(scratch, path, os, &self->reader, err));
    for (;;) {
        const dl_entry *entry = NULL, *same_as = NULL;
        DL_TRY(dl_check_interrupt(err));
        DL_TRY(dl_conda_reader_next(self->reader, &entry, &same_as, err));
        if (!entry) {
            return DL_OK;
        }
        DL_TRY(read_entry(self, entry, same_as, err));
    }
}

dl_status inspect_conda(dl_arena *arena, dl_store *store, const char *path,
                        const dl_artifact *package, dl_os os, findings *found, dl_error *err)
{
    DL_SCRATCH(scratch);
    *found = (findings){0};
    const char *unique = dl_random_name(scratch, package->sha256);
    dl_partial *partial = NULL;
    if (dl_partial_claim(scratch, store, dl_sha256_of(scratch, unique, strlen(unique)), &partial,
                         err) != DL_OK ||
        !partial) {
        return dl_check_interrupt(err);
    }
    found->is_whole = true;
    inspection self = {.arena = arena,
                       .link_script = dl_conda_link_script(scratch, package, os),
                       .is_compat = dl_is_compat(package),
                       .spill = dl_partial_file(partial),
                       .mutex = dl_mutex_new(scratch),
                       .found = found};
    dl_status status = read_entries(&self, path, os, err);
    dl_partial_discard(partial);
    if (status != DL_OK) {
        /* If the file has the right digest, the package itself is broken, not the disk. */
        const char *fault = dl_replace(arena, err->message, path, package->file);
        found->is_whole =
            status == DL_EINTEGRITY && dl_require_digest(path, package->sha256, err) == DL_OK;
        found->fault = fault;
    }
    return dl_check_interrupt(err);
}
