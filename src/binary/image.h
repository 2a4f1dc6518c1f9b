/* A binary's bytes, with every read checked against its end. */
#ifndef DLENV_SRC_BINARY_IMAGE_H
#define DLENV_SRC_BINARY_IMAGE_H

#include "dlenv/binary/contents.h"

/* At most this many entries of any table are read. */
#define MOST_ENTRIES 1024
#define LONGEST_STRING 4096

/* A piece of the file that is loaded at `address`. */
typedef struct {
    uint64_t address, offset, size;
} image_segment;

typedef struct {
    dl_arena *arena;
    /* One of these three is set. */
    const dl_binary_source *source;
    dl_file *file;
    const unsigned char *bytes;
    uint64_t size;
    DL_VEC(image_segment) segments;
    dl_binary found;
} image;

/* These three functions read zeros past the end. Numbers are little-endian, of up to 8 bytes. */
void image_read(const image *in, uint64_t offset, void *buffer, size_t count);
uint64_t image_number(const image *in, uint64_t offset, size_t width);
const char *image_string(const image *in, uint64_t offset) DL_NONNULL;
/* Marks the file as truncated if this range goes beyond its end. */
void image_require(image *in, uint64_t offset, uint64_t size);
void image_add_segment(image *in, image_segment segment);
/* Converts a loaded address to a file offset. Returns the file's size if no segment holds it. */
uint64_t image_offset(const image *in, uint64_t address);

dl_binary image_read_headers(image *in, const char *origin);
/* Each fills in `found`. The caller has already checked the format's magic number. */
void image_read_elf(image *in, const char *origin);
void image_read_pe(image *in);
/* Lists the imports and exports that `takes` accepts. Call it after image_read_headers. */
void image_read_symbols(const image *in, bool (*takes)(const char *name),
                        dl_binary_contents *found);

#endif
