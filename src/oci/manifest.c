/* Manifests, indexes and names, as the OCI image specification and Docker's schema 2 have them. */
#include "dlenv/oci.h"

#define DIGEST_MARK "sha256:"
#define TITLE "org.opencontainers.image.title"
#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define LONGEST_NAME 255
#define LONGEST_TAG 128

dl_oci_blob dl_oci_text_blob(dl_arena *arena, const char *media_type, const char *text)
{
    size_t size = strlen(text);
    return (dl_oci_blob){media_type, dl_sha256_of(arena, text, size), size, .text = text};
}

void dl_oci_describe(const dl_oci_blob *blob, cJSON *object)
{
    DL_SCRATCH(scratch);
    dl_json_add_str(object, "mediaType", blob->media_type);
    dl_json_add_str(object, "digest", dl_format(scratch, DIGEST_MARK "%s", blob->sha256));
    dl_json_add_u64(object, "size", blob->size);
    if (blob->title) {
        dl_json_add_str(dl_json_add_object(object, "annotations"), TITLE, blob->title);
    }
}

const char *dl_oci_architecture(const char *arch)
{
    return dl_eq(arch, "aarch64") ? "arm64" : "amd64";
}

static const char *oci_type(const char *type)
{
    if (dl_eq(type, "application/vnd.docker.image.rootfs.diff.tar.gzip")) {
        return DL_OCI_LAYER;
    }
    if (dl_eq(type, "application/vnd.docker.container.image.v1+json")) {
        return DL_OCI_CONFIG;
    }
    return type;
}

static dl_status read_descriptor(const cJSON *json, const char *what, dl_oci_blob *blob,
                                 dl_error *err)
{
    const char *digest = dl_json_str(json, "digest");
    *blob = (dl_oci_blob){.media_type = oci_type(dl_json_str(json, "mediaType")),
                          .title = dl_json_str(dl_json_get(json, "annotations"), TITLE)};
    if (!digest || !dl_starts(digest, DIGEST_MARK) || !dl_is_sha256(digest + strlen(DIGEST_MARK)) ||
        !blob->media_type || !dl_json_u64(json, "size", &blob->size)) {
        dl_error_set(err, DL_EUSAGE, "%s names a blob without a SHA-256 digest, a size or a type",
                     what);
        return dl_hint(err, "copy the image again with a current tool, such as skopeo");
    }
    blob->sha256 = digest + strlen(DIGEST_MARK);
    return DL_OK;
}

dl_status dl_oci_manifest_parse(dl_arena *arena, const char *text, const char *what,
                                dl_oci_manifest *manifest, dl_error *err)
{
    cJSON *json = NULL;
    DL_TRY(dl_json_parse(arena, text, what, &json, err));
    const cJSON *layers = dl_json_get(json, "layers"), *layer = NULL;
    if (!cJSON_IsArray(layers)) {
        dl_error_set(err, DL_EUSAGE, "%s is not an OCI or Docker schema 2 manifest", what);
        return dl_hint(err, "copy the image again with a current tool, such as skopeo");
    }
    bool is_dockers = dl_eq(dl_json_str(json, "mediaType"), DL_DOCKER_MANIFEST);
    const char *type = is_dockers ? DL_DOCKER_MANIFEST : DL_OCI_MANIFEST;
    *manifest = (dl_oci_manifest){.self = dl_oci_text_blob(arena, type, text)};
    DL_TRY(read_descriptor(dl_json_get(json, "config"), what, &manifest->config, err));
    cJSON_ArrayForEach (layer, layers) {
        dl_oci_blob blob;
        DL_TRY(read_descriptor(layer, what, &blob, err));
        DL_PUSH(arena, &manifest->layers, blob);
    }
    return DL_OK;
}

void dl_oci_manifest_seal(dl_arena *arena, dl_oci_manifest *manifest, const cJSON *annotations)
{
    cJSON *json = dl_json_new(arena);
    dl_json_add_u64(json, "schemaVersion", 2);
    dl_json_add_str(json, "mediaType", DL_OCI_MANIFEST);
    dl_oci_describe(&manifest->config, dl_json_add_object(json, "config"));
    cJSON *layers = dl_json_add_array(json, "layers");
    DL_EACH (layer, &manifest->layers) {
        dl_oci_describe(layer, dl_json_add_object(layers, NULL));
    }
    if (annotations) {
        dl_json_add_copy(json, "annotations", annotations);
    }
    manifest->self = dl_oci_text_blob(arena, DL_OCI_MANIFEST, dl_json_print(arena, json));
}

/* An index also lists attestations, whose system is "unknown", so the system is checked too. */
static bool runs_on(const cJSON *platform, const char *arch)
{
    if (!platform) {
        return true;
    }
    return dl_eq(dl_json_str(platform, "os"), "linux") &&
           (!arch || dl_eq(dl_json_str(platform, "architecture"), dl_oci_architecture(arch)));
}

dl_status dl_oci_index_pick(dl_arena *arena, const char *text, const char *what, const char *tag,
                            const char *arch, dl_oci_blob *entry, dl_error *err)
{
    cJSON *json = NULL;
    *entry = (dl_oci_blob){0};
    DL_TRY(dl_json_parse(arena, text, what, &json, err));
    const cJSON *entries = dl_json_get(json, "manifests"), *each = NULL, *found = NULL;
    if (!cJSON_IsArray(entries)) {
        return DL_OK;
    }
    dl_strs offered = {0};
    size_t count = 0;
    cJSON_ArrayForEach (each, entries) {
        const cJSON *platform = dl_json_get(each, "platform");
        const char *name =
            dl_json_str(dl_json_get(each, "annotations"), "org.opencontainers.image.ref.name");
        if ((!tag || dl_eq(name, tag)) && runs_on(platform, arch)) {
            found = each;
            count++;
        }
        if (!name) {
            name = dl_json_str(platform, "architecture");
        }
        if (name) {
            DL_PUSH(arena, &offered, name);
        }
    }
    if (count == 1) {
        return read_descriptor(found, what, entry, err);
    }
    dl_error_set(err, DL_EUSAGE, "%s has %zu images that fit, and one is needed; it offers: %.500s",
                 what, count, dl_printable(arena, dl_join(arena, &offered, ", ")));
    return dl_hint(err, "name one image for Linux and this processor, as FOLDER:TAG or by digest");
}

dl_status dl_oci_blob_text(dl_arena *arena, const dl_oci_blob *blob, const char **text,
                           dl_error *err)
{
    if (blob->text) {
        *text = blob->text;
        return DL_OK;
    }
    char *bytes = NULL;
    DL_TRY(dl_read_file(arena, blob->path, DL_OCI_LARGEST_TEXT, &bytes, NULL, err));
    *text = bytes;
    if (!dl_eq(dl_sha256_of(arena, bytes, strlen(bytes)), blob->sha256)) {
        dl_error_set(err, DL_EINTEGRITY, "%s does not match its digest", blob->path);
        return dl_hint(err, "copy the image again");
    }
    return DL_OK;
}

bool dl_oci_is_name(const char *text)
{
    if (strlen(text) > LONGEST_NAME) {
        return false;
    }
    for (;;) {
        size_t word = strspn(text, LOWER);
        text += word;
        if (word == 0 || !*text) {
            return word > 0;
        }
        if (*text == '-') {
            text += strspn(text, "-");
        } else if (dl_starts(text, "__")) {
            text += 2;
        } else if (strchr("._/", *text)) {
            text++;
        }
    }
}

bool dl_oci_is_tag(const char *text)
{
    size_t length = strspn(text, LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ_.-");
    return length > 0 && length <= LONGEST_TAG && !text[length] && !strchr(".-", *text);
}
