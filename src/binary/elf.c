/* Reading ELF64 (System V ABI). Like the dynamic loader, this uses the program headers. */
#include "image.h"

enum { HEADER_SIZE = 64, DYNAMIC_ENTRY_SIZE = 16, NOTE_HEADER_SIZE = 12, MOST_NOTES = 16 };
enum { MACHINE_X86_64 = 62, MACHINE_AARCH64 = 183 };
enum { SEGMENT_LOAD = 1, SEGMENT_DYNAMIC = 2, SEGMENT_NOTE = 4 };
enum {
    TAG_END = 0,
    TAG_NEEDED = 1,
    TAG_STRTAB = 5,
    TAG_SONAME = 14,
    TAG_RPATH = 15,
    TAG_RUNPATH = 29,
    TAG_VERNEED = 0x6ffffffe,
};

typedef struct {
    uint64_t tag, value;
} dynamic_entry;
typedef DL_VEC(dynamic_entry) dynamic_table;

static dynamic_table read_dynamic_table(dl_arena *arena, const image *in, uint64_t at)
{
    dynamic_table table = {0};
    for (; table.len < MOST_ENTRIES; at += DYNAMIC_ENTRY_SIZE) {
        dynamic_entry entry = {image_number(in, at, 8), image_number(in, at + 8, 8)};
        if (entry.tag == TAG_END) {
            break;
        }
        DL_PUSH(arena, &table, entry);
    }
    return table;
}

/* Returns the last entry with this tag, or NULL. */
static const dynamic_entry *find_entry(const dynamic_table *table, uint64_t tag)
{
    const dynamic_entry *found = NULL;
    DL_EACH (entry, table) {
        if (entry->tag == tag) {
            found = entry;
        }
    }
    return found;
}

static dl_strs read_search_path(const image *in, uint64_t offset, const char *origin)
{
    dl_strs dirs = dl_fields(in->arena, image_string(in, offset), ":");
    DL_EACH (dir, &dirs) {
        const char *plain = dl_replace(in->arena, *dir, "${ORIGIN}", "$ORIGIN");
        *dir = dl_replace(in->arena, plain, "$ORIGIN", origin);
    }
    return dirs;
}

/* Reads the required symbol versions: a chain of libraries (Elf64_Verneed), each with a chain of
 * versions (Elf64_Vernaux). Each record holds the distance to the next, or 0 if it is the last. */
static void read_versions(image *in, uint64_t library, uint64_t strings)
{
    dl_strs *versions = &in->found.versions;
    for (size_t libraries = 0; libraries < MOST_ENTRIES && library < in->size; libraries++) {
        uint64_t version = library + image_number(in, library + 8, 4);
        uint64_t count = image_number(in, library + 2, 2);
        for (uint64_t i = 0; i < count && versions->len < MOST_ENTRIES; i++) {
            uint64_t name = strings + image_number(in, version + 8, 4);
            DL_PUSH(in->arena, versions, image_string(in, name));
            version += image_number(in, version + 12, 4);
        }
        uint64_t distance = image_number(in, library + 12, 4);
        if (distance == 0) {
            break;
        }
        library += distance;
    }
}

static void read_dynamic(image *in, uint64_t start, const char *origin)
{
    DL_SCRATCH(scratch);
    dynamic_table table = read_dynamic_table(scratch, in, start);
    const dynamic_entry *string_table = find_entry(&table, TAG_STRTAB);
    uint64_t strings = string_table ? image_offset(in, string_table->value) : in->size;
    if (strings >= in->size) {
        return;
    }
    DL_EACH (entry, &table) {
        if (entry->tag == TAG_NEEDED) {
            DL_PUSH(in->arena, &in->found.needed, image_string(in, strings + entry->value));
        }
    }
    const dynamic_entry *soname = find_entry(&table, TAG_SONAME);
    if (soname) {
        in->found.soname = image_string(in, strings + soname->value);
    }
    const dynamic_entry *runpath = find_entry(&table, TAG_RUNPATH);
    const dynamic_entry *rpath = find_entry(&table, TAG_RPATH);
    if (runpath) {
        in->found.runpath = read_search_path(in, strings + runpath->value, origin);
    } else if (rpath) {
        in->found.rpath = read_search_path(in, strings + rpath->value, origin);
    }
    const dynamic_entry *versions = find_entry(&table, TAG_VERNEED);
    if (versions) {
        read_versions(in, image_offset(in, versions->value), strings);
    }
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) / 4 * 4;
}

/* Finds NVIDIA's JSON note. A note is laid out as name size, text size, type, name and text. */
static void read_compat_note(image *in, image_segment notes)
{
    uint64_t at = notes.offset;
    for (size_t i = 0; i < MOST_NOTES && at < in->size && at - notes.offset < notes.size; i++) {
        uint64_t text = at + NOTE_HEADER_SIZE + padded(image_number(in, at, 4));
        if (image_number(in, text, 1) == '{' &&
            dl_eq(image_string(in, at + NOTE_HEADER_SIZE), "NVIDIA Corporation")) {
            in->found.compat_note = image_string(in, text);
        }
        at = text + padded(image_number(in, at + 4, 4));
    }
}

void image_read_elf(image *in, const char *origin)
{
    uint64_t machine = image_number(in, 18, 2);
    in->found.format = DL_BINARY_ELF;
    if (machine == MACHINE_X86_64) {
        in->found.arch = "x86_64";
    } else if (machine == MACHINE_AARCH64) {
        in->found.arch = "aarch64";
    }
    image_require(in, 0, HEADER_SIZE);
    /* The section table usually comes last, so requiring it detects even a slight truncation. */
    image_require(in, image_number(in, 40, 8), image_number(in, 58, 2) * image_number(in, 60, 2));

    uint64_t table = image_number(in, 32, 8);
    uint64_t width = image_number(in, 54, 2);
    uint64_t count = image_number(in, 56, 2);
    uint64_t dynamic = in->size;
    image_segment notes[MOST_NOTES];
    size_t note_count = 0;
    image_require(in, table, width * count);
    for (uint64_t i = 0; i < DL_MIN(count, MOST_ENTRIES); i++) {
        uint64_t at = table + i * width;
        uint64_t type = image_number(in, at, 4);
        if (type == SEGMENT_LOAD) {
            image_add_segment(in, (image_segment){.address = image_number(in, at + 16, 8),
                                                  .offset = image_number(in, at + 8, 8),
                                                  .size = image_number(in, at + 32, 8)});
        } else if (type == SEGMENT_DYNAMIC) {
            dynamic = image_number(in, at + 8, 8);
        } else if (type == SEGMENT_NOTE && note_count < MOST_NOTES) {
            notes[note_count++] = (image_segment){.offset = image_number(in, at + 8, 8),
                                                  .size = image_number(in, at + 32, 8)};
        }
    }
    read_dynamic(in, dynamic, origin);
    for (size_t i = 0; i < note_count && dl_eq(in->found.soname, "libcuda.so.1"); i++) {
        read_compat_note(in, notes[i]);
    }
}
