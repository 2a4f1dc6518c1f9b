/* The links of an index page in JSON (PEP 691). */
#include "dlenv/net/links.h"

static const char *metadata_of(dl_arena *arena, const cJSON *file)
{
    const cJSON *value = dl_json_get(file, "core-metadata");
    if (!value) {
        value = dl_json_get(file, "dist-info-metadata");
    }
    const char *digest = dl_json_str(value, "sha256");
    if (digest) {
        return dl_format(arena, "sha256=%s", digest);
    }
    if (cJSON_IsObject(value) || cJSON_IsTrue(value)) {
        return "true";
    }
    return NULL;
}

/* In JSON, unlike in HTML, an empty "yanked" string does not yank the file. */
static const char *yanked_of(dl_arena *arena, const cJSON *file)
{
    const char *reason = dl_json_str(file, "yanked");
    if (reason && *reason) {
        return dl_strdup(arena, reason);
    }
    return dl_json_bool(file, "yanked") ? "" : NULL;
}

static dl_status parse_json(dl_arena *arena, const char *json, const char *what, dl_links *page,
                            dl_error *err)
{
    /* Parse into scratch memory: the tree is several times the size of the links that are kept. */
    DL_SCRATCH(scratch);
    cJSON *root = NULL;
    DL_TRY(dl_json_parse(scratch, json, what, &root, err));
    const char *version = dl_json_str(dl_json_get(root, "meta"), "api-version");
    if (version && !dl_dotted_starts(version, "1")) {
        return dl_fail(err, DL_EFAIL, "%s: version %s of the simple API is newer than dlenv", what,
                       version);
    }
    const cJSON *files = dl_json_get(root, "files");
    if (!cJSON_IsArray(files)) {
        return dl_fail(err, DL_EFAIL, "%s: the page has no list of \"files\"", what);
    }
    const cJSON *file = NULL;
    cJSON_ArrayForEach (file, files) {
        dl_link link = {
            .href = dl_strdup(arena, dl_json_str(file, "url")),
            .file = dl_strdup(arena, dl_json_str(file, "filename")),
            .sha256 = dl_strdup(arena, dl_json_str(dl_json_get(file, "hashes"), "sha256")),
            .requires_python = dl_strdup(arena, dl_json_str(file, "requires-python")),
            .yanked = yanked_of(arena, file),
            .metadata = metadata_of(arena, file),
        };
        dl_json_u64(file, "size", &link.size);
        if (link.href) {
            DL_PUSH(arena, &page->links, link);
        }
        if (page->links.len > DL_MAX_LINKS) {
            break;
        }
    }
    return DL_OK;
}

dl_status dl_links_parse(dl_arena *arena, const char *body, const char *content_type,
                         const char *what, dl_links *page, dl_error *err)
{
    *page = (dl_links){0};
    if (dl_ends(content_type, "json") || *body == '{') {
        return parse_json(arena, body, what, page, err);
    }
    *page = dl_html_parse(arena, body);
    return DL_OK;
}

static void add_digest(cJSON *file, const char *key, const char *sha256)
{
    dl_json_add_str(dl_json_add_object(file, key), "sha256", sha256);
}

const char *dl_links_json(dl_arena *arena, const dl_link_list *links)
{
    DL_SCRATCH(scratch);
    cJSON *page = dl_json_new(scratch);
    cJSON *files = dl_json_add_array(page, "files");
    DL_EACH (link, links) {
        cJSON *file = dl_json_add_object(files, NULL);
        dl_json_add_str(file, "url", link->href);
        dl_json_add_str(file, "filename", link->file);
        dl_json_add_str(file, "requires-python", link->requires_python);
        dl_json_add_u64(file, "size", link->size);
        add_digest(file, "hashes", link->sha256);
        if (link->yanked && !*link->yanked) {
            dl_json_add_bool(file, "yanked", true);
        } else {
            dl_json_add_str(file, "yanked", link->yanked);
        }
        if (link->metadata && dl_starts(link->metadata, "sha256=")) {
            add_digest(file, "core-metadata", link->metadata + strlen("sha256="));
        } else if (link->metadata) {
            dl_json_add_bool(file, "core-metadata", !dl_eq(link->metadata, "false"));
        }
    }
    return dl_json_print(arena, page);
}
