/* Reading a bundle's list of files and its lock. */
#include "dlenv/bundle/fleet.h"

static dl_status check_complete(const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (!dl_is_dir(dir)) {
        return dl_fail(err, DL_EUSAGE, "%s %s", dir,
                       dl_exists(dir) ? "is not a folder" : "does not exist");
    }
    if (dl_exists(dl_path_join(scratch, dir, DL_BUNDLE_INCOMPLETE))) {
        dl_error_set(err, DL_EINTEGRITY, "the bundle %s is incomplete: its writing did not end",
                     dir);
        return dl_hint(err, "run the `dlenv bundle` or `dlenv unpack` command that made it again");
    }
    if (dl_is_file(dl_path_join(scratch, dir, DL_BUNDLE_SUMS))) {
        return DL_OK;
    }
    if (dl_is_dir(dl_path_join(scratch, dir, "Wheels")) ||
        dl_is_dir(dl_path_join(scratch, dir, "Installers"))) {
        dl_error_set(err, DL_EINTEGRITY, "%s is missing from the bundle %s", DL_BUNDLE_SUMS, dir);
        return dl_hint(err, "copy the whole folder again");
    }
    dl_error_set(err, DL_EUSAGE, "%s is not a bundle: it has no %s", dir, DL_BUNDLE_SUMS);
    return dl_hint(err, "name the folder that `dlenv bundle` wrote");
}

/* Reads a file and checks its digest. It is read once, so the bytes checked are the bytes used. */
static dl_status read_listed(dl_arena *arena, const char *dir, const dl_map *listed,
                             const char *name, char **text, dl_error *err)
{
    const char *path = dl_path_join(arena, dir, name), *digest = dl_map_get(listed, name);
    dl_findings findings = {0};
    size_t size = 0;
    *text = "";
    if (!digest) {
        return dl_fail(err, DL_EINTEGRITY, "%s/%s does not list %s", dir, DL_BUNDLE_SUMS, name);
    }
    if (!dl_is_file(path)) {
        DL_PUSH(arena, &findings.missing, name);
    } else {
        DL_TRY(dl_read_file(arena, path, DL_BUNDLE_LARGEST_LIST, text, &size, err));
        if (!dl_eq(dl_sha256_of(arena, *text, size), digest)) {
            DL_PUSH(arena, &findings.changed, name);
        }
    }
    return dl_findings_status(&findings, dir, err);
}

static dl_map index_sums(dl_arena *arena, const dl_sums *sums)
{
    dl_map digests = {0};
    DL_EACH (sum, sums) {
        dl_map_put(arena, &digests, sum->path, sum->sha256);
    }
    return digests;
}

static dl_status match_artifacts(dl_arena *arena, dl_bundle *bundle, const dl_lock *lock,
                                 const dl_map *listed, dl_error *err)
{
    dl_sums omitted = {0};
    if (dl_map_get(listed, DL_BUNDLE_OMITTED)) {
        char *text = NULL;
        DL_TRY(read_listed(arena, bundle->dir, listed, DL_BUNDLE_OMITTED, &text, err));
        DL_TRY(dl_sums_parse(arena, text, DL_BUNDLE_OMITTED, &omitted, err));
    }
    dl_map left_out = index_sums(arena, &omitted);
    DL_EACH (artifact, &lock->artifacts) {
        const char *path = dl_bundle_path(arena, artifact), *digest = dl_map_get(listed, path);
        if (!digest && dl_eq(dl_map_get(&left_out, path), artifact->sha256)) {
            DL_PUSH(arena, &bundle->omitted, *artifact);
        } else if (!dl_eq(digest, artifact->sha256)) {
            dl_error_set(err, DL_EINTEGRITY, "in %s, %s and the lock disagree about %s",
                         bundle->dir, DL_BUNDLE_SUMS, path);
            return dl_hint(err, "copy %s again from where the bundle was made", DL_BUNDLE_SUMS);
        }
    }
    return DL_OK;
}

dl_status dl_bundle_open(dl_arena *arena, const char *dir, dl_bundle *bundle, dl_error *err)
{
    *bundle = (dl_bundle){.dir = dl_path_absolute(arena, dir)};
    DL_TRY(check_complete(dir, err));
    const char *path = dl_path_join(arena, dir, DL_BUNDLE_SUMS);
    char *text = NULL;
    size_t size = 0;
    DL_TRY(dl_read_file(arena, path, DL_BUNDLE_LARGEST_LIST, &text, &size, err));
    if (strlen(text) != size) {
        return dl_fail(err, DL_EINTEGRITY, "%s is damaged: it holds a zero byte", path);
    }
    bundle->sums_text = text;
    dl_sums sums;
    DL_TRY(dl_sums_parse(arena, text, path, &sums, err));
    bundle->sums = sums;
    dl_map listed = index_sums(arena, &bundle->sums);
    const char *name = DL_LOCK_FILE;
    do {
        dl_lock lock;
        DL_TRY(read_listed(arena, dir, &listed, name, &text, err));
        DL_TRY(dl_lock_parse(arena, text, dl_path_join(arena, dir, name), &lock, err));
        DL_PUSH(arena, &bundle->locks, lock);
        bundle->lock = bundle->locks.items[0];
        DL_TRY(match_artifacts(arena, bundle, &lock, &listed, err));
        name = dl_bundle_lock_path(arena, bundle->locks.len);
    } while (dl_map_get(&listed, name));
    return DL_OK;
}
