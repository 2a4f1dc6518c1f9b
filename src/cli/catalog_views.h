/* The catalog's tables as the commands that browse it show them. */
#ifndef DLENV_SRC_CLI_CATALOG_VIEWS_H
#define DLENV_SRC_CLI_CATALOG_VIEWS_H

#include "request.h"

/* Rows under a heading. A NULL cell is unknown. */
typedef struct {
    const char *name; /* the view's key in the JSON result */
    dl_strs columns;
    size_t shown; /* how many leading columns are printed; the rest appear only in --json */
    DL_VEC(dl_strs) rows;
} cli_view;

cli_view cli_view_recipes(dl_arena *arena, const dl_catalog *catalog);
cli_view cli_view_gpus(dl_arena *arena, const dl_catalog *catalog);
/* Lists the builds of one project, or of all if `project` is NULL. */
cli_view cli_view_builds(dl_arena *arena, const dl_catalog *catalog, const char *project);
cli_view cli_view_files(dl_arena *arena, const dl_catalog_file_list *files);
/* These three summarise `files`, which must be the catalog's whole file list. */
cli_view cli_view_cuda(dl_arena *arena, const dl_catalog *catalog,
                       const dl_catalog_file_list *files);
cli_view cli_view_cudnn(dl_arena *arena, const dl_catalog *catalog,
                        const dl_catalog_file_list *files);
cli_view cli_view_pythons(dl_arena *arena, const dl_catalog_file_list *files);

/* Adds the view to the JSON result, and prints it unless it is empty. Returns its row count. */
size_t cli_view_show(cli *app, const cli_view *view);

#endif
