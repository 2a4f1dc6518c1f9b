/* Checks what a stack carries for an old driver, using the list of accepted drivers in libcuda
 * itself. */
#include "dlenv/target/compat.h"
#include "stack.h"

#define LARGEST_BRANCH 999

dl_strs accepted_branches(dl_arena *arena, const char *note)
{
    dl_strs branches = {0};
    cJSON *json = NULL;
    dl_error malformed;
    if (!note || dl_json_parse(arena, note, "the note", &json, &malformed) != DL_OK) {
        return branches;
    }
    const cJSON *list = dl_json_get(json, "driver"), *item = NULL;
    cJSON_ArrayForEach (item, list) {
        if (cJSON_IsNumber(item) && item->valuedouble > 0 && item->valuedouble <= LARGEST_BRANCH) {
            const char *branch = dl_format(arena, "%d", item->valueint);
            if (dl_is_driver_branch(branch)) {
                dl_strs_add(arena, &branches, branch);
            }
        }
    }
    return branches;
}

static void add_fault(const stack *self, const dl_artifact *compat, const char *problem)
{
    const char *text =
        dl_format(self->arena, "forward compatibility %s %s", compat->version, problem);
    const char *remedy = "plan for this machine without --cuda-compat; " DL_OFFER_DRIVER;
    stack_add_fault(self, &(dl_fault){"driver", compat, NULL, text, remedy, false, false}, true);
}

/* Replaces the catalog's list of accepted drivers in the lock with the one in libcuda. Activation
 * reads it from the lock. */
static void read_list(const stack *self, dl_artifact *compat, const findings *found)
{
    if (!found || !found->is_whole) {
        self->result->unread++;
        stack_say(self, &self->result->unknown,
                  "the drivers that %s accepts, since it was not read", compat->file);
        return;
    }
    self->result->packages++;
    self->result->binaries += found->binaries.len;
    DL_EACH (file, &found->binaries) {
        dl_strs branches = accepted_branches(self->arena, file->compat_note);
        if (branches.len > 0 && dl_eq(file->arch, self->target->arch)) {
            compat->accepts = branches;
            return;
        }
    }
    add_fault(self, compat, "has no libcuda for the target that lists the drivers it accepts");
}

static void judge_compat(const stack *self, const dl_artifact *compat)
{
    const char *driver = self->target->driver, *floor = self->lock->min_driver;
    const char *listed = dl_join(self->arena, &compat->accepts, ", ");
    if (!driver) {
        stack_say(self, &self->result->needs, "a driver from %s on, or of the branches %s",
                  compat->version, listed);
        return;
    }
    if (dl_compat_serves(compat->version, &compat->accepts, driver)) {
        const char *obstacle = dl_compat_obstacle(self->arena, self->catalog, self->target);
        if (obstacle) {
            add_fault(self, compat, obstacle);
        } else {
            stack_say(self, &self->result->decisions,
                      "activation puts libcuda %s over driver %s; it accepts the branches %s",
                      compat->version, driver, listed);
        }
    } else if (floor && dl_compare_dotted(driver, floor) < 0) {
        add_fault(
            self, compat,
            dl_format(self->arena, "accepts the branches %s, and not driver %s", listed, driver));
    } else {
        stack_say(self, &self->result->decisions,
                  "activation leaves forward compatibility off with driver %s", driver);
    }
}

/* Lists what the target lacks to build the carried driver. This is not a fault here: the planner
 * has already checked the target that it planned for. */
static void judge_kernel(const stack *self)
{
    dl_strs lacking = dl_kernel_lacks(self->arena, &self->target->kernel);
    DL_EACH (each, &lacking) {
        stack_say(self, &self->result->needs, "%s, to build the carried driver", *each);
    }
}

void choose_effective_driver(stack *self, const dl_inspector *inspector)
{
    DL_EACH (artifact, &self->lock->artifacts) {
        if (dl_is_compat(artifact)) {
            read_list(self, artifact, inspector_findings(inspector, artifact));
            judge_compat(self, artifact);
        }
    }
    dl_target *running = DL_NEW(self->arena, dl_target);
    *running = *self->target;
    running->driver = dl_lock_driver_over(self->lock, self->target->driver);
    if (dl_lock_driver(self->lock) && !dl_eq(running->driver, self->target->driver)) {
        judge_kernel(self);
    }
    self->target = running;
}

const char *driver_remedy(const stack *self, const char *least, const char *remedy)
{
    const dl_target *target = self->target;
    if (dl_target_driver_os(target) != DL_LINUX) {
        return remedy;
    }
    if (dl_lock_driver(self->lock)) {
        return dl_format(self->arena, "%s; --with-driver takes a newer branch", remedy);
    }
    dl_compats releases;
    dl_error unknown;
    if (!dl_lock_compat(self->lock) && target->gpus.len > 0 &&
        !dl_compat_obstacle(self->arena, self->catalog, target) &&
        dl_compat_releases(self->arena, self->catalog, target, &releases, &unknown) == DL_OK) {
        const dl_compat *newest = dl_compat_newest(&releases, target->driver);
        if (newest && dl_major(newest->file->version) >= dl_major(least)) {
            remedy = dl_format(self->arena, "%s; " DL_OFFER_COMPAT, remedy);
        }
    }
    return dl_format(self->arena, "%s; " DL_OFFER_DRIVER, remedy);
}
