/* The command reference: one walk over the table, written as a man page or as Markdown. */
#include "about.h"
#include "network.h"
#include "request.h"

#define TAGLINE "offline package and mirror manager for CUDA, cuDNN and wheels"

typedef struct {
    void (*section)(dl_buf *out, const char *title);
    void (*command)(dl_buf *out, const char *name, const char *usage);
    void (*prose)(dl_buf *out, const char *text);
    void (*example)(dl_buf *out, const char *text);
    void (*terms)(dl_buf *out, const char *heading); /* starts a list of terms */
    void (*term)(dl_buf *out, const char *name, const char *meaning);
} format;

static const char *const exit_codes[] = {
    "Done",
    "Another failure",
    "Bad usage or input",
    "Nothing fits the target",
    "A network failure",
    "A wrong digest or signature",
    "A check failed",
    "No GPU to test",
};

/* Options that several commands take are described once. */
static const struct {
    const char *title;
    const cli_option *options;
} shared_tables[] = {
    {"Request options", cli_request_options},
    {"Network options", cli_network_options},
};

/* ---- The walk ---- */

static void write_options(dl_buf *out, const format *as, const cli_command *command)
{
    about_options options = about_options_of(out->arena, command);
    if (options.len) {
        as->terms(out, "Option");
    }
    DL_EACH (option, &options) {
        dl_buf name = {.arena = out->arena};
        if (option->letter) {
            dl_buf_printf(&name, "-%c, ", option->letter);
        }
        dl_buf_printf(&name, "--%s", option->name);
        if (option->value) {
            dl_buf_printf(&name, option->optional ? "[=%s]" : " %s", option->value);
        }
        as->term(out, name.data,
                 option->env ? dl_format(out->arena, "%s (or set %s)", option->help, option->env)
                             : option->help);
    }
}

static void write_own_options(dl_buf *out, const format *as, const cli_command *command)
{
    cli_command own = {0};
    dl_strs shared = {0};
    for (size_t i = 0, count = 0; i < CLI_OPTION_TABLES; i++) {
        size_t before = shared.len;
        for (size_t k = 0; k < DL_COUNT(shared_tables); k++) {
            if (command->options[i] == shared_tables[k].options) {
                DL_PUSH(out->arena, &shared, dl_lower(out->arena, shared_tables[k].title));
            }
        }
        if (shared.len == before) {
            own.options[count++] = command->options[i];
        }
    }
    write_options(out, as, &own);
    if (shared.len > 0) {
        as->prose(out, dl_format(out->arena, "It takes the %s.",
                                 dl_join(out->arena, &shared, " and the ")));
    }
}

/* A blank line ends a block, as does a change between prose and lines indented by two spaces. */
static void write_details(dl_buf *out, const format *as, const char *details)
{
    dl_strs lines = dl_lines(out->arena, details);
    for (size_t i = 0; i < lines.len;) {
        if (!*lines.items[i]) {
            i++;
            continue;
        }
        bool example = dl_starts(lines.items[i], "  ");
        dl_strs block = {0};
        for (; i < lines.len && *lines.items[i] && dl_starts(lines.items[i], "  ") == example;
             i++) {
            DL_PUSH(out->arena, &block, lines.items[i] + (example ? 2 : 0));
        }
        (example ? as->example : as->prose)(out, dl_join(out->arena, &block, "\n"));
    }
}

static void write_reference(dl_buf *out, const format *as)
{
    as->section(out, "Options of every command");
    as->prose(out, "Results go to standard output, progress and errors to standard error.\n"
                   "A flag outranks the environment, which outranks `config.json`.");
    write_options(out, as, NULL);
    for (size_t i = 0; i < DL_COUNT(shared_tables); i++) {
        as->section(out, shared_tables[i].title);
        write_options(out, as, &(cli_command){.options = {shared_tables[i].options}});
    }
    for (const cli_group *group = cli_groups; group->commands; group++) {
        if (group->title) {
            as->section(out, group->title);
        }
        for (const cli_command *command = group->commands; command->name; command++) {
            as->command(out, command->name,
                        dl_format(out->arena, "dlenv %s%s%s%s", command->name,
                                  command->options[0] ? " [OPTIONS]" : "",
                                  command->arguments ? " " : "", dl_or(command->arguments, "")));
            as->prose(out, dl_format(out->arena, "%s.", command->summary));
            write_details(out, as, dl_or(command->details, ""));
            write_own_options(out, as, command);
        }
    }
    as->section(out, "Exit status");
    as->terms(out, "Code");
    for (size_t code = 0; code < DL_COUNT(exit_codes); code++) {
        as->term(out, dl_format(out->arena, "%zu", code), exit_codes[code]);
    }
}

/* ---- roff ---- */

/* Writes text as roff lines. Each starts with \&, so that a leading . or ' is not read as a
 * request. */
static void roff_text(dl_buf *out, const char *text)
{
    dl_buf_puts(out, "\\&");
    for (const char *at = text; *at; at++) {
        static const char special[] = "\\-'`\"\n";
        static const char *const escaped[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(dq", "\n\\&"};
        const char *found = strchr(special, *at);
        if (found) {
            dl_buf_puts(out, escaped[found - special]);
        } else {
            dl_buf_putc(out, *at);
        }
    }
    dl_buf_putc(out, '\n');
}

static void man_section(dl_buf *out, const char *title)
{
    dl_buf_puts(out, ".SH ");
    for (; *title; title++) {
        dl_buf_putc(out, (char)(*title >= 'a' && *title <= 'z' ? *title - 'a' + 'A' : *title));
    }
    dl_buf_putc(out, '\n');
}

static void man_command(dl_buf *out, const char *name, const char *usage)
{
    (void)name;
    dl_buf_puts(out, ".SS ");
    roff_text(out, usage);
}

static void man_prose(dl_buf *out, const char *text)
{
    dl_buf_puts(out, ".PP\n");
    roff_text(out, text);
}

static void man_example(dl_buf *out, const char *text)
{
    dl_buf_puts(out, ".IP\n.EX\n");
    roff_text(out, text);
    dl_buf_puts(out, ".EE\n");
}

static void man_terms(dl_buf *out, const char *heading)
{
    (void)out; /* no heading is needed: each term starts its own paragraph */
    (void)heading;
}

static void man_term(dl_buf *out, const char *name, const char *meaning)
{
    dl_buf_puts(out, ".TP\n.B ");
    roff_text(out, name);
    roff_text(out, meaning);
}

void about_man_page(dl_buf *out)
{
    dl_buf_puts(out,
                ".TH DLENV 1 \"\" \"dlenv " DLENV_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
                ".SH NAME\ndlenv \\- " TAGLINE "\n"
                ".SH SYNOPSIS\n.B dlenv\n.I COMMAND\n.RI [ OPTIONS \"] [\" ARGUMENTS ]\n"
                ".SH DESCRIPTION\n"
                "On a machine with a network,\n.B dlenv bundle\n"
                "works out which CUDA toolkit, cuDNN, Python and wheels fit a GPU machine, and\n"
                "writes them into one folder.\nOn the GPU machine,\n.B dlenv install\n"
                "verifies that folder, installs it and tests the result, with no network.\n");
    write_reference(
        out, &(format){man_section, man_command, man_prose, man_example, man_terms, man_term});
}

/* ---- Markdown ---- */

/* Escapes <, * and \ outside `code`, so that they are not read as markup. */
static const char *markdown_text(dl_arena *arena, const char *text)
{
    dl_buf escaped = {.arena = arena};
    bool in_code = false;
    for (; *text; text++) {
        in_code ^= *text == '`';
        if (!in_code && strchr("<*\\", *text)) {
            dl_buf_putc(&escaped, '\\');
        }
        dl_buf_putc(&escaped, *text);
    }
    return dl_buf_str(&escaped);
}

static void markdown_section(dl_buf *out, const char *title)
{
    dl_buf_printf(out, "\n## %s\n", title);
}

static void markdown_example(dl_buf *out, const char *text)
{
    dl_buf_printf(out, "\n```\n%s\n```\n", text);
}

static void markdown_command(dl_buf *out, const char *name, const char *usage)
{
    dl_buf_printf(out, "\n### %s\n", name);
    markdown_example(out, usage);
}

static void markdown_prose(dl_buf *out, const char *text)
{
    dl_buf_printf(out, "\n%s\n", markdown_text(out->arena, text));
}

static void markdown_terms(dl_buf *out, const char *heading)
{
    dl_buf_printf(out, "\n| %s | Meaning |\n|---|---|\n", heading);
}

static void markdown_term(dl_buf *out, const char *name, const char *meaning)
{
    dl_buf_printf(out, "| `%s` | %s |\n", dl_replace(out->arena, name, "|", "\\|"),
                  dl_replace(out->arena, markdown_text(out->arena, meaning), "|", "\\|"));
}

void about_markdown(dl_buf *out)
{
    dl_buf_puts(out, "# Commands\n\nThis page is the output of `dlenv manual`; `make docs` "
                     "rewrites it.\n\n| Command | Does |\n|---|---|\n");
    about_commands commands = about_all_commands(out->arena);
    DL_EACH (command, &commands) {
        dl_buf_printf(out, "| [`%s`](#%s) | %s |\n", command->name,
                      dl_replace(out->arena, command->name, " ", "-"),
                      markdown_text(out->arena, command->summary));
    }
    write_reference(out, &(format){markdown_section, markdown_command, markdown_prose,
                                   markdown_example, markdown_terms, markdown_term});
}
