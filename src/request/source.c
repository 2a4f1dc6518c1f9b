/* What a wheel can be built from: a project's folder, a source archive or a git repository. */
#include "dlenv/net/variables.h"
#include "requirement.h"

bool request_is_vcs(const char *where)
{
    return dl_starts(where, "git+") || dl_starts(where, "hg+") || dl_starts(where, "svn+") ||
           dl_starts(where, "bzr+") || dl_starts(where, "git:") || dl_starts(where, "git@");
}

bool request_is_archive(const char *path)
{
    static const char *const endings[] = {".tar.gz", ".tgz", ".tar.xz", ".tar", ".zip"};
    for (size_t i = 0; i < DL_COUNT(endings); i++) {
        if (dl_ends(path, endings[i])) {
            return true;
        }
    }
    return false;
}

static dl_status read_egg(dl_arena *arena, const char *egg, dl_requirement *requirement,
                          dl_error *err)
{
    dl_requirement named;
    if (dl_requirement_parse(arena, egg, &named, err) != DL_OK) {
        return dl_hint(err, "write `NAME @ URL` in place of #egg=");
    }
    if (requirement->extras.len == 0) {
        requirement->extras = named.extras;
    }
    return DL_OK; /* ignore the name: old files often get it wrong, so the metadata decides */
}

/* Reads a fragment such as "egg=NAME&subdirectory=DIR&sha256=HEX". */
static dl_status read_fragment(dl_arena *arena, const char *fragment, dl_want *want, dl_error *err)
{
    dl_strs fields = dl_fields(arena, fragment, "&");
    DL_EACH (field, &fields) {
        const char *equals = strchr(*field, '=');
        const char *value = equals ? dl_url_decode(arena, equals + 1) : NULL;
        if (!value) {
            continue;
        }
        if (dl_starts(*field, "egg=")) {
            DL_TRY(read_egg(arena, value, &want->requirement, err));
        } else if (dl_starts(*field, "subdirectory=")) {
            dl_strs parts = dl_fields(arena, dl_starts(value, "./") ? value + 2 : value, "/");
            want->source.subdirectory = parts.len ? dl_join(arena, &parts, "/") : NULL;
        } else if (dl_starts(*field, "sha256=")) {
            if (!dl_is_sha256(dl_lower(arena, value))) {
                return dl_fail(err, DL_EUSAGE, "`%.100s` is not a SHA-256 hash", value);
            }
            DL_PUSH(arena, &want->hashes, dl_lower(arena, value));
        }
    }
    const char *subdirectory = want->source.subdirectory;
    const char *fault = subdirectory ? dl_relative_path_fault(subdirectory) : NULL;
    if (!fault) {
        return DL_OK;
    }
    return dl_fail(err, DL_EUSAGE, "the subdirectory `%.100s` %s", subdirectory, fault);
}

static dl_status read_git(dl_arena *arena, const char *where, dl_want_source *source, dl_error *err)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://", "file://"};
    const char *url = dl_starts(where, "git+") ? where + strlen("git+") : where;
    const char *host = NULL;
    for (size_t i = 0; i < DL_COUNT(schemes); i++) {
        if (dl_starts(url, schemes[i])) {
            host = url + strlen(schemes[i]);
        }
    }
    const char *path = host ? strchr(host, '/') : NULL;
    if (!dl_starts(where, "git")) {
        dl_error_set(err, DL_EUSAGE, "dlenv reads git's repositories, and no other VCS's");
        return dl_hint(err, "check it out, and name that folder");
    }
    if (!path || *host == '-') {
        dl_error_set(err, DL_EUSAGE, "%s is not a git URL", dl_url_redact(arena, where));
        return dl_hint(err, "write git+https://HOST/PATH@REF, or git+ssh://git@HOST/PATH@REF");
    }
    const char *at = strrchr(path, '@');
    source->form = DL_FROM_GIT;
    source->where = at ? dl_strndup(arena, url, (size_t)(at - url)) : url;
    source->ref = at ? dl_url_decode(arena, at + 1) : NULL;
    if (at && (!source->ref || !*source->ref || strchr("-+", *source->ref) ||
               strpbrk(source->ref, " :?*[\\^~"))) {
        dl_error_set(err, DL_EUSAGE, "what follows the last `@` is not a branch, tag or commit");
        return dl_hint(err, "leave it out to take the default branch");
    }
    return DL_OK;
}

static bool is_project(dl_arena *arena, const char *folder)
{
    return dl_is_file(dl_path_join(arena, folder, "pyproject.toml")) ||
           dl_is_file(dl_path_join(arena, folder, "setup.py"));
}

/* Sets `source` and returns true if `path` is a source archive or a project. */
static bool take_path(dl_arena *arena, const char *path, dl_want_source *source)
{
    const char *name = dl_path_name(path);
    if (dl_is_file(path) && (dl_eq(name, "setup.py") || dl_eq(name, "pyproject.toml"))) {
        path = dl_path_parent(arena, path);
    }
    const char *project = dl_path_join(arena, path, dl_or(source->subdirectory, ""));
    if (dl_is_file(path) && request_is_archive(path)) {
        source->form = DL_FROM_ARCHIVE;
        source->where = dl_path_absolute(arena, path);
    } else if (is_project(arena, project)) {
        source->form = DL_FROM_FOLDER;
        source->where = dl_path_real(arena, path);
    }
    return source->where != NULL;
}

static dl_status read_path(dl_arena *arena, const char *path, const char *folder,
                           dl_want_source *source, dl_error *err)
{
    /* A file written on Windows may be read on Linux. */
    const char *portable = dl_replace(arena, path, "\\", "/");
    const char *places[] = {path, portable, folder ? dl_path_join(arena, folder, portable) : path};
    bool exists = false;
    for (size_t i = 0; i < DL_COUNT(places); i++) {
        if (take_path(arena, places[i], source)) {
            return DL_OK;
        }
        exists = exists || dl_exists(places[i]);
    }
    if (exists) {
        dl_error_set(
            err, DL_EUSAGE,
            "%s is not a wheel, source archive, or folder with a pyproject.toml or setup.py", path);
        return dl_hint(err, "if it is a git submodule, run `git submodule update --init "
                            "--recursive`; else correct the path");
    }
    dl_error_set(err, DL_EUSAGE, "%s: no such file or folder", path);
    return dl_hint(err, "correct the path, or name the project as NAME==VERSION");
}

static dl_status read_file_url(dl_arena *arena, const char *url, const char *folder, dl_want *want,
                               dl_error *err)
{
    const char *path = dl_url_to_path(arena, url);
    if (read_path(arena, path ? path : url + strlen("file:"), folder, &want->source, err) ==
        DL_OK) {
        return DL_OK;
    }
    if (!want->requirement.name) {
        return dl_failure(err->status);
    }
    dl_error_set(err, DL_EUSAGE,
                 "%s comes from %s, a folder where it was built (as `pip freeze` writes for "
                 "conda's packages)",
                 want->requirement.name, url);
    return dl_hint(err, "write the file again with `pip list --format=freeze`");
}

static dl_status read_archive_url(dl_arena *arena, const char *url, dl_want_source *source,
                                  dl_error *err)
{
    const char *whole = dl_url_expand(arena, url);
    const char *path = dl_strndup(arena, whole, strcspn(whole, "?#"));
    bool of_github = strstr(path, "/tarball/") || strstr(path, "/zipball/");
    if (!dl_url_after_host(url) || !(request_is_archive(path) || of_github)) {
        dl_error_set(err, DL_EUSAGE, "%s is neither a wheel nor a source archive",
                     dl_url_redact(arena, url));
        return dl_hint(err, "if it is a repository, write git+ before it");
    }
    source->form = DL_FROM_ARCHIVE;
    source->where = url;
    return DL_OK;
}

dl_status request_parse_source(dl_arena *arena, const char *folder, dl_want *want, dl_error *err)
{
    dl_requirement *requirement = &want->requirement;
    const char *where = requirement->url;
    bool is_url = strstr(where, "://") || dl_starts(where, "file:") || request_is_vcs(where);
    const char *fragment = is_url ? strchr(where, '#') : NULL;
    if (fragment) {
        DL_TRY(read_fragment(arena, fragment + 1, want, err));
        where = dl_strndup(arena, where, (size_t)(fragment - where));
    }
    if (request_is_vcs(where)) {
        DL_TRY(read_git(arena, where, &want->source, err));
    } else if (dl_starts(where, "file:")) {
        DL_TRY(read_file_url(arena, where, folder, want, err));
    } else if (is_url) {
        DL_TRY(read_archive_url(arena, where, &want->source, err));
    } else {
        DL_TRY(read_path(arena, where, folder, &want->source, err));
    }
    requirement->url = NULL;
    if (!requirement->name) {
        requirement->name = "";
    }
    return DL_OK;
}
