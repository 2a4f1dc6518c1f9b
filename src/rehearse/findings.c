/* Stores a package's findings as a document: JSON, and a body with a line "CRC SIZE BLANK PATH" for
 * each file. */
#include "findings.h"

static void add_list(cJSON *object, const char *key, const dl_strs *list)
{
    if (list->len > 0) {
        dl_json_add_strs(object, key, list);
    }
}

dl_document findings_to_document(dl_arena *arena, const findings *found)
{
    cJSON *about = dl_json_new(arena);
    dl_json_add_str(about, "module", found->module);
    add_list(about, "imports", &found->imports);
    dl_json_add_str(about, "fault", found->fault);
    dl_json_add_bool(about, "has_link_script", found->has_link_script);
    dl_json_add_str(about, "download", found->download);
    cJSON *aliases = dl_json_add_object(about, "aliases");
    DL_EACH (each, &found->aliases) {
        dl_json_add_str(aliases, each->path, each->target);
    }
    cJSON *binaries = dl_json_add_array(about, "binaries");
    DL_EACH (each, &found->binaries) {
        cJSON *object = dl_json_add_object(binaries, NULL);
        dl_json_add_str(object, "path", each->path);
        dl_json_add_str(object, "arch", each->arch);
        dl_json_add_str(object, "soname", each->soname);
        dl_json_add_u64(object, "size", each->size);
        dl_json_add_u64(object, "gpu_bytes", each->gpu_bytes);
        dl_json_add_bool(object, "is_runpath", each->is_runpath);
        dl_json_add_bool(object, "is_module", each->is_module);
        dl_json_add_u64(object, "use", each->use);
        add_list(object, "needed", &each->needed);
        add_list(object, "named", &each->named);
        add_list(object, "versions", &each->versions);
        add_list(object, "search", &each->search);
        add_list(object, "gpu_code", &each->gpu_code);
        dl_json_add_bool(object, "has_unknown_gpu_code", each->has_unknown_gpu_code);
        dl_json_add_str(object, "ptx_cuda", each->ptx_cuda);
        dl_json_add_str(object, "compat_note", each->compat_note);
        dl_json_add_bool(object, "has_symbols", each->has_symbols);
        add_list(object, "imports", &each->imports);
        dl_json_add_str(object, "exports", each->exports);
    }
    dl_buf body = {.arena = arena};
    DL_EACH (each, &found->members) {
        dl_buf_printf(&body, "%" PRIu32 " %" PRIu64 " %d %s\n", each->crc, each->size,
                      each->is_blank, each->path);
    }
    const char *text = dl_buf_str(&body);
    return (dl_document){about, text, body.len};
}

static bool read_binary(dl_arena *arena, const cJSON *object, binary *out)
{
    uint64_t use = 0;
    dl_json_u64(object, "use", &use);
    *out = (binary){
        .path = dl_json_str(object, "path"),
        .arch = dl_json_str(object, "arch"),
        .soname = dl_json_str(object, "soname"),
        .is_runpath = dl_json_bool(object, "is_runpath"),
        .is_module = dl_json_bool(object, "is_module"),
        .use = use <= IMPORT_OPTIONAL ? (import_use)use : IMPORT_UNKNOWN,
        .needed = dl_json_strs(arena, object, "needed"),
        .named = dl_json_strs(arena, object, "named"),
        .versions = dl_json_strs(arena, object, "versions"),
        .search = dl_json_strs(arena, object, "search"),
        .gpu_code = dl_json_strs(arena, object, "gpu_code"),
        .has_unknown_gpu_code = dl_json_bool(object, "has_unknown_gpu_code"),
        .ptx_cuda = dl_json_str(object, "ptx_cuda"),
        .compat_note = dl_json_str(object, "compat_note"),
        .has_symbols = dl_json_bool(object, "has_symbols"),
        .imports = dl_json_strs(arena, object, "imports"),
        .exports = dl_json_str(object, "exports"),
    };
    dl_json_u64(object, "size", &out->size);
    dl_json_u64(object, "gpu_bytes", &out->gpu_bytes);
    return out->path && out->arch && out->exports;
}

bool findings_from_document(dl_arena *arena, const dl_document *document, findings *found)
{
    *found = (findings){.is_whole = true,
                        .module = dl_json_str(document->about, "module"),
                        .imports = dl_json_strs(arena, document->about, "imports"),
                        .fault = dl_json_str(document->about, "fault"),
                        .has_link_script = dl_json_bool(document->about, "has_link_script"),
                        .download = dl_json_str(document->about, "download")};
    const cJSON *aliases = dl_json_get(document->about, "aliases"), *object = NULL;
    cJSON_ArrayForEach (object, aliases) {
        if (!object->string || !cJSON_IsString(object)) {
            return false;
        }
        DL_PUSH(arena, &found->aliases, (alias){object->string, object->valuestring});
    }
    const cJSON *binaries = dl_json_get(document->about, "binaries");
    cJSON_ArrayForEach (object, binaries) {
        binary next;
        if (!read_binary(arena, object, &next)) {
            return false;
        }
        DL_PUSH(arena, &found->binaries, next);
    }
    for (const char *line = document->body; *line;) {
        char *size = NULL, *blank = NULL, *path = NULL;
        member next = {.crc = (uint32_t)strtoul(line, &size, 10)};
        next.size = strtoull(size, &blank, 10);
        next.is_blank = strtoul(blank, &path, 10) != 0;
        const char *end = strchr(path, '\n');
        if (*path != ' ' || !end) {
            return false;
        }
        next.path = dl_strndup(arena, path + 1, (size_t)(end - path - 1));
        DL_PUSH(arena, &found->members, next);
        line = end + 1;
    }
    return cJSON_IsArray(binaries);
}
