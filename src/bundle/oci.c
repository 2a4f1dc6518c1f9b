/* A bundle as an OCI artifact. As in ORAS, each file is a layer whose title is its path. So a file
 * that two bundles share is stored once, and the bundle's signature stays valid. */
#include "dlenv/bundle/oci.h"

#include "dlenv/archive.h"

#define BUNDLE_TYPE "application/vnd.dlenv.bundle.v1+json"
#define FILE_TYPE "application/octet-stream"

static dl_status add_file(dl_arena *arena, const dl_bundle *bundle, const char *name,
                          const char *sha256, dl_oci_manifest *manifest, dl_error *err)
{
    const char *path = dl_path_join(arena, bundle->dir, name);
    if (!dl_is_file(path)) {
        return dl_findings_status(&(dl_findings){.missing = DL_STRS(arena, name)}, bundle->dir,
                                  err);
    }
    if (!sha256) {
        char *digest = dl_alloc(arena, DL_SHA256_HEX, 1);
        DL_TRY(dl_hash_file(path, NULL, digest, err));
        sha256 = digest;
    }
    DL_PUSH(arena, &manifest->layers,
            {FILE_TYPE, sha256, dl_stat_path(path).size, name, path, NULL});
    return DL_OK;
}

dl_status dl_bundle_to_oci(dl_arena *arena, const dl_bundle *bundle, dl_oci_manifest *manifest,
                           dl_error *err)
{
    *manifest =
        (dl_oci_manifest){.config = dl_oci_text_blob(arena, BUNDLE_TYPE, "{\"format\": 1}\n")};
    DL_EACH (sum, &bundle->sums) {
        DL_TRY(add_file(arena, bundle, sum->path, sum->sha256, manifest, err));
    }
    if (dl_is_file(dl_path_join(arena, bundle->dir, DL_BUNDLE_SIGNATURE))) {
        DL_TRY(add_file(arena, bundle, DL_BUNDLE_SIGNATURE, NULL, manifest, err));
    }
    DL_TRY(add_file(arena, bundle, DL_BUNDLE_SUMS, NULL, manifest, err));
    dl_oci_manifest_seal(arena, manifest, NULL);
    return DL_OK;
}

bool dl_oci_is_bundle(const dl_oci_manifest *manifest)
{
    return dl_eq(manifest->config.media_type, BUNDLE_TYPE);
}

dl_status dl_bundle_check_folder(const dl_oci_manifest *manifest, const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map digests = {0};
    DL_EACH (layer, &manifest->layers) {
        const char *fault = "is absent";
        if (layer->title) {
            fault = dl_relative_path_fault(layer->title);
        }
        if (fault) {
            dl_error_set(err, DL_EINTEGRITY, "the bundle has a file whose name %s", fault);
            return dl_hint(err, "push it again with dlenv");
        }
        dl_map_put(scratch, &digests, layer->title, layer->sha256);
    }
    dl_strs present = {0};
    DL_TRY(dl_bundle_require_plain(dir, err));
    if (dl_exists(dir)) {
        DL_TRY(dl_bundle_files(scratch, dir, false, &present, err));
    }
    DL_EACH (name, &present) {
        const char *staged = strstr(*name, ".tmp-"), *digest = dl_map_get(&digests, *name);
        const char *path = dl_path_join(scratch, dir, *name);
        if (!digest && staged &&
            dl_map_get(&digests, dl_strndup(scratch, *name, (size_t)(staged - *name)))) {
            DL_TRY(dl_remove(path, err)); /* a temporary file left by a killed run */
        } else if (!digest || dl_require_digest(path, digest, err) != DL_OK) {
            dl_error_set(err, DL_EUSAGE, "%s has a %s that is not this bundle's", dir, *name);
            return dl_hint(err, "name a new or empty folder with -o");
        }
    }
    return DL_OK;
}

static dl_status write_file(const dl_oci_blob *blob, const char *dir, const dl_meter *meter,
                            dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = dl_path_join(scratch, dir, blob->title);
    if (dl_is_file(path)) {
        return DL_OK;
    }
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, path), err));
    if (blob->text) {
        return dl_write_text(path, blob->text, err);
    }
    const char *staged = dl_temp_name(scratch, path);
    if (!dl_try_clone(blob->path, staged)) {
        DL_TRY(dl_copy_file(blob->path, staged, meter, NULL, err));
    }
    bool is_program = dl_eq(blob->title, "install.sh") || dl_starts(blob->title, "Tools/dlenv");
    DL_TRY(dl_set_mode(staged, true, is_program, err));
    return dl_rename(staged, path, err);
}

dl_status dl_bundle_from_oci(const dl_events *events, const dl_oci_manifest *manifest,
                             const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    uint64_t total = 0;
    DL_EACH (layer, &manifest->layers) {
        total += layer->size;
    }
    DL_TRY(dl_hold_folder(scratch, dir, events, err));
    DL_TRY(dl_bundle_check_folder(manifest, dir, err));
    const dl_meter *meter = dl_meter_new(scratch, events, "Writing", total);
    /* SHA256SUMS is the last layer, so a half-written folder is not mistaken for a bundle. */
    DL_EACH (layer, &manifest->layers) {
        DL_TRY(write_file(layer, dir, meter, err));
    }
    return dl_sync_dir(dir, err);
}
