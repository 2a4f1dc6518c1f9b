/* Facts that need a scan of a whole ELF or PE file: its GPU code, the libraries that it names, and
 * its symbols. As in binary.h, nothing fails, and the arena owns the result. */
#ifndef DLENV_BINARY_CONTENTS_H
#define DLENV_BINARY_CONTENTS_H

#include "dlenv/binary.h"

/* The file to scan. `read` is never called for bytes past `size`, and offsets mostly increase. */
typedef struct {
    void (*read)(void *user, void *buffer, size_t count, uint64_t offset);
    void *user;
    uint64_t size;
} dl_binary_source;

typedef struct {
    dl_binary headers; /* with $ORIGIN left unexpanded */

    /* The GPU targets, by nvcc's names: "sm_80", "sm_90a", "sm_100f", "compute_86". */
    dl_strs gpu_code;
    uint64_t gpu_bytes;
    bool has_unknown_gpu_code; /* some GPU code did not parse, so `gpu_code` may be incomplete */
    /* The oldest CUDA ("12.4") that may have made any of its PTX, "0.0" if unknown; or NULL. */
    const char *ptx_cuda;

    dl_strs named; /* NVIDIA libraries that appear in its strings, but are not `needed` */

    bool has_symbols;         /* all of its symbols could be read */
    dl_strs imports, exports; /* those that `takes_symbol` accepts, without weak imports */
} dl_binary_contents;

dl_binary_contents dl_binary_scan(dl_arena *arena, const dl_binary_source *source,
                                  bool (*takes_symbol)(const char *name));
/* Returns a file's GPU code in the catalog's notation: "7.5 8.0 9.0+PTX". Returns NULL if the file
 * has none, or if some of it cannot be read. */
const char *dl_binary_capabilities(dl_arena *arena, const char *path);

#endif
