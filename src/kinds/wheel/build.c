/* Building a source's wheel at install, against the packages and the toolkit that are staged. */
#include "dlenv/build.h"
#include "../rows.h"
#include "dlenv/catalog.h"
#include "dlenv/pep.h"
#include "place.h"

static bool needs_nvcc(const dl_artifact *source)
{
    return dl_eq(source->install->compiler, "nvcc");
}

/* The lock's GPU capabilities, as "8.0;9.0". If it names none this is "", and torch then builds for
 * this machine's GPUs. */
static const char *gpu_list(const job *owner)
{
    dl_strs capabilities = {0};
    DL_EACH (gpu, &owner->lock->target.gpus) {
        if (gpu->capability) {
            dl_strs_add(owner->arena, &capabilities, gpu->capability);
        }
    }
    return dl_join(owner->arena, &capabilities, ";");
}

const char *source_digest(const job *owner, const dl_artifact *source)
{
    const dl_source_install *install = source->install;
    const dl_artifact *torch = NULL;
    if (install->torch) {
        torch = dl_lock_answer(owner->lock, "torch");
    }
    const char *subdirectory = source->built_from->subdirectory;
    const char *facts = dl_format(
        owner->arena, "%s %s %s %d %s %s", source->name, source->sha256, dl_or(subdirectory, ""),
        install->editable, torch ? torch->sha256 : "", needs_nvcc(source) ? gpu_list(owner) : "");
    return dl_sha256_of(owner->arena, facts, strlen(facts));
}

static part *find_part(const part_list *parts, const char *file)
{
    DL_EACH (each, parts) {
        if (dl_eq((*each)->artifact->file, file)) {
            return *each;
        }
    }
    return NULL;
}

void plan_builds(venv *self)
{
    job *owner = self->job;
    dl_strs wanted = {0};
    bool is_new = false;
    DL_EACH (item, &self->builds) {
        part *built = *item;
        part *tree = find_part(&self->editables, built->artifact->file);
        bool is_due = !built->installed || (tree && !tree->installed);
        DL_EACH (entry, &built->recorded) {
            is_due |= job_restores(owner, *entry) && dl_entry_is_verified(*entry) &&
                      (!built->yielded || owner->options->repair);
        }
        if (!is_due || built->area->frozen) {
            continue;
        }
        /* An editable build's binaries go into its source tree, so both are placed again
         * together. */
        if (tree) {
            built->installed = tree->installed = false;
        }
        is_new = is_new || !built->installed;
        DL_EACH (file, &built->artifact->install->wheels) {
            DL_PUSH(owner->arena, &wanted, *file);
        }
    }
    DL_EACH (artifact, &owner->lock->artifacts) {
        if (artifact->kind == DL_KIND_BUILD_WHEEL && dl_strs_has(&wanted, artifact->file)) {
            part wheel = {artifact,        NULL, PACKED_FILE, .growth = 30, .installed = !is_new,
                          .in_doubt = true};
            DL_PUSH(owner->arena, &self->build_wheels, job_add_part(owner, wheel));
        }
    }
}

/* The toolkit to build with: the carried one, else one on this machine for torch's CUDA major
 * version. NULL if there is neither. */
static const char *find_toolkit(const job *owner)
{
    const char *carried = owner->future.toolkit;
    if (dl_lock_conda_has_nvcc(owner->lock)) {
        return job_path(owner, DL_CONDA_FOLDER);
    }
    const area *cuda = job_area_of(owner, "cuda");
    if (carried && (dl_lock_has_toolkit(owner->lock) || cuda->elsewhere)) {
        bool is_staged = cuda->changes && cuda->stage && dl_eq(carried, job_path(owner, "cuda"));
        return is_staged ? cuda->stage : carried;
    }
    const char *wanted = dl_tag_cuda(owner->arena, owner->lock->cu_tag);
    dl_toolkits found = dl_probe_toolkits(owner->arena);
    DL_EACH (toolkit, &found) {
        if (!wanted || (toolkit->version && dl_major(toolkit->version) == dl_major(wanted))) {
            return toolkit->path;
        }
    }
    return NULL;
}

static dl_status check_tools(const venv *self, const dl_artifact *source, dl_error *err)
{
    const job *owner = self->job;
    dl_interpreters pythons = {0};
    bool is_condas =
        dl_lock_conda(owner->lock, "python") && dl_path_below(owner->dir, self->python.path);
    const char *version = is_condas ? NULL : self->python.version;
    if (version) { /* a carried Python always has its headers */
        DL_PUSH(owner->arena, &pythons, self->python);
    }
    dl_strs tools = dl_probe_build_tools(owner->arena, &pythons);
    const char *lacking = dl_lacking_build_tools(owner->arena, &tools, dl_host_os(),
                                                 source->install->compiler, version);
    if (dl_lock_conda_has_compiler(owner->lock, source->install->compiler)) {
        lacking = NULL;
    }
    if (!lacking && needs_nvcc(source) && !find_toolkit(owner)) {
        lacking = "a CUDA toolkit of torch's major version, on PATH or in CUDA_HOME";
    }
    if (lacking && !owner->options->force) {
        dl_error_set(err, DL_ENOFIT, "%s %s has to be built, and this machine lacks %s",
                     source->name, source->version, lacking);
        return dl_hint(err, "install that, or load its module; --force tries without it");
    }
    return DL_OK;
}

static bool has_build_wheels(const venv *self, const dl_artifact *source)
{
    DL_EACH (file, &source->install->wheels) {
        const part *wheel = find_part(&self->build_wheels, *file);
        if (!wheel || !wheel->is_read) {
            return false;
        }
    }
    return true;
}

dl_status check_builds(venv *self, dl_error *err)
{
    const job *owner = self->job;
    DL_EACH (item, &self->builds) {
        part *built = *item;
        const dl_artifact *source = built->artifact;
        if (built->area->frozen && !built->installed) {
            dl_warn(&owner->context->events, "the pip commands leave out %s, which dlenv builds",
                    source->name);
        }
        if (built->is_read && !has_build_wheels(self, source)) {
            if (!built->installed) {
                return dl_fail(err, DL_EUSAGE, "the lock lacks a build wheel of %s", source->name);
            }
            built->is_read = false; /* files that the user deleted must not block an update */
        }
        if (!built->is_read) {
            continue;
        }
        if (source->install->compiler) {
            DL_TRY(check_tools(self, source, err));
        }
        job_add_step(owner, "build %s %s from its source", source->name, source->version);
        self->area->extend = self->in_conda ? NULL : build_sources;
    }
    return DL_OK;
}

static dl_builder new_builder(const venv *self, const dl_artifact *source)
{
    const job *owner = self->job;
    dl_arena *arena = owner->arena;
    const dl_source_install *install = source->install;
    const char *stage = self->area->stage;
    dl_builder builder = {
        .arena = arena,
        .context = owner->context,
        .title = dl_format(arena, "%s %s", source->name, source->version),
        .python = self->python.path,
        .work = dl_journal_stage(owner->journal, owner->dir),
        .subdirectory = source->built_from->subdirectory,
        .backend = install->backend,
        .backend_path = install->backend_path,
        .variables = dl_strs_of(arena, install->variables.items, install->variables.len),
        .programs =
            DL_STRS(arena, dl_path_join(arena, stage,
                                        dl_path_below(self->area->name, scripts_folder(self)))),
        .site = dl_path_join(arena, stage, dl_path_below(self->area->name, self->site)),
    };
    /* The source came without its git history. */
    DL_PUSH(arena, &builder.variables,
            dl_format(arena, "SETUPTOOLS_SCM_PRETEND_VERSION=%s", source->version));
    if (self->in_conda) { /* conda's compilers are found through variables that activation sets */
        dl_prefix prefix = job_future(owner);
        dl_environment environment = dl_prefix_environment(arena, &prefix, false);
        dl_strs changes = dl_environment_changes(arena, &environment);
        DL_EACH (change, &changes) {
            if (strchr(*change, '=')) {
                DL_PUSH(arena, &builder.variables, *change);
            }
        }
    }
    builder.toolkit = needs_nvcc(source) ? find_toolkit(owner) : NULL;
    if (builder.toolkit) {
        DL_PUSH(arena, &builder.programs, dl_path_join(arena, builder.toolkit, "bin"));
        /* Otherwise a setup.py that sees no GPU, as on a login node, would leave the kernels
         * out. */
        DL_PUSH(arena, &builder.variables, "FORCE_CUDA=1");
    }
    if (builder.toolkit && *gpu_list(owner)) {
        DL_PUSH(arena, &builder.variables,
                dl_format(arena, "TORCH_CUDA_ARCH_LIST=%s", gpu_list(owner)));
    }
    return builder;
}

static dl_status place_generated(venv *self, const dl_builder *builder, const dl_artifact *source,
                                 const dl_strs *generated, dl_error *err)
{
    job *owner = self->job;
    const part *tree = find_part(&self->editables, source->file);
    DL_EACH (name, generated) {
        const char *file = dl_path_join(owner->arena, builder->root, *name);
        const char *path = dl_path_join(owner->arena, editable_folder(owner, source), *name);
        char *sha256 = dl_alloc(owner->arena, DL_SHA256_HEX, 1);
        dl_stat info = dl_stat_path(file);
        if (dl_relative_path_fault(path)) {
            continue;
        }
        DL_TRY(dl_hash_file(file, NULL, sha256, err));
        dl_entry entry = {path,
                          DL_REGULAR,
                          info.executable,
                          info.size,
                          info.mtime_ns / 1000000000 - 2,
                          .sha256 = sha256};
        DL_TRY(job_place(owner, (placement){entry, tree, .file = file}, err));
    }
    return DL_OK;
}

/* The built wheel may require more than the lock has: planning read the metadata on another
 * machine, and perhaps with a mock torch. */
static void warn_of_unlocked_needs(const venv *self, const dl_artifact *source, const char *wheel)
{
    const job *owner = self->job;
    char *text = NULL;
    dl_metadata metadata;
    dl_python python;
    dl_error ignored; /* place_wheel reports a wheel that cannot be read */
    if (dl_zip_read_member(owner->arena, wheel, "*.dist-info/METADATA", 16 * DL_MIB, &text, NULL,
                           &ignored) != DL_OK ||
        !text || dl_metadata_parse(owner->arena, text, &metadata, &ignored) != DL_OK ||
        dl_python_init(owner->arena, dl_host_os(), dl_host_arch(), self->python.version, NULL,
                       &python, &ignored) != DL_OK) {
        return;
    }
    DL_EACH (requirement, &metadata.requires) {
        if (dl_marker_holds(requirement->marker, &python, NULL) &&
            !dl_lock_answer(owner->lock, requirement->name)) {
            dl_warn(&owner->context->events, "as built here, %s requires %s, which the lock lacks",
                    source->name, requirement->name);
        }
    }
}

static dl_status build_source(venv *self, part *built, dl_error *err)
{
    job *owner = self->job;
    dl_arena *arena = owner->arena;
    const dl_artifact *source = built->artifact;
    dl_builder builder = new_builder(self, source);
    dl_strs files, wheels = {0}, generated = {0};
    dl_made_wheel wheel;
    dl_step(&owner->context->events, "Building %s, which runs its code", builder.title);
    DL_EACH (file, &source->install->wheels) {
        const part *each = find_part(&self->build_wheels, *file);
        DL_PUSH(arena, &wheels, each ? each->path : NULL);
    }
    DL_TRY(dl_source_unpack(arena, built->path, source->sha256,
                            dl_path_join(arena, builder.work, "tree"), &builder.root, &files, err));
    DL_TRY(dl_builder_prepare(&builder, &wheels, err));
    DL_TRY(dl_builder_wheel(&builder, &wheel, err));
    if (source->install->kernels && !wheel.has_kernels) {
        dl_error_set(err, DL_EFAIL, "%s was built without its GPU code:%s", builder.title,
                     dl_last_lines(arena, builder.output));
        if (builder.log) {
            return dl_hint(err, "its whole output is in %s", builder.log);
        }
        return DL_EFAIL;
    }
    if (builder.log) {
        dl_step(&owner->context->events, "Its log is %s", builder.log);
    }
    if (source->install->editable) {
        const char *tree = dl_editable_tree(arena, dl_host_os(), source->name);
        DL_TRY(dl_builder_make_editable(&builder, &files, tree, &wheel, &generated, err));
        DL_TRY(place_generated(self, &builder, source, &generated, err));
    }
    warn_of_unlocked_needs(self, source, wheel.path);
    dl_zip *zip = DL_NEW(built->arena, dl_zip);
    DL_TRY(dl_zip_open(built->arena, wheel.path, zip, err));
    built->zip = zip;
    built->entries = zip->entries;
    return place_wheel(self, built, err);
}

dl_status build_sources(void *state, dl_error *err)
{
    venv *self = state;
    DL_EACH (built, &self->builds) {
        if ((*built)->is_read) {
            DL_TRY(build_source(self, *built, err));
        }
    }
    return DL_OK;
}
