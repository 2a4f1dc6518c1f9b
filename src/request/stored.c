/* The request as a lock stores it, so that it can be planned again from the lock alone. */
#include "conda_file.h"
#include "models.h"

/* Stored in place of a URL or a folder, which could reveal a mirror, a credential or a local
 * path. */
#define UNRECORDED "unrecorded"
#define USUAL_INDEX DL_SOURCE_PYPI ":"

typedef struct {
    const char *key;
    enum { TEXT, FLAG, LIST } type; /* const char *, bool or dl_strs */
    size_t offset;
} option;

/* In the order in which a lock lists them. An option that was not given is not written. */
static const option options[] = {
    {"cuda", TEXT, offsetof(dl_plan_request, cuda)},
    {"toolkit", TEXT, offsetof(dl_plan_request, toolkit)},
    {"components", TEXT, offsetof(dl_plan_request, components)},
    {"cudnn", TEXT, offsetof(dl_plan_request, cudnn)},
    {"conda", TEXT, offsetof(dl_plan_request, conda)},
    {"carry", TEXT, offsetof(dl_plan_request, carry)},
    {"with_python", FLAG, offsetof(dl_plan_request, with_python)},
    {"variables", LIST, offsetof(dl_plan_request, variables)},
    {"nvidia", LIST, offsetof(dl_plan_request, products)},
    {"cuda_compat", FLAG, offsetof(dl_plan_request, cuda_compat)},
    {"with_driver", TEXT, offsetof(dl_plan_request, with_driver)},
    {"no_runtime", FLAG, offsetof(dl_plan_request, no_runtime)},
    {"cpu", FLAG, offsetof(dl_plan_request, cpu)},
    {"pre", FLAG, offsetof(dl_plan_request, prereleases)},
    {"all_releases", LIST, offsetof(dl_plan_request, all_releases)},
    {"only_final", LIST, offsetof(dl_plan_request, only_final)},
    {"require_hashes", FLAG, offsetof(dl_plan_request, require_hashes)},
    {"best_match", FLAG, offsetof(dl_plan_request, best_match)},
    {"no_build", FLAG, offsetof(dl_plan_request, no_build)},
    {"no_index", FLAG, offsetof(dl_plan_request, no_index)},
    {"index", TEXT, offsetof(dl_plan_request, index_url)},
    {"extra_indexes", LIST, offsetof(dl_plan_request, extra_indexes)},
    {"find_links", LIST, offsetof(dl_plan_request, find_links)},
    {"excluded", LIST, offsetof(dl_plan_request, excluded)},

    {"evaluated", FLAG, offsetof(dl_plan_request, evaluated)},
};

static void write_list(cJSON *object, const char *key, const dl_strs *list)
{
    if (list->len > 0) {
        dl_json_add_strs(object, key, list);
    }
}

static void write_options(const dl_plan_request *request, cJSON *object)
{
    for (const option *each = options; each < options + DL_COUNT(options); each++) {
        const void *value = (const char *)request + each->offset;
        if (each->type == TEXT) {
            dl_json_add_str(object, each->key, *(const char *const *)value);
        } else if (each->type == LIST) {
            write_list(object, each->key, value);
        } else if (*(const bool *)value) {
            dl_json_add_bool(object, each->key, true);
        }
    }
}

/* Fills in, from the lock, the options that the request does not set. */
static void read_options(dl_arena *arena, const cJSON *object, dl_plan_request *request)
{
    for (const option *each = options; each < options + DL_COUNT(options); each++) {
        void *value = (char *)request + each->offset;
        const char **text = value;
        dl_strs *list = value;
        bool *flag = value;
        if (each->type == TEXT && !*text) {
            *text = dl_json_str(object, each->key);
        } else if (each->type == LIST && list->len == 0) {
            *list = dl_json_strs(arena, object, each->key);
        } else if (each->type == FLAG && !*flag) {
            *flag = dl_json_bool(object, each->key);
        }
    }
}

static dl_status name_index(dl_arena *arena, dl_index *index, const char *where, bool flat,
                            const char **name, dl_error *err)
{
    dl_feed feed;
    DL_TRY(dl_index_feed(index, where, flat, &feed, err));
    *name = UNRECORDED;
    if (!dl_eq(feed.place.source, DL_SOURCE_URL)) {
        *name = dl_format(arena, "%s:%s", feed.place.source, feed.place.path);
    }
    return DL_OK;
}

static dl_status name_each_index(dl_arena *arena, dl_index *index, dl_strs *list, bool flat,
                                 dl_error *err)
{
    dl_strs names = {0};
    DL_EACH (where, list) {
        const char *name = NULL;
        DL_TRY(name_index(arena, index, *where, flat, &name, err));
        dl_strs_add(arena, &names, name);
    }
    *list = names;
    return DL_OK;
}

/* Leaves only the indexes that the request uses, each as "SOURCE:PATH" or UNRECORDED. */
static dl_status name_indexes(dl_arena *arena, dl_index *index, dl_plan_request *request,
                              dl_error *err)
{
    if (request->no_index || request->requirements.len == 0) {
        request->index_url = NULL;
        request->extra_indexes.len = 0;
    }
    if (request->requirements.len == 0) {
        request->no_index = false;
        request->find_links.len = 0;
    }
    if (request->index_url) {
        DL_TRY(name_index(arena, index, request->index_url, false, &request->index_url, err));
    }
    if (dl_eq(request->index_url, USUAL_INDEX)) {
        request->index_url = NULL;
    }
    DL_TRY(name_each_index(arena, index, &request->extra_indexes, false, err));
    return name_each_index(arena, index, &request->find_links, true, err);
}

static dl_strs distinct_texts(dl_arena *arena, const dl_wants *wants)
{
    dl_strs texts = {0};
    dl_map seen = {0};
    DL_EACH (want, wants) {
        if (!dl_map_get(&seen, want->requirement.text)) {
            dl_map_put(arena, &seen, want->requirement.text, want);
            DL_PUSH(arena, &texts, want->requirement.text);
        }
    }
    return texts;
}

static bool has_gpu_extra(dl_arena *arena, const dl_catalog *catalog, const char *name)
{
    return dl_catalog_rules(arena, catalog, "libraries", name, NULL, NULL).len ||
           dl_catalog_rules(arena, catalog, "plugin", name, NULL, NULL).len;
}

/* Stores the facts about requirements and constraints that their texts do not show. */
static void write_want_details(dl_arena *arena, const dl_plan_request *request,
                               const dl_catalog *catalog, cJSON *object)
{
    cJSON *hashes = NULL;
    dl_strs files = {0}, sources = {0}, frozen = {0};
    const dl_wants *lists[] = {&request->requirements, &request->constraints};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (want, lists[i]) {
            if (want->hashes.len && !hashes) {
                hashes = dl_json_add_array(object, "hashes");
            }
            if (want->hashes.len) {
                cJSON *item = dl_json_add_object(hashes, NULL);
                dl_json_add_str(item, "requirement", want->requirement.text);
                dl_json_add_strs(item, "sha256", &want->hashes);
            }
            if (want->requirement.url) {
                DL_PUSH(arena, &files, want->requirement.name);
            }
            if (want->source.form != DL_NO_SOURCE) {
                dl_strs_add(arena, &sources, want->requirement.name);
            }
        }
    }
    DL_EACH (want, &request->requirements) {
        if (want->frozen && has_gpu_extra(arena, catalog, want->requirement.name)) {
            dl_strs_add(arena, &frozen, want->requirement.name);
        }
    }
    write_list(object, "files", &files);
    write_list(object, "sources", &sources);
    write_list(object, "frozen", &frozen);
}

/* Stores which projects are locked, overridden or bound to an index, each as a list of names. */
static dl_status write_project_details(dl_arena *arena, const dl_plan_request *request,
                                       dl_index *index, cJSON *object, dl_error *err)
{
    dl_strs locked = {0}, overrides = {0};
    dl_map bound = {0};
    cJSON *indexes = NULL;
    const dl_wants *lists[] = {&request->requirements, &request->constraints};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (want, lists[i]) {
            const char *name = want->requirement.name, *place = NULL;
            if (want->locked) {
                DL_PUSH(arena, &locked, name);
            }
            if (want->overrides) {
                DL_PUSH(arena, &overrides, name);
            }
            if (!want->index || request->no_index || dl_map_get(&bound, name)) {
                continue;
            }
            dl_map_put(arena, &bound, name, want);
            DL_TRY(name_index(arena, index, want->index, false, &place, err));
            if (!indexes) {
                indexes = dl_json_add_object(object, "indexes");
            }
            cJSON *names = dl_json_get(indexes, place);
            dl_json_add_str(names ? names : dl_json_add_array(indexes, place), NULL, name);
        }
    }
    write_list(object, "locked", &locked);
    write_list(object, "overrides", &overrides);
    return DL_OK;
}

dl_status dl_request_store(dl_arena *arena, const dl_plan_request *request,
                           const dl_catalog *catalog, dl_fetcher *fetcher, dl_index *index,
                           dl_lock *lock, dl_error *err)
{
    dl_plan_request stored = *request;
    DL_TRY(name_indexes(arena, index, &stored, err));
    cJSON *object = dl_json_new(arena);
    dl_strs constraints = distinct_texts(arena, &request->constraints);
    write_options(&stored, object);
    write_list(object, "constraints", &constraints);
    write_want_details(arena, request, catalog, object);
    DL_TRY(write_project_details(arena, request, index, object, err));
    models_store(arena, request, object);
    DL_TRY(conda_store(arena, request, fetcher, object, err));

    lock->target = request->target;
    lock->recipe = request->recipe ? request->recipe->name : NULL;
    lock->requirements = distinct_texts(arena, &request->requirements);
    lock->request = object;
    return DL_OK;
}

/* Refuses an index that is a folder or a URL. A lock is untrusted, so neither its indexes nor its
 * requirements may send dlenv to a file or a host. */
static dl_status check_recorded(const char *flag, const dl_strs *indexes, dl_error *err)
{
    DL_EACH (where, indexes) {
        if (*where && (!strchr(*where, ':') || strstr(*where, "://"))) {
            dl_error_set(err, DL_EUSAGE, "the lock was made with a %s that it does not record",
                         flag);
            return dl_hint(err, "give each %s again, or the whole request", flag);
        }
    }
    return DL_OK;
}

static dl_status recall_options(dl_arena *arena, dl_plan_request *request, const cJSON *object,
                                dl_error *err)
{
    const dl_plan_request given = *request;
    read_options(arena, object, request);
    /* Each pair is one choice, so giving either option replaces both stored values. */
    if (given.toolkit || given.components) {
        request->toolkit = given.toolkit;
        request->components = given.components;
    }
    if (given.cuda_compat || given.with_driver) {
        request->cuda_compat = given.cuda_compat;
        request->with_driver = given.with_driver;
    }
    if (given.with_python) {
        request->conda = given.conda;
    }
    if (given.index_url) {
        request->no_index = given.no_index;
    }
    if (request->no_index) {
        request->index_url = given.index_url;
        request->extra_indexes = given.extra_indexes;
    }
    if (!given.index_url) {
        dl_strs primary = DL_STRS(arena, request->index_url);
        DL_TRY(check_recorded("--index-url", &primary, err));
    }
    if (given.extra_indexes.len == 0) {
        DL_TRY(check_recorded("--extra-index-url", &request->extra_indexes, err));
    }
    if (given.find_links.len == 0) {
        DL_TRY(check_recorded("--find-links", &request->find_links, err));
    }
    return DL_OK;
}

static dl_status recall_wants(dl_arena *arena, const dl_strs *texts, dl_wants *wants, dl_error *err)
{
    DL_EACH (text, texts) {
        dl_want want = {.origin = "the lock's request"};
        if (dl_requirement_parse(arena, *text, &want.requirement, err) != DL_OK) {
            return dl_wrap(err, "the lock's request");
        }
        if (want.requirement.url) {
            return dl_fail(err, DL_EUSAGE, "the lock's request has a URL for %s",
                           want.requirement.name);
        }
        DL_PUSH(arena, wants, want);
    }
    return DL_OK;
}

static void recall_want_details(dl_arena *arena, dl_plan_request *request, const cJSON *object)
{
    dl_strs frozen = dl_json_strs(arena, object, "frozen");
    DL_EACH (want, &request->requirements) {
        want->frozen = dl_strs_has(&frozen, want->requirement.name) &&
                       dl_specifier_pin(&want->requirement.specifier);
    }
    dl_map by_text = {0};
    dl_strs sources = dl_json_strs(arena, object, "sources");
    dl_wants *lists[] = {&request->constraints, &request->requirements};
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        DL_EACH (want, lists[i]) {
            dl_map_put(arena, &by_text, want->requirement.text, want);
            if (dl_strs_has(&sources, want->requirement.name) &&
                want->source.form == DL_NO_SOURCE && !want->requirement.url) {
                want->source.form = DL_FROM_LOCK;
            }
        }
    }
    const cJSON *hashes = dl_json_get(object, "hashes"), *item = NULL;
    cJSON_ArrayForEach (item, hashes) {
        const char *text = dl_json_str(item, "requirement");
        dl_want *want = text ? dl_map_get(&by_text, text) : NULL;
        if (want && want->hashes.len == 0) {
            want->hashes = dl_json_strs(arena, item, "sha256");
        }
    }
}

static void map_names(dl_arena *arena, const cJSON *object, const char *key, dl_map *to_key)
{
    dl_strs names = dl_json_strs(arena, object, key);
    DL_EACH (name, &names) {
        dl_map_put(arena, to_key, *name, key);
    }
}

/* Restores which projects are locked, overridden or bound to an index. An unrecorded index that is
 * given again is searched like any other; the pins keep its projects on it. */
static dl_status recall_project_details(dl_arena *arena, dl_plan_request *request,
                                        bool index_is_given, const cJSON *object, dl_error *err)
{
    dl_map locked = {0}, overrides = {0}, bound = {0};
    map_names(arena, object, "locked", &locked);
    map_names(arena, object, "overrides", &overrides);
    const cJSON *indexes = dl_json_get(object, "indexes"), *each = NULL;
    cJSON_ArrayForEach (each, indexes) {
        if (each->string && !(index_is_given && dl_eq(each->string, UNRECORDED))) {
            dl_strs place = DL_STRS(arena, each->string);
            DL_TRY(check_recorded("--extra-index-url", &place, err));
            map_names(arena, indexes, each->string, &bound);
        }
    }
    DL_EACH (want, &request->requirements) {
        want->index = dl_map_get(&bound, want->requirement.name);
        want->locked = dl_map_get(&locked, want->requirement.name) != NULL;
    }
    DL_EACH (want, &request->constraints) {
        want->index = dl_map_get(&bound, want->requirement.name);
        want->overrides = dl_map_get(&overrides, want->requirement.name) != NULL;
    }
    return DL_OK;
}

dl_status dl_request_recall(dl_arena *arena, dl_plan_request *request, const dl_lock *lock,
                            const dl_strs *amended, dl_error *err)
{
    const cJSON *object = lock->request;
    if (!object) {
        dl_error_set(err, DL_EUSAGE, "the lock does not record its request");
        return dl_hint(err, "give the whole request again");
    }
    dl_strs files = dl_json_strs(arena, object, "files"), missing = {0};
    DL_EACH (name, &files) {
        if (!dl_strs_has(amended, *name)) {
            DL_PUSH(arena, &missing, *name);
        }
    }
    if (missing.len > 0) {
        dl_error_set(err, DL_EUSAGE,
                     "the lock does not record the path or URL that was given for %s",
                     dl_join(arena, &missing, ", "));
        return dl_hint(err,
                       "give each such wheel again with --add, or give the whole request again");
    }
    /* The recipe's choices are stored, so the recipe itself may have changed or gone. */
    dl_recipe *recipe = DL_NEW(arena, dl_recipe);
    recipe->name = lock->recipe;
    request->recipe = recipe;
    DL_TRY(models_recall(arena, request, object, err));
    DL_TRY(conda_recall(arena, request, object, err));
    bool index_is_given = request->index_url || request->extra_indexes.len;
    DL_TRY(recall_options(arena, request, object, err));
    DL_TRY(recall_wants(arena, &lock->requirements, &request->requirements, err));
    if (request->constraints.len == 0) {
        dl_strs constraints = dl_json_strs(arena, object, "constraints");
        DL_TRY(recall_wants(arena, &constraints, &request->constraints, err));
    }
    recall_want_details(arena, request, object);
    return recall_project_details(arena, request, index_is_given, object, err);
}
