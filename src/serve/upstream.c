/* Small replies from the sources. Each is cached in the home and requested again once it has
 * expired. An expired one is still served while its source does not answer. */
#include <time.h>

#include "dlenv/index.h"
#include "dlenv/net/links.h"
#include "server.h"

/* How long a client waits for a fresh copy before it gets the expired one. */
#define STALE_AFTER_MS 3000
#define WAIT_MS 1000
#define FIELDS 8

typedef dl_status (*producer)(flight *self, dl_fetcher *fetcher, document *made, dl_error *err);

typedef struct {
    const char *name;
    producer produce;
    bool keeps_absence;
    bool fixed_by_digest; /* never expires if the file's digest is known */
} kind;

static const char *key_of(dl_arena *arena, const kind *what, const listed_file *file)
{
    return dl_format(arena, "served %s %s %s %s %s", what->name, file->source, file->path,
                     file->name, dl_or(file->sha256, ""));
}

/* Loads the cached copy, or the cached absence, into `kept`. False if there is neither. */
static bool recall(dl_arena *arena, dl_server *server, const kind *what, const listed_file *file,
                   document *kept)
{
    dl_document stored = {.body = ""};
    uint64_t then = 0, now = (uint64_t)time(NULL);
    const char *key = key_of(arena, what, file);
    if (dl_store_get_document(arena, server->inventory->store, key, &stored)) {
        dl_json_u64(stored.about, "time", &then);
    } else if (!absences_find(server->absences, key, &then)) {
        return false;
    }
    *kept = (document){.found = dl_json_bool(stored.about, "found"),
                       .type = dl_json_str(stored.about, "type"),
                       .body = stored.body,
                       .size = stored.size,
                       .stale = !(what->fixed_by_digest && file->sha256) &&
                                (now < then || now - then >= server->options.index_ttl_s)};
    return true;
}

static dl_status refresh(flight *self, flight_state *result, dl_error *err)
{
    DL_SCRATCH(loan);
    dl_server *server = self->plan.owner;
    const kind *what = self->plan.detail;
    document *made = &result->document;
    dl_fetcher *fetcher = NULL;
    /* Another flight may have landed since the request looked. */
    bool had = recall(self->arena, server, what, &self->plan.file, made);
    if (had && !made->stale) {
        return DL_OK;
    }
    *made = (document){.body = ""};
    DL_TRY(dl_pool_borrow(loan, server->page_pool, &fetcher, err));
    if (what->produce(self, fetcher, made, err) != DL_OK) {
        server->count.upstream_failures++;
        return dl_failure(err->status);
    }
    const char *key = key_of(loan, what, &self->plan.file);
    dl_document earlier;
    bool on_disk = dl_store_get_document(loan, server->inventory->store, key, &earlier);
    if (on_disk || (made->found && !server->disk_full)) {
        cJSON *about = dl_json_new(loan);
        dl_json_add_u64(about, "time", (uint64_t)time(NULL));
        dl_json_add_bool(about, "found", made->found);
        dl_json_add_str(about, "type", made->type);
        dl_store_put_document(server->inventory->store, key,
                              &(dl_document){about, made->body, made->size});
    } else if (!made->found && what->keeps_absence) {
        absences_note(server->absences, key, (uint64_t)time(NULL));
    }
    return DL_OK;
}

static dl_status obtain(request *req, const kind *what, const listed_file *file, document *found,
                        dl_error *err)
{
    dl_server *server = req->server;
    bool kept = recall(req->arena, server, what, file, found);
    req->cache = "hit";
    if (kept && !found->stale) {
        return DL_OK;
    }
    flight *asking = NULL;
    flight_plan plan = {.owner = server, .detail = what, .file = *file, .run = refresh};
    flight_state state = {.failure = err};
    if (flight_board(req->arena, server->flights, key_of(req->arena, what, file), &plan, &asking,
                     err) == DL_OK) {
        do {
            state = flight_wait(asking, UINT64_MAX, 0, kept ? STALE_AFTER_MS : WAIT_MS);
        } while (!state.landed && !kept);
    }
    req->cache = "miss";
    if (state.landed && !state.failure) {
        *found = state.document;
    } else if (kept) {
        req->cache = "stale";
        server->count.stale_replies++;
    } else if (state.failure) {
        *err = *state.failure;
        return dl_failure(err->status);
    }
    return DL_OK;
}

static void set_text(document *made, const char *text)
{
    *made = (document){.found = true, .body = text, .size = strlen(text)};
}

/* Index pages. They are cached as a line for each file, which is far quicker to read than HTML or
 * JSON. */

/* "=" marks a value, so that an empty one differs from none. */
static void put_field(dl_buf *lines, const char *value, char end)
{
    dl_buf_puts(lines, value ? "=" : "");
    for (; value && *value; value++) {
        dl_buf_putc(lines, (char)((unsigned char)*value < ' ' ? ' ' : *value));
    }
    dl_buf_putc(lines, end);
}

static void put_listing(dl_buf *lines, const dl_index_file *listing)
{
    char size[24];
    snprintf(size, sizeof size, "%" PRIu64, listing->size);
    const char *metadata = listing->has_metadata ? "true" : NULL;
    const char *fields[FIELDS] = {listing->file,
                                  listing->source,
                                  listing->path,
                                  listing->sha256,
                                  size,
                                  listing->requires_python,
                                  listing->yanked,
                                  dl_or(listing->metadata_sha256, metadata)};
    for (size_t i = 0; i < FIELDS; i++) {
        put_field(lines, fields[i], i + 1 < FIELDS ? '\t' : '\n');
    }
}

/* Parses the cached lines in place: the strings point into `text`. */
static listed_files read_listings(dl_arena *arena, const listed_file *page, char *text)
{
    listed_files files = {0};
    while (*text) {
        const char *field[FIELDS];
        for (size_t i = 0; i < FIELDS; i++) {
            field[i] = *text == '=' ? text + 1 : NULL;
            text += strcspn(text, "\t\n");
            if (*text) {
                *text++ = '\0';
            }
        }
        listed_file file = {field[0], listing_address(arena, field[1], field[2]),
                            field[1], field[2],
                            field[3], 0,
                            field[5], field[6],
                            field[7], .imported = false};
        if (!file.name || !file.path || !field[4] || !dl_parse_u64(field[4], &file.size)) {
            continue;
        }
        /* A signed link must not reach clients, so its file gets an address below its page. */
        if (listing_is_signed(&file)) {
            const char *path = dl_format(arena, "%s%s/%s", page->path, page->name, file.name);
            file.address = listing_address(arena, page->source, path);
        }
        bool is_open_link = dl_eq(file.source, DL_SOURCE_URL) && !strpbrk(file.path, "?#");
        if (file.address || is_open_link) {
            DL_PUSH(arena, &files, file);
        }
    }
    return files;
}

static const char *feeds_key(dl_arena *arena, const char *project)
{
    return dl_format(arena, "served shelves %s", project);
}

static dl_strs read_feeds(dl_arena *arena, dl_server *server, const char *project)
{
    dl_document kept = {.body = ""};
    dl_store_get_document(arena, server->inventory->store, feeds_key(arena, project), &kept);
    return dl_fields(arena, kept.body, "\n");
}

static void note_feed(dl_server *server, const listed_file *page)
{
    DL_SCRATCH(scratch);
    dl_mutex_lock(server->noting);
    dl_strs lines = read_feeds(scratch, server, page->name);
    dl_strs_add(scratch, &lines, dl_format(scratch, "%s %s", page->source, page->path));
    const char *text = dl_join(scratch, &lines, "\n");
    dl_store_put_document(server->inventory->store, feeds_key(scratch, page->name),
                          &(dl_document){dl_json_new(scratch), text, strlen(text)});
    dl_mutex_unlock(server->noting);
}

feeds upstream_feeds(request *req, const char *project)
{
    feeds found = {0};
    dl_strs lines = read_feeds(req->arena, req->server, project);
    DL_EACH (line, &lines) {
        const char *space = strchr(*line, ' ');
        if (space) {
            DL_PUSH(req->arena, &found,
                    {dl_strndup(req->arena, *line, (size_t)(space - *line)), space + 1});
        }
    }
    return found;
}

static dl_status produce_files(flight *self, dl_fetcher *fetcher, document *made, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_server *server = self->plan.owner;
    const listed_file *page = &self->plan.file;
    dl_index *index = dl_index_open(scratch, server->context, fetcher);
    dl_feed feed = {.place = {page->source, page->path}};
    dl_index_files listings;
    dl_buf lines = {.arena = self->arena};
    DL_TRY(dl_page_files(scratch, dl_index_page(index, &feed, page->name), page->name, &listings,
                         err));
    DL_EACH (listing, &listings) {
        put_listing(&lines, listing);
    }
    if (listings.len > 0) {
        note_feed(server, page);
        set_text(made, dl_buf_str(&lines));
    }
    return DL_OK;
}

dl_status upstream_files(request *req, const dl_place *feed, const char *project, bool ask,
                         listed_files *files, dl_error *err)
{
    static const kind what = {"files", produce_files, true, false};
    listed_file page = {.name = project, .source = feed->source, .path = feed->path};
    document found = {.body = ""};
    if (ask) {
        DL_TRY(obtain(req, &what, &page, &found, err));
    } else {
        recall(req->arena, req->server, &what, &page, &found);
    }
    *files = read_listings(req->arena, &page, dl_strdup(req->arena, found.body));
    return DL_OK;
}

/* Other pages, and NVIDIA's manifests. */

static const char *digest_key(dl_arena *arena, const char *address)
{
    return dl_format(arena, "served digest %s", address);
}

static void note_digests(dl_server *server, const char *folder, const cJSON *node)
{
    DL_SCRATCH(scratch);
    const char *path = dl_json_str(node, "relative_path"), *sha256 = dl_json_str(node, "sha256");
    const cJSON *child = NULL;
    if (path && dl_is_sha256(sha256)) {
        dl_store_put_document(server->inventory->store,
                              digest_key(scratch, dl_path_join(scratch, folder, path)),
                              &(dl_document){dl_json_new(scratch), sha256, strlen(sha256)});
    }
    cJSON_ArrayForEach (child, node) {
        note_digests(server, folder, child);
    }
}

const char *upstream_digest(request *req, const char *address)
{
    const dl_artifact *known = dl_map_get(&req->server->known, address);
    dl_document noted = {0};
    if (known) {
        return known->sha256;
    }
    dl_store_get_document(req->arena, req->server->inventory->store,
                          digest_key(req->arena, address), &noted);
    return dl_is_sha256(noted.body) ? noted.body : NULL;
}

static bool has_signed_link(const dl_reply *page)
{
    DL_SCRATCH(scratch);
    dl_links content;
    dl_error no_page;
    if (dl_links_parse(scratch, page->body, page->content_type, "", &content, &no_page) != DL_OK) {
        return false;
    }
    DL_EACH (link, &content.links) {
        dl_url url;
        if (strpbrk(link->href, "?@") &&
            dl_link_resolve(scratch, page->url, content.base, link->href, &url) &&
            (url.user || dl_url_has_credential(&url))) {
            return true;
        }
    }
    return false;
}

static dl_status produce_page(flight *self, dl_fetcher *fetcher, document *made, dl_error *err)
{
    DL_SCRATCH(scratch);
    const listed_file *page = &self->plan.file;
    dl_get get = {
        .source = page->source, .path = page->path, .sha256 = page->sha256, .unkept = true};
    dl_reply reply;
    cJSON *manifest = NULL;
    DL_TRY(dl_fetch_get(scratch, fetcher, &get, &reply, err));
    if (reply.presence != DL_FOUND) {
        return DL_OK;
    }
    if (has_signed_link(&reply)) {
        return dl_fail(err, DL_ENETWORK,
                       "the source's page has signed links, which are not passed on; use it as an "
                       "index, with a page for each project");
    }
    dl_buf copy = {.arena = self->arena};
    dl_buf_add(&copy, reply.body, reply.size);
    *made = (document){true, dl_strdup(self->arena, reply.content_type), dl_buf_str(&copy),
                       reply.size, false};
    if (dl_glob("redistrib_*.json", page->name) &&
        dl_json_parse(scratch, reply.body, page->name, &manifest, err) == DL_OK) {
        note_digests(self->plan.owner, dl_path_parent(scratch, page->address), manifest);
    }
    return DL_OK;
}

dl_status upstream_page(request *req, const listed_file *page, document *found, dl_error *err)
{
    static const kind what = {"page", produce_page, true, false};
    return obtain(req, &what, page, found, err);
}

/* A channel's repodata. The home caches that separately, so its document here only records when it
 * was requested. */

static dl_status produce_repodata(flight *self, dl_fetcher *fetcher, document *made, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_server *server = self->plan.owner;
    const listed_file *list = &self->plan.file;
    const char *subdir = NULL;
    dl_channel channel = channel_of_file(scratch, &(dl_place){list->source, list->path}, &subdir);
    dl_repodata *repodata = NULL;
    DL_TRY(dl_repodata_open(scratch, server->context, fetcher, &channel, subdir, &repodata, err));
    made->found = repodata != NULL;
    return DL_OK;
}

dl_status upstream_repodata(request *req, const dl_place *file, bool *found, dl_error *err)
{
    static const kind what = {"repodata", produce_repodata, true, false};
    const char *path =
        dl_path_join(req->arena, dl_path_parent(req->arena, file->path), "repodata.json");
    document told = {0};
    DL_TRY(obtain(req, &what, &(listed_file){.name = "", .source = file->source, .path = path},
                  &told, err));
    *found = told.found;
    return DL_OK;
}

/* A hub's repositories. A listing's `path` is as in the API, and its `name` is the revision. */

static dl_status produce_repo(flight *self, dl_fetcher *fetcher, document *made, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_server *server = self->plan.owner;
    const listed_file *asked = &self->plan.file;
    dl_hub_spec spec = {asked->source, dl_starts(asked->path, "datasets/"),
                        strchr(asked->path, '/') + 1, asked->name};
    dl_hub_repo repo;
    DL_TRY(dl_hub_list(scratch, server->context, fetcher, &spec, &repo, err));
    if (repo.access != DL_HUB_PUBLIC) {
        repo.files.len = 0;
    }
    if (repo.commit) {
        set_text(made, dl_hub_repo_text(self->arena, &repo));
    }
    return DL_OK;
}

dl_status upstream_repo(request *req, const dl_hub_spec *spec, bool ask, dl_hub_repo *repo,
                        dl_error *err)
{
    static const kind what = {"repository", produce_repo, true, false};
    listed_file asked = {
        .name = dl_hub_revision(spec),
        .source = spec->source,
        .path = dl_path_join(req->arena, spec->is_dataset ? "datasets" : "models", spec->name)};
    document found = {.body = ""};
    *repo = (dl_hub_repo){.spec = *spec};
    if (ask) {
        DL_TRY(obtain(req, &what, &asked, &found, err));
    } else {
        recall(req->arena, req->server, &what, &asked, &found);
    }
    if (found.found) {
        dl_hub_repo_parse(req->arena, dl_strdup(req->arena, found.body), repo);
    }
    return DL_OK;
}

/* Here plan.file.sha256 holds the file's git object id. */
static dl_status produce_git_digest(flight *self, dl_fetcher *fetcher, document *made,
                                    dl_error *err)
{
    DL_SCRATCH(scratch);
    const listed_file *asked = &self->plan.file;
    dl_hub_repo repo = {0};
    dl_hub_file file = {.size = asked->size, .git_oid = asked->sha256};
    if (dl_hub_parse_file_path(scratch, &(dl_place){asked->source, asked->path}, &repo.spec,
                               &file.path)) {
        repo.id = repo.spec.name;
        repo.commit = repo.spec.revision;
        DL_TRY(dl_hub_find_digests(self->arena, fetcher, &repo, &(dl_hub_files){&file, 1, 1}, err));
        set_text(made, file.sha256);
    }
    return DL_OK;
}

dl_status upstream_git_digest(request *req, const listed_file *file, const char *git_oid,
                              const char **sha256, dl_error *err)
{
    static const kind what = {"git digest", produce_git_digest, false, true};
    listed_file asked = *file;
    document found = {0};
    asked.sha256 = git_oid;
    if (fill_has_source(req->server, file)) {
        DL_TRY(obtain(req, &what, &asked, &found, err));
    } else {
        recall(req->arena, req->server, &what, &asked, &found);
    }
    *sha256 = dl_is_sha256(found.body) ? found.body : NULL;
    return DL_OK;
}

/* A file's metadata and size, which a planner needs without downloading the file. */

static void renew_link(dl_fetcher *fetcher, const listed_file *file)
{
    dl_fetch_renew_link(fetcher, (dl_artifact){.source = file->source,
                                               .file = file->name,
                                               .path = file->path,
                                               .sha256 = file->sha256});
}

static dl_status produce_metadata(flight *self, dl_fetcher *fetcher, document *made, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_server *server = self->plan.owner;
    const listed_file *wheel = &self->plan.file;
    dl_index *index = dl_index_open(scratch, server->context, fetcher);
    dl_index_file listing = {.file = wheel->name,
                             .source = wheel->source,
                             .path = wheel->path,
                             .sha256 = wheel->sha256,
                             .size = wheel->size,
                             .has_metadata = wheel->metadata && !listing_is_signed(wheel),
                             .metadata_sha256 =
                                 dl_is_sha256(wheel->metadata) ? wheel->metadata : 0};
    dl_wheel_facts facts;
    if (!dl_wheel_name_parse(scratch, wheel->name, &listing.wheel)) {
        return DL_OK;
    }
    renew_link(fetcher, wheel);
    dl_reading *reading = dl_index_read(index, &listing);
    while (!dl_reading_done(reading)) {
        DL_TRY(dl_index_wait(index, err));
    }
    DL_TRY(dl_reading_facts(reading, &facts, err));
    if (!facts.fault && facts.text) {
        set_text(made, dl_strdup(self->arena, facts.text));
    }
    return DL_OK;
}

dl_status upstream_metadata(request *req, const listed_file *wheel, document *found, dl_error *err)
{
    static const kind what = {"metadata", produce_metadata, false, true};
    return obtain(req, &what, wheel, found, err);
}

static dl_status produce_size(flight *self, dl_fetcher *fetcher, document *made, dl_error *err)
{
    DL_SCRATCH(scratch);
    const listed_file *file = &self->plan.file;
    dl_get get = {.source = file->source, .path = file->path, .head = true, .unkept = true};
    dl_reply reply;
    renew_link(fetcher, file);
    DL_TRY(dl_fetch_get(scratch, fetcher, &get, &reply, err));
    if (reply.presence == DL_FOUND) {
        set_text(made, dl_format(self->arena, "%" PRIu64, reply.total));
    }
    return DL_OK;
}

dl_status upstream_size(request *req, const listed_file *file, document *found, dl_error *err)
{
    static const kind what = {"size", produce_size, false, false};
    return obtain(req, &what, file, found, err);
}
