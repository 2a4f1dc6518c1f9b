/* Specs, which conda calls MatchSpecs: CHANNEL/SUBDIR::NAME VERSION BUILD[KEY=VALUE]. */
#include "range.h"

#define LONGEST_SPEC 2000
#define BLANKS " \t"
#define NAME_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
#define BUILD_CHARACTERS NAME_CHARACTERS "+*"
#define MD5_LENGTH 32

/* Returns the spec without its channel, for errors: a channel's URL may hold a token. */
static const char *after_channel(const char *text)
{
    const char *rest = text;
    for (const char *at = text; (at = strstr(at, "::")); at += 2) {
        rest = at + 2;
    }
    return rest;
}

static dl_status malformed(const dl_conda_spec *spec, const char *why, dl_error *err)
{
    const char *shown = after_channel(spec->text);
    if (strstr(shown, "://")) {
        shown = strrchr(shown, '/') + 1;
    }
    dl_error_set(err, DL_EUSAGE, "`%.100s` is not a conda package: %s", shown, why);
    return dl_hint(err, "write numpy, numpy=1.26, \"numpy>=1.26,<2\" or conda-forge::numpy=1.26");
}

/* Sets the spec's channel, splitting off a final "/linux-64" as the subdir. */
static void take_channel(dl_arena *arena, const char *text, size_t length, dl_conda_spec *spec)
{
    char *channel = dl_trim(arena, dl_strndup(arena, text, length));
    char *slash = strrchr(channel, '/');
    if (slash && dl_conda_is_subdir(slash + 1)) {
        spec->subdir = slash + 1;
        *slash = '\0';
    }
    spec->channel = *channel && !dl_eq(channel, "*") ? channel : NULL;
}

static dl_status take_digest(dl_arena *arena, const char *text, dl_conda_spec *spec, dl_error *err)
{
    const char *digest = dl_lower(arena, text);
    if (dl_starts(digest, "sha256:")) {
        digest += strlen("sha256:");
    }
    if (dl_is_sha256(digest)) {
        spec->sha256 = digest;
    } else if (strlen(digest) == MD5_LENGTH && strspn(digest, "0123456789abcdef") == MD5_LENGTH) {
        spec->md5 = digest;
    } else {
        return malformed(spec, "its digest is neither a SHA-256 nor an MD5", err);
    }
    return DL_OK;
}

/* Parses CHANNEL/SUBDIR/NAME-VERSION-BUILD.conda. */
static dl_status parse_url(dl_arena *arena, const char *url, dl_conda_spec *spec, dl_error *err)
{
    const char *slash = strrchr(url, '/');
    dl_conda_record named = {0};
    spec->file = slash ? slash + 1 : url;
    spec->file = dl_replace(arena, dl_replace(arena, spec->file, "%21", "!"), "%2B", "+");
    if (slash) {
        take_channel(arena, url, (size_t)(slash - url), spec);
    }
    if (!spec->subdir || !spec->channel || !dl_conda_split_file(arena, spec->file, &named)) {
        return malformed(spec, "its URL must end in /SUBDIR/NAME-VERSION-BUILD.conda", err);
    }
    spec->name = dl_lower(arena, named.name);
    spec->version = named.version;
    spec->build = named.build;
    const char *hash = strchr(spec->text, '#');
    if (!hash) {
        return DL_OK;
    }
    return take_digest(arena, hash + 1, spec, err);
}

static dl_status take_keyword(dl_arena *arena, const char *key, const char *value,
                              dl_conda_spec *spec, dl_error *err)
{
    uint64_t number = 0;
    if (dl_eq(key, "version")) {
        spec->version = dl_replace(arena, value, " ", "");
    } else if (dl_eq(key, "build")) {
        spec->build = value;
    } else if (dl_eq(key, "build_number")) {
        spec->build_number = value + strspn(value, "=");
        if (!dl_parse_u64(value + strspn(value, "<=>"), &number)) {
            return malformed(spec, "its build_number is not a number", err);
        }
    } else if (dl_eq(key, "channel")) {
        take_channel(arena, value, strlen(value), spec);
    } else if (dl_eq(key, "subdir")) {
        spec->subdir = value;
    } else if (dl_eq(key, "fn")) {
        spec->file = value;
    } else if (dl_eq(key, "md5") || dl_eq(key, "sha256")) {
        return take_digest(arena, value, spec, err);
    } else {
        return malformed(spec,
                         "between brackets it takes version, build, build_number, channel, subdir, "
                         "fn, md5 and sha256",
                         err);
    }
    return DL_OK;
}

/* Parses the KEY=VALUE pairs in `text`, the part between the brackets. */
static dl_status parse_keywords(dl_arena *arena, const char *text, dl_conda_spec *spec,
                                dl_error *err)
{
    for (text += strspn(text, BLANKS ","); *text; text += strspn(text, BLANKS ",")) {
        size_t length = strcspn(text, "=");
        const char *key = dl_lower(arena, dl_trim(arena, dl_strndup(arena, text, length)));
        if (!text[length]) {
            return malformed(spec, "between brackets it takes KEY=VALUE, and no extras", err);
        }
        text += length + 1;
        text += strspn(text, BLANKS);
        bool is_quoted = *text == '"' || *text == '\'';
        const char *end = is_quoted ? strchr(text + 1, *text) : text + strcspn(text, BLANKS ",");
        if (!end) {
            return malformed(spec, "a quotation mark is not closed", err);
        }
        text += is_quoted;
        DL_TRY(take_keyword(arena, key, dl_strndup(arena, text, (size_t)(end - text)), spec, err));
        text = end + is_quoted;
    }
    return DL_OK;
}

/* Removes all spaces except one that separates the version from the build. */
static char *squeeze(dl_arena *arena, const char *text)
{
    char *out = dl_alloc(arena, strlen(text) + 1, 1);
    size_t length = 0;
    for (const char *c = text; *c; c++) {
        if (!strchr(BLANKS, *c)) {
            out[length++] = *c;
        } else if (length > 0 && !strchr("<>=!~,|( ", out[length - 1]) && c[1] &&
                   !strchr(BLANKS ",|)", c[1])) {
            out[length++] = ' ';
        }
    }
    return out;
}

/* `a=1.8` is 1.8.*, but `a 1.8` and `a=1.8=build` are exact. */
static void take_version_and_build(dl_arena *arena, const char *text, dl_conda_spec *spec)
{
    char *version = squeeze(arena, text);
    size_t start = strlen(version);
    while (start > 0 && !strchr(" =", version[start - 1])) {
        start--;
    }
    bool has_build =
        start > 1 && !strchr("=!|,<>~(", version[start - 2]) && !strpbrk(version + start, "|,<>~");
    if (has_build) {
        bool is_exact = version[start - 1] == '=' && version[0] == '=' && version[1] != '=';
        spec->build = version + start;
        version[start - 1] = '\0';
        version += is_exact;
    }
    spec->version = *version ? version : NULL;
}

static dl_status parse_query(dl_arena *arena, char *text, dl_conda_spec *spec, dl_error *err)
{
    char *keywords = dl_ends(text, "]") ? strrchr(text, '[') : NULL;
    if (keywords) {
        text[strlen(text) - 1] = '\0';
        *keywords++ = '\0';
    }
    const char *name = after_channel(text);
    if (name > text) {
        take_channel(arena, text, (size_t)(name - text) - strlen("::"), spec);
    }
    size_t length = strspn(name, NAME_CHARACTERS);
    if (length == 0 || *name == '-' || *name == '.' ||
        (name[length] && !strchr(BLANKS "<>=!~(", name[length]))) {
        return malformed(spec, "it does not start with a package's name", err);
    }
    spec->name = dl_lower(arena, dl_strndup(arena, name, length));
    take_version_and_build(arena, name + length, spec);
    if (!keywords) {
        return DL_OK;
    }
    return parse_keywords(arena, keywords, spec, err);
}

dl_status dl_conda_spec_parse(dl_arena *arena, const char *text, dl_conda_spec *spec, dl_error *err)
{
    *spec = (dl_conda_spec){.text = dl_trim(arena, text)};
    if (strlen(spec->text) > LONGEST_SPEC) {
        return malformed(spec, "it is longer than 2,000 characters", err);
    }
    char *body = dl_strndup(arena, spec->text, strcspn(spec->text, "#"));
    if (dl_conda_is_package_file(body)) {
        DL_TRY(parse_url(arena, body, spec, err));
    } else {
        DL_TRY(parse_query(arena, dl_strdup(arena, spec->text), spec, err));
    }
    if (spec->version) {
        spec->version = dl_lower(arena, spec->version);
        spec->range = conda_range_parse(arena, spec->version);
        if (!spec->range) {
            return malformed(spec, "its version cannot be read", err);
        }
    }
    if (spec->build && (!*spec->build || spec->build[strspn(spec->build, BUILD_CHARACTERS)])) {
        return malformed(spec, "its build takes letters, digits and ._-+*", err);
    }
    if (dl_eq(spec->build, "*")) {
        spec->build = NULL;
    }
    return DL_OK;
}

const char *dl_conda_spec_name(dl_arena *arena, const char *text)
{
    const char *name = after_channel(dl_strndup(arena, text, strcspn(text, "[")));
    return dl_lower(arena, dl_strndup(arena, name, strspn(name, NAME_CHARACTERS)));
}

bool dl_conda_spec_admits_version(const dl_conda_spec *spec, const char *version)
{
    return !spec->range || conda_range_admits(spec->range, version);
}

static bool admits_number(const char *wanted, uint64_t number)
{
    uint64_t bound = 0;
    size_t length = strspn(wanted, "<=>");
    dl_parse_u64(wanted + length, &bound);
    if (number == bound) {
        return length != 1;
    }
    return *wanted == (number < bound ? '<' : '>');
}

bool dl_conda_spec_admits_build(const dl_conda_spec *spec, const char *build, uint64_t number)
{
    if (spec->build_number && !admits_number(spec->build_number, number)) {
        return false;
    }
    return !spec->build || dl_glob(spec->build, build) || dl_eq_nocase(spec->build, build);
}
