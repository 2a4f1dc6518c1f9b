/* A document's file is a JSON header, a form feed, then the body. */
#include "layout.h"

#define DOCUMENT_LIMIT (256 * DL_MIB)
#define DOCUMENT_START "{\n  \"format\": 1,\n  \"size\": "
#define LARGE_HEADER DOCUMENT_START "null\n}\n\f"

static const char *document_path(dl_arena *arena, const dl_store *store, const char *key)
{
    return store_path(arena, store, STORE_DOCUMENTS, dl_sha256_of(arena, key, strlen(key)));
}

void dl_store_put_document(dl_store *store, const char *key, const dl_document *document)
{
    DL_SCRATCH(scratch);
    dl_error ignored;
    cJSON *note = store_new_note(scratch);
    dl_json_add_u64(note, "size", document->size);
    dl_json_add_copy(note, "about", document->about);
    store_replace(document_path(scratch, store, key),
                  dl_format(scratch, "%s\f", dl_json_print(scratch, note)), document->body,
                  document->size, &ignored);
}

bool dl_store_get_document(dl_arena *arena, const dl_store *store, const char *key,
                           dl_document *document)
{
    dl_error ignored;
    char *text = NULL;
    size_t length = 0;
    if (dl_read_file(arena, document_path(arena, store, key), DOCUMENT_LIMIT, &text, &length,
                     &ignored) != DL_OK) {
        return false;
    }
    char *body = strchr(text, '\f');
    if (!body) {
        return false;
    }
    *body++ = '\0';
    cJSON *note = NULL;
    uint64_t size = 0;
    /* Comparing the size detects a file that a power cut truncated. */
    if (dl_json_parse(arena, text, key, &note, &ignored) != DL_OK ||
        dl_json_check_format(note, 1, key, &ignored) != DL_OK ||
        !dl_json_u64(note, "size", &size) || size != length - (size_t)(body - text)) {
        return false;
    }
    *document = (dl_document){dl_json_get(note, "about"), body, (size_t)size};
    return true;
}

typedef struct {
    dl_filler *fill;
    const void *user;
} large_body;

/* A large document is flushed before its rename, so its header needs no size to detect
 * truncation. */
static dl_status write_large(const void *user, dl_file *file, dl_error *err)
{
    const large_body *body = user;
    DL_TRY(dl_file_write(file, LARGE_HEADER, strlen(LARGE_HEADER), err));
    return body->fill(body->user, file, err);
}

dl_status dl_store_put_large_document(dl_store *store, const char *key, dl_filler *fill,
                                      const void *user, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *path = document_path(scratch, store, key);
    DL_TRY(dl_make_dirs(dl_path_parent(scratch, path), err));
    return dl_write_with(path, write_large, &(large_body){fill, user}, err);
}

bool dl_store_open_large_document(dl_arena *arena, const dl_store *store, const char *key,
                                  dl_large_document *document)
{
    dl_error ignored;
    uint64_t size = 0;
    *document = (dl_large_document){.start = strlen(LARGE_HEADER)};
    if (dl_file_open(arena, document_path(arena, store, key), DL_OPEN_READ, &document->file,
                     &ignored) != DL_OK ||
        dl_file_size(document->file, &size, &ignored) != DL_OK || size < document->start) {
        return false;
    }
    document->size = size - document->start;
    return true;
}

/* Whether the name is that of a document, or of a document's temporary file. */
static bool is_document_name(const char *name)
{
    DL_SCRATCH(scratch);
    const char *digest = store_leading_digest(scratch, name);
    const char *rest = digest ? name + strlen(digest) : name;
    return digest && (!*rest || dl_starts(rest, ".tmp-"));
}

static bool starts_as_document(const char *path)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    char start[sizeof DOCUMENT_START] = "";
    size_t got = 0;
    dl_error unreadable;
    /* Compare only the bytes that were read: a power cut may have truncated the file. */
    return dl_stat_link(path).kind == DL_REGULAR &&
           dl_file_open(scratch, path, DL_OPEN_READ, &file, &unreadable) == DL_OK &&
           dl_file_read(file, start, strlen(DOCUMENT_START), &got, &unreadable) == DL_OK &&
           memcmp(start, DOCUMENT_START, got) == 0;
}

dl_status store_list_documents(dl_arena *arena, const dl_store *store, dl_items *items,
                               dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs names = {0};
    dl_item all = {.kind = DL_ITEM_DOCUMENTS,
                   .path = store_path(arena, store, STORE_DOCUMENTS, NULL)};
    DL_TRY(store_names(scratch, store, STORE_DOCUMENTS, &names, err));
    DL_EACH (name, &names) {
        if (is_document_name(*name)) {
            all.size += dl_stat_link(dl_path_join(scratch, all.path, *name)).size;
        }
    }
    if (all.size > 0) {
        DL_PUSH(arena, items, all);
    }
    return DL_OK;
}

dl_status store_remove_documents(const dl_store *store, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs names = {0};
    DL_TRY(store_names(scratch, store, STORE_DOCUMENTS, &names, err));
    DL_EACH (name, &names) {
        const char *path = store_path(scratch, store, STORE_DOCUMENTS, *name);
        if (is_document_name(*name) && starts_as_document(path)) {
            DL_TRY(dl_remove(path, err));
        }
    }
    return DL_OK;
}
