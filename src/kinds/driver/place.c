/* Installs compat/ and runtime/, which are flat folders of libraries. A carried driver is not
 * installed, only compared with the machine's. */
#include "../rows.h"
#include "dlenv/install/job.h"
#include "dlenv/target/probe.h"
#include "root.h"

typedef DL_VEC(part *) part_list;

typedef struct {
    job *job;
    area *compat, *runtime;
    part_list libraries;
    part_list drivers; /* empty unless the machine's driver is older, or absent */
    dl_target machine; /* set only when `drivers` is filled */
} below;

static dl_status open_areas(job *owner, void **state, dl_error *err)
{
    (void)err;
    below *self = *state = DL_NEW(owner->arena, below);
    self->job = owner;
    self->compat = job_add_area(owner, (area){.name = DL_COMPAT_FOLDER});
    self->runtime = job_add_area(owner, (area){.name = DL_RUNTIME_FOLDER});
    return DL_OK;
}

static void add_libraries(below *self, const dl_artifact *artifact, area *where)
{
    packing form = PACKED_ARCHIVE;
    if (dl_conda_is_package_file(artifact->file)) {
        form = PACKED_CONDA;
    }
    part *added = job_add_part(self->job, (part){artifact, where, form, .growth = 50});
    added->installed = added->recorded.len > 0;
    DL_PUSH(self->job->arena, &self->libraries, added);
}

static void add_drivers(below *self, const dl_artifact *carried)
{
    job *owner = self->job;
    dl_driver driver;
    dl_probe_driver(owner->arena, &driver);
    if (driver.version && dl_compare_dotted(driver.version, carried->version) >= 0) {
        return;
    }
    self->machine = owner->lock->target;
    self->machine.driver = driver.version;
    dl_probe_kernel(owner->arena, &self->machine);
    DL_EACH (artifact, &owner->lock->artifacts) {
        if (artifact->kind == DL_KIND_DRIVER) {
            part wanted = {artifact, NULL, PACKED_FILE, .installed = true};
            DL_PUSH(owner->arena, &self->drivers, job_add_part(owner, wanted));
        }
    }
}

static dl_status choose(void *state, dl_error *err)
{
    (void)err;
    below *self = state;
    const job *owner = self->job;
    DL_EACH (artifact, &owner->lock->artifacts) {
        if (dl_is_compat(artifact) && !artifact->carry_only) {
            add_libraries(self, artifact, self->compat);
        } else if (dl_is_runtime(artifact) && !artifact->carry_only) {
            add_libraries(self, artifact, self->runtime);
        }
    }
    if (dl_lock_driver(owner->lock) && !owner->options->repair && !owner->image) {
        add_drivers(self, dl_lock_driver(owner->lock));
    }
    return DL_OK;
}

static void describe(const below *self, const area *where)
{
    const job *owner = self->job;
    bool has_parts = false;
    DL_EACH (each, &self->libraries) {
        has_parts |= (*each)->area == where;
        if ((*each)->area == where && (*each)->is_read) {
            job_add_step(owner, "unpack %s into %s", (*each)->artifact->file,
                         job_shown(owner, where->name));
        }
    }
    if (where->changes && !has_parts) {
        job_add_step(owner, "remove %s", job_shown(owner, where->name));
    }
}

static void report_driver(const below *self)
{
    const job *owner = self->job;
    const char *floor = owner->lock->min_driver, *has = self->machine.driver;
    dl_map paths = {0};
    DL_EACH (each, &self->drivers) {
        const dl_artifact *artifact = (*each)->artifact;
        /* The file may not be found: an update omits it, and the earlier bundle may be gone. */
        const char *path = (*each)->path ? (*each)->path : dl_bundle_path(owner->arena, artifact);
        dl_map_put(owner->arena, &paths, artifact->name, path);
    }
    owner->report->root_commands = root_commands(owner->arena, owner->lock, &self->machine, &paths);
    owner->report->awaits_driver = !has || (floor && dl_compare_dotted(has, floor) < 0);
}

static dl_status check(void *state, dl_error *err)
{
    (void)err;
    const below *self = state;
    describe(self, self->compat);
    describe(self, self->runtime);
    if (self->drivers.len > 0) {
        report_driver(self);
    }
    return DL_OK;
}

/* conda's Windows packages hold each DLL twice, so only the copy in Library/bin is taken. */
static bool is_library(const part *package, const dl_entry *member)
{
    if (dl_is_runtime(package->artifact)) {
        return member->kind == DL_REGULAR && dl_glob("Library/bin/*.dll", member->path);
    }
    bool leaves_folder = member->kind == DL_SYMLINK && strchr(member->target, '/');
    return member->kind != DL_DIRECTORY && !leaves_folder &&
           dl_glob("lib*.so*", dl_path_name(member->path));
}

static dl_status place_libraries(job *owner, const part *package, dl_error *err)
{
    bool has_driver = false;
    size_t count = 0;
    DL_EACH (member, &package->entries) {
        if (!is_library(package, member)) {
            continue;
        }
        const char *name = dl_path_name(member->path);
        bool large = member->size >= DL_LARGE_FILE;
        placement next = {*member, package, member, .shareable = large, .read_only = large};
        next.entry.path = dl_path_join(owner->arena, package->area->name, name);
        DL_TRY(job_place(owner, next, err));
        has_driver |= dl_eq(name, "libcuda.so.1");
        count++;
    }
    if (count == 0 || (dl_is_compat(package->artifact) && !has_driver)) {
        dl_error_set(err, DL_EUSAGE, "%s holds no %s", package->artifact->file,
                     dl_is_compat(package->artifact) ? "libcuda.so.1" : "DLL");
        return dl_hint(err, "make the bundle again with the catalog's own file");
    }
    return DL_OK;
}

static dl_status place(void *state, dl_error *err)
{
    const below *self = state;
    DL_EACH (each, &self->libraries) {
        if ((*each)->is_read) {
            DL_TRY(place_libraries(self->job, *each, err));
        } else if ((*each)->area->changes) {
            DL_TRY(job_place_recorded(self->job, *each, err));
        }
    }
    return DL_OK;
}

const dl_placer dl_driver_placer = {open_areas, choose, NULL, check, NULL, place, NULL};
