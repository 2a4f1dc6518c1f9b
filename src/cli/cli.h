/* How a command is defined, and the services that the CLI provides to it. */
#ifndef DLENV_SRC_CLI_CLI_H
#define DLENV_SRC_CLI_CLI_H

#include "dlenv/db.h"
#include "dlenv/target.h"

typedef struct {
    const char *name;  /* without dashes; NULL ends a table */
    const char *value; /* its value in help ("FILE", "DIR", "linux|windows"); NULL for a switch */
    const char *help;
    char letter;     /* the short form, or 0 */
    const char *env; /* an environment variable that also sets it, or NULL */
    bool repeats;
    bool optional; /* the value may be left out, and is then "" */
} cli_option;

typedef struct cli cli;

#define CLI_MANY 100000
#define CLI_OPTION_TABLES 5

typedef struct {
    const char *name;      /* "lock", or two words: "mirror test". NULL ends a table. */
    const char *arguments; /* for the usage line: "REQUEST...", or NULL */
    const char *summary;   /* one line: capital first, no full stop */
    const char *details;   /* paragraphs and examples for --help and the manual, or NULL */
    size_t min_args, max_args;
    bool wraps; /* the arguments from the first on are another program's command line */
    const cli_option *options[CLI_OPTION_TABLES]; /* the global ones are implied */
    dl_status (*run)(cli *app, dl_error *err);
} cli_command;

typedef struct {
    const char *title; /* NULL to continue the previous group */
    const cli_command *commands;
} cli_group;

/* The state of a running command. `arena` owns all of it, and lives until the command ends. */
struct cli {
    dl_arena *arena;
    dl_context context;
    const cli_command *command;
    dl_strs args;  /* the positional arguments, with all that follows "--" */
    bool json;     /* --json */
    bool quiet;    /* --quiet */
    cJSON *result; /* always fill it in; --json prints it, adding "error" on failure */
    int exit_code; /* if set on success, the process exits with it */
    dl_map given;  /* option name to dl_strs */
    dl_db *db;     /* use cli_db */
    const dl_target *group_target; /* replaces --host while one group of a fleet is planned */
    cJSON *held_config;
    struct cli_console *console;
};

/* The command table, in the order of the help; a NULL title ends it. */
extern const cli_group cli_groups[];
extern const cli_option cli_global_options[];

/* These read options by name. The command line takes precedence over the environment variable. */
bool cli_flag(const cli *app, const char *name);
/* Returns NULL if the option was not given. */
const char *cli_value(const cli *app, const char *name);
dl_strs cli_values(const cli *app, const char *name);
/* Fails with a usage error if the option was not given. */
dl_status cli_require(const cli *app, const char *name, const char **value, dl_error *err);
/* Leaves *number unchanged if the option was not given. */
dl_status cli_number(const cli *app, const char *name, uint64_t least, uint64_t most,
                     uint64_t *number, dl_error *err);

/* Opens the database on first use. */
dl_status cli_db(cli *app, dl_db **db, dl_error *err);
/* Sets one top-level key of config.json to a copy of `value`, or removes it for NULL. */
dl_status cli_config_set(cli *app, const char *key, const cJSON *value, dl_error *err);
/* Rereads config.json, and locks it against other processes until the command ends. Call it before
 * deriving a new value from the old one. */
dl_status cli_config_hold(cli *app, dl_error *err);

/* Prints to stdout, or nothing under --json. Control codes in the text are replaced. */
void cli_print(cli *app, const char *format, ...) DL_PRINTF(2, 3);
/* Like cli_print, but byte for byte: for text that a program will read. */
void cli_print_raw(cli *app, const char *text);
typedef enum { CLI_BOLD, CLI_GOOD, CLI_CAUTION, CLI_BAD } cli_style;
void cli_print_styled(cli *app, cli_style style, const char *text);
/* Asks a yes/no question on the terminal. Returns false, without asking, if there is none. */
bool cli_confirm(cli *app, const char *question);

/* Aligned columns. Rows copy their cells; a NULL cell is empty. */
typedef struct {
    dl_arena *arena;
    DL_VEC(dl_strs) rows;
} cli_table;

void cli_table_add(cli_table *table, dl_strs cells);
#define CLI_ROW(table, ...) cli_table_add(table, DL_STRS((table)->arena, __VA_ARGS__))
void cli_table_print(cli *app, const cli_table *table);

#endif
