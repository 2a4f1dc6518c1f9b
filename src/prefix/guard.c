/* The lines that stop an activation script whose prefix has been moved or copied. The programs in
 * it start the original's Python, so `pip uninstall` in the copy would change the original. */
#include "dlenv/prefix.h"

#define MESSAGE_START "this prefix has been moved or copied, and its programs still lead to"
#define MESSAGE_END "makes it work here"

/* A format whose arguments are the relative path from the script to its prefix (twice) and the
 * prefix's original path. If the shell cannot name the script that it is sourcing, the script is
 * found among the shell's open files. */
static const char sh_guard[] =
    "dlenv_here=${BASH_SOURCE-}\n"
    "if [ -n \"${ZSH_VERSION-}\" ]; then\n"
    "    eval 'dlenv_here=${(%%):-%%x}'\n"
    "elif [ -z \"$dlenv_here\" ] && [ -r /proc/self/stat ]; then\n"
    "    read -r dlenv_pid dlenv_here </proc/self/stat\n"
    "    dlenv_here=$({ for fd in \"/proc/$dlenv_pid\"/fd/*; do readlink \"$fd\" || :; done |\n"
    "        grep '/activate$' | tail -n 1; } 2>/dev/null) || :\n"
    "fi\n"
    "case $dlenv_here in\n"
    "*/*) dlenv_here=${dlenv_here%%/*}%s ;;\n"
    "?*) dlenv_here=.%s ;;\n"
    "esac\n"
    "dlenv_made=%s\n"
    "if [ ! -d \"$dlenv_made/.dlenv\" ] ||\n"
    "    { [ -f \"$dlenv_here/.dlenv/record.json\" ] && ! [ \"$dlenv_here\" -ef \"$dlenv_made\" ]; "
    "}; then\n"
    "    printf '" MESSAGE_START " %%s; `dlenv repair --prefix %%s` " MESSAGE_END "\\n' \\\n"
    "        \"$dlenv_made\" \"${dlenv_here:-DIR}\" >&2\n"
    "    unset dlenv_here dlenv_made dlenv_pid\n"
    "    return 1\n"
    "fi\n"
    "unset dlenv_here dlenv_made dlenv_pid\n";

static const char fish_guard[] =
    "set -l dlenv_here (dirname -- (status filename))'%s'\n"
    "set -l dlenv_made %s\n"
    "if not test -d \"$dlenv_made/.dlenv\"; or begin; test -f \"$dlenv_here/.dlenv/record.json\"; "
    "and not command test \"$dlenv_here\" -ef \"$dlenv_made\"; end\n"
    "    printf '" MESSAGE_START " %%s; `dlenv repair --prefix %%s` " MESSAGE_END "\\n' "
    "$dlenv_made $dlenv_here >&2\n"
    "    exit 1\n"
    "end\n";

/* Windows' shells cannot tell whether two paths name one folder, so the prefix's Python is asked.
 */
#define ASK_PYTHON                                                                                 \
    "-I -S -c \"import json,os,sys; here = sys.argv[1]; "                                          \
    "made = json.load(open(here + '/.dlenv/record.json', encoding='utf-8'))['dir']; "              \
    "sys.exit(not (os.path.isdir(made) and os.path.samefile(made, here)))\""
#define WINDOWS_MESSAGE                                                                            \
    "this prefix has been moved or copied, or its Python has gone; dlenv repair --prefix DIR "     \
    "makes it work here"

static const char *cmd_guard(dl_arena *arena, const char *up, const char *python)
{
    const char *program = dl_format(arena, "\"%%~dp0.%s\\%s\"", up, python);
    return dl_format(arena,
                     "@if exist %s %s " ASK_PYTHON " \"%%~dp0.%s\"\r\n"
                     "@if exist %s if errorlevel 1 echo " WINDOWS_MESSAGE " 1>&2\r\n"
                     "@if exist %s if errorlevel 1 exit /b 1\r\n",
                     program, program, up, program, program);
}

static const char *powershell_guard(dl_arena *arena, const char *up, const char *python)
{
    const char *program = dl_format(arena, "\"$PSScriptRoot%s\\%s\"", up, python);
    return dl_format(arena,
                     "if (Test-Path -LiteralPath %s) {\n"
                     "    & %s " ASK_PYTHON " \"$PSScriptRoot%s\"\n"
                     "    if ($LASTEXITCODE) { throw '" WINDOWS_MESSAGE "' }\n"
                     "}\n",
                     program, program, up);
}

const char *dl_move_guard(dl_arena *arena, dl_shell shell, const char *dir, const char *folder,
                          const char *python)
{
    dl_buf way_up = {.arena = arena};
    for (size_t levels = dl_fields(arena, folder, "/").len; levels > 0; levels--) {
        dl_buf_puts(&way_up, "/..");
    }
    const char *up = dl_path_native(arena, dl_buf_str(&way_up));
    switch (shell) {
    case DL_SHELL_FISH:
        return dl_format(arena, fish_guard, up, dl_shell_quote(arena, shell, dir));
    case DL_SHELL_CMD:
        return cmd_guard(arena, up, dl_path_native(arena, python));
    case DL_SHELL_POWERSHELL:
        return powershell_guard(arena, up, dl_path_native(arena, python));
    default:
        return dl_format(arena, sh_guard, up, up, dl_shell_quote(arena, shell, dir));
    }
}
