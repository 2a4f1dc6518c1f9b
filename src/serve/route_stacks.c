/* Published stacks: their names and locks, and for pip an index of just a stack's wheels. */
#include "server.h"

dl_status route_names(request *req, dl_error *err)
{
    inventory *all = req->server->inventory;
    const char *asked = req->address + strlen(DL_REMOTE_NAMES), *name = NULL, *text = NULL;
    inventory_catch_up(all, true);
    if (*asked) {
        if (dl_stack_name(req->arena, asked, &name, err) != DL_OK ||
            !(text = inventory_stack(req->arena, all, name))) {
            return reply_status(req, MHD_HTTP_NOT_FOUND, "no stack has that name");
        }
        return reply_text(req, "application/json",
                          dl_name_text(req->arena, dl_sha256_of(req->arena, text, strlen(text))));
    }
    cJSON *json = dl_json_new(req->arena);
    dl_json_add_u64(json, "format", 1);
    cJSON *names = dl_json_add_object(json, "names");
    dl_mutex_lock(all->mutex);
    DL_EACH (each, &all->published->stacks) {
        dl_json_add_str(names, each->name, each->text ? each->digest : NULL);
    }
    dl_mutex_unlock(all->mutex);
    return reply_json(req, json);
}

/* A NULL project asks for the index's root. */
static dl_status show_index(request *req, const dl_lock *lock, const char *project)
{
    dl_strs projects = {0};
    listed_files files = {0};
    DL_EACH (artifact, &lock->artifacts) {
        const char *name = dl_pep_name(req->arena, artifact->name);
        if (!dl_is_wheel(artifact)) {
            continue;
        }
        DL_PUSH(req->arena, &projects, name);
        if (dl_eq(name, project)) {
            /* Link by digest, since another stack may have other bytes at the wheel's upstream
             * path. */
            listed_file wheel = listing_of(req->arena, &(dl_artifact){.file = artifact->file,
                                                                      .sha256 = artifact->sha256,
                                                                      .size = artifact->size});
            list_own_wheel(req, &files, &wheel);
        }
    }
    if (project) {
        return reply_project(req, project, &files);
    }
    return reply_projects(req, &projects);
}

dl_status route_locks(request *req, dl_error *err)
{
    dl_arena *arena = req->arena;
    inventory *all = req->server->inventory;
    const char *asked = req->address + strlen(DL_REMOTE_LOCKS), *text = NULL;
    const char *name = dl_lower(arena, dl_strndup(arena, asked, strcspn(asked, "/")));
    const char *rest = asked + strlen(name);
    if (dl_is_sha256(name)) {
        DL_TRY(dl_remote_get_lock(arena, all->lock_remote, name, &text, err));
    } else {
        inventory_catch_up(all, true);
        text = inventory_stack(arena, all, name);
    }
    if (!text) {
        return reply_status(req, MHD_HTTP_NOT_FOUND, "no stack has that name");
    }
    if (!*rest || dl_eq(rest, "/" DL_LOCK_FILE)) {
        return reply_text(req, "application/json", text);
    }
    dl_lock lock;
    DL_TRY(dl_lock_parse(arena, text, name, &lock, err));
    if (dl_eq(rest, "/requirements.txt")) {
        return reply_text(req, PLAIN_TEXT, dl_lock_requirements(arena, &lock, NULL));
    }
    dl_strs parts = dl_fields(arena, rest, "/");
    if (!dl_starts(rest, "/" PYPI_FOLDER) || !dl_ends(rest, "/") || parts.len > 2) {
        return reply_status(req, MHD_HTTP_NOT_FOUND,
                            "a stack has dlenv.lock, requirements.txt and simple/");
    }
    return show_index(req, &lock, parts.len == 2 ? dl_pep_name(arena, parts.items[1]) : NULL);
}
