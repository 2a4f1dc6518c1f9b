/* Package indexes: the source's files, if it may be asked, plus the local ones. */
#include "server.h"

#define JSON_TYPE "application/vnd.pypi.simple.v1+json"
#define WEB_TYPE "text/html; charset=utf-8"
#define HTML_TYPE "application/vnd.pypi.simple.v1+html"

/* Returns the supported type that the Accept header ranks highest; the first, in a tie. */
static const char *wanted_type(const request *req)
{
    const char *accept = request_header(req, "Accept"), *best = WEB_TYPE;
    double best_quality = 0;
    dl_strs offers = dl_fields(req->arena, dl_lower(req->arena, dl_or(accept, "")), ",");
    DL_EACH (offer, &offers) {
        const char *type =
            dl_trim(req->arena, dl_strndup(req->arena, *offer, strcspn(*offer, ";")));
        const char *weight = strstr(*offer, "q=");
        double quality = weight ? strtod(weight + 2, NULL) : 1;
        type = dl_replace(req->arena, type, ".latest+", ".v1+");
        bool ours = dl_eq(type, JSON_TYPE) || dl_eq(type, HTML_TYPE) || dl_eq(type, "text/html");
        if (ours && quality > best_quality) {
            best = dl_eq(type, "text/html") ? WEB_TYPE : type;
            best_quality = quality;
        }
    }
    return best;
}

static dl_status reply_page(request *req, const char *type, const char *text)
{
    reply_text(req, type, text);
    reply_header(req, "Vary", "Accept");
    return DL_OK;
}

dl_status reply_projects(request *req, dl_strs *projects)
{
    const char *type = wanted_type(req);
    return reply_page(req, type, simple_root_page(req->arena, projects, dl_eq(type, JSON_TYPE)));
}

dl_status reply_project(request *req, const char *project, const listed_files *files)
{
    const char *type = wanted_type(req);
    if (files->len == 0) {
        return reply_absent(req);
    }
    return reply_page(
        req, type,
        simple_project_page(req->arena, req->address, project, files, dl_eq(type, JSON_TYPE)));
}

void list_own_wheel(request *req, listed_files *files, const listed_file *wheel)
{
    DL_SCRATCH(scratch);
    inventory *all = req->server->inventory;
    size_t before = files->len;
    listing_add(req->arena, files, wheel);
    const char *blob = NULL;
    if (files->len > before) {
        blob = inventory_blob(scratch, all, wheel->sha256);
    }
    const char *metadata = NULL;
    if (blob) {
        metadata = listing_metadata(scratch, all->store, wheel->sha256, blob);
    }
    if (metadata) {
        listing_describe(req->arena, metadata, &files->items[before]);
    }
}

/* Whether the index at `feed` should list a wheel of this cache. One with no source goes on
 * pypi's. */
static bool belongs(const dl_server *server, const dl_place *feed, const char *project,
                    const listed_file *wheel)
{
    const char *source = dl_or(wheel->source, DL_SOURCE_PYPI);
    if (!dl_eq(feed->source, DL_SOURCE_PYTORCH)) {
        return dl_eq(source, feed->source);
    }
    /* Like PyTorch's index, ours lists the dependencies too; but not PyPI's torch, a different
     * build. */
    bool own = dl_eq(source, DL_SOURCE_PYTORCH);
    if (own && strchr(wheel->path, '/')) {
        return dl_starts(wheel->path, feed->path);
    }
    return !server->options.pull_through &&
           (own || (dl_eq(source, DL_SOURCE_PYPI) && !dl_starts(project, "torch")));
}

static bool has_wheel(const listed_files *files)
{
    DL_EACH (file, files) {
        if (dl_ends(file->name, ".whl")) {
            return true;
        }
    }
    return false;
}

static bool has_digest(const listed_files *files, const char *sha256)
{
    DL_EACH (file, files) {
        if (dl_eq(file->sha256, sha256)) {
            return true;
        }
    }
    return false;
}

/* Whether a wheel was imported here that the source lacks. Its project is then private, and anyone
 * may have taken that name on the source. PyTorch's builds do not count: they are on another
 * index. */
static bool has_private_import(const dl_server *server, const dl_place *feed, const char *project,
                               const listed_files *own, const listed_files *upstream)
{
    DL_EACH (wheel, own) {
        bool of_pytorch = dl_glob("torch*+cu*", wheel->name) || dl_glob("torch*+cpu*", wheel->name);
        if (wheel->imported && !wheel->source && !of_pytorch &&
            belongs(server, feed, project, wheel) && !has_digest(upstream, wheel->sha256)) {
            return true;
        }
    }
    return false;
}

static void mark_private(dl_server *server, const char *project)
{
    dl_remote *lock_remote = server->inventory->lock_remote;
    dl_error err;
    bool is_marked = false;
    if (dl_remote_is_private(lock_remote, project, &is_marked, &err) != DL_OK ||
        (!is_marked && dl_remote_mark_private(lock_remote, project, &err) != DL_OK)) {
        dl_warn(&server->context->events, "cannot record that %s is private: %s", project,
                err.message);
    }
}

void note_private_projects(request *req, const dl_lock *lock)
{
    static const dl_place pypi = {DL_SOURCE_PYPI, ""};
    DL_EACH (wheel, &lock->artifacts) {
        if (!req->server->options.pull_through || !dl_is_wheel(wheel) ||
            listing_address(req->arena, wheel->source, wheel->path)) {
            continue;
        }
        const char *project = dl_pep_name(req->arena, wheel->name);
        listed_files files = {0};
        dl_error silent; /* each request for the project's page asks again */
        if (upstream_files(req, &pypi, project, true, &files, &silent) != DL_OK) {
            return;
        }
        if (files.len == 0) {
            mark_private(req->server, project);
        }
    }
}

static bool has_push(const dl_server *server, const dl_place *feed, const char *project,
                     const listed_files *own)
{
    DL_EACH (wheel, own) {
        if (!wheel->source && !wheel->imported && belongs(server, feed, project, wheel)) {
            return true;
        }
    }
    return false;
}

static dl_status show_project(request *req, const dl_place *feed, const char *project,
                              dl_error *err)
{
    dl_server *server = req->server;
    listed_files files = {0};
    bool ask = server->options.pull_through;
    dl_status status = DL_OK;
    if (ask) {
        status = upstream_files(req, feed, project, true, &files, err);
    }
    DL_EACH (file, &files) {
        /* Where the source has no METADATA of its own, we read it from the wheel. */
        if (!file->metadata && file->address && dl_ends(file->name, ".whl")) {
            file->metadata = "true";
        }
    }
    inventory_catch_up(server->inventory, files.len == 0);
    listed_files own = inventory_wheels(req->arena, server->inventory, project);
    bool source_lacks_it = ask && status == DL_OK && files.len == 0;
    /* A pushed project that the source once lacked stays private, even if its name is later taken
     * there. */
    bool pushed_privately = has_push(server, feed, project, &own);
    if (pushed_privately && source_lacks_it) {
        mark_private(server, project);
    } else if (pushed_privately) {
        DL_TRY(
            dl_remote_is_private(server->inventory->lock_remote, project, &pushed_privately, err));
    }
    bool is_private = pushed_privately || has_private_import(server, feed, project, &own, &files);
    if (is_private) {
        files.len = 0;
    }
    DL_EACH (wheel, &own) {
        /* Hide a private project's downloaded wheels: any reader can have a namesake's pulled into
         * the store. */
        bool listed = wheel->source ? !is_private : wheel->imported;
        if (listed && belongs(server, feed, project, wheel)) {
            list_own_wheel(req, &files, wheel);
        }
    }
    /* List pushed wheels only if there are no others: one user's build must not replace a public
     * project for everyone. */
    bool unclaimed = (status == DL_OK || pushed_privately) && !has_wheel(&files);
    DL_EACH (wheel, &own) {
        if (unclaimed && !wheel->source && belongs(server, feed, project, wheel)) {
            list_own_wheel(req, &files, wheel);
        }
    }
    if (status != DL_OK && files.len == 0) {
        return status;
    }
    if (status != DL_OK) {
        req->cache = "stale";
    }
    return reply_project(req, project, &files);
}

typedef struct {
    request *req;
    const dl_place *feed;
    dl_strs names;
} gathering;

static void gather_project(void *user, const table_row *row)
{
    gathering *found = user;
    dl_arena *arena = found->req->arena;
    if (row->project && belongs(found->req->server, found->feed, row->project, &row->file)) {
        DL_PUSH(arena, &found->names, dl_strdup(arena, row->project));
    }
}

static void gather_tag(void *user, const table_row *row)
{
    gathering *found = user;
    dl_arena *arena = found->req->arena;
    const char *path = row->file.path;
    if (dl_eq(row->file.source, DL_SOURCE_PYTORCH) && strchr(path, '/') && *path != '.') {
        DL_PUSH(arena, &found->names, dl_strndup(arena, path, strcspn(path, "/")));
    }
}

/* Returns the names of an index's projects that this cache has; for PyTorch's root, the build
 * tags. */
static dl_strs own_names(request *req, const dl_place *feed)
{
    gathering found = {.req = req, .feed = feed};
    bool tags = dl_eq(feed->source, DL_SOURCE_PYTORCH) && !*feed->path;
    inventory_catch_up(req->server->inventory, true);
    inventory_each(req->server->inventory, tags ? gather_tag : gather_project, &found);
    return found.names;
}

static dl_status show_folder(request *req, const dl_place *place, bool index, dl_error *err)
{
    /* Never ask for PyPI's root: it lists over half a million projects, and no installer reads
     * it. */
    bool ask = req->server->options.pull_through && !dl_eq(place->source, DL_SOURCE_PYPI);
    listed_file page = {"", req->address, place->source, place->path, .sha256 = NULL};
    dl_status status = ask ? reply_upstream_page(req, &page, err) : reply_absent(req);
    if (!index || (status == DL_OK && req->status != MHD_HTTP_NOT_FOUND)) {
        return status;
    }
    /* With nothing to list, pass on the source's answer: an empty page would mislead the
     * planner. */
    dl_strs names = own_names(req, place);
    if (ask && names.len == 0) {
        return status;
    }
    /* Always reply in HTML: dlenv reads a tag's folder as a flat page of files. */
    if (dl_eq(place->source, DL_SOURCE_PYTORCH)) {
        return reply_text(req, WEB_TYPE, simple_root_page(req->arena, &names, false));
    }
    return reply_projects(req, &names);
}

dl_status route_folder(request *req, dl_error *err)
{
    dl_arena *arena = req->arena;
    dl_server *server = req->server;
    dl_place place;
    if (!listing_place(arena, &server->sources, req->address, &place) ||
        dl_starts(place.path, "../")) {
        return reply_absent(req);
    }
    dl_strs parts = dl_fields(arena, place.path, "/");
    bool pypi = dl_eq(place.source, DL_SOURCE_PYPI);
    bool pytorch = dl_eq(place.source, DL_SOURCE_PYTORCH);
    bool index = pypi || pytorch || dl_strs_has(&server->own_sources, place.source);
    if (index && parts.len > (pytorch ? 1 : 0)) {
        const char *name = parts.items[parts.len - 1];
        place.path = dl_strndup(arena, place.path, strlen(place.path) - strlen(name) - 1);
        if (dl_pep_name_valid(name) && !(pypi && *place.path)) {
            return show_project(req, &place, dl_pep_name(arena, name), err);
        }
        return reply_absent(req);
    }
    return show_folder(req, &place, index, err);
}
