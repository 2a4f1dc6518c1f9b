/* Works out where each package's libraries would be installed, and which packages are always
 * used. */
#include "stack.h"

#include "dlenv/pep.h"

/* The layout's paths are only compared with each other, so any Python will do for an unknown one.
 */
#define ANY_PYTHON "3.0"

const char *stack_key(const stack *self, dl_arena *arena, const char *text)
{
    if (self->target->os == DL_WINDOWS) {
        return dl_lower(arena, text);
    }
    return text;
}

const char *stack_destination(const stack *self, const stack_package *package, const char *path)
{
    if (package->is_conda) {
        const char *below = dl_conda_destination(self->arena, package->artifact, self->target->os,
                                                 self->conda_site, path);
        return stack_key(self, self->arena, dl_path_join(self->arena, DL_CONDA_FOLDER, below));
    }
    bool is_script = false;
    const char *place =
        dl_wheel_destination(self->arena, &self->layout, package->artifact->name, path, &is_script);
    if (!place) {
        return NULL;
    }
    return stack_key(self, self->arena, place);
}

const char *stack_shown(const stack *self, const char *path)
{
    const char *site = strstr(path, "/site-packages/");
    if (site == path + strlen(self->layout.site) - strlen("/site-packages")) {
        return site + strlen("/site-packages/");
    }
    return path;
}

dl_rules stack_rules(const stack *self, const stack_package *package, const char *action)
{
    return dl_catalog_rules(self->arena, self->catalog, action, package->project,
                            package->artifact->version, self->platform);
}

bool stack_has_rule(const stack *self, const stack_package *package, const char *action,
                    const char *text)
{
    dl_rules rules = stack_rules(self, package, action);
    DL_EACH (rule, &rules) {
        if (matches_any((*rule)->value, text)) {
            return true;
        }
    }
    return false;
}

/* Returns the package that `name`, one of user's `needs`, refers to; or NULL. */
static stack_package *needed_by(const stack *self, const stack_package *user, const char *name)
{
    return dl_map_get(user->is_conda ? &self->by_conda_name : &self->by_name, name);
}

bool stack_requires(const stack *self, const stack_package *package, const stack_package *other)
{
    DL_SCRATCH(scratch);
    bool *seen = DL_ARRAY(scratch, bool, self->packages.len);
    DL_VEC(const stack_package *) queue = {0};
    DL_PUSH(scratch, &queue, package);
    for (size_t i = 0; i < queue.len; i++) {
        DL_EACH (name, &queue.items[i]->artifact->needs) {
            const stack_package *next = needed_by(self, queue.items[i], *name);
            if (next && !seen[next - self->packages.items]) {
                seen[next - self->packages.items] = true;
                DL_PUSH(scratch, &queue, next);
            }
        }
    }
    return seen[other - self->packages.items];
}

bool stack_is_goal(const stack_package *package)
{
    return package->is_requested && !package->is_required;
}

bool stack_is_framework(const stack *self, const stack_package *package)
{
    DL_EACH (build, &self->catalog->builds) {
        if (dl_eq(build->project, package->project)) {
            return true;
        }
    }
    return stack_rules(self, package, "essential-gpu").len > 0;
}

void stack_say(const stack *self, dl_strs *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    dl_strs_add(self->arena, list, dl_vformat(self->arena, format, args));
    va_end(args);
}

void stack_add_fault(const stack *self, const dl_fault *fault, bool is_certain)
{
    dl_rehearsal *result = self->result;
    DL_EACH (known, &result->faults) {
        bool has_same_cause = dl_eq(fault->kind, "library") && known->package == fault->package &&
                              dl_eq(known->remedy, fault->remedy);
        if (has_same_cause || dl_eq(known->text, fault->text)) {
            return;
        }
    }
    if (is_certain) {
        DL_PUSH(self->arena, &result->faults, *fault);
    } else {
        stack_say(self, &result->warnings, "%s", fault->text);
    }
}

static void mark_requested(stack *self)
{
    DL_EACH (package, &self->packages) {
        DL_EACH (name, &package->artifact->needs) {
            stack_package *other = needed_by(self, package, *name);
            if (other && other != package) {
                other->is_required = true;
            }
        }
    }
    dl_strs names = dl_requirement_names(self->arena, &self->lock->requirements);
    DL_EACH (name, &names) {
        stack_package *package = dl_map_get(&self->by_name, *name);
        if (package) {
            package->is_requested = true;
        }
    }
    dl_strs specs = dl_lock_conda_specs(self->arena, self->lock);
    DL_EACH (spec, &specs) {
        stack_package *package =
            dl_map_get(&self->by_conda_name, dl_conda_spec_name(self->arena, *spec));
        if (package) {
            package->is_requested = true;
        }
    }
    /* Code that is built at install is not read, so assume that it imports all it requires. */
    DL_EACH (source, &self->lock->artifacts) {
        for (size_t i = 0; dl_is_built_at_install(source) && i < source->needs.len; i++) {
            stack_package *package = dl_map_get(&self->by_name, source->needs.items[i]);
            if (package) {
                package->is_requested = true;
            }
        }
    }
    /* A lock that dlenv did not plan records no request. */
    for (size_t i = 0; names.len + specs.len == 0 && i < self->packages.len; i++) {
        self->packages.items[i].is_requested = !self->packages.items[i].is_required;
    }
}

static void add_package(stack *self, dl_artifact *artifact, const findings *found)
{
    stack_package package = {.artifact = artifact,
                             .found = found && found->is_whole ? found : NULL,
                             .title =
                                 dl_format(self->arena, "%s %s", artifact->name, artifact->version),
                             .project = artifact->name,
                             .is_conda = dl_is_conda(artifact)};
    bool is_pure = dl_ends(artifact->file, "-any.whl");
    if (package.is_conda) {
        const dl_strs *projects = &artifact->conda->projects;
        package.project = projects->len > 0 ? projects->items[0] : artifact->name;
        is_pure = dl_eq(artifact->conda->record.noarch, "python");
    }
    self->is_partial |= !package.found && !is_pure;
    DL_PUSH(self->arena, &self->packages, package);
}

static void index_package(stack *self, stack_package *package)
{
    const dl_artifact *artifact = package->artifact;
    dl_map_put(self->arena, package->is_conda ? &self->by_conda_name : &self->by_name,
               artifact->name, package);
    if (package->is_conda && dl_lock_is_conda_environment(self->lock)) {
        DL_EACH (project, &artifact->conda->projects) {
            dl_map_put(self->arena, &self->by_name, *project, package);
        }
    }
}

void stack_open(stack *self, const dl_inspector *inspector)
{
    dl_arena *arena = self->arena;
    const dl_target *target = self->target;
    self->platform = dl_platform_name(arena, target->os, target->arch);
    self->layout = dl_venv_layout_of(arena, self->lock, dl_or(target->python, ANY_PYTHON));
    self->conda_site = dl_lock_conda_site(arena, self->lock);
    self->known = known_libraries(arena);
    self->uses_gpu = !dl_json_bool(self->lock->request, "cpu") && !dl_eq(self->lock->cu_tag, "cpu");
    DL_EACH (name, &target->libraries) {
        dl_map_put(arena, &self->on_target, *name, *name);
    }
    DL_EACH (artifact, &self->lock->artifacts) {
        if (is_rehearsed(artifact)) {
            add_package(self, artifact, inspector_findings(inspector, artifact));
        }
    }
    DL_EACH (package, &self->packages) {
        index_package(self, package);
    }
    mark_requested(self);
}

static bool is_for_target(const stack *self, const binary *file)
{
    bool is_for_windows = is_windows_library(file->path) || dl_ends(file->path, ".exe");
    return dl_eq(file->arch, self->target->arch) &&
           is_for_windows == (self->target->os == DL_WINDOWS);
}

static void add_name(stack *self, library *file, const char *name)
{
    library *last = dl_map_get(&self->named, name);
    if (!last) {
        dl_map_put(self->arena, &self->named, name, file);
        return;
    }
    while (last->namesake) {
        last = last->namesake;
    }
    last->namesake = file;
}

library *stack_add_library(stack *self, stack_package *package, const char *place,
                           const binary *file)
{
    if (dl_map_get(&self->at_path, place)) {
        return NULL;
    }
    library *added = DL_NEW(self->arena, library);
    *added = (library){
        .package = package, .binary = file, .path = place, .shown = stack_shown(self, place)};
    dl_map_put(self->arena, &self->at_path, place, added);
    DL_PUSH(self->arena, &self->libraries, added);
    add_name(self, added, dl_path_name(place));
    return added;
}

static void place_library(stack *self, stack_package *package, const char *path, const binary *file)
{
    const char *place = stack_destination(self, package, path);
    library *added = place ? stack_add_library(self, package, place, file) : NULL;
    if (added && !package->is_conda && !dl_glob("*.data/*", path)) {
        added->shown = path; /* keep the original letter case */
    }
    if (added && file) {
        DL_PUSH(self->arena, &package->binaries, added);
    }
}

static void place_package(stack *self, stack_package *package)
{
    DL_SCRATCH(scratch);
    dl_map parsed = {0}, needed = {0};
    DL_EACH (file, &package->found->binaries) {
        dl_map_put(scratch, &parsed, file->path, file);
        if (!is_for_target(self, file)) {
            continue;
        }
        place_library(self, package, file->path, file);
        DL_EACH (name, &file->needed) {
            dl_map_put(scratch, &needed, stack_key(self, scratch, *name), file);
        }
    }
    DL_EACH (each, &package->found->members) {
        if (may_be_library(each->path) && !dl_map_get(&parsed, each->path)) {
            place_library(self, package, each->path, NULL);
        }
    }
    DL_EACH (file, &package->binaries) {
        const char *soname = (*file)->binary->soname;
        (*file)->is_dependency = dl_map_get(&needed, dl_path_name((*file)->path)) ||
                                 (soname && dl_map_get(&needed, soname));
    }
    const char *module = package->found->module;
    if (package->is_conda && package->artifact->conda->projects.len > 0) {
        module = dl_replace(self->arena, package->project, "-", "_");
    }
    if (module && !dl_map_get(&self->by_module, module)) {
        dl_map_put(self->arena, &self->by_module, module, package);
    }
}

static void mark_imported(stack *self)
{
    DL_SCRATCH(scratch);
    DL_VEC(stack_package *) queue = {0};
    DL_EACH (package, &self->packages) {
        package->is_imported = stack_is_framework(self, package);
        if (package->is_requested || package->is_imported) {
            DL_PUSH(scratch, &queue, package);
        }
    }
    for (size_t i = 0; i < queue.len; i++) {
        const findings *found = queue.items[i]->found;
        for (size_t j = 0; found && j < found->imports.len; j++) {
            stack_package *next = dl_map_get(&self->by_module, found->imports.items[j]);
            if (next && !next->is_imported) {
                next->is_imported = true;
                DL_PUSH(scratch, &queue, next);
            }
        }
    }
}

void stack_place(stack *self)
{
    dl_wheel_order order = dl_lock_wheel_order(self->arena, self->lock);
    DL_EACH (artifact, &order) {
        stack_package *package = dl_map_get(&self->by_name, (*artifact)->name);
        if (package->found) {
            place_package(self, package);
        }
    }
    /* Conda packages are placed last, so that a wheel's file wins at the same path. */
    DL_EACH (package, &self->packages) {
        if (package->is_conda && package->found) {
            place_package(self, package);
        }
    }
    place_aliases(self);
    /* Index by SONAME too: once a library is loaded, the loader matches it by that name. */
    DL_EACH (file, &self->libraries) {
        const char *soname = (*file)->binary ? (*file)->binary->soname : NULL;
        if (soname && !dl_map_get(&self->named, soname)) {
            dl_map_put(self->arena, &self->named, soname, *file);
        }
    }
    mark_imported(self);
}
