/* Decides which source archives may be built, and builds them. */
#include "parts.h"

/* The most builds of one project. Each may take minutes, and runs another release's code. */
#define MOST_BUILDS 10

const dl_artifact *archives_pin_of(resolver *r, const dl_artifact *locked)
{
    const dl_built_from *from = locked->built_from;
    if (!from || !dl_eq(from->form, DL_FORM_ARCHIVE)) {
        return locked;
    }
    dl_artifact *archive = DL_NEW(r->arena, dl_artifact);
    *archive = (dl_artifact){.name = locked->name,
                             .version = locked->version,
                             .source = from->source,
                             .file = from->file,
                             .path = from->path,
                             .sha256 = from->sha256,
                             .origin = from->origin};
    return archive;
}

bool is_makers_wheel(const candidate *file)
{
    return file->built && !file->built->artifact && file->built->wheel.file;
}

void archives_add(resolver *r, release *version, archive_link archive)
{
    archive.next = version->archives;
    version->archives = DL_NEW(r->arena, archive_link);
    *version->archives = archive;
}

bool release_has_wheel(const resolver *r, const release *version)
{
    DL_EACH (file, &version->candidates) {
        if (!file->is_archive && !file->listing.yanked &&
            dl_python_admits(&r->python, file->listing.requires_python)) {
            return true;
        }
    }
    return false;
}

static bool user_admits(const project *p, const release *version)
{
    DL_EACH (want, &p->wants) {
        if (!dl_specifier_matches(&(*want)->requirement.specifier, &version->version)) {
            return false;
        }
    }
    return true;
}

/* Finds the locked release among the archives, ignoring the local label: the locked wheel may have
 * one that its archive lacks. */
static void find_locked_archive(resolver *r, project *p)
{
    dl_version locked;
    if (!p->locked || p->locked_release != SOLVER_NONE ||
        !dl_version_parse(r->arena, p->locked->version, &locked)) {
        return;
    }
    for (size_t i = 0; i < p->releases.len; i++) {
        const release *each = p->releases.items[i];
        if (each->archives && !each->candidates.len &&
            dl_version_compare_public(&each->version, &locked) == 0) {
            p->locked_release = i;
        }
    }
}

void archives_prepare(resolver *r, project *p)
{
    /* Prefer an older release's wheel to building for a target that the makers do not support. */
    p->may_replace_wheels = true;
    for (size_t i = 0; i < p->releases.len && p->may_replace_wheels; i++) {
        const release *version = p->releases.items[i];
        p->may_replace_wheels = dl_version_is_prerelease(&version->version) ||
                                !user_admits(p, version) || !release_has_wheel(r, version);
    }
    find_locked_archive(r, p);
}

static bool may_build(resolver *r, const project *p, const release *version,
                      const dl_index_file *archive)
{
    if (p->locked && dl_eq(p->locked->file, archive->file)) {
        return true;
    }
    if (version->candidates.len > 0 && !version->candidates.items[0].is_archive) {
        return false;
    }
    if (version->unfit.len == 0) {
        return true;
    }
    bool needs_glibc = false; /* such an old system is unlikely to have a suitable compiler */
    if (p->may_replace_wheels) {
        release_nearest_wheels(r, version, &needs_glibc);
    }
    return p->may_replace_wheels && !needs_glibc;
}

static bool builder_takes(const resolver *r, const project *p)
{
    const dl_source_builder *builder = &r->request->builder;
    return builder->build && builder->takes(builder->user, p->name);
}

void archives_admit(resolver *r, const project *p, release *version)
{
    for (const archive_link *each = version->archives; each; each = each->next) {
        if (!may_build(r, p, version, each->listing) || dl_ends(each->listing->file, ".bz2") ||
            !builder_takes(r, p)) {
            continue;
        }
        candidate file = {.listing = *each->listing,
                          .feed = each->feed,
                          .standing = each->standing,
                          .preference = each->preference,
                          .is_archive = true};
        /* The hooks judge it as a wheel for any system. */
        dl_wheel_name *name = &file.listing.wheel;
        *name = (dl_wheel_name){p->name, name->version, NULL, "py3", "none", "any"};
        DL_PUSH(r->arena, &version->candidates, file);
    }
}

static fault no_wheel(resolver *r, const release *version)
{
    bool needs_glibc = false;
    return (fault){FAULT_NO_WHEEL, release_nearest_wheels(r, version, &needs_glibc)};
}

dl_status archives_build(resolver *r, project *p, release *version, dl_error *err)
{
    const dl_source_builder *builder = &r->request->builder;
    candidate *file = version->file;
    bool has_other_wheels = version->unfit.len > 0 && !file->locked;
    if (has_other_wheels && !p->may_replace_wheels) {
        file->fault = no_wheel(r, version);
        return DL_OK;
    }
    if (p->builds == MOST_BUILDS) {
        dl_error_set(err, DL_EFAIL, "%d versions of %s were built, and none fits the rest",
                     MOST_BUILDS, p->name);
        return dl_hint(
            err, "pin the version of %s that you want, to be told what it conflicts with", p->name);
    }
    dl_build_order order = {NULL, file->listing, file->origin, has_other_wheels};
    DL_TRY(builder->build(builder->user, &order, &file->built, err));
    if (file->built->unbuildable) {
        p->may_replace_wheels = false;
        file->fault = no_wheel(r, version);
    } else if (file->built->refusal) {
        file->fault = (fault){FAULT_NO_WHEEL, file->built->refusal};
    } else if (!is_makers_wheel(file)) {
        p->builds++;
    }
    return DL_OK;
}
