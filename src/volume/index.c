/* The index to and from JSON. */
#include "layout.h"

#define FORMAT 1
#define LARGEST_INDEX (256 * DL_MIB)
#define LONGEST_HEADER (16 * DL_KIB)
#define TAR_SIZE_FIELD 124
#define TAR_SIZE_DIGITS 11
#define DIGEST_KEY "\"sha256\": \""

/* Copies the index's digest to `stated`, and overwrites it with zeros, as it was when computed. */
static bool blank_digest(char *text, char stated[DL_SHA256_HEX])
{
    char *place = strstr(text, DIGEST_KEY);
    if (!place || strlen(place += strlen(DIGEST_KEY)) < 64) {
        return false;
    }
    snprintf(stated, DL_SHA256_HEX, "%.64s", place);
    memset(place, '0', 64);
    return true;
}

const char *vol_index_text(dl_arena *arena, const vol_layout *layout)
{
    DL_SCRATCH(scratch);
    cJSON *json = dl_json_new(scratch);
    dl_json_add_u64(json, "format", FORMAT);
    dl_json_add_str(json, "sha256", dl_format(scratch, "%064d", 0));
    dl_json_add_str(json, "name", layout->name);
    dl_json_add_u64(json, "size", layout->size);
    dl_json_add_u64(json, "volume_size", layout->step);
    dl_json_add_strs(json, "framing", &layout->framing);
    cJSON *beside = dl_json_add_object(json, "beside");
    DL_EACH (sum, &layout->beside) {
        dl_json_add_str(beside, sum->path, sum->sha256);
    }
    cJSON *files = dl_json_add_array(json, "files");
    DL_EACH (member, &layout->members) {
        cJSON *file = dl_json_add_object(files, NULL);
        dl_json_add_str(file, "path", member->path);
        dl_json_add_u64(file, "offset", member->offset);
        dl_json_add_u64(file, "size", member->size);
        dl_json_add_bool(file, "executable", member->executable);
        dl_json_add_strs(file, "states", &member->states);
    }
    const char *printed = dl_json_print(scratch, json);
    size_t length = strlen(printed), size = (size_t)DL_MAX(layout->index_size, length);
    char *text = dl_alloc(arena, size + 1, 1);
    memset(text, '\n', size);
    memcpy(text, printed, length); /* NOLINT(bugprone-not-null-terminated-result): it is padded */
    memcpy(strstr(text, DIGEST_KEY) + strlen(DIGEST_KEY), dl_sha256_of(scratch, text, size), 64);
    return text;
}

static bool all_digests(const dl_strs *list, size_t count)
{
    DL_EACH (digest, list) {
        if (!dl_is_sha256(*digest)) {
            return false;
        }
    }
    return list->len == count;
}

static bool read_members(dl_arena *arena, const cJSON *files, vol_layout *layout)
{
    const cJSON *file = NULL;
    dl_map seen = {0};
    uint64_t end = TAR_BLOCK + layout->index_size;
    cJSON_ArrayForEach (file, files) {
        vol_member member = {.path = dl_json_str(file, "path"),
                             .executable = dl_json_bool(file, "executable"),
                             .states = dl_json_strs(arena, file, "states")};
        if (!member.path || dl_relative_path_fault(member.path) ||
            dl_map_get(&seen, dl_lower(arena, member.path)) ||
            !dl_json_u64(file, "offset", &member.offset) ||
            !dl_json_u64(file, "size", &member.size) || member.offset % TAR_BLOCK != 0 ||
            member.offset < end || member.offset - end > LONGEST_HEADER ||
            member.offset >= layout->size || member.size > layout->size - member.offset ||
            !all_digests(&member.states, vol_piece_count(layout, &member))) {
            return false;
        }
        end = member.offset + member.size;
        dl_map_put(arena, &seen, dl_lower(arena, member.path), layout);
        DL_PUSH(arena, &layout->members, member);
    }
    return layout->members.len > 0 && layout->size - end <= LONGEST_HEADER;
}

static bool read_layout(dl_arena *arena, const cJSON *json, vol_layout *layout)
{
    const cJSON *beside = dl_json_get(json, "beside"), *entry = NULL;
    cJSON_ArrayForEach (entry, beside) {
        if (!entry->string || dl_relative_path_fault(entry->string) ||
            !dl_is_sha256(cJSON_GetStringValue(entry))) {
            return false;
        }
        DL_PUSH(arena, &layout->beside, (dl_sum){entry->string, entry->valuestring});
    }
    layout->name = dl_json_str(json, "name");
    layout->framing = dl_json_strs(arena, json, "framing");
    return layout->name && !dl_file_name_fault(layout->name) &&
           dl_json_u64(json, "size", &layout->size) && layout->size < DL_GIB << 20 &&
           dl_json_u64(json, "volume_size", &layout->step) && layout->step < DL_GIB << 20 &&
           layout->step % TAR_BLOCK == 0 && layout->step >= TAR_BLOCK + layout->index_size &&
           vol_count(layout) <= DL_MOST_VOLUMES &&
           all_digests(&layout->framing, vol_count(layout)) &&
           read_members(arena, dl_json_get(json, "files"), layout);
}

dl_status vol_index_read(dl_arena *arena, const char *path, vol_layout *layout, dl_buf *head,
                         dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    char header[TAR_BLOCK + 1] = {0}, stated[DL_SHA256_HEX];
    size_t got = 0;
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &file, err));
    DL_TRY(dl_file_read(file, header, TAR_BLOCK, &got, err));
    const char *octal = dl_strndup(scratch, header + TAR_SIZE_FIELD, TAR_SIZE_DIGITS);
    *layout = (vol_layout){.index_size = DL_MIN(strtoull(octal, NULL, 8), LARGEST_INDEX)};
    char *text = dl_alloc(scratch, (size_t)layout->index_size + 1, 1);
    DL_TRY(dl_file_read(file, text, (size_t)layout->index_size, &got, err));
    if (head) {
        dl_buf_add(head, header, TAR_BLOCK);
        dl_buf_add(head, text, got);
    }
    cJSON *json = NULL;
    if (!blank_digest(text, stated) || !dl_eq(dl_sha256_of(scratch, text, got), stated) ||
        dl_json_parse(arena, text, path, &json, err) != DL_OK) {
        return dl_fail(err, DL_EINTEGRITY, "%s is damaged, or `dlenv pack` did not write it", path);
    }
    DL_TRY(dl_json_check_format(json, FORMAT, path, err));
    if (read_layout(arena, json, layout)) {
        return DL_OK;
    }
    return dl_fail(err, DL_EINTEGRITY, "the index in %s describes no sound bundle", path);
}
