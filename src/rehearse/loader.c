/* Simulates loading a binary: where the target's loader would find each library that it needs. */
#include "stack.h"

/* The CUDA to assume when a library has the same name in several and nothing shows which is
 * meant. */
#define USUAL_CUDA "12"

typedef struct step {
    library *file;
    const struct step *parent; /* the step whose file needed this one */
} step;

typedef struct {
    stack *stack;
    DL_VEC(step *) steps;
    dl_map seen;     /* names already looked for */
    dl_map on_path;  /* names found on some search path */
    libraries other; /* found elsewhere in the stack */
    loading result;
} loader;

const char *normalized_path(dl_arena *arena, const char *path)
{
    dl_strs kept = {0}, parts = dl_fields(arena, path, "/");
    DL_EACH (part, &parts) {
        if (dl_eq(*part, "..") && kept.len > 0) {
            kept.len--;
        } else if (!dl_eq(*part, ".")) {
            DL_PUSH(arena, &kept, *part);
        }
    }
    return dl_join(arena, &kept, "/");
}

library *find_on_search_path(const stack *self, const library *from, const char *name)
{
    DL_SCRATCH(scratch);
    const char *origin = dl_path_parent(scratch, from->path);
    dl_strs folders = from->binary->search;
    if (self->target->os == DL_WINDOWS) {
        folders = DL_STRS(scratch, "$ORIGIN");
    }
    DL_EACH (folder, &folders) {
        if (!dl_starts(*folder, "$ORIGIN")) {
            continue;
        }
        const char *path = dl_format(scratch, "%s%s/%s", origin, *folder + strlen("$ORIGIN"), name);
        library *found = dl_map_get(&self->at_path, normalized_path(scratch, path));
        if (found) {
            return found;
        }
    }
    return NULL;
}

/* Finds a library as the loader would. A file without a RUNPATH also uses the RPATH of each file
 * that led to it being loaded. */
static library *search(const stack *self, const step *from, const char *name)
{
    library *found = find_on_search_path(self, from->file, name);
    if (from->file->binary->is_runpath) {
        return found;
    }
    for (const step *above = from->parent; above && !found; above = above->parent) {
        if (!above->file->binary->is_runpath) {
            found = find_on_search_path(self, above->file, name);
        }
    }
    if (found) {
        return found;
    }
    return find_in_conda(self, from->file, name);
}

/* Finds a library by name anywhere in the stack. Prefers the needing package's own copy, then the
 * one in the wheel that the catalog names. */
static library *find_elsewhere(const stack *self, const step *from, const char *name,
                               const cJSON *nvidia)
{
    library *best = dl_map_get(&self->named, name);
    for (library *each = best; each; each = each->namesake) {
        if (each->package == from->file->package) {
            return each;
        }
        if (nvidia && !each->package->is_conda &&
            dl_starts(dl_json_str(nvidia, "wheel"), each->package->artifact->name)) {
            best = each;
        }
    }
    return best;
}

static void enter(loader *self, library *file, const step *parent)
{
    dl_arena *arena = self->stack->arena;
    if (!file->binary) {
        return;
    }
    step *next = DL_NEW(arena, step);
    *next = (step){file, parent};
    DL_PUSH(arena, &self->steps, next);
    DL_PUSH(arena, &self->result.loaded, file);
}

static const cJSON *nvidia_row(const stack *self, const step *from, const char *name)
{
    const cJSON *first = known_row(self, "nvidia", name, NULL);
    if (!first || !dl_json_bool(first, "shared_name")) {
        return first;
    }
    const char *cuda = NULL;
    for (const step *at = from; at && !cuda; at = at->parent) {
        cuda = known_cuda_of(self, at->file->binary);
    }
    const char *built = self->lock->cuda;
    if (!built) {
        built = dl_tag_cuda(self->arena, self->lock->cu_tag);
    }
    if (!built && dl_lock_conda(self->lock, "cuda-version")) {
        built = dl_lock_conda(self->lock, "cuda-version")->version;
    }
    if (!cuda) {
        cuda = built ? dl_format(self->arena, "%" PRIu64, dl_major(built)) : USUAL_CUDA;
    }
    const cJSON *own = known_row(self, "nvidia", name, cuda);
    return own ? own : first;
}

const char *nvidia_wheel_for(const stack *self, const char *name)
{
    return dl_json_str(nvidia_row(self, NULL, name), "wheel");
}

static bool is_in_toolkit(const dl_lock *lock, const cJSON *nvidia)
{
    const char *component = dl_json_str(nvidia, "component");
    const char *cudnn = dl_json_str(nvidia, "cudnn");
    if (cudnn) {
        return dl_lock_cudnn(lock) && dl_dotted_starts(dl_lock_cudnn(lock)->version, cudnn);
    }
    return component && lock->cuda && dl_dotted_starts(lock->cuda, dl_json_str(nvidia, "cuda")) &&
           dl_lock_has_component(lock, component);
}

/* Returns text such as "torch 2.4.0: torch/lib/fbgemm.dll needs libomp140.x86_64.dll". */
static const char *describe_need(const stack *self, const library *file, const char *name)
{
    const char *verb = dl_strs_has(&file->binary->needed, name) ? "needs" : "loads";
    return dl_format(self->arena, "%s: %s %s %s", file->package->title, file->shown, verb, name);
}

static void add_missing(loader *self, const library *file, const char *name, const char *where,
                        const char *remedy)
{
    dl_arena *arena = self->stack->arena;
    const char *text =
        dl_format(arena, "%s, which %s", describe_need(self->stack, file, name), where);
    DL_PUSH(
        arena, &self->result.faults,
        (dl_fault){"library", file->package->artifact, file->shown, text, remedy, false, false});
}

static void miss_nvidias(loader *self, const library *file, const char *name, const cJSON *nvidia)
{
    const stack *all = self->stack;
    const char *package = dl_json_str(nvidia, "wheel");
    bool is_carried = is_in_toolkit(all->lock, nvidia);
    if (is_carried && (all->target->os == DL_WINDOWS || !dl_lock_wheel_with_cuda(all->lock))) {
        return;
    }
    DL_PUSH(all->arena, &self->result.supplies, (dl_supply){file->package->artifact, package});
    if (is_carried) {
        stack_say(all, &self->result.warnings,
                  "%s, which only the toolkit has: use `dlenv env --library-path`",
                  describe_need(all, file, name));
    } else if (!dl_map_get(&all->on_target, stack_key(all, all->arena, name))) {
        add_missing(
            self, file, name, "is not in the stack",
            dl_format(all->arena, "add %s to the request", dl_quote_sh(all->arena, package)));
        self->result.supplied_faults++;
    }
}

/* Whether a library that the probe did not list is certainly absent. On Windows the probe lists
 * only libraries that are installed separately. */
static bool is_known_absent(const stack *self, const cJSON *system)
{
    const dl_artifact *python = dl_lock_python(self->lock);
    if (self->target->libraries.len == 0 || (self->target->os == DL_WINDOWS && !system)) {
        return false;
    }
    if (python && !python->carry_only) {
        return system && !dl_json_bool(system, "in_conda") && !dl_eq(python->name, "anaconda");
    }
    return true;
}

static void need_of_system(loader *self, const char *name, const cJSON *system)
{
    const stack *all = self->stack;
    if (!system) {
        stack_say(all, &self->result.needs, "%s", name);
    } else if (strchr(dl_json_str(system, "files"), '*') || all->target->os == DL_WINDOWS) {
        /* Name only the package: the row may cover several versions or many files. */
        stack_say(all, &self->result.needs, "%s", dl_json_str(system, "package"));
    } else {
        stack_say(all, &self->result.needs, "%s (%s)", name, dl_json_str(system, "package"));
    }
}

/* Whether the stack carries the runtime package for a DLL that Windows may lack. If it could and
 * does not, adds the package to the result's `runtimes`. */
static bool has_runtime(const stack *self, const cJSON *system)
{
    const char *package = dl_json_str(system, "runtime");
    if (package && !dl_lock_runtime(self->lock, package)) {
        dl_strs_add(self->arena, &self->result->runtimes, package);
        return false;
    }
    return package != NULL;
}

/* Whether a product added with --nvidia has the library. */
static bool has_product(loader *self, const library *file, const char *name)
{
    const stack *all = self->stack;
    if (!dl_lock_product_with(all->lock, name)) {
        return false;
    }
    if (all->target->os == DL_LINUX && dl_lock_wheel_with_cuda(all->lock)) {
        stack_say(all, &self->result.needs, "`dlenv env --library-path`, since %s",
                  describe_need(all, file, name));
    }
    return true;
}

static void miss(loader *self, const library *file, const char *name, const cJSON *nvidia)
{
    const stack *all = self->stack;
    if (all->is_partial) {
        return;
    }
    if (nvidia && file->package->is_conda) {
        add_missing(self, file, name, "is not in the stack",
                    "add the conda package that has it to the request");
        return;
    }
    if (nvidia) {
        miss_nvidias(self, file, name, nvidia);
        return;
    }
    if (dl_map_get(&all->on_target, stack_key(all, all->arena, name)) ||
        has_product(self, file, name)) {
        return;
    }
    const cJSON *never = known_row(all, "never_system", name, NULL);
    const cJSON *system = known_row(all, "system", name, NULL);
    if (has_runtime(all, system)) {
        return;
    }
    if (never) {
        add_missing(self, file, name, "is not in the stack", dl_json_str(never, "remedy"));
    } else if (is_known_absent(all, system)) {
        const char *remedy = dl_format(all->arena, "install %s on the target, and probe it again",
                                       system ? dl_json_str(system, "package") : name);
        if (dl_json_str(system, "or")) {
            remedy = dl_format(all->arena, "%s; %s", remedy, dl_json_str(system, "or"));
        }
        add_missing(self, file, name, "neither the stack nor the target has", remedy);
    } else {
        need_of_system(self, name, system);
    }
}

static void resolve(loader *self, const step *from, const char *name)
{
    stack *all = self->stack;
    const char *key = stack_key(all, all->arena, name);
    library *found = dl_map_get(&all->named, key) ? search(all, from, key) : NULL;
    if (found) {
        dl_map_put(all->arena, &self->on_path, key, found);
    }
    if (dl_map_get(&self->seen, key)) {
        return;
    }
    dl_map_put(all->arena, &self->seen, key, key);
    if (found) {
        enter(self, found, from);
        return;
    }
    if (known_is_base(all, name)) {
        return;
    }
    const cJSON *nvidia = nvidia_row(all, from, name);
    found = find_elsewhere(all, from, key, nvidia);
    if (!found) {
        miss(self, from->file, name, nvidia);
        return;
    }
    /* Do not rely on another package's copy of a system library: it is found only by chance. */
    const cJSON *system = known_row(all, "system", name, NULL);
    if (system && found->package != from->file->package) {
        if (!dl_map_get(&all->on_target, key) && !has_runtime(all, system)) {
            need_of_system(self, name, system);
        }
        return;
    }
    DL_PUSH(all->arena, &self->other, found);
    enter(self, found, from);
}

/* A binary that names the libraries of several CUDA versions takes any of them, so returns NULL. */
const char *loaded_by_name(const stack *self, const library *file)
{
    /* torch's builds and conda's packages hold or require all that they load. */
    if (file->package->is_conda || stack_rules(self, file->package, "family").len > 0) {
        return NULL;
    }
    if (is_made_by_nvidia(self, file)) {
        return dl_json_str(known_row(self, "front_ends", dl_path_name(file->path), NULL), "loads");
    }
    DL_EACH (name, &file->binary->needed) {
        if (dl_starts(*name, "libcublas-")) {
            return NULL; /* its wheel ships a renamed copy of cuBLAS */
        }
    }
    const cJSON *only = NULL;
    const char *chosen = NULL;
    DL_EACH (name, &file->binary->named) {
        const cJSON *row = known_row(self, "nvidia", *name, NULL);
        const char *names = dl_json_str(row, "loaded_as");
        if (!names || !matches_any(names, *name) || row == only) {
            continue;
        }
        if (only) {
            return NULL;
        }
        only = row;
        chosen = *name;
    }
    return chosen;
}

loading load_library(stack *self, library *root)
{
    loader run = {.stack = self};
    enter(&run, root, NULL);
    dl_map_put(self->arena, &run.seen, dl_path_name(root->path), root);
    for (size_t i = 0; i < run.steps.len; i++) {
        const step *next = run.steps.items[i];
        DL_EACH (name, &next->file->binary->needed) {
            resolve(&run, next, *name);
        }
        const char *named = self->uses_gpu ? loaded_by_name(self, next->file) : NULL;
        if (named) {
            resolve(&run, next, named);
        }
    }
    /* A library is not off the path if a later binary finds it on its own search path: the package
     * is taken to load that binary first. */
    DL_EACH (file, &run.other) {
        if (!dl_map_get(&run.on_path, dl_path_name((*file)->path))) {
            DL_PUSH(self->arena, &run.result.off_path, *file);
        }
    }
    bool has_libraries = run.result.faults.len == 0;
    DL_EACH (file, &run.result.loaded) {
        check_versions(self, *file, &run.result);
        if (has_libraries) {
            check_symbols(self, *file, &run.result);
        }
    }
    return run.result;
}
