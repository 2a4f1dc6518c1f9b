/* Installs cuDNN in a toolkit that is not dlenv's. Every cuDNN file there is removed before any is
 * added, so that two versions never mix. Files that were not dlenv's are kept in the toolkit's
 * .dlenv, for an uninstall to restore. */
#include "dlenv/target/probe.h"
#include "place.h"

typedef DL_VEC(placement *) placement_list;

static const char *in_toolkit(const job *self, const char *path)
{
    return dl_path_join(self->arena, self->record.cuda_home, path);
}

static const dl_entry *recorded(const job *self, const char *path)
{
    return dl_entries_find(&self->old_files, dl_path_join(self->arena, "cuda", path));
}

static dl_status check_owner(const job *self, dl_error *err)
{
    char *owner = NULL;
    if (!recorded(self, DL_CUDNN_OWNER_FILE) ||
        dl_read_file(self->arena, in_toolkit(self, DL_CUDNN_OWNER_FILE), DL_MIB, &owner, NULL,
                     err) != DL_OK ||
        dl_eq(owner, self->dir) || !dl_is_prefix(owner)) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "the prefix %s has since put its own cuDNN into %s", owner,
                 self->record.cuda_home);
    return dl_hint(err, "`dlenv uninstall --prefix %s` brings back that of %s",
                   dl_quote_sh(self->arena, owner), self->dir);
}

/* The CUDA major that the lock's cuDNN was built for, or NULL. */
static const char *cuda_major(const job *self, const part *cudnn)
{
    const char *variant = strstr(cudnn->artifact->file, "_cuda");
    const char *version = variant ? variant + strlen("_cuda") : self->lock->cuda;
    size_t digits = version ? strspn(version, "0123456789") : 0;
    if (!digits) {
        return NULL;
    }
    return dl_strndup(self->arena, version, digits);
}

static dl_status check_version(const job *self, const part *cudnn, dl_error *err)
{
    const char *home = self->record.cuda_home;
    const char *major = cuda_major(self, cudnn);
    dl_toolkit toolkit = {0};
    if (!dl_probe_toolkit(self->arena, home, &toolkit) || !toolkit.version) {
        dl_warn(&self->context->events, "cannot tell which CUDA toolkit, if any, is in %s", home);
    } else if (major && !dl_dotted_starts(toolkit.version, major) && !self->options->force) {
        dl_error_set(err, DL_ENOFIT, "%s is for CUDA %s, but %s is CUDA %s", cudnn->artifact->file,
                     major, home, toolkit.version);
        return dl_hint(err, "name a CUDA %s toolkit; --force installs anyway", major);
    }
    return DL_OK;
}

dl_status check_cuda_home(const nvidia *kind, dl_error *err)
{
    const job *self = kind->job;
    const char *home = self->record.cuda_home;
    const part *cudnn = kind->parts.len > 0 ? kind->parts.items[0] : NULL;
    if (!home) {
        return DL_OK;
    }
    if (dl_path_is_inside(self->dir, home) || dl_path_is_inside(home, self->dir)) {
        dl_error_set(err, DL_EUSAGE, "the prefix %s and the toolkit %s overlap", self->dir, home);
        return dl_hint(err, "choose a --prefix apart from the toolkit");
    }
    if (cudnn && !cudnn->installed && !self->options->repair) {
        DL_TRY(check_version(self, cudnn, err));
    }
    if (!kind->area->changes) {
        return DL_OK;
    }
    return check_owner(self, err);
}

static bool is_cudnn_file(const char *name)
{
    static const char *const patterns[] = {"libcudnn*", "cudnn*.h", "cudnn*.dll", "cudnn*.lib"};
    bool found = false;
    for (size_t i = 0; i < DL_COUNT(patterns); i++) {
        found = found || dl_glob(patterns[i], name);
    }
    return found && !dl_starts(name, "cudnn_frontend"); /* cudnn_frontend is a separate product */
}

static dl_status find_cudnn_files(const job *self, dl_strs *paths, dl_error *err)
{
    /* If one of these folders links to another, dlenv records the name that is listed first. */
    static const char *const folders[] = {"include", "lib64", "lib", "lib/x64", "bin", "bin/x64"};
    dl_strs seen = {0};
    for (size_t i = 0; i < DL_COUNT(folders); i++) {
        const char *real = dl_path_real(self->arena, in_toolkit(self, folders[i]));
        dl_strs names = {0};
        if (!real || !dl_is_dir(real) || dl_strs_has(&seen, real)) {
            continue;
        }
        DL_PUSH(self->arena, &seen, real);
        DL_TRY(dl_list_dir(self->arena, real, &names, err));
        DL_EACH (name, &names) {
            if (is_cudnn_file(*name)) {
                DL_PUSH(self->arena, paths, dl_path_join(self->arena, folders[i], *name));
            }
        }
    }
    return DL_OK;
}

/* Each path in the toolkit that must be cleared. */
static dl_status find_occupied(const job *self, const placement_list *layout,
                               const dl_tree *returning, dl_strs *paths, dl_error *err)
{
    dl_strs candidates = DL_STRS(self->arena, DL_CUDNN_OWNER_FILE);
    DL_TRY(find_cudnn_files(self, &candidates, err));
    DL_EACH (entry, &self->old_files) {
        if (dl_path_below("cuda", entry->path)) {
            DL_PUSH(self->arena, &candidates, dl_path_below("cuda", entry->path));
        }
    }
    DL_EACH (each, layout) {
        DL_PUSH(self->arena, &candidates, dl_path_below(CUDA_AREA, (*each)->entry.path));
    }
    DL_EACH (each, returning) {
        DL_PUSH(self->arena, &candidates, each->path);
    }
    dl_strs_sort(&candidates);
    DL_EACH (path, &candidates) {
        const char *full = in_toolkit(self, *path);
        bool repeated = path > candidates.items && dl_eq(path[-1], *path);
        if (!repeated && dl_stat_link(full).kind != DL_ABSENT && !dl_is_dir(full)) {
            DL_PUSH(self->arena, paths, *path);
        }
    }
    return DL_OK;
}

static dl_status set_aside(job *self, const dl_strs *foreign, dl_error *err)
{
    const char *stage = dl_journal_stage(self->journal, in_toolkit(self, DL_CUDNN_OWNER_FILE));
    const char *folder = dl_random_name(self->arena, DL_PREFIX_META "/replaced-");
    DL_EACH (path, foreign) {
        const char *kept = dl_path_join(self->arena, stage, *path);
        DL_TRY(dl_make_dirs(dl_path_parent(self->arena, kept), err));
        dl_journal_move(self->journal, in_toolkit(self, *path), kept);
    }
    dl_journal_move(self->journal, stage, in_toolkit(self, folder));
    if (recorded(self, DL_CUDNN_OWNER_FILE)) {
        dl_warn(&self->context->events,
                "moving cuDNN files that were added or changed by hand to %s",
                in_toolkit(self, folder));
    } else {
        dl_step(&self->context->events, "Setting %zu files of another cuDNN aside in %s",
                foreign->len, in_toolkit(self, folder));
        self->record.replaced = dl_path_name(folder);
    }
    return DL_OK;
}

static dl_status clear(job *self, const placement_list *layout, const dl_tree *returning,
                       dl_error *err)
{
    dl_strs occupied = {0};
    dl_strs foreign = {0};
    DL_TRY(find_occupied(self, layout, returning, &occupied, err));
    DL_EACH (path, &occupied) {
        const dl_entry *old = recorded(self, *path);
        const placement *next = job_placement(self, dl_path_join(self->arena, CUDA_AREA, *path));
        if (next && next->kept) {
            continue;
        }
        if (old && (dl_eq(*path, DL_CUDNN_OWNER_FILE) ||
                    entry_is_unedited(old, in_toolkit(self, *path)))) {
            dl_journal_discard(self->journal, in_toolkit(self, *path));
        } else if (layout->len > 0 || returning->len > 0) {
            DL_PUSH(self->arena, &foreign, *path);
        }
    }
    if (!foreign.len) {
        return DL_OK;
    }
    return set_aside(self, &foreign, err);
}

/* Queues the move of FROM/PATH into the toolkit. Sets `added`, unless it is a folder that the
 * toolkit already has. */
static dl_status bring_in(job *self, const char *from, const char *path, dl_file_kind kind,
                          bool *added, dl_error *err)
{
    const char *source = dl_path_join(self->arena, from, path);
    *added = kind != DL_DIRECTORY || !dl_is_dir(in_toolkit(self, path));
    if (kind == DL_DIRECTORY && *added) {
        source = dl_journal_stage(self->journal, in_toolkit(self, path));
        DL_TRY(dl_make_dir(source, err));
    }
    if (*added) {
        dl_journal_move(self->journal, source, in_toolkit(self, path));
    }
    return DL_OK;
}

static dl_status put_cudnn(job *self, const char *stage, const placement_list *layout,
                           dl_error *err)
{
    const char *owner = dl_journal_stage(self->journal, in_toolkit(self, DL_CUDNN_OWNER_FILE));
    DL_TRY(dl_write_text(owner, self->dir, err));
    DL_TRY(clear(self, layout, &(dl_tree){0}, err));
    DL_EACH (item, layout) {
        placement *each = *item;
        const char *path = dl_path_below(CUDA_AREA, each->entry.path);
        bool added = false;
        if (!each->kept) {
            DL_TRY(bring_in(self, stage, path, each->entry.kind, &added, err));
        }
        each->unlisted = !added && !recorded(self, path);
    }
    dl_journal_move(self->journal, owner, in_toolkit(self, DL_CUDNN_OWNER_FILE));
    job_placement(self, CUDA_AREA)->unlisted = true;
    size_t length = strlen(self->dir);
    placement *note = DL_NEW(self->arena, placement);
    note->entry = (dl_entry){CUDA_AREA "/" DL_CUDNN_OWNER_FILE, DL_REGULAR, .size = length,
                             .sha256 = dl_sha256_of(self->arena, self->dir, length)};
    DL_PUSH(self->arena, &self->layout, note);
    return DL_OK;
}

static dl_status take_cudnn_out(job *self, dl_error *err)
{
    const char *name = self->record.replaced;
    const char *folder = NULL;
    if (name) {
        folder = in_toolkit(self, dl_path_join(self->arena, DL_PREFIX_META, name));
    }
    dl_tree returning = {0};
    if (folder && dl_is_dir(folder)) {
        DL_TRY(dl_walk(self->arena, folder, &returning, err));
    } else if (folder) {
        dl_warn(&self->context->events, "cannot restore the earlier cuDNN: %s has gone", folder);
    }
    DL_TRY(clear(self, &(placement_list){0}, &returning, err));
    DL_EACH (each, &returning) {
        bool added = false;
        DL_TRY(bring_in(self, folder, each->path, each->stat.kind, &added, err));
        self->returned += each->stat.kind != DL_DIRECTORY;
    }
    if (folder) {
        dl_journal_discard(self->journal, folder);
    }
    self->record.replaced = NULL;
    return DL_OK;
}

dl_status install_in_cuda_home(void *state, dl_error *err)
{
    const nvidia *kind = state;
    job *self = kind->job;
    placement_list layout = {0};
    DL_TRY(check_owner(self, err)); /* again, now that the toolkit is locked */
    DL_EACH (each, &self->layout) {
        if (dl_path_below(CUDA_AREA, (*each)->entry.path)) {
            DL_PUSH(self->arena, &layout, *each);
        }
    }
    if (layout.len) {
        return put_cudnn(self, kind->area->stage, &layout, err);
    }
    return take_cudnn_out(self, err);
}
