#include "network.h"

#define MOST_JOBS 64
#define MOST_RETRIES 1000
#define LONGEST_TIMEOUT_S 3600
/* Keys under which app->given caches these objects. No option's name starts with a space. */
#define STORE_SLOT " store"
#define FETCHER_SLOT " fetcher"

const cli_option cli_network_options[] = {
    {.name = "jobs",
     .value = "N",
     .letter = 'j',
     .env = "DLENV_JOBS",
     .help = "Download over at most this many connections (8)"},
    {.name = "limit-rate",
     .value = "SIZE",
     .env = "DLENV_LIMIT_RATE",
     .help = "Download at most this much a second, as in 20M"},
    {.name = "timeout",
     .value = "SECONDS",
     .env = "DLENV_TIMEOUT",
     .help = "Drop a connection that has stalled for this long (15)"},
    {.name = "retries",
     .value = "N",
     .env = "DLENV_RETRIES",
     .help = "Ask a failing mirror again this many times in a row (2 to 9, by the failure)"},
    {.name = "proxy",
     .value = "URL",
     .env = "DLENV_PROXY",
     .help = "Use this proxy, and not that of https_proxy or http_proxy"},
    {.name = "ca-file",
     .value = "FILE",
     .env = "DLENV_CA_FILE",
     .help = "Trust the authorities in this PEM file, and not the system's"},
    {.name = "client-cert",
     .value = "FILE",
     .env = "DLENV_CLIENT_CERT",
     .help = "Offer this PEM certificate to mirrors that ask for one"},
    {.name = "client-key",
     .value = "FILE",
     .env = "DLENV_CLIENT_KEY",
     .help = "Its private key, if that is in another file"},
    {.name = "token",
     .value = "HOST=TOKEN",
     .env = "DLENV_TOKEN",
     .repeats = true,
     .help = "Send this bearer token to that host; the variable takes several, with commas"},
    {0},
};

dl_status cli_store(cli *app, dl_store **store, dl_error *err)
{
    (void)err;
    if (!(*store = dl_map_get(&app->given, STORE_SLOT))) {
        *store = dl_store_open(app->arena, &app->context);
        dl_map_put(app->arena, &app->given, STORE_SLOT, *store);
    }
    return DL_OK;
}

/* Reads a setting from its flag, else its variable, else config.json, whose keys use `_` for
 * `-`. */
static const char *setting(const cli *app, const char *name)
{
    const char *value = cli_value(app, name);
    const cJSON *saved = dl_json_get(app->context.config, dl_replace(app->arena, name, "-", "_"));
    if (value || !saved) {
        return value;
    }
    if (cJSON_IsString(saved)) {
        return saved->valuestring;
    }
    return dl_trim(app->arena, dl_json_print(app->arena, saved));
}

static void refuse_setting(const cli *app, const char *name, dl_error *err)
{
    dl_error_set(
        err, DL_EUSAGE,
        cli_flag(app, name) ? "--%s cannot be `%.80s`" : "\"%s\" in config.json cannot be `%.80s`",
        cli_flag(app, name) ? name : dl_replace(app->arena, name, "-", "_"), setting(app, name));
}

static dl_status read_number(const cli *app, const char *name, uint64_t least, uint64_t most,
                             uint64_t *number, dl_error *err)
{
    const char *text = setting(app, name);
    if (text &&
        (!dl_parse_u64(dl_trim(app->arena, text), number) || *number < least || *number > most)) {
        refuse_setting(app, name, err);
        return dl_hint(err, "give a whole number from %" PRIu64 " to %" PRIu64, least, most);
    }
    return DL_OK;
}

static dl_status read_limits(const cli *app, dl_fetch_options *options, dl_error *err)
{
    uint64_t jobs = 0, timeout = 0, retries = UINT64_MAX;
    const char *rate = setting(app, "limit-rate");
    DL_TRY(read_number(app, "jobs", 1, MOST_JOBS, &jobs, err));
    DL_TRY(read_number(app, "timeout", 1, LONGEST_TIMEOUT_S, &timeout, err));
    DL_TRY(read_number(app, "retries", 0, MOST_RETRIES, &retries, err));
    if (rate && !dl_parse_size(dl_replace(app->arena, dl_trim(app->arena, rate), "/s", ""),
                               &options->limit_rate)) {
        refuse_setting(app, "limit-rate", err);
        return dl_hint(err, "give bytes a second, as in 500K or 20M; 0 means no limit");
    }
    options->jobs = (unsigned)jobs;
    options->timeout_ms = (uint32_t)timeout * 1000;
    options->attempts = retries == UINT64_MAX ? 0 : (unsigned)retries + 1;
    return DL_OK;
}

dl_status cli_fetch_options(cli *app, dl_fetch_options *options, dl_error *err)
{
    dl_strs tokens = cli_values(app, "token");
    *options = (dl_fetch_options){
        .mirrors = {cli_value(app, "mirror"), cli_values(app, "source")},
        .net = {.proxy = setting(app, "proxy"),
                .ca_file = setting(app, "ca-file"),
                .client_cert = setting(app, "client-cert"),
                .client_key = setting(app, "client-key")},
        .tokens = dl_fields(app->arena, dl_join(app->arena, &tokens, ","), ","),
    };
    return read_limits(app, options, err);
}

dl_status cli_fetcher(cli *app, dl_fetcher **fetcher, dl_error *err)
{
    if ((*fetcher = dl_map_get(&app->given, FETCHER_SLOT))) {
        return DL_OK;
    }
    dl_store *store = NULL;
    dl_fetch_options options;
    DL_TRY(cli_fetch_options(app, &options, err));
    DL_TRY(cli_store(app, &store, err));
    DL_TRY(dl_fetcher_open(app->arena, &app->context, store, &options, fetcher, err));
    dl_map_put(app->arena, &app->given, FETCHER_SLOT, *fetcher);
    return DL_OK;
}

dl_status cli_keep_lock(cli *app, dl_store *store, const dl_lock *lock, dl_kept kept, dl_error *err)
{
    DL_EACH (artifact, &lock->artifacts) {
        DL_PUSH(app->arena, &kept.digests, artifact->sha256);
    }
    return dl_store_keep(store, &kept, err);
}
