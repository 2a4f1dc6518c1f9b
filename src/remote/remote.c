/* Blobs, locks and stack names at a remote, whatever its backend. */
#include "backend.h"

/* One character shorter than a digest, so that a server can tell names from digests. */
#define NAME_LIMIT 63

dl_status dl_remote_open(dl_arena *arena, dl_pool *pool, const char *where, dl_remote **remote,
                         dl_error *err)
{
    const char *lower = dl_lower(arena, where);
    const char *path = strstr(where, "://") ? dl_url_to_path(arena, where) : where;
    *remote = DL_NEW(arena, dl_remote);
    (*remote)->pool = pool;
    if (dl_starts(lower, "s3://")) {
        return remote_open_bucket(arena, where, *remote, err);
    }
    if (dl_starts(lower, "http://") || dl_starts(lower, "https://")) {
        return remote_open_server(arena, where, *remote, err);
    }
    /* Refuse "cache:8080" and "host:/srv", which would become folders. Allow a drive letter. */
    size_t stem = path ? strcspn(path, ":/\\") : 0;
    if (!path || !*path || (path[stem] == ':' && stem > 1 && !dl_is_dir(path))) {
        dl_error_set(err, DL_EUSAGE, "`%.200s` is not a remote", dl_url_redact(arena, where));
        return dl_hint(err, "give a folder, a server as http://HOST:PORT, or s3://BUCKET/PREFIX");
    }
    return remote_open_folder(arena, path, *remote, err);
}

const char *dl_remote_label(const dl_remote *remote)
{
    return remote->label;
}

dl_status remote_check_digest(const char *path, const char *found, const char *sha256,
                              dl_error *err)
{
    if (dl_eq(found, sha256)) {
        return DL_OK;
    }
    dl_error_set(err, DL_EINTEGRITY, "%s has the SHA-256 %s, not %s", path, found, sha256);
    return dl_hint(err, "check a bundle with `dlenv verify`, the store with `dlenv cache verify`");
}

static const char *key_of(dl_arena *arena, const char *folder, const char *name)
{
    return dl_format(arena, "%s%s", folder, name);
}

dl_status dl_remote_has_blob(dl_remote *remote, const char *sha256, uint64_t *size, bool *has,
                             dl_error *err)
{
    DL_SCRATCH(scratch);
    uint64_t found = 0;
    const char *key = key_of(scratch, DL_REMOTE_BLOBS, sha256);
    DL_TRY(remote->backend->stat(remote, key, has, &found, err));
    *has = *has && (*size == 0 || *size == found);
    if (*has) {
        *size = found;
    }
    return DL_OK;
}

dl_status dl_remote_put_blob(dl_remote *remote, const char *sha256, const char *path,
                             const dl_meter *meter, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *key = key_of(scratch, DL_REMOTE_BLOBS, sha256);
    return remote->backend->upload(remote, key, path, sha256, meter, err);
}

dl_artifact dl_remote_artifact(dl_arena *arena, const dl_remote *remote, dl_fetcher *fetcher,
                               const dl_artifact *artifact)
{
    dl_artifact there = *artifact;
    there.source = DL_SOURCE_URL;
    there.at_remote = true;
    there.path = remote->backend->url(arena, remote, key_of(arena, DL_REMOTE_BLOBS, there.sha256));
    dl_url url;
    if (dl_url_parse(arena, NULL, there.path, &url)) {
        dl_net_add_named(dl_fetcher_net(fetcher), &url);
        there.path = url.text;
    }
    return there;
}

dl_status dl_remote_put_lock(dl_remote *remote, const char *text, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *digest = dl_sha256_of(scratch, text, strlen(text));
    return remote->backend->write(remote, key_of(scratch, DL_REMOTE_LOCKS, digest), text, NULL,
                                  err);
}

dl_status dl_remote_get_lock(dl_arena *arena, dl_remote *remote, const char *digest,
                             const char **text, dl_error *err)
{
    const char *key = key_of(arena, DL_REMOTE_LOCKS, digest);
    dl_remote_text seen;
    DL_TRY(remote->backend->read(arena, remote, key, &seen, err));
    *text = seen.text;
    if (*text && !dl_eq(dl_sha256_of(arena, *text, strlen(*text)), digest)) {
        dl_error_set(err, DL_EINTEGRITY, "%s at %s does not match its digest", key, remote->label);
        return dl_hint(err, "push the stack again");
    }
    return DL_OK;
}

dl_status dl_stack_name(dl_arena *arena, const char *text, const char **name, dl_error *err)
{
    *name = dl_lower(arena, dl_trim(arena, text));
    size_t length = strspn(*name, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
    if (length == 0 || length > NAME_LIMIT || (*name)[length] || strchr("-_.", **name) ||
        dl_file_name_fault(*name)) {
        dl_error_set(err, DL_EUSAGE, "`%.80s` cannot name a stack", text);
        return dl_hint(err, "use up to %d letters, digits and `-_.`, as in torch2.5-cu124",
                       NAME_LIMIT);
    }
    return DL_OK;
}

const char *dl_name_text(dl_arena *arena, const char *digest)
{
    cJSON *json = dl_json_new(arena);
    dl_json_add_u64(json, "format", 1);
    dl_json_add_str(json, "lock", digest);
    return dl_json_print(arena, json);
}

dl_status dl_name_parse(dl_arena *arena, const char *text, const char *what, const char **digest,
                        dl_error *err)
{
    cJSON *json = NULL;
    DL_TRY(dl_json_parse(arena, text, what, &json, err));
    DL_TRY(dl_json_check_format(json, 1, what, err));
    *digest = dl_json_str(json, "lock");
    if (dl_is_sha256(*digest)) {
        return DL_OK;
    }
    return dl_fail(err, DL_EUSAGE, "%s: \"lock\" must be a SHA-256 digest", what);
}

dl_status dl_remote_see_name(dl_arena *arena, dl_remote *remote, const char *name,
                             dl_remote_condition *unchanged, dl_error *err)
{
    *unchanged = (dl_remote_condition){0};
    return remote->backend->read(arena, remote, key_of(arena, DL_REMOTE_NAMES, name),
                                 &unchanged->seen, err);
}

dl_status dl_remote_put_name(dl_remote *remote, const char *name, const char *digest,
                             dl_remote_condition *condition, dl_error *err)
{
    DL_SCRATCH(scratch);
    return remote->backend->write(remote, key_of(scratch, DL_REMOTE_NAMES, name),
                                  dl_name_text(scratch, digest), condition, err);
}

dl_status dl_remote_get_name(dl_arena *arena, dl_remote *remote, const char *name,
                             const char **digest, dl_error *err)
{
    const char *key = key_of(arena, DL_REMOTE_NAMES, name);
    dl_remote_text seen;
    *digest = NULL;
    DL_TRY(remote->backend->read(arena, remote, key, &seen, err));
    const char *what = dl_format(arena, "%s at %s", key, remote->label);
    if (seen.text && dl_name_parse(arena, seen.text, what, digest, err) != DL_OK) {
        if (*err->hint) {
            return dl_failure(err->status);
        }
        return dl_hint(err, "delete that file, then push the stack again");
    }
    return DL_OK;
}

dl_status dl_remote_drop_name(dl_remote *remote, const char *name, dl_error *err)
{
    DL_SCRATCH(scratch);
    return remote->backend->remove(remote, key_of(scratch, DL_REMOTE_NAMES, name), err);
}

dl_status dl_remote_is_private(dl_remote *remote, const char *project, bool *is_private,
                               dl_error *err)
{
    DL_SCRATCH(scratch);
    uint64_t size = 0;
    const char *key = key_of(scratch, DL_REMOTE_PRIVATE, project);
    return remote->backend->stat(remote, key, is_private, &size, err);
}

dl_status dl_remote_mark_private(dl_remote *remote, const char *project, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *key = key_of(scratch, DL_REMOTE_PRIVATE, project);
    return remote->backend->write(remote, key, "{\"format\": 1}\n", NULL, err);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const dl_remote_name *)a)->name, ((const dl_remote_name *)b)->name);
}

dl_status dl_remote_list(dl_arena *arena, dl_remote *remote, dl_remote_names *names, dl_error *err)
{
    dl_remote_names all = {0};
    DL_TRY(remote->backend->list(arena, remote, &all, err));
    *names = (dl_remote_names){0};
    DL_EACH (entry, &all) {
        const char *name = NULL;
        if (dl_stack_name(arena, entry->name, &name, err) == DL_OK && dl_eq(name, entry->name)) {
            DL_PUSH(arena, names, *entry);
        }
    }
    DL_SORT(names, by_name);
    return DL_OK;
}
