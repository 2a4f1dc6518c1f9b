/* Look-ups in a lock. */
#include "dlenv/lock.h"

const char *dl_digest_origin_name(dl_digest_origin origin)
{
    static const char *const names[] = {NULL,     "publisher", "packager",       "index",
                                        "mirror", "user",      "first-download", "built"};
    return names[origin];
}

const dl_artifact *dl_lock_find(const dl_lock *lock, dl_kind kind, const char *name)
{
    DL_EACH (artifact, &lock->artifacts) {
        if (artifact->kind == kind && (!name || dl_eq(artifact->name, name))) {
            return artifact;
        }
    }
    return NULL;
}

bool dl_artifact_hides_secret(const dl_artifact *artifact)
{
    return dl_eq(artifact->source, DL_SOURCE_URL) &&
           (strstr(artifact->path, DL_PAGE_MARK) || dl_glob("*${*:*}*", artifact->path));
}

uint64_t dl_lock_size(const dl_lock *lock)
{
    uint64_t size = 0;
    DL_EACH (artifact, &lock->artifacts) {
        size += artifact->size;
    }
    return size;
}

const char *dl_lock_requirements(dl_arena *arena, const dl_lock *lock, const dl_map *direct)
{
    dl_buf text = {.arena = arena};
    DL_EACH (artifact, &lock->artifacts) {
        if (!dl_is_wheel(artifact)) {
            continue;
        }
        const char *place = direct ? dl_map_get(direct, artifact->name) : NULL;
        if (place) {
            dl_buf_puts(&text, place);
        } else {
            dl_buf_printf(&text, "%s==%s", artifact->name, artifact->version);
        }
        dl_buf_printf(&text, " --hash=sha256:%s\n", artifact->sha256);
    }
    return dl_buf_str(&text);
}
