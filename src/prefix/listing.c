/* Listing files: one entry per line, as tab-separated KIND, SIZE, TIME, DIGEST or TARGET, TAG and
 * PATH. Format 2 may have "/" and a CRC-32 after a digest. */
#include "dlenv/prefix/record.h"

#define NEWEST_FORMAT 2
#define LARGEST DL_GIB
#define BLOCK (64 * DL_KIB)

enum { KIND, SIZE, TIME, CONTENT, TAG, PATH, COLUMNS };

static char kind_letter(const dl_entry *entry)
{
    if (entry->kind == DL_REGULAR) {
        return entry->executable ? 'x' : 'f';
    }
    return entry->kind == DL_SYMLINK ? 'l' : 'd';
}

/* Only the numbers go through printf, which is slow to copy text. */
static void add_line(dl_buf *text, const dl_entry *entry)
{
    const char *content = entry->kind == DL_SYMLINK ? entry->target : entry->sha256;
    dl_buf_printf(text, "%c\t%" PRIu64 "\t%" PRId64 "\t", kind_letter(entry), entry->size,
                  entry->mtime);
    dl_buf_puts(text, dl_or(content, ""));
    if (entry->has_crc) {
        dl_buf_printf(text, "/%08" PRIx32, entry->crc);
    }
    dl_buf_putc(text, '\t');
    dl_buf_puts(text, dl_or(entry->tag, ""));
    dl_buf_putc(text, '\t');
    dl_buf_puts(text, entry->path);
    dl_buf_putc(text, '\n');
}

/* Writes in blocks, since holding the whole text would add half of the entries' memory. */
static dl_status write_lines(const void *user, dl_file *file, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_entries *entries = user;
    dl_buf text = {.arena = scratch};
    bool has_crcs = false;
    DL_EACH (entry, entries) {
        has_crcs |= entry->has_crc;
    }
    dl_buf_printf(&text, "{\"format\": %d}\n", has_crcs ? 2 : 1);
    DL_EACH (entry, entries) {
        if (text.len >= BLOCK) {
            DL_TRY(dl_file_write(file, text.data, text.len, err));
            text.len = 0;
        }
        add_line(&text, entry);
    }
    return dl_file_write(file, text.data, text.len, err);
}

dl_status dl_listing_write(const char *path, const dl_entries *entries, dl_error *err)
{
    return dl_write_with(path, write_lines, entries, err);
}

/* Terminates the text at `separator` and returns what follows; NULL if there is no separator. */
static char *cut(char *text, char separator)
{
    char *end = strchr(text, separator);
    if (end) {
        *end++ = '\0';
    }
    return end;
}

/* The entry's strings point into `line`. */
static bool parse_line(char *line, dl_entry *entry)
{
    char *cells[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        if (!line) {
            return false;
        }
        cells[i] = line;
        line = cut(line, '\t');
    }
    char letter = *cells[KIND];
    *entry = (dl_entry){.path = cells[PATH],
                        .kind = DL_DIRECTORY,
                        .executable = letter == 'x',
                        .mtime = strtoll(cells[TIME], NULL, 10),
                        .tag = *cells[TAG] ? cells[TAG] : NULL};
    if (letter == 'l') {
        entry->kind = DL_SYMLINK;
        entry->target = cells[CONTENT];
    } else if (letter != 'd') {
        entry->kind = DL_REGULAR;
        entry->sha256 = cells[CONTENT];
        const char *crc = cut(cells[CONTENT], '/');
        entry->has_crc = crc != NULL;
        entry->crc = crc ? (uint32_t)strtoul(crc, NULL, 16) : 0;
    }
    bool stays = *entry->path && *entry->path != '/' && !dl_starts(entry->path, "../") &&
                 !strstr(entry->path, "/../") && !dl_eq(dl_path_name(entry->path), "..");
    return stays && dl_parse_u64(cells[SIZE], &entry->size) &&
           (entry->kind != DL_REGULAR || dl_is_sha256(entry->sha256));
}

dl_status dl_listing_read(dl_arena *arena, const char *path, dl_entries *entries, dl_error *err)
{
    char *line = NULL;
    cJSON *header = NULL;
    *entries = (dl_entries){0};
    DL_TRY(dl_read_file(arena, path, LARGEST, &line, NULL, err));
    char *rest = cut(line, '\n');
    DL_TRY(dl_json_parse(arena, line, path, &header, err));
    DL_TRY(dl_json_check_format(header, NEWEST_FORMAT, path, err));
    while (rest && *rest) {
        dl_entry entry;
        line = rest;
        rest = cut(line, '\n');
        if (!rest || !parse_line(line, &entry)) {
            return dl_fail(err, DL_EINTEGRITY, "%s is damaged at line %zu", path, entries->len + 2);
        }
        DL_PUSH(arena, entries, entry);
    }
    dl_entries_sort(entries);
    return DL_OK;
}

static int by_path(const void *path, const void *entry)
{
    return strcmp(path, ((const dl_entry *)entry)->path);
}

dl_entry *dl_entries_find(const dl_entries *entries, const char *path)
{
    if (!entries->len) {
        return NULL;
    }
    return bsearch(path, entries->items, entries->len, sizeof(dl_entry), by_path);
}

bool dl_entry_same(const dl_entry *a, const dl_entry *b)
{
    return a->kind == b->kind && a->executable == b->executable && dl_eq(a->sha256, b->sha256) &&
           dl_eq(a->target, b->target);
}
