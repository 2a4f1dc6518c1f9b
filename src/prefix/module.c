/* An environment as a module file. It is in Tcl, which Lmod and Environment Modules both read. */
#include "dlenv/prefix/module.h"

#include "dlenv/target/probe.h"
#include "models.h"

/* Lmod reads a module as Latin-1, so two- and three-byte UTF-8 characters become \u escapes. */
static const char *quote_tcl(dl_arena *arena, const char *text)
{
    dl_buf word = {.arena = arena};
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if ((c[0] & 0xe0) == 0xc0 && c[1]) {
            dl_buf_printf(&word, "\\u%04x", (c[0] & 0x1fU) << 6 | (c[1] & 0x3fU));
            c += 1;
        } else if ((c[0] & 0xf0) == 0xe0 && c[1] && c[2]) {
            dl_buf_printf(&word, "\\u%04x",
                          (c[0] & 0x0fU) << 12 | (c[1] & 0x3fU) << 6 | (c[2] & 0x3fU));
            c += 2;
        } else if (strchr("\\\"$[]{}", *c)) {
            dl_buf_printf(&word, "\\%c", *c);
        } else {
            dl_buf_putc(&word, (char)*c);
        }
    }
    return dl_format(arena, "\"%s\"", dl_buf_str(&word));
}

static void add_setting(dl_buf *out, const char *command, const char *name, const char *value)
{
    dl_buf_printf(out, "%s %s %s\n", command, quote_tcl(out->arena, name),
                  quote_tcl(out->arena, value));
}

static void add_variables(dl_buf *out, const dl_variables *variables)
{
    DL_EACH (variable, variables) {
        /* Skip the hub cache: models_view_module sets it after reading the user's own value. */
        if (variable->value && !dl_eq(variable->name, DL_HUB_CACHE_VARIABLE)) {
            add_setting(out, "setenv", variable->name, variable->value);
        }
    }
}

static void add_folders(dl_buf *out, const char *name, const dl_strs *folders)
{
    for (size_t i = folders->len; i-- > 0;) {
        add_setting(out, "prepend-path", name, folders->items[i]);
    }
}

/* The module checks the driver's version each time it is loaded. Unloading removes the compat
 * folder from the path whatever the driver is by then. */
static void add_compat(dl_buf *out, const dl_environment *environment)
{
    dl_buf_printf(out,
                  "set banner \"" DL_MODULE_BANNER "\"\n"
                  "if {[info exists env(DLENV_SYSROOT)]} {set banner $env(DLENV_SYSROOT)$banner}\n"
                  "set driver \"\"\n"
                  "catch {set file [open $banner]; gets $file driver; close $file}\n"
                  "if {[module-info mode remove] || [regexp { (%s)\\.} $driver]} {\n    ",
                  dl_join(out->arena, &environment->compat_branches, "|"));
    add_setting(out, "prepend-path", "LD_LIBRARY_PATH", environment->compat);
    dl_buf_puts(out, "}\n");
}

/* The folders of a changed search path that lie in the conda folder, and are not among `known`. */
static dl_strs new_folders(dl_arena *arena, const char *list, const char *conda,
                           const dl_strs *known)
{
    dl_strs all = dl_fields(arena, list, ":"), added = {0};
    DL_EACH (folder, &all) {
        if (dl_starts(*folder, conda) && !dl_strs_has(known, *folder)) {
            dl_strs_add(arena, &added, *folder);
        }
    }
    return added;
}

/* A module cannot run conda packages' activation scripts, so run them now and write the variables
 * that they set into the module. */
static void add_hooks(dl_buf *out, const dl_environment *environment)
{
    dl_arena *arena = out->arena;
    dl_environment without = *environment;
    without.conda = NULL;
    size_t first = dl_environment_changes(arena, &without).len;
    dl_strs changes = dl_environment_changes(arena, environment);
    for (size_t i = first; i < changes.len; i++) {
        const char *name = dl_strndup(arena, changes.items[i], strcspn(changes.items[i], "="));
        const char *value = changes.items[i] + strlen(name) + 1;
        if (dl_eq(name, "PATH")) {
            dl_strs added = new_folders(arena, value, environment->conda, &environment->path);
            add_folders(out, name, &added);
        } else if (dl_eq(name, "LD_LIBRARY_PATH")) {
            dl_strs added =
                new_folders(arena, value, environment->conda, &environment->library_path);
            add_folders(out, name, &added);
        } else if (!dl_eq(name, "SHLVL") && !dl_variable_fault(name, value)) {
            add_setting(out, "setenv", name, value);
        }
    }
}

dl_status dl_environment_module(dl_arena *arena, const dl_environment *environment,
                                const char **text, dl_error *err)
{
    const char *added = dl_environment_added(arena, environment);
    if (strpbrk(added, "\"\\")) { /* Lmod would parse the rest of the path as Lua */
        dl_error_set(err, DL_EUSAGE,
                     "a module cannot hold a path with a double quote or a backslash");
        return dl_hint(err, "install the stack on Linux, in a --prefix without one");
    }
    dl_buf out = {.arena = arena};
    dl_buf_puts(&out, "#%Module1.0\n"
                      "module-whatis \"A GPU stack that dlenv installed\"\n"
                      "conflict dlenv\n");
    add_variables(&out, &environment->variables);
    if (environment->hub_cache) {
        dl_buf_printf(&out, "set cache %s\n%s", quote_tcl(arena, environment->hub_cache),
                      models_view_module(arena, environment));
    }
    add_variables(&out, &environment->conda_variables);
    add_folders(&out, "PATH", &environment->path);
    add_folders(&out, "LD_LIBRARY_PATH", &environment->library_path);
    if (environment->compat) {
        add_compat(&out, environment);
    }
    add_setting(&out, "setenv", DL_ADDED_VARIABLE, added);
    if (environment->conda) {
        add_hooks(&out, environment);
    }
    *text = out.data;
    return DL_OK;
}
