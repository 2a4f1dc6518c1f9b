/* Scans a whole binary in one pass, for its GPU code and the names of NVIDIA's libraries.
 *
 * NVIDIA does not document the fat binary layout, so anything that fails to parse is reported as
 * unknown. Containers are found by their magic number, since the section table is at the file's
 * end. */
#include <ctype.h>

#include "image.h"

#define CHUNK_SIZE ((size_t)64 << 10)
#define LONGEST_NAME 64
#define MOST_NAMES 64
#define MOST_ARCHITECTURES 128

#define CONTAINER_MAGIC "\x50\xed\x55\xba"
enum { CONTAINER_HEADER_SIZE = 16, CONTAINER_ALIGNMENT = 8, SMALLEST_ENTRY = 48 };
enum { CODE_PTX = 1, CODE_MACHINE = 2 };
enum { FLAG_SPECIFIC = 0x100000, FLAG_FAMILY = 0x200000 };
/* PTX 7.0 came with CUDA 11.0, and the two versions have risen in step since, except within PTX
 * 8. */
enum { PTX_TO_CUDA = 4, OLDEST_PTX = 7, NEWEST_PTX = 20 };

static void add_once(dl_arena *arena, dl_strs *list, const char *text, size_t most)
{
    if (list->len < most && !dl_strs_has(list, text)) {
        DL_PUSH(arena, list, dl_strdup(arena, text));
    }
}

static void note_ptx(image *in, dl_binary_contents *found, uint64_t entry)
{
    uint64_t minor = image_number(in, entry + 24, 2), major = image_number(in, entry + 26, 2);
    if (major == 8 && minor >= 6) {
        minor++; /* CUDA 12.6 kept PTX 8.5 */
    }
    char cuda[32];
    snprintf(cuda, sizeof cuda, "%u.%u", (unsigned)major + PTX_TO_CUDA, (unsigned)minor);
    if (major < OLDEST_PTX || major > NEWEST_PTX) {
        snprintf(cuda, sizeof cuda, "0.0");
    }
    if (!found->ptx_cuda || dl_compare_dotted(cuda, found->ptx_cuda) < 0) {
        found->ptx_cuda = dl_strdup(in->arena, cuda);
    }
}

static void read_entry(image *in, dl_binary_contents *found, uint64_t entry)
{
    uint64_t kind = image_number(in, entry, 2);
    uint64_t architecture = image_number(in, entry + 28, 4);
    uint64_t flags = image_number(in, entry + 40, 8);
    if ((kind != CODE_PTX && kind != CODE_MACHINE) || architecture < 10 || architecture > 999 ||
        found->gpu_code.len == MOST_ARCHITECTURES) {
        found->has_unknown_gpu_code = true;
        return;
    }
    const char *suffix = "";
    if (flags & FLAG_SPECIFIC) {
        suffix = "a";
    } else if (flags & FLAG_FAMILY) {
        suffix = "f";
    }
    char name[32];
    snprintf(name, sizeof name, "%s_%u%s", kind == CODE_PTX ? "compute" : "sm",
             (unsigned)architecture, suffix);
    add_once(in->arena, &found->gpu_code, name, MOST_ARCHITECTURES);
    if (kind == CODE_PTX) {
        note_ptx(in, found, entry);
    }
}

/* Reads the fat binary container at `start`. Returns the offset at which to resume scanning. */
static uint64_t read_container(image *in, dl_binary_contents *found, uint64_t start)
{
    uint64_t size = image_number(in, start + 8, 8);
    uint64_t at = start + CONTAINER_HEADER_SIZE;
    /* Check the header, since the magic number also occurs in the CUDA runtime's own code. */
    if (image_number(in, start + 4, 2) != 1 ||
        image_number(in, start + 6, 2) != CONTAINER_HEADER_SIZE || at > in->size ||
        size > in->size - at) {
        return start + CONTAINER_ALIGNMENT;
    }
    for (uint64_t end = at + size; at < end;) {
        uint64_t header = image_number(in, at + 4, 4), payload = image_number(in, at + 8, 8);
        if (header < SMALLEST_ENTRY || header > end - at || payload > end - at - header) {
            found->has_unknown_gpu_code = true;
            break;
        }
        read_entry(in, found, at);
        at += header + payload;
        found->gpu_bytes += header + payload;
    }
    return at + (CONTAINER_ALIGNMENT - at % CONTAINER_ALIGNMENT) % CONTAINER_ALIGNMENT;
}

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

/* Records the string around the `.so.` or `.dll` at `dot`, if it is an NVIDIA library's name. */
static void read_name(image *in, dl_binary_contents *found, uint64_t dot)
{
    char text[2 * LONGEST_NAME + 1] = "";
    size_t middle = (size_t)DL_MIN(dot, LONGEST_NAME), start = middle, end = middle;
    image_read(in, dot - middle, text, sizeof text - 1);
    while (start > 0 && is_name_character(text[start - 1])) {
        start--;
    }
    while (is_name_character(text[end])) {
        end++;
    }
    const char *name = text + start;
    bool is_nvidias = dl_glob("libcu*.so.*", name) || dl_glob("libn*.so.*", name) ||
                      dl_glob("cu*.dll", name) || dl_glob("nv*.dll", name);
    if (is_nvidias && start > 0 && text[start - 1] == '\0' && text[end] == '\0') {
        add_once(in->arena, &found->named, name, MOST_NAMES);
    }
}

/* Searches `bytes` for library names. Four bytes beyond `size` must be readable. */
static void find_names(image *in, dl_binary_contents *found, uint64_t at, const char *bytes,
                       size_t size)
{
    const char *end = bytes + size;
    for (const char *c = bytes; (c = memchr(c, '.', (size_t)(end - c))) != NULL; c++) {
        if (memcmp(c, ".so.", 4) == 0 || memcmp(c, ".dll", 4) == 0) {
            read_name(in, found, at + (uint64_t)(c - bytes));
        }
    }
}

static void sweep(image *in, dl_binary_contents *found)
{
    DL_SCRATCH(scratch);
    char *bytes = dl_alloc(scratch, CHUNK_SIZE + 4, 1);
    for (uint64_t at = 0; at < in->size;) {
        if (image_number(in, at, 4) == 0xBA55ED50) {
            at = read_container(in, found, at);
            continue;
        }
        size_t size = (size_t)DL_MIN(CHUNK_SIZE, in->size - at), plain = CONTAINER_ALIGNMENT;
        image_read(in, at, bytes, CHUNK_SIZE + 4);
        while (plain < size && memcmp(bytes + plain, CONTAINER_MAGIC, 4) != 0) {
            plain += CONTAINER_ALIGNMENT;
        }
        find_names(in, found, at, bytes, plain);
        at += plain;
    }
}

dl_binary_contents dl_binary_scan(dl_arena *arena, const dl_binary_source *source,
                                  bool (*takes_symbol)(const char *name))
{
    image in = {.arena = arena, .source = source, .size = source->size};
    dl_binary_contents found = {0};
    char magic[4];
    image_read(&in, 0, magic, sizeof magic);
    if (memcmp(magic, "\177ELF", 4) != 0 && memcmp(magic, "MZ", 2) != 0) {
        return found;
    }
    sweep(&in, &found);
    found.headers = image_read_headers(&in, "$ORIGIN");
    if (found.headers.arch && !found.headers.cut_short) {
        image_read_symbols(&in, takes_symbol, &found);
    }
    dl_strs named = {0};
    DL_EACH (name, &found.named) {
        if (!dl_strs_has(&found.headers.needed, *name)) {
            DL_PUSH(arena, &named, *name);
        }
    }
    found.named = named;
    dl_strs_sort(&found.gpu_code);
    return found;
}

const char *dl_binary_capabilities(dl_arena *arena, const char *path)
{
    DL_SCRATCH(scratch);
    dl_stat stat = dl_stat_path(path);
    image in = {.arena = scratch, .size = stat.size};
    dl_binary_contents found = {0};
    dl_error ignored;
    if (stat.kind != DL_REGULAR ||
        dl_file_open(scratch, path, DL_OPEN_READ, &in.file, &ignored) != DL_OK) {
        return NULL;
    }
    sweep(&in, &found);
    dl_strs capabilities = {0};
    DL_EACH (code, &found.gpu_code) {
        unsigned long number = strtoul(strchr(*code, '_') + 1, NULL, 10);
        dl_strs_add(scratch, &capabilities,
                    dl_format(scratch, "%lu.%lu%s", number / 10, number % 10,
                              dl_starts(*code, "compute") ? "+PTX" : ""));
    }
    if (capabilities.len == 0 || found.has_unknown_gpu_code) {
        return NULL;
    }
    return dl_join(arena, &capabilities, " ");
}
