/* Index pages. Nothing on them is trusted: names are escaped, and links are encoded. */
#include "listing.h"

static void put_text(dl_buf *page, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "&<>\"'");
        dl_buf_add(page, text, plain);
        text += plain;
        if (*text) {
            char c = *text++;
            static const char *const entities[] = {['&'] = "&amp;",
                                                   ['<'] = "&lt;",
                                                   ['>'] = "&gt;",
                                                   ['"'] = "&quot;",
                                                   ['\''] = "&#39;"};
            dl_buf_puts(page, entities[(unsigned char)c]);
        }
    }
}

static void put_attribute(dl_buf *page, const char *name, const char *value)
{
    if (value) {
        dl_buf_printf(page, " %s=\"", name);
        put_text(page, value);
        dl_buf_putc(page, '"');
    }
}

static dl_buf begin_html(dl_arena *arena, const char *title)
{
    dl_buf page = {.arena = arena};
    dl_buf_puts(&page, "<!DOCTYPE html>\n<html><head><meta charset=\"utf-8\">"
                       "<meta name=\"pypi:repository-version\" content=\"1.0\"><title>");
    put_text(&page, title);
    dl_buf_puts(&page, "</title></head><body>\n");
    return page;
}

static void end_link(dl_buf *page, const char *text)
{
    dl_buf_putc(page, '>');
    put_text(page, text);
    dl_buf_puts(page, "</a><br>\n");
}

static const char *end_html(dl_buf *page)
{
    dl_buf_puts(page, "</body></html>\n");
    return dl_buf_str(page);
}

static const char *link_to(dl_arena *arena, const char *from, const listed_file *file)
{
    dl_buf link = {.arena = arena};
    if (!file->address) {
        return file->path;
    }
    for (; (from = strchr(from, '/')); from++) {
        dl_buf_puts(&link, "../");
    }
    dl_buf_puts(&link, dl_url_encode(arena, file->address));
    return dl_buf_str(&link);
}

static void put_html_file(dl_buf *page, const char *address, const listed_file *file)
{
    DL_SCRATCH(scratch);
    const char *link = link_to(scratch, address, file);
    const char *metadata = dl_is_sha256(file->metadata)
                               ? dl_format(scratch, "sha256=%s", file->metadata)
                               : file->metadata;
    dl_buf_puts(page, "<a");
    put_attribute(page, "href",
                  file->sha256 ? dl_format(scratch, "%s#sha256=%s", link, file->sha256) : link);
    put_attribute(page, "data-requires-python", file->requires_python);
    put_attribute(page, "data-yanked", file->yanked);
    put_attribute(page, "data-core-metadata", metadata);
    end_link(page, file->name);
}

/* Writes one file's entry. A project may have ten thousand, too many to build as one JSON tree. */
static void put_json_file(dl_buf *page, const char *address, const listed_file *file)
{
    DL_SCRATCH(scratch);
    cJSON *json = dl_json_new(scratch);
    dl_json_add_str(json, "filename", file->name);
    dl_json_add_str(json, "url", link_to(scratch, address, file));
    dl_json_add_str(dl_json_add_object(json, "hashes"), "sha256", file->sha256);
    dl_json_add_str(json, "requires-python", file->requires_python);
    if (file->size) {
        dl_json_add_u64(json, "size", file->size);
    }
    if (dl_eq(file->yanked, "")) {
        dl_json_add_bool(json, "yanked", true);
    } else {
        dl_json_add_str(json, "yanked", file->yanked);
    }
    /* Use only PEP 714's key: some versions of pip crash on the older one. */
    if (dl_is_sha256(file->metadata)) {
        dl_json_add_str(dl_json_add_object(json, "core-metadata"), "sha256", file->metadata);
    } else if (file->metadata) {
        dl_json_add_bool(json, "core-metadata", true);
    }
    dl_buf_puts(page, dl_json_print(scratch, json));
}

const char *simple_project_page(dl_arena *arena, const char *address, const char *project,
                                const listed_files *files, bool json)
{
    if (!json) {
        dl_buf page = begin_html(arena, project);
        DL_EACH (file, files) {
            put_html_file(&page, address, file);
        }
        return end_html(&page);
    }
    dl_buf page = {.arena = arena};
    dl_buf_printf(&page, "{\"meta\": {\"api-version\": \"1.0\"}, \"name\": \"%s\", \"files\": [\n",
                  dl_url_encode(arena, project));
    DL_EACH (file, files) {
        dl_buf_puts(&page, file == files->items ? "" : ",");
        put_json_file(&page, address, file);
    }
    dl_buf_puts(&page, "]}\n");
    return dl_buf_str(&page);
}

const char *simple_root_page(dl_arena *arena, dl_strs *names, bool json)
{
    DL_SCRATCH(scratch);
    dl_buf page = begin_html(arena, "Simple index");
    cJSON *root = dl_json_new(scratch);
    dl_json_add_str(dl_json_add_object(root, "meta"), "api-version", "1.0");
    cJSON *projects = dl_json_add_array(root, "projects");
    dl_strs_sort(names);
    DL_EACH (name, names) {
        if (name > names->items && dl_eq(*name, name[-1])) {
            continue;
        }
        if (json) {
            dl_json_add_str(dl_json_add_object(projects, NULL), "name", *name);
        } else {
            dl_buf_printf(&page, "<a href=\"%s/\"", dl_url_encode(scratch, *name));
            end_link(&page, *name);
        }
    }
    if (json) {
        return dl_json_print(arena, root);
    }
    return end_html(&page);
}
