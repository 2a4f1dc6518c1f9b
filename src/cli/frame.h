/* The code that surrounds every command: parsing, help and the console. */
#ifndef DLENV_SRC_CLI_FRAME_H
#define DLENV_SRC_CLI_FRAME_H

#include "cli.h"

/* Sets the command (NULL if none was named), its arguments and its options. If `words` give only
 * the first word of a two-word command, that word is left in `app->args`. */
dl_status cli_parse(cli *app, const dl_strs *words, dl_error *err);
dl_status cli_check_arguments(const cli *app, dl_error *err);

/* Lists the commands; with a `family` such as "mirror", only those that start with it. */
void cli_help_overview(cli *app, const char *family);
void cli_help_command(cli *app, const cli_command *command);

/* Sets the home and reads config.json. */
dl_status cli_load_settings(cli *app, dl_error *err);

/* Makes the console, and points the context's events at it. */
void cli_console_open(cli *app);
/* Takes the progress bars off the screen. */
void cli_console_clear(cli *app);
/* Flushes stdout. If any output was lost, returns false and, except for a closed pipe, says why. */
bool cli_console_flush(cli *app);
void cli_console_error(cli *app, const dl_error *err);

/* Progress bars on stderr. The caller serialises the calls. */
typedef struct cli_bars cli_bars;
cli_bars *cli_bars_new(dl_arena *arena);
void cli_bars_update(cli_bars *bars, const dl_event *event);
void cli_bars_erase(cli_bars *bars);

/* Returns the number of terminal columns that the text occupies. */
size_t cli_text_width(const char *text);

#endif
