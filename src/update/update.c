/* Refreshing the catalog from NVIDIA's manifests, PyTorch's index and Anaconda's listings. */
#include "dlenv/update.h"

#include "dlenv/index.h"
#include "dlenv/net/links.h"

#define MOST_PAGES 2000
#define CHANGES_NAMED 10

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    const dl_catalog *catalog;
    dl_fetcher *fetcher;
    dl_update_report *report;
    dl_catalog_file_list known;
    dl_map by_path, by_key; /* the known files, and those found in this run */
    bool heard;             /* some source returned something to read */
} updater;

static const char *path_key(dl_arena *arena, const dl_catalog_file *file)
{
    return dl_format(arena, "%s %s", file->source, file->path);
}

/* Returns the key that is unique for each row of the catalog's database. */
static const char *row_key(dl_arena *arena, const dl_catalog_file *file)
{
    const char *rest = file->version;
    if (dl_eq(file->kind, "wheel")) {
        rest = file->path;
    } else if (dl_eq(file->kind, "component")) {
        rest = "";
    }
    return dl_format(arena, "%s %s %s %s %s", file->kind, file->name, dl_or(file->with, ""),
                     dl_or(file->platform, ""), rest);
}

static void remember(updater *u, const dl_catalog_file *file)
{
    dl_map_put(u->arena, &u->by_path, path_key(u->arena, file), file);
    dl_map_put(u->arena, &u->by_key, row_key(u->arena, file), file);
}

static void offer(updater *u, const dl_catalog_file *offered)
{
    dl_catalog_file *file = DL_NEW(u->arena, dl_catalog_file);
    *file = *offered;
    const dl_catalog_file *same_path = dl_map_get(&u->by_path, path_key(u->arena, file));
    if (same_path && dl_eq(file->kind, "python")) {
        file->with = same_path->with; /* a listing does not say which Python Anaconda holds */
    }
    const dl_catalog_file *same_row = dl_map_get(&u->by_key, row_key(u->arena, file));
    const dl_catalog_file *known = same_path && same_path->sha256 ? same_path : same_row;
    if (known && known->sha256 && file->sha256 && !dl_eq(known->sha256, file->sha256)) {
        DL_PUSH(u->arena, &u->report->changes, {*file, known->sha256});
    } else if (!same_row || (file->sha256 && !same_row->sha256)) {
        DL_PUSH(u->arena, &u->report->files, *file);
        remember(u, file);
    }
}

/* Fetches a folder's listing. If the source has none, warns and leaves the body empty. */
static dl_status get_listing(updater *u, const char *source, const char *path, dl_reply *reply,
                             dl_error *err)
{
    dl_get get = {.source = source, .path = path};
    DL_TRY(dl_fetch_get(u->arena, u->fetcher, &get, reply, err));
    if (reply->presence != DL_FOUND) {
        dl_warn(&u->context->events,
                "the source %s has no listing of /%s, so nothing new was found there", source,
                path);
        *reply = (dl_reply){.body = ""};
    }
    u->heard = u->heard || reply->body[0];
    return DL_OK;
}

/* The last part of each link on a page. */
static dl_strs linked_names(dl_arena *arena, const char *html)
{
    dl_links page = dl_html_parse(arena, html);
    dl_strs names = {0};
    DL_EACH (link, &page.links) {
        const char *path = dl_strndup(arena, link->href, strcspn(link->href, "?#"));
        dl_strs parts = dl_fields(arena, path, "/");
        if (parts.len) {
            DL_PUSH(arena, &names, parts.items[parts.len - 1]);
        }
    }
    return names;
}

static dl_status check_count(const dl_strs *pages, const char *source, dl_error *err)
{
    if (pages->len <= MOST_PAGES) {
        return DL_OK;
    }
    return dl_fail(err, DL_EINTEGRITY, "the source %s lists more than %d releases", source,
                   MOST_PAGES);
}

/* Adds a CUDA release that the catalog lacks. It shares the minimum drivers of its major version; a
 * new major version gets its first driver's branch. */
static void learn_release(updater *u, const char *version, const char *driver)
{
    const dl_release *older = dl_catalog_release(u->catalog, version);
    if (older && dl_eq(older->cuda, version)) {
        return;
    }
    DL_EACH (fresh, &u->report->releases) {
        if (dl_major(fresh->cuda) == dl_major(version) && !older) {
            older = fresh;
        }
    }
    dl_target checked = {0};
    dl_error unused;
    if (driver && dl_target_set(u->arena, &checked, "driver", driver, &unused) == DL_OK) {
        driver = checked.driver;
    } else {
        driver = NULL;
    }
    const char *branch = NULL;
    if (driver) {
        branch = dl_format(u->arena, "%" PRIu64, dl_major(driver));
    }
    dl_release release = older ? *older : (dl_release){.floor = {branch, branch}};
    if (!older || driver || !dl_dotted_starts(older->cuda, dl_major_minor(u->arena, version))) {
        release.driver[DL_LINUX] = driver;
        release.driver[DL_WINDOWS] = branch;
        release.max_gcc = NULL;
    }
    release.cuda = version;
    DL_PUSH(u->arena, &u->report->releases, release);
}

static dl_status list_manifests(updater *u, const char *product, dl_strs *versions, dl_error *err)
{
    dl_reply listing;
    DL_TRY(get_listing(u, DL_SOURCE_NVIDIA, dl_format(u->arena, "%s/redist/", product), &listing,
                       err));
    *versions = manifest_versions(u->arena, listing.body);
    DL_EACH (file, &u->known) {
        if (!listing.body[0] && dl_eq(file->kind, "manifest") && dl_eq(file->name, product)) {
            dl_strs_add(u->arena, versions, file->version);
        }
    }
    DL_SORT(versions, by_rising_version);
    return check_count(versions, DL_SOURCE_NVIDIA, err);
}

static dl_status update_product(updater *u, const char *product, dl_error *err)
{
    dl_strs versions = {0};
    DL_TRY(list_manifests(u, product, &versions, err));
    DL_VEC(dl_request *) requests = {0};
    DL_EACH (version, &versions) {
        dl_get get = {.source = DL_SOURCE_NVIDIA,
                      .path = manifest_path(u->arena, product, *version)};
        DL_PUSH(u->arena, &requests, dl_fetch_submit(u->arena, u->fetcher, &get));
    }
    for (size_t i = 0; i < requests.len; i++) {
        const char *version = versions.items[i], *driver = NULL;
        dl_catalog_file_list files = {0};
        dl_reply reply;
        DL_TRY(dl_fetch_wait(requests.items[i], &reply, err));
        if (reply.presence != DL_FOUND) {
            continue;
        }
        u->heard = true;
        DL_TRY(manifest_read(u->arena, &reply, product, version, &files, &driver, err));
        DL_PUSH(u->arena, &files,
                (dl_catalog_file){.kind = "manifest",
                                  .name = product,
                                  .version = version,
                                  .source = DL_SOURCE_NVIDIA,
                                  .path = manifest_path(u->arena, product, version)});
        DL_EACH (file, &files) {
            offer(u, file);
        }
        if (dl_eq(product, "cuda")) {
            learn_release(u, version, driver);
        }
    }
    return DL_OK;
}

static dl_status update_nvidia(updater *u, dl_error *err)
{
    DL_TRY(update_product(u, "cuda", err));
    return update_product(u, "cudnn", err);
}

static void offer_wheel(updater *u, const dl_index_file *wheel, const char *tag, bool publisher)
{
    dl_catalog_file file = {.kind = "wheel",
                            .source = wheel->source,
                            .path = wheel->path,
                            .sha256 = wheel->sha256,
                            .digest = publisher ? "publisher" : "mirror"};
    const char *platforms = wheel->wheel.platforms;
    dl_error unused;
    if (dl_eq(wheel->source, DL_SOURCE_PYTORCH) &&
        !dl_version_is_prerelease(&wheel->wheel.version) &&
        (dl_starts(platforms, "win") || strstr(platforms, "linux")) &&
        dl_catalog_file_check(u->arena, &file, &unused) == DL_OK && dl_eq(file.with, tag)) {
        offer(u, &file);
    }
}

static dl_status update_pytorch(updater *u, dl_error *err)
{
    dl_reply root;
    DL_TRY(get_listing(u, DL_SOURCE_PYTORCH, "", &root, err));
    dl_strs names = linked_names(u->arena, root.body), tags = {0};
    DL_EACH (tag, &u->catalog->tags) {
        DL_PUSH(u->arena, &names, *tag);
    }
    const char *oldest = "0";
    if (u->catalog->releases.len) {
        oldest = u->catalog->releases.items[0].cuda;
    }
    DL_EACH (name, &names) {
        const char *cuda = dl_tag_cuda(u->arena, *name);
        if (cuda && dl_compare_dotted(cuda, oldest) >= 0) {
            dl_strs_add(u->arena, &tags, *name);
        }
    }
    DL_TRY(check_count(&tags, DL_SOURCE_PYTORCH, err));
    dl_index *index = dl_index_open(u->arena, u->context, u->fetcher);
    dl_rules family = dl_catalog_rules(u->arena, u->catalog, "family", NULL, NULL, NULL);
    /* Two passes: the first only requests the pages, so that they download in parallel. */
    for (size_t i = 0, count = tags.len * family.len; i < 2 * count; i++) {
        const char *tag = tags.items[i % count / family.len];
        const char *project = family.items[i % family.len]->project;
        dl_feed feed = {.place = {DL_SOURCE_PYTORCH, dl_format(u->arena, "%s/", tag)}};
        dl_page *page = dl_index_page(index, &feed, project);
        dl_index_files wheels = {0};
        if (i >= count) {
            DL_TRY(dl_page_wheels(u->arena, page, project, &wheels, err));
        }
        DL_EACH (wheel, &wheels) {
            u->heard = true;
            offer_wheel(u, wheel, tag, root.publisher);
        }
    }
    return DL_OK;
}

/* Parses a name such as "Miniconda3-py310_25.11.1-1-Linux-x86_64.sh". False for another
 * system's. */
static bool read_installer_name(dl_arena *arena, const char *name, dl_catalog_file *file)
{
    static const char *const endings[][2] = {{"-Linux-x86_64.sh", "linux-x86_64"},
                                             {"-Linux-aarch64.sh", "linux-aarch64"},
                                             {"-Windows-x86_64.exe", "windows-x86_64"}};
    file->name = NULL;
    if (dl_starts(name, "Anaconda3-")) {
        file->name = "anaconda";
    } else if (dl_starts(name, "Miniconda3-")) {
        file->name = "miniconda";
    }
    for (size_t i = 0; file->name && i < DL_COUNT(endings); i++) {
        const char *middle = strchr(name, '-') + 1;
        if (!dl_ends(middle, endings[i][0])) {
            continue;
        }
        const char *version = dl_strndup(arena, middle, strlen(middle) - strlen(endings[i][0]));
        const char *bar = dl_starts(version, "py3") ? strchr(version, '_') : NULL;
        file->with = bar ? dl_format(arena, "3.%.*s", (int)(bar - version - 3), version + 3) : NULL;
        file->version = bar ? bar + 1 : version;
        file->platform = endings[i][1];
        return true;
    }
    return false;
}

/* A row of the listing holds a link, a size, a date and a SHA-256. */
static void offer_installer(updater *u, const char *folder, const char *row, bool publisher)
{
    dl_strs names = linked_names(u->arena, row);
    dl_strs words = dl_fields(u->arena, dl_lower(u->arena, row), "<> \t\r\n");
    dl_catalog_file file = {.kind = "python",
                            .source = DL_SOURCE_ANACONDA,
                            .digest = publisher ? "publisher" : "mirror",
                            .license = "Anaconda EULA"};
    DL_EACH (word, &words) {
        if (dl_is_sha256(*word)) {
            file.sha256 = *word;
        }
    }
    dl_error unused;
    if (names.len == 1 && file.sha256 && read_installer_name(u->arena, names.items[0], &file)) {
        file.path = dl_format(u->arena, "%s%s", folder, names.items[0]);
        if (dl_catalog_file_check(u->arena, &file, &unused) == DL_OK) {
            offer(u, &file);
        }
    }
}

static dl_status update_anaconda(updater *u, dl_error *err)
{
    static const char *const folders[] = {"archive/", "miniconda/"};
    for (size_t i = 0; i < DL_COUNT(folders); i++) {
        dl_reply listing;
        DL_TRY(get_listing(u, DL_SOURCE_ANACONDA, folders[i], &listing, err));
        const char *lower = dl_lower(u->arena, listing.body);
        for (const char *row = strstr(lower, "<tr"), *next = NULL; row; row = next) {
            next = strstr(row + 1, "<tr");
            const char *text = dl_strndup(u->arena, listing.body + (row - lower),
                                          next ? (size_t)(next - row) : strlen(row));
            offer_installer(u, folders[i], text, listing.publisher);
        }
    }
    return DL_OK;
}

static dl_status refuse_changes(const updater *u, dl_error *err)
{
    dl_buf text = {.arena = u->arena};
    size_t count = u->report->changes.len;
    for (size_t i = 0; i < DL_MIN(count, CHANGES_NAMED); i++) {
        const dl_digest_change *change = &u->report->changes.items[i];
        dl_buf_printf(&text, "\n  %s of the source %s: was %s, now %s", change->offered.path,
                      change->offered.source, change->known_sha256, change->offered.sha256);
    }
    dl_error_set(err, DL_EINTEGRITY, "the digest of %zu known file%s has changed:%s%s", count,
                 dl_plural(count), dl_buf_str(&text),
                 count > CHANGES_NAMED ? "\n  ... (--json lists all)" : "");
    return dl_hint(err, "the catalog was left as it is; try another mirror, or if the publisher "
                        "did replace the file, add --accept-changed");
}

static dl_status read_sources(updater *u, const dl_strs *chosen, dl_error *err)
{
    static const struct {
        const char *name;
        dl_status (*read)(updater *u, dl_error *err);
    } sources[] = {{DL_SOURCE_NVIDIA, update_nvidia},
                   {DL_SOURCE_PYTORCH, update_pytorch},
                   {DL_SOURCE_ANACONDA, update_anaconda}};
    DL_EACH (name, chosen) {
        bool known = false;
        for (size_t i = 0; i < DL_COUNT(sources); i++) {
            known = known || dl_eq_nocase(*name, sources[i].name);
        }
        if (!known) {
            return dl_fail(err, DL_EUSAGE, "update reads nvidia, pytorch and anaconda, not \"%s\"",
                           *name);
        }
    }
    for (size_t i = 0; i < DL_COUNT(sources); i++) {
        bool wanted = chosen->len == 0;
        DL_EACH (name, chosen) {
            wanted = wanted || dl_eq_nocase(*name, sources[i].name);
        }
        if (wanted) {
            dl_step(&u->context->events, "Reading the source %s", sources[i].name);
        }
        if (wanted && sources[i].read(u, err) != DL_OK) {
            return dl_wrap(err, "the catalog was left as it is");
        }
    }
    return DL_OK;
}

dl_status dl_update(dl_arena *arena, const dl_context *context, const dl_catalog *catalog,
                    dl_fetcher *fetcher, const dl_update_options *options, dl_update_report *report,
                    dl_error *err)
{
    *report = (dl_update_report){0};
    if (context->offline) {
        dl_error_set(err, DL_ENETWORK, "update needs the network, and --offline is set");
        return dl_hint(err, "update another home, and copy its catalog/updated.tsv into this one");
    }
    updater u = {.arena = arena,
                 .context = context,
                 .catalog = catalog,
                 .fetcher = fetcher,
                 .report = report};
    DL_TRY(dl_catalog_files_like(arena, catalog, &(dl_catalog_file){0}, &u.known, err));
    DL_EACH (file, &u.known) {
        remember(&u, file);
    }
    DL_TRY(read_sources(&u, &options->sources, err));
    if (!u.heard) {
        dl_error_set(err, DL_ENETWORK, "no source had a listing or a manifest to read");
        return dl_hint(err, "use mirrors that list their folders (--mirror, --source)");
    }
    if (report->changes.len && !options->accept_changed) {
        return refuse_changes(&u, err);
    }
    dl_catalog_file_list rows = {0};
    DL_EACH (change, &report->changes) {
        DL_PUSH(arena, &rows, change->offered);
    }
    DL_EACH (file, &report->files) {
        DL_PUSH(arena, &rows, *file);
    }
    if (options->dry_run || (!rows.len && !report->releases.len)) {
        return DL_OK;
    }
    return dl_catalog_learn(catalog, &rows, &report->releases, &context->events, err);
}
