/* Finds the modules that importing a wheel's package always imports.
 *
 * Only unindented import statements are followed, since they run whenever their module does. That
 * may miss some, but adds none wrongly. */
#include "dlenv/pep.h"
#include "findings.h"

#define LARGEST_SOURCE (4 * DL_MIB)
#define LARGEST_BLANK 4096
#define MOST_MODULES 5000
#define LONGEST_MODULE_NAME 256

typedef struct {
    dl_arena *arena, *scratch;
    const dl_zip *zip;
    dl_inflater *inflater;
    findings *found;
    dl_map sources;    /* a module's name to its dl_entry */
    dl_map extensions; /* an extension module's name to its binary */
    dl_map seen;
    dl_strs queue;
} tracer;

/* Returns "a.b" for a/b.py, a/b/__init__.py and a/b.abi3.so. */
static const char *module_name(dl_arena *arena, const char *path)
{
    const char *file = dl_path_name(path);
    size_t length = (size_t)(file - path) + strcspn(file, ".");
    if (file > path && dl_starts(file, "__init__.")) {
        length = (size_t)(file - path) - 1;
    }
    return dl_replace(arena, dl_strndup(arena, path, length), "/", ".");
}

static const char *skip_string(const char *c)
{
    char quote[4] = {*c, '\0', '\0', '\0'};
    if (c[1] == *c && c[2] == *c) {
        memset(quote, *c, 3);
    }
    size_t length = strlen(quote);
    for (c += length; *c && (*c != *quote || !dl_starts(c, quote)); c++) {
        c += *c == '\\' && c[1];
    }
    return *c ? c + length : c;
}

/* Reads one logical line into `line`, without comments and strings. Returns the text after it. */
static const char *next_statement(const char *c, dl_buf *line)
{
    size_t depth = 0;
    line->len = 0;
    while (*c && (*c != '\n' || depth > 0)) {
        size_t plain = strcspn(c, "#\"'\\()[]{}\n");
        if (plain > 0) {
            dl_buf_add(line, c, plain);
            c += plain;
        } else if (*c == '#') {
            c += strcspn(c, "\n");
        } else if (*c == '"' || *c == '\'') {
            dl_buf_putc(line, '"');
            c = skip_string(c);
        } else if (*c == '\\') {
            c += 1 + (c[1] == '\r');
            c += *c == '\n';
        } else {
            depth += strchr("([{", *c) != NULL;
            depth -= depth > 0 && strchr(")]}", *c) != NULL;
            dl_buf_putc(line, ' ');
            c++;
        }
    }
    dl_buf_putc(line, ' ');
    return *c ? c + 1 : c;
}

/* Makes a module name such as "..a" absolute, relative to `package`. */
static const char *absolute_name(dl_arena *arena, const char *package, const char *name)
{
    size_t dots = strspn(name, ".");
    if (dots == 0) {
        return name;
    }
    dl_strs parts = dl_fields(arena, package, ".");
    if (dots > parts.len) {
        return "";
    }
    parts.len -= dots - 1;
    if (name[dots]) {
        DL_PUSH(arena, &parts, name + dots);
    }
    return dl_join(arena, &parts, ".");
}

/* Adds the modules that a statement may import. In `from X import Y`, X.Y may be a module too. */
static void add_imported(dl_arena *arena, const char *package, const char *line, dl_strs *modules)
{
    line += strspn(line, " \t");
    if (!dl_starts(line, "import ") && !dl_starts(line, "from ")) {
        return;
    }
    dl_strs words = dl_fields(arena, dl_strndup(arena, line, strcspn(line, ";")), " \t\r,");
    const char *from = NULL;
    size_t next = 1;
    if (*line == 'f') {
        if (words.len < 4 || !dl_eq(words.items[2], "import") ||
            strlen(words.items[1]) > LONGEST_MODULE_NAME) {
            return;
        }
        from = absolute_name(arena, package, words.items[1]);
        next = 3;
    }
    for (; next < words.len && modules->len < MOST_MODULES; next++) {
        const char *word = words.items[next];
        if (dl_eq(word, "as")) {
            next++;
        } else if (strlen(word) <= LONGEST_MODULE_NAME) {
            DL_PUSH(arena, modules, from ? dl_format(arena, "%s.%s", from, word) : word);
        }
    }
}

/* Importing a.b.c imports a and a.b first. */
static void import_module(tracer *self, const char *name)
{
    char part[4 * DL_ARCHIVE_MAX_PATH];
    for (size_t end = 0; name[end] && strlen(name) < sizeof part;) {
        bool is_top = end == 0;
        end += 1 + strcspn(name + end + 1, ".");
        memcpy(part, name, end);
        part[end] = '\0';
        if (dl_map_get(&self->seen, part) || self->seen.len >= MOST_MODULES) {
            continue;
        }
        binary *extension = dl_map_get(&self->extensions, part);
        bool has_source = dl_map_get(&self->sources, part) != NULL;
        if (!extension && !has_source && !is_top) {
            continue;
        }
        const char *kept = dl_strdup(self->scratch, part);
        dl_map_put(self->scratch, &self->seen, kept, kept);
        if (extension) {
            extension->use = IMPORT_ALWAYS;
        } else if (has_source) {
            DL_PUSH(self->scratch, &self->queue, kept);
        } else {
            DL_PUSH(self->arena, &self->found->imports, dl_strdup(self->arena, part));
        }
    }
}

static void mark_optional(const tracer *self, const dl_strs *modules)
{
    DL_EACH (name, modules) {
        DL_SCRATCH(scratch);
        const char *dot = strrchr(*name, '.');
        binary *extension = dl_map_get(&self->extensions, *name);
        if (!extension && dot) {
            extension =
                dl_map_get(&self->extensions, dl_strndup(scratch, *name, (size_t)(dot - *name)));
        }
        if (extension && extension->use == IMPORT_UNKNOWN) {
            extension->use = IMPORT_OPTIONAL;
        }
    }
}

/* What a `try` imports is optional, unless one of its handlers raises. */
static void read_statements(tracer *self, dl_arena *arena, const char *package, const char *text)
{
    dl_buf line = {.arena = arena};
    dl_strs certain = {0}, tried = {0};
    enum { OUTSIDE, IN_TRY, IN_HANDLER } place = OUTSIDE;
    while (*text) {
        text = next_statement(text, &line);
        const char *start = line.data + strspn(line.data, " \t\r\f");
        if (!*start) {
            continue;
        }
        if (start > line.data) {
            if (place == IN_TRY) {
                add_imported(arena, package, start, &tried);
            } else if (place == IN_HANDLER && dl_starts(start, "raise")) {
                tried.len = 0;
            }
        } else if (place != OUTSIDE && dl_starts(start, "except")) {
            place = IN_HANDLER;
        } else {
            mark_optional(self, &tried);
            tried.len = 0;
            place = dl_starts(start, "try:") ? IN_TRY : OUTSIDE;
            add_imported(arena, package, start, &certain);
        }
    }
    mark_optional(self, &tried);
    DL_EACH (name, &certain) {
        import_module(self, *name);
    }
}

/* Returns the entry's text, or NULL if it is too large or damaged. */
static const char *read_source(const tracer *self, dl_arena *arena, const dl_entry *entry,
                               uint64_t limit)
{
    dl_buf text = {.arena = arena};
    dl_error unreadable;
    if (entry->size > limit ||
        dl_zip_read(self->inflater, self->zip, entry, UINT64_MAX,
                    &(dl_sink){dl_sink_to_buffer, &text}, &unreadable) != DL_OK) {
        return NULL;
    }
    return dl_buf_str(&text);
}

/* Whether the entry is an __init__.py that has no code or only declares a namespace. Wheels that
 * share a namespace each bring one, and they may differ in comments. */
static bool is_blank(const tracer *self, const dl_entry *entry)
{
    DL_SCRATCH(scratch);
    if (!dl_ends(entry->path, "/__init__.py") || dl_glob("*/*/*/*/*", entry->path)) {
        return false;
    }
    const char *text = read_source(self, scratch, entry, LARGEST_BLANK);
    if (!text) {
        return false;
    }
    if (strstr(text, "extend_path(") || strstr(text, "declare_namespace(")) {
        return true;
    }
    dl_buf line = {.arena = scratch};
    while (*text) {
        text = next_statement(text, &line);
        if (line.data[strspn(line.data, " \t\r\f\"")]) {
            return false;
        }
    }
    return true;
}

static void read_module(tracer *self, const char *name)
{
    DL_SCRATCH(scratch);
    const dl_entry *entry = dl_map_get(&self->sources, name);
    const char *text = read_source(self, scratch, entry, LARGEST_SOURCE);
    if (!text) {
        return;
    }
    const char *file = dl_path_name(entry->path);
    const char *folder = dl_strndup(scratch, entry->path, (size_t)(file - entry->path));
    read_statements(self, scratch, dl_replace(scratch, folder, "/", "."), text);
}

/* Returns the top-level module named like the project, else the only one, else NULL. */
static const char *main_module(dl_arena *arena, const dl_strs *modules, const char *project)
{
    const char *only = NULL;
    size_t count = 0;
    DL_EACH (name, modules) {
        if (strchr(*name, '.')) {
            continue;
        }
        if (dl_eq(dl_pep_name(arena, *name), project)) {
            return *name;
        }
        only = *name;
        count++;
    }
    return count == 1 ? only : NULL;
}

void follow_imports(dl_arena *arena, const dl_zip *zip, const char *project, findings *found)
{
    DL_SCRATCH(scratch);
    tracer self = {.arena = arena, .scratch = scratch, .zip = zip, .found = found};
    self.inflater = dl_inflater_new(scratch);
    dl_strs modules = {0};
    DL_EACH (entry, &zip->entries) {
        found->members.items[entry - zip->entries.items].is_blank = is_blank(&self, entry);
        if (dl_ends(entry->path, ".py")) {
            const char *name = module_name(scratch, entry->path);
            dl_map_put(scratch, &self.sources, name, entry);
            DL_PUSH(scratch, &modules, name);
        }
    }
    /* A wheel may hold a copy of a module for each Python. No single copy is then certain to be
     * imported, so a dummy binary takes their place. */
    dl_map copies = {0};
    DL_EACH (each, &found->binaries) {
        const char *name = module_name(scratch, each->path);
        if (each->is_module && dl_map_get(&copies, name)) {
            dl_map_put(scratch, &self.extensions, name, DL_NEW(scratch, binary));
        } else if (each->is_module) {
            dl_map_put(scratch, &copies, name, each);
            dl_map_put(scratch, &self.extensions, name, each);
            DL_PUSH(scratch, &modules, name);
        }
    }
    found->module = dl_strdup(arena, main_module(scratch, &modules, project));
    if (!found->module) {
        return;
    }
    import_module(&self, found->module);
    for (size_t i = 0; i < self.queue.len; i++) {
        read_module(&self, self.queue.items[i]);
    }
}
