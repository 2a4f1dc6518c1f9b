/* The packages that are in venv/, according to their RECORD files. */
#include "dlenv/pep.h"
#include "place.h"

#define LARGEST_RECORD (256 * DL_MIB)

bool is_site_packages(const char *path)
{
    const char *below = dl_path_below(VENV_AREA "/lib", path);
    if (below && strchr(below, '/')) {
        return dl_eq(strchr(below, '/'), "/site-packages");
    }
    return dl_eq(path, VENV_AREA "/Lib/site-packages");
}

void find_site(venv *self)
{
    const job *owner = self->job;
    if (self->in_conda) {
        self->old_site = dl_venv_layout_of(owner->arena, owner->lock, "3").site;
        return;
    }
    DL_EACH (entry, &owner->old_files) {
        if (entry->kind == DL_DIRECTORY && is_site_packages(entry->path)) {
            self->old_site = entry->path;
            return;
        }
    }
    const char *wanted = wanted_python(self);
    if (dl_host_os() == DL_WINDOWS) {
        self->old_site = VENV_AREA "/Lib/site-packages";
    } else if (wanted) {
        self->old_site = dl_format(owner->arena, VENV_AREA "/lib/python%s/site-packages", wanted);
    }
}

/* The names of the NAME-VERSION.dist-info folders. */
static dl_strs list_packages(dl_arena *arena, const venv *self)
{
    dl_strs names = {0};
    dl_strs packages = {0};
    dl_error ignored;
    if (self->old_site) {
        dl_list_dir(arena, job_path(self->job, self->old_site), &names, &ignored);
    }
    DL_EACH (name, &names) {
        if (dl_ends(*name, ".dist-info") && strchr(*name, '-') < strrchr(*name, '.')) {
            DL_PUSH(arena, &packages, *name);
        }
    }
    return packages;
}

static const char *project_of(dl_arena *arena, const char *folder)
{
    return dl_pep_name(arena, dl_strndup(arena, folder, strcspn(folder, "-")));
}

/* Reads a package's RECORD, with paths made relative to the prefix. Skips bytecode, and paths
 * outside the environment. */
static dl_record_rows read_rows(dl_arena *arena, const venv *self, const char *folder)
{
    char *text = NULL;
    dl_error ignored;
    dl_record_rows rows = {0};
    const char *path = dl_format(arena, "%s/%s/%s/RECORD", self->job->dir, self->old_site, folder);
    if (dl_read_file(arena, path, LARGEST_RECORD, &text, NULL, &ignored) != DL_OK) {
        return rows;
    }
    dl_record_rows all = dl_record_rows_parse(arena, text);
    DL_EACH (row, &all) {
        const char *base = self->old_site;
        const char *rest = row->path;
        if (dl_host_os() == DL_WINDOWS) {
            rest = dl_replace(arena, rest, "\\", "/");
        }
        for (; dl_starts(rest, "../"); rest += strlen("../")) {
            base = dl_path_parent(arena, base);
        }
        row->path = dl_path_join(arena, base, rest);
        if (dl_path_below(self->area->name, row->path) && !dl_is_bytecode(row->path)) {
            DL_PUSH(arena, &rows, *row);
        }
    }
    return rows;
}

/* Whether the user installed the package with conda, in which case the conda kind handles it. */
static bool is_condas(const venv *self, const char *folder)
{
    DL_SCRATCH(scratch);
    const char *path = dl_format(scratch, "%s/%s/METADATA", self->old_site, folder);
    return dl_map_get(&self->job->users, path) || dl_map_get(&self->job->evicted, path);
}

void find_users_packages(venv *self)
{
    DL_SCRATCH(scratch);
    const job *owner = self->job;
    dl_strs folders = list_packages(scratch, self);
    DL_EACH (folder, &folders) {
        const dl_entry *record = dl_entries_find(
            &owner->old_files, dl_format(scratch, "%s/%s/RECORD", self->old_site, *folder));
        if ((record && job_state(owner, record) != DL_CHANGED) || is_condas(self, *folder)) {
            continue;
        }
        const char *version = strchr(*folder, '-') + 1;
        users_package package = {
            .name = project_of(owner->arena, *folder),
            .version = dl_strndup(owner->arena, version, strlen(version) - strlen(".dist-info"))};
        dl_record_rows rows = read_rows(scratch, self, *folder);
        DL_EACH (row, &rows) {
            DL_PUSH(owner->arena, &package.files, dl_strdup(owner->arena, row->path));
        }
        if (rows.len > 0) {
            DL_PUSH(owner->arena, &self->users, package);
        }
    }
}

const users_package *users_package_named(const venv *self, const char *name)
{
    DL_EACH (package, &self->users) {
        if (dl_eq(package->name, name)) {
            return package;
        }
    }
    return NULL;
}

static const char *format_1_tag(const job *self, const char *project)
{
    const char *start = dl_format(self->arena, "%s ", project);
    DL_EACH (pinned, &self->old.record.wheels) {
        if (dl_starts(*pinned, start)) {
            return job_tag(self, *pinned + strlen(start));
        }
    }
    return dl_format(self->arena, DL_SEED_TAG "%s:0", project);
}

/* Tags the files whose digests match the package's RECORD. Returns whether all of them do. */
static bool tag_package(const venv *self, const char *folder, const char *tag, dl_map *claimed)
{
    DL_SCRATCH(scratch);
    const job *owner = self->job;
    bool is_whole = true;
    dl_record_rows rows = read_rows(scratch, self, folder);
    DL_EACH (row, &rows) {
        dl_entry *entry = dl_entries_find(&owner->old_files, row->path);
        if (!entry || entry->kind != DL_REGULAR) {
            is_whole = false;
        } else if (*row->hash && !dl_eq(row->hash, dl_record_hash(scratch, entry->sha256))) {
            is_whole = false;
            dl_map_put(owner->arena, claimed, entry->path, tag);
        } else {
            entry->tag = entry->tag ? dl_format(owner->arena, "%s,%s", entry->tag, tag) : tag;
        }
    }
    return is_whole;
}

static bool is_of_skeleton(const venv *self, const char *path)
{
    DL_SCRATCH(scratch);
    const char *folder = dl_path_parent(scratch, path);
    const char *name = dl_lower(scratch, dl_path_name(path));
    if (dl_eq(folder, scripts_folder(self))) {
        return dl_starts(name, "python") || strstr(name, "activate");
    }
    return !dl_path_below(self->old_site, path) &&
           (dl_eq(folder, VENV_AREA) || dl_ends(folder, "/python-wheels"));
}

dl_strs tag_format_1(const venv *self)
{
    DL_SCRATCH(scratch);
    job *owner = self->job;
    dl_strs doubted = {0};
    dl_map claimed = {0};
    dl_strs folders = list_packages(scratch, self);
    DL_EACH (folder, &folders) {
        const char *record = dl_format(scratch, "%s/%s/RECORD", self->old_site, *folder);
        const char *tag = format_1_tag(owner, project_of(scratch, *folder));
        if (dl_entries_find(&owner->old_files, record) &&
            !tag_package(self, *folder, tag, &claimed)) {
            DL_PUSH(owner->arena, &doubted, tag);
        }
    }
    size_t kept = 0;
    DL_EACH (entry, &owner->old_files) {
        bool is_untagged =
            !entry->tag && entry->kind != DL_DIRECTORY && dl_path_below(VENV_AREA, entry->path);
        if (is_untagged) {
            if (is_of_skeleton(self, entry->path)) {
                entry->tag = SKELETON_TAG;
            } else {
                entry->tag = dl_map_get(&claimed, entry->path);
            }
        }
        /* Drop files still untagged: they belonged to packages that the user has removed or
         * replaced. */
        if (!is_untagged || entry->tag) {
            owner->old_files.items[kept++] = *entry;
        }
    }
    owner->old_files.len = kept;
    return doubted;
}
