/* Making, listing and removing a tree, a level at a time on several threads. */
#include "dlenv/platform.h"

/* One folder of a walk. */
typedef struct folder {
    dl_arena *arena;  /* one per folder, since folders are read in parallel */
    const char *path; /* below the root */
    dl_strs names;
    dl_stat *stats;        /* one for each name */
    struct folder **below; /* one for each name; NULL unless it is a folder */
} folder;

typedef DL_VEC(folder *) folders;

typedef struct {
    const char *root;
    folders all;           /* level by level */
    DL_VEC(size_t) starts; /* the index in `all` where each level starts */
    size_t first;          /* the index in `all` where the current level starts */
    bool removes;          /* delete all but non-empty folders while reading */
} walk;

/* A thread is worth starting only for this many folders. */
#define FOLDERS_PER_THREAD 8
/* Independent of the number of cores, since the threads mostly wait for the disk. */
#define MOST_THREADS 8

static size_t threads_for(size_t count)
{
    return DL_MIN(MOST_THREADS, count / FOLDERS_PER_THREAD + 1);
}

static dl_status read_folder(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const walk *self = user;
    folder *each = self->all.items[self->first + index];
    const char *dir = dl_path_join(scratch, self->root, each->path);
    DL_TRY(dl_list_dir(each->arena, dir, &each->names, err));
    each->stats = DL_ARRAY(each->arena, dl_stat, each->names.len);
    each->below = DL_ARRAY(each->arena, folder *, each->names.len);
    for (size_t i = 0; i < each->names.len; i++) {
        DL_SCRATCH(names);
        const char *path = dl_path_join(names, dir, each->names.items[i]);
        if (self->removes && dl_remove(path, err) == DL_OK) {
            continue;
        }
        each->stats[i] = dl_stat_link(path);
        if (self->removes && each->stats[i].kind != DL_DIRECTORY) {
            return dl_failure(err->status);
        }
    }
    return DL_OK;
}

static void release_arena(void *arena)
{
    dl_arena_free(arena);
}

static folder *add_folder(dl_arena *arena, walk *self, const char *path)
{
    folder *added = DL_NEW(arena, folder);
    *added = (folder){.arena = dl_arena_new(), .path = path};
    dl_defer(arena, release_arena, added->arena);
    DL_PUSH(arena, &self->all, added);
    return added;
}

static dl_status read_levels(dl_arena *arena, walk *self, dl_error *err)
{
    add_folder(arena, self, "");
    while (self->first < self->all.len) {
        size_t count = self->all.len - self->first;
        DL_PUSH(arena, &self->starts, self->first);
        DL_TRY(dl_parallel(count, threads_for(count), read_folder, self, err));
        for (size_t end = self->all.len; self->first < end; self->first++) {
            folder *each = self->all.items[self->first];
            for (size_t i = 0; i < each->names.len; i++) {
                if (each->stats[i].kind == DL_DIRECTORY) {
                    const char *path = dl_path_join(arena, each->path, each->names.items[i]);
                    each->below[i] = add_folder(arena, self, path);
                }
            }
        }
    }
    return DL_OK;
}

static dl_status remove_folder(void *user, size_t index, dl_error *err)
{
    DL_SCRATCH(scratch);
    const walk *self = user;
    return dl_remove(dl_path_join(scratch, self->root, self->all.items[self->first + index]->path),
                     err);
}

dl_status dl_remove_tree(const char *path, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (dl_stat_link(path).kind != DL_DIRECTORY) {
        return dl_remove(path, err);
    }
    walk self = {.root = path, .removes = true};
    DL_TRY(read_levels(scratch, &self, err));
    for (size_t depth = self.starts.len; depth-- > 0;) {
        size_t count = self.first - self.starts.items[depth];
        self.first = self.starts.items[depth];
        DL_TRY(dl_parallel(count, threads_for(count), remove_folder, &self, err));
    }
    return DL_OK;
}

static void add_entries(dl_arena *arena, const folder *each, dl_tree *tree)
{
    for (size_t i = 0; i < each->names.len; i++) {
        if (each->stats[i].kind != DL_ABSENT) {
            const char *path = dl_path_join(arena, each->path, each->names.items[i]);
            DL_PUSH(arena, tree, (dl_tree_entry){path, each->stats[i]});
        }
        if (each->below[i]) {
            add_entries(arena, each->below[i], tree);
        }
    }
}

dl_status dl_walk(dl_arena *arena, const char *root, dl_tree *tree, dl_error *err)
{
    DL_SCRATCH(scratch);
    walk self = {.root = root};
    *tree = (dl_tree){0};
    DL_TRY(read_levels(scratch, &self, err));
    add_entries(arena, self.all.items[0], tree);
    return DL_OK;
}

typedef struct {
    DL_VEC(size_t) indexes;
    dl_job job;
    void *user;
} level;

static dl_status run_on_level(void *user, size_t index, dl_error *err)
{
    const level *self = user;
    return self->job(self->user, self->indexes.items[index], err);
}

dl_status dl_parallel_folders(const dl_strs *paths, dl_job job, void *user, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_VEC(level) levels = {0};
    for (size_t i = 0; i < paths->len; i++) {
        size_t depth = 0;
        for (const char *c = paths->items[i]; *c; c++) {
            depth += *c == '/';
        }
        while (levels.len <= depth) {
            DL_PUSH(scratch, &levels, (level){.job = job, .user = user});
        }
        DL_PUSH(scratch, &levels.items[depth].indexes, i);
    }
    DL_EACH (each, &levels) {
        size_t count = each->indexes.len;
        DL_TRY(dl_parallel(count, threads_for(count), run_on_level, each, err));
    }
    return DL_OK;
}
