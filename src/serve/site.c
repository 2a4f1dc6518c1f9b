/* Exports a static site with the same addresses as the server. It keeps every exported lock, and
 * builds its pages from all of them. Pages are written last, so they never link to a missing
 * file. */
#include "listing.h"

#define LARGEST_METADATA (16 * DL_MIB)

typedef struct {
    const char *feed, *project;
    listed_files files;
} site_page;

typedef struct {
    dl_arena *arena;
    const char *dir;
    dl_map digests; /* by address, and by a wheel's file name */
    dl_map by_address;
    DL_VEC(site_page *) pages;
    dl_strs feeds;
    dl_strs channels; /* their addresses */
    dl_map records;   /* maps a channel's address to its dl_conda_records */
    dl_map listed;    /* addresses of the conda packages in `records` */
} site;

static dl_status write_at(const site *tree, const char *address, const char *text, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = dl_path_join(scratch, tree->dir, address);
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, path), err));
    return dl_write_text(path, text, err);
}

static dl_status claim(site *tree, const char *key, const char *sha256, dl_error *err)
{
    const char *taken = dl_map_get(&tree->digests, key);
    if (taken && !dl_eq(taken, sha256)) {
        dl_error_set(err, DL_EUSAGE, "%s has other bytes as %s for another lock", tree->dir, key);
        return dl_hint(err, "export this lock to a folder of its own");
    }
    dl_map_put(tree->arena, &tree->digests, key, sha256);
    return DL_OK;
}

/* Claims each file's address, and each wheel's name too, since a page can list a name only once. */
static dl_status claim_addresses(site *tree, const dl_lock *lock, dl_error *err)
{
    DL_EACH (artifact, &lock->artifacts) {
        DL_TRY(claim(tree, listing_of(tree->arena, artifact).address, artifact->sha256, err));
        if (dl_is_wheel(artifact)) {
            DL_TRY(claim(tree, artifact->file, artifact->sha256, err));
        }
    }
    return DL_OK;
}

static bool holds(const char *path, const dl_blob *blob)
{
    dl_stat there = dl_stat_path(path), own = dl_stat_path(blob->path);
    dl_error ignored;
    char found[DL_SHA256_HEX];
    if (there.kind != DL_REGULAR || there.size != blob->size) {
        return false;
    }
    bool is_hard_link = there.device == own.device && there.inode == own.inode;
    return !is_hard_link && dl_hash_file(path, NULL, found, &ignored) == DL_OK &&
           dl_eq(found, blob->sha256);
}

static dl_status place_file(const site *tree, dl_store *store, const dl_artifact *artifact,
                            dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *address = listing_of(scratch, artifact).address;
    const char *path = dl_path_join(scratch, tree->dir, address);
    dl_blob blob;
    DL_TRY(dl_store_find(scratch, store, artifact->sha256, artifact->size, &blob, err));
    if (!blob.path) {
        dl_error_set(err, DL_EFAIL, "%s is not in the store", artifact->file);
        return dl_hint(err, "run `dlenv fetch` on the lock first");
    }
    if (!holds(path, &blob)) {
        const char *staged = dl_temp_name(scratch, path);
        DL_TRY(dl_make_dirs(dl_path_parent(scratch, path), err));
        /* No hard link: a chown or chmod for the web server would change the store too. */
        if (!dl_try_clone(blob.path, staged)) {
            DL_TRY(dl_copy_file(blob.path, staged, NULL, NULL, err));
        }
        DL_TRY(dl_rename(staged, path, err));
    }
    const char *metadata = NULL;
    if (dl_is_wheel(artifact)) {
        metadata = listing_metadata(scratch, store, blob.sha256, blob.path);
    }
    if (!metadata) {
        return DL_OK;
    }
    return write_at(tree, dl_format(scratch, "%s" METADATA_SUFFIX, address), metadata, err);
}

static void list_on(site *tree, const char *feed, const char *project, const listed_file *file)
{
    dl_arena *arena = tree->arena;
    const char *address = dl_format(arena, "%s%s/", feed, project);
    site_page *page = dl_map_get(&tree->by_address, address);
    if (!page) {
        page = DL_NEW(arena, site_page);
        *page = (site_page){.feed = feed, .project = project};
        dl_map_put(arena, &tree->by_address, address, page);
        DL_PUSH(arena, &tree->pages, page);
        dl_strs_add(arena, &tree->feeds, feed);
    }
    listing_add(arena, &page->files, file);
}

static void list_wheels(site *tree, const dl_lock *lock)
{
    dl_arena *arena = tree->arena;
    DL_EACH (artifact, &lock->artifacts) {
        DL_SCRATCH(scratch);
        dl_error ignored;
        char *metadata = NULL;
        listed_file file = listing_of(arena, artifact);
        if (!dl_is_wheel(artifact)) {
            continue;
        }
        if (dl_read_file(scratch,
                         dl_format(scratch, "%s/%s" METADATA_SUFFIX, tree->dir, file.address),
                         LARGEST_METADATA, &metadata, NULL, &ignored) == DL_OK) {
            listing_describe(arena, metadata, &file);
        }
        const char *project = dl_pep_name(arena, artifact->name);
        list_on(tree, PYPI_FOLDER, project, &file);
        if (lock->cu_tag) {
            list_on(tree, dl_format(arena, PYTORCH_FOLDER "%s/", lock->cu_tag), project, &file);
        }
    }
}

static void list_conda_packages(site *tree, const dl_lock *lock)
{
    dl_arena *arena = tree->arena;
    DL_EACH (artifact, &lock->artifacts) {
        const char *address = listing_address(arena, artifact->source, artifact->path);
        if (!artifact->conda || !address || dl_map_get(&tree->listed, address)) {
            continue;
        }
        dl_map_put(arena, &tree->listed, address, address);
        const char *channel = dl_path_parent(arena, dl_path_parent(arena, address));
        dl_conda_records *records = dl_map_get(&tree->records, channel);
        if (!records) {
            records = DL_NEW(arena, dl_conda_records);
            dl_map_put(arena, &tree->records, channel, records);
            DL_PUSH(arena, &tree->channels, channel);
        }
        DL_PUSH(arena, records, artifact->conda->record);
    }
}

static dl_status write_channel(const site *tree, const char *channel, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_conda_records *records = dl_map_get(&tree->records, channel);
    dl_strs subdirs = DL_STRS(scratch, DL_CONDA_NOARCH);
    DL_EACH (record, records) {
        dl_strs_add(scratch, &subdirs, record->subdir);
    }
    DL_EACH (subdir, &subdirs) {
        DL_TRY(write_at(tree, dl_format(scratch, "%s/%s/repodata.json", channel, *subdir),
                        dl_conda_repodata_text(scratch, records, *subdir), err));
    }
    return DL_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const listed_file *)a)->name, ((const listed_file *)b)->name);
}

static dl_status write_feed(const site *tree, const char *feed, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs projects = {0};
    DL_EACH (each, &tree->pages) {
        site_page *page = *each;
        if (dl_eq(page->feed, feed)) {
            DL_SORT(&page->files, by_name);
            const char *address = dl_format(scratch, "%s%s/", feed, page->project);
            DL_TRY(write_at(
                tree, dl_format(scratch, "%sindex.html", address),
                simple_project_page(scratch, address, page->project, &page->files, false), err));
            DL_PUSH(scratch, &projects, page->project);
        }
    }
    return write_at(tree, dl_format(scratch, "%sindex.html", feed),
                    simple_root_page(scratch, &projects, false), err);
}

static dl_status read_earlier(site *tree, dl_error *err)
{
    const char *folder = dl_path_join(tree->arena, tree->dir, DL_REMOTE_LOCKS);
    dl_strs names = {0};
    if (dl_is_dir(folder)) {
        DL_TRY(dl_list_dir(tree->arena, folder, &names, err));
    } else if (dl_exists(tree->dir)) {
        DL_TRY(dl_list_dir(tree->arena, tree->dir, &names, err));
        DL_EACH (name, &names) {
            if (!dl_is_litter(*name)) {
                dl_error_set(err, DL_EUSAGE, "%s holds other files, and is not a site", tree->dir);
                return dl_hint(err, "give a new or empty folder, or that of an earlier export");
            }
        }
    }
    DL_EACH (name, &names) {
        dl_lock earlier;
        if (dl_is_sha256(*name)) {
            DL_TRY(
                dl_lock_read(tree->arena, dl_path_join(tree->arena, folder, *name), &earlier, err));
            DL_TRY(claim_addresses(tree, &earlier, err));
            list_wheels(tree, &earlier);
            list_conda_packages(tree, &earlier);
        }
    }
    return dl_make_dirs(folder, err);
}

dl_status dl_site_export(const dl_context *context, dl_store *store, const dl_lock *lock,
                         const char *dir, dl_error *err)
{
    DL_SCRATCH(arena);
    site tree = {.arena = arena, .dir = dir};
    const char *text = dl_lock_text(arena, lock);
    DL_TRY(dl_hold_folder(arena, dir, &context->events, err));
    DL_TRY(read_earlier(&tree, err));
    DL_TRY(claim_addresses(&tree, lock, err));
    DL_EACH (artifact, &lock->artifacts) {
        DL_TRY(place_file(&tree, store, artifact, err));
    }
    DL_TRY(write_at(&tree,
                    dl_format(arena, DL_REMOTE_LOCKS "%s", dl_sha256_of(arena, text, strlen(text))),
                    text, err));
    list_wheels(&tree, lock);
    list_conda_packages(&tree, lock);
    DL_EACH (channel, &tree.channels) {
        DL_TRY(write_channel(&tree, *channel, err));
    }
    DL_EACH (feed, &tree.feeds) {
        DL_TRY(write_feed(&tree, *feed, err));
    }
    DL_TRY(write_at(&tree, "requirements.txt", dl_lock_requirements(arena, lock, NULL), err));
    return write_at(&tree, DL_LOCK_FILE, text, err);
}
