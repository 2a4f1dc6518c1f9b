/* Writes an environment as a shell script. Every path goes through dl_shell_quote, and none is
 * written into a comment. */
#include "conda.h"
#include "dlenv/target/probe.h"
#include "models.h"

#define ADDED DL_ADDED_VARIABLE
#define OLD "DLENV_OLD_"

dl_status dl_shell_parse(const char *name, dl_shell *shell, dl_error *err)
{
    static const struct {
        const char *name;
        dl_shell shell;
    } known[] = {
        {"sh", DL_SHELL_SH},           {"bash", DL_SHELL_SH},
        {"zsh", DL_SHELL_SH},          {"dash", DL_SHELL_SH},
        {"ksh", DL_SHELL_SH},          {"fish", DL_SHELL_FISH},
        {"cmd", DL_SHELL_CMD},         {"powershell", DL_SHELL_POWERSHELL},
        {"pwsh", DL_SHELL_POWERSHELL},
    };
    for (size_t i = 0; i < DL_COUNT(known); i++) {
        if (dl_eq_nocase(name, known[i].name)) {
            *shell = known[i].shell;
            return DL_OK;
        }
    }
    dl_error_set(err, DL_EUSAGE, "dlenv writes no script for the shell \"%s\"", name);
    return dl_hint(err, "choose sh, bash, zsh, fish, cmd or powershell, or use `dlenv run`");
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80) {
        text++;
    }
    return !*text;
}

/* The result is all ASCII, because Windows PowerShell reads a script as ANSI, and a program's
 * output in the OEM code page. That also escapes typographic quotes, which would end the string. */
static const char *quote_powershell(dl_arena *arena, const char *text)
{
    if (is_ascii(text)) {
        return dl_format(arena, "'%s'", dl_replace(arena, text, "'", "''"));
    }
    dl_buf escaped = {.arena = arena};
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        dl_buf_printf(&escaped, *c >= 0x80 || *c == '%' || *c == '\'' ? "%%%02X" : "%c", *c);
    }
    return dl_format(arena, "([Uri]::UnescapeDataString('%s'))", escaped.data);
}

const char *dl_shell_quote(dl_arena *arena, dl_shell shell, const char *text)
{
    switch (shell) {
    case DL_SHELL_FISH:
        text = dl_replace(arena, dl_replace(arena, text, "\\", "\\\\"), "'", "\\'");
        return dl_format(arena, "'%s'", text);
    case DL_SHELL_CMD: /* no name on Windows has a double quote */
        return dl_format(arena, "\"%s\"", dl_replace(arena, text, "%", "%%"));
    case DL_SHELL_POWERSHELL:
        return quote_powershell(arena, text);
    default:
        return dl_quote_sh(arena, text);
    }
}

typedef struct {
    const char *functions; /* helper functions, and the start of `deactivate` */
    const char *restore;   /* restores the variable NAME, if the previous prefix set it */
    const char *end;       /* ends `deactivate`, and calls it to drop the previous prefix */
    const char *save;      /* saves the user's value of NAME */
    /* `set` and `prepend` are formats that take a variable's name and its quoted value. */
    const char *set;
    const char *prepend; /* also drops each folder of the previous prefix once */
    /* The start and end of a function that deactivates the conda folder. Activating another prefix
     * calls that function too. */
    const char *leave, *leave_end;
    /* Formats that take a quoted folder and run its scripts: in order, and in reverse order. */
    const char *hooks, *hooks_backwards;
} dialect;

static const dialect sh = {
    "dlenv_prepend() {\n"
    "    eval \"dlenv_rest=\\${$1-}:\"\n"
    "    dlenv_list=$2\n"
    "    dlenv_drop=\":${" ADDED "-}:\"\n"
    "    while [ -n \"$dlenv_rest\" ]; do\n"
    "        dlenv_each=${dlenv_rest%%:*}\n"
    "        dlenv_rest=${dlenv_rest#*:}\n"
    "        [ -n \"$dlenv_each\" ] || continue\n"
    "        case $dlenv_drop in\n"
    "        *\":$dlenv_each:\"*)\n"
    "            dlenv_drop=${dlenv_drop%%:\"$dlenv_each\":*}:${dlenv_drop#*:\"$dlenv_each\":} ;;\n"
    "        *) dlenv_list=${dlenv_list:+$dlenv_list:}$dlenv_each ;;\n"
    "        esac\n"
    "    done\n"
    "    if [ -n \"$dlenv_list\" ]; then export \"$1=$dlenv_list\"; else unset \"$1\"; fi\n"
    "    unset dlenv_rest dlenv_list dlenv_drop dlenv_each\n"
    "}\n"
    "deactivate() {\n"
    "    ! command -v dlenv_leave >/dev/null || dlenv_leave\n",
    "    case \":${" ADDED "-}:\" in *:NAME:*) unset NAME ;; esac\n"
    "    [ -z \"${" OLD "NAME-}\" ] || export NAME=\"$" OLD "NAME\"\n"
    "    unset " OLD "NAME\n",
    "    unset " ADDED "\n"
    "    [ \"${1-}\" = nondestructive ] || unset -f deactivate dlenv_prepend\n"
    "}\n"
    "deactivate nondestructive\n",
    "[ -z \"${NAME-}\" ] || export " OLD "NAME=\"$NAME\"\n",
    "export %s=%s\n",
    "dlenv_prepend %s %s\n",
    "dlenv_hooks() {\n"
    "    [ -z \"${ZSH_VERSION-}\" ] || setopt localoptions nullglob\n"
    "    dlenv_folder=$1 dlenv_order=${2-}\n"
    "    set --\n"
    "    for dlenv_hook in \"$dlenv_folder\"/*.sh; do\n"
    "        [ -f \"$dlenv_hook\" ] || continue\n"
    "        if [ -n \"$dlenv_order\" ]; then set -- \"$dlenv_hook\" \"$@\"; else . "
    "\"$dlenv_hook\"; fi\n"
    "    done\n"
    "    for dlenv_hook in \"$@\"; do . \"$dlenv_hook\"; done\n"
    "    unset dlenv_folder dlenv_order dlenv_hook\n"
    "}\n"
    "dlenv_leave() {\n",
    "    unset -f dlenv_leave dlenv_hooks\n"
    "}\n",
    "dlenv_hooks %s\n",
    "    dlenv_hooks %s backwards\n",
};

static const dialect fish = {
    "function dlenv_prepend\n"
    "    set -l list (string split -n : -- $argv[2])\n"
    "    set -l drop (string split : -- \"$" ADDED "\")\n"
    "    for each in (string split -n : -- \"$$argv[1][1..-1]\")\n"
    "        if set -l at (contains -i -- $each $drop); set -e drop[$at]; "
    "else; set -a list $each; end\n"
    "    end\n"
    "    if set -q list[1]; set -gx $argv[1] $list; else; set -eg $argv[1]; end\n"
    "end\n"
    "function deactivate\n"
    "    if functions -q dlenv_leave; dlenv_leave; end\n",
    "    if contains NAME (string split : -- \"$" ADDED "\"); set -eg NAME; end\n"
    "    if set -q " OLD "NAME; set -gx NAME $" OLD "NAME; set -eg " OLD "NAME; end\n",
    "    set -eg " ADDED "\n"
    "    if test \"$argv\" != nondestructive; functions -e deactivate dlenv_prepend; end\n"
    "end\n"
    "deactivate nondestructive\n",
    "if set -q NAME; set -gx " OLD "NAME $NAME; end\n",
    "set -gx %s %s\n",
    "dlenv_prepend %s %s; true\n",
    "function dlenv_leave\n",
    "    functions -e dlenv_leave\n"
    "end\n",
    "for dlenv_hook in %s/*.fish; source $dlenv_hook; end; true\n",
    "    set -l hooks %s/*.fish\n"
    "    for hook in $hooks[-1..1]; source $hook; end\n",
};

static const dialect powershell = {
    "function global:Add-DlenvFolders($Name, $Folders) {\n"
    "    $separator = [IO.Path]::PathSeparator\n"
    "    $drop = [Collections.Generic.List[string]]\"$env:" ADDED "\".Split($separator)\n"
    "    $now = \"$([Environment]::GetEnvironmentVariable($Name))\".Split($separator)\n"
    "    $list = @($Folders) + @($now | Where-Object { -not $drop.Remove($_) })\n"
    "    $value = @($list | Where-Object { $_ }) -join $separator\n"
    "    if ($value) { Set-Item \"Env:$Name\" $value }\n"
    "    elseif (Test-Path \"Env:$Name\") { Remove-Item \"Env:$Name\" }\n"
    "}\n"
    "function global:deactivate([switch]$NonDestructive) {\n"
    "    if (Test-Path Function:Exit-DlenvConda) { Exit-DlenvConda }\n",
    "    if (\"$env:" ADDED "\".Split([IO.Path]::PathSeparator) -contains 'NAME') {\n"
    "        $env:NAME = $env:" OLD "NAME\n"
    "    }\n"
    "    $env:" OLD "NAME = $null\n",
    "    $env:" ADDED " = $null\n"
    "    if (-not $NonDestructive) { Remove-Item Function:deactivate, Function:Add-DlenvFolders }\n"
    "}\n"
    "deactivate -NonDestructive\n",
    "$env:" OLD "NAME = $env:NAME\n",
    "$env:%s = %s\n",
    "Add-DlenvFolders %s %s\n",
    "function global:Exit-DlenvConda {\n",
    "    Remove-Item Function:Exit-DlenvConda\n"
    "}\n",
    "Get-ChildItem -LiteralPath %s -Filter *.ps1 -ErrorAction Ignore |\n"
    "    Sort-Object Name | ForEach-Object { . $_.FullName }\n",
    "    Get-ChildItem -LiteralPath %s -Filter *.ps1 -ErrorAction Ignore |\n"
    "        Sort-Object Name -Descending | ForEach-Object { . $_.FullName }\n",
};

static void add_guard(dl_buf *out, const dl_environment *environment, dl_shell shell)
{
    const dl_prefix *prefix = environment->saved;
    if (prefix) {
        const char *python = dl_carried_python(out->arena, "");
        if (prefix->has_venv) {
            python = dl_venv_python(out->arena, "");
        } else if (environment->conda) {
            python = dl_conda_python(out->arena, "");
        }
        dl_buf_puts(out, dl_move_guard(out->arena, shell, prefix->record.dir, "", python));
    }
}

static void add_search_paths(dl_buf *out, const dl_environment *environment, dl_shell shell,
                             const dialect *words, const char *indent)
{
    const char separator[] = {dl_path_list_separator(), '\0'};
    const char *path = dl_join(out->arena, &environment->path, separator);
    dl_buf_puts(out, indent);
    dl_buf_printf(out, words->prepend, "PATH", dl_shell_quote(out->arena, shell, path));
    if (dl_host_os() == DL_LINUX) {
        path = dl_join(out->arena, &environment->library_path, separator);
        dl_buf_puts(out, indent);
        dl_buf_printf(out, words->prepend, "LD_LIBRARY_PATH",
                      dl_shell_quote(out->arena, shell, path));
    }
}

/* The script checks the driver's version each time it runs, since drivers get updated and a shared
 * prefix is used from several machines. PowerShell scripts are never saved on Linux, so for them
 * the check is made now. */
static void add_compat(dl_buf *out, const dl_environment *environment, dl_shell shell,
                       const dialect *words)
{
    dl_arena *arena = out->arena;
    const char *prepend = dl_format(arena, words->prepend, "LD_LIBRARY_PATH",
                                    dl_shell_quote(arena, shell, environment->compat));
    if (shell == DL_SHELL_POWERSHELL) {
        dl_strs now = dl_environment_library_path(arena, environment);
        dl_buf_puts(out, dl_strs_has(&now, environment->compat) ? prepend : "");
        return;
    }
    dl_strs patterns = {0};
    DL_EACH (branch, &environment->compat_branches) {
        DL_PUSH(arena, &patterns,
                dl_format(arena, shell == DL_SHELL_FISH ? "'* %s.*'" : "*' %s.'*", *branch));
    }
    if (shell == DL_SHELL_FISH) {
        dl_buf_printf(out,
                      "if test -r \"$DLENV_SYSROOT" DL_MODULE_BANNER "\"\n"
                      "    read -l dlenv_driver <\"$DLENV_SYSROOT" DL_MODULE_BANNER "\"\n"
                      "    switch \"$dlenv_driver\"\n"
                      "    case %s\n"
                      "        %s"
                      "    end\n"
                      "end\n",
                      dl_join(arena, &patterns, " "), prepend);
    } else {
        dl_buf_printf(out,
                      "if [ -r \"${DLENV_SYSROOT-}" DL_MODULE_BANNER "\" ]; then\n"
                      "    read -r dlenv_driver <\"${DLENV_SYSROOT-}" DL_MODULE_BANNER "\" || :\n"
                      "    case $dlenv_driver in %s)\n"
                      "        %s"
                      "    esac\n"
                      "    unset dlenv_driver\n"
                      "fi\n",
                      dl_join(arena, &patterns, " | "), prepend);
    }
}

static void add_restores(dl_buf *out, const dl_variables *variables, const char *lines)
{
    DL_EACH (variable, variables) {
        dl_buf_puts(out, dl_replace(out->arena, lines, "NAME", variable->name));
    }
}

static void add_settings(dl_buf *out, const dl_variables *variables, dl_shell shell,
                         const dialect *words)
{
    DL_EACH (variable, variables) {
        if (variable->value) {
            dl_buf_puts(out, dl_replace(out->arena, words->save, "NAME", variable->name));
            dl_buf_printf(out, words->set, variable->name,
                          dl_shell_quote(out->arena, shell, variable->value));
        }
    }
}

static const char *hooks_folder(dl_arena *arena, const dl_environment *environment,
                                const char *name)
{
    return dl_path_native(arena, dl_path_join(arena, environment->conda, name));
}

static void add_conda(dl_buf *out, const dl_environment *environment, dl_shell shell,
                      const dialect *words)
{
    dl_arena *arena = out->arena;
    dl_buf_puts(out, words->leave);
    dl_buf_printf(
        out, words->hooks_backwards,
        dl_shell_quote(arena, shell, hooks_folder(arena, environment, CONDA_DEACTIVATE_HOOKS)));
    add_restores(out, &environment->conda_variables, words->restore);
    dl_buf_puts(out, words->leave_end);
    add_settings(out, &environment->conda_variables, shell, words);
    dl_buf_printf(
        out, words->hooks,
        dl_shell_quote(arena, shell, hooks_folder(arena, environment, CONDA_ACTIVATE_HOOKS)));
}

static const char *script_in(dl_arena *arena, const dl_environment *environment, dl_shell shell,
                             const dialect *words)
{
    dl_buf out = {.arena = arena};
    add_guard(&out, environment, shell);
    dl_buf_puts(&out, words->functions);
    add_search_paths(&out, &(dl_environment){0}, shell, words, "    ");
    add_restores(&out, &environment->variables, words->restore);
    add_restores(&out, &environment->library_caches, words->restore);
    dl_buf_puts(&out, words->end);
    add_settings(&out, &environment->variables, shell, words);
    if (environment->hub_cache) {
        add_settings(&out, &environment->library_caches, shell, words);
        dl_buf_puts(&out, models_view_script(arena, environment, shell));
    }
    add_search_paths(&out, environment, shell, words, "");
    if (environment->compat) {
        add_compat(&out, environment, shell, words);
    }
    dl_buf_printf(&out, words->set, ADDED,
                  dl_shell_quote(arena, shell, dl_environment_added(arena, environment)));
    if (environment->conda) {
        add_conda(&out, environment, shell, words);
    }
    return dl_buf_str(&out);
}

const char *dl_batch_file(dl_arena *arena, const char *lines, const char *folder,
                          const char *spelling)
{
    if (folder) {
        const char *written = dl_replace(arena, dl_path_native(arena, folder), "%", "%%");
        lines = dl_replace(arena, lines, dl_format(arena, "%s\\", written), spelling);
    }
    if (!is_ascii(lines)) { /* cmd decodes each line in the current code page */
        lines = dl_format(arena,
                          "@for /f \"tokens=2 delims=:.\" %%%%a in ('chcp') do "
                          "@set \"DLENV_CODE_PAGE=%%%%a\"\n"
                          "@chcp 65001 >nul\n"
                          "%s"
                          "@if defined DLENV_CODE_PAGE chcp %%DLENV_CODE_PAGE%% >nul\n"
                          "@set \"DLENV_CODE_PAGE=\"\n",
                          lines);
    }
    return dl_replace(arena, lines, "\n", "\r\n");
}

static const char cmd_restore[] = "@if defined DLENV_SET_NAME set \"NAME=%" OLD "NAME%\"\n"
                                  "@set \"DLENV_SET_NAME=\"\n"
                                  "@set \"" OLD "NAME=\"\n";

/* Quotes NAME=VALUE for `set`. A double quote in the value would end the quoting, so such a value
 * is escaped character by character instead. */
static const char *cmd_assignment(dl_arena *arena, const dl_variable *variable)
{
    const char *pair = dl_format(arena, "%s=%s", variable->name, variable->value);
    if (!strchr(pair, '"')) {
        return dl_shell_quote(arena, DL_SHELL_CMD, pair);
    }
    dl_buf escaped = {.arena = arena};
    for (const char *c = pair; *c; c++) {
        if (strchr("\"^&|<>()%", *c)) {
            dl_buf_putc(&escaped, *c == '%' ? '%' : '^');
        }
        dl_buf_putc(&escaped, *c);
    }
    return escaped.data;
}

static void add_cmd_settings(dl_buf *out, const dl_variables *variables)
{
    DL_EACH (variable, variables) {
        const char *name = variable->name;
        if (variable->value) {
            dl_buf_printf(out, "@set \"" OLD "%s=%%%s%%\"\n", name, name);
            dl_buf_printf(out, "@set %s\n@set \"DLENV_SET_%s=1\"\n",
                          cmd_assignment(out->arena, variable), name);
        }
    }
}

static void add_cmd_hooks(dl_buf *out, const char *folder)
{
    /* /r passes the folder separately, because Wine's cmd cannot match a quoted pattern. */
    dl_buf_printf(out, "@for /r \"%s\" %%%%f in (*.bat) do @call \"%%%%~ff\"\n", folder);
}

const char *dl_deactivate_batch(dl_arena *arena, const dl_environment *environment)
{
    dl_buf out = {.arena = arena};
    if (environment->conda) {
        add_cmd_hooks(&out,
                      dl_path_native(arena, "%~dp0../" DL_CONDA_FOLDER "/" CONDA_DEACTIVATE_HOOKS));
        add_restores(&out, &environment->conda_variables, cmd_restore);
        dl_buf_puts(&out, "@set \"DLENV_LEAVE=\"\n");
    }
    add_restores(&out, &environment->variables, cmd_restore);
    add_restores(&out, &environment->library_caches, cmd_restore);
    dl_buf_puts(&out, "@if defined " OLD "PATH set \"PATH=%" OLD "PATH%\"\n"
                      "@set \"" OLD "PATH=\"\n"
                      "@set \"" ADDED "=\"\n");
    return dl_batch_file(arena, out.data, NULL, NULL);
}

/* cmd cannot filter a list safely, so the script rebuilds PATH from its value before the first
 * prefix was activated. */
static const char *script_in_cmd(dl_arena *arena, const dl_environment *environment)
{
    dl_buf out = {.arena = arena};
    dl_buf_puts(&out, "@if defined DLENV_LEAVE call \"%DLENV_LEAVE%\"\n");
    add_restores(&out, &environment->variables, cmd_restore);
    add_restores(&out, &environment->library_caches, cmd_restore);
    add_cmd_settings(&out, &environment->variables);
    if (environment->hub_cache) {
        add_cmd_settings(&out, &environment->library_caches);
        dl_buf_puts(&out, models_view_script(arena, environment, DL_SHELL_CMD));
    }
    dl_buf_puts(&out, "@if not defined " OLD "PATH set \"" OLD "PATH=%PATH%\"\n");
    dl_buf_puts(&out, "@set \"PATH=");
    if (environment->saved) { /* so that our deactivate.bat is found before the environment's */
        dl_buf_puts(&out, "%~dp0" DL_PREFIX_META ";");
    }
    DL_EACH (folder, &environment->path) {
        dl_buf_printf(&out, "%s;", dl_replace(arena, *folder, "%", "%%"));
    }
    const char *added = dl_format(arena, ADDED "=%s", dl_environment_added(arena, environment));
    dl_buf_printf(&out, "%%" OLD "PATH%%\"\n@set %s\n", dl_shell_quote(arena, DL_SHELL_CMD, added));
    if (environment->conda) {
        add_cmd_settings(&out, &environment->conda_variables);
        if (environment->saved) {
            dl_buf_puts(&out, "@set \"DLENV_LEAVE=%~dp0" DL_PREFIX_META "\\deactivate.bat\"\n");
        }
        add_cmd_hooks(&out, hooks_folder(arena, environment, CONDA_ACTIVATE_HOOKS));
    }
    dl_buf script = {.arena = arena};
    add_guard(&script, environment, DL_SHELL_CMD);
    dl_buf_puts(&script,
                dl_batch_file(arena, out.data, environment->saved ? environment->saved->dir : NULL,
                              "%~dp0"));
    return script.data;
}

const char *dl_environment_script(dl_arena *arena, const dl_environment *environment,
                                  dl_shell shell)
{
    switch (shell) {
    case DL_SHELL_CMD:
        return script_in_cmd(arena, environment);
    case DL_SHELL_FISH:
        return script_in(arena, environment, shell, &fish);
    case DL_SHELL_POWERSHELL:
        return script_in(arena, environment, shell, &powershell);
    default:
        return script_in(arena, environment, shell, &sh);
    }
}
