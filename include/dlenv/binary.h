/* What a 64-bit ELF or PE file needs from the loader, read from its headers on any system.
 *
 * Nothing here fails: a malformed file, or one of another format, is reported as needing nothing.
 * The arena owns the result. */
#ifndef DLENV_BINARY_H
#define DLENV_BINARY_H

#include "dlenv/platform.h"

typedef enum { DL_BINARY_OTHER, DL_BINARY_ELF, DL_BINARY_PE } dl_binary_format;

typedef struct {
    dl_binary_format format;
    const char *arch; /* "x86_64" or "aarch64"; NULL for any other */
    bool cut_short;   /* the file ends before its headers say it does */
    dl_strs needed;   /* libraries, in the loader's order */

    /* ELF only. */
    const char *soname;      /* or NULL */
    dl_strs versions;        /* the symbol versions that it needs, such as "GLIBC_2.28" */
    dl_strs rpath, runpath;  /* with $ORIGIN expanded; a RUNPATH leaves `rpath` empty */
    const char *compat_note; /* the JSON in which a libcuda lists the drivers that it accepts */
} dl_binary;

/* Reads a few kilobytes of the file, whatever its size. */
dl_binary dl_binary_read(dl_arena *arena, const char *path);
/* As dl_binary_read, for a file in memory. `origin` is the folder that $ORIGIN stands for. */
dl_binary dl_binary_parse(dl_arena *arena, const void *bytes, size_t size, const char *origin);

#endif
