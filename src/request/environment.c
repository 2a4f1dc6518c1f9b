/* Turns a working virtual or conda environment into a request that would recreate it. */
#include "conda_file.h"
#include "requirement.h"

#define MAX_FILE (16 * DL_MIB)

typedef struct {
    dl_arena *arena;
    dl_plan_request *request;
    dl_map seen;  /* by project */
    dl_map conda; /* the names in site-packages that conda packages own */
} capture;

/* The value of the first "KEY: value" or "KEY = value" line; or NULL. */
static const char *field_of(dl_arena *arena, const char *text, const char *key, char separator)
{
    const char ends[] = {separator, '\n', '\0'};
    for (const char *line = text; *line; line += strspn(line, "\n")) {
        DL_SCRATCH(scratch);
        size_t length = strcspn(line, ends);
        const char *found = dl_trim(scratch, dl_strndup(scratch, line, length));
        line += length;
        length = strcspn(line, "\n");
        if (*line == separator && dl_eq_nocase(found, key)) {
            return dl_trim(arena, dl_strndup(arena, line + 1, length - 1));
        }
        line += length;
    }
    return NULL;
}

static dl_status add(capture *c, const char *text, const char *path, const char *sha256,
                     dl_error *err)
{
    dl_want want = {.origin = path, .frozen = true, .locked = true};
    if (dl_want_parse(c->arena, text, NULL, &want, err) != DL_OK) {
        return dl_wrap(err, "%s", path);
    }
    if (sha256) {
        DL_PUSH(c->arena, &want.hashes, sha256);
    }
    if (*want.requirement.name && dl_map_get(&c->seen, want.requirement.name)) {
        dl_error_set(err, DL_EUSAGE, "%s is installed twice: %s and %s", want.requirement.name,
                     (const char *)dl_map_get(&c->seen, want.requirement.name), path);
        return dl_hint(err, "delete the folder of the version that is not in use");
    }
    dl_map_put(c->arena, &c->seen, want.requirement.name, path);
    DL_PUSH(c->arena, &c->request->requirements, want);
    return DL_OK;
}

static const char *digest_of(const cJSON *archive)
{
    const char *sha256 = dl_json_str(dl_json_get(archive, "hashes"), "sha256");
    const char *older = dl_json_str(archive, "hash");
    if (!sha256 && older && dl_starts(older, "sha256=")) {
        sha256 = older + strlen("sha256=");
    }
    return dl_is_sha256(sha256) ? sha256 : NULL;
}

/* Adds a package that has a direct_url.json (PEP 610). `pin` is "name==version". */
static dl_status add_direct(capture *c, const char *name, const char *pin, const char *info,
                            const cJSON *direct, dl_error *err)
{
    dl_arena *arena = c->arena;
    const cJSON *vcs = dl_json_get(direct, "vcs_info");
    const char *url = dl_json_str(direct, "url"), *commit = dl_json_str(vcs, "commit_id");
    const char *system = dl_json_str(vcs, "vcs");
    const char *subdirectory = dl_json_str(direct, "subdirectory");
    const char *sha256 = digest_of(dl_json_get(direct, "archive_info"));
    if (!url || (vcs && (!commit || !system))) {
        dl_error_set(err, DL_EUSAGE, "%s does not say where %s came from", info, name);
        return dl_hint(err, "install it again");
    }
    const char *path = dl_url_to_path(arena, url);
    if (path && !dl_exists(path)) {
        if (sha256) {
            return add(c, pin, info, sha256, err); /* an index may have the same file */
        }
        dl_error_set(err, DL_EUSAGE, "%s was installed from %s, which is gone", name, path);
        return dl_hint(err, "put it back, or install %s again from where it is now", name);
    }
    dl_buf text = {.arena = arena};
    bool editable = dl_json_bool(dl_json_get(direct, "dir_info"), "editable");
    dl_buf_printf(&text, "%s%s @ ", editable ? "-e " : "", name);
    if (vcs) {
        dl_buf_printf(&text, "%s+%s@%s", system, url, commit);
    } else {
        dl_buf_puts(&text, dl_replace(arena, url, " ", "%20"));
    }
    if (subdirectory) {
        dl_buf_printf(&text, "#subdirectory=%s", dl_url_encode(arena, subdirectory));
    }
    return add(c, dl_buf_str(&text), info, sha256, err);
}

/* `info` is a .dist-info or .egg-info. */
static dl_status add_installed(capture *c, const char *info, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_arena *arena = c->arena;
    const char *file = dl_ends(info, ".dist-info") ? "METADATA" : "PKG-INFO";
    const char *path = dl_is_dir(info) ? dl_path_join(scratch, info, file) : info;
    if (!dl_is_file(path)) {
        return DL_OK; /* an uninstall left this folder behind */
    }
    char *text = NULL;
    DL_TRY(dl_read_file(scratch, path, MAX_FILE, &text, NULL, err));
    const char *name = field_of(arena, text, "Name", ':');
    const char *number = field_of(arena, text, "Version", ':');
    dl_version version;
    if (!name || !dl_pep_name_valid(name) || !number ||
        !dl_version_parse(arena, number, &version)) {
        dl_error_set(err, DL_EUSAGE, "%s has no valid Name and Version", path);
        return dl_hint(err, "install that package again, or uninstall it");
    }
    name = dl_pep_name(arena, name);
    /* The new environment gets a pip of its own. */
    if (dl_eq(name, "pip") || request_is_debian_artefact(name, &version)) {
        return DL_OK;
    }
    const char *pin = dl_format(arena, "%s==%s", name, version.text);
    const char *direct_url = dl_path_join(scratch, info, "direct_url.json");
    if (!dl_is_file(direct_url)) {
        return add(c, pin, info, NULL, err);
    }
    cJSON *direct = NULL;
    DL_TRY(dl_read_json(arena, direct_url, DL_MIB, &direct, err));
    return add_direct(c, name, pin, info, direct, err);
}

/* Adds a project installed by `setup.py develop`. The link file holds the packages' folder, then
 * the path from there to the project. */
static dl_status add_egg_link(capture *c, const char *link, dl_error *err)
{
    char *text = NULL;
    DL_TRY(dl_read_text(c->arena, link, DL_MIB, &text, err));
    dl_strs lines = dl_fields(c->arena, text, "\r\n");
    if (lines.len == 0) {
        return dl_fail(err, DL_EUSAGE, "%s is empty", link);
    }
    const char *folder =
        dl_path_join(c->arena, lines.items[0], lines.len > 1 ? lines.items[1] : "");
    return add(c, dl_format(c->arena, "-e %s", folder), link, NULL, err);
}

/* Finds the environment's folder. `path` is that folder, or the environment's python. */
static dl_status find_root(dl_arena *arena, const char *path, const char **root, dl_error *err)
{
    dl_strs candidates = DL_STRS(arena, path);
    if (!dl_is_dir(path)) {
        const char *folder = dl_path_parent(arena, path);
        candidates = DL_STRS(arena, folder, dl_path_parent(arena, folder));
    }
    DL_EACH (each, &candidates) {
        *root = *each;
        if (dl_is_file(dl_path_join(arena, *root, "pyvenv.cfg")) ||
            dl_is_dir(dl_path_join(arena, *root, "conda-meta"))) {
            return DL_OK;
        }
    }
    dl_error_set(err, DL_EUSAGE, "%s is not an environment: it has no pyvenv.cfg and no conda-meta",
                 path);
    return dl_hint(err, "give the folder that `python -m venv` made, such as .venv, or one that "
                        "`conda env list` shows");
}

/* Returns the Python version in a pyvenv.cfg. venv, virtualenv and uv do not agree on the key. */
static const char *python_of(dl_arena *arena, const char *config)
{
    const char *version = field_of(arena, config, "version", '=');
    return dl_major_minor(arena, version ? version : field_of(arena, config, "version_info", '='));
}

/* Returns the site-packages folders without duplicates: lib64 is usually a link to lib. */
static dl_strs site_folders(dl_arena *arena, const char *root, const char *python)
{
    const char *below[] = {"Lib/site-packages",
                           dl_format(arena, "lib/python%s/site-packages", python),
                           dl_format(arena, "lib64/python%s/site-packages", python)};
    dl_strs folders = {0}, real_paths = {0};
    for (size_t i = 0; i < DL_COUNT(below); i++) {
        const char *folder = dl_path_join(arena, root, below[i]);
        const char *real = dl_path_real(arena, folder);
        if (real && !dl_strs_has(&real_paths, real)) {
            DL_PUSH(arena, &real_paths, real);
            DL_PUSH(arena, &folders, folder);
        }
    }
    return folders;
}

static dl_status read_venv(capture *c, const char *root, const dl_events *events, dl_strs *folders,
                           dl_error *err)
{
    dl_arena *arena = c->arena;
    dl_plan_request *request = c->request;
    char *config = NULL;
    DL_TRY(dl_read_text(arena, dl_path_join(arena, root, "pyvenv.cfg"), DL_MIB, &config, err));
    request->python = python_of(arena, config);
    if (!request->python) {
        dl_error_set(err, DL_EUSAGE, "the pyvenv.cfg of %s gives no version of Python", root);
        return dl_hint(err, "add a line such as `version = 3.11.9` to it");
    }
    if (dl_eq_nocase(field_of(arena, config, "include-system-site-packages", '='), "true")) {
        dl_warn(events,
                "%s also sees the system's packages, which are not captured; name those "
                "that you import as requirements",
                root);
    }
    *folders = site_folders(arena, root, request->python);
    return DL_OK;
}

dl_status dl_request_read_environment(dl_arena *arena, dl_plan_request *request, const char *path,
                                      const dl_events *events, dl_error *err)
{
    capture c = {.arena = arena, .request = request};
    const char *root = NULL;
    dl_strs folders = {0};
    size_t conda_packages = request->conda_packages.len;
    DL_TRY(find_root(arena, path, &root, err));
    if (!dl_is_dir(dl_path_join(arena, root, "conda-meta"))) {
        DL_TRY(read_venv(&c, root, events, &folders, err));
    } else {
        const char *site = NULL;
        DL_TRY(conda_environment_read(arena, request, root, &site, &c.conda, err));
        if (site && dl_is_dir(site)) {
            DL_PUSH(arena, &folders, site);
        }
    }

    dl_problems problems = {0};
    DL_EACH (folder, &folders) {
        dl_strs names = {0};
        DL_TRY(dl_list_dir(arena, *folder, &names, err));
        DL_EACH (name, &names) {
            const char *entry = dl_path_join(arena, *folder, *name);
            dl_status status = DL_OK;
            if (**name == '~') {
                continue; /* left by an interrupted pip uninstall */
            }
            if (dl_map_get(&c.conda, *name)) {
                continue;
            }
            if (dl_ends(*name, ".dist-info") || dl_ends(*name, ".egg-info")) {
                status = add_installed(&c, entry, err);
            } else if (dl_ends(*name, ".egg-link")) {
                status = add_egg_link(&c, entry, err);
            } else if (dl_ends(*name, ".egg")) {
                dl_error_set(err, DL_EUSAGE, "%s is an egg, which does not say where it came from",
                             entry);
                status = dl_hint(err, "install that project again with `pip install FOLDER`");
            }
            if (status != DL_OK) {
                dl_problems_add(arena, &problems, *name, err);
            }
        }
    }
    DL_TRY(dl_problems_report(&problems, err));
    if (c.seen.len == 0 && request->conda_packages.len == conda_packages) {
        dl_error_set(err, DL_EUSAGE, "nothing is installed in %s", root);
        return dl_hint(err, "give the environment in which the project runs");
    }
    return DL_OK;
}
