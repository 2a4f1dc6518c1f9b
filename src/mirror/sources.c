/* Builds each source's list of mirrors. */
#include "sources.h"

#define NAME_LIMIT 64
#define MIRROR_LIMIT 32
#define CONNECTION_LIMIT 64
#define EXTRA_PREFIX "extra-"

dl_status dl_source_name(dl_arena *arena, const char *text, const char **name, dl_error *err)
{
    *name = dl_lower(arena, dl_trim(arena, text));
    size_t length = strspn(*name, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
    if (length == 0 || length > NAME_LIMIT || (*name)[length] || strchr("-_.", **name)) {
        dl_error_set(err, DL_EUSAGE, "`%.80s` cannot name a source", dl_url_redact(arena, text));
        return dl_hint(err, "use up to %d letters, digits and `-_.`, as in `pytorch`", NAME_LIMIT);
    }
    if (dl_eq(*name, "url") || dl_eq(*name, "local")) {
        dl_error_set(err, DL_EUSAGE, "the source `%s` has no mirrors", *name);
        return dl_hint(err, "choose another name");
    }
    return DL_OK;
}

dl_status dl_mirror_base(dl_arena *arena, const char *text, dl_url *url, dl_error *err)
{
    text = dl_trim(arena, text);
    bool local = *text && !strstr(text, "://") && dl_exists(text);
    if (!dl_url_parse(arena, NULL, local ? dl_url_from_path(arena, text) : text, url)) {
        dl_error_set(err, DL_EUSAGE, "`%.200s` is neither a URL nor a folder",
                     dl_url_redact(arena, text));
        return dl_hint(err, "a mirror's URL starts with https://, http:// or file://");
    }
    if (url->query) {
        dl_error_set(err, DL_EUSAGE, "the mirror %s has a query", dl_url_redact(arena, text));
        return dl_hint(err, "leave out `?` and what follows; pass a token with --token");
    }
    if (!dl_ends(url->path, "/") && !dl_ends(url->path, ".html") && !dl_ends(url->path, ".htm")) {
        url->path = dl_format(arena, "%s/", url->path);
        url->text = dl_format(arena, "%s/", url->text);
    }
    return DL_OK;
}

static dl_status load_table(dl_arena *arena, const char *file, const char *key, const cJSON **table,
                            dl_error *err)
{
    const char *path = dl_format(arena, "catalog/mirrors/%s.json", file);
    cJSON *json = NULL;
    DL_TRY(dl_json_parse(arena, dl_embedded_text(path), path, &json, err));
    *table = dl_json_get(json, key);
    return DL_OK;
}

static dl_strs keys_of(dl_arena *arena, const cJSON *object)
{
    dl_strs keys = {0};
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, object) {
        DL_PUSH(arena, &keys, entry->string);
    }
    return keys;
}

static dl_status add_server(dl_mirrors *mirrors, const char *text, dl_error *err)
{
    dl_url url;
    DL_TRY(dl_mirror_base(mirrors->arena, text, &url, err));
    if (dl_ends(url.path, "/simple/")) {
        dl_error_set(err, DL_EUSAGE, "%s is one index, and --mirror stands for every source",
                     url.text);
        return dl_hint(err, "for a dlenv server leave out simple/; else give --source pypi=%s",
                       url.text);
    }
    DL_PUSH(mirrors->arena, &mirrors->servers, url);
    return DL_OK;
}

static dl_status read_choice(dl_mirrors *mirrors, const char *choice, dl_error *err)
{
    dl_arena *arena = mirrors->arena;
    const char *profile = dl_lower(arena, dl_trim(arena, choice));
    if (dl_json_get(mirrors->profiles, profile)) {
        mirrors->profile = profile;
        return DL_OK;
    }
    if (strstr(choice, "://")) {
        dl_strs urls = dl_fields(arena, choice, ",");
        DL_EACH (text, &urls) {
            DL_TRY(add_server(mirrors, *text, err));
        }
        return DL_OK;
    }
    if (dl_is_dir(choice)) {
        return add_server(mirrors, choice, err);
    }
    dl_strs names = dl_mirrors_profiles(mirrors);
    dl_error_set(err, DL_EUSAGE, "there is no mirror profile or folder `%.80s`",
                 dl_url_redact(arena, choice));
    return dl_hint(err, "choose %s, or give a dlenv server's URL with its http:// or https://",
                   dl_join(arena, &names, " or "));
}

static dl_status read_replacement(dl_mirrors *mirrors, const char *text, dl_error *err)
{
    dl_arena *arena = mirrors->arena;
    const char *equals = strchr(text, '=');
    given_mirror given = {.from = "command line"};
    if (!equals) {
        dl_error_set(err, DL_EUSAGE, "--source needs NAME=URL, not `%.200s`",
                     dl_url_redact(arena, text));
        return dl_hint(err, "`dlenv mirror list` shows the sources' names");
    }
    DL_TRY(dl_source_name(arena, dl_strndup(arena, text, (size_t)(equals - text)), &given.source,
                          err));
    DL_TRY(dl_mirror_base(arena, equals + 1, &given.url, err));
    DL_PUSH(arena, &mirrors->replacing, given);
    bool is_own = dl_json_get(dl_json_get(mirrors->context->config, "sources"), given.source);
    bool is_built_in = dl_json_get(mirrors->sources, given.source);
    const cJSON *known = NULL;
    cJSON_ArrayForEach (known, mirrors->sources) {
        /* Compare only with the common sources, or a name such as "lab" would resemble a rare
         * one. */
        bool is_common = dl_json_get(known, "probes");
        if (!is_own && !is_built_in && is_common && dl_resembles(given.source, known->string)) {
            dl_warn(&mirrors->context->events,
                    "--source %s names a source of your own, and does not replace `%s`",
                    given.source, known->string);
        }
    }
    return DL_OK;
}

/* An entry is a URL, or an object with "url" and perhaps "connections". */
static dl_status read_addition(dl_mirrors *mirrors, const char *source, const cJSON *entry,
                               dl_error *err)
{
    given_mirror given = {.from = "config"};
    const char *url = cJSON_IsString(entry) ? entry->valuestring : dl_json_str(entry, "url");
    uint64_t connections = 0;
    if (!url) {
        return dl_fail(err, DL_EUSAGE, "a mirror of `%s` has no \"url\"", source);
    }
    if (dl_json_get(entry, "connections") && (!dl_json_u64(entry, "connections", &connections) ||
                                              connections < 1 || connections > CONNECTION_LIMIT)) {
        return dl_fail(err, DL_EUSAGE, "\"connections\" of `%s` must be from 1 to %d", source,
                       CONNECTION_LIMIT);
    }
    given.connections = (unsigned)connections;
    DL_TRY(dl_source_name(mirrors->arena, source, &given.source, err));
    DL_TRY(dl_mirror_base(mirrors->arena, url, &given.url, err));
    DL_PUSH(mirrors->arena, &mirrors->added, given);
    return DL_OK;
}

static dl_status read_config(dl_mirrors *mirrors, bool chosen, dl_error *err)
{
    const cJSON *choice = dl_json_get(mirrors->context->config, "mirror");
    const cJSON *sources = dl_json_get(mirrors->context->config, "sources");
    const cJSON *list = NULL, *entry = NULL;
    if (choice && !cJSON_IsString(choice)) {
        return dl_fail(err, DL_EUSAGE, "\"mirror\" must be a profile's name or a URL");
    }
    if (!chosen) {
        DL_TRY(read_choice(mirrors, choice ? choice->valuestring : OFFICIAL_PROFILE, err));
    }
    if (sources && !cJSON_IsObject(sources)) {
        return dl_fail(err, DL_EUSAGE, "\"sources\" must map names to lists of mirrors");
    }
    cJSON_ArrayForEach (list, sources) {
        if (!cJSON_IsArray(list)) {
            DL_TRY(read_addition(mirrors, list->string, list, err));
            continue;
        }
        cJSON_ArrayForEach (entry, list) {
            DL_TRY(read_addition(mirrors, list->string, entry, err));
        }
    }
    return DL_OK;
}

dl_status dl_mirrors_open(dl_arena *arena, const dl_context *context,
                          const dl_mirror_options *options, dl_mirrors **mirrors, dl_error *err)
{
    dl_mirrors *made = DL_NEW(arena, dl_mirrors);
    *made = (dl_mirrors){.arena = arena, .context = context};
    DL_TRY(load_table(arena, "sources", "sources", &made->sources, err));
    DL_TRY(load_table(arena, "profiles", "profiles", &made->profiles, err));
    DL_TRY(load_table(arena, "hosts", "rules", &made->rules, err));
    DL_TRY(load_table(arena, "public", "indexes", &made->public_indexes, err));
    if (options->choice) {
        DL_TRY(read_choice(made, options->choice, err));
    }
    DL_EACH (text, &options->sources) {
        DL_TRY(read_replacement(made, *text, err));
    }
    if (read_config(made, options->choice != NULL, err) != DL_OK) {
        dl_error_prefix(err, "%s/config.json", context->home);
        if (*err->hint) {
            return dl_failure(err->status);
        }
        return dl_hint(err, "correct that file");
    }
    mirror_load_learned(made);
    *mirrors = made;
    return DL_OK;
}

const char *dl_mirrors_choice(const dl_mirrors *mirrors)
{
    dl_strs urls = {0};
    DL_EACH (url, &mirrors->servers) {
        DL_PUSH(mirrors->arena, &urls, url->text);
    }
    if (mirrors->profile) {
        return mirrors->profile;
    }
    return dl_join(mirrors->arena, &urls, ",");
}

dl_strs dl_mirrors_profiles(const dl_mirrors *mirrors)
{
    return keys_of(mirrors->arena, mirrors->profiles);
}

dl_strs dl_mirrors_names(const dl_mirrors *mirrors)
{
    dl_strs names = keys_of(mirrors->arena, mirrors->sources);
    DL_EACH (given, &mirrors->added) {
        dl_strs_add(mirrors->arena, &names, given->source);
    }
    DL_EACH (given, &mirrors->replacing) {
        dl_strs_add(mirrors->arena, &names, given->source);
    }
    return names;
}

bool dl_mirrors_is_replaced(const dl_mirrors *mirrors, const char *name)
{
    DL_EACH (given, &mirrors->replacing) {
        if (dl_eq(given->source, name)) {
            return true;
        }
    }
    return !mirrors->profile;
}

static dl_mirror *new_mirror(dl_mirrors *mirrors, const given_mirror *given)
{
    dl_mirror *mirror = DL_NEW(mirrors->arena, dl_mirror);
    const cJSON *rule = NULL;
    uint64_t connections = 0;
    *mirror = (dl_mirror){.url = given->url, .from = given->from};
    cJSON_ArrayForEach (rule, mirrors->rules) {
        if (dl_glob(dl_json_str(rule, "match"), given->url.text)) {
            mirror->publisher |= dl_json_bool(rule, "publisher");
            mirror->hides_absence |= dl_json_bool(rule, "hides_absence");
            mirror->names_only |= dl_json_bool(rule, "names_only");
            dl_json_u64(rule, "connections", &connections);
            if (dl_json_get(rule, "file_base")) {
                mirror->file_base = dl_json_str(rule, "file_base");
            }
            if (dl_json_get(rule, "redirects_to")) {
                mirror->redirects_to = dl_json_str(rule, "redirects_to");
            }
        }
    }
    mirror->connections = given->connections ? given->connections : (unsigned)connections;
    mirror_recall(mirrors, mirror);
    return mirror;
}

static dl_mirror *append(dl_mirrors *mirrors, dl_source *source, const given_mirror *given)
{
    DL_EACH (mirror, &source->mirrors) {
        if (dl_eq((*mirror)->url.text, given->url.text)) {
            return *mirror;
        }
    }
    dl_mirror *mirror = new_mirror(mirrors, given);
    DL_PUSH(mirrors->arena, &source->mirrors, mirror);
    return mirror;
}

static dl_status append_profile(dl_mirrors *mirrors, dl_source *source, const char *profile,
                                dl_error *err)
{
    const cJSON *lists = dl_json_get(dl_json_get(mirrors->profiles, profile), "mirrors");
    dl_strs urls = dl_json_strs(mirrors->arena, lists, source->name);
    DL_EACH (url, &urls) {
        given_mirror given = {.from = "catalog"};
        DL_TRY(dl_mirror_base(mirrors->arena, *url, &given.url, err));
        append(mirrors, source, &given);
    }
    return DL_OK;
}

static dl_status append_pip(dl_mirrors *mirrors, dl_source *source, dl_error *err)
{
    pip_settings pip;
    DL_TRY(mirror_pip_settings(mirrors->arena, &pip, err));
    given_mirror given = {.from = pip.from_uv ? "uv" : "pip"};
    bool is_publisher = !pip.index;
    if (is_publisher) {
        /* The catalog lists the publisher first among a source's public indexes. */
        dl_strs known = dl_json_strs(mirrors->arena, mirrors->public_indexes, source->name);
        pip.index = dl_format(mirrors->arena, "https://%ssimple/", known.items[0]);
    }
    if (dl_mirror_base(mirrors->arena, pip.index, &given.url, err) != DL_OK) {
        return dl_wrap(err, "%s's index", given.from);
    }
    dl_mirror *mirror = append(mirrors, source, &given);
    mirror->publisher = is_publisher;
    if (!pip.from_uv) {
        mirror->route = pip.route;
    }
    if (dl_mirrors_index_kind(mirrors, mirror->url.text) != DL_INDEX_PRIVATE) {
        return DL_OK;
    }
    /* pip's index is private, so move it ahead of the profile's mirrors and use those only for
     * files. Their pages would offer a public project in place of a private one of the same
     * name. */
    dl_mirror **list = source->mirrors.items;
    for (size_t i = source->mirrors.len - 1; i > 0; i--) {
        if (dl_eq(list[i - 1]->from, "catalog")) {
            list[i - 1]->files_only = true;
        }
        if (list[i] == mirror && list[i - 1]->files_only) {
            list[i] = list[i - 1];
            list[i - 1] = mirror;
        }
    }
    return DL_OK;
}

/* Names an extra index for the lock by its host alone, since its path may hold a user's token. */
static const char *extra_name(dl_arena *arena, const dl_url *url, const dl_strs *taken)
{
    char *host = dl_format(arena, "%.*s", NAME_LIMIT - 12, dl_lower(arena, url->host));
    for (char *c = host; (c = strpbrk(c, ":[]%")) != NULL;) {
        *c = '-';
    }
    const char *name = dl_format(arena, EXTRA_PREFIX "%s", host);
    for (unsigned number = 2; dl_strs_has(taken, name); number++) {
        name = dl_format(arena, EXTRA_PREFIX "%s-%u", host, number);
    }
    return name;
}

static dl_status read_extras(dl_mirrors *mirrors, pip_settings *pip, given_mirrors *extras,
                             dl_error *err)
{
    dl_arena *arena = mirrors->arena;
    dl_strs names = {0};
    DL_TRY(mirror_pip_settings(arena, pip, err));
    DL_EACH (text, &pip->extra_indexes) {
        given_mirror given = {.from = "pip"};
        if (dl_mirror_base(arena, *text, &given.url, err) != DL_OK) {
            return dl_wrap(err, "an extra index of pip or uv");
        }
        given.source = extra_name(arena, &given.url, &names);
        DL_PUSH(arena, &names, given.source);
        DL_PUSH(arena, extras, given);
    }
    return DL_OK;
}

static dl_status append_extra(dl_mirrors *mirrors, dl_source *source, dl_error *err)
{
    pip_settings pip;
    given_mirrors extras = {0};
    DL_TRY(read_extras(mirrors, &pip, &extras, err));
    DL_EACH (given, &extras) {
        if (dl_eq(given->source, source->name)) {
            append(mirrors, source, given)->route = pip.route;
        }
    }
    return DL_OK;
}

dl_status dl_mirrors_configured(dl_mirrors *mirrors, dl_strs *sources, dl_strs *find_links,
                                dl_error *err)
{
    dl_arena *arena = mirrors->arena;
    pip_settings pip;
    given_mirrors extras = {0};
    *sources = *find_links = (dl_strs){0};
    if (dl_mirrors_is_replaced(mirrors, DL_SOURCE_PYPI)) {
        return DL_OK;
    }
    DL_TRY(read_extras(mirrors, &pip, &extras, err));
    bool has_pypi = !pip.index || dl_mirrors_index_kind(mirrors, pip.index) == DL_INDEX_PYPI;
    DL_EACH (given, &extras) {
        dl_place known = {0};
        dl_mirrors_recognise(arena, mirrors, &given->url, &known);
        bool is_pypi = dl_mirrors_index_kind(mirrors, given->url.text) == DL_INDEX_PYPI;
        /* Skip PyTorch's indexes: a build that suits this machine may not suit the target. */
        if (!dl_eq(known.source, DL_SOURCE_PYTORCH) && !(is_pypi && has_pypi)) {
            DL_PUSH(arena, sources, given->source);
        }
    }
    DL_EACH (where, &pip.find_links) {
        const char *local = strstr(*where, "://") ? dl_url_to_path(arena, *where) : *where;
        if (!local || dl_exists(local)) {
            DL_PUSH(arena, find_links, *where);
        }
    }
    return DL_OK;
}

static void append_server(dl_mirrors *mirrors, dl_source *source, const dl_url *server,
                          const char *folder)
{
    given_mirror given = {.url = *server, .from = "server"};
    given.url.path = dl_format(mirrors->arena, "%s%s/", given.url.path,
                               dl_url_encode(mirrors->arena, dl_or(folder, source->name)));
    given.url.text = dl_format(mirrors->arena, "%s%s", given.url.origin, given.url.path);
    append(mirrors, source, &given)->served = true;
    source->replaced = source->served = true;
}

static dl_status gather(dl_mirrors *mirrors, dl_source *source, const cJSON *entry, dl_error *err)
{
    DL_EACH (given, &mirrors->replacing) {
        if (dl_eq(given->source, source->name)) {
            append(mirrors, source, given);
            source->replaced = true;
        }
    }
    if (source->replaced) {
        return DL_OK;
    }
    if (!mirrors->profile) {
        DL_EACH (server, &mirrors->servers) {
            append_server(mirrors, source, server, dl_json_str(entry, "server_path"));
        }
        return DL_OK;
    }
    DL_EACH (given, &mirrors->added) {
        if (dl_eq(given->source, source->name)) {
            append(mirrors, source, given);
        }
    }
    /* The endpoint variable replaces the profile: a private hub's names must not go to the public
     * one. */
    const char *variable = dl_json_str(entry, "endpoint_variable");
    const char *endpoint = variable ? dl_getenv(mirrors->arena, variable) : NULL;
    if (endpoint) {
        given_mirror given = {.from = variable};
        if (dl_mirror_base(mirrors->arena, endpoint, &given.url, err) != DL_OK) {
            return dl_wrap(err, "%s", variable);
        }
        append(mirrors, source, &given);
        return DL_OK;
    }
    if (dl_starts(source->name, EXTRA_PREFIX)) {
        return append_extra(mirrors, source, err);
    }
    DL_TRY(append_profile(mirrors, source, mirrors->profile, err));
    DL_TRY(append_profile(mirrors, source, OFFICIAL_PROFILE, err));
    if (!dl_json_bool(entry, "from_pip")) {
        return DL_OK;
    }
    return append_pip(mirrors, source, err);
}

/* Whether `mirror test` found `later` clearly better, which alone overrides the given order. */
static bool outranks(const dl_mirror_score *later, const dl_mirror_score *earlier)
{
    if (!earlier->tested || (later->tested && !later->reachable)) {
        return false;
    }
    return !earlier->reachable || later->bytes_per_second / 2 > earlier->bytes_per_second;
}

static void rank(dl_source *source)
{
    dl_mirror **list = source->mirrors.items;
    for (size_t i = 1; i < source->mirrors.len; i++) {
        dl_mirror *moving = list[i];
        size_t place = 0;
        while (place < i && !outranks(&moving->score, &list[place]->score)) {
            place++;
        }
        for (size_t j = i; j > place; j--) {
            list[j] = list[j - 1];
        }
        list[place] = moving;
    }
}

dl_status dl_mirrors_source(dl_mirrors *mirrors, const char *name, const dl_source **source,
                            dl_error *err)
{
    dl_arena *arena = mirrors->arena;
    if ((*source = dl_map_get(&mirrors->built, name))) {
        return DL_OK;
    }
    const cJSON *entry = dl_json_get(mirrors->sources, name);
    dl_source *made = DL_NEW(arena, dl_source);
    *made = (dl_source){.name = dl_strdup(arena, name),
                        .about = entry ? dl_json_str(entry, "about") : "your own",
                        .built_in = entry != NULL,
                        .flat_pages = dl_json_bool(entry, "flat_pages"),
                        .hides_absence = dl_json_bool(entry, "hides_absence"),
                        .link_root = dl_json_str(entry, "link_root"),
                        .probes = dl_json_strs(arena, entry, "probes")};
    DL_TRY(gather(mirrors, made, entry, err));
    if (made->mirrors.len == 0) {
        dl_strs names = dl_mirrors_names(mirrors);
        dl_error_set(err, DL_EUSAGE, "no mirror is known for the source `%s`; there are %s", name,
                     dl_join(arena, &names, ", "));
        return dl_hint(err, "give one with --source %s=URL, or `dlenv mirror add %s URL`", name,
                       name);
    }
    if (made->mirrors.len > MIRROR_LIMIT) {
        dl_error_set(err, DL_EUSAGE, "the source `%s` has over %d mirrors", name, MIRROR_LIMIT);
        return dl_hint(err, "leave some out");
    }
    mirror_prepare_hub(mirrors, made, entry);
    rank(made);
    dl_map_put(arena, &mirrors->built, made->name, made);
    *source = made;
    return DL_OK;
}

const dl_source *dl_mirrors_blobs(dl_mirrors *mirrors)
{
    if (!mirrors->blobs) {
        mirrors->blobs = DL_NEW(mirrors->arena, dl_source);
        DL_EACH (server, &mirrors->servers) {
            append_server(mirrors, mirrors->blobs, server, "blobs/sha256");
        }
    }
    return mirrors->blobs;
}

dl_mirror *dl_mirrors_of_origin(dl_mirrors *mirrors, const char *origin)
{
    dl_mirror *mirror = dl_map_get(&mirrors->origins, origin);
    given_mirror given = {.from = "lock"};
    if (!mirror &&
        dl_url_parse(mirrors->arena, NULL, dl_format(mirrors->arena, "%s/", origin), &given.url)) {
        mirror = new_mirror(mirrors, &given);
        dl_map_put(mirrors->arena, &mirrors->origins, given.url.origin, mirror);
    }
    return mirror;
}
