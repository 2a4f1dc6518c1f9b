/* Finding and hashing the pieces of a tar. */
#include "layout.h"

/* Only OpenSSL's deprecated API exposes the state of a hash. It runs the same code as the new
 * one. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#define BUFFER ((size_t)256 << 10)
#define SYNC_EVERY (16 * DL_MIB)

const char *vol_file_name(dl_arena *arena, const char *set, size_t count, size_t volume)
{
    if (count > 1) {
        return dl_format(arena, "%s.tar.%03zu", set, volume + 1);
    }
    return dl_format(arena, "%s.tar", set);
}

uint64_t vol_size(const vol_layout *layout, size_t volume)
{
    return DL_MIN(layout->step, layout->size - volume * layout->step);
}

size_t vol_piece_count(const vol_layout *layout, const vol_member *member)
{
    uint64_t last = member->offset + DL_MAX(member->size, 1) - 1;
    return (size_t)(last / layout->step - member->offset / layout->step) + 1;
}

vol_piece vol_piece_of(const vol_layout *layout, vol_member *member, size_t number)
{
    size_t volume = (size_t)(member->offset / layout->step) + number;
    uint64_t base = volume * layout->step, start = DL_MAX(member->offset, base);
    uint64_t end = DL_MIN(member->offset + member->size, base + layout->step);
    return (vol_piece){member, number, volume, start - member->offset, start - base, end - start};
}

static void resume(SHA256_CTX *hash, const vol_piece *piece)
{
    SHA256_Init(hash);
    if (piece->number == 0) {
        return;
    }
    for (size_t i = 0; i < 8; i++) {
        char word[9] = {0};
        memcpy(word, piece->member->states.items[piece->number - 1] + 8 * i, 8);
        hash->h[i] = (SHA_LONG)strtoul(word, NULL, 16);
    }
    hash->Nl = (SHA_LONG)(piece->in_file << 3);
    hash->Nh = (SHA_LONG)(piece->in_file >> 29);
}

static void suspend(SHA256_CTX *hash, const vol_piece *piece, char state[DL_SHA256_HEX])
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    if (piece->in_file + piece->size == piece->member->size) {
        SHA256_Final(bytes, hash);
    } else {
        for (size_t i = 0; i < sizeof bytes; i++) {
            bytes[i] = (unsigned char)(hash->h[i / 4] >> (24 - 8 * (i % 4)));
        }
    }
    dl_hex(bytes, sizeof bytes, state);
}

dl_status vol_move_piece(const vol_piece *piece, const vol_transfer *transfer,
                         char state[DL_SHA256_HEX], dl_error *err)
{
    DL_SCRATCH(scratch);
    char *buffer = dl_alloc(scratch, (size_t)DL_MIN(piece->size, BUFFER), 1);
    SHA256_CTX hash;
    resume(&hash, piece);
    *state = '\0';
    for (uint64_t done = 0; done < piece->size;) {
        size_t wanted = (size_t)DL_MIN(piece->size - done, BUFFER), got = 0;
        DL_TRY(dl_check_interrupt(err));
        DL_TRY(dl_file_read_at(transfer->from, buffer, wanted, transfer->from_offset + done, &got,
                               err));
        if (got < wanted) {
            return DL_OK;
        }
        SHA256_Update(&hash, buffer, got);
        if (transfer->to) {
            DL_TRY(dl_file_write_at(transfer->to, buffer, got, transfer->to_offset + done, err));
        }
        done += got;
        if (transfer->to && done % SYNC_EVERY == 0) {
            dl_file_start_sync(transfer->to);
        }
        transfer->meter->advance(transfer->meter->user, got);
    }
    suspend(&hash, piece, state);
    return DL_OK;
}

/* Hashes the part of the tar's bytes `start` to `end` that lies in the volume. */
static dl_status hash_gap(const vol_layout *layout, size_t volume, dl_file *file, uint64_t start,
                          uint64_t end, dl_sha256 *hash, dl_error *err)
{
    uint64_t base = volume * layout->step;
    end = DL_MIN(end, base + layout->step);
    for (uint64_t at = DL_MAX(start, base); at < end; at += TAR_BLOCK) {
        char block[TAR_BLOCK];
        size_t got = 0;
        DL_TRY(dl_file_read_at(file, block, (size_t)DL_MIN(end - at, TAR_BLOCK), at - base, &got,
                               err));
        dl_sha256_update(hash, block, got);
    }
    return DL_OK;
}

dl_status vol_framing_digest(const vol_layout *layout, size_t volume, dl_file *file,
                             char hex[DL_SHA256_HEX], dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_sha256 *hash = dl_sha256_new(scratch);
    DL_TRY(hash_gap(layout, volume, file, 0, TAR_BLOCK, hash, err));
    uint64_t start = TAR_BLOCK + layout->index_size;
    DL_EACH (member, &layout->members) {
        DL_TRY(hash_gap(layout, volume, file, start, member->offset, hash, err));
        start = member->offset + member->size;
    }
    DL_TRY(hash_gap(layout, volume, file, start, layout->size, hash, err));
    dl_sha256_finish(hash, hex);
    return DL_OK;
}
