#include "dlenv/bundle/trust.h"
#include "hashing.h"

#define MOST_NAMED 30 /* names listed per category in a message; the findings keep them all */

void dl_list_names(dl_buf *text, const char *label, const dl_strs *names)
{
    for (size_t i = 0; i < DL_MIN(names->len, MOST_NAMED); i++) {
        dl_buf_printf(text, "\n  %-8s %s", label, names->items[i]);
    }
    if (names->len > MOST_NAMED) {
        dl_buf_printf(text, "\n  and %zu more %s", names->len - MOST_NAMED, label);
    }
}

dl_status dl_findings_status(const dl_findings *findings, const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    dl_list_names(&text, "missing", &findings->missing);
    dl_list_names(&text, "changed", &findings->changed);
    bool damaged = text.len > 0;
    dl_list_names(&text, "extra", &findings->extra);
    if (text.len == 0) {
        return DL_OK;
    }
    dl_error_set(err, DL_EINTEGRITY, "%s does not match its digests:%s", dir, text.data);
    return dl_hint(err, damaged ? "copy those files again; where the bundle was made, running "
                                  "`dlenv bundle` again restores them"
                                : "move the extra files out of the folder");
}

static dl_status find_extras(dl_arena *arena, const dl_bundle *bundle, dl_strs *extra,
                             dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_map listed = {0};
    dl_map_put(scratch, &listed, DL_BUNDLE_SUMS, bundle);
    dl_map_put(scratch, &listed, DL_BUNDLE_SIGNATURE, bundle);
    DL_EACH (sum, &bundle->sums) {
        dl_map_put(scratch, &listed, sum->path, sum);
    }
    dl_strs files = {0};
    DL_TRY(dl_bundle_files(scratch, bundle->dir, bundle->signer != NULL, &files, err));
    DL_EACH (path, &files) {
        if (!dl_map_get(&listed, *path)) {
            DL_PUSH(arena, extra, dl_strdup(arena, *path));
        }
    }
    return DL_OK;
}

dl_status dl_bundle_files(dl_arena *arena, const char *dir, bool with_litter, dl_strs *files,
                          dl_error *err)
{
    dl_strs names = {0};
    DL_TRY(dl_list_dir(arena, dir, &names, err));
    DL_EACH (name, &names) {
        const char *path = dl_path_join(arena, dir, *name);
        dl_tree tree = {0};
        /* Do not enter folders such as lost+found, which few users may read. */
        if (dl_stat_link(path).kind == DL_DIRECTORY && !dl_is_litter(*name)) {
            DL_TRY(dl_walk(arena, path, &tree, err));
        } else {
            DL_PUSH(arena, &tree, (dl_tree_entry){.path = ""});
        }
        DL_EACH (entry, &tree) {
            const char *below = dl_path_join(arena, *name, entry->path);
            if (entry->stat.kind != DL_DIRECTORY && (with_litter || !dl_is_litter(below))) {
                DL_PUSH(arena, files, below);
            }
        }
    }
    return DL_OK;
}

dl_status dl_bundle_require_plain(const char *dir, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_strs files = {0};
    if (dl_is_dir(dir)) {
        DL_TRY(dl_bundle_files(scratch, dir, false, &files, err));
    }
    DL_EACH (file, &files) {
        dl_file_kind kind = dl_stat_link(dl_path_join(scratch, dir, *file)).kind;
        if (kind == DL_SYMLINK || kind == DL_SPECIAL) {
            dl_error_set(err, DL_EUSAGE, "cannot write into %s: %s is a link, a pipe or a device",
                         dir, *file);
            return dl_hint(err, "remove it, or name a new or empty folder");
        }
    }
    return DL_OK;
}

dl_status dl_bundle_verify(dl_arena *arena, const dl_context *context, const dl_bundle *bundle,
                           const dl_verify_options *options, dl_findings *findings, dl_error *err)
{
    DL_SCRATCH(scratch);
    *findings = (dl_findings){0};
    dl_comparisons files = {0};
    DL_EACH (sum, &bundle->sums) {
        dl_stat info = dl_stat_path(dl_path_join(scratch, bundle->dir, sum->path));
        findings->files++;
        findings->bytes += info.size;
        if (info.kind != DL_REGULAR) {
            dl_strs *list = info.kind == DL_ABSENT ? &findings->missing : &findings->changed;
            DL_PUSH(arena, list, sum->path);
        } else if (!options || !options->unhashed || !dl_map_get(options->unhashed, sum->path)) {
            DL_PUSH(scratch, &files, (dl_comparison){.sum = *sum, .size = info.size});
        }
    }
    DL_TRY(find_extras(arena, bundle, &findings->extra, err));
    if (findings->extra.len > 0 && !bundle->signer && !(options && options->strict)) {
        dl_buf text = {.arena = scratch};
        dl_list_names(&text, "extra", &findings->extra);
        dl_warn(&context->events, "ignoring files that are not part of the bundle:%s", text.data);
        findings->extra.len = 0;
    }
    DL_TRY(dl_compare_files(&context->events, bundle->dir, &files, err));
    DL_EACH (file, &files) {
        if (!file->matches) {
            DL_PUSH(arena, &findings->changed, file->sum.path);
        }
    }
    dl_strs_sort(&findings->missing);
    dl_strs_sort(&findings->changed);
    dl_strs_sort(&findings->extra);
    return dl_findings_status(findings, bundle->dir, err);
}

dl_status dl_bundle_inspect(dl_arena *arena, const dl_context *context, const char *dir,
                            const char *trust, dl_bundle *bundle, dl_findings *findings,
                            dl_error *err)
{
    *findings = (dl_findings){0};
    dl_error first;
    dl_status opened = dl_bundle_open(arena, dir, bundle, &first);
    if (opened == DL_OK || (opened == DL_EINTEGRITY && bundle->sums.len > 0)) {
        if (trust) {
            DL_TRY(dl_bundle_require_trust(arena, bundle, trust, err));
        }
        DL_TRY(dl_bundle_verify(arena, context, bundle, &(dl_verify_options){.strict = true},
                                findings, err));
    }
    if (opened != DL_OK) {
        *err = first;
    }
    return opened;
}
