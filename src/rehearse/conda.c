/* The checks that only conda packages need: symbolic links, the shared library folder, link
 * scripts, and whether a package really provides the PyPI project of its name. */
#include "stack.h"

#include "dlenv/pep.h"

#define MOST_LINKS_FOLLOWED 16

void place_aliases(stack *self)
{
    DL_SCRATCH(scratch);
    dl_map targets = {0};
    DL_EACH (package, &self->packages) {
        for (size_t i = 0; package->found && i < package->found->aliases.len; i++) {
            const alias *link = &package->found->aliases.items[i];
            const char *place = stack_destination(self, package, link->path);
            const char *target =
                dl_path_join(scratch, dl_path_parent(scratch, place), link->target);
            dl_map_put(scratch, &targets, place, normalized_path(scratch, target));
        }
    }
    DL_EACH (package, &self->packages) {
        for (size_t i = 0; package->found && i < package->found->aliases.len; i++) {
            const char *place =
                stack_destination(self, package, package->found->aliases.items[i].path);
            const char *end = place;
            for (int links = 0; links < MOST_LINKS_FOLLOWED && dl_map_get(&targets, end); links++) {
                end = dl_map_get(&targets, end);
            }
            /* A link through a linked folder does not resolve here, but its name still counts. */
            const library *real = dl_map_get(&self->at_path, end);
            stack_add_library(self, real ? real->package : package, place,
                              real ? real->binary : NULL);
        }
    }
}

/* conda's Python has an RPATH to lib/, and on Windows adds its folders to the DLL search. */
library *find_in_conda(const stack *self, const library *from, const char *name)
{
    DL_SCRATCH(scratch);
    if (!self->conda_site && !from->package->is_conda) {
        return NULL;
    }
    if (self->target->os == DL_LINUX) {
        const char *path = dl_path_join(scratch, DL_CONDA_FOLDER "/lib", name);
        if (from->binary->is_runpath) {
            return NULL;
        }
        return dl_map_get(&self->at_path, path);
    }
    dl_strs folders = DL_STRS(scratch, DL_CONDA_FOLDER, DL_CONDA_FOLDER "/library/bin",
                              DL_CONDA_FOLDER "/library/mingw-w64/bin");
    library *found = NULL;
    for (size_t i = 0; !found && i < folders.len; i++) {
        found = dl_map_get(&self->at_path, dl_path_join(scratch, folders.items[i], name));
    }
    return found;
}

static void judge_link_script(const stack *self, const stack_package *package)
{
    dl_rules rules = dl_catalog_rules(self->arena, self->catalog, "conda-downloads",
                                      package->artifact->name, NULL, self->platform);
    const char *how = rules.len > 0 ? rules.items[0]->reason : package->found->download;
    if (!how) {
        stack_say(self, &self->result->decisions, "the install runs the link script of %s",
                  package->title);
        return;
    }
    dl_fault fault = {
        .kind = "package",
        .package = package->artifact,
        .text =
            dl_format(self->arena, "%s has a link script that downloads: %s", package->title, how),
        .remedy = "ask for a package that holds those files, or carry them yourself",
    };
    stack_add_fault(self, &fault, true);
}

static bool is_wanted_of_pypi(const stack *self, const char *project)
{
    DL_SCRATCH(scratch);
    DL_EACH (artifact, &self->lock->artifacts) {
        if (dl_is_package(artifact) && dl_strs_has(&artifact->needs, project)) {
            return true;
        }
    }
    dl_strs asked = dl_requirement_names(scratch, &self->lock->requirements);
    return dl_strs_has(&asked, project);
}

/* Whether the package has the project's metadata or a module of its name. An unread package is
 * assumed to. */
static bool holds_project(const stack *self, const stack_package *package, const char *project)
{
    DL_SCRATCH(scratch);
    if (!package->found || holds_module(self, package, dl_replace(scratch, project, "-", "_"))) {
        return true;
    }
    DL_EACH (file, &package->found->members) {
        const char *top = NULL;
        if (strstr(file->path, "-info")) {
            top = strstr(file->path, "site-packages/");
        }
        if (top) {
            top += strlen("site-packages/");
            if (dl_eq(dl_pep_name(scratch, dl_strndup(scratch, top, strcspn(top, "-/"))),
                      project)) {
                return true;
            }
        }
    }
    return false;
}

/* Without a catalog rule, a conda package is assumed to provide the PyPI project of the same name.
 * If its files show otherwise, this asks for the wheel too. */
static void judge_namesake(const stack *self, const stack_package *package)
{
    const dl_artifact *artifact = package->artifact;
    if (dl_map_get(&self->by_name, package->project) != package ||
        !is_wanted_of_pypi(self, package->project) ||
        dl_catalog_rules(self->arena, self->catalog, "conda-supplies", artifact->name, NULL,
                         self->platform)
                .len > 0) {
        return;
    }
    DL_EACH (other, &self->packages) {
        if (other->is_conda && holds_project(self, other, package->project)) {
            return;
        }
    }
    DL_PUSH(self->arena, &self->result->supplies, (dl_supply){artifact, package->project});
    stack_say(self, &self->result->warnings, "conda's %s does not hold PyPI's project of that name",
              package->title);
}

void judge_conda_package(const stack *self, const stack_package *package)
{
    if (package->found->fault) {
        dl_fault fault = {.kind = "package",
                          .package = package->artifact,
                          .text = package->found->fault,
                          .remedy = "ask for another build of it"};
        stack_add_fault(self, &fault, true);
        return;
    }
    if (package->found->has_link_script) {
        judge_link_script(self, package);
    }
    judge_namesake(self, package);
}
