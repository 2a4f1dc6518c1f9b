#include "arrange.h"

#include <archive.h>
#include <archive_entry.h>

#define FAT32_VOLUME (4 * DL_GIB - DL_MIB)
#define DVD_VOLUME (4400 * DL_MIB) /* a DVD holds 4482 MiB; the rest is for the tools */
#define FIXED_TIME 946684800
#define END_OF_ARCHIVE ((uint64_t)2 * TAR_BLOCK)

dl_status dl_volume_size_parse(const char *text, uint64_t *size, dl_error *err)
{
    if (dl_eq_nocase(text, "fat32") || dl_eq_nocase(text, "dvd")) {
        *size = dl_eq_nocase(text, "dvd") ? DVD_VOLUME : FAT32_VOLUME;
    } else if (!dl_parse_size(text, size) || *size < TAR_BLOCK) {
        return dl_fail(err, DL_EUSAGE,
                       "--volume-size takes fat32, dvd or a size such as 700M, not `%s`", text);
    }
    return DL_OK;
}

static la_ssize_t collect(struct archive *writer, void *header, const void *bytes, size_t size)
{
    (void)writer;
    if (!((dl_buf *)header)->arena) {
        return -1;
    }
    dl_buf_add(header, bytes, size);
    return (la_ssize_t)size;
}

/* Has libarchive write one tar header. Clearing header->arena then stops it from writing more. */
static dl_status make_header(dl_arena *arena, const char *name, const vol_member *member,
                             dl_buf *header, dl_error *err)
{
    struct archive *writer = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    *header = (dl_buf){.arena = arena};
    archive_entry_update_pathname_utf8(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | (member->executable ? 0755 : 0644));
    archive_entry_set_size(entry, (la_int64_t)member->size);
    archive_entry_set_mtime(entry, FIXED_TIME, 0);
    archive_write_set_format_pax_restricted(writer);
    archive_write_set_bytes_per_block(writer, 0);
    dl_status status = DL_OK;
    if (archive_write_open(writer, header, NULL, collect, NULL) != ARCHIVE_OK ||
        archive_write_header(writer, entry) != ARCHIVE_OK) {
        status = dl_fail(err, DL_EFAIL, "cannot pack %s: %s", name, archive_error_string(writer));
    }
    header->arena = NULL;
    archive_entry_free(entry);
    archive_write_free(writer);
    return status;
}

static bool is_launcher(const char *path)
{
    return dl_eq(path, "install.sh") || dl_eq(path, "install.bat");
}

static void add_member(dl_arena *arena, const char *dir, dl_sum sum, vol_layout *layout)
{
    /* Decide by name: exFAT and Windows do not keep a file's mode. */
    bool executable = dl_eq(sum.path, "install.sh") || dl_starts(sum.path, "Tools/dlenv");
    DL_PUSH(arena, &layout->members,
            (vol_member){.path = sum.path,
                         .size = dl_stat_path(dl_path_join(arena, dir, sum.path)).size,
                         .executable = executable,
                         .states = DL_STRS(arena, sum.sha256)});
    if (is_launcher(sum.path) || dl_starts(sum.path, "Tools/")) {
        DL_PUSH(arena, &layout->beside, sum);
    }
}

/* SHA256SUMS goes last, so that a tar that was cut short never looks complete. */
static dl_status list_members(dl_arena *arena, const dl_bundle *bundle, vol_layout *layout,
                              dl_error *err)
{
    DL_EACH (sum, &bundle->sums) {
        add_member(arena, bundle->dir, *sum, layout);
    }
    const char *signature = dl_path_join(arena, bundle->dir, DL_BUNDLE_SIGNATURE);
    if (dl_is_file(signature)) {
        char *digest = dl_alloc(arena, DL_SHA256_HEX, 1);
        DL_TRY(dl_hash_file(signature, NULL, digest, err));
        add_member(arena, bundle->dir, (dl_sum){DL_BUNDLE_SIGNATURE, digest}, layout);
    }
    const char *digest = dl_sha256_of(arena, bundle->sums_text, strlen(bundle->sums_text));
    add_member(arena, bundle->dir, (dl_sum){DL_BUNDLE_SUMS, digest}, layout);
    return DL_OK;
}

/* Derives the set's id from its contents and volume size, so that two sets never share file
 * names. */
static const char *identify(dl_arena *arena, const vol_layout *layout, uint64_t volume_size)
{
    dl_buf all = {.arena = arena};
    dl_buf_printf(&all, "%" PRIu64, volume_size);
    DL_EACH (member, &layout->members) {
        dl_buf_puts(&all, member->states.items[0]);
    }
    return dl_format(arena, "dlenv-%.8s", dl_sha256_of(arena, all.data, all.len));
}

static const char *write_note(dl_arena *arena, const vol_layout *layout, const char *id)
{
    size_t count = vol_count(layout);
    return dl_format(
        arena,
        "A dlenv bundle in %zu volume%s, starting with %s.\r\n\r\n"
        "With all volumes in this folder, run `sh install.sh` or `install.bat`.\r\n\r\n"
        "To take them one at a time, in any order, use the dlenv in Tools:\r\n\r\n"
        "  dlenv unpack VOLUME -o DIR\r\n\r\n"
        "Without dlenv:\r\n\r\n"
        "  cat %s.tar* | tar -xf -\r\n"
        "  cd %s && sha256sum -c SHA256SUMS\r\n",
        count, dl_plural(count), vol_file_name(arena, layout->name, count, 0), layout->name, id);
}

/* Computes the offsets and volumes for the index's current size. */
static void place(dl_arena *arena, vol_arrangement *plan, const char *id, uint64_t volume_size)
{
    vol_layout *layout = &plan->layout;
    const char *zeros = dl_format(arena, "%064d", 0);
    uint64_t at = TAR_BLOCK + layout->index_size;
    for (size_t i = 0; i < layout->members.len; i++) {
        vol_member *member = &layout->members.items[i];
        member->offset = at + plan->headers[i].len;
        at = member->offset + vol_padded(member->size);
    }
    layout->size = at + END_OF_ARCHIVE;
    if (volume_size > 0) {
        layout->step = DL_MIN(volume_size / TAR_BLOCK * TAR_BLOCK, layout->size);
    } else {
        layout->step = layout->size;
    }
    size_t count = vol_count(layout);
    if (count > DL_MOST_VOLUMES) {
        return;
    }
    layout->name = count > 1 ? dl_format(arena, "%s-%zuparts", id, count) : id;
    plan->note = write_note(arena, layout, id);
    layout->beside.items[0].sha256 = dl_sha256_of(arena, plan->note, strlen(plan->note));
    while (layout->framing.len < count) {
        DL_PUSH(arena, &layout->framing, zeros);
    }
    DL_EACH (member, &layout->members) {
        const char *digest = member->states.items[member->states.len - 1];
        member->states.len = 0;
        while (member->states.len + 1 < vol_piece_count(layout, member)) {
            DL_PUSH(arena, &member->states, zeros);
        }
        DL_PUSH(arena, &member->states, digest);
    }
}

dl_status vol_arrange(dl_arena *arena, const dl_bundle *bundle, uint64_t volume_size,
                      vol_arrangement *plan, dl_error *err)
{
    *plan = (vol_arrangement){0};
    vol_layout *layout = &plan->layout;
    DL_PUSH(arena, &layout->beside, (dl_sum){.path = "README.txt"});
    DL_TRY(list_members(arena, bundle, layout, err));
    const char *id = identify(arena, layout, volume_size);
    plan->headers = DL_ARRAY(arena, dl_buf, layout->members.len);
    for (size_t i = 0; i < layout->members.len; i++) {
        const vol_member *member = &layout->members.items[i];
        DL_TRY(make_header(arena, dl_path_join(arena, id, member->path), member, &plan->headers[i],
                           err));
    }
    /* The index's size shifts the offsets that it lists, so grow it until it fits. */
    uint64_t needed = TAR_BLOCK;
    while (layout->index_size < needed) {
        layout->index_size = needed;
        place(arena, plan, id, volume_size);
        if (vol_count(layout) > DL_MOST_VOLUMES || layout->step < TAR_BLOCK + needed) {
            dl_error_set(err, DL_EUSAGE,
                         "volumes of %s are too small: a set has at most %d, and "
                         "the first must hold the index",
                         dl_format_size(arena, volume_size), DL_MOST_VOLUMES);
            return dl_hint(err, "give a larger --volume-size");
        }
        needed = vol_padded(strlen(vol_index_text(arena, layout)));
    }
    return make_header(arena, dl_format(arena, "%s" INDEX_SUFFIX, id),
                       &(vol_member){.size = layout->index_size}, &plan->index_header, err);
}
