/* Reading, writing, hashing and copying whole files. */
#include "dlenv/platform.h"
#include "dlenv/platform/staging.h"

#define BLOCK ((size_t)256 << 10) /* stays in the CPU cache between the read and the hash */
#define SYNC_EVERY (16 * DL_MIB)

dl_status dl_read_file(dl_arena *arena, const char *path, uint64_t limit, char **bytes,
                       size_t *size, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_stat info = dl_stat_path(path);
    dl_file *file = NULL;
    if (info.kind == DL_DIRECTORY) {
        return dl_fail(err, DL_EUSAGE, "%s is a folder, not a file", path);
    }
    if (dl_file_open(scratch, path, DL_OPEN_READ, &file, err) != DL_OK) {
        return err->status = info.kind == DL_ABSENT ? DL_EUSAGE : DL_EFAIL;
    }
    /* A pipe has no size, so read until a block comes back short. */
    dl_buf all = {.arena = arena};
    size_t wanted = (size_t)info.size + 1;
    while (info.size <= limit && all.len <= limit) {
        size_t got = 0;
        all.data = dl_grow(arena, all.data, &all.cap, all.len + wanted + 1, 1);
        DL_TRY(dl_file_read(file, all.data + all.len, wanted, &got, err));
        all.len += got;
        if (got < wanted) {
            break;
        }
        wanted = BLOCK;
    }
    if (DL_MAX(info.size, all.len) > limit) {
        return dl_fail(err, DL_EUSAGE, "%s is larger than the limit of %s", path,
                       dl_format_size(scratch, limit));
    }
    *bytes = dl_buf_str(&all);
    if (size) {
        *size = all.len;
    }
    return DL_OK;
}

dl_status dl_read_text(dl_arena *arena, const char *path, uint64_t limit, char **text,
                       dl_error *err)
{
    size_t size = 0;
    DL_TRY(dl_read_file(arena, path, limit, text, &size, err));
    if (dl_starts(*text, "\xFF\xFE") || dl_starts(*text, "\xFE\xFF")) {
        *text = dl_from_utf16(arena, *text, size);
    } else if (strlen(*text) < size) {
        *text = NULL;
    } else if (dl_starts(*text, "\xEF\xBB\xBF")) {
        *text += 3;
    }
    if (!*text) {
        dl_error_set(err, DL_EUSAGE, "%s is not UTF-8 text, nor UTF-16 with a byte-order mark",
                     path);
        return dl_hint(err, "save it as UTF-8");
    }
    return DL_OK;
}

dl_status dl_read_json(dl_arena *arena, const char *path, uint64_t limit, cJSON **json,
                       dl_error *err)
{
    DL_SCRATCH(scratch);
    char *text = NULL;
    DL_TRY(dl_read_text(scratch, path, limit, &text, err));
    return dl_json_parse(arena, text, path, json, err);
}

static dl_status write_and_move(const char *staged, const char *path, dl_filler *fill,
                                const void *user, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    DL_TRY(dl_file_open(scratch, staged, DL_OPEN_NEW, &file, err));
    dl_try_copy_mode(path, staged); /* keep the permissions of the file being replaced */
    DL_TRY(fill(user, file, err));
    DL_TRY(dl_file_sync(file, err));
    DL_TRY(dl_file_close(file, err));
    return dl_rename(staged, path, err);
}

dl_status dl_write_with(const char *path, dl_filler *fill, const void *user, dl_error *err)
{
    DL_SCRATCH(scratch);
    if (dl_stat_path(path).kind == DL_SPECIAL) {
        /* A device or pipe, such as /dev/stdout, is written to and never replaced. */
        dl_file *file = NULL;
        DL_TRY(dl_file_open(scratch, path, DL_OPEN_WRITE, &file, err));
        return fill(user, file, err);
    }
    if (dl_stat_link(path).kind == DL_SYMLINK && dl_exists(path)) {
        path = dl_path_real(scratch, path); /* replace the link's target, not the link */
    }
    const char *staged = dl_temp_name(scratch, path);
    if (write_and_move(staged, path, fill, user, err) != DL_OK) {
        dl_error ignored;
        dl_remove(staged, &ignored);
        /* In the message, replace the temporary name with the one that the user knows. */
        const char *hint = dl_strdup(scratch, err->hint);
        dl_error_set(err, err->status, "%s", dl_replace(scratch, err->message, staged, path));
        return dl_hint(err, "%s", hint);
    }
    return dl_sync_dir(dl_path_parent(scratch, path), err);
}

typedef struct {
    const void *bytes;
    size_t size;
} span;

static dl_status write_span(const void *user, dl_file *file, dl_error *err)
{
    const span *all = user;
    return dl_file_write(file, all->bytes, all->size, err);
}

dl_status dl_write_file(const char *path, const void *bytes, size_t size, dl_error *err)
{
    return dl_write_with(path, write_span, &(span){bytes, size}, err);
}

dl_status dl_write_text(const char *path, const char *text, dl_error *err)
{
    return dl_write_file(path, text, strlen(text), err);
}

/* Reads the file once, writing it to `copy` and its SHA-256 to `hex`. Each may be NULL. */
static dl_status stream(const char *path, dl_file *copy, const dl_meter *meter, char *hex,
                        dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    DL_TRY(dl_file_open(scratch, path, DL_OPEN_READ, &file, err));
    dl_sha256 *hash = hex ? dl_sha256_new(scratch) : NULL;
    char *block = dl_alloc(scratch, BLOCK, 1);
    uint64_t total = 0;
    for (size_t got = BLOCK; got == BLOCK;) {
        DL_TRY(dl_check_interrupt(err));
        DL_TRY(dl_file_read(file, block, BLOCK, &got, err));
        total += got;
        if (hash) {
            dl_sha256_update(hash, block, got);
        }
        if (copy) {
            DL_TRY(dl_file_write(copy, block, got, err));
            if (got > 0 && total % SYNC_EVERY == 0) {
                dl_file_start_sync(copy);
            }
        }
        if (meter && meter->advance) {
            meter->advance(meter->user, got);
        }
    }
    if (hash) {
        dl_sha256_finish(hash, hex);
    }
    return DL_OK;
}

dl_status dl_hash_file(const char *path, const dl_meter *meter, char hex[DL_SHA256_HEX],
                       dl_error *err)
{
    return stream(path, NULL, meter, hex, err);
}

dl_status dl_copy_file(const char *from, const char *to, const dl_meter *meter, char *hex,
                       dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_file *copy = NULL;
    DL_TRY(dl_file_open(scratch, to, DL_OPEN_NEW, &copy, err));
    if (stream(from, copy, meter, hex, err) == DL_OK && dl_file_sync(copy, err) == DL_OK &&
        dl_file_close(copy, err) == DL_OK) {
        return DL_OK;
    }
    dl_error ignored;
    dl_file_close(copy, &ignored);
    dl_remove(to, &ignored);
    return dl_failure(err->status);
}
