/* Probing this machine. It never fails: whatever cannot be found stays NULL, 0 or empty. */
#ifndef DLENV_TARGET_PROBE_H
#define DLENV_TARGET_PROBE_H

#include "dlenv/target.h"

typedef struct {
    const char *path;    /* the interpreter */
    const char *version; /* "3.10.12" */
    bool has_pip;
    bool has_venv; /* `-m venv` can make an environment with pip; a separate package on Debian */
    bool has_headers;
} dl_interpreter;
typedef DL_VEC(dl_interpreter) dl_interpreters;

typedef struct {
    const char *name; /* "gcc", "clang" or "msvc" */
    const char *path;
    const char *version;
} dl_compiler;

typedef struct {
    const char *path;    /* its root, with links resolved */
    const char *version; /* "12.4.1" or "12.4" */
    const char *cudnn;   /* the version of the cuDNN headers in it: "9.5.0" */
} dl_toolkit;
typedef DL_VEC(dl_toolkit) dl_toolkits;

typedef struct {
    const char *version; /* "580.178.04" */
    const char *cuda;    /* the newest CUDA that it supports: "13.0" */
    const char *error;   /* why the driver did not answer */
    const char *os;      /* where nvidia-smi's output shows it: "linux", "windows" or "wsl2" */
    DL_VEC(dl_gpu) gpus;
} dl_driver;

typedef struct {
    dl_target target; /* its Python is the first of `pythons` */
    dl_driver driver;
    dl_interpreters pythons;
    dl_compiler compiler;
    dl_toolkits toolkits;
    uint64_t free_disk; /* on the current folder's disk */
} dl_machine;

/* Probes everything that `dlenv probe` shows. */
void dl_probe(dl_arena *arena, dl_machine *machine);
/* Adds the fields of a target file, "format" included. */
void dl_machine_to_json(const dl_machine *machine, cJSON *object);

/* The individual probes, for callers that need only one. Most of them run other programs. */

/* OS, WSL2, arch and glibc; the rest of the target is cleared. */
void dl_probe_system(dl_arena *arena, dl_target *target);
/* Asks `dlenv-selftest probe`, then `nvidia-smi --query-gpu`. */
void dl_probe_driver(dl_arena *arena, dl_driver *driver);
/* The file whose first line has the version of the loaded NVIDIA kernel module. */
#define DL_MODULE_BANNER "/proc/driver/nvidia/version"
/* Returns the version in DL_MODULE_BANNER, or NULL. Runs no program. */
const char *dl_probe_module_version(dl_arena *arena);
/* Sets the target's kernel. Does nothing on Windows or WSL2. */
void dl_probe_kernel(dl_arena *arena, dl_target *target);
/* Adds the GPUs on the PCI bus, which are known without a driver. */
void dl_probe_pci_gpus(dl_arena *arena, dl_target *target);
/* Records in the target the libraries, and the libstdc++, that any of the `pythons` can load. */
void dl_probe_libraries(dl_arena *arena, const dl_interpreters *pythons, dl_target *target);
/* Probes the system, the driver and GPUs, the default Python, and the libraries. */
void dl_probe_target(dl_arena *arena, dl_target *target);
/* Every Python 3 on PATH, and those of the Windows launcher; the default one comes first.
 * `skip` may be NULL. */
dl_interpreters dl_probe_pythons(dl_arena *arena, bool (*skip)(const char *path));
/* Probes the interpreter that `python3` or `python` starts. Returns false if there is none. */
bool dl_probe_default_python(dl_arena *arena, dl_interpreter *python);
/* False if `program` does not run as a Python 3. */
bool dl_probe_python(dl_arena *arena, const char *program, dl_interpreter *python);
/* The host compiler that nvcc would use. */
dl_compiler dl_probe_compiler(dl_arena *arena);
/* Those of "cc", "c++" and "python3.11-headers" that the machine has. */
dl_strs dl_probe_build_tools(dl_arena *arena, const dl_interpreters *pythons);
/* Describes what `tools` lacks of `compiler` (as a lock names it) and of the headers for the
 * version `python` (may be NULL). Returns NULL if nothing is lacking. */
const char *dl_lacking_build_tools(dl_arena *arena, const dl_strs *tools, dl_os os,
                                   const char *compiler, const char *python);
/* Finds toolkits through CUDA_HOME, CUDA_PATH, the nvcc on PATH and the usual folders, in order. */
dl_toolkits dl_probe_toolkits(dl_arena *arena);
/* Returns false if `path` is not the root of a toolkit. */
bool dl_probe_toolkit(dl_arena *arena, const char *path, dl_toolkit *toolkit);

/* The dotted number that follows `label` in `text`, or NULL. */
const char *dl_number_after(dl_arena *arena, const char *text, const char *label);
/* Returns up to `most` bytes of a file, NUL-terminated; "" if it cannot be read. */
const char *dl_probe_read(dl_arena *arena, const char *path, size_t most, size_t *size);
/* Returns a system path, moved below $DLENV_SYSROOT if that is set. */
const char *dl_system_path(dl_arena *arena, const char *path) DL_NONNULL;

/* dlenv-selftest beside this program, else on PATH; NULL where there is none. */
const char *dl_selftest_path(dl_arena *arena);

/* Reads nvidia-smi's table, `-q` or CSV output. False if it shows neither a driver nor a GPU. */
bool dl_parse_smi(dl_arena *arena, const char *text, dl_driver *driver);
/* The fields that saved output did not show. They default to Linux, x86_64 and no GPU. */
typedef struct {
    bool os, arch, gpus;
} dl_guessed;
/* Reads a `--host` file: what `probe` wrote, a lock, or the saved output of nvidia-smi and of the
 * other commands in docs/planning.md. */
dl_status dl_target_read(dl_arena *arena, const char *path, dl_target *target, dl_guessed *guessed,
                         dl_error *err);

#endif
