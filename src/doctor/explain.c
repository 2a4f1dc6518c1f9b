/* Reads a pasted error, by the patterns of catalog/doctor/errors.json. */
#include <ctype.h>

#include "checks.h"

/* How far apart the pieces of a pattern may lie, so that it cannot join two errors of a long log.
 */
#define WIDEST_GAP 200
#define LONGEST_NAME 80
#define MOST_NAMES 16

/* Converts to lower case and single spaces: a terminal or a web page may have wrapped the text. */
static const char *flatten(dl_arena *arena, const char *text)
{
    dl_strs words =
        dl_fields(arena, dl_replace(arena, dl_lower(arena, text), "\xC2\xA0", " "), " \t\r\n");
    return dl_join(arena, &words, " ");
}

/* Returns the end of `piece` if it starts within WIDEST_GAP bytes of `text`; else NULL. */
static const char *end_of_nearby(const char *text, const char *piece)
{
    for (size_t gap = 0; gap <= WIDEST_GAP && text[gap]; gap++) {
        if (dl_starts(text + gap, piece)) {
            return text + gap + strlen(piece);
        }
    }
    return NULL;
}

static bool has_pattern(dl_arena *arena, const char *text, const char *pattern)
{
    dl_strs pieces = dl_fields(arena, flatten(arena, pattern), "*");
    for (const char *start = text; (start = strstr(start, pieces.items[0])); start++) {
        const char *at = start;
        for (size_t i = 0; at && i < pieces.len; i++) {
            at = end_of_nearby(at, pieces.items[i]);
        }
        if (at) {
            return true;
        }
    }
    return false;
}

static bool is_in(dl_arena *arena, const cJSON *error, const char *text)
{
    dl_strs patterns = dl_json_strs(arena, error, "patterns");
    DL_EACH (pattern, &patterns) {
        if (has_pattern(arena, text, *pattern)) {
            return true;
        }
    }
    return false;
}

static bool is_name_byte(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_-+.", c));
}

/* Whether the name just before `after` is a library that was found but lacks a dependency, like A
 * in "cannot load A: B: cannot open shared object file". */
static bool is_the_one_that_asks(dl_arena *arena, const char *after)
{
    const char *rest = dl_format(arena, "%.*s", WIDEST_GAP, after);
    const char *failure = strstr(rest, ": cannot open shared object");
    return failure && failure > rest && failure < rest + strcspn(rest, "\n");
}

/* Returns the library names in the text. Names with a folder are skipped: those files were
 * found. */
static dl_strs library_names(const dl_doctor *doctor, const char *text)
{
    dl_strs names = {0};
    for (const char *at = text; *at && names.len < MOST_NAMES;) {
        size_t length = 0;
        while (is_name_byte(at[length])) {
            length++;
        }
        size_t kept = length > 0 && at[length - 1] == '.' ? length - 1 : length;
        bool bare = at == text || !strchr("/\\", at[-1]);
        if (bare && kept > strlen(".dll") && kept <= LONGEST_NAME && memchr(at, '.', kept)) {
            const char *name = dl_strndup(doctor->arena, at, kept);
            if (dl_matches_any(doctor, doctor->windows ? "*.dll" : "lib*.so lib*.so.*", name) &&
                !is_the_one_that_asks(doctor->arena, at + length)) {
                dl_strs_add(doctor->arena, &names,
                            doctor->windows ? dl_lower(doctor->arena, name) : name);
            }
        }
        at += length ? length : 1;
    }
    return names;
}

/* cuDNN's errors list several names for one library, any of which would do, so only one is
 * checked. */
void dl_look_for_libraries(dl_doctor *doctor, const char *text)
{
    dl_strs names = library_names(doctor, text);
    DL_EACH (name, &names) {
        bool variant = false;
        DL_EACH (other, &names) {
            bool numbered = !dl_ends(*other, ".so") && !dl_ends(*name, ".so");
            variant |= other != name &&
                       (numbered ? dl_starts(*name, *other) && (*name)[strlen(*other)] == '.'
                                 : dl_ends(*name, ".so") && dl_starts(*other, *name));
        }
        if (!variant) {
            dl_require_on_path(doctor, *name,
                               strstr(*name, "cudnn") ? DL_LINK_CUDNN : DL_LINK_TOOLKIT);
        }
    }
}

static bool was_found(const dl_doctor *doctor, const char *id)
{
    DL_EACH (finding, &doctor->diagnosis->findings) {
        if (dl_eq(finding->id, id)) {
            return true;
        }
    }
    return false;
}

void dl_explain(dl_doctor *doctor, const char *text)
{
    dl_diagnosis *diagnosis = doctor->diagnosis;
    const char *flat = flatten(doctor->arena, text);
    const cJSON *error = NULL;
    dl_strs causes = {0};
    cJSON_ArrayForEach (error, doctor->errors) {
        if (!is_in(doctor->arena, error, flat)) {
            continue;
        }
        DL_PUSH(doctor->arena, &diagnosis->meanings, dl_json_str(error, "meaning"));
        if (dl_json_bool(error, "names_library")) {
            dl_look_for_libraries(doctor, text);
        }
        dl_strs ids = dl_json_strs(doctor->arena, error, "causes");
        DL_EACH (id, &ids) {
            dl_strs_add(doctor->arena, &causes, *id);
        }
    }
    DL_EACH (finding, &diagnosis->findings) {
        finding->set_aside = diagnosis->meanings.len > 0 && !dl_strs_has(&causes, finding->id);
    }
    DL_EACH (id, &causes) {
        if (!was_found(doctor, *id)) {
            DL_PUSH(doctor->arena, &diagnosis->ruled_out, *id);
        }
    }
}
