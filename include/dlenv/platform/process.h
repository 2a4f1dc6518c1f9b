/* Other programs, run by argument vector and never through a shell. */
#ifndef DLENV_PLATFORM_PROCESS_H
#define DLENV_PLATFORM_PROCESS_H

#include "dlenv/base.h"

typedef enum {
    DL_OUTPUT_CAPTURE, /* into the result; no input */
    DL_OUTPUT_MERGE,   /* both streams into `out`; no input */
    DL_OUTPUT_STDERR,  /* both streams to our stderr, as progress; no input */
    DL_OUTPUT_INHERIT, /* our own three streams */
} dl_output;

typedef struct {
    dl_strs argv;    /* the first is a path, or a name on PATH */
    dl_strs env;     /* changes to our environment: "NAME=value" sets, "NAME" removes */
    const char *dir; /* NULL for the current one */
    dl_output output;
    /* With DL_OUTPUT_INHERIT: leaves all signal handling to the program. Where the system allows,
     * the program replaces this process. */
    bool takes_over;
    uint32_t timeout_ms;  /* 0 for none; kills the program and its children */
    const char *raw_tail; /* Windows: appended to the command line unquoted, as NSIS's /D= needs */
    bool env_is_whole;    /* `env` is the whole environment; nothing is inherited */
    bool isolated;        /* run with no network; requires dl_can_isolate */
    dl_strs hidden;       /* files and folders that appear empty to an isolated program */
} dl_command;

typedef struct {
    int exit_code; /* 128 + the signal after a crash; on Windows, the raw status */
    bool crashed, timed_out;
    const char *out, *err; /* never NULL; at most the last 4 MiB of each */
} dl_outcome;

/* Fails only if the program cannot be started, or after Ctrl-C. */
dl_status dl_run(dl_arena *arena, const dl_command *command, dl_outcome *outcome, dl_error *err);

/* Whether this system lets this user run a program isolated. */
bool dl_can_isolate(void);

/* Writes a program's output to a new log file in the home, or else in the temporary folder. Returns
 * the file's path, or NULL if neither can be written. */
const char *dl_save_log(dl_arena *arena, const dl_context *context, const char *stem,
                        const char *text);
/* Returns the last lines of a program's output, for a message. Each is preceded by a newline. */
const char *dl_last_lines(dl_arena *arena, const char *text) DL_NONNULL;

/* The first program of that name on PATH (".exe" is implied on Windows), or NULL. */
const char *dl_which(dl_arena *arena, const char *name);

#endif
