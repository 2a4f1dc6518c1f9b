/* Reading one wheel: its list of files, and each of its libraries from end to end. */
#include <ctype.h>

#include "findings.h"

#define LARGEST_OF_NVIDIA (64 * DL_MIB)
/* torch's largest library is half of its wheel, so more threads would add memory and no speed. */
#define THREADS_PER_WHEEL 2

uint32_t symbol_hash(const char *name)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (; *name; name++) {
        hash = (hash ^ (unsigned char)*name) * 16777619U;
    }
    return hash;
}

static bool is_module_entry(const char *name)
{
    return dl_starts(name, "PyInit_") || dl_starts(name, "PyModExport_");
}

/* Whether a symbol is in torch's or NCCL's C API, or in the namespace c10, at or torch as gcc or
 * MSVC mangles it. */
static bool is_checked(const char *name)
{
    if (*name == '?') {
        return strstr(name, "@c10@@") || strstr(name, "@at@@") || strstr(name, "@torch@@");
    }
    if (dl_starts(name, "_Z")) {
        const char *scope = name + 2 + strspn(name + 2, "TVISNKRO");
        return dl_starts(scope, "3c10") || dl_starts(scope, "2at") || dl_starts(scope, "5torch");
    }
    return dl_starts(name, "aoti_torch_") || dl_starts(name, "torch_") ||
           (dl_starts(name, "nccl") && isupper((unsigned char)name[4]));
}

static bool takes_symbol(const char *name)
{
    return is_checked(name) || is_module_entry(name);
}

bool is_windows_library(const char *path)
{
    const char *ending = strrchr(path, '.');
    return dl_eq_nocase(ending, ".dll") || dl_eq_nocase(ending, ".pyd");
}

bool may_be_library(const char *path)
{
    return dl_ends(path, ".so") || strstr(dl_path_name(path), ".so.") || is_windows_library(path);
}

/* Skips NVIDIA's largest libraries. They make up half of a stack and are nearly all GPU code, which
 * is not checked, and their wheels declare their dependencies. NCCL is read for its symbols. */
static bool is_worth_reading(const char *project, const dl_entry *entry)
{
    return !dl_starts(project, "nvidia-") || entry->size <= LARGEST_OF_NVIDIA ||
           !dl_starts(entry->path, "nvidia/") || dl_starts(dl_path_name(entry->path), "libnccl.");
}

typedef struct {
    dl_zip_cursor *cursor;
    dl_status status;
    dl_error err;
} reader;

static void read_member(void *user, void *buffer, size_t count, uint64_t offset)
{
    reader *self = user;
    if (self->status == DL_OK) {
        self->status = dl_zip_cursor_read(self->cursor, buffer, count, offset, &self->err);
    }
    if (self->status != DL_OK) {
        memset(buffer, 0, count);
    }
}

static dl_strs copy_distinct(dl_arena *arena, const dl_strs *list)
{
    dl_strs copy = {0};
    DL_EACH (text, list) {
        if (!dl_strs_has(&copy, *text)) {
            DL_PUSH(arena, &copy, dl_strdup(arena, *text));
        }
    }
    return copy;
}

static binary summarize(dl_arena *arena, const char *path, uint64_t size,
                        const dl_binary_contents *contents)
{
    const dl_binary *headers = &contents->headers;
    binary result = {
        .path = dl_strdup(arena, path),
        .arch = headers->arch,
        .soname = dl_strdup(arena, headers->soname),
        .size = size,
        .gpu_bytes = contents->gpu_bytes,
        .is_runpath = headers->runpath.len > 0,
        .needed = copy_distinct(arena, &headers->needed),
        .named = copy_distinct(arena, &contents->named),
        .versions = copy_distinct(arena, &headers->versions),
        .search = copy_distinct(arena, headers->runpath.len ? &headers->runpath : &headers->rpath),
        .gpu_code = copy_distinct(arena, &contents->gpu_code),
        .has_unknown_gpu_code = contents->has_unknown_gpu_code,
        .ptx_cuda = dl_strdup(arena, contents->ptx_cuda),
        .compat_note = dl_strdup(arena, headers->compat_note),
        .has_symbols = contents->has_symbols,
    };
    DL_EACH (name, &contents->imports) {
        if (is_checked(*name)) {
            DL_PUSH(arena, &result.imports, dl_strdup(arena, *name));
        }
    }
    dl_buf exports = {.arena = arena};
    DL_EACH (name, &contents->exports) {
        if (is_module_entry(*name)) {
            result.is_module = true;
        } else {
            dl_buf_printf(&exports, "%08" PRIx32, symbol_hash(*name));
        }
    }
    result.exports = dl_buf_str(&exports);
    return result;
}

void inspect_binary(dl_arena *arena, dl_mutex *mutex, const char *path,
                    const dl_binary_source *source, findings *found)
{
    DL_SCRATCH(scratch);
    dl_binary_contents contents = dl_binary_scan(scratch, source, takes_symbol);
    if (contents.headers.arch && !contents.headers.cut_short) {
        dl_mutex_lock(mutex);
        DL_PUSH(arena, &found->binaries, summarize(arena, path, source->size, &contents));
        dl_mutex_unlock(mutex);
    }
}

typedef struct {
    const dl_zip *zip;
    DL_VEC(const dl_entry *) libraries;
    dl_mutex *mutex; /* guards what follows */
    dl_arena *arena;
    findings *found;
} inspection;

static dl_status inspect_member(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const inspection *work = user;
    const dl_entry *entry = work->libraries.items[index];
    reader self = {.cursor = dl_zip_cursor_new(scratch)};
    self.status = dl_zip_cursor_open(self.cursor, work->zip, entry, &self.err);
    dl_binary_source source = {read_member, &self, entry->size};
    inspect_binary(work->arena, work->mutex, entry->path, &source, work->found);
    dl_mutex_lock(work->mutex);
    work->found->is_whole &= self.status == DL_OK;
    dl_mutex_unlock(work->mutex);
    return dl_check_interrupt(err);
}

static int largest_first(const void *left, const void *right)
{
    uint64_t a = (*(const dl_entry *const *)left)->size;
    uint64_t b = (*(const dl_entry *const *)right)->size;
    return (a < b) - (a > b);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const binary *)left)->path, ((const binary *)right)->path);
}

dl_status inspect_wheel(dl_arena *arena, const char *path, const char *project, findings *found,
                        dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_zip zip;
    *found = (findings){0};
    if (dl_zip_open(scratch, path, &zip, err) != DL_OK) {
        return dl_check_interrupt(err);
    }
    found->is_whole = true;
    inspection work = {.zip = &zip, .mutex = dl_mutex_new(scratch), .arena = arena, .found = found};
    for (size_t i = 0; i < zip.entries.len; i++) {
        const dl_entry *entry = &zip.entries.items[i];
        DL_PUSH(arena, &found->members,
                (member){dl_strdup(arena, entry->path), entry->size, zip.records[i].crc, false});
        if (may_be_library(entry->path) && is_worth_reading(project, entry)) {
            DL_PUSH(scratch, &work.libraries, entry);
        }
    }
    DL_SORT(&work.libraries, largest_first);
    DL_TRY(dl_parallel(work.libraries.len, THREADS_PER_WHEEL, inspect_member, &work, err));
    DL_SORT(&found->binaries, by_path);
    follow_imports(arena, &zip, project, found);
    return dl_check_interrupt(err);
}
