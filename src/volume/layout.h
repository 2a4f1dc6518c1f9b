/* The index at the head of the tar: where each file lies, and how to check any volume alone.
 *
 * Volumes cut a file at multiples of 512 bytes, where the state of SHA-256 is eight words. The
 * index holds that state at each cut. A piece is sound if hashing it leads from one state to the
 * next, and the last piece ends in the digest that SHA256SUMS has. So each byte is hashed once, and
 * volumes are checked in any order. Headers and padding have one digest for each volume. */
#ifndef DLENV_SRC_VOLUME_LAYOUT_H
#define DLENV_SRC_VOLUME_LAYOUT_H

#include "dlenv/volume.h"

#define TAR_BLOCK 512
#define INDEX_SUFFIX ".index.json"

typedef struct {
    const char *path; /* below the bundle */
    uint64_t offset, size;
    bool executable;
    dl_strs states; /* at the end of each piece; the last is the file's digest */
} vol_member;

typedef struct {
    const char *name;    /* "dlenv-ID", or "dlenv-ID-Nparts" */
    uint64_t size;       /* of the whole tar */
    uint64_t step;       /* the size of each volume except the last */
    uint64_t index_size; /* the index starts after the first tar block */
    DL_VEC(vol_member) members;
    dl_strs framing; /* per volume, the digest of its tar headers and padding */
    dl_sums beside;  /* the tools and notes next to the first volume */
} vol_layout;

static inline uint64_t vol_padded(uint64_t size)
{
    return (size + TAR_BLOCK - 1) / TAR_BLOCK * TAR_BLOCK;
}

static inline size_t vol_count(const vol_layout *layout)
{
    return (size_t)((layout->size + layout->step - 1) / layout->step);
}

/* Volumes count from 0 here, and from 1 in their names. */
const char *vol_file_name(dl_arena *arena, const char *set, size_t count, size_t volume);
uint64_t vol_size(const vol_layout *layout, size_t volume);

/* The part of a member that lies in one volume. An empty member has one empty piece. */
typedef struct {
    vol_member *member;
    size_t number; /* among the member's pieces */
    size_t volume;
    uint64_t in_file, in_volume, size;
} vol_piece;
typedef DL_VEC(vol_piece) vol_pieces;

size_t vol_piece_count(const vol_layout *layout, const vol_member *member);
vol_piece vol_piece_of(const vol_layout *layout, vol_member *member, size_t number);

/* vol_move_piece reads the piece at `from_offset`, hashes it on from the previous state, and sets
 * `state` to the result; or to "" if the file is too short. If `to` is set, it also writes the
 * piece there at `to_offset`. */
typedef struct {
    dl_file *from, *to;
    uint64_t from_offset, to_offset;
    const dl_meter *meter;
} vol_transfer;
dl_status vol_move_piece(const vol_piece *piece, const vol_transfer *transfer,
                         char state[DL_SHA256_HEX], dl_error *err);
dl_status vol_framing_digest(const vol_layout *layout, size_t volume, dl_file *file,
                             char hex[DL_SHA256_HEX], dl_error *err);

/* Returns the index's text, which includes its own digest. */
const char *vol_index_text(dl_arena *arena, const vol_layout *layout);
/* Reads the index at the start of a first volume. Anything wrong with it is DL_EINTEGRITY. `head`
 * (may be NULL) gets the bytes read; saved as a file, they can be read the same way. */
dl_status vol_index_read(dl_arena *arena, const char *path, vol_layout *layout, dl_buf *head,
                         dl_error *err);

#endif
