/* All text for people: results on stdout, events and errors on stderr. */
#include <errno.h>

#include "frame.h"

struct cli_console {
    dl_mutex *mutex;
    cli_bars *bars; /* NULL without a terminal */
    bool quiet, verbose, colour;
    int lost; /* the errno of the first write to stdout that failed */
};

static void put_styled(const struct cli_console *console, FILE *stream, cli_style style,
                       const char *text)
{
    static const char *const codes[] = {
        [CLI_BOLD] = "1", [CLI_GOOD] = "1;32", [CLI_CAUTION] = "1;33", [CLI_BAD] = "1;31"};
    if (console->colour && dl_terminal_width(stream) > 0) {
        fprintf(stream, "\033[%sm%s\033[0m", codes[style], text);
    } else {
        fputs(text, stream);
    }
}

/* Locks the console and erases the progress bars, before a write. */
static void begin(struct cli_console *console)
{
    dl_mutex_lock(console->mutex);
    if (console->bars) {
        cli_bars_erase(console->bars);
    }
}

static void end(struct cli_console *console)
{
    if (!console->lost && ferror(stdout)) {
        console->lost = errno ? errno : EIO;
    }
    dl_mutex_unlock(console->mutex);
}

static void say(struct cli_console *console, cli_style style, const char *label, const char *text)
{
    DL_SCRATCH(scratch);
    begin(console);
    fflush(stdout); /* preserves the order if both streams go to the same place */
    if (label) {
        put_styled(console, stderr, style, label);
    }
    fprintf(stderr, "%s%s\n", label ? " " : "", dl_printable(scratch, text));
    fflush(stderr);
    end(console);
}

static void on_event(void *user, const dl_event *event)
{
    struct cli_console *console = user;
    if (event->kind == DL_EVENT_WARNING) {
        say(console, CLI_CAUTION, "warning:", event->text);
    } else if (event->kind == DL_EVENT_STEP || event->kind == DL_EVENT_DETAIL) {
        if (console->verbose || (event->kind == DL_EVENT_STEP && !console->quiet)) {
            say(console, CLI_BOLD, NULL, event->text);
        }
    } else if (console->bars) {
        dl_mutex_lock(console->mutex);
        cli_bars_update(console->bars, event);
        dl_mutex_unlock(console->mutex);
    }
}

void cli_console_open(cli *app)
{
    bool dumb = dl_eq(dl_getenv(app->arena, "TERM"), "dumb");
    bool draws = !app->quiet && !dumb && dl_terminal_width(stderr) > 0;
    app->console = DL_NEW(app->arena, struct cli_console);
    *app->console = (struct cli_console){
        .mutex = dl_mutex_new(app->arena),
        .bars = draws ? cli_bars_new(app->arena) : NULL,
        .quiet = app->quiet,
        .verbose = cli_flag(app, "verbose"),
        .colour = !dumb && !dl_getenv(app->arena, "NO_COLOR"),
    };
    app->context.events = (dl_events){on_event, app->console};
}

void cli_console_clear(cli *app)
{
    begin(app->console);
    dl_mutex_unlock(app->console->mutex);
}

bool cli_console_flush(cli *app)
{
    begin(app->console);
    fflush(stdout);
    end(app->console);
    /* Do not report a closed pipe, which is EPIPE, or EINVAL on Windows. */
    int lost = app->console->lost;
    if (lost && lost != EPIPE && lost != EINVAL) {
        say(app->console, CLI_BAD,
            "error:", dl_format(app->arena, "cannot write to standard output: %s", strerror(lost)));
    }
    return !lost;
}

void cli_console_error(cli *app, const dl_error *err)
{
    say(app->console, CLI_BAD, "error:", err->message);
    if (*err->hint) {
        say(app->console, CLI_BOLD, "hint:", err->hint);
    }
}

void cli_print_raw(cli *app, const char *text)
{
    if (!app->json) {
        begin(app->console);
        fputs(text, stdout);
        if (app->console->bars) {
            fflush(stdout);
        }
        end(app->console);
    }
}

void cli_print(cli *app, const char *format, ...)
{
    DL_SCRATCH(scratch);
    va_list args;
    va_start(args, format);
    cli_print_raw(app, dl_printable(scratch, dl_vformat(scratch, format, args)));
    va_end(args);
}

void cli_print_styled(cli *app, cli_style style, const char *text)
{
    DL_SCRATCH(scratch);
    if (!app->json) {
        begin(app->console);
        put_styled(app->console, stdout, style, dl_printable(scratch, text));
        end(app->console);
    }
}

bool cli_confirm(cli *app, const char *question)
{
    DL_SCRATCH(scratch);
    if (dl_terminal_width(stdin) == 0 || dl_terminal_width(stderr) == 0) {
        return false;
    }
    cli_console_clear(app);
    fflush(stdout);
    fprintf(stderr, "%s [y/N] ", dl_printable(scratch, question));
    fflush(stderr);
    char line[64];
    const char *answer = fgets(line, sizeof line, stdin) ? dl_trim(scratch, line) : "";
    return dl_eq_nocase(answer, "y") || dl_eq_nocase(answer, "yes");
}
