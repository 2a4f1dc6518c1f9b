/* Guards against losing an earlier bundle's contents when writing over it without --force. */
#include "draft.h"

#include "dlenv/bundle/fleet.h"
#include "dlenv/pep.h"

#define FORCE_HINT "name another folder with -o, or add --force to replace that bundle"

/* Returns a copy of the lock that has requirements. A lock that dlenv did not plan records none, so
 * the artifacts that no other artifact needs are used instead. */
static dl_lock with_requirements(dl_arena *arena, const dl_lock *lock)
{
    dl_lock copy = *lock;
    dl_map needed = {0};
    if (lock->request || lock->requirements.len > 0) {
        return copy;
    }
    copy.requirements = (dl_strs){0};
    DL_EACH (artifact, &lock->artifacts) {
        DL_EACH (name, &artifact->needs) {
            dl_map_put(arena, &needed, *name, artifact);
        }
    }
    DL_EACH (artifact, &lock->artifacts) {
        if (!dl_map_get(&needed, artifact->name)) {
            DL_PUSH(arena, &copy.requirements, artifact->name);
        }
    }
    return copy;
}

static bool asks_for_nothing_new(dl_arena *arena, const dl_lock *old, const dl_lock *new)
{
    dl_map asked = {0};
    dl_strs before = dl_requirement_names(arena, &old->requirements);
    dl_strs after = dl_requirement_names(arena, &new->requirements);
    DL_EACH (name, &before) {
        dl_map_put(arena, &asked, *name, old);
    }
    DL_EACH (name, &after) {
        if (!dl_map_get(&asked, *name)) {
            return false;
        }
    }
    return dl_lock_dropped(arena, new, old, NULL) == NULL;
}

static dl_status check_request(const dl_draft *draft, const dl_lock *earlier, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_bundle_options *options = draft->options;
    dl_lock old = with_requirements(scratch, earlier);
    dl_lock new = with_requirements(scratch, options->lock);
    const char *dropped = dl_lock_dropped(scratch, &old, &new, NULL);
    /* Allow a lock that drops requirements but adds none: it is the same stack, made smaller. */
    if (!dropped || asks_for_nothing_new(scratch, &old, &new)) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "%s holds a bundle that was asked for what this one lacks: %s",
                 options->dir, dropped);
    return dl_hint(err, FORCE_HINT);
}

/* Checks that `file`, an artifact of the earlier lock, can safely be removed or replaced. */
static dl_status check_loss(const dl_draft *draft, const dl_lock *old, const dl_artifact *artifact,
                            const char *file, dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_bundle_options *options = draft->options;
    const dl_target *target = &options->lock->target;
    DL_EACH (lock, &options->fleet) {
        if (lock->target.os == old->target.os) {
            target = &lock->target;
        }
    }
    if (old->target.os != target->os || !dl_eq(old->target.arch, target->arch)) {
        dl_error_set(err, DL_EUSAGE, "%s holds a bundle for another system, which needs %s",
                     options->dir, artifact->file);
        return dl_hint(err, FORCE_HINT);
    }
    if (dl_map_get(&draft->omitted, artifact->sha256)) {
        dl_error_set(err, DL_EUSAGE, "an update in %s would delete %s, which it builds on",
                     options->dir, artifact->file);
        return dl_hint(err, FORCE_HINT);
    }
    if (!dl_eq(artifact->source, DL_SOURCE_LOCAL)) {
        return DL_OK;
    }
    dl_blob blob;
    DL_TRY(dl_store_find(scratch, draft->store, artifact->sha256, 0, &blob, err));
    if (!blob.path) {
        dl_error_set(err, DL_EUSAGE, "%s would go, and may be the only copy of that local file",
                     file);
        return dl_hint(err, "keep it with `dlenv import %s`, or add --force",
                       dl_quote_sh(scratch, file));
    }
    return DL_OK;
}

static dl_status check_artifacts(const dl_draft *draft, const dl_lock *old, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map staying = {0};
    DL_EACH (file, &draft->files) {
        dl_map_put(scratch, &staying, file->sha256, file);
    }
    DL_EACH (artifact, &old->artifacts) {
        const char *file =
            dl_path_join(scratch, draft->options->dir, dl_bundle_path(scratch, artifact));
        if (!dl_map_get(&staying, artifact->sha256) && dl_is_file(file)) {
            DL_TRY(check_loss(draft, old, artifact, file, err));
        }
    }
    return DL_OK;
}

/* With no readable lock, stale artifacts may be removed only if an interrupted run left them. */
static dl_status check_without_lock(const dl_draft *draft, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *dir = draft->options->dir;
    if (dl_exists(dl_path_join(scratch, dir, DL_BUNDLE_INCOMPLETE))) {
        return DL_OK;
    }
    DL_EACH (path, &draft->stale) {
        for (dl_kind kind = 0; kind < DL_KINDS; kind++) {
            if (dl_starts(*path, dl_format(scratch, "%s/", dl_kinds[kind].folder))) {
                dl_error_set(err, DL_EUSAGE,
                             "%s holds a bundle whose lock cannot be read, and its %s would go",
                             dir, *path);
                return dl_hint(err, FORCE_HINT);
            }
        }
    }
    return DL_OK;
}

dl_status dl_draft_check_losses(const dl_draft *draft, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *dir = draft->options->dir;
    DL_EACH (file, &draft->files) {
        if (file->from_folder && !file->in_place) {
            dl_error_set(err, DL_EUSAGE, "cannot include %s: it lies in %s, which this run changes",
                         file->part.from, dir);
            return dl_hint(err, "copy it out of that folder and include the copy, or add --force");
        }
    }
    dl_lock old;
    dl_error unreadable;
    if (dl_lock_read(scratch, dl_path_join(scratch, dir, DL_LOCK_FILE), &old, &unreadable) !=
        DL_OK) {
        return check_without_lock(draft, err);
    }
    DL_TRY(check_request(draft, &old, err));
    DL_TRY(check_artifacts(draft, &old, err));
    for (size_t i = 1;
         dl_lock_read(scratch, dl_path_join(scratch, dir, dl_bundle_lock_path(scratch, i)), &old,
                      &unreadable) == DL_OK;
         i++) {
        if (draft->options->fleet.len == 0) {
            dl_error_set(err, DL_EUSAGE,
                         "%s holds locks for several groups of machines, and all but one would go",
                         dir);
            return dl_hint(err, "give every --host again, or " FORCE_HINT);
        }
        DL_TRY(check_artifacts(draft, &old, err));
    }
    return DL_OK;
}
