/* Look-ups in the catalog's small tables. */
#include "dlenv/catalog.h"

#include <ctype.h>

#include "dlenv/pep.h"

#define NEAREST 4

uint64_t dl_major(const char *version)
{
    return strtoull(version, NULL, 10);
}

const char *dl_platform_name(dl_arena *arena, dl_os os, const char *arch)
{
    return dl_format(arena, "%s-%s", os == DL_WINDOWS ? "windows" : "linux", arch);
}

const dl_release *dl_catalog_release(const dl_catalog *catalog, const char *cuda)
{
    const dl_release *older = NULL;
    DL_EACH (release, &catalog->releases) {
        if (dl_dotted_starts(release->cuda, cuda)) {
            return release;
        }
        if (dl_major(release->cuda) == dl_major(cuda) &&
            dl_compare_dotted(release->cuda, cuda) <= 0) {
            older = release;
        }
    }
    return older;
}

const dl_architecture *dl_catalog_architecture(const dl_catalog *catalog, const char *capability)
{
    DL_EACH (architecture, &catalog->architectures) {
        if (dl_eq(architecture->capability, capability)) {
            return architecture;
        }
    }
    return NULL;
}

bool dl_catalog_is_jetson(const dl_catalog *catalog, const char *capability)
{
    const dl_architecture *architecture = dl_catalog_architecture(catalog, capability);
    return architecture && dl_starts(architecture->name, "Jetson");
}

bool dl_architecture_is(const dl_architecture *architecture, const char *name)
{
    DL_SCRATCH(scratch);
    return dl_eq_nocase(dl_strndup(scratch, architecture->name, strcspn(architecture->name, " ")),
                        dl_strndup(scratch, name, strcspn(name, " ")));
}

/* Splits a card's name: "RTX4090-Ti" becomes rtx, 4090, ti. A pattern's `?` counts as a digit. */
static dl_strs card_words(dl_arena *arena, const char *name)
{
    dl_strs words = {0};
    for (const char *at = dl_lower(arena, name); *at;) {
        size_t length =
            strspn(at, isalpha((unsigned char)*at) ? "abcdefghijklmnopqrstuvwxyz" : "0123456789?");
        if (length) {
            DL_PUSH(arena, &words, dl_strndup(arena, at, length));
        }
        at += length ? length : 1;
    }
    return words;
}

static bool has_words(const dl_strs *name, const dl_strs *pattern)
{
    for (size_t start = 0; pattern->len && start + pattern->len <= name->len; start++) {
        size_t same = 0;
        while (same < pattern->len && dl_glob(pattern->items[same], name->items[start + same])) {
            same++;
        }
        if (same == pattern->len) {
            return true;
        }
    }
    return false;
}

bool dl_card_matches(const char *patterns, const char *card)
{
    DL_SCRATCH(scratch);
    dl_strs name = card_words(scratch, card), each = dl_fields(scratch, patterns, ",");
    DL_EACH (pattern, &each) {
        dl_strs words = card_words(scratch, *pattern);
        if (has_words(&name, &words)) {
            return true;
        }
    }
    return false;
}

const dl_card *dl_catalog_card(const dl_catalog *catalog, const char *card)
{
    DL_EACH (known, &catalog->cards) {
        if (dl_card_matches(known->pattern, card)) {
            return known;
        }
    }
    return NULL;
}

const char *dl_catalog_capability(const dl_catalog *catalog, const char *card)
{
    const dl_card *known = dl_catalog_card(catalog, card);
    return known ? known->capability : NULL;
}

const dl_cudnn_line *dl_catalog_cudnn_line(const dl_catalog *catalog, const char *cudnn)
{
    const dl_cudnn_line *found = NULL;
    DL_EACH (line, &catalog->cudnn_lines) {
        if (dl_compare_dotted(line->since, cudnn) <= 0) {
            found = line;
        }
    }
    return found;
}

const dl_build *dl_catalog_build(const dl_catalog *catalog, const char *project,
                                 const char *version, dl_os os)
{
    const char *label = strchr(version, '+');
    const dl_build *found = NULL;
    DL_EACH (build, &catalog->builds) {
        if (dl_eq(build->project, project) &&
            (!build->os || dl_eq(build->os, "windows") == (os == DL_WINDOWS)) &&
            (dl_eq(build->version, "*") || dl_dotted_starts(version, build->version)) &&
            (label ? dl_eq(build->tag, label + 1) : build->pypi != NULL) &&
            (!found || strlen(build->version) > strlen(found->version))) {
            found = build;
        }
    }
    return found;
}

const dl_recipe *dl_catalog_recipe(const dl_catalog *catalog, const char *name)
{
    DL_EACH (recipe, &catalog->recipes) {
        if (dl_eq_nocase(recipe->name, name)) {
            return recipe;
        }
    }
    return NULL;
}

dl_rules dl_catalog_rules(dl_arena *arena, const dl_catalog *catalog, const char *action,
                          const char *project, const char *version, const char *platform)
{
    dl_rules rules = {0};
    DL_EACH (rule, &catalog->rules) {
        if (dl_eq(rule->action, action) && (!project || dl_glob(rule->project, project)) &&
            (!platform || !rule->os || dl_starts(platform, rule->os)) &&
            (!version || !rule->versions || dl_version_satisfies(version, rule->versions))) {
            DL_PUSH(arena, &rules, rule);
        }
    }
    return rules;
}

dl_gpu_code dl_gpu_code_for(const char *capabilities, const char *capability)
{
    DL_SCRATCH(scratch);
    dl_gpu_code best = DL_CODE_NONE;
    dl_strs entries = dl_fields(scratch, capabilities, " ?");
    DL_EACH (entry, &entries) {
        const char *built = dl_strndup(scratch, *entry, strcspn(*entry, "+"));
        if (dl_compare_dotted(built, capability) > 0) {
            continue;
        }
        if (dl_major(built) == dl_major(capability) || dl_ends(*entry, "+")) {
            return DL_CODE_NATIVE;
        }
        if (dl_ends(*entry, "+PTX")) {
            best = DL_CODE_PTX;
        }
    }
    return best;
}

const char *dl_tag_cuda(dl_arena *arena, const char *tag)
{
    size_t digits = tag && dl_starts(tag, "cu") ? strspn(tag + 2, "0123456789") : 0;
    if (digits < 2 || digits > 4 || tag[2 + digits] != '\0') {
        return NULL;
    }
    int major = digits == 2 ? 1 : 2;
    return dl_format(arena, "%.*s.%s", major, tag + 2, tag + 2 + major);
}

const char *dl_cuda_tag(dl_arena *arena, const char *cuda)
{
    dl_strs fields = dl_split(arena, cuda, '.');
    return dl_format(arena, "cu%s%s", fields.items[0], fields.len > 1 ? fields.items[1] : "0");
}

dl_status dl_unknown_version(const char *what, const char *version, const dl_strs *versions,
                             dl_error *err)
{
    DL_SCRATCH(scratch);
    size_t above = 0;
    while (above < versions->len && dl_compare_dotted(versions->items[above], version) < 0) {
        above++;
    }
    size_t end = DL_MIN(versions->len, DL_MAX(above + NEAREST / 2, NEAREST));
    dl_strs nearest = {0};
    for (size_t i = end - DL_MIN(end, NEAREST); i < end; i++) {
        DL_PUSH(scratch, &nearest, versions->items[i]);
    }
    dl_error_set(err, DL_EUSAGE, "there is no known version %s of %s", version, what);
    return dl_hint(err, "%s%s%s`dlenv update` learns new ones",
                   nearest.len ? "the nearest are " : "", dl_join(scratch, &nearest, ", "),
                   nearest.len ? "; " : "");
}
