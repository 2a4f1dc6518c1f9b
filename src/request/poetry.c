/* One of Poetry's dependencies, as pyproject.toml and poetry.lock write it. */
#include "project.h"

/* Empty after a fault. */
static dl_strs alternatives_of(project_reader *r, const dl_toml *constraint)
{
    dl_strs specifiers = {0};
    if (!constraint) {
        return DL_STRS(r->arena, "");
    }
    if (project_expect(r, constraint, DL_TOML_STRING) &&
        !poetry_alternatives(r->arena, constraint->text, &specifiers)) {
        project_fault(r, constraint, "write it as `^1.2`, `~1.2`, `1.2.*` or `>=1.2,<2`",
                      "`%.100s` is not a version constraint", constraint->text);
        specifiers.len = 0;
    }
    return specifiers;
}

bool poetry_admits(project_reader *r, const dl_toml *constraint, const dl_version *version)
{
    dl_strs specifiers = alternatives_of(r, constraint);
    DL_EACH (specifier, &specifiers) {
        if (!**specifier || dl_version_satisfies(version->text, *specifier)) {
            return true;
        }
    }
    return false;
}

bool poetry_admits_python(project_reader *r, const dl_toml *constraint)
{
    dl_strs specifiers = alternatives_of(r, constraint);
    DL_EACH (specifier, &specifiers) {
        /* A bare "3.10" means every 3.10.x. */
        const char *dot = strchr(*specifier, '.');
        bool is_line = dl_starts(*specifier, "==") && dot && !strpbrk(dot + 1, ".,*");
        if (dl_python_admits(&r->python,
                             is_line ? dl_format(r->arena, "%s.*", *specifier) : *specifier)) {
            return true;
        }
    }
    return specifiers.len == 0; /* malformed: that fault is already recorded */
}

/* Whether a constraint such as "linux", "!=win32" or "linux || darwin" allows the target. */
static bool admits_platform(project_reader *r, const char *constraint)
{
    const char *platform = r->python.os == DL_WINDOWS ? "win32" : "linux";
    dl_strs names = dl_fields(r->arena, constraint, "|,=! ");
    return dl_eq(constraint, "*") || dl_strs_has(&names, platform) != dl_starts(constraint, "!=");
}

toml_list poetry_entries(project_reader *r, const dl_toml *dependency,
                         const dl_selection *selection)
{
    toml_list entries = {0};
    bool is_list = dependency && dependency->type == DL_TOML_ARRAY;
    for (const dl_toml *entry = is_list ? dependency->first : dependency; entry;
         entry = is_list ? entry->next : NULL) {
        const char *platform = project_text(r, entry, "platform");
        if ((!platform || admits_platform(r, platform)) &&
            poetry_admits_python(r, dl_toml_get(entry, "python")) &&
            project_marker_holds(r, dl_toml_get(entry, "markers"), selection)) {
            DL_PUSH(r->arena, &entries, entry);
        }
    }
    return entries;
}

const dl_toml *poetry_constraint(const dl_toml *entry)
{
    if (entry->type == DL_TOML_TABLE) {
        return dl_toml_get(entry, "version");
    }
    return entry;
}

bool poetry_want(project_reader *r, const char *name, const dl_toml *entry, dl_want *want)
{
    if (!dl_pep_name_valid(name)) {
        project_fault(r, entry, "", "`%.80s` is not a valid name", name);
        return false;
    }
    dl_strs extras = project_names(r, entry, "extras");
    project_location from = {
        .path = project_text(r, entry, dl_toml_get(entry, "file") ? "file" : "path"),
        .url = project_text(r, entry, "url"),
        .git = project_text(r, entry, "git"),
        .ref = project_git_ref(r, entry),
        .subdirectory = project_text(r, entry, "subdirectory"),
    };
    if (from.path || from.url || from.git) {
        bool is_tree = from.git || (from.path && dl_is_dir(project_path(r, entry, from.path)));
        from.editable = is_tree && project_flag(r, entry, "develop", false);
        return project_want_from(r, entry, name, &extras, &from, want);
    }
    dl_strs specifiers = alternatives_of(r, poetry_constraint(entry));
    if (specifiers.len == 0) {
        return false;
    }
    bool narrowed = false;
    const char *specifier = poetry_union(r->arena, &specifiers, &narrowed);
    if (narrowed) {
        dl_warn(r->events, "%s: of the alternatives for %s, only %s is considered",
                project_origin(r, entry), name, specifier);
    }
    if (project_flag(r, entry, "allow-prereleases", false)) {
        dl_strs_add(r->arena, &r->request->all_releases, dl_pep_name(r->arena, name));
    }
    return project_want_versions(r, entry, name, &extras, specifier, want);
}
