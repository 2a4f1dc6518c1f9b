/* Merges the placements into one tree, in memory.
 *
 * If two parts have different files for one path, the first one placed wins. The other file is kept
 * in the area's shadows, as TAG/PATH, so that an update which drops the first part can produce the
 * tree of a fresh install without the second part's archive. */
#include "engine.h"

/* The longest chain of symlinks that is followed, so that a loop ends. */
#define MOST_LINKS 8

/* The map key for a path: lower case on Windows, whose file names ignore case. */
static const char *key_of(dl_arena *arena, const char *path)
{
    if (dl_host_os() == DL_WINDOWS) {
        return dl_lower(arena, path);
    }
    return path;
}

placement *job_placement(const job *self, const char *path)
{
    DL_SCRATCH(scratch);
    return dl_map_get(&self->engine->placed, key_of(scratch, path));
}

static placement *append(job *self, const placement *wanted)
{
    placement *added = DL_NEW(self->arena, placement);
    *added = *wanted;
    DL_PUSH(self->arena, &self->layout, added);
    dl_map_put(self->arena, &self->engine->placed, key_of(self->arena, added->entry.path), added);
    return added;
}

static const char *owner_name(const placement *each)
{
    return each->owner ? each->owner->artifact->file : "dlenv";
}

static dl_status clash(const placement *wanted, const char *path, dl_error *err)
{
    dl_error_set(err, DL_EINTEGRITY,
                 "%s cannot be merged into the prefix: \"%s\" is a folder in one archive, and a "
                 "file or a link in another",
                 owner_name(wanted), path);
    return dl_hint(err, "make the bundle again from packages that belong together");
}

/* A link's target as a path below the prefix; NULL if the target is outside the link's area. */
static const char *destination_of(dl_arena *arena, const area *where, const dl_entry *link)
{
    const char *path = dl_path_parent(arena, link->path);
    dl_strs names = dl_fields(arena, link->target, "/");
    DL_EACH (name, &names) {
        if (dl_eq(*name, "..") && dl_eq(path, where->name)) {
            return NULL;
        }
        if (dl_eq(*name, "..")) {
            path = dl_path_parent(arena, path);
        } else if (!dl_eq(*name, ".")) {
            path = dl_path_join(arena, path, *name);
        }
    }
    return *link->target == '/' ? NULL : path;
}

/* Places the folder and its parents. Sets `actual` to its path with links resolved, in the letter
 * case of the first part that placed it. */
static dl_status place_folder(job *self, const area *where, const placement *wanted,
                              const char *path, const char **actual, dl_error *err)
{
    DL_SCRATCH(scratch);
    const placement *known = job_placement(self, path);
    if (!known && !dl_eq(path, where->name)) {
        const char *parent = NULL;
        DL_TRY(place_folder(self, where, wanted, dl_path_parent(scratch, path), &parent, err));
        path = dl_path_join(scratch, parent, dl_path_name(path));
        known = job_placement(self, path);
    }
    if (!known) {
        dl_entry folder = {.path = dl_strdup(self->arena, path), .kind = DL_DIRECTORY};
        known = append(self, &(placement){.entry = folder});
    } else if (known->entry.kind == DL_SYMLINK && self->engine->links_followed < MOST_LINKS) {
        const char *destination = destination_of(scratch, where, &known->entry);
        if (destination) {
            self->engine->links_followed++;
            dl_status status = place_folder(self, where, wanted, destination, actual, err);
            self->engine->links_followed--;
            return status;
        }
    }
    if (known->entry.kind != DL_DIRECTORY) {
        return clash(wanted, path, err);
    }
    *actual = known->entry.path;
    return DL_OK;
}

static dl_status share_path(job *self, const area *where, placement *known, placement *wanted,
                            dl_error *err)
{
    if (known->entry.kind == DL_DIRECTORY) {
        return clash(wanted, wanted->entry.path, err);
    }
    if (known->owner == wanted->owner || wanted->unlisted || !known->owner || !wanted->owner) {
        return DL_OK;
    }
    DL_TRY(job_hash_placement(self, known, err));
    DL_TRY(job_hash_placement(self, wanted, err));
    if (dl_entry_same(&known->entry, &wanted->entry)) {
        known->entry.tag = dl_format(self->arena, "%s,%s", known->entry.tag, wanted->owner->tag);
        if (known->kept && !wanted->kept && job_restores(self, known->kept)) {
            wanted->entry = known->entry;
            *known = *wanted; /* restore the file from this part, which is being read */
        }
        return DL_OK;
    }
    const char *pair = dl_format(self->arena, "%s %s", known->owner->tag, wanted->owner->tag);
    const dl_artifact *loser = wanted->owner->artifact, *winner = known->owner->artifact;
    bool is_planned = dl_strs_has(&loser->yields_to, winner->name);
    if (!is_planned && !dl_map_get(&self->engine->overlaps, pair) &&
        !(known->kept && wanted->kept)) {
        dl_map_put(self->arena, &self->engine->overlaps, pair, pair);
        dl_warn(&self->context->events, "%s has a %s of its own; the earlier one stays, from %s",
                owner_name(wanted), wanted->entry.path, owner_name(known));
    }
    wanted->entry.path =
        dl_format(self->arena, "%s/%s/%s", where->shadows->name, wanted->owner->tag,
                  dl_path_below(where->name, wanted->entry.path));
    wanted->early = false;
    return job_place(self, *wanted, err);
}

dl_status job_place(job *self, placement wanted, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_entry *entry = &wanted.entry;
    const area *where = job_area_of(self, entry->path);
    const char *folder = NULL;
    if (entry->kind == DL_DIRECTORY) {
        return place_folder(self, where, &wanted, entry->path, &folder, err);
    }
    const char *name = dl_path_below(self->engine->last_folder, entry->path);
    if (!name || strchr(name, '/')) { /* most files share the previous file's folder */
        const char *parent = dl_path_parent(scratch, entry->path);
        DL_TRY(place_folder(self, where, &wanted, parent, &folder, err));
        self->engine->last_folder = folder;
        if (!dl_eq(folder, parent)) {
            entry->path = dl_path_join(self->arena, folder, dl_path_name(entry->path));
            /* Moved to its real folder, a link's `..` may now lead out of the area. */
            if (entry->kind == DL_SYMLINK &&
                dl_link_fault(dl_path_below(where->name, entry->path), entry->target)) {
                return clash(&wanted, parent, err);
            }
        }
    }
    if (wanted.bytes) {
        entry->sha256 = dl_sha256_of(self->arena, wanted.bytes, (size_t)entry->size);
    }
    entry->tag = wanted.owner ? wanted.owner->tag : NULL;
    placement *known = job_placement(self, entry->path);
    if (known) {
        return share_path(self, where, known, &wanted, err);
    }
    append(self, &wanted);
    return DL_OK;
}

dl_status job_place_recorded(job *self, const part *owner, dl_error *err)
{
    const area *where = owner->area;
    DL_EACH (recorded, &owner->recorded) {
        placement wanted = {**recorded, owner, .kept = *recorded};
        const char *shadowed = dl_path_below(where->shadows->name, wanted.entry.path);
        if (shadowed && strchr(shadowed, '/')) {
            wanted.entry.path = dl_path_join(self->arena, where->name, strchr(shadowed, '/') + 1);
        }
        if (dl_path_below(where->name, wanted.entry.path)) {
            DL_TRY(job_place(self, wanted, err));
        }
    }
    return DL_OK;
}

/* Marks the placement as kept if the old listing has the same file, so that the prefix's copy is
 * reused along with any edit by the user. */
static dl_status keep_if_unchanged(const job *self, placement *each, dl_error *err)
{
    const dl_entry *old = dl_entries_find(&self->old_files, each->entry.path);
    if (!old || old->kind != each->entry.kind || job_restores(self, old)) {
        return DL_OK;
    }
    bool edited = job_state(self, old) == DL_CHANGED;
    if (edited && dl_map_get(&self->evicted, old->path)) {
        return DL_OK;
    }
    bool same_member = each->member && old->tag && strstr(old->tag, each->owner->tag);
    if (!each->entry.sha256 && same_member && old->size == each->entry.size) {
        each->entry.sha256 = old->sha256;
        each->entry.has_crc = old->has_crc;
        each->entry.crc = old->crc;
    } else if (edited) {
        DL_TRY(job_hash_placement(self, each, err));
    }
    if (dl_entry_same(old, &each->entry)) {
        each->kept = old;
        each->entry.mtime = old->mtime;
    }
    return DL_OK;
}

/* A kept file that moves into or out of the shadows is copied from its old path, if intact. */
static void move_kept(const job *self, placement *each)
{
    if (job_state(self, each->kept) == DL_INTACT) {
        each->file = job_path(self, each->kept->path);
        each->early = true;
        each->kept = NULL;
    }
}

static int by_path(const void *a, const void *b)
{
    return strcmp((*(placement *const *)a)->entry.path, (*(placement *const *)b)->entry.path);
}

void job_sort_layout(job *self)
{
    DL_SORT(&self->layout, by_path);
}

dl_status job_lay_out(job *self, dl_error *err)
{
    CALL_KINDS(self, place, err);
    job_sort_layout(self);
    DL_EACH (item, &self->layout) {
        placement *each = *item;
        if (each->is_staged) {
            continue;
        }
        if (each->kept && !dl_eq(each->kept->path, each->entry.path)) {
            move_kept(self, each);
        } else if (!each->kept && !each->in_place && each->entry.kind != DL_DIRECTORY) {
            DL_TRY(keep_if_unchanged(self, each, err));
        }
    }
    return DL_OK;
}
