/* Installing the toolkit and cuDNN. */
#include "place.h"

#include "../rows.h"
#include "dlenv/catalog.h"
#include "dlenv/target/probe.h"

static dl_status choose_cuda_home(job *self, dl_error *err)
{
    const char *given = self->options->cuda_home;
    const char *before = self->old.record.cuda_home;
    /* Resolve links: /usr/local/cuda may point elsewhere by the time of an uninstall. */
    const char *home = given ? dl_path_real(self->arena, given) : before;
    if ((given || before) && !(home && dl_is_dir(home)) && !self->uninstalls) {
        dl_error_set(err, DL_EUSAGE, "the toolkit %s is not a folder", dl_or(given, before));
        return dl_hint(err, "--cuda-home takes an installed toolkit, such as /usr/local/cuda; "
                            "without it, cuDNN goes into the prefix");
    }
    if (!dl_eq(home, before) && (before || job_has_recorded(self, CUDA_AREA))) {
        dl_error_set(err, DL_EUSAGE, "the prefix %s keeps its cuDNN in %s, not in %s", self->dir,
                     dl_or(before, "its own toolkit"), home);
        return dl_hint(err, "choose another --prefix, or uninstall this one first");
    }
    self->record.cuda_home = home;
    self->record.replaced = self->old.record.replaced;
    return DL_OK;
}

static dl_status open_nvidia(job *owner, void **state, dl_error *err)
{
    nvidia *self = *state = DL_NEW(owner->arena, nvidia);
    DL_TRY(choose_cuda_home(owner, err));
    const char *cuda_home = owner->record.cuda_home;
    self->job = owner;
    self->area =
        job_add_area(owner, (area){CUDA_AREA, .strict = true, .elsewhere = cuda_home, .state = self,
                                   .install = cuda_home ? install_in_cuda_home : NULL});
    return DL_OK;
}

static bool is_runfile(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_CUDA && dl_ends(artifact->file, ".run");
}

static bool is_setup(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_CUDA && dl_ends(artifact->file, ".exe");
}

static bool is_component(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_CUDA && !is_runfile(artifact) && !is_setup(artifact);
}

static dl_status choose_components(job *self, dl_strs *chosen, dl_error *err)
{
    const char *given = self->options->components;
    dl_strs available = {0};
    DL_EACH (artifact, &self->lock->artifacts) {
        if (is_component(artifact)) {
            DL_PUSH(self->arena, &available, artifact->name);
        }
    }
    const char *choice = dl_or(given, self->old.record.components);
    if (!choice || dl_eq(choice, "all") || (!given && available.len == 0)) {
        *chosen = available;
        return DL_OK;
    }
    if (available.len == 0) {
        dl_error_set(err, DL_EUSAGE, "--components has nothing to pick from: the lock holds %s",
                     dl_lock_find(self->lock, DL_KIND_CUDA, NULL) ? "NVIDIA's full installer"
                                                                  : "no toolkit");
        return dl_hint(err, "leave it out, or make the bundle with --toolkit components");
    }
    self->record.components = choice;
    dl_status status = dl_components_select(self->arena, choice, &available, chosen, err);
    if (status != DL_OK && !given) {
        return dl_wrap(err, "the prefix was made with --components %s", choice);
    }
    return status;
}

static bool is_wanted(const job *self, const dl_artifact *artifact, const dl_strs *components)
{
    if (artifact->carry_only) {
        return false;
    }
    if (artifact->kind != DL_KIND_CUDA) {
        return dl_is_cudnn(artifact) || dl_is_product(artifact);
    }
    return !self->record.cuda_home &&
           (!is_component(artifact) || dl_strs_has(components, artifact->name));
}

static void add_part(nvidia *self, const dl_artifact *artifact)
{
    job *owner = self->job;
    part wanted = {artifact, self->area, PACKED_ARCHIVE, .growth = 20,
                   .installed = dl_strs_has(&owner->old.record.unpacked, artifact->sha256)};
    DL_PUSH(owner->arena, &owner->record.unpacked, artifact->sha256);
    if (is_setup(artifact)) {
        self->setup = job_add_part(owner, (part){artifact, NULL, PACKED_PROGRAM, .growth = 15});
        return;
    }
    if (is_runfile(artifact)) {
        wanted.packing = PACKED_PROGRAM;
        wanted.growth = 30;
    }
    part *added = job_add_part(owner, wanted);
    DL_PUSH(owner->arena, &self->parts, added);
    if (is_runfile(artifact)) {
        self->runfile = added;
    }
}

static dl_status choose(void *state, dl_error *err)
{
    nvidia *self = state;
    dl_strs components = {0};
    DL_TRY(choose_components(self->job, &components, err));
    DL_EACH (artifact, &self->job->lock->artifacts) {
        if (!is_wanted(self->job, artifact, &components)) {
            continue;
        }
        if (dl_is_product(artifact) && self->job->record.cuda_home) {
            dl_error_set(err, DL_EUSAGE, "--cuda-home takes only cuDNN, and the lock has %s too",
                         artifact->name);
            return dl_hint(err, "leave --cuda-home out, and both go into the prefix");
        }
        add_part(self, artifact);
    }
    return DL_OK;
}

/* Whether the part shares a file with a part that is being removed. The file may then have the
 * wrong bytes: a listing that began as format 1 tags a path with every archive that has it,
 * whatever its contents. */
static bool shares_with_one_that_leaves(const nvidia *self, const part *each)
{
    DL_SCRATCH(scratch);
    DL_EACH (entry, &each->recorded) {
        if (!strchr((*entry)->tag, ',')) {
            continue;
        }
        size_t staying = 0;
        DL_EACH (other, &self->parts) {
            staying += strstr((*entry)->tag, (*other)->tag) != NULL;
        }
        if (staying < dl_split(scratch, (*entry)->tag, ',').len) {
            return true;
        }
    }
    return false;
}

/* On Windows, a toolkit that NVIDIA's setup installed is used where it is. */
static void plan_windows_toolkit(const nvidia *self)
{
    job *owner = self->job;
    bool has_no_toolkit = self->parts.len > 0 &&
                          self->parts.items[0]->artifact->kind != DL_KIND_CUDA &&
                          !self->area->elsewhere;
    if (dl_host_os() == DL_WINDOWS && (self->setup || has_no_toolkit)) {
        owner->record.toolkit = find_windows_toolkit(owner, self->setup);
    }
    if (self->setup) {
        self->setup->installed = owner->record.toolkit != NULL;
    }
}

static dl_status plan(void *state, dl_error *err)
{
    nvidia *self = state;
    job *owner = self->job;
    /* A runfile's symlinks put cuDNN's files in targets/. Without the runfile, cuDNN must be placed
     * again. */
    bool loses_links = !self->runfile && dl_entries_find(&owner->old_files, CUDA_AREA "/targets") &&
                       dl_entries_find(&owner->old_files, CUDA_AREA "/include") &&
                       dl_entries_find(&owner->old_files, CUDA_AREA "/include")->kind == DL_SYMLINK;
    DL_EACH (each, &self->parts) {
        (*each)->installed &= !(loses_links && dl_is_cudnn((*each)->artifact));
        (*each)->in_doubt = shares_with_one_that_leaves(self, *each);
    }
    /* After a move, update what embeds the prefix's path: the owner file in a --cuda-home, and a
     * runfile's text files. */
    self->area->changes = owner->moved && (self->area->elsewhere || self->runfile);
    plan_windows_toolkit(self);
    if (owner->uninstalls && self->area->elsewhere && dl_is_dir(self->area->elsewhere)) {
        self->area->changes = true;
        return check_cuda_home(self, err);
    }
    return DL_OK;
}

static void describe(const nvidia *self)
{
    const job *owner = self->job;
    const char *cuda_home = self->area->elsewhere;
    const char *folder =
        cuda_home ? dl_path_native(owner->arena, cuda_home) : job_shown(owner, CUDA_AREA);
    dl_strs gone = {0};
    DL_EACH (old, &owner->old.lock.artifacts) {
        if ((old->kind == DL_KIND_CUDA || dl_is_cudnn(old) || dl_is_product(old)) &&
            dl_strs_has(&owner->old.record.unpacked, old->sha256) &&
            !dl_lock_find(owner->lock, old->kind, old->name)) {
            DL_PUSH(owner->arena, &gone, dl_format(owner->arena, "%s %s", old->name, old->version));
        }
    }
    if (self->area->changes && gone.len > 0) {
        job_add_step(owner, "remove %s", dl_join(owner->arena, &gone, ", "));
    }
    if (self->area->changes && job_has_recorded(owner, CUDA_AREA)) {
        job_add_step(owner, "bring dlenv's files in %s in line with the lock", folder);
    } else if (self->area->changes && cuda_home) {
        job_add_step(owner, "set aside any other cuDNN in %s", folder);
    }
    if (self->setup && self->setup->is_read) {
        job_add_step(owner, "run %s without its driver; Windows keeps that toolkit, not the prefix",
                     self->setup->artifact->file);
    }
    DL_EACH (item, &self->parts) {
        const part *each = *item;
        if (each->is_read && each == self->runfile) {
            job_add_step(owner, "run %s without its driver, into %s", each->artifact->file, folder);
        } else if (each->is_read) {
            job_add_step(owner, "%s %s into %s", each->tree ? "take the unpacked" : "unpack",
                         each->artifact->file, folder);
        }
    }
}

static void foresee_environment(const nvidia *self)
{
    dl_prefix *future = &self->job->future;
    future->cuda = self->area->elsewhere;
    if (!future->cuda && self->parts.len > 0) {
        future->cuda = job_path(self->job, CUDA_AREA);
    }
    future->toolkit = dl_or(self->job->record.toolkit, future->cuda);
}

static dl_status check_runfile(const nvidia *self, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *file = self->runfile->artifact->file;
    dl_file *log = NULL;
    if (dl_exists(RUNFILE_LOG) &&
        dl_file_open(scratch, RUNFILE_LOG, DL_OPEN_UPDATE, &log, err) != DL_OK) {
        dl_error_set(err, DL_EFAIL, "%s would crash, because it cannot write to " RUNFILE_LOG,
                     file);
        return dl_hint(err, "have that file's owner remove it");
    }
    dl_target here = {.os = dl_host_os(), .arch = dl_host_arch()};
    dl_probe_libraries(scratch, &(dl_interpreters){0}, &here);
    if (dl_lacks_runfile_library(&here)) {
        dl_error_set(err, DL_ENOFIT, "%s needs " DL_RUNFILE_LIBRARY ", which this machine lacks",
                     file);
        return job_unless_forced(self->job,
                                 "install libxml2 or put a copy on LD_LIBRARY_PATH, or make the "
                                 "bundle again with --toolkit components",
                                 err);
    }
    return DL_OK;
}

static dl_status check(void *state, dl_error *err)
{
    const nvidia *self = state;
    DL_TRY(check_cuda_home(self, err));
    if (self->runfile && self->runfile->is_read) {
        DL_TRY(check_runfile(self, err));
    }
    describe(self);
    foresee_environment(self);
    return DL_OK;
}

static dl_status prepare(void *state, dl_error *err)
{
    const nvidia *self = state;
    if (self->setup && self->setup->is_read) {
        DL_TRY(run_setup(self->job, self->setup, err));
        foresee_environment(self);
    }
    if (self->runfile && self->runfile->is_read) {
        DL_TRY(run_runfile(self->job, self->runfile, err));
    }
    return DL_OK;
}

static dl_status place_runfile(const nvidia *self, dl_error *err)
{
    DL_EACH (member, &self->runfile->entries) {
        placement next = {*member, self->runfile, .member = member};
        next.entry.path = dl_path_join(self->job->arena, CUDA_AREA, member->path);
        if (member->kind != DL_DIRECTORY) {
            DL_TRY(job_place(self->job, next, err));
        }
    }
    if (!job_placement(self->job, CUDA_AREA)) {
        dl_error_set(err, DL_EFAIL, "%s ended well, but made no files",
                     self->runfile->artifact->file);
        return dl_hint(err, "--verbose shows its output");
    }
    return DL_OK;
}

static dl_status place(void *state, dl_error *err)
{
    const nvidia *self = state;
    job *owner = self->job;
    if (!self->area->changes) {
        return DL_OK;
    }
    DL_EACH (each, &self->parts) {
        if (!(*each)->is_read) {
            DL_TRY(job_place_recorded(owner, *each, err));
        } else if (*each == self->runfile) {
            DL_TRY(place_runfile(self, err));
        } else {
            DL_TRY(place_archive(self, *each, err));
        }
    }
    if (owner->moved && self->runfile && !self->runfile->is_read) {
        DL_TRY(rebind_runfile(owner, self->runfile, err));
    }
    const placement *lib64 = job_placement(owner, CUDA_AREA "/lib64");
    if (lib64 && lib64->entry.kind == DL_DIRECTORY && !self->area->elsewhere &&
        !job_placement(owner, CUDA_AREA "/lib") && dl_host_os() == DL_LINUX) {
        dl_entry link = {CUDA_AREA "/lib", DL_SYMLINK, .target = "lib64"};
        DL_TRY(job_place(owner, (placement){.entry = link}, err));
    }
    return DL_OK;
}

const dl_placer dl_nvidia_placer = {open_nvidia, choose, plan, check, prepare, place, NULL};
