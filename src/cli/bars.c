#include "frame.h"

#define MOST_BARS 10
#define FRAME_MS 100
#define SAMPLE_MS 500
#define BAR_WIDTH 16
#define FIGURES_WIDTH (BAR_WIDTH + 48)

typedef struct {
    char name[256];
    uint64_t done, total;
    uint64_t sampled_done, sampled_ms;
    double speed; /* bytes a second, smoothed; 0 until measured */
} task;

struct cli_bars {
    task tasks[MOST_BARS];
    size_t count, lines_drawn;
    uint64_t drawn_ms;
};

cli_bars *cli_bars_new(dl_arena *arena)
{
    cli_bars *bars = DL_NEW(arena, cli_bars);
    bars->drawn_ms = dl_clock_ms();
    return bars;
}

void cli_bars_erase(cli_bars *bars)
{
    if (bars->lines_drawn > 0) {
        fprintf(stderr, "\033[%zuA\r\033[J", bars->lines_drawn);
        fflush(stderr);
        bars->lines_drawn = 0;
    }
}

static void measure(task *each, uint64_t now)
{
    if (each->done < each->sampled_done) {
        each->sampled_done = each->done; /* the task restarted */
    }
    if (now - each->sampled_ms >= SAMPLE_MS) {
        double speed =
            (double)(each->done - each->sampled_done) * 1000 / (double)(now - each->sampled_ms);
        each->speed = each->speed > 0 ? 0.7 * each->speed + 0.3 * speed : speed;
        each->sampled_done = each->done;
        each->sampled_ms = now;
    }
}

static const char *figures(dl_arena *arena, const task *each)
{
    dl_buf out = {.arena = arena};
    bool bounded = each->total > 0 && each->total >= each->done;
    if (bounded) {
        int filled = (int)((double)each->done / (double)each->total * BAR_WIDTH);
        dl_buf_printf(&out, " [%-*.*s] %10s / %-10s", BAR_WIDTH, filled,
                      "================", dl_format_size(arena, each->done),
                      dl_format_size(arena, each->total));
    } else {
        dl_buf_printf(&out, " %s", dl_format_size(arena, each->done));
    }
    if (each->speed >= 1) {
        dl_buf_printf(&out, " %10s/s", dl_format_size(arena, (uint64_t)each->speed));
        uint64_t left = 0;
        if (bounded) {
            left = (uint64_t)((double)(each->total - each->done) / each->speed);
        }
        if (left >= 3600) {
            dl_buf_printf(&out, " %" PRIu64 "h%02" PRIu64 "m", left / 3600, left / 60 % 60);
        } else if (bounded) {
            dl_buf_printf(&out, " %" PRIu64 "m%02" PRIu64 "s", left / 60, left % 60);
        }
    }
    return dl_buf_str(&out);
}

static char *cut(char *text, size_t width)
{
    for (size_t length = strlen(text); cli_text_width(text) > width;) {
        while (((unsigned char)text[--length] & 0xC0) == 0x80) {
        }
        text[length] = '\0';
    }
    return text;
}

static void draw(cli_bars *bars, uint64_t now)
{
    DL_SCRATCH(scratch);
    size_t width = DL_MAX(dl_terminal_width(stderr), 2) - 1; /* never wrap: erasing counts lines */
    size_t name_width = DL_MIN(DL_MAX(width, FIGURES_WIDTH + 14) - FIGURES_WIDTH, 56);
    dl_buf frame = {.arena = scratch};
    if (bars->lines_drawn > 0) {
        dl_buf_printf(&frame, "\033[%zuA\r", bars->lines_drawn);
    }
    for (size_t i = 0; i < bars->count; i++) {
        task *each = &bars->tasks[i];
        measure(each, now);
        const char *name = cut(dl_printable(scratch, each->name), name_width);
        char *line = dl_format(scratch, "%s%*s%s", name, (int)(name_width - cli_text_width(name)),
                               "", figures(scratch, each));
        dl_buf_printf(&frame, "%s\033[K\n", cut(line, width));
    }
    fprintf(stderr, "%s\033[J", dl_buf_str(&frame));
    fflush(stderr);
    bars->lines_drawn = bars->count;
    bars->drawn_ms = now;
}

void cli_bars_update(cli_bars *bars, const dl_event *event)
{
    uint64_t now = dl_clock_ms();
    size_t at = 0;
    while (at < bars->count &&
           strncmp(bars->tasks[at].name, event->text, sizeof bars->tasks[at].name - 1) != 0) {
        at++;
    }
    if (event->kind == DL_EVENT_FINISHED) {
        if (at < bars->count) {
            bars->count--;
            memmove(&bars->tasks[at], &bars->tasks[at + 1], (bars->count - at) * sizeof(task));
            cli_bars_erase(bars);
        }
        return;
    }
    if (at == MOST_BARS) {
        return;
    }
    task *each = &bars->tasks[at];
    if (at == bars->count) {
        *each = (task){.sampled_done = event->done, .sampled_ms = now};
        snprintf(each->name, sizeof each->name, "%s", event->text);
        bars->count++;
    }
    each->done = event->done;
    each->total = event->total;
    if (now - bars->drawn_ms >= FRAME_MS) {
        draw(bars, now);
    }
}
