/* pip's requirements files. */
#include "conda_file.h"
#include "dlenv/net/variables.h"
#include "requirement.h"

/* These limits cover one file and all that it includes. */
#define MAX_SIZE (16 * DL_MIB)
#define MAX_LINES 10000 /* not counting blank lines and comments */
#define MAX_NESTING 32
#define BLANKS " \t"

typedef enum {
    INCLUDE,
    CONSTRAIN,
    INDEX,
    EXTRA_INDEX,
    FIND_LINKS,
    NO_INDEX,
    PRE,
    ALL_RELEASES,
    ONLY_FINAL,
    REQUIRE_HASHES,
    NO_REQUIRE_HASHES,
    HASH,
    EDITABLE,
    NEEDLESS, /* accepted silently: dlenv behaves so anyway */
    IGNORED,
} action;

typedef struct {
    const char *name, *letter;
    bool has_value;
    action action;
} option;

static const option options[] = {
    {"--requirement", "-r", true, INCLUDE},
    {"--constraint", "-c", true, CONSTRAIN},
    {"--index-url", "-i", true, INDEX},
    {"--extra-index-url", NULL, true, EXTRA_INDEX},
    {"--find-links", "-f", true, FIND_LINKS},
    {"--no-index", NULL, false, NO_INDEX},
    {"--pre", NULL, false, PRE},
    {"--all-releases", NULL, true, ALL_RELEASES},
    {"--only-final", NULL, true, ONLY_FINAL},
    {"--hash", NULL, true, HASH},
    {"--editable", "-e", true, EDITABLE},
    {"--only-binary", NULL, true, NEEDLESS},
    {"--prefer-binary", NULL, false, NEEDLESS},
    {"--require-hashes", NULL, false, REQUIRE_HASHES},
    {"--no-require-hashes", NULL, false, NO_REQUIRE_HASHES},
    {"--use-feature", NULL, true, NEEDLESS},
    {"--no-binary", NULL, true, IGNORED},
    {"--trusted-host", NULL, true, IGNORED},
    {"--config-settings", "-C", true, IGNORED},
    {"--global-option", NULL, true, IGNORED},
    {"--install-option", NULL, true, IGNORED},
};

typedef struct {
    dl_arena *arena;
    dl_plan_request *request;
    const dl_events *events;
    dl_strs open; /* the real paths of the files being read, outermost first */
    size_t lines, size;
    bool no_require_hashes;
    dl_problems problems; /* errors in single lines; reading continues after them */
} reader;

typedef struct {
    const char *folder;
    bool constraints;
    dl_want want; /* has the line's origin, and no name on a line of options */
} line;

static dl_status read_file(reader *r, const char *path, bool constraints, dl_error *err);

/* A comment starts at a `#` that begins a word, so that a URL keeps its fragment. */
static const char *without_comment(dl_arena *arena, const char *text)
{
    const char *hash = strchr(text, '#');
    while (hash && hash != text && !strchr(BLANKS, hash[-1])) {
        hash = strchr(hash + 1, '#');
    }
    return dl_trim(arena, hash ? dl_strndup(arena, text, (size_t)(hash - text)) : text);
}

/* A line being expanded, and which part of a URL its end is in so far. */
typedef struct {
    dl_buf text;
    enum { OUTSIDE_URL, IN_HOST, IN_PATH } part; /* the query counts as path */
} expansion;

static bool ends_in_scheme(const dl_buf *text)
{
    DL_SCRATCH(scratch);
    size_t length = DL_MIN(text->len, strlen("https://"));
    char *end = dl_lower(scratch, dl_strndup(scratch, text->data + text->len - length, length));
    return dl_ends(end, "http://") || dl_ends(end, "https://");
}

static void write_out(expansion *out, const char *text, size_t length)
{
    for (const char *c = text; c < text + length; c++) {
        dl_buf_putc(&out->text, *c);
        if (strchr(BLANKS "#", *c)) {
            out->part = OUTSIDE_URL;
        } else if (out->part == IN_HOST && strchr("/?", *c)) {
            out->part = IN_PATH;
        } else if (out->part == OUTSIDE_URL && *c == '/' && ends_in_scheme(&out->text)) {
            out->part = IN_HOST;
        }
    }
}

/* Writes a variable's value. In a URL's path or query the variable stays unexpanded until each
 * request. So does one that holds a whole URL, with the host written out before it. */
static void write_variable(dl_arena *arena, expansion *out, const char *name, const char *value)
{
    const char *path = strpbrk(value, BLANKS) ? NULL : dl_url_after_host(value);
    const char *text = value;
    if (out->part == IN_PATH) {
        text = dl_format(arena, "${%s}%s", name, value + strcspn(value, "#"));
    } else if (path && *path && !dl_eq(path, "/")) {
        text = dl_format(arena, "%.*s/${%s}%s", (int)(path - value), value, name,
                         value + strcspn(value, "#"));
    }
    write_out(out, text, strlen(text));
}

static dl_status expand_variables(dl_arena *arena, const char **text, dl_error *err)
{
    expansion out = {.text.arena = arena};
    const char *at = *text;
    dl_variable variable;
    for (; dl_variable_find(arena, at, &variable); at = variable.end) {
        const char *value = dl_getenv(arena, variable.name);
        if (!value) {
            dl_error_set(err, DL_EUSAGE, "the environment variable %s is not set", variable.name);
            return dl_hint(err, "set it, or write its value in the file");
        }
        write_out(&out, at, (size_t)(variable.start - at));
        write_variable(arena, &out, variable.name, value);
    }
    dl_buf_puts(&out.text, at);
    *text = dl_buf_str(&out.text);
    return DL_OK;
}

/* Quotes group words. A backslash is kept, since it is most often part of a Windows path. */
static dl_status split_words(dl_arena *arena, const char *text, dl_strs *words, dl_error *err)
{
    for (text += strspn(text, BLANKS); *text; text += strspn(text, BLANKS)) {
        dl_buf word = {.arena = arena};
        for (; *text && !strchr(BLANKS, *text); text++) {
            if (*text != '"' && *text != '\'') {
                dl_buf_putc(&word, *text);
                continue;
            }
            const char *end = strchr(text + 1, *text);
            if (!end) {
                return dl_fail(err, DL_EUSAGE, "a quotation mark is not closed");
            }
            dl_buf_add(&word, text + 1, (size_t)(end - text - 1));
            text = end;
        }
        DL_PUSH(arena, words, dl_buf_str(&word));
    }
    return DL_OK;
}

/* Finds the option, and sets *value for "--name=value" and "-nvalue". As in pip, an unambiguous
 * prefix of a name is accepted. */
static const option *find_option(const char *word, const char **value)
{
    size_t length = strcspn(word, "="), matches = 0;
    const option *found = NULL;
    for (const option *o = options; o < options + DL_COUNT(options); o++) {
        if (o->letter && dl_starts(word, o->letter)) {
            *value = word[2] ? word + 2 : NULL;
            return o;
        }
        if (strncmp(word, o->name, length) == 0) {
            found = o;
            matches++;
        }
        if (found == o && !o->name[length]) {
            matches = 1;
            break;
        }
    }
    *value = word[length] ? word + length + 1 : NULL;
    if (matches == 1 && (found->has_value || !*value)) {
        return found;
    }
    return NULL;
}

/* Resolves a relative path against the requirements file's folder, if it exists there. */
static const char *beside(dl_arena *arena, const line *l, const char *path)
{
    const char *portable = dl_replace(arena, path, "\\", "/");
    const char *joined =
        dl_eq(l->folder, ".") ? portable : dl_path_join(arena, l->folder, portable);
    if (!dl_path_is_absolute(path) && !strstr(path, "://") && dl_exists(joined)) {
        return joined;
    }
    return path;
}

static dl_status include(reader *r, const line *l, const char *where, bool constraints,
                         dl_error *err)
{
    /* Conda's environment files often say "-r file:requirements.txt". */
    const char *path = where;
    if (strstr(where, "://")) {
        path = dl_url_to_path(r->arena, where);
    } else if (dl_starts(where, "file:")) {
        path = where + strlen("file:");
    }
    if (!path) {
        dl_error_set(err, DL_EUSAGE, "%s is not a file on this machine",
                     dl_url_redact(r->arena, where));
        return dl_hint(err, "download it, and include the copy");
    }
    if (!dl_path_is_absolute(path) && !dl_eq(l->folder, ".")) {
        path = dl_path_join(r->arena, l->folder, path);
    }
    return read_file(r, dl_exists(path) ? path : dl_replace(r->arena, path, "\\", "/"), constraints,
                     err);
}

static dl_status add_hash(reader *r, line *l, const char *value, dl_error *err)
{
    const char *hash = dl_lower(r->arena, value);
    if (!l->want.requirement.name) {
        dl_error_set(err, DL_EUSAGE, "--hash follows no requirement");
        return dl_hint(err, "end the line before it with a backslash");
    }
    if (!dl_starts(hash, "sha256:") || !dl_is_sha256(hash + strlen("sha256:"))) {
        dl_error_set(err, DL_EUSAGE, "`%.100s` is not a SHA-256 hash", value);
        return dl_hint(err, "write --hash=sha256: and 64 hex digits, as `pip hash` prints");
    }
    DL_PUSH(r->arena, &l->want.hashes, hash + strlen("sha256:"));
    return DL_OK;
}

static dl_status count_item(reader *r, dl_error *err)
{
    if (++r->lines > MAX_LINES) {
        return dl_fail(err, DL_EUSAGE, "there are more than %d requirements and options",
                       MAX_LINES);
    }
    return DL_OK;
}

static void remove_name(dl_strs *names, const char *name)
{
    size_t kept = 0;
    DL_EACH (each, names) {
        if (!dl_eq(*each, name)) {
            names->items[kept++] = *each;
        }
    }
    names->len = kept;
}

/* As in pip, a name moves from the other option's list to this one's, ":all:" empties both, and
 * ":none:" empties this one. */
static dl_status control_releases(reader *r, const option *o, const char *value, dl_error *err)
{
    dl_plan_request *request = r->request;
    bool allow = o->action == ALL_RELEASES;
    dl_strs *own = allow ? &request->all_releases : &request->only_final;
    dl_strs *other = allow ? &request->only_final : &request->all_releases;
    dl_strs names = dl_fields(r->arena, dl_lower(r->arena, value), "," BLANKS);
    bool covered = false; /* by an ":all:" in this same value */
    DL_EACH (name, &names) {
        DL_TRY(count_item(r, err));
        if (dl_eq(*name, ":all:")) {
            own->len = other->len = 0;
            request->prereleases = allow;
            if (!allow) {
                DL_PUSH(r->arena, own, *name);
            }
            covered = true;
        } else if (dl_eq(*name, ":none:")) {
            own->len = 0;
            request->prereleases = request->prereleases && !allow;
            covered = false;
        } else if (!dl_pep_name_valid(*name)) {
            dl_error_set(err, DL_EUSAGE, "`%.100s` is not a project's name", *name);
            return dl_hint(err, "give %s names with commas, :all: or :none:", o->name);
        } else if (!covered) {
            const char *project = dl_pep_name(r->arena, *name);
            remove_name(other, project);
            dl_strs_add(r->arena, own, project);
        }
    }
    return DL_OK;
}

static dl_status control_hashes(reader *r, const option *o, dl_error *err)
{
    if (o->action == REQUIRE_HASHES) {
        r->request->require_hashes = true;
    } else {
        r->no_require_hashes = true;
    }
    if (r->request->require_hashes && r->no_require_hashes) {
        dl_error_set(err, DL_EUSAGE, "--require-hashes and --no-require-hashes are both given");
        return dl_hint(err, "remove one of them");
    }
    return DL_OK;
}

static dl_status apply(reader *r, line *l, const option *o, const char *value, dl_error *err)
{
    dl_plan_request *request = r->request;
    switch (o->action) {
    case INCLUDE:
    case CONSTRAIN:
        return include(r, l, value, o->action == CONSTRAIN, err);
    case INDEX:
        request->index_url = beside(r->arena, l, value);
        break;
    case EXTRA_INDEX:
        dl_strs_add(r->arena, &request->extra_indexes, beside(r->arena, l, value));
        break;
    case FIND_LINKS:
        dl_strs_add(r->arena, &request->find_links, beside(r->arena, l, value));
        break;
    case NO_INDEX:
        request->no_index = true;
        break;
    case PRE:
        request->prereleases = true;
        break;
    case ALL_RELEASES:
    case ONLY_FINAL:
        return control_releases(r, o, value, err);
    case REQUIRE_HASHES:
    case NO_REQUIRE_HASHES:
        return control_hashes(r, o, err);
    case HASH:
        return add_hash(r, l, value, err);
    case EDITABLE:
        return dl_want_parse(r->arena, dl_format(r->arena, "-e %s", value), l->folder, &l->want,
                             err);
    case IGNORED:
        dl_warn(r->events, "%s: %s has no effect in dlenv", l->want.origin, o->name);
        break;
    case NEEDLESS:
        break;
    }
    return DL_OK;
}

static dl_status unknown_option(dl_arena *arena, const char *word, dl_error *err)
{
    dl_strs names = {0};
    for (size_t i = 0; i < DL_COUNT(options); i++) {
        DL_PUSH(arena, &names, options[i].name);
    }
    dl_strs near = dl_nearest(arena, word, &names, 1);
    dl_error_set(err, DL_EUSAGE, "`%.100s` is not an option of requirements files",
                 dl_url_redact(arena, word));
    if (near.len) {
        return dl_hint(err, "did you mean %s?", near.items[0]);
    }
    return dl_hint(err, "write one requirement or option on each line");
}

static dl_status read_options(reader *r, line *l, const char *text, dl_error *err)
{
    dl_strs words = {0};
    DL_TRY(split_words(r->arena, text, &words, err));
    for (size_t i = 0; i < words.len; i++) {
        const char *value = NULL;
        const option *o = find_option(words.items[i], &value);
        if (!o) {
            return unknown_option(r->arena, words.items[i], err);
        }
        if (o->has_value && !value && ++i < words.len) {
            value = words.items[i];
        }
        if (o->has_value && (!value || !*value)) {
            return dl_fail(err, DL_EUSAGE, "%s needs a value", o->name);
        }
        DL_TRY(apply(r, l, o, dl_or(value, ""), err));
    }
    return DL_OK;
}

/* Returns the length of the line before its options. They start at the first word that starts with
 * a dash, outside a marker's quotes. */
static size_t requirement_length(const char *text)
{
    const char *at = text;
    for (; *at && !(*at == '-' && (at == text || strchr(BLANKS, at[-1]))); at++) {
        const char *end = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        if (end) {
            at = end;
        }
    }
    return (size_t)(at - text);
}

static dl_status read_line(reader *r, line *l, const char *text, dl_error *err)
{
    DL_TRY(count_item(r, err));
    DL_TRY(expand_variables(r->arena, &text, err));
    size_t length = requirement_length(text);
    if (length) {
        DL_TRY(
            dl_want_parse(r->arena, dl_strndup(r->arena, text, length), l->folder, &l->want, err));
    }
    DL_TRY(read_options(r, l, text + length, err));
    const dl_version *pin = dl_specifier_pin(&l->want.requirement.specifier);
    if (request_is_debian_artefact(l->want.requirement.name, pin)) {
        dl_warn(r->events,
                "%s: passing over pkg-resources==0.0.0, which `pip freeze` writes by mistake on "
                "Debian and Ubuntu",
                l->want.origin);
    } else if (l->want.requirement.name) {
        l->want.frozen = pin != NULL;
        dl_wants *wants = l->constraints ? &r->request->constraints : &r->request->requirements;
        DL_PUSH(r->arena, wants, l->want);
    }
    return DL_OK;
}

/* Joins the lines that end in a backslash, and moves *at past them. */
static const char *take_line(dl_arena *arena, const dl_strs *lines, size_t *at)
{
    dl_buf joined = {.arena = arena};
    for (bool more = true; more && *at < lines->len;) {
        const char *text = lines->items[(*at)++];
        size_t length = strlen(text);
        while (length && strchr(BLANKS, text[length - 1])) {
            length--;
        }
        bool comment = text[strspn(text, BLANKS)] == '#';
        more = !comment && length && text[length - 1] == '\\';
        dl_buf_add(&joined, text, comment ? 0 : length - more);
    }
    return without_comment(arena, dl_buf_str(&joined));
}

static dl_status check_not_open(reader *r, const char *path, const char *real, dl_error *err)
{
    if (dl_strs_has(&r->open, real)) {
        dl_error_set(err, DL_EUSAGE, "%s includes itself", path);
        return dl_hint(err, "remove this line");
    }
    if (r->open.len == MAX_NESTING) {
        return dl_fail(err, DL_EUSAGE, "files include each other more than %d deep", MAX_NESTING);
    }
    return DL_OK;
}

/* Normalises no-break spaces (from web pages and word processors) and line endings, including the
 * CR of old Macs. */
static const char *plain_text(dl_arena *arena, const char *text)
{
    text = dl_replace(arena, dl_replace(arena, text, "\r\n", "\n"), "\r", "\n");
    return dl_replace(arena, text, "\xC2\xA0", " ");
}

/* Reads a line, recording any error. Problems in a file that the line includes are prefixed with
 * its origin too. */
static void read_or_record(reader *r, line *l, const char *text)
{
    size_t before = r->problems.len;
    dl_error err;
    if (read_line(r, l, text, &err) != DL_OK) {
        dl_problems_add(r->arena, &r->problems, l->want.origin, &err);
    }
    for (size_t i = before; i < r->problems.len; i++) {
        dl_problem *problem = &r->problems.items[i];
        problem->message = dl_format(r->arena, "%s: %s", l->want.origin, problem->message);
    }
}

static bool must_stop(const reader *r)
{
    return r->lines > MAX_LINES || r->size > MAX_SIZE || r->problems.len == DL_MOST_PROBLEMS;
}

static void read_numbered(reader *r, const char *path, bool constraints, pip_line numbered)
{
    line l = {dl_path_parent(r->arena, path),
              constraints,
              {.origin = dl_format(r->arena, "%s line %zu", path, numbered.number)}};
    read_or_record(r, &l, dl_strdup(r->arena, numbered.text));
}

static void read_pip_lines(reader *r, const char *path, bool constraints, const dl_strs *lines)
{
    for (size_t at = 0; at < lines->len && !must_stop(r);) {
        /* Blank lines do not count towards MAX_LINES, so they must keep no memory. */
        DL_SCRATCH(scratch);
        size_t number = at + 1;
        const char *joined = take_line(scratch, lines, &at);
        if (*joined) {
            read_numbered(r, path, constraints, (pip_line){joined, number});
        }
    }
}

static dl_status read_text(reader *r, const char *path, bool constraints, const char *text,
                           dl_error *err)
{
    dl_arena *arena = r->arena;
    /* A constraints file limits only wheels: drop its conda packages. */
    dl_plan_request unused = {0};
    conda_file conda = {arena, path, constraints ? &unused : r->request, &r->problems, {0}};
    const char *lower = dl_lower(arena, path);
    if (dl_ends(lower, ".yml") || dl_ends(lower, ".yaml")) {
        DL_TRY(conda_yaml_read(&conda, text, err));
    } else {
        dl_strs lines = dl_lines(arena, text);
        if (conda_is_list(&lines)) {
            conda_list_read(&conda, &lines);
        } else {
            read_pip_lines(r, path, constraints, &lines);
        }
    }
    for (size_t i = 0; i < conda.pip.len && !must_stop(r); i++) {
        pip_line next = conda.pip.items[i];
        next.text = without_comment(arena, next.text);
        if (*next.text) {
            read_numbered(r, path, constraints, next);
        }
    }
    return DL_OK;
}

static dl_status read_file(reader *r, const char *path, bool constraints, dl_error *err)
{
    dl_arena *arena = r->arena;
    char *text = NULL;
    if (dl_is_project_file(path)) {
        dl_error_set(err, DL_EUSAGE, "%s is not a requirements file", path);
        return dl_hint(err, "give it with -r on the command line");
    }
    DL_TRY(dl_read_text(arena, path, MAX_SIZE, &text, err));
    r->size += strlen(text);
    if (r->size > MAX_SIZE) {
        return dl_fail(err, DL_EUSAGE, "with %s, the files are over the limit of 16 MiB", path);
    }
    const char *real = dl_path_real(arena, path);
    if (!real) {
        real = path;
    }
    DL_TRY(check_not_open(r, path, real, err));
    DL_PUSH(arena, &r->open, real);
    dl_status status = read_text(r, path, constraints, plain_text(arena, text), err);
    r->open.len--;
    return status;
}

dl_status dl_request_read(dl_arena *arena, dl_plan_request *request, const char *path,
                          bool constraints, const dl_events *events, dl_error *err)
{
    reader r = {.arena = arena, .request = request, .events = events};
    DL_TRY(read_file(&r, path, constraints, err));
    return dl_problems_report(&r.problems, err);
}
