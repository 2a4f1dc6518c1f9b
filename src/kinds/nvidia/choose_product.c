/* Choosing NVIDIA's other products, each from its own manifests. */
#include "../rows.h"
#include "dlenv/plan/planner.h"

#define MOST_PRODUCTS 32
/* How many of a product's releases are tried, newest first. */
#define MOST_TRIED 40

typedef struct {
    const char *name;
    const char *version; /* or NULL */
} product;

/* "cudss", "cudss=1.0" or "cudss==1.0". */
static dl_status parse_product(const planner *p, const char *text, product *wanted, dl_error *err)
{
    static const char *const own_options[][2] = {
        {"cuda", "--cuda"}, {"cudnn", "--cudnn"}, {"nvidia-driver", "--with-driver"}};
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    const char *rest = text + length;
    *wanted = (product){.name = dl_strndup(p->arena, text, length)};
    if (*rest == '=') {
        wanted->version = rest + (rest[1] == '=' ? 2 : 1);
    }
    if (dl_file_name_fault(wanted->name) || (*rest && !wanted->version) ||
        plan_check_version(wanted->name, wanted->version, 4, err) != DL_OK) {
        dl_error_set(err, DL_EUSAGE, "--nvidia takes PRODUCT or PRODUCT=VERSION, not \"%.80s\"",
                     text);
        return dl_hint(err, "for example: --nvidia cudss --nvidia cusparselt=0.8");
    }
    for (size_t i = 0; i < DL_COUNT(own_options); i++) {
        if (dl_eq(wanted->name, own_options[i][0])) {
            dl_error_set(err, DL_EUSAGE, "%s is not asked for with --nvidia", wanted->name);
            return dl_hint(err, "use %s", own_options[i][1]);
        }
    }
    return DL_OK;
}

static dl_status check_request(const planner *p, dl_error *err)
{
    dl_strs names = {0};
    if (p->request.products.len > MOST_PRODUCTS) {
        return dl_fail(err, DL_EUSAGE, "--nvidia takes at most %d products", MOST_PRODUCTS);
    }
    DL_EACH (text, &p->request.products) {
        product wanted;
        DL_TRY(parse_product(p, *text, &wanted, err));
        if (dl_strs_has(&names, wanted.name)) {
            return dl_fail(err, DL_EUSAGE, "--nvidia names %s twice", wanted.name);
        }
        DL_PUSH(p->arena, &names, wanted.name);
    }
    if (names.len > 0 && p->request.cpu) {
        return dl_fail(err, DL_EUSAGE, "--nvidia cannot be combined with --cpu");
    }
    return DL_OK;
}

static bool keep_pinned(planner *p, const product *wanted, const char *major)
{
    const dl_lock *previous = p->request.previous;
    if (!previous || dl_strs_has(&p->request.upgrade, wanted->name) ||
        previous->target.os != p->target->os || !dl_eq(previous->target.arch, p->target->arch)) {
        return false;
    }
    const char *folder = dl_format(p->arena, "%s/redist/", wanted->name);
    dl_artifacts kept = {0};
    DL_EACH (old, &previous->artifacts) {
        if (!dl_is_product(old) || !dl_starts(old->path, folder)) {
            continue;
        }
        if (!plan_pinned(p, DL_KIND_PRODUCT, old->name) || !dl_eq(old->cuda, major) ||
            (wanted->version && !dl_dotted_starts(old->version, wanted->version))) {
            return false;
        }
        DL_PUSH(p->arena, &kept, *old);
    }
    DL_EACH (old, &kept) {
        DL_PUSH(p->arena, &p->lock->artifacts, *old);
    }
    return kept.len > 0;
}

/* Lists the releases that match the request, oldest first. A full version needs no listing. */
static dl_status list_releases(planner *p, const product *wanted, dl_strs *releases, dl_error *err)
{
    dl_strs fields = dl_split(p->arena, dl_or(wanted->version, ""), '.');
    *releases = (dl_strs){0};
    if (fields.len >= 3) {
        fields.len = 3; /* a file's version adds a build number */
        DL_PUSH(p->arena, releases, dl_join(p->arena, &fields, "."));
        return DL_OK;
    }
    dl_reply listing;
    dl_get get = {.source = DL_SOURCE_NVIDIA,
                  .path = dl_format(p->arena, "%s/redist/", wanted->name)};
    if (dl_fetch_get(p->arena, p->fetcher, &get, &listing, err) != DL_OK) {
        return dl_wrap(err, "listing the releases of %s", wanted->name);
    }
    dl_strs all = manifest_versions(p->arena, listing.presence == DL_FOUND ? listing.body : "");
    if (all.len == 0) {
        dl_error_set(err, DL_EUSAGE, "the source nvidia lists no manifest in %s", get.path);
        return dl_hint(err, "name a product's folder there, such as cudss, cusparselt or cutensor; "
                            "a mirror that lists no folders needs a whole version, as in "
                            "cudss=1.0.0");
    }
    DL_EACH (release, &all) {
        if (!wanted->version || dl_dotted_starts(*release, wanted->version)) {
            DL_PUSH(p->arena, releases, *release);
        }
    }
    if (releases->len == 0) {
        dl_error_set(err, DL_EUSAGE, "%s has no release %s", wanted->name, wanted->version);
        return dl_hint(err, "its releases are %s", dl_join(p->arena, &all, ", "));
    }
    return DL_OK;
}

/* What the releases that were tried are built for. */
typedef struct {
    dl_strs cudas;
    bool has_files;
} offers;

/* Selects a release's files for this CUDA major. A file that names no CUDA might be for any, so it
 * is skipped when this release or a later one names CUDAs and this release has no file for ours. */
static dl_catalog_file_list files_for(planner *p, const product *wanted,
                                      const dl_catalog_file_list *files, const char *major,
                                      offers *seen)
{
    dl_catalog_file_list built = {0}, unmarked = {0};
    dl_strs names = {0};
    DL_EACH (file, files) {
        if (dl_ends(file->name, "_samples") || dl_strs_has(&names, file->name)) {
            continue;
        }
        seen->has_files = true;
        if (!file->with) {
            DL_PUSH(p->arena, &unmarked, *file);
        } else if (dl_dotted_starts(file->with, major)) {
            DL_PUSH(p->arena, &built, *file);
            DL_PUSH(p->arena, &names, file->name);
        } else {
            dl_strs_add(p->arena, &seen->cudas, file->with);
        }
    }
    if (built.len > 0 || seen->cudas.len == 0) {
        DL_EACH (file, &unmarked) {
            DL_PUSH(p->arena, &built, *file);
        }
    }
    if (built.len > 0 && built.len == unmarked.len) {
        plan_note(p, "the manifest of %s %s does not say which CUDA it is for", wanted->name,
                  built.items[0].version);
    }
    return built;
}

static dl_status add_product(planner *p, const product *wanted, const char *major, dl_error *err)
{
    dl_strs releases;
    offers seen = {0};
    DL_TRY(list_releases(p, wanted, &releases, err));
    for (size_t tried = 1; tried <= DL_MIN(releases.len, MOST_TRIED); tried++) {
        dl_catalog_file_list files;
        DL_TRY(
            manifest_look_up(p, wanted->name, releases.items[releases.len - tried], &files, err));
        files = files_for(p, wanted, &files, major, &seen);
        DL_EACH (file, &files) {
            plan_add_file(p, DL_KIND_PRODUCT, file)->cuda = major;
        }
        if (files.len > 0) {
            return DL_OK;
        }
    }
    const char *title = wanted->name;
    if (wanted->version) {
        title = dl_format(p->arena, "%s %s", wanted->name, wanted->version);
    }
    if (!seen.has_files) {
        dl_error_set(err, DL_EUSAGE, "the source nvidia has no %s for %s", title, p->platform);
        return dl_hint(err, "check its name and version; with no version, dlenv takes the newest");
    }
    DL_SORT(&seen.cudas, by_rising_version);
    dl_error_set(err, DL_ENOFIT, "%s is built for CUDA %s, and the stack has CUDA %s", title,
                 dl_join(p->arena, &seen.cudas, " and "), major);
    return dl_hint(err, "name another release with --nvidia %s=VERSION, or take another CUDA",
                   wanted->name);
}

static dl_status choose(planner *p, dl_error *err)
{
    if (p->request.products.len == 0) {
        return DL_OK;
    }
    const char *cuda = plan_cuda(p);
    if (!cuda) {
        dl_error_set(err, DL_EUSAGE, "nothing in the request says which CUDA %s is for",
                     p->request.products.items[0]);
        return dl_hint(err, "name one with --cuda");
    }
    const char *major = dl_format(p->arena, "%" PRIu64, dl_major(cuda));
    DL_EACH (text, &p->request.products) {
        product wanted;
        DL_TRY(parse_product(p, *text, &wanted, err));
        if (!keep_pinned(p, &wanted, major)) {
            DL_TRY(add_product(p, &wanted, major, err));
        }
    }
    const dl_artifact *wheel = dl_lock_wheel_with_cuda(p->lock);
    if (wheel && p->target->os == DL_LINUX) {
        plan_note(p,
                  "%s brings its own CUDA libraries, so those of --nvidia are on the library path "
                  "only with `dlenv env --library-path`",
                  wheel->name);
    }
    return DL_OK;
}

const dl_chooser dl_product_chooser = {.check = check_request,
                                       .stages = {[PLAN_FOLLOWING] = choose}};
