/* How two locks differ. */
#include "dlenv/lock.h"
#include "dlenv/pep.h"

#define MOST_NAMED 30

static int order(const dl_artifact *a, const dl_artifact *b)
{
    if (!a || !b) {
        return a ? -1 : 1;
    }
    if (a->kind != b->kind) {
        return a->kind < b->kind ? -1 : 1;
    }
    int by_name = strcmp(a->name, b->name);
    if (by_name == 0 && dl_is_set_file(a)) {
        return strcmp(a->file, b->file);
    }
    return by_name;
}

dl_changes dl_lock_changes(dl_arena *arena, const dl_lock *before, const dl_lock *after)
{
    const dl_artifacts *old = &before->artifacts, *new = &after->artifacts;
    dl_changes changes = {0};
    for (size_t i = 0, j = 0; i < old->len || j < new->len;) {
        const dl_artifact *a = i < old->len ? &old->items[i] : NULL;
        const dl_artifact *b = j < new->len ? &new->items[j] : NULL;
        int side = order(a, b);
        dl_change pair = {side <= 0 ? a : NULL, side >= 0 ? b : NULL, side < 0 ? a : b};
        i += side <= 0 ? 1 : 0;
        j += side >= 0 ? 1 : 0;
        if (!pair.before || !pair.after || !dl_eq(pair.before->sha256, pair.after->sha256)) {
            DL_PUSH(arena, &changes, pair);
        }
    }
    return changes;
}

dl_strs dl_lock_asked_names(dl_arena *arena, const dl_lock *lock)
{
    dl_strs names = dl_requirement_names(arena, &lock->requirements);
    dl_strs specs = dl_lock_conda_specs(arena, lock);
    DL_EACH (spec, &specs) {
        DL_PUSH(arena, &names, dl_conda_spec_name(arena, *spec));
    }
    return names;
}

const dl_artifact *dl_lock_answer(const dl_lock *lock, const char *name)
{
    const dl_artifact *found = dl_lock_package(lock, name);
    if (!found) {
        found = dl_lock_conda(lock, name);
    }
    if (found) {
        return found;
    }
    return dl_lock_conda_project(lock, name);
}

static dl_map requested_projects(dl_arena *arena, const dl_lock *lock)
{
    dl_map projects = {0};
    dl_strs names = dl_lock_asked_names(arena, lock);
    DL_EACH (name, &names) {
        dl_map_put(arena, &projects, *name, lock);
    }
    return projects;
}

dl_strs dl_lock_needers(dl_arena *arena, const dl_lock *lock, const char *name)
{
    dl_strs needers = {0};
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_strs_has(&artifact->needs, name)) {
            DL_PUSH(arena, &needers, artifact->name);
        }
    }
    return needers;
}

const char *dl_lock_dropped(dl_arena *arena, const dl_lock *before, const dl_lock *after,
                            const dl_strs *removed)
{
    dl_strs dropped = {0};
    for (dl_kind kind = 0; kind < DL_KINDS; kind++) {
        const dl_kind_row *row = &dl_kinds[kind];
        if (row->option && dl_lock_find(before, kind, NULL) && !dl_lock_find(after, kind, NULL) &&
            !dl_eq(dl_json_str(after->request, row->option), "none")) {
            DL_PUSH(arena, &dropped, row->title);
        }
    }
    dl_map then = requested_projects(arena, before), now = requested_projects(arena, after);
    dl_changes changes = dl_lock_changes(arena, before, after);
    dl_strs pinned = dl_json_strs(arena, before->request, "locked");
    dl_strs listed = dl_json_strs(arena, before->request, "conda_locked");
    DL_EACH (name, &listed) {
        DL_PUSH(arena, &pinned, *name);
    }
    DL_EACH (change, &changes) {
        const char *name = change->artifact->name;
        if (removed && dl_strs_has(removed, dl_pep_name(arena, name))) {
            continue;
        }
        /* Another tool's lock file also pins dependencies, and losing one of those is no loss. */
        if (!change->after && dl_strs_has(&pinned, name) &&
            dl_lock_needers(arena, before, name).len) {
            continue;
        }
        /* A package that is still requested was excluded by its marker, and is not dropped. */
        bool is_package = dl_is_package(change->artifact) || dl_is_conda(change->artifact);
        if (!change->after && is_package && dl_map_get(&then, name) && !dl_map_get(&now, name) &&
            !dl_lock_answer(after, name)) {
            DL_PUSH(arena, &dropped, name);
        }
    }
    dl_strs sets = dl_lock_asked_sets(arena, before);
    DL_EACH (name, &sets) {
        bool is_removed = removed && dl_strs_has(removed, dl_pep_name(arena, *name));
        if (!is_removed && !dl_lock_set_file(after, *name)) {
            DL_PUSH(arena, &dropped, *name);
        }
    }
    if (dropped.len > MOST_NAMED) {
        size_t more = dropped.len - MOST_NAMED;
        dropped.len = MOST_NAMED;
        return dl_format(arena, "%s and %zu more", dl_join(arena, &dropped, ", "), more);
    }
    if (dropped.len > 0) {
        return dl_join(arena, &dropped, ", ");
    }
    return NULL;
}
