/* What other tools' lock files have in common. */
#include "dlenv/net/links.h"
#include "project.h"

locked_packages locked_list_packages(project_reader *r, const dl_toml *root, dl_map *by_name)
{
    locked_packages all = {0};
    DL_TOML_EACH (entry, project_array(r, root, "package")) {
        locked_package *next = DL_NEW(r->arena, locked_package);
        next->entry = entry;
        next->name = project_name(r, dl_toml_get(entry, "name"));
        if (!next->name) {
            project_fault(r, entry, "", "a package has no name");
            continue;
        }
        locked_packages *namesakes = dl_map_get(by_name, next->name);
        if (!namesakes) {
            namesakes = DL_NEW(r->arena, locked_packages);
            dl_map_put(r->arena, by_name, next->name, namesakes);
        }
        DL_PUSH(r->arena, namesakes, next);
        DL_PUSH(r->arena, &all, next);
    }
    return all;
}

const char *locked_file_name(project_reader *r, const char *where)
{
    const char *name = NULL;
    if (where && strstr(where, "://")) {
        name = dl_link_file(r->arena, where);
    } else if (where) {
        name = dl_path_name(dl_replace(r->arena, where, "\\", "/"));
    }
    return dl_or(name, "");
}

/* Lower is better. A source archive comes after every wheel that fits. */
static size_t rank_of(project_reader *r, const locked_file *file)
{
    DL_SCRATCH(scratch);
    dl_wheel_name wheel;
    if (!dl_ends(file->name, ".whl")) {
        return DL_TAG_UNFIT - 1;
    }
    if (!dl_wheel_name_parse(scratch, file->name, &wheel)) {
        return DL_TAG_UNFIT;
    }
    return dl_wheel_rank(&wheel, &r->python);
}

const locked_file *locked_best_file(project_reader *r, const locked_files *files)
{
    const locked_file *best = NULL;
    size_t best_rank = 0;
    DL_EACH (file, files) {
        size_t rank = rank_of(r, file);
        if (!best || rank < best_rank) {
            best = file;
            best_rank = rank;
        }
    }
    return best;
}

bool locked_pin(project_reader *r, const dl_toml *package, const char *name, const char *index,
                dl_want *want)
{
    const char *text = project_text(r, package, "version");
    dl_version version;
    if (!text || !dl_version_parse(r->arena, text, &version)) {
        project_fault(r, package, "write the lock file again with the tool that made it",
                      "%s has no valid version", name);
        return false;
    }
    const char *specifier = dl_format(r->arena, "==%s", version.text);
    if (!project_want_versions(r, package, name, NULL, specifier, want)) {
        return false;
    }
    want->index = index;
    return true;
}

/* Adds the digests of the files that fit the target. If none fits, adds them all, so that no file
 * from outside the lock is accepted. */
static void add_hashes(project_reader *r, const locked_files *files, dl_want *want)
{
    const locked_file *best = locked_best_file(r, files);
    if (!best || !best->digest) {
        return;
    }
    if (!dl_starts(best->digest, "sha256:")) {
        dl_warn(r->events, "%s: the digest of %s is not a SHA-256, so it is not checked",
                want->origin, best->name);
        return;
    }
    bool none_fits = rank_of(r, best) == DL_TAG_UNFIT;
    DL_EACH (file, files) {
        if (!file->digest || !dl_starts(file->digest, "sha256:") ||
            (!none_fits && rank_of(r, file) == DL_TAG_UNFIT)) {
            continue;
        }
        const char *sha256 = dl_lower(r->arena, file->digest + strlen("sha256:"));
        if (dl_is_sha256(sha256)) {
            DL_PUSH(r->arena, &want->hashes, sha256);
        } else {
            project_fault(r, file->entry, "", "`%.100s` is not a SHA-256 hash", file->digest);
        }
    }
}

void locked_add(project_reader *r, const dl_toml *package, dl_want want, const locked_files *files,
                dl_wants *locked)
{
    if (want.source.form != DL_FROM_GIT && want.source.form != DL_FROM_FOLDER) {
        add_hashes(r, files, &want);
    }
    /* Put the digest in the URL, so that the wheel can be locked without downloading it. */
    const char *url = want.requirement.url;
    const locked_file *best = locked_best_file(r, files);
    if (url && strstr(url, "://") && !strchr(url, '#') && want.hashes.len) {
        want.requirement.url =
            dl_format(r->arena, "%s#sha256=%s", url, best->digest + strlen("sha256:"));
    }
    want.locked = want.frozen = true;
    project_push(r, package, locked, &want);
}

bool locked_check_format(project_reader *r, const dl_toml *version, unsigned newest)
{
    unsigned long major = version->text ? strtoul(version->text, NULL, 10) : 0;
    if (major == 0 || major > newest) {
        project_fault(r, version, "use a newer dlenv, or give the project's pyproject.toml",
                      "dlenv reads this kind of lock file up to version %u", newest);
        return false;
    }
    return true;
}

bool locked_check_environments(project_reader *r, const dl_toml *markers)
{
    if (project_any_marker_holds(r, markers)) {
        return true;
    }
    const dl_target *target = &r->request->target;
    dl_error err;
    dl_error_set(&err, DL_ENOFIT, "the lock file is not for Python %s on %s %s, but for %.200s%s",
                 target->python, dl_os_name(target->os), target->arch, markers->first->text,
                 markers->first->next ? " and others" : "");
    dl_error_hint(&err, "give -r the file that it was made from, such as pyproject.toml");
    project_record(r, markers, &err);
    return false;
}

static void refuse_twins(project_reader *r, const dl_want *first, const dl_want *second)
{
    dl_error err;
    dl_error_set(&err, DL_EUSAGE, "both %s (%s) and %s (%s) are locked for this target",
                 first->requirement.text, first->origin, second->requirement.text, second->origin);
    dl_error_hint(&err, "%s",
                  r->python.any_patch
                      ? "give all three numbers of --python, or choose fewer extras and groups"
                      : "choose fewer extras and groups");
    dl_problems_add(r->arena, &r->problems, second->origin, &err);
}

/* Checks a requirement of pyproject.toml against its pin, which is NULL if the lock lacks it. */
static void check_declared(project_reader *r, const dl_toml *root, const dl_want *declared,
                           const dl_want *pin)
{
    const dl_requirement *asked = &declared->requirement;
    if (!pin) {
        dl_warn(r->events, "%s lacks %s of %s, so a version is chosen for it", root->file,
                asked->name, declared->origin);
        DL_PUSH(r->arena, &r->request->requirements, *declared);
        return;
    }
    const dl_version *version = dl_specifier_pin(&pin->requirement.specifier);
    if (version && !dl_specifier_matches(&asked->specifier, version) &&
        !dl_marker_needs_patch(asked->marker, &r->python)) {
        dl_error err;
        dl_error_set(&err, DL_EUSAGE, "%s is out of date: it has %s, and %s requires %s",
                     root->file, pin->requirement.text, declared->origin,
                     dl_requirement_brief(r->arena, asked));
        dl_error_hint(&err, "update it with `uv lock` or `poetry lock`, or give -r pyproject.toml");
        dl_problems_add(r->arena, &r->problems, declared->origin, &err);
    }
}

void locked_finish(project_reader *r, const dl_toml *root, const dl_wants *locked,
                   const declaration *declared)
{
    dl_map by_name = {0};
    DL_EACH (want, locked) {
        const dl_want *twin = dl_map_get(&by_name, want->requirement.name);
        if (twin) {
            refuse_twins(r, twin, want);
        }
        dl_map_put(r->arena, &by_name, want->requirement.name, want);
        DL_PUSH(r->arena, &r->request->requirements, *want);
    }
    if (r->problems.len) {
        return;
    }
    DL_EACH (want, &declared->requirements) {
        if (*want->requirement.name) {
            check_declared(r, root, want, dl_map_get(&by_name, want->requirement.name));
        }
    }
    DL_EACH (name, &declared->excluded) {
        if (!dl_map_get(&by_name, *name)) {
            DL_PUSH(r->arena, &r->request->excluded, *name);
        }
    }
}
