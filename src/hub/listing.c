/* A repository's listing, whichever hub has it. */
#include "parts.h"

#define LONGEST_LICENSE 100

const char *hub_encode(dl_arena *arena, const char *text)
{
    return dl_replace(arena, dl_url_encode(arena, text), "/", "%2F");
}

dl_status hub_parse_json(dl_arena *arena, const char *body, cJSON **json, dl_error *err)
{
    if (dl_json_parse(arena, body, "the reply", json, err) != DL_OK) {
        dl_error_set(err, DL_ENETWORK, "the hub's reply is not JSON");
        return dl_hint(err, "check HF_ENDPOINT or --source, and whether the network wants a login");
    }
    return DL_OK;
}

dl_status hub_check_count(const dl_hub_files *files, dl_error *err)
{
    if (files->len > DL_LOCK_MAX_ARTIFACTS) {
        dl_error_set(err, DL_EUSAGE, "it has more than the limit of %d files",
                     DL_LOCK_MAX_ARTIFACTS);
        return dl_hint(err, "download the part that you need, and give --data NAME=FOLDER");
    }
    return DL_OK;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const dl_hub_file *)a)->path, ((const dl_hub_file *)b)->path);
}

void hub_sort_files(dl_hub_files *files)
{
    DL_SORT(files, by_path);
}

const dl_hub_file *dl_hub_find_file(const dl_hub_files *files, const char *path)
{
    if (files->len == 0) {
        return NULL;
    }
    return bsearch(&(dl_hub_file){.path = path}, files->items, files->len, sizeof *files->items,
                   by_path);
}

dl_hub_files dl_hub_files_joined(dl_arena *arena, const dl_hub_files *first,
                                 const dl_hub_files *second)
{
    dl_hub_files all = {0};
    DL_EACH (file, first) {
        DL_PUSH(arena, &all, *file);
    }
    DL_EACH (file, second) {
        if (!dl_hub_find_file(first, file->path)) {
            DL_PUSH(arena, &all, *file);
        }
    }
    hub_sort_files(&all);
    return all;
}

const char *hub_license(dl_arena *arena, const char *text)
{
    if (!text || !*text || strlen(text) > LONGEST_LICENSE) {
        return NULL;
    }
    for (const char *c = text; *c; c++) {
        if (*c < ' ' || *c > '~') {
            return NULL;
        }
    }
    return dl_strdup(arena, text);
}

static dl_status ask(dl_arena *arena, dl_fetcher *fetcher, dl_hub_repo *repo, dl_error *err)
{
    const dl_source *source = NULL;
    DL_TRY(dl_mirrors_source(dl_fetcher_mirrors(fetcher), repo->spec.source, &source, err));
    /* A dlenv server serves both hubs through Hugging Face's API. */
    if (dl_eq(source->name, DL_SOURCE_MODELSCOPE) && !source->served) {
        return modelscope_list(arena, fetcher, repo, err);
    }
    return huggingface_list(arena, fetcher, repo, err);
}

dl_status dl_hub_list(dl_arena *arena, const dl_context *context, dl_fetcher *fetcher,
                      const dl_hub_spec *spec, dl_hub_repo *repo, dl_error *err)
{
    *repo = (dl_hub_repo){.spec = *spec, .id = spec->name};
    if (ask(arena, fetcher, repo, err) == DL_OK) {
        hub_sort_files(&repo->files);
        return DL_OK;
    }
    if (context->offline && dl_hub_recall(arena, dl_fetcher_store(fetcher), spec, repo)) {
        return DL_OK;
    }
    return dl_wrap(err, "cannot list %s", dl_hub_spec_text(arena, spec));
}
