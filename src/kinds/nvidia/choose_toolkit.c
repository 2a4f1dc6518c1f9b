/* Choosing the CUDA toolkit: a release, and its installer or its components. */
#include "../rows.h"
#include "dlenv/plan/planner.h"

typedef struct {
    dl_catalog_file_list installers; /* for the target */
    dl_catalog_file_list manifests;
    dl_strs releases; /* all that are known, in rising order */
} offer;

static dl_status read_offer(planner *p, offer *known, dl_error *err)
{
    dl_catalog_file_list components;
    dl_catalog_file like = {.kind = "installer", .platform = p->platform};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog, &like, &known->installers, err));
    like = (dl_catalog_file){.kind = "manifest", .name = "cuda"};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog, &like, &known->manifests, err));
    like = (dl_catalog_file){.kind = "component", .name = "cuda_cudart"};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog, &like, &components, err));
    known->releases = (dl_strs){0};
    DL_EACH (release, &p->catalog->releases) {
        dl_strs_add(p->arena, &known->releases, release->cuda);
    }
    DL_EACH (file, &known->installers) {
        dl_strs_add(p->arena, &known->releases, file->version);
    }
    DL_EACH (file, &components) {
        dl_strs_add(p->arena, &known->releases, file->with);
    }
    DL_SORT(&known->releases, by_rising_version);
    return DL_OK;
}

static const dl_catalog_file *of_version(const dl_catalog_file_list *files, const char *version)
{
    DL_EACH (file, files) {
        if (dl_eq(file->version, version)) {
            return file;
        }
    }
    return NULL;
}

static fit judge_release(const planner *p, const char *version)
{
    gpu_needs needs = {.cuda = version, .self_contained = true};
    fit result = fit_judge(p->arena, p->catalog, p->target, &needs);
    const dl_release *release = dl_catalog_release(p->catalog, version);
    if (release && !dl_eq(p->request.toolkit, "none")) {
        fit_glibc(p->arena, p->target, release->glibc, &result);
    }
    return result;
}

static bool is_fully_supported(const planner *p, const char *version)
{
    const dl_release *release = dl_catalog_release(p->catalog, version);
    const char *needed = NULL;
    if (release) {
        needed = release->driver[dl_target_driver_os(p->target)];
    }
    return !p->target->driver || (needed && dl_compare_dotted(p->target->driver, needed) >= 0);
}

/* Higher is better. In order: the release has files, runs on the target, was locked before, is
 * fully supported by the driver, has components, and has digests in the catalog. */
static dl_status rank_release(planner *p, const offer *known, const char *version, unsigned *rank,
                              dl_error *err)
{
    const char *form = p->request.toolkit;
    dl_catalog_file_list parts;
    dl_catalog_file like = {.kind = "component", .with = version, .platform = p->platform};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog, &like, &parts, err));
    const dl_catalog_file *installer =
        dl_eq(form, "components") ? NULL : of_version(&known->installers, version);
    bool wants_parts = !dl_eq(form, "installer");
    bool listed = wants_parts && (parts.len || of_version(&known->manifests, version));
    bool at_hand = listed ? parts.len > 0 : installer && installer->sha256;
    bool locked = plan_pinned(p, DL_KIND_CUDA, NULL) && dl_eq(p->request.previous->cuda, version);
    fit result = judge_release(p, version);
    bool full = is_fully_supported(p, version);
    *rank = RANK(listed || installer, !result.refusal, locked, full, listed, at_hand);
    return DL_OK;
}

/* A full version need not be in the catalog, since its manifest can be downloaded. */
static dl_status choose_release(planner *p, const offer *known, const char *wanted,
                                const char **version, dl_error *err)
{
    unsigned best = 0;
    *version = dl_split(p->arena, wanted, '.').len >= 3 ? wanted : NULL;
    DL_EACH (release, &known->releases) {
        unsigned rank = 0;
        if (dl_dotted_starts(*release, wanted)) {
            DL_TRY(rank_release(p, known, *release, &rank, err));
            if (rank >= best) {
                *version = *release;
            }
            best = DL_MAX(best, rank);
        }
    }
    if (*version) {
        return DL_OK;
    }
    return dl_unknown_version("CUDA", wanted, &known->releases, err);
}

/* Hints at a way out of a refusal: a newer driver, or the nearest release that runs. */
static dl_status advise(planner *p, const char *version, const fit *refused, dl_error *err)
{
    const char *line = dl_major_minor(p->arena, version), *other = NULL;
    bool other_is_full = false;
    DL_EACH (release, &p->catalog->releases) {
        fit result = judge_release(p, release->cuda);
        bool below = dl_compare_dotted(release->cuda, version) < 0;
        bool full = is_fully_supported(p, release->cuda);
        if (!result.refusal && (!other || (below && (full || !other_is_full)))) {
            other = dl_major_minor(p->arena, release->cuda);
            other_is_full = full;
        }
    }
    bool old_driver = p->target->driver && refused->min_driver &&
                      strstr(refused->refusal, "needs driver") &&
                      dl_compare_dotted(p->target->driver, refused->min_driver) < 0;
    dl_buf hint = {.arena = p->arena};
    if (old_driver) {
        dl_buf_printf(&hint, "update the driver to %s or later; ", refused->min_driver);
    }
    const char *lead = old_driver ? "with this one, " : "";
    /* With a recipe, do not suggest --cuda: it changes only the toolkit, not the unfit wheels. */
    if (other && !dl_eq(other, line) && p->request.recipe && p->request.recipe->requirements) {
        dl_buf_printf(&hint,
                      "%stake a recipe for CUDA %s (`dlenv list recipes`) with --os %s, or name "
                      "packages in its place; ",
                      lead, other, p->target->wsl ? "wsl2" : dl_os_name(p->target->os));
    } else if (other && !dl_eq(other, line)) {
        dl_buf_printf(&hint, "%suse --cuda %s (%s); ", lead, other, dl_cuda_tag(p->arena, other));
    }
    return dl_hint(err, "%s--force locks it anyway", dl_buf_str(&hint));
}

static dl_status add_components(planner *p, const dl_catalog_file_list *files, dl_error *err)
{
    dl_strs names = {0}, chosen;
    DL_EACH (file, files) {
        DL_PUSH(p->arena, &names, file->name);
    }
    DL_TRY(dl_components_select(p->arena, p->request.components, &names, &chosen, err));
    DL_EACH (file, files) {
        if (dl_strs_has(&chosen, file->name)) {
            plan_add_file(p, DL_KIND_CUDA, file);
        }
    }
    return DL_OK;
}

static dl_status find_components(planner *p, const offer *known, const char *version,
                                 dl_catalog_file_list *files, dl_error *err)
{
    dl_catalog_file like = {.kind = "component", .with = version, .platform = p->platform};
    DL_TRY(dl_catalog_files_like(p->arena, p->catalog, &like, files, err));
    bool may_exist =
        !known->manifests.len || dl_compare_dotted(version, known->manifests.items[0].version) >= 0;
    if (files->len || !may_exist) {
        return DL_OK;
    }
    return manifest_look_up(p, "cuda", version, files, err);
}

static dl_status check_runfile(planner *p, const dl_catalog_file *installer, dl_error *err)
{
    fit result = {0};
    if (dl_lacks_runfile_library(p->target)) {
        result.refusal = "needs " DL_RUNFILE_LIBRARY ", which the target lacks";
    }
    if (plan_accept(p, dl_path_name(installer->path), &result, err) != DL_OK) {
        return dl_hint(err,
                       "use --toolkit components, or install libxml2 there and probe it again");
    }
    return DL_OK;
}

static dl_status add_files(planner *p, const offer *known, const char *version, dl_error *err)
{
    const char *form = p->request.components ? "components" : p->request.toolkit;
    dl_catalog_file_list components = {0};
    if (!dl_eq(form, "installer")) {
        DL_TRY(find_components(p, known, version, &components, err));
    }
    if (components.len) {
        return add_components(p, &components, err);
    }
    const dl_catalog_file *installer = of_version(&known->installers, version);
    if (installer && !dl_eq(form, "components")) {
        plan_add_file(p, DL_KIND_CUDA, installer);
        return check_runfile(p, installer, err);
    }
    if (!dl_strs_has(&known->releases, version)) {
        return dl_unknown_version("CUDA", version, &known->releases, err);
    }
    dl_error_set(err, DL_ENOFIT, "CUDA %s has no %s for %s", version, dl_or(form, "known toolkit"),
                 p->platform);
    const char *other = "";
    if (installer) {
        other = "use --toolkit installer; ";
    } else if (dl_eq(form, "installer")) {
        other = "try --toolkit components; ";
    }
    return dl_hint(err, "%s`dlenv show cuda-%s` lists what there is", other,
                   dl_major_minor(p->arena, version));
}

static dl_status plan_toolkit(planner *p, const char *cuda, dl_error *err)
{
    offer known;
    const char *version = NULL;
    DL_TRY(read_offer(p, &known, err));
    DL_TRY(choose_release(p, &known, cuda, &version, err));
    if (dl_split(p->arena, cuda, '.').len == 1) {
        p->request.cuda = version;
    }
    bool is_known = dl_strs_has(&known.releases, version);
    bool carried = !dl_eq(p->request.toolkit, "none");
    /* Look an unknown version up before judging it, so that one which does not exist is reported as
     * bad input. A known version is judged first, which needs no network. */
    if (carried && !is_known) {
        DL_TRY(add_files(p, &known, version, err));
        plan_note(p, "CUDA %s is not in the catalog, and was planned from its manifest", version);
    }
    fit result = judge_release(p, version);
    if (plan_accept(p, dl_format(p->arena, "CUDA %s", version), &result, err) != DL_OK) {
        return advise(p, version, &result, err);
    }
    p->lock->cuda = carried ? version : NULL;
    if (carried && is_known) {
        return add_files(p, &known, version, err);
    }
    return DL_OK;
}

static dl_status check_request(const planner *p, dl_error *err)
{
    const dl_plan_request *request = &p->request;
    const char *toolkit = request->toolkit;
    if (toolkit && !dl_eq(toolkit, "components") && !dl_eq(toolkit, "installer") &&
        !dl_eq(toolkit, "none")) {
        return dl_fail(err, DL_EUSAGE, "--toolkit is installer, components or none, not \"%.80s\"",
                       toolkit);
    }
    if (request->components && !dl_eq(toolkit, "components")) {
        return dl_fail(err, DL_EUSAGE, "--components cannot be combined with --toolkit %s",
                       toolkit);
    }
    if (request->cpu && request->cuda) {
        return dl_fail(err, DL_EUSAGE, "--cpu cannot be combined with CUDA %s", request->cuda);
    }
    return plan_check_version("CUDA", request->cuda, 3, err);
}

static dl_status choose_named(planner *p, dl_error *err)
{
    if (!p->request.cuda) {
        return DL_OK;
    }
    return plan_toolkit(p, p->request.cuda, err);
}

static dl_status choose_for_wheels(planner *p, dl_error *err)
{
    const dl_plan_request *request = &p->request;
    if (request->cuda || !request->toolkit || dl_eq(request->toolkit, "none")) {
        return DL_OK;
    }
    if (!p->wheel_cuda) {
        dl_error_set(err, DL_EUSAGE, "no wheel of the request says which toolkit it needs");
        return dl_hint(err, "name one with --cuda");
    }
    return plan_toolkit(p, dl_major_minor(p->arena, p->wheel_cuda), err);
}

const dl_chooser dl_cuda_chooser = {
    .check = check_request,
    .stages = {[PLAN_NAMED] = choose_named, [PLAN_FOLLOWING] = choose_for_wheels},
};
