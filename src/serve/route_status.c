/* The page at "/", the two documents that it reads, and /metrics. */
#include "server.h"

#define FILES_SHOWN 100
#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"

static const struct {
    const char *address, *file, *type;
} assets[] = {
    {"", "index.html", "text/html; charset=utf-8"},
    {"-/page.css", "page.css", "text/css"},
    {"-/page.js", "page.js", "text/javascript; charset=utf-8"},
    {"-/icon.svg", "icon.svg", "image/svg+xml"},
};

typedef struct {
    const char *name, *help;
    uint64_t value;
} figure;
typedef DL_VEC(figure) figures;

/* Collects the metrics. A name that ends in "_total" is a counter, and the rest are gauges. */
static figures take_figures(request *req)
{
    dl_server *server = req->server;
    const counters *count = &server->count;
    inventory *all = server->inventory;
    dl_mutex_lock(all->mutex);
    const figure list[] = {
        {"store_files", "Files in the store.", all->stored->by_digest.len},
        {"store_bytes", "Their size.", all->stored->bytes},
        {"store_limit_bytes", "--max-size, or 0.", server->options.max_size},
        {"stacks", "Published stacks.", all->published->stacks.len},
        {"remote_failing", "1 while the stacks cannot be listed.", all->failing},
        {"disk_full", "1 while the disk has no room.", room_is_short(server)},
        {"active_requests", "Requests being answered.", count->active},
        {"uptime_seconds", "Since the start.", (dl_clock_ms() - server->started_at) / 1000},
        {"cache_hits_total", "Requests for a file that the store had.", count->hits},
        {"cache_misses_total", "Requests for a file that it lacked.", count->misses},
        {"sent_bytes_total", "Bodies of complete replies.", count->sent_bytes},
        {"upstream_downloads_total", "Files from sources or the remote.", count->downloads},
        {"upstream_bytes_total", "Their size.", count->downloaded_bytes},
        {"upstream_failures_total", "Files and pages not had.", count->upstream_failures},
        {"stale_replies_total", "Expired pages that were used.", count->stale_replies},
        {"uploads_total", "Files pushed.", count->uploads},
        {"uploaded_bytes_total", "Their size.", count->uploaded_bytes},
        {"evictions_total", "Files removed to make room.", count->evictions},
    };
    dl_mutex_unlock(all->mutex);
    figures taken = {0};
    for (size_t i = 0; i < DL_COUNT(list); i++) {
        DL_PUSH(req->arena, &taken, list[i]);
    }
    return taken;
}

static dl_status show_metrics(request *req)
{
    dl_buf text = {.arena = req->arena};
    figures all = take_figures(req);
    DL_EACH (each, &all) {
        dl_buf_printf(&text, "# HELP dlenv_%s %s\n# TYPE dlenv_%s %s\ndlenv_%s %" PRIu64 "\n",
                      each->name, each->help, each->name,
                      dl_ends(each->name, "_total") ? "counter" : "gauge", each->name, each->value);
    }
    dl_buf_puts(&text, "# HELP dlenv_requests_total Replies, by the class of their status.\n"
                       "# TYPE dlenv_requests_total counter\n");
    for (unsigned digit = 2; digit <= 5; digit++) {
        dl_buf_printf(&text, "dlenv_requests_total{code=\"%uxx\"} %" PRIu64 "\n", digit,
                      (uint64_t)req->server->count.replies[digit]);
    }
    return reply_text(req, "text/plain; version=0.0.4; charset=utf-8", text.data);
}

static void add_stack(dl_arena *arena, cJSON *list, const stack *each)
{
    const dl_lock *lock = &each->lock;
    const dl_artifact *cudnn = dl_lock_cudnn(lock);
    cJSON *json = dl_json_add_object(list, NULL);
    dl_json_add_str(json, "name", each->name);
    dl_json_add_str(json, "target", dl_target_describe(arena, &lock->target));
    dl_json_add_str(json, "cuda", lock->cuda);
    dl_json_add_str(json, "cudnn", cudnn ? cudnn->version : NULL);
    dl_json_add_str(json, "cu_tag", lock->cu_tag);
    dl_json_add_strs(json, "requirements", &lock->requirements);
    dl_json_add_bool(json, "wheels", dl_lock_wheel(lock, NULL) != NULL);
    dl_json_add_u64(json, "files", lock->artifacts.len);
    dl_json_add_u64(json, "size", dl_lock_size(lock));
}

static dl_status show_summary(request *req)
{
    const dl_serve_options *options = &req->server->options;
    inventory *all = req->server->inventory;
    cJSON *json = dl_json_new(req->arena);
    inventory_catch_up(all, true);
    dl_json_add_u64(json, "format", 1);
    dl_json_add_str(json, "version", DLENV_VERSION);
    dl_json_add_bool(json, "pull_through", options->pull_through);
    dl_json_add_bool(json, "remote", options->remote != NULL);
    dl_json_add_bool(json, "read_token", options->read_token != NULL);
    dl_json_add_bool(json, "writable", options->write_token != NULL);
    figures taken = take_figures(req);
    cJSON *numbers = dl_json_add_object(json, "figures");
    DL_EACH (each, &taken) {
        dl_json_add_u64(numbers, each->name, each->value);
    }
    list_models(req, dl_json_add_array(json, "models"));
    cJSON *stacks = dl_json_add_array(json, "stacks");
    dl_mutex_lock(all->mutex);
    DL_EACH (each, &all->published->stacks) {
        if (each->text) {
            add_stack(req->arena, stacks, each);
        }
    }
    dl_mutex_unlock(all->mutex);
    return reply_json(req, json);
}

typedef struct {
    const table_row *row;
    uint64_t requests;
} match;
typedef DL_VEC(match) matches;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const match *)a)->row->file.name, ((const match *)b)->row->file.name);
}

static int by_size(const void *a, const void *b)
{
    uint64_t x = ((const match *)a)->row->file.size, y = ((const match *)b)->row->file.size;
    if (x != y) {
        return dl_larger_first(x, y);
    }
    return by_name(a, b);
}

static int by_requests(const void *a, const void *b)
{
    uint64_t x = ((const match *)a)->requests, y = ((const match *)b)->requests;
    if (x != y) {
        return dl_larger_first(x, y);
    }
    return by_size(a, b);
}

/* Normalises text for searching: as in project names, case is ignored and "_" equals "-". */
static const char *fold(dl_arena *arena, const char *text)
{
    return dl_replace(arena, dl_lower(arena, text), "_", "-");
}

static bool has_words(const listed_file *file, const dl_strs *words)
{
    DL_SCRATCH(scratch);
    DL_EACH (word, words) {
        if (!strstr(fold(scratch, file->name), *word) && !dl_eq(file->source, *word) &&
            !(strlen(*word) >= 8 && dl_starts(file->sha256, *word))) {
            return false;
        }
    }
    return true;
}

static const char *argument(const request *req, const char *name)
{
    const char *raw = MHD_lookup_connection_value(req->connection, MHD_GET_ARGUMENT_KIND, name);
    const char *value = raw ? dl_url_decode(req->arena, raw) : NULL;
    return dl_or(value, "");
}

/* Returns the files that match the query. A stack's row is preferred to the store's, as it has more
 * detail. The caller locks the inventory. */
static matches find_matches(request *req, const inventory *all)
{
    dl_arena *arena = req->arena;
    dl_strs words = dl_fields(arena, fold(arena, argument(req, "q")), " ");
    const char *only = argument(req, "stack");
    dl_map members = {0};
    matches found = {0};
    DL_EACH (each, &all->published->stacks) {
        for (size_t i = 0; dl_eq(each->name, only) && i < each->lock.artifacts.len; i++) {
            dl_map_put(arena, &members, each->lock.artifacts.items[i].sha256, each);
        }
    }
    const table *tables[] = {all->published, all->stored};
    for (size_t i = 0; i < DL_COUNT(tables); i++) {
        DL_EACH (row, &tables[i]->rows) {
            const char *sha256 = (*row)->file.sha256;
            const table_row *first = dl_map_get(&all->published->by_digest, sha256);
            if ((!first || first == *row) && !(*row)->is_withheld &&
                (!*only || dl_map_get(&members, sha256)) && has_words(&(*row)->file, &words)) {
                DL_PUSH(arena, &found, {*row, usage_requests(req->server->usage, sha256)});
            }
        }
    }
    return found;
}

static dl_status show_files(request *req)
{
    inventory *all = req->server->inventory;
    const char *order = argument(req, "sort");
    uint64_t skip = 0;
    dl_parse_u64(argument(req, "skip"), &skip);
    cJSON *json = dl_json_new(req->arena);
    dl_json_add_u64(json, "format", 1);
    cJSON *files = dl_json_add_array(json, "files");
    dl_mutex_lock(all->mutex);
    matches found = find_matches(req, all);
    if (dl_eq(order, "name")) {
        DL_SORT(&found, by_name);
    } else if (dl_eq(order, "requests")) {
        DL_SORT(&found, by_requests);
    } else {
        DL_SORT(&found, by_size);
    }
    for (uint64_t i = skip; i < found.len && i - skip < FILES_SHOWN; i++) {
        const listed_file *file = &found.items[i].row->file;
        cJSON *entry = dl_json_add_object(files, NULL);
        dl_json_add_str(entry, "name", file->name);
        dl_json_add_str(entry, "source", file->source);
        dl_json_add_str(entry, "sha256", file->sha256);
        dl_json_add_u64(entry, "size", file->size);
        dl_json_add_u64(entry, "requests", found.items[i].requests);
        dl_json_add_bool(entry, "stored", dl_map_get(&all->stored->by_digest, file->sha256));
        dl_json_add_bool(entry, "published", dl_map_get(&all->published->by_digest, file->sha256));
    }
    dl_mutex_unlock(all->mutex);
    dl_json_add_u64(json, "matches", found.len);
    return reply_json(req, json);
}

dl_status route_status(request *req, dl_error *err)
{
    (void)err;
    for (size_t i = 0; i < DL_COUNT(assets); i++) {
        if (dl_eq(req->address, assets[i].address)) {
            const char *path = dl_format(req->arena, "src/serve/assets/%s", assets[i].file);
            reply_text(req, assets[i].type, dl_embedded_text(path));
            reply_header(req, "Content-Security-Policy", PAGE_POLICY);
            return DL_OK;
        }
    }
    if (dl_eq(req->address, "metrics")) {
        return show_metrics(req);
    }
    if (dl_eq(req->address, "-/summary")) {
        return show_summary(req);
    }
    if (dl_eq(req->address, "-/files")) {
        return show_files(req);
    }
    return reply_absent(req);
}
