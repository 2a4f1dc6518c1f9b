/* Checks a set of volumes without unpacking it. */
#include "dlenv/bundle/trust.h"
#include "set.h"

dl_status dl_volume_report_status(const dl_volume_report *report, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf text = {.arena = scratch};
    dl_list_names(&text, "damaged", &report->damaged);
    dl_list_names(&text, "foreign", &report->foreign);
    dl_list_names(&text, "missing", &report->missing);
    if (text.len == 0) {
        return DL_OK;
    }
    dl_error_set(err, DL_EINTEGRITY, "the volumes of %s are not in order:%s", report->name,
                 text.data);
    return dl_hint(err, report->damaged.len + report->missing.len > 0
                            ? "only the damaged and missing ones need to be carried again"
                            : "the foreign ones belong to another set: move them away");
}

/* The text of a small member, or NULL if there is none of that name. */
static dl_status read_member(dl_arena *arena, const vol_set *set, vol_layout *layout,
                             const char *path, const char **text, dl_error *err)
{
    *text = NULL;
    DL_EACH (member, &layout->members) {
        if (!dl_eq(member->path, path) || member->size > DL_BUNDLE_LARGEST_LIST) {
            continue;
        }
        char *bytes = dl_alloc(arena, (size_t)member->size + 1, 1);
        for (size_t number = 0; number < member->states.len; number++) {
            DL_SCRATCH(scratch);
            vol_piece piece = vol_piece_of(layout, member, number);
            dl_file *file = NULL;
            size_t got = 0;
            DL_TRY(dl_file_open(scratch, set->paths[piece.volume], DL_OPEN_READ, &file, err));
            DL_TRY(dl_file_read_at(file, bytes + piece.in_file, (size_t)piece.size, piece.in_volume,
                                   &got, err));
        }
        *text = bytes;
    }
    return DL_OK;
}

static bool is_tool(const char *path)
{
    return dl_starts(path, "Tools/") || dl_starts(path, "install.");
}

/* The index is not signed, so its digests must match those in SHA256SUMS. */
static dl_status match_sums(dl_arena *arena, const vol_layout *layout, const char *text,
                            dl_error *err)
{
    dl_sums listed, packed = {0};
    DL_TRY(dl_sums_parse(arena, dl_or(text, ""), DL_BUNDLE_SUMS, &listed, err));
    DL_EACH (member, &layout->members) {
        if (!dl_eq(member->path, DL_BUNDLE_SUMS) && !dl_eq(member->path, DL_BUNDLE_SIGNATURE)) {
            DL_PUSH(arena, &packed,
                    (dl_sum){member->path, member->states.items[member->states.len - 1]});
        }
    }
    if (!text || !dl_eq(dl_sums_text(arena, &listed), dl_sums_text(arena, &packed))) {
        return dl_fail(err, DL_EINTEGRITY, "the files in %s are not those of its %s", layout->name,
                       DL_BUNDLE_SUMS);
    }
    return DL_OK;
}

static dl_status check_copy(dl_arena *arena, const char *dir, dl_sum sum, dl_strs *damaged,
                            dl_error *err)
{
    const char *path = dl_path_join(arena, dir, sum.path);
    char digest[DL_SHA256_HEX];
    if (dl_is_file(path)) {
        DL_TRY(dl_hash_file(path, NULL, digest, err));
        if (!dl_eq(digest, sum.sha256)) {
            dl_strs_add(arena, damaged, sum.path);
        }
    }
    return DL_OK;
}

/* Checks the files beside the volumes. A tool must match its packed copy, which a signature
 * covers. */
static dl_status check_beside(dl_arena *arena, const char *dir, const vol_layout *layout,
                              dl_strs *damaged, dl_error *err)
{
    DL_EACH (member, &layout->members) {
        if (is_tool(member->path)) {
            dl_sum twin = {member->path, member->states.items[member->states.len - 1]};
            DL_TRY(check_copy(arena, dir, twin, damaged, err));
        }
    }
    DL_EACH (sum, &layout->beside) {
        if (!is_tool(sum->path)) {
            DL_TRY(check_copy(arena, dir, *sum, damaged, err));
        }
    }
    return DL_OK;
}

dl_status dl_volumes_verify(dl_arena *arena, const dl_context *context, const char *path,
                            const char *trust, dl_volume_report *report, dl_error *err)
{
    vol_set set;
    vol_layout layout = {0};
    *report = (dl_volume_report){0};
    DL_TRY(vol_set_find(arena, path, &set, err));
    *report = (dl_volume_report){.name = set.name, .count = set.count};
    dl_status indexed = DL_EINTEGRITY;
    if (set.paths[0]) {
        indexed = vol_set_layout(arena, &set, set.paths[0], &layout, NULL, err);
    }
    if (indexed != DL_OK && indexed != DL_EINTEGRITY) {
        return indexed;
    }
    bool *sound = DL_ARRAY(arena, bool, set.count);
    if (indexed == DL_OK) {
        DL_TRY(vol_set_read(&context->events, &set, &layout, NULL, sound, err));
    } else if (set.count > 1) {
        dl_warn(&context->events, "without a sound first volume, the others cannot be checked");
    }
    for (size_t i = 0; i < set.count; i++) {
        const char *name = vol_set_volume_name(arena, &set, i);
        if (!set.paths[i]) {
            DL_PUSH(arena, &report->missing, name);
        } else if (!sound[i] && (indexed == DL_OK || i == 0)) {
            DL_PUSH(arena, &report->damaged, name);
        }
    }
    /* Check the rest of the folder only if the folder was named, rather than one volume. */
    if (dl_is_dir(path)) {
        report->foreign = set.foreign;
        DL_TRY(check_beside(arena, set.dir, &layout, &report->damaged, err));
    }
    DL_TRY(dl_volume_report_status(report, err));

    const char *sums = NULL, *signature = NULL;
    DL_TRY(read_member(arena, &set, &layout, DL_BUNDLE_SUMS, &sums, err));
    DL_TRY(read_member(arena, &set, &layout, DL_BUNDLE_SIGNATURE, &signature, err));
    DL_TRY(match_sums(arena, &layout, sums, err));
    if (trust) {
        DL_TRY(dl_trust_check(arena, trust, sums, signature, set.name, &report->signer, err));
    }
    report->bytes = layout.size;
    report->complete = true;
    return DL_OK;
}
