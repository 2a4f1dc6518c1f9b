/* Reads NVIDIA's manifests of redistributable archives, in each format that they have had. */
#include "dlenv/update.h"

#include "dlenv/net/links.h"

typedef struct {
    dl_arena *arena;
    const char *product;
    dl_catalog_file common; /* what the files of the current component share */
    dl_catalog_file_list *files;
} reader;

const char *manifest_path(dl_arena *arena, const char *product, const char *version)
{
    return dl_format(arena, "%s/redist/redistrib_%s.json", product, version);
}

int by_rising_version(const void *a, const void *b)
{
    return dl_compare_dotted(*(const char *const *)a, *(const char *const *)b);
}

/* Whether a version is three short numbers, as in 12.4.1. Manifests with four repeat those with
 * three. */
static bool is_release(const char *version)
{
    DL_SCRATCH(scratch);
    dl_strs fields = dl_split(scratch, version, '.');
    DL_EACH (field, &fields) {
        uint64_t number = 0;
        if (strlen(*field) > 4 || !dl_parse_u64(*field, &number)) {
            return false;
        }
    }
    return fields.len == 3;
}

dl_strs manifest_versions(dl_arena *arena, const char *page)
{
    dl_links found = dl_html_parse(arena, page);
    dl_strs versions = {0};
    dl_map seen = {0};
    DL_EACH (link, &found.links) {
        const char *name = dl_path_name(dl_strndup(arena, link->href, strcspn(link->href, "?#")));
        if (!dl_glob("redistrib_?*.?*.?*.json", name)) {
            continue;
        }
        name += strlen("redistrib_");
        const char *version = dl_strndup(arena, name, strlen(name) - strlen(".json"));
        if (is_release(version) && !dl_map_get(&seen, version)) {
            dl_map_put(arena, &seen, version, version);
            DL_PUSH(arena, &versions, version);
        }
    }
    DL_SORT(&versions, by_rising_version);
    return versions;
}

/* NVIDIA's "linux-aarch64" is Jetson; ARM servers are "sbsa". */
static const char *platform_of(const char *key)
{
    static const char *const names[][2] = {{"linux-x86_64", "linux-x86_64"},
                                           {"linux-sbsa", "linux-aarch64"},
                                           {"windows-x86_64", "windows-x86_64"},
                                           {"windows-arm64", "windows-aarch64"}};
    for (size_t i = 0; i < DL_COUNT(names); i++) {
        if (dl_eq(key, names[i][0])) {
            return names[i][1];
        }
    }
    return NULL;
}

static dl_status add_leaf(reader *in, const cJSON *leaf, const char *platform, const char *with,
                          dl_error *err)
{
    const char *path = dl_json_str(leaf, "relative_path");
    if (!path || (!with && dl_eq(in->product, "cudnn"))) {
        return DL_OK;
    }
    uint64_t size = 0;
    dl_catalog_file file = in->common;
    file.with = with;
    file.platform = platform;
    file.path = dl_format(in->arena, "%s/redist/%s", in->product, path);
    file.sha256 = dl_json_str(leaf, "sha256");
    file.md5 = file.sha256 ? NULL : dl_json_str(leaf, "md5");
    file.size = dl_json_u64(leaf, "size", &size) ? dl_format(in->arena, "%" PRIu64, size) : NULL;
    DL_TRY(dl_catalog_file_check(in->arena, &file, err));
    DL_PUSH(in->arena, in->files, file);
    return DL_OK;
}

/* Adds a platform's entry: one file, or files under keys such as "cuda12" and "cuda13.2". */
static dl_status add_platform(reader *in, const cJSON *entry, const char *version, dl_error *err)
{
    bool toolkit = dl_eq(in->product, "cuda");
    const char *platform = platform_of(entry->string);
    if (!platform || !cJSON_IsObject(entry)) {
        return DL_OK;
    }
    DL_TRY(add_leaf(in, entry, platform, toolkit ? version : NULL, err));
    const cJSON *variant = NULL;
    cJSON_ArrayForEach (variant, entry) {
        const char *cuda = NULL;
        if (dl_starts(variant->string, "cuda")) {
            cuda = variant->string + 4;
        }
        if (cuda && (!toolkit || dl_dotted_starts(version, cuda))) {
            DL_TRY(add_leaf(in, variant, platform, toolkit ? version : cuda, err));
        }
    }
    return DL_OK;
}

static bool is_wanted(const char *product, const char *component)
{
    if (dl_eq(product, "cuda")) {
        return dl_component_wanted(component);
    }
    return !dl_eq(product, "cudnn") || dl_eq(component, "cudnn");
}

/* Every component of the toolkit gets the toolkit's licence, even one that names none. */
static dl_catalog_file describe_component(const char *product, const cJSON *component)
{
    dl_catalog_file common = {.kind = "product",
                              .name = component->string,
                              .version = dl_json_str(component, "version"),
                              .source = DL_SOURCE_NVIDIA,
                              .digest = "publisher",
                              .license = dl_json_str(component, "license")};
    if (dl_eq(product, "cuda")) {
        common.kind = "component";
        common.license = "NVIDIA CUDA Toolkit EULA";
    } else if (dl_eq(product, "cudnn")) {
        common.kind = "cudnn";
        common.license = "NVIDIA cuDNN SLA";
    }
    return common;
}

static dl_status read_components(reader *in, const cJSON *json, const char *version, dl_error *err)
{
    const cJSON *component = NULL, *entry = NULL;
    cJSON_ArrayForEach (component, json) {
        if (!cJSON_IsObject(component) || !is_wanted(in->product, component->string)) {
            continue;
        }
        in->common = describe_component(in->product, component);
        cJSON_ArrayForEach (entry, component) {
            if (add_platform(in, entry, version, err) != DL_OK) {
                return dl_wrap(err, "%s", component->string);
            }
        }
    }
    return DL_OK;
}

dl_status manifest_read(dl_arena *arena, const dl_reply *reply, const char *product,
                        const char *version, dl_catalog_file_list *files, const char **driver,
                        dl_error *err)
{
    reader in = {.arena = arena, .product = product, .files = files};
    cJSON *json = NULL;
    dl_status status = dl_json_parse(arena, reply->body, "its JSON", &json, err);
    if (status == DL_OK) {
        if (cJSON_IsObject(json)) {
            status = read_components(&in, json, version, err);
        } else {
            status = dl_fail(err, DL_EUSAGE, "it is not a JSON object");
        }
    }
    if (status != DL_OK) {
        err->status = DL_EINTEGRITY;
        dl_error_prefix(err, "the manifest %s is damaged", reply->url);
        return dl_hint(err, "try another mirror (--mirror, --source)");
    }
    if (driver) {
        *driver = dl_json_str(dl_json_get(json, "nvidia_driver"), "version");
    }
    return DL_OK;
}
