#include "dlenv/target/fleet.h"

static const char *older(const char *first, const char *second)
{
    if (!first || (second && dl_compare_dotted(second, first) < 0)) {
        return second;
    }
    return first;
}

static dl_strs common(dl_arena *arena, const dl_strs *first, const dl_strs *second)
{
    DL_SCRATCH(scratch);
    dl_map in_second = {0};
    DL_EACH (text, second) {
        dl_map_put(scratch, &in_second, *text, *text);
    }
    dl_strs both = {0};
    DL_EACH (text, first) {
        if (dl_map_get(&in_second, *text)) {
            DL_PUSH(arena, &both, *text);
        }
    }
    return both;
}

/* Returns the items that both lists have. If only one machine's list is known, returns that one. */
static dl_strs narrowed(dl_arena *arena, const dl_strs *first, bool knows_first,
                        const dl_strs *second, bool knows_second)
{
    if (knows_first && knows_second) {
        return common(arena, first, second);
    }
    return knows_first ? *first : *second;
}

static dl_strs releases(dl_arena *arena, const dl_strs *versions)
{
    dl_strs list = {0};
    DL_EACH (version, versions) {
        dl_strs_add(arena, &list, dl_major_minor(arena, *version));
    }
    return list;
}

bool dl_target_has_gpu(const dl_target *target, const dl_gpu *gpu)
{
    DL_EACH (known, &target->gpus) {
        if (dl_eq(known->capability, gpu->capability) &&
            (gpu->capability || dl_eq(known->name, gpu->name))) {
            return true;
        }
    }
    return false;
}

void dl_target_merge(dl_arena *arena, dl_target *all, const dl_target *other)
{
    all->glibc = older(all->glibc, other->glibc);
    all->glibcxx = older(all->glibcxx, other->glibcxx);
    all->cxxabi = older(all->cxxabi, other->cxxabi);
    all->python = older(all->python, other->python);
    all->driver = older(all->driver, other->driver);
    all->gcc = older(all->gcc, other->gcc);
    all->libraries = narrowed(arena, &all->libraries, all->libraries.len > 0, &other->libraries,
                              other->libraries.len > 0);
    all->build_tools = narrowed(arena, &all->build_tools, all->knows_build_tools,
                                &other->build_tools, other->knows_build_tools);
    all->knows_build_tools |= other->knows_build_tools;
    dl_strs own = releases(arena, &all->pythons), others = releases(arena, &other->pythons);
    all->pythons = narrowed(arena, &own, all->knows_pythons, &others, other->knows_pythons);
    all->knows_pythons |= other->knows_pythons;
    dl_target both = {0};
    const dl_target *sides[] = {all, other};
    for (size_t i = 0; i < DL_COUNT(sides); i++) {
        DL_EACH (gpu, &sides[i]->gpus) {
            if (!dl_target_has_gpu(&both, gpu)) {
                DL_PUSH(arena, &both.gpus, *gpu);
            }
        }
    }
    all->least_gpu_memory = DL_MIN(dl_target_gpu_memory(all), dl_target_gpu_memory(other));
    all->gpus = both.gpus;
    for (size_t i = 0; all->least_gpu_memory == 0 && i < all->gpus.len; i++) {
        all->gpus.items[i].memory = 0; /* one of the machines has unknown GPU memory */
    }
}
