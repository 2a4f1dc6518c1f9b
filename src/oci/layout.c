/* An image in a folder. Its index is written last, so the folder holds the old image or the new. */
#include "dlenv/archive.h"
#include "dlenv/oci.h"

#define MARKER "oci-layout"
#define INDEX "index.json"
/* `docker load` reads this list if Docker does not keep its images in containerd. */
#define DOCKER_LIST "manifest.json"
#define BLOBS "blobs/sha256"
#define SCRATCH_STEM ".dlenv-work-"
/* An annotation on the index entry. It marks a layout as dlenv's, which dlenv may replace. */
#define WRITER "dlenv.writer"
#define MOST_INDEXES 3

static bool has_marker(dl_arena *arena, const char *dir)
{
    return dl_is_file(dl_path_join(arena, dir, MARKER));
}

/* Splits FOLDER or FOLDER:TAG, and returns the folder, or NULL. A tag may contain colons. */
static const char *split_place(dl_arena *arena, const char *place, const char **tag)
{
    *tag = NULL;
    if (has_marker(arena, place)) {
        return place;
    }
    for (const char *colon = strchr(place, ':'); colon; colon = strchr(colon + 1, ':')) {
        const char *dir = dl_strndup(arena, place, (size_t)(colon - place));
        if (*dir && has_marker(arena, dir)) {
            *tag = colon + 1;
            return dir;
        }
    }
    return NULL;
}

bool dl_oci_is_layout(const char *place)
{
    DL_SCRATCH(scratch);
    const char *tag = NULL;
    return split_place(scratch, place, &tag) != NULL;
}

const char *dl_oci_layout_path(dl_arena *arena, const char *dir, const char *sha256)
{
    return dl_format(arena, "%s/" BLOBS "/%s", dir, sha256);
}

const char *dl_oci_layout_scratch(dl_arena *arena, const char *dir)
{
    return dl_path_join(arena, dir, dl_random_name(arena, SCRATCH_STEM));
}

static dl_status locate(dl_arena *arena, const char *dir, dl_oci_blob *blob, dl_error *err)
{
    blob->path = dl_oci_layout_path(arena, dir, blob->sha256);
    if (!dl_is_file(blob->path) || dl_stat_path(blob->path).size != blob->size) {
        dl_error_set(err, DL_EINTEGRITY, "%s is missing, or has another size than its image says",
                     blob->path);
        return dl_hint(err, "copy the image again");
    }
    return DL_OK;
}

static dl_status read_image(dl_arena *arena, const char *dir, const char *text,
                            dl_oci_manifest *image, dl_error *err)
{
    DL_TRY(dl_oci_manifest_parse(arena, text, dir, image, err));
    DL_EACH (layer, &image->layers) {
        DL_TRY(locate(arena, dir, layer, err));
    }
    return locate(arena, dir, &image->config, err);
}

dl_status dl_oci_layout_read(dl_arena *arena, const char *place, const char *arch,
                             dl_oci_manifest *image, dl_error *err)
{
    const char *tag = NULL, *dir = split_place(arena, place, &tag);
    if (!dir) {
        return dl_fail(err, DL_EUSAGE, "%s is not an OCI layout: it has no file " MARKER, place);
    }
    char *index = NULL;
    DL_TRY(dl_read_text(arena, dl_path_join(arena, dir, INDEX), DL_OCI_LARGEST_TEXT, &index, err));
    const char *text = index;
    for (int depth = 0; depth < MOST_INDEXES; depth++) {
        dl_oci_blob entry;
        DL_TRY(dl_oci_index_pick(arena, text, place, tag, arch, &entry, err));
        if (!entry.sha256) {
            break;
        }
        DL_TRY(locate(arena, dir, &entry, err));
        DL_TRY(dl_oci_blob_text(arena, &entry, &text, err));
        tag = NULL;
    }
    return read_image(arena, dir, text, image, err);
}

dl_status dl_oci_layout_read_manifest(dl_arena *arena, const char *dir, const char *sha256,
                                      dl_oci_manifest *image, dl_error *err)
{
    const char *text = NULL;
    dl_oci_blob blob = {.sha256 = sha256, .path = dl_oci_layout_path(arena, dir, sha256)};
    DL_TRY(dl_oci_blob_text(arena, &blob, &text, err));
    return read_image(arena, dir, text, image, err);
}

static bool is_own_layout(const char *dir)
{
    DL_SCRATCH(scratch);
    cJSON *index = NULL;
    dl_error unreadable;
    const char *path = dl_path_join(scratch, dir, INDEX);
    if (!has_marker(scratch, dir) ||
        dl_read_json(scratch, path, DL_OCI_LARGEST_TEXT, &index, &unreadable) != DL_OK) {
        return false;
    }
    const cJSON *entries = dl_json_get(index, "manifests");
    if (cJSON_GetArraySize(entries) == 0) {
        return dl_json_str(dl_json_get(index, "annotations"), WRITER) != NULL;
    }
    return cJSON_GetArraySize(entries) == 1 &&
           dl_json_str(dl_json_get(entries->child, "annotations"), WRITER);
}

cJSON *dl_oci_index_new(dl_arena *arena)
{
    cJSON *index = dl_json_new(arena);
    dl_json_add_u64(index, "schemaVersion", 2);
    dl_json_add_str(index, "mediaType", DL_OCI_INDEX);
    dl_json_add_array(index, "manifests");
    return index;
}

static dl_status start_layout(const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *index = dl_oci_index_new(scratch);
    dl_json_add_str(dl_json_add_object(index, "annotations"), WRITER, "dlenv");
    DL_TRY(dl_write_text(dl_path_join(scratch, dir, INDEX), dl_json_print(scratch, index), err));
    return dl_write_text(dl_path_join(scratch, dir, MARKER), DL_OCI_LAYOUT_TEXT, err);
}

dl_status dl_oci_layout_open(dl_arena *arena, const dl_events *events, const char *dir,
                             dl_error *err)
{
    dl_strs names = {0};
    DL_TRY(dl_hold_folder(arena, dir, events, err));
    DL_TRY(dl_list_dir(arena, dir, &names, err));
    bool is_own = is_own_layout(dir);
    DL_EACH (name, &names) {
        if (is_own && dl_starts(*name, SCRATCH_STEM)) {
            DL_TRY(dl_remove_tree(dl_path_join(arena, dir, *name), err));
        } else if (!is_own && !dl_is_litter(*name)) {
            dl_error_set(
                err, DL_EUSAGE,
                "%s holds files that are not part of an image that dlenv wrote, such as %s", dir,
                *name);
            return dl_hint(err, "name a new or empty folder with -o");
        }
    }
    if (!is_own) {
        DL_TRY(start_layout(dir, err));
    }
    return dl_make_dirs(dl_path_join(arena, dir, BLOBS), err);
}

dl_status dl_oci_layout_add(const char *dir, const dl_oci_blob *blob, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = dl_oci_layout_path(scratch, dir, blob->sha256);
    if (blob->text) {
        return dl_write_text(path, blob->text, err);
    }
    if (dl_is_file(path) && dl_require_digest(path, blob->sha256, err) == DL_OK) {
        return DL_OK;
    }
    char digest[DL_SHA256_HEX];
    const char *staged = dl_oci_layout_scratch(scratch, dir);
    DL_TRY(dl_copy_file(blob->path, staged, NULL, digest, err));
    if (!dl_eq(digest, blob->sha256)) {
        DL_TRY(dl_remove(staged, err));
        dl_error_set(err, DL_EINTEGRITY, "%s does not match its digest", blob->path);
        return dl_hint(err, "copy the image again");
    }
    return dl_rename(staged, path, err);
}

static dl_status write_docker_list(const char *dir, const dl_oci_manifest *image,
                                   const char *reference, dl_error *err)
{
    DL_SCRATCH(scratch);
    cJSON *list = dl_json_add_array(dl_json_new(scratch), "list");
    cJSON *entry = dl_json_add_object(list, NULL);
    dl_json_add_str(entry, "Config", dl_path_join(scratch, BLOBS, image->config.sha256));
    dl_json_add_str(dl_json_add_array(entry, "RepoTags"), NULL, reference);
    cJSON *layers = dl_json_add_array(entry, "Layers");
    DL_EACH (layer, &image->layers) {
        dl_json_add_str(layers, NULL, dl_path_join(scratch, BLOBS, layer->sha256));
    }
    return dl_write_text(dl_path_join(scratch, dir, DOCKER_LIST), dl_json_print(scratch, list),
                         err);
}

static dl_status remove_unused(const char *dir, const dl_oci_manifest *image, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs used = DL_STRS(scratch, image->self.sha256, image->config.sha256), names = {0};
    DL_EACH (layer, &image->layers) {
        DL_PUSH(scratch, &used, layer->sha256);
    }
    DL_TRY(dl_list_dir(scratch, dl_path_join(scratch, dir, BLOBS), &names, err));
    DL_EACH (name, &names) {
        if (dl_is_sha256(*name) && !dl_strs_has(&used, *name)) {
            DL_TRY(dl_remove(dl_oci_layout_path(scratch, dir, *name), err));
        }
    }
    return DL_OK;
}

dl_status dl_oci_layout_finish(const char *dir, const dl_oci_manifest *image, const char *name,
                               const char *tag, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *reference = dl_format(scratch, "%s:%s", name, tag);
    DL_TRY(dl_oci_layout_add(dir, &image->config, err));
    DL_TRY(dl_oci_layout_add(dir, &image->self, err));
    DL_TRY(dl_sync_dir(dl_path_join(scratch, dir, BLOBS), err));
    cJSON *index = dl_oci_index_new(scratch);
    cJSON *entry = dl_json_add_object(dl_json_get(index, "manifests"), NULL);
    dl_oci_describe(&image->self, entry);
    cJSON *annotations = dl_json_add_object(entry, "annotations");
    dl_json_add_str(annotations, "org.opencontainers.image.ref.name", tag);
    dl_json_add_str(annotations, "io.containerd.image.name", reference);
    dl_json_add_str(annotations, WRITER, "dlenv");
    DL_TRY(write_docker_list(dir, image, reference, err));
    DL_TRY(dl_write_text(dl_path_join(scratch, dir, INDEX), dl_json_print(scratch, index), err));
    return remove_unused(dir, image, err);
}
