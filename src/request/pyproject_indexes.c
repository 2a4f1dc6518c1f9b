/* The indexes that a pyproject.toml names for uv, Poetry or PDM. A project on a private one must
 * never be looked for on PyPI, so none of them may be passed over. */
#include "project.h"

static void add_to(project_reader *r, dl_strs *list, const char *index)
{
    if (index) {
        DL_PUSH(r->arena, list, index);
    }
}

/* Makes `index` the default. If the command line has an --index-url, that wins, and `index` is
 * searched as an extra one. */
static void set_default(project_reader *r, const char *index)
{
    dl_plan_request *request = r->request;
    if (!request->index_url) {
        request->index_url = index;
    } else if (!dl_eq(index, request->index_url) && !dl_eq(index, r->pypi)) {
        add_to(r, &request->extra_indexes, index);
    }
}

static const char *address_of(project_reader *r, const dl_toml *entry)
{
    if (!project_expect(r, entry, DL_TOML_TABLE)) {
        return NULL;
    }
    const dl_toml *url = dl_toml_get(entry, "url");
    if (url) {
        return project_index(r, url);
    }
    if (dl_eq_nocase(project_text(r, entry, "name"), "pypi")) {
        return r->pypi;
    }
    project_fault(r, entry, "", "the index has no `url`");
    return NULL;
}

static bool is_flat(project_reader *r, const dl_toml *entry)
{
    return dl_eq(project_text(r, entry, "format"), "flat") ||
           dl_eq(project_text(r, entry, "type"), "find_links");
}

/* `settings` is [tool.uv], or the whole of uv.toml. */
static void add_uv_indexes(project_reader *r, const dl_toml *settings)
{
    dl_plan_request *request = r->request;
    DL_TOML_EACH (entry, project_array(r, settings, "index")) {
        bool is_default = project_flag(r, entry, "default", false);
        if (project_flag(r, entry, "explicit", false) && !is_default) {
            continue;
        }
        if (is_flat(r, entry)) {
            add_to(r, &request->find_links, address_of(r, entry));
        } else if (is_default) {
            set_default(r, address_of(r, entry));
        } else {
            add_to(r, &request->extra_indexes, address_of(r, entry));
        }
    }
    set_default(r, project_index(r, dl_toml_get(settings, "index-url")));
    DL_TOML_EACH (address, project_array(r, settings, "extra-index-url")) {
        add_to(r, &request->extra_indexes, project_index(r, address));
    }
    DL_TOML_EACH (address, project_array(r, settings, "find-links")) {
        add_to(r, &request->find_links, project_index(r, address));
    }
    request->no_index |= project_flag(r, settings, "no-index", false);
}

/* A primary source takes PyPI's place, unless PyPI is listed too. */
static void add_poetry_sources(project_reader *r, const dl_toml *sources)
{
    dl_strs primary = {0}, others = {0};
    bool lists_pypi = false;
    DL_TOML_EACH (entry, sources) {
        const char *index = address_of(r, entry), *priority = project_text(r, entry, "priority");
        if (dl_eq(priority, "explicit")) {
            continue;
        }
        bool is_primary = priority ? dl_eq(priority, "primary") || dl_eq(priority, "default")
                                   : !project_flag(r, entry, "secondary", false);
        if (priority && !is_primary && !dl_eq(priority, "supplemental") &&
            !dl_eq(priority, "secondary")) {
            project_fault(r, entry, "write primary, supplemental or explicit",
                          "`%.80s` is not a source's priority", priority);
        } else if (dl_eq(index, r->pypi)) {
            lists_pypi = true;
        } else {
            add_to(r, is_primary ? &primary : &others, index);
        }
    }
    if (primary.len && !lists_pypi) {
        set_default(r, primary.items[--primary.len]);
    }
    DL_EACH (index, &primary) {
        add_to(r, &r->request->extra_indexes, *index);
    }
    DL_EACH (index, &others) {
        add_to(r, &r->request->extra_indexes, *index);
    }
}

static void add_pdm_sources(project_reader *r, const dl_toml *sources)
{
    DL_TOML_EACH (entry, sources) {
        if (is_flat(r, entry)) {
            add_to(r, &r->request->find_links, address_of(r, entry));
        } else if (dl_eq(project_text(r, entry, "name"), "pypi")) {
            set_default(r, address_of(r, entry));
        } else {
            add_to(r, &r->request->extra_indexes, address_of(r, entry));
        }
    }
}

void indexes_add(project_reader *r, const dl_toml *root)
{
    add_uv_indexes(r, project_load_beside(r, root, "uv.toml"));
    add_uv_indexes(r, project_table(r, root, "tool.uv"));
    add_poetry_sources(r, project_array(r, root, "tool.poetry.source"));
    add_pdm_sources(r, project_array(r, root, "tool.pdm.source"));
}

const char *indexes_named(project_reader *r, const dl_toml *root, const dl_toml *workspace,
                          const dl_toml *name)
{
    if (!project_expect(r, name, DL_TOML_STRING)) {
        return NULL;
    }
    const dl_toml *lists[] = {project_array(r, root, "tool.uv.index"),
                              project_array(r, workspace, "tool.uv.index"),
                              project_array(r, root, "tool.poetry.source")};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_TOML_EACH (entry, lists[i]) {
            if (!dl_eq_nocase(project_text(r, entry, "name"), name->text)) {
                continue;
            }
            const char *index = address_of(r, entry);
            /* Poetry cannot mark an index as flat, so go by the ending too. */
            if (index && (is_flat(r, entry) || dl_ends(index, ".html"))) {
                dl_strs_add(r->arena, &r->request->find_links, index);
                return NULL;
            }
            return index;
        }
    }
    if (dl_eq_nocase(name->text, "pypi")) {
        return r->pypi;
    }
    project_fault(r, name, "define it in [[tool.uv.index]] or [[tool.poetry.source]]",
                  "no index is named %.80s", name->text);
    return NULL;
}
