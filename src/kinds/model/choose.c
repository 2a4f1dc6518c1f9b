/* Locking the repositories that are asked for, and those that they need. */
#include "choose.h"

#include "../rows.h"

#define MOST_REPOSITORIES 1000

typedef struct {
    planner *p;
    DL_VEC(selection *) selections;
    bool *used; /* whether each include pattern has matched a file */
} chooser;

static dl_kind kind_of(const dl_hub_spec *spec)
{
    return spec->is_dataset ? DL_KIND_DATASET : DL_KIND_MODEL;
}

/* The repository as the earlier lock has it. Its commit is NULL if that lock lacks it, or if it is
 * to be upgraded. */
static dl_hub_repo earlier_repo(const planner *p, const dl_hub_spec *spec)
{
    const dl_strs *upgrade = &p->request.upgrade;
    if (!p->request.previous || dl_strs_has(upgrade, dl_pep_name(p->arena, spec->name)) ||
        dl_strs_has(upgrade, dl_kind_name(kind_of(spec)))) {
        return (dl_hub_repo){0};
    }
    dl_file_sets sets = dl_lock_file_sets(p->arena, p->request.previous);
    DL_EACH (set, &sets) {
        const dl_artifact *first = set->files.items;
        if (first->kind == kind_of(spec) && dl_eq(first->name, spec->name) &&
            dl_eq(first->source, spec->source) && dl_eq(first->revision, spec->revision)) {
            return dl_hub_repo_of(p->arena, set);
        }
    }
    return (dl_hub_repo){0};
}

/* Copies the earlier lock's digests, so that no file is read again. Returns false if the hub lacks
 * a locked file or reports a different digest. */
static bool adopt_digests(const dl_hub_repo *earlier, dl_hub_repo *repo)
{
    size_t same = 0;
    DL_EACH (file, &repo->files) {
        const dl_hub_file *locked = dl_hub_find_file(&earlier->files, file->path);
        if (locked && !file->sha256) {
            file->sha256 = locked->sha256;
        }
        same += locked && dl_eq(locked->sha256, file->sha256);
    }
    return same == earlier->files.len;
}

static dl_status list_repo(planner *p, selection *chosen, dl_error *err)
{
    dl_hub_repo earlier = earlier_repo(p, &chosen->spec);
    dl_hub_spec asked = chosen->spec;
    if (earlier.commit) {
        asked.revision = dl_hub_pin(&earlier);
    }
    /* Offline, try the requested revision first: the home cached the listing under that name. */
    dl_hub_repo *repo = &chosen->repo;
    dl_error unknown;
    bool is_known =
        p->context->offline &&
        dl_hub_list(p->arena, p->context, p->fetcher, &chosen->spec, repo, &unknown) == DL_OK &&
        (!earlier.commit || dl_eq(repo->commit, earlier.commit));
    if (!is_known) {
        DL_TRY(dl_hub_list(p->arena, p->context, p->fetcher, &asked, repo, err));
    }
    repo->spec = chosen->spec;
    if (earlier.commit && (!repo->commit || !adopt_digests(&earlier, repo))) {
        dl_warn(&p->context->events,
                "the hub no longer has %s as it was locked; the lock keeps those files, and "
                "`--upgrade %s` takes the present ones",
                chosen->spec.name, chosen->spec.name);
        *repo = earlier;
    }
    return DL_OK;
}

static dl_status refuse_absent(const planner *p, const dl_hub_spec *spec, dl_error *err)
{
    dl_error_set(err, DL_EUSAGE, "the source %s has no %s %s, or does not show it to you",
                 spec->source, dl_kind_name(kind_of(spec)), dl_hub_spec_text(p->arena, spec));
    if (dl_eq(spec->source, DL_SOURCE_MODELSCOPE)) {
        return dl_hint(err, "check the name and the revision; a private one needs "
                            "MODELSCOPE_API_TOKEN");
    }
    return dl_hint(err, "check the name and the revision; for a private one, " DL_TOKEN_HINT);
}

static dl_status add_asked(chooser *self, const dl_hub_spec *spec, dl_error *err)
{
    planner *p = self->p;
    selection *chosen = DL_NEW(p->arena, selection);
    chosen->spec = *spec;
    DL_TRY(list_repo(p, chosen, err));
    if (!chosen->repo.commit) {
        return refuse_absent(p, spec, err);
    }
    DL_TRY(select_files(p, chosen, self->used, err));
    if (chosen->taken.len == 0) {
        dl_error_set(err, DL_EUSAGE, "none of the %zu files of %s is left to carry",
                     chosen->repo.files.len, spec->name);
        return dl_hint(err, "check the patterns; ORG/NAME:PATTERN holds for one repository only");
    }
    DL_PUSH(p->arena, &self->selections, chosen);
    return DL_OK;
}

static selection *find_model(const chooser *self, const char *name)
{
    DL_EACH (each, &self->selections) {
        if (!(*each)->spec.is_dataset && dl_eq_nocase((*each)->spec.name, name)) {
            return *each;
        }
    }
    return NULL;
}

static dl_status add_needed(chooser *self, const selection *by, const repo_need *need,
                            dl_error *err)
{
    planner *p = self->p;
    selection *chosen = find_model(self, need->spec.name);
    if (chosen && !dl_eq(chosen->spec.name, need->spec.name)) {
        plan_note(p, "%s needs %s, which is missing under that spelling; it is locked as %s",
                  by->spec.name, need->spec.name, chosen->spec.name);
    } else if (chosen && need->spec.revision &&
               !dl_eq(chosen->spec.revision, need->spec.revision) &&
               !dl_eq(chosen->repo.commit, need->spec.revision)) {
        plan_note(p, "%s needs %s, which is missing; another revision of it is locked",
                  by->spec.name, dl_hub_spec_text(p->arena, &need->spec));
    }
    if (chosen && (need->only_code || !chosen->only_code)) {
        return DL_OK;
    }
    if (!chosen) {
        if (self->selections.len >= MOST_REPOSITORIES) {
            return dl_fail(err, DL_EUSAGE, "the models need over %d repositories",
                           MOST_REPOSITORIES);
        }
        chosen = DL_NEW(p->arena, selection);
        chosen->spec = need->spec;
        DL_PUSH(p->arena, &self->selections, chosen);
        DL_TRY(list_repo(p, chosen, err));
    }
    chosen->needed_by = by->spec.name;
    chosen->only_code = need->only_code;
    chosen->is_read = false;
    DL_TRY(select_files(p, chosen, self->used, err));
    if (chosen->taken.len == 0) {
        plan_note(p, "%s needs %s, which is missing: %s", by->spec.name, need->spec.name,
                  chosen->repo.commit ? "none of its files is taken" : "the hub does not show it");
    }
    return DL_OK;
}

static dl_status read_selection(chooser *self, selection *chosen, dl_error *err)
{
    planner *p = self->p;
    repo_needs needs = {0};
    chosen->is_read = true;
    if (chosen->taken.len == 0) {
        return DL_OK;
    }
    dl_step(&p->context->events, "Locking %s at %.12s: %zu of its %zu files, %s", chosen->spec.name,
            dl_hub_pin(&chosen->repo), chosen->taken.len, chosen->repo.files.len,
            dl_format_size(p->arena, size_of_files(&chosen->taken)));
    DL_TRY(dl_hub_find_digests(p->arena, p->fetcher, &chosen->repo, &chosen->taken, err));
    DL_TRY(find_needs(p, chosen, &needs, err));
    DL_EACH (need, &needs) {
        DL_TRY(add_needed(self, chosen, need, err));
    }
    return DL_OK;
}

static selection *next_unread(const chooser *self)
{
    DL_EACH (each, &self->selections) {
        if (!(*each)->is_read) {
            return *each;
        }
    }
    return NULL;
}

static void lock_selection(planner *p, const selection *chosen)
{
    const dl_hub_repo *repo = &chosen->repo;
    DL_EACH (file, &chosen->taken) {
        DL_PUSH(p->arena, &p->lock->artifacts,
                (dl_artifact){.kind = kind_of(&chosen->spec),
                              .name = chosen->spec.name,
                              .version = dl_hub_pin(repo),
                              .source = chosen->spec.source,
                              .file = dl_path_join(p->arena, chosen->spec.name, file->path),
                              .path = dl_hub_file_path(p->arena, repo, file->path),
                              .sha256 = file->sha256,
                              .size = file->size,
                              .origin = DL_DIGEST_INDEX,
                              .license = repo->license,
                              .revision = chosen->spec.revision,
                              .restricted = repo->access != DL_HUB_PUBLIC});
    }
    if (chosen->taken.len > 0) {
        note_selection(p, chosen);
    }
}

/* Fails if an include pattern matched no file. A pattern given for several repositories needs to
 * match in only one, and patterns inherited from the earlier lock are exempt. */
static dl_status refuse_idle_patterns(const chooser *self, dl_error *err)
{
    const planner *p = self->p;
    const dl_strs *includes = &p->request.model_includes;
    const dl_lock *earlier = p->request.replaced;
    dl_strs kept = dl_json_strs(p->arena, earlier ? earlier->request : NULL, "model_include");
    dl_map matched = {0};
    const char *name = NULL;
    for (size_t i = 0; i < includes->len; i++) {
        if (self->used[i]) {
            dl_map_put(p->arena, &matched,
                       dl_hub_split_pattern(p->arena, includes->items[i], &name), self);
        }
    }
    DL_EACH (text, includes) {
        if (!dl_map_get(&matched, dl_hub_split_pattern(p->arena, *text, &name)) &&
            !dl_strs_has(&kept, *text)) {
            dl_error_set(err, DL_EUSAGE, "--model-include '%.200s' matches no file", *text);
            return dl_hint(err, "a pattern is for a file's whole path, in which * stands for any "
                                "text, and it needs a --model or --dataset");
        }
    }
    return DL_OK;
}

static dl_status choose_repositories(planner *p, dl_error *err)
{
    const dl_strs *includes = &p->request.model_includes;
    chooser self = {.p = p, .used = DL_ARRAY(p->arena, bool, includes->len + 1)};
    /* Every listing is checked before any file is read. */
    DL_EACH (spec, &p->request.repositories) {
        DL_TRY(add_asked(&self, spec, err));
    }
    for (selection *next = NULL; (next = next_unread(&self));) {
        if (read_selection(&self, next, err) != DL_OK) {
            if (next->needed_by) {
                dl_error_prefix(err, "%s needs %s", next->needed_by, next->spec.name);
            }
            return dl_failure(err->status);
        }
    }
    DL_TRY(refuse_idle_patterns(&self, err));
    DL_EACH (each, &self.selections) {
        lock_selection(p, *each);
    }
    return DL_OK;
}

/* Runs in the last stage, so that a problem with the packages is reported before models are
 * read. */
const dl_chooser dl_model_chooser = {.stages = {[PLAN_FOLLOWING] = choose_repositories},
                                     .finds_digests = true};
/* Data sets are chosen by dl_model_chooser. */
const dl_chooser dl_dataset_chooser = {.finds_digests = true};
