/* Turns one dependency in a project's file into a want. */
#include "project.h"

/* Refuses a ${VARIABLE} in a URL. The tools that write these files do not expand it, so doing so
 * here could leak a secret. */
static bool refuse_variables(project_reader *r, const dl_toml *at, const char *url)
{
    if (!strstr(url, "${")) {
        return false;
    }
    project_fault(r, at, "write the address out, and log in with netrc or --token",
                  "a ${VARIABLE} in a URL is not filled in, except in a requirements file");
    return true;
}

bool project_want(project_reader *r, const dl_toml *at, const char *text, dl_want *want)
{
    dl_error err;
    *want = (dl_want){.origin = project_origin(r, at)};
    if (refuse_variables(r, at, text)) {
        return false;
    }
    if (dl_want_parse(r->arena, text, dl_path_parent(r->arena, at->file), want, &err) != DL_OK) {
        project_record(r, at, &err);
        return false;
    }
    want->frozen = dl_specifier_pin(&want->requirement.specifier) != NULL;
    return true;
}

static const char *with_extras(dl_arena *arena, const char *name, const dl_strs *extras)
{
    if (!extras || extras->len == 0) {
        return name;
    }
    return dl_format(arena, "%s[%s]", name, dl_join(arena, extras, ","));
}

bool project_want_versions(project_reader *r, const dl_toml *at, const char *name,
                           const dl_strs *extras, const char *specifier, dl_want *want)
{
    const char *text = dl_format(r->arena, "%s%s", with_extras(r->arena, name, extras), specifier);
    return project_want(r, at, text, want);
}

/* Poetry also takes git's short form, git@host:path. */
static const char *git_url(dl_arena *arena, const char *url)
{
    url += dl_starts(url, "git+") ? strlen("git+") : 0;
    const char *colon = strchr(url, ':');
    if (colon && !strstr(url, "://")) {
        return dl_format(arena, "git+ssh://%.*s/%s", (int)(colon - url), url, colon + 1);
    }
    return dl_format(arena, "git+%s", url);
}

bool project_want_from(project_reader *r, const dl_toml *at, const char *name,
                       const dl_strs *extras, const project_location *from, dl_want *want)
{
    dl_arena *arena = r->arena;
    dl_buf url = {.arena = arena};
    if (from->git) {
        dl_buf_puts(&url, git_url(arena, from->git));
    } else if (from->url) {
        dl_buf_puts(&url, from->url);
    } else {
        const char *path = project_path(r, at, from->path);
        if (!dl_exists(path)) {
            project_fault(r, at, "if it is a git submodule, run `git submodule update --init`",
                          "%s is to come from %s, which does not exist", name, path);
            return false;
        }
        dl_buf_puts(&url, dl_url_from_path(arena, path));
    }
    if (from->git && from->ref) {
        dl_buf_printf(&url, "@%s", dl_url_encode(arena, from->ref));
    }
    if (from->subdirectory) {
        dl_buf_printf(&url, "%csubdirectory=%s", strchr(dl_buf_str(&url), '#') ? '&' : '#',
                      dl_url_encode(arena, from->subdirectory));
    }
    const char *text =
        dl_format(arena, "%s%s @ %s", from->editable ? "-e " : "", with_extras(arena, name, extras),
                  dl_replace(arena, dl_buf_str(&url), " ", "%20"));
    return project_want(r, at, text, want);
}

const char *project_git_ref(project_reader *r, const dl_toml *table)
{
    static const char *const keys[] = {"branch", "tag", "rev"};
    const char *ref = NULL;
    for (size_t i = 0; i < DL_COUNT(keys) && !ref; i++) {
        ref = project_text(r, table, keys[i]);
    }
    return ref;
}

bool want_is_located(const dl_want *want)
{
    return want->requirement.url || want->source.form != DL_NO_SOURCE;
}

void want_drop_versions(dl_arena *arena, dl_want *want)
{
    dl_requirement bare = {.name = want->requirement.name, .extras = want->requirement.extras};
    bare.text = dl_requirement_brief(arena, &bare);
    *want = (dl_want){.requirement = bare, .origin = want->origin, .index = want->index};
}

void project_push(project_reader *r, const dl_toml *at, dl_wants *wants, const dl_want *want)
{
    if (wants->len < PROJECT_MAX_WANTS) {
        DL_PUSH(r->arena, wants, *want);
    } else {
        project_fault(r, at, "", "there are more than %d requirements", PROJECT_MAX_WANTS);
    }
}

const char *project_index(project_reader *r, const dl_toml *address)
{
    if (!project_expect(r, address, DL_TOML_STRING) ||
        refuse_variables(r, address, address->text)) {
        return NULL;
    }
    dl_url url;
    if (!strstr(address->text, "://")) {
        return project_path(r, address, address->text);
    }
    /* A pypi.org URL stands for whichever mirror of PyPI the user has chosen. */
    if (dl_url_parse(r->arena, NULL, address->text, &url) &&
        (dl_eq(url.host, "pypi.org") || dl_eq(url.host, "pypi.python.org"))) {
        return r->pypi;
    }
    return address->text;
}
