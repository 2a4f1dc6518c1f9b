/* The notes that a user should read about a model before transferring it. */
#include "choose.h"

#define MOST_NAMED 5

static int largest_first(const void *a, const void *b)
{
    uint64_t x = ((const dl_hub_file *)a)->size, y = ((const dl_hub_file *)b)->size;
    return (x < y) - (x > y);
}

/* "a, b and 3 more (1.2 GiB)". */
static const char *describe(dl_arena *arena, const dl_hub_files *files)
{
    dl_hub_files sorted = {0};
    dl_strs names = {0};
    DL_EACH (file, files) {
        DL_PUSH(arena, &sorted, *file);
    }
    DL_SORT(&sorted, largest_first);
    for (size_t i = 0; i < DL_MIN(sorted.len, MOST_NAMED); i++) {
        DL_PUSH(arena, &names, dl_url_encode(arena, sorted.items[i].path));
    }
    dl_buf text = {.arena = arena};
    dl_buf_puts(&text, dl_join(arena, &names, ", "));
    if (sorted.len > names.len) {
        dl_buf_printf(&text, " and %zu more", sorted.len - names.len);
    }
    dl_buf_printf(&text, " (%s)", dl_format_size(arena, size_of_files(files)));
    return dl_buf_str(&text);
}

static void note_memory(planner *p, const char *name, uint64_t weights)
{
    uint64_t total = dl_target_gpu_memory(p->target), largest = 0;
    DL_EACH (gpu, &p->target->gpus) {
        largest = DL_MAX(largest, gpu->memory);
    }
    if (total == 0 && p->target->gpus.len > 0) {
        plan_note(p, "the GPU's memory is unknown, so no model was checked against it");
    }
    const char *size = dl_format_size(p->arena, weights);
    if (total > 0 && weights > total) {
        plan_note(p,
                  "the weights of %s (%s) exceed the target's GPU memory (%s); it must be "
                  "quantised, or run partly on the CPU",
                  name, size, dl_format_size(p->arena, total));
    } else if (total > 0 && weights > largest) {
        plan_note(p,
                  "the weights of %s (%s) exceed the GPU memory of any one card (%s); it must be "
                  "spread over several",
                  name, size, dl_format_size(p->arena, largest));
    }
}

static void note_weights(planner *p, const selection *chosen)
{
    const char *name = chosen->spec.name;
    dl_hub_files pickles = {0};
    uint64_t sizes[DL_NO_WEIGHTS + 1] = {0};
    DL_EACH (file, &chosen->taken) {
        dl_weights_form form = dl_weights_form_of(file->path);
        sizes[form] += file->size;
        if (form == DL_WEIGHTS_PICKLE && !dl_ends(file->path, ".json")) {
            DL_PUSH(p->arena, &pickles, *file);
        }
    }
    if (pickles.len > 0) {
        plan_note(p, "%s has pickles, which can run code when they are loaded: %s", name,
                  describe(p->arena, &pickles));
    }
    /* Only one format of the weights is loaded at a time, so take the largest. */
    uint64_t weights = 0;
    for (dl_weights_form form = 0; form < DL_NO_WEIGHTS; form++) {
        weights = DL_MAX(weights, sizes[form]);
    }
    if (weights > 0 && !p->request.cpu) {
        note_memory(p, name, weights);
    }
}

void note_selection(planner *p, const selection *chosen)
{
    const char *name = chosen->spec.name;
    if (chosen->only_code) {
        plan_note(p, "the code of %s is carried, since %s loads it", name, chosen->needed_by);
    } else if (chosen->needed_by) {
        plan_note(p, "%s is carried as the base model of %s", name, chosen->needed_by);
    }
    if (!dl_eq(name, chosen->repo.id)) {
        plan_note(p, "the hub calls %s %s; offline it is found only as %s", name, chosen->repo.id,
                  name);
    }
    if (chosen->repeated.len > 0) {
        plan_note(p, "%s is taken in one form, without %s; --model-include chooses others", name,
                  describe(p->arena, &chosen->repeated));
    }
    if (chosen->unwanted.len > 0) {
        plan_note(p, "the patterns leave out of %s: %s", name,
                  describe(p->arena, &chosen->unwanted));
    }
    if (chosen->repo.access == DL_HUB_GATED || chosen->repo.access == DL_HUB_PRIVATE) {
        plan_note(p, "%s is gated or private; whoever gets the bundle, or a pushed stack, has it",
                  name);
    }
    if (!chosen->spec.is_dataset) {
        note_weights(p, chosen);
    }
}
