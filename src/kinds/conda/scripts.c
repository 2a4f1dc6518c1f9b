/* Packages' post-link scripts. Most build a cache from whatever is installed, so every change to
 * the environment discards their output and runs them all again. */
#include "place.h"

/* The file in which a script leaves messages for the user. */
#define MESSAGES DL_CONDA_FOLDER "/.messages.txt"

static const dl_artifact made_artifact = {.file = "a link script"};

static dl_status run_script(const conda_environment *self, const dl_artifact *package,
                            const char *script_path, const dl_strs *activation, dl_error *err)
{
    const job *owner = self->job;
    dl_arena *arena = owner->arena;
    const char *root = dl_path_native(arena, self->root), *scratch = NULL;
    dl_command command = {.env = dl_strs_of(arena, activation->items, activation->len),
                          .dir = dl_path_parent(arena, job_path(owner, script_path))};
    if (dl_host_os() == DL_WINDOWS) {
        command.argv =
            DL_STRS(arena, "cmd", "/d", "/c", dl_format(arena, ".\\%s", dl_path_name(script_path)));
    } else {
        command.argv =
            DL_STRS(arena, dl_which(arena, "bash") ? "bash" : "sh", job_path(owner, script_path));
    }
    dl_strs own = DL_STRS(
        arena, dl_format(arena, "PREFIX=%s", root), dl_format(arena, "ROOT_PREFIX=%s", root),
        dl_format(arena, "PKG_NAME=%s", package->name),
        dl_format(arena, "PKG_VERSION=%s", package->version),
        dl_format(arena, "PKG_BUILDNUM=%" PRIu64, package->conda->record.build_number));
    DL_EACH (variable, &own) {
        DL_PUSH(arena, &command.env, *variable);
    }
    DL_TRY(job_add_scratch(owner, &command, &scratch, err));
    /* Redirect HOME: some scripts register themselves there, and an install must not change it. */
    DL_PUSH(arena, &command.env, dl_format(arena, "HOME=%s", scratch));
    const char *title = dl_format(arena, "the link script of %s", package->name);
    dl_step(&owner->context->events, "Running %s", title);
    DL_TRY(job_run(owner, command, (program_notes){.title = title}, err));
    job_add_step(owner, "run %s", title);

    char *message = NULL;
    dl_error none;
    if (dl_read_text(arena, job_path(owner, MESSAGES), DL_MIB, &message, &none) == DL_OK &&
        *dl_trim(arena, message)) {
        dl_step(&owner->context->events, "%s says: %s", package->name,
                dl_printable(arena, dl_trim(arena, message)));
    }
    return dl_remove(job_path(owner, MESSAGES), err);
}

static dl_status describe(const job *owner, const char *path, const dl_stat *found, dl_entry *entry,
                          dl_error *err)
{
    *entry =
        (dl_entry){.path = dl_strdup(owner->arena, path), .kind = found->kind, .tag = entry->tag};
    if (found->kind == DL_SYMLINK) {
        return dl_read_symlink(owner->arena, job_path(owner, path), &entry->target, err);
    }
    char *hex = dl_alloc(owner->arena, DL_SHA256_HEX, 1);
    entry->executable = found->executable;
    entry->size = found->size;
    entry->mtime = found->mtime_ns / 1000000000;
    entry->sha256 = hex;
    return dl_hash_file(job_path(owner, path), NULL, hex, err);
}

static bool is_same_file(const dl_stat *a, const dl_stat *b)
{
    return a->kind == b->kind && a->inode == b->inode && a->size == b->size &&
           a->mtime_ns == b->mtime_ns && a->executable == b->executable;
}

/* Updates the placements for the files that the scripts have created, changed and removed. */
static dl_status record_changes(const conda_environment *self, const dl_tree *before, dl_error *err)
{
    DL_SCRATCH(scratch);
    job *owner = self->job;
    const part *maker = job_add_part(owner, (part){&made_artifact, self->area, PACKED_PROGRAM,
                                                   .tag = DL_MADE_TAG, .installed = true});
    dl_map untouched = {0};
    DL_EACH (old, before) {
        dl_map_put(scratch, &untouched, old->path, old);
    }
    dl_tree after = {0};
    DL_TRY(dl_walk(scratch, job_path(owner, DL_CONDA_FOLDER), &after, err));
    DL_EACH (now, &after) {
        const dl_tree_entry *old = dl_map_get(&untouched, now->path);
        dl_map_put(scratch, &untouched, now->path, NULL);
        bool is_file = now->stat.kind == DL_REGULAR || now->stat.kind == DL_SYMLINK;
        if (!is_file || (old && is_same_file(&old->stat, &now->stat)) ||
            dl_is_bytecode(now->path) || dl_member_name_fault(now->path)) {
            continue;
        }
        const char *path = dl_path_join(scratch, DL_CONDA_FOLDER, now->path);
        placement *known = job_placement(owner, path);
        placement made = {.owner = maker, .in_place = true};
        if (known) {
            DL_TRY(describe(owner, path, &now->stat, &known->entry, err));
        } else if (!old) {
            DL_TRY(describe(owner, path, &now->stat, &made.entry, err));
            DL_TRY(job_place(owner, made, err));
        }
    }
    DL_EACH (old, before) {
        placement *gone = NULL;
        if (dl_map_get(&untouched, old->path)) {
            gone = job_placement(owner, dl_path_join(scratch, DL_CONDA_FOLDER, old->path));
        }
        if (gone) {
            gone->unlisted = true;
            gone->early = false;
        }
    }
    return DL_OK;
}

dl_status run_link_scripts(conda_environment *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    job *owner = self->job;
    dl_tree before = {0};
    dl_strs activation = {0};
    DL_EACH (package, &self->packages) {
        const dl_artifact *artifact = package->part->artifact;
        const char *path = dl_path_join(scratch, DL_CONDA_FOLDER,
                                        dl_conda_link_script(scratch, artifact, dl_host_os()));
        if (package->part->yielded || !job_placement(owner, path) ||
            !dl_is_file(job_path(owner, path))) {
            continue;
        }
        if (before.len == 0) {
            dl_prefix prefix = job_future(owner);
            dl_environment environment = dl_conda_environment(scratch, &prefix);
            activation = dl_environment_changes(scratch, &environment);
            DL_TRY(dl_walk(scratch, job_path(owner, DL_CONDA_FOLDER), &before, err));
        }
        DL_TRY(run_script(self, artifact, path, &activation, err));
    }
    if (before.len > 0) {
        return record_changes(self, &before, err);
    }
    return DL_OK;
}
