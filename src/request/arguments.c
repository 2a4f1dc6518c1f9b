/* The arguments of a command line: a recipe, and requirements. */
#include "requirement.h"

/* Whether a word looks like a mistyped recipe, such as torch2.5-cu123, rather than a project. */
static bool looks_like_recipe(const dl_catalog *catalog, const char *word)
{
    size_t stem = strcspn(word, "0123456789");
    if (strpbrk(word, "=<>~![]@/\\; ") || dl_ends(word, ".whl")) {
        return false;
    }
    DL_EACH (recipe, &catalog->recipes) {
        if (word[stem] && stem == strcspn(recipe->name, "0123456789") &&
            strncmp(word, recipe->name, stem) == 0 && strpbrk(word + stem, ".-")) {
            return true;
        }
    }
    return dl_glob("*?.?*-cu?*", word);
}

/* Refuses a file's name given as a requirement: anybody could publish a project of that name. */
static dl_status refuse_file(dl_arena *arena, const char *word, dl_error *err)
{
    static const struct {
        const char *ending, *advice;
        bool of_projects; /* projects end so too (ruamel.yaml): refuse only if the file exists */
    } kinds[] = {
        {".txt", "write `-r %s`", false},
        {".yml", "write `-r %s`", false},
        {".yaml", "write `-r %s`", true},
        {".in", "write `-r %s`", true},
        {"uv.lock", "write `-r %s`", false},
        {"poetry.lock", "write `-r %s`", false},
        {".lock", "to bundle it, run `dlenv bundle --lock %s -o DIR`", false},
        {".json", "if it describes the target, write `--host %s`", true},
        {".toml", "write `-r %s`", true},
    };
    for (size_t i = 0; i < DL_COUNT(kinds); i++) {
        if (dl_ends(dl_lower(arena, word), kinds[i].ending) && !strstr(word, "://") &&
            (!kinds[i].of_projects || dl_is_file(word))) {
            dl_error_set(err, DL_EUSAGE, "%s is the name of a file, not of a project", word);
            return dl_hint(err, kinds[i].advice, word);
        }
    }
    return DL_OK;
}

dl_status request_add_argument(dl_arena *arena, dl_plan_request *request, const char *word,
                               dl_error *err)
{
    DL_TRY(refuse_file(arena, word, err));
    return dl_request_add(arena, request, word, NULL, err);
}

static dl_status add_recipe(dl_arena *arena, const dl_recipe *recipe, dl_plan_request *request,
                            dl_error *err)
{
    if (request->recipe) {
        dl_error_set(err, DL_EUSAGE, "%s and %s are both recipes", request->recipe->name,
                     recipe->name);
        return dl_hint(err, "make a bundle of each");
    }
    request->recipe = recipe;
    dl_strs lines = dl_fields(arena, dl_or(recipe->requirements, ""), "\n");
    DL_EACH (line, &lines) {
        DL_TRY(dl_request_add(arena, request, *line, dl_format(arena, "recipe %s", recipe->name),
                              err));
    }
    return DL_OK;
}

static dl_status unknown_recipe(dl_arena *arena, const dl_catalog *catalog, const char *name,
                                dl_error *err)
{
    dl_strs names = {0};
    DL_EACH (recipe, &catalog->recipes) {
        DL_PUSH(arena, &names, recipe->name);
    }
    dl_strs nearest = dl_nearest(arena, name, &names, 3);
    dl_error_set(err, DL_EUSAGE, "there is no recipe %s", name);
    return dl_hint(err, "%s%s%s`dlenv list recipes` shows all",
                   nearest.len ? "the nearest are " : "", dl_join(arena, &nearest, ", "),
                   nearest.len ? "; " : "");
}

dl_status dl_request_add_arguments(dl_arena *arena, dl_plan_request *request,
                                   const dl_catalog *catalog, const dl_strs *arguments,
                                   dl_error *err)
{
    DL_EACH (word, arguments) {
        const dl_recipe *recipe = dl_catalog_recipe(catalog, *word);
        if (recipe) {
            DL_TRY(add_recipe(arena, recipe, request, err));
        } else if (looks_like_recipe(catalog, dl_lower(arena, *word))) {
            return unknown_recipe(arena, catalog, *word, err);
        }
    }
    DL_EACH (word, arguments) {
        if (!dl_catalog_recipe(catalog, *word)) {
            DL_TRY(request_add_argument(arena, request, *word, err));
        }
    }
    return DL_OK;
}

void dl_request_complete(dl_plan_request *request)
{
    if (request->components && !request->toolkit) {
        request->toolkit = "components";
    }
    const dl_recipe *recipe = request->recipe;
    if (!recipe) {
        return;
    }
    /* Use the recipe's cuDNN only with the recipe's CUDA. */
    if (!request->cuda && !request->cudnn) {
        request->cudnn = recipe->cudnn;
    }
    if (!request->cuda) {
        request->cuda = recipe->cuda;
    }
    if (!request->toolkit) {
        request->toolkit = recipe->toolkit;
    }
    if (!request->conda && !request->with_python) {
        request->conda = recipe->conda;
    }
    if (!request->carry) {
        request->carry = recipe->carry;
    }
}
