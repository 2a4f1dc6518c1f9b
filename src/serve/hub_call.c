#include "hub_call.h"

static bool is_at(const dl_strs *parts, size_t index, const char *word)
{
    return index < parts->len && dl_eq(parts->items[index], word);
}

static void skip(dl_strs *parts, size_t count)
{
    parts->items += count;
    parts->len -= count;
}

/* Takes the repository's name (one or two parts) from before `word`, and the revision and path from
 * after it. */
static bool take_name(dl_arena *arena, dl_strs *parts, const char *word, hub_call *call)
{
    for (size_t length = 2; length > 0; length--) {
        if (is_at(parts, length, word) && length + 1 < parts->len) {
            call->spec.name = dl_join(arena, &(dl_strs){parts->items, length, 0}, "/");
            call->spec.revision = parts->items[length + 1];
            skip(parts, length + 2);
            call->path = dl_join(arena, parts, "/");
            return true;
        }
    }
    return false;
}

static hub_verb read_api_call(dl_arena *arena, dl_strs *parts, hub_call *call)
{
    if (take_name(arena, parts, "tree", call)) {
        return HUB_TREE;
    }
    if (take_name(arena, parts, "revision", call)) {
        return *call->path ? HUB_UNKNOWN : HUB_INFO;
    }
    call->spec.name = dl_join(arena, parts, "/");
    return HUB_INFO;
}

static hub_verb read_call(dl_arena *arena, dl_strs parts, hub_call *call)
{
    if (is_at(&parts, 0, "api") && (is_at(&parts, 1, "models") || is_at(&parts, 1, "datasets"))) {
        call->spec.is_dataset = is_at(&parts, 1, "datasets");
        skip(&parts, 2);
        return read_api_call(arena, &parts, call);
    }
    call->spec.is_dataset = is_at(&parts, 0, "datasets");
    skip(&parts, call->spec.is_dataset);
    if (take_name(arena, &parts, "resolve", call) && *call->path) {
        return HUB_FILE;
    }
    return HUB_UNKNOWN;
}

bool hub_call_parse(dl_arena *arena, const char *target, hub_call *call)
{
    dl_strs parts = dl_fields(arena, target, "/");
    *call = (hub_call){.spec.source = DL_SOURCE_HUGGINGFACE, .path = ""};
    DL_EACH (part, &parts) {
        *part = dl_url_decode(arena, *part);
        if (!*part) {
            return false;
        }
    }
    if (parts.len == 0 || is_at(&parts, 0, "blobs") || is_at(&parts, 0, "locks")) {
        return false;
    }
    /* Split at an encoded "/" too, or a hub's address could bypass this route and reach the
     * sources'. */
    const char *top = dl_strndup(arena, parts.items[0], strcspn(parts.items[0], "/"));
    bool is_below_hub = dl_is_hub_source(top);
    /* In "huggingface/NAME/resolve/", "huggingface" is an organisation and not the hub's folder. */
    if (is_below_hub && dl_eq(top, parts.items[0]) && !is_at(&parts, 2, "resolve")) {
        call->spec.source = top;
        skip(&parts, 1);
    }
    call->verb = read_call(arena, parts, call);
    const char *revision = call->spec.revision;
    if (!dl_is_repository_name(call->spec.name) || (revision && !dl_is_revision_name(revision))) {
        call->verb = HUB_UNKNOWN;
    }
    return is_below_hub || call->verb != HUB_UNKNOWN;
}
