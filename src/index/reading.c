/* Getting a wheel's METADATA and size as cheaply as its index allows. It tries a local file, the
 * cache, PATH.metadata, ranges of the wheel, and last the whole wheel. */
#include "parts.h"

/* At most four reads: the tail, a Zip64 record, the directory and the entry. */
#define MAX_PIECES 4
/* Bytes read from a file's end, to check that it is a complete zip. */
#define END_PROBE 256
#define UNREADABLE "cannot be read: "

struct dl_reading {
    dl_index *index;
    dl_index_file listing;
    dl_arena *transfer; /* holds the requests and their replies; NULL once done */
    dl_request *sidecar, *head, *end, *range;
    bool tail_asked;
    zip_view view;
    bool has_metadata;
    dl_wheel_facts facts;
    dl_blob blob;
    dl_error *failure;
};

static dl_store *store_of(const dl_reading *reading)
{
    return dl_fetcher_store(reading->index->fetcher);
}

/* Parses and keeps the METADATA. Returns what is wrong with it, or NULL on success. */
static const char *take_metadata(dl_reading *reading, const char *text)
{
    dl_arena *arena = reading->index->arena;
    const dl_wheel_name *wheel = &reading->listing.wheel;
    dl_metadata metadata;
    dl_error err;
    if (dl_metadata_parse(arena, text, &metadata, &err) != DL_OK) {
        return dl_format(arena, UNREADABLE "%s", err.message);
    }
    if (!dl_eq(metadata.name, wheel->name) ||
        dl_version_compare_public(&metadata.version, &wheel->version) != 0) {
        return dl_format(arena, "has the METADATA of %s %s", metadata.name, metadata.version.text);
    }
    reading->facts.metadata = metadata;
    reading->facts.text = dl_strdup(arena, text);
    reading->has_metadata = true;
    return NULL;
}

/* The cache, by the wheel's digest */

static const char *cache_key(dl_arena *arena, const dl_reading *reading)
{
    return dl_format(arena, "metadata %s", reading->listing.sha256);
}

static void cache(const dl_reading *reading, const char *text)
{
    if (reading->listing.sha256) {
        DL_SCRATCH(scratch);
        dl_document document = {dl_json_new(scratch), text, strlen(text)};
        dl_store_put_document(store_of(reading), cache_key(scratch, reading), &document);
    }
}

static void read_cache(dl_reading *reading)
{
    DL_SCRATCH(scratch);
    dl_document document;
    if (reading->listing.sha256 &&
        dl_store_get_document(scratch, store_of(reading), cache_key(scratch, reading), &document)) {
        take_metadata(reading, document.body);
    }
}

/* A wheel on this machine */

static dl_status read_wheel_file(dl_reading *reading, const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    zip_view view = {0};
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &file, err));
    DL_TRY(dl_file_size(file, &view.total, err));
    reading->facts.size = view.total;
    for (;;) {
        zip_answer answer = zip_find_metadata(scratch, &view, reading->listing.wheel.name);
        if (answer.metadata || answer.fault) {
            if (answer.metadata) {
                reading->facts.fault = take_metadata(reading, answer.metadata);
            } else {
                reading->facts.fault = answer.fault;
            }
            return DL_OK;
        }
        char *bytes = DL_ARRAY(scratch, char, (size_t)answer.wanted.size + 1);
        size_t got = 0;
        DL_TRY(dl_file_read_at(file, bytes, (size_t)answer.wanted.size, answer.wanted.offset, &got,
                               err));
        answer.wanted.bytes = bytes;
        DL_PUSH(scratch, &view.pieces, answer.wanted);
    }
}

static dl_status read_nearby(dl_reading *reading, dl_error *err)
{
    const dl_index_file *listing = &reading->listing;
    if (!listing->local && listing->sha256) {
        DL_TRY(dl_store_find(reading->index->arena, store_of(reading), listing->sha256, 0,
                             &reading->blob, err));
    }
    const char *path = dl_or(listing->local, reading->blob.path);
    if (path) {
        return read_wheel_file(reading, path, err);
    }
    read_cache(reading);
    return DL_OK;
}

/* A wheel on a mirror */

static void keep_failure(dl_reading *reading, const dl_error *err)
{
    reading->failure = DL_NEW(reading->index->arena, dl_error);
    *reading->failure = *err;
}

static bool has_several_mirrors(const dl_reading *reading)
{
    const dl_source *source = NULL;
    dl_error ignored;
    return dl_mirrors_source(dl_fetcher_mirrors(reading->index->fetcher), reading->listing.source,
                             &source, &ignored) == DL_OK &&
           source->mirrors.len > 1;
}

static dl_request *ask(dl_reading *reading, dl_get get)
{
    get.source = reading->listing.source;
    if (!get.path) {
        get.path = reading->listing.path;
    }
    return dl_fetch_submit(reading->transfer, reading->index->fetcher, &get);
}

static void ask_for_tail(dl_reading *reading)
{
    if (!reading->tail_asked) {
        reading->tail_asked = true;
        reading->range = ask(reading, (dl_get){.suffix = true, .length = ZIP_TAIL});
    }
}

/* Returns true, and clears *request, once it has ended. A failure reads as "not found", with `err`
 * set. */
static bool take(dl_request **request, dl_reply *reply, dl_error *err)
{
    if (!*request || !dl_fetch_done(*request)) {
        return false;
    }
    err->status = DL_OK;
    if (dl_fetch_wait(*request, reply, err) != DL_OK) {
        *reply = (dl_reply){.presence = DL_NOT_FOUND};
    }
    *request = NULL;
    return true;
}

static void on_sidecar(dl_reading *reading, const dl_reply *reply)
{
    if (reply->presence == DL_FOUND && !take_metadata(reading, reply->body)) {
        cache(reading, reply->body);
    } else {
        ask_for_tail(reading);
    }
}

/* Takes the size, or falls back to a range: some servers refuse HEAD for a file that they have. */
static void on_head(dl_reading *reading, const dl_reply *reply)
{
    if (reply->presence == DL_FOUND && reply->total) {
        if (!reading->facts.size) {
            reading->facts.size = reply->total;
        }
    } else {
        ask_for_tail(reading);
    }
}

static void on_end(dl_reading *reading, const dl_reply *reply)
{
    if (reply->presence == DL_NO_RANGES) {
        reading->head = ask(reading, (dl_get){.head = true});
    } else if (reply->presence == DL_FOUND &&
               zip_ends_with(&(zip_piece){reply->body, reply->offset, reply->size})) {
        reading->facts.size = reply->total;
    } else {
        ask_for_tail(reading);
    }
}

static bool is_whole_and_wrong(const dl_reading *reading, const dl_reply *reply)
{
    const char *sha256 = reading->listing.sha256;
    return sha256 && reply->size == reply->total &&
           !dl_eq(sha256, dl_sha256_of(reading->transfer, reply->body, reply->size));
}

/* Takes METADATA that was read from ranges. If the digest was wrong and there is no other mirror,
 * planning goes on, as it would for a wheel too large to check, and fetching reports the
 * mismatch. */
static void take_from_ranges(dl_reading *reading, const char *text, bool wrong_bytes)
{
    if (wrong_bytes && has_several_mirrors(reading)) {
        return;
    }
    const char *fault = take_metadata(reading, text);
    if (!fault && !wrong_bytes) {
        reading->facts.size = reading->view.total;
        cache(reading, text);
    } else if (fault && !reading->has_metadata && dl_starts(fault, UNREADABLE)) {
        reading->facts.fault = fault; /* its CRC matched, so the published wheel is at fault */
    }
}

/* A range cannot be checked against the digest. So anything that looks wrong is left to the full
 * download, which can tell a bad wheel from a bad mirror. */
static void on_range(dl_reading *reading, const dl_reply *reply, const dl_error *err)
{
    if (reply->presence != DL_FOUND) {
        if (err->status != DL_OK) {
            keep_failure(reading, err);
        }
        reading->facts.missing = err->status == DL_OK && reply->presence == DL_NOT_FOUND;
        return;
    }
    zip_view *view = &reading->view;
    if (view->pieces.len && view->total != reply->total) {
        return;
    }
    view->total = reply->total;
    DL_PUSH(reading->transfer, &view->pieces, (zip_piece){reply->body, reply->offset, reply->size});
    zip_answer answer = zip_find_metadata(reading->transfer, view, reading->listing.wheel.name);
    if (answer.metadata) {
        take_from_ranges(reading, answer.metadata, is_whole_and_wrong(reading, reply));
    } else if (answer.wanted.size && view->pieces.len < MAX_PIECES) {
        reading->range =
            ask(reading, (dl_get){.offset = answer.wanted.offset, .length = answer.wanted.size});
    }
}

static void end_transfer(void *resource)
{
    dl_reading *reading = resource;
    dl_arena_free(reading->transfer);
    reading->transfer = NULL;
}

bool index_reading_advance(dl_reading *reading)
{
    dl_reply reply;
    dl_error err;
    if (take(&reading->sidecar, &reply, &err)) {
        on_sidecar(reading, &reply);
    } else if (take(&reading->head, &reply, &err)) {
        on_head(reading, &reply);
    } else if (take(&reading->end, &reply, &err)) {
        on_end(reading, &reply);
    } else if (take(&reading->range, &reply, &err)) {
        on_range(reading, &reply, &err);
    } else {
        return false;
    }
    if (!reading->sidecar && !reading->head && !reading->end && !reading->range) {
        end_transfer(reading);
    }
    return true;
}

/* Asks for a size that the page did not give, since a lock always has sizes. With several mirrors
 * it checks the file's end, so that one mirror's truncated copy does not rule out another's good
 * one. */
static void ask_for_size(dl_reading *reading)
{
    if (has_several_mirrors(reading)) {
        reading->end = ask(reading, (dl_get){.suffix = true, .length = END_PROBE});
    } else {
        reading->head = ask(reading, (dl_get){.head = true});
    }
}

static void start_transfer(dl_reading *reading)
{
    const dl_index_file *listing = &reading->listing;
    dl_arena *arena = reading->index->arena;
    reading->transfer = dl_arena_new();
    dl_defer(arena, end_transfer, reading);
    DL_PUSH(arena, &reading->index->busy_readings, reading);
    if (!reading->has_metadata && !listing->has_metadata) {
        ask_for_tail(reading);
        return;
    }
    if (!reading->has_metadata) {
        reading->sidecar =
            ask(reading, (dl_get){.path = dl_format(arena, "%s.metadata", listing->path),
                                  .sha256 = listing->metadata_sha256,
                                  .limit = METADATA_LIMIT});
    }
    if (!reading->facts.size) {
        ask_for_size(reading);
    }
}

/* Copies the listing, since the caller's may not live as long as the index. */
static dl_index_file copy_listing(dl_arena *arena, const dl_index_file *listing)
{
    dl_index_file copy = {
        .file = dl_strdup(arena, listing->file),
        .source = dl_strdup(arena, listing->source),
        .path = dl_strdup(arena, listing->path),
        .local = dl_strdup(arena, listing->local),
        .sha256 = dl_strdup(arena, listing->sha256),
        .size = listing->size,
        .has_metadata = listing->has_metadata,
        .metadata_sha256 = dl_strdup(arena, listing->metadata_sha256),
    };
    dl_wheel_name_parse(arena, copy.file, &copy.wheel);
    return copy;
}

dl_reading *dl_index_read(dl_index *index, const dl_index_file *listing)
{
    dl_arena *arena = index->arena;
    const char *key = dl_format(arena, "%s %s %s", listing->source,
                                dl_or(listing->local, listing->path), dl_or(listing->sha256, ""));
    dl_reading *reading = dl_map_get(&index->readings, key);
    if (reading) {
        return reading;
    }
    reading = DL_NEW(arena, dl_reading);
    *reading = (dl_reading){
        .index = index, .listing = copy_listing(arena, listing), .facts.size = listing->size};
    dl_map_put(arena, &index->readings, key, reading);
    dl_error err;
    if (read_nearby(reading, &err) != DL_OK) {
        keep_failure(reading, &err);
    } else if (!reading->facts.fault && !(reading->has_metadata && reading->facts.size)) {
        start_transfer(reading);
    }
    return reading;
}

bool dl_reading_done(const dl_reading *reading)
{
    return reading->transfer == NULL;
}

const dl_metadata *dl_reading_peek(const dl_reading *reading)
{
    if (!reading->has_metadata) {
        return NULL;
    }
    return &reading->facts.metadata;
}

dl_status dl_index_obtain(dl_index *index, const dl_index_file *listing, dl_blob *blob,
                          dl_error *err)
{
    if (listing->local) {
        dl_label label = {.file = listing->file, .source = listing->source, .path = listing->path};
        return dl_store_adopt(index->arena, dl_fetcher_store(index->fetcher), listing->local,
                              listing->sha256, &label, blob, err);
    }
    dl_artifact artifact = {.kind = DL_KIND_SOURCE,
                            .name = listing->wheel.name,
                            .version = listing->wheel.version.text,
                            .source = listing->source,
                            .path = listing->path,
                            .file = listing->file,
                            .sha256 = listing->sha256,
                            .size = listing->size};
    if (dl_ends(listing->file, ".whl")) {
        artifact.kind = DL_KIND_WHEEL;
    }
    return dl_fetch_artifact(index->arena, index->fetcher, &artifact, blob, err);
}

dl_status dl_reading_obtain(dl_reading *reading, dl_blob *blob, dl_error *err)
{
    if (!reading->blob.path) {
        DL_TRY(dl_index_obtain(reading->index, &reading->listing, &reading->blob, err));
    }
    *blob = reading->blob;
    return DL_OK;
}

dl_status dl_reading_facts(dl_reading *reading, dl_wheel_facts *facts, dl_error *err)
{
    if (!reading->has_metadata && !reading->facts.fault) {
        if (reading->failure) {
            *err = *reading->failure;
            return dl_failure(err->status);
        }
        if (reading->facts.missing) {
            reading->facts.fault = "is listed, but no mirror has the file";
        } else {
            dl_detail(&reading->index->context->events, "downloading %s to read its METADATA",
                      reading->listing.file);
            dl_blob blob;
            DL_TRY(dl_reading_obtain(reading, &blob, err));
            DL_TRY(read_wheel_file(reading, blob.path, err));
        }
    }
    *facts = reading->facts;
    return DL_OK;
}
