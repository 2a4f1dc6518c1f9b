/* Choosing a cuDNN for the toolkit, the wheels and the GPUs. */
#include "../rows.h"
#include "dlenv/plan/planner.h"

static fit judge_archive(const planner *p, const dl_catalog_file *file, bool with_cuda)
{
    gpu_needs needs = {.cudnn = file->version, .self_contained = true};
    fit result = fit_judge(p->arena, p->catalog, p->target, &needs);
    fit_glibc_rules(p, "cudnn", file->version, &result);
    if (with_cuda) {
        /* A build for CUDA "12" covers all of 12.x, so check only the driver, not the GPUs. */
        dl_target driver_only = *p->target;
        driver_only.gpus.len = 0;
        fit cuda = fit_judge(p->arena, p->catalog, &driver_only, &(gpu_needs){.cuda = file->with});
        if (!result.refusal) {
            result.refusal = cuda.refusal;
        }
        result.min_driver = cuda.min_driver;
    }
    return result;
}

/* A framework accepts the cuDNN that it was built with, or a later one of that major version. The
 * exact version is safest, since both copies may end up on the library path. */
static bool serves_wheels(const planner *p, const dl_catalog_file *file)
{
    return p->wheel_cudnn && dl_major(file->version) == dl_major(p->wheel_cudnn) &&
           dl_compare_dotted(file->version, p->wheel_cudnn) >= 0;
}

/* Unless every GPU is known, cuDNN should support GPUs as old as the toolkit does. */
static bool covers_toolkit(const planner *p, const dl_catalog_file *file, const char *cuda)
{
    const dl_release *release = cuda ? dl_catalog_release(p->catalog, cuda) : NULL;
    const dl_cudnn_line *line = dl_catalog_cudnn_line(p->catalog, file->version);
    bool all_known = p->target->gpus.len > 0;
    DL_EACH (gpu, &p->target->gpus) {
        all_known = all_known && gpu->capability;
    }
    return all_known || !release || !release->min_capability || !line || !line->min_capability ||
           dl_compare_dotted(line->min_capability, release->min_capability) <= 0;
}

static const dl_catalog_file *choose(const planner *p, const dl_catalog_file_list *files,
                                     const char *wanted, const char *cuda, bool must_run)
{
    const dl_artifact *pinned = plan_pinned(p, DL_KIND_CUDNN, NULL);
    const dl_catalog_file *best = NULL;
    unsigned best_rank = 0;
    DL_EACH (file, files) {
        if ((wanted && !dl_dotted_starts(file->version, wanted)) ||
            (cuda && dl_major(file->with) != dl_major(cuda))) {
            continue;
        }
        bool runs = !judge_archive(p, file, !cuda).refusal, serves = serves_wheels(p, file);
        bool locked = pinned && dl_eq(pinned->path, file->path);
        bool same_major = p->wheel_cudnn && dl_major(file->version) == dl_major(p->wheel_cudnn);
        bool covers = wanted || covers_toolkit(p, file, cuda);
        unsigned rank = RANK(true, runs, serves, same_major, locked, covers);
        bool exact = p->wheel_cudnn && dl_dotted_starts(file->version, p->wheel_cudnn);
        bool newer_wins = !serves || exact;
        if ((runs || !must_run) && (rank > best_rank || (rank == best_rank && newer_wins))) {
            best = file;
            best_rank = rank;
        }
    }
    return best;
}

static dl_status explain_absence(planner *p, const dl_catalog_file_list *files, const char *wanted,
                                 const char *cuda, dl_error *err)
{
    dl_strs versions = {0};
    DL_EACH (file, files) {
        if (!cuda || dl_major(file->with) == dl_major(cuda)) {
            dl_strs_add(p->arena, &versions, file->version);
        }
    }
    if (wanted && !choose(p, files, wanted, NULL, false)) {
        return dl_unknown_version(dl_format(p->arena, "cuDNN for %s", p->platform), wanted,
                                  &versions, err);
    }
    dl_error_set(err, DL_ENOFIT, "no cuDNN %s%sis known for CUDA %s on %s", dl_or(wanted, ""),
                 wanted ? " " : "", dl_or(cuda, ""), p->platform);
    const dl_catalog_file *other = choose(p, files, NULL, cuda, true);
    return dl_hint(err, "use --cudnn %s", other ? other->version : "none, or give a full version");
}

static void add_notes(planner *p, const dl_catalog_file *file)
{
    const dl_cudnn_line *line = dl_catalog_cudnn_line(p->catalog, file->version);
    if (line && line->min_capability && !p->target->gpus.len) {
        plan_note(p, "cuDNN %s supports capability %s %s%s", file->version, line->min_capability,
                  line->max_capability ? "to " : "and up", dl_or(line->max_capability, ""));
    }
}

/* `cuda` may be NULL. */
static dl_status plan_cudnn(planner *p, const char *cuda, dl_error *err)
{
    const char *wanted = p->request.cudnn;
    dl_catalog_file_list files, listed;
    dl_catalog_file like = {.kind = "cudnn", .platform = p->platform};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog, &like, &files, err));
    const dl_catalog_file *file = choose(p, &files, wanted, cuda, false);
    dl_strs fields = dl_split(p->arena, dl_or(wanted, ""), '.');
    if (wanted && fields.len >= 3 && !choose(p, &files, wanted, NULL, false)) {
        fields.len = 3;
        DL_TRY(manifest_look_up(p, "cudnn", dl_join(p->arena, &fields, "."), &listed, err));
        /* A manifest is named by the three-part release; its files' versions add a build number. */
        bool by_release = dl_split(p->arena, wanted, '.').len == 3;
        if (choose(p, &listed, by_release ? NULL : wanted, NULL, false)) {
            files = listed;
            if (by_release) {
                wanted = NULL;
            }
        }
        file = choose(p, &files, wanted, cuda, false);
    }
    if (!file) {
        return explain_absence(p, &files, wanted, cuda, err);
    }
    fit result = judge_archive(p, file, !cuda);
    if (plan_accept(p, dl_format(p->arena, "cuDNN %s", file->version), &result, err) != DL_OK) {
        const dl_catalog_file *other = choose(p, &files, NULL, cuda, true);
        return dl_hint(err, "use --cudnn %s; --force locks it anyway",
                       other ? other->version : "none");
    }
    plan_add_file(p, DL_KIND_CUDNN, file);
    add_notes(p, file);
    return DL_OK;
}

static dl_status check_request(const planner *p, dl_error *err)
{
    if (dl_eq(p->request.cudnn, "none")) {
        return DL_OK;
    }
    return plan_check_version("cuDNN", p->request.cudnn, 4, err);
}

static dl_status choose_named(planner *p, dl_error *err)
{
    const dl_plan_request *request = &p->request;
    if (!request->cuda || !request->cudnn || dl_eq(request->cudnn, "none")) {
        return DL_OK;
    }
    return plan_cudnn(p, request->cuda, err);
}

/* A toolkit gets a cuDNN by default. */
static dl_status choose_following(planner *p, dl_error *err)
{
    const dl_plan_request *request = &p->request;
    bool wanted = request->cudnn || request->cuda || p->lock->cuda;
    if (!wanted || dl_eq(request->cudnn, "none") || dl_lock_cudnn(p->lock)) {
        return DL_OK;
    }
    return plan_cudnn(p, dl_or(request->cuda, p->wheel_cuda), err);
}

const dl_chooser dl_cudnn_chooser = {
    .check = check_request,
    .stages = {[PLAN_NAMED] = choose_named, [PLAN_FOLLOWING] = choose_following},
};
