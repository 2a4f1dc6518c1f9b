/* One thing that a user asks for: a requirement, or a wheel or a source by its path or URL. */
#include "requirement.h"

#include "dlenv/net/variables.h"

/* Whether a line starts with a path or URL, and not with a project's name. */
static bool is_location(dl_arena *arena, const char *text)
{
    const char *head = dl_trim(arena, dl_strndup(arena, text, strcspn(text, "@[;=<>!~")));
    bool named = dl_pep_name_valid(head) && text[strcspn(text, "@;")] == '@';
    bool is_file = dl_ends(head, ".whl") || request_is_archive(head) || dl_eq(head, "setup.py");
    bool is_path = *head == '.' || strpbrk(head, "/\\") || dl_starts(head, "file:");
    return request_is_vcs(text) || (!named && (is_path || is_file));
}

static dl_status find_file(dl_arena *arena, const char *path, const char *folder,
                           const char **found, dl_error *err)
{
    /* A file written on Windows may be read on Linux. */
    const char *portable = dl_replace(arena, path, "\\", "/");
    const char *places[] = {path, portable, folder ? dl_path_join(arena, folder, portable) : path};
    for (size_t i = 0; i < DL_COUNT(places); i++) {
        if (dl_is_file(places[i])) {
            *found = dl_path_absolute(arena, places[i]);
            return DL_OK;
        }
    }
    dl_error_set(err, DL_EUSAGE, "%s: no such file", path);
    return dl_hint(err, "correct the path, or name the project as NAME==VERSION");
}

/* Works out whether the location is a wheel or a source. A wheel supplies the name if there is none
 * yet. */
static dl_status resolve_location(dl_arena *arena, const char *folder, dl_want *want, dl_error *err)
{
    dl_requirement *requirement = &want->requirement;
    const char *where = requirement->url;
    bool is_url = strstr(where, "://") || dl_starts(where, "file:");
    const char *whole = dl_url_after_host(where) ? dl_url_expand(arena, where) : where;
    const char *path = is_url ? dl_strndup(arena, whole, strcspn(whole, "?#")) : where;
    const char *decoded = is_url ? dl_url_decode(arena, path) : path;
    const char *file = dl_path_name(dl_replace(arena, dl_or(decoded, path), "\\", "/"));
    if (request_is_vcs(where) || !dl_ends(file, ".whl")) {
        return request_parse_source(arena, folder, want, err);
    }
    dl_wheel_name wheel;
    if (!dl_wheel_name_parse(arena, file, &wheel)) {
        dl_error_set(err, DL_EUSAGE, "%s is not a valid name for a wheel", file);
        return dl_hint(err, "the form is NAME-VERSION-PYTHON-ABI-PLATFORM.whl; a CUDA build "
                            "keeps the `+` in its version, as in torch-1.10.0+cu113");
    }
    if (requirement->name && !dl_eq(requirement->name, wheel.name)) {
        dl_error_set(err, DL_EUSAGE, "%s is not a wheel of %s", file, requirement->name);
        return dl_hint(err, "correct the name before `@`");
    }
    requirement->name = wheel.name;
    if (is_url && !dl_starts(where, "file:")) {
        return DL_OK;
    }
    const char *local = is_url ? dl_url_to_path(arena, path) : path;
    if (find_file(arena, local ? local : path + strlen("file:"), folder, &requirement->url, err) !=
        DL_OK) {
        if (is_url) {
            return dl_hint(err, "if `pip freeze` wrote this line on another machine, write "
                                "the file again with `pip list --format=freeze`");
        }
        return DL_EUSAGE;
    }
    if (strchr(where, '#') && is_url) {
        requirement->url =
            dl_format(arena, "%s%s", dl_url_from_path(arena, requirement->url), strchr(where, '#'));
    }
    return DL_OK;
}

/* "PATH[extras] ; marker". In a URL a semicolon needs a space beside it to start the marker. */
static dl_status parse_location(dl_arena *arena, const char *text, dl_requirement *requirement,
                                dl_error *err)
{
    const char *marker = strchr(text, ';');
    while (marker && strstr(text, "://") && marker[1] != ' ' &&
           (marker == text || marker[-1] != ' ')) {
        marker = strchr(marker + 1, ';');
    }
    char *where = dl_trim(arena, marker ? dl_strndup(arena, text, (size_t)(marker - text)) : text);
    char *extras = dl_ends(where, "]") ? strrchr(where, '[') : NULL;
    const char *rest = dl_format(arena, "wheel%s%s", dl_or(extras, ""), dl_or(marker, ""));
    DL_TRY(dl_requirement_parse(arena, rest, requirement, err));
    if (extras) {
        *extras = '\0';
    }
    requirement->name = NULL;
    requirement->url = where;
    return DL_OK;
}

dl_status dl_want_parse(dl_arena *arena, const char *text, const char *folder, dl_want *want,
                        dl_error *err)
{
    dl_requirement *requirement = &want->requirement;
    text = dl_trim(arena, text);
    bool editable = dl_starts(text, "-e ");
    if (editable) {
        text = dl_trim(arena, text + strlen("-e "));
    }
    if (is_location(arena, text) || (editable && !strchr(text, '@'))) {
        DL_TRY(parse_location(arena, text, requirement, err));
    } else if (dl_requirement_parse(arena, text, requirement, err) != DL_OK) {
        bool conda = !strpbrk(text, "<>!~;") && strchr(text, '=') && !strstr(text, "==");
        return dl_hint(err, conda ? "pip compares versions with `==`; a single `=` is conda's"
                                  : "write it as for pip, such as `numpy>=1.24,<2`");
    }
    if (requirement->url) {
        DL_TRY(resolve_location(arena, folder, want, err));
        /* The text goes into the lock, which names no local path and no credential. */
        requirement->text = dl_requirement_brief(arena, requirement);
    }
    if (editable && want->source.form != DL_FROM_FOLDER && want->source.form != DL_FROM_GIT) {
        dl_error_set(err, DL_EUSAGE, "only a project's folder or a git URL can be editable");
        return dl_hint(err, "leave out the -e");
    }
    want->source.editable = editable;
    return DL_OK;
}

dl_status dl_request_add(dl_arena *arena, dl_plan_request *request, const char *text,
                         const char *origin, dl_error *err)
{
    dl_want want = {.origin = dl_strdup(arena, origin)};
    if (dl_want_parse(arena, text, NULL, &want, err) != DL_OK) {
        if (!origin) {
            return dl_failure(err->status);
        }
        return dl_wrap(err, "%s", origin);
    }
    want.frozen = origin && dl_specifier_pin(&want.requirement.specifier);
    DL_PUSH(arena, &request->requirements, want);
    return DL_OK;
}

bool dl_is_build_tag(const char *word)
{
    uint64_t number = 0;
    return dl_eq(word, "cpu") || (dl_starts(word, "cu") && dl_parse_u64(word + 2, &number));
}

/* Returns the last word of `text` that is a build tag, such as cu124; or NULL. */
static const char *build_in(dl_arena *arena, const char *text, const char *separators)
{
    dl_strs words = dl_fields(arena, dl_url_expand(arena, dl_or(text, "")), separators);
    for (size_t i = words.len; i-- > 0;) {
        if (dl_is_build_tag(words.items[i])) {
            return words.items[i];
        }
    }
    return NULL;
}

static const char *build_of_wants(dl_arena *arena, const dl_wants *wants)
{
    DL_EACH (want, wants) {
        const dl_version *pin = dl_specifier_pin(&want->requirement.specifier);
        const char *url = want->requirement.url;
        const char *build = NULL;
        if (url) {
            const char *file = dl_path_name(dl_url_expand(arena, url));
            build = build_in(arena, dl_replace(arena, file, "%2B", "+"), "+-");
        } else {
            build = build_in(arena, pin ? pin->local : NULL, ".");
        }
        if (!build) {
            build = build_in(arena, want->index, "/:");
        }
        if (build) {
            return build;
        }
    }
    return NULL;
}

const char *dl_request_cu_tag(dl_arena *arena, const dl_plan_request *request)
{
    const char *build = build_of_wants(arena, &request->requirements);
    if (!build) {
        build = build_of_wants(arena, &request->constraints);
    }
    if (!build) {
        build = build_in(arena, request->index_url, "/:");
    }
    const dl_strs *lists[] = {&request->extra_indexes, &request->find_links};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (where, lists[i]) {
            const char *colon = strchr(*where, ':'); /* of a URL or a source, not of a drive */
            build = !build && colon && colon > *where + 1 ? build_in(arena, *where, "/:") : build;
        }
    }
    return build;
}

dl_prereleases dl_request_prereleases(const dl_plan_request *request, const char *project)
{
    if (dl_strs_has(&request->all_releases, project)) {
        return DL_PRE_ALWAYS;
    }
    if (dl_strs_has(&request->only_final, project)) {
        return DL_PRE_NEVER;
    }
    if (request->prereleases) {
        return DL_PRE_ALWAYS;
    }
    if (dl_strs_has(&request->only_final, ":all:")) {
        return DL_PRE_NEVER;
    }
    return DL_PRE_ON_REQUEST;
}
