/* Finds the packages that the user has installed in conda/ with conda or mamba. Each stays, unless
 * the lock's own version of it is about to be installed. */
#include "place.h"

#define LARGEST_RECORD (256 * DL_MIB)

static part *part_named(const conda_environment *self, const char *name)
{
    DL_EACH (package, &self->packages) {
        if (dl_eq(package->part->artifact->name, name)) {
            return package->part;
        }
    }
    return NULL;
}

static void claim_package(const conda_environment *self, const char *path)
{
    DL_SCRATCH(scratch);
    job *owner = self->job;
    cJSON *json = NULL;
    dl_error unreadable; /* if so, its files count as ordinary files of the user's */
    if (dl_read_json(scratch, job_path(owner, path), LARGEST_RECORD, &json, &unreadable) != DL_OK) {
        return;
    }
    part *locked = part_named(self, dl_json_str(json, "name"));
    bool is_evicted = locked && (!locked->installed || owner->options->repair);
    dl_map *claims = is_evicted ? &owner->evicted : &owner->users;
    dl_map_put(owner->arena, claims, path, path);
    dl_strs files = dl_json_strs(scratch, json, "files");
    DL_EACH (file, &files) {
        const char *portable =
            dl_host_os() == DL_WINDOWS ? dl_replace(scratch, *file, "\\", "/") : *file;
        dl_map_put(owner->arena, claims, dl_path_join(owner->arena, DL_CONDA_FOLDER, portable),
                   path);
    }
    if (locked && !is_evicted) {
        const char *version = dl_json_str(json, "version");
        locked->yielded = true;
        if (version && !dl_eq(version, locked->artifact->version)) {
            dl_warn(&owner->context->events,
                    "%s %.80s, which you installed, stays in place of the lock's %s",
                    locked->artifact->name, version, locked->artifact->version);
        }
    }
}

void claim_users_packages(const conda_environment *self)
{
    const job *owner = self->job;
    dl_strs names = {0};
    dl_error absent;
    dl_list_dir(owner->arena, job_path(owner, CONDA_META), &names, &absent);
    DL_EACH (name, &names) {
        const char *path = dl_path_join(owner->arena, CONDA_META, *name);
        if (dl_ends(*name, ".json") && !dl_entries_find(&owner->old_files, path)) {
            claim_package(self, path);
        }
    }
}
