/* `serve`. */
#include "serve.h"
#include "dlenv/catalog.h"
#include "dlenv/serve.h"
#include "network.h"

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "8080"
#define TOKEN_LIMIT 1024

const cli_option cli_serve_options[] = {
    {.name = "listen",
     .value = "ADDR:PORT",
     .env = "DLENV_LISTEN",
     .help = "Listen here (127.0.0.1:8080); port 0 takes a free one"},
    {.name = "tls-cert",
     .value = "FILE",
     .help = "Speak HTTPS, with this PEM certificate and its chain"},
    {.name = "tls-key", .value = "FILE", .help = "Its private key (default: in the same file)"},
    {.name = "pull-through", .help = "Fetch what the store lacks from this home's sources"},
    {.name = "remote",
     .value = "REMOTE",
     .env = "DLENV_REMOTE",
     .help = "Keep stacks and files in this bucket or folder, with the store as a cache"},
    {.name = "max-size", .value = "SIZE", .help = "Evict the least used files above this size"},
    {.name = "index-ttl", .value = "SECONDS", .help = "Ask again for a page this old (600)"},
    {.name = "read-token-file", .value = "FILE", .help = "Require the token in this file to read"},
    {.name = "write-token-file",
     .value = "FILE",
     .help = "Take pushes that have this file's token"},
    {.name = "read-token",
     .value = "TOKEN",
     .env = "DLENV_READ_TOKEN",
     .help = "The read token itself; other users can see a command line"},
    {.name = "write-token",
     .value = "TOKEN",
     .env = "DLENV_WRITE_TOKEN",
     .help = "The write token itself"},
    {.name = "max-upload", .value = "SIZE", .help = "Refuse a pushed file over this size (16G)"},
    {.name = "max-connections", .value = "N", .help = "Keep at most this many open (1000)"},
    {.name = "idle-timeout", .value = "SECONDS", .help = "Close one that is silent this long (60)"},
    {.name = "access-log", .value = "FILE", .help = "Append a line a request here, not to stderr"},
    {0},
};

/* Parses --listen: "HOST:PORT", "[IPV6]:PORT", or either half alone. */
static dl_status read_listen(const cli *app, dl_serve_options *options, dl_error *err)
{
    const char *given = cli_value(app, "listen");
    const char *text = dl_trim(app->arena, dl_or(given, ""));
    uint64_t port = 0;
    bool bracketed = *text == '[';
    size_t length = 0;
    if (!dl_parse_u64(text, &port)) {
        length = strcspn(text + bracketed, bracketed ? "]" : ":");
    }
    const char *rest = text + bracketed + length;
    rest += *rest == ']';
    rest += *rest == ':';
    options->host = length ? dl_strndup(app->arena, text + bracketed, length) : DEFAULT_HOST;
    options->port = *rest ? rest : DEFAULT_PORT;
    if (!dl_parse_u64(options->port, &port) || port > UINT16_MAX) {
        dl_error_set(err, DL_EUSAGE, "--listen cannot be `%.80s`", text);
        return dl_hint(err, "give ADDR:PORT, as in 127.0.0.1:8080, 0.0.0.0:8080 or [::]:8080");
    }
    return DL_OK;
}

static dl_status read_token(const cli *app, const char *name, const char **token, dl_error *err)
{
    const char *file = cli_value(app, dl_format(app->arena, "%s-file", name));
    char *text = NULL;
    if (file) {
        DL_TRY(dl_read_text(app->arena, file, 64 * DL_KIB, &text, err));
    }
    *token = file ? text : cli_value(app, name);
    if (!*token) {
        return DL_OK;
    }
    *token = dl_trim(app->arena, *token);
    bool good = **token && strlen(*token) <= TOKEN_LIMIT;
    for (const char *c = *token; *c; c++) {
        good = good && *c > ' ' && *c <= '~' && *c != ','; /* DLENV_TOKEN is split at commas */
    }
    if (!good) {
        dl_error_set(err, DL_EUSAGE,
                     "%s%s must hold one token: up to %d ASCII characters, with no "
                     "blank or comma",
                     file ? "" : "--", dl_or(file, name), TOKEN_LIMIT);
        return dl_hint(err, "make one with `openssl rand -hex 24`");
    }
    return DL_OK;
}

static dl_status read_size(const cli *app, const char *name, uint64_t *size, dl_error *err)
{
    const char *text = cli_value(app, name);
    if (text && (!dl_parse_size(dl_trim(app->arena, text), size) || *size == 0)) {
        dl_error_set(err, DL_EUSAGE, "--%s cannot be `%.80s`", name, text);
        return dl_hint(err, "give a size, as in 500M or 2T");
    }
    return DL_OK;
}

static dl_status read_options(cli *app, dl_serve_options *options, dl_error *err)
{
    uint64_t connections = 1000, idle = 60;
    *options = (dl_serve_options){.pull_through = cli_flag(app, "pull-through"),
                                  .remote = cli_value(app, "remote"),
                                  .index_ttl_s = 600,
                                  .max_upload = 16 * DL_GIB};
    DL_TRY(read_listen(app, options, err));
    options->tls_certificate = cli_value(app, "tls-cert");
    options->tls_key = cli_value(app, "tls-key");
    if (options->tls_key && !options->tls_certificate) {
        dl_error_set(err, DL_EUSAGE, "--tls-key is given without a certificate");
        return dl_hint(err, "add --tls-cert FILE");
    }
    if (!options->tls_key) {
        options->tls_key = options->tls_certificate;
    }
    DL_TRY(read_token(app, "read-token", &options->read_token, err));
    DL_TRY(read_token(app, "write-token", &options->write_token, err));
    if (options->read_token && dl_eq(options->read_token, options->write_token)) {
        dl_error_set(err, DL_EUSAGE, "the read token is the write token, so readers could push");
        return dl_hint(err, "give two different tokens");
    }
    DL_TRY(read_size(app, "max-size", &options->max_size, err));
    DL_TRY(read_size(app, "max-upload", &options->max_upload, err));
    DL_TRY(cli_number(app, "index-ttl", 0, UINT32_MAX, &options->index_ttl_s, err));
    DL_TRY(cli_number(app, "max-connections", 1, 20000, &connections, err));
    DL_TRY(cli_number(app, "idle-timeout", 1, 86400, &idle, err));
    options->max_connections = (unsigned)connections;
    options->idle_timeout_s = (unsigned)idle;
    return cli_fetch_options(app, &options->fetch, err);
}

static dl_status read_known(cli *app, dl_artifacts *known, dl_error *err)
{
    dl_db *db = NULL;
    dl_catalog *catalog = NULL;
    dl_catalog_file_list downloads = {0};
    DL_TRY(cli_db(app, &db, err));
    DL_TRY(dl_catalog_open(app->arena, &app->context, db, &catalog, err));
    DL_TRY(dl_catalog_files_like(app->arena, catalog, &(dl_catalog_file){0}, &downloads, err));
    DL_EACH (each, &downloads) {
        if (each->sha256) {
            DL_PUSH(app->arena, known,
                    {.source = each->source, .path = each->path, .sha256 = each->sha256});
        }
    }
    return DL_OK;
}

typedef struct {
    cli *app;
    dl_mutex *mutex;
    dl_file *file; /* or NULL */
    bool warned;
} access_log;

static void write_log(void *user, const char *line)
{
    DL_SCRATCH(scratch);
    access_log *log = user;
    const dl_events *events = &log->app->context.events;
    if (!log->file) {
        dl_step(events, "%s", line);
        return;
    }
    const char *text = dl_format(scratch, "%s\n", line);
    uint64_t end = 0;
    dl_error err;
    dl_mutex_lock(log->mutex);
    /* Look up the end each time, so that another program can truncate the log. */
    bool failed = dl_file_size(log->file, &end, &err) != DL_OK ||
                  dl_file_write_at(log->file, text, strlen(text), end, &err) != DL_OK;
    if (failed && !log->warned) {
        dl_warn(events, "%s", err.message);
    }
    log->warned = failed;
    dl_mutex_unlock(log->mutex);
}

dl_status cli_run_serve(cli *app, dl_error *err)
{
    dl_serve_options options;
    access_log log = {.app = app, .mutex = dl_mutex_new(app->arena)};
    const char *log_path = cli_value(app, "access-log");
    DL_TRY(read_options(app, &options, err));
    if (options.pull_through) {
        DL_TRY(read_known(app, &options.known, err));
    }
    if (log_path) {
        DL_TRY(dl_file_open(app->arena, log_path, DL_OPEN_UPDATE, &log.file, err));
    }
    options.log = log_path || !app->quiet ? write_log : NULL;
    options.log_user = &log;

    DL_SCRATCH(running);
    dl_server *server = NULL;
    DL_TRY(dl_server_start(running, &app->context, &options, &server, err));
    const char *news =
        dl_format(running, "Serving %s at %s/", app->context.home, dl_server_url(server));
    if (app->json) {
        dl_step(&app->context.events, "%s", news); /* JSON is printed only on exit */
    }
    cli_print(app, "%s\n", news);
    fflush(stdout);
    dl_json_add_str(app->result, "url", dl_server_url(server));
    return dl_server_run(server, err);
}
