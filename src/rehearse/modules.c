/* Finds common packages that a wheel imports without requiring them. Its author does not notice as
 * long as another requirement brings them in. */
#include "stack.h"

bool holds_module(const stack *self, const stack_package *package, const char *name)
{
    DL_SCRATCH(scratch);
    const char *top = dl_format(scratch, "%s/* %s.*", name, name);
    DL_EACH (file, &package->found->members) {
        const char *path = strstr(file->path, name) ? file->path : NULL;
        if (path && package->is_conda) {
            path = stack_shown(self, stack_destination(self, package, path));
        }
        if (path && matches_any(top, path)) {
            return true;
        }
    }
    return false;
}

/* Whether the package has the module at any depth: it may put its own copy on Python's path. */
static bool holds_own_copy(const stack_package *user, const char *name)
{
    DL_SCRATCH(scratch);
    const char *nested = dl_format(scratch, "*/%s/__init__.py */%s.py", name, name);
    DL_EACH (file, &user->found->members) {
        if (strstr(file->path, name) && matches_any(nested, file->path)) {
            return true;
        }
    }
    return false;
}

static bool has_module(const stack *self, const stack_package *user, const char *name)
{
    DL_EACH (package, &self->packages) {
        if (!package->found || holds_module(self, package, name)) {
            return true; /* an unread package may hold it */
        }
    }
    return holds_own_copy(user, name);
}

void judge_imports(const stack *self, const stack_package *package)
{
    DL_EACH (name, &package->found->imports) {
        const char *project = dl_json_str(dl_json_get(self->known, "modules"), *name);
        if (!project || dl_map_get(&self->by_name, project) || has_module(self, package, *name)) {
            continue;
        }
        DL_PUSH(self->arena, &self->result->supplies, (dl_supply){package->artifact, project});
        stack_say(self, &self->result->warnings, "%s imports %s, which is not in the stack: add %s",
                  package->title, *name, project);
    }
}
