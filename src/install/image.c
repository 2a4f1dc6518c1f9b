/* Builds an image by planning an install without performing it. The job's folder is a scratch one,
 * for the archives that must be unpacked to be read. The record's folder is the prefix's path
 * inside the image. */
#include "image.h"

#include "dlenv/base/problems.h"
#include "dlenv/platform/staging.h"

#define BY_DOCKERFILE "or run `dlenv install` in a Dockerfile, as docs/cluster.md shows"

static void refuse(dl_arena *arena, dl_problems *problems, const dl_artifact *artifact,
                   const char *reason, const char *remedy)
{
    dl_error err;
    dl_error_set(&err, DL_ENOFIT, "an image cannot hold %s: %s", artifact->file, reason);
    dl_error_hint(&err, "%s", remedy);
    dl_problems_add(arena, problems, artifact->file, &err);
}

static bool is_skipped(const dl_image_options *options, const dl_artifact *artifact)
{
    if (dl_is_base(artifact)) {
        return true; /* the base image is the bottom of the image, unless the user names another */
    }
    return dl_strs_has(&options->skipped, artifact->name) ||
           (artifact->carry_only && dl_strs_has(&options->skipped, dl_kind_name(artifact->kind)));
}

static const char *skip_hint(dl_arena *arena, const dl_artifact *artifact)
{
    const char *name = artifact->carry_only ? dl_kind_name(artifact->kind) : artifact->name;
    return dl_format(arena, "add --skip %s to go without that", dl_quote_sh(arena, name));
}

static dl_status check_prefix(const dl_image_options *options, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *prefix = options->prefix;
    if (*prefix != '/' || dl_relative_path_fault(prefix + 1) || strpbrk(prefix, ":;")) {
        dl_error_set(err, DL_EUSAGE, "%s cannot be the prefix in an image", prefix);
        return dl_hint(err, "give --prefix a plain absolute path, such as /opt/dlenv");
    }
    for (const char *path = prefix; options->base && !dl_eq(path, "/");
         path = dl_path_parent(scratch, path)) {
        dl_file_kind kind = dl_oci_base_kind(options->base, path);
        if (kind != DL_ABSENT && (kind != DL_DIRECTORY || path == prefix)) {
            dl_error_set(err, DL_EUSAGE, "%s has %s already", options->base->name, path);
            return dl_hint(err, "choose another --prefix, or another --base");
        }
    }
    return DL_OK;
}

dl_status dl_image_check(const dl_image_options *options, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_lock *lock = &options->bundle->lock;
    if (lock->target.os != DL_LINUX) {
        dl_error_set(err, DL_ENOFIT, "the lock is for Windows, and dlenv's images are Linux's");
        return dl_hint(err, "make the bundle again with --os linux");
    }
    if (dl_host_os() != DL_LINUX) {
        dl_error_set(err, DL_ENOFIT, "dlenv cannot write an image on Windows");
        return dl_hint(err, "run the same command in WSL, with the bundle's Tools/dlenv");
    }
    DL_TRY(check_prefix(options, err));
    dl_problems problems = {0};
    DL_EACH (artifact, &lock->artifacts) {
        if (artifact->carry_only && !is_skipped(options, artifact)) {
            refuse(scratch, &problems, artifact,
                   "the bundle only carries it, for the machine itself",
                   skip_hint(scratch, artifact));
        } else if (!artifact->carry_only && dl_is_built_at_install(artifact)) {
            refuse(scratch, &problems, artifact, "it is compiled when it is installed",
                   "bundle its wheel with --find-links, " BY_DOCKERFILE);
        }
    }
    return dl_problems_report(&problems, err);
}

/* Refuses installers. Call it before the kinds' `prepare`, which would run them. */
static dl_status refuse_programs(const job *self, dl_error *err)
{
    dl_problems problems = {0};
    DL_EACH (each, &self->parts) {
        const dl_artifact *artifact = (*each)->artifact;
        if ((*each)->packing != PACKED_PROGRAM) {
            continue;
        }
        const char *remedy = "bundle again with --toolkit components, " BY_DOCKERFILE;
        if (dl_is_python(artifact)) {
            remedy = "bundle again with --with-python in place of --conda, " BY_DOCKERFILE;
        }
        refuse(self->arena, &problems, artifact, "it is an installer, which must be run", remedy);
    }
    return dl_problems_report(&problems, err);
}

static bool has_link_script(const job *self, const dl_artifact *artifact)
{
    if (!dl_is_conda(artifact)) {
        return false;
    }
    const char *name = dl_conda_link_script(self->arena, artifact, DL_LINUX);
    return job_placement(self, dl_path_join(self->arena, DL_CONDA_FOLDER, name)) != NULL;
}

/* Refuses any artifact that would be missing or incomplete in the image, unless the user skips
 * it. */
static dl_status refuse_unplaced(const job *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map placed = {0};
    DL_EACH (each, &self->parts) {
        if ((*each)->is_read && (*each)->area) {
            dl_map_put(scratch, &placed, (*each)->artifact->sha256, *each);
        }
    }
    dl_problems problems = {0};
    DL_EACH (artifact, &self->lock->artifacts) {
        if (is_skipped(self->image, artifact)) {
            continue;
        }
        if (!dl_map_get(&placed, artifact->sha256)) {
            refuse(scratch, &problems, artifact, "an install puts none of it in the prefix",
                   skip_hint(scratch, artifact));
        } else if (has_link_script(self, artifact)) {
            refuse(scratch, &problems, artifact, "it has a link script, which must be run",
                   dl_format(scratch, "%s, " BY_DOCKERFILE, skip_hint(scratch, artifact)));
        }
    }
    return dl_problems_report(&problems, err);
}

static dl_status plan(job *self, dl_error *err)
{
    DL_TRY(job_open(self, err));
    self->record.dir = self->image->prefix;
    self->future.is_image = true;
    DL_TRY(job_plan(self, err));
    DL_TRY(refuse_programs(self, err));
    DL_TRY(job_find_sources(self, err));
    job_plan_areas(self);
    CALL_KINDS(self, check, err);
    DL_TRY(job_plan_tools(self, err));
    DL_TRY(job_verify_sources(self, err));
    return job_open_zips(self, err);
}

static dl_status write_to_file(void *file, const char *bytes, size_t size, dl_error *err)
{
    return dl_file_write(file, bytes, size, err);
}

/* Writes conda's variable files and the top two levels of folders into the scratch folder, because
 * the prefix's environment is computed from them. */
static dl_status write_settings(const job *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    reader buffers = reader_new(scratch);
    DL_EACH (item, &self->layout) {
        const dl_entry *entry = &(*item)->entry;
        bool is_setting = dl_starts(entry->path, DL_CONDA_FOLDER "/etc/conda/env_vars.d/") ||
                          dl_eq(entry->path, DL_CONDA_FOLDER "/conda-meta/state");
        if (entry->kind == DL_DIRECTORY && !dl_glob("*/*/*", entry->path)) {
            DL_TRY(dl_make_dirs(job_path(self, entry->path), err));
        } else if (entry->kind == DL_REGULAR && is_setting) {
            dl_file *file = NULL;
            const char *path = job_path(self, entry->path);
            DL_TRY(dl_make_dirs(dl_path_parent(scratch, path), err));
            DL_TRY(dl_file_open(scratch, path, DL_OPEN_NEW, &file, err));
            DL_TRY(placement_read(&buffers, *item, &(dl_sink){write_to_file, file}, err));
            DL_TRY(dl_file_close(file, err));
        }
    }
    return DL_OK;
}

static placement *add_file(const job *self, image_layer *layer, placement wanted)
{
    placement *added = DL_NEW(self->arena, placement);
    *added = wanted;
    added->entry.kind = DL_REGULAR;
    DL_PUSH(self->arena, &layer->files, added);
    layer->weight += added->entry.size;
    return added;
}

static placement *add_text(const job *self, image_layer *layer, const char *path, const char *text)
{
    size_t size = strlen(text);
    dl_entry entry = {path, .size = size, .sha256 = dl_sha256_of(self->arena, text, size)};
    return add_file(self, layer, (placement){entry, .bytes = text});
}

static image_layer *tools_layer(const job *self)
{
    image_layer *layer = DL_NEW(self->arena, image_layer);
    layer->title = "dlenv";
    DL_EACH (each, &self->engine->tools) {
        dl_entry entry = {each->path, .executable = !dl_ends(each->path, ".txt"),
                          .size = dl_stat_path(each->source).size, .sha256 = each->sha256};
        add_file(self, layer, (placement){entry, .file = each->source});
    }
    return layer;
}

static void list_layer(const job *self, const image_layer *layer, dl_entries *files)
{
    DL_EACH (each, &layer->files) {
        if (!(*each)->unlisted) {
            DL_PUSH(self->arena, files, (*each)->entry);
        }
    }
}

/* Adds the scripts, the lock, and the listing and record that `verify` reads, to the last layer. */
static dl_status add_records(job *self, const image_layers *layers, image_layer *last,
                             dl_error *err)
{
    job_add_own_scripts(self);
    DL_EACH (each, &self->scripts) {
        placement *added = add_text(self, last, each->path, image_text(self, each->text));
        added->entry.executable = each->executable;
    }
    dl_entries files = {0};
    DL_EACH (each, &last->files) {
        (*each)->entry.mtime = DL_BLOB_MTIME;
    }
    DL_EACH (layer, layers) {
        list_layer(self, *layer, &files);
    }
    list_layer(self, last, &files);
    dl_entries_sort(&files);
    char *listing = NULL;
    const char *staged = dl_journal_stage(self->journal, self->dir);
    DL_TRY(dl_listing_write(staged, &files, err));
    DL_TRY(dl_read_file(self->arena, staged, DL_GIB, &listing, NULL, err));
    add_text(self, last, DL_LISTING_FILE, listing);
    dl_record record = self->record;
    record.bundles = (dl_strs){0};
    record.copy = false;
    add_text(self, last, DL_RECORD_FILE, image_text(self, dl_record_text(self->arena, &record)));
    return DL_OK;
}

static dl_status write_layers(job *self, image_layers *layers, dl_error *err)
{
    DL_TRY(dl_journal_begin(self->arena, self->context, self->dir, NULL, &self->journal, err));
    DL_TRY(job_unpack(self, err));
    CALL_KINDS(self, prepare, err);
    DL_TRY(job_open_zips(self, err)); /* the kinds may have added parts */
    DL_TRY(job_unpack(self, err));
    DL_TRY(job_lay_out(self, err));
    DL_TRY(refuse_unplaced(self, err));
    DL_TRY(write_settings(self, err));
    image_layer *last = DL_NEW(self->arena, image_layer);
    last->title = "the prefix's scripts and record";
    *layers = image_plan_layers(self, last);
    if (self->engine->tools.len > 0) {
        DL_PUSH(self->arena, layers, tools_layer(self));
    }
    DL_TRY(image_write_layers(self, layers, err));
    DL_EACH (each, &last->files) {
        DL_TRY(job_hash_placement(self, *each, err));
    }
    DL_TRY(add_records(self, layers, last, err));
    DL_TRY(image_write_layers(self, &(image_layers){&last, 1, 1}, err));
    DL_PUSH(self->arena, layers, last);
    return DL_OK;
}

static void remove_folder(void *path)
{
    dl_error ignored;
    dl_remove_tree(path, &ignored);
}

dl_status dl_image_write(dl_arena *arena, const dl_context *context,
                         const dl_image_options *options, dl_oci_manifest *image, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_bundle *bundle = options->bundle;
    DL_TRY(dl_image_check(options, err));
    const char *work = dl_oci_layout_scratch(scratch, dl_path_absolute(scratch, options->dir));
    dl_install_options install = {.lock = &bundle->lock,
                                  .bundle = bundle,
                                  .wheels = DL_WHEELS_ALWAYS,
                                  .no_bytecode = true,
                                  .copy = true};
    job self = {.arena = scratch,
                .context = context,
                .options = &install,
                .lock = &bundle->lock,
                .dir = work,
                .image = options,
                .report = DL_NEW(scratch, dl_install_report)};
    image_layers layers = {0};
    dl_status status = plan(&self, err);
    if (status == DL_OK) {
        status = dl_oci_layout_open(scratch, &context->events, options->dir, err);
    }
    if (status == DL_OK) {
        dl_defer(scratch, remove_folder, (void *)work);
        status = dl_require_space(options->dir, dl_lock_size(self.lock), "the image", err);
    }
    if (status == DL_OK) {
        status = write_layers(&self, &layers, err);
    }
    DL_TRY(job_await_hashing(&self, err)); /* a digest mismatch explains any other failure */
    DL_TRY(status);
    if (options->base) {
        DL_EACH (layer, &options->base->manifest.layers) {
            DL_TRY(dl_oci_layout_add(options->dir, layer, err));
        }
    }
    *image = image_manifest(arena, &self, &layers);
    DL_TRY(dl_remove_tree(work, err));
    dl_try_flush_disk(options->dir);
    return dl_oci_layout_finish(options->dir, image, options->name, options->tag, err);
}
