/* What is particular to the mirrors of a model hub: tokens, and ModelScope's addresses. */
#include "sources.h"

const char *mirror_modelscope_url(dl_arena *arena, const dl_mirror *mirror, const char *path)
{
    dl_strs parts = dl_split(arena, path, '/');
    if (parts.len < 5 || !dl_eq(parts.items[2], "resolve")) {
        return NULL;
    }
    const char *file = dl_join(arena, &(dl_strs){parts.items + 4, parts.len - 4, 0}, "/");
    return dl_format(arena, "%sapi/v1/models/%s/%s/repo?Revision=%s&FilePath=%s", mirror->url.text,
                     dl_url_encode(arena, parts.items[0]), dl_url_encode(arena, parts.items[1]),
                     dl_url_encode(arena, parts.items[3]), dl_url_encode(arena, file));
}

/* Returns HF_TOKEN, or else the token that `hf auth login` saved, or NULL. */
static const char *huggingface_token(dl_arena *arena)
{
    const char *token = dl_getenv(arena, "HF_TOKEN");
    const char *file = dl_getenv(arena, "HF_TOKEN_PATH");
    const char *home = dl_huggingface_home(arena);
    if (!file && home) {
        file = dl_path_join(arena, home, "token");
    }
    char *saved = NULL;
    dl_error absent;
    if (!token && file && dl_read_text(arena, file, 16 * DL_KIB, &saved, &absent) == DL_OK) {
        token = saved;
    }
    return token;
}

/* Returns the trimmed token, or NULL if it is empty or cannot be sent in a header. */
static const char *usable_token(dl_mirrors *mirrors, const char *source, const char *text)
{
    const char *token = dl_trim(mirrors->arena, dl_or(text, ""));
    for (const char *c = token; *c; c++) {
        if (*c <= ' ' || *c > '~' || *c == ';') {
            dl_warn(&mirrors->context->events,
                    "the token for %s has a space or another stray character, and is not sent",
                    source);
            return NULL;
        }
    }
    return *token ? token : NULL;
}

/* Returns the origin that the token is meant for: the endpoint that the hub's own client uses. */
static const char *token_origin(dl_mirrors *mirrors, const char *source, const char *variable)
{
    dl_arena *arena = mirrors->arena;
    const char *endpoint = dl_getenv(arena, variable);
    if (!endpoint) {
        const cJSON *official = dl_json_get(mirrors->profiles, OFFICIAL_PROFILE);
        endpoint = dl_json_strs(arena, dl_json_get(official, "mirrors"), source).items[0];
    }
    dl_url url;
    if (dl_url_parse(arena, NULL, dl_trim(arena, endpoint), &url)) {
        return url.origin;
    }
    return NULL;
}

void mirror_prepare_hub(dl_mirrors *mirrors, dl_source *source, const cJSON *entry)
{
    const char *variable = dl_json_str(entry, "endpoint_variable");
    if (!variable) {
        return;
    }
    const char *origin = token_origin(mirrors, source->name, variable);
    bool is_modelscope = dl_eq(source->name, DL_SOURCE_MODELSCOPE);
    DL_EACH (each, &source->mirrors) {
        dl_mirror *mirror = *each;
        mirror->queries_files = is_modelscope && !mirror->served;
        if (!dl_eq(mirror->url.origin, origin)) {
            continue;
        }
        const char *token = is_modelscope ? dl_getenv(mirrors->arena, "MODELSCOPE_API_TOKEN")
                                          : huggingface_token(mirrors->arena);
        mirror->token = usable_token(mirrors, source->name, token);
        mirror->token_cookie = is_modelscope ? "m_session_id" : NULL;
    }
}
