/* Works out what differs between the prefix and the lock. Changes nothing. */
#include <time.h>

#include "engine.h"

#define TAG_LENGTH 16
#define BUNDLES_REMEMBERED 8

const char *job_path(const job *self, const char *path)
{
    return dl_path_join(self->arena, self->dir, path);
}

const char *job_shown(const job *self, const char *path)
{
    return dl_path_native(self->arena, job_path(self, path));
}

const char *job_tag(const job *self, const char *sha256)
{
    return dl_strndup(self->arena, sha256, TAG_LENGTH);
}

void job_add_step(const job *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    DL_PUSH(self->arena, &self->report->steps, dl_vformat(self->arena, format, args));
    va_end(args);
}

bool job_has_recorded(const job *self, const char *folder)
{
    DL_EACH (entry, &self->old_files) {
        if (dl_path_below(folder, entry->path)) {
            return true;
        }
    }
    return false;
}

dl_entry_state job_state(const job *self, const dl_entry *recorded)
{
    return self->engine->states[recorded - self->old_files.items];
}

area *job_area_of(const job *self, const char *path)
{
    DL_EACH (each, &self->areas) {
        if (dl_eq((*each)->name, path) || dl_path_below((*each)->name, path)) {
            return *each;
        }
    }
    return NULL;
}

area *job_add_area(job *self, area wanted)
{
    area *added = DL_NEW(self->arena, area);
    *added = wanted;
    added->kind = self->engine->kinds.len;
    added->shadows = DL_NEW(self->arena, area);
    added->shadows->kind = added->kind;
    added->shadows->name =
        dl_format(self->arena, DL_PREFIX_META "/shadowed-%s", dl_path_name(wanted.name));
    DL_PUSH(self->arena, &self->areas, added);
    DL_PUSH(self->arena, &self->areas, added->shadows);
    return added;
}

static void release_arena(void *arena)
{
    dl_arena_free(arena);
}

part *job_add_part(job *self, part wanted)
{
    part *added = DL_NEW(self->arena, part);
    *added = wanted;
    added->arena = dl_arena_new();
    dl_defer(self->arena, release_arena, added->arena);
    if (!added->tag) {
        added->tag = job_tag(self, added->artifact->sha256);
    }
    const entry_list *recorded = dl_map_get(&self->engine->recorded, added->tag);
    if (recorded) {
        added->recorded = *recorded;
    }
    added->is_read = !added->installed && !(added->area && added->area->frozen);
    DL_PUSH(self->arena, &self->parts, added);
    return added;
}

static dl_status read_prefix(job *self, dl_error *err)
{
    self->old.dir = self->dir;
    if (!dl_is_file(job_path(self, DL_RECORD_FILE))) {
        return DL_OK;
    }
    DL_TRY(dl_record_read(self->arena, self->dir, &self->old.record, err));
    if (dl_lock_read(self->arena, job_path(self, DL_PREFIX_LOCK_FILE), &self->old.lock, err) !=
        DL_OK) {
        self->old.lock = (dl_lock){0}; /* not an error: the install restores the lock */
    }
    self->moved = dl_prefix_has_moved(&self->old);
    return dl_prefix_files(self->arena, &self->old, &self->old_files, err);
}

static void index_by_tag(job *self)
{
    const char *last = NULL;
    DL_VEC(entry_list *) lists = {0};
    DL_EACH (entry, &self->old_files) {
        if (!dl_eq(entry->tag, last)) { /* neighbours mostly have the same owners */
            last = entry->tag;
            lists.len = 0;
            dl_strs tags = dl_fields(self->arena, dl_or(last, ""), ",");
            DL_EACH (tag, &tags) {
                entry_list *list = dl_map_get(&self->engine->recorded, *tag);
                if (!list) {
                    list = DL_NEW(self->arena, entry_list);
                    dl_map_put(self->arena, &self->engine->recorded, *tag, list);
                }
                DL_PUSH(self->arena, &lists, list);
            }
        }
        DL_EACH (list, &lists) {
            DL_PUSH(self->arena, *list, entry);
        }
    }
}

dl_status job_open(job *self, dl_error *err)
{
    struct engine *engine = self->engine = DL_NEW(self->arena, struct engine);
    engine->store = dl_store_open(self->arena, self->context);
    /* Backdated, so that even an immediate edit changes a new file's mtime. */
    engine->now = (int64_t)time(NULL) - 2;
    DL_TRY(read_prefix(self, err));
    /* If the prefix is reached by another path to the same folder, keep the recorded path. */
    self->record.dir = self->old.record.dir && !self->moved ? self->old.record.dir : self->dir;
    for (size_t i = 0; i < DL_KINDS; i++) {
        open_kind next = {dl_kinds[i].placer, NULL};
        if (next.placer) {
            DL_TRY(next.placer->open(self, &next.state, err));
            DL_PUSH(self->arena, &engine->kinds, next);
        }
    }
    engine->end_kind = engine->kinds.len;
    index_by_tag(self);
    return DL_OK;
}

dl_status job_find_damage(job *self, dl_error *err)
{
    dl_scan_depth depth = self->options->repair ? DL_SCAN_FULL : DL_SCAN_QUICK;
    return dl_files_scan(self->arena, self->context, &self->old, &self->old_files, depth,
                         &self->engine->states, err);
}

static void remember_bundles(job *self)
{
    dl_strs *bundles = &self->record.bundles;
    if (self->options->bundle) {
        dl_strs_add(self->arena, bundles, self->options->bundle->dir);
    }
    if (self->options->spare) {
        dl_strs_add(self->arena, bundles, self->options->spare);
    }
    DL_EACH (dir, &self->old.record.bundles) {
        dl_strs_add(self->arena, bundles, *dir);
    }
    bundles->len = DL_MIN(bundles->len, BUNDLES_REMEMBERED);
}

static void plan_sharing(job *self)
{
    const dl_install_options *options = self->options;
    const dl_record *old = &self->old.record;
    self->record.copy = options->copy || (old->copy && !options->link);
    self->record.link = options->link || (old->link && !options->copy);
    /* Releases that wrote format 1 made hard links unless given --copy. */
    bool has_links = old->link || (old->format == 1 && !old->copy);
    self->engine->unshare = has_links && !self->record.link;
}

bool job_restores(const job *self, const dl_entry *recorded)
{
    dl_entry_state state = job_state(self, recorded);
    return state == DL_MISSING || (state == DL_CHANGED && self->options->repair);
}

dl_status job_plan(job *self, dl_error *err)
{
    plan_sharing(self);
    remember_bundles(self);
    CALL_KINDS(self, choose, err);
    DL_TRY(job_find_damage(self, err));
    CALL_KINDS(self, plan, err);
    DL_EACH (item, &self->parts) {
        part *each = *item;
        if (each->area && each->area->frozen) {
            each->is_read = false;
            continue;
        }
        each->is_read = !each->installed;
        /* Restoring the files of a package that the user has replaced would mix two versions. */
        DL_EACH (entry, &each->recorded) {
            each->yielded |=
                job_state(self, *entry) == DL_CHANGED && dl_map_get(&self->users, (*entry)->path);
        }
        if (each->yielded && !self->options->repair) {
            continue;
        }
        each->is_read |= each->in_doubt;
        DL_EACH (entry, &each->recorded) {
            each->is_read |= job_restores(self, *entry) && dl_entry_is_verified(*entry);
        }
    }
    return DL_OK;
}

static bool is_artifacts_tag(const char *tag)
{
    return strspn(tag, "0123456789abcdef") == TAG_LENGTH;
}

/* What becomes of the parts that own a recorded file. */
typedef struct {
    bool one_stays, one_is_read, one_leaves;
} owners;

static owners owners_of(const dl_map *parts, const dl_entry *entry)
{
    DL_SCRATCH(scratch);
    owners found = {0};
    dl_strs tags = dl_fields(scratch, dl_or(entry->tag, ""), ",");
    DL_EACH (tag, &tags) {
        const part *owner = dl_map_get(parts, *tag);
        found.one_stays |= owner != NULL;
        found.one_is_read |= owner && owner->is_read;
        found.one_leaves |= !owner && is_artifacts_tag(*tag);
    }
    return found;
}

static bool is_shared(const job *self, const dl_entry *entry)
{
    DL_SCRATCH(scratch);
    return entry->kind == DL_REGULAR &&
           dl_stat_link(dl_path_join(scratch, self->dir, entry->path)).links > 1;
}

static void plan_entry(job *self, area *where, const dl_entry *entry, owners owned)
{
    where->changes |= owned.one_leaves;
    if (self->engine->unshare && !where->changes && !where->elsewhere) {
        where->changes = is_shared(self, entry);
    }
    if (job_state(self, entry) == DL_INTACT || !dl_entry_is_verified(entry) ||
        (owned.one_leaves && !owned.one_stays)) {
        return;
    }
    if (job_restores(self, entry) && (owned.one_is_read || !owned.one_stays)) {
        where->changes = true;
        DL_PUSH(self->arena, &self->report->restored, entry->path);
    } else {
        DL_PUSH(self->arena, &self->report->edited, entry->path);
    }
}

void job_plan_areas(job *self)
{
    dl_map parts = {0};
    DL_EACH (each, &self->parts) {
        dl_map_put(self->arena, &parts, (*each)->tag, *each);
        if ((*each)->is_read && (*each)->area) {
            (*each)->area->changes = true;
        }
    }
    const char *last = NULL;
    owners owned = {0};
    DL_EACH (entry, &self->old_files) {
        area *where = job_area_of(self, entry->path);
        if (!dl_eq(entry->tag, last)) {
            last = entry->tag;
            owned = owners_of(&parts, entry);
        }
        if (where && !where->frozen) {
            plan_entry(self, where, entry, owned);
        }
    }
    DL_EACH (each, &self->areas) {
        area *where = *each;
        if (where->shadows) {
            where->changes = !where->frozen && (where->changes || where->shadows->changes);
            where->shadows->changes = where->changes;
        }
    }
}
