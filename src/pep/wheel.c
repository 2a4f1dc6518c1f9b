/* The names of wheel files. */
#include "scan.h"

#define MAX_TAGS 256 /* the most tags that one name may expand to */

/* Returns the number of tags in a dotted set, or 0 if it is malformed. */
static uint64_t count_tags(const char *text)
{
    uint64_t count = *text != '\0';
    for (const char *c = text; *c; c++) {
        bool inner_dot = *c == '.' && c != text && c[1] && c[1] != '.';
        if (!pep_is_alnum(*c) && *c != '_' && !inner_dot) {
            return 0;
        }
        count += inner_dot;
    }
    return DL_MIN(count, MAX_TAGS + 1);
}

bool dl_wheel_name_parse(dl_arena *arena, const char *file, dl_wheel_name *wheel)
{
    if (!dl_ends(file, ".whl")) {
        return false;
    }
    dl_strs parts = dl_split(arena, dl_strndup(arena, file, strlen(file) - strlen(".whl")), '-');
    if (parts.len != 5 && parts.len != 6) {
        return false;
    }
    const char *const *tags = parts.items + parts.len - 3;
    *wheel = (dl_wheel_name){
        .name = dl_pep_name(arena, parts.items[0]),
        .build = parts.len == 6 ? parts.items[2] : NULL,
        .pythons = dl_lower(arena, tags[0]),
        .abis = dl_lower(arena, tags[1]),
        .platforms = dl_lower(arena, tags[2]),
    };
    uint64_t expanded = count_tags(tags[0]) * count_tags(tags[1]) * count_tags(tags[2]);
    return dl_pep_name_valid(parts.items[0]) && !strstr(parts.items[0], "__") &&
           (!wheel->build || pep_is_digit(wheel->build[0])) && expanded > 0 &&
           expanded <= MAX_TAGS && dl_version_parse(arena, parts.items[1], &wheel->version);
}

static int tag_length(const char *set)
{
    return (int)strcspn(set, ".");
}

static const char *next_tag(const char *set)
{
    const char *dot = strchr(set, '.');
    return dot ? dot + 1 : NULL;
}

size_t dl_wheel_rank(const dl_wheel_name *wheel, const dl_python *python)
{
    size_t best = DL_TAG_UNFIT;
    for (const char *py = wheel->pythons; py; py = next_tag(py)) {
        for (const char *abi = wheel->abis; abi; abi = next_tag(abi)) {
            for (const char *platform = wheel->platforms; platform; platform = next_tag(platform)) {
                char tag[96];
                snprintf(tag, sizeof tag, "%.*s-%.*s-%.*s", tag_length(py), py, tag_length(abi),
                         abi, tag_length(platform), platform);
                const char **found = (const char **)dl_map_get(&python->ranks, tag);
                if (found) {
                    best = DL_MIN(best, (size_t)(found - python->tags.items));
                }
            }
        }
    }
    return best;
}

bool dl_wheel_may_suit(const char *file, const dl_python *python)
{
    const char *platforms = strrchr(file, '-');
    if (!platforms || strpbrk(platforms, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
        return true;
    }
    if (python->os == DL_WINDOWS ? strstr(platforms, python->platform) != NULL
                                 : strstr(platforms, "linux") && strstr(platforms, python->arch)) {
        return true;
    }
    return strstr(platforms, "-any.") || strstr(platforms, ".any.");
}

int dl_wheel_compare_builds(const dl_wheel_name *a, const dl_wheel_name *b)
{
    if (!a->build || !b->build) {
        return (a->build != NULL) - (b->build != NULL);
    }
    char *a_rest = NULL;
    char *b_rest = NULL;
    uint64_t a_number = strtoull(a->build, &a_rest, 10);
    uint64_t b_number = strtoull(b->build, &b_rest, 10);
    if (a_number != b_number) {
        return a_number < b_number ? -1 : 1;
    }
    return strcmp(a_rest, b_rest);
}

const char *dl_wheel_glibc(dl_arena *arena, const dl_wheel_name *wheel)
{
    uint64_t oldest = UINT64_MAX;
    for (const char *platform = wheel->platforms; platform; platform = next_tag(platform)) {
        const char *at = platform;
        uint64_t minor = UINT64_MAX;
        if (pep_take(&at, "manylinux_2_")) {
            minor = strtoull(at, NULL, 10);
        } else if (dl_starts(at, "manylinux1_")) {
            minor = 5;
        } else if (dl_starts(at, "manylinux2010_")) {
            minor = 12;
        } else if (dl_starts(at, "manylinux2014_")) {
            minor = 17;
        }
        oldest = DL_MIN(oldest, minor);
    }
    if (oldest == UINT64_MAX) {
        return NULL;
    }
    return dl_format(arena, "2.%" PRIu64, oldest);
}
