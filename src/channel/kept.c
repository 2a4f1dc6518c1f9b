#include "kept.h"

#include "dlenv/archive/stream.h"

#define LARGEST_TEXT (4 * DL_GIB)
#define LARGEST_TABLE (512 * DL_MIB)
#define LARGEST_RUN (16 * DL_MIB)
#define OFFSET_DIGITS 20

const char *repodata_key(dl_arena *arena, const dl_channel *channel, const char *subdir)
{
    return dl_format(arena, "repodata 2 %s %s%s", channel->place.source, channel->place.path,
                     subdir);
}

/* Writing */

typedef struct {
    const char *what;
    const repodata_origin *origin;
    const dl_reply *reply;
} arrival;

typedef struct {
    const char *what;
    dl_file *file;
    dl_conda_scanner *scanner;
    uint64_t size;
} writing;

static dl_status write_text(void *user, const char *bytes, size_t size, dl_error *err)
{
    writing *self = user;
    self->size += size;
    if (self->size > LARGEST_TEXT) {
        return dl_fail(err, DL_EINTEGRITY, "%s is over the limit of 4 GiB", self->what);
    }
    dl_conda_scanner_feed(self->scanner, bytes, size);
    return dl_file_write(self->file, bytes, size, err);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const dl_conda_run *)a)->name, ((const dl_conda_run *)b)->name);
}

static const char *describe(dl_arena *arena, const repodata_origin *origin,
                            const dl_conda_outline *outline, uint64_t text_size)
{
    cJSON *about = dl_json_new(arena);
    dl_json_add_str(about, "file", origin->file);
    dl_json_add_str(about, "sha256", origin->sha256);
    dl_json_add_str(about, "validator", origin->validator);
    dl_json_add_str(about, "url", origin->url);
    dl_json_add_str(about, "mirror", origin->mirror);
    dl_json_add_u64(about, "text_size", text_size);
    dl_json_add_u64(about, "info_offset", outline->info_offset);
    dl_json_add_u64(about, "info_size", outline->info_size);
    return dl_replace(arena, dl_json_print(arena, about), "\n", " ");
}

static dl_status write_document(const void *user, dl_file *file, dl_error *err)
{
    DL_SCRATCH(scratch);
    const arrival *got = user;
    writing self = {got->what, file, dl_conda_scanner_new(scratch), 0};
    size_t compressed_size = 0;
    if (dl_ends(got->origin->file, ".zst")) {
        compressed_size = got->reply->size;
        DL_TRY(dl_zstd_expand(got->reply->body, compressed_size, got->what,
                              &(dl_sink){write_text, &self}, err));
        DL_TRY(dl_file_write(file, got->reply->body, compressed_size, err)); /* for `serve` */
    } else {
        DL_TRY(write_text(&self, got->reply->body, got->reply->size, err));
    }
    dl_conda_outline outline;
    const char *fault = dl_conda_scanner_finish(self.scanner, &outline);
    if (fault) {
        return dl_fail(err, DL_EINTEGRITY, "%s %s", got->what, fault);
    }
    dl_buf table = {.arena = scratch};
    dl_buf_printf(&table, "%s\n", describe(scratch, got->origin, &outline, self.size));
    DL_SORT(&outline.runs, by_name);
    DL_EACH (run, &outline.runs) {
        if (!strpbrk(run->name, " \n")) {
            dl_buf_printf(&table, "%s %" PRIu64 " %" PRIu64 "\n", run->name, run->offset,
                          run->size);
        }
    }
    dl_buf_printf(&table, "%0*" PRIu64, OFFSET_DIGITS, self.size + compressed_size);
    return dl_file_write(file, table.data, table.len, err);
}

dl_status repodata_keep(dl_store *store, const dl_channel *channel, const char *subdir,
                        const repodata_origin *origin, const dl_reply *reply, dl_error *err)
{
    DL_SCRATCH(scratch);
    arrival got = {dl_format(scratch, "%s/%s/%s", channel->shown, subdir, origin->file), origin,
                   reply};
    return dl_store_put_large_document(store, repodata_key(scratch, channel, subdir),
                                       write_document, &got, err);
}

/* Reading */

/* Returns a NUL-terminated copy of the range, or NULL if it is too large or cannot be read. */
static char *read_span(dl_arena *arena, const dl_large_document *document, uint64_t offset,
                       uint64_t size, uint64_t limit)
{
    if (size > limit || offset > document->size || size > document->size - offset) {
        return NULL;
    }
    char *bytes = dl_alloc(arena, (size_t)size + 1, 1);
    size_t got = 0;
    dl_error ignored;
    dl_status status = dl_file_read_at(document->file, bytes, (size_t)size,
                                       document->start + offset, &got, &ignored);
    return status == DL_OK && got == size ? bytes : NULL;
}

static bool read_about(dl_arena *arena, dl_repodata *self, const char *line)
{
    cJSON *about = NULL, *info = NULL;
    dl_error ignored;
    if (dl_json_parse(arena, line, "repodata", &about, &ignored) != DL_OK) {
        return false;
    }
    self->origin = (repodata_origin){dl_json_str(about, "file"), dl_json_str(about, "sha256"),
                                     dl_json_str(about, "validator"), dl_json_str(about, "url"),
                                     dl_json_str(about, "mirror")};
    uint64_t offset = 0, size = 0;
    dl_json_u64(about, "text_size", &self->text_size);
    dl_json_u64(about, "info_offset", &offset);
    dl_json_u64(about, "info_size", &size);
    const char *text = read_span(arena, &self->document, offset, size, DL_MIB);
    if (text && dl_json_parse(arena, text, "repodata", &info, &ignored) == DL_OK) {
        self->base_url = dl_json_str(info, "base_url");
    }
    return self->origin.file && self->origin.sha256 && self->origin.url && self->origin.mirror;
}

/* Indexes the table by package name. Names are terminated in place, for the map to borrow. */
static void index_table(dl_arena *arena, dl_repodata *self, char *table)
{
    const char *previous = NULL;
    self->table = table;
    for (char *line = table; *line;) {
        char *space = strchr(line, ' ');
        char *end = space ? strchr(space, '\n') : NULL;
        if (!end) {
            *line = '\0';
            return;
        }
        *space = '\0';
        if (!dl_eq(line, previous)) {
            dl_map_put(arena, &self->runs, line, line);
        }
        previous = line;
        line = end + 1;
    }
}

dl_repodata *dl_repodata_open_kept(dl_arena *arena, const dl_store *store,
                                   const dl_channel *channel, const char *subdir)
{
    dl_repodata *self = DL_NEW(arena, dl_repodata);
    dl_large_document *document = &self->document;
    self->channel = *channel;
    self->subdir = subdir;
    if (!dl_store_open_large_document(arena, store, repodata_key(arena, channel, subdir),
                                      document) ||
        document->size < OFFSET_DIGITS) {
        return NULL;
    }
    uint64_t end = document->size - OFFSET_DIGITS, start = 0;
    const char *digits = read_span(arena, document, end, OFFSET_DIGITS, OFFSET_DIGITS);
    if (!digits || !dl_parse_u64(digits, &start) || start > end) {
        return NULL;
    }
    char *about = read_span(arena, document, start, end - start, LARGEST_TABLE);
    char *table = about ? strchr(about, '\n') : NULL;
    if (!table) {
        return NULL;
    }
    *table++ = '\0';
    index_table(arena, self, table);
    if (!read_about(arena, self, about) || self->text_size > start) {
        return NULL;
    }
    self->compressed_size = start - self->text_size;
    return self;
}

bool dl_repodata_bytes(const dl_repodata *repodata, bool compressed, dl_large_document *bytes)
{
    *bytes =
        (dl_large_document){repodata->document.file, repodata->document.start, repodata->text_size};
    if (compressed) {
        bytes->start += repodata->text_size;
        bytes->size = repodata->compressed_size;
    }
    return !compressed || bytes->size > 0;
}

const char *dl_repodata_version(const dl_repodata *repodata)
{
    return repodata->origin.sha256;
}

static const char *next_line(const char *line)
{
    return strchr(line + strlen(line) + 1, '\n') + 1;
}

static dl_status read_run(dl_arena *arena, const dl_repodata *self, const char *line,
                          dl_conda_records *records, dl_error *err)
{
    DL_SCRATCH(scratch);
    char *rest = NULL;
    uint64_t offset = strtoull(line + strlen(line) + 1, &rest, 10);
    uint64_t size = strtoull(rest, NULL, 10);
    const char *text = read_span(scratch, &self->document, offset, size, LARGEST_RUN);
    if (!text || !dl_conda_run_parse(arena, text, (size_t)size, self->subdir, records)) {
        dl_error_set(err, DL_EINTEGRITY, "in the repodata of %s/%s, the records of %s are damaged",
                     self->channel.shown, self->subdir, line);
        return dl_hint(err, "`dlenv cache gc --all` drops the kept copy; if that does not help, "
                            "try another mirror");
    }
    return DL_OK;
}

dl_status dl_repodata_find(dl_arena *arena, const dl_repodata *repodata, const char *name,
                           bool both_formats, dl_conda_records *records, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_conda_records all = {0};
    for (const char *line = dl_map_get(&repodata->runs, name); dl_eq(line, name);
         line = next_line(line)) {
        DL_TRY(read_run(arena, repodata, line, &all, err));
    }
    *records = (dl_conda_records){0};
    dl_map stems = {0};
    DL_EACH (record, &all) {
        if (dl_ends(record->file, ".conda") && dl_eq_nocase(record->name, name)) {
            size_t length = strlen(record->file) - strlen(".conda");
            dl_map_put(scratch, &stems, dl_strndup(scratch, record->file, length), record);
            DL_PUSH(arena, records, *record);
        }
    }
    DL_EACH (record, &all) {
        if (dl_ends(record->file, ".tar.bz2") && dl_eq_nocase(record->name, name)) {
            size_t length = strlen(record->file) - strlen(".tar.bz2");
            if (both_formats || !dl_map_get(&stems, dl_strndup(scratch, record->file, length))) {
                DL_PUSH(arena, records, *record);
            }
        }
    }
    return DL_OK;
}

void dl_repodata_names(dl_arena *arena, const dl_repodata *repodata, dl_strs *names)
{
    for (const char *line = repodata->table; *line; line = next_line(line)) {
        if (dl_map_get(&repodata->runs, line) == line) {
            DL_PUSH(arena, names, line);
        }
    }
}

bool dl_repodata_place(dl_arena *arena, dl_fetcher *fetcher, const dl_repodata *repodata,
                       const char *file, dl_place *place)
{
    const char *base = repodata->base_url;
    if (!base || !*base) {
        *place = dl_channel_place(arena, &repodata->channel, repodata->subdir, file);
        return true;
    }
    const repodata_origin *origin = &repodata->origin;
    dl_place own = dl_channel_place(arena, &repodata->channel, repodata->subdir, origin->file);
    dl_reply page = {
        .url = origin->url, .source = own.source, .path = own.path, .mirror = origin->mirror};
    const char *link =
        dl_format(arena, "%s%s%s", base, dl_ends(base, "/") ? "" : "/", dl_url_encode(arena, file));
    return dl_fetch_link(arena, fetcher, &page, NULL, link, place);
}
