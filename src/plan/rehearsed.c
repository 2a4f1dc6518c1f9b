/* Planning again with what a rehearsal has shown. */
#include "dlenv/plan/planner.h"

/* Limits on replanning, since each try may cost a large download. */
#define MOST_RELEASES_TRIED 3
#define MOST_PLANS 8

typedef struct {
    dl_lock lock;
    dl_rehearsal rehearsal;
} candidate;

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    dl_fetcher *fetcher;
    const dl_rehearser *rehearser;
    dl_plan_request request;
    dl_supplies supplies;
    dl_faults passed_over;
    size_t releases_tried;
} replanner;

static void add_want(replanner *self, dl_wants *wants, const char *text, const char *origin)
{
    dl_want want = {.origin = origin, .frozen = true};
    dl_error malformed;
    DL_EACH (known, wants) {
        if (dl_eq(known->requirement.text, text)) {
            return;
        }
    }
    if (dl_requirement_parse(self->arena, text, &want.requirement, &malformed) == DL_OK &&
        !want.requirement.url) {
        DL_PUSH(self->arena, wants, want);
    }
}

static const dl_artifact *same_package(const dl_lock *lock, const dl_artifact *wheel)
{
    const dl_artifact *found = NULL;
    if (lock) {
        found = dl_lock_find(lock, wheel->kind, wheel->name);
    }
    if (found && dl_eq(found->sha256, wheel->sha256)) {
        return found;
    }
    return NULL;
}

/* Requests the supplies (extra wheels) that the lock's wheels need, and drops any others. Returns
 * whether the request changed. */
static bool ask_for_supplies(replanner *self, const dl_lock *lock)
{
    dl_wants wants = {0}, both = {0};
    DL_EACH (supply, &self->supplies) {
        if (same_package(lock, supply->package)) {
            const char *origin = dl_format(self->arena, "a file of %s", supply->package->name);
            add_want(self, &wants, supply->requirement, origin);
            add_want(self, &both, supply->requirement, origin);
        }
    }
    DL_EACH (want, &self->request.supplies) {
        add_want(self, &both, want->requirement.text, want->origin);
    }
    bool changes = both.len != wants.len || both.len != self->request.supplies.len;
    self->request.supplies = wants;
    return changes;
}

/* Copies what earlier rehearsals decided about unchanged wheels. An update may not have those
 * wheels to read, and then the earlier lock is the only record. */
static void inherit_decisions(const replanner *self, dl_lock *lock)
{
    DL_EACH (artifact, &lock->artifacts) {
        const dl_artifact *before = same_package(self->request.replaced, artifact);
        if (before) {
            artifact->accepts = before->accepts;
            artifact->yields_to = before->yields_to;
            artifact->library_folders = before->library_folders;
        }
        DL_EACH (supply, &self->supplies) {
            if (dl_eq(supply->package->sha256, artifact->sha256)) {
                dl_strs_add(self->arena, &artifact->supplies, supply->requirement);
            }
        }
        dl_strs_sort(&artifact->supplies);
    }
}

static void learn_supplies(replanner *self, const dl_rehearsal *rehearsal)
{
    DL_EACH (supply, &rehearsal->supplies) {
        DL_PUSH(self->arena, &self->supplies, *supply);
    }
}

/* Requests the runtimes that the rehearsal found missing. Returns whether any is new. */
static bool ask_for_runtimes(replanner *self, const dl_rehearsal *rehearsal)
{
    size_t before = self->request.runtimes.len;
    DL_EACH (name, &rehearsal->runtimes) {
        dl_strs_add(self->arena, &self->request.runtimes, *name);
    }
    return self->request.runtimes.len > before && !self->request.no_runtime;
}

static bool exclude_releases(replanner *self, const dl_rehearsal *rehearsal)
{
    size_t before = self->request.exclusions.len;
    if (self->releases_tried == MOST_RELEASES_TRIED) {
        return false;
    }
    DL_EACH (fault, &rehearsal->faults) {
        size_t count = self->request.exclusions.len;
        if (fault->is_of_release && dl_is_wheel(fault->package)) {
            add_want(
                self, &self->request.exclusions,
                dl_format(self->arena, "%s!=%s", fault->package->name, fault->package->version),
                "the rehearsal");
        }
        if (self->request.exclusions.len > count) {
            DL_PUSH(self->arena, &self->passed_over, *fault);
        }
    }
    self->releases_tried++;
    return self->request.exclusions.len > before;
}

/* Whether the GPU wheels still have GPU code. An older release with none would pass the rehearsal,
 * and put a CPU build in place of a GPU one. */
static bool keeps_gpu_code(const candidate *first, const candidate *next)
{
    DL_EACH (name, &first->rehearsal.gpu_wheels) {
        if (dl_lock_wheel(&next->lock, *name) && !dl_strs_has(&next->rehearsal.gpu_wheels, *name) &&
            !same_package(&next->lock, dl_lock_wheel(&first->lock, *name))) {
            return false;
        }
    }
    return true;
}

/* Rehearses a plan. Unless `is_final`, it downloads nothing if known findings already show a
 * fault. */
static dl_status rehearse(replanner *self, candidate *next, bool is_final, dl_error *err)
{
    dl_rehearser known = {.catalog = self->rehearser->catalog,
                          .inspector = self->rehearser->inspector};
    const dl_target *target = &self->request.target;
    dl_target machine = next->lock.target;
    machine.libraries = target->libraries;
    if (!is_final) {
        DL_TRY(dl_rehearse(self->arena, &known, &next->lock, &machine, &next->rehearsal, err));
        if (next->rehearsal.faults.len > 0 || next->rehearsal.unread == 0 ||
            !self->rehearser->read_packages) {
            return DL_OK;
        }
    }
    return dl_rehearse(self->arena, self->rehearser, &next->lock, &machine, &next->rehearsal, err);
}

static dl_status plan_once(replanner *self, candidate *next, bool is_first, dl_error *err)
{
    const dl_context *context =
        is_first ? self->context : dl_plan_context_again(self->arena, self->context);
    return dl_plan(self->arena, context, self->rehearser->catalog, self->fetcher, &self->request,
                   &next->lock, err);
}

static void recall_supplies(replanner *self)
{
    const dl_lock *previous = self->request.previous;
    for (size_t i = 0; previous && i < previous->artifacts.len; i++) {
        const dl_artifact *wheel = &previous->artifacts.items[i];
        DL_EACH (requirement, &wheel->supplies) {
            DL_PUSH(self->arena, &self->supplies, (dl_supply){wheel, *requirement});
        }
    }
}

/* Plans until the lock has the supplies that its wheels need, or no such plan fits. */
static dl_status plan_supplied(replanner *self, candidate *best, bool is_first, dl_error *err)
{
    DL_TRY(plan_once(self, best, is_first, err));
    inherit_decisions(self, &best->lock);
    bool is_rehearsed = false;
    for (size_t plans = 1; plans < MOST_PLANS; plans++) {
        dl_wants before = self->request.supplies;
        bool lacks_runtime = is_rehearsed && ask_for_runtimes(self, &best->rehearsal);
        if (!ask_for_supplies(self, &best->lock) && !lacks_runtime) {
            if (is_rehearsed) {
                return DL_OK;
            }
            DL_TRY(rehearse(self, best, false, err));
            learn_supplies(self, &best->rehearsal);
            is_rehearsed = true;
            continue;
        }
        candidate next;
        dl_status status = plan_once(self, &next, false, err);
        if (status != DL_OK && status != DL_ENOFIT && status != DL_EUSAGE) {
            return status;
        }
        if (status != DL_OK) {
            dl_warn(&self->context->events,
                    "the wheels that the rehearsal missed cannot be added: %s", err->message);
            self->request.supplies = before;
            break;
        }
        inherit_decisions(self, &next.lock);
        *best = next;
        is_rehearsed = false;
    }
    if (is_rehearsed) {
        return DL_OK;
    }
    return rehearse(self, best, false, err);
}

/* Replaces `best` by a stack with older releases of the wheels at fault, if one of them passes. */
static dl_status try_older_releases(replanner *self, candidate *best, dl_error *err)
{
    candidate next = *best;
    while (exclude_releases(self, &next.rehearsal)) {
        dl_step(&self->context->events, "Planning again, since %s",
                self->passed_over.items[self->passed_over.len - 1].text);
        dl_status status = plan_supplied(self, &next, false, err);
        if (status != DL_OK) {
            if (status == DL_ENOFIT || status == DL_EUSAGE) {
                return DL_OK;
            }
            return status;
        }
        if (next.rehearsal.faults.len == 0 && keeps_gpu_code(best, &next)) {
            DL_EACH (fault, &self->passed_over) {
                DL_PUSH(self->arena, &next.lock.notes,
                        dl_format(self->arena, "passed over %s", fault->text));
            }
            *best = next;
            return DL_OK;
        }
    }
    return DL_OK;
}

/* Keeps the previous lock's "passed over" notes while the pins that they explain are unchanged. */
static void inherit_notes(const replanner *self, dl_lock *lock)
{
    const dl_lock *previous = self->request.previous;
    for (size_t i = 0; previous && i < previous->notes.len; i++) {
        const char *note = previous->notes.items[i];
        if (dl_starts(note, "passed over ") &&
            dl_lock_changes(self->arena, previous, lock).len == 0) {
            dl_strs_add(self->arena, &lock->notes, note);
        }
    }
}

dl_status dl_plan_rehearsed(dl_arena *arena, const dl_context *context, dl_fetcher *fetcher,
                            const dl_plan_request *request, const dl_rehearser *rehearser,
                            dl_lock *lock, dl_rehearsal *rehearsal, dl_error *err)
{
    replanner self = {arena, context, fetcher, rehearser, *request, {0}, {0}, 0};
    candidate best;
    recall_supplies(&self);
    if (plan_supplied(&self, &best, true, err) != DL_OK) {
        plan_offer_drivers(arena, context, rehearser->catalog, fetcher, request, err);
        return dl_failure(err->status);
    }
    if (best.rehearsal.faults.len > 0) {
        DL_TRY(try_older_releases(&self, &best, err));
    }
    if (best.rehearsal.faults.len > 0 && request->force) {
        DL_TRY(rehearse(&self, &best, true, err));
    }
    inherit_notes(&self, &best.lock);
    *lock = best.lock;
    *rehearsal = best.rehearsal;
    dl_rehearsal_force(arena, rehearsal, lock, request->force);
    return DL_OK;
}
