/* A lock as a CycloneDX 1.5 bill of materials. */
#include "dlenv/lock.h"

static void add_property(cJSON *properties, const char *name, const char *value)
{
    if (value) {
        cJSON *property = dl_json_add_object(properties, NULL);
        dl_json_add_str(property, "name", name);
        dl_json_add_str(property, "value", value);
    }
}

static const char *package_url(dl_arena *arena, const dl_artifact *artifact)
{
    /* "+" and "!" are the only characters in a valid version that a purl must escape. */
    const char *version =
        dl_replace(arena, dl_replace(arena, artifact->version, "+", "%2B"), "!", "%21");
    const char *url = dl_format(arena, "pkg:%s/%s@%s", dl_kinds[artifact->kind].purl_type,
                                artifact->name, version);
    const dl_conda_package *conda = artifact->conda;
    if (!conda) {
        return url;
    }
    const char *channel = "";
    if (conda->channel) {
        channel = dl_format(arena, "&channel=%s", conda->channel);
    }
    return dl_format(arena, "%s?build=%s%s&subdir=%s&type=%s", url,
                     dl_url_encode(arena, conda->record.build), channel, conda->record.subdir,
                     dl_ends(artifact->file, ".conda") ? "conda" : "tar.bz2");
}

static void add_digest(cJSON *component, const dl_artifact *artifact)
{
    cJSON *hash = dl_json_add_object(dl_json_add_array(component, "hashes"), NULL);
    dl_json_add_str(hash, "alg", "SHA-256");
    dl_json_add_str(hash, "content", artifact->sha256);
}

static void add_license(cJSON *component, const dl_artifact *artifact)
{
    if (artifact->license) {
        /* Use "name" rather than "id": publishers often write no valid SPDX identifier. */
        cJSON *choice = dl_json_add_object(dl_json_add_array(component, "licenses"), NULL);
        dl_json_add_str(dl_json_add_object(choice, "license"), "name", artifact->license);
    }
}

/* Describes a set of files as one component, with the files nested inside it. */
static void add_set(dl_arena *arena, cJSON *component, const dl_file_set *set)
{
    const dl_artifact *first = set->files.items;
    const dl_kind_row *kind = &dl_kinds[first->kind];
    dl_json_add_str(component, "type", kind->sbom_type);
    dl_json_add_str(component, "bom-ref", dl_path_join(arena, kind->folder, set->name));
    dl_json_add_str(component, "name", set->name);
    dl_json_add_str(component, "version", first->version);
    if (dl_eq(first->source, kind->purl_type)) {
        dl_json_add_str(component, "purl", package_url(arena, first));
    }
    add_license(component, first);
    cJSON *properties = dl_json_add_array(component, "properties");
    add_property(properties, "dlenv:kind", kind->name);
    add_property(properties, "dlenv:source", first->source);
    add_property(properties, "dlenv:digest-origin", dl_digest_origin_name(first->origin));
    add_property(properties, "dlenv:size", dl_format(arena, "%" PRIu64, set->size));
    cJSON *files = dl_json_add_array(component, "components");
    DL_EACH (file, &set->files) {
        cJSON *entry = dl_json_add_object(files, NULL);
        dl_json_add_str(entry, "type", "file");
        dl_json_add_str(entry, "name", dl_set_path(file));
        add_digest(entry, file);
    }
}

static void add_component(dl_arena *arena, cJSON *component, const dl_artifact *artifact)
{
    dl_json_add_str(component, "type", dl_kinds[artifact->kind].sbom_type);
    dl_json_add_str(component, "bom-ref", artifact->file);
    dl_json_add_str(component, "name", artifact->name);
    dl_json_add_str(component, "version", artifact->version);
    dl_json_add_str(component, "purl", package_url(arena, artifact));
    add_digest(component, artifact);
    add_license(component, artifact);
    cJSON *properties = dl_json_add_array(component, "properties");
    add_property(properties, "dlenv:kind", dl_kind_name(artifact->kind));
    add_property(properties, "dlenv:source", artifact->source);
    add_property(properties, "dlenv:path", artifact->path);
    add_property(properties, "dlenv:digest-origin", dl_digest_origin_name(artifact->origin));
    const dl_built_from *from = artifact->built_from;
    if (from) {
        add_property(properties, "dlenv:built-from", dl_or(from->url, from->file));
        add_property(properties, "dlenv:built-from-commit", from->commit);
        add_property(properties, "dlenv:built-from-sha256", from->sha256);
    }
    add_property(properties, "dlenv:size",
                 artifact->size > 0 ? dl_format(arena, "%" PRIu64, artifact->size) : NULL);
}

static void add_dependencies(dl_arena *arena, cJSON *dependencies, const dl_lock *lock)
{
    dl_map packages = {0};
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_package(artifact) || dl_is_conda(artifact)) {
            dl_map_put(arena, &packages, artifact->name, artifact->file);
        }
    }
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_set_file(artifact)) {
            continue;
        }
        dl_strs files = {0};
        DL_EACH (name, &artifact->needs) {
            const char *file = dl_map_get(&packages, *name);
            if (file) {
                dl_strs_add(arena, &files, file);
            }
        }
        cJSON *entry = dl_json_add_object(dependencies, NULL);
        dl_json_add_str(entry, "ref", artifact->file);
        dl_json_add_strs(entry, "dependsOn", &files);
    }
}

const char *dl_lock_sbom(dl_arena *arena, const dl_lock *lock)
{
    DL_SCRATCH(scratch);
    cJSON *bom = dl_json_new(scratch);
    dl_json_add_str(bom, "bomFormat", "CycloneDX");
    dl_json_add_str(bom, "specVersion", "1.5");
    dl_json_add_u64(bom, "version", 1);

    cJSON *metadata = dl_json_add_object(bom, "metadata");
    cJSON *tools = dl_json_add_array(dl_json_add_object(metadata, "tools"), "components");
    cJSON *tool = dl_json_add_object(tools, NULL);
    dl_json_add_str(tool, "type", "application");
    dl_json_add_str(tool, "name", "dlenv");
    dl_json_add_str(tool, "version", DLENV_VERSION);
    cJSON *subject = dl_json_add_object(metadata, "component");
    dl_json_add_str(subject, "type", "platform");
    dl_json_add_str(subject, "name", dl_or(lock->recipe, "dlenv-stack"));
    dl_json_add_str(subject, "description", dl_target_describe(scratch, &lock->target));

    cJSON *components = dl_json_add_array(bom, "components");
    DL_EACH (artifact, &lock->artifacts) {
        if (!dl_is_set_file(artifact)) {
            add_component(scratch, dl_json_add_object(components, NULL), artifact);
        }
    }
    dl_file_sets sets = dl_lock_file_sets(scratch, lock);
    DL_EACH (set, &sets) {
        add_set(scratch, dl_json_add_object(components, NULL), set);
    }
    add_dependencies(scratch, dl_json_add_array(bom, "dependencies"), lock);
    return dl_json_print(arena, bom);
}
