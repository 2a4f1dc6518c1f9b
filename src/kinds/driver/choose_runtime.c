/* Chooses the DLLs that a stack needs on Windows: Microsoft's C++ runtime, and zlib for cuDNN. */
#include "../rows.h"
#include "dlenv/plan/planner.h"

#define VC_RUNTIME "vc14_runtime"
#define OPENMP "vcomp14"
#define ZLIB "libzlib-wapi"

/* Whether a rehearsal found the runtime to be needed. If the packages have not been read this time,
 * the earlier lock's choice stands. */
static bool was_found_needed(const planner *p, const char *name)
{
    return dl_strs_has(&p->request.runtimes, name) ||
           (plan_pinned(p, DL_KIND_RUNTIME, name) && dl_lock_wheel(p->lock, NULL));
}

static bool is_there(const planner *p, const char *package, const char *dll)
{
    return dl_lock_conda(p->lock, package) || dl_strs_has(&p->target->libraries, dll);
}

/* The locked wheels that the catalog knows to need Microsoft's runtime. */
static dl_strs users_of_vc(const planner *p)
{
    dl_strs names = {0};
    DL_EACH (wheel, &p->lock->artifacts) {
        if (dl_is_wheel(wheel) && dl_catalog_rules(p->arena, p->catalog, "vc-runtime", wheel->name,
                                                   wheel->version, p->platform)
                                          .len > 0) {
            DL_PUSH(p->arena, &names, wheel->name);
        }
    }
    return names;
}

static bool cudnn_needs_zlib(const planner *p)
{
    const dl_artifact *cudnn = dl_lock_cudnn(p->lock);
    const dl_cudnn_line *line = NULL;
    if (cudnn) {
        line = dl_catalog_cudnn_line(p->catalog, cudnn->version);
    }
    return line && line->zlibwapi && !is_there(p, ZLIB, "zlibwapi.dll");
}

static void add_package(planner *p, const dl_catalog_file_list *files, const char *name)
{
    const dl_artifact *pinned = plan_pinned(p, DL_KIND_RUNTIME, name);
    const dl_catalog_file *newest = NULL;
    DL_EACH (file, files) {
        if (dl_eq(file->name, name)) {
            newest = file;
        }
    }
    if (pinned) {
        DL_PUSH(p->arena, &p->lock->artifacts, *pinned);
    } else if (newest) {
        plan_add_file(p, DL_KIND_RUNTIME, newest);
    }
}

static void note_left_out(planner *p, const dl_strs *users, bool needs_zlib)
{
    if (users->len > 0) {
        plan_note(p,
                  "the Microsoft Visual C++ runtime (2015-2022) is needed by %s, and is not in the "
                  "bundle: carry vc_redist.x64.exe unless the target has it",
                  dl_join(p->arena, users, ", "));
    }
    if (needs_zlib) {
        plan_note(p,
                  "cuDNN %s needs zlibwapi.dll, which its archive lacks: carry one, and put it "
                  "beside cuDNN's DLLs",
                  dl_lock_cudnn(p->lock)->version);
    }
}

static dl_status choose(planner *p, dl_error *err)
{
    if (p->target->os != DL_WINDOWS) {
        return DL_OK;
    }
    bool has_vc = is_there(p, VC_RUNTIME, "msvcp140.dll");
    dl_strs users = has_vc ? (dl_strs){0} : users_of_vc(p);
    bool for_cudnn = cudnn_needs_zlib(p);
    dl_catalog_file_list files;
    dl_catalog_file like = {.kind = "runtime", .platform = p->platform};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog, &like, &files, err));
    if (p->request.no_runtime || p->request.no_index || files.len == 0) {
        note_left_out(p, &users, for_cudnn);
        return DL_OK;
    }
    bool needs_zlib = for_cudnn || dl_strs_has(&p->request.runtimes, ZLIB);
    if (needs_zlib) {
        add_package(p, &files, ZLIB);
        plan_note(p, "zlibwapi.dll is carried from conda-forge (--no-runtime leaves it out)");
    }
    /* The carried zlibwapi.dll itself needs Microsoft's runtime. */
    if (users.len > 0 || was_found_needed(p, VC_RUNTIME) || (needs_zlib && !has_vc)) {
        add_package(p, &files, VC_RUNTIME);
        add_package(p, &files, OPENMP);
        plan_note(p, "the Microsoft Visual C++ runtime is carried from conda-forge (--no-runtime "
                     "leaves it out)");
    }
    return DL_OK;
}

const dl_chooser dl_runtime_chooser = {.stages = {[PLAN_FOLLOWING] = choose}};
