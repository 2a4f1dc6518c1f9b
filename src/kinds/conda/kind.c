/* conda packages in a lock. */
#include "../rows.h"

#define MOST_NAMED 6
#define SPECS_FILE DL_CONDA_CHANNEL "/packages.txt"

bool dl_is_conda(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_CONDA;
}

const dl_artifact *dl_lock_conda(const dl_lock *lock, const char *name)
{
    return dl_lock_find(lock, DL_KIND_CONDA, name);
}

const dl_artifact *dl_lock_conda_project(const dl_lock *lock, const char *project)
{
    DL_EACH (artifact, &lock->artifacts) {
        if (artifact->conda && dl_strs_has(&artifact->conda->projects, project)) {
            return artifact;
        }
    }
    return NULL;
}

/* A lock from dlenv 0.1.0 has no conda packages, and its "conda_packages" lists ones left out. */
dl_strs dl_lock_conda_specs(dl_arena *arena, const dl_lock *lock)
{
    if (!dl_lock_conda(lock, NULL)) {
        return (dl_strs){0};
    }
    return dl_json_strs(arena, lock->request, "conda_packages");
}

bool dl_lock_is_conda_environment(const dl_lock *lock)
{
    return dl_json_get(lock->request, "conda_packages") && dl_lock_conda(lock, NULL);
}

bool dl_lock_conda_has_nvcc(const dl_lock *lock)
{
    return dl_lock_conda(lock, "cuda-nvcc") != NULL;
}

/* conda's compiler packages set CC and CXX on activation, or provide the usual program names. */
bool dl_lock_conda_has_compiler(const dl_lock *lock, const char *compiler)
{
    DL_SCRATCH(scratch);
    const char *name = dl_eq(compiler, "cc") ? "gcc" : "gxx";
    const char *subdir = dl_conda_subdir(lock->target.os, lock->target.arch);
    return lock->target.os == DL_LINUX &&
           (dl_lock_conda(lock, name) ||
            dl_lock_conda(lock, dl_format(scratch, "%s_%s", name, subdir)));
}

typedef struct {
    dl_arena *arena;
    dl_map waiting; /* the packages not yet visited, by name */
    dl_conda_order order;
} sorting;

static void add_after_needs(sorting *self, const char *name)
{
    const dl_artifact *package = dl_map_get(&self->waiting, name);
    if (!package) {
        return;
    }
    dl_map_put(self->arena, &self->waiting, package->name, NULL);
    DL_EACH (needed, &package->needs) {
        add_after_needs(self, *needed);
    }
    DL_PUSH(self->arena, &self->order, package);
}

dl_conda_order dl_lock_conda_order(dl_arena *arena, const dl_lock *lock)
{
    sorting self = {.arena = arena};
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_conda(artifact) && !artifact->carry_only) {
            dl_map_put(arena, &self.waiting, artifact->name, artifact);
        }
    }
    DL_EACH (artifact, &lock->artifacts) {
        add_after_needs(&self, artifact->name);
    }
    return self.order;
}

const char *dl_lock_conda_site(dl_arena *arena, const dl_lock *lock)
{
    const dl_artifact *python = dl_lock_conda(lock, "python");
    if (!python || python->conda->record.site_packages) {
        if (!python) {
            return NULL;
        }
        return python->conda->record.site_packages;
    }
    if (lock->target.os == DL_WINDOWS) {
        return "Lib/site-packages";
    }
    return dl_format(arena, "lib/python%s/site-packages", dl_major_minor(arena, python->version));
}

const char *dl_conda_destination(dl_arena *arena, const dl_artifact *package, dl_os os,
                                 const char *site, const char *member)
{
    if (!site || !dl_eq(package->conda->record.noarch, "python")) {
        return member;
    }
    if (dl_starts(member, "site-packages/")) {
        return dl_path_join(arena, site, member + strlen("site-packages/"));
    }
    if (dl_starts(member, "python-scripts/")) {
        return dl_path_join(arena, os == DL_WINDOWS ? "Scripts" : "bin",
                            member + strlen("python-scripts/"));
    }
    return member;
}

const char *dl_conda_link_script(dl_arena *arena, const dl_artifact *package, dl_os os)
{
    return dl_format(arena, os == DL_WINDOWS ? "Scripts/.%s-post-link.bat" : "bin/.%s-post-link.sh",
                     package->name);
}

void dl_conda_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts)
{
    dl_strs specs = dl_lock_conda_specs(arena, lock);
    dl_strs shown = DL_STRS(arena, "python");
    for (size_t i = 0; specs.len <= MOST_NAMED && i < specs.len; i++) {
        DL_PUSH(arena, &shown, dl_conda_spec_name(arena, specs.items[i]));
    }
    size_t named = 0, others = 0;
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_conda(artifact) && dl_strs_has(&shown, artifact->name)) {
            DL_PUSH(arena, parts, dl_format(arena, "%s %s", artifact->name, artifact->version));
            named++;
        } else {
            others += dl_is_conda(artifact);
        }
    }
    if (others > 0) {
        DL_PUSH(arena, parts,
                dl_format(arena, "%zu %sconda package%s", others, named > 0 ? "more " : "",
                          dl_plural(others)));
    }
}

const char *dl_conda_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact)
{
    (void)arena;
    (void)lock;
    (void)artifact;
    return "conda create -p ENV_DIR --offline --override-channels -c ./" DL_CONDA_CHANNEL
           " --file " SPECS_FILE "\n     conda activate ENV_DIR";
}

void dl_conda_document(dl_arena *arena, const dl_lock *lock, dl_kind_documents *documents)
{
    dl_conda_records records = {0};
    dl_buf specs = {.arena = arena};
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_conda(artifact)) {
            const dl_conda_record *record = &artifact->conda->record;
            DL_PUSH(arena, &records, *record);
            dl_buf_printf(&specs, "%s=%s=%s\n", record->name, record->version, record->build);
        }
    }
    if (records.len == 0) {
        return;
    }
    const char *subdirs[] = {dl_conda_subdir(lock->target.os, lock->target.arch), DL_CONDA_NOARCH};
    for (size_t i = 0; i < DL_COUNT(subdirs); i++) {
        DL_PUSH(arena, documents,
                {dl_format(arena, DL_CONDA_CHANNEL "/%s/repodata.json", subdirs[i]),
                 dl_conda_repodata_text(arena, &records, subdirs[i])});
    }
    DL_PUSH(arena, documents, {SPECS_FILE, specs.data});
}

dl_status dl_conda_check(const dl_artifact *artifact, dl_error *err)
{
    if (!artifact->conda) {
        return dl_fail(err, DL_EUSAGE, "\"conda\" is missing");
    }
    const char *fault = dl_conda_record_fault(&artifact->conda->record);
    const char *channel = artifact->conda->channel;
    if (fault) {
        return dl_fail(err, DL_EUSAGE, "it %s", fault);
    }
    DL_SCRATCH(scratch);
    if (channel &&
        !dl_eq(dl_replace(scratch, dl_url_encode(scratch, channel), "%3A", ":"), channel)) {
        return dl_fail(err, DL_EUSAGE, "\"channel\" is not the name of one");
    }
    return DL_OK;
}

/* The prefix's path is written unquoted into the packages' scripts, where these characters would be
 * interpreted as code. */
const char *dl_conda_refused_in_path(const dl_artifact *artifact, dl_os os)
{
    (void)artifact;
    return os == DL_WINDOWS ? "^%!&'" : "\"'`$\\&|<>()*?";
}
