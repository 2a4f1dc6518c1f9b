#include "models.h"

#define CACHE DL_HUB_CACHE_VARIABLE
#define OLD "DLENV_OLD_"
#define OLD_CACHE OLD CACHE
/* The views lie beside the user's cache, since the client warns of strange folders inside it. */
#define VIEWS ".dlenv"
#define VIEW_NAME_LENGTH 16
/* A placeholder for the view's name in the script templates. */
#define NAME "@VIEW@"

/* The value that the variable would have if no prefix were active, or NULL. */
static const char *users_value(dl_arena *arena, const dl_strs *earlier, const char *name)
{
    if (dl_strs_has(earlier, name)) {
        name = dl_format(arena, OLD "%s", name);
    }
    return dl_getenv(arena, name);
}

/* The cache that the hub client would use if no prefix were active, or NULL. */
static const char *users_cache(dl_arena *arena, const dl_strs *earlier)
{
    const char *cache = users_value(arena, earlier, CACHE);
    if (!cache) {
        cache = dl_getenv(arena, "HUGGINGFACE_HUB_CACHE");
    }
    const char *home = dl_huggingface_home(arena);
    if (!cache && home) {
        cache = dl_path_join(arena, home, "hub");
    }
    return cache;
}

static const char *view_name(dl_arena *arena, const char *cache)
{
    return dl_strndup(arena, dl_sha256_of(arena, cache, strlen(cache)), VIEW_NAME_LENGTH);
}

static dl_strs repositories_in(dl_arena *arena, const char *cache)
{
    dl_strs names = {0}, repositories = {0};
    dl_error absent;
    dl_list_dir(arena, cache, &names, &absent);
    DL_EACH (name, &names) {
        if (strstr(*name, "--") && dl_is_dir(dl_path_join(arena, cache, *name))) {
            DL_PUSH(arena, &repositories, *name);
        }
    }
    return repositories;
}

static bool link_into(const char *view, const char *cache, const char *name)
{
    DL_SCRATCH(scratch);
    const char *folder = dl_path_join(scratch, cache, name);
    const char *link = dl_path_join(scratch, view, name);
    dl_error ignored;
    if (dl_eq(dl_path_real(scratch, link), dl_path_real(scratch, folder))) {
        return true;
    }
    if (dl_stat_link(link).kind == DL_SYMLINK) {
        dl_remove(link, &ignored);
    }
    return dl_make_symlink(folder, link, &ignored) == DL_OK;
}

/* Updates the view that merges the prefix's `cache` with the user's (`theirs`, may be NULL).
 * Returns the view, or `cache` if no view is needed or none can be made. */
static const char *make_view(dl_arena *arena, const char *cache, const char *theirs)
{
    DL_SCRATCH(scratch);
    if (!theirs) {
        return cache;
    }
    theirs = dl_path_absolute(scratch, theirs);
    const char *view = dl_format(arena, "%s" VIEWS "/%s", theirs, view_name(scratch, cache));
    dl_strs locked = repositories_in(scratch, cache), others = repositories_in(scratch, theirs);
    dl_error ignored;
    bool is_made = others.len > 0 && dl_make_dirs(view, &ignored) == DL_OK;
    DL_EACH (name, &locked) {
        is_made = is_made && link_into(view, cache, *name);
    }
    DL_EACH (name, &others) {
        is_made = is_made && (dl_strs_has(&locked, *name) || link_into(view, theirs, *name));
    }
    return is_made ? view : cache;
}

static const char *assignment(dl_arena *arena, const char *name, const char *folder)
{
    return dl_format(arena, "%s=%s", name, dl_path_native(arena, folder));
}

void models_redirect(dl_arena *arena, const dl_environment *environment, const dl_strs *earlier,
                     dl_strs *changes)
{
    const char *cache = environment->hub_cache;
    DL_EACH (change, changes) {
        if (cache && dl_starts(*change, CACHE "=")) {
            const char *view = make_view(arena, cache, users_cache(arena, earlier));
            *change = assignment(arena, CACHE, view);
        }
    }
    DL_EACH (variable, &environment->library_caches) {
        const char *name = variable->name;
        const char *theirs = users_value(arena, earlier, name);
        if (theirs && cache) {
            DL_PUSH(arena, changes, assignment(arena, name, make_view(arena, cache, theirs)));
        } else if (theirs) {
            DL_PUSH(arena, changes, dl_format(arena, "%s=%s", name, theirs));
        } else if (dl_strs_has(earlier, name)) {
            DL_PUSH(arena, changes, name);
        }
    }
}

static const char in_sh[] =
    "if dlenv_view=$(\n"
    "    exec 2>/dev/null\n"
    "    [ -z \"${ZSH_VERSION-}\" ] || setopt nullglob\n"
    "    home=${HF_HOME:-${XDG_CACHE_HOME:-${HOME-}/.cache}/huggingface}\n"
    "    CDPATH= cd \"${" OLD_CACHE ":-${HUGGINGFACE_HUB_CACHE:-$home/hub}}\" >&2 || exit\n"
    "    set -- *--*\n"
    "    view=$PWD" VIEWS "/" NAME "\n"
    "    [ -d \"${1-}\" ] && mkdir -p \"$view\" || exit\n"
    "    for each in \"$" CACHE "\"/*--* \"$PWD\"/*--*; do\n"
    "        name=${each##*/}\n"
    "        [ ! -d \"$" CACHE "/$name\" ] || each=$" CACHE "/$name\n"
    "        [ -d \"$each\" ] && [ ! \"$view/$name\" -ef \"$each\" ] || continue\n"
    "        rm -f \"$view/$name\" && ln -s \"$each\" \"$view/\" || exit\n"
    "    done\n"
    "    printf %s \"$view\"\n"
    "); then " CACHE "=$dlenv_view; fi\n"
    "unset dlenv_view\n";

static const char in_fish[] =
    "begin\n"
    "    set -l theirs $" OLD_CACHE " $HUGGINGFACE_HUB_CACHE $HF_HOME/hub "
    "$XDG_CACHE_HOME/huggingface/hub $HOME/.cache/huggingface/hub\n"
    "    set -l others $theirs[1]/*--*\n"
    "    set -l view (string trim -r -c / $theirs[1])" VIEWS "/" NAME "\n"
    "    set -q others[1]; and mkdir -p $view 2>/dev/null; or set view\n"
    "    for each in $" CACHE "/*--* $others\n"
    "        set -l name (basename $each)\n"
    "        test -d $" CACHE "/$name; and set each $" CACHE "/$name\n"
    "        if set -q view[1]; and test -d $each; and not command test $view/$name -ef $each\n"
    "            rm -f $view/$name 2>/dev/null\n"
    "            and ln -s (realpath $each) $view/$name 2>/dev/null; or set view\n"
    "        end\n"
    "    end\n"
    "    set -q view[1]; and set -gx " CACHE " $view\n"
    "end; true\n";

static const char in_powershell[] =
    "& {\n"
    "    $theirs = Join-Path $HOME '.cache/huggingface/hub'\n"
    "    if ($env:XDG_CACHE_HOME) { $theirs = Join-Path $env:XDG_CACHE_HOME 'huggingface/hub' }\n"
    "    if ($env:HF_HOME) { $theirs = Join-Path $env:HF_HOME 'hub' }\n"
    "    if ($env:HUGGINGFACE_HUB_CACHE) { $theirs = $env:HUGGINGFACE_HUB_CACHE }\n"
    "    if ($env:" OLD_CACHE ") { $theirs = $env:" OLD_CACHE " }\n"
    "    $type = 'SymbolicLink'\n"
    "    if ($env:OS -eq 'Windows_NT') { $type = 'Junction' }\n"
    "    $ErrorActionPreference = 'Stop'\n"
    "    try {\n"
    "        $others = @(Get-ChildItem -LiteralPath $theirs -Directory -Filter *--*)\n"
    "        if (-not $others) { return }\n"
    "        $locked = @(Get-ChildItem -LiteralPath $env:" CACHE " -Directory -Filter *--*)\n"
    "        $view = Join-Path ($theirs.TrimEnd('\\', '/') + '" VIEWS "') '" NAME "'\n"
    "        $null = New-Item $view -ItemType Directory -Force\n"
    "        foreach ($each in $locked + ($others | Where-Object Name -NotIn $locked.Name)) {\n"
    "            if (-not $each) { continue }\n"
    "            $link = Join-Path $view $each.Name\n"
    "            $old = Get-Item -LiteralPath $link -ErrorAction Ignore\n"
    "            if ($old -and $old.Target -eq $each.FullName) { continue }\n"
    "            if ($old) { $old.Delete() }\n"
    "            $null = New-Item $link -ItemType $type -Value $each.FullName\n"
    "        }\n"
    "        $env:" CACHE " = $view\n"
    "    } catch { }\n"
    "}\n";

/* rmdir is safe here: it removes a junction, and fails on a real folder with files. */
static const char in_cmd[] =
    "@set \"DLENV_THEIRS=%USERPROFILE%\\.cache\\huggingface\\hub\"\n"
    "@if defined XDG_CACHE_HOME set \"DLENV_THEIRS=%XDG_CACHE_HOME%\\huggingface\\hub\"\n"
    "@if defined HF_HOME set \"DLENV_THEIRS=%HF_HOME%\\hub\"\n"
    "@if defined HUGGINGFACE_HUB_CACHE set \"DLENV_THEIRS=%HUGGINGFACE_HUB_CACHE%\"\n"
    "@if defined " OLD_CACHE " set \"DLENV_THEIRS=%" OLD_CACHE "%\"\n"
    "@set \"DLENV_VIEW=\"\n"
    "@if exist \"%DLENV_THEIRS%\\*--*\" set \"DLENV_VIEW=%DLENV_THEIRS%" VIEWS "\\" NAME "\"\n"
    "@if defined DLENV_VIEW mkdir \"%DLENV_VIEW%\" >nul 2>&1\n"
    "@if defined DLENV_VIEW for /d %%d in (\"%DLENV_THEIRS%\\*--*\") do @if not exist "
    "\"%DLENV_VIEW%\\%%~nxd\" mklink /J \"%DLENV_VIEW%\\%%~nxd\" \"%%~fd\" >nul 2>&1\n"
    "@if defined DLENV_VIEW for /d %%d in (\"%" CACHE "%\\*--*\") do @(rmdir "
    "\"%DLENV_VIEW%\\%%~nxd\" >nul 2>&1 & mklink /J \"%DLENV_VIEW%\\%%~nxd\" \"%%~fd\" >nul 2>&1 "
    "|| set \"DLENV_VIEW=\")\n"
    "@if defined DLENV_VIEW if exist \"%DLENV_VIEW%\\*--*\" set \"" CACHE "=%DLENV_VIEW%\"\n"
    "@set \"DLENV_VIEW=\"\n"
    "@set \"DLENV_THEIRS=\"\n";

/* `lines` sets up the view. It is repeated for each library's own cache variable, between `before`
 * and `after`, which unset that variable unless the user had set it: transformers warns whenever
 * its variable is set. */
static const struct {
    const char *lines, *before, *after;
} dialects[] = {
    [DL_SHELL_SH] = {in_sh, "if [ -n \"${" OLD_CACHE "-}\" ]; then\n",
                     "else unset " CACHE "; fi\n"},
    [DL_SHELL_FISH] = {in_fish, "if test -n \"$" OLD_CACHE "\"\n",
                       "else; set -eg " CACHE "; end\n"},
    [DL_SHELL_CMD] = {in_cmd, "", "@if not defined " OLD_CACHE " set \"" CACHE "=\"\n"},
    [DL_SHELL_POWERSHELL] = {in_powershell, "if ($env:" OLD_CACHE ") {\n",
                             "} else { $env:" CACHE " = $null }\n"},
};

const char *models_view_script(dl_arena *arena, const dl_environment *environment, dl_shell shell)
{
    dl_buf out = {.arena = arena};
    const char *lines =
        dl_replace(arena, dialects[shell].lines, NAME, view_name(arena, environment->hub_cache));
    dl_buf_puts(&out, lines);
    lines = dl_format(arena, "%s%s%s", dialects[shell].before, lines, dialects[shell].after);
    DL_EACH (variable, &environment->library_caches) {
        dl_buf_puts(&out, dl_replace(arena, lines, CACHE, variable->name));
    }
    return dl_buf_str(&out);
}

/* `glob` fails if the user has no models, and the procedure then returns the prefix's cache. */
static const char in_tcl[] =
    "proc dlenv_view {cache theirs} {\n"
    "    if {![module-info mode load] || [catch {\n"
    "        set theirs [file normalize $theirs]\n"
    "        set others [glob -types d -directory $theirs *--*]\n"
    "        set view $theirs" VIEWS "/" NAME "\n"
    "        file mkdir $view\n"
    "        foreach each [concat [glob -types d -directory $cache *--*] $others] {\n"
    "            set name [file tail $each]\n"
    "            if {[file isdirectory $cache/$name]} {set each $cache/$name}\n"
    "            if {[catch {file readlink $view/$name} old] || $old ne $each} {\n"
    "                file delete $view/$name\n"
    "                file link -symbolic $view/$name $each\n"
    "            }\n"
    "        }\n"
    "    }]} {return $cache}\n"
    "    return $view\n"
    "}\n"
    "set theirs $cache\n"
    "foreach {name below} {HOME /.cache/huggingface/hub XDG_CACHE_HOME /huggingface/hub\n"
    "                      HF_HOME /hub HUGGINGFACE_HUB_CACHE {} " CACHE " {}} {\n"
    "    if {[info exists env($name)] && $env($name) ne {}} {set theirs $env($name)$below}\n"
    "}\n"
    "setenv " CACHE " [dlenv_view $cache $theirs]\n";

const char *models_view_module(dl_arena *arena, const dl_environment *environment)
{
    dl_buf out = {.arena = arena};
    dl_buf_puts(&out, dl_replace(arena, in_tcl, NAME, view_name(arena, environment->hub_cache)));
    DL_EACH (variable, &environment->library_caches) {
        const char *name = variable->name;
        dl_buf_printf(&out, "if {[info exists env(%s)]} {setenv %s [dlenv_view $cache $env(%s)]}\n",
                      name, name, name);
    }
    return dl_buf_str(&out);
}
