/* Which of a repository's files are taken. */
#include "choose.h"

#define CHOICES_NAMED 12

bool is_never_carried(const char *path)
{
    return dl_is_litter(path) || dl_starts(path, "__pycache__/") || strstr(path, "/__pycache__/");
}

uint64_t size_of_files(const dl_hub_files *files)
{
    uint64_t size = 0;
    DL_EACH (file, files) {
        size += file->size;
    }
    return size;
}

dl_status check_set_path(dl_arena *arena, dl_map *taken, const char *set, const char *path,
                         dl_error *err)
{
    const char *fault = dl_set_path_fault(path);
    if (fault) {
        return dl_fail(err, DL_EUSAGE, "cannot carry `%.300s` of %s: its path %s",
                       dl_printable(arena, path), set, fault);
    }
    const char *other = dl_set_clash(arena, taken, path);
    if (other) {
        return dl_fail(err, DL_EUSAGE,
                       "cannot carry both `%s` and `%s` of %s: on Windows and on most removable "
                       "disks they have one name",
                       other, path, set);
    }
    return DL_OK;
}

/* Returns the PATTERN of "[ORG/NAME:]PATTERN" if it applies to this repository, or else NULL.
 * Without ORG/NAME, it applies only to the repositories that the request names. */
static const char *pattern_for(dl_arena *arena, const selection *chosen, const char *text)
{
    const char *name = NULL;
    const char *pattern = dl_hub_split_pattern(arena, text, &name);
    bool holds = name ? dl_eq_nocase(name, chosen->spec.name) : !chosen->needed_by;
    return holds ? pattern : NULL;
}

/* Returns one pattern per text, NULL where the text is for another repository. A pattern that ends
 * in "/" matches everything in that folder. */
static dl_strs patterns_for(dl_arena *arena, const selection *chosen, const dl_strs *texts,
                            bool *any)
{
    dl_strs patterns = {0};
    DL_EACH (text, texts) {
        const char *pattern = pattern_for(arena, chosen, *text);
        if (pattern && dl_ends(pattern, "/")) {
            pattern = dl_format(arena, "%s*", pattern);
        }
        *any |= pattern != NULL;
        DL_PUSH(arena, &patterns, pattern);
    }
    return patterns;
}

/* `used` may be NULL. */
static bool matches(const dl_strs *patterns, const char *path, bool *used)
{
    bool found = false;
    for (size_t i = 0; i < patterns->len; i++) {
        if (patterns->items[i] && dl_glob(patterns->items[i], path)) {
            found = true;
            if (used) {
                used[i] = true;
            }
        }
    }
    return found;
}

static bool leaves_its_folder(const char *path)
{
    DL_SCRATCH(scratch);
    const char *plain = dl_replace(scratch, path, "\\", "/");
    return *plain == '/' || strstr(dl_format(scratch, "/%s/", plain), "/../");
}

/* Makes the user choose among GGUF variants: they differ in size and quality, and together may be a
 * terabyte. */
static dl_status refuse_several_ggufs(planner *p, const selection *chosen, dl_error *err)
{
    dl_strs choices = dl_weights_gguf_choices(p->arena, &chosen->taken);
    size_t count = choices.len;
    if (count <= 1) {
        return DL_OK;
    }
    choices.len = DL_MIN(count, CHOICES_NAMED);
    dl_error_set(err, DL_EUSAGE, "%s has %zu GGUF models, %s in all, such as:\n  %s",
                 chosen->spec.name, count, dl_format_size(p->arena, size_of_files(&chosen->taken)),
                 dl_printable(p->arena, dl_join(p->arena, &choices, "\n  ")));
    return dl_hint(err, "choose with --model-include '%s:PATTERN'; the pattern * takes them all",
                   chosen->spec.name);
}

static dl_status check_digest(const selection *chosen, const dl_hub_file *file, dl_error *err)
{
    if (file->sha256 || (file->git_oid && file->size <= DL_HUB_LARGEST_PLAIN_FILE)) {
        return DL_OK;
    }
    if (chosen->repo.access == DL_HUB_GATED) {
        dl_error_set(err, DL_ENETWORK, "%s is gated, and the hub withholds its files",
                     chosen->spec.name);
        return dl_hint(err, DL_GATED_HINT);
    }
    dl_error_set(err, DL_ENETWORK, "the hub gives no SHA-256 for %s of %s", file->path,
                 chosen->spec.name);
    return dl_hint(err, "try another mirror, or leave it out with --model-exclude");
}

static dl_status check_taken(const selection *chosen, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map taken = {0};
    DL_EACH (file, &chosen->taken) {
        if (check_set_path(scratch, &taken, chosen->spec.name, file->path, err) != DL_OK) {
            return dl_hint(err, "leave it out with --model-exclude '%s:PATTERN'",
                           chosen->spec.name);
        }
        DL_TRY(check_digest(chosen, file, err));
    }
    return DL_OK;
}

dl_status select_files(planner *p, selection *chosen, bool *used, dl_error *err)
{
    dl_arena *arena = p->arena;
    bool has_includes = false, has_excludes = false;
    dl_strs includes = patterns_for(arena, chosen, &p->request.model_includes, &has_includes);
    dl_strs excludes = patterns_for(arena, chosen, &p->request.model_excludes, &has_excludes);
    chosen->taken = chosen->repeated = chosen->unwanted = (dl_hub_files){0};
    DL_EACH (file, &chosen->repo.files) {
        if (leaves_its_folder(file->path)) {
            dl_error_set(err, DL_EINTEGRITY,
                         "the hub lists `%.300s` in %s, which leaves its folder",
                         dl_printable(arena, file->path), chosen->spec.name);
            return dl_hint(err, "do not trust that mirror; name another with --source %s=URL",
                           chosen->spec.source);
        }
        if (is_never_carried(file->path) || (chosen->only_code && !dl_ends(file->path, ".py"))) {
            continue;
        }
        bool is_included = matches(&includes, file->path, used) || !has_includes;
        if (is_included && !matches(&excludes, file->path, NULL)) {
            DL_PUSH(arena, &chosen->taken, *file);
        } else {
            DL_PUSH(arena, &chosen->unwanted, *file);
        }
    }
    if (!has_includes && !chosen->spec.is_dataset) {
        dl_weights_keep_one_form(arena, &chosen->taken, &chosen->repeated);
        DL_TRY(refuse_several_ggufs(p, chosen, err));
    }
    return check_taken(chosen, err);
}
