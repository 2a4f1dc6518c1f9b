/* Facts read from the files of a wheel or conda package. They do not depend on the target machine
 * or the catalog. */
#ifndef DLENV_SRC_REHEARSE_FINDINGS_H
#define DLENV_SRC_REHEARSE_FINDINGS_H

#include "dlenv/archive/zip.h"
#include "dlenv/binary/contents.h"
#include "dlenv/rehearse.h"

typedef struct {
    const char *path; /* in the archive */
    uint64_t size;
    uint32_t crc;  /* 0 in a conda package */
    bool is_blank; /* an __init__.py that only marks a package, or a namespace */
} member;

/* Whether importing the wheel's package also imports a given extension module. */
typedef enum { IMPORT_UNKNOWN, IMPORT_ALWAYS, IMPORT_OPTIONAL } import_use;

typedef struct {
    const char *path; /* in the archive */
    const char *arch, *soname;
    uint64_t size, gpu_bytes;
    bool is_module; /* a Python extension module */
    import_use use;
    dl_strs needed, named, versions;
    dl_strs search; /* its RPATH or RUNPATH, with $ORIGIN */
    bool is_runpath;
    dl_strs gpu_code;
    bool has_unknown_gpu_code;
    const char *ptx_cuda;
    const char *compat_note;
    /* Only torch's and NCCL's symbols are kept. `exports` is a run of symbol_hash values, 8 hex
     * digits each. */
    bool has_symbols;
    dl_strs imports;
    const char *exports;
} binary;

/* A symbolic link that is named like a library. */
typedef struct {
    const char *path, *target;
} alias;

typedef struct {
    bool is_whole; /* false if part of the package could not be read */
    DL_VEC(member) members;
    DL_VEC(binary) binaries;
    const char *module; /* the top-level module that the wheel is for, or NULL */
    dl_strs imports;    /* other top-level modules that `module` always imports */
                        /* The remaining fields are for conda packages only. */
    DL_VEC(alias) aliases;
    const char *fault; /* why it cannot be unpacked, or NULL */
    bool has_link_script;
    const char *download; /* the link script's line that downloads something, or NULL */
} findings;

/* inspect.c */
bool may_be_library(const char *path);
bool is_windows_library(const char *path);
uint32_t symbol_hash(const char *name);
/* Reads the wheel at `path`. Fails only on Ctrl-C. `project` is a normalised name. */
dl_status inspect_wheel(dl_arena *arena, const char *path, const char *project, findings *found,
                        dl_error *err);

/* Adds the archive member `path` to found->binaries, if it is a binary. `mutex` guards `arena` and
 * `found`. */
void inspect_binary(dl_arena *arena, dl_mutex *mutex, const char *path,
                    const dl_binary_source *source, findings *found);

/* inspect_conda.c: reads a conda package, using `store` for a scratch file. Fails only on
 * Ctrl-C. */
dl_status inspect_conda(dl_arena *arena, dl_store *store, const char *path,
                        const dl_artifact *package, dl_os os, findings *found, dl_error *err);

/* imports.c: sets `module`, `imports`, each binary's `use` and each member's `is_blank`. */
void follow_imports(dl_arena *arena, const dl_zip *zip, const char *project, findings *found);

/* findings.c: converts findings to and from a store document. Loaded findings point into the
 * document. */
dl_document findings_to_document(dl_arena *arena, const findings *found);
bool findings_from_document(dl_arena *arena, const dl_document *document, findings *found);

/* driver.c: returns the driver branches listed in a libcuda's note; none if `note` is NULL or
 * malformed. */
dl_strs accepted_branches(dl_arena *arena, const char *note);

/* inspector.c */
bool is_rehearsed(const dl_artifact *artifact);
/* Loads saved findings from the store. Returns how many of the lock's packages are still unread. */
size_t inspector_recall(dl_inspector *self, const dl_lock *lock);
/* NULL for a package that has not been read. */
const findings *inspector_findings(const dl_inspector *self, const dl_artifact *package);

#endif
