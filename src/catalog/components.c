/* Which of NVIDIA's archives make up a toolkit. */
#include "tables.h"

#define COMPONENTS_FILE "catalog/components.tsv"

typedef struct {
    dl_arena *arena;
    dl_map sets_of; /* maps a component's name to the dl_strs of its sets */
    dl_strs sets;
} components;

static dl_status add_component(void *user, const table *of, const row *cells, dl_error *err)
{
    (void)of, (void)err;
    components *all = user;
    dl_strs *sets = DL_NEW(all->arena, dl_strs);
    *sets = dl_fields(all->arena, cells->cells[1], " ");
    dl_map_put(all->arena, &all->sets_of, cells->cells[0], sets);
    DL_EACH (set, sets) {
        dl_strs_add(all->arena, &all->sets, *set);
    }
    return DL_OK;
}

static dl_status read_components(dl_arena *arena, components *all, dl_error *err)
{
    *all = (components){.arena = arena};
    return dl_tsv_read(arena, dl_embedded_text(COMPONENTS_FILE), COMPONENTS_FILE, add_component,
                       all, err);
}

bool dl_component_wanted(const char *name)
{
    DL_SCRATCH(scratch);
    components all;
    dl_error ignored;
    return read_components(scratch, &all, &ignored) == DL_OK && dl_map_get(&all.sets_of, name);
}

/* Whether `word` selects the component. Users write "nvcc" for cuda_nvcc, "cublas" for
 * libcublas. */
static bool is_named(const components *all, const char *component, const char *word)
{
    const dl_strs *sets = dl_map_get(&all->sets_of, component);
    return dl_eq(word, "all") || dl_eq(word, component) || (sets && dl_strs_has(sets, word)) ||
           (dl_starts(component, "cuda_") && dl_eq(word, component + strlen("cuda_"))) ||
           (dl_starts(component, "lib") && dl_eq(word, component + strlen("lib")));
}

dl_status dl_components_select(dl_arena *arena, const char *choice, const dl_strs *available,
                               dl_strs *chosen, dl_error *err)
{
    components all;
    DL_TRY(read_components(arena, &all, err));
    dl_strs words = dl_fields(arena, dl_lower(arena, dl_or(choice, "all")), ", ");
    dl_strs named = {0};
    DL_EACH (word, &words) {
        bool known = dl_eq(*word, "all") || dl_strs_has(&all.sets, *word);
        DL_EACH (component, available) {
            if (is_named(&all, *component, *word)) {
                dl_strs_add(arena, &named, *component);
                known = true;
            }
        }
        if (!known) {
            dl_error_set(err, DL_EUSAGE, "the toolkit has no component \"%s\"", *word);
            return dl_hint(err, "choose from all, %s%s%s", dl_join(arena, &all.sets, ", "),
                           available->len ? ", " : "", dl_join(arena, available, ", "));
        }
    }
    if (words.len == 0) {
        return dl_fail(err, DL_EUSAGE, "the list of components is empty");
    }
    *chosen = (dl_strs){0};
    DL_EACH (component, available) {
        if (dl_strs_has(&named, *component)) {
            DL_PUSH(arena, chosen, *component);
        }
    }
    return DL_OK;
}
