#include "catalog_views.h"

#define VIEW(title, count, ...)                                                                    \
    (cli_view)                                                                                     \
    {                                                                                              \
        .name = (title), .shown = (count), .columns = DL_STRS(arena, __VA_ARGS__)                  \
    }
#define ADD_ROW(view, ...) DL_PUSH(arena, &(view).rows, DL_STRS(arena, __VA_ARGS__))

cli_view cli_view_recipes(dl_arena *arena, const dl_catalog *catalog)
{
    cli_view view = VIEW("recipes", 6, "name", "os", "python", "cuda", "cudnn", "summary",
                         "toolkit", "conda", "carry", "requirements");
    DL_EACH (r, &catalog->recipes) {
        ADD_ROW(view, r->name, r->os, r->python, r->cuda, r->cudnn, r->summary, r->toolkit,
                r->conda, r->carry,
                r->requirements ? dl_replace(arena, r->requirements, "\n", ", ") : NULL);
    }
    return view;
}

cli_view cli_view_gpus(dl_arena *arena, const dl_catalog *catalog)
{
    cli_view view =
        VIEW("gpus", 5, "capability", "architecture", "first_cuda", "last_cuda", "cards");
    DL_EACH (each, &catalog->architectures) {
        dl_strs cards = {0};
        DL_EACH (card, &catalog->cards) {
            if (dl_eq(card->capability, each->capability)) {
                DL_PUSH(arena, &cards, card->pattern);
            }
        }
        ADD_ROW(view, each->capability, each->name, each->first_cuda, each->last_cuda,
                cards.len ? dl_join(arena, &cards, ", ") : NULL);
    }
    return view;
}

cli_view cli_view_builds(dl_arena *arena, const dl_catalog *catalog, const char *project)
{
    cli_view view = VIEW("builds", 8, "name", "version", "os", "cuda", "cudnn", "python", "pypi",
                         "capabilities", "tag", "companions");
    DL_EACH (b, &catalog->builds) {
        if (!project || dl_eq(b->project, project)) {
            ADD_ROW(view, b->project,
                    b->tag ? dl_format(arena, "%s+%s", b->version, b->tag) : b->version, b->os,
                    b->cuda, b->cudnn, b->python, b->pypi, b->capabilities, b->tag, b->companions);
        }
    }
    return view;
}

cli_view cli_view_files(dl_arena *arena, const dl_catalog_file_list *files)
{
    cli_view view = VIEW("files", 4, "file", "size", "digest_origin", "sha256", "kind", "name",
                         "version", "with", "platform", "source", "path", "md5", "license");
    dl_map places = {0};
    DL_EACH (f, files) {
        /* Merge the rows of a component that several releases share, since it is one file. */
        const char **with = (const char **)dl_map_get(&places, f->path);
        if (with && *with && f->with) {
            *with = dl_format(arena, "%s %s", *with, f->with);
            continue;
        }
        ADD_ROW(view, dl_path_name(f->path), f->size, f->digest, f->sha256, f->kind, f->name,
                f->version, f->with, f->platform, f->source, f->path, f->md5, f->license);
        dl_map_put(arena, &places, f->path,
                   (const void *)&view.rows.items[view.rows.len - 1].items[7]);
    }
    return view;
}

static const char *joined(dl_arena *arena, const dl_strs *list)
{
    if (!list->len) {
        return NULL;
    }
    return dl_join(arena, list, " ");
}

cli_view cli_view_cuda(dl_arena *arena, const dl_catalog *catalog,
                       const dl_catalog_file_list *files)
{
    cli_view view = VIEW("cuda", 8, "version", "driver_linux", "floor_linux", "driver_windows",
                         "floor_windows", "min_capability", "max_gcc", "toolkit", "glibc");
    DL_EACH (r, &catalog->releases) {
        dl_strs forms = {0};
        DL_EACH (file, files) {
            if (dl_eq(file->name, "cuda") && dl_eq(file->version, r->cuda)) {
                dl_strs_add(arena, &forms,
                            dl_eq(file->kind, "manifest") ? "components" : file->kind);
            }
        }
        dl_strs_sort(&forms);
        ADD_ROW(view, r->cuda, r->driver[DL_LINUX], r->floor[DL_LINUX], r->driver[DL_WINDOWS],
                r->floor[DL_WINDOWS], r->min_capability, r->max_gcc, joined(arena, &forms),
                r->glibc);
    }
    return view;
}

typedef struct {
    const dl_catalog_file *first;
    dl_strs withs, platforms;
} file_group;
typedef DL_VEC(file_group) file_groups;

/* Groups the files of one kind by name and version. */
static file_groups group_files(dl_arena *arena, const dl_catalog_file_list *files, const char *kind)
{
    file_groups groups = {0};
    DL_EACH (file, files) {
        if (!dl_eq(file->kind, kind)) {
            continue;
        }
        const dl_catalog_file *last = NULL;
        if (groups.len) {
            last = groups.items[groups.len - 1].first;
        }
        if (!last || !dl_eq(last->name, file->name) || !dl_eq(last->version, file->version) ||
            (dl_eq(kind, "python") && !dl_eq(last->with, file->with))) {
            DL_PUSH(arena, &groups, (file_group){.first = file});
        }
        file_group *group = &groups.items[groups.len - 1];
        dl_strs_add(arena, &group->platforms, file->platform);
        if (file->with) {
            dl_strs_add(arena, &group->withs, file->with);
        }
    }
    return groups;
}

cli_view cli_view_cudnn(dl_arena *arena, const dl_catalog *catalog,
                        const dl_catalog_file_list *files)
{
    cli_view view =
        VIEW("cudnn", 5, "version", "cuda", "min_capability", "max_capability", "platforms");
    file_groups groups = group_files(arena, files, "cudnn");
    DL_EACH (group, &groups) {
        const dl_cudnn_line *line = dl_catalog_cudnn_line(catalog, group->first->version);
        ADD_ROW(view, group->first->version, joined(arena, &group->withs),
                line ? line->min_capability : NULL, line ? line->max_capability : NULL,
                joined(arena, &group->platforms));
    }
    return view;
}

cli_view cli_view_pythons(dl_arena *arena, const dl_catalog_file_list *files)
{
    cli_view view = VIEW("python", 4, "name", "version", "python", "platforms");
    file_groups groups = group_files(arena, files, "python");
    DL_EACH (group, &groups) {
        ADD_ROW(view, group->first->name, group->first->version, group->first->with,
                joined(arena, &group->platforms));
    }
    return view;
}

size_t cli_view_show(cli *app, const cli_view *view)
{
    cli_table table = {.arena = app->arena};
    cli_table_add(&table, (dl_strs){.items = view->columns.items, .len = view->shown});
    bool follows = false;
    const cJSON *earlier = NULL;
    cJSON_ArrayForEach (earlier, app->result) {
        follows = follows || cJSON_GetArraySize(earlier) > 0;
    }
    cJSON *list = dl_json_add_array(app->result, view->name);
    DL_EACH (row, &view->rows) {
        cJSON *object = dl_json_add_object(list, NULL);
        dl_strs cells = {0};
        for (size_t i = 0; i < row->len; i++) {
            const char *cell = row->items[i];
            uint64_t size = 0;
            if (cell && dl_eq(view->columns.items[i], "size") && dl_parse_u64(cell, &size)) {
                dl_json_add_u64(object, "size", size);
                cell = dl_format_size(app->arena, size);
            } else {
                dl_json_add_str(object, view->columns.items[i], cell);
            }
            DL_PUSH(app->arena, &cells, dl_or(cell, "-"));
        }
        cells.len = view->shown;
        cli_table_add(&table, cells);
    }
    if (view->rows.len) {
        cli_print(app, "%s", follows ? "\n" : "");
        cli_table_print(app, &table);
    }
    return view->rows.len;
}
