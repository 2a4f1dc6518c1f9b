/* Runs one rehearsal, and decides which of a package's binaries have to load.
 *
 * A package may hold plug-ins, and builds for other machines. So a binary must load only if
 * importing the package loads it or the catalog says so; of the rest, one of each sort is
 * enough. */
#include "stack.h"

#define MOST_NAMED 5

static const char *const version_labels[] = {"GLIBC_", "GLIBCXX_"};

typedef struct {
    stack stack;
    /* The newest versions that loaded binaries need. */
    const char *newest[DL_COUNT(version_labels)];
} rehearsing;

static bool is_used(const stack_package *package)
{
    return package->is_requested || package->is_imported;
}

/* Whether importing `package` imports a package that has the library or requires its owner. */
static bool is_loaded_by_import(const stack *self, const stack_package *package,
                                const library *file)
{
    DL_EACH (module, &package->found->imports) {
        const stack_package *other = dl_map_get(&self->by_module, *module);
        if (other && (other == file->package || stack_requires(self, other, file->package))) {
            return true;
        }
    }
    return false;
}

static void take_off_path(stack *self, const stack_package *package, const library *file)
{
    const char *name = dl_path_name(file->shown);
    if (file->package == package || package->is_conda ||
        known_row(self, "never_system", name, NULL) || is_loaded_by_import(self, package, file)) {
        return;
    }
    const cJSON *nvidia = known_row(self, "nvidia", name, NULL);
    if (nvidia && file->package->is_conda) {
        /* conda's whole lib/ on the library path would hide the system's libraries. */
        DL_PUSH(self->arena, &self->result->supplies,
                (dl_supply){package->artifact, nvidia_wheel_for(self, name)});
    } else if (nvidia) {
        make_findable(self, package, file);
    } else if (self->target->os == DL_LINUX && !dl_map_get(&self->on_target, name) &&
               !stack_requires(self, package, file->package)) {
        stack_say(self, &self->result->unknown, "whether %s finds %s, which is off its search path",
                  package->title, file->shown);
    }
}

static void add_all(const stack *self, dl_strs *list, const dl_strs *more)
{
    DL_EACH (text, more) {
        dl_strs_add(self->arena, list, *text);
    }
}

/* Adds the outcome of loading one of a package's binaries to the result. */
static void take(rehearsing *run, const stack_package *package, const loading *loaded,
                 bool is_certain)
{
    stack *self = &run->stack;
    dl_rehearsal *result = self->result;
    for (size_t i = 0; i < loaded->faults.len && (is_certain || i == 0); i++) {
        stack_add_fault(self, &loaded->faults.items[i], is_certain);
    }
    /* Add no packages for an optional binary that would fail even with them. */
    if (!is_certain && loaded->faults.len > loaded->supplied_faults) {
        return;
    }
    DL_EACH (supply, &loaded->supplies) {
        DL_PUSH(self->arena, &result->supplies, *supply);
    }
    DL_EACH (file, &loaded->off_path) {
        take_off_path(self, package, *file);
    }
    add_all(self, &result->needs, &loaded->needs);
    add_all(self, &result->warnings, &loaded->warnings);
    DL_EACH (file, &loaded->loaded) {
        for (size_t i = 0; i < DL_COUNT(version_labels); i++) {
            const char *needed = needed_version(self, *file, version_labels[i]);
            if (needed && (!run->newest[i] || dl_compare_dotted(needed, run->newest[i]) > 0)) {
                run->newest[i] = needed;
            }
        }
    }
}

static size_t obstacles(const loading *loaded)
{
    /* One fault that no added package fixes outweighs all the rest. */
    size_t lasting = loaded->faults.len - loaded->supplied_faults;
    return lasting * 1000000 + loaded->needs.len * 1000 + loaded->supplies.len;
}

static void load_any(rehearsing *run, const stack_package *package, const libraries *files,
                     bool is_certain)
{
    loading best = {0};
    for (size_t i = 0; i < files->len && (i == 0 || obstacles(&best) > 0); i++) {
        loading next = load_library(&run->stack, files->items[i]);
        if (i == 0 || obstacles(&next) < obstacles(&best)) {
            best = next;
        }
    }
    if (!is_used(package)) {
        best.needs.len = 0; /* only a guess, and the package may never be imported */
    }
    take(run, package, &best, is_certain);
}

static bool must_load(const stack *self, const library *file)
{
    const stack_package *package = file->package;
    return file->binary->use == IMPORT_ALWAYS ||
           stack_has_rule(self, package, "essential", file->shown) ||
           (self->uses_gpu && stack_has_rule(self, package, "essential-gpu", file->shown));
}

static bool uses_torch(const binary *file)
{
    DL_EACH (symbol, &file->imports) {
        if (!dl_starts(*symbol, "nccl")) {
            return true;
        }
    }
    return false;
}

static bool computes_on_gpu(const stack *self, const library *file)
{
    return !is_made_by_nvidia(self, file) &&
           (file->binary->gpu_bytes > 0 || loaded_by_name(self, file));
}

static void judge_loading(rehearsing *run, const stack_package *package)
{
    stack *self = &run->stack;
    bool has_root = false, has_gpu_root = false;
    libraries entries = {0}, with_torch = {0}, with_gpu_code = {0};
    DL_EACH (each, &package->binaries) {
        library *file = *each;
        if (stack_has_rule(self, package, "optional", file->shown)) {
            continue;
        }
        if (must_load(self, file)) {
            loading loaded = load_library(self, file);
            take(run, package, &loaded, is_used(package));
            has_root = true;
            DL_EACH (part, &loaded.loaded) {
                has_gpu_root |= (*part)->package == package && computes_on_gpu(self, *part);
            }
            continue;
        }
        if (file->binary->use == IMPORT_OPTIONAL) {
            continue;
        }
        if (!file->is_dependency) {
            DL_PUSH(self->arena, &entries, file);
        }
        if (!file->is_dependency && uses_torch(file->binary)) {
            DL_PUSH(self->arena, &with_torch, file);
        }
        if (self->uses_gpu && computes_on_gpu(self, file)) {
            DL_PUSH(self->arena, &with_gpu_code, file);
        }
    }
    /* The imports do not show which binary is loaded, but in a package that the user asked for at
     * least one must load. */
    bool is_certain = stack_is_goal(package) && !has_root;
    if (!has_root) {
        load_any(run, package, &entries, is_certain);
    }
    if (dl_map_get(&self->named, "libc10.so") || dl_map_get(&self->named, "c10.dll")) {
        load_any(run, package, &with_torch, is_certain);
    }
    if (!has_gpu_root) {
        load_any(run, package, &with_gpu_code, is_certain);
    }
}

/* Clears the decisions of an earlier rehearsal, except those that an unread package may be involved
 * in: they could not be made again. */
static void forget_decisions(stack *self)
{
    DL_EACH (package, &self->packages) {
        dl_strs kept = {0};
        DL_EACH (name, &package->artifact->yields_to) {
            const stack_package *winner = dl_map_get(&self->by_name, *name);
            if (winner && (!winner->found || !package->found)) {
                DL_PUSH(self->arena, &kept, *name);
            }
        }
        package->artifact->yields_to = kept;
        const dl_strs *folders = &package->artifact->library_folders;
        package->artifact->library_folders =
            dl_strs_of(self->arena, folders->items, self->is_partial ? folders->len : 0);
    }
}

static void sum_up(const rehearsing *run)
{
    const stack *self = &run->stack;
    dl_rehearsal *result = self->result;
    dl_strs unread = {0}, folders = {0};
    DL_EACH (package, &self->packages) {
        result->binaries += package->binaries.len;
        if (!package->found) {
            DL_PUSH(self->arena, &unread, package->artifact->name);
            DL_PUSH(self->arena, &result->gpu_wheels, package->artifact->name);
        }
        if (package->artifact->supplies.len > 0 && !package->is_conda) {
            stack_say(self, &result->decisions, "the files of %s need %s, which the plan adds",
                      package->title, dl_join(self->arena, &package->artifact->supplies, ", "));
        }
        add_all(self, &folders, &package->artifact->library_folders);
    }
    if (folders.len > 0) {
        stack_say(self, &result->decisions, "activation puts %s on the library path",
                  dl_join(self->arena, &folders, ", "));
    }
    result->unread += unread.len;
    result->packages += self->packages.len - unread.len;
    if (unread.len > MOST_NAMED) {
        stack_say(self, &result->unknown, "the files of %zu packages, which were not read",
                  unread.len);
    } else if (unread.len > 0) {
        stack_say(self, &result->unknown, "the files of %s, which were not read",
                  dl_join(self->arena, &unread, ", "));
    }
    if (run->newest[0] && !self->target->glibc) {
        stack_say(self, &result->needs, "glibc %s", run->newest[0]);
    }
    if (run->newest[1] && !self->target->glibcxx) {
        stack_say(self, &result->needs, "libstdc++ with GLIBCXX_%s", run->newest[1]);
    }
}

dl_status dl_rehearse(dl_arena *arena, const dl_rehearser *rehearser, dl_lock *lock,
                      const dl_target *target, dl_rehearsal *rehearsal, dl_error *err)
{
    if (inspector_recall(rehearser->inspector, lock) > 0 && rehearser->read_packages) {
        DL_TRY(rehearser->read_packages(rehearser->user, lock, err));
    }
    *rehearsal = (dl_rehearsal){0};
    rehearsing run = {.stack = {.arena = arena,
                                .catalog = rehearser->catalog,
                                .lock = lock,
                                .target = target,
                                .result = rehearsal}};
    stack *self = &run.stack;
    stack_open(self, rehearser->inspector);
    choose_effective_driver(self, rehearser->inspector);
    forget_decisions(self);
    resolve_collisions(self);
    stack_place(self);
    DL_EACH (package, &self->packages) {
        if (package->found && package->is_conda) {
            judge_conda_package(self, package);
        }
        /* NVIDIA's libraries are checked only when another package loads them. */
        if (package->found && !package->is_outranked &&
            stack_rules(self, package, "runtime").len == 0) {
            judge_loading(&run, package);
            judge_gpu_code(self, package);
            judge_imports(self, package);
        }
    }
    sum_up(&run);
    return DL_OK;
}
