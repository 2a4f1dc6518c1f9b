/* Chooses the files of a project's folder that go into a bundle: all but its history, what git
 * ignores, environments, and what dlenv itself wrote there. */
#include "choose_build.h"

#define MOST_WARNED 5
#define WORTH_A_WORD (100 * DL_MIB)
#define GITS_OUTPUT_LIMIT (4 * DL_MIB) /* dl_run keeps no more output than this */

typedef struct {
    planner *p;
    const char *root, *scratch_dir;
    dl_map ignored; /* paths below the root */
    dl_map seen;    /* paths below the root, in lower case */
    dl_strs files;
    size_t warned;
} walker;

static const char *below(dl_arena *arena, const char *folder, const char *name)
{
    if (*folder) {
        return dl_path_join(arena, folder, name);
    }
    return name;
}

static bool has(const walker *self, const char *folder, const char *name)
{
    DL_SCRATCH(scratch);
    return dl_exists(dl_path_join(scratch, self->root, below(scratch, folder, name)));
}

#define LIST_IGNORED "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"

/* Outside a repository nothing shows which ignored files were committed, so ignored Python code is
 * kept. */
static bool is_code(const walker *self, const char *path)
{
    return dl_ends(path, ".py") || has(self, path, "__init__.py");
}

static dl_status read_ignored(walker *self, const char *folder, dl_error *err)
{
    dl_arena *arena = self->p->arena;
    const char *dir = dl_path_join(arena, self->root, folder), *output = NULL;
    dl_status status = git_run(arena, dir, DL_STRS(arena, LIST_IGNORED), &output, err);
    if (status != DL_OK && has(self, folder, ".git")) {
        return dl_wrap(err, "cannot tell which files of %s are ignored", dir);
    }
    /* A repository further up may ignore the whole of this folder. */
    bool is_tracked = status == DL_OK && !dl_starts(output, "./\n");
    if (!is_tracked && !has(self, folder, ".gitignore")) {
        return dl_check_interrupt(err);
    }
    if (!is_tracked) {
        const char *empty = self->scratch_dir;
        DL_TRY(git_run(arena, NULL, DL_STRS(arena, "init", "--quiet", "--bare", empty), NULL, err));
        DL_TRY(git_run(arena, dir,
                       DL_STRS(arena, "--git-dir", empty, "--work-tree", ".", LIST_IGNORED),
                       &output, err));
    }
    if (strlen(output) >= GITS_OUTPUT_LIMIT) {
        dl_error_set(err, DL_EUSAGE, "%s has too many ignored files among its others", dir);
        return dl_hint(err, "move them into a folder that is ignored as a whole");
    }
    dl_strs lines = dl_fields(arena, output, "\n");
    DL_EACH (line, &lines) {
        size_t length = strlen(*line) - dl_ends(*line, "/");
        const char *path = below(arena, folder, dl_strndup(arena, *line, length));
        if (is_tracked || !is_code(self, path)) {
            dl_map_put(arena, &self->ignored, path, path);
        }
    }
    return DL_OK;
}

static bool is_by_product(const walker *self, const char *path)
{
    static const char *const names[] = {".git",        ".hg",        ".svn",
                                        "__pycache__", "*.egg-info", ".eggs"};
    static const char *const marks[] = {"pyvenv.cfg", "conda-meta", ".dlenv", "INCOMPLETE.txt",
                                        DL_BUSY_FILE};
    DL_SCRATCH(scratch);
    for (size_t i = 0; i < DL_COUNT(names); i++) {
        if (dl_glob(names[i], dl_path_name(path))) {
            return true;
        }
    }
    const char *full = dl_path_join(scratch, self->root, path);
    if (dl_stat_link(full).kind != DL_DIRECTORY) {
        size_t size = 0;
        bool is_lock = dl_ends(path, ".lock") && dl_glob("{*\"format\": *\"target\": {*",
                                                         dl_probe_read(scratch, full, 64, &size));
        return is_lock || dl_is_litter(path) || dl_glob("dlenv-*.tar*", dl_path_name(path));
    }
    for (size_t i = 0; i < DL_COUNT(marks); i++) {
        if (has(self, path, marks[i])) {
            return true;
        }
    }
    return (has(self, path, DL_LOCK_FILE) && has(self, path, "SHA256SUMS")) ||
           dl_glob("build/lib*", path) || dl_glob("build/temp.*", path) ||
           dl_glob("build/bdist.*", path) ||
           dl_path_is_inside(full, self->p->context->home) !=
               dl_path_is_inside(self->root, self->p->context->home);
}

/* Credential files are always left out: a bundle is passed around, and not everyone has git ignore
 * them. */
static bool holds_logins(const char *path)
{
    static const char *const names[] = {".env",    ".env.local",       ".netrc", "_netrc",
                                        ".pypirc", ".git-credentials", ".ssh",   ".aws"};
    for (size_t i = 0; i < DL_COUNT(names); i++) {
        if (dl_eq_nocase(dl_path_name(path), names[i])) {
            return true;
        }
    }
    return false;
}

/* Why the file may not go into the archive, or NULL. */
static const char *fault_of(walker *self, const char *path, const dl_stat *info)
{
    dl_arena *arena = self->p->arena;
    const char *fault = dl_relative_path_fault(path), *target = NULL;
    const char *folded = dl_lower(arena, path);
    dl_error ignored;
    if (fault) {
        return fault;
    }
    if (holds_logins(path)) {
        return "may hold a secret";
    }
    if (dl_map_get(&self->seen, folded)) {
        return "differs from another name only in letter case";
    }
    dl_map_put(arena, &self->seen, folded, path);
    if (info->kind == DL_SYMLINK &&
        dl_read_symlink(arena, dl_path_join(arena, self->root, path), &target, &ignored) == DL_OK) {
        return dl_link_fault(path, target);
    }
    if (info->kind == DL_REGULAR || info->kind == DL_DIRECTORY) {
        return NULL;
    }
    return "is not a plain file";
}

/* A build that needs the submodule might otherwise fail only on the target. */
static void warn_of_empty_submodule(const walker *self, const char *folder)
{
    DL_SCRATCH(scratch);
    size_t size = 0;
    const char *list = dl_path_join(scratch, self->root, ".gitmodules");
    dl_strs lines = dl_fields(scratch, dl_probe_read(scratch, list, DL_MIB, &size), "\r\n\t");
    if (dl_strs_has(&lines, dl_format(scratch, "path = %s", folder))) {
        dl_warn(&self->p->context->events,
                "the submodule %s is empty; if the build needs it, run `git submodule update "
                "--init --recursive` in %s",
                folder, self->root);
    }
}

static dl_status walk(walker *self, const char *folder, dl_error *err)
{
    dl_arena *arena = self->p->arena;
    dl_strs names;
    DL_TRY(dl_check_interrupt(err));
    if (!*folder || has(self, folder, ".git")) {
        DL_TRY(read_ignored(self, folder, err));
    }
    DL_TRY(dl_list_dir(arena, dl_path_join(arena, self->root, folder), &names, err));
    if (names.len == 0) {
        warn_of_empty_submodule(self, folder);
    }
    DL_EACH (name, &names) {
        const char *path = below(arena, folder, *name);
        if (dl_map_get(&self->ignored, path) || is_by_product(self, path)) {
            continue;
        }
        dl_stat info = dl_stat_link(dl_path_join(arena, self->root, path));
        const char *fault = fault_of(self, path, &info);
        if (fault && self->warned++ < MOST_WARNED) {
            dl_warn(&self->p->context->events, "%s is left out of the source: it %s", path, fault);
        }
        if (self->seen.len >= DL_ARCHIVE_MAX_ENTRIES) {
            dl_error_set(err, DL_EUSAGE, "%s has more than %d files", self->root,
                         DL_ARCHIVE_MAX_ENTRIES);
            return dl_hint(err, "name its data's folders in .gitignore");
        }
        if (!fault && info.kind == DL_DIRECTORY) {
            DL_TRY(walk(self, path, err));
        } else if (!fault) {
            DL_PUSH(arena, &self->files, path);
        }
    }
    return DL_OK;
}

dl_status list_project_files(planner *p, const char *folder, const char *scratch_dir,
                             dl_strs *files, dl_error *err)
{
    walker self = {.p = p, .root = folder, .scratch_dir = scratch_dir};
    DL_TRY(walk(&self, "", err));
    if (self.warned > MOST_WARNED) {
        dl_warn(&p->context->events, "so are %zu more", self.warned - MOST_WARNED);
    }
    dl_strs_sort(&self.files);
    *files = self.files;
    return DL_OK;
}

dl_status pack_source(source_job *job, const char *root, dl_error *err)
{
    char *sha256 = dl_alloc(job->arena, DL_SHA256_HEX, 1);
    uint64_t size = 0;
    DL_EACH (file, &job->files) {
        DL_SCRATCH(scratch);
        size += dl_stat_link(dl_path_join(scratch, root, *file)).size;
    }
    if (size >= WORTH_A_WORD && !job->packed) {
        dl_warn(&job->b->p->context->events,
                "the source of %s takes %s; what .gitignore names is left out", job->title,
                dl_format_size(job->arena, size));
    }
    job->packed = dl_path_join(job->arena, job->backend.work, "source.tar");
    job->packed_sha256 = sha256;
    DL_TRY(dl_require_space(job->backend.work, 2 * size, "the build", err));
    DL_TRY(dl_tar_write(job->packed, root, PACKED_TOP, &job->files, err));
    return dl_hash_file(job->packed, NULL, sha256, err);
}
