/* Splits an image into layers by package. Each path is in only one layer, so a layer's bytes do not
 * depend on the rest of the stack, and two images with the same package share its layer. */
#include "image.h"

#include "dlenv/oci/layer.h"

/* A package of at least this size gets its own layer, until MOST_LAYERS is reached. */
#define LARGE_PACKAGE (4 * DL_MIB)
/* Other packages share layers by a hash of their name, so updating one changes only one layer. */
#define GROUPS 12
/* One layer for the bundle's tools, and one for the record. */
#define OWN_LAYERS 2
#define MOST_THREADS 32

static int largest_part_first(const void *a, const void *b)
{
    uint64_t first = (*(part *const *)a)->size, second = (*(part *const *)b)->size;
    return (first < second) - (first > second);
}

static image_layer *new_layer(const job *self, image_layers *layers, const char *title)
{
    image_layer *layer = DL_NEW(self->arena, image_layer);
    layer->title = title;
    DL_PUSH(self->arena, layers, layer);
    return layer;
}

static size_t group_of(const dl_artifact *artifact)
{
    size_t sum = 0;
    for (const char *c = artifact->name; c && *c; c++) {
        sum = (sum * 31 + (unsigned char)*c) % 65521;
    }
    return sum % GROUPS;
}

image_layers image_plan_layers(const job *self, image_layer *rest)
{
    DL_SCRATCH(scratch);
    DL_VEC(part *) parts = {0};
    DL_EACH (each, &self->parts) {
        DL_PUSH(scratch, &parts, *each);
    }
    DL_SORT(&parts, largest_part_first);
    size_t taken = GROUPS + OWN_LAYERS;
    if (self->image->base) {
        taken += self->image->base->manifest.layers.len;
    }
    image_layers all = {0}, groups = {0};
    for (size_t i = 0; i < GROUPS; i++) {
        new_layer(self, &groups, dl_format(self->arena, "small packages, group %zu", i + 1));
    }
    dl_map layer_of = {0};
    DL_EACH (item, &parts) {
        const part *each = *item;
        image_layer *layer = groups.items[group_of(each->artifact)];
        if (each->size >= LARGE_PACKAGE && taken + all.len < MOST_LAYERS) {
            layer = new_layer(self, &all, each->artifact->file);
        }
        dl_map_put(scratch, &layer_of, each->tag, layer);
    }
    DL_EACH (group, &groups) {
        DL_PUSH(self->arena, &all, *group);
    }
    DL_EACH (item, &self->layout) {
        image_layer *layer = rest;
        if ((*item)->owner) {
            layer = dl_map_get(&layer_of, (*item)->owner->tag);
        }
        DL_PUSH(self->arena, &layer->files, *item);
        layer->weight += (*item)->entry.size;
    }
    image_layers used = {0};
    DL_EACH (layer, &all) {
        if ((*layer)->files.len > 0) {
            DL_PUSH(self->arena, &used, *layer);
        }
    }
    return used;
}

typedef struct {
    image_layer *layer;
    char (*digests)[DL_SHA256_HEX]; /* one for each of its files */
} task;

typedef struct {
    const job *job;
    const dl_meter *meter;
    DL_VEC(task) tasks;
} queue;

/* One thread's state while it writes a layer. */
typedef struct {
    dl_arena *arena;
    const queue *queue;
    dl_layer *layer;
    reader buffers;
    dl_map folders; /* folders already added to the layer */
    bool hashes;    /* whether the current file is being hashed */
    uint64_t seen;  /* bytes of the current file so far */
} writer;

static dl_status see_bytes(void *user, const char *bytes, size_t size, dl_error *err)
{
    (void)err;
    writer *self = user;
    if (self->hashes) {
        dl_sha256_update(self->buffers.hash, bytes, size);
    }
    self->seen += size;
    self->queue->meter->advance(self->queue->meter->user, size);
    return DL_OK;
}

static dl_status copy_bytes(void *user, const char *bytes, size_t size, dl_error *err)
{
    const writer *self = user;
    DL_TRY(dl_layer_write(self->layer, bytes, size, err));
    return see_bytes(user, bytes, size, err);
}

/* Adds the folder and its parents to the layer, unless they are there already. */
static dl_status add_folder(writer *self, const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (dl_eq(path, ".") || dl_map_get(&self->folders, path)) {
        return DL_OK;
    }
    DL_TRY(add_folder(self, dl_path_parent(scratch, path), err));
    dl_map_put(self->arena, &self->folders, dl_strdup(self->arena, path), self);
    return dl_layer_add(self->layer, &(dl_entry){path, DL_DIRECTORY, .mtime = DL_BLOB_MTIME}, err);
}

/* Writes a file's bytes to the layer. As in an install, a digest that the zip states for a large
 * member is recorded without hashing. */
static dl_status add_contents(writer *self, placement *each, char *hex, dl_error *err)
{
    dl_entry *entry = &each->entry;
    const dl_zip *zip = each->member && each->owner ? each->owner->zip : NULL;
    self->hashes = !zip || !each->stated_sha256 || entry->sha256;
    self->seen = 0;
    if (zip) {
        DL_TRY(dl_layer_splice(self->layer, self->buffers.inflater, zip, each->member,
                               &(dl_sink){see_bytes, self}, err));
    } else {
        DL_TRY(placement_read(&self->buffers, each, &(dl_sink){copy_bytes, self}, err));
    }
    if (zip && !self->hashes) {
        entry->sha256 = each->stated_sha256;
        entry->has_crc = true;
        entry->crc = zip->records[each->member - zip->entries.items].crc;
        return DL_OK;
    }
    dl_sha256_finish(self->buffers.hash, hex);
    if (self->seen != entry->size || (entry->sha256 && !dl_eq(entry->sha256, hex))) {
        dl_error_set(err, DL_EINTEGRITY, "the source of %s does not match its digest", entry->path);
        return dl_hint(err, "check the bundle with `dlenv verify`");
    }
    entry->sha256 = hex;
    return DL_OK;
}

static dl_status add_placement(writer *self, placement *each, char *hex, dl_error *err)
{
    DL_SCRATCH(scratch);
    /* A package's bytecode records its source's mtime, so files from archives keep their mtimes. */
    bool has_own_time = each->owner && each->owner->tree && !each->bytes;
    if (!has_own_time || each->entry.kind != DL_REGULAR) {
        each->entry.mtime = DL_BLOB_MTIME;
    }
    dl_entry stored = each->entry;
    stored.path = dl_path_join(scratch, self->queue->job->image->prefix + 1, stored.path);
    if (stored.kind == DL_DIRECTORY) {
        return add_folder(self, stored.path, err);
    }
    DL_TRY(add_folder(self, dl_path_parent(scratch, stored.path), err));
    bool is_weights =
        each->owner && dl_is_set_file(each->owner->artifact) && stored.size >= LARGE_PACKAGE;
    DL_TRY(dl_layer_seek_repeats(self->layer, !is_weights, err));
    DL_TRY(dl_layer_add(self->layer, &stored, err));
    if (stored.kind == DL_SYMLINK) {
        return DL_OK;
    }
    return add_contents(self, each, hex, err);
}

static dl_status write_layer(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const queue *all = user;
    const task *own = &all->tasks.items[index];
    image_layer *layer = own->layer;
    writer self = {.arena = scratch, .queue = all, .buffers = reader_new(scratch)};
    DL_TRY(dl_layer_open(scratch, all->job->image->dir, &self.layer, err));
    for (size_t i = 0; i < layer->files.len; i++) {
        DL_TRY(add_placement(&self, layer->files.items[i], own->digests[i], err));
    }
    return dl_layer_finish(self.layer, layer->sha256, &layer->size, layer->diff_id, err);
}

static int heaviest_first(const void *a, const void *b)
{
    uint64_t first = ((const task *)a)->layer->weight, second = ((const task *)b)->layer->weight;
    return (first < second) - (first > second);
}

dl_status image_write_layers(const job *self, const image_layers *layers, dl_error *err)
{
    DL_SCRATCH(scratch);
    queue all = {.job = self};
    uint64_t total = 0;
    DL_EACH (layer, layers) {
        task next = {*layer, dl_alloc(self->arena, (*layer)->files.len, DL_SHA256_HEX)};
        DL_PUSH(scratch, &all.tasks, next);
        total += (*layer)->weight;
    }
    DL_SORT(&all.tasks, heaviest_first);
    all.meter = dl_meter_new(scratch, &self->context->events, "Writing layers", total);
    return dl_parallel(all.tasks.len, DL_MIN(dl_cpu_count(), MOST_THREADS), write_layer, &all, err);
}
