#include "dlenv/fetch/import.h"

#include <stdatomic.h>

#include "dlenv/archive.h"
#include "dlenv/pep.h"

#define METADATA_LIMIT (16 * DL_MIB)
#define HASH_TASK "Reading files"

/* Files in a folder with these names are adopted even if their digests are unknown. */
static const char *const likely_names[] = {
    "*.run", "*-archive.*", "cud*.exe", "cudnn*.tgz", "cudnn*.zip", "*conda3-*", "miniforge3-*",
};

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    dl_store *store;
    dl_imports *imports;
    dl_map by_digest, by_name; /* values are dl_label */
    dl_map named;              /* the paths that the user named individually */
    uint64_t total;
    _Atomic uint64_t done;
    char (*digests)[DL_SHA256_HEX];
} importer;

const char *dl_import_kind_name(dl_import_kind kind)
{
    static const char *const names[] = {"known", "wheel", "model", "other", "skipped", "damaged"};
    return names[kind];
}

/* Normalises a file name: tutorials and browsers drop a version's "+", or write "%2B" or a
 * space. */
static const char *loose_name(dl_arena *arena, const char *name)
{
    const char *lower = dl_replace(arena, dl_lower(arena, name), "%2b", "");
    return dl_replace(arena, dl_replace(arena, lower, "+", ""), " ", "");
}

static void know(importer *self, const char *sha256, dl_label label)
{
    dl_label *kept = DL_NEW(self->arena, dl_label);
    bool has_mirrors = label.source && !dl_eq(label.source, DL_SOURCE_URL) &&
                       !dl_eq(label.source, DL_SOURCE_LOCAL);
    *kept = has_mirrors ? label : (dl_label){.file = label.file};
    dl_map_put(self->arena, &self->by_digest, sha256, kept);
    if (label.file) {
        dl_map_put(self->arena, &self->by_name, loose_name(self->arena, label.file), kept);
    }
}

static dl_status know_lock(importer *self, const char *path, dl_error *err)
{
    dl_lock lock;
    DL_TRY(dl_lock_read(self->arena, path, &lock, err));
    DL_EACH (each, &lock.artifacts) {
        know(self, each->sha256,
             (dl_label){
                 .file = each->file, each->source, each->path, .restricted = each->restricted});
    }
    return DL_OK;
}

static dl_status know_catalog(importer *self, const dl_catalog *catalog, dl_error *err)
{
    dl_kept_list locks = {0};
    dl_catalog_file_list downloads = {0};
    dl_error ignored;
    DL_TRY(dl_store_kept(self->arena, self->store, &locks, err));
    DL_EACH (lock, &locks) {
        DL_EACH (digest, &lock->digests) {
            know(self, *digest, (dl_label){0});
        }
        if (lock->follows) {
            know_lock(self, lock->name, &ignored); /* only to learn the file names */
        }
    }
    DL_TRY(dl_catalog_files_like(self->arena, catalog, &(dl_catalog_file){0}, &downloads, err));
    DL_EACH (each, &downloads) {
        if (each->sha256 && each->path) {
            know(self, each->sha256,
                 (dl_label){.file = dl_path_name(each->path), each->source, each->path});
        }
    }
    return DL_OK;
}

static void add_file(importer *self, const char *path, uint64_t size)
{
    DL_PUSH(self->arena, self->imports, {.path = path, .size = size});
    self->total += size;
}

static bool is_within(const dl_strs *places, const char *file)
{
    DL_EACH (place, places) {
        size_t length = strlen(*place);
        if (dl_starts(file, *place) &&
            (!file[length] || file[length] == '/' || dl_ends(*place, "/"))) {
            return true;
        }
    }
    return false;
}

static dl_status gather(importer *self, const char *path, const dl_strs *left_alone, dl_error *err)
{
    dl_stat stat = dl_stat_path(path);
    dl_tree tree = {0};
    if (stat.kind == DL_REGULAR) {
        add_file(self, path, stat.size);
        dl_map_put(self->arena, &self->named, path, path);
        return DL_OK;
    }
    if (stat.kind != DL_DIRECTORY) {
        dl_error_set(err, DL_EUSAGE, "%s is neither a file nor a folder", path);
        return dl_hint(err, "check the path");
    }
    DL_TRY(dl_walk(self->arena, path, &tree, err));
    DL_EACH (entry, &tree) {
        const char *file = dl_path_join(self->arena, path, entry->path);
        if (is_within(left_alone, file)) {
            continue;
        }
        stat = dl_stat_path(file);
        if (stat.kind == DL_REGULAR && dl_eq(dl_path_name(file), DL_LOCK_FILE)) {
            if (know_lock(self, file, err) != DL_OK) {
                dl_warn(&self->context->events, "%s", err->message);
            }
        } else if (stat.kind == DL_REGULAR && !dl_is_litter(entry->path)) {
            add_file(self, file, stat.size);
        }
    }
    return DL_OK;
}

static void count_bytes(void *user, uint64_t bytes)
{
    importer *self = user;
    uint64_t done = atomic_fetch_add(&self->done, bytes) + bytes;
    dl_progress(&self->context->events, HASH_TASK, done, self->total);
}

static dl_status hash_one(void *user, size_t index, dl_error *err)
{
    importer *self = user;
    const char *path = self->imports->items[index].path;
    dl_status status =
        dl_hash_file(path, &(dl_meter){count_bytes, self}, self->digests[index], err);
    if (status == DL_OK || dl_interrupted() || dl_map_get(&self->named, path)) {
        return status;
    }
    dl_warn(&self->context->events, "%s", err->message);
    self->digests[index][0] = '\0';
    return DL_OK;
}

/* Builds a wheel name's tags, such as "py2.py3-none-any", from WHEEL's Build and Tag lines. */
static const char *tags_of(dl_arena *arena, const char *text)
{
    dl_strs lines = dl_lines(arena, text), sets[3] = {{0}};
    const char *build = "";
    DL_EACH (line, &lines) {
        dl_strs words = dl_fields(arena, dl_lower(arena, *line), ":- \t");
        if (words.len == 2 && dl_eq(words.items[0], "build")) {
            build = dl_format(arena, "%s-", words.items[1]);
        }
        for (size_t i = 0; words.len == 4 && dl_eq(words.items[0], "tag") && i < 3; i++) {
            dl_strs_add(arena, &sets[i], words.items[i + 1]);
        }
    }
    return dl_format(arena, "%s%s-%s-%s", build, dl_join(arena, &sets[0], "."),
                     dl_join(arena, &sets[1], "."), dl_join(arena, &sets[2], "."));
}

/* Returns the file's own name if it agrees with the wheel's metadata, or else a name built from the
 * metadata. Returns NULL if the file is not a wheel. */
static const char *wheel_name(dl_arena *arena, const char *path)
{
    DL_SCRATCH(scratch);
    dl_error ignored;
    char *text = NULL, *tags = NULL;
    dl_metadata metadata;
    dl_wheel_name parsed;
    if (dl_zip_read_member(scratch, path, "*.dist-info/METADATA", METADATA_LIMIT, &text, NULL,
                           &ignored) != DL_OK ||
        !text || dl_metadata_parse(scratch, text, &metadata, &ignored) != DL_OK) {
        return NULL;
    }
    const char *name = dl_path_name(path);
    if (dl_wheel_name_parse(scratch, name, &parsed) && !dl_file_name_fault(name) &&
        !strpbrk(name, " (") && dl_eq(parsed.name, metadata.name) &&
        dl_version_compare(&parsed.version, &metadata.version) == 0) {
        return name;
    }
    if (dl_zip_read_member(scratch, path, "*.dist-info/WHEEL", DL_MIB, &tags, NULL, &ignored) !=
            DL_OK ||
        !tags) {
        return NULL;
    }
    name = dl_format(arena, "%s-%s-%s.whl", dl_replace(scratch, metadata.name, "-", "_"),
                     metadata.version.text, tags_of(scratch, tags));
    if (dl_wheel_name_parse(scratch, name, &parsed) && !dl_file_name_fault(name)) {
        return name;
    }
    return NULL;
}

static bool is_likely(dl_arena *arena, const char *name)
{
    for (size_t i = 0; i < DL_COUNT(likely_names); i++) {
        if (dl_glob(likely_names[i], dl_lower(arena, name))) {
            return true;
        }
    }
    return false;
}

static dl_label classify(importer *self, dl_import *item, bool all)
{
    dl_arena *arena = self->arena;
    const char *name = dl_path_name(item->path);
    const dl_label *known = dl_map_get(&self->by_digest, item->sha256);
    const dl_label *namesake = dl_map_get(&self->by_name, loose_name(arena, name));
    const char *wheel = known && known->file ? NULL : wheel_name(arena, item->path);
    dl_label label = {.file = dl_or(wheel, name)};
    if (known && known->file) {
        label = *known;
    }
    label.imported = wheel || (known && dl_ends(label.file, ".whl"));
    if (known || wheel) {
        item->kind = known ? DL_IMPORT_KNOWN : DL_IMPORT_WHEEL;
        if (!known && namesake) {
            dl_warn(&self->context->events,
                    "%s is not the %s that the catalog or a lock names: its digest differs",
                    item->path, namesake->file);
        }
    } else if (namesake || dl_ends(dl_lower(arena, name), ".whl")) {
        item->kind = DL_IMPORT_DAMAGED;
        if (namesake) {
            item->reason = dl_format(arena, "its SHA-256 is not that of %s", namesake->file);
        } else {
            item->reason = "it is not a zip with a wheel's metadata";
        }
    } else {
        bool wanted = all || dl_map_get(&self->named, item->path) || is_likely(arena, name);
        item->kind = wanted ? DL_IMPORT_OTHER : DL_IMPORT_SKIPPED;
    }
    item->file = label.file;
    return label;
}

/* Withdraws earlier imports of the same name: new locks are offered only the latest. */
static dl_status withdraw_namesakes(importer *self, const dl_map *latest, dl_error *err)
{
    dl_items offered;
    DL_TRY(dl_store_imported(self->arena, self->store, &offered, err));
    DL_EACH (wheel, &offered) {
        const dl_import *item = dl_map_get(latest, wheel->label.file);
        if (item && wheel->sha256 && !dl_eq(item->sha256, wheel->sha256)) {
            dl_step(&self->context->events, "%s replaces another %s in new locks", item->path,
                    item->file);
            DL_TRY(dl_store_withdraw(self->store, wheel->sha256, err));
        }
    }
    return DL_OK;
}

static dl_status adopt_all(importer *self, bool all, dl_error *err)
{
    size_t count = self->imports->len;
    dl_label *labels = DL_ARRAY(self->arena, dl_label, count);
    uint64_t needed = 0, largest = 0;
    dl_blob blob;
    dl_map latest = {0};
    for (size_t i = 0; i < count; i++) {
        dl_import *item = &self->imports->items[i];
        item->kind = DL_IMPORT_SKIPPED;
        if (*self->digests[i]) {
            item->sha256 = self->digests[i];
            labels[i] = classify(self, item, all);
        }
        if (item->kind < DL_IMPORT_SKIPPED) {
            DL_TRY(dl_store_find(self->arena, self->store, item->sha256, item->size, &blob, err));
            item->was_present = blob.path != NULL;
            needed += item->was_present ? 0 : item->size;
            largest = DL_MAX(largest, item->size);
        }
    }
    DL_TRY(dl_store_require_space(self->store, needed, largest, err));
    for (size_t i = 0; i < count; i++) {
        const dl_import *item = &self->imports->items[i];
        if (item->kind < DL_IMPORT_SKIPPED) {
            dl_detail(&self->context->events, "adopting %s", item->path);
            DL_TRY(dl_store_adopt(self->arena, self->store, item->path, item->sha256, &labels[i],
                                  &blob, err));
            dl_map_put(self->arena, &latest, item->file, item);
        }
    }
    return withdraw_namesakes(self, &latest, err);
}

dl_status dl_import_files(dl_arena *arena, const dl_context *context, dl_store *store,
                          const dl_catalog *catalog, const dl_import_options *options,
                          dl_imports *imports, dl_error *err)
{
    importer self = {.arena = arena, .context = context, .store = store, .imports = imports};
    *imports = (dl_imports){0};
    DL_TRY(know_catalog(&self, catalog, err));
    DL_EACH (path, &options->locks) {
        DL_TRY(know_lock(&self, *path, err));
    }
    DL_EACH (path, &options->paths) {
        DL_TRY(gather(&self, *path, &options->left_alone, err));
    }
    self.digests = dl_alloc(arena, imports->len, DL_SHA256_HEX);
    dl_status status = dl_parallel(imports->len, dl_cpu_count(), hash_one, &self, err);
    dl_finished(&context->events, HASH_TASK);
    if (status != DL_OK) {
        return status;
    }
    return adopt_all(&self, options->all, err);
}
