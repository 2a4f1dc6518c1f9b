/* Looks up the files of a release that the catalog lacks in NVIDIA's manifest. */
#include "dlenv/plan/planner.h"

dl_status manifest_look_up(planner *p, const char *product, const char *version,
                           dl_catalog_file_list *files, dl_error *err)
{
    dl_get get = {.source = DL_SOURCE_NVIDIA, .path = manifest_path(p->arena, product, version)};
    dl_catalog_file_list known, all = {0};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog,
                                 &(dl_catalog_file){.kind = "manifest", .name = product}, &known,
                                 err));
    DL_EACH (manifest, &known) {
        if (dl_eq(manifest->version, version)) {
            get.sha256 = manifest->sha256;
        }
    }
    dl_reply reply;
    if (dl_fetch_get(p->arena, p->fetcher, &get, &reply, err) != DL_OK) {
        return dl_wrap(err, "looking up %s %s, which the catalog lacks", product, version);
    }
    if (reply.presence == DL_FOUND) {
        DL_TRY(manifest_read(p->arena, &reply, product, version, &all, NULL, err));
    }
    *files = (dl_catalog_file_list){0};
    DL_EACH (file, &all) {
        if (dl_eq(file->platform, p->platform)) {
            DL_PUSH(p->arena, files, *file);
        }
    }
    return DL_OK;
}
