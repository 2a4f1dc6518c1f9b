/* What a build adds to a lock: a wheel, a source, or both for an editable project. */
#include "../rows.h"
#include "choose_build.h"

#define LARGEST_METADATA (16 * DL_MIB)

static dl_store *store_of(const wheel_builder *b)
{
    return dl_fetcher_store(b->p->fetcher);
}

static const dl_built_from *copy_of(dl_arena *arena, dl_built_from from)
{
    dl_built_from *copy = DL_NEW(arena, dl_built_from);
    *copy = from;
    return copy;
}

static dl_status check_identity(const source_job *job, const char *name, const dl_version *version,
                                dl_error *err)
{
    dl_version listed;
    if (job->name && !dl_eq(job->name, name)) {
        dl_error_set(err, DL_EFAIL, "the source that is given for %s is that of %s", job->name,
                     name);
        return dl_hint(err, "ask for it as %s", name);
    }
    if (job->version && dl_version_parse(job->arena, job->version, &listed) &&
        dl_version_compare_public(&listed, version) != 0) {
        dl_error_set(err, DL_EFAIL, "the archive of %s builds version %s", job->title,
                     version->text);
        return dl_hint(err, "choose another version, or name that archive by its URL");
    }
    return DL_OK;
}

/* Puts a file in the store as a local one, since it cannot be downloaded from anywhere. */
static dl_status adopt(source_job *job, const char *path, dl_artifact *artifact, dl_error *err)
{
    dl_blob blob;
    dl_label label = {.file = artifact->file, .source = DL_SOURCE_LOCAL, .path = artifact->file};
    DL_TRY(dl_store_adopt(job->arena, store_of(job->b), path, NULL, &label, &blob, err));
    artifact->source = DL_SOURCE_LOCAL;
    artifact->path = artifact->file;
    artifact->sha256 = dl_strdup(job->arena, blob.sha256);
    artifact->size = blob.size;
    return DL_OK;
}

static const char *archive_ending(const source_job *job)
{
    static const char *const endings[] = {".zip", ".tar.xz", ".tar"};
    for (size_t i = 0; job->from.file && i < DL_COUNT(endings); i++) {
        if (dl_ends(job->from.file, endings[i])) {
            return endings[i];
        }
    }
    return job->from.file ? ".tar.gz" : ".tar";
}

static dl_status add_source(source_job *job, dl_artifact source, dl_source_install install,
                            dl_error *err)
{
    dl_source_install *kept = DL_NEW(job->arena, dl_source_install);
    dl_built_from from = job->from;
    *kept = install;
    kept->editable = job->editable;
    from.with = (dl_strs){0};
    source.kind = DL_KIND_SOURCE;
    source.file =
        dl_format(job->arena, "%s-%s%s", source.name, source.version, archive_ending(job));
    source.origin = from.file ? from.origin : DL_DIGEST_BUILT;
    source.built_from = copy_of(job->arena, from);
    source.install = kept;
    if (job->archive.page && !job->archive.local) {
        source.source = from.source;
        source.path = from.path;
        source.sha256 = from.sha256;
        source.size = dl_stat_path(job->packed).size;
    } else {
        DL_TRY(adopt(job, job->packed, &source, err));
    }
    DL_PUSH(job->arena, &job->product.artifacts, source);
    return DL_OK;
}

/* The source is repacked with the files that the build generated in it, such as a _version.py. */
static dl_status make_editable(source_job *job, const char *name, dl_made_wheel *wheel,
                               dl_error *err)
{
    dl_strs generated;
    const char *tree = dl_editable_tree(job->arena, job->b->target->os, name);
    DL_TRY(dl_builder_make_editable(&job->backend, &job->files, tree, wheel, &generated, err));
    if (generated.len == 0) {
        return DL_OK;
    }
    DL_EACH (file, &job->files) {
        if (dl_stat_link(dl_path_join(job->arena, job->backend.root, *file)).kind != DL_ABSENT) {
            DL_PUSH(job->arena, &generated, *file);
        }
    }
    dl_strs_sort(&generated);
    job->files = generated;
    return pack_source(job, job->backend.root, err);
}

static dl_status read_metadata(dl_arena *arena, const char *wheel, dl_metadata *metadata,
                               dl_error *err)
{
    char *text = NULL;
    DL_TRY(dl_zip_read_member(arena, wheel, "*.dist-info/METADATA", LARGEST_METADATA, &text, NULL,
                              err));
    return dl_metadata_parse(arena, dl_or(text, ""), metadata, err);
}

dl_status product_add_wheel(source_job *job, dl_made_wheel wheel, dl_error *err)
{
    dl_wheel_name name;
    dl_metadata metadata;
    if (!dl_wheel_name_parse(job->arena, dl_path_name(wheel.path), &name)) {
        return dl_fail(err, DL_EFAIL, "building %s gave %s, which is not a wheel's name",
                       job->title, dl_path_name(wheel.path));
    }
    DL_TRY(check_identity(job, name.name, &name.version, err));
    if (read_metadata(job->arena, wheel.path, &metadata, err) != DL_OK) {
        return dl_wrap(err, "the wheel that was built of %s", job->title);
    }
    dl_artifact made = {.kind = DL_KIND_WHEEL,
                        .name = name.name,
                        .version = name.version.text,
                        .origin = DL_DIGEST_BUILT,
                        .license = metadata.license};
    if (job->editable) {
        DL_TRY(make_editable(job, name.name, &wheel, err));
        DL_TRY(add_source(job, made, (dl_source_install){0}, err));
    }
    made.file = dl_path_name(wheel.path);
    made.built_from = copy_of(job->arena, job->from);
    DL_TRY(adopt(job, wheel.path, &made, err));
    DL_PUSH(job->arena, &job->product.artifacts, made);
    return DL_OK;
}

/* Formats a Requires-Dist line. Secrets are removed from a URL, and a pin to the mock torch's
 * version is dropped, since it stands for whichever torch the real build uses. */
static const char *requirement_line(const source_job *job, const dl_requirement *requirement)
{
    const char *text = requirement->text;
    const char *mock = job->backend.mock_torch;
    if (requirement->url) {
        text = dl_replace(job->arena, text, requirement->url,
                          git_public_url(job->arena, requirement->url));
    } else if (mock && dl_eq(requirement->name, job->b->lead) && !requirement->marker &&
               strstr(text, mock)) {
        text = requirement->name;
    }
    return dl_format(job->arena, "Requires-Dist: %s", text);
}

static dl_strs metadata_lines(const source_job *job, const dl_metadata *metadata, bool with_torch)
{
    dl_arena *arena = job->arena;
    dl_strs lines = {0};
    if (metadata->requires_python) {
        DL_PUSH(arena, &lines, dl_format(arena, "Requires-Python: %s", metadata->requires_python));
    }
    DL_EACH (extra, &metadata->extras) {
        DL_PUSH(arena, &lines, dl_format(arena, "Provides-Extra: %s", *extra));
    }
    DL_EACH (requirement, &metadata->requires) {
        DL_PUSH(arena, &lines, requirement_line(job, requirement));
    }
    if (!with_torch) {
        return lines;
    }
    /* It is built with the torch that it runs with, so torch becomes a run-time requirement. */
    dl_strs_add(arena, &lines, dl_format(arena, "Requires-Dist: %s", job->b->lead));
    DL_EACH (text, &job->requires) {
        dl_requirement requirement;
        dl_error ignored;
        if (dl_requirement_parse_lax(arena, *text, &requirement, &ignored) == DL_OK &&
            dl_strs_has(&job->b->family, requirement.name) && !requirement.url) {
            dl_strs_add(arena, &lines, dl_format(arena, "Requires-Dist: %s", *text));
        }
    }
    return lines;
}

dl_status product_add_source(source_job *job, const dl_metadata *metadata,
                             dl_source_install install, dl_error *err)
{
    DL_TRY(check_identity(job, metadata->name, &metadata->version, err));
    install.backend = job->backend.backend;
    install.backend_path = job->backend.backend_path;
    install.variables = job->backend.variables;
    install.requires = job->requires;
    install.metadata = metadata_lines(job, metadata, install.torch);
    /* Drop the local version label, which would describe this machine or the mock torch. */
    dl_artifact source = {.name = metadata->name,
                          .version = dl_version_public(job->arena, &metadata->version),
                          .license = metadata->license};
    return add_source(job, source, install, err);
}

static const char *stored_path(const wheel_builder *b, const dl_artifact *artifact)
{
    dl_blob blob = {0};
    dl_error ignored; /* if it is not found, it is built again */
    dl_store_find(b->p->arena, store_of(b), artifact->sha256, artifact->size, &blob, &ignored);
    return blob.path;
}

bool product_describe(wheel_builder *b, const dl_lock *product, const char *name, dl_built *built)
{
    dl_arena *arena = b->p->arena;
    const dl_artifact *package = dl_lock_package(product, name);
    if (!package || !package->built_from) {
        return false;
    }
    const dl_artifact *source = dl_lock_find(product, DL_KIND_SOURCE, package->name);
    if (source && dl_eq(source->source, DL_SOURCE_LOCAL) && !stored_path(b, source)) {
        return false;
    }
    dl_built found = {.wheel = {.file = package->file,
                                .source = package->source,
                                .path = package->path,
                                .sha256 = package->sha256,
                                .size = package->size}};
    dl_error ignored;
    if (package == source) {
        const char *text =
            dl_format(arena, "Name: %s\nVersion: %s\n%s\n", package->name, package->version,
                      dl_join(arena, &package->install->metadata, "\n"));
        if (dl_metadata_parse(arena, text, &found.metadata, &ignored) != DL_OK) {
            return false;
        }
        found.wheel.wheel =
            (dl_wheel_name){package->name, found.metadata.version, NULL, "py3", "none", "any"};
    } else {
        const char *path = stored_path(b, package);
        if (!path || read_metadata(arena, path, &found.metadata, &ignored) != DL_OK ||
            !dl_wheel_name_parse(arena, package->file, &found.wheel.wheel)) {
            return false;
        }
    }
    /* Copy only the build's own fields: each plan fills in the rest afresh. */
    dl_artifact *fresh = DL_NEW(arena, dl_artifact);
    *fresh = (dl_artifact){.kind = package->kind,
                           .name = package->name,
                           .version = package->version,
                           .source = package->source,
                           .file = package->file,
                           .path = package->path,
                           .sha256 = package->sha256,
                           .size = package->size,
                           .origin = package->origin,
                           .license = package->license,
                           .built_from = package->built_from,
                           .install = package->install};
    found.artifact = fresh;
    if (package != source) {
        dl_map_put(arena, &b->companions, package->sha256, source);
    }
    *built = found;
    return true;
}
