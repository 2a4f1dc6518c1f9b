/* Finding METADATA in a wheel from a few ranges of it.
 *
 * The zip directory is parsed here because libarchive visits every entry's header, which over HTTP
 * costs a request each. libarchive only inflates and checks the METADATA entry. */
#include <archive.h>
#include <archive_entry.h>

#include "dlenv/archive/zip.h"
#include "parts.h"

/* The most that a local header and a data descriptor add to an entry, in any wheel. */
#define ENTRY_OVERHEAD (4 * DL_KIB)

typedef struct {
    dl_arena *arena;
    const zip_view *view;
    zip_answer answer;
} search;

static bool refuse(search *s, const char *fault)
{
    s->answer.fault = fault;
    return false;
}

/* Returns the bytes of `part` if the view has them. Otherwise returns NULL and sets the answer: a
 * fault, or a request for `part` and `lead` bytes before it. */
static const char *look(search *s, dl_zip_span part, uint64_t lead)
{
    if (part.offset > s->view->total || part.size > s->view->total - part.offset) {
        refuse(s, "is cut short or damaged");
        return NULL;
    }
    DL_EACH (piece, &s->view->pieces) {
        if (part.offset >= piece->offset &&
            part.offset + part.size <= piece->offset + piece->size) {
            return piece->bytes + (part.offset - piece->offset);
        }
    }
    lead = DL_MIN(lead, part.offset);
    s->answer.wanted = (zip_piece){.offset = part.offset - lead, .size = part.size + lead};
    return NULL;
}

static bool find_directory(search *s, dl_zip_span *directory)
{
    uint64_t size = DL_MIN(s->view->total, ZIP_TAIL);
    if (size < DL_ZIP_END_SIZE) {
        return refuse(s, "is not a zip file");
    }
    const char *tail = look(s, (dl_zip_span){s->view->total - size, size}, 0);
    dl_zip_end end;
    if (!tail) {
        return false;
    }
    if (!dl_zip_parse_end(tail, (size_t)size, &end)) {
        return refuse(s, "is not a zip file");
    }
    *directory = end.directory;
    if (end.is_zip64) {
        const char *end64 = look(s, (dl_zip_span){end.end64, DL_ZIP_END64_SIZE}, 0);
        if (!end64) {
            return false;
        }
        *directory = dl_zip_parse_end64(end64);
    }
    return directory->size <= DL_ZIP_MAX_DIRECTORY ||
           refuse(s, "has a zip directory of over 64 MiB");
}

/* Whether this is the project's METADATA. A vendored package's lies deeper, or has another name. */
static bool is_metadata(dl_arena *arena, const char *name, size_t length, const char *project)
{
    static const char ending[] = ".dist-info/METADATA";
    size_t stem = length - strlen(ending);
    if (length <= strlen(ending) || memcmp(name + stem, ending, strlen(ending)) != 0 ||
        memchr(name, '/', stem)) {
        return false;
    }
    return dl_starts(dl_pep_name(arena, dl_strndup(arena, name, stem)),
                     dl_format(arena, "%s-", project));
}

static bool find_entry(search *s, dl_zip_span directory, const char *project, dl_zip_span *found)
{
    /* Read some bytes before the directory too. METADATA usually lies just before RECORD, which is
     * about half the directory's size. */
    const char *entry = look(s, directory, directory.size * 2 / 3 + ZIP_TAIL);
    if (!entry) {
        return false;
    }
    for (uint64_t left = directory.size; left > 0;) {
        dl_zip_record record;
        size_t size = dl_zip_parse_record(entry, (size_t)left, &record);
        if (size == 0) {
            return refuse(s, "has a damaged zip directory");
        }
        if (is_metadata(s->arena, record.name, record.name_size, project)) {
            *found = record.packed;
            return found->size <= METADATA_LIMIT || refuse(s, "has a METADATA of over 16 MiB");
        }
        entry += size;
        left -= size;
    }
    return refuse(s, "holds no METADATA of its project");
}

static void inflate_entry(search *s, const char *bytes, size_t size)
{
    struct archive *reader = archive_read_new();
    struct archive_entry *entry = NULL;
    archive_read_support_format_zip_streamable(reader);
    dl_buf text = {.arena = s->arena};
    la_ssize_t got = -1;
    if (archive_read_open_memory(reader, bytes, size) == ARCHIVE_OK &&
        archive_read_next_header(reader, &entry) >= ARCHIVE_WARN) {
        char block[16384];
        while ((got = archive_read_data(reader, block, sizeof block)) > 0 &&
               text.len <= METADATA_LIMIT) {
            dl_buf_add(&text, block, (size_t)got);
        }
    }
    archive_read_free(reader);
    if (got == 0) {
        s->answer.metadata = dl_buf_str(&text);
    } else {
        refuse(s, got > 0 ? "has a METADATA of over 16 MiB" : "has a damaged METADATA");
    }
}

zip_answer zip_find_metadata(dl_arena *arena, const zip_view *view, const char *project)
{
    search s = {.arena = arena, .view = view};
    dl_zip_span directory;
    dl_zip_span entry;
    if (find_directory(&s, &directory) && find_entry(&s, directory, project, &entry)) {
        /* The span may extend into the directory, since libarchive reads ahead. */
        uint64_t end = directory.offset + directory.size;
        if (entry.offset < end) {
            entry.size = DL_MIN(entry.size + ENTRY_OVERHEAD, end - entry.offset);
        } else {
            entry.size = UINT64_MAX;
        }
        const char *bytes = look(&s, entry, 0);
        if (bytes) {
            inflate_entry(&s, bytes, (size_t)entry.size);
        }
    }
    return s.answer;
}

bool zip_ends_with(const zip_piece *last)
{
    dl_zip_end end;
    if (last->size < DL_ZIP_END_SIZE + DL_ZIP_LOCATOR_SIZE ||
        !dl_zip_parse_end(last->bytes, (size_t)last->size, &end) || end.comment_size > 0) {
        return false;
    }
    uint64_t end_offset = end.directory.offset + end.directory.size;
    if (end.is_zip64) {
        end_offset = end.end64 + DL_ZIP_END64_SIZE + DL_ZIP_LOCATOR_SIZE;
    }
    return end_offset + DL_ZIP_END_SIZE == last->offset + last->size;
}
